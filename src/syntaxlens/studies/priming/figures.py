"""The figure of `prime --by layer`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import number, short_names
from syntaxlens.report.style import Figure, add_legend, panels, series, whole_number_ticks
from syntaxlens.studies.priming.by_layer import ALL

_PANELS = {
    "effect": ("Used: the other prime, in one block", "Fall in ln P(target), nats"),
    "cosine": ("Encoded: similarity of prime and target", "Cosine, same less other structure"),
}


@styled()
def priming_by_layer(table: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 3.2)
    names, handles = short_names(table["model"].unique()), {}
    for panel, (column, (title, label)) in zip(axes, _PANELS.items(), strict=True):
        for index, (model, rows) in enumerate(table.groupby("model", sort=False)):
            overall, rows = rows[rows["layer"] == ALL].iloc[0], rows[rows["layer"] != ALL]
            layers, style = rows["layer"].astype(int), series(index)
            name = f"{names[model]} (all blocks: {number(overall['effect'])})"
            (handles[name],) = panel.plot(layers, rows[column], **style)
            bounds = rows[f"{column}_low"], rows[f"{column}_high"]
            panel.fill_between(layers, *bounds, color=style["color"], alpha=0.2, linewidth=0)
        panel.axhline(0, color="grey", linewidth=0.8)
        panel.set(title=title, xlabel="Block", ylabel=label)
        whole_number_ticks(panel)
    add_legend(figure, handles)
    return figure
