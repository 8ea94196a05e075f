"""The rows of one sheet of an XLSX workbook."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, listing
from syntaxlens.core.progress import note
from syntaxlens.text import decoding
from syntaxlens.text.tables import (
    NumberedRow,
    cell_text,
    filled_rows,
    name_key,
    too_many_rows,
)


def sheet_rows(path: Path, sheet: str | None) -> tuple[str, list[NumberedRow]]:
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
            rows = filled_rows(source, _cell_rows(page))
    except SyntaxLensError:
        raise
    except Exception as error:  # openpyxl lets each parser's own errors through
        raise SyntaxLensError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    width = max(len(row) for _, row in rows)
    if width * len(rows) > limits.CELLS:
        raise too_many_rows(source)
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
