"""The figure of `ratings`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import number, short_names
from syntaxlens.report.style import Figure, clipped, panels, series

_LABELS = {
    "log-probability": "Log-probability (nats)",
    "mean": "Its mean for each word",
    "slor": "SLOR",
}
_MOST_VECTOR_POINTS = 500


@styled()
def rating_scatter(table: pd.DataFrame, sentences: pd.DataFrame) -> Figure:
    names = short_names(table["model"].unique())
    figure, axes = panels(len(table), 2.8, sharey=True)
    is_paired, shown = "against" in sentences, clipped(names.values(), 24)
    for panel, row in zip(axes, table.itertuples(), strict=True):
        its = sentences[sentences["model"] == row.model]
        is_many = len(its) > _MOST_VECTOR_POINTS
        panel.scatter(
            its[row.predictor],
            its["rating"],
            s=6 if is_many else 16,
            alpha=0.35 if is_many else 0.7,
            linewidths=0,
            rasterized=is_many,
            **series(list(names).index(row.model)),
        )
        panel.set(
            title=f"{shown[names[row.model]]}: r = {number(row.r) or 'none'}",
            xlabel=_LABELS[row.predictor] + ", difference" * is_paired,
        )
    for panel in axes[:: len(_LABELS)]:
        panel.set_ylabel("Preference for the first" if is_paired else "Mean rating")
    return figure
