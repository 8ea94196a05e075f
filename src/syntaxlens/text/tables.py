"""Any table, read as text: no cell becomes a number, a date or a missing value."""

import datetime
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, counted, listing, suggestion
from syntaxlens.core.files import PathLike, digest, sha256_of
from syntaxlens.core.progress import note, warn
from syntaxlens.text import decoding
from syntaxlens.text.delimited import NumberedRow, delimited_rows, lines_of
from syntaxlens.text.words import normalise, tidy

TableSource: TypeAlias = PathLike | pd.DataFrame
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_GUARDED = re.compile(r"'+[=+\-@]")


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


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    rows: list[list[str]]
    row_numbers: list[int]
    path: Path | None = None

    def describe(self) -> dict[str, object]:
        return {
            "source": self.source,
            "sha256": sha256_of(self.path) if self.path else digest(self.header, self.rows),
        }

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def name(self, column: int) -> str:
        return self.header[column] or f"column_{column_letter(column)}"

    def find(self, synonyms: Sequence[str]) -> int | None:
        """The column with the first of these names that occurs."""
        keys = [name_key(name) for name in self.header]
        for synonym in synonyms:
            matches = [index for index, key in enumerate(keys) if key and key == name_key(synonym)]
            exact = [index for index in matches if self.header[index] == synonym]
            if len(matches) > 1 and len(exact) != 1:
                raise SyntaxLensError(
                    f"{self.source}: columns {' and '.join(map(column_letter, matches))} are both "
                    f"named {synonym!r}. Rename one, or name the one you mean by its letter."
                )
            if matches:
                return (exact or matches)[0]
        return None

    def column(self, option: str, typed: str | None, synonyms: Sequence[str] = ()) -> int:
        """The column that the user named, by name or letter, or else one with a usual name."""
        found = self.find([str(typed)] if typed is not None else synonyms)
        if found is not None:
            return found
        letters = [column_letter(index) for index in range(len(self.header))]
        if typed is not None and str(typed).upper() in letters:
            return letters.index(typed.upper())
        wanted = str(typed) if typed is not None else synonyms[0]
        names = [name for name in self.header if name]
        raise SyntaxLensError(
            f"{self.source} has no column {wanted!r}. Its columns are {listing(names, 20)}. Give "
            f"the right name or letter with {option}.{suggestion(wanted, names)}"
        )

    def number(self, row: int, column: int) -> float:
        """A cell as a finite number, written with a decimal point or a decimal comma."""
        cell = self.rows[row][column].replace("\u2212", "-")
        try:
            value = float(cell.replace(",", ".")) if "_" not in cell else math.nan
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SyntaxLensError(
                f"{self.place(row)}: {self.name(column)!r} holds {cell!r}, which is not a plain "
                "number. Write it without units or thousands separators, or remove the row."
            )
        return value

    def numbers(self, rows: Sequence[int], column: int) -> list[float]:
        """Like `number`, but refuses `1,234` unless the column shows what its commas mean."""
        cells = [self.rows[row][column] for row in rows]
        commas = [(row, cell) for row, cell in zip(rows, cells, strict=True) if "," in cell]
        unclear = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for _, cell in commas)
        if commas and (unclear or any("." in cell for cell in cells)):
            row, cell = commas[0]
            raise SyntaxLensError(
                f"{self.place(row)}: the comma in {cell!r} could mark decimals or thousands. "
                f"Write {self.name(column)!r} with decimal points and no thousands separators."
            )
        return [self.number(row, column) for row in rows]


def read_table(
    source: TableSource, *, expected: Iterable[str], sheet: str | None = None, bare: str = ""
) -> Table:
    """Read a table whose header holds at least one of the `expected` names.

    Plain text becomes one column named `bare`, if that is given.
    """
    keys = {name_key(str(name)) for name in expected} - {""}

    def is_header(row: list[str]) -> bool:
        return any(len(cell) < 200 and name_key(cell) in keys for cell in row)

    if isinstance(source, pd.DataFrame):
        cells = ([cell_text(cell) for cell in row] for row in source.itertuples(index=False))
        return _assemble("The DataFrame", [tidy(str(name)) for name in source], enumerate(cells, 1))
    path = decoding.existing_file(source)
    table = _read_file(path, is_header, sheet, bare)
    return replace(
        _unguarded(table) if decoding.content_suffix(path) == ".csv" else table, path=path
    )


