"""Results that were found under several seeds, as one value and interval."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.intervals import t_quantile

Networks = Mapping[str, Mapping[int, Path]]
"""Trained models by name, and then by seed."""


def with_seed_variance(
    values: Sequence[float] | Array, low: float, high: float
) -> tuple[float, float, float]:
    """The mean over the seeds, with its interval over items widened for their spread.

    The two margins add as squares, each with its own t.
    """
    mean, count = float(np.mean(values)), len(values)
    over_seeds = t_quantile(count) * np.std(values, ddof=1) / np.sqrt(count) if count > 1 else 0
    below, above = np.hypot([mean - low, high - mean], over_seeds)
    return mean, mean - below, mean + above


def pooled_rows(table: pd.DataFrame, column: str, keys: list[str]) -> pd.DataFrame:
    """From a row for each seed to one for each value of `keys`."""
    names = [column, f"{column}_low", f"{column}_high"]
    rows = [
        (*key, *with_seed_variance(seeds[column].to_numpy(), *seeds[names[1:]].mean()))
        for key, seeds in table.groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, *names])
