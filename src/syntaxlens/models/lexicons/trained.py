"""BEAGLE and HHM vectors, from their model folder."""

from collections.abc import Sequence
from functools import cached_property

from syntaxlens.core.arrays import Array
from syntaxlens.models.lexicons.encoder import LexiconEncoder
from syntaxlens.models.options import ModelSettings
from syntaxlens.models.sites import Site
from syntaxlens.models.store import StoredModel


class StoredLexicon:
    """One matrix of a model folder."""

    def __init__(self, stored: StoredModel, name: str) -> None:
        self.stored, self.name = stored, name
        self.dimensions = stored.arrays[name].shape[1]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.stored.words)}

    def tokenize(self, sentence: str) -> list[str]:
        return [
            part for token in self.stored.tokenizer(sentence) for part in self._as_listed(token)
        ]

    def _spelling(self, token: str) -> str:
        return token

    def _as_listed(self, token: str) -> list[str]:
        """An unknown word with an elision, such as l'homme, is split as the lexicon has it."""
        whole, (article, mark, rest) = self._spelling(token), token.partition("'")
        if article and rest and whole not in self.index:
            for first in ([self._spelling(article + mark)], [self._spelling(article), mark]):
                if all(map(self.knows, first)) and self.knows(self._spelling(rest)):
                    return [*first, self._spelling(rest)]
        return [whole]

    def knows(self, token: str) -> bool:
        return token in self.index

    def vectors(self, tokens: Sequence[str]) -> Array:
        return self.stored.arrays[self.name].rows([self.index[token] for token in tokens])


def trained_levels(stored: StoredModel) -> dict[int, StoredLexicon]:
    return {level: StoredLexicon(stored, name) for level, name in enumerate(stored.arrays, 1)}


def hhm_encoder(stored: StoredModel, settings: ModelSettings) -> LexiconEncoder:
    levels = {Site(level=level): lexicon for level, lexicon in trained_levels(stored).items()}
    return LexiconEncoder(levels, settings, stored.describe)


def beagle_encoder(stored: StoredModel, settings: ModelSettings) -> LexiconEncoder:
    return LexiconEncoder({Site(): trained_levels(stored)[1]}, settings, stored.describe)
