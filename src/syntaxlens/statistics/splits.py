"""Which sentences a probe may learn from, for those that it is to predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntaxlens.core.arrays import Array


@dataclass(frozen=True)
class Splits:
    """One probe predicts a block: a fold or, with participants, where two folds cross."""

    folds: Array
    duplicates: Array
    """Equal for sentences with the same tokens."""
    participant_folds: Array | None = None

    @cached_property
    def _both(self) -> Array:
        second = self.folds if self.participant_folds is None else self.participant_folds
        return np.column_stack([self.folds, second])

    @cached_property
    def _corners(self) -> tuple[Array, Array]:
        return np.unique(self._both, axis=0, return_inverse=True)

    @property
    def blocks(self) -> Array:
        """Each sentence's block."""
        return self._corners[1].ravel()

    def __len__(self) -> int:
        return len(self._corners[0])

    def _apart(self, *blocks: int) -> tuple[Array, Array]:
        """The rows that share no fold with the blocks, and which rows copy a sentence in them."""
        corners = self._corners[0][list(blocks)]
        shared = np.array([np.isin(self._both[:, side], corners[:, side]) for side in (0, 1)])
        return np.asarray(~shared.any(axis=0)), np.isin(
            self.duplicates, self.duplicates[shared.all(axis=0)]
        )

    def _training(self, *blocks: int) -> Array:
        apart, copies = self._apart(*blocks)
        return apart & ~copies

    @cached_property
    def training(self) -> list[Array]:
        """For each block, the rows to learn from."""
        return [self._training(block) for block in range(len(self))]

    @cached_property
    def left_out(self) -> list[int]:
        """For each block, how many rows were kept from training as copies of its sentences."""
        return [int(np.all(self._apart(block), axis=0).sum()) for block in range(len(self))]

    @cached_property
    def inner(self) -> tuple[list[Array], Array]:
        """Training rows that avoid two blocks, and for each (outer, inner) pair which those are."""
        corners, places = self._corners[0], dict[bytes, int]()
        training, place = list[Array](), np.zeros((len(self), len(self)), np.intp)
        for pair in np.argwhere((corners[:, None] != corners).all(axis=2)):
            if (key := np.sort(corners[pair], axis=0).tobytes()) not in places:
                places[key] = len(training)
                training.append(self._training(*pair))
            place[*pair] = places[key]
        return training, place
