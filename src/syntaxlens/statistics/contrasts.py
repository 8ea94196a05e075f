"""Contrasts between conditions, for one factor or several crossed ones, and their paired test."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations, product
from math import prod
from typing import Any, Literal

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import TIE, Array
from syntaxlens.data.conditions import CROSS, Cell, Plan, factor_of
from syntaxlens.statistics.intervals import grouped_mean, holm


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of conditions, such as `object - subject`."""

    name: str
    weights: Mapping[str, float] = field(hash=False)
    """By the condition's name. Conditions that play no part are left out."""
    factor: str = ""
    kind: Literal["main", "interaction", "simple", "slope"] = "main"
    sides: tuple[str, str] = ("", "")
    """The baseline and the other level, unless it is an interaction."""
    within: str = ""
    """For a simple effect, the levels of the other factors."""
    is_planned: bool = False

    @property
    def columns(self) -> dict[str, Any]:
        """What a table of effects says of it."""
        about = {"factor": self.factor, "kind": self.kind, "planned": self.is_planned}
        sides = {"condition": self.sides[1], "baseline": self.sides[0], "within": self.within}
        return {"contrast": self.name, **about, **sides}

    @property
    def pair(self) -> tuple[str, str]:
        """For a difference of two conditions: the baseline, and the one that it is taken from."""
        baseline, condition = sorted(self.weights, key=self.weights.__getitem__)
        return baseline, condition

    def of(self, values: Mapping[str, Any]) -> Any:
        """Apply it to each condition's value, or to its array of a value for each item."""
        return sum(weight * values[condition] for condition, weight in self.weights.items())


def difference(baseline: str, condition: str) -> Contrast:
    return Contrast(
        f"{condition} - {baseline}", {baseline: -1, condition: 1}, sides=(baseline, condition)
    )


def pairwise(conditions: Sequence[str]) -> list[Contrast]:
    """Each condition less each one before it."""
    return [difference(*pair) for pair in combinations(conditions, 2)]


def contrasts_of(plan: Plan, items: Mapping[str, Set[Any]]) -> list[Contrast]:
    """The planned contrasts, and then the others of a crossed design.

    With one factor and no plan, they are between the conditions that share `items`, if any do.
    """
    crossed = [cell for cell in plan.cells if len(cell) == len(plan.factors)]
    is_crossed = len(plan.factors) > 1 and not nested_factors(crossed)
    every = factorial(plan.factors, crossed) if is_crossed else []
    if not every and not plan.pairs:
        every = [replace(pair, factor=CROSS.join(plan.factors)) for pair in pairwise(plan.labels)]
        return [pair for pair in every if items[pair.sides[0]] & items[pair.sides[1]]] or every
    chosen = [
        replace(each, is_planned=True) for pair in plan.pairs for each in _planned(pair, plan)
    ]
    known = set(map(_regardless_of_sign, chosen))
    return chosen + [each for each in every if _regardless_of_sign(each) not in known]


def _planned(pair: tuple[str, str], plan: Plan) -> list[Contrast]:
    """Two conditions' difference. For two levels, their main effect and its simple effects."""
    at = factor_of(pair, plan)
    if at is None or len(plan.factors) == 1:
        return [replace(difference(*pair), factor=CROSS.join(plan.factors))]
    cells = [cell for cell in plan.cells if len(cell) == len(plan.factors) and cell[at] in pair]
    every = factorial(plan.factors, sorted(cells, key=lambda cell: pair.index(cell[at])))
    return [each for each in every if each.factor.partition(" | ")[0] == plan.factors[at]]


def _regardless_of_sign(contrast: Contrast) -> frozenset[tuple[str, float]]:
    first = contrast.weights[min(contrast.weights)]
    return frozenset((name, weight / first) for name, weight in contrast.weights.items())


def adjusted(effects: pd.DataFrame, p: str = "p_value", *, by_kind: bool = False) -> pd.Series:
    """Holm's adjustment over each model's effects.

    If any are planned, those are a family of their own, and so is each kind of contrast.
    """
    keys = ["planned", "kind"] if by_kind or effects["planned"].any() else ["planned"]
    families = [effects[name] for name in ("model", *keys) if name in effects]
    return effects[p].astype(float).groupby(families).transform(holm)


