"""Does a recorded run again, and says what differs."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, in_words, note
from syntaxlens.core.files import sha256_of
from syntaxlens.models.sites import UNTRAINED
from syntaxlens.models.transformer.holding import holding_models
from syntaxlens.registry import INPUT_EMBEDDINGS
from syntaxlens.report.analysis import STIMULI, Analysis, located_model
from syntaxlens.report.record import FORMAT, FORMAT_VERSION
from syntaxlens.report.saving import save_table
from syntaxlens.studies.commands import COMMANDS
from syntaxlens.studies.run.index import claim_index, save_index
from syntaxlens.studies.run.running import carry_out, fingerprint, require_runnable
from syntaxlens.studies.run.study_file import checked_analysis, kinds_of_options

TOLERANCE = 0.001
"""Float32 sums come out a little differently on another processor, or in other batches."""
_IDENTITY = ("revision", "sha256", "checksum", "precision")


class Change(NamedTuple):
    kind: str
    what: str
    before: str
    after: str


def _read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != FORMAT or record["command"] not in (*COMMANDS, "run"):
            raise ValueError
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise SyntaxLensError(
            f"{path} is not the record of a run. Name the run.json in a results folder."
        ) from None
    if is_newer:
        raise SyntaxLensError(f"{path} was written by a newer syntaxlens. Upgrade to run it.")
    return record


def _from_release(record: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Version 0.1 recorded names as they were typed, so they are sought in the likely places."""
    if record["command"] == "replicate":
        return {"command": "replicate", "paper": record["paper"], "quick": record["quick"]}
    bases = [folder.parent, Path.cwd(), folder]
    known = kinds_of_options(record["command"])
    options = {
        k: v
        for k, v in record["options"].items()
        if v is not None and k in known and k not in ("cache", "device")
    }

    def found(name: str) -> str | None:
        return next(
            (str(base / name) for base in bases if (base / Path(name).expanduser()).exists()), None
        )

    for key, name in (("input", STIMULI), ("test", "test")):
        if key in record:
            source = record[key]["source"]
            file, _, _ = source.partition(", sheet ")
            if not (path := found(source) or found(file) or found(Path(file).name)):
                raise SyntaxLensError(
                    f"{folder / 'run.json'}: its input, {source!r}, is not beside the results "
                    "folder or in the working folder. Put it there, or run this from where the "
                    "first run started."
                )
            options[name] = path
    if "frequency" in options:
        options["frequency"] = found(options["frequency"]) or options["frequency"]
    models = {}
    for name, facts in record["models"].items():
        if not name.endswith(UNTRAINED):
            paths = (
                spec
                for base in bases
                if (spec := str(located_model(name, base))) != name
                and Path(spec.removeprefix(INPUT_EMBEDDINGS)).exists()
            )
            models[name] = (
                f"{name.partition('@')[0]}@{facts['revision']}"
                if facts.get("revision")
                else next(paths, name)
            )
    return {"command": record["command"], "models": models, **options}


def _analysis_of(record: Mapping[str, Any], path: Path) -> Analysis:
    try:
        written = dict(record.get("analysis") or _from_release(record, path.absolute().parent))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        if isinstance(error, SyntaxLensError):
            raise
        raise SyntaxLensError(f"{path} is damaged. Copy it again.") from None
    if lacks := written.pop("lacks", None):
        raise SyntaxLensError(
            f"{path}: {in_words(lacks)} came from Python, and so was not recorded. Run that "
            "program again, or complete the study.toml beside it and run that."
        )
    return checked_analysis(written, path)


