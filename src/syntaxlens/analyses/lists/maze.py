"""Maze distractors (Boyce, Futrell & Levy 2020): real words, like the true one in length and
frequency, that make no sense where it stands."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import regex

from syntaxlens.analyses.lists.spec import Listing
from syntaxlens.core import SyntaxLensError, collecting_notes, counted, excerpt
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress, quietly
from syntaxlens.data.formats.decoding import existing_file, text_lines
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.language.normalising import bare_word
from syntaxlens.models.calling import describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.predictors.frequencies import frequencies_for
from syntaxlens.registry import load_scorers

FIRST = "x-x-x"
_VOCABULARY, _COMMONEST = 20_000, 500
"""A word among the commonest has few of its like, so it counts as the last of those."""
_ROUNDS = ((20, 0), (30, 0.5), (50, 1))
"""In each, how many candidates a word gets, and how much rarer than it they are in log₁₀."""
_SHORTLIST, _OPENERS = 3, 4
_PARTS = regex.compile(r"([\p{P}\p{S}]*)(.*?)([\p{P}\p{S}]*)", regex.DOTALL)
_LAST_RANKS = {1: 0, 2: 500, 3: 3000, 4: 4000}
"""By length. Rarer short entries of a word list are mostly abbreviations, in alphabets at least."""
_NO_WORDS = re.compile(
    r"mc.*|https?|www|lol|omg|btw|h?m+|(ha)+|huh|yea|gonna|wanna|gotta|kinda|dunno|alot|tumblr"
)
_OFFENSIVE = re.compile(
    r".*(fuck|shit|cunt|bitch|nigg|whore|slut|porn|dick|puss|masturb).*"
    r"|(fag|faggot|rape|raped|rapist|retard|retarded|cock|ass|asshole|anal|cum|tit|penis|vagina|boob|nazi|dyke|sex|bastard)s?"
)
Place = tuple[int, int]
"""A sentence's row, and a word's place in it."""


class Distractors(NamedTuple):
    words: pd.DataFrame
    """Each sentence's `row`, and a `position`, `word` and `distractor`, with any scores."""
    models: dict[str, Any]
    frequencies: str


def distractors_for(rows: pd.DataFrame, request: Listing) -> Distractors:
    texts: list[Sentence] = rows["text"].tolist()
    given = _given(rows, request)
    words = {
        (row, at): word
        for row, text in enumerate(texts)
        for at, word in enumerate(text.shown_words)
    }
    found = {place: (FIRST, np.nan, np.nan, False) for place in words if not place[1]}
    found |= {place: (word, np.nan, np.nan, False) for place, word in given.items()}
    slots = [
        own for slot in _slots(rows) if (own := [place for place in slot if place not in found])
    ]
    models, source = {}, ""
    if slots:
        writer = _Writer(rows, request)
        found |= dict(writer.written(slots))
        models, source = {writer.name: describe(writer.scorer)}, writer.frequencies.source
    table = [(row, at + 1, word, *found[row, at]) for (row, at), word in words.items()]
    columns = [
        "row",
        "position",
        "word",
        "distractor",
        "surprisal",
        "distractor_surprisal",
        "is_weak",
    ]
    return Distractors(pd.DataFrame(table, columns=columns), models, source)


def _given(rows: pd.DataFrame, request: Listing) -> dict[Place, str]:
    """The user's own. A `?` asks for a new one."""
    if request.distractors is None:
        return {}
    table = read_table(request.distractors, expected=["sentence", "distractors"])
    sentences, typed = (
        table.cells(table.column("--distractors", name)) for name in ("sentence", "distractors")
    )
    known, given = rows.groupby("sentence").indices, dict[Place, str]()
    for line, sentence, words in zip(
        table.frame.index, sentences, map(str.split, typed), strict=True
    ):
        if sentence not in known:
            raise SyntaxLensError(
                f"{table.place(line)}: {excerpt(sentence)} is not among the sentences. Mend the "
                "row, or remove it."
            )
        if len(words) != (count := len(rows["text"][known[sentence][0]].shown_words)):
            raise SyntaxLensError(
                f"{table.place(line)}: there are {counted(len(words), 'distractor')} for "
                f"{counted(count, 'word')}. Give one for each, or ? to have it written."
            )
        given |= {
            (row, at): word
            for row in known[sentence]
            for at, word in enumerate(words)
            if word != "?"
        }
    return given


