"""A loaded transformer, and the batches that it takes.

A pass takes a batch of rows, each a run of tokens or a prefix tree of several. It is either
transformers' own (`editable.py`) or ours (`packed.py`).
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.cache import EntryCache
from syntaxlens.models.protocols import Arithmetic
from syntaxlens.models.transformer.devices import TRIAL_FAULTS, is_out_of_memory
from syntaxlens.models.transformer.products import Product
from syntaxlens.models.transformer.tokeniser import Tokeniser

REORDERED_SUMS = 2e-4
"""The relative error when the same sums are taken in another order. Pythia's reaches 6e-5."""
# A further pass over the weights costs about as much as this share of a batch in padding.
_PADDING_WORTH_A_BATCH = 1 / 32
_ORDINARY_TEXT = (
    "When the children had gone home, she found that one of them had left a book. Who did you say "
    "was going to paint these old wooden chairs? Prices rose by 4 percent in 2019, and many "
    "farmers "
    "in the north sold their land. I think that he hurt himself while they were playing outside. A "
    "dog that nobody knew barked at us, but we kept walking. If water is heated slowly, small "
    "bubbles form before it boils. Mary has never been to Paris, and neither have her brothers."
)
_Finding = TypeVar("_Finding")


class Row(NamedTuple):
    tokens: Sequence[int]
    parents: Sequence[int] | None = None
    """In a tree, the token before each, or −1. A parent precedes its children."""

    @property
    def branches(self) -> bool:
        chain = range(-1, len(self.tokens) - 1)
        return self.parents is not None and list(self.parents) != list(chain)

    def ancestry(self, width: int = 0) -> Array:
        """Whether each token sees each other one: itself and its ancestors. Padding sees itself."""
        sees = np.eye(max(width, len(self.tokens)), dtype=bool)
        for node, parent in enumerate(self.parents or range(-1, len(self.tokens) - 1)):
            if parent >= 0:
                sees[node] |= sees[parent]
        return sees


class Batching(NamedTuple):
    tokens: int
    """The budget of a batch; 0 runs each row alone."""
    pads: bool = True
    packs: bool = False


def plan_batches(
    lengths: Sequence[int], budget: int, pads: bool = True, packs: bool = False
) -> list[list[int]]:
    """Group rows of similar length, within a budget of tokens and with little padding, or none."""
    batches: list[list[int]] = []
    width = padding = filled = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        size = lengths[index] if packs else width
        padding, filled = padding + size - lengths[index], filled + size
        full = not batches or filled > budget
        if full or padding > (_PADDING_WORTH_A_BATCH * budget if pads else 0):
            batches.append([])
            width, filled, padding = lengths[index], lengths[index], 0
        batches[-1].append(index)
    return batches


@dataclass
class Tree:
    """Token sequences with their common prefixes merged. A parent precedes its children."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    paths: list[tuple[int, list[int]]] = field(default_factory=list)
    """Each sequence's number, and the node of each of its tokens."""

    @property
    def row(self) -> Row:
        return Row(self.tokens, self.parents)

    def add(self, number: int, ids: Sequence[int], capacity: int) -> bool:
        """Add a sequence that sorts after the earlier ones, unless it would not fit."""
        path: list[int] = []
        for node, token in zip(self.paths[-1][1] if self.paths else (), ids, strict=False):
            if self.tokens[node] != token:
                break
            path.append(node)
        fresh = ids[len(path) :]
        if self.paths and fresh and len(self.tokens) + len(fresh) > capacity:
            return False
        for token in fresh:
            self.parents.append(path[-1] if path else -1)
            path.append(len(self.tokens))
            self.tokens.append(token)
        self.paths.append((number, path))
        return True


