"""By-item paired contrasts for one factor or several crossed ones."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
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
    within: Cell = ()
    """For a simple effect, the levels of the other factors."""


def terms(cells: Sequence[Cell]) -> Iterator[Term]:
    """Main effects, averaged over the other factors, and then interactions.

    A term is left out if the design lacks one of its cells.
    """
    levels, present = (
        [list(dict.fromkeys(factor)) for factor in zip(*cells, strict=True)],
        set(cells),
    )
    for size in range(1, len(levels) + 1):
        for factors in combinations(range(len(levels)), size):
            others = prod(len(factor) for at, factor in enumerate(levels) if at not in factors)
            if others * 2**size > len(cells):
                continue
            for pairs in product(*(combinations(levels[factor], 2) for factor in factors)):
                chosen = dict(zip(factors, pairs, strict=True))
                if present.issuperset(product(*(chosen.get(*each) for each in enumerate(levels)))):
                    signs = [
                        prod(
                            (cell[at] == high) - (cell[at] == low)
                            for at, (low, high) in chosen.items()
                        )
                        for cell in cells
                    ]
                    yield Term(factors, pairs, np.array(signs) / others)


def simple_effects(cells: Sequence[Cell]) -> Iterator[Term]:
    """Each factor's differences at each combination of the other factors' levels."""
    for factor, column in enumerate(zip(*cells, strict=True)):
        others = [cell[:factor] + cell[factor + 1 :] for cell in cells]
        for within in dict.fromkeys(others):
            places = {column[at]: at for at, rest in enumerate(others) if rest == within}
            for low, high in combinations(
                [level for level in dict.fromkeys(column) if level in places], 2
            ):
                weights = np.zeros(len(cells))
                weights[[places[low], places[high]]] = -1, 1
                yield Term((factor,), ((low, high),), weights, within)


def item_differences(by_item: Array, weights: Array) -> Array:
    """NaN for an item, in rows, that lacks a cell with a weight."""
    return by_item[:, weights != 0] @ weights[weights != 0]


def nested_factors(cells: Sequence[Cell]) -> tuple[int, int] | None:
    """Two factors of which the first settles the second, so that they cannot be crossed."""
    factors = list(zip(*cells, strict=True))
    for inner, outer in permutations(range(len(factors)), 2):
        pairs = set(zip(factors[inner], factors[outer], strict=True))
        if len(set(factors[outer])) > 1 and len(pairs) == len(set(factors[inner])):
            return inner, outer
    return None


def paired_effect(by_item: Array, weights: Array) -> dict[str, float]:
    """A t interval and test over the items, in rows, that have every cell with a weight."""
    differences = item_differences(by_item, weights)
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
        elif np.ptp(differences) < TIE:  # as when all items are copies of one pair
            low = high = np.nan
        else:
            p = 2 * stdtr(count - 1, -abs(effect) / max(np.sqrt(estimate.variance[0]), 1e-300))
    return {"n": count, "effect": effect, "effect_low": low, "effect_high": high, "p_value": p}
