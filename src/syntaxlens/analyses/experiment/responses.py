"""An experiment's trials as they are analysed: a value for each outcome, trial and region."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.effects import PREDICTOR, contrasts_in
from syntaxlens.analyses.experiment.spec import Responses
from syntaxlens.core import Names, SyntaxLensError, as_list, counted, limits, listing, note
from syntaxlens.data.conditions import A_CONTROL, CROSS, Cell, Plan, conditions_of, planned
from syntaxlens.data.exclusions import measured_in, rules_for_rows
from syntaxlens.data.options import Conditions, TableSources
from syntaxlens.data.outcomes import MOST_POINTS_OF_A_SCALE, Outcome, outcomes_in
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.tidy import FIRST_COLUMNS, as_written_or_tidied
from syntaxlens.data.roles import described, find_role, usual_names, with_roles
from syntaxlens.data.table import Table, as_text, joined_cells
from syntaxlens.data.targets import example_words, target_regions
from syntaxlens.data.trials import natural_order
from syntaxlens.language.normalising import bare_word
from syntaxlens.statistics.contrasts import Contrast, nested_factors

_NO_REGIONS = "none"
_OTHER_CONDITION = "the condition is not analysed"


class Measure(NamedTuple):
    outcome: Outcome
    rows: pd.DataFrame
    """`value` is analysed, and `plain` is averaged: they differ where times are logged."""
    unit: str
    """Of the values."""
    kind: str
    """The outcome's, or `ordinal`."""
    fates: pd.Series
    """How many rows of the table were excluded for each reason. The empty one is for the rest."""


class Data(NamedTuple):
    measures: list[Measure]
    plan: Plan
    contrasts: list[Contrast]
    predictors: list[str]
    regions: list[str]
    words: dict[str, str]
    """What an example item has in each region."""
    has_items: bool
    source: dict[str, Any]
    caveats: Sequence[tuple[str, str]]


def read_responses(sources: TableSources, named: Responses, numeric: Names = None) -> Data:
    expected = [*usual_names("time", "rating", "participant"), *as_list(named.outcome)]
    table, tidy = as_written_or_tidied(sources, Named.of(named), expected)
    table = _with_columns(table, named, is_raw=tidy is not None)
    rows, plan = with_design(table, named)
    rows["region"] = _regions(table, rows, named)
    rules = rules_for_rows(table, named)
    predictors = []
    for name in as_list(numeric, commas=True):
        column = table.column("--predictors", name)
        predictors.append(PREDICTOR + table.name(column))
        rows[predictors[-1]] = table.numbers(column)
        rules[f"{table.name(column)} is missing"] = rows[predictors[-1]].isna()
    if len(plan.cells) < 2 and not predictors:
        raise SyntaxLensError(
            f"{table.source} has {listing(filter(None, plan.labels)) or 'no conditions'}, so there "
            "is nothing to compare. Name the conditions with --label, check --conditions, or name "
            "a numeric column with --predictors."
        )
    if (others := ~rows["condition"].isin(plan.labels)).any():
        rules[_OTHER_CONDITION] = others
    if rows["region"].ne("").any():
        rules["the word is in no region"] = rows["region"] == ""
    outcomes = outcomes_in(table, named, "ms" if tidy else named.time_unit)
    _require_fitting_options(list(outcomes), named)
    measures = [
        _measure(outcome, rows.assign(**{name: own[name].array for name in own}), predictors, named)
        for outcome, own in measured_in(table, rows, outcomes, rules, named).items()
    ]
    for measure in measures:
        require_a_design(measure.rows, plan, table.source, predictors)
    kept = rows[~np.any([others, *rules.values()], axis=0)]
    table.require_known(kept.index, "item", "participant")
    places = kept.groupby("region", observed=True, sort=False)["position"].mean()
    regions = list(places.sort_values(kind="stable").index)
    if all(map(str.isdecimal, regions)) or (
        "position" not in table.roles and all(name[-1:].isdecimal() for name in regions)
    ):
        regions.sort(key=natural_order)
    contrasts = contrasts_in(kept, plan) if len(plan.cells) > 1 else []
    has_words = {"word", "item", "position"} <= table.roles.keys()
    words = example_words(kept.assign(word=table.cells("word"))) if has_words else {}
    about = "item" in table.roles, table.describe(), tidy.caveats if tidy else ()
    return Data(measures, plan, contrasts, predictors, regions, words, *about)


