"""95% intervals for what people do with items, which should hold for new people and new items.

The jackknife over items and that over participants each hold the noise of single trials. A third
term measures that noise, so that it counts once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import logit, stdtr, stdtrit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import membership
from syntaxlens.statistics.intervals import Estimate, ratio

_TINY = 1e-30


@dataclass(frozen=True)
class Sampled:
    """A statistic (C,), and its values with each unit left out in turn (G, C).

    The units are those of one grouping, or else items, participants and their cells.
    """

    value: Array
    replicates: list[Array]
    freedoms: list[float]

    def apply(self, function: Callable[..., Array], *others: "Sampled") -> "Sampled":
        """A function, along the last axis, of this statistic and of others from the same rows."""
        parts = ([each.value, *each.replicates] for each in (self, *others))
        value, *replicates = (function(*same) for same in zip(*parts, strict=True))
        return Sampled(value, replicates, self.freedoms)

    def _terms(self) -> Array:
        """What each grouping adds to the variance. One that shows only noise adds nothing."""
        terms = np.array([(len(part) - 1) * part.var(axis=0) for part in self.replicates])
        if len(terms) == 1:
            return terms
        counts = terms[:2] > terms[2]
        return terms * np.vstack([counts, 1 - counts.sum(axis=0)])

    def _error(self, independent: Estimate | None = None) -> tuple[Array, Array]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        terms, freedoms = self._terms(), np.array(self.freedoms)
        if independent is not None:
            terms = np.vstack([terms, independent.variance()])
            freedoms = np.append(freedoms, independent.freedom)
        variance = terms.sum(axis=0) + _TINY
        spread = ratio((terms / variance) ** 2, freedoms[:, None]).sum(axis=0)
        return np.sqrt(variance), np.maximum(1 / (spread + _TINY), freedoms.min())

    def interval(self, independent: Estimate | None = None) -> tuple[Array, Array]:
        """A t interval, which also allows for the error of an `independent` statistic."""
        error, freedom = self._error(independent)
        half = stdtrit(freedom, 0.975) * error
        return self.value - half, self.value + half

    def p_against_zero(self) -> Array:
        error, freedom = self._error()
        return 2 * stdtr(freedom, -np.abs(self.value) / error)

    def columns(self, name: str, independent: Estimate | None = None) -> dict[str, float]:
        """`name`, `name_low` and `name_high` for a row of a table, from the first column."""
        low, high = self.interval(independent)
        return {name: self.value[0], f"{name}_low": low[0], f"{name}_high": high[0]}


def centred(values: Array, units: Array) -> Array:
    """Each column of (N, C), less its mean in the row's unit."""
    return values - (membership(units) @ values / np.bincount(units)[:, None])[units]


def sampled(
    value: Array,
    without_each: list[Array],
    influence: Array,
    units: list[Array],
    freedoms: list[float] | None = None,
) -> Sampled:
    """From the statistic without each unit of the one or two groupings in `units`.

    `influence` (N, C) is what each row's error adds to the statistic. Its noise is what is left
    in each participant's cell of each item, once their two means are taken out.
    """
    freedoms = freedoms or [len(part) - 1 for part in without_each]
    if len(units) == 1:
        return Sampled(value, without_each, freedoms)
    items, people = (len(part) for part in without_each)
    cells, of_row = np.unique(units[0] * people + units[1], return_inverse=True)
    noise = centred(centred(membership(of_row) @ influence, cells // people), cells % people)
    freedom = max(len(cells) - items - people + 1, 1)
    without_cell = value - noise * np.sqrt(len(cells) / freedom)
    return Sampled(value, [*without_each, without_cell], [*freedoms, freedom])


def _intercepts(values: Array, units: list[Array]) -> list[Array]:
    """For each of two groupings, each row's intercept (N, C) in a joint fit of both.

    Each is shrunk as if its unit had one more row, at 0. So they can be fitted beside a condition
    that varies only between units.
    """
    first, second = sorted(range(2), key=lambda at: -units[at].max())  # keeps the factors sparse
    sums = sparse.vstack([membership(units[first]), membership(units[second])])
    products = (sums @ sums.T + sparse.eye_array(sums.shape[0])).tocsc()
    fitted = splu(products, permc_spec="NATURAL", diag_pivot_thresh=0).solve(sums @ values)
    starts = {first: 0, second: units[first].max() + 1}
    return [fitted[starts[at] + units[at]] for at in range(2)]


def difference(values: Array, is_second: Array, units: list[Array]) -> Sampled:
    """For each column of (N, C), its mean in the rows marked `is_second`, less that in the rest.

    With two groupings, the means allow for each unit's intercept, as a mixed model's do. There is
    no interval if either kind of row lies in a single unit.
    """
    sides = np.column_stack([~is_second, is_second]).astype(float)
    table = np.hstack([sides, values])
    intercepts = _intercepts(table, units) if len(units) == 2 else [0 * table]
    within = table - sum(intercepts)
    to_means = np.linalg.solve(sides.T @ within[:, :2], within[:, :2].T)
    means, weights = to_means @ values, to_means[1] - to_means[0]
    less_means = np.vstack([-means, np.eye(values.shape[1])])
    value, without_each, freedoms = means[1] - means[0], [], []
    for of_row, own in zip(units, intercepts, strict=True):
        # A unit's own intercept stays in: it matters as far as its weights do not cancel.
        errors, summing = (within + own) @ less_means, membership(of_row)
        shares = summing @ (weights[:, None] * sides) * [-1, 1]
        # Bell & McCaffrey's correction. Leaving a unit out in earnest would overstate the variance
        # where it holds a large share of one side.
        left = np.sqrt(np.abs(1 - shares).round(9) * (1 - 1 / len(shares)))[of_row, 1 * is_second]
        without_each.append(value - summing @ (ratio(weights, left)[:, None] * errors))
        sizes = np.abs(shares).sum(axis=1) ** 2
        is_between = ((summing @ sides).min(axis=1) == 0).all()
        freedoms.append(max(sizes.sum() ** 2 / (sizes**2).sum() - 1 - is_between, 1))
    return sampled(value, without_each, weights[:, None] * (within @ less_means), units, freedoms)


def _mean(values: Array, units: list[Array]) -> Sampled:
    mean = values.mean(axis=0)
    without_each = [
        mean - ratio(membership(rows) @ (values - mean), len(rows) - np.bincount(rows)[:, None])
        for rows in units
    ]
    return sampled(mean, without_each, (values - mean) / len(values), units)


def difference_by_logs(times: Array, is_second: Array, units: list[Array]) -> Sampled:
    """The difference in logarithms, as that between two times whose mean is the rows' own."""
    share = is_second.mean()
    rise = difference(np.log(times), is_second, units).apply(np.expm1)
    return rise.apply(lambda rises, means: means * rises / (1 + share * rises), _mean(times, units))


def log_odds(shares: Array, counts: Array | int) -> Array:
    """With half a case added to each side, so that shares of 0 and 1 have them too."""
    return logit((np.clip(shares, 0, 1) * counts + 0.5) / (counts + 1))


def difference_in_log_odds(outcomes: Array, is_second: Array, units: list[Array]) -> Sampled:
    """Between two shares that differ as `difference` finds, and whose mean is the rows' own."""
    share = is_second.mean()

    def between(gaps: Array, means: Array) -> Array:
        second = log_odds(means + (1 - share) * gaps, is_second.sum())
        return second - log_odds(means - share * gaps, (~is_second).sum())

    return difference(outcomes, is_second, units).apply(between, _mean(outcomes, units))
