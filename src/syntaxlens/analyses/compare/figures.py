"""The figures of `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.compare.findings import FactorFindings
from syntaxlens.analyses.compare.sites import BASELINE, REGION_BASELINES
from syntaxlens.core.arrays import Array
from syntaxlens.models.sites import COMPOSITIONS, UNTRAINED
from syntaxlens.statistics.design import Design, Matrix
from syntaxlens.statistics.dprime import cosine_matrix, principal_map, signal_and_noise
from syntaxlens.statistics.significance import is_significant
from syntaxlens.study.charts import Chart, HeatMap, Intervals, Profile
from syntaxlens.study.formatting import clipped, short_names

MOST_PANELS = 12
MOST_CONDITIONS_IN_FULL = 6
_MEASURES = {"accuracy": "Probe accuracy", "dprime": "d′"}


@dataclass
class Sample:
    """Some sentences under the best representation, for the figures that show single sentences."""

    vectors: Matrix
    design: Design
    conditions: list[str]
    sentences: list[str]

    @cached_property
    def cosines(self) -> Array:
        return cosine_matrix(self.vectors)

    def mapped(self) -> tuple[pd.DataFrame, Array]:
        """Each sentence on the first two principal components, and their shares of the variance."""
        points, shares = principal_map(self.cosines)
        labels = pd.Categorical.from_codes(self.design.labels, self.conditions)
        table = pd.DataFrame(points, columns=["x", "y"])
        return table.assign(condition=labels, sentence=self.sentences), shares


def sentence_charts(
    factors: Sequence[FactorFindings], sample: Sample, similarity: pd.DataFrame
) -> Iterator[tuple[str, Chart]]:
    for index, factor in enumerate(factors):
        suffix = f"-factor{index}" if index else ""
        if factor.table["layer"].notna().any():
            yield f"layers{suffix}", _layer_curves(factor)
        if factor.table["composition"].notna().any():
            yield f"compositions{suffix}", _composition_grid(factor)
        yield f"ranking{suffix}", _ranking(factor)
        if len(factor.conditions) > 2:
            yield f"pairs{suffix}", _pair_grid(factor)
    yield "cosines", _cosine_histograms(sample)
    yield "similarity", _similarity_map(similarity)


def _labels(models: pd.Series, variants: pd.Series) -> pd.Series:
    return models.map(short_names(models.unique())) + " " + variants


def _layer_curves(factor: FactorFindings) -> Chart:
    titles = clipped(factor.conditions, 24)

    def panel(condition: str, measure: str, **labels: Any) -> Profile:
        rows = factor.table[factor.table["condition"] == condition]
        marks = dict(rows.loc[rows["model"] == BASELINE, ["variant", measure]].to_numpy())
        layers, y_label = rows[rows["layer"].notna()], _MEASURES[measure]
        return Profile(
            layers, "layer", measure, series="model", marks=marks, y_label=y_label, **labels
        )

    shown = factor.conditions[:MOST_PANELS]
    return Chart(
        [panel(name, "accuracy", title=f"{titles[name]} against the rest") for name in shown],
        below=[panel(name, "dprime", x_label="Layer") for name in shown],
        across=4,
        share_x=True,
        share_y=True,
        order=list(factor.short),
    )


def _composition_grid(factor: FactorFindings) -> Chart:
    rows = factor.table[factor.table["composition"].notna()]
    sites = (replace(site, composition=None) for site in rows["site"])
    rows = rows.assign(lexicon=[f"{factor.short[s.label]} {s.variant}".strip() for s in sites])
    methods = [method for method in COMPOSITIONS if method in set(rows["composition"])]
    limits = {"accuracy": (0.5, 1.0), "dprime": (0.0, max(rows["dprime"].fillna(0).max(), 0.5))}
    titles = clipped(factor.conditions, 24)
    panels = [
        HeatMap(
            rows[rows["condition"] == condition],
            "composition",
            "lexicon",
            value=measure,
            limits=limits[measure],
            x_order=methods,
            title=f"{titles[condition]}: {name.lower()}",
        )
        for condition in factor.conditions[:MOST_PANELS]
        for measure, name in _MEASURES.items()
    ]
    return Chart(panels, across=2, share_y=True)


def _ranking(factor: FactorFindings) -> Chart:
    rows = factor.ranking.assign(label=_labels(factor.ranking["model"], factor.ranking["variant"]))
    rows = rows[(np.arange(len(rows)) < 25) | (rows["model"] == BASELINE)]
    x_label = "Probe accuracy, mean over conditions (chance is 0.5)"
    panel = Intervals(rows, "accuracy", "label", series="model", none=0.5, x_label=x_label)
    return Chart([panel], order=list(factor.short), neutral=[BASELINE])


def _pair_grid(factor: FactorFindings) -> Chart:
    """Every representation on every pair or, with many conditions, each pair's highest accuracy."""
    if len(factor.conditions) > MOST_CONDITIONS_IN_FULL:
        rows = factor.best_pairs.rename(columns={"other": "across", "condition": "down"})
    else:
        rows, names = factor.pairs, clipped(factor.conditions, 18)
        across = rows["condition"].map(names) + " | " + rows["other"].map(names)
        rows = rows.assign(across=across, down=_labels(rows["model"], rows["variant"]))
    label = "Accuracy on the pair (chance is 0.5)"
    panel = HeatMap(rows, "across", "down", value="accuracy", limits=(0.5, 1), scale_label=label)
    return Chart([panel])


