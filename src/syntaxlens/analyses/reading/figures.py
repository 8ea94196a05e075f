"""The figures of `reading-times`. Each outcome has panels of its own, since units differ."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.study.charts import Chart, Intervals, Panel, Profile
from syntaxlens.study.formatting import short_names

MOST_PANELS = 15
_Outcomes = Mapping[str, Mapping[str, Any]]


def charts(
    table: pd.DataFrame,
    words: pd.DataFrame,
    effects: pd.DataFrame,
    rivals: pd.DataFrame,
    outcomes: _Outcomes,
    names: Mapping[str, str],
    example: Mapping[str, str],
) -> Iterator[tuple[str, Chart]]:
    if len(rivals):
        yield "contest", _contest(rivals.assign(name=rivals["predictor"].map(names)))
    if len(effects):
        yield "effects", _effects(effects, names, outcomes, example)
    if table["n"].any() and not len(rivals):
        panels = [
            panel for name in outcomes for panel in _gain_and_slope(table, words, name, outcomes)
        ]
        yield "reading-times", Chart(panels, across=2)


def _contest(rivals: pd.DataFrame) -> Chart:
    unique = rivals.drop(columns=rivals.filter(regex="^gain").columns)
    unique.columns = unique.columns.str.removeprefix("unique_")
    both = pd.concat([rivals.assign(kind="Alone"), unique.assign(kind="Beyond all the others")])
    look: Any = {"series": "kind", "none": 0, "x_label": "Gain (log-likelihood a word)"}
    panels = [
        Intervals(rows, "gain", "name", title=name, **look)
        for name, rows in both.groupby("outcome", sort=False)
    ]
    return Chart(panels, across=2, share_y=True)


def _effects(
    effects: pd.DataFrame, names: Mapping[str, str], outcomes: _Outcomes, example: Mapping[str, str]
) -> Chart:
    keys = ["outcome", "contrast", "region"]
    people = effects.drop_duplicates(keys).dropna(subset="observed")
    people = people.filter(regex="outcome|contrast|region|observed").assign(who="People")
    people.columns = people.columns.str.replace("observed", "predicted")
    models = effects.assign(who=effects["model"].map(names) + ", predicted")
    panels = [
        Profile(
            rows,
            "region",
            "predicted",
            series="who",
            style="points",
            none=0,
            ticks=example,
            title=f"{outcome}: {contrast}" if len(outcomes) > 1 else contrast,
            y_label=f"Effect ({outcomes[outcome]['unit']} a word)",
        )
        for (outcome, contrast), rows in pd.concat([people, models]).groupby(keys[:2], sort=False)
    ]
    return Chart(panels[:MOST_PANELS], share_y=len(outcomes) == 1, neutral=["People"])


def _gain_and_slope(
    table: pd.DataFrame, words: pd.DataFrame, name: str, outcomes: _Outcomes
) -> list[Panel]:
    rows = table[(table["outcome"] == name) & (table["n"] > 0)]
    if rows.empty:
        return []
    drawn, means = ["surprisal_corrected", "residual"], []
    for model, own in words[words["analysed"] & (words["outcome"] == name)].groupby(
        "model", sort=False
    ):
        tenths = own.sort_values(drawn[0], kind="stable")[drawn].groupby(
            np.arange(len(own)) * 10 // len(own)
        )
        means.append(tenths.mean().assign(model=model))
    rows = rows.assign(name=rows["model"].map(short_names(rows["model"].unique())))
    unit = "share" if outcomes[name]["kind"] == "binary" else outcomes[name]["unit"]
    look: Any = {"series": "model", "title": name}
    labels: Any = {
        "x_label": "Surprisal (bits)",
        "y_label": f"Beyond length and frequency ({unit})",
    }
    return [
        Intervals(rows, "gain", "name", none=0, x_label="Gain (log-likelihood a word)", **look),
        Profile(pd.concat(means), drawn[0], drawn[1], **labels, **look),
    ]
