"""95% intervals with the group as the unit, or with two crossed groupings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import Design, Matrix, groupings, membership

FOLD_OVERLAP = 1.5
"""Folds share training data, so out-of-fold accuracy varies more than its jackknife shows."""
FEWEST_GROUPS = 4
"""With a condition in fewer, its interval covers far too seldom, and is withheld."""
_NO_VARIANCE = 1e-15


def t_quantile(freedom: Any, tail: float = 0.025) -> Any:
    """The multiple of the standard error in an interval. With no degree of freedom it is NaN."""
    return stdtrit(freedom, 1 - tail)


def ratio(numerator: Array, denominator: Array) -> Array:
    """A quotient that is NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A statistic (C,), and its values with each group left out in turn (G, C).

    With a second grouping, the two jackknife variances add up.
    """

    value: Array
    without_group: Array
    is_accuracy: bool = False
    without_participant: Array | None = None
    support: Array | None = None
    """(2, C), from `weighed_by`: degrees of freedom, and the most trials that a share is worth.

    The second is finite where the condition varies only between units.
    """

    @property
    def replicates(self) -> list[Array]:
        return [part for part in (self.without_group, self.without_participant) if part is not None]

    def apply(self, function: Callable[..., Array], *others: "Estimate") -> "Estimate":
        """The estimate of a function, along the last axis, of this statistic and of others.

        Where there is a `support`, the function may only choose or average columns.
        """
        parts = ([estimate.value, *estimate.replicates] for estimate in (self, *others))
        value, first, *second = (function(*same) for same in zip(*parts, strict=True))
        applied = Estimate(value, first, self.is_accuracy, *second)
        if self.support is None:
            return applied
        return replace(applied, support=function(*(each.support for each in (self, *others))))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return replace(replace(self, support=None).apply(np.subtract, other), support=self.support)

    def with_mean(self) -> "Estimate":
        """Append the mean over conditions as one more column."""
        return self.apply(lambda part: np.append(part, part.mean(axis=-1, keepdims=True), -1))

    def weighed_by(self, design: Design) -> "Estimate":
        """For a statistic in which each condition of the design weighs as much as the rest.

        A few groups can then carry most of the weight, and their variance is a shaky estimate.
        """
        support = np.full((2, len(self.value)), np.inf)
        for single in design.independent.groupings:
            inside = single.group_counts
            outside = inside.sum(axis=1, keepdims=True) - inside
            shares = inside / inside.sum(axis=0) + outside / outside.sum(axis=0)
            groups = (shares**2).sum(axis=0) ** 2 / (shares**4).sum(axis=0)  # Satterthwaite
            is_between = ~(inside * outside).any(axis=0)
            # Only a contrast inside groups can be steadier than one of independent sentences.
            trials = 4 / (1 / inside.sum(axis=0) + 1 / outside.sum(axis=0))
            own = np.maximum(groups - 1 - is_between, 1), np.where(is_between, trials, np.inf)
            support = np.minimum(support, own)
        without_group = np.where(design.spread < FEWEST_GROUPS, np.nan, self.without_group)
        return replace(self, without_group=without_group, support=support)

    @property
    def freedom(self) -> Any:
        return min(map(len, self.replicates)) - 1 if self.support is None else self.support[0]

    def variance(self, inflation: float = 1.0) -> Array:
        """The delete-one-group jackknife variance, multiplied by `inflation`.

        The sum over two groupings counts the noise of single rows twice. That stands in for the
        inflation, unless the condition varies only between the units of one of them.
        """
        total = np.sum([(len(part) - 1) * part.var(axis=0) for part in self.replicates], axis=0)
        is_between = self.support is not None and np.isfinite(self.support[1])
        return total * np.where(is_between | (self.without_participant is None), inflation, 1)

    def interval(self, inflation: float = 1.0, tail: float = 0.025) -> tuple[Array, Array]:
        """A t interval, with the variance multiplied by `inflation`."""
        t, variance = t_quantile(self.freedom, tail), self.variance(inflation)
        half = t * np.sqrt(variance)
        if self.is_accuracy:  # that all groups agree is no certainty: use Wilson's margin for it
            margin = 1 / (1 + (self.freedom + 1) / inflation / t**2)
            half = np.where(variance < _NO_VARIANCE, margin, half)
        return self.value - half, self.value + half

    def wilson_interval(self, inflation: float = FOLD_OVERLAP) -> tuple[Array, Array]:
        """For a proportion: Wilson's interval at the sample size that its variance implies."""
        variance, spread = self.variance(inflation), self.value * (1 - self.value)
        if_all_agree = (self.freedom + 1) / inflation
        size = np.where(variance < _NO_VARIANCE, if_all_agree, ratio(spread, variance))
        if self.support is not None:
            size = np.minimum(size, self.support[1] / inflation)
        weight = t_quantile(self.freedom) ** 2 / size
        centre, half = self.value + weight / 2, np.sqrt(weight * spread + weight**2 / 4)
        low, high = (centre - half) / (1 + weight), (centre + half) / (1 + weight)
        return np.clip(low, 0, self.value), np.clip(high, self.value, 1)

    def p_against_zero(self, inflation: float = 1.0) -> Array:
        """A two-sided t test, which is NaN with a single group."""
        error = np.sqrt(np.maximum(self.variance(inflation), _NO_VARIANCE))
        return 2 * stdtr(self.freedom, -np.abs(self.value) / error)

    def p_above_chance(self) -> Array:
        """For an accuracy: a one-sided t test against 0.5, no surer than a sign test can be."""
        variance = np.maximum(self.variance(FOLD_OVERLAP), _NO_VARIANCE)
        if self.support is not None:
            spread = self.value * (1 - self.value)
            variance = np.maximum(variance, FOLD_OVERLAP * spread / self.support[1])
        by_signs = 0.5 ** max(map(len, self.replicates))
        p = np.maximum(stdtr(self.freedom, (0.5 - self.value) / np.sqrt(variance)), by_signs)
        return np.where(np.isnan(p) | (self.value > 0.5 + 1e-9), p, 1.0)


