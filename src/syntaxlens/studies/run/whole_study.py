"""Runs the analyses of a study file that are not up to date."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from syntaxlens.core import SyntaxLensError, digest, listing, note, warn
from syntaxlens.core.files import atomic_file, require_writable, sha256_of, write_json
from syntaxlens.models.transformer.holding import holding_models
from syntaxlens.studies.run.running import carry_out, fingerprint, require_runnable
from syntaxlens.studies.run.study_file import read_study

_LEDGER = ".syntaxlens-study.json"


class Step(NamedTuple):
    analysis: str
    command: str
    status: str
    folder: str


@contextmanager
def _at(place: str, name: str) -> Iterator[None]:
    try:
        yield
    except SyntaxLensError as error:
        raise SyntaxLensError(f"{place}, analysis {name!r}: {error}") from None


def _stamp(folder: Path, key: str) -> str | None:
    """None unless the folder is whole. It changes if another run is saved there."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if all(
            (folder / name).is_file()
            for name in json.loads((folder / "run.json").read_bytes())["files"]
        ):
            return digest(key, sha256_of(folder / "run.json"))
    return None


def run_study(path: Path, out: Path, *, overwrite: bool) -> list[Step]:
    study, keys, ledger = read_study(path), dict[str, str](), dict[str, Any]()
    require_writable(out, folder=True)
    with suppress(OSError, ValueError, TypeError):
        ledger = dict(json.loads((out / _LEDGER).read_bytes()))

    def is_current(name: str) -> bool:
        return ledger.get(name, "") == _stamp(out / name, keys[name])

    def finished(name: str) -> None:
        ledger[name] = _stamp(out / name, keys[name])
        with atomic_file(out / _LEDGER) as scratch:
            write_json(scratch, ledger)

    for name, analysis in study.analyses.items():
        with _at(study.places[name], name):
            keys[name] = fingerprint(analysis)
    due = {name: analysis for name, analysis in study.analyses.items() if not is_current(name)}
    keys[""] = digest(study.title, list(keys.items()))
    if due or not is_current(""):
        from syntaxlens.studies.run.index import claim_index, save_index  # pandas is slow to import

        claim_index(out, overwrite=overwrite)
        for name, analysis in due.items():
            with _at(study.places[name], name):
                require_runnable(analysis, out / name, overwrite=overwrite)
        with holding_models(
            for_edits=any(one.command == "intervene" for one in study.analyses.values())
        ):
            for number, (name, analysis) in enumerate(due.items(), 1):
                note(f"\nRunning {name} ({number} of {len(due)}).")
                with _at(study.places[name], name):
                    carry_out(analysis, out / name, overwrite=overwrite)
                finished(name)
        save_index(out, study.title, path.name, list(study.analyses), overwrite=overwrite)
        finished("")
    if left := [name for name in ledger if name not in keys and (out / name).is_dir()]:
        warn(
            f"{out} also holds {listing(left)}, which the study no longer has. That was left as "
            "it is."
        )
    return [
        Step(name, analysis.command, "done" if name in due else "up to date", str(out / name))
        for name, analysis in study.analyses.items()
    ]
