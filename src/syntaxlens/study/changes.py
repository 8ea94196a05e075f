"""How the tables of one run differ from those of another."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import counted

TOLERANCE = 0.001
"""Float32 sums come out a little differently on another processor, or in other batches."""
_NAMING = (
    "outcome",
    "model",
    "source",
    "predictor",
    "method",
    "variant",
    "layer",
    "region",
    "contrast",
    "effect",
    "condition",
    "item",
    "word",
)


class Change(NamedTuple):
    kind: str
    what: str
    before: str
    after: str


def table_changes(name: str, before: bytes, after: bytes) -> Iterator[Change]:
    """Between two CSV files. Columns that a later version added are no change."""
    old, new = (
        pd.read_csv(io.BytesIO(own), dtype=str, keep_default_na=False) for own in (before, after)
    )
    if len(old) != len(new):
        yield Change("numbers", name, counted(len(old), "row"), counted(len(new), "row"))
        old, new = _rows_in_both(old, new)
    for column in old if len(old) else ():
        if column not in new:
            yield Change("numbers", f"{name}: {column}", "there", "absent")
            continue
        first, second = (pd.to_numeric(table[column], errors="coerce") for table in (old, new))
        # A small p is compared by its ratio alone.
        is_p = column == "p" or column.startswith("p_")
        close = np.isclose(first, second, *((0.05, 0) if is_p else (TOLERANCE, TOLERANCE)))
        if (differs := (old[column] != new[column]) & ~close).any():
            worst = (first - second).abs()[differs].fillna(np.inf).idxmax()
            count = f"{differs.sum():,} of {counted(len(old), 'row')}"
            what = f"{name}: {column}, in {count}; most in row {worst + 2}"
            names = [old[key][worst] for key in _labels(old) if old[key].nunique() > 1]
            what += f" ({', '.join(names)})" if any(names) else ""
            yield Change("numbers", what, old[column][worst], new[column][worst])


def _labels(table: pd.DataFrame) -> list[str]:
    """The columns that say what a row is about. An `effect` does only where it is no number."""
    present = table.columns.intersection(_NAMING)
    return [name for name in present if not table[name].str.fullmatch(r"-?\d*\.\d+(e.*)?").any()]


def _rows_in_both(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """There are none if the labels do not tell the rows apart."""
    keys = [name for name in _labels(old) if name in new]
    if not keys or old.duplicated(keys).any() or new.duplicated(keys).any():
        return old[:0], new[:0]
    both = old[keys].reset_index().merge(new, on=keys).set_index("index")
    return old.loc[both.index], both
