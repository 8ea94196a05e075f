"""`--observed`: the effects that another study published, in its own table."""

import os
import re
from dataclasses import replace
from itertools import permutations, starmap

import pandas as pd

from syntaxlens.analyses.reading.effects import OBSERVED, Design
from syntaxlens.analyses.reading.spec import Reading
from syntaxlens.core import SyntaxLensError, counted, digest, listing, note
from syntaxlens.data.conditions import A_CONTROL
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.options import pairs_in
from syntaxlens.data.roles import find_role
from syntaxlens.data.table import Table, name_key
from syntaxlens.data.targets import target_regions
from syntaxlens.statistics.contrasts import Contrast, difference

_USUAL_NAMES = {
    "contrast": ("contrast", "coef", "term", "construction", "comparison"),
    "region": ("region", "ROI"),
    "observed": ("observed", "estimate", "effect", "mean"),
    "observed_low": ("observed low", "estimate low", "lower", "low", "conf low", "ci low", "Q2.5"),
    "observed_high": (
        "observed high",
        "estimate high",
        "upper",
        "high",
        "conf high",
        "ci high",
        "Q97.5",
    ),
}


def add_published(design: Design, request: Reading, outcomes: list[str]) -> None:
    """Take the tables' effects, and their contrasts in place of all pairs."""
    file = replace(request.part(TableOptions), sheet=None, no_header=False, replace=None)
    expected = [name for names in _USUAL_NAMES.values() for name in names]
    is_one = isinstance(request.observed, str | os.PathLike | pd.DataFrame)
    sources = [request.observed] if is_one else request.observed
    tables = [read_table(source, file, expected=expected) for source in sources]  # type: ignore[union-attr]
    names = design.units["condition"].unique().tolist()
    parts = [_rows_of(table, names, request, outcomes, design) for table in tables]
    rows = pd.concat(parts)
    named = dict.fromkeys(rows["contrast"].dropna())
    design.contrasts = [replace(contrast, is_planned=True) for contrast in named]
    for table, part in zip(tables, parts, strict=True):
        _add_rows(design, table, part, names, outcomes)
    # The same people read every item, so the items' spread gives no interval for their mean.
    means = rows.groupby(["outcome", "contrast", "region"], sort=False)["observed"].mean()
    for (outcome, contrast, region), mean in means.items():
        design.published.setdefault((outcome, contrast.name, region, ""), {"observed": mean})
    sums = [table.describe()["sha256"] for table in tables]
    design.sources["observed"] = {
        "source": ", ".join(table.source for table in tables),
        "sha256": sums[0] if len(sums) == 1 else digest(sums),
    }


def _rows_of(
    table: Table, names: list[str], request: Reading, outcomes: list[str], design: Design
) -> pd.DataFrame:
    columns = {}
    for role, usual in _USUAL_NAMES.items():
        present = [name for name in usual if table.find(name) is not None]
        columns[role] = table.column("a header", present[0] if present else role)
    labels, regions = table.cells(columns["contrast"]), table.identifiers(columns["region"])
    own = {_plain(contrast.name): contrast for contrast in design.contrasts}
    contrasts = {
        label: own.get(_plain(label)) or _contrast_for(label, names, request)
        for label in labels.unique()
    }
    offsets = dict(enumerate(target_regions(request.spillover))) if request.target else {}
    if offsets and "0" in set(regions):
        note(f"{table.source}: regions 0, 1, 2 were read as the target and the words after it.")
        regions = regions.map(
            lambda cell: offsets.get(int(cell), cell) if cell.isdecimal() else cell
        )
    item, outcome = find_role(table, "item", has_option=False), table.find("outcome")
    if outcome is None and len(outcomes) > 1:
        raise SyntaxLensError(
            f"{table.source} does not say which of {listing(outcomes)} its effects are of. Add a "
            "column named outcome."
        )
    spelled = {name_key(name): name for name in outcomes}
    rows = pd.DataFrame({name: table.numbers(columns[name]) for name in OBSERVED}).assign(
        contrast=[contrasts[label] for label in labels],
        region=regions.tolist(),
        item="" if item is None else table.identifiers(item).astype(str),
        outcome=outcomes[0]
        if outcome is None
        else [spelled.get(name_key(cell)) for cell in table.cells(outcome)],
    )
    if "NA" not in set(design.units["group"]):  # as R writes the empty item of an effect over all
        rows["item"] = rows["item"].replace("NA", "")
    for name in ["outcome", *(["contrast"] if request.conditions is not None else [])]:
        if 0 < (others := rows[name].isna().sum()) < len(rows):
            note(f"{table.source}: left out {counted(others, 'row')} of other {name}s.")
            rows = rows.dropna(subset=name)
    return rows


def _contrast_for(label: str, names: list[str], request: Reading) -> Contrast | None:
    """`B - A`; or a label that names just two conditions, one of which is plainly the control."""
    known = {_plain(pair.name): pair for pair in starmap(difference, permutations(names, 2))}
    if contrast := known.get(_plain(dict(pairs_in(request.observed_contrast)).get(label, label))):
        return contrast
    parts = {name: set(re.findall(r"[^\W_]+", name.lower())) for name in [*names, label]}
    named = [name for name in names if parts[name] & parts[label]]
    controls = [name for name in named if any(map(A_CONTROL.fullmatch, parts[name]))]
    if (
        len(named) != 2
        or len(controls) != 1
        or " - " in label
        or any(map(A_CONTROL.fullmatch, parts[label]))
    ):
        return None
    contrast = difference(controls[0], *set(named) - set(controls))
    note(
        f"The published {label!r} was read as {contrast.name!r}. --observed-contrast changes that."
    )
    return contrast


def _add_rows(
    design: Design, table: Table, rows: pd.DataFrame, names: list[str], outcomes: list[str]
) -> None:
    items = {"", *design.units["group"]}
    present = {(contrast.name, region) for contrast, region, _ in design.cells()}
    for row in rows.itertuples():
        if row.contrast is None:
            fault = (
                "the contrast is not one of the stimuli's. Write it as in "
                f"{difference(*names[:2]).name!r}, from the conditions {listing(names)}, or give "
                "that with --observed-contrast 'LABEL=B - A'"
            )
        elif pd.isna(row.outcome):
            fault = f"the outcome is none of {listing(outcomes)}. Rename it"
        elif row.region not in design.regions:
            listed = listing(design.regions)
            fault = f"the region is none of {listed}. Rename it, or check --target and --spillover"
        elif (row.contrast.name, row.region) not in present:
            fault = "the stimuli lack this region in one of the two conditions. Remove the row"
        elif row.item not in items:
            fault = "the stimuli have no such item. Rename it, or check --predict-group"
        elif pd.isna(row.observed):
            fault = "the effect is missing. Fill it in, or remove the row"
        elif pd.isna(row.observed_low) != pd.isna(row.observed_high):
            fault = "the interval has only one end. Give both, or neither"
        elif row.observed < row.observed_low or row.observed > row.observed_high:
            fault = "the effect lies outside its interval. Check the three columns"
        elif (key := (row.outcome, row.contrast.name, row.region, row.item)) in design.published:
            fault = "this contrast, region and item occur twice. Remove one row"
        else:
            design.published[key] = {name: getattr(row, name) for name in OBSERVED}
            continue
        raise SyntaxLensError(f"{table.place(row.Index)}: {fault}.")


def _plain(contrast: str) -> str:
    return re.sub(r"\s*[-−–]\s*", "-", contrast)
