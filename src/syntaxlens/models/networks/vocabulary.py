"""The networks' units: sentence markers, frequent words, and `xxx<suffix>` classes for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.models.store import StoredModel

MARKERS = ("<s>", "</s>")
START, STOP = 0, 1
NO_UNIT = -1
SUFFIXES = ("tion", "ing", "ness", "ment", "ed", "ly", "er", "es", "al", "s", "y")


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    classes: list[str]
    """The suffixes that have a unit, longest first; the empty one stands for plain `xxx`."""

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
