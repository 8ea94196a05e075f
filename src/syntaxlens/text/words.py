"""What counts as the same text, and as a word of it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Joiners (U+200C, U+200D) stay: they are spelling in Persian and in Indic scripts.
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad\u200e\u200f]")
_STRAIGHT_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
# A full stop or comma that opens a number (".5") or an ellipsis is not closing punctuation.
_CLOSING = re.compile(r"[;:!?)\]}”»、。，！？]|[.,](?![\d.])")


class Attached(str):
    """A word written with no space before it: punctuation that opens a region."""

    __slots__ = ()


def tidy(text: str) -> str:
    """Remove what a reader cannot see: zero-width characters and irregular spacing."""
    return " ".join((text if text.isascii() else _INVISIBLE.sub("", text)).split())


def normalise(text: str) -> str:
    """The form that models see: no zero-width characters, Unicode NFC, straight quotes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_STRAIGHT_QUOTES)


def region_words(regions: Iterable[str]) -> tuple[list[str], list[int]]:
    """The words of a sentence given as regions, and the region of each word."""
    words: list[str] = []
    owners: list[int] = []
    for index, region in enumerate(regions):
        own: list[str] = region.split()
        if words and own and _CLOSING.match(own[0]):
            own[0] = Attached(own[0])
        words += own
        owners += [index] * len(own)
    return words, owners


def normalise_words(words: Iterable[str]) -> list[str]:
    return [type(word)(normalise(word)) for word in words]


def join_words(words: Sequence[str]) -> str:
    return "".join(
        word if index == 0 or isinstance(word, Attached) else " " + word
        for index, word in enumerate(words)
    )
