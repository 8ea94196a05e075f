"""Reads large delimited text with pandas' parser, which is four times as fast as row by row.

It takes only text that needs no comment. Anything else is left to the reader of rows, which can
say where it stands.
"""

import csv
import io
import re

import pandas as pd

from syntaxlens.core import limits
from syntaxlens.data.table import as_text, is_plain_cell
from syntaxlens.language.normalising import tidy

LEAST_CHARACTERS = 2**20


def regular_cells(
    text: str, delimiter: str, is_quoted: bool, size: limits.TableSize
) -> pd.DataFrame | None:
    """The tidied cells of the rows that hold anything, by row number, with the header's."""
    if len(text) < LEAST_CHARACTERS or delimiter not in ",;\t|":
        return None
    rows = text.count("\n") + (not text.endswith("\n"))
    if rows > size.rows or rows * (text.count(delimiter, 0, text.find("\n")) + 1) > size.cells:
        return None
    if is_quoted and not _quotes_wrap_cells(text, delimiter):
        return None
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
            header=None,
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
        )
    except ValueError:  # such as a row that is longer than the first
        return None
    distinct = (cells.cat.categories.tolist() for _, cells in frame.items())
    if len(frame) != rows or not all(all(map(is_plain_cell, cells)) for cells in distinct):
        return None
    frame.index += 1
    frame = pd.DataFrame({at: as_text(cells, tidy) for at, cells in frame.items()})
    return frame[(frame != "").any(axis=1)]


def _quotes_wrap_cells(text: str, delimiter: str) -> bool:
    """pandas would pass over a quotation mark that is out of place."""
    inside = rf"[^\n{re.escape(delimiter)}]"
    cell = rf'(?<!{inside})"(?:[^"\n]++|"")*+"(?!{inside})'
    return bool(re.fullmatch(rf'(?:[^"]*+{cell})*+[^"]*+', text))
