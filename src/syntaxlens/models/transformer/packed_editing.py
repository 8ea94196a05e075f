"""Edits in our own pass of a causal model: each is a branch of a tree, and nothing is padded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core.arrays import Array
from syntaxlens.models.transformer.edits import NODES_IN_A_TREE, TOKENS_IN_A_PASS, Edits, Reads
from syntaxlens.models.transformer.forward import Row, plan_batches
from syntaxlens.models.transformer.head import head_of
from syntaxlens.models.transformer.packed import Copies, Packed, starts_of


def read_after_edits(loaded: Packed, edits: Edits, normalised: bool) -> Iterator[Reads]:
    trees = list(_trees(edits))
    passes = plan_batches([len(tree.places) for tree in trees], TOKENS_IN_A_PASS, packs=True)
    loaded.expect(len(passes))
    for chosen in passes:
        yield _run(loaded, edits, [trees[at] for at in chosen], normalised)


class _Tree(NamedTuple):
    """A text, and a branch for each of some slots, from the edited position on."""

    row: Row
    text: int
    slots: Array
    places: Array
    """Each node's position in the text."""
    edges: Array
    """Where each branch begins, and the last one ends."""


def _trees(edits: Edits) -> Iterator[_Tree]:
    for text, (tokens, _) in enumerate(edits.texts):
        present = np.flatnonzero(edits.positions[text] >= 0)
        nodes = np.cumsum(len(tokens) - edits.positions[text, present])
        shares = nodes // max(NODES_IN_A_TREE - len(tokens), 2 * len(tokens))
        for slots in (present[shares == share] for share in np.unique(shares)):
            starts = edits.positions[text, slots]
            places = np.concatenate([np.arange(start, len(tokens)) for start in (0, *starts)])
            edges = np.cumsum([len(tokens), *(len(tokens) - starts)])
            parents = np.arange(len(places)) - 1
            parents[edges[:-1]] = starts - 1
            row = Row(np.take(tokens, places).tolist(), parents.tolist())
            yield _Tree(row, text, slots, places, edges)


def _run(loaded: Packed, edits: Edits, trees: list[_Tree], normalised: bool) -> Reads:
    rows = [tree.row for tree in trees]
    origins, layers, edited, new, found = [], [], [], [], []
    for start, (_, text, slots, places, edges) in zip(starts_of(rows), trees, strict=True):
        origins.append(start + places)
        layers.append(np.repeat([0, *edits.layers[slots]], np.diff(edges, prepend=0)))
        edited.append(start + edges[:-1])
        new.append(edits.states(np.array([text]), slots)[0])
        for slot, shift in zip(slots, edited[-1] - edits.positions[text, slots], strict=True):
            for read, at, token in edits.reads(text, slot):
                found.append((text, slot, read, at + shift, token))
    texts, slots, reads, nodes, tokens = np.array(found).T
    nodes, places = np.unique(nodes, return_inverse=True)
    copies = Copies(_joined(origins), _joined(layers))
    final = loaded.final_after_edits(
        rows, copies, _joined(edited), torch.cat(new), _joined([nodes])
    )
    where = np.column_stack([np.zeros_like(places), places, tokens])
    return Reads(
        texts, slots, reads, head_of(loaded).read_from_pass(final[None], where, normalised)
    )


def _joined(parts: list[Array]) -> Tensor:
    return torch.from_numpy(np.concatenate(parts))
