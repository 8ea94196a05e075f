"""Any model that transformers can run, loaded safely, with hooks to read and edit its states."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core import SyntaxLensError, listing
from syntaxlens.core.arrays import Array
from syntaxlens.core.cache import EntryCache
from syntaxlens.models.protocols import Arithmetic
from syntaxlens.models.transformer import architectures
from syntaxlens.models.transformer.devices import half_precision, is_out_of_memory
from syntaxlens.models.transformer.forward import Loaded, Row, tried_once
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.products import Product, prefers_onednn
from syntaxlens.models.transformer.tokeniser import Wrapped

_Step = Callable[[Tensor], Tensor]


@dataclass(eq=False, kw_only=True)
class Editable(Loaded):
    model: Any

    @property
    def embeddings(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    @property
    def output_matrix(self) -> Any:
        return self.model.get_output_embeddings()

    @property
    def vocabulary_size(self) -> int:
        table = getattr(self.model.get_input_embeddings(), "weight", None)
        return self.model.config.get_text_config().vocab_size if table is None else len(table)

    @cached_property
    def blocks(self) -> Sequence[Any]:
        return architectures.blocks_of(self.model)

    def for_another_thread(self) -> Self:
        """It shares the weights, but no hook or other state that a forward pass may set."""
        weights = {id(weight): weight for weight in self.model.parameters()}
        return replace(self, model=copy.deepcopy(self.model, weights))

    def narrow(self, arithmetic: Arithmetic) -> None:
        for layer in self.model.modules():
            if isinstance(layer.forward, Product):
                layer.weight = None  # or it would keep the float32 weights alive
        super().narrow(arithmetic)

    def mixing_precisions(self) -> Any:
        """For weights that were loaded in half precision, beside states in float32."""
        if self.arithmetic != "unchecked":
            return ExitStack()
        return torch.autocast(self.device.type, half_precision(self.device))

    def padded(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        """Pad on the right whatever the tokeniser prefers, so that positions never shift."""
        width, filler = max(map(len, rows)), self.tokeniser.special.padding or 0
        filler = filler if filler < self.vocabulary_size else 0
        ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows])
        self._require_in_vocabulary(rows)
        mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
        return {"input_ids": ids.to(self.device), "attention_mask": mask.long().to(self.device)}

    def inputs(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """Padded rows. In a tree, a token attends only to its ancestors."""
        inputs = self.padded([row.tokens for row in rows])
        if any(row.branches for row in rows):
            sees = np.stack([row.ancestry(inputs["input_ids"].shape[1]) for row in rows])
            inputs["attention_mask"] = self.attention_mask(sees)
            inputs["position_ids"] = torch.from_numpy(sees.sum(axis=2) - 1).to(self.device)
        return inputs

    def attention_mask(self, sees: Array) -> Tensor:
        """From (rows, tokens, tokens), whether each token attends to each other one."""
        dtype = half_precision(self.device) if self.arithmetic == "unchecked" else torch.float32
        hidden = np.float32(torch.finfo(dtype).min)
        return torch.from_numpy(np.where(sees, np.float32(0), hidden)[:, None]).to(self.device)

    def layers_of(self, rows: Sequence[Row]) -> tuple[Iterable[Tensor], list[int]]:
        layers = self.forward(self.inputs(rows), "layers")
        width = max(len(row.tokens) for row in rows)
        flat = [states.reshape(len(rows) * width, states.shape[2]).float() for states in layers]
        return flat, [width * row for row in range(len(rows))]

    def states_at(self, rows: Sequence[Row], row: Tensor, place: Tensor, read: str) -> Tensor:
        return self.forward(self.inputs(rows), read)[row, place].float()

    def forward(
        self,
        inputs: Mapping[str, Tensor],
        read: str,
        *,
        edits: Mapping[Any, _Step] | None = None,
        gradients: bool = False,
    ) -> Any:
        """Give all `layers`, the `final` states that the output matrix takes, or the `logits`.

        An edit replaces the states at a layer (before any final norm), or at `"final"`.
        `gradients` reach whatever an edit adds.
        """
        edits, final, embedded = dict(edits or {}), list[Any](), list[Any]()
        edit_final = edits.pop("final", None)

        def before_output_matrix(_: Any, arguments: tuple[Tensor]) -> Tensor:
            final.append(edit_final(arguments[0]) if edit_final else arguments[0])
            return final[0] if read == "logits" else final[0][:0]

        with ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(gradients))
            stack.enter_context(self.mixing_precisions())
            late_start = read == "layers" and _omits_embeddings(self)  # tried before any edit
            for layer, edit in edits.items():
                stack.enter_context(self._editing(int(layer), edit))
            if late_start:
                hook = self.blocks[0].register_forward_pre_hook
                stack.enter_context(hook(lambda _, given: embedded.append(given[0])))
            if read == "final" or edit_final:
                hook = self.output_matrix.register_forward_pre_hook
                stack.enter_context(hook(before_output_matrix))
            if read == "layers":
                output = self.model.base_model(**inputs, output_hidden_states=True)
                return (*embedded, *output.hidden_states)
            output = self.model(**inputs, output_hidden_states=False)
        return final[0] if read == "final" else output.logits

    def _editing(self, layer: int, edit: _Step) -> Any:
        """Put `edit` on a layer's states, until the handle that is returned is closed."""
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


