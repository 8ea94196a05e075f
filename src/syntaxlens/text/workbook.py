"""The rows of one sheet of an XLSX workbook."""

import datetime
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, counted, listing
from syntaxlens.core.progress import note, warn
from syntaxlens.text import decoding
from syntaxlens.text.tables import (
    NumberedRow,
    cell_text,
    column_letter,
    filled_rows,
    name_key,
    too_many_rows,
)

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# Programs that write formulas store no result. A result that is empty text is marked t="str".
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def sheet_rows(path: Path, sheet: str | None) -> tuple[str, list[NumberedRow]]:
    """The sheet's name for messages, and its filled rows, all of one width."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            if sum(entry.file_size for entry in archive.infolist()) > limits.DOCUMENT_BYTES:
                raise decoding.too_large(path)
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            page = _choose_sheet(path, workbook.worksheets, sheet)
            page.reset_dimensions()  # some writers record a wrong size, which would cut rows off
            source = f"{path}, sheet {page.title!r}"
            # openpyxl's streaming reader shows neither merges nor formulas.
            markup = archive.read(page._worksheet_path)
            if formula := _UNCALCULATED.search(markup):
                warn(
                    f"{source}, cell {formula[1].decode()}: this formula, and any like it, has no "
                    "stored result and was read as empty. Open the workbook and save it again."
                )
            values = _noting_conversions(source, page.values)
            rows = filled_rows(source, _as_text(values))
            merges = [openpyxl.utils.range_boundaries(s.decode()) for s in _MERGED.findall(markup)]
    except SyntaxLensError:
        raise
    except Exception as error:  # openpyxl lets each parser's own errors through
        raise SyntaxLensError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    width = max(len(row) for _, row in rows)
    if width * len(rows) > limits.CELLS:
        raise too_many_rows(source)
    rows = [(number, row + [""] * (width - len(row))) for number, row in rows]
    _fill_merged(source, rows, merges)
    return source, rows


def _as_text(rows: Iterable[Sequence[Any]]) -> Iterator[NumberedRow]:
    for number, row in enumerate(rows, 1):
        cells = [cell_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def _noting_conversions(source: str, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Pass the rows on, and warn of dates and truth values in columns that are mostly text."""
    lead_of_text: Counter[int] = Counter()
    first: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            if isinstance(cell, str):
                lead_of_text[column] += 1
            elif isinstance(cell, bool | datetime.date | datetime.time):
                lead_of_text[column] -= 1
                first.setdefault(column, (number, cell))
        yield row
    for column, (number, cell) in first.items():
        if lead_of_text[column] > 1:
            warn(
                f"{source}, cell {column_letter(column)}{number}: the spreadsheet stored a date, "
                f"time or truth value among text, and it was read as {cell_text(cell)!r}. If you "
                "typed something else, format the column as text and type it again."
            )


def _fill_merged(source: str, rows: list[NumberedRow], merges: list[tuple[int, ...]]) -> None:
    """A cell merged over several rows belongs to each of them, but is stored only in the first."""
    numbers, filled = [number for number, _ in rows], 0
    for left, top, _, bottom in merges:
        start, stop = bisect_left(numbers, top), bisect_right(numbers, bottom)
        if start < stop and numbers[start] == top and left <= len(rows[start][1]):
            for _, row in rows[start + 1 : stop]:
                row[left - 1] = rows[start][1][left - 1]
            filled += stop - start > 1
    if filled:
        note(f"{source}: repeated {counted(filled, 'merged cell')} in each row that it spans.")


def _choose_sheet(path: Path, pages: list[Any], sheet: str | None) -> Any:
    titles = [page.title for page in pages]
    if sheet is None:
        used = [page for page in pages if any(row for _, row in _as_text(page.values))] or pages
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
