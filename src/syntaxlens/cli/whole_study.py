"""Commands for the start and the end of a study."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import check_files, emit, point_to, say, show
from syntaxlens.core import note
from syntaxlens.studies.commands import COMMANDS


@o.taking(*COMMANDS["check"].groups)
def check(
    stimuli: o.Stimuli,
    models: Annotated[
        list[str] | None,
        Option("--model", "-m", help="Also look for unknown words, split targets and outliers."),
    ] = None,
    out: o.OutTable = None,
    report: o.Report = None,
    overwrite: o.Overwrite = False,
    **options: Any,
) -> None:
    """Find missing cells, stray words and unmatched conditions in a draft of the stimuli.

    Example: syntaxlens check items.xlsx --target verb_position
    """
    from syntaxlens.studies.check.result import summary

    check_files(out)
    table = sl.check(stimuli, models, report=report, overwrite=overwrite, **options)
    is_shown = out is None and sys.stdout.isatty()
    emit(table.assign(row=table["row"].astype("string").fillna("")) if is_shown else table, out)
    note(summary(table))
    point_to(report)


def run(
    study: Annotated[
        Path, o.argument("A study file (.toml), or the run.json of a results folder.")
    ],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="Default: NAME-results, or FOLDER-rerun for a record."),
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Run a whole study from its file, or do a recorded run again and say what differs.

    Example: syntaxlens run study.toml
    """
    from syntaxlens.studies.run.call import is_record, run_study, source_and_folder

    path, folder = source_and_folder(study, out)
    if is_record(path):
        from syntaxlens.studies.run.rerun import summary

        if len(changes := sl.run(path, folder, overwrite=overwrite)):
            show(changes)
        say(summary(changes))
    else:
        for step in run_study(path, folder, overwrite=overwrite):
            say(f"{step.analysis}: {step.status}")
    page = "index.html" if (folder / "index.html").exists() else "report.html"
    say(f"Open {folder / page}", "bold")
