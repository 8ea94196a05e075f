"""A loaded transformer, and the one forward pass behind its vectors, scores and interventions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.transformer.architectures import blocks_of, omits_embeddings
from syntaxlens.models.transformer.packed import PackedPass
from syntaxlens.models.transformer.rows import Row

Inputs = Mapping[str, torch.Tensor]
TRIAL_FAULTS = (RuntimeError, ValueError, TypeError, IndexError, AttributeError, AssertionError)
"""What a model raises when it cannot take a fast path."""
REORDERED_SUMS = 2e-4
"""The relative error when the same sums are taken in another order. Pythia's reaches 6e-5."""
Edit = Callable[[torch.Tensor], torch.Tensor]


class Pass(NamedTuple):
    """What was read, each of shape (rows, tokens, width)."""

    layers: Sequence[torch.Tensor]
    final: Any
    """What the output matrix is given."""
    logits: Any


@dataclass(eq=False)
class Loaded:
    name: str
    model: Any
    tokenizer: Any
    device: torch.device
    window: int
    missing: list[str]
    """Weights of the head that the files lack. Vectors do not need them."""
    products: torch.dtype = torch.float32
    autocasts: bool = False
    """Whether the weights were loaded in half precision, so that torch has to mix the two."""
    packed: PackedPass | None = None

    @property
    def tolerance(self) -> float:
        """The relative error that rounding explains, when a fast path is tried."""
        return 2e-5 if self.products == torch.float32 else 1e-2

    @property
    def batch_tokens(self) -> int:
        """On a CPU, larger batches gain nothing, and their activations cost page faults."""
        return 1024 if self.device.type == "cpu" else 4096

    @cached_property
    def vocabulary_size(self) -> int:
        table = getattr(self.model.get_input_embeddings(), "weight", None)
        return self.model.config.get_text_config().vocab_size if table is None else len(table)

    @cached_property
    def blocks(self) -> Sequence[Any]:
        return blocks_of(self.model)

    @cached_property
    def _omits_embeddings(self) -> bool:
        with torch.autocast(self.device.type, self.products) if self.autocasts else ExitStack():
            return omits_embeddings(self.model)

    def tokenize(self, texts: Sequence[str], **options: Any) -> Any:
        """Users' text stays text: a typed `[MASK]` is never the special token."""
        return self.tokenizer(list(texts), split_special_tokens=True, verbose=False, **options)

    def padded(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        """Pad on the right whatever the tokeniser prefers, so that positions never shift."""
        width, filler = max(map(len, rows)), self.tokenizer.pad_token_id or 0
        filler = filler if filler < self.vocabulary_size else 0
        ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows])
        self._require_in_vocabulary(rows)
        mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
        return {"input_ids": ids.to(self.device), "attention_mask": mask.long().to(self.device)}

    def _require_in_vocabulary(self, rows: Iterable[Sequence[int]]) -> None:
        if (largest := max(map(max, rows))) >= self.vocabulary_size:
            raise SyntaxLensError(
                f"{self.name} has {self.vocabulary_size:,} tokens, but its tokeniser or its start "
                f"token asks for number {largest:,}. Save the model with its own tokeniser, and "
                "check bos_token_id in its config.json."
            )

    def inputs(self, rows: Sequence[Row]) -> dict[str, torch.Tensor]:
        """Padded rows. In a tree, a token attends only to its ancestors."""
        inputs = self.padded([row.tokens for row in rows])
        if any(row.branches for row in rows):
            sees = np.stack([row.ancestry(inputs["input_ids"].shape[1]) for row in rows])
            inputs["attention_mask"] = self.attention_mask(sees)
            inputs["position_ids"] = torch.from_numpy(sees.sum(axis=2) - 1).to(self.device)
        return inputs

    def attention_mask(self, sees: Array) -> torch.Tensor:
        """From (rows, tokens, tokens), whether each token attends to each other one."""
        hidden = np.float32(torch.finfo(self.products if self.autocasts else torch.float32).min)
        return torch.from_numpy(np.where(sees, np.float32(0), hidden)[:, None]).to(self.device)

    def layers_of(self, rows: Sequence[Row]) -> tuple[Iterable[torch.Tensor], list[int]]:
        """Each layer as (tokens, width), and where each row starts in it."""
        if self.packed:
            self._require_in_vocabulary(row.tokens for row in rows)
            starts = accumulate((len(row.tokens) for row in rows[:-1]), initial=0)
            return self.packed.layers(rows), list(starts)
        layers = self.forward(self.inputs(rows), "layers").layers
        width = max(len(row.tokens) for row in rows)
        flat = [states.reshape(len(rows) * width, states.shape[2]).float() for states in layers]
        return flat, [width * row for row in range(len(rows))]

    def states_at(
        self, rows: Sequence[Row], row: torch.Tensor, place: torch.Tensor, field: str
    ) -> torch.Tensor:
        """`final` or `logits`, at the given places in the given rows."""
        if self.packed and field == "final":
            self._require_in_vocabulary(row.tokens for row in rows)
            starts = torch.tensor([0, *accumulate(len(row.tokens) for row in rows)])
            return self.packed.final(rows, starts[row] + place)
        return getattr(self.forward(self.inputs(rows), field), field)[row, place].float()

    def forward(
        self,
        inputs: Inputs,
        *read: str,
        edits: Mapping[Any, Edit] | None = None,
        gradients: bool = False,
    ) -> Pass:
        """Run as much of the model as it takes to give the fields of `Pass` named in `read`.

        An edit replaces the states at a layer (before any final norm), or at `"final"`.
        `gradients` reach whatever an edit adds.
        """
        edits, final, embedded = dict(edits or {}), list[Any](), list[Any]()
        edit_final = edits.pop("final", None)

        def before_output_matrix(_: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor:
            final.append(edit_final(arguments[0]) if edit_final else arguments[0])
            return final[0] if "logits" in read else final[0][:0]

        with ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(gradients))
            if self.autocasts:
                stack.enter_context(torch.autocast(self.device.type, self.products))
            late_start = "layers" in read and self._omits_embeddings  # tried before any edit
            for layer, edit in edits.items():
                stack.enter_context(self._editing(int(layer), edit))
            if late_start:
                first = self.blocks[0]
                stack.enter_context(
                    first.register_forward_pre_hook(lambda _, given: embedded.append(given[0]))
                )
            if "final" in read or edit_final:
                matrix = self.model.get_output_embeddings()
                stack.enter_context(matrix.register_forward_pre_hook(before_output_matrix))
            part = self.model.base_model if read == ("layers",) else self.model
            output = part(**inputs, output_hidden_states="layers" in read)
        layers = (*embedded, *output.hidden_states) if "layers" in read else ()
        return Pass(layers, final[0] if final else None, getattr(output, "logits", None))

    def _editing(self, layer: int, edit: Edit) -> Any:
        blocks = self.blocks
        if not (blocks and 0 <= layer <= len(blocks)):
            raise SyntaxLensError(f"The model has no layer {layer} that can be edited.")

        def edited(values: Any) -> Any:
            several = isinstance(values, tuple | list)
            return (edit(values[0]), *values[1:]) if several else edit(values)

        # They go first, so that transformers' own hooks record the edited states.
        if layer == 0:
            return blocks[0].register_forward_pre_hook(lambda _, given: edited(given), prepend=True)
        return blocks[layer - 1].register_forward_hook(lambda *call: edited(call[2]), prepend=True)