def _slots(rows: pd.DataFrame) -> Iterator[list[Place]]:
    """The places that share a distractor: those that line up in an item's versions."""
    for _, versions in rows.groupby("item", sort=False)["text"]:
        words = {row: list(map(bare_word, text.shown_words)) for row, text in versions.items()}
        longest, slots = max(words.values(), key=len), defaultdict(list)
        for row, own in words.items():
            for _, start, stop, first, last in SequenceMatcher(
                None, own, longest, False
            ).get_opcodes():
                for at in range(start, stop):
                    is_aligned = stop - start == last - first
                    key = first + at - start if is_aligned else (first, at - start, own[at])
                    slots[key].append((row, at))
        yield from slots.values()


def _is_fit(word: str, rank: int) -> bool:
    is_short = regex.search(r"[\p{Latin}\p{Cyrillic}\p{Greek}]", word) and rank >= _LAST_RANKS.get(
        len(word), rank + 1
    )
    is_unfit = is_short or _NO_WORDS.fullmatch(word) or _OFFENSIVE.fullmatch(word)
    return bool(regex.fullmatch(r"[\p{L}\p{M}]+", word)) and not is_unfit


def _cased_like(word: str, distractor: str) -> str:
    if len(word) > 1 and word.isupper():
        return distractor.upper()
    return distractor.title() if word[:1].isupper() else distractor


class _Search(NamedTuple):
    slot: list[Place]
    least: Array
    """The bits that a distractor needs at each place."""
    bits: dict[str, Array]

    def ranked(self, may_be_weak: bool) -> list[str]:
        """The candidates that are bad enough everywhere, in order. Then, if asked, the nearest."""
        margins = {word: min((own - self.least).min(), 0) for word, own in self.bits.items()}
        fit = [
            word for word, margin in margins.items() if margin == 0 or (may_be_weak and margin < 0)
        ]
        return sorted(fit, key=margins.__getitem__, reverse=True)


