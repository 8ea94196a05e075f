"""Matrix products in 8-bit integers, by oneDNN, for processors that have no bfloat16.

A few of a transformer's features are far larger than the rest, and would leave those few of the 256
steps. So the states are centred, their scales are shared with the weights (Xiao et al., 2023), and
both are rotated, which spreads what outliers remain (Ashkboos et al., 2024). None of this changes
the product, and then each token and each row of weights gets a step size of its own.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.models.transformer.eight_bit_kernel import rotate, rotate_and_round

_LEAST_SPREAD = 0.3
"""As a share of the mean spread: a feature that is quiet in the sample may not stay so."""
_TINY = 1e-30
_LARGEST_PAIR = 144


class EightBit:
    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor, tile: int = 0) -> None:
        """`sample` has the states of some text. The outputs can be had `tile` at a time."""
        # A start token's states are always the same, and so large that they are no guide to others.
        self._first, rest = sample[0], sample[1:]
        self._first_output = functional.linear(self._first, weight, bias)
        mean, spread = rest.mean(0), rest.std(0)
        self._bias = functional.linear(mean, weight, bias)
        spread = torch.hypot(spread, _LEAST_SPREAD * spread.mean())
        sizes = torch.stack([part.square().sum(0) for part in weight.split(1024)]).sum(0).sqrt()
        scales = (spread.clamp_min(_TINY) / sizes.clamp_min(_TINY)).sqrt()
        self._scaling = (1 / scales).numpy(), (-mean / scales).numpy()
        self._tile = tile or len(weight)
        self._tiles = [_packed(_rotated(part, scales)) for part in weight.split(self._tile)]

    def __call__(self, states: Tensor) -> Tensor:
        output = self.outputs_of(states.reshape(-1, states.shape[-1]))(slice(None))
        return output.view(*states.shape[:-1], len(self._bias))

    def outputs_of(self, states: Tensor) -> Callable[[slice], Tensor]:
        """Gives the outputs of any run of whole tiles."""
        are_first = torch.isclose(states[:, :32], self._first[:32], 1e-3, 1e-4).all(1).nonzero()
        whole, steps = torch.empty(states.shape, dtype=torch.uint8), torch.empty(len(states), 1)
        rows, room = states.contiguous().numpy(), torch.empty(2, states.shape[1]).numpy()
        rotate_and_round(rows, *self._scaling, room, whole.numpy(), steps.numpy().ravel())

        def outputs(chosen: slice) -> Tensor:
            start, stop, _ = chosen.indices(len(self._bias))
            tiles = self._tiles[start // self._tile : math.ceil(stop / self._tile)]
            parts = [_times(whole, *tile) for tile in tiles]
            output = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
            torch.addcmul(self._bias[chosen], output, steps, out=output)
            output[are_first] = self._first_output[chosen]
            return output

        return outputs


def _rotated(weight: Tensor, scales: Tensor) -> Tensor:
    rows, room = weight.clone(memory_format=torch.contiguous_format), torch.empty(2, len(scales))
    rotate(rows.numpy(), scales.numpy(), torch.zeros_like(scales).numpy(), room.numpy())
    return rows


def _packed(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weights as oneDNN takes them, each row's step, and its zero."""
    # AVX2 adds each two neighbouring products in 16 bits. With weights that sum to no more than
    # this, they seldom reach that ceiling, and the finer steps gain more than it costs.
    pairs = (weight[:, :-1:2] + weight[:, 1::2]).abs().amax(1) / _LARGEST_PAIR
    steps = torch.maximum(weight.abs().amax(1) / 127, pairs).clamp_min(_TINY)
    whole = (weight / steps[:, None]).round_().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(whole, [1024, weight.shape[1]])
    return packed, steps, torch.zeros(len(steps), dtype=torch.long)


def _times(whole: Tensor, *weights: Tensor) -> Tensor:
    product = torch.ops.onednn.qlinear_pointwise
    return product(whole, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], "")
