"""Reading and checking the values of options."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Real
from typing import Any, ParamSpec, TypeVar

from syntaxlens.core.errors import SyntaxLensError, listing, suggestion

Names = str | Sequence[str] | None
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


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


def plain_numbers(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Turn arguments annotated `int` or `float` into exactly that.

    Seeds and settings are hashed and stored as text, where `1.0` or NumPy's 1 would not be `1`.
    """
    signature = inspect.signature(function)

    @functools.wraps(function, updated=())
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            annotation = signature.parameters[name].annotation
            for kind in (int, float):
                if annotation is kind or (annotation == kind | None and value is not None):
                    bound.arguments[name] = plain_number(name, value, kind)
        return function(*bound.args, **bound.kwargs)

    return call


def plain_number(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, Real) or (kind is int and value % 1):
        wanted = "a whole number" if kind is int else "a number"
        raise SyntaxLensError(f"{name} cannot be {value!r}. Give {wanted}.")
    return kind(value)
