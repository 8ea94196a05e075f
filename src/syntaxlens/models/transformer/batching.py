"""Which rows go through a transformer together, and where the batches run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from syntaxlens.core.executor import Outcome, Scheduler, run_tasks
from syntaxlens.core.memory import return_freed_memory
from syntaxlens.models.transformer.forward import REORDERED_SUMS, TRIAL_FAULTS, Loaded
from syntaxlens.models.transformer.runtime import Transformer, once_per_model

# A further pass over the weights costs about as much as this share of a batch in padding.
_PADDING_WORTH_A_BATCH = 1 / 32
_STREAMS = 2
_FEWEST_BATCHES_FOR_STREAMS = 8  # with fewer, one stream idles for too long at the end


class Batching(NamedTuple):
    tokens: int
    """The budget of a batch; 0 runs each row alone."""
    pads: bool = True
    packs: bool = False


@once_per_model
def batching_of(loaded: Loaded) -> Batching:
    """Padding, and batches at all, only where a trial shows that they change nothing.

    ConvBERT's convolutions, for one, read the padding.
    """
    if loaded.packed:  # it was tried on loading, and rows of any lengths cost no padding
        return Batching(loaded.batch_tokens, packs=True)
    short, long = [5, 6, 7, 8, 9], [10 + index % 5 for index in range(min(24, loaded.window))]

    def states(*rows: list[int]) -> torch.Tensor:
        return loaded.forward(loaded.padded(rows), "layers").layers[-1][0, : len(short)].float()

    for pads, neighbour in ((True, long), (False, long[: len(short)])):
        with suppress(*TRIAL_FAULTS):
            alone = states(short)
            error = (states(short, neighbour) - alone).norm() / alone.norm()
            if error <= max(loaded.tolerance, REORDERED_SUMS):
                return Batching(loaded.batch_tokens, pads)
    return Batching(0, False)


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
        if full or padding > pads * _PADDING_WORTH_A_BATCH * budget:
            batches.append([])
            width, filled, padding = lengths[index], lengths[index], 0
        batches[-1].append(index)
    return batches


def run_batches(
    function: Callable[..., Outcome],
    transformer: Transformer,
    tasks: Iterable[tuple[Any, ...]],
    count: int,
    scheduler: Scheduler,
) -> Iterator[Outcome]:
    """Yield `function(transformer, *task)` for each of the `count` tasks, in order.

    On a CPU, two batches run at once with half of the cores each. That beats one batch on all of
    them, where cores wait for each other after every operation, and for Python between them.
    """
    calls, threads = ((transformer, *task) for task in tasks), torch.get_num_threads()
    with transformer.running() as loaded:
        worthwhile = loaded.device.type == "cpu" and count >= _FEWEST_BATCHES_FOR_STREAMS
    if scheduler is not None or not worthwhile or threads % _STREAMS:
        yield from run_tasks(function, calls, scheduler)
        return
    yield function(*next(calls))  # alone, since some models adjust their weights in the first pass

    return_freed_memory()

    def start_stream() -> None:
        torch.set_num_threads(threads // _STREAMS)
        transformer.keep_a_copy_in_this_thread()

    pool = ThreadPoolExecutor(_STREAMS, initializer=start_stream)
    pending: deque[Future[Outcome]] = deque()
    try:
        for call in calls:
            pending.append(pool.submit(function, *call))
            if len(pending) > 2 * _STREAMS:
                yield pending.popleft().result()
                return_freed_memory()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
