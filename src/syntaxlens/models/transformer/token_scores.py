"""A text's scores from a transformer, in the form that the cache keeps."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.core import counted, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.models.protocols import Measure, WordScores

_MANY_FRAGMENTS, _MANY_UNKNOWN = 0.15, 0.2


class Fit(NamedTuple):
    """Counts of where the tokens fit a text badly."""

    straddling: int = 0
    """Tokens that run on from one region into the next."""
    fragments: int = 0
    """Tokens that are a further byte of a character."""
    lacking: int = 0
    """Unknown tokens."""
    split: int = 0
    """Texts that were scored a sentence at a time."""
    unsegmented: int = 0
    """Sentences in which the tokeniser found no word breaks."""


class TokenScores(NamedTuple):
    bits: Array
    """For each token but the special ones; NaN where it was not wanted."""
    owners: Array
    """Each of those tokens' word."""
    unknown: Array
    correction: Array
    """What the boundary correction adds to each word; empty if there is none."""
    fit: Fit
    uncertainty: Array
    """(tokens, 2): entropy and rank; with no rows if they were not asked for."""

    def by_word(self, measure: Measure) -> WordScores:
        count = len(self.unknown)
        surprisal = np.bincount(self.owners, self.bits, count).astype(float)
        first_tokens = np.full((count, 2), np.nan)
        if len(self.uncertainty):
            words, firsts = np.unique(self.owners, return_index=True)
            first_tokens[words] = self.uncertainty[firsts]
        return WordScores(
            surprisal,
            measure,
            surprisal_corrected=surprisal + self.correction if len(self.correction) else None,
            unknown=self.unknown,
            n_tokens=np.bincount(self.owners, minlength=count),
            entropy=first_tokens[:, 0],
            rank=first_tokens[:, 1],
        )

    def to_bytes(self) -> bytes:
        parts: list[Any] = [*self[:-1], self.uncertainty.ravel()]
        return np.concatenate([list(map(len, parts)), *parts], dtype="<f8").tobytes()

    @classmethod
    def from_bytes(cls, entry: bytes) -> "TokenScores":
        values, count = np.frombuffer(entry, "<f8"), len(cls._fields)
        edges = pairwise(accumulate(map(int, values[:count]), initial=count))
        bits, owners, unknown, correction, fit, more = (values[a:b] for a, b in edges)
        owners, unknown = owners.astype(int), unknown.astype(bool)
        return cls(bits, owners, unknown, correction, Fit(*map(int, fit)), more.reshape(-1, 2))


def comment_on_tokens(name: str, scored: Sequence[TokenScores]) -> None:
    """Say where the tokens fit the text so badly that scores would mislead."""
    tokens = sum(len(text.bits) for text in scored)
    fit = Fit(*map(sum, zip(*(text.fit for text in scored), strict=True)))
    if fit.fragments > _MANY_FRAGMENTS * tokens:
        warn(
            f"{name} shreds this text into bytes: {fit.fragments / tokens:.0%} of its tokens only "
            "finish a character. It was hardly trained on this script, so its scores say little "
            "about the language. Use a model that was."
        )
    if fit.lacking > _MANY_UNKNOWN * tokens:
        warn(
            f"{name} cannot spell this text: {fit.lacking / tokens:.0%} of its tokens are the "
            "unknown one, so its scores say little about the language. Use a model that was "
            "trained on it."
        )
    if fit.straddling:
        note(
            f"With {name}, {counted(fit.straddling, 'token')} ran on from one region into the "
            "next. Each counts in the region where it starts."
        )
    if fit.split:
        note(f"{name} scored {counted(fit.split, 'long text')} a sentence at a time, to fit.")
    if fit.unsegmented:
        note(
            f"The tokeniser of {name} finds no word breaks in "
            f"{counted(fit.unsegmented, 'unspaced sentence')}, so there each token was masked "
            "alone, without the rest of its word."
        )
