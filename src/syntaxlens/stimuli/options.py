"""Which columns of a table play which role."""

from collections.abc import Mapping
from dataclasses import dataclass

from syntaxlens.core import Names, Options, PathLike, option

WideColumns = Names | Mapping[str, str]


@dataclass(frozen=True)
class Columns(Options):
    """For stimuli.

    Attributes:
        text: The sentence column. Several are joined, as regions.
        label: The condition column. Several are crossed.
        group: The item column. Statistics treat an item as one unit.
        conditions: Keep only these, as in A,B.
        wide: COL or COL=LABEL, for each column that is a condition.
        cycle: Labels for each item's rows in order, as in A,B.
    """

    PANEL = "Columns"

    text: Names = option(None, typed=list[str])
    label: Names = option(None, typed=list[str])
    group: str | None = None
    conditions: Names = option(None, typed=str)
    wide: WideColumns = option(None, typed=list[str])
    cycle: Names = option(None, typed=str)


@dataclass(frozen=True)
class Target(Options):
    """A critical word to align sentences on.

    Attributes:
        target: The column with the critical word's position.
        target_base: What the first word's position is: 1, or 0.
        spillover: How many words after it to include.
    """

    PANEL = "Critical word"

    target: Names = option(None, typed=list[str])
    target_base: int = option(1, bounds=(0, 1))
    spillover: int = option(0, bounds=(0, 100))


@dataclass(frozen=True)
class TrialColumns(Options):
    """For reading times.

    Attributes:
        word: The word column.
        time: The column of times, in ms.
        group: The column that names the text.
        position: The column with the word's place in its text.
        frequency: A column, or a file of words and counts. Default: wordfreq.
        language: The language code for wordfreq.
    """

    PANEL = "Columns"

    word: str | None = None
    time: str | None = None
    group: str | None = None
    position: str | None = None
    frequency: PathLike | None = option(None, typed=str)
    language: str = "en"
