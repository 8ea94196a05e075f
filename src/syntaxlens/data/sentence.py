"""A sentence is its text as written. Its words and regions are spans of that text."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress, pairwise
from typing import NamedTuple

from syntaxlens.core import SyntaxLensError, excerpt
from syntaxlens.language.joining import spaces_before
from syntaxlens.language.normalising import (
    HOW_TO_MARK_WORDS,
    WORD_BREAK,
    count_unspaced,
    is_clause,
    lacks_word_breaks,
    normalise,
    unspaced_runs,
)
from syntaxlens.language.tokenizer import may_end_sentence, sentence_slices

_WORD = re.compile(r"\S+")


class Span(NamedTuple):
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Sentence:
    """The regions are in order, and hold every character that is not a space."""

    text: str
    regions: tuple[Span, ...]
    breaks: tuple[int, ...] = ()
    """Where a zero-width space stood between two words."""

    @classmethod
    def of(cls, *regions: str, join: str = "auto") -> "Sentence":
        """Write regions one after another. `join` is `auto`, `space` or `none`."""
        filled = [region for region in regions if region]
        spaces = iter(spaces_before(filled) if join == "auto" else [join == "space"] * len(filled))
        text = ""
        spans = []
        breaks = []
        for region in regions:
            text += " " if region and next(spaces) and text else ""
            start = len(text)
            first, *words = region.split(WORD_BREAK)
            text += first
            for word in words:
                breaks.append(len(text))
                text += word
            spans.append(Span(start, len(text)))
        return cls(text, tuple(spans), tuple(breaks))

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.stop]

    @property
    def word_spans(self) -> list[Span]:
        """A word ends at a space, at a break, or where its region does."""
        edges = sorted({*self.breaks, *chain.from_iterable(self.regions)})
        matches = (_WORD.finditer(self.text, *stretch) for stretch in pairwise(edges))
        return [Span(*match.span()) for match in chain.from_iterable(matches)]

    @property
    def _is_plain(self) -> bool:
        return len(self.regions) == 1 and not self.breaks

    @property
    def words(self) -> list[str]:
        return self.text.split() if self._is_plain else [self[span] for span in self.word_spans]

    @property
    def word_regions(self) -> list[int]:
        if len(self.regions) == 1:
            return [0] * len(self.words)
        stops = [stop for _, stop in self.regions]
        return [bisect_left(stops, stop) for _, stop in self.word_spans]

    @property
    def spaced(self) -> list[bool]:
        """For each word, whether a space or the start of the text comes before it."""
        if self._is_plain:
            return [True] * len(self.words)
        return [start == 0 or self.text[start - 1] == " " for start, _ in self.word_spans]

    @property
    def counted(self) -> list[bool]:
        """For each word, whether a reader would count it: not a clitic or an attached mark."""
        pairs = zip(self.spaced, self.words, strict=True)
        return [spaced or bool(unspaced_runs(word[0])) for spaced, word in pairs]

    @property
    def shown_spans(self) -> list[Span]:
        """The words as a reader is shown them, each with any clitics and marks that follow it."""
        spans: list[Span] = []
        for counts, span in zip(self.counted, self.word_spans, strict=True):
            spans.append(span if counts else Span(spans.pop().start, span.stop))
        return spans

    @property
    def shown_words(self) -> list[str]:
        return [self[span] for span in self.shown_spans]

    @property
    def segmented(self) -> str:
        """The text for word-level models: with a space wherever a word is known to begin."""
        if self._is_plain or self.text.isascii():
            return self.text
        pairs = zip(self.counted, self.words, strict=True)
        return "".join(f" {word}" if counts else word for counts, word in pairs).lstrip()

    @property
    def marked(self) -> str:
        """The text with a zero-width space wherever a word is known to begin without a space."""
        if self._is_plain or self.text.isascii():
            return self.text
        parts = zip(self.spaced, self.counted, self.words, strict=True)
        gaps = {(True, True): " ", (False, True): WORD_BREAK, (False, False): ""}
        return "".join(gaps[spaced, counts] + word for spaced, counts, word in parts).lstrip()

    def normalised(self) -> "Sentence":
        """The form that models see, with the same words and regions."""
        if self.text.isascii():
            return self
        edges = sorted({0, len(self.text), *self.breaks, *chain.from_iterable(self.regions)})
        pieces = [normalise(self.text[start:stop]) for start, stop in pairwise(edges)]
        moved = dict(zip(edges, accumulate(map(len, pieces), initial=0), strict=True))
        regions = tuple(Span(moved[start], moved[stop]) for start, stop in self.regions)
        return Sentence("".join(pieces), regions, tuple(moved[at] for at in self.breaks))

    def split(self) -> list["Sentence"]:
        """The sentences of a longer text, which together have its words."""
        spans = self.word_spans
        parts = []
        for words in sentence_slices(self.words, self.spaced):
            first, last = spans[words][0].start, spans[words][-1].stop
            shifted = (Span(start - first, stop - first) for start, stop in spans[words])
            breaks = tuple(at - first for at in self.breaks if first < at < last)
            parts.append(Sentence(self.text[first:last], tuple(shifted), breaks))
        return parts


def without_word_breaks(sentences: Sequence[Sentence]) -> list[bool]:
    """Which sentences are in an unspaced script with no marks, so that their words are unknown."""
    if all(sentence.text.isascii() for sentence in sentences):
        return [False] * len(sentences)
    texts = [sentence.words for sentence in sentences]
    # A short run of letters may be one word. It is a sentence where many others seem to be.
    is_run = [len(words) == 1 and count_unspaced(words[0]) > 2 for words in texts]
    seems_so = [
        lacks_word_breaks(words) or (run and may_end_sentence(words[0]))
        for words, run in zip(texts, is_run, strict=True)
    ]
    if sum(seems_so) > 0.2 * len(texts):
        return [seems or run for seems, run in zip(seems_so, is_run, strict=True)]
    return [any(map(is_clause, words)) for words in texts]


def no_word_breaks(place: str, text: str, remedy: str = "") -> SyntaxLensError:
    return SyntaxLensError(
        f"{place}: {excerpt(text, 30)} has no word breaks, so its words cannot be counted or "
        f"looked up. {HOW_TO_MARK_WORDS} {remedy}".rstrip()
    )


def require_word_breaks(sentences: Sequence[Sentence], place: Callable[[int], str]) -> None:
    for at in compress(range(len(sentences)), without_word_breaks(sentences)):
        raise no_word_breaks(place(at), sentences[at].text)
