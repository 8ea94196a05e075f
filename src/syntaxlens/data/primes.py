"""Prime-target sets: two primes and two targets in each row, one of each structure."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from syntaxlens.core import Names, SyntaxLensError, as_list, counted, limits, note
from syntaxlens.data.conditions import CROSS, Plan, Recoding, conditions_of, factor_names, planned
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.options import Conditions, TableSource
from syntaxlens.data.roles import PRIMES_AND_TARGETS, find_role, primes_and_targets, with_roles
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.table import Table


@dataclass(frozen=True)
class PrimingSet:
    """The rows of one condition."""

    structures: tuple[str, str]
    primes: list[tuple[str, ...]]
    targets: list[tuple[str, ...]]
    places: list[str]
    items: list[str]
    join: str


def read_conditions(
    sources: TableSource | Sequence[TableSource],
    options: TableOptions,
    every: int,
    label: Names,
    design: Conditions = Conditions(),
) -> tuple[dict[str, PrimingSet], Plan]:
    """A condition for each file and label. A single file without labels has the name ''."""
    listed = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    if not listed:
        raise SyntaxLensError("No table of primes was given. Name at least one.")
    names = [
        f"table {number}" if isinstance(source, pd.DataFrame) else str(source)
        for number, source in enumerate(listed, 1)
    ]
    if len(set(names)) < len(names):
        raise SyntaxLensError("A file is named twice. Give each once.")
    if len(names) == 1:
        names = [""]
    elif len({Path(name).stem for name in names}) == len(names):
        names = [Path(name).stem for name in names]
    found = {
        CROSS.join(filter(None, [name, condition])): pairs
        for name, source in zip(names, listed, strict=True)
        for condition, pairs in _read(source, options, every, label, design).items()
    }
    limits.require_within(limits.CONDITIONS, "The input", len(found), "conditions", "Use fewer.")
    cells = [tuple(name.split(CROSS)) for name in found]
    factors = factor_names(as_list(design.factors, commas=True) or as_list(label), cells)
    plan = planned(Recoding(factors, {}, {}), cells, design, "The input")
    return {name: found[name] for name in plan.labels}, plan


def _read(
    source: TableSource, options: TableOptions, every: int, label: Names, design: Conditions
) -> dict[str, PrimingSet]:
    table = read_table(source, options, expected=[*chain(*PRIMES_AND_TARGETS), *as_list(label)])
    columns, structures, is_tokenised = primes_and_targets(table)
    table = with_roles(table.with_role("text", columns), {"condition": label})
    table = table.with_mended_text(["text"], options.mended).without_empty_rows(
        ["text"], "no sentences", "has no primes or targets. Add a row of them."
    )
    table = _with_usual_condition(table)
    table.require_filled(None, table.columns("text", "condition"))
    item = find_role(table, "item", has_option=False)
    if "condition" not in table.roles and (design.rename or design.factors):
        raise table.lacks("condition", "--label")
    labels = pd.Series("", table.frame.index)
    if "condition" in table.roles:
        labels = conditions_of(table, design)[0].astype(str)
    sets = {}
    for condition, members in labels.groupby(labels, sort=False):
        rows = members.index[::every]
        texts = table.frame.loc[rows, columns].to_numpy().tolist()
        texts = [list(map(_as_written, four)) for four in texts] if is_tokenised else texts
        note(
            f"{', '.join(filter(None, [table.source, condition]))}: {counted(len(texts), 'row')}. "
            f"First prime and target: {texts[0][0]!r}, {texts[0][2]!r}"
        )
        items = rows.map("row {}".format) if item is None else table.identifiers(item).loc[rows]
        sets[condition] = PrimingSet(
            structures,
            [tuple(four[:2]) for four in texts],
            [tuple(four[2:]) for four in texts],
            list(map(table.place, rows)),
            items.tolist(),
            options.join,
        )
    return sets


def _with_usual_condition(table: Table) -> Table:
    """Unless --label names one, a column of a usual name is the condition, if it groups rows."""
    column = None if "condition" in table.roles else find_role(table, "condition")
    if column is None or not 1 < table.cells(column).nunique() < len(table.frame):
        return table
    note(f"{table.source}: conditions from {table.name(column)!r}. --label chooses another column.")
    return table.with_role("condition", [column])


def _as_written(text: str) -> str:
    """Prime-LM is stored in lower case, with a space before each punctuation mark."""
    closed_up = Sentence.of(*text.split()).text
    return re.sub(r"^\W*\w|[.!?] \W*\w|\bi\b", lambda match: match[0].upper(), closed_up)
