"""The binding a ⊛ b = (P a) * b for eight sentences at once, and their sums of n-grams."""

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.jit import kernel
from syntaxlens.core.simd import LANES, aligned_zeros, load, splat, store, transposed
from syntaxlens.models.lexicons.convolution import (
    Plan,
    forward,
    inverse,
    make_plan,
    multiply,
    transform_size,
)

SPARE = 80
"""Floats after each buffer, so that the buffers do not compete for the same cache sets."""


def ngram_sums(words: Array, order: Array, longest: int) -> Array:
    """For (m, B, D) words, each sentence's sum of n-grams up to n = `longest`: shape (B, D)."""
    length, count, dimensions = words.shape
    if count % LANES or dimensions % LANES:
        words = np.pad(words, ((0, 0), (0, -count % LANES), (0, -dimensions % LANES)))
    size, sums = transform_size(dimensions), np.empty(words.shape[1:], np.float32)
    scratch = aligned_zeros(min(length, longest) + 3, size * LANES + SPARE)
    table = np.ascontiguousarray(words, np.float32).reshape(-1, words.shape[2])
    _ngram_sums(table, order, make_plan(size), scratch, sums)
    return sums[:count, :dimensions]


@kernel()
def gather(table: Array, words: Array, target: Array, scale: float) -> None:
    """Put one row of the table in each lane."""
    width, factor = table.shape[1], splat(scale)
    a, b, c, d = words[0] * width, words[1] * width, words[2] * width, words[3] * width
    e, f, g, h = words[4] * width, words[5] * width, words[6] * width, words[7] * width
    for n in range(0, width, LANES):
        low = load(table, a + n), load(table, b + n), load(table, c + n), load(table, d + n)
        high = load(table, e + n), load(table, f + n), load(table, g + n), load(table, h + n)
        columns = transposed(low + high)
        for lane in range(LANES):
            store(target, (n + lane) * LANES, columns[lane] * factor)
    target[width * LANES :] = 0


@kernel()
def scatter(source: Array, sums: Array, first_row: int) -> None:
    """Write each lane to a row of its own."""
    width = sums.shape[1]
    for n in range(0, width, LANES):
        at = n * LANES
        low = load(source, at), load(source, at + 8), load(source, at + 16), load(source, at + 24)
        high = (
            load(source, at + 32),
            load(source, at + 40),
            load(source, at + 48),
            load(source, at + 56),
        )
        rows = transposed(low + high)
        for lane in range(LANES):
            store(sums, (first_row + lane) * width + n, rows[lane])


@kernel()
def bind(
    source: Array, spectrum: Array, target: Array, order: Array, plan: Plan, plus_word: bool
) -> None:
    """target = source ⊛ word; with `plus_word`, the word is added, by way of a unit impulse."""
    used = len(order) * LANES
    for n in range(len(order)):
        store(target, n * LANES, load(source, order[n] * LANES))
    target[used:] = 0
    if plus_word:
        store(target, 0, load(target, 0) + splat(1.0))
    forward(target, plan.twiddles)
    multiply(target, spectrum, plan.pairs, plan.weights)
    inverse(target, plan.twiddles)
    if used < len(target):
        for at in range(0, used, LANES):
            store(target, at, load(target, at) + load(target, at + used))


@kernel()
def _ngram_sums(table: Array, order: Array, plan: Plan, scratch: Array, sums: Array) -> None:
    size, longest, count = scratch.shape[1] - SPARE, len(scratch) - 3, len(sums)
    grams, spare, total = scratch[-1, :size], scratch[-2, :size], scratch[-3, :size]
    for group in range(0, count, LANES):
        lanes = np.arange(group, group + LANES)
        total[:] = 0
        for position in range(len(table) // count):
            spectrum = scratch[position % longest, :size]
            gather(table, lanes + position * count, spectrum, 2 * LANES / size)
            forward(spectrum, plan.twiddles)
            first = position - 1
            if position == 0 or position >= longest:
                first = max(position - longest + 1, 0)
                gather(table, lanes + first * count, grams, 1.0)
            for index in range(first + 1, position + 1):
                bind(grams, scratch[index % longest, :size], spare, order, plan, True)
                grams, spare = spare, grams
            for at in range(0, len(order) * LANES, LANES):
                store(total, at, load(total, at) + load(grams, at))
        scatter(total, sums, group)
