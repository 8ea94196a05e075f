"""Pseudo-log-likelihood from a masked transformer (Kauf & Ivanova 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from syntaxlens.core import SentenceError, SyntaxLensError, counted, note
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.language.scripts import is_segmented, unspaced_runs
from syntaxlens.models.protocols import Wanted, WordScores
from syntaxlens.models.transformer.alignment import Aligned, align, comment_on_tokens
from syntaxlens.models.transformer.batching import batching_of, plan_batches, run_batches
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.models.transformer.head import head_of, head_states
from syntaxlens.models.transformer.runtime import Transformer
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.stimuli.sentence import Sentence


class _Part(NamedTuple):
    """A text, or one sentence of a text that is too long."""

    text: int
    words: slice
    tokens: Aligned


@dataclass
class MaskedScorer(TransformerScorer):
    """Each token is scored with itself and the later pieces of the tokeniser's own word masked."""

    separates: bool = False
    sentence_level = True

    def separating_regions(self) -> "MaskedScorer":
        return replace(self, separates=True)

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        wanted = wanted or [[True] * len(sentence.words) for sentence in sentences]
        with self.running() as loaded:
            parts, batching = self._parts(loaded, sentences), batching_of(loaded)
        if (mask := loaded.tokenizer.mask_token_id) is None:
            raise SyntaxLensError(f"{loaded.name} has no mask token. Use another model.")
        # Sentences that recur share one array of results.
        bits: dict[bytes, Array] = {}
        jobs: dict[tuple[bytes, int], tuple[Aligned, Array, int]] = {}
        for text, words, tokens in parts:
            results = bits.setdefault(key := _key(tokens), np.full(len(tokens.ids), np.nan))
            for position in tokens.wanted_tokens(wanted[text][words]).tolist():
                jobs[key, position] = (tokens, results, position)
        queue = list(jobs.values())
        plan = plan_batches([len(tokens.ids) for tokens, _, _ in queue], *batching)
        batches = [[queue[index] for index in batch] for batch in plan]
        tasks = (
            (
                [_masked(tokens, at, mask) for tokens, _, at in batch],
                [(at, tokens.ids[at]) for tokens, _, at in batch],
            )
            for batch in batches
        )
        reads = run_batches(_read, self.transformer, tasks, len(batches), self.machine.scheduler)
        with progress(f"Scoring with {loaded.name}", len(queue), "tokens") as advance:
            for batch, read in zip(batches, reads, strict=True):
                for (_, results, position), value in zip(batch, read, strict=True):
                    results[position] = value
                advance(len(batch))
        scored: list[list[WordScores]] = [[] for _ in sentences]
        for text, _, tokens in parts:
            scored[text].append(tokens.word_scores(bits[_key(tokens)], "pseudo"))
        return list(map(_joined, scored))

    def _parts(self, loaded: Loaded, texts: Sequence[Sentence]) -> list[_Part]:
        parts, split, unsegmented = [], 0, 0
        aligned = align(loaded, texts, special_tokens=True)
        comment_on_tokens(loaded.name, aligned)
        for index, (text, whole) in enumerate(zip(texts, aligned, strict=True)):
            pieces, start = (
                [(text, _separated(loaded, text, whole) if self.separates else whole)],
                0,
            )
            if len(whole.ids) > loaded.window and not self.separates:
                pieces = list(
                    zip(text.split(), align(loaded, text.split(), special_tokens=True), strict=True)
                )
                split += 1
            for sentence, tokens in pieces:
                if len(tokens.ids) > loaded.window:
                    subject = "prime and target are" if self.separates else "one sentence is"
                    raise SentenceError(
                        index,
                        f"{subject} {len(tokens.ids):,} tokens long, and {loaded.name} "
                        f"takes {loaded.window:,}. Shorten the text, or use a causal model.",
                    )
                units = _masking_units(sentence, tokens)
                unsegmented += not np.array_equal(units, tokens.units)
                words = slice(start, start := start + len(tokens.spaced))
                parts.append(_Part(index, words, replace(tokens, units=units)))
        if split:
            note(
                f"{loaded.name} scored {counted(split, 'long text')} a sentence at a time, to fit."
            )
        if unsegmented:
            note(
                f"The tokeniser of {loaded.name} finds no word breaks in "
                f"{counted(unsegmented, 'unspaced sentence')}, so there each token was masked "
                "alone, without the rest of its word."
            )
        return parts


def _separated(loaded: Loaded, text: Sentence, tokens: Aligned) -> Aligned:
    """With the model's sentence separator after the first region, as in Sinclair et al. (2022)."""
    separator = _separator(loaded)
    at = [int(np.argmax(tokens.owners >= text.word_regions.count(0)))] * len(separator)
    return replace(
        tokens,
        ids=[*tokens.ids[: at[0]], *separator, *tokens.ids[at[0] :]],
        owners=np.insert(tokens.owners, at, -1),
        units=np.insert(tokens.units, at, -1),
        offsets=np.insert(tokens.offsets, at, 0, axis=0),
    )


def _separator(loaded: Loaded) -> list[int]:
    """What the tokeniser puts between two sentences: one token for BERT, two for RoBERTa."""
    tokenizer = loaded.tokenizer
    pair = tokenizer("a", "a")
    sides = pair.sequence_ids()
    between = pair["input_ids"][sides.index(0) + sides.count(0) : sides.index(1)]
    named = [
        token for token in (tokenizer.sep_token_id, tokenizer.eos_token_id) if token is not None
    ]
    if not between and not named:
        raise SyntaxLensError(f"{loaded.name} has no sentence separator. Use another model.")
    return list(between or named[:1])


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


def _key(tokens: Aligned) -> bytes:
    return np.array([tokens.ids, tokens.units]).tobytes()


def _masked(tokens: Aligned, position: int, mask: int) -> list[int]:
    hidden = (tokens.units == tokens.units[position]) & (np.arange(len(tokens.ids)) >= position)
    return np.where(hidden, mask, tokens.ids).tolist()


def _joined(parts: list[WordScores]) -> WordScores:
    fields = ("surprisal", "unknown", "n_tokens")
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in fields}
    return WordScores(measure="pseudo", **joined)


def _read(transformer: Transformer, rows: list[list[int]], reads: list[tuple[int, int]]) -> Array:
    positions, targets = torch.tensor(reads).T
    with transformer.running() as loaded:
        each = torch.arange(len(rows))
        states = head_states(loaded, loaded.padded(rows))[each, positions]
        bits, _ = head_of(loaded).read(states, each, targets)
    return bits.numpy()
