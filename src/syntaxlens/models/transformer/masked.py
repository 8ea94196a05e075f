"""Pseudo-log-likelihood from a masked transformer (Kauf & Ivanova 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SentenceError, SyntaxLensError
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.progress import progress
from syntaxlens.models.protocols import Sentences, WordScores
from syntaxlens.models.transformer.alignment import Aligned, align
from syntaxlens.models.transformer.batching import plan_batches, run_batches
from syntaxlens.models.transformer.head import head_of
from syntaxlens.models.transformer.runtime import Loaded, Network
from syntaxlens.text.tokenizer import sentence_spans


@dataclass
class MaskedScorer:
    """Each token is scored with itself and the later pieces of its word masked."""

    network: Network
    scheduler: Scheduler = None
    sentence_level = True

    def describe(self) -> dict[str, Any]:
        return self.network.checkpoint.describe()

    def score(self, sentences: Sentences) -> list[WordScores]:
        return self.score_selected(sentences, [[True] * len(words) for words in sentences])

    def score_selected(
        self, sentences: Sentences, wanted: Sequence[Sequence[bool]]
    ) -> list[WordScores]:
        with self.network.running() as loaded:
            parts, mask = self._parts(loaded, sentences), loaded.tokenizer.mask_token_id
        if mask is None:
            raise SyntaxLensError(
                f"{self.network.checkpoint.name} has no mask token. Use another model."
            )
        # Sentences that recur share one array of results.
        bits: dict[tuple[Any, ...], Array] = {}
        jobs: dict[tuple[Any, ...], tuple[Aligned, Array, int]] = {}
        for index, span, own in parts:
            key = _key(own)
            results = bits.setdefault(key, np.full(len(own.ids), np.nan))
            for position in own.wanted_tokens(wanted[index][span]).tolist():
                jobs[key, position] = (own, results, position)
        queue = list(jobs.values())
        plan = plan_batches([len(own.ids) for own, _, _ in queue], loaded.batch_tokens)
        batches = [[queue[index] for index in batch] for batch in plan]
        tasks = (
            (
                [_masked(own, at, mask) for own, _, at in batch],
                [(at, own.ids[at]) for own, _, at in batch],
            )
            for batch in batches
        )
        reads = run_batches(_read, self.network, tasks, len(batches), self.scheduler)
        with progress(
            f"Scoring with {self.network.checkpoint.name}", len(queue), "tokens"
        ) as advance:
            for batch, read in zip(batches, reads, strict=True):
                for (_, results, position), value in zip(batch, read, strict=True):
                    results[position] = value
                advance(len(batch))
        scored: list[list[WordScores]] = [[] for _ in sentences]
        for index, _, own in parts:
            scored[index].append(own.word_scores(bits[_key(own)], "pseudo"))
        return [_joined(own) for own in scored]

    def _parts(self, loaded: Loaded, sentences: Sentences) -> list[tuple[int, slice, Aligned]]:
        """A text that fits the model is one part; a longer one is split into its sentences."""
        parts = []
        for index, whole in enumerate(align(loaded, sentences, special_tokens=True)):
            if len(whole.ids) <= loaded.window:
                parts.append((index, slice(None), whole))
                continue
            spans = sentence_spans(sentences[index])
            pieces = align(loaded, [sentences[index][span] for span in spans], special_tokens=True)
            if (longest := max(len(piece.ids) for piece in pieces)) > loaded.window:
                raise SentenceError(
                    index,
                    f"one sentence is {longest:,} tokens long, and {self.network.checkpoint.name} "
                    f"takes {loaded.window:,}. Shorten it, or use a causal model.",
                )
            parts += [(index, span, piece) for span, piece in zip(spans, pieces, strict=True)]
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


def _read(network: Network, rows: list[list[int]], reads: list[tuple[int, int]]) -> Array:
    positions, targets = torch.tensor(reads).T
    with network.running() as loaded:
        head, each = head_of(loaded), torch.arange(len(rows))
        states = head.states(**loaded.padded(rows))[each, positions]
        bits, _ = head.read(states, each, targets)
    return bits.numpy()
