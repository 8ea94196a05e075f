"""Training the single-layer network."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.memory import require_memory
from syntaxlens.training.network_loop import NETWORK_OPTIONS, NetworkSettings, train_network
from syntaxlens.training.runs import Trainer

SIDES = ("left", "right")
_DEFAULTS = {
    "both": {"learning_rate": 0.3, "decay": 1.0},
    "left": {"learning_rate": 0.2, "decay": 0.7},
}


@dataclass(frozen=True)
class SpSettings(NetworkSettings):
    decay: float = 1.0


class SpWeights:
    """The weights during training."""

    def __init__(self, units: int, settings: SpSettings, threads: int) -> None:
        from syntaxlens.training.sp_kernel import new_weights

        sides = 1 if settings.context == "left" else 2
        require_memory(units, lambda size: 4 * sides * size**2)
        self._weights = new_weights(units, sides)
        self._decay, self._threads = settings.decay, threads

    def run(self, ids: Array, offsets: Array, rates: Array | None) -> Array:
        from syntaxlens.training.sp_kernel import run_sentences

        rates = np.zeros(len(offsets) - 1) if rates is None else rates
        return run_sentences(self._weights, ids, offsets, rates, self._decay, self._threads)

    def state(self, *, final: bool) -> dict[str, Array]:
        return {
            name: side[:, : len(side)] for name, side in zip(SIDES, self._weights, strict=False)
        }


def sp_settings(context: str = "both", **given: Any) -> SpSettings:
    return SpSettings(context=context, **{**_DEFAULTS[context], **given})


SP: Trainer = Trainer(
    (*NETWORK_OPTIONS, "decay", "context"), sp_settings, partial(train_network, SpWeights)
)
