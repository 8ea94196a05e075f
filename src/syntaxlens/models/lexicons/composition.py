"""Word vectors to sentence vectors: equations 1-4 of Kelly, Xu, Calvillo & Reitter."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import thread_count
from syntaxlens.models.lexicons.randomness import permutation, permutation_chain

LONGEST_NGRAM = 20
_FLOATS_IN_A_STEP = 2**15  # keeps the arrays of one step in the processor's cache
_FLOATS_IN_A_BATCH = 2**23


@dataclass(frozen=True)
class Composer:
    """The four compositions. Each takes m words of B sentences, (m, B, D), and gives (B, D).

    `reshuffle` is the share of a permutation's entries that change from one position to the next.
    """

    dimensions: int
    seed: int = 0
    reshuffle: float = 0.5

    def permutations(self, name: str, count: int) -> Array:
        return permutation_chain(self.dimensions, self.seed, name, count, self.reshuffle)

    @cached_property
    def left_operand(self) -> Array:
        return permutation(self.dimensions, self.seed, "left operand")

    def compose(self, method: str, vectors: Array, sentences: Sequence[Sequence[int]]) -> Array:
        """Compose sentences, given as rows of `vectors`, in batches of one length."""
        by_length = defaultdict(list)
        for index, sentence in enumerate(sentences):
            by_length[len(sentence)].append(index)
        batches = []
        for length, same in by_length.items():
            size = max(min(_FLOATS_IN_A_STEP, _FLOATS_IN_A_BATCH // length) // self.dimensions, 1)
            batches += [same[start : start + size] for start in range(0, len(same), size)]
        composed = np.empty((len(sentences), self.dimensions), vectors.dtype)

        def run(batch: list[int]) -> None:
            rows = np.array([sentences[index] for index in batch])
            composed[batch] = getattr(self, method)(vectors[rows.T])

        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(run, batches))
        return composed

    def sum(self, words: Array) -> Array:
        """Σᵢ wᵢ, added in float64 so that word order leaves no trace in the rounding."""
        return words.sum(axis=0, dtype=np.float64)

    def absolute(self, words: Array) -> Array:
        """Σᵢ Pᵢwᵢ."""
        total = np.zeros_like(words[0])
        for word, order in zip(words, self.permutations("absolute", len(words)), strict=True):
            total += word.take(order, axis=1)
        return total

    def relative(self, words: Array) -> Array:
        """Σ_c Σᵢ Pᵢ₋c wᵢ. Offset +k acts on all but the first k words, −k on all but the last k."""
        total = words.sum(axis=0)
        for side, ordered in (("after", words[::-1]), ("before", words)):
            running = np.zeros_like(total)
            orders = self.permutations(side, len(words) - 1)[::-1]
            for word, order in zip(ordered[:-1], orders, strict=True):
                running += word
                total += running.take(order, axis=1)
        return total

    def convolution(self, words: Array) -> Array:
        """The sum of all n-grams up to n = 20, nested from the left with a ⊛ b = (P a) * b.

        The n-grams that end at word i are gᵢ = wᵢ + gᵢ₋₁ ⊛ wᵢ. Past the 20th word the recursion is
        restarted for each window, since subtracting the 21-gram would amplify rounding errors.
        """
        from syntaxlens.models.lexicons.binding import ngram_sums

        return ngram_sums(words, self.left_operand, LONGEST_NGRAM)
