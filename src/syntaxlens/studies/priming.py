"""`prime`: does a sentence make one of the same structure easier?"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analysis.intervals import grouped_mean
from syntaxlens.core.arrays import Array, unit_rows
from syntaxlens.core.errors import SentenceError, SyntaxLensError
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, plain_numbers, require_choice, require_range
from syntaxlens.core.progress import progress, warn
from syntaxlens.models.loading import (
    EncoderOptions,
    Layers,
    Model,
    Models,
    by_name,
    find_scorer,
    load_encoder,
)
from syntaxlens.models.protocols import Encoder, Learner, Scorer
from syntaxlens.studies.embedding import checked_encoding
from syntaxlens.studies.surprisal import score_words
from syntaxlens.text.priming import PrimingSet, read_priming
from syntaxlens.text.table_reader import TableSource

METHODS = ("auto", "context", "learning", "cosine")
_Measured = Iterator[tuple[str, str, Array]]
"""A variant, a measure, and its values for each (row, prime, target)."""


@plain_numbers
def prime(
    stimuli: TableSource,
    models: Models,
    *,
    method: str = "auto",
    learning_rate: float | None = None,
    every: int = 1,
    sheet: str | None = None,
    layers: Layers = None,
    compose: Names = None,
    pooling: str = "mean",
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Each structure's priming effect: the target after its own prime, less after the other.

    Args:
        method: `context` puts the prime before the target; `learning` takes one step on it, at
            `learning_rate`; both give ln P(target) in nats. `cosine` compares sentence vectors.
            `auto` takes the first of learning, context and cosine that the model can do.
        every: Use every n-th row, from the first.
    """
    require_choice("--method", method, METHODS)
    require_range("--every", every, 1)
    require_range("--learning-rate", learning_rate or 0, 0, 1e6)
    options = EncoderOptions(
        layers, compose, pooling, seed=seed, device=device, cache=cache, scheduler=scheduler
    )
    pairs = read_priming(stimuli, sheet=sheet, every=every)
    plans = {name: _plan(name, model, method, options) for name, model in by_name(models).items()}
    if learning_rate is not None and all(how != "learning" for how, _ in plans.values()):
        raise SyntaxLensError(
            "--learning-rate applies to trained networks, and none is primed by learning here. "
            "Leave it out."
        )
    rows = []
    for name, (how, model) in plans.items():
        if how == "learning":
            measured = _by_learning(
                model, name, pairs, model.priming_rate if learning_rate is None else learning_rate
            )
        else:
            measured = (_by_context if how == "context" else _by_cosine)(model, name, pairs)
        rows += [
            {"model": name, "variant": variant, "measure": measure, **_effect(values, pairs, own)}
            for (variant, measure, values), own in product(measured, (0, 1))
        ]
    table = pd.DataFrame(rows)
    if table["n_targets"].min() < 2:
        warn("Intervals resample targets, and there is only one, so they are left empty.")
    return table


def _effect(values: Array, pairs: PrimingSet, structure: int) -> dict[str, Any]:
    targets = np.array([both[structure] for both in pairs.targets], object)
    differences = values[:, structure, structure] - values[:, 1 - structure, structure]
    effect, distinct = grouped_mean(differences, targets), len(set(targets))
    (low,), (high,) = effect.interval() if distinct > 1 else ([np.nan], [np.nan])
    return {
        "structure": pairs.structures[structure],
        "n": len(targets),
        "effect": effect.value[0],
        "effect_low": low,
        "effect_high": high,
        "n_targets": distinct,
    }


def _plan(name: str, model: Model, method: str, options: EncoderOptions) -> tuple[str, Any]:
    scorer = (
        None
        if method == "cosine"
        else find_scorer(model, device=options.device, scheduler=options.scheduler)
    )
    if method == "cosine" or (method == "auto" and scorer is None):
        return "cosine", load_encoder(model, options)
    able: list[str] = ["learning"] if isinstance(scorer, Learner) else []
    # A trained network starts afresh at each sentence, so context could have no effect on it.
    if scorer is not None and not (able and getattr(scorer, "sentence_level", False)):
        able.append("context")
    if method not in ("auto", *able):
        raise SyntaxLensError(f"{name} cannot be primed by {method}. Leave out --method.")
    return able[0] if method == "auto" else method, scorer


def _measure(kind: str) -> str:
    return "log-probability" if kind == "causal" else "pseudo-log-probability"


def _by_context(scorer: Scorer, name: str, pairs: PrimingSet) -> _Measured:
    sentences, wanted = [], []
    for primes, targets in zip(pairs.primes, pairs.targets, strict=True):
        for before, target in product(map(str.split, primes), map(str.split, targets)):
            sentences.append(before + target)
            wanted.append([False] * len(before) + [True] * len(target))
    scores = score_words(scorer, name, sentences, lambda index: pairs.places[index // 4], wanted)
    bits = [own.surprisal[mask].sum() for own, mask in zip(scores, wanted, strict=True)]
    yield "context", _measure(scores[0].measure), -math.log(2) * np.reshape(bits, (-1, 2, 2))


def _by_learning(learner: Any, name: str, pairs: PrimingSet, rate: float) -> _Measured:
    bits = np.empty((len(pairs.primes), 2, 2))
    with progress(f"Priming {name}", len(bits), "rows") as advance:
        for row, place in enumerate(pairs.places):
            targets = [target.split() for target in pairs.targets[row]]
            wanted = [[True] * len(words) for words in targets]
            for index, sentence in enumerate(pairs.primes[row]):
                with learner.having_learned(sentence.split(), rate):
                    scores = score_words(learner, name, targets, [place, place].__getitem__, wanted)
                bits[row, index] = [own.surprisal.sum() for own in scores]
            advance(1)
    yield f"learning rate {rate:g}", _measure(scores[0].measure), -math.log(2) * bits


def _by_cosine(encoder: Encoder, name: str, pairs: PrimingSet) -> _Measured:
    distinct: dict[str, int] = {}
    rows = np.array(
        [
            [distinct.setdefault(text, len(distinct)) for text in primes + targets]
            for primes, targets in zip(pairs.primes, pairs.targets, strict=True)
        ]
    )
    try:
        encoded = checked_encoding(encoder, name, list(distinct))
    except SentenceError as error:
        raise SyntaxLensError(
            f"{pairs.places[(rows == error.index).any(axis=1).argmax()]}: {error.cause}"
        ) from None
    for variant, vectors in encoded.items():
        if not vectors.any(axis=1).all():
            raise SyntaxLensError(
                f"{name}, variant {variant!r}: a vector of zeros has no cosine. Use another "
                "variant."
            )
        blocks = (
            unit_rows(vectors[own].astype(float))
            for own in np.array_split(rows, len(rows) // 256 + 1)
        )
        yield (
            variant,
            "cosine",
            np.concatenate([own[:, :2] @ own[:, 2:].swapaxes(1, 2) for own in blocks]),
        )
