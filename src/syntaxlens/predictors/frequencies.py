"""Log frequencies of words: from wordfreq in the text's language, or from the user's numbers."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
import regex

from syntaxlens.core import (
    PathLike,
    SyntaxLensError,
    counted,
    excerpt,
    in_words,
    listing,
    note,
    warn,
)
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.options import FREQUENCY_SCALES, WordFrequencies
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import MISSING, Table
from syntaxlens.language.normalising import UNSPACED, bare_word, normalise
from syntaxlens.predictors.languages import language_of

# In langcodes' distances. Croatian is 9 from its list, and Basque 20 from Spanish.
_SAME_LANGUAGE = 10
_MANY_UNKNOWN = 0.1
_PER_BILLION = {"per-million": 1e3, "proportion": 1e9}
_BASES = {"zipf": 10, "log10": 10, "log2": 2, "ln": math.e}
_LARGEST_LOGARITHM = 50
_SKEWED = 20
"""The largest of some raw frequencies is often so many times their median. A logarithm is not."""
_NUMBER = r"[-+−]?\d[\d.,]*(?:[eE][-+]?\d+)?"
_LONGEST_WORD = 20


class Frequencies(ABC):
    """Log₁₀ frequencies from one source."""

    source: str
    """For a Methods section."""
    unit = "Zipf"
    _unknown = 0.0
    _total = 1e9

    @abstractmethod
    def look_up(self, word: str) -> float: ...

    @abstractmethod
    def commonest(self, count: int) -> list[str]: ...

    def words_in(self, text: str) -> list[str]:
        """The words of a stretch of unspaced text. None at all if they cannot be found."""
        return []

    def of(self, words: Sequence[str]) -> Array:
        """A value for each word. Warns if many have none of their own, punctuation aside."""
        values = {word: self.look_up(word) for word in set(words)}
        marks = {word for word in values if not bare_word(word)}
        spelled = [word for word in words if word not in marks]
        unknown = [word for word in spelled if values[word] <= self._unknown]
        if len(unknown) > _MANY_UNKNOWN * len(spelled):
            warn(
                f"{len(unknown) / len(spelled):.0%} of the words are not in {self.source}, and "
                f"count as rarer than any that is: {listing(dict.fromkeys(unknown), 3)}."
            )
        return np.array([values[word] for word in words], float)

    def log_probabilities(self, words: Sequence[str]) -> Array:
        """In nats."""
        return math.log(10) * self.of(words) - math.log(self._total)


def frequencies_for(texts: Sequence[Sequence[str]], named: WordFrequencies) -> Frequencies:
    """The source that the user named, or else wordfreq's list for the language of these words."""
    if named.frequency is not None:
        return _OwnList(named.frequency, named.frequency_scale)
    return _Wordfreq(named.language or language_of(texts))


class _Wordfreq(Frequencies):
    """Zipf values. An unknown word gets 0, which is one in a billion."""

    def __init__(self, language: str) -> None:
        import langcodes
        import wordfreq

        self.source = f"wordfreq's list for {language!r}"
        self._language = language
        try:
            # wordfreq itself would fall back on a neighbour's list, such as English for Welsh.
            code = langcodes.Language.get(language).language or ""
            available = list(wordfreq.available_languages())
            if langcodes.closest_match(code, available, _SAME_LANGUAGE)[0] == "und":
                raise LookupError
            self.look_up("a")
        except ImportError as error:
            raise SyntaxLensError(
                f"For --language {language}, wordfreq needs its word splitters. Install them with: "
                'pip install "wordfreq[cjk]"'
            ) from error
        except (LookupError, ValueError) as error:
            raise SyntaxLensError(
                f"wordfreq has no frequencies for --language {language!r}. Give your own list of "
                "words and counts with --frequency."
            ) from error

    def look_up(self, word: str) -> float:
        import wordfreq

        return wordfreq.zipf_frequency(normalise(word), self._language)

    def commonest(self, count: int) -> list[str]:
        import wordfreq

        return wordfreq.top_n_list(self._language, count)


