"""From a file or a DataFrame to a table: its format, and where its header is."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from syntaxlens.core import PathLike, SyntaxLensError, counted, limits, note, warn
from syntaxlens.formats import decoding
from syntaxlens.formats.cells import (
    NumberedRow,
    Table,
    cell_text,
    filled_rows,
    name_key,
    too_many_rows,
)
from syntaxlens.formats.delimited import delimited_rows, lines_of
from syntaxlens.formats.options import TableOptions
from syntaxlens.language.normalising import tidy

TableSource: TypeAlias = PathLike | pd.DataFrame
WORKBOOKS = (".xlsx", ".xlsm")
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_GUARDED = re.compile(r"'+[=+\-@]")


def read_table(
    source: TableSource,
    options: TableOptions = TableOptions(),
    *,
    expected: Iterable[str],
    bare: str = "",
) -> Table:
    """Read a table whose header holds at least one of the `expected` names.

    Plain text becomes one column named `bare`, if that is given.
    """
    keys = {name_key(str(name)) for name in expected} - {""}

    def is_header(row: list[str]) -> bool:
        return any(len(cell) < 200 and name_key(cell) in keys for cell in row)

    if isinstance(source, pd.DataFrame):
        # A named index, as left by set_index or pivot, is often the item.
        levels = [name for name in source.index.names if name is not None and name not in source]
        source = source.reset_index(levels) if levels else source
        cells = ([cell_text(cell) for cell in row] for row in source.itertuples(index=False))
        return _assemble("The DataFrame", [tidy(str(name)) for name in source], enumerate(cells, 1))
    path = decoding.existing_file(source)
    table = _read_file(path, is_header, options, bare)
    return replace(
        _unguarded(table) if decoding.content_suffix(path) in (".csv", ".tsv") else table, path=path
    )


def text_table(source: str, name: str, lines: Iterable[str]) -> Table:
    return _assemble(source, [name], enumerate(([cell_text(line)] for line in lines), 1))


def _read_file(
    path: Path, is_header: Callable[[list[str]], bool], options: TableOptions, bare: str
) -> Table:
    suffix = decoding.content_suffix(path)
    if suffix in WORKBOOKS:
        from syntaxlens.formats.workbook import sheet_rows  # openpyxl is slow to import

        return _with_header(*sheet_rows(path, options.sheet), is_header)
    if suffix in (".xls", ".ods", ".numbers"):
        raise SyntaxLensError(f"{path}: {suffix} files cannot be read. Save it as .xlsx or .csv.")
    if options.sheet is not None:
        raise SyntaxLensError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    text = decoding.read_text(path, options.encoding)
    if text.count("\n") > 2 * limits.ROWS:
        raise too_many_rows(str(path))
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
        return _without_heading(text_table(str(path), bare, lines_of(text)), is_header)
    rows = delimited_rows(
        text, str(path), default=_DELIMITERS.get(suffix, "\t"), is_header=is_header
    )
    return _with_header(str(path), rows, is_header)


def _without_heading(table: Table, is_header: Callable[[list[str]], bool]) -> Table:
    """A sheet of one column, saved as text, starts with its header. In a word list it is a word."""
    first, *rest = table.rows
    if not (is_header(first) and any(" " in text for (text,) in rest)):
        return table
    note(f"{table.source}: the first line, {first[0]!r}, was taken as a header.")
    return replace(table, rows=rest, row_numbers=table.row_numbers[1:])


def _with_header(
    source: str, rows: Iterable[NumberedRow], is_header: Callable[[list[str]], bool]
) -> Table:
    filled = filled_rows(source, rows)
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
    filled = filled_rows(source, rows)
    if len(filled) > limits.ROWS or len(filled) * len(header) > limits.CELLS:
        raise too_many_rows(source)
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
