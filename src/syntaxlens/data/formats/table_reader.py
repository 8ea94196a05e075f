"""From a file or a DataFrame to a table: its format, its separators, and where its header is."""

import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress, islice
from pathlib import Path

import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, excerpt, limits, note
from syntaxlens.data.formats import decoding
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.regular_text import regular_cells
from syntaxlens.data.formats.table_writer import GUARDED, unguarded
from syntaxlens.data.options import TableSource
from syntaxlens.data.roles import find_role, usual_names
from syntaxlens.data.table import NumberedRow, Table, cell_text, filled_rows, name_key
from syntaxlens.language.normalising import tidy

_WORKBOOKS, _R_DATA = (".xlsx", ".xlsm", ".xls"), (".rds", ".rda", ".rdata")
_UNREADABLE = (".ods", ".numbers")
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", *_DELIMITERS, *_WORKBOOKS, *_R_DATA)
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_NAME = r'"[\w.]+"'
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# Sentences have commas too, but with a space after them, and with no bare number beside them.
_BETWEEN_CELLS = re.compile(r'^\d+[,;](?!\d)|[,;] ?\d{1,2}$|[\w.?!"][,;]"?[A-Za-z]|"[,;]"')
_EMPTY_LINE = re.compile(r"\n[,;\t| ]*(?=\n)")
_NEXT_OBJECT = re.compile(r"\}[\s,]*\{")
_BETWEEN_ARRAYS = re.compile(r"(?<=\])\s*\n(?=\[)")
IsHeader = Callable[[list[str]], bool]


def read_table(
    source: TableSource | Table,
    options: TableOptions = TableOptions(),
    *,
    expected: Iterable[str],
    bare: str = "",
    every: int = 1,
    size: limits.TableSize = limits.TABLE,
) -> Table:
    """Read a table whose header holds at least one of the `expected` names.

    Plain text becomes one column named `bare`, if that is given. `every` is as in `every_nth`.
    """
    keys = {name_key(str(name)) for name in expected} - {""}

    def is_header(row: list[str]) -> bool:
        return any(len(cell) < 200 and name_key(cell) in keys for cell in row)

    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        table = _frame_table(source.attrs.get("source", "The DataFrame"), source, size)
        return every_nth(table, every)
    path = decoding.existing_file(source)
    suffix = decoding.content_suffix(path)
    if suffix in _JSON:
        return json_table(path, options, size, every)
    table = _read_file(path, is_header, options, bare, size)
    if suffix in (".csv", ".tsv"):
        table = _unguarded(table)
    return replace(every_nth(table, every), path=path)


def json_table(path: Path, options: TableOptions, size: limits.TableSize, every: int = 1) -> Table:
    return replace(_json_lines(table_text(path, options, size), str(path), every, size), path=path)


def is_text(path: Path) -> bool:
    """Eye trackers and web forms write text, and name it .xls so that Excel opens it."""
    suffix = decoding.content_suffix(path)
    if suffix == ".xls":
        return not next(decoding.byte_blocks(path, 4)).startswith((b"PK", _OLD_WORKBOOK))
    return suffix not in (*_WORKBOOKS, *_R_DATA, *_UNREADABLE)


def every_nth(table: Table, every: int) -> Table:
    """Every n-th row of each paradigm, from its first."""
    if every == 1:
        return table
    column = find_role(table, "paradigm")
    paradigms = [""] * len(table) if column is None else table.cells(column)
    return table.subset(_is_nth(paradigms, every))


def _is_nth(paradigms: Sequence[str], every: int) -> list[bool]:
    names = pd.Series(paradigms, dtype=object)
    return (names.groupby(names).cumcount() % every == 0).tolist()


def is_workbook(source: object) -> bool:
    """Whether `--sheet` applies to it."""
    is_path = isinstance(source, str | os.PathLike)
    return is_path and Path(source).suffix.lower() in _WORKBOOKS + _R_DATA  # type: ignore[arg-type]


def _frame_table(source: str, frame: pd.DataFrame, size: limits.TableSize) -> Table:
    if len(frame) > size.rows or frame.size > size.cells:
        raise size.refusal(source)
    # A named index, as left by set_index or pivot, is often the item.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    header = [tidy(str(name)) for name in frame]
    cells = ([cell_text(cell) for cell in row] for row in frame.itertuples(index=False))
    return Table.of(source, header, filled_rows(source, enumerate(cells, 1), size), size)


