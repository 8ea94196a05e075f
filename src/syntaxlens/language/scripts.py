"""Scripts that are written without spaces between words."""

from collections.abc import Sequence

import regex

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{lb=SA}ーｰ]"
"""A pattern for one letter. The line-break class SA is Thai, Lao, Khmer, Myanmar and the like."""
_RUN = regex.compile(UNSPACED + "+")
_SPACE_BETWEEN = regex.compile(f"{UNSPACED} {UNSPACED}")
_LONGEST_USUAL_WORD = 8


def unspaced_runs(text: str) -> list[tuple[int, int]]:
    return [] if text.isascii() else [match.span() for match in _RUN.finditer(text)]


def is_segmented(*texts: str) -> bool:
    """Whether someone has put spaces between the words of such a script, not just its clauses."""
    if not any(map(_SPACE_BETWEEN.search, texts)):
        return False
    lengths = [stop - start for text in texts for start, stop in unspaced_runs(text)]
    return sum(lengths) <= _LONGEST_USUAL_WORD * len(lengths)


def lacks_word_breaks(tokens: Sequence[str]) -> bool:
    """Whether a sentence's tokens seem to be whole clauses."""
    words = [token for token in tokens if token[0].isalnum()]
    longest = max((b - a for word in words for a, b in unspaced_runs(word)), default=0)
    return longest > (5 if len(words) == 1 else 2 * _LONGEST_USUAL_WORD)
