"""The options for per-word predictors, and for variants of surprisal."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, cast

from syntaxlens.core import (
    Names,
    Options,
    PathLike,
    SyntaxLensError,
    as_list,
    option,
    require_choice,
)

PANEL = "Predictors"
_MOST_VARIANTS = 40


class Trees(Options):
    """For the memory costs."""

    PANEL = PANEL

    trees: PathLike | None = option("file", None, "The sentences' dependency trees, as CoNLL-U.")
    parser: str | None = option("text", None, "A model of spaCy, for sentences with no tree.")


class Variant(NamedTuple):
    context_words: int | None = None
    has_start: bool = True
    temperature: float = 1.0

    def in_words(self) -> str:
        words = (
            "the last word" if self.context_words == 1 else f"the last {self.context_words} words"
        )
        parts = [
            f"temperature {self.temperature:g}" if self.temperature != 1 else "",
            words if self.context_words else "",
            "" if self.has_start else "no start token",
        ]
        return ", ".join(filter(None, parts))


class Variants(Options):
    """Each combination of these makes a further model of each transformer."""

    PANEL = PANEL

    temperature: float | str | Sequence[float] | None = option(
        "text", None, "Divide a transformer's logits by these, as in 1,2.5.", many="commas"
    )
    context_words: int | str | Sequence[int | str] | None = option(
        "text", None, "Let it see only so many earlier words, as in all,2.", many="commas"
    )
    start_token: Names = option(
        "text", None, "Whether a start token precedes the text: yes, no or yes,no.", many="commas"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.variants()

    def variants(self) -> list[Variant]:
        temperatures = [_number("--temperature", typed, float) for typed in _each(self.temperature)]
        contexts = [
            None if typed == "all" else _number("--context-words", typed, int)
            for typed in _each(self.context_words)
        ]
        starts = [
            {"True": "yes", "False": "no"}.get(typed, typed) for typed in _each(self.start_token)
        ]
        for typed in starts:
            require_choice("--start-token", typed, ("yes", "no"))
        every = product(
            contexts or [None],
            [typed == "yes" for typed in starts or ["yes"]],
            temperatures or [1.0],
        )
        found = [Variant(*each) for each in dict.fromkeys(every)]  # type: ignore[arg-type]
        if len(found) > _MOST_VARIANTS:
            raise SyntaxLensError(
                f"That makes {len(found)} variants, and the limit is {_MOST_VARIANTS}. Ask for "
                "fewer."
            )
        return found


def _each(typed: object) -> list[str]:
    return as_list(cast(Names, typed), commas=True)


def _number(name: str, typed: str, kind: type) -> float:
    try:
        value = kind(typed)
    except ValueError:
        value = 0
    if not 0.01 <= value <= 1e6:
        wanted = "whole numbers from 1, or all" if kind is int else "numbers above 0, such as 2.5"
        raise SyntaxLensError(f"{name} cannot be {typed!r}. Give {wanted}.")
    return value
