"""From the edits of each task to the tables, findings and heat maps of `intervene`."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.design_caveats import FEW_GROUPS, Caveats
from syntaxlens.analyses.intervene.planning import Plan, Protocol, plan_for
from syntaxlens.analyses.intervene.spec import Intervene, Interventions
from syntaxlens.core import counted, digest, note
from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import run_tasks
from syntaxlens.data.pairs import PairedTask
from syntaxlens.statistics.design import codes, membership
from syntaxlens.statistics.intervals import (
    FOLD_OVERLAP,
    estimate_columns,
    grouped_mean,
    holm,
    interval_columns,
)
from syntaxlens.statistics.permutation import sign_flip_p_values
from syntaxlens.statistics.significance import clear_sign, is_significant
from syntaxlens.study.charts import Chart, HeatMap
from syntaxlens.study.formatting import in_bits, ranges, short_names, with_bits
from syntaxlens.study.prose import Wording

SMALLEST_SHARE, READABLE = 0.1, 0.75
_EFFECTS = ["effect", "control", "length_control"]
_IN_NATS = [*_EFFECTS, "whole"]
_ROUNDING = 1e-4  # nats
_CACHE_LAYOUT = 3
_Measured = dict[str, Array]
"""What `editing.measure` gives."""


def run(request: Intervene) -> Interventions:
    plan = plan_for(request)
    short = short_names(list(plan.models))
    parts, cases, caveats = [], [], list[tuple[str, str]]()
    for name, (_, protocol) in plan.models.items():
        for task, measured in zip(plan.tasks, _measured(name, plan, request), strict=True):
            distinct = _without_repeats(task, measured)
            rows = _site_table(task, protocol, distinct)
            summary = _summary(rows, distinct)
            tables = (
                with_bits(rows, _IN_NATS),
                with_bits(summary, _IN_NATS),
                _item_table(task, measured),
            )
            rows, summary = in_bits(rows, _IN_NATS), in_bits(summary, _IN_NATS)
            named = {"model": name, "task": task.name}
            parts.append([table.assign(**named)[[*named, *table]] for table in tables])
            cases.append({"model": short[name], "task": task, **_found(rows, summary.iloc[0])})
            caveats += _caveats(task, short[name], protocol, distinct)
    for number, case in enumerate(cases, 1):
        case["figure"] = f"sites-{number}" if len(cases) > 1 else "sites"
    table, summary, items = (
        pd.concat(part, ignore_index=True) for part in zip(*parts, strict=True)
    )
    models = {name: model.describe(cache=request.cache) for name, (model, _) in plan.models.items()}
    record = {"seed": request.seed, "input": plan.source, "models": models}
    tasks = {task.name: _described(task) for task in plan.tasks}
    return Interventions(
        table=table,
        summary=summary,
        items=items,
        findings={
            "cases": cases,
            "every_site": in_bits(table, _IN_NATS),
            "overview": in_bits(summary, _IN_NATS),
            "smallest_share": SMALLEST_SHARE,
            "least_accuracy": READABLE,
        },
        caveats=dict.fromkeys(caveats),
        charts=lambda: (
            (case["figure"], _site_maps(case["rows"], case["task"].example)) for case in cases
        ),
        run=record | {"methods_used": list(plan.methods), "tasks": tasks},
    )


def _described(task: PairedTask) -> dict[str, Any]:
    counts = {"items": len(task.tested), "training_items": task.training}
    return {"conditions": list(task.conditions), "shared_continuation": task.is_shared, **counts}


def _measured(name: str, plan: Plan, request: Intervene) -> Iterator[_Measured]:
    """Each finished task goes into the cache, so that an interrupted run resumes."""
    pretrained, protocol = plan.models[name]
    tasks = plan.tasks
    store = pretrained.results("interventions", _CACHE_LAYOUT, cache=request.cache)
    keys = [
        digest(protocol, task.training, [(pair.item, pair.versions) for pair in task.pairs])
        for task in tasks
    ]
    known = dict(store.get(keys))
    if missing := [at for at, key in enumerate(keys) if key not in known]:
        from syntaxlens.analyses.intervene.editing import measure  # torch is slow to import
        from syntaxlens.models.transformer.precision import Form
        from syntaxlens.models.transformer.runtime import Transformer

        if done := len(tasks) - len(missing):
            note(f"Resuming: {done} of {counted(len(tasks), 'task')} are done.")
        # Our own pass edits only causal models, and carries no gradient.
        needs_hooks = protocol.masked or "learned" in protocol.methods
        form: Form = "editable" if needs_hooks else "exact"
        transformer = Transformer(pretrained, request.device, form=form, cache=request.cache)
        calls = ((transformer, tasks[at], plan.folds[at], protocol) for at in missing)
        for at, packed in zip(missing, run_tasks(measure, calls, request.scheduler), strict=True):
            known[keys[at]] = packed
            store.put({keys[at]: packed})
            if len(tasks) > 1:
                note(f"Finished {tasks[at].name} ({at + 1} of {len(tasks)}).")
    return (dict(np.load(io.BytesIO(known[key]), allow_pickle=False)) for key in keys)


def _without_repeats(task: PairedTask, measured: _Measured) -> _Measured:
    """Items with the same two contexts are no independent evidence, so they are averaged."""
    summing = membership(codes(pair.contexts for pair in task.tested))

    def averaged(values: Array) -> Array:
        flat = values.reshape(len(values), -1)
        return (summing @ flat / summing.sum(axis=1)[:, None]).reshape(-1, *values.shape[1:])

    return {name: averaged(values) for name, values in measured.items()}


def _accuracy(name: str, correct: Array, inflation: float) -> dict[str, Array]:
    """The mean of each column over items, with Wilson's interval and a test against chance."""
    estimate = replace(grouped_mean(correct), is_accuracy=True)
    low, high = estimate.wilson_interval(inflation)
    p = estimate.p_above_chance()
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high, "p": p}


