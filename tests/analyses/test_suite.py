import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import syntaxlens as sl
from scorers import Letters, Unused
from syntaxlens.data.minimal_pairs import PairColumns
from syntaxlens.data.suites import read_suites

CASES = Path(__file__).parents[1] / "cases"


def suite_of(*formulas, texts=(("aa", "a"), ("a", "a"), ("aaa", "a"))):
    def condition(name, text):
        return {
            "condition_name": name,
            "regions": [
                {"region_number": 2, "content": text},
                {"region_number": 1, "content": "Zoë"},
            ],
        }

    items = [
        {"item_number": number, "conditions": [condition("x", x), condition("y", y)]}
        for number, (x, y) in enumerate(texts, 1)
    ]
    return json.dumps(
        {
            "meta": {"name": "mine"},
            "predictions": [{"type": "formula", "formula": own} for own in formulas],
            "items": items,
        },
        ensure_ascii=False,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_item_passes_when_all_its_predictions_hold(write, encoding):
    path = write("a.json", suite_of("(2;%x%) > (2;%y%)", "(*;%X%) = 5").encode(encoding))
    assert sl.suite(path, Letters(), by="item")["correct"].tolist() == [True, False, False]
    row = sl.suite(path, Letters(), skip_equalities=True).iloc[0]
    assert (row["suite"], row["n"], row["accuracy"]) == ("mine", 3, 2 / 3)
    assert (row["accuracy_low"], row["accuracy_high"]) == pytest.approx(
        sm.stats.proportion_confint(2, 3, method="wilson")
    )


def test_minimal_pairs_count_a_tie_as_wrong(write):
    lines = [
        json.dumps({"sentence_good": good, "sentence_bad": bad, "UID": "p"})
        for good, bad in [("a", "bb"), ("a", "b"), ("aa", "b")]
    ]
    assert sl.suite(write("a.jsonl", "\n".join(lines)), Letters(), by="item")[
        "correct"
    ].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (suite_of("(3;%x%) > 0"), "item 1: a formula names region 3"),
        (suite_of("(1;%z%) > 0"), "names the condition 'z'"),
        (suite_of("(1;%x%) >"), "prediction 1.*malformed"),
        (suite_of(), "'predictions' is missing"),
        (suite_of("(1;%x%) > 0").replace('"name"', '"metric"'), "metric"),
        (suite_of("(1;%x%) > 0").replace('"region_number": 2', '"region_number": 1'), "repeated"),
        ("{", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_bad_suite_is_refused_before_any_scoring(write, content, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.suite(
            [write("good.json", suite_of("(1;%x%) > 0")), write("bad.json", content)], Unused()
        )


@settings(max_examples=150)
@given(st.integers(0, 40), st.sampled_from([None, 1, -1.5, "", "x", [], [1], {}, True]))
def test_any_field_of_a_suite_can_be_wrong_without_a_crash(
    accepted_or_refused, write, index, value
):
    content = json.loads(suite_of("(2;%x%) > (2;%y%)"))

    def slots(node):
        for key in (
            node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        ):
            yield node, key
            yield from slots(node[key])

    node, key = list(slots(content))[index]
    node[key] = value
    with accepted_or_refused():
        assert sl.suite(write("a.json", json.dumps(content)), Letters())["n"].item() == 3


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_every_counts_within_each_paradigm(tmp_path, suffix):
    rows = [(f"the {n} baker", f"baker the {n}", "aab"[n % 3]) for n in range(12)]
    pairs = pd.DataFrame(rows, columns=["sentence_good", "sentence_bad", "UID"])
    path = tmp_path / f"pairs{suffix}"
    lines = pairs.to_json(orient="records", lines=True)
    path.write_text(lines if suffix == ".jsonl" else pairs.to_csv(index=False))
    whole, sample = (sl.suite(path, Letters(), by="item", every=every) for every in (1, 3))
    expected = whole[whole.groupby("suite").cumcount() % 3 == 0].reset_index(drop=True)
    assert len(sample) == 5 and sample.equals(expected)


def test_the_report_gives_the_range_over_suites_and_models(write, tmp_path):
    class Flat:
        def score(self, sentences):
            return [sl.WordScores([1] * len(words)) for words in sentences]

    formulas = {"a.json": "(2;%x%) > (2;%y%)", "b.json": "(2;%x%) > 0"}
    files = [write(name, suite_of(formula)) for name, formula in formulas.items()]
    table = sl.suite(files, [Letters(), Flat()], report=tmp_path / "out")
    loaded = sl.load(tmp_path / "out")
    assert loaded.table["accuracy"].tolist() == pytest.approx([2 / 3, 1, 0, 1])
    assert len(loaded.answer) == 4 and len(loaded.items) == table["n"].sum()
    assert "2 suites, the share of items passed runs from 0.50 for Flat to 0.83" in loaded.answer[0]
    assert loaded.answer[2].startswith("The lowest share is 0.00 (95% interval 0.00 to 0.56)")
    sl.suite(files[0], Letters(), by="item", report=tmp_path / "out")
    assert sl.load(tmp_path / "out").answer == [
        "Of the 3 items, the share passed by Letters is 0.67 (95% interval 0.21 to 0.94)."
    ]


def pairs_in(source, **named):
    (suite,) = read_suites(source, named=PairColumns(**named))
    return [(item.conditions["good"][1], item.conditions["bad"][1]) for item in suite.items]


def test_pairs_in_rows_are_those_of_two_columns(write):
    folder = CASES / "pairs-in-rows"
    expected = pairs_in(folder / "two-columns.csv")
    assert len(expected) == 8 and pairs_in(folder / "labelled.csv") == expected
    assert pairs_in(folder / "no-header.csv", good="odd") == expected
    rows = pd.read_csv(folder / "labelled.csv")
    assert sl.suite(folder / "labelled.csv", Letters(), every=2)["n"].item() == 4
    assert (
        pairs_in(rows.assign(pair=rows["id"] // 2).sort_values("label", kind="stable")) == expected
    )
    with pytest.raises(sl.SyntaxLensError, match="row 4: 'label' holds '\\?'"):
        pairs_in(
            write("odd.csv", rows.assign(label=[1, 0, "?", 0, *[1, 0] * 6]).to_csv(index=False))
        )
    assert pairs_in(rows.assign(opinion=["good", "unsure", *["good", "bad"] * 7])) == expected
    starred = rows.rename(columns={"label": "starred"})
    with pytest.raises(sl.SyntaxLensError, match="--good COLUMN=VALUE"):
        pairs_in(starred)
    assert pairs_in(starred, good="starred=0") == [pair[::-1] for pair in expected]
    with pytest.raises(sl.SyntaxLensError, match="has no partner"):
        pairs_in(rows.drop(index=3))
    glossed = rows.assign(gloss=rows["sentence"].str.upper()).to_csv(header=False)
    with pytest.raises(sl.SyntaxLensError, match="--text C"):
        pairs_in(write("a.csv", glossed), good="odd")
    assert pairs_in(write("a.csv", glossed), good="odd", text="D") == expected


def test_alternating_lines_have_to_say_which_are_good(write):
    path = write("a.txt", "Yes, she run.\nYes, she runs.\n")
    with pytest.raises(sl.SyntaxLensError, match="--good even if 'Yes, she runs"):
        pairs_in(path)
    quoted = write("a.csv", '"Yes, she run."\n"Yes, she runs."\n')
    for source in (path, quoted):
        assert pairs_in(source, good="even") == [("Yes, she runs.", "Yes, she run.")]


def test_a_folder_gives_every_suite_in_it_and_names_what_it_passes_over(tmp_path, capsys):
    folder = shutil.copytree(CASES / "suite-folder" / "suites", tmp_path / "suites")
    (folder / "more" / "paper.pdf").touch()
    for _ in range(2):  # the second time, the folder holds the first one's results
        table = sl.suite(folder, Letters(), report=folder / "results")
        found = dict(zip(table["suite"], table["n"], strict=True))
        assert found == {"agreement": 3, "reflexives": 4, "determiners": 5}
        assert "more/paper.pdf" in capsys.readouterr().err
