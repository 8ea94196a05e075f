"""Does a recorded run again, and says what differs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from syntaxlens.core import SyntaxLensError, in_words, note
from syntaxlens.core.files import sha256_of
from syntaxlens.core.ownership import is_input
from syntaxlens.models.transformer.precision import holding_models
from syntaxlens.study.analysis import Analysis
from syntaxlens.study.changes import TOLERANCE, Change, table_changes
from syntaxlens.study.execute import execute
from syntaxlens.study.migration import read_record
from syntaxlens.study.record import RECORD
from syntaxlens.study.saving import add_table, claim_results, command_of
from syntaxlens.study.study_file import checked_analysis
from syntaxlens.study.whole_study import INDEX, delete_index, rehearse, save_index

_CHANGES = "changes.csv"
_IDENTITY = ("revision", "sha256", "checksum", "precision")


def rerun(path: Path, out: Path, *, overwrite: bool) -> pd.DataFrame:
    """Run the analysis of a record, or all those of a study, into `out`. Gives the changes."""
    record = read_record(path)
    folder = path.parent
    if out.resolve() == folder.resolve():
        raise SyntaxLensError(f"{out} holds the run to compare with. Give --out a new folder.")
    is_study = record["command"] == "run"
    records = {"": record}
    if is_study:
        names = [Path(str(name)).name for name in record.get("analyses", ())]
        if ".." in names or not names:
            raise SyntaxLensError(f"{path} is damaged. Copy it again.")
        records = {name: read_record(folder / name / RECORD) for name in names}
    analyses = {name: _analysis_of(records[name], folder / name / path.name) for name in records}
    requests = {}
    for name, analysis in analyses.items():
        analysis.fingerprint()  # finds every model
        # Numbers from the cache would agree with the first run whatever had changed.
        requests[name] = analysis.request(out / name, overwrite=overwrite, cache=False)
        rehearse(analysis, requests[name])
    own_files = [INDEX, _CHANGES] if is_study else [_CHANGES]
    claim_results(out, command_of(record), own_files, overwrite=overwrite)
    if is_study:
        delete_index(out, overwrite=overwrite)
    rows = []
    with holding_models():
        for name, analysis in analyses.items():
            note(f"Running {name or analysis.command} again.")
            execute(analysis.spec, requests[name])
            changes = _changes(records[name], folder / name, out / name)
            rows += [(name or analysis.command, *change) for change in changes]
    if is_study:
        title, source = str(record.get("title")), str(record.get("source"))
        save_index(out, title, source, list(records), overwrite=overwrite)
    table = pd.DataFrame(rows, columns=["analysis", *Change._fields])
    add_table(out, _CHANGES, table)
    return table


def _analysis_of(record: Mapping[str, Any], path: Path) -> Analysis:
    if not isinstance(record.get("analysis"), dict):
        raise SyntaxLensError(f"{path} is damaged. Copy it again.")
    written = dict(record["analysis"])
    if lacks := written.pop("lacks", None):
        raise SyntaxLensError(
            f"{path}: {in_words(lacks)} came from Python, and so was not recorded. Run that "
            "program again, or complete the study.toml beside it and run that."
        )
    return checked_analysis(written, path)


def _changes(old: Mapping[str, Any], before: Path, after: Path) -> Iterator[Change]:
    new = read_record(after / RECORD)
    yield from _unequal("input", old["input_checksums"], new["input_checksums"])
    for name, facts in old["models"].items():
        identity = {key: facts[key] for key in _IDENTITY if key in facts}
        yield from _unequal("model", identity, new["models"].get(name, {}), f"{name}: ")
    yield from _unequal("version", old["versions"], new["versions"])
    for name in old["files"]:
        # The demo's stimuli lie among its results, but are an input.
        is_table = name.endswith(".csv") and Path(name).name == name and name != _CHANGES
        if not is_table or is_input(before / name):
            continue
        present = ["there" if (side / name).is_file() else "absent" for side in (before, after)]
        if "absent" in present:
            yield Change("numbers", name, *present)
        elif (found := sha256_of(before / name)) != old["checksums"].get(name, found):
            yield Change("numbers", name, "edited since it was saved", "not compared")
        elif found != sha256_of(after / name):
            yield from table_changes(
                name, (before / name).read_bytes(), (after / name).read_bytes()
            )


def _unequal(
    kind: str, first: Mapping[str, Any], second: Mapping[str, Any], prefix: str = ""
) -> Iterator[Change]:
    for key in first:
        if key in second and first[key] != second[key]:
            yield Change(kind, prefix + key, str(first[key]), str(second[key]))


def summary(changes: pd.DataFrame) -> str:
    """Which kinds of thing differ, and which do not."""
    kinds = {"input": "inputs", "model": "models", "version": "versions", "numbers": "numbers"}
    differ = [words for kind, words in kinds.items() if kind in set(changes["kind"])]
    same = [words for words in kinds.values() if words not in differ]
    said = []
    if differ:
        said.append(f"The {in_words(differ)} differ.")
    if same:
        said.append(f"The {in_words(same)} are the same.")
    if "numbers" in same:
        said.append(f"Numbers count as the same within {TOLERANCE:g}, or 0.1%.")
    return " ".join(said)