def _site_table(task: PairedTask, protocol: Protocol, measured: _Measured) -> pd.DataFrame:
    """A row for each method, layer and region. Each averages the items that have that region."""
    sites = pd.MultiIndex.from_product(protocol[:2], names=["method", "layer"]).to_frame(
        index=False
    )
    inflation = 1.0 if task.training else FOLD_OVERLAP
    widened: Any = np.where(sites["method"].isin(["swap", "random"]), 1.0, inflation)
    parts = []
    for region, name in enumerate(task.regions):
        present = ~np.isnan(measured["readable"][:, 0, region])
        # One item allows no estimate. The NaN of the others then leaves every column empty.
        items = present if present.sum() > 1 else slice(None)
        rows = sites.assign(region=name, n=present.sum())
        for column in _EFFECTS:
            estimate = grouped_mean(measured[column][..., region][items])
            rows = rows.assign(**interval_columns(column, estimate, widened))
        whole = estimate_columns("whole", grouped_mean(measured["whole"][items]))
        is_clear = clear_sign(whole, "whole", rounding=_ROUNDING)
        rows["share"] = rows["effect"] / whole["whole"] if is_clear else np.nan
        readable = np.tile(measured["readable"][items, :, region], len(protocol.methods))
        rows = rows.assign(**_accuracy("probe_accuracy", readable, inflation))
        gain = grouped_mean(readable - _by_position(measured["positions"][items, :, region]))
        parts.append(rows.assign(**interval_columns("gain_over_position", gain, inflation)))
    table = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    table["p_probe_adjusted"] = table.pop("p").groupby(table["method"]).transform(holm)
    effects, controls, of_length = (measured[name].reshape(-1, len(table)) for name in _EFFECTS)
    table["p_value"], table["p_adjusted"] = _tested(effects, protocol.seed)
    sign = clear_sign(estimate_columns("whole", grouped_mean(measured["whole"])), "whole")
    if not task.is_shared:  # which control word goes with which condition is arbitrary
        controls = controls * sign * np.sign(table["control"].to_numpy())
    for name, rival in (("control", controls), ("length", of_length)):
        table[f"p_{name}_adjusted"] = _p_above_zero(sign * (effects - rival), protocol.seed)
    table["used"] = _used_but_for_length(table) & is_significant(table["p_length_adjusted"])
    return table


def _tested(values: Array, seed: int) -> tuple[Array, Array]:
    """Rounding alone can be consistent enough to pass a test, so it counts as 0."""
    return sign_flip_p_values(np.where(np.abs(values) < _ROUNDING, 0, values), seed)


def _p_above_zero(values: Array, seed: int) -> Array:
    """Each column's adjusted two-sided p, or 1 where its mean is not positive."""
    return np.where(np.nansum(values, axis=0) > 0, _tested(values, seed)[1], 1.0)


def _used_but_for_length(rows: pd.DataFrame) -> pd.Series:
    is_clear = is_significant(rows["p_adjusted"]) & is_significant(rows["p_control_adjusted"])
    return is_clear & (rows["share"] >= SMALLEST_SHARE) & (rows["method"] != "random")


