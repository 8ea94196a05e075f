"""The tables of `compare`, from the measurements of one factor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analysis.intervals import FOLD_OVERLAP, Estimate, interval_columns
from syntaxlens.analysis.permutation import p_values
from syntaxlens.analysis.selection import choose
from syntaxlens.analysis.separability import Measured, correctness
from syntaxlens.core.arrays import Array
from syntaxlens.report.comparison import ALL_MODELS, BASELINE, MEAN, UNTRAINED, is_candidate
from syntaxlens.report.tables import layer_runs
from syntaxlens.studies.factors import Factor
from syntaxlens.text.stimuli import Stimuli

Key = tuple[str, str]
"""A model and a variant."""
Measurements = Mapping[Key, Measured]
BEST_COLUMNS = [
    "model",
    "factor",
    "condition",
    "best",
    "accuracy",
    "accuracy_low",
    "accuracy_high",
    "accuracy_of_best",
    "chosen_in_folds",
    "tied",
    "indistinguishable",
    "n_indistinguishable",
]
_BLIND = "blind to this contrast: the versions of each item get the same vector"
_BASELINES = {"length": (BASELINE, "length"), "bag_of_words": (BASELINE, "bag-of-words")}


def _accuracy_columns(accuracy: Estimate, *, intervals: bool) -> dict[str, Any]:
    low, high = accuracy.wilson_interval() if intervals else (np.nan, np.nan)
    return {"accuracy": accuracy.value, "accuracy_low": low, "accuracy_high": high}


def _gain_columns(name: str, gain: Estimate | None) -> dict[str, Any]:
    return interval_columns(f"gain_over_{name}", gain, FOLD_OVERLAP)


def results_table(
    factor: Factor, measured: Measurements, unknown: Mapping[str, Array]
) -> pd.DataFrame:
    design, resampled = factor.contrast.evaluated, factor.contrast.resamples > 0
    p = adjusted = np.full(len(measured), np.nan)
    if resampled:
        p, adjusted = p_values(
            [own.contrasts for own in measured.values() if own.contrasts is not None]
        )
    has_untrained = any(model.endswith(UNTRAINED) for model, _ in measured)
    frames = []
    for index, ((model, variant), own) in enumerate(measured.items()):
        low, high = own.dprime.estimate.interval() if own.dprime.estimate else (np.nan, np.nan)
        controls = {**_BASELINES, "layer0": (model, "layer0")}
        if has_untrained:
            controls["untrained"] = (model + UNTRAINED, variant)
        gains: dict[str, Any] = {}
        for name, key in controls.items() if resampled else ():
            applies = key in measured and key != (model, variant)
            gains |= _gain_columns(name, own.accuracy - measured[key].accuracy if applies else None)
        counts = design.members.T @ unknown[model] if model in unknown else None
        blind = _BLIND if own.blind else ""
        columns = {
            "model": model,
            "variant": variant,
            "factor": factor.name,
            "condition": factor.conditions,
            "n": design.members.sum(axis=0),
            **_accuracy_columns(own.accuracy, intervals=resampled),
            "hit_rate": own.hit_rate,
            "rejection_rate": own.rejection_rate,
            "accuracy_kelly": own.accuracy_kelly,
            "dprime": own.dprime.value,
            "dprime_low": low,
            "dprime_high": high,
            "dprime_kelly": own.dprime.kelly,
            "p_value": p[index],
            "p_adjusted": adjusted[index],
            **gains,
            **own.extras,
            "unknown_rate": np.nan if counts is None else counts[:, 0] / counts[:, 1],
            "note": ["; ".join(filter(None, [blind, reason])) for reason in own.dprime.notes],
        }
        frames.append(pd.DataFrame(columns))
    table = pd.concat(frames, ignore_index=True)
    return table[[*table.columns.drop("note"), "note"]]


def ranking_table(factor: Factor, measured: Measurements) -> pd.DataFrame:
    rows = []
    for (model, variant), own in measured.items():
        columns = _accuracy_columns(
            own.accuracy.with_mean(), intervals=factor.contrast.resamples > 0
        )
        means = {name: np.ravel(values)[-1] for name, values in columns.items()}
        rows.append({"model": model, "variant": variant, "factor": factor.name, **means})
    return pd.DataFrame(rows).sort_values(
        "accuracy", ascending=False, kind="stable", ignore_index=True
    )


def best_table(factor: Factor, measured: Measurements) -> pd.DataFrame:
    """The honest best variant of each model, and of all models together."""
    keys = [
        key
        for key, own in measured.items()
        if key[0] != BASELINE and own.selection_scores is not None
    ]
    if not (keys and factor.contrast.resamples):
        return pd.DataFrame(columns=BEST_COLUMNS)
    pools = {ALL_MODELS: [key for key in keys if is_candidate(key[0])]}
    pools |= {model: [key for key in keys if key[0] == model] for model, _ in keys}
    frames = []
    for name, pool in pools.items():
        labels = [
            f"{model} {variant}" if name == ALL_MODELS else variant for model, variant in pool
        ]
        choice = choose(factor.contrast, [measured[key] for key in pool])
        columns = {
            "model": name,
            "factor": factor.name,
            "condition": [*factor.conditions, MEAN],
            "best": [labels[index] for index, *_ in choice.tied],
            **_accuracy_columns(choice.held_out, intervals=True),
            "accuracy_of_best": [
                measured[pool[index]].accuracy.with_mean().value[c]
                for c, (index, *_) in enumerate(choice.tied)
            ],
            "chosen_in_folds": [
                "; ".join(labels[index] for index in own) for own in choice.chosen_in_folds.T
            ],
            "tied": [layer_runs([labels[i] for i in own]) for own in choice.tied],
            "indistinguishable": [
                layer_runs([labels[i] for i in own]) for own in choice.indistinguishable
            ],
            "n_indistinguishable": [len(own) for own in choice.indistinguishable],
        }
        for baseline, key in _BASELINES.items():
            columns |= _gain_columns(baseline, choice.held_out - measured[key].accuracy.with_mean())
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def sentences_table(
    stimuli: Stimuli, factor: Factor, measured: Measurements, best: Key
) -> pd.DataFrame:
    """Each sentence's fate: with the best representation, and over all of them."""
    design = factor.contrast.evaluated
    rows, logits = np.arange(len(stimuli)), measured[best].logits
    candidates = [
        own for (model, _), own in measured.items() if is_candidate(model) and not own.blind
    ]
    errors = [
        1 - correctness(own.logits, design.members)[rows, design.labels]
        for own in candidates or [measured[best]]
    ]
    table = pd.DataFrame(
        {
            "row": [stimuli.table.row_numbers[entry.row] for entry in stimuli.entries],
            "sentence": stimuli.sentences,
            "condition": [factor.conditions[label] for label in design.labels],
            "group": stimuli.groups,
            "fold": factor.contrast.evaluated_folds,
            "predicted": np.where(
                logits.any(axis=1), np.array(factor.conditions)[logits.argmax(axis=1)], ""
            ),
            "logit": logits[rows, design.labels],
            "error_rate": np.mean(errors, axis=0),
        }
    )
    return table.sort_values("row", kind="stable", ignore_index=True)
