"""Which rows go through a transformer together, and where the batches run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from syntaxlens.core.executor import Outcome, Scheduler, run_tasks
from syntaxlens.models.transformer.runtime import Transformer

# A further pass over the weights costs about as much as this share of a batch in padding.
_PADDING_WORTH_A_BATCH = 1 / 32
_STREAMS = 2
_FEWEST_BATCHES_FOR_STREAMS = 8  # with fewer, one stream idles for too long at the end


def plan_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group rows of similar length, within a budget of tokens and with little padding."""
    batches: list[list[int]] = []
    width = padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padding += width - lengths[index]
        full = not batches or (len(batches[-1]) + 1) * width > budget
        if full or padding > _PADDING_WORTH_A_BATCH * budget:
            batches.append([])
            width, padding = lengths[index], 0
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
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