def _by_position(positions: Array) -> Array:
    """From (items, 2) to (items, 1): the accuracy of the best cut on a site's position."""
    is_before = positions[:, :, None] <= np.unique(positions)
    right = 0.5 * is_before[:, 0] + 0.5 * ~is_before[:, 1]
    right = np.hstack([right, 1 - right])  # either version may be the longer
    return right[:, [right.mean(axis=0).argmax()]]


def _summary(rows: pd.DataFrame, measured: _Measured) -> pd.DataFrame:
    peaks = rows.groupby(["method", "layer"], sort=False)[_EFFECTS].max()
    unedited = _accuracy("accuracy", measured["preferred"], 1.0)
    unedited |= interval_columns("whole", grouped_mean(measured["whole"]), 1.0)
    means = peaks.groupby("method", sort=False).mean().reset_index()
    shared = {name: values[0] for name, values in unedited.items() if name != "p"}
    return means.assign(n=len(measured["whole"]), **shared)


def _item_table(task: PairedTask, measured: _Measured) -> pd.DataFrame:
    table = pd.DataFrame({"item": [pair.item for pair in task.tested]})
    for side, letter in enumerate("ab"):
        versions = [pair.versions[side] for pair in task.tested]
        table[f"context_{letter}"] = [version.context.strip() for version in versions]
        table[f"continuation_{letter}"] = [version.continuation.strip() for version in versions]
    return table.assign(accuracy=measured["preferred"], whole=measured["whole"])


def _found(rows: pd.DataFrame, unedited: pd.Series) -> dict[str, Any]:
    """For one model and task: its own preference, and what the first method and the probe show."""
    sites = rows[rows["method"] == unedited["method"]]
    is_readable = is_significant(sites["p_probe_adjusted"]) & (sites["probe_accuracy"] >= READABLE)
    is_readable &= sites["gain_over_position_low"] > 0
    by_region = sites[sites["used"]].groupby("region", as_index=False, sort=False)
    used = by_region.agg(layers=("layer", ranges), n=("layer", "size"), share=("share", "max"))
    return {
        "rows": rows,
        "unedited": unedited,
        "sign": clear_sign(unedited, "whole"),
        "used": used.sort_values("share", ascending=False, kind="stable"),
        "n_sites": len(sites),
        "n_used": sites["used"].sum(),
        "n_by_length": (_used_but_for_length(sites) & ~sites["used"]).sum(),
        "lengths_differ": sites["length_control"].any(),
        "n_readable": is_readable.sum(),
        "n_both": (is_readable & sites["used"]).sum(),
    }


def _caveats(task: PairedTask, model: str, protocol: Protocol, measured: _Measured) -> Caveats:
    say = Wording(__name__)
    if (count := len(measured["whole"])) < FEW_GROUPS:
        yield say.caveat("few groups", task=task, count=count)
    if count < len(task.tested):
        yield say.caveat("duplicates", task=task, count=count)
    if protocol.masked:
        yield say.caveat("masked", model=model)


def _site_maps(rows: pd.DataFrame, words: dict[str, str]) -> Chart:
    """For one model and task: each method's effect beside its control, and what a probe reads."""

    def panel(part: pd.DataFrame, value: str, title: str, label: str, **facts: Any) -> HeatMap:
        facts |= {"value": value, "title": title, "scale_label": label, "ticks": words}
        return HeatMap(part, "region", "layer", upwards=True, y_label="Layer", **facts)

    panels, last, unit = [], [], "Effect (bits)"
    is_learned, first = rows["method"] == "learned", rows["method"].iloc[0]
    for method in rows["method"].unique():
        part = rows[rows["method"] == method]
        # A learned direction overshoots, and on one scale it would wash out the others.
        alike = part if method == "learned" else rows[~is_learned]
        largest = float(np.nanmax(alike[_EFFECTS].abs().to_numpy(), initial=1e-3))
        limits = -largest, largest
        panels.append(panel(part, "effect", method, unit, limits=limits, starred="used"))
        panels.append(panel(part, "control", f"{method}: control", unit, limits=limits))
        if method == first and part["length_control"].any():
            last = [panel(part, "length_control", f"{method}: length alone", unit, limits=limits)]
    last.append(panel(part, "probe_accuracy", "What a probe reads", "Accuracy", limits=(0.5, 1)))
    return Chart([*panels, *last], across=2)
