"""Where work runs: on this machine's cores, or on a Dask cluster."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from operator import attrgetter
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, TypeVar

from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.progress import note
from syntaxlens.core.version import __version__

Outcome = TypeVar("Outcome")
Scheduler = Any
"""None for this machine, a Dask scheduler's address, or a `distributed.Client`."""
_MOST_SIDE_BY_SIDE = 4  # each needs memory of its own
_VERSION = "syntaxlens:__version__"
_SECONDS_BETWEEN_CHECKS = 2


def thread_count(threads: int | None = None) -> int:
    """By default the cores that a container or a batch system grants, which may not be all."""
    from joblib import cpu_count

    return threads or cpu_count()


@contextmanager
def side_by_side(worthwhile: bool) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that gives each call a core, where NumPy would share each product among them all."""
    from threadpoolctl import ThreadpoolController

    if not worthwhile:
        yield map
        return
    blas = ThreadpoolController().select(user_api="blas")
    allowed = min((library["num_threads"] for library in blas.info()), default=1)
    pool = ThreadPoolExecutor(min(allowed, _MOST_SIDE_BY_SIDE))
    with blas.limit(limits=1):
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)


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
        message = '--scheduler needs Dask. Install the cluster extra: pip install ".[cluster]"'
        raise SyntaxLensError(message) from error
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
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise SyntaxLensError(
            "One task ended several Dask workers in turn, most likely for lack of memory. Give "
            "each worker more memory and run the same command again."
        ) from error
    except Exception as error:  # what a client raises depends on where the loss finds it
        lost = isinstance(error, CommClosedError | CancelledError) or client.status != "running"
        if isinstance(error, SyntaxLensError) or not lost:
            raise
        raise SyntaxLensError(
            "The connection to the Dask scheduler was lost. Start it again and repeat the command, "
            "or leave out --scheduler. Training and encoding resume from what they had saved."
        ) from error


class _Members:
    """A cluster's processes. One with other code may give other numbers, or never answer."""

    def __init__(self, client: Any) -> None:
        self._client, self._checked = client, set[str]()
        # Python's own function is asked, since they may not be able to load one of ours.
        try:
            found = client.run_on_scheduler(resolve_name, _VERSION)
        except (ImportError, AttributeError) as error:
            found = error
        self._require_ours("The Dask scheduler", found)
        if not client.nthreads():
            note("The Dask cluster has no workers yet. Waiting for one.")
        # A worker dies of a task that it cannot load, so the first is one that any can run. It
        # also makes an adaptive cluster start a worker.
        self.result_of(client.submit(abs, 0, pure=False))

    def result_of(self, future: Any) -> Any:
        """Workers can join at any time, so they are checked for as long as we wait."""
        while True:
            with suppress(TimeoutError):
                future.exception(_SECONDS_BETWEEN_CHECKS)  # waits, and raises none of the task's
            is_done = future.done()
            self._check_new_workers()
            if is_done:
                return future.result()

    def _check_new_workers(self) -> None:
        if new := sorted(self._client.nthreads().keys() - self._checked):
            answers = self._client.run(resolve_name, _VERSION, workers=new, on_error="return")
            for worker, found in answers.items():
                if not isinstance(found, OSError):  # it has just died
                    self._require_ours(f"The Dask worker at {worker}", found)
                    self._checked.add(worker)

    @staticmethod
    def _require_ours(who: str, found: str | Exception) -> None:
        if found != __version__:
            is_version = isinstance(found, str)
            fault = f"has syntaxlens {found}" if is_version else f"cannot load syntaxlens ({found})"
            raise SyntaxLensError(
                f"{who} {fault}. Install syntaxlens {__version__} there, as on this machine, and "
                "start it again."
            )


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
        members = _Members(client)
        # Scattered data would die with its worker; the result of a task is simply made again.
        first = [_submit(client, attrgetter("value"), value) for value in first]
        pending: deque[Any] = deque()
        try:
            for task in tasks:
                pending.append(_submit(client, _call, (function, task), *first))
                # Enough to keep every worker busy, without holding all results at once.
                if len(pending) > 2 * max(len(client.nthreads()), 1):
                    yield members.result_of(pending.popleft())
            while pending:
                yield members.result_of(pending.popleft())
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.cancel(list(pending))


def _submit(client: Any, function: Callable[..., Any], value: Any, *futures: Any) -> Any:
    """`value` travels sealed, or Dask would search it for tasks and rebuild its tuples."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, SimpleNamespace(value=value), *futures, pure=False)


def _call(sealed: SimpleNamespace, *shared: Any) -> Any:
    function, task = sealed.value
    return function(*shared, *task)
