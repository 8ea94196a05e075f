"""What the edits of one task gave, item by item. Importing this loads no torch."""

import io
from typing import NamedTuple

import numpy as np

from syntaxlens.core.arrays import Array


class Protocol(NamedTuple):
    methods: tuple[str, ...]
    layers: tuple[int, ...]
    steps: int
    seed: int
    masked: bool


class Measured(NamedTuple):
    """Each array has a row for each tested item, and NaN where an item has no such site."""

    preferred: Array
    """The share of the item's bases for which the unedited model makes the distinction."""
    whole: Array
    """The effect of running the whole source context."""
    effects: Array
    """(items, methods, layers, regions)."""
    controls: Array
    readable: Array
    """(items, layers, regions): the held-out probe's accuracy on the item's two versions."""
    lengths_differ: Array

    def to_bytes(self) -> bytes:
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **self._asdict())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, entry: bytes) -> "Measured":
        with np.load(io.BytesIO(entry), allow_pickle=False) as arrays:
            return cls(**arrays)
