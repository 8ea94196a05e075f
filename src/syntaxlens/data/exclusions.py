"""The exclusions that a user asks for. Each row is counted under the first reason that applies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, note
from syntaxlens.data.conditions import named_values
from syntaxlens.data.outcomes import Outcome
from syntaxlens.data.responses import accuracies, require_amplitudes, require_ratings, require_times
from syntaxlens.data.roles import find_role
from syntaxlens.data.table import Table
from syntaxlens.data.trial_options import Exclusions

ACCURACY = "participant's accuracy"
"""A column that a platform's file brings, since its questions may not be among its rows."""
Rules = dict[str, pd.Series]
"""For each reason, the rows that it applies to."""


def rules_for_rows(table: Table, asked: Exclusions) -> Rules:
    """Those of --min-accuracy and --keep, which hold for every outcome."""
    rules = {}
    if asked.min_accuracy is not None:
        is_low = _accuracy(table) < asked.min_accuracy - 1e-9
        rules[f"the participant's accuracy is under {100 * asked.min_accuracy:g}%"] = is_low
    for name, typed in asked.kept_values().items():
        column = table.column("--keep", name)
        cells = table.identifiers(column)
        kept = named_values(f"--keep {name}", typed, cells)
        names = " or ".join(value or "empty" for value in kept)
        rules[f"{table.name(column)} is not {names}"] = ~cells.isin(kept)
    return rules


def rules_for_range(
    values: pd.Series, asked: Exclusions, noun: str = "the time", unit: str = ""
) -> Rules:
    low, high = asked.bounds()
    rules = {
        f"{noun} is under {low:,g}{unit}": values < low,
        f"{noun} is over {high:,g}{unit}": values > high,
    }
    return {} if asked.range is None else rules


def _accuracy(table: Table) -> pd.Series:
    """For each row, its participant's. That is missing for one who answered no question."""
    correct, person = find_role(table, "correct"), find_role(table, "participant")
    if ACCURACY in table.header:
        shares = table.numbers(table.header.index(ACCURACY))
    elif correct is not None and person is not None:
        people, trials = table.identifiers(person), table.columns("item", "condition")
        keys = table.frame.groupby([person, *trials], observed=True).ngroup()
        shares = people.map(accuracies(table.truths(correct), people, keys)).astype(float)
    else:
        shares = pd.Series()
    if shares.isna().all():
        raise SyntaxLensError(
            f"{table.source} has no participants with answers marked right or wrong, so "
            "--min-accuracy cannot apply. Name such a column with --correct, or the right answers "
            "with --expected."
        )
    return shares


def first_reasons(table: Table, rules: Mapping[str, pd.Series], about: str = "") -> pd.Categorical:
    """For each row, why it is excluded. That is empty for a row that is kept."""
    applying = [np.asarray(where) for where in rules.values()] or [np.zeros(len(table), bool)]
    numbers = np.select(applying, range(1, len(applying) + 1))
    reasons = pd.Categorical.from_codes(numbers, ["", *rules])
    counts = reasons.value_counts().drop("")
    listed = "; ".join(f"{count:,} where {reason}" for reason, count in counts.items() if count)
    if numbers.all():
        raise SyntaxLensError(
            f"{table.source}: none of the {counted(len(table), 'row')} is left. Excluded were "
            f"{listed}. Check --time, --keep and the unit of --range."
        )
    if listed:
        note(f"Of {counted(len(table), 'row')}, excluded{about} {listed}.")
    return reasons


def measured_in(
    table: Table,
    rows: pd.DataFrame,
    outcomes: Mapping[Outcome, pd.Series],
    rules: Rules,
    asked: Exclusions,
) -> dict[Outcome, pd.DataFrame]:
    """Each outcome's `value` in each row, and why it is `excluded` if it is.

    --range is for the times or, where there are none, for the amplitudes.
    """
    kinds = {outcome.kind for outcome in outcomes}
    bounded = "time" if "time" in kinds else "amplitude"
    if asked.range is not None and bounded not in kinds:
        raise SyntaxLensError("--range cannot apply to a yes-or-no outcome. Leave it out.")
    measured = {}
    for outcome, values in outcomes.items():
        noun, own = "time" if outcome.kind == "time" else "value", {}
        # Only --time with bounds that let in 0 asks for skips to count as 0 ms.
        keeps_zeros = (
            outcome.name in map(table.name, table.columns("time"))
            and -np.inf < asked.bounds()[0] <= 0
        )
        if outcome.is_eye_time and "participant" in rows and not keeps_zeros:
            values = values.mask(values == 0)
            own["the word was skipped, or has no time"] = values.isna()
        else:
            own[f"no {noun} is given"] = values.isna()
        own |= rules | (
            rules_for_range(values, asked, f"the {noun}") if outcome.kind == bounded else {}
        )
        reasons = first_reasons(table, own, f", for {outcome.name}," * (len(outcomes) > 1))
        kept = rows.assign(value=values)[reasons == ""]
        if outcome.kind == "time":
            is_a_skip = outcome.is_eye_time & (kept["value"] == 0)
            require_times(table, outcome.name, kept[~is_a_skip], asked.bounds())
        elif outcome.kind == "amplitude" and (asked.range is None or bounded == "time"):
            if outcome.unit == "points":
                require_ratings(table, kept["value"])
            require_amplitudes(table, outcome.name, kept["value"])
        measured[outcome] = pd.DataFrame({"value": values.to_numpy(), "excluded": reasons})
    return measured
