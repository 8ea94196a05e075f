"""Probabilities from a language model's head, at chosen positions and in bounded memory."""

import math
import weakref
from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor

from syntaxlens.models.transformer.forward import TRIAL_FAULTS, Inputs, Loaded
from syntaxlens.models.transformer.runtime import once_per_model

_POSITIONS_IN_A_TILE = 1024
_WORDS_IN_A_TILE = 1024  # a tile of logits then stays in the processor's cache
_LOGITS_AT_ONCE = 2**24


class Head:
    """Splits a model at its output matrix, so that logits are never made for a whole batch."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = weakref.proxy(loaded)  # what is remembered must not keep the model alive
        self._layer = loaded.model.get_output_embeddings()
        self._probe = loaded.padded([[5, 6]])
        (logits,) = loaded.forward(self._probe, "logits").logits
        self.vocabulary_size = logits.shape[-1]
        self.reads = "logits"
        """The field of a pass that `read` takes: `final`, unless the model cannot be split."""
        self._is_linear = False
        with suppress(*TRIAL_FAULTS):  # MobileBERT, for one, never calls its output matrix
            (states,) = loaded.forward(self._probe, "final").final
            # Some models scale or cap their logits after the output matrix.
            self._is_linear = isinstance(self._layer, torch.nn.Linear) and _same(
                self._layer(states), logits
            )
            if self._is_linear or _same(self._through_model(states[[1, 0, 1]]), logits[[1, 0, 1]]):
                self.reads = "final"

    def read(
        self, states: Tensor, positions: Tensor, targets: Tensor, sets: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Surprisals in bits: of each target at its position, and of each set at every position.

        `states` is (P, H); `sets` is (V, S), with ones for the members of each set of tokens.
        """
        everything = torch.ones(self.vocabulary_size, 1, device=states.device)
        sets = everything if sets is None else torch.cat([everything, sets], dim=1)
        chosen = torch.empty(len(targets), dtype=torch.float64)
        log_mass = torch.full((len(states), sets.shape[1]), -math.inf, dtype=torch.float64)
        for first, word, logits in self._tiles(states):
            last, stop = first + logits.shape[0], word + logits.shape[1]
            here = (positions >= first) & (positions < last) & (targets >= word) & (targets < stop)
            chosen[here] = logits[positions[here] - first, targets[here] - word].cpu().double()
            peak = logits.amax(dim=1, keepdim=True)
            mass = logits.sub_(peak).exp_() @ sets[word:stop]
            tile = mass.cpu().double().log() + peak.cpu()
            log_mass[first:last] = torch.logaddexp(log_mass[first:last], tile)
        total = log_mass[:, :1]
        return (total[positions, 0] - chosen) / math.log(2), (total - log_mass[:, 1:]) / math.log(2)

    def _tiles(self, states: Tensor) -> Iterator[tuple[int, int, Tensor]]:
        if not self._is_linear:
            step = max(_LOGITS_AT_ONCE // self.vocabulary_size, 1)
            for first in range(0, len(states), step):
                part = states[first : first + step]
                yield first, 0, self._through_model(part) if self.reads == "final" else part
            return
        weight, bias = self._layer.weight, self._layer.bias
        on_cpu = states.device.type == "cpu"
        width = _WORDS_IN_A_TILE if on_cpu else _LOGITS_AT_ONCE // _POSITIONS_IN_A_TILE
        first = 0
        for part in states.tensor_split(max(math.ceil(len(states) / _POSITIONS_IN_A_TILE), 1)):
            for word in range(0, self.vocabulary_size, width):
                words = slice(word, word + width)
                tile_bias = None if bias is None else bias[words]
                yield first, word, torch.nn.functional.linear(part, weight[words], tile_bias)
            first += len(part)

    def _through_model(self, states: Tensor) -> Tensor:
        edits = {"final": lambda _: states[None]}
        return self._loaded.forward(self._probe, "logits", edits=edits).logits[0]


def _same(found: Tensor, expected: Tensor) -> bool:
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=1e-5, atol=1e-5)


def head_states(loaded: Loaded, inputs: Inputs) -> Tensor:
    """Run the model as far as `Head.read` needs: (rows, tokens, width)."""
    field = head_of(loaded).reads
    return getattr(loaded.forward(inputs, field), field)


@once_per_model
def head_of(loaded: Loaded) -> Head:
    return Head(loaded)
