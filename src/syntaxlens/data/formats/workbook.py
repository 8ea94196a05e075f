"""The rows of one sheet of an Excel workbook."""

import datetime
import io
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

import xlrd
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from syntaxlens.core import SyntaxLensError, counted, limits, listing, note
from syntaxlens.data.formats import decoding
from syntaxlens.data.table import LostCell, NumberedRow, cell_text, filled_rows, name_key

_FILLED_ROW = re.compile(rb"</c>(?:<c [^>]*/>)*</row>")


def sheet_rows(path: Path, sheet: str | None) -> tuple[str, list[NumberedRow], list[LostCell]]:
    """The sheet's name for messages, its filled rows, all of one width, and its lost cells."""
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            _require_within_limits(path, archive)
            workbook = load_workbook(file, read_only=True, data_only=True)
            pages = workbook.worksheets
            visible = [at for at, page in enumerate(pages) if page.sheet_state == "visible"]
            used = [at for at in visible if sheet is None and _has_values(pages[at])] or visible
            page = pages[_choose_sheet(path, [page.title for page in pages], used, sheet)]
            source = f"{path}, sheet {page.title!r}"
            parser = _SheetParser(page)
            books = (archive.read(name) for name in archive.namelist() if name.endswith("book.xml"))
            parser.is_calculated = not any(b'fullCalcOnLoad="1"' in book for book in books)
            rows = list(filled_rows(source, _as_text(parser.parse(), parser.lost)))
    except SyntaxLensError:
        raise
    except Exception as error:  # openpyxl lets each parser's own errors through
        raise SyntaxLensError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    width = max((len(row) for _, row in rows), default=0)
    if width * len(rows) > limits.TABLE.cells:
        raise limits.TABLE.refusal(source)
    rows = [(number, row + [""] * (width - len(row))) for number, row in rows]
    merges = parser.merged_cells.mergeCell if parser.merged_cells else []
    _fill_merged(source, rows, [merge.bounds for merge in merges])
    return source, rows, parser.lost


def old_sheet_rows(path: Path, sheet: str | None) -> tuple[str, list[NumberedRow], list[LostCell]]:
    """The same for an .xls file of Excel 97 to 2003, whose sheets cannot pass the limits."""
    content, lost = decoding.read_bytes(path), list[LostCell]()
    try:
        book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True
        )
    except Exception as error:
        raise SyntaxLensError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    used = [at for at, page in enumerate(book.sheets()) if page.nrows and not page.visibility]
    page = book.sheet_by_index(_choose_sheet(path, book.sheet_names(), used, sheet))
    readers: dict[int, Callable[[Any], Any]] = {
        xlrd.XL_CELL_DATE: lambda days: xlrd.xldate_as_datetime(days, book.datemode),
        xlrd.XL_CELL_BOOLEAN: bool,
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
    }

    def parsed(at: int, cell: Any) -> dict[str, Any]:
        value = readers[cell.ctype](cell.value) if cell.ctype in readers else cell.value
        return {"column": at, "value": None if value == "" else value}

    cells = (list(starmap(parsed, enumerate(row, 1))) for row in page.get_rows())
    source = f"{path}, sheet {page.name!r}"
    filled = filled_rows(source, _as_text(enumerate(cells, 1), lost))
    rows = [(number, row + [""] * (page.ncols - len(row))) for number, row in filled]
    _fill_merged(source, rows, [(c + 1, r + 1, 0, end) for r, end, c, _ in page.merged_cells])
    return source, rows, lost


def _require_within_limits(path: Path, archive: zipfile.ZipFile) -> None:
    """Count each sheet's closing tags, which is a hundred times as fast as parsing it."""
    if sum(entry.file_size for entry in archive.infolist()) > limits.DOCUMENT_BYTES:
        raise decoding.too_large(path)
    for name in archive.namelist():
        if "worksheets/" in name:
            rows = sum(1 for _ in _FILLED_ROW.finditer(archive.read(name)))
            if rows > limits.TABLE.rows + 1:
                raise limits.TABLE.refusal(str(path))


