"""`replicate`: check a paper's tables and figures, and say what holds."""

import pandas as pd

from syntaxlens.core.files import PathLike, require_writable
from syntaxlens.core.options import require_choice
from syntaxlens.core.progress import collecting_notes
from syntaxlens.replication import embeddings, network
from syntaxlens.replication.result import FAILS, HOLDS, INCONCLUSIVE, Notebook, Replication
from syntaxlens.report.folder import run_record, save_folder
from syntaxlens.report.page import Page, Section
from syntaxlens.report.tables import to_csv
from syntaxlens.text.downloads import DATA_SETS, fetch

_PAPERS = {"embeddings": embeddings, "network": network}
_QUICK = (
    "This is a quick run, on samples of the data and with barely trained models. It shows that "
    "everything works. Its numbers and verdicts are not evidence: run without --quick for those."
)


def replicate(
    paper: str, out: PathLike, *, data: PathLike | None = None, quick: bool = False
) -> Replication:
    """Replicate `embeddings` (Kelly et al.) or `network` (Dennis & Mehay), and save it in `out`.

    Trained models and transformer vectors are kept, so an interrupted run resumes.
    """
    require_choice("The paper", paper, _PAPERS)
    module, notebook = _PAPERS[paper], Notebook(require_writable(out, folder=True), data, quick)
    with collecting_notes() as notes:
        for name in module.DATA:  # a missing set should stop the run now, not after training
            fetch(name, data)
        module.run(notebook)
    claims = pd.DataFrame(notebook.claims)
    counts = claims["verdict"].value_counts().reindex([HOLDS, FAILS, INCONCLUSIVE], fill_value=0)
    summary = (
        f"Of {len(claims)} claims, {counts[HOLDS]} hold, {counts[FAILS]} fail and "
        f"{counts[INCONCLUSIVE]} are inconclusive on this data."
    )
    credits = [
        f"{name}: {DATA_SETS[name].credit}; licence: {DATA_SETS[name].licence}."
        for name in module.DATA
    ]
    sections = [
        *([Section("Quick run", [_QUICK], style="caveats")] if quick else []),
        Section(
            "The answer",
            [summary],
            [f"Fails: {text}." for text in claims.loc[claims["verdict"] == FAILS, "claim"]],
            style="answer",
        ),
        Section("Where this differs from the paper", points=notebook.differences, style="caveats"),
        Section("Claims", table=claims),
        *notebook.sections,
        Section("Data", points=credits),
    ]
    page = Page(
        f"{'Quick replication' if quick else 'Replication'} of {module.AUTHORS}",
        module.TITLE,
        sections,
    )
    tables = {
        f"{name}.csv": to_csv(table)
        for name, table in {"claims": claims, **notebook.tables}.items()
    }
    record = run_record(
        "replicate",
        paper=paper,
        quick=quick,
        models=notebook.models,
        notes=list(dict.fromkeys(notes)),
    )
    save_folder(out, {**page.files(), **tables}, record)
    return Replication(claims, notebook.tables)
