"""Power for a counterbalanced design (Westfall, Kenny & Judd 2014), and its variances from a
pilot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve
from scipy.optimize import minimize
from scipy.special import nctdtr, stdtrit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.significance import ALPHA


class Variances(NamedTuple):
    """Of the residual, and of the slopes by participant and by item, for two conditions coded
    ±1."""

    residual: float
    participants: float
    items: float

    def power(self, effect: float, people: Any, items: Any) -> Array:
        """Of a two-sided test, for numbers or arrays of participants and of items."""
        residual = self.residual
        error = 2 * np.sqrt(
            residual / (people * items) + self.participants / people + self.items / items
        )
        of_items, of_people = (
            residual + people * self.items / 2,
            residual + items * self.participants / 2,
        )
        spread = (
            residual**2 / ((people - 2) * (items - 2))
            + of_items**2 / (items - 2)
            + of_people**2 / (people - 2)
        )
        freedom = (of_items + of_people - residual) ** 2 / spread
        critical, shift = stdtrit(freedom, 1 - ALPHA / 2), abs(effect) / error
        # Far out in a tail, SciPy gives NaN for 0.
        below, wrong_way = (
            np.nan_to_num(nctdtr(freedom, shift, at)) for at in (critical, -critical)
        )
        return 1 - below + wrong_way

    def ceiling(self, effect: float, items: Any) -> Array:
        """What any number of participants can reach."""
        return self.power(effect, 1e9, items)


def components(values: Array, design: Array, terms: Sequence[Any]) -> tuple[float, Array]:
    """The residual variance, and that of each independent random term, by restricted maximum
    likelihood. A term is a sparse (rows, effects) matrix."""
    random, basis = sparse.hstack(terms).tocsc(), np.linalg.qr(design)[0]
    errors = values - basis @ (basis.T @ values)
    owners = np.repeat(range(len(terms)), [term.shape[1] for term in terms])
    overlap, freedom = random.T @ basis, len(values) - design.shape[1]
    products, sums = (random.T @ random).toarray() - overlap @ overlap.T, random.T @ errors

    def fitted(ratios: Array) -> tuple[float, Array, float]:
        """The deviance, its gradient and the residual variance, if the terms' are so many times
        that."""
        factors = lu_factor(np.eye(len(owners)) + products * ratios[owners])
        effects, traces = lu_solve(factors, sums), np.diag(lu_solve(factors, products))
        squares = errors @ errors - sums @ (ratios[owners] * effects)
        deviance = np.log(np.abs(np.diag(factors[0]))).sum() + freedom * np.log(squares)
        return (
            deviance,
            np.bincount(owners, traces - freedom * effects**2 / squares),
            squares / freedom,
        )

    bounds = [(0, 1e4)] * len(terms)
    ratios = minimize(
        lambda own: fitted(own)[:2], np.full(len(terms), 0.1), jac=True, bounds=bounds, tol=1e-11
    ).x
    residual = fitted(ratios)[2]
    return residual, residual * ratios


def pilot_variances(
    values: Array, cells: Array, weights: Array, units: Sequence[Array], conditions: int
) -> Variances:
    """For a contrast with these `weights` of the cells, in a design of so many `conditions`.

    `units` are the participants and the items. Each has an intercept, a slope for the contrast, and
    one variance for any other differences between the cells.
    """
    count = len(weights)
    ones, slope = np.ones((count, 1)), weights[:, None] / (weights @ weights)
    others = np.linalg.svd(np.hstack([ones, slope]))[0][:, 2:]

    def term(coding: Array, unit: Array) -> Any:
        places = np.arange(len(unit)), unit
        return sparse.hstack([sparse.csc_array((column[cells], places)) for column in coding.T])

    codings = [slope, ones, others] if count > 2 else [slope, ones]
    terms = [term(coding, unit) for coding in codings for unit in units]
    residual, found = components(values, np.eye(count)[cells], terms)
    return Variances(residual * conditions * (weights @ weights) / 4, found[0] / 4, found[1] / 4)
