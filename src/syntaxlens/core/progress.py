"""Notes and progress. They go to stderr, so that stdout holds only results, and to a listener."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_LOG_LINES = 30
_SECONDS_BETWEEN_UPDATES = 0.05
_console = Console(stderr=True, highlight=False)
_print = partial(_console.print, soft_wrap=True)
_hushed = ContextVar("hushed", default=False)
_silenced = ContextVar("silenced", default=False)
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


class CancelledError(Exception):
    """The run stopped because its listener asked for that. Nothing was saved."""


class Events:
    """Listens to a run, and can stop it. A front end overrides what it needs."""

    def note(self, message: str, *, is_warning: bool) -> None:
        """Something was assumed, done or found."""

    def progress(self, title: str, done: int, total: int | None, unit: str) -> None:
        """A long step has advanced. This may be called from any thread."""

    def is_cancelled(self) -> bool:
        return False

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise CancelledError


_NO_LISTENER = Events()
_listener = ContextVar("listener", default=_NO_LISTENER)


@contextmanager
def setting(variable: ContextVar[_Item], value: _Item) -> Iterator[_Item]:
    """Give a context variable this value for the length of the block."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def listening(events: Events | None) -> AbstractContextManager[Events]:
    """Tell `events` what happens in the block. With None, an outer listener goes on listening."""
    return setting(_listener, events or _listener.get())


def listener() -> Events:
    return _listener.get()


def printable(text: str) -> str:
    """Keep control characters in users' text from acting on the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _is_quiet() -> bool:
    is_asked_for = os.environ.get("SYNTAXLENS_QUIET", "") not in ("", "0")
    return is_asked_for or _hushed.get() or _silenced.get()


def shows_bars() -> bool:
    return _console.is_terminal and not _is_quiet()


def quietly() -> AbstractContextManager[bool]:
    """Hide the notes and bars of an inner step that the user did not ask for by name."""
    return setting(_hushed, True)


def note(message: str) -> None:
    """Say what was assumed or done."""
    for notes in _collectors.get():
        notes.append(message)
    if not (_hushed.get() or _silenced.get()):
        _listener.get().note(message, is_warning=False)
    if not _is_quiet():
        _print(Text(printable(message), style="dim"))


def warn(message: str) -> None:
    """Say that a result may mislead. Quiet mode does not hide warnings."""
    for notes in _collectors.get():
        notes.append(f"Warning: {message}")
    if not _silenced.get():
        _listener.get().note(message, is_warning=True)
        _print(Text.assemble(("Warning: ", "bold yellow"), printable(message)))


@contextmanager
def collecting_notes(*, silently: bool = False) -> Iterator[list[str]]:
    """Keep a copy of every note and warning. `silently` leaves it to the caller to show them."""
    notes: list[str] = []
    with (
        setting(_collectors, (*_collectors.get(), notes)),
        setting(_silenced, silently or _silenced.get()),
    ):
        yield notes


@contextmanager
def progress(
    title: str, total: int | None, unit: str, *, done: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yield `advance(amount)`: a bar on a terminal, and an occasional line in a log."""
    title = printable(title)
    events = _listener.get()  # now, since a worker thread has another context
    events.stop_if_cancelled()
    started = logged = time.monotonic()
    count = done
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[status]}", markup=False),
        console=_console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not shows_bars(),
    )
    task = bar.add_task(title, total=total, completed=done, status="")
    shown = -math.inf

    def advance(amount: int) -> None:
        nonlocal count, logged, shown
        count += amount
        events.stop_if_cancelled()
        now = time.monotonic()
        if now - shown < _SECONDS_BETWEEN_UPDATES and count != total:
            return
        shown = now
        events.progress(title, count, total, unit)
        rate = (count - done) / max(now - started, 1e-9)
        status = f"{count:,}{f'/{total:,}' if total else ''} {unit}, {rate:,.1f}/s"
        if total and rate:
            status += f", {timedelta(seconds=round(max(total - count, 0) / rate))} left"
        bar.update(task, completed=count, status=status.replace(".0/s", "/s"))
        if not (_console.is_terminal or _is_quiet()) and now - logged > _SECONDS_BETWEEN_LOG_LINES:
            logged = now
            _print(Text(f"{title}: {status}"))

    with nullcontext() if bar.disable else bar:
        yield advance


def tracked(items: Collection[_Item], title: str, unit: str) -> Iterator[_Item]:
    """Yield the items, with a bar if there are many."""
    with progress(title, len(items), unit) if len(items) >= 100 else nullcontext(int) as advance:
        for item in items:
            yield item
            advance(1)
