"""95% intervals with the group as the unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import Design, codes, membership

FOLD_OVERLAP = 1.5
"""Folds share training data, so out-of-fold accuracy varies more than its jackknife shows."""


def t_quantile(groups: int, tail: float = 0.025) -> float:
    return float(stdtrit(groups - 1, 1 - tail))


def ratio(numerator: Array, denominator: Array) -> Array:
    """A quotient that is NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A statistic (C,), and its values with each group left out in turn (G, C)."""

    value: Array
    without_group: Array
    is_accuracy: bool = False

    def __sub__(self, other: "Estimate") -> "Estimate":
        replicates = self.without_group - other.without_group
        return Estimate(self.value - other.value, replicates, self.is_accuracy)

    def with_mean(self) -> "Estimate":
        """Append the mean over conditions as one more column."""
        replicates = np.column_stack([self.without_group, self.without_group.mean(axis=1)])
        return Estimate(np.append(self.value, self.value.mean()), replicates, self.is_accuracy)

    @property
    def variance(self) -> Array:
        """The delete-one-group jackknife variance."""
        return (len(self.without_group) - 1) * self.without_group.var(axis=0)

    def interval(self, inflation: float = 1.0, tail: float = 0.025) -> tuple[Array, Array]:
        groups, t = len(self.without_group), t_quantile(len(self.without_group), tail)
        half = t * np.sqrt(inflation * self.variance)
        if self.is_accuracy:  # that all G groups agree is no certainty: use Wilson's margin for it
            half = np.where(self.variance < 1e-15, 1 / (1 + groups / inflation / t**2), half)
        return self.value - half, self.value + half

    def wilson_interval(self, inflation: float = FOLD_OVERLAP) -> tuple[Array, Array]:
        """For a proportion: Wilson's interval at the sample size that its variance implies."""
        groups, variance = len(self.without_group), self.variance
        spread = self.value * (1 - self.value)
        size = np.where(variance < 1e-15, groups, ratio(spread, variance)) / inflation
        weight = t_quantile(groups) ** 2 / size
        centre, half = self.value + weight / 2, np.sqrt(weight * spread + weight**2 / 4)
        low, high = (centre - half) / (1 + weight), (centre + half) / (1 + weight)
        return np.clip(low, 0, self.value), np.clip(high, self.value, 1)


def interval_columns(name: str, estimate: Estimate | None, inflation: float) -> dict[str, Any]:
    """`name`, `name_low` and `name_high` for a table; empty if there is no estimate."""
    values = (estimate.value, *estimate.interval(inflation)) if estimate else (np.nan,) * 3
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _pooled_mean(sums: Array, counts: Array) -> Estimate:
    total, count = sums.sum(axis=0), counts.sum(axis=0)
    return Estimate(ratio(total, count), ratio(total - sums, count - counts))


def condition_means(values: Array, design: Design) -> tuple[Estimate, Estimate]:
    """For each condition, the mean of its column of `values` inside it, and outside it."""
    counts = design.group_counts
    inside = _pooled_mean(design.by_group(values * design.members), counts)
    others = counts.sum(axis=1, keepdims=True) - counts
    return inside, _pooled_mean(design.by_group(values * ~design.members), others)


def balanced_accuracy(correct: Array, design: Design) -> Estimate:
    hits, rejections = condition_means(correct, design)
    return Estimate(
        (hits.value + rejections.value) / 2,
        (hits.without_group + rejections.without_group) / 2,
        is_accuracy=True,
    )


def grouped_mean(values: Array, groups: Array | None = None) -> Estimate:
    """The mean of each column. With each row as its own group, its interval is Student's t."""
    values = np.asarray(values, float).reshape(len(values), -1)
    sums = membership(np.arange(len(values)) if groups is None else codes(groups))
    return _pooled_mean(sums @ values, sums @ np.ones_like(values))


def proportion_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's interval for independent trials."""
    from scipy.stats import binomtest

    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)
