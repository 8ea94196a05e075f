"""Word vectors, and the encoder that composes them into sentences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from syntaxlens.core.arrays import Array, unit_rows
from syntaxlens.core.cache import remembered_sha256
from syntaxlens.core.errors import SentenceError
from syntaxlens.core.progress import progress
from syntaxlens.models.composition import Composer
from syntaxlens.models.randomness import gaussian_vectors
from syntaxlens.models.store import DamagedModelError, StoredModel
from syntaxlens.models.vector_files import VectorFile, open_vector_file
from syntaxlens.text.tokenizer import Tokenizer
from syntaxlens.text.words import normalise


class Lexicon(Protocol):
    @property
    def dimensions(self) -> int: ...

    def tokenize(self, sentence: str) -> list[str]: ...

    def knows(self, token: str) -> bool: ...

    def vectors(self, tokens: Sequence[str]) -> Array:
        """The vectors of tokens that the lexicon knows."""
        ...


@dataclass(frozen=True)
class RandomLexicon:
    dimensions: int
    seed: int

    def tokenize(self, sentence: str) -> list[str]:
        return Tokenizer()(sentence)

    def knows(self, token: str) -> bool:
        return True

    def vectors(self, tokens: Sequence[str]) -> Array:
        return gaussian_vectors(tokens, self.dimensions, self.seed)


class StoredLexicon:
    """One matrix of a model folder."""

    def __init__(self, stored: StoredModel, name: str) -> None:
        self.stored, self.name = stored, name
        self.dimensions = stored.arrays[name].shape[1]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.stored.words)}

    def tokenize(self, sentence: str) -> list[str]:
        return self.stored.tokenizer(sentence)

    def knows(self, token: str) -> bool:
        return token in self.index

    def vectors(self, tokens: Sequence[str]) -> Array:
        return self.stored.arrays[self.name].rows([self.index[token] for token in tokens])


class FileLexicon(StoredLexicon):
    """A vector file, searched for each word as typed and then in lower case."""

    name = "vectors"

    def __init__(self, path: Path, *, cache: bool) -> None:
        self._path, self._cache = path, cache
        self.dimensions = VectorFile(path).dimensions  # refuses a wrong file without reading it all

    @cached_property
    def stored(self) -> StoredModel:  # type: ignore[override]
        return open_vector_file(self._path, cache=self._cache)

    @cached_property
    def index(self) -> dict[str, int]:
        words = self.stored.words
        index = dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
        for row, word in enumerate(words):
            if not word.isascii():
                index.setdefault(normalise(word), row)
        return index

    def tokenize(self, sentence: str) -> list[str]:
        typed = Tokenizer(lowercase=False)(sentence)
        return [token if token in self.index else token.lower() for token in typed]

    def vectors(self, tokens: Sequence[str]) -> Array:
        try:
            return super().vectors(tokens)
        except DamagedModelError:
            self.stored = open_vector_file(self._path, cache=self._cache, afresh=True)
            return super().vectors(tokens)

    def describe(self) -> dict[str, Any]:
        checksum = remembered_sha256(self._path, cache=self._cache)
        return {"kind": "vectors", "dimensions": self.dimensions, "sha256": checksum}


@dataclass
class LexiconEncoder:
    """Every chosen composition of one or more lexicons, keyed by the prefix of their variants."""

    lexicons: Mapping[str, Lexicon]
    compositions: Sequence[str]
    describe: Callable[[], Mapping[str, Any]]
    seed: int = 0
    reshuffle: float = 0.5

    def encode(self, sentences: Sequence[str]) -> dict[str, Array]:
        encoded = {}
        with progress(
            "Composing", len(self.lexicons) * len(self.compositions), "variants"
        ) as advance:
            for prefix, lexicon in self.lexicons.items():
                vectors, rows = self._look_up(lexicon, sentences)
                composer = Composer(lexicon.dimensions, self.seed, self.reshuffle)
                for method in self.compositions:
                    encoded[prefix + method] = composer.compose(method, vectors, rows)
                    advance(1)
        return encoded

    def count_unknown(self, sentences: Sequence[str]) -> Array:
        lexicon = next(iter(self.lexicons.values()))
        tokenized = map(lexicon.tokenize, sentences)
        return np.array([(sum(not lexicon.knows(t) for t in own), len(own)) for own in tokenized])

    def _look_up(self, lexicon: Lexicon, sentences: Sequence[str]) -> tuple[Array, list[list[int]]]:
        types: dict[str, int] = {}
        rows = [
            [types.setdefault(token, len(types)) for token in lexicon.tokenize(sentence)]
            for sentence in sentences
        ]
        if [] in rows:
            raise SentenceError(rows.index([]), "it has no words. Fill it in, or remove it.")
        known = np.array([lexicon.knows(token) for token in types], bool)
        tokens = np.array(list(types), object)
        vectors = np.empty((len(types), lexicon.dimensions), np.float32)
        vectors[known] = lexicon.vectors(tokens[known].tolist())
        vectors[~known] = gaussian_vectors(tokens[~known].tolist(), lexicon.dimensions, self.seed)
        return unit_rows(vectors), rows
