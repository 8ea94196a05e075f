from itertools import islice
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import TTestIndPower, TTestPower

import planted_faults
import syntaxlens as sl

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def sheet():
    return pd.read_csv(EXAMPLES / "relatives.csv", dtype=str)


def found(*arguments, **options):
    table = sl.check(*arguments, **options)
    return table[~table["kind"].isin(["read", "power"])]


def test_a_clean_sheet_gives_only_how_it_was_read_and_its_power(cli):
    outcome = cli("check", EXAMPLES / "relatives.csv", "--target", "verb_position")
    assert list(outcome.table) == ["row", "item", "kind", "message"]
    assert set(outcome.table["kind"]) == {"read", "power"} and "No check found" in outcome.err


@given(st.integers(0, 47), st.integers(0, 7))
def test_a_stray_word_is_found_wherever_it_stands(row, at):
    sheet = pd.read_csv(EXAMPLES / "relatives.csv", dtype=str)
    words = sheet["sentence"][row].split()
    sheet.loc[row, "sentence"] = " ".join([*words[:at], "quite", *words[at:]])
    ((item, kind, message),) = found(sheet)[["item", "kind", "message"]].to_numpy()
    assert (item, kind) == (sheet["item"][row], "stray") and "quite" in message


@pytest.mark.parametrize(
    ("column", "value", "kinds"),
    [
        ("sentence", "", {"missing"}),
        ("condition", "", {"missing"}),
        ("item", "", {"missing"}),
        ("condition", "objcet", {"missing"}),
        ("condition", "subject", {"missing", "duplicate"}),
        ("verb_position", "6", {"target"}),
        ("verb_position", "60", {"target"}),
        ("verb_position", "", {"target"}),
    ],
)
def test_a_fault_in_one_cell_is_a_finding_and_no_error(sheet, column, value, kinds, write, cli):
    sheet.loc[3, column] = value
    table = cli(
        "check", write("draft.csv", sheet.to_csv(index=False)), "--target", "verb_position"
    ).table
    faults = table[~table["kind"].isin(["read", "power"])]
    assert set(faults["kind"]) == kinds and set(faults["item"].astype(str)) <= {"2", ""}


def test_an_empty_cell_of_a_wide_sheet(sheet):
    wide = sheet.pivot(index="item", columns="condition", values="sentence")
    wide.loc["5", "object"] = ""
    assert found(wide, wide=["subject", "object"])[["item", "kind"]].to_numpy().tolist() == [
        ["5", "missing"]
    ]


def test_fillers_are_not_items_with_missing_cells(sheet):
    fillers = [
        {"item": f"f{n}", "condition": "filler", "sentence": f"It rained {n} days."}
        for n in range(9)
    ]
    assert found(pd.concat([sheet, pd.DataFrame(fillers)])).empty


def test_regions_unmatched_in_length_and_frequency():
    rare = ["aardvark", "quagmire", "obelisk", "pangolin", "zeppelin", "mandolin"]
    common = ["man", "time", "day", "way", "year", "thing"]
    rows = [
        (item, label, f"On day {item} we saw the", nouns[item % 6], "again.")
        for item in range(24)
        for label, nouns in (("rare", rare), ("common", common))
    ]
    sheet = pd.DataFrame(rows, columns=["item", "condition", "start", "noun", "end"])
    table = found(sheet, text=["start", "noun", "end"])
    where = table["message"].str.extract("^In (.*?),")[0]
    assert set(table.loc[where == "region noun", "kind"]) == {"length", "frequency"}
    assert set(where) == {"region noun", "the whole sentence"}


NOUNS = ["cabinet", "door", "garage", "office", "locker", "cellar", "attic", "drawer"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The key to the {} was lost.", "The key to the {}s was lost."),
        ("She saw the man who hid the {}.", "She saw the man who the {} hid."),
        ("He knew the {} was shut.", "He knew that the {} was shut."),
        ("Ali {} gördü.", "Ali {}ları gördü."),
    ],
)
def test_an_item_that_runs_the_other_way_has_swapped_labels(first, second):
    rows = [(noun, first.format(noun), second.format(noun)) for noun in NOUNS]

    def flagged(*swapped):
        sheet = pd.DataFrame(rows, columns=["item", "a", "b"])
        sheet.loc[list(swapped), ["a", "b"]] = sheet.loc[list(swapped), ["b", "a"]].to_numpy()
        table = found(sheet, wide=["a", "b"], language="en")
        return table.query("item != ''")[["item", "kind"]].to_numpy().tolist()

    assert flagged() == []
    assert flagged(0) == [["cabinet", "swapped"]]
    assert flagged(0, 2, 4, 6) == []  # counterbalanced


