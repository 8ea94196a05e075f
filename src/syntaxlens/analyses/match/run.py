"""From a pool of candidates to the chosen ones, with their balance before and after."""

from bisect import bisect_left
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats
from syntaxlens.analyses.match.spec import Matched, Matching
from syntaxlens.core import SyntaxLensError, as_list, counted, excerpt, limits, listing
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.roles import find_role, usual_names
from syntaxlens.data.stimuli import Stimuli, distinct_names, read_stimuli, require_whole_items
from syntaxlens.data.targets import assign_regions
from syntaxlens.predictors.forest import FILE
from syntaxlens.predictors.of_stimuli import measures_of
from syntaxlens.statistics.matching import Pool
from syntaxlens.study.charts import Chart, Intervals
from syntaxlens.study.formatting import shown_table

_MATCHED = 0.1
"""The usual bound for a standardised difference."""


def read_candidates(request: Matching) -> tuple[Stimuli, bool]:
    """The pool, and whether whole items are chosen."""
    source, columns = request.candidates, replace(request, word_rows="apart")
    if not (request.text or request.wide or isinstance(source, list | tuple)):
        source = read_table(source, request, expected=usual_names("text", "word", "condition"))
        if find_role(source, "text") is None and (word := find_role(source, "word")) is not None:
            columns = replace(columns, text=source.name(word))
    stimuli = read_stimuli(source, columns, request, need_labels=True, needs_items=False)
    name = stimuli.table.source
    limits.require_within(limits.CANDIDATES, name, len(stimuli), "candidates", "Give fewer.")
    if len(stimuli.conditions) < 2:
        raise SyntaxLensError(
            f"{name} has one condition, so there is nothing to match. Check --label."
        )
    rows = pd.DataFrame(
        {"item": stimuli.groups, "condition": stimuli.labels, "text": stimuli.texts}
    )
    for at in rows.index[rows.duplicated(["condition", "text"])][:1]:
        raise SyntaxLensError(
            f"{stimuli.place(at)}: {excerpt(stimuli.texts[at])} is a candidate twice, and could be "
            "chosen twice. Remove one of the rows."
        )
    has_versions = (
        stimuli.entries[0].group is not None
        and rows.groupby("item")["condition"].nunique().max() > 1
    )
    by_item = request.choose == "items" or (request.choose == "auto" and bool(has_versions))
    if request.wide and not by_item:
        raise SyntaxLensError("With --wide, a row is a whole item. Leave out --choose.")
    if by_item:
        require_whole_items(
            stimuli, "Add it, remove the item, or choose single rows with --choose rows."
        )
    sizes = rows["condition"].value_counts()
    if sizes.min() < request.n:
        held = (
            counted(sizes.min(), "item")
            if by_item
            else f"{counted(sizes.min(), 'candidate')} for {sizes.idxmin()!r}"
        )
        raise SyntaxLensError(
            f"{name} has only {held}. Add {request.n - sizes.min():,} more, or give --n "
            f"{sizes.min()} or less."
        )
    return stimuli, by_item


