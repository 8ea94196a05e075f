"""Loads a transformer safely, and lends it to one thread at a time."""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
import transformers

from syntaxlens.core.cache import file_stamp
from syntaxlens.core.errors import SyntaxLensError, listing
from syntaxlens.core.executor import worker_threads
from syntaxlens.core.files import digest
from syntaxlens.models.transformer.checkpoint import Checkpoint, hub_checkpoint

_CLASSES = {
    "encode": "AutoModel",
    "causal": "AutoModelForCausalLM",
    "pseudo": "AutoModelForMaskedLM",
}
_in_use = threading.RLock()
_this_thread = threading.local()
_Derived = TypeVar("_Derived")


@dataclass(frozen=True)
class Network:
    """Everything that a process, here or on a cluster, needs in order to load a model."""

    checkpoint: Checkpoint
    task: str
    device: str = "auto"
    untrained_seed: int | None = None

    @contextmanager
    def running(self) -> Iterator["Loaded"]:
        """Threads take turns with the loaded model, unless they have a copy of their own."""
        own = getattr(_this_thread, "loaded", None)
        with nullcontext() if own else _in_use:
            loaded = own or self._loaded()
            try:
                with torch.inference_mode():
                    yield loaded
            except torch.OutOfMemoryError as error:
                raise SyntaxLensError(
                    f"{self.checkpoint.name} ran out of memory on {loaded.device}. Use --device "
                    "cpu."
                ) from error

    def keep_a_copy_in_this_thread(self) -> None:
        """The copy shares the weights, but no hook or other state that a forward pass may set."""
        with _in_use:
            loaded = self._loaded()
            weights = {id(weight): weight for weight in loaded.model.parameters()}
            _this_thread.loaded = replace(loaded, model=copy.deepcopy(loaded.model, weights))

    def _loaded(self) -> "Loaded":
        checkpoint = self.checkpoint
        if not checkpoint.folder.exists() and checkpoint.revision:  # a worker with its own disk
            repository = checkpoint.name.partition("@")[0]
            checkpoint = hub_checkpoint(f"{repository}@{checkpoint.revision}")
        if threads := worker_threads():  # Dask starts its workers with torch held to one thread
            torch.set_num_threads(threads)
        return _load(self, checkpoint, digest([file_stamp(path) for path in checkpoint.files]))


@dataclass(eq=False)
class Loaded:
    model: Any
    tokenizer: Any
    device: torch.device
    window: int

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


def once_per_model(derive: Callable[[Loaded], _Derived]) -> Callable[[Loaded], _Derived]:
    """Remember a result for as long as its model is loaded, and no longer."""
    known: WeakKeyDictionary[Loaded, _Derived] = WeakKeyDictionary()

    @wraps(derive)
    def remembered(loaded: Loaded) -> _Derived:
        if loaded not in known:
            with _in_use:
                known[loaded] = derive(loaded)
        return known[loaded]

    return remembered


def choose_device(name: str) -> torch.device:
    if name == "auto":
        mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SyntaxLensError(
            f"The device {name!r} is not available. Give --device auto, cpu, cuda or mps."
        ) from error
    return torch.device(name)


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@lru_cache(maxsize=1)
def _load(network: Network, checkpoint: Checkpoint, stamp: str) -> Loaded:
    device = choose_device(network.device)
    safely = {"trust_remote_code": False, "local_files_only": True}
    factory = getattr(transformers, _CLASSES[network.task])
    missing: list[str] = []
    try:
        with _quietly():
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, **safely)
            if network.untrained_seed is None:
                model, report = factory.from_pretrained(
                    checkpoint.folder,
                    use_safetensors=True,
                    dtype=torch.float32,
                    output_loading_info=True,
                    **safely,
                )
                missing = sorted(report["missing_keys"])
            else:
                config = transformers.AutoConfig.from_pretrained(checkpoint.folder, **safely)
                with torch.random.fork_rng(devices=[]):
                    torch.manual_seed(network.untrained_seed)
                    model = factory.from_config(
                        config, trust_remote_code=False, dtype=torch.float32
                    )
    except Exception as error:  # each file format's parser has errors of its own
        cause = str(error).strip().partition("\n")[0]
        if "remote_code" in str(error):
            cause = "it needs code of its own, which syntaxlens never runs"
        raise SyntaxLensError(
            f"{checkpoint.name} cannot be loaded: {cause}. Download it again, or use another model."
        ) from error
    unused = ("decoder.",) if model.config.is_encoder_decoder else ()
    if missing := [key for key in missing if not (key.startswith(unused) or "pooler." in key)]:
        raise SyntaxLensError(
            f"{checkpoint.name} has no weights for {listing(missing, 3)}, so its results would be "
            "random. To score words, use a model that was saved with its language-model head."
        )
    model.config.use_cache = False
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    _fuse_activations(model)
    return Loaded(model.eval().to(device), tokenizer, device, _window(model, tokenizer))


def _fuse_activations(model: torch.nn.Module) -> None:
    """GPT-2's activation is written as eight tensor operations; torch has it as one."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(parent, name, torch.nn.GELU(approximate="tanh"))


def _window(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts from after its padding
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(positions if positions > 0 else 10**9, tokenizer.model_max_length))