def rerun(path: Path, out: Path, *, overwrite: bool) -> pd.DataFrame:
    record, folder = _read_record(path), path.parent
    if out.resolve() == folder.resolve():
        raise SyntaxLensError(f"{out} holds the run to compare with. Give --out a new folder.")
    is_study = record["command"] == "run"
    names = [Path(str(name)).name for name in record.get("analyses", ())] if is_study else [""]
    if ".." in names or not names:
        raise SyntaxLensError(f"{path} is damaged. Copy it again.")
    records = (
        {name: _read_record(folder / name / "run.json") for name in names}
        if is_study
        else {"": record}
    )
    analyses = {name: _analysis_of(one, folder / name / path.name) for name, one in records.items()}
    if is_study:
        claim_index(out, overwrite=overwrite)
    for name, analysis in analyses.items():
        fingerprint(analysis)  # finds every model
        require_runnable(analysis, out / name, overwrite=overwrite)
    rows = []
    with holding_models(for_edits=any(one.command == "intervene" for one in analyses.values())):
        for name, analysis in analyses.items():
            note(f"Running {name or analysis.command} again.")
            # Numbers from the cache would agree with the first run whatever had changed.
            afresh = {} if analysis.command == "replicate" else {"cache": False}
            carry_out(analysis, out / name, overwrite=overwrite, **afresh)
            changes = _changes(
                records[name], _read_record(out / name / "run.json"), folder / name, out / name
            )
            rows += [(name or analysis.command, *change) for change in changes]
    if is_study:
        save_index(
            out, str(record.get("title")), str(record.get("source")), names, overwrite=overwrite
        )
    table = pd.DataFrame(rows, columns=["analysis", *Change._fields])
    save_table(table, out / "changes.csv")
    return table


def _input_checksums(record: Mapping[str, Any]) -> dict[str, str]:
    keys = {"input": STIMULI, "test": "test"}
    return record.get(
        "input_checksums",
        {
            name: record[key]["sha256"]
            for key, name in keys.items()
            if "sha256" in record.get(key, {})
        },
    )


def _changes(
    old: Mapping[str, Any], new: Mapping[str, Any], before: Path, after: Path
) -> Iterator[Change]:
    def unequal(
        kind: str, first: Mapping[str, Any], second: Mapping[str, Any], prefix: str = ""
    ) -> Iterator[Change]:
        for key in first:
            if key in second and first[key] != second[key]:
                yield Change(kind, prefix + key, str(first[key]), str(second[key]))

    yield from unequal("input", _input_checksums(old), _input_checksums(new))
    for name, facts in old["models"].items():
        identity = {key: facts[key] for key in _IDENTITY if key in facts}
        yield from unequal("model", identity, new["models"].get(name, {}), f"{name}: ")
    yield from unequal("version", old["versions"], new["versions"])
    for name in old["files"]:
        if not name.endswith(".csv") or Path(name).name != name or name == "generated-stimuli.csv":
            continue
        if not ((before / name).is_file() and (after / name).is_file()):
            yield Change(
                "numbers",
                name,
                *("there" if (side / name).is_file() else "absent" for side in (before, after)),
            )
        elif (found := sha256_of(before / name)) != old.get("checksums", {}).get(name, found):
            yield Change("numbers", name, "edited since it was saved", "not compared")
        elif found != sha256_of(after / name):
            yield from _table_changes(name, before / name, after / name)


def _table_changes(name: str, *paths: Path) -> Iterator[Change]:
    """Columns that a later version added are no change."""
    old, new = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)
    if len(old) != len(new):
        yield Change("numbers", name, counted(len(old), "row"), counted(len(new), "row"))
        return
    for column in old:
        if column not in new:
            yield Change("numbers", f"{name}: {column}", "there", "absent")
            continue
        first, second = (pd.to_numeric(table[column], errors="coerce") for table in (old, new))
        # A small p is compared by its ratio alone.
        close = (
            np.isclose(first, second, 0.05, 0)
            if column.startswith("p_")
            else np.isclose(first, second, TOLERANCE, TOLERANCE)
        )
        if (differs := (old[column] != new[column]) & ~close).any():
            worst = (first - second).abs()[differs].fillna(np.inf).idxmax()
            what = (
                f"{name}: {column}, in {differs.sum():,} of {counted(len(old), 'row')}; most in "
                f"row {worst + 2}"
            )
            yield Change("numbers", what, old[column][worst], new[column][worst])


def summary(changes: pd.DataFrame) -> str:
    kinds = {"input": "inputs", "model": "models", "version": "versions", "numbers": "numbers"}
    differ = [words for kind, words in kinds.items() if kind in set(changes["kind"])]
    same = [words for words in kinds.values() if words not in differ]
    said = f"The {in_words(differ)} differ. " * bool(
        differ
    ) + f"The {in_words(same)} are the same." * bool(same)
    return said.strip() + f" Numbers count as the same within {TOLERANCE:g}, or 0.1%." * (
        "numbers" in same
    )