def text_table(source: str, name: str, lines: Iterable[str]) -> Table:
    if isinstance(lines, list) and sum(map(bool, lines)) > limits.TABLE.rows:
        raise limits.TABLE.refusal(source)
    rows = enumerate(([cell_text(line)] for line in lines), 1)
    return Table.of(source, [name], filled_rows(source, rows))


def table_text(path: Path, options: TableOptions, size: limits.TableSize = limits.TABLE) -> str:
    if options.sheet is not None:
        raise SyntaxLensError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    _require_within(path, options.encoding, size)
    text = decoding.read_text(path, options.encoding, size.bytes)
    if text.count("\n") > 2 * size.rows:  # even empty lines take time
        raise size.refusal(str(path))
    return text


def _require_within(path: Path, encoding: str | None, size: limits.TableSize) -> None:
    """Count a file's rows and cells as it streams by, so that too many are never held.

    The counts may fall short. The reader's own are exact.
    """
    is_json = decoding.content_suffix(path) in _JSON
    most_rows = size.rows - 1 if is_json else size.rows + 1  # gaps between objects; a header
    counts: Counter[str] = Counter()
    rows = length = in_quotes = 0
    for block in _blocks_of_large(path, encoding):
        length += len(block)
        if is_json:
            rows += len(_NEXT_OBJECT.findall(block))
            counts[":"] += block.count('":')
        else:
            if "\t" not in block:  # beside tabs, quotation marks may be text
                parts = block.split('"')
                block = "x".join(parts[in_quotes::2])
                in_quotes = (in_quotes + len(parts) - 1) % 2
            rows += block.count("\n") - len(_EMPTY_LINE.findall(block))
            counts.update({separator: block.count(separator) for separator in ",;\t"})
        cells = max(counts.values()) + (0 if is_json else rows)
        if rows > most_rows or cells > size.cells:
            raise size.refusal(str(path))
        if length > size.bytes:
            raise decoding.too_large(path, size.bytes)


def _blocks_of_large(path: Path, encoding: str | None) -> Iterator[str]:
    if len(next(decoding.byte_blocks(path))) == decoding.BYTES_IN_A_BLOCK:
        with suppress(SyntaxLensError):  # the reader will report it, having seen the whole file
            yield from decoding.text_blocks(path, encoding)


def have_cells(text: str) -> bool:
    """Whether the first lines of a text are a table's rows, and not just sentences."""
    lines = [line.strip() for line in text[:20_000].split("\n")[:20] if line.strip()]
    has_tabs = 2 * sum("\t" in line for line in lines) > len(lines)
    return has_tabs or (len(lines) > 1 and all(map(_BETWEEN_CELLS.search, lines)))


def _read_file(
    path: Path, is_header: IsHeader, options: TableOptions, bare: str, size: limits.TableSize
) -> Table:
    """R data, a workbook, a sentence a line or delimited text, by its name and its content."""
    suffix = decoding.content_suffix(path)
    if suffix in _R_DATA:
        from syntaxlens.data.formats.r_data import r_columns  # rdata is slow to import

        source, columns = r_columns(path, options, bare or "x", size)
        if sum(len(cells) for _, cells in columns) > size.cells:
            raise size.refusal(source)
        records = map(list, zip(*(cells for _, cells in columns), strict=True))
        filled = filled_rows(source, enumerate(records, 1), size)
        return Table.of(source, [tidy(name) for name, _ in columns], filled, size)
    if suffix in _UNREADABLE:
        raise SyntaxLensError(f"{path}: {suffix} files cannot be read. Save it as .xlsx or .csv.")
    if not is_text(path):
        from syntaxlens.data.formats import workbook  # openpyxl is slow to import

        is_old = next(decoding.byte_blocks(path, 4)) == _OLD_WORKBOOK
        read = workbook.old_sheet_rows if is_old else workbook.sheet_rows
        source, sheet, lost = read(path, options.sheet)
        return replace(_with_header(source, sheet, is_header, options), lost=lost)
    text = table_text(path, options, size)
    lines = text[:20_000].split("\n")[:20]
    is_table = (options.no_header and have_cells(text)) or _written_by_r_with_spaces(text)
    if bare and not (suffix in _DELIMITERS or is_table or _has_header(lines, is_header)):
        if have_cells(text) and not options.verbatim:
            raise SyntaxLensError(
                f"{path} looks like a table, as in {excerpt(lines[0])}, but has no header. Pass "
                "--no-header and name the columns by letter, as in --text B. If each whole line is "
                "a sentence, pass --verbatim."
            )
        table = text_table(str(path), bare, _lines_of(text))
        return table if options.no_header else _without_heading(table, is_header)
    delimited = _delimited(text, str(path), _DELIMITERS.get(suffix, "\t"), is_header)
    cells = None if options.no_header else regular_cells(*delimited, size)
    if cells is not None and (regular := _below_first_row(str(path), cells, is_header)):
        return regular
    rows = _delimited_rows(str(path), *delimited)
    # With a bare comma in the text, a surplus cell is a fault and not a row name.
    stray = "\t" not in lines[0] and re.search(r'(?m)^[^"\n]*[^\W\d][,;] ', text[:200_000])
    return _with_header(str(path), rows, is_header, options, size, may_name_rows=not stray)


