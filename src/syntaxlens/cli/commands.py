"""Makes a command, with its arguments and flags, from a spec."""

import inspect
import re
from collections.abc import Callable
from dataclasses import MISSING
from pathlib import Path
from typing import Annotated, Any

import typer

from syntaxlens.cli.terminal import show_outcome
from syntaxlens.core import SyntaxLensError
from syntaxlens.core.options import Option
from syntaxlens.study.execute import execute
from syntaxlens.study.spec import Spec

_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_PLACEHOLDERS = {"column": "COL", "file or column": "FILE|COL", "integer": "N", "output": "PATH"}


def command_of(spec: Spec) -> Callable[..., None]:
    """A function whose signature tells Typer what the command takes."""

    def command(**typed: Any) -> None:
        given = {name: value for name, value in typed.items() if value not in (None, [])}
        request = spec.request(**{name: _value(spec.options[name], given[name]) for name in given})
        show_outcome(spec, request, execute(spec, request))

    vars(command)["__signature__"] = inspect.Signature(list(map(parameter, spec.options.values())))
    parts = [spec.summary, spec.question, f"Example: syntaxlens {spec.name} {spec.example}".strip()]
    command.__doc__ = "\n\n".join(filter(None, parts))
    return command


def _is_needed(declared: Option) -> bool:
    return declared.default is MISSING or declared.needs_flag


def described(declared: Option) -> str:
    """Its help, with its default as that would be typed."""
    default = declared.default
    if _is_needed(declared) or default is None or declared.kind == "switch":
        return declared.help
    typed = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{declared.help} Default: {typed}."


def parameter(declared: Option) -> inspect.Parameter:
    """Typer gathers the text as it was typed. The request has the defaults and the checks."""
    about = described(declared)
    if flags := declared.typed_flags:
        # Every flag is gathered in a list, so that one given twice is never silently dropped.
        typed: Any = bool if declared.kind == "switch" else list[str]
        placeholder = _PLACEHOLDERS.get(declared.kind, declared.kind.upper())
        info = typer.Option(
            *flags,
            help=about,
            metavar=None if typed is bool else placeholder,
            rich_help_panel=declared.panel or None,
            show_default=False,
        )
    else:
        typed = list[str] if declared.many else str
        info = typer.Argument(help=about, show_default=False)
    return inspect.Parameter(
        declared.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if _is_needed(declared) else None,
        annotation=Annotated[typed | None, info],
    )


def _value(declared: Option, typed: Any) -> Any:
    """What was typed, as the Python call would be given it."""
    if declared.kind == "file" and declared.many:  # a list of text could pass for the data itself
        return list(map(Path, typed))
    if not isinstance(typed, list) or declared.many in ("repeated", "pairs"):
        return typed
    if declared.many == "groups":
        return typed if len(typed) > 1 else typed[0]
    name = declared.typed_flags[0]
    if len(typed) > 1:
        remedy = "with commas between the values" if declared.many else "or run the command again"
        raise SyntaxLensError(f"{name} is given {len(typed)} times. Give it once, {remedy}.")
    if declared.kind not in ("integer", "count", "number"):
        return typed[0]
    numbers = [_number(name, part, declared) for part in typed[0].split(",")]
    if declared.many:
        return numbers
    return numbers[0] if len(numbers) == 1 else _number(name, typed[0], declared)


def _number(name: str, text: str, declared: Option) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d+)?)([kmb]?)", text.lower().replace("_", ""))
    try:
        if declared.kind == "count" and match:
            return round(float(match[1]) * _MULTIPLES[match[2]])
        return float(text) if declared.kind == "number" else int(text)
    except (ValueError, OverflowError):
        wanted = {"number": "a number", "count": "a number such as 500000, 500k or 27M"}
        raise SyntaxLensError(
            f"{name} cannot be {text!r}. Give {wanted.get(declared.kind, 'a whole number')}."
        ) from None
