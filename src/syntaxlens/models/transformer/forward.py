"""A loaded transformer, and the one forward pass behind its vectors, scores and interventions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from syntaxlens.core import SyntaxLensError
from syntaxlens.models.transformer.architectures import blocks_of

Inputs = Mapping[str, torch.Tensor]
Edit = Callable[[torch.Tensor], torch.Tensor]


class Pass(NamedTuple):
    """What was read, each of shape (rows, tokens, width)."""

    layers: Sequence[torch.Tensor]
    final: Any
    """What the output matrix is given."""
    logits: Any


@dataclass(eq=False)
class Loaded:
    model: Any
    tokenizer: Any
    device: torch.device
    window: int
    missing: list[str]
    """Weights of the head that the files lack. Vectors do not need them."""

    @property
    def batch_tokens(self) -> int:
        """On a CPU, larger batches gain nothing, and their activations cost page faults."""
        return 1024 if self.device.type == "cpu" else 4096

    def tokenize(self, texts: Sequence[str], **options: Any) -> Any:
        """Users' text stays text: a typed `[MASK]` is never the special token."""
        return self.tokenizer(list(texts), split_special_tokens=True, verbose=False, **options)

    def padded(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        """Pad on the right whatever the tokeniser prefers, so that positions never shift."""
        width, filler = max(map(len, rows)), self.tokenizer.pad_token_id or 0
        ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows])
        mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
        return {"input_ids": ids.to(self.device), "attention_mask": mask.long().to(self.device)}

    def forward(
        self,
        inputs: Inputs,
        *read: str,
        edits: Mapping[int | str, Edit] | None = None,
        precision: torch.dtype = torch.float32,
        gradients: bool = False,
    ) -> Pass:
        """Run as much of the model as it takes to give the fields of `Pass` named in `read`.

        An edit replaces the states at a layer (before any final norm), or at `"final"`.
        `precision` is that of the matrix products, and `gradients` reach whatever an edit adds.
        """
        edits, final = dict(edits or {}), []
        edit_final = edits.pop("final", lambda states: states)

        def before_output_matrix(_: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor:
            final.append(edit_final(arguments[0]))
            return final[0] if "logits" in read else final[0][:0]

        with ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(gradients))
            if precision != torch.float32:
                stack.enter_context(torch.autocast(self.device.type, precision))
            for layer, edit in edits.items():
                stack.enter_context(self._editing(int(layer), edit))
            if read == ("layers",):
                output = self.model.base_model(**inputs, output_hidden_states=True)
                return Pass(output.hidden_states, None, None)
            matrix = self.model.get_output_embeddings()
            stack.enter_context(matrix.register_forward_pre_hook(before_output_matrix))
            output = self.model(**inputs, output_hidden_states="layers" in read)
        return Pass(output.hidden_states, final[0], output.logits)

    def _editing(self, layer: int, edit: Edit) -> Any:
        blocks = blocks_of(self.model)
        if not (blocks and 0 <= layer <= len(blocks)):
            raise SyntaxLensError(f"The model has no layer {layer} that can be edited.")

        def edited(values: Any) -> Any:
            return (edit(values[0]), *values[1:]) if isinstance(values, tuple) else edit(values)

        # They go first, so that transformers' own hooks record the edited states.
        if layer == 0:
            return blocks[0].register_forward_pre_hook(lambda _, given: edited(given), prepend=True)
        return blocks[layer - 1].register_forward_hook(lambda *call: edited(call[2]), prepend=True)
