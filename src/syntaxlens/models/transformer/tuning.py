"""Faster forms of a loaded model. Each has to repeat the plain pass before it is used."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import torch

from syntaxlens.models.transformer.forward import REORDERED_SUMS, TRIAL_FAULTS, Loaded
from syntaxlens.models.transformer.packed import PACKED_PASSES
from syntaxlens.models.transformer.products import best_library, replace_linear_layers
from syntaxlens.models.transformer.rows import Row

# Half precision is then held to a closer limit, on the user's own sentences.
_GROSS_ERROR = 0.2


def tuned(plain: Loaded, dtype: torch.dtype) -> Loaded | None:
    """The model with products in `dtype`. That uses up `plain`, even if the result is None."""
    model, on_cpu = plain.model, plain.device.type == "cpu"
    packed_pass = PACKED_PASSES.get(model.config.model_type) if on_cpu else None
    if dtype == torch.float32 and not packed_pass and best_library(plain.device, dtype) == "torch":
        return plain
    lengths = (min(length, plain.window) for length in (19, 7, 7))
    rows = [Row([5 + (at + 3 * row) % 11 for at in range(n)]) for row, n in enumerate(lengths)]
    try:
        expected = _trial(plain, rows, final=bool(packed_pass))
    except TRIAL_FAULTS:
        return plain if dtype == torch.float32 else None
    fast, tolerance = replace(plain, products=dtype), plain.tolerance
    tolerance = tolerance if dtype == torch.float32 else _GROSS_ERROR
    with suppress(*TRIAL_FAULTS, KeyError):
        replace_linear_layers(model, dtype)
        if packed_pass:
            with suppress(*TRIAL_FAULTS, KeyError):
                packed = replace(fast, packed=packed_pass(model))
                if _agree(_trial(packed, rows, final=True), expected, tolerance):
                    return packed
        found = _trial(fast, rows, final=bool(packed_pass))
        if _agree(found, expected, max(tolerance, REORDERED_SUMS)):
            return fast
    return None


def _trial(loaded: Loaded, rows: Sequence[Row], *, final: bool) -> list[torch.Tensor]:
    at = torch.tensor(
        [(n, place) for n, row in enumerate(rows) for place in range(len(row.tokens))]
    )
    layers, starts = loaded.layers_of(rows)
    found = [states[torch.tensor(starts)[at[:, 0]] + at[:, 1]] for states in layers]
    if final and loaded.model.get_output_embeddings() is not None:
        found.append(loaded.states_at(rows, at[::4, 0], at[::4, 1], "final"))
    return found


def _agree(found: list[torch.Tensor], expected: list[torch.Tensor], tolerance: float) -> bool:
    pairs = zip(found, expected, strict=True)
    return all((ours - theirs).norm() <= tolerance * theirs.norm() for ours, theirs in pairs)


def with_float32_stream(halved: Loaded, dtype: torch.dtype) -> Loaded:
    """For a model that was loaded in `dtype`: only its matrices, and their products, stay so."""
    for part in halved.model.modules():
        if isinstance(part, torch.nn.Embedding):
            part.register_forward_hook(lambda *call: call[2].float())
        for weight in part.parameters(recurse=False):
            if weight.ndim < 2 and weight.is_floating_point():
                weight.data = weight.data.float()
    return replace(halved, products=dtype, autocasts=True)