def factorial(factors: Sequence[str], cells: Sequence[Cell]) -> list[Contrast]:
    """Main effects, then interactions, then simple effects if at least two factors vary."""
    levels = [list(dict.fromkeys(column)) for column in zip(*cells, strict=True)]
    contrasts = list(_main_effects_and_interactions(factors, levels, cells))
    if sum(len(values) > 1 for values in levels) > 1:
        contrasts += _simple_effects(factors, levels, cells)
    return contrasts


def _main_effects_and_interactions(
    factors: Sequence[str], levels: list[list[str]], cells: Sequence[Cell]
) -> Iterator[Contrast]:
    """Each is averaged over the other factors, and left out if the design lacks a cell of it."""
    present = set(cells)
    for size in range(1, len(factors) + 1):
        for chosen in combinations(range(len(factors)), size):
            averaged = prod(len(values) for at, values in enumerate(levels) if at not in chosen)
            if averaged * 2**size > len(cells):
                continue
            factor = CROSS.join(factors[at] for at in chosen)
            for parts in product(*(pairwise(levels[at]) for at in chosen)):
                signs = {at: part.weights for at, part in zip(chosen, parts, strict=True)}
                needed = list(product(*(signs.get(at, values) for at, values in enumerate(levels))))
                if not present.issuperset(needed):
                    continue
                weights = {
                    CROSS.join(cell): prod(signs[at][cell[at]] for at in chosen) / averaged
                    for cell in needed
                }
                if size == 1:
                    yield replace(parts[0], weights=weights, factor=factor)
                else:
                    name = CROSS.join(f"({part.name})" for part in parts)
                    yield Contrast(name, weights, factor, "interaction")


def _simple_effects(
    factors: Sequence[str], levels: list[list[str]], cells: Sequence[Cell]
) -> Iterator[Contrast]:
    """Each factor's differences at each combination of the other factors' levels."""
    for at, factor in enumerate(factors):
        others = [*factors[:at], *factors[at + 1 :]]
        rows: dict[Cell, dict[str, str]] = {}
        for cell in cells:
            rows.setdefault(cell[:at] + cell[at + 1 :], {})[cell[at]] = CROSS.join(cell)
        for within, conditions in rows.items():
            given = ", ".join(map("=".join, zip(others, within, strict=True)))
            for part in pairwise([level for level in levels[at] if level in conditions]):
                weights = {conditions[level]: sign for level, sign in part.weights.items()}
                yield Contrast(
                    f"{part.name} | {given}",
                    weights,
                    f"{factor} | {given}",
                    "simple",
                    part.sides,
                    given,
                )


def nested_factors(cells: Sequence[Cell]) -> tuple[int, int] | None:
    """Two factors of which the first settles the second, so that they cannot be crossed."""
    factors = list(zip(*cells, strict=True))
    for inner, outer in permutations(range(len(factors)), 2):
        pairs = set(zip(factors[inner], factors[outer], strict=True))
        if len(set(factors[outer])) > 1 and len(pairs) == len(set(factors[inner])):
            return inner, outer
    return None


def paired_effect(differences: Array, units: Array | None = None) -> dict[str, float]:
    """The mean of the items' differences, with a t interval and test. NaN is a missing item.

    Items that are not independent have the same number in `units`.
    """
    present = ~np.isnan(differences)
    units = (np.arange(len(differences)) if units is None else units)[present]
    differences = differences[present]
    count = len(differences)
    effect = differences.mean() if count else np.nan
    low = high = p = np.nan
    if len(np.unique(units)) > 1:
        estimate = grouped_mean(differences, units)
        (low,), (high,) = estimate.interval()
        # Before the point where the conditions part, differences are mere rounding error.
        if np.abs(differences).max() < TIE:
            p = 1.0
        elif np.ptp(differences) < TIE:
            low = high = np.nan
        else:
            (p,) = estimate.p_against_zero()
    return {"n": count, "effect": effect, "effect_low": low, "effect_high": high, "p_value": p}
