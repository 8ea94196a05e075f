"""`reading_times`: does a model's surprisal predict how long people take?"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from syntaxlens.analysis.design import codes
from syntaxlens.analysis.intervals import FOLD_OVERLAP, interval_columns
from syntaxlens.analysis.regression import held_out_gain
from syntaxlens.core.errors import SyntaxLensError, counted
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.files import PathLike
from syntaxlens.core.progress import collecting_notes, note, warn
from syntaxlens.models.loading import Models, describe
from syntaxlens.models.protocols import Scorer
from syntaxlens.report.folder import run_record, save_folder
from syntaxlens.report.tables import to_csv
from syntaxlens.studies.surprisal import load_scorers, score_words
from syntaxlens.text.reading import read_times
from syntaxlens.text.table_reader import TableSource
from syntaxlens.text.tokenizer import sentence_spans

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LAGS = ("", "_lag1", "_lag2")
_FEWEST_TRAINING_WORDS = 30


@dataclass(frozen=True, eq=False)
class ReadingTimes:
    """The results of `reading_times`.

    Attributes:
        table: Each model's held-out gain, in nats a word, and its ms per bit.
        words: A row for each model and word, with all the predictors, for lme4 or brms.
        run: The record of the run.
    """

    table: pd.DataFrame
    words: pd.DataFrame = field(repr=False)
    run: dict[str, Any] = field(repr=False)

    def figure(self) -> "Figure":
        from syntaxlens.report.scoring_figures import reading_time_curves

        return reading_time_curves(self.table, self.words)

    def save(self, out: PathLike) -> Path:
        """Write `results.csv`, `words.csv`, `report.html`, `figures/` and `run.json`."""
        from syntaxlens.report.reading_page import reading_page

        files = reading_page(self.table, self.figure(), self.run).files()
        return save_folder(
            out,
            {**files, "results.csv": to_csv(self.table), "words.csv": to_csv(self.words)},
            self.run,
        )


def reading_times(
    table: TableSource,
    models: Models,
    *,
    word: str | None = None,
    time: str | None = None,
    group: str | None = None,
    position: str | None = None,
    frequency: PathLike | None = None,
    language: str = "en",
    sheet: str | None = None,
    device: str = "auto",
    scheduler: Scheduler = None,
) -> ReadingTimes:
    """Regress reading time on corrected surprisal, over length, frequency and spillover.

    Args:
        word, time, group, position: Columns: the word, its time in ms, its text, its place there.
        frequency: A column of frequencies, or a file of words and counts. Default: `wordfreq`.
    """
    options: dict[str, Any] = {
        "word": word,
        "time": time,
        "group": group,
        "position": position,
        "frequency": frequency,
        "language": language,
        "sheet": sheet,
    }
    with collecting_notes() as notes:
        words, source = read_times(table, **options)
        words = _with_spillover(words, ["length", "frequency"])
        usable = words.notna().all(axis=1)
        _require_enough(words[usable], source["source"])
        scorers = load_scorers(models, device, scheduler)
        frames = [
            _with_spillover(_scored(scorer, name, words), ["surprisal_corrected"])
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
    record = run_record("reading-times", options=options, input=source, models=facts, notes=notes)
    return ReadingTimes(pd.DataFrame(rows), pd.concat(frames, ignore_index=True), record)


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


def _scored(scorer: Scorer, name: str, words: pd.DataFrame) -> pd.DataFrame:
    # A cell may hold several words, as in phrase-by-phrase reading.
    pieces = words["word"].str.split().explode()
    texts, places = [], []
    for group, own in pieces.groupby(words["group"].reindex(pieces.index).to_numpy(), sort=False):
        text = own.tolist()
        for span in (
            sentence_spans(text) if getattr(scorer, "sentence_level", False) else [slice(0, None)]
        ):
            texts.append(text[span])
            places.append(f"Text {group!r}, from word {span.start + 1}")
    scores = score_words(scorer, name, texts, places.__getitem__)
    sums = {
        column: np.bincount(pieces.index, np.concatenate([getattr(own, column) for own in scores]))
        for column in ("surprisal", "surprisal_corrected", "unknown")
    }
    scored = words.assign(**{**sums, "unknown": sums["unknown"] > 0})
    return scored.assign(model=name, measure=scores[0].measure)[
        ["model", "measure", *scored.columns]
    ]


def _regress(frame: pd.DataFrame, usable: pd.Series) -> dict[str, Any]:
    """Also adds the columns `analysed` and `residual` to `frame`."""
    own = frame[usable]
    controls = own[[name + lag for name in ("length", "frequency") for lag in _LAGS]].to_numpy(
        float
    )
    surprisals = own[["surprisal_corrected" + lag for lag in _LAGS]].to_numpy(float)
    fit = held_out_gain(own["time"].to_numpy(), controls, surprisals, codes(own["group"]))
    frame["analysed"], frame["residual"] = usable, pd.Series(fit.residuals, own.index)
    row = {"model": own["model"].iloc[0], "measure": own["measure"].iloc[0], "n": len(own)}
    for name, estimate, inflation in (
        ("gain", fit.log_likelihood, FOLD_OVERLAP),
        ("ms_per_bit", fit.total_slope, 1),
    ):
        row |= {key: value[0] for key, value in interval_columns(name, estimate, inflation).items()}
    slopes = {f"ms_per_bit_lag{lag}": slope for lag, slope in enumerate(fit.slopes)}
    return {**row, **slopes, "n_texts": own["group"].nunique()}
