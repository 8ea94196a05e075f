"""From an experiment's trials to its effects, means and figures."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses import effects, mixed
from syntaxlens.analyses.effects import PREDICTOR
from syntaxlens.analyses.experiment.responses import Data, Measure, read_responses
from syntaxlens.analyses.experiment.spec import Experiment, Experimenting
from syntaxlens.core import SyntaxLensError, listing
from syntaxlens.data.conditions import CROSS
from syntaxlens.statistics import sampling
from syntaxlens.statistics.contrasts import Contrast, adjusted
from syntaxlens.study.charts import Chart, Intervals, Panel, Profile
from syntaxlens.study.formatting import shown_table
from syntaxlens.study.prose import Wording

SCRIPT = mixed.script_in(__package__)
_COLUMNS = [
    *("outcome", "region", "contrast", *effects.TESTED, "p_adjusted", "unit", "method"),
    *("factor", "kind", "planned", "condition", "baseline", "within", "mean", "baseline_mean"),
    *("n", "n_items", "n_participants"),
]
_say = Wording(__name__)


def run(request: Experimenting) -> Experiment:
    data = read_responses(request.files, request, request.predictors)
    parts, caveats = analysed(data, with_mixed=request.mixed)
    table = parts["table"]
    outcomes = {measure.outcome.name: _facts(measure) for measure in data.measures}
    table["sentence"] = [
        _say("results", row=row, facts=outcomes[row["outcome"]]) for row in table.to_dict("records")
    ]
    means = pd.DataFrame(row for measure in data.measures for row in _means(measure, data))
    titles = {"outcome": "outcome"} if len(outcomes) > 1 else {}
    titles |= {name: name for name in ("region", "contrast", "estimate", "unit", "t", "p_adjusted")}
    digits = max(facts["digits"] for facts in outcomes.values())
    return Experiment(
        **parts,
        means=means,
        findings={
            "top": effects.headline(table, "p"),
            "outcomes": outcomes,
            "words": data.words,
            "predictors": [name.removeprefix(PREDICTOR) for name in data.predictors],
        },
        caveats=[*caveats, *_caveats(data, table)],
        charts=lambda: _charts(data, table, means),
        summary=shown_table(
            _without_spare_rows(table) if len(data.regions) > 1 else table,
            titles,
            {"estimate": digits},
        ),
        run={"input": data.source},
        files={"analysis.R": SCRIPT},
    )


def analysed(data: Data, *, with_mixed: bool) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The tables that the effects come from, and any caveats on them."""
    table = pd.DataFrame(
        [row for measure in data.measures for row in _effects(measure, data)], columns=_COLUMNS
    )
    if table.empty:
        raise SyntaxLensError(
            f"{data.source['source']}: no region occurs in all the conditions of a contrast among "
            f"{listing(data.plan.labels)}. Check --region or --target, and --conditions."
        )
    trials = pd.concat(_as_saved(measure, data) for measure in data.measures)
    inputs = {
        "trials": trials.reset_index(drop=True),
        "contrasts": mixed.weights_of(data.contrasts),
    }
    fitted, caveats = mixed.mixed_models(SCRIPT, inputs) if with_mixed else (mixed.NONE, [])
    found = mixed.beside(table, fitted)
    is_fitted = found["se"].notna()
    table.loc[is_fitted, effects.TESTED] = found.loc[is_fitted, effects.TESTED]
    kinds = table["outcome"].map({each.outcome.name: each.kind for each in data.measures})
    models = kinds.map({"binary": "logistic", "ordinal": "ordinal"}).fillna("linear")
    table.loc[is_fitted, "method"] = models + " mixed model"
    table.loc[is_fitted & (kinds == "ordinal"), "unit"] = "log odds"
    table["p_adjusted"] = adjusted(table, "p", by_kind=True)
    fates = pd.DataFrame(
        (measure.outcome.name, f"Excluded: {reason}" if reason else "Analysed", count)
        for measure in data.measures
        for reason, count in measure.fates.items()
    ).set_axis(["outcome", "fate", "rows"], axis=1)
    tables = {"table": table, **inputs, "mixed": fitted.drop(columns="model"), "exclusions": fates}
    return tables, [*data.caveats, *caveats]


def _effects(measure: Measure, data: Data) -> Iterator[dict[str, Any]]:
    def row_for(term: Contrast | str, region: str, rows: pd.DataFrame) -> dict[str, Any]:
        effect = effects.effect_in(rows, term, data.predictors, is_binary=measure.kind == "binary")
        about = {"outcome": measure.outcome.name, "region": region, "unit": measure.unit}
        counts = {"n": len(rows), **effects.counts_of(rows)}
        counts |= {} if data.has_items else {"n_items": np.nan}
        return {**about, **effects.tested(effect), "method": "jackknife", **counts}

    for contrast, region, rows in effects.rows_of_each(measure.rows, data.contrasts, data.regions):
        means = rows.groupby("condition", observed=True)["plain"].mean()
        signs = pd.Series(contrast.weights).gt(0)
        sides = means.groupby(signs.reindex(means.index.astype(str)).to_numpy()).mean()
        shown = {"mean": sides[True], "baseline_mean": sides[False]} if all(contrast.sides) else {}
        yield row_for(contrast, region, rows) | contrast.columns | shown
    for name in data.predictors:
        slope = Contrast(name.removeprefix(PREDICTOR), {}, kind="slope")
        for region in filter(set(measure.rows["region"]).__contains__, data.regions):
            rows = measure.rows[measure.rows["region"] == region]
            yield row_for(name, region, rows) | slope.columns


