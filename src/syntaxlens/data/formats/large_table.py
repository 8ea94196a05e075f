"""Some columns of a delimited file that is too large to hold whole, by pandas' own parser."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.limits import TableSize
from syntaxlens.data.formats import decoding
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import find_delimiter, tabs_use_quoting
from syntaxlens.data.table import Table, as_text
from syntaxlens.language.normalising import tidy

_CELLS_IN_A_CHUNK = 400_000  # more would outgrow the processor's cache


class _Blocks(io.TextIOBase):
    """Blocks of text as a file that pandas can read."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks = filter(None, blocks)
        self.block = io.StringIO()
        self.ending = ""

    def read(self, size: int | None = -1) -> str:
        """No more than `size`, since pandas makes room for all that it is given, in each chunk."""
        if not (text := self.block.read(size)):
            self.block = io.StringIO(next(self.blocks, ""))
            text = self.block.read(size)
        self.ending = self.ending[-len(text) :] + text
        return text


def read_some_columns(
    path: Path, options: TableOptions, is_wanted: Callable[[str], bool], size: TableSize
) -> Table | Path:
    """The path itself if the file is small, or starts with no header: `read_table` takes those."""
    if len(next(decoding.byte_blocks(path))) < decoding.BYTES_IN_A_BLOCK:
        return path
    if path.stat().st_size > size.bytes:
        raise decoding.too_large(path, size.bytes)
    start = next(decoding.text_blocks(path, options.encoding)).rpartition("\n")[0] + "\n"
    delimiter = find_delimiter(start, "\t", bool)
    is_quoted = delimiter != "\t" or tabs_use_quoting(start, str(path))
    dialect = {
        "delimiter": delimiter,
        "quoting": csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    }
    header, first = (next(csv.reader([line], **dialect), []) for line in start.split("\n")[:2])  # type: ignore[arg-type]
    if len(header) != len(first) or not all(header):
        return path
    header = list(map(tidy, header))
    wanted = [at for at, name in enumerate(header) if is_wanted(name)]
    # With `usecols`, pandas would not notice a row that has too many cells.
    kinds = {str(at): object if at in wanted else "S1" for at in range(len(header))}
    text, parts, rows = _Blocks(decoding.text_blocks(path, options.encoding)), [], 0
    try:
        for chunk in pd.read_csv(
            text,
            header=0,
            names=list(kinds),
            dtype=kinds,
            na_filter=False,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=_CELLS_IN_A_CHUNK // len(header),
            **dialect,
        ):
            parts.append([as_text(chunk[str(at)], tidy) for at in wanted])
            if (rows := rows + len(chunk)) > size.rows:
                raise size.refusal(str(path))
    except pd.errors.ParserError as error:
        cause = re.sub(r"^.*C error: ", "", str(error).strip())
        raise SyntaxLensError(f"{path}: {cause}. Export the file again.") from None
    if text.ending.rstrip("\n").rpartition("\n")[2].count(delimiter) < len(header) - 1:
        raise SyntaxLensError(f"{path}, row {rows + 1}: the row is cut off. Export the file again.")
    numbers = np.arange(2, rows + 2)
    columns = map(union_categoricals, zip(*parts, strict=True))
    frame = pd.DataFrame(dict(enumerate(columns)), numbers)
    table = Table(str(path), [header[at] for at in wanted], frame, path)
    is_filled = (frame != "").any(axis=1)
    return table if is_filled.all() else table.subset(is_filled)
