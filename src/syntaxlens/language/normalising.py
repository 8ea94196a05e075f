"""What counts as the same text."""

import re
import unicodedata

# Joiners (U+200C, U+200D) stay: they are spelling in Persian and in Indic scripts.
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad\u200e\u200f]")
_STRAIGHT_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")


def tidy(text: str) -> str:
    """Remove what a reader cannot see: zero-width characters and irregular spacing."""
    return " ".join((text if text.isascii() else _INVISIBLE.sub("", text)).split())


def normalise(text: str) -> str:
    """The form that models see: no zero-width characters, Unicode NFC, straight quotes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_STRAIGHT_QUOTES)
