"""The ways to give a model a prime, and each row's effect on the targets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.analyses.prime.spec import Prime
from syntaxlens.core import SentenceError, SyntaxLensError, digest, note, warn
from syntaxlens.core.arrays import Array, unit_rows
from syntaxlens.core.progress import progress
from syntaxlens.data.primes import PrimingSet
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.calling import encode, score_words
from syntaxlens.models.options import Model, ModelSettings, chosen_layers
from syntaxlens.models.protocols import AnyEncoder, AnyScorer, HasSeparator, HasUntrained, Learner
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.registry import find_scorer, load_encoder, load_transformer

Effects = Iterator[tuple[str, str, Array]]
"""Each variant, its measure, and its effect for each (row, structure)."""
_MEASURES = {"causal": "log-probability", "pseudo": "pseudo-log-probability"}


class Plan(NamedTuple):
    method: str
    model: Any


def plan_for(name: str, model: Model, request: Prime) -> Plan:
    """The method that was asked for, or else the one that suits. No weights are loaded."""
    method, settings = request.method, request.part(ModelSettings)
    if request.by == "layer":
        transformer = load_transformer(model, "prime through", replace(settings, precision="exact"))
        if transformer.measure != "causal":
            raise SyntaxLensError(
                f"{name} is a masked model, and --by layer needs a causal one. For its cosines by "
                "layer, use --method cosine instead."
            )
        chosen_layers(request.layers, name, transformer.depth, lowest=1)
        return Plan("layer", transformer)
    scorer = None if method == "cosine" else find_scorer(model, settings)
    if scorer is None and method in ("auto", "cosine"):
        encoder = load_encoder(model, settings)
        if method == "auto":
            # From a transformer, people expect probabilities.
            say = warn if isinstance(encoder, HasUntrained) else note
            say(f"{name} gives words no probabilities, so its priming is measured by cosines.")
        return Plan("cosine", encoder)
    plan = primed_scorer(scorer) if scorer else None
    # A trained network starts afresh at each sentence, so context could have no effect on it.
    takes_context = plan and (
        plan.method == "context" or not getattr(scorer, "sentence_level", False)
    )
    if not plan or not (method in ("auto", plan.method) or (method == "context" and takes_context)):
        raise SyntaxLensError(f"{name} cannot be primed by {method}. Leave out --method.")
    return plan if method == "auto" else plan._replace(method=method)


def primed_scorer(scorer: AnyScorer) -> Plan:
    """By learning if it can learn, and otherwise by context."""
    method = "learning" if isinstance(scorer, Learner) else "context"
    return Plan(method, scorer.separating_regions() if isinstance(scorer, HasSeparator) else scorer)


def effects_of(name: str, plan: Plan, pairs: PrimingSet, rate: float | None) -> Effects:
    if plan.method == "cosine":
        yield from by_cosine(name, plan.model, pairs)
        return
    variant = "context"
    if plan.method == "learning":
        variant = f"learning rate {plan.model.priming_rate if rate is None else rate:g}"
    texts = pairs.primes, pairs.targets, pairs.places, pairs.join
    nats, measure = log_probabilities(name, plan, *texts, rate)
    yield variant, _MEASURES[measure], _own_less_other(nats)


def _own_less_other(scores: Array) -> Array:
    """From (row, prime, target) to (row, structure): after its own prime, less after the other."""
    return scores[:, [0, 1], [0, 1]] - scores[:, [1, 0], [0, 1]]


def log_probabilities(
    name: str,
    plan: Plan,
    primes: Sequence[Sequence[str]],
    targets: Sequence[Sequence[str]],
    places: Sequence[str],
    join: str,
    rate: float | None = None,
) -> tuple[Array, str]:
    """In nats, of each row's two targets after each of its primes; and the scores' measure."""
    if plan.method == "context":
        rows = map(product, primes, targets)
        sentences = [Sentence.of(*both, join=join) for row in rows for both in row]
        wanted = [[region == 1 for region in sentence.word_regions] for sentence in sentences]
        size = len(sentences) // len(places)
        scores = score_words(plan.model, name, sentences, lambda at: places[at // size], wanted)
    else:
        scores, wanted, rate = [], [], plan.model.priming_rate if rate is None else rate
        with progress(f"Priming {name}", len(places), "rows") as advance:
            for own, both, place in zip(primes, targets, places, strict=True):
                sentences = list(map(Sentence.of, both))
                for prime in own:
                    wanted += [[True] * len(target.words) for target in sentences]
                    with plan.model.having_learned(prime.split(), rate):
                        scores += score_words(
                            plan.model, name, sentences, [place, place].__getitem__, wanted[-2:]
                        )
                advance(1)
    bits = [scored.surprisal[mask].sum() for scored, mask in zip(scores, wanted, strict=True)]
    return -math.log(2) * np.reshape(bits, (len(places), -1, 2)), scores[0].measure


def by_cosine(name: str, encoder: AnyEncoder, pairs: PrimingSet) -> Effects:
    """Kelly et al.'s measure: how alike the vectors of a prime and a target are."""
    distinct: dict[str, int] = {}
    fours = (primes + targets for primes, targets in zip(pairs.primes, pairs.targets, strict=True))
    rows = np.array([[distinct.setdefault(text, len(distinct)) for text in four] for four in fours])

    def place(index: int) -> str:
        return pairs.places[(rows == index).any(axis=1).argmax()]

    for site, vectors in encode(encoder, name, list(map(Sentence.of, distinct)), place).items():
        if not vectors.any(axis=1).all():
            raise SyntaxLensError(
                f"{name}, variant {site.variant!r}: a vector of zeros has no cosine. Use another "
                "variant."
            )
        parts = np.array_split(rows, len(rows) // 256 + 1)  # to bound the memory
        blocks = (unit_rows(vectors[part].astype(float)) for part in parts)
        cosines = [block[:, :2] @ block[:, 2:].swapaxes(1, 2) for block in blocks]
        yield site.variant, "cosine", _own_less_other(np.concatenate(cosines))


def falls_by_row(scorer: TransformerScorer, pairs: PrimingSet, layers: list[int]) -> Array:
    """The fall in ln P of a row's two targets when one block, or all, sees the other prime."""
    machine, pretrained = scorer.machine, scorer.pretrained
    store = pretrained.results("scores", "by layer", cache=machine.cache)
    rows = list(zip(pairs.primes, pairs.targets, strict=True))
    keys = [digest(row, pairs.join, layers) for row in rows]
    known = {key: np.frombuffer(entry, "<f8") for key, entry in store.get(set(keys))}
    if missing := [at for at, key in enumerate(keys) if key not in known]:
        from syntaxlens.models.transformer.crossed_primes import falls_by_layer  # torch is slow
        from syntaxlens.models.transformer.runtime import Transformer

        def after(prime: str, target: str) -> Sentence:
            return Sentence.of(prime, target, join=pairs.join).normalised()

        texts = [
            (after(primes[own], targets[own]), after(primes[1 - own], targets[own]))
            for primes, targets in (rows[at] for at in missing)
            for own in (0, 1)
        ]
        transformer = Transformer(pretrained, machine.device, form="editable", cache=machine.cache)
        try:
            falls = falls_by_layer(transformer, texts, layers, machine.scheduler)
        except SentenceError as error:
            place = pairs.places[missing[error.index // 2]]
            raise SyntaxLensError(f"{place}: {error.cause}") from None
        fresh = dict(zip((keys[at] for at in missing), falls[::2] + falls[1::2], strict=True))
        store.put({key: values.astype("<f8").tobytes() for key, values in fresh.items()})
        known |= fresh
    return np.array([known[key] for key in keys])