def _with_columns(table: Table, named: Responses, *, is_raw: bool) -> Table:
    roles: dict[str, Names] = {
        "outcome": named.outcome,
        "time": named.time,
        "word": named.word,
        "item": named.group,
        "participant": named.participant,
        "condition": named.label,
        "position": named.position,
        "region": None if named.region == _NO_REGIONS else named.region,
    }
    if is_raw:  # the options have done their work, and the tidy table has its own names
        roles = {role: names and role for role, names in roles.items()} | {"outcome": named.outcome}
    if not (named.outcome or named.time):
        roles["outcome"] = _usual_outcome(table)
    guessed = ["word", "item", "participant", "condition", "position", "region"]
    table = with_roles(table, roles, guessed=guessed)
    for column in table.columns("outcome", "time"):
        if (table.cells(column) == "").all():
            raise SyntaxLensError(
                f"{table.source}: {table.name(column)!r} is empty. Name another column with "
                "--outcome."
            )
    filled = {role: own for role, own in table.roles.items() if (table.cells(role) != "").any()}
    table = replace(table, roles=filled)
    if not table.columns("item", "participant"):
        raise SyntaxLensError(
            f"{table.source} has no column of participants or of items, over which an effect could "
            "be tested. Name them with --participant and --group."
        )
    if not is_raw:
        note(f"{table.source}: {described(table)}.")
    lacking = "no outcome, item or participant", "has no trials. Check --outcome."
    return table.without_empty_rows(["outcome", "time", "item", "participant"], *lacking)


def _usual_outcome(table: Table) -> str:
    """What people judged or chose, if that can be analysed; or else how long they took."""
    rating, time = find_role(table, "rating"), find_role(table, "time")
    if table.header[: len(FIRST_COLUMNS)] == FIRST_COLUMNS and "word" in table.header:
        return "gaze" if "gaze" in table.header else "time"
    if rating is not None and "word" not in table.header:
        answers = pd.Series(table.cells(rating).unique(), dtype=object).replace("", None).dropna()
        if len(answers) == 2 or pd.to_numeric(answers, errors="coerce").notna().all():
            return table.name(rating)
    if time is None:
        raise table.lacks("outcome", "--outcome")
    return table.name(time)


def with_design(table: Table, named: Conditions) -> tuple[pd.DataFrame, Plan]:
    """Each row's `group`, `condition` and any `participant`. Without items, people are groups."""
    table.require_filled(None, table.columns("item", "participant", "condition"))
    rows = pd.DataFrame({"condition": as_text(pd.Series("", table.frame.index))})
    if "participant" in table.roles:
        rows["participant"] = table.identifiers("participant")
    items = table.columns("item") or table.columns("participant")
    rows["group"] = joined_cells(list(map(table.identifiers, items)), "-")
    if "condition" not in table.roles:
        if named.part(Conditions) != Conditions():
            raise table.lacks("condition", "--label")
        return rows, Plan([""], [("",)], [])
    rows["condition"], recoding = conditions_of(table, named)

    def controls_first(cell: Cell) -> list[tuple[bool, str]]:
        return [(not A_CONTROL.fullmatch(level), natural_order(level)) for level in cell]

    cells = sorted(set(recoding.cells.values()), key=controls_first)
    return rows, planned(recoding, cells, named, table.source)


def _regions(table: Table, rows: pd.DataFrame, named: Responses) -> pd.Series:
    """By name, from a target, or by position. Adds each row's `position`, or else its number."""
    has_positions = "position" in table.roles
    rows["position"] = table.numbers("position", required=True) if has_positions else rows.index
    if named.target or named.spillover:
        if named.region or not (has_positions and len(as_list(named.target)) == 1):
            raise SyntaxLensError(
                "--target takes one column with the critical word's position, in a table that has "
                "each word's. Name that with --position, and leave out --region."
            )
        critical = table.numbers(table.column("--target", as_list(named.target)[0]))
        first = min(rows["position"].min(), 1)
        offsets = rows["position"] - (critical - named.target_base + first)
        names = dict(enumerate(target_regions(named.spillover)))
        return as_text(offsets, lambda offset: names.get(offset, ""))
    if named.region == _NO_REGIONS or not table.columns("region", "position"):
        return as_text(pd.Series("", rows.index))
    role = "region" if "region" in table.roles else "position"
    regions = as_text(table.identifiers(role), lambda cell: "" if cell == "NA" else cell)
    if role == "position" and {"word", "item"} <= table.roles.keys():
        regions = _lined_up(rows.assign(word=table.cells("word")), regions)
    remedy = f"Name fewer with --region or --target, or pool the words with --region {_NO_REGIONS}."
    limits.require_within(limits.REGIONS, table.source, regions.nunique(), "regions", remedy)
    return regions


def _lined_up(rows: pd.DataFrame, regions: pd.Series) -> pd.Series:
    """Where an item's versions differ in length, a word takes its match's place in the longest."""
    keys = ["group", "condition", "position"]
    words = rows.drop_duplicates(keys).sort_values("position", kind="stable")
    moved: dict[tuple[str, str, float], str] = {}
    for item, own in words.groupby("group", observed=True):
        versions = dict(list(own.groupby("condition", observed=True)))
        longest = max(versions.values(), key=lambda version: version["position"].max())
        for condition, version in versions.items():
            if version["position"].max() == longest["position"].max():
                continue
            ours, theirs = (list(map(bare_word, each["word"])) for each in (version, longest))
            for _, start, stop, first, last in SequenceMatcher(
                None, ours, theirs, False
            ).get_opcodes():
                places = [*regions[longest.index[first:last]], *[""] * (stop - start)]
                moved |= {
                    (item, condition, at): place
                    for at, place in zip(version["position"].iloc[start:stop], places, strict=False)
                }
    if not moved:
        return regions
    note("Some items' versions differ in length, so their words were lined up with the longest's.")
    found = pd.Series(moved).rename("place").rename_axis(keys).reset_index()
    places = rows[keys].astype({"group": str, "condition": str}).merge(found, how="left")["place"]
    return as_text(places.set_axis(rows.index).fillna(regions.astype(object)))


