"""Where work runs: on this machine's cores, or on a Dask cluster."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.options import require_range
from syntaxlens.core.progress import note

Outcome = TypeVar("Outcome")
Scheduler = Any
"""None for this machine, a Dask scheduler's address, or a `distributed.Client`."""


def thread_count(threads: int | None = None) -> int:
    if threads is not None:
        require_range("--threads", threads, 1, 1024)
        return threads
    # A batch system may grant fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_threads() -> int | None:
    """The threads that the Dask worker running this task was given; None off a worker."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker().state.nthreads
    return None


@contextmanager
def _connected(scheduler: Scheduler) -> Iterator[Any]:
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise SyntaxLensError(
            '--scheduler needs Dask. Install the cluster extra: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise SyntaxLensError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one, or leave out "
            "--scheduler to run on this machine."
        ) from error
    with client:
        yield client


@contextmanager
def _explaining_loss(client: Any) -> Iterator[None]:
    from distributed.comm import CommClosedError

    try:
        yield
    except Exception as error:  # what a client raises depends on where the loss finds it
        lost = isinstance(error, CommClosedError | CancelledError) or client.status != "running"
        if isinstance(error, SyntaxLensError) or not lost:
            raise
        raise SyntaxLensError(
            "The connection to the Dask scheduler was lost. Start it again and repeat the command, "
            "or leave out --scheduler. Training and encoding resume from what they had saved."
        ) from error


def run_tasks(
    function: Callable[..., Outcome],
    tasks: Iterable[tuple[Any, ...]],
    scheduler: Scheduler,
    *,
    shared: object = None,
) -> Iterator[Outcome]:
    """Yield `function(*task)` for each task, in order, which keeps sums repeatable.

    `shared`, if given, comes first among the arguments, and travels to each worker only once.
    """
    first = [] if shared is None else [shared]
    if scheduler is None:
        yield from (function(*first, *task) for task in tasks)
        return
    with _connected(scheduler) as client, _explaining_loss(client):
        if not client.nthreads():
            note("The Dask cluster has no workers yet. Waiting for one.")
        # Scattered data would die with its worker; the result of a task is simply made again.
        first = [_submit(client, _unwrap, _Sealed(value)) for value in first]
        pending: deque[Any] = deque()
        try:
            for task in tasks:
                pending.append(_submit(client, _call, function, _Sealed(task), *first))
                # Enough to keep every worker busy, without holding all results at once.
                if len(pending) > 2 * max(len(client.nthreads()), 1):
                    yield _result(pending.popleft())
            while pending:
                yield _result(pending.popleft())
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.cancel(list(pending))


class _Sealed:
    """Keeps Dask from searching a large argument for tasks, and from rebuilding its tuples."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(sealed: _Sealed) -> Any:
    return sealed.value


def _call(function: Callable[..., Outcome], task: _Sealed, *shared: Any) -> Outcome:
    return function(*shared, *task.value)


def _submit(client: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False)


def _result(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise SyntaxLensError(
            "One task ended several Dask workers in turn, most likely for lack of memory. Give "
            "each worker more memory and run the same command again."
        ) from error
