"""A figure that keeps its style wherever it is drawn, and shows itself in a notebook."""

import io
from typing import Any

from matplotlib.figure import Figure

from syntaxlens.report.appearance import styled


class StyledFigure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """Without pyplot, nothing else tells a notebook how."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
