"""Chooses n candidates of each group, so that the conditions' means differ as little as can be."""

from math import comb, prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, milp

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import membership

CLOSE_ENOUGH = 0.01
"""A large pool is searched until no difference is above this many standard deviations."""
_MOST_SUBSETS = 1e8
_UNDECIDED = 120
_MOST_NODES = 10_000


class Chosen(NamedTuple):
    taken: Array
    is_best: bool


class Pool:
    """`values` (candidates, conditions, variables) is 0 for a condition that a candidate lacks.

    The unknowns are whether each candidate is taken, each variable's lowest mean over the
    conditions, and the width of a band that holds all the means.
    """

    def __init__(self, values: Array, groups: Array) -> None:
        self.values, self.groups = values, groups
        count, conditions, variables = values.shape
        self._sums = sparse.csr_array(values.reshape(count, -1).T)
        self._lowest = np.tile(np.eye(variables), (conditions, 1))
        members = membership(groups)
        self._members = sparse.hstack([members, np.zeros((members.shape[0], variables + 1))])
        self._width = np.append(np.zeros(count + variables), 1)
        self._bounds = np.array([(0, 1)] * count + [(-np.inf, np.inf)] * variables + [(0, np.inf)])

    def _in_band(self, n: int) -> Any:
        """Each row must be 0 or less."""
        ones = np.ones((len(self._lowest), 1))
        rows = [[-self._sums / n, self._lowest, 0 * ones], [self._sums / n, -self._lowest, -ones]]
        return sparse.block_array(rows)

    def _in_shares(self, n: int, costs: Array, widest: float = np.inf) -> Any:
        """The easier problem in which part of a candidate can be taken."""
        band, bounds = self._in_band(n), self._bounds.copy()
        bounds[-1, 1] = widest
        sizes = np.full(self._members.shape[0], n)
        return linprog(costs, band, np.zeros(band.shape[0]), self._members, sizes, bounds)

    def limit(self, n: int) -> float:
        """No choice of n has a largest difference below this."""
        return float(self._in_shares(n, self._width).fun)

    def choose(self, n: int) -> Chosen:
        count, limit, bounds = len(self.values), self.limit(n), self._bounds.copy()
        is_small = prod(comb(int(size), n) for size in np.bincount(self.groups)) <= _MOST_SUBSETS
        if not is_small:
            bounds[-1, 0] = CLOSE_ENOUGH
            decided, taken = self._plain_cases(n, limit)
            bounds[decided] = taken[:, None]
        found = milp(
            self._width,
            integrality=np.arange(len(bounds)) < count,
            bounds=tuple(bounds.T),
            constraints=[(self._in_band(n), -np.inf, 0), (self._members, n, n)],
            options={"mip_rel_gap": 0} | ({} if is_small else {"node_limit": _MOST_NODES}),
        )
        return Chosen(found.x[:count] > 0.5, is_small or found.fun < limit + 1e-6)

    def _plain_cases(self, n: int, limit: float) -> tuple[Array, Array]:
        """The candidates that are plainly in or out, and which. Typical ones are preferred, since
        opposite extremes would match the means and not the spreads."""
        count, costs = len(self.values), np.zeros(len(self._width))
        costs[:count] = (self.values**2).sum(axis=(1, 2))
        relaxed = self._in_shares(n, costs, limit + 1e-7)
        shares = relaxed.x[:count]
        margins = np.abs(relaxed.lower.marginals + relaxed.upper.marginals)[:count]
        margins[np.abs(shares - shares.round()) > 1e-9] = -1
        decided, spare = [], max(_UNDECIDED // (self.groups.max() + 1), 3 * self.values.shape[2])
        for group in np.unique(self.groups):
            members = np.flatnonzero(self.groups == group)
            kept = max(spare, (margins[members] < 0).sum())
            decided += members[np.argsort(margins[members], kind="stable")][kept:].tolist()
        return np.array(decided, int), shares[decided].round()
