"""What studies know of a model. `Encoder` and `Scorer` need one method each.

Any other ability is an optional protocol. The built-in models take text with spans, through
`SiteEncoder` and `SpanScorer`.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.models.sites import Site

Arithmetic = Literal["exact", "half", "8-bit", "unchecked"]
"""Of a transformer. `unchecked` is half precision for one too large to be loaded in float32."""
Measure = Literal["causal", "pseudo"]
Reach = Literal["span", "before", "sentence"]
Sentences = Sequence[Sequence[str]]
Wanted = Sequence[Sequence[bool]]
"""For each word of each sentence, whether its score is needed."""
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
        entropy: Of the model's distribution at the word's first token, in bits.
        rank: That token's place in the distribution; the likeliest is 1.
        attention: The entropy of the top layer's attention to earlier tokens, over its most.

    Examples:
        >>> sl.WordScores([9.5, 3.25], unknown=[True, False]).measure
        'causal'
    """

    surprisal: Floats
    measure: Measure = "causal"
    surprisal_corrected: Floats | None = None
    unknown: NDArray[Any] | Sequence[bool] | None = None
    n_tokens: NDArray[Any] | Sequence[int] | None = None
    entropy: Floats | None = None
    rank: Floats | None = None
    attention: Floats | None = None


class Detail(NamedTuple):
    """What to score besides the surprisal at the model's output."""

    layers: tuple[int, ...] = ()
    """Score from each of these instead."""
    uncertainty: bool = False
    """Give `entropy` and `rank`."""
    attention: bool = False
    temperatures: tuple[float, ...] = (1.0,)
    """Each layer is scored at each of these in turn."""
    has_start: bool = True
    """Whether a start token precedes the text. Without one, the first word has no score."""

    @property
    def outputs(self) -> int:
        return (len(self.layers) or 1) * len(self.temperatures)


@runtime_checkable
class Encoder(Protocol):
    """A model of your own that gives sentence vectors.

    Examples:
        >>> class Lengths:
        ...     def encode(self, sentences):
        ...         return {"letters": [[len(text)] for text in sentences]}
        >>> sl.embed(["She ran."], Lengths())
        {'letters': array([[8.]], dtype=float32)}
    """

    def encode(self, sentences: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        """Encode sentences.

        Args:
            sentences: Their normalised text.

        Returns:
            For each variant's name, an (n, d) array with a row for each sentence.
        """


@runtime_checkable
class Scorer(Protocol):
    """A model of your own that gives words a surprisal.

    Examples:
        >>> class Letters:
        ...     def score(self, sentences):
        ...         return [sl.WordScores([len(word) for word in words]) for words in sentences]
        >>> sl.score(["She ran."], Letters())["surprisal"].tolist()
        [3.0, 4.0]
    """

    def score(self, sentences: Sentences) -> Sequence[WordScores]:
        """Score sentences.

        Args:
            sentences: Each one's normalised words.

        Returns:
            One `WordScores` for each sentence.
        """


@runtime_checkable
class SiteEncoder(Protocol):
    def encode_sites(
        self, sentences: Sequence[Sentence], spans: Sequence[Span] | None = None
    ) -> Mapping[Site, NDArray[Any]]:
        """A row for each sentence or, if `spans` are given, for the span that goes with it."""


@runtime_checkable
class SpanScorer(Protocol):
    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> Sequence[WordScores]:
        """Score each sentence's words in its text. `wanted` is as for `score_selected`."""


@runtime_checkable
class DetailedScorer(Protocol):
    @property
    def depth(self) -> int:
        """How many blocks it can score from; 0 if it has no layers."""

    def score_in_detail(
        self, sentences: Sequence[Sentence], detail: Detail
    ) -> Sequence[Sequence[WordScores]]:
        """For each of the layers, or else once, each sentence's scores."""


@runtime_checkable
class HasReach(Protocol):
    @property
    def reach(self) -> Reach:
        """What a span's vector depends on: its words, the text up to its end, or all the text."""


@runtime_checkable
class HasTokenPositions(Protocol):
    def token_positions(self, sentences: Sequence[Sentence], spans: Sequence[Span]) -> NDArray[Any]:
        """An (n, 2) array: the first and last position pooled, for spans that were encoded."""


@runtime_checkable
class HasSeparator(Protocol):
    def separating_regions(self) -> SpanScorer:
        """A scorer that puts the model's own sentence separator between the first two regions."""


@runtime_checkable
class HasUntrained(Protocol):
    def untrained(self) -> SiteEncoder:
        """The same architecture, with the weights that it had before training."""


@runtime_checkable
class SelectiveScorer(Protocol):
    def score_selected(self, sentences: Sentences, wanted: Wanted) -> Sequence[WordScores]:
        """Like `score`, but may skip the correction and give NaN for words that are not wanted."""


@runtime_checkable
class Learner(Protocol):
    priming_rate: float

    def having_learned(self, words: Sequence[str], rate: float) -> AbstractContextManager[None]:
        """Take one learning step on a sentence, and undo it when the block ends."""


@runtime_checkable
class HasVocabulary(Protocol):
    def count_unknown(self, sentences: Sequence[Any]) -> NDArray[Any]:
        """An (n, 2) array: each sentence's unknown tokens, and all its tokens.

        It is given the sentences in the form in which they are encoded.
        """


@runtime_checkable
class Described(Protocol):
    def describe(self) -> Mapping[str, Any]:
        """What identifies the model, for the record of a run."""


AnyEncoder = Encoder | SiteEncoder
AnyScorer = Scorer | SpanScorer
