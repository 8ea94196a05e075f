"""Many edits of a text's states in one pass.

An edit changes only later blocks, so its copy of the text joins the batch after its own block. In
a causal model it changes only later tokens, so the copy is a branch of a prefix tree. A model that
cannot run so has a whole row for each edit instead.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.transformer import packed_editing
from syntaxlens.models.transformer.architectures import local_windows, measure_of
from syntaxlens.models.transformer.devices import as_a_trial
from syntaxlens.models.transformer.editable import Editable
from syntaxlens.models.transformer.edits import (
    NODES_IN_A_TREE,
    TOKENS_IN_A_PASS,
    Edits,
    Reads,
    Text,
)
from syntaxlens.models.transformer.forward import (
    Loaded,
    Row,
    batches_of_trees,
    tried_once,
)
from syntaxlens.models.transformer.head import head_of
from syntaxlens.models.transformer.packed import Packed, starts_of
from syntaxlens.models.transformer.predictions import tree_capacity
from syntaxlens.models.transformer.runtime import batching_of

Layout = Literal["branches", "joining rows", "whole rows"]


def read_plainly(
    loaded: Loaded,
    texts: Sequence[Text],
    positions: Array,
    layers: Sequence[int],
    normalised: bool,
    layout: Layout = "whole rows",
) -> tuple[list[Array], Tensor]:
    """Each text's log-probabilities, and its states as (texts, layers, positions, width)."""
    head, found, states = head_of(loaded), dict[int, Array](), dict[int, Tensor]()
    capacity = tree_capacity(loaded) if layout == "branches" else 0
    for trees in batches_of_trees([text.tokens for text in texts], capacity, batching_of(loaded)):
        rows = [tree.row for tree in trees]
        width = max(len(row.tokens) for row in rows)
        starts = starts_of(rows) if isinstance(loaded, Packed) else width * np.arange(len(rows))
        paths = {
            at: start + np.array(path)
            for start, tree in zip(starts, trees, strict=True)
            for at, path in tree.paths
        }
        nodes = np.array([path[np.maximum(positions[at], 0)] for at, path in paths.items()])
        final, kept = _plain_pass(loaded, rows, layers, nodes)
        reads = [(0, paths[at][place], token) for at in paths for place, token in texts[at].reads]
        values = head.read_from_pass(final[None], np.array(reads), normalised).cpu().numpy()
        edges = np.cumsum([len(texts[at].reads) for at in paths])[:-1]
        found.update(zip(paths, np.split(values, edges), strict=True))
        states.update(zip(paths, torch.stack(kept, dim=1), strict=True))
    return [found[at] for at in sorted(found)], torch.stack([states[at] for at in sorted(states)])


def _plain_pass(
    loaded: Loaded, rows: list[Row], layers: Sequence[int], nodes: Array
) -> tuple[Tensor, list[Tensor]]:
    """What the head reads at every token, with the rows end to end, and the layers at `nodes`."""
    kept = []
    if isinstance(loaded, Packed):
        for layer, states in enumerate(loaded.each_layer(rows)):
            if layer in layers:
                kept.append(states[nodes])
        return loaded.parts.finish(states), kept
    assert isinstance(loaded, Editable)
    inputs = loaded.inputs(rows)

    def keep(states: Tensor) -> Tensor:
        if states.shape[:-1] != inputs["input_ids"].shape:
            raise ValueError("the block does not give a state for each token")
        kept.append(states.flatten(0, 1)[nodes])
        return states

    final = loaded.forward(inputs, head_of(loaded).reads, edits=dict.fromkeys(layers, keep))
    return final.flatten(0, 1), kept


def read_after_edits(
    loaded: Loaded, edits: Edits, *, normalised: bool = True, gradients: bool = False
) -> Iterator[Reads]:
    """A pass at a time, so that memory is bounded. Our own is causal, and has no gradients."""
    if isinstance(loaded, Packed):
        yield from packed_editing.read_after_edits(loaded, edits, normalised)
        return
    assert isinstance(loaded, Editable)
    layout, longest = layout_of(loaded), max(len(text.tokens) for text in edits.texts)
    if layout == "branches" and 2 * longest + 1 > _tree_size(loaded):
        layout = "joining rows" if _works(loaded, "joining rows") else "whole rows"
    for texts, slots in _passes(loaded, edits, layout):
        yield _run(loaded, edits, texts, slots, layout, normalised, gradients)