def run(request: Matching) -> Matched:
    stimuli, by_item = read_candidates(request)
    names = list(dict.fromkeys(as_list(request.on, commas=True)))
    if not names:
        raise SyntaxLensError("Name at least one variable with --on.")
    regions = assign_regions(stimuli, request, may_differ=True)
    values, forest, models = measures_of(stimuli, regions, names, request, "--on")
    if forest and forest.doubtful:
        raise SyntaxLensError(
            f"{stimuli.place(forest.doubtful[0])}: the parser's trees disagree within "
            f"{listing(forest.unsettled, 4)}, so a match on their costs could be false. See them "
            "with `check`, the same --parser, --predictors storage and --report; correct them, and "
            "give that file with --trees."
        )
    labels = pd.Series(stimuli.labels)
    scale = _spreads(values, labels, stimuli)
    conditions = pd.Index(stimuli.plan.labels).get_indexer(labels)
    units = pd.factorize(pd.Series(stimuli.groups))[0] if by_item else np.arange(len(stimuli))
    placed = np.zeros((units.max() + 1, conditions.max() + 1, values.shape[1]))
    placed[units, conditions] = (values - values.groupby(labels).mean().mean()) / scale
    pool = Pool(placed, np.zeros(len(placed), int) if by_item else conditions)
    taken, is_best = pool.choose(request.n)
    is_chosen = taken[units]
    table = _described(values, labels, is_chosen)
    balance = _balance(table, scale, stimuli.plan.labels)
    is_matched = balance["after"].abs().max() <= _MATCHED
    # Fewer can be taken from where the conditions overlap.
    fewer = 0 if is_matched else bisect_left(range(1, request.n + 1), _MATCHED / 2, key=pool.limit)
    given, rows = stimuli.table, np.array(stimuli.row_numbers)
    chosen = given.frame.loc[np.unique(rows[is_chosen])].astype(object)
    about = pd.DataFrame(
        {"row": rows, "text": stimuli.texts, "condition": labels, "chosen": is_chosen}
    )
    every = pd.concat([about, values], axis=1)
    return Matched(
        table=table,
        chosen=chosen.set_axis(distinct_names(map(given.name, chosen)), axis=1).reset_index(
            drop=True
        ),
        balance=balance,
        candidates=every.set_axis(distinct_names(every), axis=1),
        findings={
            **{"by_item": by_item, "is_best": is_best, "is_matched": is_matched, "fewer": fewer},
            **{"at_target": regions.aligned_on_target, "forests": [forest] if forest else []},
            "bound": _MATCHED,
        },
        caveats=design_caveats.on_trees(forest, is_withheld=False) if forest else (),
        charts=lambda: [("balance", _chart(balance))],
        summary=shown_table(balance, {name: name for name in balance}, 3),
        run={"input": stimuli.describe(), "models": models},
        files={FILE: forest.as_file()} if forest else {},
    )


def _spreads(values: pd.DataFrame, labels: pd.Series, stimuli: Stimuli) -> pd.Series:
    """The pool's standard deviation within conditions. It is the unit before and after."""
    for row, column in np.argwhere(values.isna().to_numpy())[:1]:
        raise SyntaxLensError(
            f"{stimuli.place(row)}: this candidate has no {values.columns[column]}. Remove it."
        )
    scale = values.groupby(labels).var().mean() ** 0.5
    for name in scale.index[~(scale > 1e-9)]:
        raise SyntaxLensError(
            f"{stimuli.table.source}: {name!r} does not vary within a condition, so no choice can "
            "change it. Leave it out of --on, or add candidates."
        )
    return scale


def _described(values: pd.DataFrame, labels: pd.Series, is_chosen: Array) -> pd.DataFrame:
    parts = []
    for stage, rows in (("before", values), ("after", values[is_chosen])):
        # Not by `unstack(sort=False)`, which puts values under the wrong names in pandas 2.
        groups = rows.groupby(labels, sort=False)
        facts = pd.concat({name: groups[name].agg(["count", "mean", "std"]) for name in rows})
        parts.append(facts.set_axis([f"{name}_{stage}" for name in ("n", "mean", "sd")], axis=1))
    table = pd.concat(parts, axis=1).rename_axis(["variable", "condition"]).reset_index()
    return table.astype({"n_before": int, "n_after": int})


def _balance(table: pd.DataFrame, scale: pd.Series, conditions: list[str]) -> pd.DataFrame:
    means = table.set_index(["variable", "condition"])[["mean_before", "mean_after"]]
    rows = [
        (name, condition, other, *(means.loc[name, condition] - means.loc[name, other]) / unit)
        for name, unit in scale.items()
        for other, condition in combinations(conditions, 2)
    ]
    return pd.DataFrame(rows, columns=["variable", "condition", "other", "before", "after"])


def _chart(balance: pd.DataFrame) -> Chart:
    rows = balance.melt(["variable"], ["before", "after"], "stage", "difference")
    rows = rows.assign(difference=rows["difference"].abs())
    largest = rows.groupby(["variable", "stage"], sort=False, as_index=False).max()
    axis = "Largest difference between two conditions (standard deviations)"
    marks = {f"{_MATCHED}, the usual bound": _MATCHED}
    return Chart(
        [
            Intervals(
                largest, "difference", "variable", series="stage", x_label=axis, none=0, marks=marks
            )
        ]
    )
