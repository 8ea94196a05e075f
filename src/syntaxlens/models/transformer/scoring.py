"""Scores from a transformer, through the disk cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from syntaxlens import __version__
from syntaxlens.core import SentenceError, digest
from syntaxlens.core.cache import EntryCache
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import Measure, Wanted, WordScores
from syntaxlens.models.transformer.precision import (
    SCORES,
    Arithmetic,
    Sample,
    Verdict,
    form_for,
    sample_of,
    settle,
)
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.token_scores import TokenScores, comment_on_tokens
from syntaxlens.stimuli.sentence import Sentence

_CACHE_LAYOUT = 1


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

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        everything = range(len(sentences))
        self._verdict = self._verdict or self._settle(sentences, wanted)
        scored = self._scored(sentences, wanted, everything, self._verdict.arithmetic)
        comment_on_tokens(self.pretrained.name, scored)
        return [text.by_word(self.measure) for text in scored]

    def _settle(self, sentences: Sequence[Sentence], wanted: Wanted | None) -> Verdict:
        if self.machine.precision == "exact":
            return Verdict()
        sample = sample_of([sentence.text for sentence in sentences])

        def bits(arithmetic: Arithmetic) -> Any:
            scored = self._scored(sentences, wanted, sample, arithmetic)
            return np.concatenate([text.bits for text in scored])

        def error() -> float:
            exact, fast = bits("exact"), bits("fast")
            gaps = np.abs(fast - exact)[~np.isnan(exact)]
            return float(gaps.sum() / max(len(gaps), 1))

        asked = digest(self.separates, [_cache_key(sentences, wanted, index) for index in sample])
        return settle(self.pretrained, self.machine, SCORES, Sample(asked, len(sample), error))

    def _scored(
        self,
        sentences: Sequence[Sentence],
        wanted: Wanted | None,
        chosen: Sequence[int],
        arithmetic: Arithmetic,
    ) -> list[TokenScores]:
        weights = self.pretrained.identity() if self.machine.cache else ""
        identity = digest(_CACHE_LAYOUT, __version__, weights, self.separates, arithmetic)
        store = EntryCache("scores", identity, enabled=self.machine.cache)
        keys, missing = [_cache_key(sentences, wanted, index) for index in chosen], dict[str, int]()
        for key, index in zip(keys, chosen, strict=True):
            missing.setdefault(key, index)
        found = {key: TokenScores.from_bytes(entry) for key, entry in store.get(list(missing))}
        if new := [(key, index) for key, index in missing.items() if key not in found]:
            texts = [sentences[index] for _, index in new]
            needed = None if wanted is None else [wanted[index] for _, index in new]
            try:
                for finished in self._compute(texts, needed, arithmetic):
                    found |= {new[at][0]: scores for at, scores in finished.items()}
                    store.put({new[at][0]: scores.to_bytes() for at, scores in finished.items()})
            except SentenceError as error:
                raise SentenceError(new[error.index][1], error.cause) from None
        return [found[key] for key in keys]

    def _compute(
        self, sentences: Sequence[Sentence], wanted: Wanted | None, arithmetic: Arithmetic
    ) -> Iterator[dict[int, TokenScores]]:
        """The sentences that each batch finishes, so that an interrupted run keeps them."""
        from syntaxlens.models.transformer.causal import causal_scores
        from syntaxlens.models.transformer.masked import masked_scores
        from syntaxlens.models.transformer.runtime import Transformer

        masks, machine = self.measure == "pseudo", self.machine
        work = sum(len(one.text) * (len(one.words) if masks else 1) for one in sentences)
        transformer = Transformer(self.pretrained, machine.device, form=form_for(arithmetic, work))
        transformer.require_head()
        if masks:
            return masked_scores(transformer, sentences, wanted, machine.scheduler, self.separates)
        return causal_scores(transformer, sentences, wanted, machine.scheduler)


@dataclass
class MaskedScorer(TransformerScorer):
    measure: Measure = "pseudo"
    sentence_level = True

    def separating_regions(self) -> "MaskedScorer":
        return replace(self, separates=True)


def _cache_key(sentences: Sequence[Sentence], wanted: Wanted | None, index: int) -> str:
    sentence = sentences[index]
    words = "all" if wanted is None else "".join("01"[bool(flag)] for flag in wanted[index])
    edges = [int(edge) for span in sentence.regions for edge in span]
    return f"{edges} {list(map(int, sentence.breaks))} {words}\n{sentence.text}"
