"""A ready experiment. Users' text goes into it as JSON, which the scripts show only as text."""

from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from syntaxlens.analyses.lists.spec import Listing
from syntaxlens.core import SyntaxLensError
from syntaxlens.study.prose import Wording

_FILES = {"jspsych": "experiment.html", "pcibex": "main.js"}
_say = Wording(__name__)


def experiment_files(
    rows: pd.DataFrame, orders: list[list[int]], request: Listing
) -> dict[str, str]:
    if request.platform not in _FILES:
        return {}
    trials = list(map(_trial, rows.to_dict("records")))
    if (request.platform, request.task) == ("pcibex", "reading"):
        for place, trial in zip(rows["place"], trials, strict=True):
            if any(word.startswith("@") for word in trial["words"]):
                raise SyntaxLensError(
                    f"{place}: PCIbex ends a sentence at a word that starts with @. Reword it, or "
                    "use --for jspsych."
                )
    instructions = request.instructions or _say(
        "instructions", task=request.task, scale=request.scale, has_questions=rows["question"].any()
    )
    settings = {"task": request.task, "scale": request.scale, "instructions": instructions}
    lines = ",\n".join(htmlsafe_json_dumps(trial) for trial in trials)
    constants = {
        "SETTINGS": htmlsafe_json_dumps(settings),
        "SENTENCES": f"[\n{lines}\n]",
        "LISTS": orders,
    }
    data = "\n".join(f"const {name} = {value};" for name, value in constants.items())
    name = _FILES[request.platform]
    return {
        name: files(__package__)
        .joinpath(name)
        .read_text(encoding="utf-8")
        .replace("/* MATERIALS */", data)
    }


def _trial(row: dict[str, Any]) -> dict[str, Any]:
    text = row["text"]
    trial = {name: row[name] for name in ("item", "condition", "sentence", "question", "answer")}
    regions = [
        region for region, counts in zip(row["regions"], text.counted, strict=True) if counts
    ]
    trial |= {"words": text.shown_words} | ({"regions": regions} if any(regions) else {})
    return trial | ({"distractors": row["distractors"].split()} if "distractors" in row else {})
