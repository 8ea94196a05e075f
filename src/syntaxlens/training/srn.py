"""Training the simple recurrent network."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.memory import require_memory
from syntaxlens.training.network_loop import NETWORK_OPTIONS, NetworkSettings, train_network
from syntaxlens.training.runs import Trainer

_SENTENCES_IN_A_BATCH = 32
_LARGEST_GRADIENT = 5.0


@dataclass(frozen=True)
class SrnSettings(NetworkSettings):
    learning_rate: float = 0.005
    hidden: int = 128


class SrnWeights:
    """The weights during training, with Adam's state."""

    def __init__(self, units: int, settings: SrnSettings, threads: int) -> None:
        import torch  # slow to import, and most commands never need it

        hidden, self._threads = settings.hidden, threads
        require_memory(units, lambda size: 16 * hidden * (2 * size + hidden))
        shapes = {
            "input": (units, hidden),
            "recurrent": (hidden, hidden),
            "hidden_bias": (1, hidden),
            "output": (units, hidden),
            "output_bias": (1, units),
        }
        generator, bound = np.random.default_rng([settings.seed, 2]), 1 / math.sqrt(hidden)
        self._weights = {
            name: torch.tensor(
                generator.uniform(-bound, bound, shape), dtype=torch.float32, requires_grad=True
            )
            for name, shape in shapes.items()
        }
        self._adam = torch.optim.Adam(self._weights.values(), fused=True)
        for tensor in self._weights.values():  # made now, so that a checkpoint can be read into it
            moments = {name: torch.zeros_like(tensor) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[tensor] = {"step": torch.zeros(()), **moments}

    def run(self, ids: Array, offsets: Array, rates: Array | None) -> Array:
        import torch

        from syntaxlens.models.networks.srn import sentence_losses

        sentences, losses = np.split(ids, offsets[1:-1]), []
        threads = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            for start in range(0, len(sentences), _SENTENCES_IN_A_BATCH):
                batch = sentences[start : start + _SENTENCES_IN_A_BATCH]
                losses.append(sentence_losses(self._weights, batch, learn=rates is not None))
                if rates is not None:
                    largest = _LARGEST_GRADIENT * len(losses[-1])
                    torch.nn.utils.clip_grad_norm_(self._weights.values(), largest)
                    self._adam.param_groups[0]["lr"] = float(rates[start])
                    self._adam.step()
                    self._adam.zero_grad()
        finally:
            torch.set_num_threads(threads)
        return np.concatenate(losses)

    def state(self, *, final: bool) -> dict[str, Array]:
        state = {name: tensor.detach().numpy() for name, tensor in self._weights.items()}
        for name, tensor in () if final else self._weights.items():
            for key, value in self._adam.state[tensor].items():
                state[f"{name}.{key}"] = np.atleast_2d(value.numpy())
        return state


SRN: Trainer = Trainer(
    (*NETWORK_OPTIONS, "hidden"), SrnSettings, partial(train_network, SrnWeights)
)
