"""The figures of the replications."""

from typing import Any

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.style import Figure, add_legend, panels, series, whole_number_ticks


@styled()
def curves(table: pd.DataFrame, panel: str, line: str, **labels: str) -> Figure:
    """One panel and one line for each value of two columns, with a band where `y` has an interval.

    `labels` name the columns for x and y and, if there is a third, one to draw as unjoined stars.
    """
    x, y, *references = labels
    figure, grid = panels(table[panel].nunique(), 3.0, sharey=True)
    order, handles = list(table[line].unique()), dict[str, Any]()
    for axes, (title, rows) in zip(grid, table.groupby(panel, sort=False), strict=True):
        for name, points in rows.groupby(line, sort=False):
            style = series(order.index(name))
            (handles[name],) = axes.plot(points[x], points[y], **style)
            if f"{y}_low" in points:
                band = points[f"{y}_low"], points[f"{y}_high"]
                axes.fill_between(points[x], *band, color=style["color"], alpha=0.12, linewidth=0)
        for reference in references:
            (handles[labels[reference]],) = axes.plot(rows[x], rows[reference], "k*", markersize=8)
        whole_number_ticks(axes)
        axes.set(title=title, xlabel=labels[x])
    grid[0].set_ylabel(labels[y])
    add_legend(figure, handles)
    return figure
