"""Work goes to child processes, which keep their models loaded and can be killed at any moment."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import psutil

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.files import atomic_file, write_json
from syntaxlens.workbench.folder import Folder

_LOG, _MOST_KEPT = ".workbench/runs.json", 30
WAITING, RUNNING, DONE, FAILED, CANCELLED = "waiting", "running", "done", "failed", "cancelled"


class Worker:
    """Does one task at a time. Messages are lines of JSON."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._turn = folder, threading.Lock()
        self._process: Any = None
        self.progress: list[Any] = []
        """The title, the amount done, the total and the unit of its present step."""

    def ask(self, task: str, hear: Callable[[str], None] = lambda _: None, **arguments: Any) -> Any:
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                # -P keeps a study's own files from being imported.
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "syntaxlens.workbench.tasks",
                    str(self._folder.root),
                ]
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    start_new_session=True,
                )
            with suppress(BrokenPipeError):
                print(json.dumps([task, arguments]), file=self._process.stdin, flush=True)
            for kind, content in map(json.loads, self._process.stdout):
                self.progress = content if kind == "progress" else []
                if kind == "note":
                    hear(content)
                elif kind == FAILED:
                    raise SyntaxLensError(content)
                elif kind == DONE:
                    return content
            self.progress = []
            self._process.wait()
        raise SyntaxLensError(
            "The work stopped before it was done, perhaps for lack of memory. Earlier results are "
            "as they were. Try again, or with a smaller model."
        )

    def kill(self) -> None:
        if self._process and self._process.poll() is None:
            with suppress(psutil.Error):
                own = psutil.Process(self._process.pid)
                for process in [own, *own.children(recursive=True)]:
                    process.kill()


@dataclass
class Run:
    name: str
    """The analysis's; empty for the whole study."""
    key: str = field(default_factory=lambda: os.urandom(6).hex())
    started: str = field(default_factory=lambda: time.strftime("%Y-%m-%d %H:%M"))
    state: str = WAITING
    error: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def is_busy(self) -> bool:
        return self.state in (WAITING, RUNNING)


class Runs:
    """A queue, with a log that outlasts the server."""

    def __init__(self, folder: Folder) -> None:
        self.worker, self._folder = Worker(folder), folder
        self._queue, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self.every: list[Run] = []
        with suppress(SyntaxLensError, OSError, ValueError, TypeError):
            self.every = [Run(**facts) for facts in json.loads(folder.inside(_LOG).read_bytes())]
        for run in filter(lambda run: run.is_busy, self.every):
            run.state = CANCELLED

    def last(self, name: str) -> Run | None:
        return next((run for run in self.every if run.name == name), None)

    def start(self, name: str) -> None:
        self.every = [run := Run(name), *self.every][:_MOST_KEPT]
        self._note_down()
        self._queue.submit(self._carry_out, run)

    def cancel(self, key: str | None = None) -> None:
        """One run, or all."""
        for run in self.every:
            if run.is_busy and key in (None, run.key):
                was, run.state = run.state, CANCELLED
                if was == RUNNING:
                    self.worker.kill()
        self._note_down()

    def _carry_out(self, run: Run) -> None:
        if run.state != WAITING:
            return
        run.state = RUNNING

        def hear(text: str) -> None:
            run.notes.append(text)
            if run.state == CANCELLED:  # before there was a process to kill
                self.worker.kill()

        try:
            self.worker.ask("run", hear, name=run.name)
            run.state = DONE
        except SyntaxLensError as error:
            if run.state != CANCELLED:
                run.state, run.error = FAILED, str(error)
        self._note_down()

    def _note_down(self) -> None:
        with self._lock, suppress(SyntaxLensError):  # the results matter, and the log does not
            if self.every:
                with atomic_file(self._folder.inside(_LOG)) as scratch:
                    write_json(scratch, list(map(asdict, self.every)))
