"""What is read at each scored position: from which layers, and whether more than the surprisal."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.protocols import Detail
from syntaxlens.models.transformer.forward import TRIAL_FAULTS, Loaded
from syntaxlens.models.transformer.head import head_of, head_states
from syntaxlens.models.transformer.rows import Row
from syntaxlens.models.transformer.runtime import once_per_model

COLUMNS = 5


def read_in_detail(
    loaded: Loaded,
    rows: Sequence[Row],
    reads: Array,
    detail: Detail,
    sets: Tensor | None = None,
) -> Array:
    """For each (row, place, token) and layer: its bits, those of two sets, entropy and rank."""
    nodes, positions = np.unique(reads[:, :2], axis=0, return_inverse=True)
    asked = torch.from_numpy(positions.ravel()), torch.from_numpy(reads[:, 2].copy())
    head, (row, place) = head_of(loaded), torch.from_numpy(nodes).T
    found = np.full((len(reads), len(detail.layers) or 1, COLUMNS), np.nan)
    layers = (
        _through_the_head(loaded, rows, row, place, detail.layers)
        if detail.layers
        else [head_states(loaded, rows, row, place)]
    )
    for index, states in enumerate(layers):
        found[:, index, 0], set_bits = (part.numpy() for part in head.read(states, *asked, sets))
        if sets is not None:
            found[:, index, 1:3] = set_bits[positions.ravel()]
        if detail.uncertainty:
            found[:, index, 3:] = head.uncertainty(states, *asked).numpy()
    return found


def _through_the_head(
    loaded: Loaded, rows: Sequence[Row], row: Tensor, place: Tensor, layers: Sequence[int]
) -> Iterator[Tensor]:
    """Each layer's states, treated as if they were the last block's output."""
    together = head_of(loaded).reads == "final" and _takes_more_rows(loaded)
    for part in [layers] if together else [[layer] for layer in layers]:
        states = _in_place_of_the_last(loaded, rows, part)
        yield from (layer[row, place].float() for layer in states.split(len(rows)))


def _in_place_of_the_last(loaded: Loaded, rows: Sequence[Row], layers: Sequence[int]) -> Tensor:
    kept: dict[int, Tensor] = {}
    last, field = len(loaded.blocks), head_of(loaded).reads

    def keep(layer: int, states: Tensor) -> Tensor:
        kept[layer] = states
        return torch.cat([kept[layer] for layer in layers]) if layer == last else states

    edits = {layer: partial(keep, layer) for layer in (*layers, last)}
    return getattr(loaded.forward(loaded.inputs(rows), field, edits=edits), field)


@once_per_model
def _takes_more_rows(loaded: Loaded) -> bool:
    """Whether what follows the last block takes all the layers at once."""
    rows, layers = [Row([5, 6, 7]), Row([8, 9, 10])], [0, len(loaded.blocks)]
    try:
        apart = torch.cat([_in_place_of_the_last(loaded, rows, [layer]) for layer in layers])
    except TRIAL_FAULTS as error:
        raise SyntaxLensError(
            f"The blocks of {loaded.name} cannot be read one by one. Leave out --layers."
        ) from error
    try:
        together = _in_place_of_the_last(loaded, rows, layers)
        return bool((together - apart).norm() <= loaded.tolerance * apart.norm())
    except TRIAL_FAULTS:
        return False
