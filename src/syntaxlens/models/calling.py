"""The one way in which studies call a model, with the checks on what comes back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.core import SentenceError, SyntaxLensError, limits, listing
from syntaxlens.core.arrays import Array
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models import protocols
from syntaxlens.models.protocols import AnyEncoder, AnyScorer, Detail, Wanted, WordScores
from syntaxlens.models.sites import Site

Place = Callable[[int], str]
"""From a sentence's index to where the user can find it."""


class Scores(NamedTuple):
    """`WordScores` with every optional field filled in."""

    measure: str
    surprisal: Array
    surprisal_corrected: Array
    unknown: Array
    n_tokens: Array
    entropy: Array
    rank: Array
    attention: Array


def describe(model: object) -> dict[str, Any]:
    if isinstance(model, protocols.Described):
        return dict(model.describe())
    return {"kind": "custom", "class": f"{type(model).__module__}.{type(model).__qualname__}"}


@contextmanager
def _naming(place: Place) -> Iterator[None]:
    """Turn an error about the nth sentence into one that names its file and row."""
    try:
        yield
    except SentenceError as error:
        raise SyntaxLensError(f"{place(error.index)}: {error.cause}") from None


def _for_encoder(encoder: AnyEncoder, sentences: Sequence[Sentence]) -> list[Any]:
    seen = [sentence.normalised() for sentence in sentences]
    return seen if isinstance(encoder, protocols.SiteEncoder) else [text.text for text in seen]


def count_unknown(encoder: AnyEncoder, sentences: Sequence[Sentence]) -> Array | None:
    """Each sentence's unknown tokens and all its tokens, if the model has a vocabulary."""
    if not isinstance(encoder, protocols.HasVocabulary):
        return None
    return np.asarray(encoder.count_unknown(_for_encoder(encoder, sentences)))


def require_encodable(sentences: Sequence[Sentence], place: Place) -> None:
    most = limits.WORDS_TO_ENCODE
    for index, sentence in enumerate(sentences):
        if len(sentence.text) > most and (count := len(Tokenizer()(sentence.text))) > most:
            raise SyntaxLensError(
                f"{place(index)}: the sentence has {count:,} words and punctuation marks, and the "
                f"limit is {most:,}. Split it into several rows."
            )


def require_spans(encoder: AnyEncoder, name: str) -> None:
    if not isinstance(encoder, protocols.SiteEncoder):
        raise SyntaxLensError(
            f"{name} encodes whole sentences only, not their regions or words. Use a built-in "
            "model, or leave out --by and --target."
        )


def encode(
    encoder: AnyEncoder,
    name: str,
    sentences: Sequence[Sentence],
    place: Place,
    spans: Sequence[Span] | None = None,
) -> dict[Site, Array]:
    """Encode, and refuse anything that would make a wrong number downstream.

    `spans` are of the normalised sentences.
    """
    seen = _for_encoder(encoder, sentences)
    encoded: Mapping[Any, Any]
    if spans is not None:
        require_spans(encoder, name)
    with _naming(place):
        if isinstance(encoder, protocols.SiteEncoder):
            encoded = encoder.encode_sites(seen, spans)
        else:
            encoded = encoder.encode(seen)
    if not isinstance(encoded, Mapping) or not encoded:
        raise SyntaxLensError(f"{name}: encode() must return a dict from variant names to arrays.")
    checked = {}
    for key, values in encoded.items():
        site = replace(key if isinstance(key, Site) else Site.named(str(key)), model=name)
        where = f"{name}, variant {site.variant!r}"
        try:
            checked[site] = array = _as_array(values)
        except (TypeError, ValueError) as error:
            message = f"{where}: encode() must give a matrix of numbers ({error})."
            raise SyntaxLensError(message) from error
        if array.ndim != 2 or len(array) != len(sentences) or not array.shape[1]:
            raise SyntaxLensError(
                f"{where}: encode() gave shape {array.shape} for {len(sentences):,} sentences. It "
                "must give one row for each."
            )
        if not (finite := np.isfinite(array).all(axis=1)).all():
            raise SyntaxLensError(
                f"{where}: the vector of {sentences[int(finite.argmin())].text!r} holds NaN or "
                "infinity. Check the model's weights."
            )
    return checked


