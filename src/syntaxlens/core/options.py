"""Options as frozen objects, and the public calls that build them.

Each option is declared once, with its default, its check and its description. The signatures, the
docstrings and the command line are all made from that declaration.
"""

import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeVar

from syntaxlens.core.errors import SyntaxLensError, listing, suggestion
from syntaxlens.core.files import plain_value
from syntaxlens.core.ownership import guarding

Names = str | Sequence[str] | None
_Result = TypeVar("_Result")
current_call: ContextVar[tuple[str, dict[str, Any]] | None] = ContextVar("call", default=None)
"""The innermost public call under way: its name, and its arguments other than the defaults."""


def as_list(names: Names, *, commas: bool = False) -> list[str]:
    if names is None:
        return []
    if commas and isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(name).strip() for name in ([names] if is_one else names)]


def require_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SyntaxLensError(
            f"{option} cannot be {value!r}. Choose from {listing(choices, 30)}."
            f"{suggestion(str(value), choices)}"
        )


def require_range(option: str, value: float, low: float, high: float = float("inf")) -> None:
    if not low <= value <= high or value == float("inf"):
        bounds = f"at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
        raise SyntaxLensError(f"{option} cannot be {value}. Give a value {bounds}.")


def plain_number(name: str, value: Any, annotation: Any) -> Any:
    """Make a value that is annotated `int` or `float` exactly that.

    Seeds and settings are hashed and stored as text, where `1.0` or NumPy's 1 would not be `1`.
    """
    for kind in (int, float):
        if annotation is kind or (annotation == kind | None and value is not None):
            if not isinstance(value, Real) or (kind is int and value % 1):
                wanted = "a whole number" if kind is int else "a number"
                raise SyntaxLensError(f"{name} cannot be {value!r}. Give {wanted}.")
            return kind(value)  # type: ignore[call-overload]
    return value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(default: Any, **facts: Any) -> Any:
    """A field of an `Options` class that needs more than a default.

    `choices` or `bounds` check its value. `typed` is its type on the command line, and `panel` its
    heading there, where those differ from the field's and the class's.
    """
    return field(default=default, metadata=facts)


def declarations(group: type) -> Iterator[tuple[dataclasses.Field[Any], str, str | None]]:
    """Each field, with its line in its class's docstring, and its heading on the command line."""
    for entry in fields(group):
        home = next(kind for kind in group.__mro__ if entry.name in inspect.get_annotations(kind))
        about = re.search(rf"^ +{entry.name}: (.*)", home.__doc__ or "", re.MULTILINE)
        yield entry, about[1] if about else "", entry.metadata.get("panel", vars(home).get("PANEL"))


@dataclass(frozen=True)
class Options:
    """A subclass describes each field in a line of its docstring, and may set a `PANEL`."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = plain_number(entry.name, getattr(self, entry.name), entry.type)
            object.__setattr__(self, entry.name, value)
            if value is None and entry.default is None:
                continue
            if "choices" in entry.metadata:
                require_choice(flag(entry.name), value, entry.metadata["choices"])
            if "bounds" in entry.metadata:
                require_range(flag(entry.name), value, *entry.metadata["bounds"])


def written_down(*groups: Options) -> dict[str, Any]:
    """Options as plain values, by name. Passed back to their call, they give the same run."""
    values = {name: value for group in groups for name, value in vars(group).items()}
    return json.loads(json.dumps(values, default=plain_value), parse_constant=str)


def public(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Offer each field of the function's `Options` parameters as a keyword argument."""
    signature = inspect.signature(function)
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    entries = [entry for group in groups.values() for entry in declarations(group)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p for p in signature.parameters.values() if p.name not in groups]
    parameters += [
        inspect.Parameter(entry.name, keyword, default=entry.default, annotation=entry.type)
        for entry, *_ in entries
    ]
    offered = signature.replace(parameters=parameters)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> _Result:
        given = {
            name: plain_number(name, value, offered.parameters[name].annotation)
            for name, value in offered.bind(*arguments, **keywords).arguments.items()
        }
        chosen = {
            name: value
            for name, value in given.items()
            if not (
                type(value) is type(default := offered.parameters[name].default)
                and value == default
            )
        }
        built = {
            name: group(**{e.name: given.pop(e.name) for e in fields(group) if e.name in given})
            for name, group in groups.items()
        }
        token = current_call.set((function.__name__, chosen))
        try:
            with guarding():
                return function(**given, **built)
        finally:
            current_call.reset(token)

    described = "".join(f"\n    {entry.name}: {about}" for entry, about, _ in entries)
    call.__doc__ = (inspect.getdoc(function) or "").replace(
        "\n\nReturns:", f"{described}\n\nReturns:"
    )
    call.__signature__ = offered  # type: ignore[attr-defined]
    return call
