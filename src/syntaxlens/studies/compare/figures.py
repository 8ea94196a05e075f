"""The figures of `compare`. Each takes one factor's rows of a table, `with_sites`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array
from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import (
    COLOURS,
    Figure,
    add_legend,
    clipped,
    heat_map,
    new_figure,
    panels,
    series,
    whole_number_ticks,
)
from syntaxlens.studies.compare.findings import BASELINE

MOST_PANELS = 12
MOST_CONDITIONS_IN_FULL = 6
_BASELINE_LINES = {"length": ":", "bag-of-words": "--"}


def _conditions(table: pd.DataFrame) -> list[str]:
    return list(table["condition"].unique())[:MOST_PANELS]


def _styles(models: Iterable[str]) -> dict[str, dict[str, Any]]:
    """By the order in which the models were given, so that each looks the same in every figure."""
    styles = {model: series(order) for order, model in enumerate(dict.fromkeys(models))}
    return styles | {BASELINE: {"color": "0.4", "marker": "x"}}


@styled()
def layer_curves(table: pd.DataFrame) -> Figure | None:
    layers = table[table["layer"].notna()]
    if layers.empty:
        return None
    conditions, names = _conditions(table), short_names(layers["model"].unique())
    across = min(len(conditions), 4)
    blocks = -(-len(conditions) // across)
    figure = new_figure(4.8 * blocks + 0.4)
    grid = figure.subplots(2 * blocks, across, squeeze=False, sharex=True, sharey="row")
    handles, styles = {}, _styles(table["model"])
    for index in range(blocks * across):
        for row, (measure, title) in enumerate(
            {"accuracy": "Probe accuracy", "dprime": "d′"}.items()
        ):
            axes = grid[index // across * 2 + row, index % across]
            if index >= len(conditions):
                axes.remove()
                continue
            for model, curve in layers[layers["condition"] == conditions[index]].groupby(
                "model", sort=False
            ):
                depth = curve["layer"]
                (handles[names[model]],) = axes.plot(depth, curve[measure], **styles[model])
                band = curve[f"{measure}_low"], curve[f"{measure}_high"]
                axes.fill_between(
                    depth, *band, color=styles[model]["color"], alpha=0.15, linewidth=0
                )
            baselines = table[
                (table["model"] == BASELINE) & (table["condition"] == conditions[index])
            ]
            for variant, value in zip(baselines["variant"], baselines[measure], strict=True):
                if not np.isnan(value):
                    handles[variant] = axes.axhline(
                        value, color="0.35", linestyle=_BASELINE_LINES[variant], linewidth=1
                    )
            whole_number_ticks(axes)
            axes.set(ylabel="" if index % across else title, xlabel="Layer" if row else "")
            axes.set_title(
                "" if row else f"{clipped(conditions, 24)[conditions[index]]} against the rest"
            )
    add_legend(figure, handles)
    return figure


@styled()
def composition_grid(table: pd.DataFrame) -> Figure | None:
    names = short_names(table["model"].unique())
    lexicons = table[table["composition"].notna()]
    if lexicons.empty:
        return None
    sites = (replace(site, composition=None) for site in lexicons["site"])
    lexicons = lexicons.assign(lexicon=[f"{names[s.label]} {s.variant}".strip() for s in sites])
    rows, conditions = list(lexicons["lexicon"].unique()), _conditions(table)
    methods = [method for method in COMPOSITIONS if method in set(lexicons["composition"])]
    figure, grid = panels(2 * len(conditions), 0.3 * len(rows) + 0.65, across=2, sharey=True)
    limits = {"accuracy": (0.5, 1.0), "dprime": (0.0, max(lexicons["dprime"].fillna(0).max(), 0.5))}
    for index, condition in enumerate(conditions):
        cells = lexicons[lexicons["condition"] == condition]
        for axes, measure, title in zip(
            grid[2 * index :], limits, ("probe accuracy", "d′"), strict=False
        ):
            values = cells.pivot(index="lexicon", columns="composition", values=measure).reindex(
                index=rows, columns=methods
            )
            heat_map(axes, values.to_numpy(float), rows, methods, limits[measure])
            axes.set_title(f"{clipped(conditions, 24)[condition]}: {title}")
    return figure


@styled()
def ranking_bars(ranking: pd.DataFrame, in_order: Iterable[str]) -> Figure:
    shown = ranking[(ranking.index < 25) | (ranking["model"] == BASELINE)]
    names = short_names(ranking["model"].unique())
    figure, (axes,) = panels(1, 0.22 * len(shown) + 0.5)
    for model, style in _styles(in_order).items():
        places = np.flatnonzero(shown["model"] == model)
        bars = shown.iloc[places]
        axes.hlines(
            places, bars["accuracy_low"], bars["accuracy_high"], color=style["color"], linewidth=1
        )
        axes.plot(bars["accuracy"], places, linestyle="none", **style)
    models, variants = clipped(names.values()), clipped(ranking["variant"])
    labels = [f"{models[names[row.model]]} {variants[row.variant]}" for row in shown.itertuples()]
    axes.set_yticks(range(len(shown)), labels)
    axes.axvline(0.5, color="0.8", linewidth=1, zorder=0)
    axes.set(
        ylim=(len(shown) - 0.4, -0.6), xlabel="Probe accuracy, mean over conditions (chance is 0.5)"
    )
    return figure


@styled()
def pair_grid(pairs: pd.DataFrame) -> Figure:
    """Every representation on every pair or, with many conditions, each pair's highest accuracy."""
    conditions = list(dict.fromkeys([*pairs["condition"], *pairs["other"]]))
    if len(conditions) > MOST_CONDITIONS_IN_FULL:
        highest = pairs[pairs["role"] == "candidate"].pivot_table(
            "accuracy", "condition", "other", "max"
        )
        rows, columns = conditions[:-1], conditions[1:]
        values = highest.reindex(index=rows, columns=columns).to_numpy()
    else:
        names, short = short_names(pairs["model"].unique()), clipped(conditions, 18)
        rows = [f"{names[site.label]} {site.variant}" for site in pairs["site"].unique()]
        columns = [
            f"{short[first]} | {short[second]}" for first, second in combinations(conditions, 2)
        ]
        values = pairs["accuracy"].to_numpy().reshape(len(rows), -1)
    figure, (axes,) = panels(1, 0.22 * len(rows) + 1.2)
    image = heat_map(axes, values, rows, columns, (0.5, 1.0), numbers=len(columns) <= 15)
    if sum(map(len, columns)) > 110 or len(columns) * max(map(len, columns)) > 120:
        axes.tick_params("x", rotation=90)
        figure.set_figheight(figure.get_figheight() + 0.06 * min(max(map(len, columns)), 44))
    figure.colorbar(image, label="Accuracy on the pair (chance is 0.5)", shrink=0.7, extend="min")
    return figure


