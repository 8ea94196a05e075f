"""Matplotlib's settings for our figures, which hold only while one is made or drawn."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_drawing = threading.RLock()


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
    import matplotlib as mpl  # slow to import, and many runs draw nothing

    # Both settings are global, so threads must not restore them out of turn.
    with _drawing, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
