"""Batches that grow between blocks, as edited copies of their texts join them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core.arrays import Array
from syntaxlens.models.transformer.forward import Loaded


class Plan(NamedTuple):
    """Where everything lies in the inputs. The batch grows along `axis`."""

    inputs: dict[str, Tensor]
    axis: int
    origins: Array
    """(2, rows, tokens): the unedited state that each state starts as."""
    edges: Array
    """Where each slot begins along the axis, and the last one ends."""
    row: Array
    shift: Array
    """(texts, slots): an edit's row, and what to add to a position in its text."""


def as_branches(loaded: Loaded, rows: list[tuple[int, ...]], positions: Array) -> Plan:
    lengths = np.array(list(map(len, rows)))[:, None]
    widths = np.where(positions >= 0, lengths - positions, 1).max(axis=0)
    # An odd size tells the tokens' axis from all others, in whatever a block is given.
    edges = np.cumsum([lengths.max() + (lengths.max() + widths.sum() + 1) % 2, *widths])
    starts = np.where(positions >= 0, positions, lengths - 1)
    shift = edges[:-1] - starts
    branch = np.repeat(np.arange(len(edges)), np.diff(edges, prepend=0))
    place = np.arange(edges[-1]) - np.pad(shift, ((0, 0), (1, 0)))[:, branch]
    trunk_until = np.pad(starts, ((0, 0), (1, 0)))[:, branch]
    nodes = np.arange(edges[-1])
    sees = ((branch[:, None] == branch) & (nodes[:, None] >= nodes)) | (
        nodes < trunk_until[:, :, None]
    )
    place = np.minimum(place, lengths - 1)  # what lies past a text's end is never read or seen
    padded = loaded.padded(rows)["input_ids"]
    inputs = {
        "input_ids": padded.gather(1, torch.from_numpy(place).to(loaded.device)),
        "position_ids": torch.from_numpy(place).to(loaded.device),
        "attention_mask": loaded.attention_mask(sees),
    }
    row = np.arange(len(rows))[:, None]
    origins = np.array(np.broadcast_arrays(row, place))
    return Plan(inputs, 1, origins, edges, np.broadcast_to(row, shift.shape), shift)


def as_rows(loaded: Loaded, rows: list[tuple[int, ...]], slots: int, *, joining: bool) -> Plan:
    count, width = len(rows), max(map(len, rows))
    # As above, the number of rows has to be odd, and also other than that of the tokens.
    sizes = (size for size in range(count, count + 4) if (size + count * slots) % 2)
    trunk = next(size for size in sizes if size + count * slots != width) if joining else 0
    text = np.append(np.arange(trunk) % count, np.tile(np.arange(count), slots))
    edges = trunk + count * np.arange(slots + 1)
    origins = np.array(np.broadcast_arrays(text[:, None], np.arange(width)))
    row = edges[:-1] + np.arange(count)[:, None]
    return Plan(loaded.padded([rows[at] for at in text]), 0, origins, edges, row, 0 * row)


def narrow_arguments(axis: int, whole: int, size: int, _: Any, *given: Any) -> Any:
    """Cut a block's states, mask and positions down to the part of the batch that has joined."""

    def narrowed(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(narrowed, value))
        if type(value) is dict:
            return {name: narrowed(part) for name, part in value.items()}
        if isinstance(value, Tensor):
            for dimension in range(value.ndim if axis else min(value.ndim, 1)):
                if value.shape[dimension] == whole and (axis == 0 or dimension or value.ndim == 1):
                    value = value.narrow(dimension, 0, size)
        return value

    return narrowed(given)
