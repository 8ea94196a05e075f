"""A block's matrix products, with their weights in the form that the processor takes fastest."""

import ctypes
import mmap
import platform
import sys
from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_USUAL_ROWS = 1024


def has_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """On other processors than x86, torch's usual library is the faster."""
    return (
        device.type == "cpu"
        and platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


class Product(torch.nn.Module):
    """Stands in for a linear layer. It takes and gives float32, whatever it multiplies in."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype), None if bias is None else bias.to(dtype)
        if has_onednn(weight.device, dtype):  # otherwise rearranged anew for every batch
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)

    def __deepcopy__(self, _: Any) -> "Product":
        return self

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(self.weight.dtype)
        if not self.weight.is_mkldnn:
            return functional.linear(states, self.weight, self.bias).float()
        fused = torch.ops.mkldnn._linear_pointwise
        return fused(states, self.weight, self.bias, "none", [], "").float()

    def activated(self, states: Tensor, approximate: str) -> Tensor:
        """With GELU applied on the way out. It stays in the precision of the next product."""
        states = states.to(self.weight.dtype)
        if not self.weight.is_mkldnn:
            linear = functional.linear(states, self.weight, self.bias)
            return functional.gelu(linear, approximate=approximate)
        fused = torch.ops.mkldnn._linear_pointwise
        return fused(states, self.weight, self.bias, "gelu", [], approximate)

    def added_to(self, residual: Tensor, states: Tensor) -> Tensor:
        if not (self.weight.is_mkldnn and self.weight.dtype == residual.dtype):
            return self(states).add_(residual)
        fused = torch.ops.mkldnn._linear_pointwise.binary
        return fused(states, residual, self.weight, self.bias, "add")


def linear(states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For weights that are used as they lie. torch's own choice is slow on AMD processors."""
    if has_onednn(weight.device, weight.dtype) and not states.requires_grad:
        return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
    return functional.linear(states, weight, bias)


def replace_linear_layers(model: Any, dtype: torch.dtype) -> None:
    """All but the head's and any that share weights; one at a time, to spare memory."""
    uses = Counter(
        weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False)
    )
    head = model.get_output_embeddings()
    for parent in [part for part in model.base_model.modules() if list(part.children())]:
        for name in [name for name, _ in parent.named_children()]:
            layer = getattr(parent, name)
            transposed = type(layer).__name__ == "Conv1D"  # GPT-2's linear layer
            if layer is head or not (transposed or type(layer) is torch.nn.Linear):
                continue
            if uses[(weight := layer.weight.data).data_ptr()] == 1:
                product = Product(weight.T if transposed else weight, layer.bias, dtype)
                setattr(parent, name, product)
                if product.weight.is_mkldnn or dtype != weight.dtype:
                    _give_back(weight)


def _give_back(unused: Tensor) -> None:
    """A tensor that is mapped from a file stays in memory until all of that file's are freed."""
    if sys.platform == "linux" and unused.is_cpu and unused.is_contiguous():
        first = unused.data_ptr() + -unused.data_ptr() % mmap.PAGESIZE
        size = (unused.data_ptr() + unused.nbytes - first) // mmap.PAGESIZE * mmap.PAGESIZE
        if size > 0:
            where = ctypes.c_void_p(first), ctypes.c_size_t(size)
            ctypes.CDLL(None).madvise(*where, mmap.MADV_DONTNEED)
