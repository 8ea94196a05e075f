"""A published claim, and the rules that decide it."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from syntaxlens.report.formatting import interval_column

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "inconclusive"


class Claim(NamedTuple):
    claim: str
    published: str
    measured: str
    verdict: str
    rule: str


def verdict(held: bool) -> str:
    return HOLDS if held else FAILS


def above(intervals: Iterable[tuple[float, float]], threshold: float = 0) -> str:
    """Holds if every interval lies above the threshold, and fails if any lies below it."""
    intervals = list(intervals)
    if any(high < threshold for _, high in intervals):
        return FAILS
    return HOLDS if intervals and all(low > threshold for low, _ in intervals) else INCONCLUSIVE


def by_intervals(
    rows: pd.DataFrame, labels: pd.Series, column: str, threshold: float = 0, unit: str = ""
) -> tuple[str, str]:
    """What was measured in each row of a table, and the verdict on all of them."""
    measured = "; ".join(labels + " " + interval_column(rows, column) + unit)
    return measured, above(rows[[f"{column}_low", f"{column}_high"]].to_numpy(), threshold)
