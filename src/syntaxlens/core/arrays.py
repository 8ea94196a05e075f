"""The array type, and what every layer does with rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TIE = 1e-4
"""Bits. A smaller difference is float32 rounding, and must not decide an item."""
_BLOCK_BYTES = 2**23


def unit_rows(vectors: Array) -> Array:
    """Scale rows to unit length. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=np.float64))[..., None]
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(vectors.dtype, copy=False)


def row_blocks(array: Array) -> Iterator[Array]:
    step = max(_BLOCK_BYTES // max(array[:1].nbytes, 1), 1)
    return (array[start : start + step] for start in range(0, len(array), step))
