"""Which columns of a table play which role."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Union

from syntaxlens.core import Names, Options, PathLike, SyntaxLensError, as_list, option

if TYPE_CHECKING:
    import pandas as pd

TableSource = Union[PathLike, "pd.DataFrame"]
TableSources = TableSource | Sequence[PathLike]
StimulusSource = TableSource | Sequence[str]
UNITS = ("word", "region", "sentence")
FREQUENCY_SCALES = ("count", "per-million", "proportion", "zipf", "log10", "log2", "ln")
Groups = Names | Sequence[Sequence[str]]
WideColumns = Names | Mapping[str, str]


def pairs_in(typed: Names | Mapping[str, str]) -> list[tuple[str, str]]:
    """Each A=B of an option. An entry with no `=` is an A with an empty B."""
    if isinstance(typed, Mapping):
        return [(str(name), str(value)) for name, value in typed.items()]
    parts = (entry.partition("=") for entry in as_list(typed))
    return [(name.strip(), value.strip()) for name, _, value in parts]


def groups_in(typed: Groups, known: Collection[str] = ()) -> list[list[str]]:
    """Each A,B of an option. A plain list of names is one group, as is one of `known` names."""
    if typed is None or isinstance(typed, str):
        return [as_list(typed, commas=True)] if typed else []
    entries = list(typed)
    groups = [as_list(entry, commas=True) for entry in entries]
    are_names = all(isinstance(entry, str) and entry in known for entry in entries)
    if are_names or all(len(group) == 1 for group in groups):
        return [[name for entry in entries for name in as_list(entry)]]
    return groups


class Conditions(Options):
    """For any analysis that has conditions."""

    PANEL = "Columns"

    conditions: Groups = option(
        "text",
        None,
        "Keep these. A,B plans the contrast B less A; repeat it for more.",
        many="groups",
    )
    factors: Names = option(
        "text", None, "Split labels such as NPS_AMB into these factors, as in A,B.", many="commas"
    )
    rename: Names | Mapping[str, str] = option(
        "text", None, "OLD=NEW for a condition or a level, as in 1=active.", many="pairs"
    )


class Columns(Conditions):
    """For stimuli."""

    PANEL = "Columns"

    text: Names = option(
        "column", None, "The sentence column. Several are joined, as regions.", many="repeated"
    )
    label: Names = option("column", None, "The condition. Several are crossed.", many="repeated")
    group: str | None = option("column", None, "The item. Statistics treat an item as one unit.")
    wide: WideColumns = option(
        "column", None, "COL or COL=LABEL, for each column that is a condition.", many="pairs"
    )
    cycle: Names = option("text", None, "Labels for an item's rows, as in A,B.", many="commas")
    word_rows: str = option(
        "choice",
        "auto",
        "With a word in each row: join an item's rows into a sentence, or keep them apart.",
        choices=("auto", "join", "apart"),
    )


class Carrying(Options):
    """For results that copy columns of the input. People share results, so they hold few."""

    PANEL = Columns.PANEL

    carry: Names = option(
        "column", None, "An unused column to copy into the saved results, or all.", many="repeated"
    )


class Target(Options):
    """A critical word to align sentences on."""

    PANEL = "Critical word"

    target: Names = option("column", None, "The critical word's position.", many="repeated")
    target_base: int = option("integer", 1, "The first word's position: 1, or 0.", bounds=(0, 1))
    spillover: int = option("integer", 0, "How many words after it to include.", bounds=(0, 100))
    targets_differ: bool = option(
        "switch", False, "An item's targets are meant to lie at different points of its sentences."
    )


class Sampling(Options):
    """For a quick look at a large set."""

    every: int = option("integer", 1, "Use every n-th item, from the first.", bounds=(1,))


class WordFrequencies(Options):
    """Where word frequencies come from."""

    PANEL = "Word frequencies"

    language: str | None = option(
        "text", None, "The code of wordfreq's list, such as de. Default: found from the text."
    )
    frequency: PathLike | None = option(
        "file or column", None, "Your own words and counts or, in reading-times, a column."
    )
    frequency_scale: str | None = option(
        "choice", None, "What those numbers are, if it is not plain.", choices=FREQUENCY_SCALES
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frequency_scale and self.frequency is None:
            raise SyntaxLensError("--frequency-scale describes --frequency. Give both, or neither.")
