"""What reading times and ratings share: who gave them, and which values cannot be responses."""

import math
import re
from typing import NoReturn

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, listing, note
from syntaxlens.data.roles import find_role, may_hold_people, with_roles
from syntaxlens.data.table import Table, name_key

_REPEATS_OF_TRIALS = 1.5
_SHORTEST_TYPICAL_MS, _LONGEST_MS = 20, 60_000
_TIME_CODES = {999: 3, 9999: 1}
"""Codes for a missing time that could also be times, and how many of each give a code away."""
_RATING_CODES = [sign * code for sign in (-1, 1) for code in (9, 98, 99, 999, 9999)]
_WIDEST_SHORT_SCALE = 10


def with_participants(table: Table, stimulus: pd.Series, noun: str, *, average: bool) -> Table:
    """Find the participants if none were named, and refuse to average trials unasked.

    `stimulus` has a number for what each row responds to, by the row's number in the file.
    """
    if "participant" in table.roles:
        if average:
            raise SyntaxLensError("--participant keeps the trials apart. Leave out --average.")
        return table
    distinct = stimulus.nunique()

    def pairs_with(column: int) -> int:
        cells = table.cells(column).loc[stimulus.index].cat.codes.to_numpy()
        return len(pd.DataFrame({"stimulus": stimulus.to_numpy(), "cell": cells}).drop_duplicates())

    column = None if average else find_role(table, "participant")
    if column is not None and len(names := table.cells(column).unique()) > 1:
        # A "subject" that is not numbered, and never differs for a stimulus, is a grammatical one.
        is_plain = name_key(table.name(column)) != "subject"
        are_numbered = len(names) > 2 and all(re.search(r"\d", name) for name in names)
        if is_plain or are_numbered or pairs_with(column) > distinct:
            note(f"{table.source}: participants from {table.name(column)!r}.")
            return with_roles(table, {"participant": None}, guessed=["participant"])
    if average or len(stimulus) < _REPEATS_OF_TRIALS * distinct or not distinct:
        return table
    unused = set(table.frame).difference(table.columns(*table.roles))
    telling = [at for at in sorted(unused) if pairs_with(at) >= _REPEATS_OF_TRIALS * distinct]
    telling.sort(key=lambda at: not may_hold_people(table.name(at), table.cells(at).unique()))
    raise SyntaxLensError(
        f"{table.source} has {len(stimulus):,} rows for {counted(distinct, noun)}"
        + (f", which differ in {listing(map(table.name, telling), 5)}" if telling else "")
        + ". If they are several people's, name that column with --participant"
        + ("; if they are conditions, with --label" if noun == "word" else "")
        + ". To analyse their means, with intervals that leave people out, pass --average."
    )


def accuracies(correct: pd.Series, people: pd.Series, trials: pd.Series) -> pd.Series:
    """Each person's share of right answers: of questions or, as in the Maze, of words."""
    if (correct.groupby(trials).nunique() > 1).any():
        return correct.groupby(people, observed=True).mean()
    return (
        correct.groupby([people, trials], observed=True)
        .mean()
        .groupby(level=0, observed=True)
        .mean()
    )


def is_a_clock(steps: pd.Series) -> bool:
    """From the changes in time between neighbouring words."""
    return steps.count() > 20 and (steps.dropna() >= 0).mean() > 0.95 and (steps > 0).any()


def in_ms(times: pd.Series, name: str, source: str, unit: str) -> pd.Series:
    """Seconds are plain to see. Logarithms are not, since they have several bases."""
    typical = times[times != 0].abs().median()
    if unit == "auto" and typical < _SHORTEST_TYPICAL_MS:
        is_a_time = re.search(r"(?i)rt(?![a-z])|^rt|time|dur|sec", name) and times.min() >= 0
        if not (is_a_time and 0.1 <= typical < 2 and (times % 1).any()) or "log" in name.lower():
            raise SyntaxLensError(
                f"{source}: a typical value of {name!r} is {typical:g}, which is no reading "
                "time in ms. Say what it is with --time-unit s, ln, log10 or ms, or name another "
                "column with --time. If it is no time at all, give --outcome and --unit."
            )
        note(f"{source}: {name!r} was read as seconds. Results and --range are in ms.")
        unit = "s"
    if unit in ("auto", "ms"):
        return times
    with np.errstate(over="ignore"):  # such a time is then refused as too long
        return (times * 1000 if unit == "s" else (math.e if unit == "ln" else 10) ** times).round(6)