class _Writer:
    def __init__(self, rows: pd.DataFrame, request: Listing) -> None:
        scorers = (
            {} if request.models is None else load_scorers(request.models, request.part(Machine))
        )
        if len(scorers) != 1:
            raise SyntaxLensError(
                "Distractors are written with one model. Name it with -m, as in -m "
                "openai-community/gpt2."
            )
        ((self.name, self.scorer),) = scorers.items()
        self.rows, self.request, self._generator = (
            rows,
            request,
            np.random.default_rng(request.seed),
        )
        self.frequencies = frequencies_for([text.words for text in rows["text"]], request)
        lines = text_lines(existing_file(request.ban), request.encoding) if request.ban else ()
        banned = {bare_word(word) for line in lines for word in re.split(r"[\s,;]+", line)}
        common = self.frequencies.commonest(_VOCABULARY)
        ranks = {word: at for at, word in enumerate(common)}
        # Such as "dont". "were" is commoner than "we're", and stays.
        banned |= {
            word.replace("'", "")
            for word in common
            if ranks.get(word.replace("'", ""), 0) > ranks[word]
        }
        self.openers = common[:_OPENERS]
        self.words = [
            word for rank, word in enumerate(common) if _is_fit(word, rank) and word not in banned
        ]
        self.logs, self.lengths = (
            self.frequencies.of(self.words),
            np.array(list(map(len, self.words))),
        )
        self.highest = self.logs[:_COMMONEST].min(initial=np.inf)
        self._uses: dict[str, list[set[int]]] = defaultdict(list)
        self._most_uses, self._is_plain = 2 + rows["item"].nunique() // 30, dict[str, bool]()

    def _parts(self, place: Place) -> tuple[str, str, str]:
        """The marks before a word, its letters, and the marks after it."""
        match = _PARTS.fullmatch(self.rows["text"][place[0]].shown_words[place[1]])
        assert match
        return match[1], match[2], match[3]

    def _bits(self, texts: Sequence[Sentence]) -> Array:
        """Of each text's last word. NaN for one that the model does not know."""
        distinct = list(dict.fromkeys(texts))
        wanted = [[False] * (len(text.words) - 1) + [True] for text in distinct]
        with quietly(), collecting_notes(silently=True):
            scores = (
                score_words(
                    self.scorer, self.name, distinct, lambda at: excerpt(distinct[at].text), wanted
                )
                if distinct
                else []
            )
        bits = {
            text: np.nan if own.unknown[-1] else own.surprisal[-1]
            for text, own in zip(distinct, scores, strict=True)
        }
        return np.array([bits[text] for text in texts])

    def _in_context(self, place: Place, word: str | None = None) -> Sentence:
        """The sentence up to a place, with this word there, or else the true one."""
        text, (before, letters, after) = self.rows["text"][place[0]], self._parts(place)
        *earlier, last = text.shown_spans[: place[1] + 1]
        ending = before + ((letters or after) if word is None else _cased_like(letters, word))
        return Sentence(
            text.text[: last.start] + ending, (*earlier, Span(last.start, last.start + len(ending)))
        )

    def _candidates(self, slot: list[Place], rarer: float) -> Iterator[str]:
        """The most alike first, with some chance in it. None is a word of the sentence."""
        true = [self._parts(place)[1] for place in slot]
        level = np.clip(
            [self.frequencies.look_up(word) for word in true],
            self.logs.min(initial=np.inf),
            self.highest,
        ).mean()
        distance = np.abs(self.lengths - np.mean(list(map(len, true)))) + 2 * np.abs(
            self.logs - level + rarer
        )
        present = {
            bare_word(word) for row, _ in slot for word in self.rows["text"][row].shown_words
        }
        nearest = np.argsort(distance + self._generator.random(len(distance)), kind="stable")[:2000]
        return (self.words[at] for at in nearest if self.words[at] not in present)

    def _judge_spelling(self, words: set[str]) -> None:
        """Word lists are in lower case. A name or an abbreviation is likelier with capitals."""
        new = sorted(words - self._is_plain.keys())
        forms = [(word, word.title(), word.upper()) for word in new]
        texts = [
            Sentence.of(opener, form)
            for own in forms
            for form, opener in product(own, self.openers)
        ]
        chances = np.nansum(2 ** -self._bits(texts).reshape(len(new), 3, len(self.openers)), axis=2)
        self._is_plain |= dict(zip(new, chances[:, 0] >= 0.99 * chances.max(axis=1), strict=True))

    def written(
        self, slots: list[list[Place]]
    ) -> Iterator[tuple[Place, tuple[str, float, float, bool]]]:
        """For each place: its distractor, the two words' bits, and whether it missed a
        threshold."""
        places, request = list(chain(*slots)), self.request
        true = dict(zip(places, self._bits(list(map(self._in_context, places))), strict=True))
        searches = []
        for slot in slots:
            least = np.fmax(
                request.least_surprisal, [true[place] + request.least_lead for place in slot]
            )
            searches.append(_Search(slot, least, {}))
        with progress("Writing distractors", len(slots), "words") as advance:
            for number, (count, rarer) in enumerate(_ROUNDS, 1):
                self._try(searches, count, rarer)
                is_last, unsettled = number == len(_ROUNDS), []
                self._judge_spelling(
                    {word for each in searches for word in each.ranked(is_last)[:_SHORTLIST]}
                )
                for search in searches:
                    if (word := self._take(search, is_last)) is None:
                        unsettled.append(search)
                        continue
                    advance(1)
                    for place, bits, least in zip(
                        search.slot, search.bits[word], search.least, strict=True
                    ):
                        before, letters, after = self._parts(place)
                        yield (
                            place,
                            (
                                before + _cased_like(letters, word) + after,
                                true[place],
                                bits,
                                bits < least,
                            ),
                        )
                searches = unsettled
        for row, at in (search.slot[0] for search in searches):
            raise SyntaxLensError(
                f"{self.rows['place'][row]}: no distractor is left for word {at + 1}. Ban fewer "
                "words, use a model or a --frequency list that has more, or give it with "
                "--distractors."
            )

    def _try(self, searches: list[_Search], count: int, rarer: float) -> None:
        tried = []
        for each in searches:
            new = (word for word in self._candidates(each.slot, rarer) if word not in each.bits)
            tried += [(each, word) for word in islice(filter(self._may_serve, new), count)]
        bits = iter(
            self._bits(
                [self._in_context(place, word) for each, word in tried for place in each.slot]
            )
        )
        for search, word in tried:
            search.bits[word] = np.fromiter(bits, float, len(search.slot))

    def _take(self, search: _Search, may_be_weak: bool) -> str | None:
        for word in search.ranked(may_be_weak):
            rows = {row for row, _ in search.slot}
            if may_be_weak and self._may_serve(word):
                self._judge_spelling({word})
            if (
                word in self._is_plain
                and self._may_serve(word)
                and rows.isdisjoint(chain(*self._uses[word]))
            ):
                self._uses[word].append(rows)
                return word
        return None

    def _may_serve(self, word: str) -> bool:
        """A word that kept coming back would be learned."""
        return len(self._uses[word]) < self._most_uses and self._is_plain.get(word, True)