def _tree_size(loaded: Editable) -> int:
    return min(NODES_IN_A_TREE, loaded.window, *local_windows(loaded.model))


def _passes(loaded: Editable, edits: Edits, layout: Layout) -> Iterator[tuple[Array, Array]]:
    """The texts and the slots of each pass, within its budget of tokens."""
    lengths, batching = np.array([len(text.tokens) for text in edits.texts]), batching_of(loaded)
    order, nodes = np.argsort(lengths, kind="stable"), NODES_IN_A_TREE
    if layout == "branches":  # small trees leave room for more texts
        copied = np.where(edits.positions >= 0, lengths[:, None] - edits.positions, 0)
        nodes = min(nodes, lengths.max() + copied.max(axis=0).sum() + 1)
    most = TOKENS_IN_A_PASS // nodes
    for _, run in groupby(order, lambda at: batching.pads or lengths[at]):
        alike = np.array(list(run))
        for texts in np.array_split(alike, -(-len(alike) // (most if batching.tokens else 1))):
            positions, width = edits.positions[texts], lengths[texts].max()
            room = min(TOKENS_IN_A_PASS, 2 * batching.tokens) // len(texts) - width
            costs = np.full(positions.shape[1], width)
            if layout == "branches":
                room = _tree_size(loaded) - width - 1
                costs = np.where(positions >= 0, lengths[texts, None] - positions, 0).max(axis=0)
            slots, used = list[int](), 0
            for slot in np.flatnonzero((positions >= 0).any(axis=0)):
                if slots and used + costs[slot] > room:
                    yield texts, np.array(slots)
                    slots, used = [], 0
                slots.append(int(slot))
                used += costs[slot]
            if slots:
                yield texts, np.array(slots)


def _run(
    loaded: Editable,
    edits: Edits,
    texts: Array,
    slots: Array,
    layout: Layout,
    normalised: bool = True,
    gradients: bool = False,
) -> Reads:
    """One pass, which makes the given slots' edits in the given texts."""
    rows, positions = [edits.texts[at].tokens for at in texts], edits.positions[texts][:, slots]
    grows, layers, head = layout != "whole rows", edits.layers[slots], head_of(loaded)
    if layout == "branches":
        plan = _as_branches(loaded, rows, positions)
    else:
        plan = _as_rows(loaded, rows, len(slots), joining=grows)
    with torch.set_grad_enabled(gradients):
        new_states = edits.states(texts, slots)

    def edit(layer: int, states: Tensor) -> Tensor:
        here = np.flatnonzero(layers == layer)
        if grows:
            joining = range(plan.edges[here[0]], plan.edges[here[-1] + 1])
            origins = torch.from_numpy(plan.origins.take(joining, axis=plan.axis + 1))
            states = torch.cat([states, states[*origins]], dim=plan.axis)
        text, slot = np.nonzero((positions >= 0) & (layers == layer))
        where = plan.row[text, slot], (positions + plan.shift)[text, slot]
        return states.index_put(tuple(map(torch.from_numpy, where)), new_states[text, slot])

    with ExitStack() as stack:
        for number, block in enumerate(loaded.blocks if grows else (), 1):
            size = int(plan.edges[np.searchsorted(layers, number)])
            narrow = partial(_narrow_arguments, plan.axis, int(plan.edges[-1]), size)
            stack.enter_context(block.register_forward_pre_hook(narrow, with_kwargs=True))
        hooks = {layer: partial(edit, layer) for layer in set(layers.tolist())}
        final = loaded.forward(plan.inputs, head.reads, edits=hooks, gradients=gradients)
    found = np.array(
        [
            (text, slot, *read)
            for text, slot in np.argwhere(positions >= 0).tolist()
            for read in edits.reads(texts[text], slots[slot])
        ]
    )
    text, slot, read, at, token = found.T
    where = np.column_stack([plan.row[text, slot], at + plan.shift[text, slot], token])
    with torch.set_grad_enabled(gradients):
        values = head.read_from_pass(final, where, normalised)
    return Reads(texts[text], slots[slot], read, values)


@tried_once
def layout_of(loaded: Loaded) -> Layout:
    """The fastest way that gives what whole rows do, once those have passed their own check."""
    if not isinstance(loaded, Editable):
        return "branches"
    if not (loaded.blocks and _works(loaded, "whole rows")):
        raise SyntaxLensError(
            f"The blocks of {loaded.name} cannot be edited: putting a state back in its place "
            "fails, or changes the output. Use another model."
        )
    is_causal = measure_of(loaded.model.config.to_dict()) == "causal"
    if is_causal and tree_capacity(loaded) and _works(loaded, "branches"):
        return "branches"
    return "joining rows" if _works(loaded, "joining rows") else "whole rows"


@tried_once
def _works(loaded: Editable, layout: Layout) -> bool:
    with as_a_trial():
        return _passes_trial(loaded, layout)
    return False


def _passes_trial(loaded: Editable, layout: Layout) -> bool:
    """Whole rows must leave a text as it is when its states are put back. The rest must match."""
    batching, depth = batching_of(loaded), len(loaded.blocks)
    texts = [Text((5, 6, 7, 8, 9), ((3, 6), (4, 7))), Text((9, 7, 5, 6), ((3, 8),))]
    texts, layers = texts[: 1 + batching.pads], sorted({1, max(depth - 1, 1), depth})
    positions = np.array([[1, 3], [2, 3]])[: len(texts)]
    plain, states = read_plainly(loaded, texts, positions, layers, normalised=True)

    def run(layout: Layout, new: Tensor) -> Array:
        slots = np.repeat(layers, 2), np.tile(positions, len(layers))
        edits = Edits(texts, *slots, lambda texts, slots: new.flatten(1, 2)[texts][:, slots])
        passes = [_run(loaded, edits, *chosen, layout) for chosen in _passes(loaded, edits, layout)]
        parts = [np.column_stack([*reads[:3], reads.log_probability.cpu()]) for reads in passes]
        return np.unique(np.concatenate(parts), axis=0)

    close = partial(np.allclose, rtol=1e-4, atol=2e-3)
    changed = run("whole rows", states.flip(2))
    if layout != "whole rows":
        return bool(batching.tokens) and close(run(layout, states.flip(2)), changed)
    unchanged = run(layout, states)
    expected = [plain[int(text)][int(read)] for text, _, read, _ in unchanged]
    return close(unchanged[:, 3], expected) and not np.array_equal(changed, unchanged)


class _Plan(NamedTuple):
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


def _as_branches(loaded: Editable, rows: list[tuple[int, ...]], positions: Array) -> _Plan:
    """Each text as a tree, with a branch that starts at each edit's position."""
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
    in_own_branch = (branch[:, None] == branch) & (nodes[:, None] >= nodes)
    sees = in_own_branch | (nodes < trunk_until[:, :, None])
    place = np.minimum(place, lengths - 1)  # what lies past a text's end is never read or seen
    padded = loaded.padded(rows)["input_ids"]
    inputs = {
        "input_ids": padded.gather(1, torch.from_numpy(place).to(loaded.device)),
        "position_ids": torch.from_numpy(place).to(loaded.device),
        "attention_mask": loaded.attention_mask(sees),
    }
    row = np.arange(len(rows))[:, None]
    origins = np.array(np.broadcast_arrays(row, place))
    return _Plan(inputs, 1, origins, edges, np.broadcast_to(row, shift.shape), shift)


def _as_rows(loaded: Editable, rows: list[tuple[int, ...]], slots: int, *, joining: bool) -> _Plan:
    """A copy of each text for each slot; if those are `joining`, after the unedited texts."""
    count, width = len(rows), max(map(len, rows))
    # As above, the number of rows has to be odd, and also other than that of the tokens.
    sizes = (size for size in range(count, count + 4) if (size + count * slots) % 2)
    trunk = next(size for size in sizes if size + count * slots != width) if joining else 0
    text = np.append(np.arange(trunk) % count, np.tile(np.arange(count), slots))
    edges = trunk + count * np.arange(slots + 1)
    origins = np.array(np.broadcast_arrays(text[:, None], np.arange(width)))
    row = edges[:-1] + np.arange(count)[:, None]
    return _Plan(loaded.padded([rows[at] for at in text]), 0, origins, edges, row, 0 * row)


def _narrow_arguments(axis: int, whole: int, size: int, _: Any, *given: Any) -> Any:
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
