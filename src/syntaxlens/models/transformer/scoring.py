"""Scores from a transformer, through the disk cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.core import SentenceError, digest
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import Arithmetic, Detail, Measure, Wanted, WordScores
from syntaxlens.models.transformer import precision
from syntaxlens.models.transformer.architectures import depth_of
from syntaxlens.models.transformer.precision import Verdict
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.tokens import TokenScores, comment_on_tokens

_CACHE_LAYOUT = 1


class _Asked(NamedTuple):
    sentences: Sequence[Sentence]
    wanted: Wanted | None
    detail: Detail

    def only(self, chosen: Sequence[int]) -> "_Asked":
        wanted = None if self.wanted is None else [self.wanted[index] for index in chosen]
        return _Asked([self.sentences[index] for index in chosen], wanted, self.detail)

    def cache_keys(self, index: int) -> tuple[str, ...]:
        """One for each layer and temperature."""
        sentence, wanted = self.sentences[index], self.wanted
        words = "all" if wanted is None else "".join("01"[bool(flag)] for flag in wanted[index])
        edges = [int(edge) for edge in chain(*sentence.regions, [-1], sentence.breaks)]
        detail = self.detail
        kinds = f"{detail.uncertainty} {detail.attention} {detail.has_start}"
        key = f"{kinds} {edges} {words}\n{sentence.text}"
        outputs = product(detail.layers or ["output"], detail.temperatures)
        return tuple(f"{layer} {temperature:g} {key}" for layer, temperature in outputs)


@dataclass
class TransformerScorer:
    """When every sentence is in the cache, torch is not even imported."""

    pretrained: Pretrained
    machine: Machine
    measure: Measure = "causal"
    separates: bool = False
    _verdict: Verdict | None = field(default=None, init=False)

    def describe(self) -> dict[str, Any]:
        facts = self.pretrained.describe(cache=self.machine.cache)
        return facts | (self._verdict.describe() if self._verdict else {})

    @property
    def depth(self) -> int:
        return depth_of(self.pretrained.config) or 0

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        return self.score_in_detail(sentences, Detail(), wanted)[0]

    def score_in_detail(
        self, sentences: Sequence[Sentence], detail: Detail, wanted: Wanted | None = None
    ) -> list[list[WordScores]]:
        detail = detail._replace(attention=detail.attention and self.measure == "causal")
        asked = _Asked(sentences, wanted, detail)
        self._verdict = self._settle(asked)
        layers = self._scored(asked, range(len(sentences)), self._verdict.arithmetic)
        comment_on_tokens(self.pretrained.name, layers[0])
        return [[text.by_word(self.measure) for text in layer] for layer in layers]

    def _settle(self, asked: _Asked) -> Verdict:
        """Whether fewer bits may be used, by a check on some of the sentences."""
        if self.machine.precision == "exact":
            return Verdict()

        def bits(sample: list[int], arithmetic: Arithmetic) -> Any:
            layers = self._scored(asked, sample, arithmetic)
            return np.array([np.concatenate([text.bits for text in layer]) for layer in layers])

        def error(sample: list[int], arithmetic: Arithmetic) -> float:
            exact, fast = bits(sample, "exact"), bits(sample, arithmetic)
            gaps = np.abs(fast - exact)[:, ~np.isnan(exact[0])]
            return float(gaps.sum(axis=1).max() / max(gaps.shape[1], 1))

        texts = [sentence.text for sentence in asked.sentences]
        sizes = list(map(len, texts))
        if self.measure == "pseudo":  # a pass for each word that is wanted
            wanted = asked.wanted or [[True] * len(text.words) for text in asked.sentences]
            sizes = [size * sum(flags) for size, flags in zip(sizes, wanted, strict=True)]
        work = precision.Work(digest(self.separates, asked.detail), texts, sizes, error)
        return precision.settle(
            self.pretrained, self.machine, precision.SCORES, work, self._verdict
        )

    def _scored(
        self, asked: _Asked, chosen: Sequence[int], arithmetic: Arithmetic
    ) -> list[list[TokenScores]]:
        """By layer, and then by sentence."""
        how = _CACHE_LAYOUT, self.separates, arithmetic
        store = self.pretrained.results("scores", *how, cache=self.machine.cache)
        keys = list(map(asked.cache_keys, chosen))
        first: dict[tuple[str, ...], int] = {}
        for by_layer, index in zip(keys, chosen, strict=True):
            first.setdefault(by_layer, index)
        found = {key: TokenScores.from_bytes(entry) for key, entry in store.get(chain(*first))}
        if new := [index for by_layer, index in first.items() if not found.keys() >= set(by_layer)]:
            try:
                for finished in self._compute(asked.only(new), arithmetic):
                    fresh = {
                        key: scores
                        for at, layers in finished.items()
                        for key, scores in zip(asked.cache_keys(new[at]), layers, strict=True)
                    }
                    found |= fresh
                    store.put({key: scores.to_bytes() for key, scores in fresh.items()})
            except SentenceError as error:
                raise SentenceError(new[error.index], error.cause) from None
        return [[found[key] for key in layer] for layer in zip(*keys, strict=True)]

    def _compute(
        self, asked: _Asked, arithmetic: Arithmetic
    ) -> Iterator[dict[int, list[TokenScores]]]:
        """The sentences that each batch finishes, so that an interrupted run keeps them."""
        from syntaxlens.models.transformer.predictions import causal_scores, masked_scores
        from syntaxlens.models.transformer.runtime import Transformer

        machine = self.machine
        transformer = Transformer(self.pretrained, machine.device, None, arithmetic, machine.cache)
        transformer.require_head()
        if self.measure == "pseudo":
            return masked_scores(transformer, *asked, machine.scheduler, self.separates)
        return causal_scores(transformer, *asked, machine.scheduler)


@dataclass
class MaskedScorer(TransformerScorer):
    measure: Measure = "pseudo"
    sentence_level = True

    def separating_regions(self) -> "MaskedScorer":
        return replace(self, separates=True)
