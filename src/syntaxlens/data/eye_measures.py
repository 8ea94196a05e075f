"""From fixations in order to each word's reading measures."""

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array

FIRST_PASS = {"first_fixation", "gaze", "go_past", "regression"}
"""A word that was skipped has none of these."""
TIMES = ("first_fixation", "gaze", "go_past", "total")
MEASURES = (*TIMES, "skipped", "regression")


def measures(trials: Array, words: Array, durations: Array) -> pd.DataFrame:
    """A row for each fixated word, in reading order, under the number of its first fixation.

    `trials` never falls. `words` count from 1, and are NaN for a fixation outside the text, which
    ends a run and counts towards no measure.
    """
    is_on_text = ~np.isnan(words)
    positions = np.where(is_on_text, words, 0).astype(np.int64)
    keys = trials.astype(np.int64) * (positions.max() + 1) + positions
    starts_run = np.diff(keys, prepend=-1) != 0
    # The furthest word so far changes just where a first pass begins, or a trial.
    is_further = np.diff(np.maximum.accumulate(keys), prepend=-1) != 0
    runs, paths = np.cumsum(starts_run) - 1, np.cumsum(is_further) - 1
    on_text = np.flatnonzero(is_on_text)
    _, firsts, of_fixation = np.unique(keys[on_text], return_index=True, return_inverse=True)
    firsts = on_text[firsts]
    text_keys = np.append(keys[on_text], keys.max() + 1)
    ends = np.append(np.flatnonzero(starts_run), len(keys))[runs[firsts] + 1]
    following = text_keys[np.searchsorted(on_text, ends)]
    first_pass = {
        "first_fixation": durations[firsts],
        "gaze": np.bincount(runs, durations)[runs[firsts]],
        "go_past": np.bincount(paths, durations * is_on_text)[paths[firsts]],
        "regression": 1.0 * (following < keys[firsts]),
    }
    is_skipped = ~is_further[firsts]
    found = {name: np.where(is_skipped, np.nan, values) for name, values in first_pass.items()}
    found["total"] = np.bincount(of_fixation, durations[on_text])
    return pd.DataFrame(
        {"position": positions[firsts], **found, "skipped": 1.0 * is_skipped}, firsts
    )
