"""Results on stdout: readable on a terminal, CSV in a pipe."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from syntaxlens.core import note
from syntaxlens.core.progress import printable
from syntaxlens.study.result import REPORT, Result
from syntaxlens.study.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 500


def show_outcome(spec: Spec, request: Any, outcome: Any) -> None:
    """A command that prints a table keeps stdout for that. Any other prints its answer there."""
    out = spec.options.get("out")
    if spec.show:
        for part in spec.show(request, outcome):
            say(part) if isinstance(part, str) else show_table(part)
    elif isinstance(outcome, Result) and out and out.holds != "table":
        show_table(outcome.preview)
        for sentence in outcome.answer:
            say(sentence)
        for caveat in outcome.caveats["text"]:
            say(f"Caveat: {caveat}", "yellow")
        say(f"\nOpen {Path(request.out) / REPORT}", "bold")
    elif isinstance(outcome, Result):
        _print_table(outcome.table, outcome.preview, request)
        if outcome.findings is not None:
            unsaid = (
                text
                for text in outcome.caveats["text"]
                if f"Warning: {text}" not in outcome.run["notes"]
            )
            for line in [*outcome.answer, *(f"Caveat: {text}" for text in unsaid)]:
                note(line)
        if getattr(request, "report", None):
            note(f"Open {Path(request.report) / REPORT}")
    elif hasattr(outcome, "columns"):
        _print_table(outcome, outcome.drop(columns=list(spec.hidden_columns)), request)


def _print_table(table: "pd.DataFrame", summary: "pd.DataFrame", request: Any) -> None:
    from syntaxlens.data.formats.table_writer import csv_blocks

    if getattr(request, "out", None) is not None:
        return
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(csv_blocks(table))
        sys.stdout.buffer.flush()
        return
    show_table(summary.head(_MOST_ROWS))
    if len(summary) > _MOST_ROWS:
        note(f"These are the first {_MOST_ROWS} of {len(summary):,} rows. --out writes them all.")


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


def say(text: str, style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=not sys.stdout.isatty())


def show_table(table: "pd.DataFrame") -> None:
    """A model or a measure that all the rows share stands once, above them."""
    from syntaxlens.study.formatting import number

    for name in ("model", "measure"):
        if name in table and table[name].nunique() == 1:
            say(f"{name}: {table[name].iloc[0]}", "bold")
            table = table.drop(columns=name)
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, kind in table.dtypes.items():
        is_number = kind.kind in "if"
        shown.add_column(
            Text(printable(str(name))), justify="right" if is_number else "left", overflow="fold"
        )
    for row in table.astype(object).where(table.notna(), "").itertuples(index=False):
        cells = (number(cell, 3) if isinstance(cell, float) else str(cell) for cell in row)
        shown.add_row(*(Text(printable(cell)) for cell in cells))
    if len(table):
        _console().print(shown)
