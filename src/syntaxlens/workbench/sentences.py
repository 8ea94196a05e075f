"""From a row of a report, or a point of a figure, to the sentences behind it."""

import re
from collections.abc import Mapping

import pandas as pd

from syntaxlens.core import collecting_notes
from syntaxlens.data.conditions import CROSS
from syntaxlens.data.options import Columns
from syntaxlens.data.stimuli import read_stimuli
from syntaxlens.study.analysis import STIMULI
from syntaxlens.study.loading import load
from syntaxlens.workbench import results, tables
from syntaxlens.workbench.folder import RESULTS, Folder, Values, listed

_NAMES_CONDITIONS = re.compile(r"condition|contrast|other|less|baseline|level|task|structure")
_SAME = {"group": "item", "text": "sentence"}


def sentences_of(folder: Folder, name: str, values: Values) -> pd.DataFrame:
    """With the `item` and `condition` that the results use, where there are such."""
    analysis, place = results.checked(folder, values), folder.inside(f"{RESULTS}/{name}")
    request = analysis.request(place)
    with collecting_notes(silently=True):
        if own := request.tested_sentences():
            return pd.DataFrame(own)
        if isinstance(request, Columns):
            stimuli = read_stimuli(analysis.options[STIMULI], request, request)  # type: ignore[arg-type]
            items = [entry.group or "" for entry in stimuli.entries]
            rows = pd.DataFrame(
                {"row": stimuli.row_numbers, "item": items, "condition": stimuli.labels}
            )
            return rows.assign(sentence=[text.text for text in stimuli.sentences])
        for table in load(place).tables.values():
            if "sentence" in table and "contrast" not in table and table["sentence"].any():
                return (
                    table.rename(columns={"group": "item"})
                    .filter(["item", "condition", "sentence"])
                    .drop_duplicates()
                )
    if not values.get(STIMULI):
        return pd.DataFrame()
    sheet = tables.sheet_of(folder, listed(values[STIMULI])[0], values)
    rows, roles = sheet.table.frame.set_axis(sheet.names, axis=1), sheet.roles()
    named = {
        "item": roles["group"],
        "condition": roles["label"],
        "sentence": roles.get("text") or roles.get("sentence", []),
    }
    if not all(own and set(own) <= set(rows) for own in named.values()):
        return rows.loc[:, ~rows.columns.duplicated()].rename(columns=str.lower)
    distinct = rows.loc[:, ~rows.columns.duplicated()].drop_duplicates(
        [name for own in named.values() for name in own]
    )
    return pd.DataFrame(
        {
            role: distinct[own]
            .astype(str)
            .agg((CROSS if role == "condition" else " ").join, axis=1)
            for role, own in named.items()
        }
    )


def narrowed(
    rows: pd.DataFrame, cells: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Those that fit the cells of a row or point, and the values that they were chosen by."""
    cells = {_SAME.get(name.lower(), name.lower()): cell for name, cell in cells.items()}
    chosen = {
        name: [cell]
        for name, cell in cells.items()
        if name in rows and name != "condition" and (rows[name].astype(str) == cell).any()
    }
    if "condition" in rows and "sentence" not in chosen:
        named = [cell for name, cell in cells.items() if _NAMES_CONDITIONS.match(name)]
        every = list(rows["condition"].astype(str).unique())
        if 0 < len(fitting := _conditions_in(named, every)) < len(every):
            chosen["condition"] = fitting
    for name, wanted in chosen.items():
        rows = rows[rows[name].astype(str).isin(wanted)]
    return rows, chosen


def _conditions_in(cells: list[str], every: list[str]) -> list[str]:
    """Those that are named in full or, failing that, that have the levels which are named."""
    sides = {side for cell in cells for side in re.split(r" - | vs\.? ", cell)}
    if whole := [label for label in every if label in sides]:
        return whole
    levels = {part.strip() for side in sides for part in re.split(r"[×|=,()]", side)}
    factors = [
        set(own) & levels for own in zip(*(label.split(CROSS) for label in every), strict=False)
    ]
    return [
        label
        for label in every
        if all(
            level in own or not own for level, own in zip(label.split(CROSS), factors, strict=False)
        )
    ]
