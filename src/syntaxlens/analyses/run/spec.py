"""`run`: a whole study from its file, or a recorded run again."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any

from syntaxlens.core import PathLike, SyntaxLensError, as_path, option, required
from syntaxlens.core.ownership import writing_alone
from syntaxlens.study import Request, Stage, table_command


class Run(Request, kw_only=False):
    study: PathLike = required("file", "A study file (.toml), or the run.json of a results folder.")
    out: PathLike | None = option(
        "output", None, "Default: NAME-results beside a study, or FOLDER-rerun beside a record."
    )
    _: KW_ONLY
    overwrite: bool = option("switch", False, "Replace other results there.", scope="call")

    @property
    def is_rerun(self) -> bool:
        return Path(self.study).suffix.lower() == ".json"

    @property
    def folder(self) -> Path:
        path = as_path(self.study)
        if self.out is not None:
            return as_path(self.out)
        if not self.is_rerun:
            return path.with_name(f"{path.stem}-results")
        first = path.parent if path.parent.name not in ("", "..") else path.parent.resolve()
        return first.with_name(f"{first.name}-rerun")


def _shown(request: Run, rows: Any) -> Iterator[Any]:
    if request.is_rerun:
        from syntaxlens.study.rerun import summary

        yield from (rows, summary(rows))
    else:
        for step in rows:
            yield f"{step.analysis}: {step.status}"
            yield from (f"  {line}" for line in step.changes.splitlines())
    index = request.folder / "index.html"
    yield f"Open {index if index.exists() else request.folder / 'report.html'}"


@table_command(Run, stage=Stage.STUDY, example="study.toml", show=_shown)
def run(request: Run) -> Any:
    """Run what is not up to date in a study file, or do a recorded run again and say what differs.

    Returns:
        For a study, each `analysis` with its `command`, `status`, `folder` and `changes`. For a
        record, each difference from the first run: its `analysis`, `kind`, `what`, `before` and
        `after`.

    Examples:
        >>> sl.run("study.toml")["analysis"].tolist()
        ['check', 'layers', 'surprisal']
    """
    from syntaxlens.data.formats.decoding import existing_file
    from syntaxlens.study.whole_study import run_study

    path = existing_file(request.study)
    if path.suffix.lower() not in (".toml", ".json"):
        raise SyntaxLensError(
            f"{path} is neither a study file nor a record. Name a .toml file, or a run.json."
        )
    with writing_alone(request.folder):
        if request.is_rerun:
            from syntaxlens.study.rerun import rerun  # a study that is up to date needs no pandas

            return rerun(path, request.folder, overwrite=request.overwrite)
        return run_study(path, request.folder, overwrite=request.overwrite)
