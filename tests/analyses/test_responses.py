"""Who gave the times and ratings, which values can be analysed, and which words can be scored."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import syntaxlens as sl
from people import Digits, rated
from scorers import Letters, Unused

CASES = Path(__file__).parents[1] / "cases"
TARGET = {"label": "condition", "target": "critical", "conditions": "singular,plural"}
SLOPE = ["ms_per_bit", "ms_per_bit_low", "ms_per_bit_high"]


@pytest.fixture
def trials():
    return pd.read_csv(CASES / "readers-averaged" / "trials.csv")


def refusal(call, table, **options):
    with pytest.raises(sl.SyntaxLensError) as refused:
        call(table, Unused(), **options)
    return str(refused.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "slope", "counts"),
    [
        ("readers-averaged/trials.csv", [2.2, -3.6, 7.9], {"n": 450, "n_participants": 6}),
        ("two-guesses/times.csv", [1.8, -1.8, 5.3], {"n_items": 12}),
    ],
)
def test_the_slope_by_default_is_that_with_the_right_columns(pretrained, name, slope, counts):
    row = sl.reading_times(CASES / name, pretrained("openai-community/gpt2")).table.iloc[0]
    assert row[SLOPE].tolist() == pytest.approx(slope, abs=0.051)
    assert row[list(counts)].to_dict() == counts


def test_raters_are_found_or_asked_for():
    table = rated(np.random.default_rng(0), people=6, items=12)
    named = sl.ratings(table, Digits(), participant="person")
    found = sl.ratings(table.rename(columns={"person": "Worker ID"}), Digits())
    pd.testing.assert_frame_equal(found.table, named.table)
    assert re.search("72 rows for 12 sentences.*'person'.*--average", refusal(sl.ratings, table))
    assert "Leave out --average" in refusal(sl.ratings, table, participant="person", average=True)


def test_a_grammatical_subject_is_no_participant(trials):
    means = trials.query("subject == 's1'")
    means = means.assign(subject=np.where(means["item"] % 2, "noun", "pronoun"))
    assert sl.reading_times(means, Letters()).table["n_participants"].isna().all()


def test_several_labels_are_crossed():
    path = CASES / "repeated-option" / "times.csv"
    result = sl.reading_times(path, Letters(), label=["room", "font"])
    means = pd.read_csv(path).query("position > 2").groupby(["room", "font"])["rt"].mean()
    weights = result.contrasts.set_index(["contrast", "condition"])["weight"]
    assert result.effects["kind"].tolist() == ["main", "main", "interaction", *["simple"] * 4]
    for row in result.effects.itertuples():
        own = weights[row.contrast].items()
        expected = sum(weight * means[*name.split(" × ")] for name, weight in own)
        assert row.observed == pytest.approx(expected)
    small = sl.reading_times(path, Letters(), label=["room", "font"], conditions="small").effects
    assert small["contrast"].tolist() == ["quiet - noisy"]
    assert re.search("differ in 'room'.*--label", refusal(sl.reading_times, path, label="font"))


def test_without_first_words_people_get_their_effect_and_models_nothing(tmp_path):
    whole, cut = (
        sl.reading_times(CASES / "target-shifted" / name, Letters(), **TARGET)
        for name in ("whole.csv", "no-first-word.csv")
    )
    for result in (whole, cut):
        assert set(result.trials.query("region == 'target'")["position"]) == {6}
    observed = cut.effects.loc[0, "observed":"observed_high"].tolist()
    assert observed == pytest.approx([103, 94, 112], abs=0.51)
    assert observed == pytest.approx(whole.effects.loc[0, "observed":"observed_high"].tolist())
    assert list(cut.table) == list(whole.table)
    withheld = [cut.table[["gain", *SLOPE]], cut.effects["predicted"], cut.words["surprisal"]]
    assert all(values.isna().all(axis=None) for values in withheld)
    assert cut.answer[1:] == [
        "No model is set against the times, since the table lacks words that people read."
    ]
    assert "regressed" not in cut.methods and sl.load(cut.save(tmp_path)).answer == cut.answer


def test_no_word_after_a_gap_is_given_a_surprisal(trials):
    is_lost = (trials["item"] == 1) & (trials["position"] >= 4)
    gappy = sl.reading_times(trials[~is_lost | (trials["position"] > 4)], Letters())
    pd.testing.assert_frame_equal(gappy.table, sl.reading_times(trials[~is_lost], Letters()).table)
    assert gappy.words["surprisal"].isna().sum() == 5
    counts = gappy.exclusions.set_index("outcome")["rows"]
    assert counts["Kept, but after a word that is missing"] == 30
    assert counts.sum() == len(trials) - 6


def test_a_column_of_sentences_supplies_the_missing_words(trials):
    texts = trials.groupby(["subject", "item"])["word"].transform(" ".join)
    cut = trials.assign(sentence=texts, position=trials["position"] - 1).query("position > 0")
    found, whole = (sl.reading_times(table, Letters()).table for table in (cut, trials))
    pd.testing.assert_frame_equal(found, whole)


def test_readings_that_are_run_together_are_refused(trials):
    assert "repeats itself" in refusal(sl.reading_times, trials[["item", "word", "rt"]])


@pytest.mark.parametrize("code", [99999, 9999, 999, 0, -1])
def test_a_code_among_times_is_refused_and_both_remedies_work(trials, code):
    is_coded = trials.index % 33 == 4
    coded = trials.assign(rt=trials["rt"].mask(is_coded, code))
    message = refusal(sl.reading_times, coded)
    assert f"row 5: {code} cannot be" in message and "18 such values among 594" in message
    exclude, keep = re.findall(r"--range (-?\d+,\d+)", message)
    pd.testing.assert_frame_equal(
        sl.reading_times(coded, Letters(), range=exclude).table,
        sl.reading_times(trials.assign(rt=trials["rt"].mask(is_coded)), Letters()).table,
    )
    assert sl.reading_times(coded, Letters(), range=keep).table["n"].item() == 450


def test_an_open_bound_lets_no_code_in(trials):
    trials.loc[4, "rt"] = 99999
    assert "99999 cannot be" in refusal(sl.reading_times, trials, range="100,inf")


def test_a_clock_is_refused_but_rows_sorted_by_time_are_not(trials):
    clock = trials.assign(rt=trials.groupby(["subject", "item"])["rt"].cumsum())
    assert "running clock" in refusal(sl.reading_times, clock[::-1], range="1,9000")
    assert sl.reading_times(trials.sort_values("rt"), Letters()).table["n"].item() == 450


@pytest.mark.parametrize(
    ("unit", "change"), [("auto", lambda ms: ms / 1000), ("ln", np.log), ("log10", np.log10)]
)
def test_times_in_other_units_give_results_in_ms(trials, unit, change):
    other = trials.assign(rt=change(trials["rt"]))
    pd.testing.assert_frame_equal(
        sl.reading_times(other, Letters(), time_unit=unit, range="250,5000").table,
        sl.reading_times(trials, Letters(), range="250,5000").table,
    )
    if unit != "auto":
        assert "--time-unit" in refusal(sl.reading_times, other)


def test_a_point_for_thousands_is_refused_but_three_decimals_are_not(trials):
    cells = trials["rt"].astype(str)
    german = trials.assign(rt=cells.mask(trials.index == 4, "1.251"))
    assert "row 5: the point in '1.251'" in refusal(sl.reading_times, german)
    thirds = trials.assign(rt=cells.mask(trials.index % 2 == 0, cells + ".333"))
    assert sl.reading_times(thirds, Letters()).trials["time"][0] == 309.333


@pytest.mark.parametrize(("last", "regions"), [("end", ["NA", "V", "end"]), ("NA", ["V"])])
def test_a_region_may_be_named_na(tmp_path, last, regions):
    table = pd.read_csv(CASES / "target-shifted" / "whole.csv")
    table["part"] = np.select([table["position"] < 6, table["position"] == 6], ["NA", "V"], last)
    result = sl.reading_times(table, Letters(), label="condition", region="part")
    assert result.effects["region"].tolist() == regions


def rated_as(values):
    sentences = [f"the{at % 9 + 1} " * (at % 4 + 1) + f"a{at}" for at in range(60)]
    return pd.DataFrame({"sentence": sentences, "rating": np.resize(values, 60)})


@pytest.mark.parametrize(
    ("scale", "code"),
    [
        *((range(1, 8), code) for code in (-99, -9, -1, 9, 77, 99, 999)),
        (range(0, 101, 5), -99),
        (np.linspace(-2, 2, 50), -99),
        ([0, 1], 9),
    ],
)
def test_a_code_among_ratings_is_refused_and_both_remedies_work(scale, code):
    sound = rated_as(scale)
    coded = sound.assign(rating=sound["rating"].mask(sound.index == 55, code))
    message = refusal(sl.ratings, coded)
    assert f"row 56: {code} cannot be a rating" in message
    exclude, keep = re.findall(r"--range (-?\d+,\d+)", message)
    result = sl.ratings(coded, Digits(), range=exclude)
    pd.testing.assert_frame_equal(result.table, sl.ratings(sound.drop(55), Digits()).table)
    assert "Left out 1 rating outside --range." in set(result.caveats["text"])
    assert f"1 rating outside the range from {exclude.replace(',', ' to ')}." in result.methods
    assert sl.ratings(coded, Digits(), range=keep).table["n"][0] == 60


@pytest.mark.parametrize(
    "scale",
    [[-1, 0, 1], [-1, 1], range(-3, 4), range(1, 10), range(45, 101), [5, 10, 50, 99, 100, 1000]],
)
def test_sound_scales_are_taken_as_they_are(scale):
    assert sl.ratings(rated_as(scale), Digits()).table["n"][0] == 60
