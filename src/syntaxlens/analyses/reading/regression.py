"""The regression of an outcome on a word's predictors, and on those of the words before it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.effects import counts_of, participants_of
from syntaxlens.core.arrays import Array
from syntaxlens.data.outcomes import Outcome
from syntaxlens.data.trial_options import TrialColumns
from syntaxlens.data.trials import Texts
from syntaxlens.predictors import Words, values_of
from syntaxlens.predictors.frequencies import frequencies_for
from syntaxlens.statistics.intervals import FOLD_OVERLAP, Estimate, estimate_columns
from syntaxlens.statistics.regression import Gain, held_out_gain

LAGS = ("", "_lag1", "_lag2")
SURPRISAL = "surprisal_corrected"
CONTROLS = [name + lag for name in ("length", "frequency") for lag in LAGS]
SURPRISALS = [SURPRISAL + lag for lag in LAGS]
_MOST_CELLS = 60


class Form(NamedTuple):
    """How one outcome is regressed."""

    outcome: Outcome
    lags: int = 2
    is_log: bool = False
    rivals: tuple[str, ...] = (SURPRISAL,)
    """The columns of all the predictors. A word is analysed only if it has every one."""

    def lagged(self, *names: str) -> list[str]:
        return [name + lag for name in names for lag in LAGS[: self.lags + 1]]

    @property
    def controls(self) -> list[str]:
        return self.lagged("length", "frequency")

    def applies(self, frames: list[pd.DataFrame]) -> Array:
        """Which words have no gap in their predictors so far, in any model's table of them."""
        names = [*self.lagged(*self.rivals), *self.controls]
        return np.all([words.filter(names).notna().all(axis=1) for words in frames], 0)

    def design(self, words: pd.DataFrame, column: str) -> Array:
        """One predictor's values, the controls, and a constant."""
        names = [*self.lagged(column), *self.controls]
        return np.column_stack([words.reindex(columns=names).to_numpy(float), np.ones(len(words))])


def with_controls(texts: Texts, named: TrialColumns) -> Texts:
    """Add length and, unless the user's table gave it, frequency."""
    words = texts.words
    if "frequency" not in words:
        frequencies = frequencies_for([text.words for text in texts.sentences], named)
        words = words.assign(frequency=frequencies.of(words["word"].tolist()))
    values = values_of(["length"], Words(words["word"].tolist()))
    return texts._replace(words=with_spillover(words.assign(**values), "length", "frequency"))


def with_spillover(words: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Add the values of the two words before, never from another text or across a gap."""
    for lag in (1, 2):
        before = words.groupby("text")[[*names, "position"]].shift(lag)
        before = before[list(names)].where(words["position"] - before["position"] == lag)
        words = words.join(before.add_suffix(LAGS[lag]))
    return words


def baseline_cells(units: pd.DataFrame) -> Array | None:
    """Where the rows have several conditions: each one's in its region, or else in all regions."""
    if "condition" not in units or units["condition"].nunique() < 2:
        return None
    cells = units.groupby(["condition", "region"], observed=True).ngroup().to_numpy()
    return cells if cells.max() < _MOST_CELLS else pd.factorize(units["condition"])[0]


class Fit:
    """One predictor's regression. `units` are trials or averages, each with its row in `words`."""

    def __init__(
        self,
        words: pd.DataFrame,
        units: pd.DataFrame,
        form: Form,
        name: str = "",
        column: str = SURPRISAL,
    ) -> None:
        self.form, self.name, self.column, self.is_surprisal = (
            form,
            name,
            column,
            column == SURPRISAL,
        )
        numbers, residuals = self._fit(words, units) if len(units) else ({}, pd.Series(dtype=float))
        self.words = words.assign(analysed=words.index.isin(residuals.index), residual=residuals)
        self.summary = self._summary(units, numbers)

    def _fit(self, words: pd.DataFrame, units: pd.DataFrame) -> tuple[dict[str, float], pd.Series]:
        form, rows, values = self.form, units["word_row"].to_numpy(), units["value"].to_numpy()
        design, lags = form.design(words, self.column)[rows], form.lags + 1
        self.own, self.controls = design[:, :lags], design[:, lags:-1]
        self.response = np.log(values) if form.is_log else values
        self._units = pd.factorize(units["group"])[0], participants_of(units)
        self._cells = baseline_cells(units)
        self.gain = gain = self._gain_over(self.controls)
        # After a fit to logarithms, the mean of exp(residual) brings back the mean time.
        errors = self.response - design @ gain.coefficients.value
        self._smearing = np.exp(errors).mean() if form.is_log else 1
        # A slope in logarithms is a proportion, and is given in ms at the mean time.
        self._to_ms = values.mean() if form.is_log else 1
        total, slopes = self.summed(gain), gain.coefficients.value[:lags] * self._to_ms
        numbers = {
            **estimate_columns("gain", gain.log_likelihood, FOLD_OVERLAP),
            **estimate_columns("per_bit", total),
            **{f"per_bit_lag{lag}": slope for lag, slope in enumerate(slopes)},
            "log_per_bit": total.value[0] / self._to_ms if form.is_log else np.nan,
            "p_value": total.p_against_zero()[0],
            "p_gain": gain.log_likelihood.p_against_zero(FOLD_OVERLAP)[0],
        }
        return numbers, pd.Series(gain.residuals * self._to_ms).groupby(rows).mean()

    def _gain_over(self, controls: Array) -> Gain:
        is_binary = self.form.outcome.kind == "binary"
        return held_out_gain(
            self.response, controls, self.own, *self._units, is_binary=is_binary, cells=self._cells
        )

    def beside(self, others: Sequence["Fit"]) -> Gain:
        """What it adds to the controls and these other predictors."""
        return (
            self._gain_over(np.hstack([self.controls, *(fit.own for fit in others)]))
            if others
            else self.gain
        )

    def summed(self, gain: Gain) -> Estimate:
        """Its slope, over the word and those after it."""
        lags = self.form.lags + 1
        return gain.coefficients.apply(
            lambda found: found[..., :lags].sum(-1, keepdims=True) * self._to_ms
        )

    def _summary(self, units: pd.DataFrame, numbers: dict[str, float]) -> dict[str, object]:
        """Every row has the same columns. Those in ms are filled for times only."""
        outcome, analysed = self.form.outcome, self.words[self.words["analysed"]]
        ends = ("", "_low", "_high")
        slopes = [f"per_bit{end}" for end in (*ends, "_lag0", "_lag1", "_lag2")]
        of_times = numbers if outcome.kind == "time" else {}
        return {
            **self.words.iloc[0][["model", "measure"]],
            **{"outcome": outcome.name, "unit": outcome.unit, "n": len(units) if numbers else 0},
            **{f"gain{end}": numbers.get(f"gain{end}", np.nan) for end in ends},
            **{name: numbers.get(name, np.nan) for name in slopes},
            **{f"ms_{name}": of_times.get(name, np.nan) for name in slopes},
            "n_texts": analysed["text"].nunique(),
            **counts_of(units),
            **{name: numbers.get(name, np.nan) for name in ("log_per_bit", "p_value", "p_gain")},
        }

    def predict(self, words: pd.DataFrame) -> tuple[Array, Array]:
        """Each word's value or log odds, and how that changes with each coefficient."""
        design = self.form.design(words, self.column)
        if not self.summary["n"]:  # no word could enter the regression
            return np.full(len(words), np.nan), design
        values = design @ self.gain.coefficients.value
        if not self.form.is_log:
            return values, design
        times = self._smearing * np.exp(values)
        return times, design * times[:, None]
