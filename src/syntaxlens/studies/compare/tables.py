"""The tables of `compare`, from the measurements of one factor."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array
from syntaxlens.models.sites import Site
from syntaxlens.statistics.intervals import FOLD_OVERLAP, Estimate, interval_columns
from syntaxlens.statistics.permutation import p_values
from syntaxlens.statistics.selection import choose
from syntaxlens.statistics.separability import Measured, correctness
from syntaxlens.stimuli.stimulus_set import Stimuli
from syntaxlens.studies.compare.factors import Factor
from syntaxlens.studies.compare.findings import ALL_MODELS, BASELINES, MEAN, listed

Measurements = Mapping[Site, Measured]
BEST_COLUMNS = [
    *("model", "factor", "condition", "best", "accuracy", "accuracy_low", "accuracy_high"),
    *("accuracy_of_best", "chosen_in_folds", "tied", "indistinguishable", "n_indistinguishable"),
]
_BLIND = "blind to this contrast: the versions of each item get the same vector"


def _accuracy_columns(accuracy: Estimate, *, intervals: bool) -> dict[str, Any]:
    low, high = accuracy.wilson_interval() if intervals else (np.nan, np.nan)
    return {"accuracy": accuracy.value, "accuracy_low": low, "accuracy_high": high}


def _gain_columns(name: str, gain: Estimate | None) -> dict[str, Any]:
    return interval_columns(f"gain_over_{name}", gain, FOLD_OVERLAP)


def results_table(
    factor: Factor, measured: Measurements, unknown: Mapping[str, Array]
) -> pd.DataFrame:
    design, resampled = factor.task.evaluated, factor.task.options.resamples > 0
    p = adjusted = np.full(len(measured), np.nan)
    if resampled:
        p, adjusted = p_values(
            [result.gaps for result in measured.values() if result.gaps is not None]
        )
    has_untrained = any(site.role == "untrained" for site in measured)
    frames = []
    for index, (site, result) in enumerate(measured.items()):
        low, high = (
            result.dprime.estimate.interval() if result.dprime.estimate else (np.nan, np.nan)
        )
        controls = {**BASELINES, "layer0": Site(site.model, site.role, layer=0)}
        if has_untrained:
            controls["untrained"] = replace(site, role="untrained")
        gains: dict[str, Any] = {}
        for name, key in controls.items() if resampled else ():
            applies = key in measured and key != site
            gains |= _gain_columns(
                name, result.accuracy - measured[key].accuracy if applies else None
            )
        counts = design.members.T @ unknown[site.label] if site.label in unknown else None
        blind = _BLIND if result.blind else ""
        columns = {
            "model": site.label,
            "variant": site.variant,
            "factor": factor.name,
            "condition": factor.conditions,
            "n": design.members.sum(axis=0),
            **_accuracy_columns(result.accuracy, intervals=resampled),
            "hit_rate": result.hit_rate,
            "rejection_rate": result.rejection_rate,
            "accuracy_kelly": result.accuracy_kelly,
            "dprime": result.dprime.value,
            "dprime_low": low,
            "dprime_high": high,
            "dprime_kelly": result.dprime.kelly,
            "p_value": p[index],
            "p_adjusted": adjusted[index],
            **gains,
            **result.extras,
            "unknown_rate": np.nan if counts is None else counts[:, 0] / counts[:, 1],
            "note": ["; ".join(filter(None, [blind, reason])) for reason in result.dprime.notes],
        }
        frames.append(pd.DataFrame(columns))
    table = pd.concat(frames, ignore_index=True)
    return table[[*table.columns.drop("note"), "note"]]


def ranking_table(factor: Factor, measured: Measurements) -> pd.DataFrame:
    rows = []
    for site, result in measured.items():
        columns = _accuracy_columns(
            result.accuracy.with_mean(), intervals=factor.task.options.resamples > 0
        )
        means = {name: np.ravel(values)[-1] for name, values in columns.items()}
        rows.append({"model": site.label, "variant": site.variant, "factor": factor.name, **means})
    return pd.DataFrame(rows).sort_values(
        "accuracy", ascending=False, kind="stable", ignore_index=True
    )


def best_table(factor: Factor, measured: Measurements) -> pd.DataFrame:
    """The honest best variant of each model, and of all models together."""
    keys = [
        key
        for key, result in measured.items()
        if key.role != "baseline" and result.selection_scores is not None
    ]
    if not (keys and factor.task.options.resamples):
        return pd.DataFrame(columns=BEST_COLUMNS)
    pools = {ALL_MODELS: [key for key in keys if key.role == "candidate"]}
    pools |= {first.label: [key for key in keys if key.label == first.label] for first in keys}
    frames = []
    for name, pool in pools.items():
        named = partial(listed, with_model=name == ALL_MODELS)
        choice = choose(factor.task, [measured[key] for key in pool])
        columns = {
            "model": name,
            "factor": factor.name,
            "condition": [*factor.conditions, MEAN],
            "best": [named([pool[index]]) for index, *_ in choice.tied],
            **_accuracy_columns(choice.held_out, intervals=True),
            "accuracy_of_best": [
                measured[pool[index]].accuracy.with_mean().value[c]
                for c, (index, *_) in enumerate(choice.tied)
            ],
            "chosen_in_folds": [
                "; ".join(named([pool[i]]) for i in picks) for picks in choice.chosen_in_folds.T
            ],
            "tied": [named(pool[i] for i in picks) for picks in choice.tied],
            "indistinguishable": [
                named(pool[i] for i in picks) for picks in choice.indistinguishable
            ],
            "n_indistinguishable": list(map(len, choice.indistinguishable)),
        }
        for baseline, key in BASELINES.items():
            columns |= _gain_columns(baseline, choice.held_out - measured[key].accuracy.with_mean())
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def sentences_table(
    stimuli: Stimuli, factor: Factor, measured: Measurements, best: Site
) -> pd.DataFrame:
    """Each sentence's fate: with the best representation, and over all of them."""
    design = factor.task.evaluated
    rows, logits = np.arange(len(stimuli)), measured[best].logits
    candidates = [
        result for site, result in measured.items() if site.role == "candidate" and not result.blind
    ]
    errors = [
        1 - correctness(result.logits, design.members)[rows, design.labels]
        for result in candidates or [measured[best]]
    ]
    table = pd.DataFrame(
        {
            "row": [stimuli.table.row_numbers[entry.row] for entry in stimuli.entries],
            "sentence": stimuli.texts,
            "condition": [factor.conditions[label] for label in design.labels],
            "group": stimuli.groups,
            "fold": factor.task.evaluated_folds,
            "predicted": np.where(
                logits.any(axis=1), np.array(factor.conditions)[logits.argmax(axis=1)], ""
            ),
            "logit": logits[rows, design.labels],
            "error_rate": np.mean(errors, axis=0),
        }
    )
    return table.sort_values("row", kind="stable", ignore_index=True)
