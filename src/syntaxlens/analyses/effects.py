"""What the analyses of conditions share: people's effects, and which of them an answer gives.

Their rows have a `condition`, a `value`, the item as `group` and, if known, a `participant`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import Plan
from syntaxlens.statistics import sampling
from syntaxlens.statistics.contrasts import Contrast, contrasts_of
from syntaxlens.statistics.design import groupings
from syntaxlens.statistics.logistic import within_units

MOST_LEADS = 4
PREDICTOR = "predictor:"
"""Stands before a predictor's name, so that it cannot be taken for one of our columns."""
TESTED = ["estimate", "estimate_low", "estimate_high", "se", "t", "df", "p"]


def contrasts_in(rows: pd.DataFrame, plan: Plan) -> list[Contrast]:
    items = rows.groupby("condition", observed=True)["group"].unique()
    return contrasts_of(plan, {label: set(items.get(label, ())) for label in plan.labels})


def rows_of_each(
    rows: pd.DataFrame, contrasts: Sequence[Contrast], regions: Sequence[str]
) -> Iterator[tuple[Contrast, str, pd.DataFrame]]:
    """Each contrast in each region that all of its conditions have."""
    found = rows.groupby(["condition", "region"], observed=True).indices
    for contrast in contrasts:
        for region in regions:
            parts = [found.get((condition, region)) for condition in contrast.weights]
            if all(part is not None for part in parts):
                yield contrast, region, rows.iloc[np.concatenate(parts)]


def participants_of(rows: pd.DataFrame) -> Array | None:
    """One person is no grouping."""
    several = "participant" in rows and rows["participant"].nunique() > 1
    return pd.factorize(rows["participant"])[0] if several else None


def units_of(rows: pd.DataFrame) -> list[Array]:
    return groupings(pd.factorize(rows["group"])[0], participants_of(rows))


def counts_of(rows: pd.DataFrame) -> dict[str, float]:
    people = rows["participant"].nunique() if "participant" in rows else np.nan
    return {"n_items": rows["group"].nunique(), "n_participants": people}


def sides_of(rows: pd.DataFrame, contrast: Contrast) -> tuple[Array, Array, list[Array]]:
    """As `sampling` takes them: each row's cell, the cells' weights, and the groupings."""
    cells = pd.Index(list(contrast.weights)).get_indexer(rows["condition"].to_numpy(object))
    return cells, np.array(list(contrast.weights.values()), float), units_of(rows)


def effect_in(
    rows: pd.DataFrame, term: Contrast | str, predictors: Sequence[str] = (), *, is_binary: bool
) -> sampling.Sampled | None:
    """A contrast, or the slope of a predictor, with the others held constant.

    None if these rows cannot tell the terms apart, or if those sort a yes-or-no outcome perfectly.
    """
    values = rows[["value"]].to_numpy(float)
    if isinstance(term, Contrast):
        cells, weights, units = sides_of(rows, term)
    else:
        cells, units = pd.factorize(rows["condition"])[0], units_of(rows)
        weights = np.zeros(cells.max() + 1)
    numbers = rows[list(predictors)].to_numpy(float)
    design = np.hstack([np.eye(len(weights))[cells], numbers - numbers.mean(axis=0)])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    weights = np.append(weights, [name == term for name in predictors])
    if not is_binary:
        return sampling.Linear(values, design, units).combined(weights)
    effect = within_units(values[:, 0], design, weights, units)
    if effect is None and not predictors:  # a condition has only one answer
        return sampling.contrast_in_log_odds(values, cells, weights, units)
    return effect


def tested(effect: sampling.Sampled | None) -> dict[str, float]:
    """The columns `TESTED`. There is no test where no unit differs from the others."""
    if effect is None:
        return {}
    (error,), (freedom,) = effect.error()
    if not error > 1e-9:
        return {"estimate": effect.value[0]}
    test = {"se": error, "t": effect.value[0] / error, "df": freedom}
    return effect.columns("estimate") | test | {"p": effect.p_against_zero()[0]}


class Headline(NamedTuple):
    """The rows that an answer gives. Each is its contrast's clearest region."""

    leads: list[dict[str, Any]]
    """The planned contrasts or, with no plan, the main effects: the clearest few, in order."""
    n_leads: int
    interaction: dict[str, Any] | None
    """The clearest, however unclear that is."""
    n_interactions: int


def headline(effects: pd.DataFrame, p: str = "p_value") -> Headline:
    """From one model's effects, or people's."""
    ranked = effects.reset_index(drop=True).sort_values(p, kind="stable")
    best = ranked.drop_duplicates(list(ranked.columns.intersection(["outcome", "contrast"])))
    is_planned = best["planned"].astype(bool)
    leads = best[
        (is_planned if is_planned.any() else best["kind"] == "main") | (best["kind"] == "slope")
    ]
    if leads.empty:  # as in a design that lacks a cell
        leads = best[best["kind"] == "simple"]
    interactions = ranked[ranked["kind"] == "interaction"].to_dict("records")
    shown = leads.head(MOST_LEADS).sort_index().to_dict("records")
    return Headline(shown, len(leads), next(iter(interactions), None), len(interactions))