def interval_columns(name: str, estimate: Estimate | None, inflation: float) -> dict[str, Any]:
    """`name`, `name_low` and `name_high` for a table; empty if there is no estimate."""
    values = (estimate.value, *estimate.interval(inflation)) if estimate else (np.nan,) * 3
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def estimate_columns(name: str, estimate: Estimate, inflation: float = 1.0) -> dict[str, float]:
    """The same for one row of a table, from the estimate's first column."""
    return {key: values[0] for key, values in interval_columns(name, estimate, inflation).items()}


def _mean_over(rows: Array, values: Array, summing: list[Matrix]) -> Estimate:
    """Each column's mean over its marked `rows`. `summing` has each grouping's `membership`."""
    values = np.asarray(values, float).reshape(len(values), -1)
    parts = [(by_unit @ (values * rows), by_unit @ (1.0 * rows)) for by_unit in summing]
    total, count = (part.sum(axis=0) for part in parts[0])
    first, *second = (ratio(total - sums, count - counts) for sums, counts in parts)
    return Estimate(ratio(total, count), first, False, *second)


def condition_means(values: Array, design: Design) -> tuple[Estimate, Estimate]:
    """For each condition, the mean of its column of `values` inside it, and outside it."""
    summing = [single.group_sums for single in design.independent.groupings]
    return _mean_over(design.members, values, summing), _mean_over(~design.members, values, summing)


def balanced_accuracy(correct: Array, design: Design) -> Estimate:
    """For each condition, the mean of the shares correct inside it and outside it."""
    hits, rejections = condition_means(correct, design)
    accuracy = replace(hits, is_accuracy=True).apply(lambda a, b: (a + b) / 2, rejections)
    return accuracy.weighed_by(design)


def grouped_mean(
    values: Array, groups: Array | None = None, second: Array | None = None
) -> Estimate:
    """The mean of each column. With each row as its own group, its interval is Student's t."""
    units = groupings(np.arange(len(values)) if groups is None else groups, second)
    return _mean_over(np.ones((len(values), 1)), values, list(map(membership, units)))


def contrast_of_means(
    values: Array, cells: Array, weights: Array, groups: Array, other: Array | None = None
) -> Estimate:
    """The weighted sum of the means in the cells, which count from 0.

    It has no interval if a cell lies in a single unit of a grouping.
    """
    rows, summing = np.eye(len(weights))[cells], list(map(membership, groupings(groups, other)))
    return _mean_over(rows, values, summing).apply(lambda means: means @ weights[:, None])


def holm(p: Array) -> Array:
    """Holm's adjustment over all the values that are not NaN."""
    flat = np.asarray(p, float).ravel()
    count = int(np.isfinite(flat).sum())
    order = np.argsort(flat)[:count]
    adjusted = np.full(len(flat), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(count, 0, -1)), 1)
    return adjusted.reshape(np.shape(p))


def proportion_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's interval for independent trials."""
    from scipy.stats import binomtest

    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)
