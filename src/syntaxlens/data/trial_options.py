"""How the files of what people did are read, and which of their trials count."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from syntaxlens.core import Names, Options, SyntaxLensError, as_list, option
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Carrying, Conditions, TableSource, WideColumns, WordFrequencies
from syntaxlens.data.privacy import without_id

PLATFORMS = ("ibex", "pcibex", "linger", "jspsych", "gorilla", "qualtrics", "eyelink", "table")
TASKS = ("reading", "maze", "responses")
_AVERAGE = "Average over people. Intervals then allow for the items only."


class RawFiles(Options):
    """For the files that an experiment's platform wrote."""

    PANEL = "Raw files"

    format: str | None = option(
        "choice", None, "The platform. Default: found from the file.", choices=PLATFORMS
    )
    stimuli: TableSource | None = option(
        "file", None, "A table of the items, with sentences or conditions that the log lacks."
    )
    task: str | None = option("choice", None, "Which to read, if there are several.", choices=TASKS)
    response: str | None = option("column", None, "The answer: a column, or a PCIbex element.")
    correct: str | None = option("column", None, "The column that says if an answer was right.")
    expected: Names | Mapping[str, str] = option(
        "column", None, "The column of right answers or, for a check, COL=ANSWER.", many="pairs"
    )
    answers: Names | Mapping[str, str] = option(
        "text", None, "OLD=NEW, to recode an answer, as in F=yes or Good=7.", many="pairs"
    )
    questions: Names = option(
        "text", None, "Qualtrics' columns of trials, as in Q4:Q51 or *_Q17.", many="repeated"
    )
    practice: Names = option(
        "text", None, "The label of practice trials, or none. Default: prac….", many="repeated"
    )


class LogColumns(Options):
    """For what people did, a row for each word or trial."""

    PANEL = "Columns"

    word: str | None = option("column", None, "The word column.")
    time: str | None = option("column", None, "The column of times.")
    time_unit: str = option(
        "choice",
        "auto",
        "What the times are in; ln and log10 are of ms.",
        choices=("auto", "ms", "s", "ln", "log10"),
    )
    group: Names = option("column", None, "The item. Several columns are joined.", many="repeated")
    position: str | None = option("column", None, "The word's place in its text.")
    participant: str | None = option("column", None, "The person, where each row is one trial.")
    sentence: str | None = option("column", None, "The whole text, as it was shown.")
    label: Names = option("column", None, "The condition. Several are crossed.", many="repeated")
    region: str | None = option("column", None, "The column that names each word's region.")


class Outcomes(Options):
    """What was measured."""

    PANEL = "Columns"

    outcome: Names = option(
        "column", None, "A time, an amplitude or a yes-or-no column to analyse.", many="repeated"
    )
    unit: Names | Mapping[str, str] = option(
        "text", None, "The outcome's unit, such as ms or µV; or COL=UNIT.", many="pairs"
    )


class TrialColumns(LogColumns, Outcomes, Conditions, WordFrequencies):
    """For reading times."""

    PANEL = "Columns"

    average: bool = option("switch", False, _AVERAGE)


class Bounds(Options):
    """Which times or ratings are analysed."""

    PANEL = "Exclusions"

    range: str | Sequence[float] | None = option(
        "text", None, "Keep values within these bounds, as in 200,5000 or 1,7.", many="commas"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.bounds()

    def bounds(self) -> tuple[float, float]:
        if self.range is None:
            return -math.inf, math.inf
        with suppress(ValueError):
            low, high = map(float, as_list(cast(Names, self.range), commas=True))
            if low < high:
                return low, high
        raise SyntaxLensError(
            f"--range cannot be {self.range!r}. Give the lowest and the highest value to keep, as "
            "in 200,5000 or 1,7."
        )


class Exclusions(Bounds):
    """Which trials are analysed. The words of the others remain as context."""

    PANEL = Bounds.PANEL

    keep: Names | Mapping[str, str] = option(
        "column", None, "COL=VALUE, to keep such rows. A column can have several.", many="pairs"
    )
    min_accuracy: float | None = option(
        "number", None, "Leave out people with a lower share of right answers.", bounds=(0, 1)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        typed = self.kept_values()
        coded = {name: list(map(without_id, values)) for name, values in typed.items()}
        if coded != typed:  # the options are recorded with the results
            entries = [f"{name}={value}" for name, values in coded.items() for value in values]
            object.__setattr__(self, "keep", entries)

    def kept_values(self) -> dict[str, list[str]]:
        """For each column that --keep names, the values to keep."""
        if isinstance(self.keep, Mapping):
            return {name: as_list(values) for name, values in self.keep.items()}
        kept: dict[str, list[str]] = {}
        for entry in as_list(self.keep):
            name, equals, value = entry.partition("=")
            if not (name and equals):
                raise SyntaxLensError(f"--keep cannot be {entry!r}. Give it as in correct=yes.")
            kept.setdefault(name.strip(), []).append(value.strip())
        return kept


class TrialOptions(TrialColumns, Carrying, RawFiles, Exclusions, TableOptions):
    """How what people did is read, whatever is then done with it."""


class RatingColumns(Conditions, WordFrequencies, RawFiles, Exclusions):
    """For ratings."""

    PANEL = "Columns"

    rating: Names = option(
        "column", None, "The ratings; with --wide, one for each of its columns.", many="repeated"
    )
    text: Names = option("column", None, "The sentence column.", many="repeated")
    wide: WideColumns = option("column", None, "Each column of sentences in a row.", many="pairs")
    against: str | None = option(
        "column", None, "A second sentence. The rating is then the preference for the first."
    )
    context: str | None = option("column", None, "The text that was shown before the sentence.")
    label: Names = option("column", None, "The condition. Several are crossed.", many="repeated")
    group: str | None = option("column", None, "The item. Statistics treat an item as one unit.")
    participant: str | None = option("column", None, "The rater, where each row is one rating.")
    average: bool = option("switch", False, _AVERAGE)