class _SheetParser(WorkSheetParser):
    """openpyxl's streaming parser. Its read-only sheets hide the merges that it finds."""

    is_calculated = True

    def __init__(self, page: Any) -> None:
        book = page.parent
        dates = book.epoch, book._date_formats, book._timedelta_formats
        super().__init__(page._get_source(), page._shared_strings, True, *dates)
        self.lost: list[LostCell] = []

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        # Programs that write formulas store no result, or 0. Empty text has the type "str".
        is_empty = cell["value"] is None and cell["data_type"] != "str"
        is_blank = is_empty or (cell["value"] == 0 and not self.is_calculated)
        if is_blank and (formula := element.find(FORMULA_TAG)) is not None:
            cell["value"] = f"={formula.text or ''}"
            cause = "this formula has no stored result. Open the workbook and save it again."
            self.lost.append(LostCell(cell["row"], cell["column"] - 1, cause))
        if isinstance(cell["value"], str):
            cell["value"] = unescape(cell["value"])  # a carriage return is stored as _x000D_
        return cell


def _as_text(rows: Iterable[tuple[int, list[Any]]], lost: list[LostCell]) -> Iterator[NumberedRow]:
    """Adds to `lost` the dates and truth values in columns that are mostly text."""
    lead_of_text: Counter[int] = Counter()
    first: dict[int, tuple[int, Any]] = {}
    for number, cells in rows:
        values = {cell["column"] - 1: cell["value"] for cell in cells if cell["value"] is not None}
        for column, value in values.items():
            if isinstance(value, str):
                lead_of_text[column] += 1
            elif isinstance(value, bool | datetime.date | datetime.time):
                lead_of_text[column] -= 1
                first.setdefault(column, (number, value))
        yield number, [cell_text(values.get(at)) for at in range(max(values, default=-1) + 1)]
    for column, (number, value) in first.items():
        if lead_of_text[column] > 1:
            cause = (
                f"the spreadsheet turned what was typed into {cell_text(value)!r}, a date, time or "
                "truth value among text. Format the column as text, and type it again."
            )
            lost.append(LostCell(number, column, cause))


def _fill_merged(source: str, rows: list[NumberedRow], merges: list[Any]) -> None:
    """A cell merged over several rows belongs to each of them, but is stored only in the first."""
    numbers = [number for number, _ in rows]
    filled = 0
    for left, top, _, bottom in merges:
        start, stop = bisect_left(numbers, top), bisect_right(numbers, bottom)
        if start < stop and numbers[start] == top and left <= len(rows[start][1]):
            for _, row in rows[start + 1 : stop]:
                row[left - 1] = rows[start][1][left - 1]
            filled += stop - start > 1
    if filled:
        note(f"{source}: repeated {counted(filled, 'merged cell')} in each row that it spans.")


def _choose_sheet(path: Path, titles: list[str], used: list[int], sheet: str | None) -> int:
    """By its name, its number or its beginning; by default the first of those that are `used`."""
    if sheet is None:
        if len(used) > 1:
            names = listing(titles[at] for at in used)
            note(f"{path}: reading the first of the sheets {names}. --sheet picks one.")
        return used[0] if used else 0
    key, keys = name_key(str(sheet)), list(map(name_key, titles))
    exact = [at for at, title in enumerate(keys) if title == key]
    if not exact and key.isdecimal() and 1 <= int(key) <= len(titles):
        return int(key) - 1
    matches = exact or [at for at, title in enumerate(keys) if title.startswith(key)]
    if len(matches) != 1:
        raise SyntaxLensError(
            f"{path} has no one sheet named {sheet!r}. Give --sheet one of {listing(titles)}."
        )
    return matches[0]


def _has_values(page: Any) -> bool:
    return any(
        cell_text(cell["value"]) for _, cells in _SheetParser(page).parse() for cell in cells
    )
