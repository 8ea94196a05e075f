"""Matrix products, in the form that the processor takes fastest."""

import math
import platform
import time
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.models.protocols import Arithmetic
from syntaxlens.models.transformer.devices import TRIAL_FAULTS, half_precision

_USUAL_ROWS = 1024
_ROWS_IN_CACHE = 32


def _has_onednn(device: torch.device) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


@cache
def prefers_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """In float32 torch uses MKL, which is the faster unless it leaves AMD's AVX-512 unused."""
    if not _has_onednn(device):
        return False
    is_told = hasattr(torch.cpu, "get_capabilities")  # older releases of torch do not say
    processor = torch.cpu.get_capabilities().get("cpu_name", "") if is_told else ""
    mkl_is_slow = "Intel" not in processor and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return (dtype != torch.float32 or mkl_is_slow) and _onednn_is_right(dtype)


def _onednn_is_right(dtype: torch.dtype) -> bool:
    """Its operators are private to torch, so another release may lack or change them."""
    states, weight = (torch.arange(n * 24.0).sin().view(n, 24).to(dtype) for n in (5, 24))
    bias, fused = weight[0], torch.ops.mkldnn
    expected = functional.linear(states.float(), weight.float(), bias.float())
    try:
        packed = fused._reorder_linear_weight(weight, _USUAL_ROWS)
        found = [
            fused._linear_pointwise(states, weight, bias, "none", [], ""),
            fused._linear_pointwise(states, packed, bias, "gelu", [], "tanh"),
            fused._linear_pointwise.binary(states, states, packed, bias, "add"),
        ]
    except TRIAL_FAULTS:
        return False
    wanted = [expected, functional.gelu(expected, approximate="tanh"), expected + states]
    limit = 1e-5 if dtype == torch.float32 else 0.1
    return torch.allclose(torch.stack(found).float(), torch.stack(wanted), 0, limit)


def linear(states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    is_usual = states.ndim > 1 and states.numel() > 0
    if weight.is_mkldnn or (is_usual and prefers_onednn(weight.device, weight.dtype)):
        return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
    return functional.linear(states, weight, bias)


class Product:
    """A linear layer that gives float32, whatever it multiplies in."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight, bias
        self.heard: list[Tensor] | None = None
        """While this is a list, it collects the states that are given."""
        self._eight_bit: Callable[[Tensor], Tensor] | None = None

    def __deepcopy__(self, _: Any) -> "Product":
        return self

    def packed(self) -> "Product":
        """oneDNN would otherwise rearrange the weights anew for every batch."""
        if prefers_onednn(self.weight.device, self.weight.dtype):
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)
        return self

    def narrow(self, arithmetic: Arithmetic) -> None:
        """Give up float32. For 8 bits it must have `heard` some states, or it stays as it is."""
        weight, heard, self.heard = self.weight, self.heard, None
        if arithmetic == "half":
            half = half_precision(weight.device)
            self.weight = weight.to(half)
            self.bias = None if self.bias is None else self.bias.to(half)
            self.packed()
        elif heard:
            from syntaxlens.models.transformer.eight_bit import EightBit  # Numba is slow to import

            self._eight_bit = EightBit(weight, self.bias, torch.cat(heard))
            self.weight = weight.new_empty(0)

    def __call__(self, states: Tensor) -> Tensor:
        if self.heard is not None:
            self.heard.append(states.reshape(-1, states.shape[-1]))
        if self._eight_bit:
            return self._eight_bit(states)
        if states.requires_grad and prefers_onednn(self.weight.device, self.weight.dtype):
            return _WithGradient.apply(states, self)
        return linear(states.to(self.weight.dtype), self.weight, self.bias).float()

    @cached_property
    def backwards(self) -> "Product":
        """The product with the transposed weights, which carries a gradient back."""
        return Product(self.weight.to_dense().T.contiguous(), None).packed()

    @property
    def _fuses(self) -> bool:
        is_plain = self.heard is None and not self._eight_bit
        return is_plain and prefers_onednn(self.weight.device, self.weight.dtype)

    def activated(self, states: Tensor, approximate: str) -> Tensor:
        """With GELU applied on the way out. It may stay in the precision of the next product."""
        if self._fuses:
            fused, states = torch.ops.mkldnn._linear_pointwise, states.to(self.weight.dtype)
            return fused(states, self.weight, self.bias, "gelu", [], approximate)
        wide = self(states)
        if approximate == "none":
            return torch.ops.aten.gelu_(wide)
        # torch's tanh form is slow. It equals x·sigmoid(2·√(2/π)·(x + 0.044715·x³)).
        slope = torch.tensor(2 * math.sqrt(2 / math.pi))
        for x in wide.split(_ROWS_IN_CACHE):
            x.mul_(torch.addcmul(slope, x, x, value=0.044715 * slope.item()).mul_(x).sigmoid_())
        return wide

    def added_to(self, residual: Tensor, states: Tensor) -> Tensor:
        """The product of `states`, plus `residual`."""
        if not self._fuses or self.weight.dtype != residual.dtype:
            return self(states).add_(residual)
        fused = torch.ops.mkldnn._linear_pointwise.binary
        return fused(states, residual, self.weight, self.bias, "add")


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, product: Product) -> Tensor:
        context.product = product
        return product(states.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.product.backwards(gradient.contiguous()), None


def gain_of(arithmetic: Arithmetic, device: torch.device) -> float:
    """How many times as fast as float32 its products are; 0 if the processor cannot do them."""
    if device.type != "cpu":  # a graphics processor is timed badly at this size, and gains
        old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 7
        return 2 if arithmetic == "half" and not old else 0
    if arithmetic == "8-bit" and not _has_onednn(device):
        return 0
    if arithmetic == "half" and _has_onednn(device) and not prefers_onednn(device, torch.bfloat16):
        return 0
    weight, states = (torch.arange(rows * 768.0).sin().view(rows, 768) for rows in (2304, 256))
    exact, narrow = Product(weight, None).packed(), Product(weight, None)

    def seconds(product: Product) -> float:
        start = time.perf_counter()
        product(states)
        return time.perf_counter() - start

    threads = torch.get_num_threads()
    try:
        narrow.heard = [states]
        narrow.narrow(arithmetic)
        torch.set_num_threads(1)  # on a busy machine, threads would time their waits for each other
        rounds = [(seconds(exact), seconds(narrow)) for _ in range(8)]
    except TRIAL_FAULTS:
        return 0
    finally:
        torch.set_num_threads(threads)
    return min(before for before, _ in rounds) / min(after for _, after in rounds)
