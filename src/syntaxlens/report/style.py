"""What all figures share: the style, and their export."""

import io
import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from syntaxlens.core.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Figure
else:
    Figure = Any

# Okabe & Ito's palette, which stays distinct under colour blindness; shapes repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_SHAPES = ("o", "s", "^", "D", "v", "P")
WIDTH = 9.0


def new_figure(height: float) -> Figure:
    from syntaxlens.report.canvas import StyledFigure  # Matplotlib is slow to import

    return StyledFigure(figsize=(WIDTH, height), layout="constrained")


def whole_number_ticks(axes: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _SHAPES[index % len(_SHAPES)]}


def clipped(labels: Collection[str], width: int = 36) -> dict[str, str]:
    """Each label cut to about `width` characters, keeping whatever tells it from the others."""
    alike: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        alike.setdefault(_cut(label, width), []).append(label)
    shown = {}
    for short, group in alike.items():
        columns = zip(*group, strict=False)
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
        side = width // 4
        for label in group:
            middle = _cut(label[max(shared - side, side) :], width - side)
            shown[label] = f"{_cut(label[:side], width)}…{middle}" if len(group) > 1 else short
    repeated = Counter(shown.values())
    ordered = enumerate(dict.fromkeys(labels), 1)
    return {
        label: shown[label] + f" ({at})" * (repeated[shown[label]] > 1) for at, label in ordered
    }


def _cut(label: str, width: int) -> str:
    label = "".join(character if character.isprintable() else "\ufffd" for character in label)
    return label if len(label) <= width else f"{label[: width // 2 - 1]}…{label[-width // 2 :]}"


def panels(
    count: int, height: float, *, across: int = 3, **sharing: Any
) -> tuple[Figure, list[Any]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = new_figure(rows * height + 0.4)
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    for last_in_column in axes[count - columns : count]:  # shared axes number only the bottom row
        last_in_column.tick_params(labelbottom=True)
    return figure, axes[:count]


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    # A leading space keeps Matplotlib from hiding a label that starts with an underscore.
    labels = [" " + label for label in clipped(handles).values()]
    columns = max(min(len(labels), 100 // (max(map(len, labels)) + 8)), 1)
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(labels) / columns) - 1))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns)


def heat_map(
    axes: Any,
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    limits: tuple[float, float],
    *,
    numbers: bool = True,
) -> Any:
    image = axes.imshow(
        values, cmap="cividis", vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="none"
    )
    axes.set_xticks(range(len(columns)), [*map(clipped(columns, 44).get, columns)])
    axes.set_yticks(range(len(rows)), [*map(clipped(rows, 44).get, rows)])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if numbers else ():
        if not np.isnan(value):
            colour = "black" if value > limits[0] + 0.55 * (limits[1] - limits[0]) else "white"
            placed = {"ha": "center", "va": "center", "in_layout": False}
            axes.text(column, row, f"{value:z.2f}", color=colour, **placed)
    return image


def layer_map(
    axes: Any,
    rows: Any,
    column: str,
    limits: tuple[float, float],
    label: str,
    *,
    marked: Any = None,
) -> None:
    """A table's `column` by its `layer`, upwards, and `region`. `marked` rows get a star.

    Limits below 0 give a scale with 0 in the middle.
    """
    regions, layers = list(dict.fromkeys(rows["region"])), list(dict.fromkeys(rows["layer"]))[::-1]
    where = [*map(layers.index, rows["layer"])], [*map(regions.index, rows["region"])]
    values, starred = (
        np.full((len(layers), len(regions)), np.nan),
        np.zeros((len(layers), len(regions)), bool),
    )
    values[where], starred[where] = rows[column], False if marked is None else marked
    image = heat_map(axes, values, list(map(str, layers)), regions, limits, numbers=False)
    image.set_cmap("RdBu" if limits[0] < 0 else "cividis")
    for (row, place), value in (
        np.ndenumerate(values) if len(layers) <= 26 and len(regions) <= 18 else ()
    ):
        if not np.isnan(value):
            is_dark = np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11)) < 0.5
            style = {"color": "white" if is_dark else "black", "fontsize": 7.5, "in_layout": False}
            text = f"{value:z.2f}" + "*" * int(starred[row, place])
            axes.text(place, row, text, ha="center", va="center", **style)
    if len(regions) * max(map(len, regions)) > 40:
        for tick in axes.get_xticklabels():
            tick.set(rotation=30, ha="right", rotation_mode="anchor")
    axes.set_ylabel("Layer")
    axes.figure.colorbar(image, ax=axes, label=label)


def rendered(figure: Figure, kind: str) -> bytes:
    """The figure as `svg`, `pdf` or `png`, undated so that reruns give the same bytes."""
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}[kind]
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata, dpi=150)
    figure.set_layout_engine("none")  # laid out once; further formats reuse that
    return buffer.getvalue()