class _OwnList(Frequencies):
    """Counts are raised by 1. On other scales, an unknown word is half as common as the rarest."""

    def __init__(self, path: PathLike, stated: str | None) -> None:
        table, words, numbers = _read_list(path)
        given, name = table.numbers(numbers), table.name(numbers)
        if given.isna().any():
            raise SyntaxLensError(
                f"{table.place(given.isna().idxmax())}: there is no frequency. Fill it in, or "
                "remove the row."
            )
        if (scale := _scale(given, name, stated)) is None:
            raise _unclear_scale(f"{table.source}: the frequencies", given)
        if scale != "count":
            note(f"{table.source}: the frequencies were read on the scale {scale!r}.")
        raw = _BASES[scale] ** given if scale in _BASES else given * _PER_BILLION.get(scale, 1)
        if (broken := (raw < 0) | np.isinf(raw)).any():
            raise SyntaxLensError(
                f"{table.place(broken.idxmax())}: {given[broken].iloc[0]:g} cannot be a frequency "
                f"on the scale {scale!r}. Mend the row, or check --frequency-scale."
            )
        raw = raw.groupby(table.cells(words).map(bare_word).to_numpy(object)).sum()
        raw = raw + 1 if scale == "count" else raw[raw > 0]
        self.source = os.fspath(path)
        self.unit = "Zipf" if scale in ("zipf", *_PER_BILLION) else "in log₁₀ frequency"
        self._listed: dict[str, float] = np.log10(raw).to_dict()
        self._unknown = 0 if scale == "count" else math.log10(raw.min() / 2)
        self._total = raw.sum()

    def of(self, words: Sequence[str]) -> Array:
        if not any(self.look_up(word) > self._unknown for word in words if bare_word(word)):
            raise SyntaxLensError(
                f"{self.source} has none of your words. Give --frequency a list in the language "
                "of the text, with a column of words and a column of counts."
            )
        return super().of(words)

    def look_up(self, word: str) -> float:
        if (bare := bare_word(word)) in self._listed:
            return self._listed[bare]
        parts = [part for piece in bare.split() for part in self.words_in(piece) or [piece]]
        if len(parts) < 2:
            return self._unknown
        # A phrase is a little rarer than its rarest word, as in wordfreq.
        rarity = sum(10 ** -self._listed.get(bare_word(part), self._unknown) for part in parts)
        return max(-math.log10(rarity), self._unknown)

    def commonest(self, count: int) -> list[str]:
        return sorted(self._listed, key=self._listed.__getitem__, reverse=True)[:count]

    def words_in(self, text: str) -> list[str]:
        words: list[str] = []
        for run, other in regex.findall(rf"((?:{UNSPACED}\p{{M}}*)+)|((?:(?!{UNSPACED}).)+)", text):
            if run and not (found := self._likeliest_words(normalise(run))):
                return []
            words += found if run else filter(bare_word, [other])
        return words

    def _likeliest_words(self, run: str) -> list[str]:
        """Of all the ways to cut it into listed words, the one with the highest probability."""
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
        for stop in range(1, len(run) + 1):
            ways = []
            for start in range(max(stop - _LONGEST_WORD, 0), stop):
                if start in best and (word := run[start:stop]) in self._listed:
                    chance, words = best[start]
                    chance += self._listed[word] - math.log10(self._total)
                    ways.append((chance, [*words, word]))
            if ways:
                best[stop] = max(ways)
        return best[len(run)][1] if len(run) in best else []


def _read_list(path: PathLike) -> tuple[Table, int, int]:
    """The table, its column of words, and its column of numbers."""
    names = {"word": [*usual_names("word"), "spelling", "ortho"], "count": usual_names("count")}
    expected = [*names["word"], *names["count"]]
    table = read_table(path, expected=expected)
    cells = table.header[0].split() if len(table.header) == 1 else table.header
    if any(regex.fullmatch(_NUMBER, cell) for cell in cells):  # so it is no header
        table = read_table(path, TableOptions(no_header=True), expected=expected)
    if len(table.header) == 1:  # a space between the word and its number
        rows = zip(table.frame.index, map(str.split, table.cells(0)), strict=True)
        table = Table.of(table.source, ["", ""], rows)
    is_numeric = [_holds_numbers(table.cells(column)) for column in table.frame]
    found = []
    for role, fits in (("word", np.logical_not(is_numeric)), ("count", is_numeric)):
        named = [column for column in map(table.find, names[role]) if column is not None]
        fitting = named[:1] or list(compress(table.frame, fits))
        if len(fitting) != 1:
            start = excerpt(" ".join(table.header if any(table.header) else table.frame.iloc[0]))
            raise SyntaxLensError(
                f"{table.source} starts with {start}, and it is not plain which column holds the "
                f"{role}s. In its first row, name two columns 'word' and 'count'."
            )
        found += fitting
    word, count = found
    note(f"{table.source}: words from {table.name(word)!r}; numbers from {table.name(count)!r}.")
    return table, word, count


def _holds_numbers(cells: pd.Series) -> bool:
    filled = [cell for cell in cells.iloc[:100] if cell.lower() not in MISSING]
    return 2 * sum(bool(regex.fullmatch(_NUMBER, cell)) for cell in filled) > len(filled)


def _scale(given: pd.Series, name: str, stated: str | None) -> str | None:
    """The scale that the user stated, or that the numbers make plain."""
    values, top = given.dropna(), given.max()
    if stated:
        return stated
    if "zipf" in name.lower() and top < 9:
        return "zipf"
    if values.min() < 0:
        return None
    if (values % 1 == 0).all():
        return "count"
    if values.unique().sum() < 1.01:
        return "proportion"
    if top > min(_LARGEST_LOGARITHM, _SKEWED * values[values > 0].median()):
        return "per-million" if top < 1e6 else "count"
    return "zipf" if 7 < top < 8 else None  # where the commonest word of any language lies


def _unclear_scale(subject: str, given: pd.Series) -> SyntaxLensError:
    return SyntaxLensError(
        f"{subject} run from {given.min():g} to {given.max():g}, so their scale is unclear. State "
        f"it with --frequency-scale: {in_words(FREQUENCY_SCALES, 'or')}."
    )


def logged(given: pd.Series, name: str, stated: str | None) -> pd.Series:
    """The user's column as logarithms. Their base and their sign do not matter to a regression."""
    scale = _scale(given, name, stated)
    is_logged = scale is None or scale in _BASES
    # Small whole numbers are as often classes of log frequency as they are counts.
    is_small = scale == "count" and given.max() < _LARGEST_LOGARITHM and "count" not in name.lower()
    # Large ones beside a negative one may be raw, with a code for a gap.
    is_large = scale is None and given.abs().max() > _LARGEST_LOGARITHM
    if (not stated and (is_small or is_large)) or (not is_logged and given.min() < 0):
        raise _unclear_scale(f"The frequencies in {name!r}", given)
    note(f"{name!r} was read as {'a logarithm' if is_logged else 'raw frequency, and logged'}.")
    if missing := int(given.isna().sum()):
        note(
            f"No frequency is given in {counted(missing, 'row')}. Those words, and the two after "
            "each, serve as context only."
        )
    if is_logged:
        return given
    # 0 has no logarithm, so then all are raised by 1, or by the least frequency if that is smaller.
    return np.log10(given + np.fmin(given[given > 0].min(), 1) if (given == 0).any() else given)
