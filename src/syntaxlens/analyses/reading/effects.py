"""The same contrast of what people did and of what a model predicts, region by region.

The contrasts are of the trials' own conditions, or of other stimuli that nobody here read.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from syntaxlens.analyses.effects import contrasts_in, counts_of, rows_of_each, sides_of
from syntaxlens.analyses.reading import regression
from syntaxlens.analyses.reading.spec import Reading
from syntaxlens.core import SyntaxLensError, limits, listing
from syntaxlens.data import trials
from syntaxlens.data.conditions import CROSS, planned
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Conditions
from syntaxlens.data.sentence import require_word_breaks
from syntaxlens.data.stimuli import Stimuli, read_stimuli
from syntaxlens.data.targets import assign_regions
from syntaxlens.statistics import sampling
from syntaxlens.statistics.contrasts import Contrast
from syntaxlens.statistics.intervals import Estimate
from syntaxlens.statistics.significance import clear_sign

WHOLE_TEXT = "all words"
_KEYS = ["model", "outcome", "contrast", "region"]
OBSERVED = ["observed", "observed_low", "observed_high"]
_COLUMNS = [
    *(*_KEYS, *OBSERVED, "predicted", "predicted_low", "predicted_high"),
    *("condition", "baseline", "n_items", "n_participants", "n", "people", "p_value", "unit"),
    *("factor", "kind", "planned", "within", "withheld"),
]
_FEWEST_ITEMS_TO_CORRELATE = 5


@dataclass
class Design:
    units: pd.DataFrame
    """Trials or words, each with its `word_row`, `group`, `condition` and `region`."""
    contrasts: list[Contrast]
    regions: list[str]
    other: tuple[Stimuli, trials.Texts] | None = None
    published: dict[tuple[str, str, str, str], dict[str, float]] = field(default_factory=dict)
    """By outcome, contrast, region and item. The item is empty for an effect over all of them."""
    sources: dict[str, Any] = field(default_factory=dict)
    unsettled: dict[str, list[str]] = field(default_factory=dict)
    """For each predictor that rests on trees, the conditions whose trees disagree."""

    def cells(self) -> Iterator[tuple[Contrast, str, pd.DataFrame]]:
        return rows_of_each(self.units, self.contrasts, self.regions)


def own_design(data: trials.Trials, units: pd.DataFrame, request: Reading) -> Design:
    """The contrasts of the trials' conditions, and the regions in the order of reading."""
    rows, source, chosen = data.rows, data.source["source"], request.conditions
    if data.recoding is None:
        return Design(units, [], [])
    others = rows[~rows["is_fitted"]] if request.fit_on and not chosen else rows
    labels = sorted(others["condition"].unique(), key=trials.natural_order)
    plan = planned(data.recoding, [tuple(label.split(CROSS)) for label in labels], request, source)
    names = plan.labels
    if len(names) < 2 and (chosen or request.region or request.target):
        raise SyntaxLensError(
            f"An effect needs two conditions, and {source} leaves {listing(names) or 'none'}. "
            "Check --label, --fit-on and --conditions."
        )
    places = rows[rows["region"] != ""].groupby(["condition", "region"], observed=True)["position"]
    shared = places.mean().unstack().reindex(names).dropna(axis=1, thresh=2)
    if shared.empty and len(names) > 1:
        raise SyntaxLensError(
            f"{source}: no region occurs in two of the conditions {listing(names)}. Check "
            "--region or --target, and --conditions."
        )
    regions = shared.mean().sort_values(kind="stable").index.tolist()
    return Design(units, contrasts_in(rows, plan), regions)


def other_design(request: Reading) -> Design:
    """The stimuli of `--predict`, with the effects that `--observed` gives for them."""
    if trials.is_column(request.frequency):
        raise SyntaxLensError(
            "A column has no frequencies for the words of other stimuli. With --predict, give "
            "--frequency a file of words and counts, or leave it out."
        )
    file = replace(request.part(TableOptions), sheet=None, no_header=False)
    named = {name: getattr(request, f"predict_{name}") for name in ("text", "label", "group")}
    columns = Columns(**named, **vars(request.part(Conditions)))
    try:
        stimuli = read_stimuli(request.predict, columns, file, need_labels=True)
    except SyntaxLensError as error:
        remedies = r"--(text|label|group)\b(?: or, if .*?--wide| \(or use .*?\))?"
        raise SyntaxLensError(re.sub(remedies, r"--predict-\1", str(error))) from None
    names, regions = list(map(CROSS.join, stimuli.conditions)), assign_regions(stimuli, request)
    if not 2 <= len(names) <= limits.CONDITIONS:
        raise SyntaxLensError(
            f"Effects need 2 to {limits.CONDITIONS} conditions, and {stimuli.table.source} has "
            f"{len(names):,}. Check --predict-label and --conditions."
        )
    require_word_breaks(stimuli.sentences, stimuli.place)
    texts = trials.texts_of(list(map(trials.word_by_word, stimuli.sentences)), stimuli.groups, 1)
    numbers = [  # a mark of punctuation belongs to the word before it
        of_words[[True, *sentence.counted[1:]]]
        for of_words, sentence in zip(regions.of_words, stimuli.sentences, strict=True)
    ]
    units = texts.words[["group"]].assign(
        word_row=texts.words.index,
        condition=np.array(stimuli.labels, object)[texts.words["text"]],
        region=np.array([*regions.names, ""], object)[np.concatenate(numbers)],
    )
    design = Design(units, contrasts_in(units, stimuli.plan), regions.names, (stimuli, texts))
    design.sources["predict"] = stimuli.describe()
    return design


