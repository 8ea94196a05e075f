"""Ratings by condition: each effect for people and for each model, and what a model adds to
them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses import effects
from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import Plan
from syntaxlens.statistics import sampling
from syntaxlens.statistics.contrasts import adjusted
from syntaxlens.statistics.intervals import FOLD_OVERLAP, estimate_columns, grouped_mean
from syntaxlens.statistics.regression import held_out_fit
from syntaxlens.study.charts import Chart, Intervals
from syntaxlens.study.formatting import short_names

PREDICTORS = ["log-probability", "mean", "slor"]


def effects_table(trials: pd.DataFrame, values: Mapping[str, Array], plan: Plan) -> pd.DataFrame:
    """`trials` are the ratings, each with the `sentence` that is its row in the `values`.

    A model's scores are given the spread of people's mean ratings. A regression would instead turn
    a model that has the effect backwards into one that has it right.
    """
    trials, rows = trials.assign(region=""), []
    spread = trials.groupby("sentence")["value"].mean().std()
    for contrast, _, own in effects.rows_of_each(trials, effects.contrasts_in(trials, plan), [""]):
        people = sampling.contrast(own[["value"]].to_numpy(), *effects.sides_of(own, contrast))
        observed = people.columns("observed") | {"p_value": people.p_against_zero()[0]}
        once = own.drop_duplicates("sentence").drop(columns="participant", errors="ignore")
        for model, scores in values.items():
            scaled = (
                spread
                * scores
                / np.where(scores.std(axis=0) > 1e-9, scores.std(axis=0, ddof=1), np.nan)
            )
            found = sampling.contrast(scaled[once["sentence"]], *effects.sides_of(once, contrast))
            for predictor, *numbers in zip(PREDICTORS, found.value, *found.interval(), strict=True):
                predicted = dict(
                    zip(("predicted", "predicted_low", "predicted_high"), numbers, strict=True)
                )
                about = {"model": model, "predictor": predictor, **contrast.columns}
                rows.append(about | observed | predicted | effects.counts_of(own))
    table = pd.DataFrame(rows)
    return table.assign(
        p_adjusted=table.groupby("predictor", group_keys=False)[list(table)].apply(adjusted)
    )


def gains(trials: pd.DataFrame, values: Mapping[str, Array]) -> Iterator[dict[str, Any]]:
    """For each model and predictor, how much better new items are predicted than by condition."""
    ratings, items = trials["value"].to_numpy(), pd.factorize(trials["group"])[0]
    conditions = pd.get_dummies(trials["condition"], drop_first=True).to_numpy(float)
    base, _ = held_out_fit(ratings, conditions, items)
    for scores in values.values():
        for column in scores[trials["sentence"]].T:
            full, _ = held_out_fit(ratings, np.column_stack([conditions, column]), items)
            gain = grouped_mean(full - base, items, effects.participants_of(trials))
            p = gain.p_against_zero(FOLD_OVERLAP)[0]
            yield estimate_columns("gain", gain, FOLD_OVERLAP) | {"p_gain": p}


def chart(table: pd.DataFrame) -> Chart:
    rows = table[table["predictor"] == "slor"]
    people = rows.drop_duplicates("contrast").filter(regex="contrast|observed").assign(who="People")
    people.columns = people.columns.str.replace("observed", "predicted")
    both = pd.concat(
        [people, rows.assign(who=rows["model"].map(short_names(rows["model"].unique())))]
    )
    axis = "Effect, in the ratings' points. Models: SLOR, scaled to people's spread"
    return Chart(
        [Intervals(both, "predicted", "contrast", series="who", none=0, x_label=axis)],
        neutral=["People"],
    )
