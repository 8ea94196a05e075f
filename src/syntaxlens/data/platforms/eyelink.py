"""EyeLink Data Viewer's reports of interest areas and of fixations."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.data.eye_measures import FIRST_PASS, measures
from syntaxlens.data.formats.large_table import read_some_columns
from syntaxlens.data.platforms import log
from syntaxlens.data.platforms.log import Log, Named, Source, cells_in
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import Table, as_text, identifier, name_key

_OF_DATA_VIEWER = re.compile(
    r"(IA|CURRENT|NEXT|PREVIOUS|IP|EYE|TRIAL|VIDEO|DATA|RECORDING)_[A-Z_%.\d]+|GROUPING_VARIABLES"
)
_FIRST_PASS_COLUMN = re.compile(r"IA_(FIRST_(FIXATION|RUN)_|(SELECTIVE_)?REGRESSION_(PATH|OUT$))")
_MEASURES = {
    "first_fixation": "IA_FIRST_FIXATION_DURATION",
    "gaze": "IA_FIRST_RUN_DWELL_TIME",
    "go_past": "IA_REGRESSION_PATH_DURATION",
    "total": "IA_DWELL_TIME",
    "regression": "IA_REGRESSION_OUT",
}
_AREA, _LABEL = "CURRENT_FIX_INTEREST_AREA_ID", "CURRENT_FIX_INTEREST_AREA_LABEL"
_AREA_NUMBER = "CURRENT_FIX_INTEREST_AREA_INDEX"
_SESSIONS = ("RECORDING_SESSION_LABEL", "DATA_FILE")
_TRIALS = ("TRIAL_INDEX", "TRIAL_LABEL")
_NAMES = {
    *(*_MEASURES.values(), *_SESSIONS, *_TRIALS, _AREA, _AREA_NUMBER, _LABEL, "TRIAL_IA_COUNT"),
    *("IA_ID", "IA_LABEL", "IA_SKIP", "IA_FIRST_FIX_PROGRESSIVE"),
    *("CURRENT_FIX_DURATION", "CURRENT_FIX_INDEX"),
}
_READ = {name_key(name): name for name in _NAMES}
SIGNS = ("IA_ID", "CURRENT_FIX_DURATION")


def read_eyelink(source: Source, named: Named) -> Log:
    def is_own(name: str) -> bool:
        return named.mentions(name) or not _OF_DATA_VIEWER.fullmatch(name)

    if isinstance(source, Path):
        size = limits.EYE_REPORT
        source = read_some_columns(
            source, named, lambda name: name_key(name) in _READ or is_own(name), size
        )
    table = log.table_of(source, named, *SIGNS)
    # R may have respelled the names, but an experimenter may also have a `trial_index`.
    lacking = {key: name for key, name in _READ.items() if name not in table.header}
    table = replace(table, header=[lacking.get(name_key(name), name) for name in table.header])
    person = cells_in(table, named.participant or "", *_SESSIONS, *usual_names("participant"))
    for row in person.index[(person == "") & (person != "").any()][:1]:
        raise SyntaxLensError(f"{table.place(row)}: the participant is missing. Fill it in.")
    person = as_text(person, identifier)
    if not set(_TRIALS).intersection(table.header):
        raise _lacks(table, "TRIAL_INDEX")
    column = table.column("a header", next(name for name in _TRIALS if name in table.header))
    _require_whole(table)
    trial = as_text(table.cells(column), lambda cell: cell.removeprefix("Trial: "))
    rows = pd.DataFrame({"submission": person.cat.codes, "participant": person})
    rows["trial"] = log.as_table(table.source, trial.to_frame(table.name(column))).numbers(
        0, required=True
    )
    own = log.named_columns(table, is_own).apply(as_text, args=(_without_gap,))
    if "CURRENT_FIX_DURATION" in table.header:
        return _from_fixations(table, rows, own)
    rows = rows.assign(**_from_areas(table))
    for name in filter(_FIRST_PASS_COLUMN.match, own):
        own[name] = own[name].mask(rows["skipped"] == 1, "")
    return Log(table.source, rows, own)


def _require_whole(table: Table) -> None:
    """Data Viewer leaves no cell empty, so a last row that alone ends early was cut off."""
    is_empty = table.cells(len(table.header) - 1) == ""
    if is_empty.iloc[-1] and not is_empty.iloc[:-1].any():
        raise SyntaxLensError(
            f"{table.place(is_empty.index[-1])}: the row is cut off. Export the file again."
        )


def _without_gap(cell: str) -> str:
    return "" if cell in (".", "UNDEFINED", "UNDEFINEDnull") else cell


def _lacks(table: Table, name: str) -> SyntaxLensError:
    return SyntaxLensError(
        f"{table.source} lacks {name}. Export the report again with that variable."
    )


def _numbers(table: Table, *names: str, required: bool = False) -> pd.Series:
    """Of the first of these variables that the report has."""
    present = [name for name in names if name in table.header]
    if not present:
        raise _lacks(table, names[0])
    return table.numbers(table.header.index(present[0]), required=required)


def _from_one(areas: pd.Series) -> pd.Series:
    return areas + (areas.min() == 0)


def _from_areas(table: Table) -> dict[str, pd.Series]:
    """Data Viewer fills its first-run columns even for a word that was skipped."""
    found = {name: _numbers(table, own) for name, own in _MEASURES.items() if own in table.header}
    if "IA_LABEL" not in table.header or not found:
        raise _lacks(table, "IA_LABEL" if found else "IA_DWELL_TIME")
    if "IA_FIRST_FIX_PROGRESSIVE" in table.header and "IA_SKIP" not in table.header:
        found["skipped"] = 1.0 * (_numbers(table, "IA_FIRST_FIX_PROGRESSIVE") != 1)
    elif "IA_SKIP" in table.header or found.keys() & FIRST_PASS:
        found["skipped"] = _numbers(table, "IA_SKIP")
    for name in found.keys() & FIRST_PASS:
        found[name] = found[name].mask(found["skipped"] == 1)
    if "total" in found:
        found["total"] = found["total"].mask(found["total"] == 0)
    position = _from_one(_numbers(table, "IA_ID", required=True))
    word = as_text(cells_in(table, "IA_LABEL"), log.without_underscores)
    return {"position": position, "word": word, "skipped": pd.Series(np.nan, word.index), **found}


def _from_fixations(table: Table, rows: pd.DataFrame, own: pd.DataFrame) -> Log:
    """A row for each word that was fixated, which stands for its first fixation."""
    areas = _from_one(_numbers(table, _AREA, _AREA_NUMBER))
    durations = _numbers(table, "CURRENT_FIX_DURATION", required=True)
    trials = rows.groupby(["submission", "trial"], sort=False).ngroup().to_numpy()
    order = np.arange(len(rows))
    if "CURRENT_FIX_INDEX" in table.header:
        order = _numbers(table, "CURRENT_FIX_INDEX", required=True).to_numpy()
    by_time = np.lexsort([order, trials])
    is_twice = (np.diff(trials[by_time]) == 0) & (np.diff(order[by_time]) == 0)
    for at in by_time[1:][is_twice][:1]:
        raise SyntaxLensError(
            f"{table.place(rows.index[at])}: this fixation of this trial is there twice. If the "
            "file has several people or sessions, name their column with --participant."
        )
    found = measures(trials[by_time], areas.to_numpy()[by_time], durations.to_numpy()[by_time])
    firsts = by_time[found.index]
    words = rows.iloc[firsts].assign(**{name: found[name].to_numpy() for name in found})
    words["word"] = as_text(cells_in(table, _LABEL).iloc[firsts], log.without_underscores)
    if "TRIAL_IA_COUNT" in table.header:
        words["words"] = _numbers(table, "TRIAL_IA_COUNT").iloc[firsts]
    outside = int(areas.isna().sum())
    merged = {"fixations outside the text": outside}
    merged["further fixations, which are in their words' measures"] = (
        len(rows) - len(words) - outside
    )
    return Log(table.source, words, own.iloc[firsts], left_out=merged, has_every_word=False)
