"""A sentence is its text as written. Its words and regions are spans of that text."""

import re
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from syntaxlens.language.joining import takes_space
from syntaxlens.language.normalising import normalise
from syntaxlens.language.tokenizer import sentence_slices

_WORD = re.compile(r"\S+")


class Span(NamedTuple):
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Sentence:
    """The regions are in order, and hold every character that is not a space."""

    text: str
    regions: tuple[Span, ...]

    @classmethod
    def of(cls, *regions: str, join: str = "auto") -> "Sentence":
        """Write regions one after another. `join` is `auto` or `space`."""
        text, spans = "", []
        for region in regions:
            if text and region and (join == "space" or takes_space(region)):
                text += " "
            spans.append(Span(len(text), len(text) + len(region)))
            text += region
        return cls(text, tuple(spans))

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.stop]

    @property
    def word_spans(self) -> list[Span]:
        """A word ends at a space, or where its region does."""
        matches = (_WORD.finditer(self.text, *region) for region in self.regions)
        return [Span(*match.span()) for match in chain.from_iterable(matches)]

    @property
    def words(self) -> list[str]:
        return [word for region in self.regions for word in self[region].split()]

    @property
    def word_regions(self) -> list[int]:
        return [index for index, span in enumerate(self.regions) for _ in self[span].split()]

    @property
    def spaced(self) -> list[bool]:
        """For each word, whether a space or the start of the text comes before it."""
        if len(self.regions) == 1:
            return [True] * len(self.text.split())
        return [start == 0 or self.text[start - 1] == " " for start, _ in self.word_spans]

    def normalised(self) -> "Sentence":
        """The form that models see, with the same words and regions."""
        if self.text.isascii():
            return self
        edges = sorted({0, len(self.text), *chain.from_iterable(self.regions)})
        pieces = [normalise(self.text[start:stop]) for start, stop in pairwise(edges)]
        moved = dict(zip(edges, accumulate(map(len, pieces), initial=0), strict=True))
        return Sentence("".join(pieces), tuple(Span(moved[a], moved[b]) for a, b in self.regions))

    def split(self) -> list["Sentence"]:
        """The sentences of a longer text, which together have its words."""
        spans, parts = self.word_spans, []
        for words in sentence_slices(self.words, self.spaced):
            first, last = spans[words][0].start, spans[words][-1].stop
            shifted = (Span(start - first, stop - first) for start, stop in spans[words])
            parts.append(Sentence(self.text[first:last], tuple(shifted)))
        return parts
