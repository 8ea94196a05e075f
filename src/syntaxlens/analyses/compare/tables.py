"""The tables of `compare`, from the measurements of one factor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.compare.factors import Factor
from syntaxlens.analyses.compare.sites import ALL_MODELS, BASELINES, MEAN, first_layers, listed
from syntaxlens.core.arrays import Array
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.models.sites import Site
from syntaxlens.statistics.intervals import FOLD_OVERLAP, Estimate, holm, interval_columns
from syntaxlens.statistics.permutation import p_values
from syntaxlens.statistics.separability import Measured, choose, correctness

Measurements = Mapping[Site, Measured]
BEST_COLUMNS = [
    *("model", "factor", "condition", "best", "accuracy", "accuracy_low", "accuracy_high"),
    *("accuracy_of_best", "chosen_in_folds", "tied", "indistinguishable", "n_indistinguishable"),
]
_BLIND = "blind to this contrast: the versions of each item get the same vector"
_CROSSED = "d′ and the cosines cannot allow for participants, so they have no interval or p"


def _accuracy_columns(accuracy: Estimate, *, intervals: bool) -> dict[str, Any]:
    low, high = accuracy.wilson_interval() if intervals else (np.nan, np.nan)
    return {"accuracy": accuracy.value, "accuracy_low": low, "accuracy_high": high}


def _gain_columns(name: str, gain: Estimate | None) -> dict[str, Any]:
    return interval_columns(f"gain_over_{name}", gain, FOLD_OVERLAP)


def tests_of(factor: Factor, results: list[Measured]) -> tuple[Array, ...]:
    """p and adjusted p by variant and condition: for the cosines, and then for the probe."""
    empty = np.full((len(results), len(factor.conditions)), np.nan)
    if factor.task.permutes:
        cosines = [result.gaps for result in results if result.gaps is not None]
        probes = [result.probe_gaps for result in results if result.probe_gaps is not None]
        return *p_values(cosines), *p_values(probes)
    if not factor.task.options.resamples:
        return (empty,) * 4
    p = np.array([result.accuracy.p_above_chance() for result in results])
    distinct = p[:, :1] if len(factor.conditions) == 2 else p  # two conditions make one test
    return empty, empty, p, np.broadcast_to(holm(distinct), p.shape)


def results_table(
    factor: Factor,
    measured: Measurements,
    unknown: Mapping[str, Array],
    baselines: Mapping[str, Site] = BASELINES,
    tests: Sequence[Array] = (),
) -> pd.DataFrame:
    """`tests` are given where these measurements are part of a larger family."""
    design, resampled = factor.task.evaluated, factor.task.options.resamples > 0
    p, adjusted, p_probe, p_probe_adjusted = tests or tests_of(factor, list(measured.values()))
    has_untrained = any(site.role == "untrained" for site in measured)
    frames = []
    for index, (site, result) in enumerate(measured.items()):
        low, high = (
            result.dprime.estimate.interval() if result.dprime.estimate else (np.nan, np.nan)
        )
        controls = {**baselines, "layer0": Site(site.model, site.role, layer=0)}
        if has_untrained:
            controls["untrained"] = replace(site, role="untrained")
        gains: dict[str, Any] = {}
        for name, key in controls.items() if resampled else ():
            applies = key in measured and key != site
            gains |= _gain_columns(
                name, result.accuracy - measured[key].accuracy if applies else None
            )
        counts = design.members.T @ unknown[site.label] if site.label in unknown else None
        remarks = [_BLIND] if result.blind else []
        if design.participants is not None:
            remarks.append(_CROSSED)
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
            "p_probe": p_probe[index],
            "p_probe_adjusted": p_probe_adjusted[index],
            **gains,
            **result.extras,
            "unknown_rate": np.nan if counts is None else counts[:, 0] / counts[:, 1],
            "note": ["; ".join(filter(None, [*remarks, reason])) for reason in result.dprime.notes],
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def pairs_table(factor: Factor, measured: Measurements, *, adjust: bool = True) -> pd.DataFrame:
    resampled, rows = factor.task.options.resamples > 0, []
    for site, result in measured.items():
        for pair, accuracy in zip(factor.task.pairs, result.pairs, strict=True):
            if factor.planned and {factor.conditions[at] for at in pair} not in factor.planned:
                continue
            numbers = _accuracy_columns(accuracy, intervals=resampled)
            rows.append(
                {
                    "model": site.label,
                    "variant": site.variant,
                    "factor": factor.name,
                    "condition": factor.conditions[pair[0]],
                    "other": factor.conditions[pair[1]],
                    **{name: np.ravel(values)[0] for name, values in numbers.items()},
                    "p_adjusted": accuracy.p_above_chance()[0] if resampled else np.nan,
                }
            )
    table = pd.DataFrame(rows)
    return table.assign(p_adjusted=holm(table["p_adjusted"].to_numpy())) if adjust else table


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
    """The best variant of each model, and of all together, chosen without the test sentences.

    Variants stand in it as lists of sites, which `with_variants_listed` turns into text.
    """
    keys = [
        key
        for key, result in measured.items()
        if key.role != "baseline" and result.selection_scores is not None
    ]
    if not (keys and factor.task.options.resamples):
        return pd.DataFrame(columns=BEST_COLUMNS)
    pools = {ALL_MODELS: [key for key in keys if key.role == "candidate"]}
    pools |= {first.label: [key for key in keys if key.label == first.label] for first in keys}
    choices = {
        name: choose(factor.task, [measured[key] for key in pool]) for name, pool in pools.items()
    }
    frames = []
    for name, pool in pools.items():
        choice = choices[name]
        columns = {
            "model": name,
            "factor": factor.name,
            "condition": [*factor.conditions, MEAN],
            "best": [[pool[index]] for index, *_ in choice.tied],
            **_accuracy_columns(choice.held_out, intervals=True),
            "accuracy_of_best": [
                measured[pool[index]].accuracy.with_mean().value[c]
                for c, (index, *_) in enumerate(choice.tied)
            ],
            "chosen_in_folds": [[pool[at] for at in picks] for picks in choice.chosen_in_folds.T],
            "tied": [[pool[at] for at in picks] for picks in choice.tied],
            "indistinguishable": [[pool[at] for at in picks] for picks in choice.indistinguishable],
            "n_indistinguishable": list(map(len, choice.indistinguishable)),
        }
        for baseline, key in BASELINES.items():
            columns |= _gain_columns(baseline, choice.held_out - measured[key].accuracy.with_mean())
        twins = {replace(key, role="untrained").label for key in pool} - {name}
        controls = {
            "layer0": [measured[key].accuracy.with_mean() for key in first_layers(pool)],
            "untrained": [choices[twin].held_out for twin in choices if twin in twins],
        }
        for control, found in controls.items():
            strongest = max(found, key=lambda estimate: estimate.value[-1], default=None)
            columns |= _gain_columns(control, strongest and choice.held_out - strongest)
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def with_variants_listed(best: pd.DataFrame) -> pd.DataFrame:
    """`best_table` as it is saved. The row of all models names each variant's model too."""
    best, with_model = best.copy(), (best["model"] == ALL_MODELS).tolist()
    for column in ("best", "chosen_in_folds", "tied", "indistinguishable"):
        best[column] = [
            listed(sites, with_model=flag, as_ranges=column != "chosen_in_folds")
            for sites, flag in zip(best[column], with_model, strict=True)
        ]
    return best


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
            "row": stimuli.row_numbers,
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
