"""A text's tokens: the word that each belongs to, and their scores as the cache keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, counted, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.protocols import Measure, WordScores

if TYPE_CHECKING:
    from syntaxlens.models.transformer.forward import Loaded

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
    """(tokens, 3): entropy, rank and attention; with no rows if none was asked for."""

    def by_word(self, measure: Measure) -> WordScores:
        count = len(self.unknown)
        surprisal = np.bincount(self.owners, self.bits, count).astype(float)
        first_tokens = np.full((count, 3), np.nan)
        if len(self.uncertainty):
            words, firsts = np.unique(self.owners, return_index=True)
            first_tokens[words] = self.uncertainty[firsts]
            first_tokens[words, 2] = np.bincount(self.owners, self.uncertainty[:, 2])[words]
        return WordScores(
            surprisal,
            measure,
            surprisal_corrected=surprisal + self.correction if len(self.correction) else None,
            unknown=self.unknown,
            n_tokens=np.bincount(self.owners, minlength=count),
            entropy=first_tokens[:, 0],
            rank=first_tokens[:, 1],
            attention=first_tokens[:, 2],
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
        return cls(bits, owners, unknown, correction, Fit(*map(int, fit)), more.reshape(-1, 3))


def comment_on_tokens(name: str, scored: Sequence[TokenScores]) -> None:
    """Say where the tokens fit the text badly, and refuse scores that are not of its words."""
    tokens = sum(len(text.bits) for text in scored)
    fit = Fit(*map(sum, zip(*(text.fit for text in scored), strict=True)))
    if fit.fragments > _MANY_FRAGMENTS * tokens:
        warn(
            f"{name} shreds this text into bytes: {fit.fragments / tokens:.0%} of its tokens only "
            "finish a character. It was hardly trained on this script, so its scores say little "
            "about the language. Use a model that was."
        )
    if fit.lacking > _MANY_UNKNOWN * tokens:
        raise SyntaxLensError(
            f"{name} cannot spell this text: {fit.lacking / tokens:.0%} of its tokens are the "
            "unknown one, whose probability is not that of your words. Use a model that was "
            "trained on this language."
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


@dataclass(frozen=True)
class Aligned:
    """A sentence's tokens. `owners` has each token's word, or −1 for a special token."""

    ids: list[int]
    owners: Array
    spaced: Array
    """For each word, whether a space or the start of the text comes before it."""
    unknown: Array
    offsets: Array
    """Each token's first character, and the one after its last."""
    units: Array
    """The tokeniser's own word that each token is a piece of, or −1."""
    fit: Fit

    def wanted_tokens(self, wanted: Sequence[bool]) -> Array:
        return np.flatnonzero((self.owners >= 0) & np.asarray(wanted, bool)[self.owners])

    def scored(self, read: Array, correction: Array | None = None) -> TokenScores:
        """`read` has, for each token, the columns of `read_in_detail`."""
        real = self.owners >= 0
        added = np.empty(0) if correction is None else correction
        more = read[real, 3:] if np.isfinite(read[real, 3:]).any() else np.empty((0, 3))
        return TokenScores(read[real, 0], self.owners[real], self.unknown, added, self.fit, more)


def align(
    loaded: "Loaded", sentences: Sequence[Sentence], *, special_tokens: bool
) -> list[Aligned]:
    """A token belongs to the word in which it starts; a leading space goes with the next word."""
    aligned = []
    for start in range(0, len(sentences), 1000):  # the tokeniser's own records are large
        batch = sentences[start : start + 1000]
        encoded = loaded.with_offsets([text.text for text in batch], special_tokens=special_tokens)
        aligned += [_aligned(loaded, *pair) for pair in zip(batch, encoded, strict=True)]
    return aligned


def _aligned(loaded: "Loaded", sentence: Sentence, tokens: Any) -> Aligned:
    """Match one sentence's tokens to its words, and count where they fit badly."""
    ids, ends = tokens.ids, [stop for _, stop in sentence.word_spans]
    offsets = np.array(tokens.offsets, int).reshape(-1, 2)
    starts, stops = offsets.T
    owners = np.minimum(np.searchsorted(ends, starts, side="right"), len(ends) - 1)
    owners[np.array(tokens.special_tokens_mask, bool)] = -1
    # A word is unknown also if the tokeniser discards it, or merges it into the one before.
    unknown = np.bincount(owners[owners >= 0], minlength=len(ends)) == 0
    lacking = (np.array(ids) == loaded.tokeniser.special.unknown) & (owners >= 0)
    unknown[owners[lacking]] = True
    units = np.array([-1 if unit is None else unit for unit in tokens.word_ids], int)
    edges = [a for a, b in sentence.regions if 0 < a < b and sentence.text[a - 1] != " "]
    straddling = sum(bool(((starts < edge) & (edge < stops)).any()) for edge in edges)
    # Two tokens share a character if each has some of its bytes, or the first only marks a space.
    shared = np.flatnonzero((starts[1:] < stops[:-1]) & (owners[1:] >= 0))
    pieces = np.take(tokens.tokens, shared) if len(shared) else ()
    fragments = sum(piece not in ("▁", "Ġ") for piece in pieces)
    spaced = np.array(sentence.spaced, bool)
    fit = Fit(straddling, fragments, int(lacking.sum()))
    return Aligned(ids, owners, spaced, unknown, offsets, units, fit)
