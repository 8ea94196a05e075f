"""What word-level networks share, from a user's words to units and back; and the single layer.

The units are sentence markers, frequent words, and `xxx<suffix>` classes for the rest.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.core.arrays import Array
from syntaxlens.core.memory import available_memory
from syntaxlens.core.progress import tracked
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.language.tokenizer import sentence_slices
from syntaxlens.models.protocols import Detail, Measure, Reach, Wanted, WordScores
from syntaxlens.models.sites import Site
from syntaxlens.models.store import StoredModel

MARKERS = ("<s>", "</s>")
START, STOP = 0, 1
NO_UNIT = -1
SUFFIXES = ("tion", "ing", "ness", "ment", "ed", "ly", "er", "es", "al", "s", "y")


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    classes: list[str]
    """The suffixes that have a unit, longest first; the empty one stands for plain `xxx`."""

    @classmethod
    def of_model(cls, stored: StoredModel) -> "Vocabulary":
        classes = stored.manifest["suffix_classes"]
        return cls(stored.words[len(MARKERS) : len(stored.words) - len(classes)], classes)

    @cached_property
    def units(self) -> list[str]:
        return [*MARKERS, *self.words, *(f"xxx{suffix}" for suffix in self.classes)]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: unit for unit, word in enumerate(self.words, len(MARKERS))}

    def unit_of(self, token: str) -> int:
        if token in self.index:
            return self.index[token]
        numbered = enumerate(self.classes, len(MARKERS) + len(self.words))
        return next((unit for unit, suffix in numbered if token.endswith(suffix)), NO_UNIT)

    def marked(self, tokens: Sequence[str]) -> Array:
        return np.array([START, *map(self.unit_of, tokens), STOP])


def _own(logs: Array, units: Array) -> Array:
    return np.where(units == NO_UNIT, np.nan, logs[np.arange(len(units)), units])


class WordNetwork(ABC):
    sentence_level = True
    depth = 0

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.vocabulary = Vocabulary.of_model(stored)
        self.measure: Measure = "causal" if stored.settings["context"] == "left" else "pseudo"

    @property
    def reach(self) -> Reach:
        return "before" if self.measure == "causal" else "sentence"

    @abstractmethod
    def logits(self, units: Array) -> Array:
        """Shape (m, V) for a sentence of m units, markers included. `NO_UNIT` gives no input."""

    def describe(self) -> dict[str, Any]:
        return self.stored.describe()

    def tokens_of(self, text: Sentence) -> list[list[str]]:
        """Each word's tokens. A token of the text as written goes to the word where it starts."""
        split, words = self.stored.tokenizer.split_word, text.words
        if all(text.spaced) or self.stored.tokenizer.pretokenized:
            return list(map(split, words))
        pieces: list[list[str]] = [[] for _ in words]
        spans = text.word_spans
        firsts = [at for at, new in enumerate(text.spaced) if new or spans[at].start in text.breaks]
        for first, stop in pairwise([*firsts, len(words)]):
            ends, at = list(accumulate(map(len, words[first:stop]))), 0
            for token in split("".join(words[first:stop])):
                pieces[min(first + bisect_right(ends, at), stop - 1)].append(token)
                at += len(token)
        return pieces

    def sentences_of(
        self, text: Sentence, pieces: list[list[str]] | None = None
    ) -> Iterator[Array]:
        """A text's sentences as marked units, split as the training text was."""
        pieces, most = pieces or self.tokens_of(text), limits.LONGEST_SENTENCE
        whole = self.stored.tokenizer.pretokenized
        for part in [slice(None)] if whole else sentence_slices(text.words, text.spaced):
            tokens = list(chain.from_iterable(pieces[part]))
            for start in range(0, len(tokens), most):
                yield self.vocabulary.marked(tokens[start : start + most])

    def log_probabilities(self, units: Array) -> Array:
        logits = self.logits(units)
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logits

    def own_log_probabilities(self, units: Array) -> Array:
        """Of each unit where it stands."""
        return _own(self.log_probabilities(units), units)

    def distributions(self, text: Sentence) -> Array:
        """What could stand at each token of a text: shape (tokens, V)."""
        rows = [self.log_probabilities(units)[1:-1] for units in self.sentences_of(text)]
        return np.exp(np.vstack(rows))

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        return self.score_in_detail(sentences, Detail())[0]

    def score_in_detail(
        self, sentences: Sequence[Sentence], detail: Detail
    ) -> list[list[WordScores]]:
        texts = tracked(sentences, f"Scoring with {self.stored.folder.name}", "texts")
        return [[self._score(text, uncertainty=detail.uncertainty) for text in texts]]

    def _score(self, text: Sentence, *, uncertainty: bool) -> WordScores:
        pieces = self.tokens_of(text)
        bits, entropy, rank = list[float](), list[float](), list[float]()
        for units in self.sentences_of(text, pieces):
            logs = self.log_probabilities(units) if uncertainty else None
            read = self.own_log_probabilities(units) if logs is None else _own(logs, units)
            bits += (read / -np.log(2))[1:-1].tolist()
            if logs is not None:
                from scipy.special import entr  # every command would wait for SciPy

                entropy += (entr(np.exp(logs)).sum(axis=1) / np.log(2))[1:-1].tolist()
                rank += np.where(np.isnan(read), np.nan, (logs > read[:, None]).sum(axis=1) + 1)[
                    1:-1
                ].tolist()
        sizes = np.array([len(tokens) for tokens in pieces], int)
        firsts = np.where(sizes > 0, sizes.cumsum() - sizes, -1)
        known = self.vocabulary.index.keys()
        return WordScores(
            np.bincount(np.repeat(np.arange(len(sizes)), sizes), bits, len(sizes)).astype(float),
            self.measure,
            unknown=np.array([not (tokens and known >= set(tokens)) for tokens in pieces], bool),
            n_tokens=sizes,
            entropy=np.append(entropy, np.nan)[firsts] if uncertainty else None,
            rank=np.append(rank, np.nan)[firsts] if uncertainty else None,
        )


