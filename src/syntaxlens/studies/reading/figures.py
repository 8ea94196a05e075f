"""The figures of `reading_times`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import Figure, add_legend, clipped, panels, series

MOST_PANELS = 15


@styled()
def reading_time_curves(table: pd.DataFrame, words: pd.DataFrame) -> Figure:
    names = short_names(table["model"].unique())
    figure, (gains, curves) = panels(2, 3.0)
    handles = {}
    for index, row in enumerate(table.itertuples()):
        gains.hlines(index, row.gain_low, row.gain_high, color=series(index)["color"])
        gains.plot(row.gain, index, **series(index))
        analysed = words[(words["model"] == row.model) & words["analysed"]]
        ranks = analysed["surprisal_corrected"].rank(method="first")
        tenths = analysed.groupby(pd.qcut(ranks, 10, duplicates="drop"), observed=True)
        means = tenths[["surprisal_corrected", "residual"]].mean()
        (handles[names[row.model]],) = curves.plot(
            means["surprisal_corrected"], means["residual"], **series(index)
        )
    gains.axvline(0, color="0.7", linewidth=1)
    gains.set_yticks(range(len(names)), list(clipped(names.values(), 24).values()))
    gains.set(xlabel="Held-out gain (nats a word)", ylim=(len(names) - 0.5, -0.5))
    gains.locator_params("x", nbins=5)
    curves.set(
        xlabel="Surprisal (bits), in tenths of the words",
        ylabel="Time beyond length and frequency (ms)",
    )
    add_legend(figure, handles)
    return figure


@styled()
def predicted_and_observed(effects: pd.DataFrame) -> Figure:
    """A panel for each of the first contrasts."""
    names, handles = short_names(effects["model"].unique()), {}
    contrasts = list(effects.groupby("contrast", sort=False))[:MOST_PANELS]
    figure, axes = panels(len(contrasts), 3.2, sharey=True)
    titles = clipped([name for name, _ in contrasts])
    for panel, (contrast, rows) in zip(axes, contrasts, strict=True):
        regions = list(rows["region"].unique())
        drawn = [
            (f"{names[model]}, predicted", its, "predicted", series(index))
            for index, (model, its) in enumerate(rows.groupby("model", sort=False))
        ]
        if rows["observed"].notna().any():
            drawn.insert(0, ("People", drawn[0][1], "observed", {"color": "0.15", "marker": "X"}))
        for at, (label, its, column, style) in enumerate(drawn):
            places = its["region"].map(regions.index) + 0.5 * ((at + 0.5) / len(drawn) - 0.5)
            panel.vlines(places, its[f"{column}_low"], its[f"{column}_high"], color=style["color"])
            (handles[label],) = panel.plot(places, its[column], linestyle="", **style)
        panel.axhline(0, color="0.7", linewidth=1)
        is_crowded = len(regions) * max(map(len, regions)) * min(len(contrasts), 3) > 80
        slant = {"rotation": 30, "ha": "right"} if is_crowded else {}
        panel.set_xticks(range(len(regions)), list(clipped(regions, 20).values()), **slant)
        panel.set(title=titles[contrast], xlim=(-0.5, len(regions) - 0.5))
    for panel in axes[::3]:
        panel.set_ylabel("Effect (ms a word)")
    add_legend(figure, handles)
    return figure
