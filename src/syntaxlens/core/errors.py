"""The one exception that a user's mistake raises."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class SyntaxLensError(ValueError):
    """Something the user can put right. The message gives the place, the cause and the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names, and count the rest."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def excerpt(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def suggestion(typed: str, known: Collection[str]) -> str:
    close = get_close_matches(typed, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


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


class SentenceError(SyntaxLensError):
    """A model cannot take one sentence. The caller knows which row that is, and adds it."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index, self.cause = index, cause

    def __str__(self) -> str:
        return f"Sentence {self.index + 1}: {self.cause}"
