"""A transformer at another temperature, with a short context or with no start token, as a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from syntaxlens.core import SentenceError, SyntaxLensError, listing, note
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.models.options import Machine, Models
from syntaxlens.models.protocols import AnyScorer, Detail, Wanted, WordScores
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.predictors.options import Variant, Variants
from syntaxlens.registry import load_scorers

_Scored = list[list[WordScores]]


@dataclass
class _Pass:
    """What the temperatures of one model, context and start share: the last texts' scores."""

    temperatures: tuple[float, ...]
    asked: object = None
    scored: _Scored = field(default_factory=list)


@dataclass
class _Varied:
    base: TransformerScorer
    variant: Variant
    shared: _Pass

    def __getattr__(self, name: str) -> Any:
        if name not in ("measure", "sentence_level"):
            raise AttributeError(name)
        return getattr(self.base, name)

    @property
    def depth(self) -> int:
        return self.base.depth

    @property
    def skips_first_word(self) -> bool:
        return not self.variant.has_start

    def describe(self) -> dict[str, Any]:
        return self.base.describe() | self.variant._asdict()

    def score_spans(
        self, sentences: Sequence[Sentence], wanted: Wanted | None = None
    ) -> list[WordScores]:
        return self.score_in_detail(sentences, Detail())[0]

    def score_in_detail(self, sentences: Sequence[Sentence], detail: Detail) -> _Scored:
        shared, variant = self.shared, self.variant
        detail = detail._replace(temperatures=shared.temperatures, has_start=variant.has_start)
        if shared.asked != (list(sentences), detail):
            shared.scored = (
                self._in_windows(sentences, detail)
                if variant.context_words
                else self.base.score_in_detail(sentences, detail)
            )
            shared.asked = list(sentences), detail
        return shared.scored[
            shared.temperatures.index(variant.temperature) :: len(shared.temperatures)
        ]

    def _in_windows(self, sentences: Sequence[Sentence], detail: Detail) -> _Scored:
        """Each word is scored as the last of a text of its own."""
        count = self.variant.context_words or 0
        sizes = [len(sentence.words) for sentence in sentences]
        windows = [window for sentence in sentences for window in _windows(sentence, count)]
        try:
            scored = self.base.score_in_detail(windows, detail)
        except SentenceError as error:
            index = int(np.searchsorted(np.cumsum(sizes), error.index, "right"))
            raise SentenceError(index, error.cause) from None
        edges = np.cumsum([0, *sizes]).tolist()
        return [[_last_words(own[start:stop]) for start, stop in pairwise(edges)] for own in scored]


def _windows(sentence: Sentence, count: int) -> list[Sentence]:
    """Each keeps the space before its first word, so that it has the whole text's tokens."""
    spans, windows = sentence.word_spans, []
    for at, span in enumerate(spans):
        inside = spans[max(at - count, 0) : at + 1]
        start = inside[0].start - (sentence.text[: inside[0].start][-1:] == " ")
        regions = tuple(Span(first - start, last - start) for first, last in inside)
        windows.append(Sentence(sentence.text[start : span.stop], regions))
    return windows


def _last_words(scores: Sequence[WordScores]) -> WordScores:
    names = [entry.name for entry in fields(WordScores) if entry.name != "measure"]
    given = (name for name in names if getattr(scores[0], name) is not None)
    lasts: Any = {name: np.array([getattr(each, name)[-1] for each in scores]) for name in given}
    return replace(scores[0], **lasts)


def load_variants(models: Models | None, machine: Machine, asked: Variants) -> dict[str, AnyScorer]:
    """The models, with each transformer once for each variant."""
    scorers, variants = (
        load_scorers(models, machine) if models is not None else {},
        asked.variants(),
    )
    if variants == [Variant()]:
        return scorers
    is_causal_only = any(variant._replace(temperature=1) != Variant() for variant in variants)
    able = {
        name: scorer
        for name, scorer in scorers.items()
        if isinstance(scorer, TransformerScorer)
        and (scorer.measure == "causal" or not is_causal_only)
    }
    kind = "causal transformers" if is_causal_only else "transformers"
    if not able:
        raise SyntaxLensError(
            f"--temperature, --context-words and --start-token are for {kind}, and no model is "
            "one. Leave them out."
        )
    if others := scorers.keys() - able.keys():
        note(f"Variants are made of {kind}, so there are none of {listing(sorted(others))}.")
    temperatures = tuple(dict.fromkeys(variant.temperature for variant in variants))
    found: dict[str, Any] = {}
    for name, scorer in scorers.items():
        passes = {variant[:2]: _Pass(temperatures) for variant in variants}
        for variant in variants if name in able else ():
            label = f"{name} ({variant.in_words()})" if variant != Variant() else name
            found[label] = _Varied(able[name], variant, passes[variant[:2]])
        if name not in able:
            found[name] = scorer
    return found
