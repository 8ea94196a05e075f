"""What the two word-level networks share in use: from a user's words to units, and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.models.protocols import Measure, Sentences, WordScores
from syntaxlens.models.store import StoredModel
from syntaxlens.models.vocabulary import NO_UNIT, Vocabulary
from syntaxlens.text.corpus import LONGEST_SENTENCE
from syntaxlens.text.tokenizer import sentence_spans


class WordNetwork(ABC):
    sentence_level = True

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.vocabulary = Vocabulary.of_model(stored)
        self.measure: Measure = "causal" if stored.settings["context"] == "left" else "pseudo"

    @abstractmethod
    def logits(self, units: Array) -> Array:
        """Shape (m, V) for a sentence of m units, markers included. `NO_UNIT` gives no input."""

    def describe(self) -> dict[str, Any]:
        return self.stored.describe()

    def sentences_of(self, words: Sequence[str]) -> Iterator[Array]:
        """A text's sentences as marked units, split as the training text was."""
        tokenizer = self.stored.tokenizer
        for span in [slice(None)] if tokenizer.pretokenized else sentence_spans(words):
            tokens = [token for word in words[span] for token in tokenizer.split_word(word)]
            for start in range(0, len(tokens), LONGEST_SENTENCE):
                yield self.vocabulary.marked(tokens[start : start + LONGEST_SENTENCE])

    def log_probabilities(self, units: Array) -> Array:
        logits = self.logits(units)
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logits

    def distributions(self, words: Sequence[str]) -> Array:
        """What could stand at each token of a text: shape (tokens, V)."""
        return np.exp(
            np.vstack([self.log_probabilities(own)[1:-1] for own in self.sentences_of(words)])
        )

    def score(self, sentences: Sentences) -> list[WordScores]:
        if len(sentences) < 100:
            return [self._score(words) for words in sentences]
        scores = []
        with progress(
            f"Scoring with {self.stored.folder.name}", len(sentences), "texts"
        ) as advance:
            for words in sentences:
                scores.append(self._score(words))
                advance(1)
        return scores

    def _score(self, words: Sequence[str]) -> WordScores:
        pieces = [self.stored.tokenizer.split_word(word) for word in words]
        bits: list[float] = []
        for units in self.sentences_of(words):
            read = self.log_probabilities(units)[np.arange(len(units)), units] / -np.log(2)
            bits += np.where(units == NO_UNIT, np.nan, read)[1:-1].tolist()
        sizes = np.array([len(own) for own in pieces], int)
        return WordScores(
            np.bincount(np.repeat(np.arange(len(words)), sizes), bits, len(words)).astype(float),
            self.measure,
            unknown=np.array(
                [any(t not in self.vocabulary.index for t in own) for own in pieces], bool
            ),
            n_tokens=sizes,
        )
