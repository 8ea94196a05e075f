"""Random vectors and permutations that are the same on every machine and in every release.

They come from SHAKE-256 rather than from NumPy, whose streams may change between versions.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from syntaxlens.core.arrays import Array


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
