"""The figures of `prime`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import number, short_names
from syntaxlens.report.style import (
    Figure,
    add_legend,
    clipped,
    new_figure,
    panels,
    series,
    whole_number_ticks,
)
from syntaxlens.studies.priming.by_layer import ALL
from syntaxlens.studies.priming.tables import BOTH

# Unweighted medians of the 346 and 208 conditions in the meta-analysis of Mahowald, James, Futrell
# & Gibson (2016), with proportions clipped to .01-.99.
_PEOPLE = {"People, no shared words (1.8)": (1.8, "--"), "People, shared words (3.9)": (3.9, ":")}
_PANELS = {
    "effect": ("Used: the other prime, in one block", "Fall in ln P(target), nats"),
    "cosine": ("Encoded: similarity of prime and target", "Cosine, same less other structure"),
}


@styled()
def priming_by_layer(table: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 3.2)
    names, handles = short_names(table["model"].unique()), {}
    keys = list(table.filter(["model", "condition"]))
    for panel, (column, (title, label)) in zip(axes, _PANELS.items(), strict=True):
        for index, ((model, *condition), rows) in enumerate(table.groupby(keys, sort=False)):
            overall, rows = rows[rows["layer"] == ALL].iloc[0], rows[rows["layer"] != ALL]
            layers, style = rows["layer"].astype(int), series(index)
            name = (
                f"{', '.join([names[model], *condition])} (all blocks: {number(overall['effect'])})"
            )
            (handles[name],) = panel.plot(layers, rows[column], **style)
            bounds = rows[f"{column}_low"], rows[f"{column}_high"]
            panel.fill_between(layers, *bounds, color=style["color"], alpha=0.2, linewidth=0)
        panel.axhline(0, color="grey", linewidth=0.8)
        panel.set(title=title, xlabel="Block", ylabel=label)
        whole_number_ticks(panel)
    add_legend(figure, handles)
    return figure


@styled()
def odds_ratios(table: pd.DataFrame) -> Figure:
    names = short_names(table["model"].unique())
    rows = table[table["odds_ratio"].notna() & (table["structure"] != BOTH)]
    if "condition" not in rows:
        rows = rows.assign(condition=" and ".join(rows["structure"].unique()))
    rows = rows.drop_duplicates(["model", "condition"])
    conditions, models, handles = list(rows["condition"].unique()), list(rows["model"].unique()), {}
    axes = (figure := new_figure(1.8 + 0.3 * len(rows))).subplots()
    for at, (model, its) in enumerate(rows.groupby("model", sort=False)):
        places = its["condition"].map(conditions.index) + 0.6 * ((at + 0.5) / len(models) - 0.5)
        style = series(list(names).index(model))
        axes.hlines(places, its["odds_ratio_low"], its["odds_ratio_high"], color=style["color"])
        (handles[names[model]],) = axes.plot(its["odds_ratio"], places, linestyle="", **style)
    for label, (median, dashes) in _PEOPLE.items():
        handles[label] = axes.axvline(median, color="0.2", linestyle=dashes, linewidth=1.2)
    axes.axvline(1, color="0.7", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(conditions)), list(clipped(conditions).values()))
    axes.set(
        xlabel="Odds ratio, with its 95% interval. People: medians over the studies in Mahowald "
        "et al. (2016)",
        ylim=(len(conditions) - 0.5, -0.5),
    )
    add_legend(figure, handles)
    return figure
