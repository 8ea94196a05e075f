"""What a child process does for the server."""

import gc
import json
import os
import sys
import threading
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib  # noqa: F401 - before the study's folder is entered, where it would look for settings
import pandas as pd

import syntaxlens as sl
from syntaxlens.core import SyntaxLensError, collecting_notes
from syntaxlens.core.progress import Events, listening
from syntaxlens.data.stimuli import read_stimuli
from syntaxlens.models.calling import score_words
from syntaxlens.predictors.parsing import installed_parser
from syntaxlens.registry import load_scorer
from syntaxlens.study.charts import Chart
from syntaxlens.study.execute import execute
from syntaxlens.study.result import CHARTS
from syntaxlens.study.whole_study import run_study
from syntaxlens.workbench import results
from syntaxlens.workbench.folder import RESULTS, STUDY, Folder, Values
from syntaxlens.workbench.jobs import DONE, FAILED

_MOST_CHECKED, _NEXT_WORDS = 20_000, 5


def run(folder: Folder, name: str) -> None:
    for own, values in folder.analyses().items():
        if name in ("", own):
            folder.inputs(values)
    list(folder.under(RESULTS))  # nothing is written through a link
    run_study(Path(STUDY), Path(RESULTS), overwrite=False, only=name or None)


def look(folder: Folder, values: Values, model: str, rows: list[int], count: int) -> dict[str, Any]:
    """The findings of `check`, and the surprisal of these rows' sentences."""
    analysis = results.checked(
        folder, {key: value for key, value in values.items() if key != "models"}
    )
    request = replace(analysis.request(Path()), report=None)
    findings: Any = [
        {
            "row": None,
            "kind": "",
            "message": "A table this long is checked from the Questions screen.",
        }
    ]
    with collecting_notes(silently=True):
        if count <= _MOST_CHECKED:
            findings = json.loads(execute(analysis.spec, request).table.to_json(orient="records"))
        if not model:
            return {"findings": findings, "scores": []}
        folder.inputs({"command": "check", "models": model})
        stimuli = read_stimuli(request.stimuli, request, request, is_draft=True)
        stimuli = stimuli.subset(
            [entry.row in rows and bool(entry.sentence.text) for entry in stimuli.entries]
        )
        scored = score_words(load_scorer(model), model, stimuli.sentences, stimuli.place)
    return {
        "findings": findings,
        "scores": [
            (int(row), own.surprisal.sum())
            for row, own in zip(stimuli.row_numbers, scored, strict=True)
        ],
    }


def attempt(folder: Folder, sentences: list[str], model: str) -> dict[str, Any]:
    """Each word's surprisal and memory costs, and what the model expected there and at the end."""
    folder.inputs({"command": "check", "models": model})
    parser = installed_parser(sentences)
    costs: Any = {"predictors": "integration,storage", "parser": parser} if parser else {}
    lines = []
    with collecting_notes(silently=True):  # the page has its own word on the trees
        scores = sl.score(sentences, model, **costs)
    for number, words in scores.groupby("sentence_index"):
        likeliest = (
            sl.inspect(model, f"{sentences[number]} x", top=_NEXT_WORDS)
            .groupby("word_index")["candidate"]
            .agg(list)
        )
        shown = words.filter(["word", "surprisal", "integration", "storage"]).assign(
            expected=words["word_index"].map(likeliest)
        )
        lines.append(
            {
                "words": json.loads(pd.DataFrame(shown).to_json(orient="records")),
                "next": likeliest.iloc[-1],
            }
        )
    return {"lines": lines, "parser": parser}


def points(folder: Folder, name: str) -> dict[str, Any]:
    path = folder.inside(f"{RESULTS}/{name}/{CHARTS}")
    charts = json.loads(path.read_bytes()) if path.is_file() else {}
    return {figure: Chart.from_plain(plain).points() for figure, plain in charts.items()}


class _Server(Events):
    def __init__(self) -> None:
        # Libraries print, so the replies get a stream of their own.
        self._replies, self._lock = os.fdopen(os.dup(1), "w"), threading.Lock()
        os.dup2(2, 1)

    def tell(self, kind: str, content: Any) -> None:
        with self._lock:
            print(json.dumps([kind, content]), file=self._replies, flush=True)

    def note(self, message: str, *, is_warning: bool) -> None:
        self.tell("note", f"Warning: {message}" if is_warning else message.strip())

    def progress(self, title: str, done: int, total: int | None, unit: str) -> None:
        self.tell("progress", [title, int(done), total and int(total), unit])


def main() -> None:
    folder, server = Folder(Path(sys.argv[1])), _Server()
    os.chdir(folder.root)
    gc.set_threshold(100_000, 50, 50)  # torch and transformers make a million lasting objects
    os.environ["SYNTAXLENS_QUIET"] = "1"
    tasks: dict[str, Any] = {task.__name__: task for task in (run, look, attempt, points)}
    for task, arguments in map(json.loads, sys.stdin):
        try:
            with listening(server):
                server.tell(DONE, tasks[task](folder, **arguments))
        except SyntaxLensError as error:
            server.tell(FAILED, str(error).replace(f"{folder.root}{os.sep}", ""))
        except Exception as error:
            traceback.print_exc()
            server.tell(
                FAILED, f"Something went wrong inside syntaxlens ({error!r}). Please report it."
            )


if __name__ == "__main__":
    main()
