"""Elman's simple recurrent network: hₖ = tanh(E[wₖ] + hₖ₋₁U + b), logitsₖ₊₁ = O·hₖ + c."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.core.arrays import Array
from syntaxlens.models.networks.vocabulary import NO_UNIT
from syntaxlens.models.networks.word_network import WordNetwork
from syntaxlens.models.store import StoredModel
from syntaxlens.stimuli.sentence import Sentence

Parameters = dict[str, Tensor]
_LOGITS_AT_ONCE = 2**21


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
    for step_inputs in (inputs + weights["hidden_bias"]).split([len(step) for step in places]):
        hidden = torch.tanh(
            torch.addmm(step_inputs, hidden[: len(step_inputs)], weights["recurrent"])
        )
        states.append(hidden)
    return torch.cat(states), np.concatenate(places)


def _output(weights: Parameters, states: Tensor) -> Tensor:
    return functional.linear(states, weights["output"], weights["output_bias"][0])


def sentence_losses(weights: Parameters, sentences: Sequence[Array], *, learn: bool) -> Array:
    """Each unit's loss; with `learn`, also the gradient of their sum, back to the start."""
    units = torch.from_numpy(np.concatenate(sentences)).long()
    losses = np.zeros(len(units))
    with torch.set_grad_enabled(learn):
        states, places = _states(weights, sentences)
        # The output layer runs a few positions at a time, so that its logits stay in the cache.
        cut = states.detach().requires_grad_(learn)
        step = max(_LOGITS_AT_ONCE // len(weights["output"]), 1)
        for start in range(0, len(places), step):
            predicted = places[start : start + step]
            logits = _output(weights, cut[start : start + step])
            loss = functional.cross_entropy(
                logits, units[predicted], reduction="none", ignore_index=NO_UNIT
            )
            losses[predicted] = loss.detach().numpy()
            if learn:
                loss.sum().backward()
        if learn:
            states.backward(cut.grad)
    return losses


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
        sentence_losses(
            learning, list(self.sentences_of(Sentence.of(*words, join="space"))), learn=True
        )
        self._weights = {
            name: before[name]
            if tensor.grad is None
            else tensor.grad.mul_(-rate).add_(before[name])
            for name, tensor in learning.items()
        }
        try:
            yield
        finally:
            self._weights = before
