"""Training the simple recurrent network."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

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

        from syntaxlens.models.networks.softmax_layer import new_room

        hidden, self._threads, self._room = settings.hidden, threads, new_room(units)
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
            name: torch.tensor(generator.uniform(-bound, bound, shape), dtype=torch.float32)
            for name, shape in shapes.items()
        }
        self._gradients = {name: torch.zeros(shape) for name, shape in shapes.items()}
        for name, tensor in self._weights.items():
            tensor.grad = self._gradients[name]
        self._adam = torch.optim.Adam(self._weights.values(), fused=True)
        for tensor in self._weights.values():  # made now, so that a checkpoint can be read into it
            moments = {name: torch.zeros_like(tensor) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[tensor] = {"step": torch.zeros(()), **moments}

    def run(self, ids: Array, offsets: Array, rates: Array | None) -> Array:
        import torch

        from syntaxlens.models.networks.srn import sentence_losses

        sentences, losses = np.split(ids, offsets[1:-1]), []
        threads = torch.get_num_threads()
        gradients = None if rates is None else self._gradients
        with threadpool_limits(1, "blas"):  # NumPy's idle threads would spin against torch's
            torch.set_num_threads(self._threads)
            try:
                for start in range(0, len(sentences), _SENTENCES_IN_A_BATCH):
                    batch = sentences[start : start + _SENTENCES_IN_A_BATCH]
                    losses.append(sentence_losses(self._weights, batch, gradients, self._room))
                    if rates is not None:
                        self._step(float(rates[start]), _LARGEST_GRADIENT * len(losses[-1]))
            finally:
                torch.set_num_threads(threads)
        return np.concatenate(losses)

    def _step(self, rate: float, largest: float) -> None:
        flat = [gradient.view(-1) for gradient in self._gradients.values()]
        if (norm := math.sqrt(sum(float(values @ values) for values in flat))) > largest:
            for values in flat:
                values.mul_(largest / norm)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def state(self, *, final: bool) -> dict[str, Array]:
        state = {name: tensor.detach().numpy() for name, tensor in self._weights.items()}
        for name, tensor in () if final else self._weights.items():
            for key, value in self._adam.state[tensor].items():
                state[f"{name}.{key}"] = np.atleast_2d(value.numpy())
        return state


SRN: Trainer = Trainer(
    (*NETWORK_OPTIONS, "hidden"), SrnSettings, partial(train_network, SrnWeights)
)
