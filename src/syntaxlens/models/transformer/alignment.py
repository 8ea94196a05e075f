"""Gives every token to exactly one of the user's words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.protocols import Measure, WordScores
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.stimuli.sentence import Sentence


@dataclass(frozen=True)
class Aligned:
    """A sentence's tokens. `owners` has each token's word, or −1 for a special token."""

    ids: list[int]
    owners: Array
    spaced: Array
    """For each word, whether a space or the start of the text comes before it."""
    unknown: Array

    def wanted_tokens(self, wanted: Sequence[bool]) -> Array:
        return np.flatnonzero((self.owners >= 0) & np.asarray(wanted, bool)[self.owners])

    def word_scores(
        self, bits: Array, measure: Measure, corrected: Array | None = None
    ) -> WordScores:
        """Add up each word's tokens. `corrected` is what the correction adds to each word."""
        real, count = self.owners >= 0, len(self.spaced)
        surprisal = np.bincount(self.owners[real], bits[real], count).astype(float)
        return WordScores(
            surprisal,
            measure,
            surprisal_corrected=None if corrected is None else surprisal + corrected,
            unknown=self.unknown,
            n_tokens=np.bincount(self.owners[real], minlength=count),
        )


def align(loaded: Loaded, sentences: Sequence[Sentence], *, special_tokens: bool) -> list[Aligned]:
    """A token belongs to the word in which it starts; a leading space goes with the next word."""
    if not loaded.tokenizer.is_fast:
        raise SyntaxLensError(
            f"The tokeniser {type(loaded.tokenizer).__name__} gives no character offsets, so its "
            "tokens cannot be matched to words. Use a model that has a tokenizer.json."
        )
    aligned = []
    for start in range(0, len(sentences), 1000):  # the tokeniser's own records are large
        batch = sentences[start : start + 1000]
        encoded = loaded.tokenize(
            [sentence.text for sentence in batch],
            add_special_tokens=special_tokens,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
        )
        for index, sentence in enumerate(batch):
            ids, ends = encoded["input_ids"][index], [stop for _, stop in sentence.word_spans]
            starts = [begin for begin, _ in encoded["offset_mapping"][index]]
            owners = np.minimum(np.searchsorted(ends, starts, side="right"), len(ends) - 1)
            owners[np.array(encoded["special_tokens_mask"][index], bool)] = -1
            # A word is unknown also if the tokeniser discards it, or merges it into the one before.
            unknown = np.bincount(owners[owners >= 0], minlength=len(ends)) == 0
            unknown[owners[(np.array(ids) == loaded.tokenizer.unk_token_id) & (owners >= 0)]] = True
            aligned.append(Aligned(ids, owners, np.array(sentence.spaced, bool), unknown))
    return aligned
