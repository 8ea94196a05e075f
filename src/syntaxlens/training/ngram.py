"""Counts an n-gram model with interpolated modified Kneser-Ney smoothing (Chen & Goodman 1998)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, warn
from syntaxlens.core.arrays import Array, row_blocks
from syntaxlens.core.memory import available_memory
from syntaxlens.core.progress import tracked
from syntaxlens.models.networks.ngram import WIDTH
from syntaxlens.models.networks.word_network import MARKERS, START, STOP, Vocabulary
from syntaxlens.models.store import StoredModel
from syntaxlens.training.corpus import END
from syntaxlens.training.runs import Run, Trainer

_BYTES_FOR_A_TOKEN, _MORE_FOR_AN_ORDER = 40, 14
_PLAIN_DISCOUNTS = (0, 0.5, 1, 1.5)


@dataclass(frozen=True)
class NGramSettings:
    order: int = 5
    vocabulary: int | None = None
    seed: int = 0
    context: str = "left"


class _Grams(NamedTuple):
    """Those of one order, sorted by their keys."""

    keys: Array
    counts: Array
    suffixes: Array
    """Each one's place in the order before, without its first word."""
    opens: Array
    """Whether it starts a sentence."""


def train_ngram(run: Run, settings: NGramSettings) -> StoredModel:
    corpus = run.corpus
    needed = corpus.tokens * (_BYTES_FOR_A_TOKEN + _MORE_FOR_AN_ORDER * settings.order)
    if needed > (room := available_memory()):
        raise SyntaxLensError(
            f"Counting these n-grams needs about {needed / 1e9:,.1f} GB, and {room / 1e9:,.1f} GB "
            "can be spared. Lower --order, or read less with --max-tokens."
        )
    kept = corpus.by_frequency(corpus.counts)[: settings.vocabulary]
    vocabulary = Vocabulary([corpus.types[at] for at in kept], [""])
    size = len(vocabulary.units)
    unit_of = np.full(len(corpus.types), size - 1, np.int32)
    unit_of[kept] = len(MARKERS) + np.arange(len(kept))
    stream = np.fromfile(corpus.path, np.int32)
    units = np.where(stream == END, STOP, unit_of[stream]).astype(np.int32)
    units = np.insert(units, np.append(0, np.flatnonzero(stream == END)[:-1] + 1), START)
    del stream
    tables = list(_counted(units, size, settings.order, run))
    del units
    arrays = dict(_smoothed(tables, size))
    return run.finish(vocabulary.units, arrays, suffix_classes=vocabulary.classes)


def _counted(units: Array, size: int, highest: int, run: Run) -> Iterator[_Grams]:
    """`places` has, for each position, the n-gram that ends there; or −1, too near the start."""
    places, opens = units, np.arange(size) == START
    yield _Grams(
        np.arange(size), np.bincount(units, minlength=size), np.zeros(size, np.int32), opens
    )
    for _ in tracked(range(2, highest + 1), "Counting", "orders"):
        if run.stop_requested:
            raise KeyboardInterrupt
        ends = np.flatnonzero((places[:-1] >= 0) & (units[1:] != START)).astype(np.int32) + 1
        keys = places[ends - 1].astype(np.int64) * size + units[ends]
        ends = ends[np.argsort(keys)]
        keys.sort()
        is_new = np.diff(keys, prepend=-1) != 0
        keys, suffixes = keys[is_new], places[ends[is_new]]
        counts = np.diff(np.flatnonzero(is_new).astype(np.int32), append=np.int32(len(ends)))
        places = np.full(len(units), -1, np.int32)
        places[ends] = np.cumsum(is_new, dtype=np.int32) - 1
        opens = opens[keys // size]
        yield _Grams(keys, counts, suffixes, opens)


def _smoothed(tables: list[_Grams], size: int) -> Iterator[tuple[str, Iterator[Array]]]:
    """Each order's tables to store. It empties `tables` as it goes, to make room."""
    lower, order, plain = np.array([1 / (size - 1)], np.float32), 0, []
    while tables:
        grams, order = tables.pop(0), order + 1
        counts = grams.counts
        if tables:  # below the highest order, an n-gram counts once for each word seen before it
            counts = np.where(
                grams.opens,
                counts,
                np.bincount(tables[0].suffixes, minlength=len(counts)).astype(np.int32),
            )
        if order == 1:
            counts[START] = 0
        if (discounts := _discounts(counts)) is None:
            plain.append(str(order))
        taken = np.array(discounts or _PLAIN_DISCOUNTS, np.float32)[np.minimum(counts, 3)]
        contexts = grams.keys // size
        totals = np.bincount(contexts, counts, len(lower)).astype(np.float32)
        backoffs = np.where(
            totals > 0, np.bincount(contexts, taken, len(lower)) / np.maximum(totals, 1), 1
        ).astype(np.float32)
        lower = (counts - taken).astype(np.float32) / totals[contexts] + backoffs[contexts] * lower[
            grams.suffixes
        ]
        del contexts, taken, totals
        logs = np.log(lower)
        if order == 1:
            logs[START] = -np.inf
        else:
            yield f"backoffs{order - 1}", _in_rows(np.log(backoffs), 0)
            yield f"keys{order}", _in_rows(grams.keys, np.inf)
            yield f"firsts{order}", _in_rows(grams.keys[::WIDTH], np.inf)
        yield f"logs{order}", _in_rows(logs, 0)
    if plain:
        warn(
            "The corpus is too small or too regular to estimate discounts for order "
            f"{', '.join(plain)}, so 0.5, 1 and 1.5 were used."
        )


def _discounts(counts: Array) -> tuple[float, ...] | None:
    """For counts of 0, 1, 2 and more."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)
    if not seen[1:4].all():
        return None
    share = seen[1] / (seen[1] + 2 * seen[2])
    found = [count - (count + 1) * share * seen[count + 1] / seen[count] for count in (1, 2, 3)]
    return (0, *found) if min(found) > 0 else None


def _in_rows(values: Array, filler: float) -> Iterator[Array]:
    """Keys are stored as float64, which holds them exactly."""
    whole, kind = len(values) // WIDTH * WIDTH, np.float32 if values.dtype == np.float32 else float
    yield from (block.astype(kind) for block in row_blocks(values[:whole].reshape(-1, WIDTH)))
    yield np.append(values[whole:], np.full(WIDTH - len(values) + whole, filler)).astype(kind)[None]


NGRAM = Trainer(("order", "vocabulary"), NGramSettings, train_ngram)
