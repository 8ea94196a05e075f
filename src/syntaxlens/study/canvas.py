"""A Matplotlib figure that keeps our style wherever it is drawn, and shows itself in a notebook."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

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
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "syntaxlens",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Our settings, which hold only while one of our figures is made or drawn."""
    # Both settings are global, so threads must not restore them out of turn.
    with _drawing, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def _without_layout_tables() -> Iterator[None]:
    """A PDF's letters are placed already, so the font needs no rules for that: half of the time."""
    from fontTools.subset import Options

    # Matplotlib has no setting for it. If this list goes, PDFs only take longer.
    dropped = getattr(Options, "_drop_tables_default", [])
    before = dropped.copy()
    dropped += ["GDEF", "GPOS", "GSUB", "MATH", "kern"]
    try:
        yield
    finally:
        dropped[:] = before


class StyledFigure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def lay_out(self) -> None:
        """Once and for all. Saving would first draw everything, to do this."""
        with styled():
            if engine := self.get_layout_engine():
                engine.execute(self)
                self.set_layout_engine(None)

    def rendered(self, kind: str) -> bytes:
        """As `svg`, `pdf` or `png`, undated so that reruns give the same bytes."""
        metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}[kind]
        buffer = io.BytesIO()
        self.lay_out()
        with styled(), _without_layout_tables():
            self.savefig(buffer, format=kind, metadata=metadata, dpi=150)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        """Without pyplot, nothing else tells a notebook how."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
