"""Surprisal from a left-to-right transformer.

Sentences are merged into prefix trees, and each tree runs as one row in which a token attends
only to its ancestors. A shared prefix is thus computed once, and there is almost no padding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.models.protocols import Wanted, WordScores
from syntaxlens.models.transformer.alignment import Aligned, align, comment_on_tokens
from syntaxlens.models.transformer.architectures import local_windows, start_tokens, word_openers
from syntaxlens.models.transformer.batching import Batching, batching_of, plan_batches, run_batches
from syntaxlens.models.transformer.forward import TRIAL_FAULTS, Loaded
from syntaxlens.models.transformer.head import head_of, head_states
from syntaxlens.models.transformer.runtime import Transformer, once_per_model
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.stimuli.sentence import Sentence

_NODES_IN_A_TREE = 128


class Window(NamedTuple):
    """One run of tokens, and the predictions to read from it."""

    ids: tuple[int, ...]
    sentence: int
    positions: Array
    """How many of the sentence's tokens precede each prediction."""
    offset: int
    """A prediction's position, less the place in `ids` from which it is read."""


@dataclass
class Tree:
    """Token sequences with their common prefixes merged. A parent precedes its children."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    paths: list[tuple[Window, list[int]]] = field(default_factory=list)

    def add(self, window: Window, capacity: int) -> bool:
        """Add a sequence that sorts after the earlier ones, unless it would not fit."""
        path: list[int] = []
        for node, token in zip(self.paths[-1][1] if self.paths else (), window.ids, strict=False):
            if self.tokens[node] != token:
                break
            path.append(node)
        fresh = window.ids[len(path) :]
        if self.paths and fresh and len(self.tokens) + len(fresh) > capacity:
            return False
        for token in fresh:
            self.parents.append(path[-1] if path else -1)
            path.append(len(self.tokens))
            self.tokens.append(token)
        self.paths.append((window, path))
        return True


class CausalScorer(TransformerScorer):
    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        with self.running() as loaded:
            aligned = align(loaded, sentences, special_tokens=False)
            comment_on_tokens(loaded.name, aligned)
            start, size = start_tokens(loaded.model, loaded.tokenizer), loaded.window
            if not start:
                raise SyntaxLensError(
                    f"{self.pretrained.name} has no beginning-of-text token, so first words cannot "
                    "be scored. Set bos_token in its tokeniser."
                )
            if _sees_ahead(loaded):
                raise SyntaxLensError(
                    f"{self.pretrained.name} is saved as a causal model, but sees the "
                    "words to come. Check is_decoder and architectures in its config.json."
                )
            batching = batching_of(loaded)
            capacity = _tree_capacity(loaded) if batching.pads else 0
            correcting = wanted is None and _boundary_sets(loaded) is not None
        windows: list[Window] = []
        for index, tokens in enumerate(aligned):
            # The correction also needs the prediction that follows the last token.
            everywhere = np.arange(len(tokens.ids) + correcting)
            positions = everywhere if wanted is None else tokens.wanted_tokens(wanted[index])
            windows += _windows(index, tokens.ids, positions, start, size)
        trees: list[Tree] = []
        for window in sorted(windows, key=lambda window: window.ids):
            if not (trees and trees[-1].add(window, capacity)):
                trees.append(Tree())
                trees[-1].add(window, capacity)
        bits = [np.full((len(tokens.ids) + 1, 3), np.nan) for tokens in aligned]
        batches = _batches(trees, capacity, batching)
        tasks = (self._task(batch, aligned, correcting) for batch in batches)
        results = run_batches(_read, self.transformer, tasks, len(batches), self.machine.scheduler)
        with progress(f"Scoring with {self.pretrained.name}", len(windows), "texts") as advance:
            for batch, read in zip(batches, results, strict=True):
                done = 0
                for window, _ in (path for tree in batch for path in tree.paths):
                    bits[window.sentence][window.positions] = read[
                        done : done + len(window.positions)
                    ]
                    done += len(window.positions)
                    advance(1)
        return [
            tokens.word_scores(
                read[:-1, 0], "causal", _correction(tokens, read) if correcting else None
            )
            for tokens, read in zip(aligned, bits, strict=True)
        ]

    def _task(self, batch: list[Tree], aligned: list[Aligned], correcting: bool) -> tuple[Any, ...]:
        reads = []
        for row, tree in enumerate(batch):
            for window, path in tree.paths:
                following = [*aligned[window.sentence].ids, 0]
                reads += [(row, path[at - window.offset], following[at]) for at in window.positions]
        shapes = [(tree.tokens, tree.parents) for tree in batch]
        return shapes, np.array(reads), correcting


def _windows(
    sentence: int, ids: list[int], positions: Array, start: list[int], size: int
) -> Iterator[Window]:
    """Cover the predictions with windows; after the first, each has half a window of context."""
    first = offset = 0
    size -= len(start) - 1
    while first <= len(ids):
        inside = positions[(positions >= first) & (positions < offset + size)]
        if len(inside):
            yield Window(
                (*start, *ids[offset : inside[-1]]), sentence, inside, offset + 1 - len(start)
            )
        first = offset + size
        offset = first - (size + 1) // 2


def _batches(trees: list[Tree], capacity: int, batching: Batching) -> list[list[Tree]]:
    """Full trees differ little in size, so only the rest are worth sorting by length."""
    packed = [tree for tree in trees if len(tree.tokens) <= capacity]
    alone = [tree for tree in trees if len(tree.tokens) > capacity]
    packed.sort(key=lambda tree: len(tree.tokens))
    step = max(batching.tokens // max(capacity, 1), 1)
    batches = [packed[start : start + step] for start in range(0, len(packed), step)]
    plan = plan_batches([len(tree.tokens) for tree in alone], *batching)
    return batches + [[alone[index] for index in batch] for batch in plan]


def _correction(aligned: Aligned, bits: Array) -> Array:
    """−log₂ P(boundary | through the word) + log₂ P(boundary | before it), for each word.

    Pimentel & Meister (2024); Oh & Schuler (2024).
    """
    starts = np.searchsorted(aligned.owners, np.arange(len(aligned.spaced) + 1))
    boundary = np.where(starts == 0, bits[0, 2], bits[starts, 1])
    return np.diff(boundary * np.append(aligned.spaced, True))


@once_per_model
def _boundary_sets(loaded: Loaded) -> torch.Tensor | None:
    """Two columns: the tokens that can follow a word, and those that can start a text."""
    tokenizer, size = loaded.tokenizer, head_of(loaded).vocabulary_size
    if (openers := word_openers(tokenizer)) is None:
        return None
    spaced, start_alike = openers
    follows = torch.zeros(size)
    follows[[index for index in spaced if index < size]] = 1
    sets = torch.stack([follows, follows if start_alike else 1 - follows], dim=1)
    if tokenizer.eos_token_id is not None and tokenizer.eos_token_id < size:
        sets[tokenizer.eos_token_id] = 1
    return sets.to(loaded.device)


def _inputs(loaded: Loaded, trees: list[tuple[list[int], list[int]]]) -> dict[str, torch.Tensor]:
    inputs = loaded.padded([tokens for tokens, _ in trees])
    if all(parents == list(range(-1, len(parents) - 1)) for _, parents in trees):
        return inputs
    sees = np.tile(np.eye(inputs["input_ids"].shape[1], dtype=bool), (len(trees), 1, 1))
    for visible, (_, parents) in zip(sees, trees, strict=True):
        for node, parent in enumerate(parents):
            if parent >= 0:
                visible[node] |= visible[parent]
    mask = np.where(sees, np.float32(0), np.finfo(np.float32).min)[:, None]
    inputs["attention_mask"] = torch.from_numpy(mask).to(loaded.device)
    inputs["position_ids"] = torch.from_numpy(sees.sum(axis=2) - 1).to(loaded.device)
    return inputs


@once_per_model
def _sees_ahead(loaded: Loaded) -> bool:
    first, second = (head_states(loaded, loaded.padded([[5, 6, last]]))[0, :2] for last in (7, 8))
    return bool((first - second).norm() > 1e-4 * first.norm())


@once_per_model
def _tree_capacity(loaded: Loaded) -> int:
    """How many nodes a tree may have; 0 for a model that gives other results on a tree.

    Recurrent models, and those that take distances from the mask, fail the trial below.
    """
    capacity = min(_NODES_IN_A_TREE, loaded.window, *local_windows(loaded.model))
    trunk = min(capacity, 24) - 2
    tokens = [5 + index % 7 for index in range(trunk)]
    try:
        plain = head_states(loaded, loaded.padded([[*tokens[:2], 13, 14]]))[0, 2:]
        tree = ([*tokens, 13, 14], [*range(-1, trunk - 1), 1, trunk])
        branch = head_states(loaded, _inputs(loaded, [tree]))[0, trunk:]
    except TRIAL_FAULTS:
        return 0
    return capacity if (plain - branch).norm() <= 2e-5 * plain.norm() else 0


def _read(
    transformer: Transformer,
    trees: list[tuple[list[int], list[int]]],
    reads: Array,
    correcting: bool,
) -> Array:
    """For each (row, node, next token): the bits of that token, and of the two boundary sets."""
    with transformer.running() as loaded:
        states = head_states(loaded, _inputs(loaded, trees))
        nodes, positions = np.unique(
            reads[:, 0] * states.shape[1] + reads[:, 1], return_inverse=True
        )
        tokens, sets = head_of(loaded).read(
            states.flatten(0, 1)[torch.from_numpy(nodes)],
            torch.from_numpy(positions),
            torch.from_numpy(reads[:, 2].copy()),
            _boundary_sets(loaded) if correcting else None,
        )
    boundaries = sets.numpy()[positions] if correcting else np.full((len(reads), 2), np.nan)
    return np.column_stack([tokens.numpy(), boundaries])
