"""Results on stdout: readable on a terminal, CSV in a pipe."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from syntaxlens.core import SyntaxLensError, note
from syntaxlens.core.files import require_format, require_writable
from syntaxlens.core.progress import printable

if TYPE_CHECKING:
    import pandas as pd

    from syntaxlens.studies.compare.result import Comparison

_ROWS_ON_A_TERMINAL = 500


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


def say(text: str, style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=not sys.stdout.isatty())


def check_files(
    *paths: Path | None,
    figure: Path | None = None,
    inputs: Any = (),
    formats: Sequence[str] | None = (".csv", ".tsv", ".xlsx"),
) -> None:
    """Refuse an output that cannot be written, or that is an input, before the work starts."""
    if figure:
        from syntaxlens.report.saving import figure_format

        figure_format(figure)
    taken = [Path(name).resolve() for name in inputs if os.path.isfile(name)]  # noqa: PTH113 - any text
    for path in filter(None, (*paths, figure)):
        if require_writable(path, folder=False).resolve() in taken:
            raise SyntaxLensError(
                f"{path} is already an input or output of this command. Give another name."
            )
        taken.append(path.resolve())
    if formats:
        for path in filter(None, paths):
            require_format(path, *formats)


def check_folder(out: Path, names: list[str], *, inputs: Any) -> None:
    if require_writable(out, folder=True).is_dir():
        check_files(*(out / name for name in names), inputs=inputs)


def emit(table: "pd.DataFrame", out: Path | None, *, on_terminal: list[str] | None = None) -> None:
    from syntaxlens.formats.table_writer import to_csv
    from syntaxlens.report.saving import save_table

    if out:
        save_table(table, out)
    elif sys.stdout.isatty():
        show(table[on_terminal or table.columns].head(_ROWS_ON_A_TERMINAL), fold_constants=True)
        if len(table) > _ROWS_ON_A_TERMINAL:
            note(
                f"These are the first {_ROWS_ON_A_TERMINAL} of {len(table):,} rows. --out writes "
                "them all."
            )
    else:
        sys.stdout.buffer.write(to_csv(table).encode())
        sys.stdout.buffer.flush()


def show(table: "pd.DataFrame", *, fold_constants: bool = False) -> None:
    from syntaxlens.report.formatting import number

    for name in ("model", "measure") if fold_constants else ():
        if name in table and table[name].nunique() == 1:
            say(f"{name}: {table[name].iloc[0]}", "bold")
            table = table.drop(columns=name)
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, kind in table.dtypes.items():
        shown.add_column(
            Text(printable(str(name))),
            justify="right" if kind.kind in "if" else "left",
            overflow="fold",
        )
    for row in table.itertuples(index=False):
        shown.add_row(
            *(
                Text(number(cell, 3) if isinstance(cell, float) else printable(str(cell)))
                for cell in row
            )
        )
    _console().print(shown)


def show_comparison(result: "Comparison", out: Path) -> None:
    from syntaxlens.report.formatting import interval_column, number, short_names
    from syntaxlens.studies.compare.findings import DPRIME_WARNING

    names = short_names(result.table["model"].unique())
    for factor, ranking in result.ranking.groupby("factor", sort=False):
        table = result.table[result.table["factor"] == factor]
        shown = ranking[["model", "variant"]].assign(accuracy=interval_column(ranking, "accuracy"))
        conditions = list(table["condition"].unique())
        for condition in conditions[: max((_console().width - 48) // 9, 1)]:
            dprimes = table[table["condition"] == condition].set_index(["model", "variant"])[
                "dprime"
            ]
            shown[f"d′ {condition}"] = [
                number(dprimes[key])
                for key in zip(ranking["model"], ranking["variant"], strict=True)
            ]
        say(f"\nSeparating {factor}: {', '.join(conditions)}", "bold")
        show(shown.assign(model=shown["model"].map(names)))
    say(DPRIME_WARNING + "\n", "dim")
    for sentence in result.answer:
        say(sentence)
    for caveat in result.caveats["text"]:
        say(f"Caveat: {caveat}", "yellow")
    say(f"\nOpen {out / 'report.html'}", "bold")
