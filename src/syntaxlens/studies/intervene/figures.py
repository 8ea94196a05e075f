"""The heat maps of `intervene`."""

import numpy as np
import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.style import Figure, layer_map, panels
from syntaxlens.studies.intervene.answer import shown_as_used


@styled()
def site_maps(rows: pd.DataFrame) -> Figure:
    """For one model and task: each method's effect, the learned control, and what a probe reads."""
    maps = [(str(method), its, "effect") for method, its in rows.groupby("method", sort=False)]
    maps += [("learned: control", its, "control") for name, its, _ in maps if name == "learned"]
    maps += [("What a probe reads", maps[0][1], "probe_accuracy")]
    regions, layers = rows["region"].nunique(), rows["layer"].nunique()
    height = 1.5 + min(0.2 * layers, 4)
    figure, axes = panels(len(maps), height, across=2 if regions <= 8 else 1)

    def extent(parts: pd.DataFrame, *columns: str) -> tuple[float, float]:
        largest = max(np.nan_to_num(parts[list(columns)].abs().max(axis=None)), 1e-3)
        return -largest, largest

    # A learned direction overshoots, and on one scale it would wash out the others.
    is_learned = rows["method"] == "learned"
    for panel, (title, its, column) in zip(axes, maps, strict=True):
        if column == "probe_accuracy":
            layer_map(panel, its, column, (0.5, 1), "Accuracy")
        else:
            learned = title.startswith("learned")
            limits = extent(rows[is_learned == learned], "effect", *["control"] * learned)
            marked = shown_as_used(its) & (column == "effect") & (title != "random")
            layer_map(panel, its, column, limits, "Effect (nats)", marked=marked)
        panel.set_title(title)
    return figure
