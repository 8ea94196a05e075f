"""Eye measures, against their definitions and against Data Viewer's own."""

from itertools import takewhile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raw_files
import syntaxlens as sl
from syntaxlens.data.eye_measures import MEASURES, measures


def by_definition(fixations):
    """For one trial's (word, duration) pairs. A word of 0 is a fixation outside the text."""
    for word in sorted({word for word, _ in fixations} - {0}):
        start = [each for each, _ in fixations].index(word)
        total = sum(time for each, time in fixations if each == word)
        if any(each > word for each, _ in fixations[:start]):
            yield [word, np.nan, np.nan, np.nan, total, 1, np.nan]
            continue
        run = list(takewhile(lambda pair, word=word: pair[0] == word, fixations[start:]))
        path = takewhile(lambda pair, word=word: pair[0] <= word, fixations[start:])
        after = [each for each, _ in fixations[start + len(run) :] if each]
        gaze, go_past = sum(time for _, time in run), sum(time for each, time in path if each)
        yield [word, run[0][1], gaze, go_past, total, 0, bool(after) and after[0] < word]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 500)), min_size=1), min_size=1)
)
def test_the_measures_equal_their_definitions(trials):
    trial, word, time = np.array([(at, *pair) for at, own in enumerate(trials) for pair in own]).T
    found = measures(trial, np.where(word > 0, word, np.nan), 1.0 * time)[["position", *MEASURES]]
    expected = [row for own in trials for row in by_definition(own)]
    np.testing.assert_array_equal(found.to_numpy(float), np.reshape(expected, (-1, 7)))


def test_skipped_words_have_no_first_pass(data):
    rows = sl.trials(data / "onestop" / "ia.csv")
    assert len(rows) == 3922 and rows["gaze"].mean() == pytest.approx(234.4, abs=0.05)
    assert (
        rows.loc[rows["skipped"] == 1, ["first_fixation", "gaze", "go_past"]].isna().all(axis=None)
    )


def test_fixations_give_data_viewers_own_measures(data):
    areas, keys = data / "onestop" / "ia.csv", ["participant", "trial", "position"]
    ours, theirs = (
        rows.astype({"participant": str}).set_index(keys)
        for rows in (sl.trials(areas.with_name("fixations.csv"), stimuli=areas), sl.trials(areas))
    )
    theirs = theirs.loc[ours.index]
    assert ours["total"].count() == 1780 and ours["word"].tolist() == theirs["word"].tolist()
    pd.testing.assert_frame_equal(ours[list(MEASURES[:-1])], theirs[list(MEASURES[:-1])])
    # On these, Data Viewer's flag says no regression, though its own go-past time shows one.
    differing = theirs[ours["regression"].fillna(2) != theirs["regression"].fillna(2)]
    assert len(differing) == 3 and (differing["go_past"] > differing["gaze"]).all()


@pytest.fixture(scope="module")
def report():
    return next(raw_files.fixations(14 * 96 * 12))


def test_a_large_report_in_utf_16_gives_what_its_parts_give(report, write):
    large = write("all.xls", report.to_csv(sep="\t", index=False).encode("utf-16"))
    assert large.stat().st_size > 2**22
    columns = ["participant", "item", "word", *MEASURES]
    parts = [sl.trials(part) for _, part in report.groupby(report["RECORDING_SESSION_LABEL"] // 6)]
    assert sl.trials(large)[columns].to_csv(index=False) == pd.concat(parts)[columns].to_csv(
        index=False
    )


@pytest.mark.parametrize("rows", [100, 16000])
def test_a_report_that_was_cut_off_is_refused(report, write, rows):
    text = report.head(rows).to_csv(sep="\t", index=False)[:-90]
    with pytest.raises(sl.SyntaxLensError, match=f"row {rows + 1}: the row is cut off"):
        sl.trials(write("cut.xls", text))


def test_names_that_r_respelled_are_known(report):
    assert sl.trials(report[:140].rename(columns=str.lower))["gaze"].equals(
        sl.trials(report[:140])["gaze"]
    )
