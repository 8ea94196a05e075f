"""How widely the top layer attends: the normalised attention entropy of Oh & Schuler (2022)."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.transformer.devices import TRIAL_FAULTS
from syntaxlens.models.transformer.editable import Editable
from syntaxlens.models.transformer.forward import Loaded, Row

_ARGUMENTS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale")


class _Overhearing(TorchFunctionMode):
    """torch's fused attention keeps no weights, so this keeps what its last calls were given."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.calls: deque[dict[str, Any]] = deque(maxlen=rows)

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        if function is functional.scaled_dot_product_attention:
            self.calls.append(dict(zip(_ARGUMENTS, arguments, strict=False)) | (named or {}))
        return function(*arguments, **(named or {}))


@contextmanager
def attention_entropy(loaded: Loaded, rows: Sequence[Row]) -> Iterator[list[Array]]:
    """Around a pass over these rows. The list is then filled with each row's value for each
    token."""
    found: list[Array] = []
    with _Overhearing(1 if isinstance(loaded, Editable) else len(rows)) as heard:
        yield found
    scores: list[Tensor] = []
    while heard.calls and len(scores) < len(rows):  # a packed pass has a call for each few rows
        scores[:0] = _scores(heard.calls.pop())
    for row, own in zip(rows, scores or _returned(loaded, rows), strict=True):
        earlier = torch.from_numpy(row.ancestry()).fill_diagonal_(False).to(own.device)
        own = own[:, : len(earlier), : len(earlier)].float().masked_fill(~earlier, -torch.inf)
        entropy = torch.special.entr(own.softmax(2)).sum(dim=(0, 2)).cpu().double().numpy()
        counts = earlier.sum(1).cpu().numpy()
        found.append(np.where(counts > 1, entropy / np.log(np.maximum(counts, 2)), 0))


def _scores(call: dict[str, Any]) -> list[Tensor]:
    """For each row, the (heads, tokens, tokens) before the softmax."""
    query, key, mask = call["query"].float(), call["key"].float(), call.get("attn_mask")
    key = key.repeat_interleave(query.shape[1] // key.shape[1], dim=1)
    scores = query @ key.transpose(2, 3) * (call.get("scale") or query.shape[3] ** -0.5)
    if mask is not None:
        scores = (
            scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
        )
    return list(scores)


def _returned(loaded: Loaded, rows: Sequence[Row]) -> list[Tensor]:
    """From a second pass, for a model that works out its attention itself."""
    assert isinstance(loaded, Editable)
    inputs = loaded.inputs(rows)
    try:
        with torch.no_grad():
            weights = loaded.model.base_model(**inputs, output_attentions=True).attentions[-1]
        assert (
            weights.ndim == 4
            and weights.shape[2] == weights.shape[3] == inputs["input_ids"].shape[1]
        )
    except TRIAL_FAULTS:
        raise SyntaxLensError(
            f"{loaded.name} has no attention weights to read. Leave attention out of --predictors, "
            "or use a model such as openai-community/gpt2."
        ) from None
    return list(weights.double().log())
