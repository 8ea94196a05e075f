"""The one tokeniser of all word-level models, and the sentence splitter that goes with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from syntaxlens.language.normalising import WORD_BREAK, lower_case, normalise, tidy

_CLITIC = r"(?i:n't|'(?:s|re|ve|ll|d|m))"
_TOKEN = r"""
      {clitic}(?!{part})
    | (?:{letter}\.){{2,}}(?!{part})                            # u.s.a.
    | {part}+ (?: (?: [-'] | (?<=\d)[.,:](?=\d) ) {part}+ )*    # well-known, 1,000.5
    | \.{{2,}} | -{{2,}}
    | \S{marks}
"""
# Chinese and Japanese have no spaces, so each ideograph is a token.
_PART = r"[[\p{L}\p{M}\p{N}\u200c\u200d]--\p{Han}]"
_ANY_TOKEN = regex.compile(
    _TOKEN.format(clitic=_CLITIC, letter=r"\p{L}", part=_PART, marks=r"\p{M}*"), regex.X | regex.V1
)
# The same pattern for the standard engine, which is several times faster but knows no scripts.
_ASCII_TOKEN = re.compile(
    _TOKEN.format(clitic=_CLITIC, letter="[a-zA-Z]", part="[a-zA-Z0-9]", marks=""), re.X
)
_FINAL_CLITIC = re.compile(rf"(?<=.){_CLITIC}$")
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"'_*]*$", regex.REVERSE)
_ABBREVIATION = regex.compile(
    r"(?:^|[^\p{L}'.])(?:(?i:mrs?|ms|messrs|mme|mlle|dr|prof|rev|hon|st|capt|col|gen|lt|lieut|sgt"
    r"|jr|sr|vs|viz|cf|mt|vol|fig)|[\p{Lu}--I]|(?:\p{L}\.)+\p{L})\.$",
    regex.V1 | regex.REVERSE,
)
_CONTINUES = regex.compile(r"[^\p{L}\p{N}]*\p{Ll}|[,;:)\]]")


@dataclass(frozen=True)
class Tokenizer:
    """Splits off punctuation and English clitics. With `pretokenized` it only splits at spaces.

    No token crosses a space, so the tokens of a sentence are the tokens of its words in turn.
    """

    pretokenized: bool = False
    lowercase: bool = True

    def __call__(self, text: str) -> list[str]:
        return [token for word in text.split() for token in self.split_word(word)]

    def split_word(self, word: str) -> list[str]:
        if self.pretokenized:
            return [word]
        if word.isascii() and word.isalpha():
            return [word.lower() if self.lowercase else word]
        if WORD_BREAK in word:
            pieces = tidy(word).split(WORD_BREAK)
            return [token for piece in pieces for token in self.split_word(piece)]
        word = normalise(word)
        if self.lowercase:
            word = lower_case(word)
        plain = word.isascii() or word.replace("—", "").isascii()
        tokens = (_ASCII_TOKEN if plain else _ANY_TOKEN).findall(word)
        if "'" not in word[1:-1]:
            return tokens
        return [piece for token in tokens for piece in _without_clitics(token)]


def _without_clitics(token: str) -> list[str]:
    clitics: list[str] = []
    while "'" in token and (match := _FINAL_CLITIC.search(token, max(len(token) - 3, 0))):
        clitics.append(match[0])
        token = token[: match.start()]
    return [token, *reversed(clitics)]


def may_end_sentence(word: str) -> bool:
    if word[-1:].isalnum() or word.endswith((",", ";")):
        return False
    if word[-1:] in ".!?" and len(word) > 7 and word[-8:-1].isalpha():  # no abbreviation is so long
        return True
    word = normalise(word)[-40:]
    return bool(_SENTENCE_END.match(word)) and not _ABBREVIATION.match(word)


def may_start_sentence(word: str) -> bool:
    return word[:1].isupper() or not _CONTINUES.match(word)


def sentence_slices(words: Sequence[str], spaced: Sequence[bool]) -> list[slice]:
    """Cut a run of words at each space where one may end a sentence and the next may start one."""
    cuts = [
        index
        for index in range(1, len(words))
        if spaced[index] and may_end_sentence(words[index - 1]) and may_start_sentence(words[index])
    ]
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, len(words)])]
