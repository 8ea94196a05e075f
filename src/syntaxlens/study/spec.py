"""A command is declared once, as a `Spec`. Every front end is made from that."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from importlib.resources import files
from typing import Any

from syntaxlens.core import Options, PathLike, option
from syntaxlens.core.options import Option, options_of

_OVERWRITE = "Replace other results, or files with the same names, in that folder."


class Stage(Enum):
    """The headings that commands stand under, in order."""

    PLAN = "Plan the experiment"
    REPRESENTATIONS = "Which representation tells my constructions apart?"
    USE = "Does the model use that difference?"
    DIFFICULTY = "How hard is each sentence to process?"
    PEOPLE = "Does that match what people did?"
    STUDY = "A whole study"
    TRAINING = "Train and examine models"
    RESOURCES = "Data and replications"


class Request(Options):
    """All that one run of a command is given.

    A subclass with `kw_only=False` declares the arguments, and inherits its groups of options.
    """

    def rehearse(self) -> None:
        """Refuse now what would stop a study half way. It loads no weights."""

    def tested_sentences(self) -> list[dict[str, str]]:
        """For a front end to show behind the results, if no table of the input or the results has
        them."""
        return []

    def surroundings(self) -> object:
        """Whatever else the results depend on. When that changes, a study runs the step again."""
        return None

    def subject(self) -> str:
        """Set if the command has several kinds of results, which must not replace each other."""
        return ""


class ResultsFolder(Options):
    """For a command whose output is a results folder."""

    out: PathLike | None = option(
        "output", None, "The folder to write into.", holds="folder", needs_flag=True
    )
    overwrite: bool = option("switch", False, _OVERWRITE, scope="call")


class PrintedTable(Options):
    """For a command that prints a table."""

    out: PathLike | None = option(
        "output", None, "Write the table here: .csv, .tsv or .xlsx.", holds="table"
    )


class TableOrReport(PrintedTable):
    """For a command that prints a table, and can also save a results folder."""

    report: PathLike | None = option(
        "output", None, "Also save the tables, a report and a record here.", holds="folder"
    )
    overwrite: bool = option("switch", False, _OVERWRITE, scope="call")


@dataclass(frozen=True)
class Spec:
    """One command: what it asks, what it takes, what it writes, and the function that does it."""

    name: str
    """As it is typed, such as `reading-times` or `data get`."""
    request: Any
    """Its `Request` class."""
    run: Callable[[Any], Any]
    stage: Stage | None = None
    """None for a call that only Python offers."""
    example: str = ""
    """What follows the name in a typical command."""
    question: str = ""
    """What it finds out, in a sentence."""
    result: Any = None
    """The `Result` class that lists its tables, if it can save a results folder."""
    show: Callable[[Any, Any], Iterable[Any]] | None = None
    """From the request and the outcome, lines and tables to print in place of the usual ones."""
    hidden_columns: tuple[str, ...] = ()
    """Those of its table that a terminal has no room for."""

    @cached_property
    def options(self) -> dict[str, Option]:
        return options_of(self.request)

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip().partition("\n")[0]

    @property
    def source(self) -> str | None:
        """The argument that holds its data, which a study file calls `stimuli`."""
        arguments = (declared for declared in self.options.values() if declared.is_positional)
        return next((declared.name for declared in arguments if declared.kind == "file"), None)

    @property
    def folder_option(self) -> str | None:
        holders = (name for name, declared in self.options.items() if declared.holds == "folder")
        return next(holders, None)


@cache
def commands() -> dict[str, Spec]:
    """Every command, by stage. Its line in `syntaxlens/__init__.pyi` is what registers it."""
    public_names = (files("syntaxlens") / "__init__.pyi").read_text(encoding="utf-8")
    listed = re.findall(r"^from (\S+\.spec) import (\w+)", public_names, re.MULTILINE)
    offered = [getattr(import_module(module, "syntaxlens"), name) for module, name in listed]
    specs = [call.spec for call in offered if hasattr(call, "spec")]
    return {spec.name: spec for stage in Stage for spec in specs if spec.stage is stage}


def steps() -> dict[str, Spec]:
    """The commands that save a results folder, and so can be steps of a study."""
    return {name: spec for name, spec in commands().items() if spec.result}
