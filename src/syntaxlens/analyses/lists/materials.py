"""The items, fillers and questions of an experiment, as one table."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.lists.spec import Listing
from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Target
from syntaxlens.data.roles import find_role
from syntaxlens.data.sentence import without_word_breaks
from syntaxlens.data.stimuli import Stimuli, read_stimuli, require_whole_items
from syntaxlens.data.targets import assign_regions
from syntaxlens.language.normalising import HOW_TO_MARK_WORDS

ITEM, FILLER, PRACTICE = "item", "filler", "practice"


class Materials(NamedTuple):
    rows: pd.DataFrame
    """Each sentence's `kind`, `item`, `condition`, `sentence`, `question`, `answer`, and its
    `text` as a `Sentence`, with its words' `regions` and its `place` in its file."""
    conditions: list[str]
    sources: dict[str, Any]


def read_materials(request: Listing) -> Materials:
    stimuli = read_stimuli(request.stimuli, request, request, need_labels=True)
    if stimuli.entries[0].group is None:
        raise stimuli.table.lacks("item", "--group")
    require_whole_items(
        stimuli, "Add it, or leave the item out. Fillers go in a file of their own, for --fillers."
    )
    named = {"question": request.question, "answer": request.answer}
    parts = [_rows(stimuli, request, named).assign(kind=ITEM)]
    sources = {"input": stimuli.describe()}
    if request.fillers is not None:
        options = TableOptions(
            encoding=request.encoding, replace=request.replace, verbatim=request.verbatim
        )
        try:
            fillers = read_stimuli(request.fillers, Columns(word_rows="apart"), options)
        except SyntaxLensError as error:  # --text is for the items
            raise SyntaxLensError(
                re.sub(r"Give the right name.*--text.*", "Call one of them 'sentence'.", str(error))
            ) from None
        named = {
            role: name if name and fillers.table.find(name) is not None else None
            for role, name in named.items()
        }
        parts.append(_as_fillers(_rows(fillers, Target(), named), stimuli))
        sources["fillers"] = fillers.describe()
    rows = pd.concat(parts, ignore_index=True)
    limits.require_within(
        limits.SENTENCES_TO_LIST, stimuli.table.source, len(rows), "sentences", "Give fewer."
    )
    if request.task != "ratings":
        for place in rows["place"][without_word_breaks(rows["text"].tolist())][:1]:
            raise SyntaxLensError(
                f"{place}: this sentence's words cannot be told apart. {HOW_TO_MARK_WORDS}"
            )
    return Materials(rows, stimuli.plan.labels, sources)


def _rows(stimuli: Stimuli, target: Target, named: dict[str, str | None]) -> pd.DataFrame:
    regions, table = assign_regions(stimuli, target, may_differ=True), stimuli.table
    has_regions = len(regions.names) > 1 or regions.aligned_on_target
    names = np.array([*regions.names, ""] if has_regions else [""] * 2, object)
    rows = pd.DataFrame(
        {
            "item": [entry.group or "" for entry in stimuli.entries],
            "condition": stimuli.labels,
            "sentence": [text.marked for text in stimuli.sentences],
            "text": stimuli.sentences,
            "regions": [names[own].tolist() for own in regions.of_words],
            "place": list(map(stimuli.place, range(len(stimuli)))),
        }
    )
    question, answer = (
        find_role(table, role) if name is None else table.column(f"--{role}", name)
        for role, name in named.items()
    )
    rows["question"], rows["answer"] = "" if question is None else stimuli.cells(question), ""
    if (is_asked := rows["question"] != "").any():
        if answer is None:
            raise table.lacks("answer", "--answer")
        truths = table.truths(answer, sorted(set(np.array(stimuli.row_numbers)[is_asked])))
        rows["answer"] = (
            truths.reindex(stimuli.row_numbers).map({1: "yes", 0: "no"}).fillna("").to_numpy()
        )
        for place in rows["place"][is_asked & (rows["answer"] == "")][:1]:
            raise SyntaxLensError(f"{place}: this question has no answer. Give it yes or no.")
    return rows.assign(answer=rows["answer"].where(is_asked, ""))


def _as_fillers(rows: pd.DataFrame, stimuli: Stimuli) -> pd.DataFrame:
    """Their items get names of their own, so that none is taken for an experimental one."""
    kinds = np.where(rows["condition"].str.casefold() == PRACTICE, PRACTICE, FILLER)
    own = rows["item"].where(rows["item"] != "", (rows.index + 1).astype(str))
    rows = rows.assign(
        kind=kinds, item=kinds + "-" + own, condition=rows["condition"].replace("", FILLER)
    )
    uses = Counter([*set(stimuli.groups), *rows["item"]])
    for row in rows.itertuples():
        if uses[row.item] > 1:
            raise SyntaxLensError(
                f"{row.place}: another sentence is called {row.item!r} too. Give each filler its "
                "own item."
            )
        if row.condition in stimuli.labels:
            raise SyntaxLensError(
                f"{row.place}: {row.condition!r} is a condition of the items, with which this "
                "filler would be pooled. Rename it."
            )
    return rows
