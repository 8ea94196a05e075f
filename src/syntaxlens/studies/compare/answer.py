"""What `compare` found, in plain sentences that claim no more than the results do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import counted, in_words
from syntaxlens.report.formatting import number, short_names, shortened
from syntaxlens.statistics.selection import leaders
from syntaxlens.studies.compare.findings import (
    ALL_MODELS,
    BASELINES,
    MEAN,
    Findings,
    first_layers,
    listed,
    with_sites,
)

_ALPHA, _CEILING, _MOST_PAIRS_NAMED = 0.05, 0.98, 6
_SAME = 0.005  # accuracies this close are printed alike


class _Control(NamedTuple):
    """Something that a representation has to beat before its accuracy means much."""

    name: str
    gain: str
    accuracy: float
    above_chance: bool


def answer(result: Findings) -> list[str]:
    sentences: list[str] = []
    factors = result.table["factor"].unique()
    tables = with_sites(result.table, result), with_sites(result.pairs, result), result.best
    where = "on the test set" if "test" in result.run else "in nested cross-validation"
    for index, factor in enumerate(factors):
        subject = f"the levels of {factor}" if len(factors) > 1 else "the conditions"
        table, pairs, best = (rows[rows["factor"] == factor] for rows in tables)
        sentences += _Factor(table, pairs, best, subject, where).paragraphs(in_detail=index == 0)
    return [shortened(sentence, result.table["model"].unique()) for sentence in sentences]


@dataclass
class _Factor:
    """One factor's rows of each table."""

    table: pd.DataFrame
    pairs: pd.DataFrame
    best: pd.DataFrame
    subject: str
    where: str

    @cached_property
    def candidates(self) -> pd.DataFrame:
        return self.table[self.table["role"] == "candidate"]

    @cached_property
    def accuracy(self) -> pd.Series:
        """Of each site, averaged over the conditions."""
        return self.table.groupby("site", sort=False)["accuracy"].mean()

    @cached_property
    def means(self) -> pd.DataFrame:
        return self.best[self.best["condition"] == MEAN].set_index("model")

    @property
    def overall(self) -> Any:
        return self.means.loc[ALL_MODELS] if len(self.means) else None

    @property
    def top(self) -> float:
        """The best representation's accuracy: held out, where that could be done."""
        naive = self.accuracy[self.candidates["site"]].max()
        return naive if self.overall is None else self.overall["accuracy"]

    @property
    def has_many(self) -> bool:
        return self.table["condition"].nunique() > 2

    def paragraphs(self, *, in_detail: bool) -> Iterator[str]:
        tested = self.candidates["p_probe_adjusted"].notna().any()
        shown = _is_significant(self.candidates) or not tested
        verdict = self._ceiling() or self._matched(shown=shown)
        if not (verdict or shown):
            yield f"No representation is shown to tell {self.subject} apart. {self._figures()}"
            return
        pairs, partly = self._pairs() if shown else ("", False)
        lead = [verdict] if verdict else [pairs * partly, self._winner()]
        yield " ".join(filter(None, [*lead, self._figures()]))
        if pairs and pairs not in lead:
            yield pairs
        if in_detail and not verdict and len(self.means):
            yield from self._within_models()
        if in_detail and tested:
            yield self._counts()

    def _controls(self) -> Iterator[_Control]:
        def control(name: str, gain: str, sites: list[Any]) -> _Control:
            site = max(sites, key=self.accuracy.__getitem__)
            rows = self.table[self.table["site"].isin(sites)]
            return _Control(
                name.format(site.label), gain, self.accuracy[site], _is_significant(rows)
            )

        yield control("bag of words", "bag_of_words", [BASELINES["bag_of_words"]])
        yield control("sentence length", "length", [BASELINES["length"]])
        if sites := first_layers(self.candidates["site"].unique()):
            yield control("layer 0 of {}", "layer0", sites)
        if sites := [site for site in self.accuracy.index if site.role == "untrained"]:
            found = control("the untrained model", "untrained", sites)
            if self.overall is not None:  # its best layer is chosen as fairly as the trained one's
                found = found._replace(accuracy=self.top - self.overall["gain_over_untrained"])
            yield found

    def _ceiling(self) -> str:
        if self.candidates["site"].nunique() < 2 or self.candidates["accuracy"].min() < _CEILING:
            return ""
        too = [
            control.name
            for control in self._controls()
            if control.accuracy >= _CEILING and control.gain != "layer0"
        ]
        return (
            f"Every representation is at ceiling in telling {self.subject} apart (accuracy "
            f"{_CEILING} or more){f', as {_are(too)} {in_words(too)}' * bool(too)}, so these "
            "stimuli cannot rank them."
        )

    def _matched(self, *, shown: bool) -> str:
        """The sentence for controls that no representation clearly beats."""
        controls = [control for control in self._controls() if shown or control.above_chance]
        controls.sort(key=lambda control: -round(control.accuracy, 9))
        task = f"at telling {self.subject} apart"
        if equal := [control for control in controls if control.accuracy > self.top - _SAME]:
            names = in_words([control.name for control in equal])
            return (
                f"{names[0].upper()}{names[1:]} {'does' if len(equal) == 1 else 'do'} at least as "
                f"well as the best representation {task}."
            )
        close = [
            control.name
            for control in controls
            if control.above_chance
            and self.overall is not None
            and not self.overall[f"gain_over_{control.gain}_low"] > 0
        ]
        return f"No representation is clearly better than {in_words(close, 'or')} {task}." * bool(
            close
        )

    def _winner(self) -> str:
        task = f"telling {self.subject} apart"
        if (row := self.overall) is None:
            accuracy = self.accuracy[self.candidates["site"].unique()]
            names = listed(accuracy.index[leaders(accuracy.to_numpy())], with_model=True)
            return f"The highest accuracy in {task} is that of {_commas(names)}."
        if row["tied"] != row["best"]:
            return f"These tie for the highest accuracy in {task}: {_commas(row['tied'])}."
        claim = f"The highest accuracy in {task} is that of {row['best']}"
        if rivals := row["n_indistinguishable"] - 1:
            return f"{claim}, but it is not clearly ahead of {counted(rivals, 'other')}."
        return f"{claim}."

    def _figures(self) -> str:
        averaged = ", averaged over each condition against the rest" * self.has_many
        if (row := self.overall) is None:
            reached = (
                f"The best representation reaches {number(self.top)}{averaged}. The best of "
                "several is biased upward, and with resampling off or too few groups that cannot "
                "be corrected."
            )
        else:
            reached = (
                f"Choosing the best representation gives an accuracy of "
                f"{_interval(row, 'accuracy')} {self.where}{averaged}."
            )
        first, *rest = self._controls()
        others = in_words([f"{control.name} {number(control.accuracy)}" for control in rest])
        joint = "," if len(rest) > 1 else " and"
        controls = f"Bag of words reaches {number(first.accuracy)}{joint} {others}"
        chance = "." if self.has_many else "; chance is 0.50."
        gain = "" if row is None else _interval(row, "gain_over_bag_of_words")
        return f"{reached} {controls}{chance}" + (
            gain and f" The gain over bag of words is {gain}."
        )

    def _pairs(self) -> tuple[str, bool]:
        """Which pairs are told apart, and whether some are not."""
        rows = self.pairs[self.pairs["role"] == "candidate"]
        pairs = rows.groupby(["condition", "other"], sort=False).agg(
            accuracy=("accuracy", "max"), p=("p_adjusted", "min")
        )
        if not self.has_many:
            return "", False
        if pairs["p"].isna().all():
            (first, second), hardest = pairs["accuracy"].idxmin(), pairs["accuracy"].min()
            return (
                f"The hardest pair is {first} and {second}, on which the highest accuracy is "
                f"{number(hardest)}; chance is 0.50."
            ), True
        told = pairs["p"] <= _ALPHA
        apart = _few([f"{first} from {second}" for first, second in pairs.index[told]], "and")
        if told.all():
            return f"Every pair of conditions is told apart by some representation: {apart}.", False
        missed = [
            f"{first} from {second} (highest accuracy {number(accuracy)})"
            for (first, second), accuracy in pairs["accuracy"][~told].items()
        ]
        sentence = f"No representation is shown to tell {_few(missed, 'or')}."
        return sentence + f" At least one does tell {apart}." * bool(apart), True

    def _within_models(self) -> Iterator[str]:
        names = short_names(self.table["model"].unique())
        for model, rows in self.candidates.groupby("model", sort=False):
            if rows["variant"].nunique() == 1:
                continue
            row, start = self.means.loc[model], f"Within {names[model]},"
            accuracy = f"held-out accuracy {number(row['accuracy'])}"
            if not _is_significant(rows):
                yield f"{start} no variant is shown to tell {self.subject} apart."
            elif row["gain_over_layer0_low"] <= 0:
                yield f"{start} no layer is clearly better than layer 0 ({accuracy})."
            elif row["n_indistinguishable"] == rows["variant"].nunique():
                yield f"{start} the data cannot rank the variants ({accuracy})."
            else:
                top = f"the best variant is {row['best']}"
                if row["tied"] != row["best"]:
                    top = f"{_commas(row['tied'])} tie for best"
                rivals = f"The data cannot rank these: {_commas(row['indistinguishable'])}."
                if row["n_indistinguishable"] == 1:
                    rivals = "It is clearly ahead of the others."
                yield f"{start} {top} ({accuracy}). {rivals}"

    def _counts(self) -> str:
        significant = self.candidates["p_probe_adjusted"] <= _ALPHA
        passed = significant.groupby(self.candidates["condition"], sort=False)
        # The test is of the probe's scores, which can differ reliably while accuracy stays low.
        is_weak = bool((significant & (self.candidates["accuracy_low"] <= 0.5)).any())
        weak = ", though not all of these have an accuracy clearly above 0.50" * is_weak
        total, level = counted(passed.size().iloc[0], "representation"), f"adjusted p ≤ {_ALPHA}"
        if not self.has_many:
            return (
                f"The probe does better than chance ({level}) in {passed.sum().iloc[0]} of "
                f"{total}{weak}."
            )
        counts = in_words([f"{count} for {condition}" for condition, count in passed.sum().items()])
        return (
            f"Of {total}, the number that tell a condition from the rest taken together "
            f"({level}) is {counts}{weak}."
        )


def _is_significant(rows: pd.DataFrame) -> bool:
    return bool((rows["p_probe_adjusted"] <= _ALPHA).any())


def _interval(row: Any, column: str) -> str:
    if np.isnan(row[f"{column}_low"]):
        return f"{number(row[column])} (too few groups for an interval)"
    low, high = (number(row[f"{column}_{end}"]) for end in ("low", "high"))
    return f"{number(row[column])} (95% interval {low} to {high})"


def _commas(variants: str) -> str:
    return in_words(variants.split("; "))


def _are(parts: list[str]) -> str:
    return "is" if len(parts) == 1 else "are"


def _few(pairs: list[str], word: str) -> str:
    if len(pairs) > _MOST_PAIRS_NAMED + 1:
        pairs = [
            *pairs[:_MOST_PAIRS_NAMED],
            f"{len(pairs) - _MOST_PAIRS_NAMED} more pairs in pairs.csv",
        ]
    return in_words(pairs, word)
