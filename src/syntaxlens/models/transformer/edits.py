"""Edits of some texts' states, and what is read after them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from syntaxlens.core.arrays import Array

NODES_IN_A_TREE = 320  # attention grows with its square
TOKENS_IN_A_PASS = 2048


class Text(NamedTuple):
    tokens: tuple[int, ...]
    reads: tuple[tuple[int, int], ...]
    """Each log-probability that is wanted: its position, and its token."""


@dataclass(frozen=True)
class Edits:
    """A slot is one edit of each text, made alone."""

    texts: Sequence[Text]
    layers: Array
    """(slots,), in rising order."""
    positions: Array
    """(texts, slots); −1 where a text has no such edit."""
    states: Callable[[Array, Array], Tensor]
    """From some texts and some slots to the states to put there: (texts, slots, width)."""
    wanted: Array | None = None
    """(texts, slots, reads): whether each read is needed. By default all are."""

    def reads(self, text: int, slot: int) -> Iterator[tuple[int, int, int]]:
        """The number, position and token of each read that is needed after an edit."""
        for read, (at, token) in enumerate(self.texts[text].reads):
            if self.wanted is None or self.wanted[text, slot, read]:
                yield read, at, token


class Reads(NamedTuple):
    """One entry for each text, slot and read."""

    text: Array
    slot: Array
    read: Array
    log_probability: Tensor
