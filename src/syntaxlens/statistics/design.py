"""Which sentence has which condition and group, and the folds that respect the groups."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from syntaxlens.core.arrays import Array

Matrix = Any
"""A dense array or a SciPy sparse array, with a row for each sentence."""


def codes(values: Iterable[Hashable]) -> Array:
    """Number the distinct values from 0, in order of appearance."""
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
    def _group_sums(self) -> sparse.csr_array:
        return membership(self.groups)

    def by_group(self, values: Array) -> Array:
        return self._group_sums @ values.astype(float, copy=False)

    @cached_property
    def group_counts(self) -> Array:
        """(G, C): the sentences of each condition in each group."""
        return self.by_group(self.members)


def inseparable_sets(groups: Array, duplicates: Array) -> Array:
    """Merge groups that share a sentence: one in training would give away the other's test."""
    size = groups.max() + duplicates.max() + 2
    links = sparse.coo_array(
        (np.ones(len(groups)), (groups, groups.max() + 1 + duplicates)), (size, size)
    )
    return codes(connected_components(links, directed=False)[1][groups].tolist())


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
