"""Numbers, names and tables as a reader sees them."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Any, Literal

import pandas as pd

Digits = int | Literal["ratio"]
"""Decimal places, or as many as keep a ratio from being rounded to 0."""
_ENDS = ("", "_low", "_high")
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


def number(value: float, digits: Digits = 2) -> str:
    if pd.isna(value):
        return ""
    form = f"z.{digits}f"
    if digits == "ratio":
        form = "#.2g" if not 0.1 <= value < 1e7 else ".2f" if value < 100 else ",.0f"
    return format(value, form).replace("-", "−")


def with_interval(value: float, low: float, high: float, digits: Digits = 2) -> str:
    """`0.91 [0.88, 0.94]`."""
    bounds = "" if pd.isna(low) else f" [{number(low, digits)}, {number(high, digits)}]"
    return number(value, digits) + bounds


def interval_column(table: pd.DataFrame, name: str, digits: Digits = 2) -> pd.Series:
    """From a column, and its `_low` and `_high` where it has them."""
    cells = table.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)
    texts = [with_interval(value, low, high, digits) for value, low, high in cells]
    return pd.Series(texts, table.index, dtype=object)


def in_bits(table: pd.DataFrame, names: Iterable[str], rows: Any = slice(None)) -> pd.DataFrame:
    """Columns of nats, with their intervals, in the unit that reports use."""
    columns = table.columns.intersection([name + end for name in names for end in _ENDS])
    table = table.copy()
    table.loc[rows, columns] /= math.log(2)
    return table


def with_bits(table: pd.DataFrame, names: Sequence[str], rows: Any = slice(None)) -> pd.DataFrame:
    """Add `effect_bits` beside `effect`, so that a report's numbers can be found in its tables."""
    new = {
        name + end: f"{name}_bits{end}" for name in names for end in _ENDS if name + end in table
    }
    return table.join(in_bits(table, names).loc[rows, list(new)].rename(columns=new))


def short_names(models: Sequence[str]) -> dict[str, str]:
    """The last part of each path or id, or else enough of it to tell them apart."""
    clutter = re.compile(r"^(embeddings:)?.*[/\\](?=.)|(?<=.)\.(txt|vec|bin)(\.gz)?$")
    short = {name: clutter.sub(r"\1", name.rstrip("/\\")) for name in models}
    if len(set(short.values())) == len(short):
        return short
    paths = [name for name in models if os.path.isabs(name)]  # noqa: PTH117 - any text
    shared = ""
    with suppress(ValueError):  # there are none, or they lie on several drives
        shared = os.path.commonpath(paths) + os.sep
    longer = {name: name.removeprefix(shared) if name in paths else name for name in models}
    return longer if len(set(longer.values())) == len(longer) else {name: name for name in models}


def p_value(p: float) -> str:
    return f"{p:.2g}" if p < 0.001 else number(p, 3)


def ranges(numbers: Iterable[int]) -> str:
    """`1, 2, 4–7`."""
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    listed = ([str(value) for _, value in run] for _, run in runs)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(run) for run in listed)


def shown_table(
    table: pd.DataFrame, titles: Mapping[str, str], digits: int | Mapping[str, Digits] = 2
) -> pd.DataFrame:
    """Some columns as text, under their titles. Those that are absent or empty are left out.

    An estimate gets its interval, a p-value its own rounding, and a model its short name.
    `digits` is for all the columns, or by name.
    """
    shown = {}
    for name, title in titles.items():
        if name not in table or (table[name].isna() | table[name].astype(str).eq("")).all():
            continue
        cells = table[name]
        if name in ("model", "other_model"):
            shown[title] = cells.map(short_names(cells.unique()))
        elif name == "p" or name.startswith("p_"):
            shown[title] = cells.map(p_value)
        elif cells.dtype.kind == "f":
            places = digits if isinstance(digits, int) else digits.get(name, 2)
            shown[title] = interval_column(table, name, places)
        else:
            is_count = cells.dtype.kind == "i" and name.partition("_")[0] in ("n", "rows")
            texts = cells.map("{:,}".format) if is_count else cells.astype(object)
            shown[title] = texts.where(cells.notna(), "")
    return pd.DataFrame(shown)


def clipped(labels: Collection[str], width: int = 36) -> dict[str, str]:
    """Each label cut to about `width` characters, keeping whatever tells it from the others."""
    alike: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        alike.setdefault(_cut(label, width), []).append(label)
    shown = {}
    for short, group in alike.items():
        columns = zip(*group, strict=False)
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
        side = width // 4
        for label in group:
            middle = _cut(label[max(shared - side, side) :], width - side)
            shown[label] = f"{_cut(label[:side], width)}…{middle}" if len(group) > 1 else short
    repeated = Counter(shown.values())
    return {
        label: f"{shown[label]} ({at})" if repeated[shown[label]] > 1 else shown[label]
        for at, label in enumerate(dict.fromkeys(labels), 1)
    }


def _cut(label: str, width: int) -> str:
    label = "".join(character if character.isprintable() else "\ufffd" for character in label)
    return label if len(label) <= width else f"{label[: width // 2 - 1]}…{label[-width // 2 :]}"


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