@tried_once
def _omits_embeddings(loaded: Editable) -> bool:
    with loaded.mixing_precisions():
        return architectures.omits_embeddings(loaded.model)


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_model(
    pretrained: Pretrained,
    device: torch.device,
    seed: int | None,
    trials: EntryCache,
    *,
    halved: bool = False,
) -> Editable:
    """One copy, with its head, serves both vectors and scores."""
    import transformers  # it takes seconds

    safely, missing = {"trust_remote_code": False, "local_files_only": True}, []
    try:
        with _quietly():
            tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained.folder, **safely)
            config = transformers.AutoConfig.from_pretrained(pretrained.folder, **safely)
            form: dict[str, Any] = {"dtype": half_precision(device) if halved else torch.float32}
            if architectures.caps_attention(config.to_dict()):  # torch's fused attention has no cap
                form["attn_implementation"] = "eager"
            if seed is None:
                kind = architectures.auto_class(config, architectures.measure_of(pretrained.config))
                options = {"use_safetensors": True, "output_loading_info": True, **safely}
                model, report = kind.from_pretrained(pretrained.folder, **form, **options)
                missing = sorted(key for key in report["missing_keys"] if "pooler." not in key)
            else:
                kind = architectures.auto_class(config, None)
                with torch.random.fork_rng(devices=[]):
                    torch.manual_seed(seed)
                    model = kind.from_config(config, trust_remote_code=False, **form)
    except Exception as error:  # each file format's parser has errors of its own
        if isinstance(error, MemoryError) or is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        if "remote_code" in str(error):
            cause = "it needs code of its own, which syntaxlens never runs"
        raise SyntaxLensError(
            f"{pretrained.name} cannot be loaded: {cause}. Download it again, or use another model."
        ) from error
    require_weights(pretrained.name, architectures.missing_from_body(model, missing))
    model.config.use_cache = model.config.get_text_config().use_cache = False
    if model.config.is_encoder_decoder:
        model = model.get_encoder()  # the decoder's memory is freed
    architectures.fuse_activations(model)
    model.eval().requires_grad_(False).to(device)
    if halved:
        _keep_states_in_float32(model)
    headless = model.base_model is model and not model.can_generate()
    start = getattr(model.config.get_text_config(), "bos_token_id", None)
    return Editable(
        name=pretrained.name,
        model=model,
        tokeniser=Wrapped(tokenizer, start),
        device=device,
        window=architectures.window_of(model, tokenizer),
        missing=missing or (["the head"] if headless else []),
        products=[] if halved else list(products_in(model)),
        trials=trials,
        arithmetic="unchecked" if halved else "exact",
    )


def require_weights(name: str, missing: Sequence[str]) -> None:
    if missing:
        raise SyntaxLensError(
            f"{name} has no weights for {listing(missing, 3)}, so its results would be "
            "random. To score words, use a model that was saved with its language-model head."
        )


def products_in(model: Any) -> Iterator[Product]:
    """Take over the linear layers' work, but for the head's and any that share weights."""
    weights = model.named_parameters(remove_duplicate=False)
    uses = Counter(weight.data_ptr() for _, weight in weights)
    head = model.get_output_embeddings()
    for layer in model.base_model.modules():
        transposed = type(layer).__name__ == "Conv1D"  # GPT-2's linear layer
        if layer is head or not (transposed or type(layer) is torch.nn.Linear):
            continue
        if uses[(weight := layer.weight.data).data_ptr()] == 1:
            if transposed and prefers_onednn(weight.device, weight.dtype):
                # oneDNN wants each output's weights together. A copy would double the memory.
                layer.weight.data = weight = weight.view(weight.T.shape).copy_(weight.T.clone()).T
            layer.forward = Product(weight.T if transposed else weight, layer.bias)
            yield layer.forward


def _keep_states_in_float32(model: Any) -> None:
    """Of a model that was loaded in half precision, only the matrices and products stay so."""
    for part in model.modules():
        if isinstance(part, torch.nn.Embedding):
            part.register_forward_hook(lambda *call: call[2].float())
        for weight in part.parameters(recurse=False):
            if weight.ndim < 2 and weight.is_floating_point():
                weight.data = weight.data.float()
