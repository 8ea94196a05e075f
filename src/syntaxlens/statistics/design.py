"""Which sentence has which condition and group, and the folds that respect the groups."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from syntaxlens.core.arrays import Array

Matrix = Any
"""A dense array or a SciPy sparse array, with a row for each sentence."""


def codes(values: Iterable[Hashable]) -> Array:
    """Number the distinct values from 0, in order of appearance."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "i":
        return pd.factorize(values)[0]
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.intp)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def membership(owners: Array) -> sparse.csr_array:
    """A matrix that, multiplied from the left, sums rows by their owner."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))


@dataclass(frozen=True)
class Design:
    """Integer codes for each sentence. `nuisance` is the level of any other crossed factors."""

    labels: Array
    groups: Array
    nuisance: Array | None = None
    participants: Array | None = None
    """A second grouping, crossed with the first."""
    duplicates: Array | None = None
    """Equal for sentences with the same tokens."""

    @cached_property
    def members(self) -> Array:
        """(N, C): whether each sentence belongs to each condition."""
        return self.labels[:, None] == np.arange(self.labels.max() + 1)

    @cached_property
    def strata(self) -> Array:
        """The sets of sentences that differ in their label alone."""
        if self.nuisance is None:
            return self.groups
        return codes(zip(self.groups.tolist(), self.nuisance.tolist(), strict=True))

    @cached_property
    def group_sums(self) -> sparse.csr_array:
        return membership(self.groups)

    def by_group(self, values: Array) -> Array:
        return self.group_sums @ values.astype(float, copy=False)

    @cached_property
    def group_counts(self) -> Array:
        """(G, C): the sentences of each condition in each group."""
        return self.by_group(self.members)

    @cached_property
    def groupings(self) -> list["Design"]:
        """The design under each of its groupings alone."""
        if self.participants is None:
            return [self]
        return [Design(self.labels, units) for units in (self.groups, self.participants)]

    @cached_property
    def independent(self) -> "Design":
        """The design whose groups are the units of tests and intervals.

        Groups that share a sentence are not independent. So all of its copies count in one of those
        groups: the smallest so far. Sentences that the same groups share stay together.
        """
        if self.duplicates is None:
            return self
        holders: dict[int, set[int]] = defaultdict(set)
        for sentence, group in zip(self.duplicates.tolist(), self.groups.tolist(), strict=True):
            holders[sentence].add(group)
        as_keys = {sentence: tuple(sorted(groups)) for sentence, groups in holders.items()}
        keys = [as_keys[sentence] for sentence in self.duplicates.tolist()]
        sizes = Counter(key[0] for key in keys if len(key) == 1)
        owners = {}
        for key, rows in Counter(key for key in keys if len(key) > 1).most_common():
            owners[key] = min(key, key=sizes.__getitem__)
            sizes[owners[key]] += rows
        units = np.unique([owners.get(key, key[0]) for key in keys], return_inverse=True)[1]
        return replace(self, groups=units, duplicates=None)

    @cached_property
    def spread(self) -> Array:
        """For each condition, the fewest units of a grouping that hold it, or hold the rest."""
        counts = [single.group_counts for single in self.independent.groupings]
        counts += [inside.sum(axis=1, keepdims=True) - inside for inside in counts]
        return np.min([(part > 0).sum(axis=0) for part in counts], axis=0)

    def of_rows(self, rows: Array) -> "Design":
        """The design of some of the sentences, with its units numbered afresh."""

        def kept(values: Array | None) -> Array | None:
            return None if values is None else codes(values[rows].tolist())

        groups = codes(self.groups[rows].tolist())
        others = map(kept, (self.nuisance, self.participants, self.duplicates))
        return Design(self.labels[rows], groups, *others)

    def of_pair(self, first: int, second: int) -> tuple[Array, "Design"]:
        """The rows of two conditions, and their design."""
        rows = np.flatnonzero(self.members[:, first] | self.members[:, second])
        labels = (self.labels[rows] == second) * 1
        return rows, replace(self.of_rows(rows), labels=labels, nuisance=None)


def crossed(first: Array, second: Array) -> tuple[Array, Array | None]:
    """Two groupings as codes or, where one nests in the other, the wider one alone."""
    first, second = codes(first), codes(second)
    cells = len(np.unique(first * (second.max() + 1) + second))
    if cells == second.max() + 1:
        return first, None
    return (second, None) if cells == first.max() + 1 else (first, second)


def groupings(items: Array, participants: Array | None) -> list[Array]:
    """The one or two groupings that an interval has to allow for, as codes."""
    if participants is None:
        return [codes(items)]
    return [units for units in crossed(items, participants) if units is not None]


def linked(groups: Array, sentences: Array, count: int) -> Array:
    """A number for each of `count` groups, the same for those that shared sentences join up."""
    holds = sparse.csr_array(
        (np.ones(len(groups)), (groups, count + sentences)), (count + sentences.max() + 1,) * 2
    )
    return connected_components(holds, directed=False)[1][:count]


def assign_folds(labels: Array, sets: Array, folds: int, seed: int) -> Array:
    """Deal whole sets, largest first, to the fold that has least of their conditions so far."""
    shares = Design(labels, sets).group_counts
    shares = shares / shares.sum(axis=0)
    order = np.random.default_rng([seed, 0]).permutation(len(shares))
    order = order[np.argsort(-shares.max(axis=1)[order].round(12), kind="stable")]
    filled, chosen = np.zeros((folds, shares.shape[1])), np.empty(len(shares), np.intp)
    for index in order:
        chosen[index] = (filled @ (shares[index] + 1e-9)).round(15).argmin()
        filled[chosen[index]] += shares[index]
    return chosen[sets]


@dataclass(frozen=True)
class Splits:
    """Which sentences a probe may learn from, for those that it is to predict.

    One probe predicts a block: a fold or, with participants, where two folds cross.
    """

    folds: Array
    duplicates: Array
    """Equal for sentences with the same tokens."""
    participant_folds: Array | None = None

    @cached_property
    def _both(self) -> Array:
        second = self.folds if self.participant_folds is None else self.participant_folds
        return np.column_stack([self.folds, second])

    @cached_property
    def _corners(self) -> tuple[Array, Array]:
        """Each block's two folds, and each sentence's block."""
        return np.unique(self._both, axis=0, return_inverse=True)

    @property
    def blocks(self) -> Array:
        """Each sentence's block."""
        return self._corners[1].ravel()

    def __len__(self) -> int:
        return len(self._corners[0])

    def _apart(self, *blocks: int) -> tuple[Array, Array]:
        """The rows that share no fold with the blocks, and which rows copy a sentence in them."""
        corners = self._corners[0][list(blocks)]
        shared = np.array([np.isin(self._both[:, side], corners[:, side]) for side in (0, 1)])
        copies = np.isin(self.duplicates, self.duplicates[shared.all(axis=0)])
        return np.asarray(~shared.any(axis=0)), copies

    def _training(self, *blocks: int) -> Array:
        apart, copies = self._apart(*blocks)
        return apart & ~copies

    @cached_property
    def training(self) -> list[Array]:
        """For each block, the rows to learn from."""
        return [self._training(block) for block in range(len(self))]

    @cached_property
    def left_out(self) -> list[int]:
        """For each block, how many rows were kept from training as copies of its sentences."""
        return [int(np.all(self._apart(block), axis=0).sum()) for block in range(len(self))]

    @cached_property
    def inner(self) -> tuple[list[Array], Array]:
        """Training rows that avoid two blocks, and for each (outer, inner) pair which those are."""
        corners = self._corners[0]
        places: dict[bytes, int] = {}
        training: list[Array] = []
        place = np.zeros((len(self), len(self)), np.intp)
        for pair in np.argwhere((corners[:, None] != corners).all(axis=2)):
            key = np.sort(corners[pair], axis=0).tobytes()
            if key not in places:
                places[key] = len(training)
                training.append(self._training(*pair))
            place[*pair] = places[key]
        return training, place