def require_times(table: Table, name: str, kept: pd.DataFrame, bounds: tuple[float, float]) -> None:
    """Refuse a clock, and whatever cannot be a time unless a bound of --range lets it in."""
    times = kept["value"]
    readings = kept.columns.intersection(["participant", "text", "group"]).tolist()
    in_order = kept.sort_values("position", kind="stable")
    is_huge = times.median() > _LONGEST_MS and math.isinf(bounds[1])
    if is_huge or is_a_clock(in_order.groupby(readings, observed=True)["value"].diff()):
        raise SyntaxLensError(
            f"{table.place(times.index[0])}: {name!r} holds {times.iloc[0]:.15g}, and looks like "
            "timestamps, a running clock or each text's total. Name the column of the time on each "
            "word with --time."
        )
    odd = (times <= 0) & math.isinf(bounds[0])
    if math.isinf(bounds[1]):
        odd |= times > _LONGEST_MS
        for code, fewest in _TIME_CODES.items():
            is_code = times == code
            nearby = times.between(0.95 * code, 1.05 * code) & ~is_code
            odd |= is_code & (is_code.sum() >= fewest + nearby.sum())
    if odd.any():
        usual = times[~odd]
        _refuse(table, times, odd, "a reading time in ms", (1, usual.max() if len(usual) else 5000))


def require_amplitudes(table: Table, name: str, values: pd.Series) -> None:
    """Refuse codes for a missing value, such as −999, that lie far outside the other values."""
    is_code = values.isin(_RATING_CODES)
    low, high = values[~is_code].min(), values[~is_code].max()
    odd = is_code & ~values.between(2 * low - high, 2 * high - low)
    if odd.any() and not is_code.all():
        _refuse(table, values, odd, f"a value of {name!r}, and looks like a code", (low, high))


def require_ratings(table: Table, ratings: pd.Series) -> None:
    """Refuse codes such as −99, and slips such as 77 on a short scale. Rows are the index."""
    is_code = ratings.isin(_RATING_CODES)
    rest = ratings[~is_code]
    if rest.nunique() < 2:
        return
    low, high = rest.min(), rest.max()
    odd = is_code & ~ratings.between(2 * low - high, 2 * high - low, inclusive="neither")
    odd |= (ratings == 9) & (high <= 7) & (len(rest) >= 30)
    below = ratings[ratings < 0].unique()
    if len(below) == 1 and below[0] in (-1, *_RATING_CODES) and ratings.nunique() > 5:
        odd |= ratings < 0
    low, high = rest.quantile([0.05, 0.95], interpolation="nearest")
    if high - low <= _WIDEST_SHORT_SCALE:
        odd |= ~ratings.between(low - _WIDEST_SHORT_SCALE, high + _WIDEST_SHORT_SCALE)
    if odd.any():
        usual = ratings[~odd]
        _refuse(table, ratings, odd, "a rating on the others' scale", (usual.min(), usual.max()))


def _refuse(
    table: Table, values: pd.Series, odd: pd.Series, what: str, usual: tuple[float, float]
) -> NoReturn:
    def typed(low: float, high: float) -> str:
        return f"--range {np.floor(low):.0f},{np.ceil(high):.0f}"

    found = values[odd]
    raise SyntaxLensError(
        f"{table.place(found.index[0])}: {found.iloc[0]:.15g} cannot be {what}. There "
        f"{'is' if len(found) == 1 else 'are'} {counted(len(found), 'such value')} among "
        f"{len(values):,}. Exclude them with bounds such as {typed(*usual)}, or keep them with "
        f"{typed(values.min(), values.max())}."
    )
