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

    def error(self, independent: Estimate | None = None) -> tuple[Array, Array]:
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
        error, freedom = self.error(independent)
        half = stdtrit(freedom, 0.975) * error
        return self.value - half, self.value + half

    def p_against_zero(self) -> Array:
        error, freedom = self.error()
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


def _intercepts(values: Array, units: list[Array], roots: Array, shrinking: Array) -> list[Array]:
    """For each grouping, each row's intercept (N, C) in a joint fit. Rows are scaled by `roots`.

    Each is shrunk as if its unit had `shrinking` more rows, at 0. So they can be fitted beside a
    condition that varies only between units.
    """
    order = sorted(range(len(units)), key=lambda at: -units[at].max())  # keeps the factors sparse
    sizes = [units[at].max() + 1 for at in order]
    sums = sparse.vstack([membership(units[at]) for at in order]) @ sparse.diags_array(roots)
    products = (sums @ sums.T + sparse.diags_array(np.repeat(shrinking[order], sizes))).tocsc()
    fitted = splu(products, permc_spec="NATURAL", diag_pivot_thresh=0).solve(sums @ values)
    starts = dict(zip(order, [0, *sizes], strict=False))
    return [roots[:, None] * fitted[starts[at] + unit] for at, unit in enumerate(units)]


class Linear:
    """The regression of each column of `values` (N, C) on `design` (N, P).

    With two groupings, it allows for each unit's intercept, as a mixed model does. So it does with
    one, if it is given the rows' `precisions` and those of each grouping's intercepts.
    """

    def __init__(
        self,
        values: Array,
        design: Array,
        units: list[Array],
        precisions: Array | None = None,
        shrinking: Array | None = None,
    ) -> None:
        roots = np.ones(len(values)) if precisions is None else np.sqrt(precisions)
        values, design = roots[:, None] * values, roots[:, None] * design
        self.design, self.units, width = design, units, design.shape[1]
        table = np.hstack([design, values])
        intercepts = [0 * table]
        if len(units) == 2 or shrinking is not None:
            intercepts = _intercepts(
                table, units, roots, np.ones(2) if shrinking is None else shrinking
            )
        within = table - sum(intercepts)
        self._solving = np.linalg.solve(design.T @ within[:, :width], within[:, :width].T)
        self.coefficients = self._solving @ values
        less_fit = np.vstack([-self.coefficients, np.eye(values.shape[1])])
        self._noise = within @ less_fit
        # A unit's own intercept stays in: it matters as far as its weights do not cancel.
        self._errors = [(within + own) @ less_fit for own in intercepts]

    def combined(self, weights: Array) -> Sampled:
        """A weighted sum of coefficients. It has no interval if one rests on a single unit."""
        used = np.flatnonzero(weights)
        design, of_rows = self.design[:, used], weights @ self._solving
        part = np.abs(design).argmax(axis=1)
        value, without_each, freedoms = weights @ self.coefficients, [], []
        for unit, errors in zip(self.units, self._errors, strict=True):
            summing = membership(unit)
            shares = summing @ (of_rows[:, None] * design) / weights[used]
            # Bell & McCaffrey's correction. Leaving a unit out in earnest would overstate the
            # variance where it holds a large share of one condition.
            left = np.sqrt(np.abs(1 - shares).round(9) * (1 - 1 / len(shares)))[unit, part]
            without_each.append(value - summing @ (ratio(of_rows, left)[:, None] * errors))
            sizes = np.abs(shares * weights[used]).sum(axis=1) ** 2
            is_between = ((summing @ np.abs(design)).min(axis=1) == 0).all()
            freedoms.append(max(sizes.sum() ** 2 / (sizes**2).sum() - 1 - is_between, 1))
        return sampled(value, without_each, of_rows[:, None] * self._noise, self.units, freedoms)


def _of_cells(values: Array, cells: Array, units: list[Array]) -> Linear:
    return Linear(values, np.eye(cells.max() + 1)[cells], units)


def contrast(values: Array, cells: Array, weights: Array, units: list[Array]) -> Sampled:
    """For each column of (N, C), the weighted sum of its means in the cells, which count from 0."""
    return _of_cells(values, cells, units).combined(weights)


def _mean(values: Array, units: list[Array]) -> Sampled:
    mean = values.mean(axis=0)
    without_each = [
        mean - ratio(membership(rows) @ (values - mean), len(rows) - np.bincount(rows)[:, None])
        for rows in units
    ]
    return sampled(mean, without_each, (values - mean) / len(values), units)


def _through_cells(
    fit: Linear, mean: Sampled, weights: Array, as_cells: Callable[[Array, Array], Array]
) -> Sampled:
    """A contrast on another scale, from each cell's deviation from the rows' own mean."""
    shares = fit.design.mean(axis=0)

    def combined(_: Array, means: Array, *deviations: Array) -> Array:
        return as_cells(means[..., None], np.stack(deviations, axis=-1)) @ weights

    deviations = (fit.combined(own - shares) for own in np.eye(len(weights)))
    return fit.combined(weights).apply(combined, mean, *deviations)


def contrast_by_logs(times: Array, cells: Array, weights: Array, units: list[Array]) -> Sampled:
    """Of times that differ as their logarithms do, and whose mean is the rows' own."""
    shares = np.bincount(cells) / len(cells)

    def in_ms(means: Array, deviations: Array) -> Array:
        return means * np.exp(deviations) / (np.exp(deviations) @ shares)[..., None]

    return _through_cells(
        _of_cells(np.log(times), cells, units), _mean(times, units), weights, in_ms
    )


def log_odds(shares: Array, counts: Array | int) -> Array:
    """With half a case added to each side, so that shares of 0 and 1 have them too."""
    return logit((np.clip(shares, 0, 1) * counts + 0.5) / (counts + 1))


def contrast_in_log_odds(
    outcomes: Array, cells: Array, weights: Array, units: list[Array]
) -> Sampled:
    """Of shares that differ as `contrast` finds, and whose mean is the rows' own."""

    def in_log_odds(means: Array, deviations: Array) -> Array:
        return log_odds(means + deviations, np.bincount(cells))

    return _through_cells(
        _of_cells(outcomes, cells, units), _mean(outcomes, units), weights, in_log_odds
    )