def effect_tables(
    design: Design, fits: list[regression.Fit], frames: list[pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The effects over all items, and in each. `frames` are each fit's words of the design."""
    form, outcome = fits[0].form, fits[0].form.outcome
    effects, by_item, known = [], [], form.applies(frames)
    for fit, words in zip(fits, frames, strict=True):
        values, slopes = fit.predict(words)
        for contrast, region, rows in design.cells():
            cell = (outcome.name, contrast.name, region)
            row: dict[str, Any] = dict(zip(_KEYS, (fit.name, *cell), strict=True))
            row |= contrast.columns
            predictable = rows[known[rows["word_row"]]]
            is_whole = predictable["condition"].nunique() == len(contrast.weights)
            rows = predictable if is_whole else rows  # people's effect is taken on the same rows
            at, doubts = rows["word_row"].to_numpy(), design.unsettled.get(fit.column, ())
            row["withheld"] = not set(doubts).isdisjoint(contrast.weights)
            if is_whole and not row["withheld"] and np.isfinite(values[at]).all():
                for item, both in _item_effects(rows.assign(predicted=values[at]), contrast, form):
                    published = design.published.get((*cell, item), {})
                    by_item.append({**row, "item": item, **both, **published})
                effect = sampling.contrast(
                    np.column_stack([values[at], slopes[at]]), *sides_of(rows, contrast)
                )
                row |= _predicted(effect, fit.gain.coefficients)
            if design.other:
                published = design.published.get((*cell, ""), {})
                row |= {**published, "people": "published" if published else ""}
            else:
                effect = _difference_for(form)(
                    rows[["value"]].to_numpy(), *sides_of(rows, contrast)
                )
                row |= effect.columns("observed")
                row |= {"people": "these trials", "p_value": effect.p_against_zero()[0]}
            effects.append({**row, **counts_of(rows), "n": len(rows), "unit": outcome.unit})
    return (
        pd.DataFrame(effects, columns=_COLUMNS),
        pd.DataFrame(by_item, columns=[*_KEYS, "item", "observed", "predicted"]),
    )


def _difference_for(form: regression.Form) -> Callable[..., sampling.Sampled]:
    if form.outcome.kind == "binary":
        return sampling.contrast_in_log_odds
    return sampling.contrast_by_logs if form.is_log else sampling.contrast


def _predicted(effect: sampling.Sampled, coefficients: Estimate) -> dict[str, float]:
    """The first column is the effect, and the others its slopes in the coefficients.

    The variance over these items adds to that from the fitted coefficients.
    """
    from_fit = coefficients.apply(lambda values: values @ effect.value[1:, None])
    return effect.apply(lambda values: values[..., :1]).columns("predicted", from_fit)


def _item_effects(
    rows: pd.DataFrame, contrast: Contrast, form: regression.Form
) -> list[tuple[str, dict[str, float]]]:
    """Of each item that has all the conditions."""
    cells = rows.assign(observed=rows.get("value", np.nan)).groupby(
        ["condition", "group"], observed=True
    )
    means = cells[["observed", "predicted"]].mean()
    if form.outcome.kind == "binary":
        means["observed"] = sampling.log_odds(means["observed"], cells.size())
    effects = contrast.of({name: means.loc[name] for name in contrast.weights})
    by_item = effects.dropna(subset="predicted").to_dict("index")
    return [(item, by_item[item]) for item in sorted(by_item, key=trials.natural_order)]


def judged(
    effects: pd.DataFrame, by_item: pd.DataFrame, spreads: Mapping[str, float]
) -> pd.DataFrame:
    """Each effect, with the signs that are clear, a verdict, and the correlation over items.

    What is tiny beside the spread of its outcome is rounding error.
    """
    items = dict(list(by_item.dropna().groupby(_KEYS)))
    rows = effects.to_dict("records")
    for row in rows:
        rounding = 1e-5 * spreads[row["outcome"]]
        for name in ("observed", "predicted"):
            row[f"{name}_sign"] = clear_sign(row, name, rounding=rounding)
            row[f"{name}_size"] = abs(row[name])
        row["verdict"] = _verdict(row)
        if row["verdict"] in ("smaller", "larger"):
            row["share"] = row["predicted"] / row["observed"]
        both = items.get(tuple(map(row.get, _KEYS)), by_item[:0])[["observed", "predicted"]]
        if len(both) >= _FEWEST_ITEMS_TO_CORRELATE and both.std().min() > rounding:
            row["r"] = r = both["observed"].corr(both["predicted"])
            reach = np.tanh(ndtri(0.975) / np.sqrt(len(both) - 3))  # on Fisher's z scale
            row["r_low"], row["r_high"] = (
                (r - reach) / (1 - r * reach),
                (r + reach) / (1 + r * reach),
            )
    return pd.DataFrame(rows) if rows else effects.assign(verdict="")


def _verdict(row: dict[str, Any]) -> str:
    """How a prediction stands to an effect that is clear in people. Empty for any other."""
    if not row["observed_sign"] or pd.isna(row["predicted_low"]):
        return ""
    if row["predicted_sign"] == -row["observed_sign"]:
        return "opposite"
    # Each interval counts by the side of it that faces the other estimate.
    upper, lower = sorted(("observed", "predicted"), key=row.__getitem__, reverse=True)
    margin = np.hypot(row[upper] - row[f"{upper}_low"], row[f"{lower}_high"] - row[lower])
    differs = row[upper] - row[lower] > margin
    is_smaller = row["predicted_size"] < row["observed_size"]
    if not row["predicted_sign"]:
        return "short" if differs and is_smaller else "unclear"
    if not differs:
        return "alike"
    return "smaller" if is_smaller else "larger"
