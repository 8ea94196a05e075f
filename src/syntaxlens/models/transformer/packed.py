"""A pass with the rows packed end to end, for the architectures that most studies use.

There is no padding, each activation and residual sum is part of its product, the first block
projects each distinct token once, and the last block finishes only the tokens that are read.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.models.transformer.products import Product
from syntaxlens.models.transformer.rows import Row

_Step = Callable[[Tensor], Tensor]
_APPROXIMATIONS = {"gelu": "none", "gelu_new": "tanh", "gelu_pytorch_tanh": "tanh"}


class _Block(NamedTuple):
    projections: tuple[Product, ...]
    """Of queries, keys and values, as one product or three."""
    scale: float
    mixing: Product
    attention_norm: _Step
    widening: Product
    narrowing: Product
    feedforward_norm: _Step


class _Group(NamedTuple):
    """Neighbouring rows of one length, or one tree."""

    rows: int
    length: int
    sees: Tensor | None


@dataclass(frozen=True)
class PackedPass:
    embed: Callable[[Tensor, Tensor], Tensor]
    blocks: list[_Block]
    heads: int
    approximation: str
    causal: bool
    """Such a model also has its norms before each step, and one after the last block."""
    finish: _Step
    """From the last block's output to what the output matrix is given."""

    def layers(self, rows: Sequence[Row]) -> Iterator[Tensor]:
        """Each layer in turn, as (tokens, width)."""
        for layer, states in enumerate(self._run(rows, None)):
            yield self.finish(states) if self.causal and layer == len(self.blocks) else states

    def final(self, rows: Sequence[Row], at: Tensor) -> Tensor:
        for states in self._run(rows, at):  # noqa: B007 - earlier layers are freed as it goes
            pass
        return self.finish(states)

    def _run(self, rows: Sequence[Row], at: Tensor | None) -> Iterator[Tensor]:
        groups, positions = _layout(rows)
        pairs = np.stack([np.concatenate([row.tokens for row in rows]), positions])
        pairs, inverse = np.unique(pairs, axis=1, return_inverse=True)
        distinct, repeats = self.embed(*torch.from_numpy(pairs)), torch.from_numpy(inverse.ravel())
        yield (states := distinct[repeats])
        for number, block in enumerate(self.blocks, 1):
            given = distinct if number == 1 else states
            given = block.attention_norm(given) if self.causal else given
            projected = [product(given) for product in block.projections]
            if number == 1:
                projected = [part.index_select(0, repeats) for part in projected]
            context = self._attend(projected, groups, block.scale)
            if at is not None and number == len(self.blocks):
                states, context = states[at], context[at]
            states = block.mixing.added_to(states, context)
            given = (block.feedforward_norm if self.causal else block.attention_norm)(states)
            wide = block.widening.activated(given, self.approximation)
            states = block.narrowing.added_to(states if self.causal else given, wide)
            yield (states := states if self.causal else block.feedforward_norm(states))

    def _attend(self, projected: list[Tensor], groups: list[_Group], scale: float) -> Tensor:
        parts = projected if len(projected) == 3 else projected[0].chunk(3, dim=1)
        contexts, start = [], 0
        for rows, length, sees in groups:
            tokens = slice(start, start := start + rows * length)
            query, key, value = (
                part[tokens].view(rows, length, self.heads, -1).transpose(1, 2) for part in parts
            )
            context = functional.scaled_dot_product_attention(
                query, key, value, sees, is_causal=self.causal and sees is None, scale=scale
            )
            contexts.append(context.transpose(1, 2).reshape(rows * length, -1))
        return contexts[0] if len(contexts) == 1 else torch.cat(contexts)


def _layout(rows: Sequence[Row]) -> tuple[list[_Group], Any]:
    """The groups that attend together, and each token's position."""
    groups, positions = [], []
    for (length, branches), run in groupby(rows, lambda row: (len(row.tokens), row.branches)):
        if branches:
            for sees in map(Row.ancestry, run):
                groups.append(_Group(1, length, torch.where(torch.from_numpy(sees), 0, -torch.inf)))
                positions.append(sees.sum(axis=1) - 1)
        else:
            groups.append(_Group(len(list(run)), length, None))
            positions.append(np.tile(np.arange(length), groups[-1].rows))
    return groups, np.concatenate(positions)


def _gpt2(model: Any) -> PackedPass:
    body = model.base_model
    blocks = [
        _Block(
            (block.attn.c_attn,),
            block.attn.scaling,
            block.attn.c_proj,
            block.ln_1,
            block.mlp.c_fc,
            block.mlp.c_proj,
            block.ln_2,
        )
        for block in body.h
    ]
    return PackedPass(
        lambda ids, positions: body.wte(ids) + body.wpe(positions),
        blocks,
        model.config.n_head,
        _APPROXIMATIONS[model.config.activation_function],
        causal=True,
        finish=body.ln_f,
    )


def _bert(model: Any) -> PackedPass:
    embeddings, is_roberta = model.base_model.embeddings, model.config.model_type != "bert"
    first_position = embeddings.padding_idx + 1 if is_roberta else 0

    def embed(ids: Tensor, positions: Tensor) -> Tensor:
        return embeddings(
            input_ids=ids[None],
            position_ids=positions[None] + first_position,
            token_type_ids=torch.zeros_like(ids)[None],
        )[0]

    def finish(states: Tensor) -> Tensor:
        if is_roberta:
            return model.lm_head.layer_norm(functional.gelu(model.lm_head.dense(states)))
        return model.cls.predictions.transform(states)

    blocks = [
        _Block(
            (block.attention.self.query, block.attention.self.key, block.attention.self.value),
            block.attention.self.attention_head_size**-0.5,
            block.attention.output.dense,
            block.attention.output.LayerNorm,
            block.intermediate.dense,
            block.output.dense,
            block.output.LayerNorm,
        )
        for block in model.base_model.encoder.layer
    ]
    heads, approximation = (
        model.config.num_attention_heads,
        _APPROXIMATIONS[model.config.hidden_act],
    )
    return PackedPass(embed, blocks, heads, approximation, causal=False, finish=finish)


PACKED_PASSES = {
    "gpt2": _gpt2,
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _bert),
}
"""By `model_type`. Each takes a model whose linear layers have become `Product`s."""