def _cosine_histograms(sample: Sample) -> Chart:
    cosines = {
        condition: signal_and_noise(sample.cosines, sample.design, index)
        for index, condition in enumerate(sample.conditions[:MOST_PANELS])
    }
    every = np.concatenate([part for pair in cosines.values() for part in pair])
    edges = np.histogram_bin_edges(every.round(6), 50)
    kinds, panels = ("Signal: within the condition", "Noise: with the rest"), []
    for condition, pair in cosines.items():
        shares = [np.histogram(part.round(6), edges)[0] / max(len(part), 1) for part in pair]
        rows = pd.DataFrame(dict(zip(kinds, shares, strict=True)))
        rows = rows.assign(cosine=(edges[:-1] + edges[1:]) / 2).melt("cosine", var_name="kind")
        labels: Any = {"title": condition, "x_label": "Cosine", "y_label": "Share of pairs"}
        panels.append(Profile(rows, "cosine", "value", series="kind", style="steps", **labels))
    return Chart(panels, share_x=True, share_y=True)


def _similarity_map(similarity: pd.DataFrame) -> Chart:
    rows = similarity.assign(
        down=_labels(similarity["model"], similarity["variant"]),
        across=_labels(similarity["other_model"], similarity["other_variant"]),
    )
    panel = HeatMap(rows, "across", "down", value="cka", limits=(0, 1), scale_label="Linear CKA")
    return Chart([panel])


def region_charts(table: pd.DataFrame, words: dict[str, str]) -> Iterator[tuple[str, Chart]]:
    """For each factor, a map for each model, with its baselines at the foot."""
    for index, (_, rows) in enumerate(table.groupby("factor", sort=False)):
        models = short_names(rows.loc[rows["baseline_for"] == "", "model"].unique())
        panels = [_region_map(rows, model, name, words) for model, name in models.items()]
        across = 1 if rows["region"].nunique() > 6 else 2
        yield f"regions-{index}" if index else "regions", Chart(panels, across=across)


def _region_map(table: pd.DataFrame, model: str, title: str, words: dict[str, str]) -> HeatMap:
    baselines = table[table["baseline_for"] == model.removesuffix(UNTRAINED)]
    rows = pd.concat([baselines, table[table["model"] == model]])
    has_layers = rows["layer"].notna().any()
    rows["layer"] = np.where(rows["layer"].isna(), rows["variant"], rows["layer"].astype(str))
    cells = rows.groupby(["layer", "region"], sort=False, as_index=False).agg(
        accuracy=("accuracy", "mean"), p=("p_probe_adjusted", "min")
    )
    return HeatMap(
        cells.assign(is_clear=is_significant(cells["p"])),
        "region",
        "layer",
        value="accuracy",
        limits=(0.5, 1),
        scale_label="Accuracy",
        starred="is_clear",
        upwards=True,
        ticks=words,
        set_apart=len(REGION_BASELINES),
        title=title,
        y_label="Layer" if has_layers else "",
    )
