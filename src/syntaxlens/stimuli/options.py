"""Which columns of a table play which role."""

from collections.abc import Mapping
from dataclasses import dataclass

from syntaxlens.core.files import PathLike
from syntaxlens.core.options import Names, Options, option

WideColumns = Names | Mapping[str, str]


@dataclass(frozen=True)
class Columns(Options):
    PANEL = "Columns"

    text: Names = option(
        None, "The sentence column. Several are joined, as regions.", typed=list[str]
    )
    label: Names = option(None, "The condition column. Several are crossed.", typed=list[str])
    group: str | None = option(None, "The item column. Statistics treat an item as one unit.")
    conditions: Names = option(None, "Keep only these, as in A,B.", typed=str)
    wide: WideColumns = option(
        None, "COL or COL=LABEL, for each column that is a condition.", typed=list[str]
    )
    cycle: Names = option(None, "Labels for each item's rows in order, as in A,B.", typed=str)


@dataclass(frozen=True)
class Target(Options):
    PANEL = "Condition effects"

    target: Names = option(
        None, "The column with the critical word's position, from 1.", typed=list[str]
    )
    spillover: int = option(0, "How many words after it to include.", bounds=(0, 100))


@dataclass(frozen=True)
class TrialColumns(Options):
    PANEL = "Columns"

    word: str | None = option(None, "The word column.")
    time: str | None = option(None, "The column of times, in ms.")
    group: str | None = option(None, "The column that names the text.")
    position: str | None = option(None, "The column with the word's place in its text.")
    frequency: PathLike | None = option(
        None, "A column, or a file of words and counts. Default: wordfreq.", typed=str
    )
    language: str = option("en", "The language code for wordfreq.")