@styled()
def cosine_histograms(cosines: Mapping[str, tuple[Array, Array]]) -> Figure:
    shown = list(cosines.items())[:MOST_PANELS]
    figure, grid = panels(len(shown), 2.3, sharex=True)
    edges = np.histogram_bin_edges(
        np.concatenate([part for _, pair in shown for part in pair]).round(6), 50
    )
    handles = {}
    for axes, (condition, pair) in zip(grid, shown, strict=True):
        labels = ("Signal: within the condition", "Noise: with the rest")
        for values, label, colour, line in zip(pair, labels, COLOURS, ("-", "--"), strict=False):
            shares = np.histogram(values.round(6), edges)[0] / max(len(values), 1)
            axes.stairs(shares, edges, color=colour, alpha=0.15, fill=True)
            handles[label] = axes.stairs(shares, edges, color=colour, linestyle=line)
        axes.set(title=clipped(cosines)[condition], xlabel="Cosine", yticks=[])
    grid[0].set_ylabel("Share of pairs")
    add_legend(figure, handles)
    return figure


@styled()
def similarity_map(similarity: pd.DataFrame) -> Figure:
    names = short_names(similarity["model"].unique())
    variants = similarity[["model", "variant"]].drop_duplicates()
    labels = [
        f"{clipped(names.values(), 24)[names[model]]} {variant}"
        for model, variant in variants.itertuples(index=False)
    ]
    figure, (axes,) = panels(1, min(2.5 + 0.19 * len(labels), 11))
    values = similarity["cka"].to_numpy().reshape(len(labels), -1)
    image = heat_map(axes, values, labels, labels, (0, 1), numbers=len(labels) <= 12)
    axes.tick_params(labelsize=min(8, 480 / len(labels)))
    axes.tick_params("x", rotation=90)
    figure.colorbar(image, label="Linear CKA", shrink=0.7)
    return figure
