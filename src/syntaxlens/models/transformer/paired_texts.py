"""A pair of contexts as tokens, with all that has to be read after them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, excerpt
from syntaxlens.core.arrays import Array
from syntaxlens.data.pairs import Pair, PairedTask, Version
from syntaxlens.models.transformer.edits import Text
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.models.transformer.predictions import causal_start, mask_token

CONTROL_WORDS = (" dog", " give")
OUTCOMES = 4
"""The log-probabilities of the two versions' continuations, and of the two control words."""


class Couple(NamedTuple):
    """The two contexts of an item, followed by the same tokens."""

    item: int
    texts: tuple[Text, Text]
    outcomes: tuple[int, ...]
    """The outcome to which each read adds."""
    positions: Array
    """(2, regions): each region's last token, or −1 if either version lacks it."""
    alike: Array
    """(regions,): whether the versions' states there are bound to be the same."""
    first_reads: Array
    """(2,): the position from which the continuation's first token is predicted."""


class _Context(NamedTuple):
    tokens: list[int]
    closing: list[int]
    """The special tokens that end a masked model's input."""
    positions: list[int]


def couples_of(loaded: Loaded, task: PairedTask, item: int, *, masked: bool) -> list[Couple]:
    """One-token continuations need one couple. Longer ones need a further couple or more each."""
    pair = task.pairs[item]
    contexts = [_context(loaded, version, masked) for version in pair.versions]
    texts_after = [(version.context, version.continuation) for version in pair.versions]
    texts_after += [(pair.versions[0].context, word) for word in CONTROL_WORDS]
    endings = _continuations(loaded, pair, texts_after)
    if task.first_token_only and endings[0][0] != endings[1][0]:
        endings[:2] = [tokens[:1] for tokens in endings[:2]]
    reads: dict[tuple[int, ...], list[tuple[int, int, int]]] = {}
    for outcome in (0, 2) if task.is_shared else range(OUTCOMES):
        tokens = endings[outcome]
        for at, token in enumerate(tokens):
            # A masked model sees the continuation's earlier tokens, and masks for the rest.
            hidden = [mask_token(loaded)] * (len(tokens) - at) if masked else []
            tail = tokens[:at] + hidden if masked else tokens[:-1]
            reads.setdefault(tuple(tail), []).append((at - (not masked), token, outcome))
    if not masked and () in reads and len(reads) > 1:  # any other couple can answer for these
        alone = reads.pop(())
        next(iter(reads.values())).extend(alone)
    positions = np.array([context.positions for context in contexts])
    positions[:, (positions < 0).any(axis=0)] = -1
    first, second = (context.tokens for context in contexts)
    alike = np.array([not masked and first[: a + 1] == second[: b + 1] for a, b in positions.T])
    first_reads = np.array([len(first), len(second)]) - (not masked)
    couples = []
    for ending, listed in reads.items():
        texts = []
        for tokens, closing, _ in contexts:
            placed = tuple((len(tokens) + at, token) for at, token, _ in listed)
            texts.append(Text((*tokens, *ending, *closing), placed))
        if (longest := max(len(text.tokens) for text in texts)) > loaded.window:
            raise SyntaxLensError(
                f"{pair.place}: item {pair.item} is {longest:,} tokens long, and {loaded.name} "
                f"takes {loaded.window:,}. Shorten it."
            )
        outcomes = tuple(outcome for *_, outcome in listed)
        couples.append(Couple(item, (texts[0], texts[1]), outcomes, positions, alike, first_reads))
    return couples


def _context(loaded: Loaded, version: Version, masked: bool) -> _Context:
    """A version's tokens before its continuation, and the last token of each region."""
    (encoded,) = loaded.with_offsets([version.context], special_tokens=masked)
    start = [] if masked else causal_start(loaded)
    real = np.flatnonzero(np.logical_not(encoded.special_tokens_mask))
    starts, end = np.array([encoded.offsets[at][0] for at in real]), real.max(initial=-1) + 1
    positions = []
    for span in version.regions:
        # A leading space goes with the word after it.
        first, stop = (len(version.context[: span.start].rstrip()), span.stop) if span else (0, 0)
        inside = real[(starts >= first) & (starts < stop)]
        positions.append(len(start) + int(inside[-1]) if len(inside) else -1)
    return _Context([*start, *encoded.ids[:end]], encoded.ids[end:], positions)


def _continuations(loaded: Loaded, pair: Pair, texts: Sequence[tuple[str, str]]) -> list[list[int]]:
    """The tokens of each text that follows a context."""
    both = [whole for context, text in texts for whole in (context, context + text)]
    tokens = [own.ids for own in loaded.tokeniser.encode(both, special_tokens=False)]
    for (_, text), before, whole in zip(texts, tokens[::2], tokens[1::2], strict=True):
        if whole[: len(before)] != before or len(whole) == len(before):
            raise SyntaxLensError(
                f"{pair.place}: in item {pair.item}, {loaded.name} has no token that starts where "
                f"{excerpt(text.strip())} does. Begin the continuation at another word."
            )
    return [whole[len(before) :] for before, whole in zip(tokens[::2], tokens[1::2], strict=True)]