def _as_array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a torch tensor, which may be on a GPU
        values = values.detach().float().cpu()
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float32)


def score_words(
    scorer: AnyScorer,
    name: str,
    sentences: Sequence[Sentence],
    place: Place,
    wanted: Wanted | None = None,
) -> list[Scores]:
    """Score sentences. If some words are `wanted`, those must get a value and the rest need not."""
    seen = [sentence.normalised() for sentence in sentences]
    with _naming(place):
        if isinstance(scorer, protocols.SpanScorer):
            results = list(scorer.score_spans(seen, wanted))
        elif wanted is not None and isinstance(scorer, protocols.SelectiveScorer):
            results = list(scorer.score_selected([sentence.words for sentence in seen], wanted))
        else:
            results = list(scorer.score([sentence.words for sentence in seen]))
    return _checked(results, name, seen, place, wanted, scorer)


def score_in_detail(
    scorer: AnyScorer, name: str, sentences: Sequence[Sentence], place: Place, detail: Detail
) -> list[list[Scores]]:
    """For each of the layers, or else once. A user's own scorer gives what it can."""
    if detail == Detail() or not isinstance(scorer, protocols.DetailedScorer):
        return [score_words(scorer, name, sentences, place)]
    seen = [sentence.normalised() for sentence in sentences]
    with _naming(place):
        layers = scorer.score_in_detail(seen, detail)
    return [_checked(results, name, seen, place, None, scorer) for results in layers]


def _checked(
    results: Sequence[Any],
    name: str,
    seen: list[Sentence],
    place: Place,
    wanted: Wanted | None,
    scorer: AnyScorer,
) -> list[Scores]:
    """Refuse scores that would make a wrong number downstream, and fill in the optional ones."""
    if len(results) != len(seen) or not all(isinstance(entry, WordScores) for entry in results):
        raise SyntaxLensError(f"{name}: score() must return one WordScores for each sentence.")
    scores = list(map(_filled, results))
    if (measures := {scored.measure for scored in scores}) not in ({"causal"}, {"pseudo"}):
        raise SyntaxLensError(
            f"{name}: score() gave the measure {listing(measures)}. It must be 'causal' for all "
            "sentences, or 'pseudo'."
        )
    for index, (sentence, scored) in enumerate(zip(seen, scores, strict=True)):
        words = sentence.words
        if any(array.shape != (len(words),) for array in scored[1:]):
            raise SyntaxLensError(
                f"{place(index)}: {name} must give one value for each of the {len(words)} words."
            )
        needed = ~scored.unknown if wanted is None else np.asarray(wanted[index], bool)
        needed = needed & (np.arange(len(words)) >= getattr(scorer, "skips_first_word", False))
        if (lacking := needed & ~np.isfinite(scored.surprisal)).any():
            raise SyntaxLensError(
                f"{place(index)}: {name} gives {words[lacking.argmax()]!r} no probability. If it "
                "is a trained network, train it on more text or with --include-words."
            )
    return scores


def _filled(scores: WordScores) -> Scores:
    surprisal = np.asarray(scores.surprisal, float)

    def given(values: object, default: Array) -> Array:
        return default if values is None else np.asarray(values, default.dtype)

    return Scores(
        scores.measure,
        surprisal,
        given(scores.surprisal_corrected, surprisal),
        given(scores.unknown, np.zeros(surprisal.shape, bool)),
        given(scores.n_tokens, np.ones(surprisal.shape, int)),
        given(scores.entropy, np.full(surprisal.shape, np.nan)),
        given(scores.rank, np.full(surprisal.shape, np.nan)),
        given(scores.attention, np.full(surprisal.shape, np.nan)),
    )
