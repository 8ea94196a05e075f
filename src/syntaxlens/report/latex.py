"""Tables for LaTeX, in which users' text stays text."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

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
