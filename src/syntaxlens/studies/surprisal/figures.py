"""The figure of `condition_effects`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import Figure, add_legend, clipped, panels, series


@styled()
def condition_profiles(profile: pd.DataFrame) -> Figure:
    names = short_names(profile["model"].unique())
    regions, conditions = list(profile["region"].unique()), list(profile["condition"].unique())
    figure, grid = panels(len(names), 3.2, across=2)
    handles = {}
    for axes, ((model, measure), rows) in zip(
        grid, profile.groupby(["model", "measure"], sort=False), strict=True
    ):
        for index, condition in enumerate(conditions):
            means = rows[rows["condition"] == condition]
            places = means["region"].map(regions.index) + 0.2 * (
                (index + 0.5) / len(conditions) - 0.5
            )
            (handles[condition],) = axes.plot(places, means["surprisal"], **series(index))
            axes.vlines(
                places,
                means["surprisal_low"],
                means["surprisal_high"],
                color=series(index)["color"],
                linewidth=1,
            )
        slant = {"rotation": 30, "ha": "right"} if len(regions) > 4 else {}
        axes.set_xticks(range(len(regions)), list(clipped(regions, 20).values()), **slant)
        label = "Surprisal" if measure == "causal" else "Pseudo-surprisal"
        axes.set(
            title=clipped(names.values())[names[model]],
            ylabel=f"{label} (bits), with 95% interval",
            xlim=(-0.4, len(regions) - 0.6),
        )
    add_legend(figure, handles)
    return figure
