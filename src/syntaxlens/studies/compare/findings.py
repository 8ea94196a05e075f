"""What `compare` found, as data. The answer, the figures and the page are made from this."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import pandas as pd

from syntaxlens.models.sites import Site
from syntaxlens.report.html import figure_files
from syntaxlens.report.result import Result
from syntaxlens.statistics.design import Design, Matrix
from syntaxlens.statistics.intervals import Estimate

BASELINE = "baseline"
ALL_MODELS = "(all models)"
MEAN = "(mean)"
BASELINES = {
    "length": Site(BASELINE, "baseline", name="length"),
    "bag_of_words": Site(BASELINE, "baseline", name="bag-of-words"),
}
"""By their name in the `gain_over_` columns."""
REGION_BASELINES = {
    "word": Site(BASELINE, "baseline", name="word"),
    "position": Site(BASELINE, "baseline", name="position"),
    "bag_of_words": BASELINES["bag_of_words"],
}
FILES = (
    *("results.csv", "results.tex", "best.csv", "pairs.csv", "similarity.csv", "sentences.csv"),
    *figure_files("layers", "compositions", "pairs", "ranking", "cosines", "similarity"),
    *figure_files("*-factor[0-9]", "regions", "regions-[0-9]*"),
)
"""Patterns for all that a comparison may save, so that a clash is refused before the work."""
DPRIME_WARNING = "d′ rewards a tight condition as well as a distant one, so rank by accuracy."


class Sample(NamedTuple):
    """Some sentences under the best representation, for the figures that show single sentences."""

    site: Site
    vectors: Matrix
    design: Design
    sentences: list[str]


class Estimates(NamedTuple):
    factor: str
    conditions: list[str]
    accuracy: Estimate
    dprime: Estimate | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(Result):
    ranking: pd.DataFrame
    best: pd.DataFrame
    pairs: pd.DataFrame
    similarity: pd.DataFrame
    sentences: pd.DataFrame
    _sample: Sample
    _estimates: dict[Site, list[Estimates]]


def with_sites(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Add each row's `site` to a table of models and variants, with the fields to select by."""
    known = {site.key: site for site in findings._estimates}
    sites = [known[key] for key in zip(table["model"], table["variant"], strict=True)]
    names = ("role", "layer", "composition")
    return table.assign(site=sites, **{name: list(map(attrgetter(name), sites)) for name in names})


def first_layers(sites: Collection[Site]) -> list[Site]:
    """Layer 0 of each model that has deeper layers too, and for which it is therefore a control."""
    deep = {site.label for site in sites if site.layer}
    return [site for site in sites if site.layer == 0 and site.label in deep]


def listed(sites: Iterable[Site], *, with_model: bool) -> str:
    """Join variants with semicolons, writing three or more consecutive layers as `layer4-7`."""
    runs: list[list[Site]] = []
    for site in sites:
        if runs and site.layer and runs[-1][-1] == replace(site, layer=site.layer - 1):
            runs[-1].append(site)
        else:
            runs.append([site])
    names = [[" ".join(site.key) if with_model else site.variant for site in run] for run in runs]
    return "; ".join(
        f"{printed[0]}-{run[-1].layer}" if len(run) > 2 else "; ".join(printed)
        for run, printed in zip(runs, names, strict=True)
    )