def _without_spare_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Simple effects that were not planned would crowd out the others, region by region."""
    return table[(table["kind"] != "simple") | table["planned"]]


def _as_saved(measure: Measure, data: Data) -> pd.DataFrame:
    rows = measure.rows.rename(columns={"group": "item", "value": "response"})
    rows = rows.assign(outcome=measure.outcome.name, kind=measure.kind)
    rows = rows if data.has_items else rows.drop(columns="item")
    names = ["outcome", "kind", "participant", "item", "condition", "region", "response"]
    return rows.reindex(columns=[*names, *data.predictors], fill_value="")


def _facts(measure: Measure) -> dict[str, Any]:
    """An outcome's effects and its means get as many digits as their spread calls for."""
    spreads = measure.rows[["value", "plain"]].std()
    digits, mean_digits = (max(2 - math.floor(math.log10(spread)), 0) for spread in spreads)
    is_binary = measure.kind == "binary"
    plain_unit = "ms" if measure.kind == "time" else "share" if is_binary else measure.unit
    return {
        "name": measure.outcome.name,
        "kind": measure.kind,
        "unit": measure.unit,
        "plain_unit": plain_unit,
        "digits": 2 if is_binary else digits,
        "mean_digits": 2 if is_binary else mean_digits,
    }


def _means(measure: Measure, data: Data) -> Iterator[dict[str, Any]]:
    """The interval is that of a condition's distance from the mean of all, as Morey scaled it."""
    for region in data.regions:
        rows = measure.rows[measure.rows["region"] == region]
        labels = list(filter(set(rows["condition"]).__contains__, data.plan.labels))
        if not labels:
            continue
        cells = pd.Index(labels).get_indexer(rows["condition"].to_numpy(object))
        design, count = np.eye(len(labels))[cells], len(labels)
        fit = sampling.Linear(rows[["plain"]].to_numpy(float), design, effects.units_of(rows))
        for at, label in enumerate(labels):
            own = rows[cells == at]
            weights = np.eye(count)[at]
            if count > 1:
                weights = (weights - 1 / count) * math.sqrt(count / (count - 1))
            (low,), (high,) = fit.combined(weights).interval()
            ends = own["plain"].mean() + np.array([-1, 1]) * (high - low) / 2
            ends = ends.clip(0, 1) if measure.kind == "binary" else ends
            yield {
                **{"outcome": measure.outcome.name, "region": region, "condition": label},
                **{"mean": own["plain"].mean(), "mean_low": ends[0], "mean_high": ends[1]},
                **{"sd": own["plain"].std(), "unit": _facts(measure)["plain_unit"], "n": len(own)},
            }


def _caveats(data: Data, table: pd.DataFrame) -> shared.Caveats:
    rows = data.measures[0].rows
    if "participant" in rows:
        yield from shared.few_participants(rows["participant"].nunique())
    else:
        yield _say.caveat("one grouping", lacking="participants", option="--participant")
    if not data.has_items:
        yield _say.caveat("one grouping", lacking="items", option="--group")
    elif (items := rows["group"].nunique()) < shared.FEW_ITEMS_WITH_PEOPLE:
        yield _say.caveat("few items", count=items)
    if untested := int(table["p"].isna().sum()):
        yield _say.caveat("untested", count=untested)
    for measure in data.measures:
        if measure.outcome.is_eye_time and "participant" not in rows:
            yield shared.skips_in_means()


def _charts(data: Data, table: pd.DataFrame, means: pd.DataFrame) -> Iterator[tuple[str, Chart]]:
    above: list[Panel] = []
    below: list[Panel] = []
    has_regions = len(data.regions) > 1
    ticks = {
        name: f"{name} {words}" if name.isdecimal() else words for name, words in data.words.items()
    }
    for measure in data.measures:
        name = measure.outcome.name
        rows, own = means[means["outcome"] == name], table[table["outcome"] == name]
        look: Any = {"y_label": f"{name} ({rows['unit'].iloc[0]})", "ticks": ticks}
        if has_regions:
            above.append(Profile(rows, "region", "mean", series="condition", **look))
        elif data.contrasts:
            above.append(_interaction_plot(rows, data, look["y_label"]))
        above += [_by_tenths(measure, each, look["y_label"]) for each in data.predictors]
        for unit, part in own.groupby("unit", sort=False):
            axis = f"Effect on {name} ({unit})"
            if has_regions:
                part = _without_spare_rows(part)
                look |= {"y_label": axis, "style": "points", "none": 0}
                below.append(Profile(part, "region", "estimate", series="contrast", **look))
            else:
                below.append(Intervals(part, "estimate", "contrast", none=0, x_label=axis))
    yield "means", Chart(above, across=1 if has_regions else 2)
    yield "effects", Chart(below, across=1)


def _interaction_plot(means: pd.DataFrame, data: Data, axis: str) -> Panel:
    """The first factor along the axis, with a line for each level of the others."""
    levels = means["condition"].str.partition(CROSS)
    rows = means.assign(level=levels[0], others=levels[2])
    style: Any = "lines" if rows["others"].any() else "points"
    labels: Any = {"x_label": data.plan.factors[0], "y_label": axis}
    return Profile(rows, "level", "mean", series="others", style=style, **labels)


def _by_tenths(measure: Measure, predictor: str, axis: str) -> Panel:
    rows = measure.rows
    tenths = np.ceil(10 * rows[predictor].rank(pct=True))
    means = rows.groupby([rows["condition"], tenths.rename("tenth")], observed=True)[
        [predictor, "plain"]
    ].mean()
    labels: Any = {"x_label": predictor.removeprefix(PREDICTOR), "y_label": axis}
    return Profile(means.reset_index(), predictor, "plain", series="condition", **labels)
