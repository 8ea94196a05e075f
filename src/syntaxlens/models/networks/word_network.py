"""What the two word-level networks share in use: from a user's words to units, and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from syntaxlens.core import limits
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import tracked
from syntaxlens.language.tokenizer import sentence_slices
from syntaxlens.models.networks.vocabulary import NO_UNIT, Vocabulary
from syntaxlens.models.protocols import Measure, Wanted, WordScores
from syntaxlens.models.store import StoredModel
from syntaxlens.stimuli.sentence import Sentence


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

    def sentences_of(self, text: Sentence) -> Iterator[Array]:
        """A text's sentences as marked units, split as the training text was."""
        tokenizer, words, most = self.stored.tokenizer, text.words, limits.LONGEST_SENTENCE
        for part in (
            [slice(None)] if tokenizer.pretokenized else sentence_slices(words, text.spaced)
        ):
            tokens = [token for word in words[part] for token in tokenizer.split_word(word)]
            for start in range(0, len(tokens), most):
                yield self.vocabulary.marked(tokens[start : start + most])

    def log_probabilities(self, units: Array) -> Array:
        logits = self.logits(units)
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logits

    def distributions(self, text: Sentence) -> Array:
        """What could stand at each token of a text: shape (tokens, V)."""
        rows = [self.log_probabilities(units)[1:-1] for units in self.sentences_of(text)]
        return np.exp(np.vstack(rows))

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        title = f"Scoring with {self.stored.folder.name}"
        return list(map(self._score, tracked(sentences, title, "texts")))

    def _score(self, text: Sentence) -> WordScores:
        pieces = [self.stored.tokenizer.split_word(word) for word in text.words]
        bits: list[float] = []
        for units in self.sentences_of(text):
            read = self.log_probabilities(units)[np.arange(len(units)), units] / -np.log(2)
            bits += np.where(units == NO_UNIT, np.nan, read)[1:-1].tolist()
        sizes = np.array([len(tokens) for tokens in pieces], int)
        return WordScores(
            np.bincount(np.repeat(np.arange(len(sizes)), sizes), bits, len(sizes)).astype(float),
            self.measure,
            unknown=np.array(
                [any(t not in self.vocabulary.index for t in tokens) for tokens in pieces], bool
            ),
            n_tokens=sizes,
        )
