"""Runs the analyses of a study file that are not up to date, and writes their index."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from syntaxlens.core import SyntaxLensError, collecting_notes, counted, digest, listing, note, warn
from syntaxlens.core.cache import remembered_sha256
from syntaxlens.core.files import atomic_file, require_writable, sha256_of, write_json
from syntaxlens.core.ownership import delete_ours
from syntaxlens.models.transformer.precision import holding_models
from syntaxlens.study.analysis import Analysis
from syntaxlens.study.execute import claim_outputs, execute
from syntaxlens.study.migration import read_record
from syntaxlens.study.record import RECORD, run_record
from syntaxlens.study.result import REPORT
from syntaxlens.study.saving import claim_results, save_folder
from syntaxlens.study.study_file import read_study

INDEX = "index.html"
_LEDGER = ".syntaxlens-study.json"
_MOST_CAVEATS, _MOST_CHANGES = 6, 3
_MAIN_TABLES = ("effects.csv", "results.csv")


class Step(NamedTuple):
    analysis: str
    command: str
    status: str
    folder: str
    changes: str
    """How its results differ from those that it replaced. Empty if there were none."""


def run_study(path: Path, out: Path, *, overwrite: bool, only: str | None = None) -> list[Step]:
    """With `only` one analysis, there is no index afterwards, and its errors name no line."""
    study = read_study(path, only)
    require_writable(out, folder=True)
    ledger: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError):
        ledger = dict(json.loads((out / _LEDGER).read_bytes()))

    @contextmanager
    def blaming(name: str) -> Iterator[None]:
        try:
            yield
        except SyntaxLensError as error:
            if only:
                raise
            raise SyntaxLensError(f"{study.places[name]}, analysis {name!r}: {error}") from None

    def is_current(name: str) -> bool:
        return ledger.get(name, "") == _stamp(out / name, keys[name])

    def finished(name: str) -> None:
        ledger[name] = _stamp(out / name, keys[name])
        with atomic_file(out / _LEDGER) as scratch:
            write_json(scratch, ledger)

    keys, changes = {}, dict.fromkeys(study.analyses, "")
    for name, analysis in study.analyses.items():
        with blaming(name):
            keys[name] = analysis.fingerprint()
    due = {name: analysis for name, analysis in study.analyses.items() if not is_current(name)}
    keys[""] = digest(study.title, list(keys.items()))  # the index
    if due or not (only or is_current("")):
        claim_results(out, "run", [INDEX], overwrite=overwrite)
        requests = {name: due[name].request(out / name, overwrite=overwrite) for name in due}
        for name, analysis in due.items():
            with blaming(name):
                rehearse(analysis, requests[name])
        delete_index(out, overwrite=overwrite)
        with holding_models():
            for number, (name, analysis) in enumerate(due.items(), 1):
                note(f"\nRunning {name} ({number} of {len(due)}).")
                before = _main_tables(out / name)
                with blaming(name):
                    execute(analysis.spec, requests[name])
                changes[name] = _in_words(before, _main_tables(out / name))
                finished(name)
        if not only:
            save_index(out, study.title, path.name, list(study.analyses), overwrite=overwrite)
            finished("")
    if not only and (
        left := [name for name in ledger if name not in keys and (out / name).is_dir()]
    ):
        warn(
            f"{out} also holds {listing(left)}, which the study no longer has. That was left as "
            "it is."
        )
    return [
        Step(
            name,
            analysis.command,
            "done" if name in due else "up to date",
            str(out / name),
            changes[name],
        )
        for name, analysis in study.analyses.items()
    ]


def _main_tables(folder: Path) -> dict[str, bytes]:
    paths = (folder / name for name in _MAIN_TABLES)
    return {
        path.name: path.read_bytes() for path in paths if path.is_file() and path.stat().st_size
    }


def _in_words(before: dict[str, bytes], after: dict[str, bytes]) -> str:
    """A line for each of the first changes. An interval's ends follow from its estimate."""
    from syntaxlens.study.changes import table_changes  # pandas is slow to import

    lines = []
    for name in filter(after.__contains__, before):
        changes = table_changes(name, before[name], after[name])
        found = [each for each in changes if not re.search(r"_(low|high|bits), in ", each.what)]
        lines += [
            f"{each.what}: from {each.before or 'empty'} to {each.after or 'empty'}"
            for each in found[:_MOST_CHANGES]
        ]
        if more := len(found[_MOST_CHANGES:]):
            lines.append(f"{name}: {counted(more, 'more column')} changed")
    return "\n".join(lines) or ("The results are the same." if before else "")


def _stamp(folder: Path, key: str) -> str | None:
    """None unless each file is as it was saved. It changes if another run is saved there."""
    with suppress(SyntaxLensError, OSError):
        saved = read_record(folder / RECORD)["checksums"]
        if all(remembered_sha256(folder / name) == saved[name] for name in saved):
            return digest(key, sha256_of(folder / RECORD))
    return None


def delete_index(out: Path, *, overwrite: bool) -> None:
    """Before any analysis is redone: if the study stops half way, no old answer stands for it."""
    delete_ours(out, claim_results(out, "run", [INDEX], overwrite=overwrite))


def rehearse(analysis: Analysis, request: Any) -> None:
    """Refuse now what would otherwise stop the study half way."""
    claim_outputs(analysis.spec, request)
    with collecting_notes(silently=True):  # the analysis itself will say the same
        request.rehearse()


def save_index(
    out: Path, title: str, source: str, names: Sequence[str], *, overwrite: bool
) -> None:
    """One page with each analysis's answer and main figure, which leads to its report."""
    from syntaxlens.study.page import Section, page_html  # pandas is slow to import

    sections = [Section("", [("paragraph", source)], style="subtitle")]
    pictures = {}
    for name in names:
        record = read_record(out / name / RECORD)
        section = Section(name, [("paragraph", sentence) for sentence in record["answer"]])
        if caveats := [f"Caveat: {caveat['text']}" for caveat in record["caveats"]]:
            section.parts.append(("points", caveats[:_MOST_CAVEATS]))
        if record["figure"]:
            pictures[name] = (out / name / record["figure"]).read_bytes()
            section.parts.append(("figure", name))
        words = "The full report has more" if len(caveats) > _MOST_CAVEATS else "The full report"
        section.parts.append(("link", {"path": f"{name}/{REPORT}", "words": words}))
        sections.append(section)
    footer = "Each analysis has a folder beside this page, with its tables and its record."
    record = run_record("run", title=title, source=source, analyses=list(names))
    save_folder(
        out, {INDEX: page_html(title, sections, pictures, footer)}, record, overwrite=overwrite
    )
