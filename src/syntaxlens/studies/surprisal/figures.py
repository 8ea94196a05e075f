"""The figure of `condition_effects`."""

from typing import Any

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import Figure, add_legend, clipped, new_figure, series

_ACROSS = 4


@styled()
def condition_profiles(values: pd.DataFrame) -> Figure:
    """For each model and level of the other factors, the means above their paired differences."""
    names = short_names(values["model"].unique())
    regions, levels, levels_of_others = (
        list(values[name].unique()) for name in ("region", "level", "panel")
    )
    panels = values.groupby(["model", "measure", "panel"], sort=False)
    across = min(len(levels_of_others) if len(levels_of_others) > 1 else len(names), _ACROSS)
    bands = -(-len(panels) // across)
    figure = new_figure(4.6 * bands + 0.4)
    grid = figure.subplots(
        2 * bands, across, squeeze=False, sharey="row", height_ratios=[3, 2] * bands
    )
    handles, models, others = {}, clipped(names.values(), 24), clipped(levels_of_others, 30)
    for index, ((model, measure, panel), rows) in enumerate(panels):
        above, below = grid[index // across * 2 :, index % across][:2]
        for (level, against), line in rows.groupby(["level", "against"], sort=False):
            order = levels.index(level)
            places = line["region"].map(regions.index) + 0.2 * ((order + 0.5) / len(levels) - 0.5)
            handles[level] = _with_bars(below if against else above, places, line, series(order))
        below.axhline(0, color="0.6", linewidth=1, zorder=0)
        slant = {"rotation": 40, "ha": "right"} if len(regions) * across > 8 else {}
        above.set_xticks(range(len(regions)), [""] * len(regions))
        below.set_xticks(range(len(regions)), list(clipped(regions, 20).values()), **slant)
        above.set_title("\n".join(filter(None, [models[names[model]], others[panel]])))
        if bases := list(rows["against"].unique()[1:]):
            below.set_title(
                f"Paired difference from {clipped(levels, 16)[bases[0]]}", fontsize="small"
            )
        above.set_ylabel(f"{'Surprisal' if measure == 'causal' else 'Pseudo-surprisal'} (bits)")
        below.set_ylabel("" if index % across else "Bits, with 95% interval")
        for axes in (above, below):
            axes.set_xlim(-0.4, len(regions) - 0.6)
    for spare in grid[-2:, (len(panels) - 1) % across + 1 :].flat:
        spare.remove()
    add_legend(figure, handles)
    return figure


def _with_bars(axes: Any, places: pd.Series, line: pd.DataFrame, style: dict[str, Any]) -> Any:
    axes.vlines(places, line["effect_low"], line["effect_high"], color=style["color"], linewidth=1)
    return axes.plot(places, line["effect"], **style)[0]
