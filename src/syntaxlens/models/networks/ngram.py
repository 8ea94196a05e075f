"""An n-gram model, read from sorted tables that stay on disk.

An n-gram's key is its context's place in the table before, times the number of units, plus its
last unit. So its continuations lie side by side.
"""

from functools import cached_property

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.models.networks.word_network import WordNetwork
from syntaxlens.models.store import StoredArray

WIDTH = 256
"""A table is stored in rows of so many entries, each with its checksum."""


def _entries(table: StoredArray, places: Array) -> Array:
    rows, of_place = np.unique(places // WIDTH, return_inverse=True)
    return table.rows(rows)[of_place, places % WIDTH]


class NGram(WordNetwork):
    @cached_property
    def _firsts(self) -> dict[int, Array]:
        """For each order from 2, the first key of each row."""
        orders = range(2, self.stored.settings["order"] + 1)
        return {order: self.stored.arrays[f"firsts{order}"].read().ravel() for order in orders}

    def _search(self, order: int, keys: Array) -> tuple[Array, Array]:
        """Where each key belongs in a table, and whether it is there."""
        rows = np.maximum(np.searchsorted(self._firsts[order], keys, "right") - 1, 0)
        near = self.stored.arrays[f"keys{order}"].rows(rows)
        return rows * WIDTH + (near < keys[:, None]).sum(axis=1), (near == keys[:, None]).any(
            axis=1
        )

    def _value(self, name: str, order: int, places: Array) -> Array:
        return _entries(self.stored.arrays[f"{name}{order}"], places)

    def own_log_probabilities(self, units: Array) -> Array:
        """That of the longest n-gram seen, with the back-off weight of each longer context."""
        logs, places = self._value("logs", 1, units).astype(float), units
        for order in self._firsts:
            at = np.flatnonzero(places[:-1] >= 0) + 1
            contexts = places[at - 1]
            found, is_seen = self._search(
                order, 1.0 * contexts * len(self.vocabulary.units) + units[at]
            )
            logs[at] += self._value("backoffs", order - 1, contexts)
            logs[at[is_seen]] = self._value("logs", order, found[is_seen])
            places = np.full(len(units), -1)
            places[at[is_seen]] = found[is_seen]
        return logs

    def logits(self, units: Array) -> Array:
        size, places = len(self.vocabulary.units), units
        logs = np.tile(
            self.stored.arrays["logs1"].read().ravel()[:size].astype(float), (len(units), 1)
        )
        for order in self._firsts:
            at = np.flatnonzero(places[:-1] >= 0) + 1
            keys = 1.0 * places[at - 1] * size
            logs[at] += self._value("backoffs", order - 1, places[at - 1])[:, None]
            ends = (self._search(order, keys + step)[0] for step in (0, size))
            for row, start, stop in zip(at, *ends, strict=True):
                seen = np.arange(start, stop)
                logs[row, (self._value("keys", order, seen) % size).astype(int)] = self._value(
                    "logs", order, seen
                )
            found, is_seen = self._search(order, keys + units[at])
            places = np.full(len(units), -1)
            places[at[is_seen]] = found[is_seen]
        return logs
