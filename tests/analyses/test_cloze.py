import math
from statistics import mode

import pandas as pd
import pytest
import xlrd

import syntaxlens as sl
from scorers import Letters

TYPED = ["Butter.", "butter", " BUTTER and jam", "jam", "buter", "", "honey!"]


@pytest.fixture
def completions():
    return pd.DataFrame({"participant": range(7), "context": "Bread with ___", "response": TYPED})


def test_norms_equal_their_definitions(completions):
    result = sl.cloze(completions, Letters())
    row = result.table.iloc[0]
    assert row[["context", "position", "word", "n", "count"]].tolist() == [
        "Bread with",
        3,
        "Butter",
        6,
        3,
    ]
    expected = [0.5, -math.log2(4 / 11), 0.5 + 0.5 * math.log2(6)]
    assert row[["cloze", "surprisal", "entropy"]].tolist() == pytest.approx(expected)
    assert result.scores["model_surprisal"].tolist() == [6]
    assert "1 where no word was typed" in result.methods


def test_a_misspelling_is_shown_and_merged_only_if_asked(completions):
    responses = sl.cloze(completions).responses.set_index("response")
    assert responses["may_misspell"]["buter"] == "butter" and responses["count"]["butter"] == 3
    assert sl.cloze(completions, answers="buter=butter").table["count"].tolist() == [4]


def test_whole_sentences_give_the_true_next_word(completions, write):
    stimuli = write("items.csv", "item,sentence\n7,Bread with lard is filling.\n")
    row = sl.cloze(completions, stimuli=stimuli).table.iloc[0]
    assert row[["item", "word", "cloze"]].tolist() == ["7", "lard", 0]
    assert row["surprisal"] == pytest.approx(math.log2(11))


def test_a_qualtrics_export_gives_the_authors_norms(data):
    folder = data / "ucl"
    sheet = xlrd.open_workbook(folder / "list1.xls").sheet_by_index(0)
    checks = {sheet.cell_value(0, at): mode(sheet.col_values(at)) for at in range(18, 28)}
    theirs = pd.read_csv(folder / "ratings_and_cloze.csv").query("list == 1")
    given = {"stimuli": theirs[["sentence", "word", "item_id"]], "expected": checks}
    found = sl.cloze(folder / "list1.xls", min_accuracy=0.8, answers="thw=the", **given).table
    both = found.astype({"item": int}).merge(theirs, left_on="item", right_on="item_id")
    assert len(both) == 216 and both["cloze_smoothed"].corr(both["cloze_p_smoothed"]) > 0.99
    assert both.set_index("context")["cloze_smoothed"]["Arthur placed"] == pytest.approx(15 / 94)
