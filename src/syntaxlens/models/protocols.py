"""What analyses know of a model. `Encoder` and `Scorer` need one method each."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from numpy.typing import NDArray

Measure = Literal["causal", "pseudo"]
Sentences = Sequence[Sequence[str]]
Floats = NDArray[Any] | Sequence[float]


@dataclass(frozen=True)
class WordScores:
    """One sentence's scores. Each array has an entry for each word.

    Attributes:
        surprisal: −log₂ P(word | context), in bits.
        measure: `causal` if the context is the words before, `pseudo` if it includes later ones.
        surprisal_corrected: Surprisal with the word-boundary correction, where one applies.
        unknown: Whether the model lacks the word, or a part of it.
        n_tokens: How many of the model's tokens the word is; one each if not given.
    """

    surprisal: Floats
    measure: Measure = "causal"
    surprisal_corrected: Floats | None = None
    unknown: NDArray[Any] | Sequence[bool] | None = None
    n_tokens: NDArray[Any] | Sequence[int] | None = None


@runtime_checkable
class Encoder(Protocol):
    def encode(self, sentences: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        """Map each variant's name to an (n, d) array with a row for each sentence."""
        ...


@runtime_checkable
class Scorer(Protocol):
    def score(self, sentences: Sentences) -> Sequence[WordScores]:
        """Score each word of each sentence."""
        ...


@runtime_checkable
class SelectiveScorer(Protocol):
    def score_selected(
        self, sentences: Sentences, wanted: Sequence[Sequence[bool]]
    ) -> Sequence[WordScores]:
        """Like `score`, but may skip the correction and give NaN for words that are not wanted."""
        ...


@runtime_checkable
class Learner(Protocol):
    priming_rate: float

    def having_learned(self, words: Sequence[str], rate: float) -> AbstractContextManager[None]:
        """Take one learning step on a sentence, and undo it when the block ends."""
        ...


@runtime_checkable
class HasVocabulary(Protocol):
    def count_unknown(self, sentences: Sequence[str]) -> NDArray[Any]:
        """An (n, 2) array: each sentence's unknown tokens, and all its tokens."""
        ...


@runtime_checkable
class Described(Protocol):
    def describe(self) -> Mapping[str, Any]:
        """What identifies the model, for the record of a run."""
        ...
