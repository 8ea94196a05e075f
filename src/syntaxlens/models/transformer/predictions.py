"""What a transformer predicts: surprisal, pseudo-surprisal, and the likeliest tokens.

For a left-to-right model, sentences are merged into prefix trees. Each tree runs as one row in
which a token attends only to its ancestors, so a shared prefix is computed once. A masked model
gives the pseudo-log-likelihood of Kauf & Ivanova (2023).
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from syntaxlens.core import SentenceError, SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.progress import progress
from syntaxlens.data.sentence import Sentence
from syntaxlens.language.normalising import is_segmented, unspaced_runs
from syntaxlens.models.protocols import Detail, Wanted
from syntaxlens.models.transformer import forward, head
from syntaxlens.models.transformer.architectures import local_windows
from syntaxlens.models.transformer.devices import as_a_trial
from syntaxlens.models.transformer.editable import Editable
from syntaxlens.models.transformer.forward import REORDERED_SUMS, Loaded, Row, Tree, tried_once
from syntaxlens.models.transformer.head import COLUMNS, head_of, head_states, read_in_detail
from syntaxlens.models.transformer.packed import Packed
from syntaxlens.models.transformer.runtime import (
    Transformer,
    batching_of,
    once_per_model,
    run_batches,
)
from syntaxlens.models.transformer.tokens import Aligned, TokenScores, align

_NODES_IN_A_TREE = 128
Finished = Iterator[dict[int, list[TokenScores]]]
"""After each batch, the texts that it finished, by their number and then by layer."""


class _Window(NamedTuple):
    """One run of a text's tokens, and the predictions to read from it."""

    text: int
    positions: Array
    """How many of the text's tokens precede each prediction."""
    ids: tuple[int, ...]
    offset: int
    """A prediction's position, less the place in `ids` from which it is read."""


class _Question(NamedTuple):
    """One token to mask."""

    text: int
    positions: list[int]
    """Its one position among all of the text's tokens."""
    tokens: Aligned
    at: int
    """Its position in `tokens`, which may be just one sentence of the text."""


def _fill(
    bits: list[Array], asked: list[list[Any]], reads: Iterable[Array], name: str, unit: str
) -> Iterator[set[int]]:
    """Put each batch's reads where its windows or questions say, and yield the finished texts."""
    unread = Counter(question.text for batch in asked for question in batch)
    yield set(range(len(bits))) - set(unread)
    with progress(f"Scoring with {name}", unread.total(), unit) as advance:
        for batch, read in zip(asked, reads, strict=True):
            for text, positions, *_ in batch:
                bits[text][positions], read = read[: len(positions)], read[len(positions) :]
                unread[text] -= 1
            yield {question.text for question in batch if not unread[question.text]}
            advance(len(batch))


def causal_scores(
    transformer: Transformer,
    texts: Sequence[Sentence],
    wanted: Wanted | None,
    detail: Detail,
    scheduler: Scheduler,
) -> Finished:
    """Each token is scored after those before it."""
    with transformer.running() as loaded:
        aligned = align(loaded, texts, special_tokens=False)
        name, start, size = loaded.name, causal_start(loaded), loaded.window
        start = start if detail.has_start else []
        batching, capacity = batching_of(loaded), tree_capacity(loaded)
        correcting = wanted is None and head.boundary_sets(loaded) is not None
    windows: list[_Window] = []
    for index, tokens in enumerate(aligned):
        # The correction and the attention also need the place of the last token itself.
        everywhere = np.arange(not start, len(tokens.ids) + (correcting or detail.attention))
        positions = everywhere if wanted is None else tokens.wanted_tokens(wanted[index])
        windows += _windows(index, tokens.ids, positions, start, size)
    shape = detail.outputs, COLUMNS
    bits = [np.full((len(tokens.ids) + 1, *shape), np.nan) for tokens in aligned]
    batches = forward.batches_of_trees([window.ids for window in windows], capacity, batching)
    tasks = ((*_tree_task(batch, windows, aligned), detail, correcting) for batch in batches)
    reads = run_batches(read_in_detail, transformer, tasks, len(batches), scheduler)
    asked = [[windows[number] for tree in batch for number, _ in tree.paths] for batch in batches]

    def scored(tokens: Aligned, read: Array) -> TokenScores:
        read[:-1, -1] = read[
            1:, -1
        ]  # a token attends from its own place, and is predicted before it
        return tokens.scored(read[:-1], _correction(tokens, read) if correcting else None)

    for done in _fill(bits, asked, reads, name, "texts"):
        yield {at: [scored(aligned[at], read) for read in bits[at].swapaxes(0, 1)] for at in done}


