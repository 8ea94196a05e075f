"""Keeps a transformer in memory in its fastest form, and runs batches through it."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch

from syntaxlens.core import SyntaxLensError, digest, note
from syntaxlens.core.cache import file_stamp
from syntaxlens.core.executor import Outcome, Scheduler, run_tasks, worker_threads
from syntaxlens.core.memory import available_memory
from syntaxlens.models.protocols import Arithmetic
from syntaxlens.models.transformer import devices, editable, proof
from syntaxlens.models.transformer.devices import TRIAL_FAULTS, as_a_trial, choose_device
from syntaxlens.models.transformer.editable import Editable, require_weights
from syntaxlens.models.transformer.forward import REORDERED_SUMS, Batching, Loaded, Row, tried_once
from syntaxlens.models.transformer.precision import Form, NeedsFloat32Error, held, processor
from syntaxlens.models.transformer.pretrained import Pretrained, hub_model

_in_memory: dict[tuple[object, ...], Loaded] = {}
"""At most one model, by what it was loaded from and its form."""
_BYTES_TO_LOAD = 16
"""For each weight: float32, its copy for gradients, and as much again to work in."""
_in_use = threading.RLock()
_this_thread = threading.local()
_Derived = TypeVar("_Derived")
_STREAMS = 2
_FEWEST_BATCHES_FOR_STREAMS = 8  # with fewer, one stream idles for too long at the end


@dataclass(frozen=True)
class Transformer:
    """Everything that a process, here or on a cluster, needs in order to load a model."""

    pretrained: Pretrained
    device: str = "auto"
    untrained_seed: int | None = None
    form: Form = "exact"
    cache: bool = True

    @contextmanager
    def running(self) -> Iterator[Loaded]:
        """Threads take turns with the loaded model, unless they have a copy of their own."""
        private = getattr(_this_thread, "loaded", None)
        with nullcontext() if private else _in_use:
            try:
                yield private or self._loaded()
            except RuntimeError as error:
                if not devices.is_out_of_memory(error):
                    raise
                device = choose_device(self.device)
                remedy = "Use a smaller model" if device.type == "cpu" else "Use --device cpu"
                if self.form in ("exact", "editable"):
                    remedy += ", or --precision fast, which can halve its size"
                raise SyntaxLensError(
                    f"{self.pretrained.name} ran out of memory on {device}. {remedy}."
                ) from error

    @contextmanager
    def editing(self) -> Iterator[Editable]:
        with replace(self, form="editable").running() as loaded:
            assert isinstance(loaded, Editable)
            yield loaded

    def call(self, function: Callable[..., Outcome], *arguments: Any) -> Outcome:
        with self.running() as loaded:
            return function(loaded, *arguments)

    def require_head(self) -> None:
        with self.running() as loaded:
            require_weights(loaded.name, loaded.missing)

    def keep_a_copy_in_this_thread(self) -> None:
        with _in_use:
            _this_thread.loaded = self._loaded().for_another_thread()

    def _loaded(self) -> Loaded:
        """The model as it is in memory already, or else loaded, with room made for it first."""
        pretrained = self.pretrained
        if not pretrained.folder.exists() and pretrained.revision:  # a worker with its own disk
            pretrained = hub_model(f"{pretrained.name.partition('@')[0]}@{pretrained.revision}")
        if threads := worker_threads():  # Dask starts its workers with torch held to one thread
            torch.set_num_threads(threads)
        stamp = digest([file_stamp(path) for path in pretrained.files])
        device, kept = choose_device(self.device), held[-1] if held else _in_memory
        source = (pretrained, device, self.untrained_seed, stamp)
        is_editable = self.form == "editable"  # such a copy serves `exact` too
        key = (*source, "exact" if is_editable else self.form)
        if is_editable and not isinstance(kept.get(key), Editable):
            kept.pop(key, None)
        if key not in kept:
            unload_models()  # first, or two models would be in memory at once
            if kept and (
                device.type != "cpu"
                or _BYTES_TO_LOAD * pretrained.parameter_count() > available_memory()
            ):
                kept.clear()
            loaded = self._from_files(pretrained, device)
            if self.form in ("half", "8-bit"):
                _narrow(loaded, self.form)
            kept[key] = loaded
        return kept[key]

    def _from_files(self, pretrained: Pretrained, device: torch.device) -> Loaded:
        seed = self.untrained_seed
        trials = pretrained.results("trials", processor(), device.type, seed, cache=self.cache)
        may_pack = (
            device.type == "cpu" and seed is None and self.form not in ("editable", "unchecked")
        )
        if may_pack and (packed := proof.load_packed(pretrained, trials, cache=self.cache)):
            return packed
        halved = self.form == "unchecked"
        return editable.load_model(pretrained, device, seed, trials, halved=halved)


def unload_models() -> None:
    """Free the model that is kept in memory between calls."""
    _in_memory.clear()


def _narrow(loaded: Loaded, arithmetic: Arithmetic) -> None:
    with as_a_trial():
        loaded.narrow(arithmetic)
        return _run_briefly(loaded)
    raise NeedsFloat32Error(loaded.name)


@tried_once
def _run_briefly(loaded: Loaded) -> None:
    list(loaded.layers_of([Row([5, 6, 7])])[0])


def once_per_model(derive: Callable[..., _Derived]) -> Callable[..., _Derived]:
    """Remember `derive(loaded, *arguments)` for as long as the model is loaded, and no longer."""
    known: WeakKeyDictionary[Loaded, dict[object, _Derived]] = WeakKeyDictionary()

    @wraps(derive)
    def remembered(loaded: Loaded, *arguments: object) -> _Derived:
        if arguments not in known.get(loaded, ()):
            with _in_use:
                known.setdefault(loaded, {})[arguments] = derive(loaded, *arguments)
        return known[loaded][arguments]

    return remembered


def batching_of(loaded: Loaded) -> Batching:
    if not isinstance(loaded, Editable):  # rows of any lengths cost no padding
        return Batching(loaded.batch_tokens, packs=True)
    batches, pads = _takes_batches(loaded)
    return Batching(loaded.batch_tokens if batches else 0, pads)


@tried_once
def _takes_batches(loaded: Editable) -> tuple[bool, bool]:
    """Whether batches change nothing, and whether padding does not either.

    ConvBERT's convolutions, for one, read the padding.
    """
    short, long = [5, 6, 7, 8, 9], [10 + index % 5 for index in range(min(24, loaded.window))]

    def states(*rows: list[int]) -> torch.Tensor:
        return loaded.forward(loaded.padded(rows), "layers")[-1][0, : len(short)].float()

    for pads, neighbour in ((True, long), (False, long[: len(short)])):
        with as_a_trial():
            alone = states(short)
            error = (states(short, neighbour) - alone).norm() / alone.norm()
            if error <= max(loaded.tolerance, REORDERED_SUMS):
                return True, pads
    return False, False


def run_batches(
    function: Callable[..., Outcome],
    transformer: Transformer,
    tasks: Iterable[tuple[Any, ...]],
    count: int,
    scheduler: Scheduler,
) -> Iterator[Outcome]:
    """Yield `function(loaded, *task)` for each of the `count` tasks, in order.

    On a CPU, two batches run at once with half of the cores each. That beats one batch on all of
    them, where cores wait for each other after every operation, and for Python between them.
    """
    calls: Iterator[tuple[Any, ...]] = ((function, *task) for task in tasks)
    threads = torch.get_num_threads()
    with transformer.running() as loaded:
        loaded.expect(count)
        worthwhile = loaded.device.type == "cpu" and count >= _FEWEST_BATCHES_FOR_STREAMS
        tries_mps = devices.may_use_mps(transformer.device) and loaded.arithmetic == "exact"
    if scheduler is None and worthwhile and tries_mps:
        yield from _run_on_mps(transformer, calls)
        return
    if scheduler is not None or not worthwhile or threads % _STREAMS:
        yield from run_tasks(transformer.call, calls, scheduler)
        return
    if isinstance(loaded, Editable):  # some models adjust their weights in a first pass
        yield transformer.call(*next(calls))

    def start_stream() -> None:
        torch.set_num_threads(threads // _STREAMS)
        transformer.keep_a_copy_in_this_thread()

    pool = ThreadPoolExecutor(_STREAMS, initializer=start_stream)
    pending: deque[Future[Outcome]] = deque()
    try:
        for call in calls:
            pending.append(pool.submit(transformer.call, *call))
            if len(pending) > 2 * _STREAMS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _run_on_mps(transformer: Transformer, calls: Iterator[tuple[Any, ...]]) -> Iterator[Any]:
    """Use a Mac's graphics processor once it has repeated the first batch, and until it fails.

    Which operations MPS lacks, or gets wrong, depends on the releases of torch and macOS.
    """

    def on_mps(function: Callable[..., Outcome], *task: Any) -> Outcome | None:
        with transformer.running() as loaded, suppress(*TRIAL_FAULTS, SyntaxLensError):
            return function(_copy_on_mps(loaded, pretrained, transformer.untrained_seed), *task)
        return None

    def is_same(found: Any, expected: Any) -> bool:
        return np.allclose(found, expected, rtol=1e-4, atol=2e-3, equal_nan=True)

    pretrained, first = transformer.pretrained, next(calls)
    expected = transformer.call(*first)
    yield expected
    found = on_mps(*first)
    works = found is not None and all(map(is_same, found, expected))
    for call in calls:
        found = on_mps(*call) if works else None
        works = found is not None
        yield found if works else transformer.call(*call)
    if not works:
        note(f"{pretrained.name} ran on the CPU: MPS lacked room, or did not repeat its results.")


@once_per_model
def _copy_on_mps(_: Loaded, pretrained: Pretrained, seed: int | None) -> Loaded:
    """It shares the machine's memory with the CPU's copy, which stays."""
    if _BYTES_TO_LOAD // 2 * pretrained.parameter_count() > available_memory():
        raise torch.OutOfMemoryError
    trials = pretrained.results("trials", cache=False)  # what MPS can do changes with macOS
    return editable.load_model(pretrained, torch.device("mps"), seed, trials)