def text_table(source: str, name: str, lines: Iterable[str]) -> Table:
    return _assemble(source, [name], enumerate(([cell_text(line)] for line in lines), 1))


def _read_file(
    path: Path, is_header: Callable[[list[str]], bool], sheet: str | None, bare: str
) -> Table:
    suffix = decoding.content_suffix(path)
    if suffix in (".xlsx", ".xlsm"):
        return _with_header(*_sheet_rows(path, sheet), is_header)
    if suffix in (".xls", ".ods", ".numbers"):
        raise SyntaxLensError(f"{path}: {suffix} files cannot be read. Save it as .xlsx or .csv.")
    if sheet is not None:
        raise SyntaxLensError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    text = decoding.read_text(path)
    if text.count("\n") > 2 * limits.ROWS:
        raise _too_many_rows(str(path))
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_lines(text, str(path))
    start = text[:20_000].split("\n")[:20]
    tabular = any(
        is_header(cells := [cell.strip('"') for cell in re.split(r"[\t,;]", line)])
        and len(cells) > 1
        and ("\t" in line or line is start[0])
        for line in start
    )
    if bare and suffix not in _DELIMITERS and not tabular:
        return text_table(str(path), bare, lines_of(text))
    rows = delimited_rows(
        text, str(path), default=_DELIMITERS.get(suffix, "\t"), is_header=is_header
    )
    return _with_header(str(path), rows, is_header)


def cell_text(cell: Any) -> str:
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


def _too_many_rows(source: str) -> SyntaxLensError:
    return SyntaxLensError(
        f"{source} has more than {limits.ROWS:,} rows or {limits.CELLS:,} cells, which is the "
        "limit. Remove unused columns, or split it into smaller files."
    )


