"""What each platform's reader gives, and what it is told."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core import (
    Names,
    Options,
    SyntaxLensError,
    as_list,
    collecting_notes,
    limits,
    option,
    warn,
)
from syntaxlens.core.options import options_of
from syntaxlens.data.formats import decoding
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.options import pairs_in
from syntaxlens.data.stimuli import distinct_names
from syntaxlens.data.table import Table, as_text, name_key
from syntaxlens.data.trial_options import LogColumns, RawFiles

Source = Path | Table
"""A text file, or a table that had to be read before its platform could be told."""
OTHER_EVENTS = "other events, such as instructions"
_SAMPLE = 200_000
QUESTIONNAIRE = "answers to a questionnaire"


class Named(RawFiles, LogColumns, TableOptions):
    """All that the user said about the files."""

    columns: Names = option("column", None, "Those that any option names.", many="repeated")

    texts: Names = option("column", None, "More usual names for the text.", many="repeated")

    @classmethod
    def of(cls, request: Options, **changed: Any) -> "Named":
        """From a command's options, of which it may lack some."""
        declared = options_of(type(request))
        given = {name: getattr(request, name) for name in declared.keys() & options_of(cls).keys()}
        of_columns = (name for name in declared if "column" in declared[name].kind)
        given["columns"] = [
            name
            for key in of_columns
            for typed, _ in pairs_in(getattr(request, key))
            for name in as_list(typed, commas=declared[key].many == "commas")
        ]
        given["region"] = None if given.get("region") == "none" else given.get("region")
        return cls(**given | changed)

    def mentions(self, column: str) -> bool:
        return name_key(column) in map(name_key, as_list(self.columns))


@dataclass
class Log:
    """One file's events, in order. Each event's line in the file is its index in both frames."""

    source: str
    rows: pd.DataFrame
    """What the platform itself says: any columns of the tidy table, and any of these.

    `submission` tells sittings apart, `sender` those of one person, and `finished` the whole ones.
    `apart` says why an event is no trial. An event that `is_answer` counts even if it is empty,
    and so does a word that `is_blank`, such as Ibex shows for a space at the end of a sentence.
    """
    own: pd.DataFrame
    """The experimenter's columns, and any others that an option names."""
    usual: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For the roles that `rows` lacks, names that this platform's users often give their column."""
    hidden: Sequence[str] = ()
    """Those of `own` that can play a role, but are not copied to the tidy table."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the file's rows have none in `rows`, for each reason."""
    has_every_word: bool = True


def start_of(path: Path, named: Named) -> str:
    """Enough of a text file to tell what wrote it. It is empty if the file cannot be read."""
    with suppress(SyntaxLensError), collecting_notes(silently=True):
        return next(decoding.text_blocks(path, named.encoding))[:_SAMPLE]
    return ""


def table_of(source: Source | pd.DataFrame, named: Named, *expected: str) -> Table:
    """A platform's file that is an ordinary table."""
    return read_table(source, named.part(TableOptions), expected=expected, size=limits.TRIALS)


def named_columns(table: Table, is_wanted: Callable[[str], object]) -> pd.DataFrame:
    wanted = [at for at, name in enumerate(table.header) if name and is_wanted(name)]
    for row, column, cause in table.lost:
        if column in wanted:
            warn(f"{table.place(row)}, column {table.name(column)!r}: {cause}")
            break
    return table.frame[wanted].set_axis(distinct_names(map(table.name, wanted)), axis=1)


def cells_in(table: Table, *names: str) -> pd.Series:
    """Of the first of these columns that is there. All are empty if none is."""
    name = next((name for name in names if table.find(name) is not None), None)
    empty = pd.Series("", table.frame.index)
    return as_text(empty if name is None else table.cells(table.column("a header", name)))


def as_table(source: str, frame: pd.DataFrame, **facts: Any) -> Table:
    """Named columns of text as a `Table`, which can find columns and check numbers."""
    return Table(source, list(frame), frame.set_axis(range(frame.shape[1]), axis=1), **facts)


def either(first: pd.Series, second: pd.Series) -> pd.Series:
    """The first column's cells, and the second's where those are empty."""
    is_empty = (first == "").to_numpy()
    if not is_empty.any() or is_empty.all():
        return as_text(second if is_empty.any() else first)
    cells = np.where(is_empty, second.to_numpy(object), first.to_numpy(object))
    return as_text(pd.Series(cells, first.index, object))


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One under another. `item_id` in one and `itemID` in the next are the same column."""
    spellings: dict[str, str] = {}

    def respelled(frame: pd.DataFrame) -> pd.DataFrame:
        known = {name: spellings.setdefault(name_key(name), name) for name in frame}
        return frame.rename(columns={old: new for old, new in known.items() if new not in frame})

    whole = pd.concat(map(respelled, frames))
    return whole.assign(
        **{name: as_text(cells) for name, cells in whole.items() if cells.dtype.kind not in "fib"}
    )


def starts_of(*keys: pd.Series) -> pd.Series:
    """Whether each row starts a run of rows that agree in all the keys."""
    codes = np.column_stack([pd.factorize(key)[0] for key in keys])
    return pd.Series(np.diff(codes, axis=0, prepend=-2).any(axis=1), keys[0].index)


def word_positions(table: Table, numbers: pd.Series, trials: pd.Series, first: int) -> pd.Series:
    """From 1 in each trial, for a platform that logs every word and numbers them from `first`."""
    steps = numbers.groupby(trials).diff()
    if (is_wrong := (steps != 1) & (numbers != first)).any():
        raise SyntaxLensError(
            f"{table.place(is_wrong.idxmax())}: word {numbers[is_wrong].iloc[0]:g} does not follow "
            "on from the row before, so rows were removed or sorted. Use the original file."
        )
    return numbers.groupby(trials).cumcount() + 1


def without_underscores(word: str) -> str:
    """Underscores keep the words of a phrase together. On their own they are a blank."""
    return " ".join(word.replace("_", " ").split()) or word


def numbered_lines(path: Path, named: Named) -> Iterator[tuple[int, str]]:
    """The filled lines of a log, which is held to the limit as it streams by."""
    lines = decoding.text_lines(path, named.encoding, ends_in_a_break=True)
    for number, line in enumerate(lines, 1):
        if number > limits.LINES_OF_A_LOG:
            raise SyntaxLensError(
                f"{path} has over {limits.LINES_OF_A_LOG:,} lines, which is the limit. Split it."
            )
        if line := line.strip():
            yield number, line
