"""What has become of each analysis."""

import re
from typing import Any, NamedTuple

from syntaxlens.core import SyntaxLensError
from syntaxlens.study.analysis import Analysis
from syntaxlens.study.migration import read_record
from syntaxlens.study.record import RECORD
from syntaxlens.study.study_file import checked_analysis
from syntaxlens.workbench.folder import RESULTS, STUDY, Folder, Values


class Saved(NamedTuple):
    record: dict[str, Any]
    outdated: str
    """Why it no longer is what the study file would give. Empty if it is."""


def checked(folder: Folder, values: Values) -> Analysis:
    folder.inputs(values)
    return checked_analysis(values, folder.root / STUDY)


def saved(folder: Folder, name: str, values: Values) -> Saved | None:
    path = folder.inside(f"{RESULTS}/{name}/{RECORD}")
    if not path.is_file():
        return None
    record = read_record(path)
    try:
        analysis = checked(folder, values)
        now = Analysis.of(analysis.spec, analysis.request(path.parent))
    except SyntaxLensError as error:
        return Saved(record, f"It can no longer be run as it stands: {error}")
    if now.checksums() != record.get("input_checksums"):
        return Saved(record, "Its data have changed since.")
    if _unpinned(now.written(path.parent)) != _unpinned(record.get("analysis", {})):
        return Saved(record, "Its options have changed since.")
    return Saved(record, "")


def _unpinned(written: Values) -> Values:
    """A record holds each model to the revision that it had."""
    return written | {
        "models": {
            name: re.sub(r"@\w+$", "", model) for name, model in written.get("models", {}).items()
        }
    }