def _filled(source: str, rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    kept: list[NumberedRow] = []
    cells = 0
    for number, row in rows:
        cells += len(row)
        if len(kept) > limits.ROWS or cells > limits.CELLS:
            raise _too_many_rows(source)
        if max(map(len, row), default=0) > limits.CHARACTERS_IN_A_TEXT:
            raise SyntaxLensError(
                f"{source}, row {number}: a cell is over {limits.CHARACTERS_IN_A_TEXT:,} "
                "characters long, which is the limit. Split the text into several rows."
            )
        if any(row := [tidy(cell) for cell in row]):
            kept.append((number, row))
    if not kept:
        raise SyntaxLensError(f"{source} has no rows of data. Check that it is the one you meant.")
    return kept


def _with_header(
    source: str, rows: Iterable[NumberedRow], is_header: Callable[[list[str]], bool]
) -> Table:
    filled = _filled(source, rows)
    widths = [sum(map(bool, row)) for _, row in filled[:20]]
    # A title fills one cell of its row, even if it happens to be a column's name.
    wide = [index for index, width in enumerate(widths) if width > 1]
    # A data cell may happen to be a column's name too, but then a row as wide stands above it.
    named = [
        index
        for index, (_, row) in enumerate(filled[:20])
        if sum(is_header([cell]) for cell in row)
        > (max(widths[:index], default=0) >= max(widths[index], 2))
    ]
    start = next(iter([index for index in named if index in wide] or named or wide), 0)
    if start:
        note(f"{source}: the header is row {filled[start][0]}; what stands above it was ignored.")
    header, body = filled[start][1], filled[start + 1 :]
    if repeats := sum(row == header for _, row in body):
        note(f"{source}: skipped {counted(repeats, 'row')} that repeated the header.")
    return _assemble(source, header, (entry for entry in body if entry[1] != header))


def _assemble(source: str, header: list[str], rows: Iterable[NumberedRow]) -> Table:
    filled = _filled(source, rows)
    if len(filled) > limits.ROWS or len(filled) * len(header) > limits.CELLS:
        raise _too_many_rows(source)
    if odd := next((number for number, row in filled if _CONTROL.search("".join(row))), None):
        warn(
            f"{source}, row {odd}: a cell holds invisible control characters, which models will "
            "see."
        )
    for number, row in filled:
        if any(row[len(header) :]):
            raise SyntaxLensError(
                f"{source}, row {number}: {len(row)} cells, but the header has {len(header)}. "
                "Put quotes around a cell that holds the separator, or add the missing header."
            )
        row[:] = row[: len(header)] + [""] * (len(header) - len(row))
    return Table(source, header, [row for _, row in filled], [number for number, _ in filled])


def _unguarded(table: Table) -> Table:
    """Undo what keeps formulas out of the CSV files that syntaxlens writes."""
    unguarded = 0
    for row in table.rows:
        for index, cell in enumerate(row):
            if cell[:1] == "'" and _GUARDED.match(cell):
                row[index] = cell[1:]
                unguarded += 1
    if unguarded:
        note(
            f"{table.source}: removed the apostrophe that keeps a spreadsheet from reading a "
            f"formula from {counted(unguarded, 'cell')}."
        )
    return table


def _json_lines(text: str, source: str) -> Table:
    if text.lstrip().startswith("["):
        records = list(enumerate(decoding.parse_json(text, source), 1))
    else:
        records = [
            (number, decoding.parse_json(line.strip(), f"{source}, row {number}"))
            for number, line in enumerate(lines_of(text), 1)
            if line.strip()
        ]
    for number, record in records:
        if not isinstance(record, dict):
            raise SyntaxLensError(
                f'{source}, row {number}: expected an object such as {{"sentence": "…"}}. '
                "Write one such object on each line."
            )
    names = list(dict.fromkeys(name for _, record in records for name in record))
    rows = ((number, [cell_text(record.get(name)) for name in names]) for number, record in records)
    return _assemble(source, [tidy(cell_text(name)) for name in names], rows)


def _sheet_rows(path: Path, sheet: str | None) -> tuple[str, list[NumberedRow]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.DOCUMENT_BYTES:
                raise decoding.too_large(path)
        with path.open("rb") as file:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            page = _choose_sheet(path, workbook.worksheets, sheet)
            page.reset_dimensions()  # some writers record a wrong size, which would cut rows off
            source = f"{path}, sheet {page.title!r}"
            rows = _filled(source, _cell_rows(page))
    except SyntaxLensError:
        raise
    except Exception as error:  # openpyxl lets each parser's own errors through
        raise SyntaxLensError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    width = max(len(row) for _, row in rows)
    if width * len(rows) > limits.CELLS:
        raise _too_many_rows(source)
    return source, [(number, row + [""] * (width - len(row))) for number, row in rows]


def _cell_rows(page: Any) -> Iterator[NumberedRow]:
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        cells = [cell_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def _choose_sheet(path: Path, pages: list[Any], sheet: str | None) -> Any:
    titles = [page.title for page in pages]
    if sheet is None:
        used = [page for page in pages if any(any(row) for _, row in _cell_rows(page))] or pages
        if len(used) > 1:
            note(f"{path}: reading the first of the sheets {listing(titles)}. --sheet picks one.")
        return used[0]
    key = name_key(str(sheet))
    exact = [page for page in pages if name_key(page.title) == key]
    if not exact and key.isdecimal() and 1 <= int(key) <= len(pages):
        return pages[int(key) - 1]
    matches = exact or [page for page in pages if name_key(page.title).startswith(key)]
    if len(matches) != 1:
        raise SyntaxLensError(
            f"{path} has no one sheet named {sheet!r}. Give --sheet one of {listing(titles)}."
        )
    return matches[0]