def _require_fitting_options(outcomes: list[Outcome], named: Responses) -> None:
    if named.log and all(outcome.kind != "time" for outcome in outcomes):
        raise SyntaxLensError("--log is for times, and no outcome is one. Leave it out.")
    if named.z_score and all(outcome.kind != "amplitude" for outcome in outcomes):
        raise SyntaxLensError("--z-score is for ratings, and no outcome is one. Leave it out.")


def _measure(
    outcome: Outcome, rows: pd.DataFrame, predictors: list[str], named: Responses
) -> Measure:
    unit, kind = outcome.unit, str(outcome.kind)
    if named.z_score and kind == "amplitude":
        rows, unit = _as_z_scores(rows, named), "z-scores"
    fates = rows["excluded"].value_counts(sort=False)
    rows = rows[rows["excluded"] == ""].assign(plain=lambda kept: kept["value"])
    if named.log and kind == "time":
        if count := (rows["value"] <= 0).sum():
            raise SyntaxLensError(
                f"{counted(count, 'time')} of 0 or less cannot be logged. Exclude them with "
                "--range."
            )
        rows, unit = rows.assign(value=np.log(rows["value"])), "log ms"
    is_a_scale = rows["value"].nunique() <= MOST_POINTS_OF_A_SCALE and not (rows["value"] % 1).any()
    kind = "ordinal" if unit == "points" and is_a_scale else kind
    keys = [
        *rows.columns.intersection(["participant", "group", "condition", "region"]),
        *predictors,
    ]
    has_both = "participant" in rows and not rows["group"].astype(str).equals(
        rows["participant"].astype(str)
    )
    if has_both and kind in ("time", "amplitude"):  # the words of a trial are not independent
        rows = rows.groupby(keys, observed=True, sort=False, as_index=False)[
            ["value", "plain"]
        ].mean()
    return Measure(outcome, rows[[*keys, "value", "plain"]], unit, kind, fates)


def _as_z_scores(rows: pd.DataFrame, named: Responses) -> pd.DataFrame:
    """Among all of a person's ratings that are kept, those of fillers too."""
    if "participant" not in rows:
        raise SyntaxLensError("--z-score needs participants. Name their column with --participant.")
    counts = rows["excluded"].isin(["", _OTHER_CONDITION]) & rows["value"].between(*named.bounds())
    own = rows["value"].where(counts).groupby(rows["participant"], observed=True)
    scores = (rows["value"] - own.transform("mean")) / own.transform("std").replace(0, np.nan)
    reason = "the participant gave one rating throughout"
    reasons = rows["excluded"].cat.add_categories(reason)
    return rows.assign(value=scores, excluded=reasons.mask(scores.isna() & (reasons == ""), reason))


def require_a_design(
    rows: pd.DataFrame, plan: Plan, source: str, predictors: Sequence[str] = ()
) -> None:
    """Refuse an empty cell, and anything that should vary and does not."""
    crossed = [cell for cell in plan.cells if len(cell) == len(plan.factors)]
    levels = [list(dict.fromkeys(own)) for own in zip(*crossed, strict=True)]
    is_of_whole_conditions = plan.pairs and all(pair[0] in plan.labels for pair in plan.pairs)
    needed = plan.labels if is_of_whole_conditions else list(map(CROSS.join, product(*levels)))
    if not is_of_whole_conditions and (nested := nested_factors(crossed)):
        inner, outer = (plan.factors[at] for at in nested)
        raise SyntaxLensError(
            f"{source}: each value of {inner!r} occurs with a single value of {outer!r}, so the "
            "two cannot be crossed. Give --label only one of them."
        )
    if empty := [label for label in needed if label not in set(rows["condition"].unique())]:
        raise SyntaxLensError(
            f"{source} has no trials left in {listing(empty)}, so the design has an empty cell. "
            "Check the exclusions, or plan contrasts of the other conditions with --conditions."
        )
    for factor, own in zip(plan.factors, levels, strict=False):
        if factor and len(own) == 1 and not (plan.pairs or predictors):
            raise SyntaxLensError(
                f"{source}: the factor {factor!r} is always {own[0]!r}, so it can have no effect. "
                "Leave it out of --label or --factors, or plan a contrast with --conditions."
            )
    for name in ("value", *predictors):
        if rows[name].nunique() < 2:
            what = "the outcome" if name == "value" else repr(name.removeprefix(PREDICTOR))
            raise SyntaxLensError(f"{source}: {what} does not vary. Name another column.")
