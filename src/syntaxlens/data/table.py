"""The table that every reader gives. Cells are text: none becomes a number, a date or a gap."""

import datetime
import json
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import (
    Names,
    SyntaxLensError,
    as_list,
    counted,
    excerpt,
    limits,
    listing,
    note,
    suggestion,
    warn,
)
from syntaxlens.core.files import digest, sha256_of
from syntaxlens.core.limits import TableSize
from syntaxlens.data.privacy import codes_for
from syntaxlens.language.normalising import normalise, tidy

NumberedRow = tuple[int, list[str]]
Column = int | str
"""A column's place in the header, or the role that it plays."""
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-")
"""What stands for a missing number, in lower case."""
_TRUTHS = {
    **dict.fromkeys(("1", "true", "yes", "correct"), 1.0),
    **dict.fromkeys(("0", "false", "no", "incorrect", "wrong"), 0.0),
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_CELLS_REMEMBERED = 2**17
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def name_key(name: str) -> str:
    """Column names match whatever their case, spacing and separators."""
    return re.sub(r"[\s_.\-]+", "", normalise(name).casefold())


def identifier(cell: str) -> str:
    """Items `1.0`, `1.00E+00` and `１` are item `1`."""
    cell = normalise(cell).translate(_NARROW)
    if re.fullmatch(r"\d\.\d+[eE]\+\d\d", cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", cell)


def column_letter(index: int) -> str:
    return (column_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _categorical(cells: Sequence[str] | np.ndarray | pd.Series) -> pd.Categorical:
    """Each distinct cell is held once, in order of appearance, and whatever is mapped runs once."""
    codes, distinct = pd.factorize(cells if hasattr(cells, "cat") else np.asarray(cells, object))
    return pd.Categorical.from_codes(codes, np.asarray(distinct, object))


def as_text(cells: pd.Series, change: Callable[[Any], str] | None = None) -> pd.Series:
    """Any column as a table holds it, with each distinct value passed through `change`.

    A gap becomes the empty cell, which can always be assigned.
    """
    codes, distinct = pd.factorize(cells)
    texts = [*map(change or cell_text, distinct.tolist()), ""]
    numbers, names = pd.factorize(np.array(texts, object))
    return pd.Series(pd.Categorical.from_codes(numbers[codes], names), cells.index)


def joined_cells(columns: Sequence[pd.Series], separator: str) -> pd.Series:
    """Each row's filled cells, one after another."""
    frame = pd.DataFrame({at: cells.array for at, cells in enumerate(columns)}, columns[0].index)
    kinds = frame.groupby(list(frame), observed=True, sort=False).ngroup()
    texts = [separator.join(filter(None, row)) for row in frame[~kinds.duplicated()].to_numpy()]
    return as_text(kinds, texts.__getitem__)


class LostCell(NamedTuple):
    """A cell whose value the file does not hold. That matters only if its column is used."""

    row: int
    column: int
    cause: str


@dataclass(frozen=True, eq=False)
class Table:
    """A row is known by its number in the file, and a column by its place or its role."""

    source: str
    header: list[str]
    frame: pd.DataFrame
    """Categorical text. Columns are numbered, since their names may be empty or repeated."""
    path: Path | None = None
    roles: Mapping[str, list[int]] = field(default_factory=dict)
    lost: Sequence[LostCell] = ()
    origins: pd.DataFrame | None = None
    """Where rows were gathered or rearranged: each one's `file`, and its `line` there."""
    row_noun: str = "row"
    checksum: str = ""
    """Of those files."""

    @classmethod
    def of(
        cls,
        source: str,
        header: list[str],
        rows: Iterable[NumberedRow],
        size: TableSize = limits.TABLE,
    ) -> "Table":
        """From rows of clean cells, as `filled_rows` gives them. Short rows are padded."""
        width = len(header)
        numbers = array("q")
        cells: list[str] = []  # one flat list takes a third of the memory of a list for each row
        for number, row in rows:
            if any(row[width:]):
                raise SyntaxLensError(
                    f"{source}, row {number}: {len(row)} cells, but the header has {width}. Put "
                    "quotes around a cell that holds the separator, or add the missing header."
                )
            numbers.append(number)
            cells += row[:width] + [""] * (width - len(row))
            if len(numbers) > size.rows or len(cells) > size.cells:
                raise size.refusal(source)
        if not numbers:
            raise SyntaxLensError(
                f"{source} has no rows of data. Check that it is the one you meant."
            )
        columns = {at: _categorical(cells[at::width]) for at in range(width)}
        return cls(source, header, pd.DataFrame(columns, np.array(numbers)))

    @classmethod
    def of_cells(cls, source: str, header: list[str], cells: pd.DataFrame) -> "Table":
        """From numbered columns of clean cells."""
        columns = {at: _categorical(column) for at, column in cells.items()}
        return cls(source, header, pd.DataFrame(columns, cells.index.to_numpy()))

    def __len__(self) -> int:
        return len(self.frame)

    def describe(self) -> dict[str, object]:
        """What was read, for the record of a run."""
        checksum = self.checksum or (
            sha256_of(self.path) if self.path else digest(self.header, self.to_lists())
        )
        return {"source": self.source, "sha256": checksum}

    def place(self, row: int) -> str:
        file, line = (self.source, row) if self.origins is None else self.origins.loc[row]
        return f"{file}, {self.row_noun} {line}"

    def name(self, column: Column) -> str:
        at = self._at(column)
        return self.header[at] or f"column_{column_letter(at)}"

    def _at(self, column: Column) -> int:
        return self.roles[column][0] if isinstance(column, str) else column

    def columns(self, *roles: str) -> list[int]:
        """All the columns that play these roles."""
        return [column for role in roles for column in self.roles.get(role, [])]

    def with_role(self, role: str, columns: list[int]) -> "Table":
        self._require_intact(columns)
        return replace(self, roles={**self.roles, role: columns}) if columns else self

    def _require_intact(self, columns: list[int]) -> None:
        for row, column, cause in self.lost:
            if column in columns and row in self.frame.index:
                raise SyntaxLensError(f"{self.source}, cell {column_letter(column)}{row}: {cause}")

    def find(self, name: str) -> int | None:
        """The column of this name, whatever its case and spacing."""
        key = name_key(name)
        matches = [at for at, found in enumerate(self.header) if key and name_key(found) == key]
        exact = [at for at in matches if self.header[at] == name]
        if len(matches) > 1 and len(exact) != 1:
            raise SyntaxLensError(
                f"{self.source}: columns {' and '.join(map(column_letter, matches))} are both "
                f"named {name!r}. Rename one, or name the one you mean by its letter."
            )
        return (exact or matches)[0] if matches else None

    def column(self, option: str, name: str) -> int:
        """The column that the user named with `option`, by its name or its letter."""
        if (found := self.find(name)) is None:
            letters = list(map(column_letter, range(len(self.header))))
            if name.upper() not in letters:
                raise self.lacks(name, option)
            found = letters.index(name.upper())
        self._require_intact([found])
        return found

    def lacks(self, name: str, option: str) -> SyntaxLensError:
        names = list(filter(None, self.header)) or list(map(column_letter, self.frame))
        return SyntaxLensError(
            f"{self.source} has no column {name!r}. Its columns are {listing(names, 20)}. Give "
            f"the right name or letter with {option}.{suggestion(name, names)}"
        )

    def cells(self, column: Column) -> pd.Series:
        return self.frame[self._at(column)].rename(None)

    def identifiers(self, column: Column) -> pd.Series:
        """The cells as names of items, conditions or people, each in one form."""
        return self.without_ids(column).map(identifier).astype("category")

    def without_ids(self, column: Column) -> pd.Series:
        """The cells as results may show them: with a code in place of each platform's id."""
        cells = self.cells(column)
        codes = codes_for(cells.cat.categories.tolist())
        return cells.map(lambda cell: codes.get(cell, cell)).astype("category") if codes else cells

    def carried(self, used: Iterable[int], asked: Names) -> list[int]:
        """The columns that results hold: those `used`, and those that --carry names."""
        names = as_list(asked)
        kept = {*used, *(self.column("--carry", name) for name in names if name != "all")}
        return list(self.frame) if "all" in names else sorted(kept)

    def to_lists(self, columns: Sequence[int] | None = None) -> list[list[str]]:
        """Each row's cells, in these columns or in all."""
        return (self.frame if columns is None else self.frame[columns]).to_numpy(object).tolist()

    def numbers(
        self,
        column: Column,
        rows: Sequence[int] | None = None,
        *,
        required: bool = False,
        gaps: Sequence[str] = (),
    ) -> pd.Series:
        """With NaN for a gap. `1,234`, or `1.234` beside `987`, is refused as unclear."""
        cells = self.cells(column) if rows is None else self.cells(column).loc[rows]
        first_rows = {
            cell: row
            for row, cell in cells.drop_duplicates().items()
            if required or cell.lower() not in (*MISSING, *gaps)
        }
        commas = [cell for cell in first_rows if "," in cell]
        unclear = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        if commas and (unclear or any("." in cell for cell in first_rows)):
            raise SyntaxLensError(
                f"{self.place(first_rows[commas[0]])}: the comma in {commas[0]!r} could mark "
                f"decimals or thousands. Write {self.name(column)!r} with decimal points and no "
                "thousands separators."
            )
        values = {cell: _number(cell) for cell in first_rows}
        if broken := [cell for cell, value in values.items() if not math.isfinite(value)]:
            raise SyntaxLensError(
                f"{self.place(first_rows[broken[0]])}: {self.name(column)!r} holds {broken[0]!r}, "
                "which is not a plain number. Write it without units or thousands separators, or "
                "remove the row."
            )
        if dotted := _with_points_for_thousands(values):
            raise SyntaxLensError(
                f"{self.place(first_rows[dotted])}: the point in {dotted!r} seems to mark "
                f"thousands, since other values are in the hundreds. Write {self.name(column)!r} "
                "without thousands separators or, if those are decimals, with a fourth decimal."
            )
        return cells.map(values).astype(float)

    def truths(self, column: Column, rows: Sequence[int] | None = None) -> pd.Series:
        """1 for yes, true or right, 0 for the opposite, and NaN for a gap."""
        cells = self.cells(column) if rows is None else self.cells(column).loc[rows]
        first_rows = cells.drop_duplicates()
        for row, cell in first_rows.items():
            if not is_truth(cell):
                raise SyntaxLensError(
                    f"{self.place(row)}: {self.name(column)!r} holds {excerpt(cell)}, which says "
                    "neither yes nor no. Write it as 1 or 0, or name another column."
                )
        values = {cell: _TRUTHS.get(identifier(cell).lower(), np.nan) for cell in first_rows}
        return cells.map(values).astype(float)

    def require_filled(self, rows: Sequence[int] | None, columns: Sequence[int]) -> None:
        """Refuse the first empty cell of these columns, in these rows or in any."""
        empty = self.frame[columns] == ""
        empty = empty if rows is None else empty.loc[rows]
        for row, column in np.argwhere(empty.to_numpy())[:1]:
            raise SyntaxLensError(
                f"{self.place(empty.index[row])}: {self.name(columns[column])!r} is empty. Fill "
                "it in, or remove the row."
            )

    def require_known(self, rows: Sequence[int], *roles: str) -> None:
        """Refuse `NA` among numbered items or people, whose rows would all count as one of them."""
        for role in roles:
            if len(self.columns(role)) != 1:
                continue
            cells = self.cells(role)
            gaps = [name for name in cells.cat.categories if name and name.lower() in MISSING]
            if not (gaps and (is_gap := cells.loc[rows].isin(gaps)).any()):
                continue
            others = cells.cat.categories.difference(["", *gaps])
            # Among names it may be someone's initials, and a column of nothing else pools no one.
            if len(others) and others.str.contains(r"\d").all():
                raise SyntaxLensError(
                    f"{self.place(is_gap.idxmax())}: {self.name(role)!r} is "
                    f"{cells[is_gap.idxmax()]!r}, so the {role} is unknown, as in "
                    f"{counted(is_gap.sum(), 'row')} in all. Fill them in or remove them; if it is "
                    "a name, change it."
                )

    def with_cells(self, changed: Mapping[int, Sequence[str]]) -> "Table":
        frame = self.frame.copy(deep=False)
        for column, cells in changed.items():
            frame[column] = _categorical(cells)
        return replace(self, frame=frame)

    def with_mended_text(self, roles: Sequence[str], mended: Callable[..., list[str]]) -> "Table":
        """Pass the columns that a model will see through the options' `mended`."""
        columns = list(dict.fromkeys(self.columns(*roles)))
        cells = self.frame[columns].to_numpy(object).ravel().tolist()
        texts = mended(cells, lambda at: self.place(self.frame.index[at // len(columns)]))
        if texts == cells:
            return self
        return self.with_cells({at: texts[n :: len(columns)] for n, at in enumerate(columns)})

    def subset(self, keep: Sequence[bool]) -> "Table":
        kept = replace(self, frame=self.frame.loc[keep])
        return kept.with_cells(dict(kept.frame.items()))

    def rows_at(self, places: np.ndarray) -> "Table":
        """For a table with `origins`: these rows, which may recur, numbered afresh."""
        assert self.origins is not None
        frame, origins = (
            each.iloc[places].reset_index(drop=True) for each in (self.frame, self.origins)
        )
        return replace(self, frame=frame, origins=origins).with_cells(dict(frame.items()))

    def without_empty_rows(self, roles: Iterable[str], lacking: str, refusal: str) -> "Table":
        """Skip and count the rows that are empty in all these roles, and refuse if all are."""
        filled = (self.frame[self.columns(*roles)] != "").any(axis=1)
        if filled.all():
            return self
        if not filled.any():
            raise SyntaxLensError(f"{self.source} {refusal}")
        note(f"Skipped {counted((~filled).sum(), 'row')} with {lacking}.")
        return self.subset(filled)


def is_truth(cell: str) -> bool:
    """Whether it says yes or no, or is a gap."""
    return cell.lower() in MISSING or identifier(cell).lower() in _TRUTHS


def _with_points_for_thousands(values: Mapping[str, float]) -> str | None:
    """The first such cell, if as decimals they would be far smaller than the whole numbers."""
    dotted = [cell for cell in values if "." in cell]
    if not dotted or not all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted):
        return None
    largest = max((abs(value) for cell, value in values.items() if "." not in cell), default=0)
    typical = np.median([abs(values[cell]) for cell in dotted])
    return dotted[0] if max(100, 10 * typical) <= largest < 1000 else None


def _number(cell: str) -> float:
    """Written with a decimal point or a decimal comma. Anything else is NaN."""
    try:
        return math.nan if "_" in cell else float(cell.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return math.nan


def cell_text(cell: Any) -> str:
    """A value from a workbook, a DataFrame or JSON, as it would stand in a CSV file."""
    if isinstance(cell, str):
        return cell.encode("utf-8", "replace").decode() if not cell.isascii() else cell
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str)
    if cell is None or pd.isna(cell) is True:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell)


def is_plain_cell(cell: str) -> bool:
    """Whether `filled_rows` would have nothing to say of it."""
    return len(cell) <= limits.CHARACTERS_IN_A_TEXT and not _CONTROL.search(cell)


def filled_rows(
    source: str, rows: Iterable[NumberedRow], size: TableSize = limits.TABLE
) -> Iterator[NumberedRow]:
    """The rows that hold anything, with their cells tidied and held to the limits."""
    kept = cells = number = 0
    has_controls = False

    @lru_cache(_CELLS_REMEMBERED)  # a cell that recurs is cleaned once, and held once
    def cleaned(cell: str) -> str:
        nonlocal has_controls
        if len(cell) > limits.CHARACTERS_IN_A_TEXT:
            raise SyntaxLensError(
                f"{source}, row {number}: a cell is over {limits.CHARACTERS_IN_A_TEXT:,} "
                "characters long, which is the limit. Split the text into several rows."
            )
        if not has_controls and _CONTROL.search(cell):
            has_controls = True
            warn(
                f"{source}, row {number}: left out invisible control characters, here and in any "
                "later row."
            )
        return cell if (tidied := tidy(cell)) == cell else tidied

    for number, row in rows:
        cells += len(row)
        if kept > size.rows or cells > size.cells:
            raise size.refusal(source)
        if any(row := list(map(cleaned, row))):
            kept += 1
            yield number, row
