"""The networks' units: sentence markers, frequent words, and `xxx<suffix>` classes for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import counted, listing
from syntaxlens.core.progress import note, warn
from syntaxlens.models.store import StoredModel
from syntaxlens.text.corpus import Corpus

MARKERS = ("<s>", "</s>")
START, STOP = 0, 1
NO_UNIT = -1
SUFFIXES = ("tion", "ing", "ness", "ment", "ed", "ly", "er", "es", "al", "s", "y")
_TIES_MAY_ADD = 0.01


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    classes: list[str]
    """The suffixes that have a unit, longest first; the empty one stands for plain `xxx`."""

    @classmethod
    def of_corpus(
        cls, corpus: Corpus, counts: Array, size: int, forced: Sequence[str]
    ) -> "Vocabulary":
        """Choose by `counts`, the frequencies in the part of the corpus that is trained on."""
        ranked = [index for index in corpus.by_frequency(counts) if counts[index]]
        kept = ranked
        if len(ranked) > size:
            limit = counts[ranked[size - 1]]
            kept = [index for index in ranked if counts[index] >= limit]
            above = [index for index in kept if counts[index] > limit]
            if len(kept) > size * (1 + _TIES_MAY_ADD):
                note(
                    f"Left out the {len(kept) - len(above):,} words tied at the vocabulary's limit."
                )
                kept = above
        words = dict.fromkeys([*(corpus.types[index] for index in kept), *forced])
        seen = {corpus.types[index] for index in ranked}
        if absent := [word for word in dict.fromkeys(forced) if word not in seen]:
            warn(
                f"The training text lacks {counted(len(absent), 'included word')}, whose scores "
                f"will therefore mean little: {listing(absent)}."
            )
        suffixes = [*sorted(SUFFIXES, key=len, reverse=True), ""]
        used = {
            next(suffix for suffix in suffixes if word.endswith(suffix))
            for word in seen - words.keys()
        }
        return cls(list(words), [suffix for suffix in suffixes if suffix in used])

    @classmethod
    def of_model(cls, stored: StoredModel) -> "Vocabulary":
        classes = stored.manifest["suffix_classes"]
        return cls(stored.words[len(MARKERS) : len(stored.words) - len(classes)], classes)

    @property
    def facts(self) -> dict[str, Any]:
        return {"suffixes": list(SUFFIXES), "suffix_classes": self.classes}

    @cached_property
    def units(self) -> list[str]:
        return [*MARKERS, *self.words, *(f"xxx{suffix}" for suffix in self.classes)]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: unit for unit, word in enumerate(self.words, len(MARKERS))}

    def unit_of(self, token: str) -> int:
        if token in self.index:
            return self.index[token]
        numbered = enumerate(self.classes, len(MARKERS) + len(self.words))
        return next((unit for unit, suffix in numbered if token.endswith(suffix)), NO_UNIT)

    def marked(self, tokens: Sequence[str]) -> Array:
        return np.array([START, *map(self.unit_of, tokens), STOP])
