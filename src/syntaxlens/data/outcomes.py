"""What was measured: a time, an amplitude or a yes-or-no outcome, each in its own unit."""

import re
from typing import Literal, NamedTuple

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, listing, note
from syntaxlens.data.options import pairs_in
from syntaxlens.data.responses import in_ms
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import MISSING, Table, is_truth, name_key
from syntaxlens.data.trial_options import Outcomes

_EYE_MEASURE = re.compile(
    r"(?i)gaze|fix|dwell|first.?(pass|run)|go.?past|right.?bound|regression.?path|^total(.?(rt|time"
    r"|dur\w*))?$|^(ffd|sfd|gd|fprt|rpd|tft|trt|gpt)$"
)
_A_TIME = re.compile(r"(?i)(?<![a-z])(rt|ms)|rts?(?![a-z])|time|dur|latenc")
_NO_TIME = re.compile(r"(?i)log|resid|count|number|prob|rate|(?<![a-z])[zn](?![a-z])")
_A_POTENTIAL = re.compile(
    r"(?i)(?<![a-z])([np]\d{3}|e?lan|e?pnp|erp|eeg|mmn|lpc|amplitude|[uµμ]v)(?![a-z])"
)
_A_NUMBER = re.compile(r"[-+−]?\d")
MOST_POINTS_OF_A_SCALE = 11
_TIME_UNITS = ("ms", "s", "ln", "log10")


class Outcome(NamedTuple):
    name: str
    kind: Literal["time", "amplitude", "binary"]
    """An amplitude is any measure that can have either sign."""
    unit: str
    is_eye_time: bool = False


def _outcome_columns(table: Table) -> list[int]:
    """Those of --time and of --outcome."""
    columns = [*table.columns("time"), *table.columns("outcome")]
    if twice := [column for column in columns if columns.count(column) > 1]:
        raise SyntaxLensError(
            f"{table.name(twice[0])!r} is named twice as an outcome. Give it once."
        )
    return columns


def outcomes_in(table: Table, named: Outcomes, time_unit: str) -> dict[Outcome, pd.Series]:
    """Each outcome with its values. These and its name give its kind, unless --unit does."""
    columns = _outcome_columns(table)
    units = _stated_units(table, named)
    found = {}
    for column in columns:
        name, unit = table.name(column), units.get(column, "")
        is_eye_time = bool(_EYE_MEASURE.search(name))
        if column in table.columns("time"):
            unit = time_unit
        elif not unit and all(map(is_truth, table.cells(column).unique())):
            found[Outcome(name, "binary", "log odds")] = table.truths(column)
            continue
        elif (
            not unit
            and len(answers := _answers_in(table.cells(column))) == 2
            and not _A_NUMBER.match(answers[0])
        ):
            is_second = table.cells(column).map({answers[0]: 0.0, answers[1]: 1.0}).astype(float)
            found[Outcome(f"{name} = {answers[1]}", "binary", "log odds")] = is_second
            continue
        values = table.numbers(column)
        if not unit and not _NO_TIME.search(name) and (is_eye_time or _A_TIME.search(name)):
            unit = time_unit
        if unit in ("auto", *_TIME_UNITS):
            found[Outcome(name, "time", "ms", is_eye_time)] = in_ms(
                values, name, table.source, unit
            )
        else:
            unit = unit or ("µV" if _A_POTENTIAL.search(name) else _unit_by_values(name, values))
            found[Outcome(name, "amplitude", unit)] = values
    if table.columns("outcome"):
        kinds = {
            "time": "a time in {}",
            "amplitude": "a signed measure in {}",
            "binary": "yes or no",
        }
        said = (f"{each.name!r} as {kinds[each.kind].format(each.unit)}" for each in found)
        note(f"{table.source}: read {'; '.join(said)}. --unit changes that.")
    return found


def _answers_in(cells: pd.Series) -> list[str]:
    return sorted(cell for cell in cells.unique() if cell.lower() not in MISSING)


def _unit_by_values(name: str, values: pd.Series) -> str:
    """A rating is known by its name, or by its few whole values."""
    is_named = name_key(name) in map(name_key, usual_names("rating"))
    is_a_scale = values.nunique() <= MOST_POINTS_OF_A_SCALE and not (values.dropna() % 1).any()
    return "points" if is_named or is_a_scale else "units"


def _stated_units(table: Table, named: Outcomes) -> dict[int, str]:
    """One for all the outcomes, one for each in turn, or each under its column's name."""
    pairs, columns = pairs_in(named.unit), table.columns("outcome")
    bare = [unit for unit, of_column in pairs if not of_column]
    units = {table.column("--unit", name): unit for name, unit in pairs if unit}
    if (
        (bare and len(bare) not in (1, len(columns)))
        or set(units) - set(columns)
        or (pairs and not columns)
    ):
        raise SyntaxLensError(
            "--unit does not fit the outcomes, which are "
            f"{listing(as_list(named.outcome)) or 'not named'}. Give it once for each --outcome, "
            "as in N400=µV."
        )
    return dict(zip(columns, bare * len(columns), strict=False)) | units
