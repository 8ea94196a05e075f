"""The regression of an outcome on a word's predictors, and on those of the words before it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.effects import counts_of, participants_of
from syntaxlens.core.arrays import Array
from syntaxlens.data.outcomes import Outcome
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.trial_options import TrialColumns
from syntaxlens.data.trials import Texts
from syntaxlens.models.calling import Place, Scores, score_words
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.predictors import Words, values_of
from syntaxlens.predictors.frequencies import frequencies_for
from syntaxlens.statistics.design import codes
from syntaxlens.statistics.intervals import FOLD_OVERLAP, estimate_columns
from syntaxlens.statistics.regression import held_out_gain

_LAGS = ("", "_lag1", "_lag2")
_MOST_CELLS = 60
CONTROLS = [name + lag for name in ("length", "frequency") for lag in _LAGS]
SURPRISALS = ["surprisal_corrected" + lag for lag in _LAGS]


class Form(NamedTuple):
    """How one outcome is regressed."""

    outcome: Outcome
    lags: int = 2
    is_log: bool = False

    @property
    def predictors(self) -> list[str]:
        """The surprisals, and then the controls."""
        names = ("surprisal_corrected", "length", "frequency")
        return [name + lag for name in names for lag in _LAGS[: self.lags + 1]]

    def applies(self, frames: list[pd.DataFrame]) -> Array:
        """Which words have no gap in their predictors so far, in any model's table of them."""
        return np.all([words.filter(self.predictors).notna().all(axis=1) for words in frames], 0)

    def design(self, words: pd.DataFrame) -> Array:
        return np.column_stack([words[self.predictors].to_numpy(float), np.ones(len(words))])


def with_controls(texts: Texts, named: TrialColumns) -> Texts:
    """Add length and, unless the user's table gave it, frequency."""
    words = texts.words
    if "frequency" not in words:
        frequencies = frequencies_for([text.words for text in texts.sentences], named)
        words = words.assign(frequency=frequencies.of(words["word"].tolist()))
    values = values_of(["length"], Words(words["word"].tolist()))
    return texts._replace(words=_with_spillover(words.assign(**values), "length", "frequency"))


def _with_spillover(words: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Add the values of the two words before, never from another text or across a gap."""
    for lag in (1, 2):
        before = words.groupby("text")[[*names, "position"]].shift(lag)
        before = before[list(names)].where(words["position"] - before["position"] == lag)
        words = words.join(before.add_suffix(_LAGS[lag]))
    return words


class Surprisals:
    """One model's scores. No text is scored twice, however many tables hold it."""

    def __init__(self, name: str, scorer: AnyScorer) -> None:
        self.name = name
        self.scorer = scorer
        self._scores: dict[Sentence, Scores] = {}

    def of(self, texts: Texts, place: Place) -> pd.DataFrame:
        """The table of words, with the surprisal of each word or phrase."""
        parts, rows, first_row = list[Sentence](), list[int](), 0
        unscored: dict[Sentence, str] = {}
        for number, text in enumerate(texts.sentences):
            rows += [first_row + region for region in text.word_regions]
            first_row += len(text.regions)
            start = 1
            for part in text.split() if getattr(self.scorer, "sentence_level", False) else [text]:
                if part not in self._scores:
                    unscored.setdefault(part, f"{place(number)}, from word {start}")
                parts.append(part)
                start += len(part.words)
        if places := list(unscored.values()):
            scores = score_words(self.scorer, self.name, list(unscored), places.__getitem__)
            self._scores.update(zip(unscored, scores, strict=True))
        scores = [self._scores[part] for part in parts]
        written = [word for text in texts.sentences for word in text.words]
        values = values_of(["surprisal", "surprisal_corrected"], Words(written, scores))
        values["unknown"] = np.concatenate([sentence.unknown for sentence in scores])
        sums = {column: np.bincount(rows, values[column], len(texts.words)) for column in values}
        words = texts.words.assign(**sums).astype({"unknown": bool})
        words = words.assign(model=self.name, measure=scores[0].measure)
        return _with_spillover(words[["model", "measure", *words.columns[:-2]]], SURPRISALS[0])


def baseline_cells(units: pd.DataFrame) -> Array | None:
    """Where the rows have several conditions: each one's in its region, or else in all regions."""
    if "condition" not in units or units["condition"].nunique() < 2:
        return None
    cells = units.groupby(["condition", "region"], observed=True).ngroup().to_numpy()
    return cells if cells.max() < _MOST_CELLS else pd.factorize(units["condition"])[0]


class Fit:
    """One model's regression. `units` are trials or averages, each with its row in `words`."""

    def __init__(self, words: pd.DataFrame, units: pd.DataFrame, form: Form) -> None:
        self.form = form
        rows, values, lags = units["word_row"].to_numpy(), units["value"].to_numpy(), form.lags + 1
        design, response = form.design(words)[rows], np.log(values) if form.is_log else values
        items, people = codes(units["group"].cat.codes.tolist()), participants_of(units)
        controls, surprisals = design[:, lags:-1], design[:, :lags]
        is_binary = form.outcome.kind == "binary"
        gain = held_out_gain(
            response,
            controls,
            surprisals,
            items,
            people,
            is_binary=is_binary,
            cells=baseline_cells(units),
        )
        self.coefficients = gain.coefficients
        # After a fit to logarithms, the mean of exp(residual) brings back the mean time.
        errors = response - design @ gain.coefficients.value
        self._smearing = np.exp(errors).mean() if form.is_log else 1
        # A slope in logarithms is a proportion, and is given in ms at the mean time.
        to_ms = values.mean() if form.is_log else 1
        slopes = gain.coefficients.apply(lambda found: found[..., :lags] * to_ms)
        total = slopes.apply(lambda found: found.sum(axis=-1, keepdims=True))
        residuals = pd.Series(gain.residuals * to_ms).groupby(rows).mean()
        self.words = words.assign(analysed=words.index.isin(residuals.index), residual=residuals)
        numbers = {
            **estimate_columns("gain", gain.log_likelihood, FOLD_OVERLAP),
            **estimate_columns("per_bit", total),
            **{f"per_bit_lag{lag}": slope for lag, slope in enumerate(slopes.value)},
            "log_per_bit": total.value[0] / to_ms if form.is_log else np.nan,
            "p_value": total.p_against_zero()[0],
            "p_gain": gain.log_likelihood.p_against_zero(FOLD_OVERLAP)[0],
        }
        self.summary = self._summary(units, numbers)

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
        design = self.form.design(words)
        if not self.form.is_log:
            return design @ self.coefficients.value, design
        times = self._smearing * np.exp(design @ self.coefficients.value)
        return times, design * times[:, None]


class NoFit(Fit):
    """Takes the place of a regression that no word can enter. All of its numbers are missing."""

    def __init__(self, words: pd.DataFrame, units: pd.DataFrame, form: Form) -> None:
        self.form = form
        self.words = words.assign(analysed=False, residual=np.nan)
        self.summary = self._summary(units, {})

    def predict(self, words: pd.DataFrame) -> tuple[Array, Array]:
        return np.full(len(words), np.nan), self.form.design(words)
