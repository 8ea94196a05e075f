"""Word vectors to sentence vectors: equations 1-4 of Kelly, Xu, Calvillo & Reitter.

Random vectors and permutations are the same on every machine and in every release. They come from
SHAKE-256 rather than from NumPy, whose streams may change between versions.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import thread_count


def _stream(count: int, *key: object) -> Array:
    name = "\x1f".join(map(str, key)).encode("utf-8", "surrogatepass")
    return np.frombuffer(hashlib.shake_256(name).digest(8 * count), "<u8")


def gaussian_vectors(
    words: Sequence[str], dimensions: int, seed: int, *, purpose: str = "word"
) -> Array:
    """A standard normal vector for each word, by the Box-Muller transform. Shape (n, D)."""
    vectors = np.empty((len(words), dimensions), np.float32)
    for row, word in enumerate(words):
        uniform = (_stream(dimensions, purpose, seed, word).view("<u4") + 0.5) / 2**32
        vectors[row] = np.sqrt(-2 * np.log(uniform[0::2])) * np.cos(2 * np.pi * uniform[1::2])
    return vectors


def permutation(dimensions: int, seed: int, *name: object) -> Array:
    """Indices p such that the permuted vector is `v[p]`."""
    return np.argsort(_stream(dimensions, "permutation", seed, *name), kind="stable")


@lru_cache(maxsize=12)
def _first_permutations(
    dimensions: int, seed: int, name: str, count: int, fraction: float
) -> Array:
    chain = np.empty((count, dimensions), np.intp)
    chain[0] = permutation(dimensions, seed, name)
    changed = round(dimensions * fraction)
    for step in range(1, count):
        chosen = permutation(dimensions, seed, name, step)[:changed]
        chain[step] = chain[step - 1]
        chain[step, np.sort(chosen)] = chain[step - 1, chosen]
    chain.flags.writeable = False
    return chain


def permutation_chain(dimensions: int, seed: int, name: str, count: int, fraction: float) -> Array:
    """`count` permutations, each reshuffling a random `fraction` of the one before."""
    rounded_up = max(64, 1 << count.bit_length())  # so that most calls share one cache entry
    return _first_permutations(dimensions, seed, name, rounded_up, fraction)[:count]


LONGEST_NGRAM = 20
FLOATS_WORTH_COMPILING = 2**25
"""NumPy binds fewer in about the time that the kernel takes to load. Compiling it takes seconds."""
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
        compose = getattr(self, method)
        bindings = sum(
            len(words) + LONGEST_NGRAM * len(words[LONGEST_NGRAM:]) for words in sentences
        )
        if method == "convolution" and bindings * self.dimensions < FLOATS_WORTH_COMPILING:
            compose = self._convolution_in_numpy

        def run(batch: list[int]) -> None:
            rows = np.array([sentences[index] for index in batch])
            composed[batch] = compose(vectors[rows.T])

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
        from syntaxlens.models.lexicons.convolution import ngram_sums

        return ngram_sums(words, self.left_operand, LONGEST_NGRAM)

    def _convolution_in_numpy(self, words: Array) -> Array:
        spectra, total = np.fft.rfft(words), words[0].copy()
        ending_here = words[0]
        for last in range(1, len(words)):
            first = last
            if last >= LONGEST_NGRAM:
                first, ending_here = last - LONGEST_NGRAM + 2, words[last - LONGEST_NGRAM + 1]
            for at in range(first, last + 1):
                left = np.fft.rfft(ending_here.take(self.left_operand, axis=1))
                ending_here = words[at] + np.fft.irfft(left * spectra[at], self.dimensions)
            total += ending_here
        return total
