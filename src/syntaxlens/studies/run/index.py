"""One page that leads to every analysis of a study."""

import json
from collections.abc import Sequence
from pathlib import Path

from syntaxlens.report.html import Page, Section
from syntaxlens.report.record import run_record
from syntaxlens.report.saving import claim_results, save_folder

_INDEX, _MOST_SENTENCES = "index.html", 6


def claim_index(out: Path, *, overwrite: bool) -> None:
    claim_results(out, "run", [_INDEX], overwrite=overwrite, has_report=False)


def save_index(
    out: Path, title: str, source: str, names: Sequence[str], *, overwrite: bool
) -> None:
    page = Page(title, source, [_section(out, name) for name in names], is_index=True)
    record = run_record("run", title=title, source=source, analyses=list(names))
    save_folder(out, {_INDEX: page.html()}, record, overwrite=overwrite)


def _section(out: Path, name: str) -> Section:
    record = json.loads((out / name / "run.json").read_bytes())
    answer, caveats = record["answer"], [f"Caveat: {one['text']}" for one in record["caveats"]]
    more = len(answer) > _MOST_SENTENCES or len(caveats) > _MOST_SENTENCES
    return Section(
        name,
        answer[:_MOST_SENTENCES],
        caveats[:_MOST_SENTENCES],
        picture=(out / name / record["figure"]).read_bytes() if record["figure"] else b"",
        link=(f"{name}/report.html", "The full report" + " has more" * more),
    )
