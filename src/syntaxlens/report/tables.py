"""Tables as CSV, XLSX and LaTeX, in which users' text stays text."""

import io
import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from syntaxlens.core.errors import SyntaxLensError

DPRIME_WARNING = "d′ rewards a tight condition as well as a distant one, so rank by accuracy."
# What a spreadsheet would run. Plain numbers and bare punctuation are harmless, and stay usable.
_FORMULA = re.compile(r"'*[=+\-@]")
_HARMLESS = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?[.,%]?|[=@+]|-+[.,!?'\"]*")
_SHEET_ROWS, _CELL_CHARACTERS = 2**20, 2**15 - 1
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "×": r"$\times$",
    "′": r"$'$",
    "−": "$-$",
}


def guarded(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return "'" + cell
    return cell


def to_csv(table: pd.DataFrame, separator: str = ",") -> str:
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(guarded)
    return safe.rename(columns=guarded).to_csv(
        sep=separator, index=False, lineterminator="\n", float_format="%.8g"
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
    workbook, buffer = Workbook(write_only=True), io.BytesIO()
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


def latex_text(text: str) -> str:
    visible = (c for c in text if unicodedata.category(c) != "Cc")
    return "".join(_LATEX.get(character, character) for character in visible)


def to_latex(table: pd.DataFrame, text_columns: int, caption: str) -> str:
    def line(cells: Sequence[object]) -> str:
        return " & ".join(latex_text(str(cell)) for cell in cells) + r" \\"

    alignment = "l" * text_columns + "r" * (table.shape[1] - text_columns)
    lines = [
        r"% Needs \usepackage{booktabs,longtable}.",
        rf"\begin{{longtable}}{{{alignment}}}",
        rf"\caption{{{latex_text(caption)}}} \\",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        r"\endhead",
        *map(line, table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{longtable}",
    ]
    return "\n".join(lines) + "\n"


def number(value: float, digits: int = 2) -> str:
    return "" if pd.isna(value) else f"{value:z.{digits}f}".replace("-", "−")


def interval_column(table: pd.DataFrame, name: str, digits: int = 2) -> pd.Series:
    """`0.91 [0.88, 0.94]`, from a column and its `_low` and `_high` where it has them."""
    cells = table.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)
    texts = [
        number(value, digits)
        + ("" if pd.isna(low) else f" [{number(low, digits)}, {number(high, digits)}]")
        for value, low, high in cells
    ]
    return pd.Series(texts, table.index, dtype=object)


def short_names(models: Sequence[str]) -> dict[str, str]:
    """The last part of each path or id, unless that would make two of them alike."""
    clutter = re.compile(r"^(embeddings:)?.*[/\\](?=.)|(?<=.)\.(txt|vec|bin)(\.gz)?$")
    short = {name: clutter.sub(r"\1", name.rstrip("/\\")) for name in models}
    return short if len(set(short.values())) == len(short) else {name: name for name in models}


def shortened(text: str, models: Sequence[str]) -> str:
    for name, short in sorted(short_names(models).items(), key=lambda pair: -len(pair[0])):
        text = text.replace(f"{name} ", f"{short} ")
    return text


def layer_runs(labels: list[str]) -> str:
    """Join variants with semicolons, writing three or more consecutive layers as `layer4-7`."""
    parts, start = [], 0
    for index, label in enumerate(labels):
        match = re.fullmatch(r"(.*layer)(\d+)", label)
        if match and labels[index + 1 : index + 2] == [f"{match[1]}{int(match[2]) + 1}"]:
            continue
        if match and index - start > 1:
            parts.append(f"{labels[start]}-{match[2]}")
        else:
            parts += labels[start : index + 1]
        start = index + 1
    return "; ".join(parts)


def reading_summary(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "gain (nats a word)": interval_column(table, "gain", 4),
        "ms per bit": interval_column(table, "ms_per_bit"),
    }
    return table[["model", "measure", "n"]].assign(**columns)
