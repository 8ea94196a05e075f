"""Our own forward pass for the commonest architectures, from their weights alone.

Rows lie end to end with no padding, and each activation and residual sum is part of its product.
The first block projects each distinct token once, and the last finishes only those that are read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.models.transformer.forward import Loaded, Row
from syntaxlens.models.transformer.products import Product, prefers_onednn
from syntaxlens.models.transformer.weights import Weights

_Step = Callable[[Tensor], Tensor]
BATCHES_NOT_WORTH_PACKING = 4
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
    sees: Any
    """A tree's mask."""


class Copies(NamedTuple):
    """For each token of some trees: it is a copy of `origin` until it joins the pass."""

    origin: Tensor
    joins_after: Tensor
    """A layer, which never falls along a tree. It is 0 for the tokens that are no copies."""


class Parts(NamedTuple):
    table: Tensor
    embed: Callable[[Tensor, Tensor], Tensor]
    """From tokens and their positions."""
    blocks: list[_Block]
    heads: int
    approximation: str
    causal: bool
    """Such a model also has its norms before each step, and one after the last block."""
    finish: _Step
    """From the last block's output to what the output matrix is given."""
    output_matrix: Product | None


@dataclass(eq=False, kw_only=True)
class Packed(Loaded):
    parts: Parts
    weights: Weights
    batches: int = 0

    def expect(self, batches: int) -> None:
        """Packing the weights for oneDNN copies them, which a few sentences would not repay."""
        is_due = self.batches <= BATCHES_NOT_WORTH_PACKING < self.batches + batches
        if is_due and self.arithmetic == "exact" and prefers_onednn(self.device, torch.float32):
            for product in self._products_in_turn():
                product.packed()
        self.batches += batches

    def _products_in_turn(self) -> Iterable[Product]:
        return self.weights.read_again()

    @property
    def embeddings(self) -> Tensor:
        return self.parts.table

    @property
    def blocks(self) -> Sequence[Any]:
        return self.parts.blocks

    @property
    def output_matrix(self) -> Any:
        return self.parts.output_matrix

    def layers_of(self, rows: Sequence[Row]) -> tuple[Iterable[Tensor], list[int]]:
        last = len(self.blocks) if self.parts.causal else None
        layers = enumerate(self.each_layer(rows))
        finished = (self.parts.finish(states) if at == last else states for at, states in layers)
        return finished, starts_of(rows)

    def states_at(self, rows: Sequence[Row], row: Tensor, place: Tensor, read: str) -> Tensor:
        (final,) = self.as_if_last(rows, row, place, [len(self.blocks)])
        return final if read == "final" else self.output_matrix(final)

    def as_if_last(
        self, rows: Sequence[Row], row: Tensor, place: Tensor, layers: Sequence[int]
    ) -> list[Tensor]:
        """What the output matrix would be given, if each of these layers were the last."""
        at, last = torch.tensor(starts_of(rows))[row] + place, len(self.blocks)
        found = {
            layer: self.parts.finish(states if layer == last else states[at])
            for layer, states in enumerate(self.each_layer(rows, at))
            if layer in layers
        }
        return [found[layer] for layer in layers]

    def each_layer(self, rows: Sequence[Row], at: Tensor | None = None) -> Iterator[Tensor]:
        """Before any final norm. The last holds only the tokens `at`, if those are given."""
        self._require_in_vocabulary(row.tokens for row in rows)
        parts, (groups, positions) = self.parts, _layout(rows)
        pairs = np.stack([positions, np.concatenate([row.tokens for row in rows])])
        pairs, inverse = np.unique(pairs, axis=1, return_inverse=True)
        distinct = parts.embed(torch.from_numpy(pairs[1]), torch.from_numpy(pairs[0]))
        repeats = torch.from_numpy(inverse.ravel())
        states = distinct[repeats]
        yield states
        for number, block in enumerate(parts.blocks, 1):
            given, copies = (distinct, repeats) if number == 1 else (states, slice(None))
            context = self._context(block, given, copies, groups)
            if at is not None and number == len(parts.blocks):
                states, context = states[at], context[at]
            states = self._fed_forward(block, block.mixing.added_to(states, context))
            yield states

    def final_after_edits(
        self, trees: Sequence[Row], copies: Copies, edited: Tensor, new: Tensor, at: Tensor
    ) -> Tensor:
        """The final states `at` some tokens, if the copies `edited` join with the states `new`."""
        parts, (groups, positions) = self.parts, _layout(trees)
        tokens = np.concatenate([tree.tokens for tree in trees])
        states = parts.embed(torch.from_numpy(tokens), torch.from_numpy(positions))
        is_read = copies.joins_after == 0
        is_read[at] = True
        for number, block in enumerate(parts.blocks, 1):
            present = copies.joins_after < number
            sizes = [int(tree.sum()) for tree in present.split([group.length for group in groups])]
            joined = [
                _Group(1, size, group.sees[:size, :size])
                for size, group in zip(sizes, groups, strict=True)
            ]
            context = self._context(block, states[present], slice(None), joined)
            if number == len(parts.blocks):
                context, present = context[is_read[present]], present & is_read
            mixed = block.mixing.added_to(states[present], context)
            states[present] = self._fed_forward(block, mixed)
            joining = copies.joins_after == number
            states[joining] = states[copies.origin[joining]]
            states[edited[joining[edited]]] = new[joining[edited]]
        return parts.finish(states[at])

    def _fed_forward(self, block: _Block, states: Tensor) -> Tensor:
        causal = self.parts.causal
        given = (block.feedforward_norm if causal else block.attention_norm)(states)
        wide = block.widening.activated(given, self.parts.approximation)
        states = block.narrowing.added_to(states if causal else given, wide)
        return states if causal else block.feedforward_norm(states)

    def _context(
        self, block: _Block, states: Tensor, copies: Tensor | slice, groups: list[_Group]
    ) -> Tensor:
        """What attention gathers for the tokens `states[copies]`."""
        causal = self.parts.causal
        given = block.attention_norm(states) if causal else states
        projected = [product(given)[copies] for product in block.projections]
        parts = projected if len(projected) == 3 else projected[0].chunk(3, dim=1)
        sizes, contexts = [group.rows * group.length for group in groups], []
        by_group = zip(groups, *(part.split(sizes) for part in parts), strict=True)
        for (rows, length, sees), *tokens in by_group:
            query, key, value = (
                t.view(rows, length, self.parts.heads, -1).transpose(1, 2) for t in tokens
            )
            context = functional.scaled_dot_product_attention(
                query, key, value, sees, is_causal=causal and sees is None, scale=block.scale
            )
            contexts.append(context.transpose(1, 2).reshape(rows * length, -1))
        return contexts[0] if len(contexts) == 1 else torch.cat(contexts)


