"""What `compare` returns when it goes region by region."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from syntaxlens import __version__
from syntaxlens.models.sites import UNTRAINED
from syntaxlens.registry import phrase
from syntaxlens.report.appearance import styled
from syntaxlens.report.formatting import interval_column, number, p_value, short_names
from syntaxlens.report.html import MOST_TABLE_ROWS, Page, Section
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure, clipped, layer_map, panels
from syntaxlens.studies.compare.findings import REGION_BASELINES
from syntaxlens.studies.compare.methods import units
from syntaxlens.studies.compare.region_answer import region_answer

_HOW_TO_READ = (
    "Probe accuracy, averaged over the conditions; chance is 0.5. A star marks an adjusted p below "
    "0.05 for some condition. The bottom three rows are the baselines: the region's own words, its "
    "position, and the bag of the words that the model can see there. A cell shows more than "
    "those only where it clearly beats all three."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionComparison(Result):
    """The results of `compare` with regions.

    Attributes:
        table: A row for each model, variant, region and condition; saved as `results.csv`.
        best: Each model's best variant in each region, against the three baselines.
        pairs: Each variant's accuracy on each pair of conditions, in each region.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Examples:
        >>> result = sl.compare("relatives.csv", "random", target="verb_position", spillover=1)
        >>> result.best["region"].tolist()
        ['target', 'target+1']
    """

    best: pd.DataFrame
    pairs: pd.DataFrame

    def _answer(self) -> list[str]:
        return list(region_answer(self.table, self.best, self.pairs))

    def _figure(self) -> Figure:
        return _accuracy_maps(self.table[self.table["factor"] == self.table["factor"].iloc[0]])

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"results": self.table, "best": self.best, "pairs": self.pairs}

    def _preview(self) -> pd.DataFrame:
        return shown_best(self.best)

    def _page(self) -> Page:
        table, sections = self.table.head(MOST_TABLE_ROWS), self._opening()
        for index, (factor, rows) in enumerate(self.table.groupby("factor", sort=False)):
            title, name = "Layers and regions", "regions"
            title, name = (
                (f"{title}: {factor} alone", f"{name}-{index}") if index else (title, name)
            )
            sections.append(
                Section(
                    title,
                    [_HOW_TO_READ] * (not index),
                    figure=_accuracy_maps(rows),
                    figure_name=name,
                )
            )
        shown = table[["model", "variant", "region", "condition", "n"]].assign(
            accuracy=interval_column(table, "accuracy"),
            **{
                "d′": interval_column(table, "dprime"),
                "adjusted p": table["p_probe_adjusted"].map(p_value),
            },
        )
        cut = [f"The first {MOST_TABLE_ROWS:,} rows of results.csv."] * (
            len(table) < len(self.table)
        )
        sections += [
            Section("Best variants", table=shown_best(self.best), style="folded"),
            Section("All results", cut, table=shown, style="folded"),
            Section("Methods", [self._methods()]),
            Section("Notes from the run", points=self.run["notes"]),
        ]
        given = self.run["input"]
        source = f"{given['source']}: {given['sentences']:,} sentences {units(self.run['design'])}."
        return Page("At which word do the conditions come apart?", source, sections)

    def _methods(self) -> str:
        run, options = self.run, self.run["options"]
        names = short_names(list(run["models"]))
        phrases = "; ".join(phrase(names[name], facts) for name, facts in run["models"].items())
        tests = (
            "Accuracy was tested one-sidedly against 0.5 with the summed jackknife variances over "
            "participants and items, and adjusted by Holm's method"
            if run["design"]["participants"]
            else f"Held-out ridge scores were tested with {options['resamples']:,} permutations "
            "that respected the groups, and adjusted by the maximum statistic"
        )
        return (
            f"We analysed {run['input']['sentences']:,} sentences {units(run['design'])} with "
            f"syntaxlens {__version__} (seed {run['seed']}). Each region was represented by "
            f"{phrases}. In each region, each condition was classified against the rest by L2 "
            f"logistic regression (C = {options['probe_c']:g}) on standardised features, in the "
            "same cross-validation folds, which never split a group. The region's word counts, "
            "its position, and the word counts of the text that the model could see there served "
            "as baselines."
        ) + (
            f" {tests} over all regions, variants and conditions. A region's best variant was "
            "chosen in nested cross-validation, and compared with each baseline by a jackknife "
            "interval, with the level divided among the regions."
        ) * bool(options["resamples"])


def shown_best(best: pd.DataFrame) -> pd.DataFrame:
    columns = {"model": best["model"].map(short_names(best["model"].unique()))}
    if "accuracy" in best:
        columns["held-out accuracy"] = interval_column(best, "accuracy")
    else:
        columns["accuracy"] = best["accuracy_of_best"].map(number)
    columns |= {
        site.variant: best[f"accuracy_{key}"].map(number) for key, site in REGION_BASELINES.items()
    }
    named = ["model", *["factor"] * (best["factor"].nunique() > 1), "region", "best"]
    return best[named].assign(**columns)


@styled()
def _accuracy_maps(table: pd.DataFrame) -> Figure:
    """For one factor, a map for each model, with its baselines at the foot."""
    models = list(table.loc[table["baseline_for"] == "", "model"].unique())
    tallest = table.groupby("model")["variant"].nunique().max() + len(REGION_BASELINES)
    across = 1 if table["region"].nunique() > 6 else 2
    figure, axes = panels(len(models), 1.4 + min(0.22 * tallest, 6), across=across)
    for panel, (model, name) in zip(axes, short_names(models).items(), strict=True):
        baselines = table[table["baseline_for"] == model.removesuffix(UNTRAINED)]
        rows = pd.concat([baselines, table[table["model"] == model]])
        rows["layer"] = np.where(rows["layer"].isna(), rows["variant"], rows["layer"].astype(str))
        cells = rows.groupby(["layer", "region"], sort=False, as_index=False).agg(
            accuracy=("accuracy", "mean"), p=("p_probe_adjusted", "min")
        )
        layer_map(panel, cells, "accuracy", (0.5, 1), "Accuracy", marked=cells["p"] < 0.05)
        panel.axhline(cells["layer"].nunique() - len(REGION_BASELINES) - 0.5, color="white", lw=3)
        panel.set(
            title=clipped([name], 44)[name],
            ylabel="Layer" * bool(table.loc[table["model"] == model, "layer"].notna().any()),
        )
    return figure
