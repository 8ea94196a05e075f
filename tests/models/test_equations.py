"""Attention that some releases of transformers got wrong, against the equations in NumPy."""

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.numpy import load_file

import syntaxlens as sl
import tiny
from syntaxlens.models.transformer.packed import Packed
from syntaxlens.models.transformer.pretrained import find_folder
from syntaxlens.models.transformer.runtime import Transformer

TEXTS = ["The baker gave the judge a map.", "The baker gave a map to the nurse who left."]
COMMON = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "initializer_range": 0.3}


def softmax(scores):
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def in_two_heads(states):
    return states.reshape(len(states), 2, -1).swapaxes(0, 1)


def attended(scores, values, window=np.inf):
    back = np.subtract.outer(*[np.arange(scores.shape[1])] * 2)
    shares = softmax(np.where((back >= 0) & (back < window), scores, -np.inf))
    return np.hstack(shares @ values)


def gpt2(weights, ids, config):
    """The last layer and the logits (Radford et al. 2019)."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, name):
        scaled = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][ids] + weights["wpe.weight"][: len(ids)]
    for number, block in enumerate(["h.0", "h.1"], 1):
        projected = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn")
        query, key, value = map(in_two_heads, np.split(projected, 3, axis=1))
        scores = query @ key.swapaxes(1, 2)
        scores /= np.sqrt(16) if config.scale_attn_weights else 1
        scores /= number if config.scale_attn_by_inverse_layer_idx else 1
        x = x + linear(attended(scores, value), f"{block}.attn.c_proj")
        wide = gelu(linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"))
        x = x + linear(wide, f"{block}.mlp.c_proj")
    x = norm(x, "ln_f")
    return x, x @ weights["wte.weight"].T


def gemma2(weights, ids, config):
    """The last layer and the logits (Gemma Team 2024)."""

    def linear(x, name):
        return x @ weights[f"{name}_proj.weight"].T

    def norm(x, name):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-6) * (1 + weights[f"{name}.weight"])

    def rotated(heads):
        angles = np.outer(np.arange(len(ids)), 10_000.0 ** (-np.arange(8) / 8))
        turned = (heads[..., :8] + 1j * heads[..., 8:]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], axis=-1)

    def capped(scores, cap):
        return cap * np.tanh(scores / cap)

    x = weights["embed_tokens.weight"][ids] * np.sqrt(32)
    for block, window in {"layers.0": config.sliding_window, "layers.1": np.inf}.items():
        given = norm(x, f"{block}.input_layernorm")
        query, key, value = (in_two_heads(linear(given, f"{block}.self_attn.{n}")) for n in "qkv")
        scores = rotated(query) @ rotated(key).swapaxes(1, 2) / config.query_pre_attn_scalar**0.5
        context = attended(capped(scores, config.attn_logit_softcapping), value, window)
        x = x + norm(linear(context, f"{block}.self_attn.o"), f"{block}.post_attention_layernorm")
        given = norm(x, f"{block}.pre_feedforward_layernorm")
        wide = gelu(linear(given, f"{block}.mlp.gate")) * linear(given, f"{block}.mlp.up")
        x = x + norm(linear(wide, f"{block}.mlp.down"), f"{block}.post_feedforward_layernorm")
    x = norm(x, "norm")
    return x, capped(x @ weights["embed_tokens.weight"].T, config.final_logit_softcapping)


GEMMA = {
    "num_key_value_heads": 2,
    "head_dim": 16,
    "query_pre_attn_scalar": 9,
    "attn_logit_softcapping": 2.0,
    "final_logit_softcapping": 5.0,
}


@pytest.mark.parametrize(
    ("equations", "settings"),
    [
        (gpt2, {"scale_attn_by_inverse_layer_idx": True}),
        (gpt2, {"scale_attn_weights": False}),
        (gemma2, GEMMA | {"sliding_window": 6}),
        (gemma2, GEMMA | {"sliding_window": 64}),  # wide enough for a prefix tree
    ],
)
def test_scores_and_vectors_follow_the_equations(tmp_path, form, uncached, equations, settings):
    words = tiny.tokenizer("bpe")
    config = hf.AutoConfig.for_model(
        equations.__name__, vocab_size=len(words), **tiny.SIZES, **COMMON, **settings
    )
    torch.manual_seed(0)
    hf.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    words.save_pretrained(tmp_path)
    saved = load_file(tmp_path / "model.safetensors")
    weights = {name.partition(".")[2]: values.astype(float) for name, values in saved.items()}
    totals, vectors = [], []
    for ids in words(TEXTS)["input_ids"]:
        chances = softmax(equations(weights, [0, *ids], config)[1])
        totals.append(-np.log2(chances[np.arange(len(ids)), ids]).sum())
        vectors.append(equations(weights, ids, config)[0].mean(0))
    found = sl.score(TEXTS, tmp_path, by="sentence")["surprisal"]
    np.testing.assert_allclose(found, totals, atol=2e-3)
    np.testing.assert_allclose(sl.embed(TEXTS, tmp_path)["layer2"], vectors, atol=2e-4)
    with Transformer(find_folder(tmp_path)).running() as loaded:
        assert isinstance(loaded, Packed) == (equations is gpt2 and form == "own")
