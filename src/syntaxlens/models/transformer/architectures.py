"""All that depends on which architecture a transformer has. Importing this loads no torch."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from syntaxlens.models.protocols import Measure

_DEPTHS = ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")


def measure_of(config: Mapping[str, Any]) -> Measure | None:
    """What the model's head predicts from, or None if it has none that can score words."""
    if config.get("is_encoder_decoder") or config.get("model_type") == "xlnet":
        return None
    saved_as = " ".join(config.get("architectures") or [])
    if not saved_as:
        return _usual_measure(config)
    if re.search("ForMaskedLM|ForPreTraining|WithLMHeadModel", saved_as):
        return "pseudo"
    has_text_decoder = "ForConditionalGeneration" in saved_as and "text_config" in config
    is_causal = has_text_decoder or re.search("ForCausalLM|LMHeadModel|ForGeneration", saved_as)
    return "causal" if is_causal else None


def _usual_measure(config: Mapping[str, Any]) -> Measure | None:
    """For a configuration that does not say which class saved it."""
    from transformers.models.auto import modeling_auto as names

    kind = config.get("model_type")
    if kind in names.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not config.get("is_decoder"):
        return "pseudo"
    return "causal" if kind in names.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES else None


def depth_of(config: Mapping[str, Any]) -> int | None:
    config = config.get("text_config") or config
    return next((config[name] for name in _DEPTHS if config.get(name)), None)


def auto_class(config: Any, measure: Measure | None) -> Any:
    """The class that loads the model, with its head where transformers has one for it."""
    import transformers

    heads = {"causal": ["CausalLM", "ImageTextToText"], "pseudo": ["MaskedLM"], None: []}[measure]
    if any(name.endswith("EncoderModel") for name in config.architectures or ()):
        heads = ["TextEncoding"]  # T5's encoder, saved without its decoder
    classes = (getattr(transformers, f"AutoModelFor{head}") for head in heads)
    fitting = (kind for kind in classes if type(config) in kind._model_mapping)
    return next(fitting, transformers.AutoModel)


def caps_attention(config: Mapping[str, Any]) -> bool:
    """Whether attention scores pass through a tanh, as in Gemma 2, in any part of the model."""
    parts = (part for part in config.values() if isinstance(part, Mapping))
    return bool(config.get("attn_logit_softcapping")) or any(map(caps_attention, parts))


def missing_from_body(model: Any, missing: Sequence[str]) -> list[str]:
    """Those of the `missing` weights that vectors need."""
    prefix = "" if model.base_model is model else model.base_model_prefix + "."
    unused = ("decoder.",) if model.config.is_encoder_decoder else ()
    return [key for key in missing if key.startswith(prefix) and not key.startswith(unused)]


def blocks_of(model: Any) -> Sequence[Any]:
    """The blocks in order; empty if the model does not keep them in one list."""
    from torch.nn import ModuleList

    depth = depth_of(model.config.to_dict())
    lists = (part for part in model.base_model.modules() if isinstance(part, ModuleList))
    return next((list(part) for part in lists if len(part) == depth), [])


def omits_embeddings(model: Any) -> bool:
    """Whether its hidden states start after the first block, as Mamba's and RWKV's do."""
    import torch

    if not (blocks := blocks_of(model)):
        return False
    outputs: list[Any] = []
    with blocks[0].register_forward_hook(lambda *call: outputs.append(call[2])), torch.no_grad():
        ids = torch.tensor([[5, 6, 7]], device=model.device)
        first = model.base_model(input_ids=ids, output_hidden_states=True).hidden_states[0]
    states = (output[0] if isinstance(output, tuple | list) else output for output in outputs)
    return any(torch.equal(first, state) for state in states)


def window_of(model: Any, tokenizer: Any) -> int:
    """How many tokens the model takes at once."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts from after its padding
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(positions if positions > 0 else 10**9, tokenizer.model_max_length))


def local_windows(model: Any) -> list[int]:
    """The reach of any attention that is limited to nearby tokens."""
    names = ("sliding_window", "window_size", "attention_chunk_size", "attention_window_size")
    sizes = (getattr(model.config.get_text_config(), name, None) for name in names)
    return [size for size in sizes if isinstance(size, int) and size > 0]


def fuse_activations(model: Any) -> None:
    """GPT-2's activation is written as eight tensor operations; torch has it as one."""
    from torch.nn import GELU

    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(parent, name, GELU(approximate="tanh"))
