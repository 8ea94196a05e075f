"""Tables as CSV and XLSX, in which users' text stays text."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError

# What a spreadsheet would run. Plain numbers and bare punctuation are harmless, and stay usable.
_FORMULA = re.compile(r"'*[=+\-@]")
_HARMLESS = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?[.,%]?|[=@+]|-+[.,!?'\"]*")
GUARDED = re.compile(r"'+[=+\-@]")
_SHEET_ROWS = 2**20
_CELL_CHARACTERS = 2**15 - 1
_ROWS_IN_A_BLOCK = 100_000
_FEW_COMBINATIONS = 0.1
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Column(NamedTuple):
    codes: np.ndarray
    texts: np.ndarray
    """What each code is written as."""


def guarded(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return "'" + cell
    return cell


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell[1:] if GUARDED.match(cell) else cell


def csv_blocks(table: pd.DataFrame, separator: str = ",") -> Iterator[bytes]:
    for start in range(0, max(len(table), 1), _ROWS_IN_A_BLOCK):  # no rows still leave a header
        block = table.iloc[start : start + _ROWS_IN_A_BLOCK]
        yield to_csv(block, separator, header=not start).encode()


def to_csv(table: pd.DataFrame, separator: str = ",", *, header: bool = True) -> str:
    """As pandas writes it, but each distinct cell is formatted once, which is far quicker."""
    needs_quotes = re.compile(
        f'["\n\r{separator}]' if table.shape[1] > 1 else f'["\n\r{separator}]|^$'
    )

    def quoted(cell: object) -> str:
        text = str(guarded(cell))
        return '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text

    def written(cells: pd.Series) -> _Column:
        if cells.dtype == object:  # where 1, 1.0 and True would count as one
            cells = cells.map(str, na_action="ignore")
        codes, distinct = pd.factorize(cells)
        texts = map("%.8g".__mod__ if cells.dtype.kind == "f" else quoted, distinct.tolist())
        return _Column(codes + 1, np.array([quoted(""), *texts], object))

    columns = _merged((written(cells) for _, cells in table.items()), separator)
    rows = zip(*(texts[codes].tolist() for codes, texts in columns), strict=True)
    lines = chain([map(quoted, table)] if header else [], rows)
    return "\n".join([*map(separator.join, lines), ""])


def _merged(columns: Iterator[_Column], separator: str) -> list[_Column]:
    """Join neighbouring columns whose cells come in few combinations, once for each of those."""
    merged = list(islice(columns, 1))
    for column in columns:
        before = merged[-1]
        codes, pairs = pd.factorize(before.codes * len(column.texts) + column.codes)
        if len(pairs) > _FEW_COMBINATIONS * len(codes):
            merged.append(column)
        else:
            left, right = np.divmod(pairs, len(column.texts))
            merged[-1] = _Column(codes, before.texts[left] + (separator + column.texts)[right])
    return merged


def to_xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    rows = [list(table.columns), *table.itertuples(index=False)]
    texts = (value for row in rows for value in row if isinstance(value, str))
    if len(rows) > _SHEET_ROWS or any(
        len(text) > _CELL_CHARACTERS or _NOT_IN_XML.search(text) for text in texts
    ):
        raise SyntaxLensError(
            "A workbook cannot hold this table: it has too many rows, too long a text or a "
            "control character. Give a name that ends in .csv."
        )
    workbook = Workbook(write_only=True)
    buffer = io.BytesIO()
    sheet = workbook.create_sheet("results")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # never a formula or an error value, whatever it starts with
        return text

    for row in rows:
        sheet.append(list(map(cell, row)))
    workbook.save(buffer)
    return buffer.getvalue()
