"""A figure that suits any table of estimates."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import Figure, add_legend, clipped, new_figure, series

MOST_ROWS = 80


@styled()
def interval_plot(
    table: pd.DataFrame, labels: pd.Series, column: str, axis: str, line: float | None = None
) -> Figure:
    """A row for each of the first labels, with each model's estimate and interval."""
    shown = list(labels.unique())[:MOST_ROWS]
    table = table.assign(place=labels.map({label: at for at, label in enumerate(shown)}))
    table = table.reindex(columns=["model", "place", column, f"{column}_low", f"{column}_high"])
    names, handles = short_names(table["model"].unique()), {}
    axes = (figure := new_figure(1.3 + len(shown) * (0.16 + 0.06 * min(len(names), 6)))).subplots()
    for at, (model, rows) in enumerate(table.groupby("model", sort=False)):
        places, style = rows["place"] + 0.6 * ((at + 0.5) / len(names) - 0.5), series(at)
        axes.hlines(places, rows[f"{column}_low"], rows[f"{column}_high"], color=style["color"])
        (handles[names[model]],) = axes.plot(rows[column], places, linestyle="", **style)
    if line is not None:
        axes.axvline(line, color="0.7", linewidth=1, zorder=0)
    axes.set_yticks(range(len(shown)), list(clipped(shown, 50).values()))
    axes.set(xlabel=axis, ylim=(len(shown) - 0.5, -0.5))
    if any(handles):
        add_legend(figure, handles)
    return figure