def causal_start(loaded: Loaded) -> list[int]:
    """The tokens that go before a text, for a model that is truly causal."""
    if not (start := loaded.tokeniser.special.start):
        raise SyntaxLensError(
            f"{loaded.name} has no beginning-of-text token, so first words cannot be scored. Set "
            "bos_token in its tokeniser."
        )
    if _sees_ahead(loaded):
        raise SyntaxLensError(
            f"{loaded.name} is saved as a causal model, but sees the words to come. Check "
            "is_decoder and architectures in its config.json."
        )
    return start


def _tree_task(
    batch: list[Tree], windows: list[_Window], aligned: list[Aligned]
) -> tuple[list[Row], Array]:
    """The trees' rows, and each prediction's (row, place, token)."""
    reads = []
    for row, tree in enumerate(batch):
        for number, path in tree.paths:
            window = windows[number]
            following = [*aligned[window.text].ids, 0]
            reads += [(row, path[at - window.offset], following[at]) for at in window.positions]
    return [tree.row for tree in batch], np.array(reads)


def _windows(
    text: int, ids: list[int], positions: Array, start: list[int], size: int
) -> Iterator[_Window]:
    """Cover the predictions with windows; after the first, each has half a window of context."""
    first = offset = 0
    size -= len(start) - 1
    while first <= len(ids):
        inside = positions[(positions >= first) & (positions < offset + size)]
        if len(inside):
            tokens = (*start, *ids[offset : inside[-1]])
            yield _Window(text, inside, tokens, offset + 1 - len(start))
        first = offset + size
        offset = first - (size + 1) // 2


def _correction(aligned: Aligned, bits: Array) -> Array:
    """−log₂ P(boundary | through the word) + log₂ P(boundary | before it), for each word.

    Pimentel & Meister (2024); Oh & Schuler (2024).
    """
    starts = np.searchsorted(aligned.owners, np.arange(len(aligned.spaced) + 1))
    boundary = np.where(starts == 0, bits[0, 2], bits[starts, 1])
    return np.diff(boundary * np.append(aligned.spaced, True))


def _last_two(loaded: Loaded, row: Row, skip: int = 0) -> torch.Tensor:
    """The head's states at a row's last two tokens, not counting the last `skip`."""
    places = torch.tensor([-2, -1]) + len(row.tokens) - skip
    return head_states(loaded, [row], torch.zeros_like(places), places)


@tried_once
def _sees_ahead(loaded: Loaded) -> bool:
    if isinstance(loaded, Packed):
        return not loaded.parts.causal
    first, second = (_last_two(loaded, Row([5, 6, last]), skip=1) for last in (7, 8))
    return bool((first - second).norm() > 5 * loaded.tolerance * first.norm())


@tried_once
def tree_capacity(loaded: Loaded) -> int:
    """How many nodes a tree may have; 0 for a model that gives other results on a tree.

    Recurrent models, and those that take distances from the mask, fail the trial below.
    """
    if not isinstance(loaded, Editable):
        return min(_NODES_IN_A_TREE, loaded.window)
    if not batching_of(loaded).pads:
        return 0
    capacity = min(_NODES_IN_A_TREE, loaded.window, *local_windows(loaded.model))
    trunk = min(capacity, 24) - 2
    tokens = [5 + index % 7 for index in range(trunk)]
    with as_a_trial():
        plain = _last_two(loaded, Row([*tokens[:2], 13, 14]))
        branch = _last_two(loaded, Row([*tokens, 13, 14], [*range(-1, trunk - 1), 1, trunk]))
        if (plain - branch).norm() <= max(loaded.tolerance, REORDERED_SUMS) * plain.norm():
            return capacity
    return 0