def starts_of(rows: Sequence[Row]) -> list[int]:
    return list(accumulate((len(row.tokens) for row in rows[:-1]), initial=0))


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


def _norm(weights: Weights, epsilon: float, name: str) -> _Step:
    gain, bias = weights(f"{name}.weight"), weights(f"{name}.bias")
    return lambda states: functional.layer_norm(states, gain.shape, gain, bias, epsilon)


def _gpt2(config: Mapping[str, Any], weights: Weights, has_head: bool) -> Parts:
    norm = partial(_norm, weights, config.get("layer_norm_epsilon", 1e-5))
    table, positions = weights("wte.weight"), weights("wpe.weight")
    heads, product = config.get("n_head", 12), partial(weights.product, transposed=True)

    def block(number: int) -> _Block:
        scale = (table.shape[1] / heads) ** -0.5 if config.get("scale_attn_weights", True) else 1
        return _Block(
            projections=(product(f"h.{number}.attn.c_attn"),),
            scale=scale / (number + 1 if config.get("scale_attn_by_inverse_layer_idx") else 1),
            mixing=product(f"h.{number}.attn.c_proj"),
            attention_norm=norm(f"h.{number}.ln_1"),
            widening=product(f"h.{number}.mlp.c_fc"),
            narrowing=product(f"h.{number}.mlp.c_proj"),
            feedforward_norm=norm(f"h.{number}.ln_2"),
        )

    is_tied = config.get("tie_word_embeddings", True) or not has_head
    return Parts(
        table,
        embed=lambda ids, places: table[ids] + positions[places],
        blocks=list(map(block, range(config.get("n_layer", 12)))),
        heads=heads,
        approximation=_APPROXIMATIONS[config.get("activation_function", "gelu_new")],
        causal=True,
        finish=norm("ln_f"),
        output_matrix=Product(table if is_tied else weights("lm_head.weight"), None),
    )


def _bert(config: Mapping[str, Any], weights: Weights, has_head: bool) -> Parts:
    norm = partial(_norm, weights, config.get("layer_norm_eps", 1e-12))
    table, positions, segments = (
        weights(f"embeddings.{kind}_embeddings.weight")
        for kind in ("word", "position", "token_type")
    )
    first_norm, heads = norm("embeddings.LayerNorm"), config["num_attention_heads"]
    approximation = _APPROXIMATIONS[config.get("hidden_act", "gelu")]
    product = weights.product
    if is_roberta := config["model_type"] != "bert":  # it counts from after its padding token
        positions = positions[config.get("pad_token_id", 1) + 1 :]

    def block(name: str) -> _Block:
        return _Block(
            tuple(product(f"{name}.attention.self.{part}") for part in ("query", "key", "value")),
            scale=(table.shape[1] / heads) ** -0.5,
            mixing=product(f"{name}.attention.output.dense"),
            attention_norm=norm(f"{name}.attention.output.LayerNorm"),
            widening=product(f"{name}.intermediate.dense"),
            narrowing=product(f"{name}.output.dense"),
            feedforward_norm=norm(f"{name}.output.LayerNorm"),
        )

    body = Parts(
        table,
        embed=lambda ids, places: first_norm(table[ids] + segments[0] + positions[places]),
        blocks=[block(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])],
        heads=heads,
        approximation=approximation,
        causal=False,
        finish=lambda states: states,
        output_matrix=None,
    )
    if not has_head:
        return body
    head = "lm_head" if is_roberta else "cls.predictions"
    first = head if is_roberta else f"{head}.transform"
    dense = Product(weights(f"{first}.dense.weight"), weights(f"{first}.dense.bias"))
    last_norm = norm(f"{first}.layer_norm" if is_roberta else f"{first}.LayerNorm")
    matrix = table if config.get("tie_word_embeddings", True) else weights(f"{head}.decoder.weight")
    return body._replace(
        finish=lambda states: last_norm(dense.activated(states, approximation)),
        output_matrix=Product(matrix, weights(f"{head}.bias")),
    )


ARCHITECTURES = {
    "gpt2": _gpt2,
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _bert),
}
"""By `model_type`. What they make of a model is used only once `proof.py` has tried it."""