class SingleLayerNetwork(WordNetwork):
    """Dennis & Mehay's network. It reads only the rows of the words that it meets.

    The logits at position k are Σ_{j<k} a^(k−j) L[wⱼ] + Σ_{j>k} a^(j−k) R[wⱼ], a = exp(−decay).
    """

    priming_rate = 0.1

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self._changes: dict[tuple[str, int], Array] = {}

    def _inputs(self, units: Array) -> dict[str, Array]:
        """For each side, how active the word at position j is when position k is predicted."""
        distance = np.subtract.outer(np.arange(len(units)), np.arange(len(units)))
        activity = np.exp(-self.stored.settings["decay"] * np.abs(distance)) * (units != NO_UNIT)
        activity = np.where(activity > 1e-20, activity, 0).astype(np.float32)  # no denormals
        sides = {"left": np.tril(activity, -1), "right": np.triu(activity, 1)}
        return {side: sides[side] for side in self.stored.arrays}

    def logits(self, units: Array) -> Array:
        logits = np.zeros((len(units), len(self.vocabulary.units)), np.float32)
        for side, activity in self._inputs(units).items():
            rows = self.stored.arrays[side].rows(np.maximum(units, 0))
            for position, unit in enumerate(units.tolist() if self._changes else ()):
                rows[position] += self._changes.get((side, unit), 0)
            logits += activity @ rows
        return logits

    @contextmanager
    def having_learned(self, words: Sequence[str], rate: float) -> Iterator[None]:
        before, changes = self._changes, dict(self._changes)
        for units in self.sentences_of(Sentence.of(*words, join="space")):
            errors = -np.exp(self.log_probabilities(units))
            errors[np.arange(len(units)), units] += 1
            errors[units == NO_UNIT] = 0
            for side, activity in self._inputs(units).items():
                for unit, change in zip(units.tolist(), rate * activity.T @ errors, strict=True):
                    changes[side, unit] = changes.get((side, unit), 0) + change
        self._changes = changes
        try:
            yield
        finally:
            self._changes = before

    def encode_sites(
        self, sentences: Sequence[Sentence], spans: Sequence[Span] | None = None
    ) -> dict[Site, Array]:
        """The paradigmatic distributions, averaged over the tokens of each sentence or span."""
        shape = len(sentences), len(self.vocabulary.units)
        if 4 * shape[0] * shape[1] > available_memory():
            raise SyntaxLensError(
                f"{shape[0]:,} vectors of {shape[1]:,} dimensions do not fit in memory. Use fewer "
                "sentences, or a network with a smaller vocabulary."
            )
        vectors = np.empty(shape, np.float32)
        title = f"Encoding with {self.stored.folder.name}"
        for row, sentence in enumerate(tracked(sentences, title, "sentences")):
            first, last = spans[row] if spans else (0, len(sentence.text))
            inside = [first <= start < last for start, _ in sentence.word_spans]
            chosen = np.repeat(inside, list(map(len, self.tokens_of(sentence))))
            vectors[row] = self.distributions(sentence)[chosen].mean(axis=0)
        return {Site(name="paradigmatic"): vectors}

    def count_unknown(self, sentences: Sequence[Sentence]) -> Array:
        known = self.vocabulary.index
        tokenized = (list(chain(*self.tokens_of(sentence))) for sentence in sentences)
        return np.array([(sum(token not in known for token in t), len(t)) for t in tokenized])
