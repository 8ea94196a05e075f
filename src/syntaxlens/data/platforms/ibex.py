"""Ibex and PCIbex. Comments name the columns, and name them again whenever they change."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from sys import intern
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, listing, note, warn
from syntaxlens.data.platforms import log
from syntaxlens.data.platforms.log import Log, Named, either, starts_of
from syntaxlens.data.stimuli import distinct_names
from syntaxlens.data.table import Table, as_text, joined_cells, name_key
from syntaxlens.language.normalising import tidy

Layout = tuple[str, ...]
# The platform's own columns get a `§`, since experimenters log theirs under the same names.
_FIRST = ("§received", "§address", "§controller", "§number", "§element", "§type", "§group")
_FIELDS = {
    "Word number": "§position",
    "Word": "§word",
    "Reading time": "§time",
    "Reading time to first answer": "§maze time",
    "Correct": "§maze correct",
    "Sentence": "§sentence",
    "Sentence (or sentence MD5)": "§sentence",
    "Question (NULL if none)": "§question",
    "Answer": "§answer",
    "Whether or not answer was correct (NULL if N/A)": "§correct",
    "Time taken to answer": "§answer time",
    "html": "§sentence",
    "value": "§answer",
    "Field name": "§name",
    "Field value": "§value",
    "PennElementType": "§kind",
    "PennElementName": "§name",
    "Parameter": "§parameter",
    "Value": "§value",
    "EventTime": "§clock",
}
_OF_PCIBEX_ITSELF = ("PennElementType", "PennElementName", "Parameter", "Value", "EventTime")
_SELDOM_WANTED = re.compile(r"Newline\?|Comments|Word on \(|(start|end)Value")
_ANSWERING = ("Choice", "Selection", "Selected", "PressedKey", "Key", "Final")
_DECLARATION = re.compile(r"#\s+(?:Col\. )?(\d+)[.:] (.*?)\.?")
_ESCAPE = re.compile(r"%(2[Cc]|[01][0-9A-F]|7F)")
_MOST_INSTRUCTIONS = 4
_GAPS = ("NULL", "undefined")


def read_ibex(path: Path, named: Named) -> Log:
    frame = _fields(path, named)
    table = log.as_table(str(path), frame, row_noun="line")
    for row in frame.index[~frame["§received"].str[:1].str.isdecimal()][:1]:
        raise SyntaxLensError(f"{table.place(row)}: Ibex did not write this line. Remove it.")
    empty = as_text(pd.Series("", frame.index))
    field = defaultdict(lambda: empty, frame.items())
    # A controller inside PCIbex logs its first two fields as a parameter and a value.
    is_controller = field["§kind"].str.startswith("Controller-")
    is_maze = field["§maze correct"] != ""
    is_word = is_maze | (field["§time"] != "")
    is_question = (field["§answer"] != "") | (field["§answer time"] != "")
    first, second = (field[name].where(is_controller, "") for name in ("§parameter", "§value"))
    submission = starts_of(field["§received"], field["§address"], frame["§block"]).cumsum()
    trial = starts_of(submission, field["§number"]).groupby(submission).cumsum()
    trials = starts_of(submission, trial).cumsum()

    def numbers(cells: pd.Series, name: str, where: pd.Series) -> pd.Series:
        column = log.as_table(str(path), cells.to_frame(name), row_noun="line")
        return column.numbers(0, cells.index[where]).reindex(frame.index)

    time = numbers(either(field["§time"], field["§maze time"]), "Reading time", is_word)
    positions = numbers(either(field["§position"], first), "Word number", is_word)[is_word]
    word = either(field["§word"], second).where(is_word, "")
    outcome = either(field["§maze correct"], field["§correct"]).to_frame("Correct")
    question = either(field["§question"], first).where(is_question, "")
    rows = pd.DataFrame(
        {
            "submission": submission,
            "sender": field["§address"],
            "trial": trial,
            "item": field["§group"],
            "condition": field["§type"],
            "label": field["§type"],
            "position": log.word_positions(table, positions + is_maze[is_word], trials[is_word], 1),
            "word": word if named.verbatim else as_text(word, log.without_underscores),
            "time": time.fillna(numbers(field["§answer time"], "Time taken", is_question)),
            "correct": log.as_table(str(path), outcome, row_noun="line").truths(0),
            "is_maze": is_maze,
            "is_blank": is_word & (word == ""),
            "response": either(field["§answer"], second).where(is_question, ""),
            "is_answer": is_question,
        }
    )
    rows.loc[is_maze & time.isna(), "correct"] = np.nan  # the words after an error were not shown
    shown = either(field["§sentence"], second.where(first.str.startswith("Sentence"), ""))
    rows["sentence"] = _of_each_trial(shown.where(~is_word, ""), trials)
    if question.nunique() > _MOST_INSTRUCTIONS:  # so it is the stimulus, and no instruction
        rows["sentence"] = either(rows["sentence"], question)
    if "§kind" not in frame:  # Ibex numbers the items that have no group, such as fillers
        rows["item"] = either(rows["item"], joined_cells([field["§type"], field["§number"]], "-"))
    own = frame[[name for name in frame if name[0] != "§"]]
    own = own.assign(**_with_elements(rows, field, trials, table, named))
    return Log(str(path), rows, own, hidden=list(filter(_SELDOM_WANTED.match, own)))


def _of_each_trial(cells: pd.Series, trials: pd.Series) -> pd.Series:
    """The last filled cell, in all the rows of its trial."""
    return as_text(cells.mask(cells == "").groupby(trials).transform("last"))


def _with_elements(
    rows: pd.DataFrame, field: Any, trials: pd.Series, table: Table, named: Named
) -> dict[str, pd.Series]:
    """Add to `rows` the answers in a form's fields, and in PCIbex's scales, keys and the like.

    What is asked only once is a questionnaire. Any of that which an option names is returned.
    """
    names, is_form = field["§name"], (field["§kind"] == "") & (field["§name"] != "")
    is_input = field["§parameter"].isin(_ANSWERING) | (is_form & (names != "_REACTION_TIME_"))
    values = field["§value"].where(is_input & (field["§clock"] != "Never"), "")
    inputs = pd.DataFrame({"name": names, "value": values, "trial": trials})[is_input]
    inputs = inputs.drop_duplicates(["name", "trial"], keep="last")  # a person's last word on it
    asked = inputs.groupby(["name", rows["submission"][inputs.index]], observed=True).size()
    often = asked[asked > 2].index.unique("name")
    is_once = (is_input | is_form) & ~names.isin(often)
    rows["apart"] = as_text(is_once, lambda once: log.QUESTIONNAIRE if once else "")
    variety = inputs[inputs["value"] != ""].groupby("name", observed=True)["value"].nunique()
    varying = [name for name in often if variety.get(name, 0) > 1]
    chosen = [name for name in often if name_key(name) == name_key(named.response or "")]
    if not (chosen or named.response or rows["is_answer"].any()):
        chosen = varying
    if len(chosen) > 1 and (named.task == "responses" or (rows["word"] == "").all()):
        raise SyntaxLensError(
            f"{table.source} has answers in {listing(chosen)}. Name one of them with --response."
        )
    if len(chosen) == 1:
        note(f"{table.source}: responses from the element {chosen[0]!r}.")
        is_chosen = rows.index.isin(inputs.index[inputs["name"] == chosen[0]])
        clock = pd.to_numeric(field["§clock"].astype(object), errors="coerce")
        rows["response"] = either(values.where(is_chosen, ""), rows["response"])
        rows["time"] = rows["time"].mask(is_chosen, clock - clock.groupby(trials).transform("min"))
        rows["is_answer"] |= is_chosen
    wanted = filter(named.mentions, names[is_once | names.isin(chosen)].unique())
    return {
        name: rows["response"]
        if name in chosen
        else _of_each_trial(values.where(names == name, ""), rows["submission"])
        for name in wanted
    }


def _fields(path: Path, named: Named) -> pd.DataFrame:
    """Every row, under the names that the comments above it give."""
    cells: dict[Layout, list[str]] = defaultdict(list)
    lines: dict[Layout, array[int]] = defaultdict(lambda: array("q"))
    starts = array("q")
    for number, layout, row in _rows(path, named, starts):
        cells[layout] += map(intern, row)  # nearly every cell recurs
        lines[layout].append(number)
    if not cells:
        raise SyntaxLensError(f"{path} holds no results. Check that it is the file you meant.")
    frames = []
    for layout, flat in cells.items():
        columns = {
            name: as_text(pd.Series(flat[at :: len(layout)], lines[layout], object), _decoded)
            for at, name in enumerate(_names(layout))
        }
        frames.append(pd.DataFrame(columns))
        flat.clear()
    _warn_of_other_columns(path, frames)
    frame = log.stacked(frames).sort_index()
    return frame.assign(**{"§block": np.searchsorted(starts, frame.index)})


def _rows(path: Path, named: Named, starts: Any) -> Iterator[tuple[int, Layout, list[str]]]:
    """Adds to `starts` each line that announces a submission."""
    declared: list[dict[int, str]] = [{}]
    coming: Iterator[tuple[Layout, int]] | None = None
    last: dict[int, int] = {}
    for number, line in log.numbered_lines(path, named):
        if line[0] == "#" or line.startswith('"#'):
            kind, columns = _comment(line)
            if kind == "submission":
                starts.append(number)
            elif kind == "all":
                declared, coming = [{}], None
            elif kind == "next in group":
                declared = [*filter(None, declared), {}]
            if columns:
                declared[-1].update(columns)
                last[len(declared) - 1], coming = columns[-1][0], None
            continue
        if not (row := _cells(line)):
            continue
        if not declared[0]:
            raise SyntaxLensError(
                f"{path}, line {number}: no comment above this row names its columns. Use the "
                "results file as it was downloaded, with the lines that start with #."
            )
        coming = coming or cycle(
            [(tuple(own.values()), last[at]) for at, own in enumerate(declared)]
        )
        layout, stated = next(coming)
        while len(row) > len(layout) and not row[-1]:  # as a spreadsheet pads them
            row.pop()
        if stated < len(layout) and not any(row[stated:]):  # a shorter tail replaced a longer one
            row, layout = row[:stated], layout[:stated]
        if len(row) != len(layout):
            raise SyntaxLensError(
                f"{path}, line {number}: the row has {len(row)} fields, but the comments above it "
                f"name {len(layout)}. "
                + (
                    "The file was cut off or damaged here. Download it again."
                    if len(row) < len(layout)
                    else "A logged value holds a comma, or the columns have changed. Write such a "
                    "comma as %2C."
                )
            )
        yield number, layout, row


def _cells(line: str) -> list[str]:
    """Ibex quotes nothing, and starts each row with ten digits. A spreadsheet may have saved it."""
    if line[10:11] == "," and line[0].isdecimal():
        return line.split(",")
    match = re.match(r'"?\d{10}"?([,;\t])', line)
    cells = next(csv.reader([line], delimiter=match[1] if match else ","))
    return cells if line.strip(',;\t"') else []


@lru_cache(4096)
def _comment(line: str) -> tuple[str, list[tuple[int, str]]]:
    """What kind of comment it is, and the columns that it names, each with its number."""
    line = line.strip(',;\t"')
    if match := _DECLARATION.fullmatch(line):
        return "", [(int(match[1]), match[2])]
    if line.startswith("# ...First 7..."):
        rest = re.findall(r"\[(\d+)\] (.*?)(?= -- \[|$)", line)
        return "all", [*enumerate(_FIRST, 1), *((int(at), name) for at, name in rest)]
    if line.startswith(("# Columns below", "# The lines below")):
        return "all", []
    if line.startswith("# Line "):
        return "next in group", []
    return ("submission" if line.startswith("# Results on") else ""), []


def _names(layout: Layout) -> list[str]:
    """In PCIbex, the experimenter's columns come before those of any controller."""
    rest = list(layout[len(_FIRST) :])
    controller = [at for at, name in enumerate(rest) if name in ("Reading time", "Alternative")]
    controller += [at for at, name in enumerate(rest) if name.startswith("Whether or not")]
    start = controller[-1] if controller else len(rest)
    if "PennElementType" not in rest:
        start = 0
    for at, name in enumerate(rest):
        if at >= start or name in _OF_PCIBEX_ITSELF:
            rest[at] = _FIELDS.get(name, name)
    return distinct_names([*_FIRST, *rest])[: len(layout)]


def _decoded(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '""' in cell:  # saved by a spreadsheet
        cell = cell[1:-1].replace('""', '"')
    return "" if cell in _GAPS else tidy(_ESCAPE.sub(lambda match: unquote(match[0]), cell))


def _warn_of_other_columns(path: Path, frames: list[pd.DataFrame]) -> None:
    """One script logs the same columns with everybody's words."""
    known: set[str] = set()
    people: set[str] = set()
    for frame in frames:
        if "§time" in frame or "§maze time" in frame:
            new = [name for name in frame if name[0] != "§" and name_key(name) not in known]
            if people and new and frame["§received"].iloc[0] not in people:
                warn(
                    f"{path}, line {frame.index[0]}: from here, other columns are logged, such as "
                    f"{listing(new, 3)}. Check that this is still the same experiment."
                )
            known.update(map(name_key, new))
            people.add(frame["§received"].iloc[0])