def batches_of_trees(
    sequences: Sequence[tuple[int, ...]], capacity: int, batching: Batching
) -> list[list[Tree]]:
    """A sequence longer than `capacity` stays alone, and is never batched with trees."""
    trees: list[Tree] = []
    for number in sorted(range(len(sequences)), key=sequences.__getitem__):
        if not (trees and trees[-1].add(number, sequences[number], capacity)):
            trees.append(Tree())
            trees[-1].add(number, sequences[number], capacity)
    packed = [tree for tree in trees if len(tree.tokens) <= capacity]
    alone = [tree for tree in trees if len(tree.tokens) > capacity]
    packed.sort(key=lambda tree: -len(tree.tokens))  # what one batch frees then fits the next
    step = max(batching.tokens // max(capacity, 1), 1)  # full trees differ little in size
    batches = [packed[start : start + step] for start in range(0, len(packed), step)]
    plan = plan_batches([len(tree.tokens) for tree in alone], *batching)
    return batches + [[alone[index] for index in batch] for batch in plan]


@dataclass(eq=False, kw_only=True)
class Loaded(ABC):
    name: str
    tokeniser: Tokeniser
    device: torch.device
    window: int
    missing: list[str]
    """Weights of the head that the files lack. Vectors do not need them."""
    products: list[Product]
    """The linear layers of its blocks."""
    trials: EntryCache
    """What trials of this model on this processor have found, in this run or an earlier one."""
    arithmetic: Arithmetic = "exact"
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    @abstractmethod
    def embeddings(self) -> Tensor: ...

    @property
    @abstractmethod
    def blocks(self) -> Sequence[Any]: ...

    @property
    @abstractmethod
    def output_matrix(self) -> Any:
        """The head's last layer, which usually has a `weight` and a `bias`; None if it has none."""

    @abstractmethod
    def layers_of(self, rows: Sequence[Row]) -> tuple[Iterable[Tensor], list[int]]:
        """Each layer as (tokens, width), and where each row starts in it."""

    @abstractmethod
    def states_at(self, rows: Sequence[Row], row: Tensor, place: Tensor, read: str) -> Tensor:
        """`final` or `logits`, at the given places in the given rows."""

    def for_another_thread(self) -> Self:
        return self

    def expect(self, batches: int) -> None:  # noqa: B027 - there may be nothing to prepare
        """Prepare for this many more batches."""

    def _products_in_turn(self) -> Iterable[Product]:
        """For giving each another form."""
        return self.products

    @property
    def vocabulary_size(self) -> int:
        return len(self.embeddings)

    @property
    def tolerance(self) -> float:
        """The relative error that rounding explains, when a fast path is tried."""
        return {"exact": 2e-5, "8-bit": 3e-2}.get(self.arithmetic, 1e-2)

    @property
    def batch_tokens(self) -> int:
        """On a CPU, larger batches gain nothing, and their activations cost page faults."""
        return 1024 if self.device.type == "cpu" else 4096

    @property
    def ordinary_row(self) -> Row:
        """A text that shows the usual sizes of the model's states."""
        (tokens,) = self.tokeniser.encode([_ORDINARY_TEXT], special_tokens=False)
        return Row([*self.tokeniser.special.start, *tokens.ids][: self.window])

    def narrow(self, arithmetic: Arithmetic) -> None:
        """Give up the float32 weights of the blocks, one at a time to spare memory."""
        if arithmetic == "8-bit":
            for product in self.products:
                product.heard = []
            list(self.layers_of([self.ordinary_row])[0])
        for product in self._products_in_turn():
            product.narrow(arithmetic)
        self.arithmetic = arithmetic

    def with_offsets(self, texts: Sequence[str], **options: Any) -> list[Any]:
        """Each text's tokens, with the characters that they cover."""
        if self.tokeniser.backend is None:
            raise SyntaxLensError(
                f"The tokeniser of {self.name} gives no character offsets, so its tokens cannot be "
                "matched to words. Use a model that has a tokenizer.json."
            )
        return self.tokeniser.encode(texts, **options)

    def _require_in_vocabulary(self, rows: Iterable[Sequence[int]]) -> None:
        if (largest := max(map(max, rows))) >= self.vocabulary_size:
            raise SyntaxLensError(
                f"{self.name} has {self.vocabulary_size:,} tokens, but its tokeniser or its start "
                f"token asks for number {largest:,}. Save the model with its own tokeniser, and "
                "check bos_token_id in its config.json."
            )


def tried_once(trial: Callable[..., _Finding]) -> Callable[..., _Finding]:
    """Keep what `trial(loaded, *arguments)` finds, which must survive JSON, for later runs too."""

    @wraps(trial)
    def remembered(loaded: Loaded, *arguments: object) -> _Finding:
        key = f"{trial.__name__} {loaded.arithmetic} {arguments}"
        if key not in loaded.findings:
            if not (known := dict(loaded.trials.get([key]))):
                known = {key: json.dumps(trial(loaded, *arguments)).encode()}
                loaded.trials.put(known)
            loaded.findings[key] = json.loads(known[key])
        return loaded.findings[key]

    return remembered


def pool_batch(
    loaded: Loaded, rows: list[list[int]], pooled: list[dict[Any, Array]]
) -> list[Array]:
    """For each layer, the mean over each piece's positions in each row: (pieces, width)."""
    try:
        layers, starts = loaded.layers_of(list(map(Row, rows)))
        sets = [starts[row] + at for row, pieces in enumerate(pooled) for at in pieces.values()]
        tokens = torch.from_numpy(np.concatenate(sets)).to(loaded.device)
        edges = torch.from_numpy(np.cumsum([0, *map(len, sets[:-1])])).to(loaded.device)
        return [functional.embedding_bag(tokens, states, edges).cpu().numpy() for states in layers]
    except TRIAL_FAULTS as error:
        if isinstance(error, SyntaxLensError) or is_out_of_memory(error):
            raise
        raise SyntaxLensError(
            f"{loaded.name} does not turn text alone into a vector for each token ({error}). Use "
            "a text encoder or decoder, saved with its own tokeniser."
        ) from error
