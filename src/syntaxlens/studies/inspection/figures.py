"""The figure of `inspect`."""

import numpy as np
import pandas as pd

from syntaxlens.report.appearance import styled
from syntaxlens.report.style import Figure, heat_map, panels

_MOST_WORDS, _MOST_CANDIDATES = 60, 30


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
    visible = np.where(values >= 0.005, values, np.nan)
    image = heat_map(axes, visible, list(words), order, (0, 1), numbers=len(order) <= 20)
    axes.tick_params("x", rotation=90 if len(order) > 10 else 0)
    cut = f" (first {_MOST_WORDS})" if len(shown) < len(candidates) else ""
    axes.set(xlabel="What could stand there (the likeliest)", ylabel=f"Word{cut}")
    figure.colorbar(image, label="Probability")
    return figure
