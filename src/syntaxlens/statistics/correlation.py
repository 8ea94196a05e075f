"""Pearson's r between predictors and mean ratings, with a jackknife over items and participants."""

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import codes, crossed, membership
from syntaxlens.statistics.intervals import Estimate, bounds_of, ratio

_NO_SPREAD = 1e-12


def _moments(x: Array, y: Array) -> Array:
    """(rows, 6 × predictors). A row whose `y` is NaN counts for nothing."""
    y = np.broadcast_to(y[:, None], x.shape)
    return np.nan_to_num(np.hstack([1 + 0 * y, x + 0 * y, y, x * x + 0 * y, y * y, x * y]))


def _r(sums: Array) -> Array:
    count, x, y, xx, yy, xy = np.split(sums, 6, axis=-1)
    spreads = count * xx - x * x, count * yy - y * y
    varies = (spreads[0] > _NO_SPREAD * count * xx) & (spreads[1] > _NO_SPREAD * count * yy)
    return ratio(count * xy - x * y, np.sqrt(np.where(varies, spreads[0] * spreads[1], 0))).clip(
        -1, 1
    )


def correlation_by_group(predictors: Array, ratings: Array, groups: Array) -> Array:
    """(groups, predictors)."""
    return _r(membership(groups) @ _moments(predictors - predictors.mean(axis=0), ratings))


def correlation(
    predictors: Array, items: Array, ratings: Array, rated: Array, participants: Array | None
) -> Estimate:
    """`predictors` and `items` have a row for each sentence; `rated` gives each rating's."""
    x, y = predictors - predictors.mean(axis=0), ratings - ratings.mean()
    sums, counts = np.bincount(rated, y), np.bincount(rated)
    each = _moments(x, sums / counts)
    whole = each.sum(axis=0)

    def without_each(units: Array) -> Array:
        cells, cell = np.unique(units * len(x) + rated, return_inverse=True)
        unit, sentence = np.divmod(cells, len(x))
        left = ratio(sums[sentence] - np.bincount(cell, y), counts[sentence] - np.bincount(cell))
        return _r(whole + membership(unit) @ (_moments(x[sentence], left) - each[sentence]))

    first, second = codes(items)[rated], None
    if participants is not None:
        first, second = crossed(first, participants)
    return Estimate(
        _r(whole), without_each(first), False, None if second is None else without_each(second)
    )


def fisher_interval(r: Estimate) -> tuple[Array, Array]:
    low, high = bounds_of(r.apply(lambda values: np.arctanh(values.clip(-1 + 1e-12, 1 - 1e-12))))
    return np.tanh(low), np.tanh(high)
