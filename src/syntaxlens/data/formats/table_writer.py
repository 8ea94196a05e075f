"""Tables as CSV and XLSX, in which users' text stays text."""

import io
import re
from collections.abc import Iterator

import pandas as pd

from syntaxlens.core import SyntaxLensError

# What a spreadsheet would run. Plain numbers and bare punctuation are harmless, and stay usable.
_FORMULA = re.compile(r"'*[=+\-@]")
_HARMLESS = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?[.,%]?|[=@+]|-+[.,!?'\"]*")
GUARDED = re.compile(r"'+[=+\-@]")
_SHEET_ROWS = 2**20
_CELL_CHARACTERS = 2**15 - 1
_ROWS_IN_A_BLOCK = 50_000
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(guarded)
    return safe.rename(columns=guarded).to_csv(
        sep=separator, header=header, index=False, lineterminator="\n", float_format="%.8g"
    )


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
