"""A target after its own prime, but attending to the other prime in chosen blocks.

One row holds both primes and a copy of the target for each choice. Each block has its own mask.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from syntaxlens.core import SentenceError, SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.progress import progress
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.transformer.architectures import local_windows
from syntaxlens.models.transformer.devices import as_a_trial
from syntaxlens.models.transformer.editable import Editable
from syntaxlens.models.transformer.forward import tried_once
from syntaxlens.models.transformer.head import head_of
from syntaxlens.models.transformer.predictions import causal_start, tree_capacity
from syntaxlens.models.transformer.runtime import Transformer, run_batches
from syntaxlens.models.transformer.tokens import align

_NODES_IN_A_ROW, _ROWS_IN_A_BATCH = 256, 4


class _Trial(NamedTuple):
    own: list[int]
    other: list[int]
    """The two primes, each with the start token."""
    target: list[int]
    crossed: Array
    """(copies, blocks): where each copy of the target attends to the other prime."""


def falls_by_layer(
    transformer: Transformer,
    texts: Sequence[tuple[Sentence, Sentence]],
    layers: Sequence[int],
    scheduler: Scheduler,
) -> Array:
    """The fall in ln P(target) after its first token: a column for each block, and one for all.

    Each of `texts` is a target after its own prime and after the other, as two regions.
    """
    transformer.require_head()
    with transformer.editing() as loaded:
        start, name, depth = causal_start(loaded), loaded.name, len(loaded.blocks)
        if not (depth and tree_capacity(loaded) and _takes_masks_by_block(loaded)):
            raise SyntaxLensError(
                f"The attention of {name} cannot be redirected block by block. Use another model, "
                "or leave out --by layer."
            )
        singly = np.eye(depth, dtype=bool)[np.array(layers) - 1]
        crossed = np.vstack([singly, [True] * depth, [False] * depth])
        trials = list(_trials(loaded, texts, start, crossed))
    batches = [trials[at : at + _ROWS_IN_A_BATCH] for at in range(0, len(trials), _ROWS_IN_A_BATCH)]
    tasks = ((batch,) for batch in batches)
    results = run_batches(_log_probabilities, transformer, tasks, len(batches), scheduler)
    found = []
    with progress(f"Priming {name} by layer", len(texts) * len(crossed), "targets") as advance:
        for values in results:
            found.append(values)
            advance(len(values))
    values = np.concatenate(found).reshape(len(texts), len(crossed))
    return values[:, -1:] - values[:, :-1]


def _trials(
    loaded: Editable, texts: Sequence[tuple[Sentence, Sentence]], start: list[int], crossed: Array
) -> Iterator[_Trial]:
    """Each text's copies, in as many rows as it takes to hold them."""
    most = min([loaded.window, *local_windows(loaded.model)])
    for index, both in enumerate(texts):
        parts = []
        for text, tokens in zip(both, align(loaded, both, special_tokens=False), strict=True):
            cut = int((tokens.owners < text.word_regions.count(0)).sum())
            parts.append(([*start, *tokens.ids[:cut]], tokens.ids[cut:]))
        (own, target), (other, _) = parts
        if len(target) < 2:
            cause = "the target is a single token, and only later ones can be measured."
            raise SentenceError(index, f"{cause} Lengthen it.")
        if (needed := len(own) + len(other) + len(target)) > most:
            raise SentenceError(
                index,
                f"both primes and a target are {needed:,} tokens long, and {loaded.name} takes "
                f"{most:,}. Shorten them.",
            )
        step = max((min(most, _NODES_IN_A_ROW) - len(own) - len(other)) // (len(target) - 1), 1)
        for part in np.array_split(crossed, -(-len(crossed) // step)):
            yield _Trial(own, other, target, part)


def _log_probabilities(loaded: Editable, trials: list[_Trial]) -> Array:
    """ln P(target) after its first token, for each trial's copies in turn."""
    inputs = loaded.padded([[*t.own, *t.other, *t.target[:-1] * len(t.crossed)] for t in trials])
    width = inputs["input_ids"].shape[1]
    only_itself = np.tile(np.eye(width, dtype=bool), (len(trials), 1, 1))
    sees = np.stack([only_itself] * len(loaded.blocks))
    positions, reads, copies = np.zeros((len(trials), width), int), list[Any](), 0
    for row, (own, other, target, crossed) in enumerate(trials):
        edges = np.cumsum([0, len(own), len(other), *[len(target) - 1] * len(crossed)])
        parts = [slice(*pair) for pair in pairwise(edges)]
        for number, part in enumerate(parts):
            size = part.stop - part.start
            sees[:, row, part, part] = np.tri(size, dtype=bool)
            positions[row, part] = np.arange(size) + (len(own) if number > 1 else 0)
        for part, blocks in zip(parts[2:], crossed, strict=True):
            sees[~blocks, row, part, parts[0]] = sees[blocks, row, part, parts[1]] = True
            reads += [(copies, row, part.start + at, token) for at, token in enumerate(target[1:])]
            copies += 1
    inputs["position_ids"] = torch.from_numpy(positions).to(loaded.device)
    inputs["attention_mask"] = loaded.attention_mask(only_itself)
    with ExitStack() as stack:
        for block, visible in zip(loaded.blocks, sees, strict=True):
            hook = partial(_with_mask, loaded.attention_mask(visible))
            stack.enter_context(block.register_forward_pre_hook(hook, with_kwargs=True))
        final = loaded.forward(inputs, head_of(loaded).reads)
    asked = np.array(reads)
    return np.bincount(asked[:, 0], head_of(loaded).read_from_pass(final, asked[:, 1:]))


def _with_mask(mask: torch.Tensor, _: Any, arguments: Any, keywords: Any) -> Any:
    """A hook that gives a block `mask` in place of the model's own."""

    def replaced(value: Any) -> Any:
        return mask if isinstance(value, torch.Tensor) and value.shape == mask.shape else value

    return tuple(map(replaced, arguments)), {key: replaced(keywords[key]) for key in keywords}


@tried_once
def _takes_masks_by_block(loaded: Editable) -> bool:
    """Between primes of one length, crossing every block is the same as exchanging them."""
    primes, target, head = ([5, 6, 7], [5, 9, 8]), [10, 11, 12], head_of(loaded)
    crossed = np.array([[False], [True]]).repeat(len(loaded.blocks), axis=1)
    with as_a_trial():
        found = _log_probabilities(loaded, [_Trial(*primes, target, crossed)])
        inputs = loaded.padded([[*prime, *target[:-1]] for prime in primes])
        states = loaded.forward(inputs, head.reads)[:, -2:].flatten(0, 1)
        bits = head.read(states, torch.arange(4), torch.tensor(2 * target[1:]))[0, :, 0]
        return np.allclose(found, -np.log(2) * bits.view(2, 2).sum(1).numpy(), 1e-4, 2e-3)
    return False
