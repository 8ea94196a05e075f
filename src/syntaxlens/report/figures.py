"""What all figures share: the style, and their export."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import PathLike, atomic_file
from syntaxlens.core.progress import note

# Okabe & Ito's palette, which stays distinct under colour blindness; shapes repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P")
WIDTH = 9.0
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a label is a dollar sign
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "syntaxlens",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def clipped(label: str, width: int = 36) -> str:
    label = "".join(character if character.isprintable() else "\ufffd" for character in label)
    return label if len(label) <= width else f"{label[: width // 2 - 1]}…{label[-width // 2 :]}"


def panels(
    count: int, height: float, *, across: int = 3, **sharing: Any
) -> tuple[Figure, list[Any]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, rows * height + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    for last_in_column in axes[count - columns : count]:  # shared axes number only the bottom row
        last_in_column.tick_params(labelbottom=True)
    return figure, axes[:count]


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    # A leading space keeps Matplotlib from hiding a label that starts with an underscore.
    labels = [" " + clipped(label) for label in handles]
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
    axes.set_xticks(range(len(columns)), [clipped(name, 44) for name in columns])
    axes.set_yticks(range(len(rows)), [clipped(name, 44) for name in rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if numbers else ():
        if not np.isnan(value):
            colour = "black" if value > limits[0] + 0.55 * (limits[1] - limits[0]) else "white"
            axes.text(
                column,
                row,
                f"{value:z.2f}",
                ha="center",
                va="center",
                color=colour,
                in_layout=False,
            )
    return image


def export(figure: Figure, kind: str) -> bytes:
    """The figure as `svg`, `pdf` or `png`, undated so that reruns give the same bytes."""
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}[kind]
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=kind, metadata=metadata, dpi=150)
    figure.set_layout_engine("none")  # laid out once; further formats reuse that
    return buffer.getvalue()


def figure_format(path: PathLike) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in ("svg", "pdf", "png"):
        raise SyntaxLensError(f"{path}: a figure's name must end in .svg, .pdf or .png.")
    return kind


def save_figure(figure: Figure, path: PathLike) -> None:
    content = export(figure, figure_format(path))
    with atomic_file(path) as scratch:
        scratch.write_bytes(content)
    note(f"Wrote {path}.")
