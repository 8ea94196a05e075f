"""`reading_times`: does a model's surprisal predict how long people take?"""

from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core import (
    SyntaxLensError,
    collecting_notes,
    counted,
    note,
    public,
    warn,
    written_down,
)
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import TableSource
from syntaxlens.models.calling import describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.registry import Models, load_scorers
from syntaxlens.report.record import run_record
from syntaxlens.statistics.design import codes
from syntaxlens.statistics.intervals import FOLD_OVERLAP, interval_columns
from syntaxlens.statistics.regression import held_out_gain
from syntaxlens.stimuli.options import TrialColumns
from syntaxlens.stimuli.sentence import Sentence
from syntaxlens.stimuli.trials import read_times
from syntaxlens.studies.reading.result import ReadingTimes

_LAGS = ("", "_lag1", "_lag2")
_FEWEST_TRAINING_WORDS = 30


@public
def reading_times(
    table: TableSource,
    models: Models,
    *,
    columns: TrialColumns,
    file: TableOptions,
    machine: Machine,
) -> ReadingTimes:
    """Regress reading time on corrected surprisal, over length, frequency and spillover.

    Args:
        table: A file or DataFrame with a row for each word, or for each reading of a word.
        models: Hugging Face ids or folders, trained networks or `Scorer` objects.

    Returns:
        Each model's held-out gain and slope, and every word's predictors.

    Example:
        >>> sl.reading_times("times.csv", "my-sp", time="rt").table["n_texts"].tolist()
        [8]
    """
    with collecting_notes() as notes:
        words, source = read_times(table, columns, file)
        words = _with_spillover(words, ["length", "frequency"])
        usable = words.notna().all(axis=1)
        _require_enough(words[usable], source["source"])
        scorers = load_scorers(models, machine)
        frames = [
            _with_spillover(_scored(scorer, name, words, file.join), ["surprisal_corrected"])
            for name, scorer in scorers.items()
        ]
        for frame in frames:  # every model is judged on the same words
            usable &= frame.notna().all(axis=1)
        _require_enough(words[usable], source["source"])
        note(
            f"Analysing {usable.sum():,} of {counted(len(words), 'word')}: those with a time and "
            "two scored words before them."
        )
        rows = []
        for frame in frames:
            rows.append(_regress(frame, usable))
            if rows[-1]["measure"] != "causal":
                warn(
                    f"{rows[-1]['model']} sees the words to come, which a reader cannot. Its gain "
                    "is no evidence about prediction."
                )
    facts = {name: describe(scorer) for name, scorer in scorers.items()}
    record = run_record(
        "reading-times",
        options=written_down(columns, file, machine),
        input=source,
        models=facts,
        notes=notes,
    )
    return ReadingTimes(
        table=pd.DataFrame(rows), run=record, words=pd.concat(frames, ignore_index=True)
    )


def _require_enough(words: pd.DataFrame, source: object) -> None:
    sizes = words.groupby("group").size()
    if (
        len(sizes) < 2
        or sizes.sum() - sizes.max() < _FEWEST_TRAINING_WORDS
        or words["time"].nunique() < 2
    ):
        raise SyntaxLensError(
            f"{source} has {counted(len(words), 'usable word')} in {counted(len(sizes), 'text')}. "
            f"Holding out a text must leave at least {_FEWEST_TRAINING_WORDS} words, with times "
            "that vary. Add texts, or check --group and --time."
        )


def _with_spillover(words: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Add the values of the two words before, never from another text or across a gap."""
    added = {}
    for name in names:
        for lag in (1, 2):
            before = words.groupby("group")[[name, "position"]].shift(lag)
            added[name + _LAGS[lag]] = before[name].where(
                words["position"] - before["position"] == lag
            )
    return words.assign(**added)


def _scored(scorer: AnyScorer, name: str, words: pd.DataFrame, join: str) -> pd.DataFrame:
    # Each row is a region of its text. It may hold several words, as in phrase-by-phrase reading.
    texts, places, rows = [], [], []
    for group, cells in words.groupby("group", sort=False)["word"]:
        text, start = Sentence.of(*cells, join=join), 1
        rows += cells.index[text.word_regions].tolist()
        for part in text.split() if getattr(scorer, "sentence_level", False) else [text]:
            texts.append(part)
            places.append(f"Text {group!r}, from word {start}")
            start += len(part.words)
    scores = score_words(scorer, name, texts, places.__getitem__)
    sums = {
        column: np.bincount(rows, np.concatenate([getattr(scored, column) for scored in scores]))
        for column in ("surprisal", "surprisal_corrected", "unknown")
    }
    added = words.assign(**{**sums, "unknown": sums["unknown"] > 0})
    return added.assign(model=name, measure=scores[0].measure)[["model", "measure", *added.columns]]


def _regress(frame: pd.DataFrame, usable: pd.Series) -> dict[str, Any]:
    """Also adds the columns `analysed` and `residual` to `frame`."""
    analysed = frame[usable]
    controls = analysed[[name + lag for name in ("length", "frequency") for lag in _LAGS]].to_numpy(
        float
    )
    surprisals = analysed[["surprisal_corrected" + lag for lag in _LAGS]].to_numpy(float)
    fit = held_out_gain(analysed["time"].to_numpy(), controls, surprisals, codes(analysed["group"]))
    frame["analysed"], frame["residual"] = usable, pd.Series(fit.residuals, analysed.index)
    row = {
        "model": analysed["model"].iloc[0],
        "measure": analysed["measure"].iloc[0],
        "n": len(analysed),
    }
    for name, estimate, inflation in (
        ("gain", fit.log_likelihood, FOLD_OVERLAP),
        ("ms_per_bit", fit.total_slope, 1),
    ):
        row |= {key: value[0] for key, value in interval_columns(name, estimate, inflation).items()}
    slopes = {f"ms_per_bit_lag{lag}": slope for lag, slope in enumerate(fit.slopes)}
    return {**row, **slopes, "n_texts": analysed["group"].nunique()}
