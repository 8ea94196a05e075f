"""The one way in which studies call a scorer, with the checks on what comes back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SentenceError, SyntaxLensError, listing
from syntaxlens.core.executor import Scheduler
from syntaxlens.models.loading import Models, by_name, load_scorer
from syntaxlens.models.protocols import Scorer, SelectiveScorer, Sentences, WordScores
from syntaxlens.text.words import normalise_words


class Scores(NamedTuple):
    """`WordScores` with every optional field filled in."""

    measure: str
    surprisal: Array
    surprisal_corrected: Array
    unknown: Array
    n_tokens: Array


def load_scorers(models: Models, device: str, scheduler: Scheduler) -> dict[str, Scorer]:
    return {
        name: load_scorer(model, device=device, scheduler=scheduler)
        for name, model in by_name(models).items()
    }


def score_words(
    scorer: Scorer,
    name: str,
    sentences: Sentences,
    place: Callable[[int], str],
    wanted: Sequence[Sequence[bool]] | None = None,
) -> list[Scores]:
    """Score sentences. If some words are `wanted`, those must get a value and the rest need not."""
    seen = [normalise_words(words) for words in sentences]
    try:
        if wanted is not None and isinstance(scorer, SelectiveScorer):
            results = list(scorer.score_selected(seen, wanted))
        else:
            results = list(scorer.score(seen))
    except SentenceError as error:
        raise SyntaxLensError(f"{place(error.index)}: {error.cause}") from None
    if len(results) != len(seen) or not all(isinstance(own, WordScores) for own in results):
        raise SyntaxLensError(f"{name}: score() must return one WordScores for each sentence.")
    scores = [_filled(own) for own in results]
    if (measures := {own.measure for own in scores}) not in ({"causal"}, {"pseudo"}):
        raise SyntaxLensError(
            f"{name}: score() gave the measure {listing(measures)}. It must be 'causal' for all "
            "sentences, or 'pseudo'."
        )
    for index, (words, own) in enumerate(zip(seen, scores, strict=True)):
        if any(array.shape != (len(words),) for array in own[1:]):
            raise SyntaxLensError(
                f"{place(index)}: {name} must give one value for each of the {len(words)} words."
            )
        needed = ~own.unknown if wanted is None else np.asarray(wanted[index], bool)
        if (lacking := needed & ~np.isfinite(own.surprisal)).any():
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
    )
