"""Elman's simple recurrent network: hₖ = tanh(E[wₖ] + hₖ₋₁U + b), logitsₖ₊₁ = O·hₖ + c."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.core.arrays import Array
from syntaxlens.core.memory import require_memory
from syntaxlens.models.network import WordNetwork
from syntaxlens.models.network_training import NetworkSettings
from syntaxlens.models.store import StoredModel
from syntaxlens.models.vocabulary import NO_UNIT

Parameters = dict[str, Tensor]
_SENTENCES_IN_A_BATCH = 32
_LARGEST_GRADIENT = 5.0
_LOGITS_AT_ONCE = 2**21


@dataclass(frozen=True)
class SrnSettings(NetworkSettings):
    hidden: int = 128


def _states(weights: Parameters, sentences: Sequence[Array]) -> tuple[Tensor, Array]:
    """The hidden state before each unit but the first, and that unit's place in the batch."""
    lengths = np.array([len(units) for units in sentences])
    order = np.argsort(-lengths, kind="stable")
    starts = (lengths.cumsum() - lengths)[order]
    places = [starts[lengths[order] > step] + step for step in range(1, lengths.max())]
    before = torch.from_numpy(np.concatenate(sentences)[np.concatenate(places) - 1]).long()
    inputs = (
        functional.embedding(before.clamp(min=0), weights["input"]) * (before != NO_UNIT)[:, None]
    )
    hidden, states = torch.zeros(len(sentences), len(weights["recurrent"])), []
    for own in (inputs + weights["hidden_bias"]).split([len(step) for step in places]):
        hidden = torch.tanh(torch.addmm(own, hidden[: len(own)], weights["recurrent"]))
        states.append(hidden)
    return torch.cat(states), np.concatenate(places)


def _output(weights: Parameters, states: Tensor) -> Tensor:
    return functional.linear(states, weights["output"], weights["output_bias"][0])


def _losses(weights: Parameters, sentences: Sequence[Array], *, learn: bool) -> Array:
    """Each unit's loss; with `learn`, also the gradient of their sum, back to the start."""
    units = torch.from_numpy(np.concatenate(sentences)).long()
    losses = np.zeros(len(units))
    with torch.set_grad_enabled(learn):
        states, places = _states(weights, sentences)
        # The output layer runs a few positions at a time, so that its logits stay in the cache.
        cut = states.detach().requires_grad_(learn)
        step = max(_LOGITS_AT_ONCE // len(weights["output"]), 1)
        for start in range(0, len(places), step):
            own = places[start : start + step]
            logits = _output(weights, cut[start : start + step])
            loss = functional.cross_entropy(
                logits, units[own], reduction="none", ignore_index=NO_UNIT
            )
            losses[own] = loss.detach().numpy()
            if learn:
                loss.sum().backward()
        if learn:
            states.backward(cut.grad)
    return losses


class SrnWeights:
    """The weights during training, with Adam's state."""

    def __init__(self, units: int, settings: SrnSettings, threads: int) -> None:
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
        sentences, losses = np.split(ids, offsets[1:-1]), []
        threads = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            for start in range(0, len(sentences), _SENTENCES_IN_A_BATCH):
                batch = sentences[start : start + _SENTENCES_IN_A_BATCH]
                losses.append(_losses(self._weights, batch, learn=rates is not None))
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


class RecurrentNetwork(WordNetwork):
    priming_rate = 0.01

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self._weights = {
            name: torch.from_numpy(array.read()) for name, array in stored.arrays.items()
        }

    def logits(self, units: Array) -> Array:
        with torch.no_grad():
            logits = _output(self._weights, _states(self._weights, [units])[0])
        return np.pad(logits.numpy(), ((1, 0), (0, 0)))  # nothing predicts the start marker

    @contextmanager
    def having_learned(self, words: Sequence[str], rate: float) -> Iterator[None]:
        before = self._weights
        learning = {name: tensor.detach().requires_grad_() for name, tensor in before.items()}
        _losses(learning, list(self.sentences_of(words)), learn=True)
        self._weights = {
            name: before[name] if own.grad is None else own.grad.mul_(-rate).add_(before[name])
            for name, own in learning.items()
        }
        try:
            yield
        finally:
            self._weights = before