def masked_scores(
    transformer: Transformer,
    texts: Sequence[Sentence],
    wanted: Wanted | None,
    detail: Detail,
    scheduler: Scheduler,
    separates: bool,
) -> Finished:
    """Each token is scored with itself and the later pieces of the tokeniser's own word masked."""
    with transformer.running() as loaded:
        name, mask, batching = loaded.name, mask_token(loaded), batching_of(loaded)
        parts = list(_parts(loaded, texts, separates))
    bits = []
    # The two sentences of a minimal pair are one question where their difference is masked.
    questions: dict[bytes, list[_Question]] = {}
    for text, sentences in enumerate(parts):
        word = token = 0
        for tokens in sentences:
            count = len(tokens.spaced)
            needed = [True] * count if wanted is None else wanted[text][word : word + count]
            for at in tokens.wanted_tokens(needed).tolist():
                row = np.append(_with_masks(tokens, at, mask), at)
                key = blake2b(row.data, digest_size=16).digest()
                questions.setdefault(key, []).append(_Question(text, [token + at], tokens, at))
            word, token = word + count, token + len(tokens.ids)
        bits.append(np.full((token, detail.outputs, COLUMNS), np.nan))
    queue = list(questions.values())
    plan = forward.plan_batches([len(alike[0].tokens.ids) for alike in queue], *batching)
    batches = [[queue[index] for index in batch] for batch in plan]
    tasks = ((*_masked_task(batch, mask), detail) for batch in batches)
    reads = run_batches(read_in_detail, transformer, tasks, len(batches), scheduler)
    for done in _fill(bits, [list(chain(*batch)) for batch in batches], reads, name, "tokens"):
        yield {at: [_joined(parts[at], read) for read in bits[at].swapaxes(0, 1)] for at in done}


def mask_token(loaded: Loaded) -> int:
    if (mask := loaded.tokeniser.special.mask) is None:
        raise SyntaxLensError(f"{loaded.name} has no mask token. Use another model.")
    return mask


def _parts(loaded: Loaded, texts: Sequence[Sentence], separates: bool) -> Iterator[list[Aligned]]:
    """For each text its tokens or, if it is too long, those of each of its sentences."""
    aligned = align(loaded, texts, special_tokens=True)
    for index, (text, whole) in enumerate(zip(texts, aligned, strict=True)):
        sentences, parts = [text], [_separated(loaded, text, whole) if separates else whole]
        split = len(whole.ids) > loaded.window and not separates
        if split:
            sentences = text.split()
            parts = align(loaded, sentences, special_tokens=True)
        if (longest := max(len(tokens.ids) for tokens in parts)) > loaded.window:
            subject = "prime and target are" if separates else "one sentence is"
            raise SentenceError(
                index,
                f"{subject} {longest:,} tokens long, and {loaded.name} takes {loaded.window:,}. "
                "Shorten the text, or use a causal model.",
            )
        pairs = list(zip(parts, map(_masking_units, sentences, parts), strict=True))
        unsegmented = sum(not np.array_equal(tokens.units, units) for tokens, units in pairs)
        fit = whole.fit._replace(split=int(split), unsegmented=unsegmented)
        yield [replace(tokens, units=units, fit=fit) for tokens, units in pairs]


def _separated(loaded: Loaded, text: Sentence, tokens: Aligned) -> Aligned:
    """With the model's sentence separator after the first region, as in Sinclair et al. (2022)."""
    if not (separator := loaded.tokeniser.special.separator):
        raise SyntaxLensError(f"{loaded.name} has no sentence separator. Use another model.")
    at = [int(np.argmax(tokens.owners >= text.word_regions.count(0)))] * len(separator)
    return replace(
        tokens,
        ids=[*tokens.ids[: at[0]], *separator, *tokens.ids[at[0] :]],
        owners=np.insert(tokens.owners, at, -1),
        units=np.insert(tokens.units, at, -1),
        offsets=np.insert(tokens.offsets, at, 0, axis=0),
    )


