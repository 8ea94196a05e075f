"""Reading and checking the values of options."""

from collections.abc import Collection, Sequence

from syntaxlens.core.errors import SyntaxLensError, listing, suggestion

Names = str | Sequence[str] | None


def as_list(names: Names, *, commas: bool = False) -> list[str]:
    listed = [] if names is None else [names] if isinstance(names, str | int) else list(names)
    if commas and isinstance(names, str):
        listed = [name for name in names.split(",") if name.strip()]
    return [str(name).strip() for name in listed]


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