def test_the_smallest_effect_agrees_with_statsmodels(sheet):
    def stated(table):
        return sl.check(table).query("kind == 'power'")["message"].item()

    assert f"{TTestPower().solve_power(None, 24, 0.05, 0.8):.2f} standard" in stated(sheet)
    assert f"{TTestIndPower().solve_power(None, 24, 0.05, 0.8):.2f} standard" in stated(
        sheet.drop(columns="item")
    )


def test_a_model_adds_unknown_words_split_targets_and_outliers(sheet, write):
    class Planted:
        def score(self, sentences):
            return [
                sl.WordScores(
                    [
                        40 if (word, at) == ("nurse", 1) and words[3] == "the" else 1
                        for at, word in enumerate(words)
                    ],
                    unknown=[word == "ward." for word in words],
                    n_tokens=[3 if word == "denied" and words[3] == "the" else 1 for word in words],
                )
                for words in sentences
            ]

    whole = found(sheet, Planted())
    assert whole.groupby("kind")["item"].agg(set).to_dict() == {"unknown": {"2"}, "outlier": {"2"}}
    assert "1" in set(
        found(sheet, Planted(), target="verb_position").query("kind == 'tokens'")["item"]
    )
    vectors = write("vectors.txt", "the 1 2\nnurse 2 1\n")
    assert found(["The nurse", "The zebra"], vectors)[["row", "kind"]].to_numpy().tolist() == [
        [2, "unknown"]
    ]


def test_a_sheet_that_cannot_be_read_is_an_error(cli, write):
    outcome = cli("check", write("draft.csv", "a,b\n1,2\n"))
    assert outcome.code == 2 and "--text" in outcome.err


def test_the_stray_word_in_saps_garden_paths(data):
    workbook = {"wide": ["D", "ambiguous"], "label": "condition"}
    for file, options in (
        ("garden-paths/items_ClassicGP.pivot.csv", {}),
        ("sap/Items for all subsets.xlsx", workbook),
    ):
        (stray,) = found(data / file, **options).query("kind == 'stray'").itertuples()
        assert stray.item == "14" and "NPZ" in stray.message and "political" in stray.message


@pytest.mark.verify
def test_planted_faults_are_found_with_few_false_alarms(data):
    counts = planted_faults.simulate(islice(planted_faults.clean_sets(data), 0, None, 2), 2)
    by_fault = counts.groupby(level=1).sum()
    alarms, swaps = by_fault.loc["false alarm"], by_fault.loc["swapped labels"]
    faults = by_fault.drop(["false alarm", "swapped labels"]).sum()
    assert swaps["found"] >= 0.4 * swaps["tried"]  # counterbalanced sets have no direction to go by
    assert faults["found"] >= 0.95 * faults["tried"] > 150
    assert alarms["found"] <= alarms["tried"] / 20


def test_the_report_counts_the_findings_and_loads_again(sheet, tmp_path):
    sheet.loc[3, "condition"] = "subject"
    sheet.loc[9, "sentence"] = sheet["sentence"][9].replace("The", "The old")
    table = sl.check(sheet, report=tmp_path)
    loaded = sl.load(tmp_path)
    assert loaded.table["message"].tolist() == table["message"].tolist()
    assert loaded.answer[0] == (
        "The checks gave 3 findings to look at: 1 on missing cells, 1 on duplicates and 1 on stray "
        "differences between an item's versions."
    )
    assert len(loaded.answer) == 3 and loaded.answer[1].startswith("With 23 items")
    assert loaded.figure().axes[0].get_yticklabels()[0].get_text() == "subject"
