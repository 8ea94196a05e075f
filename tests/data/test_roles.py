"""Every reader finds the same columns in the same table."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import syntaxlens as sl
from reading import read_stimuli
from syntaxlens import SyntaxLensError
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Target
from syntaxlens.data.primes import read_conditions
from syntaxlens.data.ratings import read_ratings
from syntaxlens.data.trial_options import RatingColumns, TrialOptions
from syntaxlens.data.trials import read_trials

TWO_GUESSES = Path(__file__).parents[1] / "cases" / "two-guesses"
ITEMS = list("abcdef")
SENTENCES = [f"The {item} fell." for item in ITEMS]


def trials_in(source, **named):
    return read_trials(source, TrialOptions(**named), Target())


def items_of_primes(table):
    names = ["prime_a", "prime_b", "target_a", "target_b"]
    primes = table.assign(**dict.fromkeys(names, SENTENCES))
    return read_conditions(primes, TableOptions(), 1, None)[0][""].items


def test_item_no_is_the_item_beside_a_group_for_stimuli_and_for_trials():
    twelve = {str(item) for item in range(1, 13)}
    assert set(read_stimuli(TWO_GUESSES / "sentences.csv").groups) == twelve
    assert set(trials_in(TWO_GUESSES / "times.csv").rows["group"]) == twelve


@pytest.mark.parametrize(
    "name", ["item", "ItemNo", "Item.Nr", "item#", "item_code", "pair", "story", "Text ID", "text"]
)
def test_all_readers_take_the_same_item_column(name):
    table = pd.DataFrame(
        {"group": list("112211"), name: ITEMS, "sentence": SENTENCES, "word": "The"}
    ).assign(rt=300, rating=range(6))
    assert read_stimuli(table).groups == ITEMS
    assert trials_in(table).rows["group"].tolist() == ITEMS
    assert read_ratings(table, RatingColumns(), TableOptions()).sentences["item"].tolist() == ITEMS
    assert items_of_primes(table) == ITEMS


def test_the_column_of_sentences_or_words_is_not_taken_for_the_item():
    table = pd.DataFrame({"text": SENTENCES, "word": "fell", "group": ITEMS, "rt": 300})
    read = read_stimuli(table)
    assert (read.texts, read.groups) == (SENTENCES, ITEMS)
    assert trials_in(table, word="text").rows["group"].tolist() == ITEMS


def test_a_passage_is_not_the_item_of_a_sentence():
    table = pd.DataFrame({"story": "Boar", "text": "1", "sentence": SENTENCES})
    assert read_stimuli(table).groups == SENTENCES


def test_a_group_is_not_taken_where_no_option_could_overrule_it():
    rows = [f"row {number}" for number in range(1, 7)]
    assert items_of_primes(pd.DataFrame({"group": list("112211")})) == rows


@pytest.mark.parametrize(("pos", "text"), [([2, 1], "dog The"), (["DT", "NN"], "The dog")])
def test_pos_is_a_position_only_if_it_holds_numbers(pos, text):
    table = pd.DataFrame({"item": 1, "pos": pos, "word": ["The", "dog"], "rt": 300})
    assert trials_in(table).texts.sentences[0].text == text


def test_rows_keep_their_numbers_in_the_file_when_others_are_skipped(write):
    head = "Study 1\nsentence,who,note\n\nIt ran.,1.0,\n,,total\nsentence,who,note\n"
    read = read_stimuli(write("a.csv", head + "It sat.,2,\n"))
    assert (read.row_numbers, read.participants("who")) == ([4, 7], ["1", "2"])
    with pytest.raises(SyntaxLensError, match="row 7: 'who' is empty"):
        read_stimuli(write("b.csv", head + "It sat.,,\n")).participants("who")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1,2,,310,", "row 5: 'word' is empty"),
        ("1,2,dog,310 ms,", "row 5: 'rt' holds '310 ms'"),
        ('1,2,dog,"1,310",', "row 5: the comma in '1,310'"),
        ("1,2.5,dog,310,", "row 5: the position is not a whole number"),
        ("1,1,dog,310,", "row 5: position 1 of text '1' is both 'The' and 'dog'"),
    ],
)
def test_a_faulty_trial_is_named_by_its_row_in_the_file(write, last, message):
    path = write("a.csv", f"item,position,word,rt,note\n\n1,1,The,300,\n,,,,pause\n{last}\n")
    with pytest.raises(SyntaxLensError, match=message):
        trials_in(path)


def test_row_names_are_judged_by_all_rows_and_not_by_the_first(write):
    named = "item\tsentence\n" + "".join(f"r{at}\t{at}\tIt ran.\n" for at in range(30))
    assert read_stimuli(write("a.tsv", named)).groups == list(map(str, range(30)))
    with pytest.raises(SyntaxLensError, match="row 2: 3 cells, but the header has 2"):
        read_stimuli(write("b.tsv", named + "30\tIt sat.\n"))


def unknown_in(column, as_written="NA"):
    """Six people read six items in two conditions. The fourth is unknown."""
    rows = pd.DataFrame(
        product(range(1, 7), range(1, 7), "ab"), columns=["participant", "item", "condition"]
    )
    rows = rows.assign(
        sentence=rows["condition"] + rows["item"].astype(str),
        word=lambda own: own["sentence"],
        position=1,
        rt=300 + rows.index * 37 % 101,
        rating=1 + rows.index * 5 % 7,
        prime_type=rows["condition"],
        choice=["a", "b", "b", "a", "b"] * 14 + ["a", "b"],
    )
    return rows.astype({column: str}).replace({column: {"4": as_written}})


READERS = {
    "stimuli": lambda path: read_stimuli(path, need_labels=True).participants("participant"),
    "trials": lambda path: trials_in(path, label="condition"),
    "ratings": lambda path: read_ratings(path, RatingColumns(rating="rating"), TableOptions()),
    "experiment": lambda path: sl.experiment(path, outcome="rt"),
    "production": sl.production,
}


@pytest.mark.parametrize(("column", "row"), [("item", 8), ("participant", 38)])
@pytest.mark.parametrize("reader", READERS)
def test_na_among_numbers_is_no_item_and_no_person(reader, column, row, write):
    path = write("t.csv", unknown_in(column).to_csv(index=False))
    with pytest.raises(SyntaxLensError, match=f"row {row}: '{column}' is 'NA'.* in 12 rows"):
        READERS[reader](path)


def test_numbers_with_a_prefix_are_numbers():
    rows = unknown_in("participant").replace({"participant": {n: f"S0{n}" for n in "12356"}})
    with pytest.raises(SyntaxLensError, match="'participant' is 'NA'"):
        sl.experiment(rows, outcome="rt")


def test_na_is_a_name_among_names_and_no_fault_in_rows_that_are_left_out():
    numbered = unknown_in("participant", "4")
    expected = sl.experiment(numbered, outcome="rt").table["estimate_low"].item()
    initials = dict(zip("123456", ["AB", "CD", "EF", "NA", "GH", "IJ"], strict=True))
    fillers = numbered.head(6).assign(item="NA", condition="filler")
    for rows in (numbered.replace({"participant": initials}), pd.concat([numbered, fillers])):
        found = sl.experiment(rows, outcome="rt", conditions="a,b").table
        assert found["estimate_low"].item() == pytest.approx(expected)
