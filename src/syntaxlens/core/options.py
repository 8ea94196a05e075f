"""Options, each declared once with its kind, its default, its check and its description.

The command line, the Python calls' signatures, the study file and the record are made from these.
"""

import dataclasses
import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from typing import Any, Literal, TypeVar, dataclass_transform

from syntaxlens.core.errors import SyntaxLensError, listing, suggestion

Names = str | Sequence[str] | None
Kind = Literal[
    "switch",
    "integer",
    "count",  # an integer that may be typed as 500k or 27M
    "number",
    "choice",
    "text",
    "column",
    "file",
    "file or column",
    "model",
    "output",
]
_USUAL_FLAGS = {"models": ("--model", "-m"), "out": ("--out", "-o")}
_Group = TypeVar("_Group", bound="Options")


@dataclass(frozen=True)
class Option:
    """All that a front end needs to know of one option."""

    kind: Kind
    about: str
    many: Literal["", "repeated", "commas", "pairs", "groups"] = ""
    """How several values are typed. Pairs are repeated as A=B, and may be a dict in Python.
    Groups are repeated, each with commas."""
    choices: Collection[str] = ()
    bounds: tuple[float, ...] = ()
    """The least value and, if there is one, the greatest."""
    scope: Literal["results", "machine", "call"] = "results"
    """A record repeats what bears on the results. A study file can also set up the machine."""
    holds: str = ""
    """What is written to an output: the `folder`, the `figure`, or the table of this name."""
    flags: tuple[str, ...] = ()
    """On the command line, if it is not simply --name."""
    needs_flag: bool = False
    """The command line requires it, though Python does not."""
    panel: str = ""
    """The heading that it stands under. Default: its class's `PANEL`."""
    name: str = ""
    default: Any = field(default_factory=lambda: MISSING)
    is_positional: bool = False

    @property
    def help(self) -> str:
        """Its description, with the values that it can take."""
        if self.choices:
            return f"{self.about} {'Some' if self.many else 'One'} of: {', '.join(self.choices)}."
        return f"{self.about} As in 500k or 27M." if self.kind == "count" else self.about

    @property
    def typed_flags(self) -> tuple[str, ...]:
        """Empty for an argument, which is typed without a flag."""
        if flags := self.flags or _USUAL_FLAGS.get(self.name):
            return flags
        if self.is_positional:
            return ()
        if self.kind == "switch" and self.default is not False:
            return (f"{flag(self.name)}/{flag('no_' + self.name)}",)
        return (flag(self.name),)

    def checked(self, value: Any) -> Any:
        """The value as the code takes it, or an error that names the option."""
        if value is None and self.default is None:
            return None
        if isinstance(value, Iterator) and self.kind != "file":  # it is read more than once
            value = list(value)
        if self.kind in ("integer", "count", "number") and not self.many:
            value = plain_number(self.name, value, float if self.kind == "number" else int)
        if self.bounds:
            require_range(flag(self.name), value, *self.bounds)
        if self.choices:
            name = f"The {self.name}" if self.is_positional else flag(self.name)
            for chosen in as_list(value, commas=self.many == "commas") if self.many else [value]:
                require_choice(name, chosen, self.choices)
        return value


def option(kind: Kind, default: Any, about: str, **facts: Any) -> Any:
    """Declare a field of an `Options` class. The `facts` are further fields of `Option`."""
    if kind == "output":
        facts["scope"] = "call"
    return field(default=default, metadata={"option": Option(kind, about, **facts)})


def required(kind: Kind, about: str, **facts: Any) -> Any:
    """Like `option`, with no default."""
    return option(kind, MISSING, about, **facts)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(required,))
class Options:
    """A subclass is a frozen dataclass of `option` fields, and may set a `PANEL`."""

    def __init_subclass__(cls, *, kw_only: bool = True) -> None:
        dataclass(frozen=True, kw_only=kw_only)(cls)

    def __post_init__(self) -> None:
        for name, declared in options_of(type(self)).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def part(self, group: type[_Group]) -> _Group:
        """Just the options of one of its base classes, for code that hashes or sends them."""
        return group(**{name: getattr(self, name) for name in options_of(group)})


def options_of(group: Any) -> dict[str, Option]:
    """By name: the arguments first, then the class's own options, then those of each base."""
    declared = {entry.name: entry for entry in fields(group)}
    found: dict[str, Option] = {}
    for home in group.__mro__:
        for name in inspect.get_annotations(home):
            if name in declared and name not in found:
                facts = declared[name].metadata["option"]
                found[name] = dataclasses.replace(
                    facts,
                    name=name,
                    default=declared[name].default,
                    is_positional=not declared[name].kw_only,
                    panel=facts.panel or vars(home).get("PANEL", ""),
                )
    return dict(sorted(found.items(), key=lambda entry: not entry[1].is_positional))


def as_list(names: Names, *, commas: bool = False) -> list[str]:
    """One name, several, or none, as a list. `commas` also splits a single text at them."""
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


def plain_number(name: str, value: Any, kind: type) -> Any:
    """Make a value exactly an `int` or a `float`.

    Seeds and settings are hashed and stored as text, where `1.0` or NumPy's 1 would not be `1`.
    """
    if not isinstance(value, Real) or (kind is int and value % 1):
        wanted = "a whole number" if kind is int else "a number"
        raise SyntaxLensError(f"{name} cannot be {value!r}. Give {wanted}.")
    return kind(value)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
