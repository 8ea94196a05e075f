"""Pseudo-log-likelihood from a masked transformer (Kauf & Ivanova 2023)."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch

from syntaxlens.core import SentenceError, SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.models.protocols import Wanted, WordScores
from syntaxlens.models.transformer.alignment import Aligned, align
from syntaxlens.models.transformer.batching import plan_batches, run_batches
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.models.transformer.head import head_of
from syntaxlens.models.transformer.runtime import Transformer
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.stimuli.sentence import Sentence


class MaskedScorer(TransformerScorer):
    """Each token is scored with itself and the later pieces of its word masked."""

    sentence_level = True

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        wanted = wanted or [[True] * len(sentence.words) for sentence in sentences]
        with self.running() as loaded:
            parts, mask = self._parts(loaded, sentences), loaded.tokenizer.mask_token_id
        if mask is None:
            raise SyntaxLensError(f"{self.pretrained.name} has no mask token. Use another model.")
        # Sentences that recur share one array of results.
        bits: dict[tuple[Any, ...], Array] = {}
        jobs: dict[tuple[Any, ...], tuple[Aligned, Array, int]] = {}
        for index, words, part in parts:
            key = _key(part)
            results = bits.setdefault(key, np.full(len(part.ids), np.nan))
            for position in part.wanted_tokens(wanted[index][words]).tolist():
                jobs[key, position] = (part, results, position)
        queue = list(jobs.values())
        plan = plan_batches([len(part.ids) for part, _, _ in queue], loaded.batch_tokens)
        batches = [[queue[index] for index in batch] for batch in plan]
        tasks = (
            (
                [_masked(part, at, mask) for part, _, at in batch],
                [(at, part.ids[at]) for part, _, at in batch],
            )
            for batch in batches
        )
        reads = run_batches(_read, self.transformer, tasks, len(batches), self.machine.scheduler)
        with progress(f"Scoring with {self.pretrained.name}", len(queue), "tokens") as advance:
            for batch, read in zip(batches, reads, strict=True):
                for (_, results, position), value in zip(batch, read, strict=True):
                    results[position] = value
                advance(len(batch))
        scored: list[list[WordScores]] = [[] for _ in sentences]
        for index, _, part in parts:
            scored[index].append(part.word_scores(bits[_key(part)], "pseudo"))
        return [_joined(pieces) for pieces in scored]

    def _parts(
        self, loaded: Loaded, sentences: Sequence[Sentence]
    ) -> list[tuple[int, slice, Aligned]]:
        """A text that fits the model is one part; a longer one is split into its sentences."""
        parts = []
        for index, whole in enumerate(align(loaded, sentences, special_tokens=True)):
            if len(whole.ids) <= loaded.window:
                parts.append((index, slice(None), whole))
                continue
            pieces = align(loaded, sentences[index].split(), special_tokens=True)
            if (longest := max(len(piece.ids) for piece in pieces)) > loaded.window:
                raise SentenceError(
                    index,
                    f"one sentence is {longest:,} tokens long, and {self.pretrained.name} "
                    f"takes {loaded.window:,}. Shorten it, or use a causal model.",
                )
            edges = pairwise(accumulate((len(piece.spaced) for piece in pieces), initial=0))
            parts += [
                (index, slice(*words), piece) for words, piece in zip(edges, pieces, strict=True)
            ]
        return parts


def _key(aligned: Aligned) -> tuple[bytes, ...]:
    return np.array(aligned.ids).tobytes(), aligned.owners.tobytes(), aligned.spaced.tobytes()


def _masked(aligned: Aligned, position: int, mask: int) -> list[int]:
    # Punctuation that opens a region is still part of the word that it is written against.
    words = np.where(aligned.owners >= 0, aligned.spaced.cumsum()[aligned.owners], 0)
    hidden = (words == words[position]) & (np.arange(len(words)) >= position)
    return np.where(hidden, mask, aligned.ids).tolist()


def _joined(parts: list[WordScores]) -> WordScores:
    fields = ("surprisal", "unknown", "n_tokens")
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in fields}
    return WordScores(measure="pseudo", **joined)


def _read(transformer: Transformer, rows: list[list[int]], reads: list[tuple[int, int]]) -> Array:
    positions, targets = torch.tensor(reads).T
    with transformer.running() as loaded:
        each = torch.arange(len(rows))
        states = loaded.forward(loaded.padded(rows), "final").final[each, positions]
        bits, _ = head_of(loaded).read(states, each, targets)
    return bits.numpy()