def _masking_units(sentence: Sentence, tokens: Aligned) -> Array:
    """The tokeniser's words, except that one which swallows unspaced text falls into its tokens."""
    units = tokens.units.copy()
    runs = unspaced_runs(sentence.text)
    for start, stop in [] if not runs or is_segmented(sentence.text) else runs:
        inside = (tokens.offsets[:, 0] < stop) & (tokens.offsets[:, 1] > start)
        if stop - start > 1 and len(found := np.unique(tokens.units[inside])) == 1:
            pieces = np.flatnonzero(tokens.units == found[0])
            units[pieces] = len(units) + pieces if len(pieces) > 1 else found[0]
    return units


def _with_masks(tokens: Aligned, position: int, mask: int) -> Array:
    """The ids, with the token at `position` and the later pieces of its word masked."""
    hidden = (tokens.units == tokens.units[position]) & (np.arange(len(tokens.ids)) >= position)
    return np.where(hidden, mask, tokens.ids)


def _joined(parts: list[Aligned], bits: Array) -> TokenScores:
    """The scores of a text, from those of the sentences in which it was run."""
    edges = np.cumsum([len(part.ids) for part in parts])
    scored = list(map(Aligned.scored, parts, np.split(bits, edges[:-1])))
    firsts = np.cumsum([0, *(len(part.unknown) for part in scored)])
    return scored[0]._replace(
        bits=np.concatenate([part.bits for part in scored]),
        owners=np.concatenate([part.owners + firsts[at] for at, part in enumerate(scored)]),
        unknown=np.concatenate([part.unknown for part in scored]),
        uncertainty=np.concatenate([part.uncertainty for part in scored]),
    )


def _masked_task(batch: list[list[_Question]], mask: int) -> tuple[list[Row], Array]:
    """A row for each set of like questions, and each question's (row, place, token)."""
    rows = [Row(_with_masks(first.tokens, first.at, mask).tolist()) for first, *_ in batch]
    asked = ((row, question) for row, alike in enumerate(batch) for question in alike)
    return rows, np.array([(row, at, tokens.ids[at]) for row, (*_, tokens, at) in asked])


@once_per_model
def _opening_tokens(loaded: Loaded) -> set[int]:
    openers = loaded.tokeniser.word_openers()
    return set(openers[0]) | set(loaded.tokeniser.special.every) if openers else set()


def likeliest_tokens(
    transformer: Transformer, text: Sentence, count: int, *, masked: bool
) -> list[tuple[int, str, float]]:
    """Each word's number, with a token and its probability. A piece inside a word starts with …."""
    transformer.require_head()
    with transformer.running() as loaded:
        (tokens,) = align(loaded, [text], special_tokens=masked)
        start = [] if masked else causal_start(loaded)
        if (length := len(start) + len(tokens.ids)) > loaded.window:
            raise SyntaxLensError(
                f"The text is {length:,} tokens long, and {loaded.name} takes {loaded.window:,}. "
                "Shorten it."
            )
        words, firsts = np.unique(tokens.owners, return_index=True)
        words, places = words[words >= 0].tolist(), torch.from_numpy(firsts[words >= 0])
        if not words:
            raise SyntaxLensError(f"{loaded.name} finds no words in the text. Give another.")
        if masked:
            tokens, mask = replace(tokens, units=_masking_units(text, tokens)), mask_token(loaded)
            parts = []
            for part in places.split(max(batching_of(loaded).tokens // length, 1)):
                rows = [Row(_with_masks(tokens, at, mask).tolist()) for at in part.tolist()]
                parts.append(head_states(loaded, rows, torch.arange(len(rows)), part))
            states = torch.cat(parts)
        else:
            row = Row([*start, *tokens.ids])
            states = head_states(loaded, [row], 0 * places, places + len(start) - 1)
        chances, ids = head_of(loaded).likeliest(states, count)
        opens = _opening_tokens(loaded)

        def shown(token: int, word: int) -> str:
            piece = loaded.tokeniser.backend.decode([token], skip_special_tokens=False)
            piece = piece.strip().removeprefix("##") or repr(piece)
            continues = word > 0 and text.spaced[word] and opens and token not in opens
            return f"…{piece}" if continues and piece[0].isalnum() else piece

        return [
            (word, shown(token, word), chance)
            for word, *top in zip(words, ids.tolist(), chances.tolist(), strict=True)
            for token, chance in zip(*top, strict=True)
        ]
