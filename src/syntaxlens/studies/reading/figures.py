"""The figure of `reading_times`."""

import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import short_names
from syntaxlens.report.style import Figure, add_legend, clipped, panels, series


@styled()
def reading_time_curves(table: pd.DataFrame, words: pd.DataFrame) -> Figure:
    names = short_names(table["model"].unique())
    figure, (gains, curves) = panels(2, 3.0)
    handles = {}
    for index, row in enumerate(table.itertuples()):
        gains.hlines(index, row.gain_low, row.gain_high, color=series(index)["color"])
        gains.plot(row.gain, index, **series(index))
        analysed = words[(words["model"] == row.model) & words["analysed"]]
        tenths = analysed.groupby(
            pd.qcut(analysed["surprisal_corrected"].rank(method="first"), 10), observed=True
        )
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
