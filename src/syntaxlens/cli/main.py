"""The `syntaxlens` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from syntaxlens.cli.commands import command_of
from syntaxlens.core import SyntaxLensError
from syntaxlens.core.ownership import guarding
from syntaxlens.core.progress import printable
from syntaxlens.core.version import __version__
from syntaxlens.study.spec import Stage, commands

_GROUPS = {
    "data": "List or download the public data sets.\n\nExample: syntaxlens data get syntaxgym",
    "cache": "List or clear what is kept on disk.\n\nExample: syntaxlens cache list",
}


def application(wanted: str = "") -> typer.Typer:
    """With just the command of that name if there is one, since each takes time to build."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    groups = {
        name: typer.Typer(no_args_is_help=True, help=about) for name, about in _GROUPS.items()
    }
    specs = commands()
    for spec in [specs[wanted]] if wanted in specs else specs.values():
        group, _, name = spec.name.rpartition(" ")
        panel = spec.stage.value if spec.stage and not group else None
        groups.get(group, app).command(name, rich_help_panel=panel)(command_of(spec))
    for name, typer_group in groups.items():
        app.add_typer(typer_group, name=name, rich_help_panel=Stage.RESOURCES.value)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"syntaxlens {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Syntax in sentence embeddings and language models, for psycholinguists.

    Example: syntaxlens demo
    """


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # Importing torch and transformers makes a million lasting objects. Searching them for
        # garbage, as they are made and again on exit, would take a quarter of a short run.
        gc.set_threshold(100_000, 50, 50)
        atexit.register(gc.freeze)
        # oneDNN and torch would each keep 1,024 kernels, one for each size of batch that they meet,
        # and the gaps between those would add a quarter to a long run's memory.
        for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(variable, "32")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a user's letters, or d′
        sys.stdout.reconfigure(errors="replace")
        # Unbuffered, it would ignore a short write.
        if sys.stdout is sys.__stdout__ and isinstance(raw := sys.stdout.buffer, io.FileIO):
            sys.stdout = os.fdopen(
                raw.fileno(), "w", encoding=sys.stdout.encoding, errors="replace", closefd=False
            )
    try:
        with guarding():
            try:
                typed = sys.argv[1:] if arguments is None else arguments
                application(*typed[:1])(arguments, prog_name="syntaxlens")
            finally:
                sys.stdout.flush()
    except SyntaxLensError as error:
        _fail(str(error))
    except MemoryError:
        _fail(
            "There is not enough memory for this. Use fewer sentences, layers or models at a time."
        )
    except OSError as error:
        if error.errno is None:
            raise
        # Python flushes stdout on exit, which would fail a second time if stdout is the fault.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno() if sys.__stdout__ else 1)
        _fail(
            f"{error.filename or 'Output'}: {error.strerror}. Check the path, its permissions and "
            "the free space."
        )


def _fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    raise SystemExit(2)