def _lines_of(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _delimited(text: str, source: str, default: str, is_header: IsHeader) -> tuple[str, str, bool]:
    """The text to split, its delimiter, and whether quotation marks wrap its cells."""
    _require_short_lines(text, source)
    csv.field_size_limit(max(csv.field_size_limit(), limits.CHARACTERS_IN_A_LINE))
    if declared := re.match(r'"?sep=([^"\n])"?\n', text):  # Excel's hint
        delimiter = declared[1]
        text = text[declared.end() :]
    else:
        delimiter = find_delimiter(text, default, is_header)
    text = _from_r(text, delimiter)
    return text, delimiter, delimiter != "\t" or tabs_use_quoting(text, source)


def _require_short_lines(text: str, source: str) -> None:
    most, start = limits.CHARACTERS_IN_A_LINE, 0
    while start + most < len(text):
        if (last_break := text.rfind("\n", start, start + most)) < 0:
            number = text.count("\n", 0, start) + 1
            raise SyntaxLensError(
                f"{source}, row {number}: the row is over {most:,} characters long, which is the "
                "limit. Split it into several rows."
            )
        start = last_break + 1


def _delimited_rows(
    source: str, text: str, delimiter: str, is_quoted: bool
) -> Iterator[NumberedRow]:
    """Yield each row with the number that a spreadsheet would show beside it."""
    if not is_quoted:
        yield from enumerate((line.rstrip("\n").split("\t") for line in _lines_of(text)), 1)
        return
    number = 0
    try:
        for number, row in enumerate(_reader(text, delimiter, strict=True), 1):
            yield number, row
    except csv.Error as error:
        raise SyntaxLensError(
            f"{source}, row {number + 1}: a cell that opens with a quotation mark does not close "
            f"properly, or is too long ({error}). Put the whole cell in quotes and double the "
            "quotes inside it, or save the file from a spreadsheet."
        ) from error


def _reader(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(_lines_of(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_delimiter(text: str, default: str, is_header: IsHeader) -> str:
    # CleverCSV splits a single column of sentences at their commas; csv.Sniffer fails on more.
    def merit(delimiter: str) -> tuple[bool, bool, float, int]:
        """Whether it shows a header, and several columns; how regular and wide the rows are."""
        try:
            sample = list(islice(_reader(text[:200_000], delimiter, strict=False), 100))
        except csv.Error:
            return False, False, 0, 0
        rows = [row for row in sample if any(row)]
        header = next((row for row in rows[:20] if is_header(row)), None)
        widths = Counter(map(len, [header] if header else rows))
        width = max(widths, key=widths.__getitem__, default=0)
        regular = sum(len(row) == width for row in rows) / max(len(rows), 1)
        return header is not None, width > 1, regular, width

    if _written_by_r_with_spaces(text):
        return " "
    best = max([default, ",", ";", "\t", "|"], key=merit)
    return " " if not merit(best)[0] and _is_space_separated(text, is_header) else best


def _written_by_r_with_spaces(text: str) -> bool:
    """`write.table`'s default: quoted names, then rows that start with a quoted row name."""
    return bool(re.match(rf'{_NAME}(?: {_NAME})*\n"[^"\n]*" |{_NAME}(?: {_NAME})+\n', text))


def _is_space_separated(text: str, is_header: IsHeader) -> bool:
    header, *rows = (line.split() for line in islice(_lines_of(text), 100)) if text else [[]]
    widths = {len(row) - len(header) for row in rows if row}
    return sum(is_header([name]) for name in header) > 1 and widths in ({0}, {1})


def _from_r(text: str, delimiter: str) -> str:
    """R quotes all text, so a bare NA is a missing value. `write.table` writes a quote as \\"."""
    edge = re.escape(delimiter)
    if not re.match(rf'(?:"[^"\n]*"{edge})*"[^"\n]*"\n', text):
        return text
    if '\\"' in text and not re.fullmatch(
        rf'(?:(?:{_QUOTED.pattern}|[^"\n{edge}]*+)(?:{edge}|\n|$))*+', text
    ):
        text = text.replace('\\"', '""')
    bare = rf"(?<![^\n{edge}])NA(?![^\n{edge}])"
    # Each match runs on to the next gap, since one for every quoted cell would be slow.
    to_a_gap = rf'((?:[^"N]++|{_QUOTED.pattern}|"|(?!{bare})N)*+)(NA)?'
    if "NA" not in text:
        return text
    return re.sub(to_a_gap, lambda match: match[1] + '""' if match[2] else match[1], text)


def tabs_use_quoting(text: str, source: str) -> bool:
    """Whether quotation marks wrap cells, as Excel and R write them, or are part of the text."""
    if '"' not in text:
        return False
    lines = [line.rstrip("\n") for line in _lines_of(text) if "\t" in line] or text.split("\n")
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    if not all(_QUOTED.fullmatch(cell) for cell in cells):
        return _has_cells_spanning_lines(text)
    if not cells or '"' in lines[0] or any('"' in cell[1:-1] for cell in cells):
        return True
    wrapping = all("," in cell for cell in cells)  # Excel wraps any cell with a comma
    note(
        f"{source}: quotation marks around whole cells were "
        f"{'taken as wrapping and removed' if wrapping else 'kept as part of the text'}."
    )
    return wrapping


def _has_cells_spanning_lines(text: str) -> bool:
    """True only if the lines are ragged as they stand, and quoting makes a regular table."""
    widths = [line.count("\t") for line in _lines_of(text) if line.strip()]
    try:
        rows = [len(row) - 1 for row in _reader(text, "\t", strict=True) if any(row)]
    except csv.Error:
        return False
    usual = max(rows, default=0)
    return sum(width != usual for width in rows) < sum(width != usual for width in widths)


def _has_header(lines: list[str], is_header: IsHeader) -> bool:
    """Sentences have commas too, so below the first line only a line with tabs counts."""
    rows = (re.split(r"[\t,;]", line) for at, line in enumerate(lines) if not at or "\t" in line)
    return any(len(row) > 1 and is_header([cell.strip('"') for cell in row]) for row in rows)


def _without_heading(table: Table, is_header: IsHeader) -> Table:
    """A sheet of one column, saved as text, starts with its header. In a word list it is a word."""
    first, *rest = table.cells(0)
    if not (is_header([first]) and any(" " in text for text in rest)):
        return table
    note(f"{table.source}: the first line, {first!r}, was taken as a header.")
    return table.subset([False] + [True] * len(rest))


def _with_header(
    source: str,
    rows: Iterable[NumberedRow],
    is_header: IsHeader,
    options: TableOptions,
    size: limits.TableSize = limits.TABLE,
    *,
    may_name_rows: bool = False,
) -> Table:
    """The table below its header, which is sought in the first rows."""
    filled = filled_rows(source, rows, size)
    head = list(filled if options.no_header else islice(filled, 20))
    if options.no_header or not head:
        return Table.of(source, [""] * max((len(row) for _, row in head), default=0), head, size)
    start = _header_among([row for _, row in head], is_header)
    number, header = head[start]
    if start:
        note(f"{source}: the header is row {number}; what stands above it was ignored.")
    body: Iterable[NumberedRow] = _without_repeats(source, header, chain(head[start + 1 :], filled))
    # The first rows nearly always rule it out, and then the others need not be held at once.
    if may_name_rows and _may_have_names(header, head[start + 1 :]):
        body = list(body)
        if _may_have_names(header, body) and _is_shifted(header, body, is_header):
            note(f"{source}: the header is one cell short, so the first cells were taken as names.")
            body = ((number, row[1:]) for number, row in body if any(row[1:]))
    return Table.of(source, header, body, size)


def _below_first_row(source: str, cells: pd.DataFrame, is_header: IsHeader) -> Table | None:
    """None unless the first row is the header, and nothing like it comes back."""
    head, body = cells.head(20).to_numpy().tolist(), cells.iloc[1:]
    if len(head) < 2 or cells.index[0] != 1 or _header_among(head, is_header):
        return None
    names = set(head[0]) - {""}
    first_named = next(at for at, name in enumerate(head[0]) if name)
    if body[0].isin(names).any() or body[first_named].isin(names).any():
        return None
    return Table.of_cells(source, head[0], body)


def _header_among(rows: list[list[str]], is_header: IsHeader) -> int:
    """The first row that holds an expected name, or else the first with several cells."""
    widths = [sum(map(bool, row)) for row in rows]
    # A title fills one cell of its row, even if it happens to be a column's name.
    wide = [at for at, width in enumerate(widths) if width > 1]
    named = []
    for at, row in enumerate(rows):
        # A data cell may happen to be a column's name too, but then a row as wide stands above it.
        names_needed = 2 if max(widths[:at], default=0) >= max(widths[at], 2) else 1
        if sum(is_header([cell]) for cell in row) >= names_needed:
            named.append(at)
    return ([at for at in named if at in wide] or named or wide or [0])[0]


def _without_repeats(
    source: str, header: list[str], rows: Iterable[NumberedRow]
) -> Iterator[NumberedRow]:
    repeats, names = 0, set(header) - {""}
    for number, row in rows:
        if row == header:
            repeats += 1
        elif row[0] in names and len(names.intersection(row)) > max(3, len(names) * 2 / 3):
            raise SyntaxLensError(
                f"{source}, row {number}: the header comes back with other columns, so they change "
                "their meaning here. Split the file at this row."
            )
        else:
            yield number, row
    if repeats:
        note(f"{source}: skipped {counted(repeats, 'row')} that repeated the header.")


def _may_have_names(header: list[str], rows: list[NumberedRow]) -> bool:
    """R starts each row with a name of its own, for which the header has no cell."""
    body = [row for _, row in rows if row != header]
    is_longer = {len(row) for row in body} == {len(header) + 1}
    return is_longer and len({row[0] for row in body}) == len(body)


def _is_shifted(header: list[str], rows: list[NumberedRow], is_header: IsHeader) -> bool:
    """Rows that merely end in a separator are as long as named ones, so their text decides."""
    if any(row[-1] for _, row in rows):
        return True
    known = [column for column, name in enumerate(header) if is_header([name])]
    as_given, shifted = (sum(" " in row[c + by] for _, row in rows for c in known) for by in (0, 1))
    numbered = all(row[0] == str(number) for number, (_, row) in enumerate(rows, 1))
    return shifted > as_given or (shifted == as_given and numbered)


def _unguarded(table: Table) -> Table:
    """Undo what keeps formulas out of the CSV files that syntaxlens writes."""
    count = 0
    for column, cells in table.frame.items():
        if guarded := list(filter(GUARDED.match, cells.cat.categories.tolist())):
            count += cells.isin(guarded).sum()
            table = table.with_cells({column: cells.map(unguarded)})
    if count:
        note(
            f"{table.source}: removed the apostrophe that keeps a spreadsheet from reading a "
            f"formula from {counted(count, 'cell')}."
        )
    return table


def _json_lines(text: str, source: str, every: int, size: limits.TableSize) -> Table:
    """From an object on each line, or from arrays of objects, such as one for each person."""
    if re.match(r"\s*\[", text):
        arrays = (decoding.parse_json(part, source) for part in _BETWEEN_ARRAYS.split(text))
        records = list(enumerate(chain.from_iterable(arrays), 1))
    else:
        records = [
            (number, decoding.parse_json(line.strip(), f"{source}, row {number}"))
            for number, line in enumerate(_lines_of(text), 1)
            if line.strip()
        ]
    for number, record in records:
        if not isinstance(record, dict):
            raise SyntaxLensError(
                f'{source}, row {number}: expected an object such as {{"sentence": "…"}}. '
                "Write one such object on each line."
            )
    names = list(dict.fromkeys(name for _, record in records for name in record))
    if every > 1:  # before the cells are cleaned, which takes most of the time
        keys = set(map(name_key, usual_names("paradigm")))
        paradigm = next((name for name in names if name_key(name) in keys), None)
        filled = [entry for entry in records if any(entry[1].values())]
        paradigms = [str(record.get(paradigm)) for _, record in filled]
        records = list(compress(filled, _is_nth(paradigms, every)))
    rows = ((number, [cell_text(record.get(name)) for name in names]) for number, record in records)
    header = [tidy(cell_text(name)) for name in names]
    return Table.of(source, header, filled_rows(source, rows, size), size)
