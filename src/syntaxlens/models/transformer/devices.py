"""The processor that runs a transformer, and what it can do."""

import re
import time
from functools import cache

import torch

from syntaxlens.core import SyntaxLensError
from syntaxlens.models.transformer.products import Product


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a class for it."""
    said = re.search("out of memory|can't allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(said)
    )


@cache
def choose_device(name: str) -> torch.device:
    if name == "auto":
        mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SyntaxLensError(
            f"The device {name!r} is not available. Give --device auto, cpu, cuda or mps."
        ) from error
    return torch.device(name)


def half_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8:
        return torch.float16
    return torch.float16 if device.type == "mps" else torch.bfloat16


def gain_of_half_precision(device: torch.device) -> float:
    """How many times as fast its products are. Without instructions for it, they are slower."""
    if device.type != "cpu":  # a graphics processor is timed badly at this size, and gains
        old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 7
        return 1 if old else 2
    weight, states = torch.ones(512, 512), torch.ones(256, 512)
    products = [Product(weight, None, dtype) for dtype in (torch.float32, half_precision(device))]

    def seconds(product: Product) -> float:
        given, start = states.to(product.weight.dtype), time.perf_counter()
        product.activated(given, "none")
        return time.perf_counter() - start

    rounds = [list(map(seconds, products)) for _ in range(8)]
    exact, half = map(min, zip(*rounds, strict=True))
    return exact / half
