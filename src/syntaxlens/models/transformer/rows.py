"""What goes through a transformer at once: rows of tokens, each a text or a tree of texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from syntaxlens.core.arrays import Array


class Row(NamedTuple):
    tokens: Sequence[int]
    parents: Sequence[int] | None = None
    """In a tree, the token before each, or −1. A parent precedes its children."""

    @property
    def branches(self) -> bool:
        chain = range(-1, len(self.tokens) - 1)
        return self.parents is not None and list(self.parents) != list(chain)

    def ancestry(self, width: int = 0) -> Array:
        """Whether each token sees each other one: itself and its ancestors. Padding sees itself."""
        sees = np.eye(max(width, len(self.tokens)), dtype=bool)
        for node, parent in enumerate(self.parents or range(-1, len(self.tokens) - 1)):
            if parent >= 0:
                sees[node] |= sees[parent]
        return sees
