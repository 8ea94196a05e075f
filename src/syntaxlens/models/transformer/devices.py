"""The processor that runs a transformer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from syntaxlens.core import SyntaxLensError

TRIAL_FAULTS = (RuntimeError, ValueError, TypeError, IndexError, AttributeError, AssertionError)
"""What a model raises when it cannot take a fast path."""


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a class for it."""
    said = re.search("out of memory|can't allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(said)
    )


@contextmanager
def as_a_trial() -> Iterator[None]:
    """Pass over a model's faults, but not a lack of memory, which would be kept as its fault."""
    try:
        yield
    except TRIAL_FAULTS as error:
        if is_out_of_memory(error):
            raise


def may_use_mps(name: str) -> bool:
    return name.partition(":")[0] in ("auto", "mps") and torch.backends.mps.is_available()


def choose_device(name: str) -> torch.device:
    """Where a model is held. That is never MPS, which gets only the batches that it is fit for."""
    if may_use_mps(name):
        name = "cpu"
    elif name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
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
    return torch.bfloat16
