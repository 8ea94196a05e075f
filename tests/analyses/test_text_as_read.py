"""A model is given the text that the reader saw, and the columns that the user meant."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxlens as sl
from reading import read_stimuli
from syntaxlens.data.formats.running_text import tei_blocks
from syntaxlens.data.minimal_pairs import PairColumns
from syntaxlens.data.suites import read_suites

CASES = Path(__file__).parents[1] / "cases"
REGIONS = ["r1", "r2", "r3", "r4", "r5"]


@pytest.fixture(scope="module")
def model(transformer):
    return transformer("gpt2")


def totals(stimuli, model, **options):
    return sl.score(stimuli, model, by="sentence", **options)["surprisal"].tolist()


def said(outcome):
    return " ".join(outcome.err.split())


def warnings_in(outcome):
    assert outcome.code == 0, outcome.err
    return [
        part for part in re.split(r"(?=Warning:)", said(outcome)) if part.startswith("Warning:")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "bits"),
    [
        ("bert-base-uncased", "The dog didn't bark, and the cat slept.", 18.26),
        pytest.param(
            "bert-base-multilingual-cased", "我买了一本书。", 28.13, marks=pytest.mark.verify
        ),
    ],
)
def test_masked_scores_are_those_of_minicons(pretrained, name, text, bits):
    assert totals([text], pretrained(f"google-bert/{name}")) == pytest.approx([bits], abs=0.005)


def test_an_unspaced_sentence_that_is_one_word_to_the_tokeniser_is_masked_by_token(
    transformer, cli, write
):
    folder = transformer("roberta", "bpe", adds_start=True)
    outcome = cli("score", write("s.txt", "我买了一本书\n"), "-m", folder)
    assert "each token was masked alone" in said(outcome)


@pytest.mark.parametrize(
    ("name", "columns", "written"),
    [
        (
            "chinese-regions.csv",
            REGIONS,
            ["我买了一本书。", "我买了一只书。", "他养了一只猫。", "他养了一本猫。"],
        ),
        (
            "attached-regions.csv",
            REGIONS[:3],
            ["The boy's dog barked.", "Il voit l'homme.", "Er rief »Halt« und ging."],
        ),
    ],
)
def test_regions_are_joined_as_their_script_is_written(model, name, columns, written):
    table = sl.score(CASES / "text" / name, model, text=columns, by="region")
    assert (table["surprisal"] > 0).all()
    np.testing.assert_allclose(
        table["surprisal"].to_numpy().reshape(len(written), -1).sum(1),
        totals(written, model),
        atol=1e-3,
    )


@pytest.mark.parametrize(("join", "written"), [("space", "我 买了"), ("none", "我买了")])
def test_join_overrides_the_script(model, join, written):
    table = pd.DataFrame({"a": ["我", "the"], "b": ["买了", "re"]})
    expected = totals([written, "the re" if join == "space" else "there"], model)
    assert totals(table, model, text=["a", "b"], join=join) == pytest.approx(expected, abs=1e-3)


WRITTEN = [  # a bar stands wherever a writer might cut
    "The| boy|'s| dog|,| “|Rex|”|,| did|n't| bark| (|much|)|.",
    "Il| dit| qu'|il| voit| l’|homme|.",
    "Er| rief| „|Halt|“| und| ging|!",
    "¿|Dónde| está| el| niño|?",
    "他|说|：|“|我|买了|3|本|书|。|”",
    "太郎が|「|本を|」|読んだ|。",
    "แมว|กัด|หมา",
    "철수가| 책을| 읽었다|.",
    "הילד| רץ|,| ואז| נח|.",
    "هل| رأيت| الكلب|،| يا| أحمد|؟",
    "लड़का| घर| गया|।",
    "Он| сказал|:| «|Стой|»|.",
]


@given(st.sampled_from(WRITTEN), st.data())
def test_regions_cut_anywhere_add_up_to_the_text_as_written(model, marked, data):
    first, *pieces = marked.split("|")
    regions = [first]
    for piece in pieces:
        if data.draw(st.booleans()):
            regions.append(piece)
        else:
            regions[-1] += piece
    table = pd.DataFrame([{f"r{at}": region.strip() for at, region in enumerate(regions)}])
    scores = sl.score(table, model, text=list(table), by="region")["surprisal"]
    assert scores.sum() == pytest.approx(totals([marked.replace("|", "")], model)[0], abs=2e-3)


def test_a_comma_in_its_own_row_is_scored_as_in_score(model):
    words = sl.reading_times(CASES / "times" / "comma-in-own-row.csv", model).words
    rows = pd.read_csv(CASES / "times" / "comma-in-own-row.csv").query("item == 1")["word"]
    table = pd.DataFrame([{f"r{at}": word for at, word in enumerate(rows)}])
    regions = sl.score(table, model, text=list(table), by="region")["surprisal"]
    assert "," in set(rows)
    np.testing.assert_allclose(words["surprisal"][: len(rows)], regions, atol=1e-3)
    assert regions.sum() == pytest.approx(
        totals([re.sub(" ([,.])", r"\1", " ".join(rows))], model)[0], abs=1e-3
    )


def test_a_tokenised_prime_is_mended_throughout(model):
    tokenised, written = (
        sl.prime(CASES / "text" / name, model)["effect"]
        for name in ("long-prime.csv", "long-prime-written.csv")
    )
    np.testing.assert_allclose(tokenised, written, atol=1e-4)


def test_invisible_marks_do_not_reach_the_model(model):
    plain, marked = totals(CASES / "text" / "direction-marks.txt", model)
    assert plain == marked


@pytest.mark.parametrize(
    ("command", "name", "options", "quoted"),
    [
        ("score", "text/markers.csv", [], "The_nurse"),
        ("score", "text/linger.txt", [], "# rc 1 a"),
        ("score", "tables/three-header-rows.csv", ["--text", "Q1"], "ImportId"),
    ],
)
def test_what_is_not_language_is_refused_unless_it_is_meant(
    model, cli, tmp_path, monkeypatch, command, name, options, quoted
):
    monkeypatch.chdir(tmp_path)
    refused = cli(command, CASES / name, "-m", model, *options)
    assert refused.code and re.search(f"{quoted}.*--replace.*--verbatim", said(refused))
    kept = cli(command, CASES / name, "-m", model, *options, "--verbatim")
    assert not warnings_in(kept) and quoted in said(kept)


def test_an_escaped_comma_among_times_is_read_as_a_comma(model):
    path = CASES / "times" / "percent-comma.csv"
    decoded, typed = (sl.reading_times(path, model, replace=mend) for mend in (None, "%2C=,"))
    assert decoded.words["word"].str.endswith(",").any() and decoded.table.equals(typed.table)


@pytest.mark.parametrize("row", range(5))
def test_each_marker_is_noticed_and_replace_mends_it(model, cli, write, row):
    *marked, clean = pd.read_csv(CASES / "text" / "markers.csv")["sentence"]
    path = write("s.csv", f"sentence\n{marked[row]}\n")
    with pytest.raises(sl.SyntaxLensError, match="row 2"):
        sl.score(path, model)
    mending = [f"--replace={pair}" for pair in ("_= ", "*= ", "|=", "<p class=big>=", "</p>=")]
    outcome = cli("score", path, "-m", model, "--by", "sentence", *mending)
    assert not warnings_in(outcome)
    assert outcome.table["surprisal"].tolist() == pytest.approx(totals([clean], model), abs=1e-3)


def test_a_workbook_gives_its_first_visible_sheet_without_escapes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["sentence"]), book.active.append(["An old draft."])
    shown = book.create_sheet("final")
    shown.append(["sentence"]), shown.append(["The dog barked._x000D_"])
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "s.xlsx")
    assert read_stimuli(tmp_path / "s.xlsx").texts == ["The dog barked."]


def test_thai_word_breaks_count_as_spaces_and_their_absence_is_refused():
    table = pd.read_csv(CASES / "text" / "thai.csv")

    def compared(gap):
        sentences = table["sentence"].str.replace("\u200b", gap)
        return sl.compare(table.assign(sentence=sentences), "random", dimensions=32, resamples=99)

    marked, spaced = compared("\u200b"), compared(" ")
    assert marked.table["accuracy"].tolist() == spaced.table["accuracy"].tolist()
    assert marked.caveats["text"].tolist() == spaced.caveats["text"].tolist()
    with pytest.raises(sl.SyntaxLensError, match=r"has no word breaks.*zero-width space"):
        compared("")


@pytest.mark.parametrize("language", ["turkish", "french"])
def test_word_vectors_are_found_as_the_language_writes_them(language):
    name = CASES / "text" / language
    result = sl.compare(name.with_suffix(".csv"), name.with_suffix(".vec"), resamples=99)
    assert result.table["unknown_rate"].max() == 0


@pytest.mark.parametrize("name", ["r-spaces.txt", "r-row-names.tsv"])
def test_tables_from_r_are_read_as_r_meant_them(model, name):
    table = sl.score(CASES / "tables" / name, model, by="sentence")
    assert table["condition"].tolist() == ["active", "passive"]
    written = ["The dog chased the cat.", "The cat was chased by the dog."]
    assert table["surprisal"].tolist() == pytest.approx(totals(written, model), abs=1e-3)


@pytest.mark.parametrize("suffix", ["rds", "rda"])
def test_r_data_files_give_what_csv_gives(model, tmp_path, suffix):
    import rdata

    table = pd.DataFrame(
        {
            "item": [1, 1],
            "condition": pd.Categorical(["b", "a"]),
            "sentence": pd.Series(["Él ran.", "It sat."], dtype=object),
        }
    )
    table.to_csv(tmp_path / "s.csv", index=False)
    getattr(rdata, f"write_{suffix}")(
        tmp_path / f"s.{suffix}", table if suffix == "rds" else {"items": table}
    )
    pd.testing.assert_frame_equal(
        *(sl.score(tmp_path / f"s.{kind}", model) for kind in (suffix, "csv"))
    )


def test_a_table_without_a_header_is_refused_and_can_be_read(model):
    path = CASES / "tables" / "no-header.txt"
    with pytest.raises(sl.SyntaxLensError, match="--no-header"):
        sl.score(path, model)
    expected = totals(["the cook sings", "the cook sing"], model)
    assert totals(path, model, no_header=True, text="B") == pytest.approx(expected, abs=1e-3)


def test_an_unclear_encoding_is_refused_and_quotes_a_word_as_read(model):
    path = CASES / "tables" / "windows-1250.csv"
    with pytest.raises(sl.SyntaxLensError, match=r"Øidiè.*--encoding"):
        sl.score(path, model)
    assert read_stimuli(path, encoding="cp1250").texts[0] == "Řidič viděl dítě u řeky."


def test_labels_that_differ_by_case_within_an_item_are_kept_apart(model):
    table = sl.score(CASES / "tables" / "labels-by-case.csv", model)
    assert set(table["condition"]) == {"Sp", "sP", "ss"}


def test_the_more_specific_name_is_taken_for_the_items(model, cli, tmp_path):
    path = CASES / "tables" / "group-is-a-list.csv"
    assert set(sl.condition_effects(path, model).table["n"]) == {8}
    pd.read_csv(path).drop(columns="ItemName").to_csv(lists := tmp_path / "s.csv", index=False)
    outcome = cli("score", lists, "-m", model, "--effects", tmp_path / "e.csv")
    assert outcome.code and re.search("few groups.*--group", said(outcome))
    assert set(sl.condition_effects(lists, model, group="Group").table["n"]) == {2}
    sl.score(lists, model, report=tmp_path / "report")
    assert "few groups" in " ".join(sl.load(tmp_path / "report").caveats["text"])
    assert not (tmp_path / "report" / "effects.csv").exists()


def test_an_identical_pair_is_left_out_with_a_warning(model, cli):
    outcome = cli("suite", CASES / "tables" / "identical-pair.jsonl", "-m", model)
    assert (
        "row 2: the two sentences are identical" in warnings_in(outcome)[0]
        and outcome.table["n"].item() == 1
    )


def test_a_passive_among_other_voices_is_passive():
    table = sl.contrast("voice", CASES / "tables" / "causative-passive.conllu")
    assert table["condition"].tolist() == ["active", "passive", "passive", "passive"]


def test_a_suite_whose_metric_is_all_is_read(model, write):
    suite = json.loads((Path(__file__).parents[2] / "examples" / "agreement.json").read_text())
    tables = []
    for metric in ("all", "sum"):
        suite["meta"]["metric"] = metric
        tables.append(sl.suite(write("s.json", json.dumps(suite)), model))
    assert tables[0]["accuracy"].tolist()[0] == tables[1]["accuracy"].item()


def times(name, model):
    table = sl.reading_times(CASES / "times" / name, model, average=True).table
    return table.drop(columns=["model", "outcome"])


@pytest.mark.parametrize("name", ["timestamp.csv", "two-readers.csv", "text-named-xls.xls"])
def test_reading_times_as_labs_save_them_equal_the_clean_file(model, name):
    pd.testing.assert_frame_equal(times(name, model), times("clean.csv", model))


def test_a_missing_frequency_is_read(model):
    assert np.isfinite(times("missing-frequency.csv", model)["gain"].item())


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("negative-time.csv", [], "cannot be a reading time.*--range"),
        ("first-word-missing.csv", [], "Words are missing.*--sentence"),
        ("timestamp.csv", ["--time", "Time"], "timestamp"),
    ],
)
def test_times_that_do_not_fit_their_role_are_refused(model, cli, tmp_path, name, options, cause):
    outcome = cli("reading-times", CASES / "times" / name, "-m", model, "--out", tmp_path, *options)
    assert outcome.code == 2 and re.search(cause, said(outcome))


@pytest.mark.parametrize("name", ["clean.csv", "empty-time.csv"])
def test_sound_times_are_not_remarked(model, cli, tmp_path, name):
    assert not warnings_in(
        cli("reading-times", CASES / "times" / name, "-m", model, "--out", tmp_path)
    )


@pytest.mark.parametrize(
    ("language", "remedy"),
    [
        *((code, "--frequency") for code in ("eu", "cy", "af")),
        *((code, "pip install") for code in ("zh", "ja", "ko")),
    ],
)
def test_frequencies_never_come_from_another_language(model, language, remedy):
    with pytest.raises(sl.SyntaxLensError, match=remedy):
        sl.reading_times(CASES / "times" / "clean.csv", model, language=language)


def test_a_target_that_does_not_line_up_is_refused_unless_it_is_meant(model, cli, write):
    rows = [
        f"{n},The judge {n} showed the file deserved it.,The judge {n} showed that the file "
        "deserved it.,7,6"
        for n in range(6)
    ]
    path = write("s.csv", "\n".join(["item,bare,that,at,at0", *rows]))
    command = ["score", path, "-m", model, "--wide", "bare", "--wide", "that", "--by", "region"]
    refused = cli(*command, "--target", "at")
    assert refused.code and re.search("'deserved'.*'file'.*--targets-differ", said(refused))
    command.append("--targets-differ")
    one, zero = (
        cli(*command, "--target", "at"),
        cli(*command, "--target", "at0", "--target-base", 0),
    )
    assert not warnings_in(one) and one.table["content"].tolist()[:2] == ["deserved", "file"]
    assert one.table["surprisal"].tolist() == zero.table["surprisal"].tolist()


def test_nested_labels_are_refused_before_any_model_is_loaded():
    table = pd.DataFrame(
        [
            {
                "item": item,
                "fine": f"f{n}",
                "coarse": f"c{n // 2}",
                "sentence": f"Word {n} of {item}.",
            }
            for n in range(50)
            for item in range(5)
        ]
    )
    with pytest.raises(sl.SyntaxLensError, match="cannot be crossed"):
        sl.condition_effects(table, "no/such-model", label=["fine", "coarse"])


def test_one_pair_repeated_gets_no_p_and_says_why(model):
    table = pd.DataFrame(
        [
            {"item": item, "condition": c, "sentence": s}
            for item in range(6)
            for c, s in (("a", "It ran."), ("b", "It sat."))
        ]
    )
    effects = sl.condition_effects(table, model).table
    assert effects["p_value"].isna().all() and effects["note"].str.contains("one difference").all()


@pytest.mark.parametrize(
    "names", [("sentence_good", "sentence_bad"), ("grammatical", "ungrammatical"), ("x", "y")]
)
@pytest.mark.parametrize("normalize", [None, "tokens"])
def test_any_table_of_pairs_is_a_suite(model, names, normalize):
    good = [
        "The baker left.",
        "A judge gave the nurse a map today.",
        "It ran.",
        "The pilot saw it.",
    ]
    bad = ["Baker the left quickly zq.", "A judge.", "It runned.", "Saw."]
    table = pd.DataFrame({names[0]: good, names[1]: bad, "kind": list("aabb")})
    columns = {"good": "x", "bad": "y"} if names[0] == "x" else {}
    result = sl.suite(
        table, model, label="kind", **columns, **({"normalize": normalize} if normalize else {})
    )
    scores = [sl.score(texts, model, by="sentence") for texts in (good, bad)]
    ours, theirs = (
        table["surprisal"] / (table["n_tokens"] if normalize else 1) for table in scores
    )
    by_kind = result.set_index("condition")["accuracy"]
    assert [by_kind["a"], by_kind["b"]] == (ours < theirs).to_numpy().reshape(2, 2).mean(1).tolist()


def test_a_tokeniser_that_shreds_the_text_is_remarked(model, cli, write):
    path = write("ja.csv", "good,bad\n太郎が本を読んだ。,太郎を本を読んだ。\n")
    assert "bytes" in warnings_in(cli("suite", path, "-m", model))[0]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("argument_structure-transitive.txt", lambda lines: lines[1], lambda lines: lines[0]),
        (
            "simple_agrmt.txt",
            lambda lines: lines[0].split("\t")[1],
            lambda lines: lines[1].split("\t")[1],
        ),
        (
            "verb_gen_object.csv",
            lambda lines: lines[1].split(",")[1],
            lambda lines: lines[1].split(",")[2],
        ),
    ],
)
def test_published_layouts_of_pairs_are_read(data, model, name, good, bad):
    path = data / "minimal-pairs" / name
    lines = path.read_text().splitlines()
    order = "even" if name.startswith("argument") else None
    first = sl.suite(path, model, every=10**6, by="item", good=order)
    expected = sl.suite(
        pd.DataFrame({"good": [good(lines)], "bad": [bad(lines)]}), model, by="item"
    )
    assert first["correct"].item() == expected["correct"].item()
    assert read_suites(path, named=PairColumns(order))[0].items[0].conditions == {
        "good": {1: good(lines)},
        "bad": {1: bad(lines)},
    }


@pytest.mark.parametrize(
    ("marked", "read"),
    [
        ("<choice><orig>vpon</orig><reg>upon</reg></choice> it", "upon it"),
        ("<choice> <abbr>Dr</abbr> <expan>Doctor</expan> </choice> No", "Doctor No"),
        ("a <app><rdg>cot</rdg><lem>cat</lem></app> sat", "a cat sat"),
        ('an exam-\n<lb break="no"/> ple<lb/>here', "an example here"),
    ],
)
def test_tei_gives_one_reading(write, marked, read):
    path = write("book.xml", f"<TEI><text><p>{marked}</p></text></TEI>")
    assert "".join(tei_blocks(path, None)).strip() == read


def test_the_examples_are_read_without_a_warning(capsys):
    examples = Path(__file__).parents[2] / "examples"
    read_suites(examples / "agreement.json")
    read_stimuli(examples / "relatives.csv")
    sl.prime(examples / "primes.csv", "random", dimensions=16)
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.verify
def test_the_warnings_are_silent_on_sound_files(data, model, capsys):
    examples = Path(__file__).parents[2] / "examples"
    suites = [
        examples / "agreement.json",
        *data.glob("blimp/*.json*"),
        *data.glob("syntaxgym/*.json"),
    ]
    assert len(suites) == 102
    for path in suites:
        read_suites(path)
    for path in (examples / "primes.csv", *data.glob("prime-lm*/*.csv")):
        sl.prime(path, "random", every=1 if path.stem == "primes" else 5000, dimensions=16)
    read_stimuli(examples / "relatives.csv")
    sl.condition_effects(
        data / "garden-paths" / "items_ClassicGP.pivot.csv",
        model,
        label="ambiguity",
        target="disambPosition_0idx",
        target_base=0,
    )
    sl.reading_times(data / "natural-stories" / "processed_wordinfo.tsv", model)
    read_stimuli(data / "maze" / "trials_byWord.tsv", text="sentence")
    assert "Warning" not in (err := capsys.readouterr().err) and "Target words" in err


@pytest.mark.parametrize("pattern", ["{}\t{}", '"{}"\t"{}"', '{},"{}"', "{}\t\x1b[32m{}\x1b[0m"])
def test_verdicts_are_read_however_they_were_saved(write, pattern):
    lines = [pattern.format("True", "Ja, er geht"), pattern.format("False", "Ja, er gehen")]
    (suite,) = read_suites(write("p.txt", "\n".join(lines)))
    assert suite.items[0].conditions == {"good": {1: "Ja, er geht"}, "bad": {1: "Ja, er gehen"}}


@pytest.mark.parametrize("stray", ["A title", "True\ter geht\ta remark"])
def test_a_stray_line_among_verdicts_is_refused(write, stray):
    with pytest.raises(sl.SyntaxLensError, match="row 1: this is not True or False"):
        read_suites(write("p.txt", f"{stray}\nTrue\ter geht\nFalse\ter gehen\n"))
