"""By-item paired contrasts for one factor or several crossed ones."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from syntaxlens.core.arrays import TIE, Array
from syntaxlens.statistics.intervals import grouped_mean

Cell = tuple[str, ...]


class Term(NamedTuple):
    factors: tuple[int, ...]
    pairs: tuple[tuple[str, str], ...]
    """For each of those factors, the level that is subtracted and the level it is taken from."""
    weights: Array


def terms(cells: Sequence[Cell]) -> Iterator[Term]:
    """Main effects, averaged over the other factors, and then interactions."""
    levels = [list(dict.fromkeys(factor_levels)) for factor_levels in zip(*cells, strict=True)]
    for size in range(1, len(levels) + 1):
        for factors in combinations(range(len(levels)), size):
            others = prod(
                len(factor_levels)
                for index, factor_levels in enumerate(levels)
                if index not in factors
            )
            for pairs in product(*(combinations(levels[factor], 2) for factor in factors)):
                signs = [
                    prod(
                        (cell[f] == high) - (cell[f] == low)
                        for f, (low, high) in zip(factors, pairs, strict=True)
                    )
                    for cell in cells
                ]
                if (
                    np.count_nonzero(signs) == others * 2**size
                ):  # no cell is missing from the design
                    yield Term(factors, pairs, np.array(signs) / others)


def paired_effect(by_item: Array, weights: Array) -> dict[str, float]:
    """A t interval and test over the items, in rows, that have every cell with a weight."""
    differences = by_item[:, weights != 0] @ weights[weights != 0]
    differences = differences[~np.isnan(differences)]
    count = len(differences)
    effect = differences.mean() if count else np.nan
    low = high = p = np.nan
    if count > 1:
        estimate = grouped_mean(differences)
        (low,), (high,) = estimate.interval()
        # Before the point where the conditions part, differences are mere rounding error.
        if np.abs(differences).max() < TIE:
            p = 1.0
        else:
            p = 2 * stdtr(count - 1, -abs(effect) / max(np.sqrt(estimate.variance[0]), 1e-300))
    return {"n": count, "effect": effect, "effect_low": low, "effect_high": high, "p_value": p}
