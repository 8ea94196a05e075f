"""Figures about surprisal and word distributions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from syntaxlens.report.figures import add_legend, clipped, heat_map, panels, series, styled
from syntaxlens.report.tables import short_names

_MOST_WORDS, _MOST_CANDIDATES = 60, 30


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
            own = rows[rows["condition"] == condition]
            places = own["region"].map(regions.index) + 0.2 * (
                (index + 0.5) / len(conditions) - 0.5
            )
            (handles[condition],) = axes.plot(places, own["surprisal"], **series(index))
            axes.vlines(
                places,
                own["surprisal_low"],
                own["surprisal_high"],
                color=series(index)["color"],
                linewidth=1,
            )
        slant = {"rotation": 30, "ha": "right"} if len(regions) > 4 else {}
        axes.set_xticks(range(len(regions)), [clipped(region, 20) for region in regions], **slant)
        label = "Surprisal" if measure == "causal" else "Pseudo-surprisal"
        axes.set(
            title=clipped(names[model]),
            ylabel=f"{label} (bits), with 95% interval",
            xlim=(-0.4, len(regions) - 0.6),
        )
    add_legend(figure, handles)
    return figure


@styled()
def reading_time_curves(table: pd.DataFrame, words: pd.DataFrame) -> Figure:
    names = short_names(table["model"].unique())
    figure, (gains, curves) = panels(2, 3.0)
    handles = {}
    for index, row in enumerate(table.itertuples()):
        gains.hlines(index, row.gain_low, row.gain_high, color=series(index)["color"])
        gains.plot(row.gain, index, **series(index))
        own = words[(words["model"] == row.model) & words["analysed"]]
        tenths = own.groupby(
            pd.qcut(own["surprisal_corrected"].rank(method="first"), 10), observed=True
        )
        means = tenths[["surprisal_corrected", "residual"]].mean()
        (handles[names[row.model]],) = curves.plot(
            means["surprisal_corrected"], means["residual"], **series(index)
        )
    gains.axvline(0, color="0.7", linewidth=1)
    gains.set_yticks(range(len(names)), [clipped(name, 24) for name in names.values()])
    gains.set(xlabel="Held-out gain (nats a word)", ylim=(len(names) - 0.5, -0.5))
    gains.locator_params("x", nbins=5)
    curves.set(
        xlabel="Surprisal (bits), in tenths of the words",
        ylabel="Time beyond length and frequency (ms)",
    )
    add_legend(figure, handles)
    return figure


@styled()
def distribution_map(candidates: pd.DataFrame) -> Figure:
    """What could stand at each word, from `inspect`'s table."""
    shown = candidates[candidates["word_index"] < _MOST_WORDS]
    likeliest = shown.groupby("candidate")["probability"].max().nlargest(_MOST_CANDIDATES).index
    order = [
        name
        for name in shown.sort_values("probability", ascending=False)
        .drop_duplicates("candidate")
        .sort_values("word_index", kind="stable")["candidate"]
        if name in likeliest
    ]
    values = shown.pivot_table("probability", "word_index", "candidate", "sum").reindex(
        columns=order
    )
    figure, (axes,) = panels(1, 0.32 * len(values) + 1.1)
    words = shown.drop_duplicates("word_index")["word"]
    image = heat_map(
        axes,
        np.where(values >= 0.005, values, np.nan),
        list(words),
        order,
        (0, 1),
        numbers=len(order) <= 20,
    )
    axes.tick_params("x", rotation=90 if len(order) > 10 else 0)
    cut = f" (first {_MOST_WORDS})" if len(shown) < len(candidates) else ""
    axes.set(xlabel="What could stand there (the likeliest)", ylabel=f"Word{cut}")
    figure.colorbar(image, label="Probability")
    return figure
