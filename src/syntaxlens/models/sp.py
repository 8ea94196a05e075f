"""Dennis & Mehay's single-layer (syntagmatic-paradigmatic) network.

The logits at position k are Σ_{j<k} a^(k−j) L[wⱼ] + Σ_{j>k} a^(j−k) R[wⱼ], with a = exp(−decay).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.memory import available_memory, require_memory
from syntaxlens.core.progress import progress
from syntaxlens.models.network import WordNetwork
from syntaxlens.models.network_training import NetworkSettings
from syntaxlens.models.store import StoredModel
from syntaxlens.models.vocabulary import NO_UNIT

SIDES = ("left", "right")


@dataclass(frozen=True)
class SpSettings(NetworkSettings):
    decay: float = 1.0


class SpWeights:
    """The weights during training."""

    def __init__(self, units: int, settings: SpSettings, threads: int) -> None:
        from syntaxlens.models.kernels.sp import new_weights

        sides = 1 if settings.context == "left" else 2
        require_memory(units, lambda size: 4 * sides * size**2)
        self._weights, self._decay, self._threads = (
            new_weights(units, sides),
            settings.decay,
            threads,
        )

    def run(self, ids: Array, offsets: Array, rates: Array | None) -> Array:
        from syntaxlens.models.kernels.sp import run_sentences

        rates = np.zeros(len(offsets) - 1) if rates is None else rates
        return run_sentences(self._weights, ids, offsets, rates, self._decay, self._threads)

    def state(self, *, final: bool) -> dict[str, Array]:
        return {
            name: side[:, : len(side)] for name, side in zip(SIDES, self._weights, strict=False)
        }


class SingleLayerNetwork(WordNetwork):
    """Reads only the rows of the words that it meets."""

    priming_rate = 0.1

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self._changes: dict[tuple[str, int], Array] = {}

    def _inputs(self, units: Array) -> dict[str, Array]:
        """For each side, how active the word at position j is when position k is predicted."""
        distance = np.subtract.outer(np.arange(len(units)), np.arange(len(units)))
        activity = np.exp(-self.stored.settings["decay"] * np.abs(distance)) * (units != NO_UNIT)
        activity = np.where(activity > 1e-20, activity, 0).astype(np.float32)  # no denormals
        sides = {"left": np.tril(activity, -1), "right": np.triu(activity, 1)}
        return {side: sides[side] for side in self.stored.arrays}

    def logits(self, units: Array) -> Array:
        logits = np.zeros((len(units), len(self.vocabulary.units)), np.float32)
        for side, activity in self._inputs(units).items():
            rows = self.stored.arrays[side].rows(np.maximum(units, 0))
            for position, unit in enumerate(units.tolist() if self._changes else ()):
                rows[position] += self._changes.get((side, unit), 0)
            logits += activity @ rows
        return logits

    @contextmanager
    def having_learned(self, words: Sequence[str], rate: float) -> Iterator[None]:
        before, changes = self._changes, dict(self._changes)
        for units in self.sentences_of(words):
            errors = -np.exp(self.log_probabilities(units))
            errors[np.arange(len(units)), units] += 1
            errors[units == NO_UNIT] = 0
            for side, activity in self._inputs(units).items():
                for unit, change in zip(units.tolist(), rate * activity.T @ errors, strict=True):
                    changes[side, unit] = changes.get((side, unit), 0) + change
        self._changes = changes
        try:
            yield
        finally:
            self._changes = before

    def encode(self, sentences: Sequence[str]) -> dict[str, Array]:
        """The paradigmatic distributions, averaged over each sentence's tokens."""
        shape = len(sentences), len(self.vocabulary.units)
        if 4 * shape[0] * shape[1] > available_memory():
            raise SyntaxLensError(
                f"{shape[0]:,} vectors of {shape[1]:,} dimensions do not fit in memory. Use fewer "
                "sentences, or a network with a smaller vocabulary."
            )
        vectors = np.empty(shape, np.float32)
        with progress(
            f"Encoding with {self.stored.folder.name}", len(sentences), "sentences"
        ) as advance:
            for row, sentence in zip(vectors, sentences, strict=True):
                row[:] = self.distributions(sentence.split()).mean(axis=0)
                advance(1)
        return {"paradigmatic": vectors}

    def count_unknown(self, sentences: Sequence[str]) -> Array:
        tokenized, known = map(self.stored.tokenizer, sentences), self.vocabulary.index
        return np.array([(sum(token not in known for token in own), len(own)) for own in tokenized])
