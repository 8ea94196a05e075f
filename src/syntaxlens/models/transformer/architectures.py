"""All that depends on which architecture a transformer has. Importing this loads no torch."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from syntaxlens.models.protocols import Measure

_DEPTHS = ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
_HEADS = {"causal": "CausalLM", "pseudo": "MaskedLM"}


def measure_of(config: Mapping[str, Any]) -> Measure | None:
    """What the model's head predicts from, or None if it has none that can score words."""
    if config.get("is_encoder_decoder") or config.get("model_type") == "xlnet":
        return None
    saved_as = " ".join(config.get("architectures") or [])
    if re.search("ForMaskedLM|ForPreTraining|WithLMHeadModel", saved_as):
        return "pseudo"
    return "causal" if re.search("ForCausalLM|LMHeadModel", saved_as) else None


def depth_of(config: Mapping[str, Any]) -> int | None:
    return next((config[name] for name in _DEPTHS if config.get(name)), None)


def auto_class(config: Any, measure: Measure | None) -> Any:
    """The class that loads the model, with its head where transformers has one for it."""
    import transformers

    with_head = getattr(transformers, f"AutoModelFor{_HEADS[measure]}") if measure else None
    has_one = with_head and type(config) in with_head._model_mapping
    return with_head if has_one else transformers.AutoModel


def missing_from_body(model: Any, missing: Sequence[str]) -> list[str]:
    prefix = "" if model.base_model is model else model.base_model_prefix + "."
    unused = ("decoder.",) if model.config.is_encoder_decoder else ()
    return [key for key in missing if key.startswith(prefix) and not key.startswith(unused)]


def blocks_of(model: Any) -> Sequence[Any]:
    """The blocks in order; empty if the model does not keep them in one list."""
    from torch.nn import ModuleList

    depth = depth_of(model.config.to_dict())
    lists = (part for part in model.base_model.modules() if isinstance(part, ModuleList))
    return next((list(part) for part in lists if len(part) == depth), [])


def window_of(model: Any, tokenizer: Any) -> int:
    """How many tokens the model takes at once."""
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts from after its padding
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(positions if positions > 0 else 10**9, tokenizer.model_max_length))


def local_windows(model: Any) -> list[int]:
    """The reach of any attention that is limited to nearby tokens."""
    sizes = (getattr(model.config, name, None) for name in ("sliding_window", "window_size"))
    return list(filter(None, sizes))


def start_token(tokenizer: Any) -> int | None:
    candidates = (tokenizer.bos_token_id, tokenizer.cls_token_id, tokenizer.eos_token_id)
    return next((token for token in candidates if token is not None), None)


def fuse_activations(model: Any) -> None:
    """GPT-2's activation is written as eight tensor operations; torch has it as one."""
    from torch.nn import GELU

    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(parent, name, GELU(approximate="tanh"))
