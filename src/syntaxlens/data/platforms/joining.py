"""`--stimuli`: what a table of the items adds to a log."""

from dataclasses import replace

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, listing, warn
from syntaxlens.data.conditions import CROSS
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.recognising import PLATFORMS, recognised
from syntaxlens.data.platforms.words import Sentences
from syntaxlens.data.roles import find_role, usual_names
from syntaxlens.data.table import Table, as_text, joined_cells


def read_item_table(named: Named) -> Table:
    expected = [*usual_names("item", "text", "condition", "word"), *as_list(named.columns)]
    return read_table(named.stimuli, replace(named, sheet=None, no_header=False), expected=expected)


def take_interest_areas(sentences: Sentences, named: Named) -> bool:
    """Whether the stimuli are a report of interest areas, which has each trial's every word."""
    if sentences.is_complete or named.stimuli is None:
        return False
    about = replace(named, format=None, sheet=None)
    platform, (file, *_) = recognised(named.stimuli, about, usual_names("item"))
    if platform == "eyelink":
        sentences.areas = PLATFORMS[platform].read(file, about).rows
    return platform == "eyelink"


def with_stimuli(own: Table, rows: pd.DataFrame, named: Named) -> Table:
    """Add the stimuli's columns, by item and, where an item has several rows, by condition."""
    table = read_item_table(named)

    def key(role: str, typed: list[str], separator: str) -> pd.Series:
        columns = list(map(table.find, typed))
        if not columns or None in columns:
            columns = [find_role(table, role)]
        if columns[0] is None:
            raise SyntaxLensError(
                f"{table.source} has no column of {role}s to match the trials by. Name it {role!r}."
            )
        return joined_cells([table.identifiers(at) for at in columns if at is not None], separator)

    theirs, ours = [key("item", as_list(named.group), "-")], [rows["item"]]
    if theirs[0].duplicated().any():
        theirs.append(key("condition", as_list(named.label), CROSS))
        ours.append(rows["condition"])
    keys, wanted = (joined_cells(side, ", ").astype(object) for side in (theirs, ours))
    for row in keys.index[keys.duplicated()][:1]:
        raise SyntaxLensError(f"{table.place(row)}: {keys[row]!r} is there twice. Remove one row.")
    places = pd.Series(pd.Index(keys).get_indexer(wanted))
    is_trial = (rows["apart"] == "") & (rows["item"] != "")
    lacking = wanted[(places < 0) & is_trial].unique()
    if not (places >= 0).any():
        raise SyntaxLensError(
            f"{table.source} has the items {listing(keys, 3)}, but the trials have "
            f"{listing(lacking, 3) or 'none'}. Name the trials' item column with --group."
        )
    if len(lacking):
        warn(f"{table.source} lacks {counted(len(lacking), 'item')}: {listing(lacking, 5)}.")
    added = [at for at, name in enumerate(table.header) if name and own.find(name) is None]
    added = [at for at in added if at != find_role(table, "item")]
    frame = own.frame.copy(deep=False)
    for at in added:
        frame[frame.shape[1]] = as_text(places, [*table.cells(at), ""].__getitem__)
    return replace(own, header=[*own.header, *map(table.name, added)], frame=frame)
