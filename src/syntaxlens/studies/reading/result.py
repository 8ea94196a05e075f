"""What `reading_times` returns."""

from dataclasses import dataclass, field

import pandas as pd
from scipy.stats import pearsonr

from syntaxlens.report.formatting import (
    interval_column,
    number,
    p_value,
    short_names,
    with_interval,
)
from syntaxlens.report.html import Page, Section, figure_files
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure
from syntaxlens.studies.reading import answer
from syntaxlens.studies.reading.figures import (
    MOST_PANELS,
    predicted_and_observed,
    reading_time_curves,
)

FILES = ("results.csv", "words.csv", *figure_files("reading-times"))
FILES_FOR_TRIALS = (
    *("trials.csv", "analysis.R", "exclusions.csv", "effects.csv", "item_effects.csv", "mixed.csv"),
    *figure_files("effects"),
)
_FEWEST_ITEMS_TO_CORRELATE = 5
_REFERENCE = (
    "Huang, K.-J., Arehalli, S., Kugemoto, M., Muxica, C., Prasad, G., Dillon, B., & Linzen, T. "
    "(2024). Large-scale benchmark yields no evidence that language model surprisal explains "
    "syntactic disambiguation difficulty. Journal of Memory and Language, 137, 104510."
)


def reading_summary(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "gain (nats a word)": interval_column(table, "gain", 4),
        "ms per bit": interval_column(table, "ms_per_bit"),
    }
    return table[["model", "measure", "n"]].assign(**columns)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReadingTimes(Result):
    """The results of `reading_times`.

    Attributes:
        table: Each model's held-out gain, in nats a word, and its ms per bit.
        words: A row for each model and word, with all the predictors, for lme4 or brms.
        effects: For each contrast and region, people's effect and each model's, in ms a word.
        item_effects: The same for each item.
        trials: Each row of the input, for each model, with all the predictors.
        exclusions: How many rows were left out for each reason, and how many analysed.
        mixed: With `mixed=True`, the estimates from lmerTest, and its warnings.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Examples:
        >>> "residual" in sl.reading_times("times.csv", "my-sp").words
        True
    """

    words: pd.DataFrame
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    item_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    exclusions: pd.DataFrame = field(default_factory=pd.DataFrame)
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)

    def _answer(self) -> list[str]:
        found = list(answer.effect_findings(self.effects)) if len(self.effects) else []
        if "predict" in self.run:
            found = [*answer.totals(self.effects), answer.conversion(self.run), *found]
        return [*found, *answer.slope_findings(self.table, self.run["options"]["fit_on"])]

    def _figure(self) -> Figure:
        if len(self.effects):
            return predicted_and_observed(self.effects)
        return reading_time_curves(self.table, self.words)

    def _tables(self) -> dict[str, pd.DataFrame]:
        names = ["words", "effects", "item_effects", "trials", "mixed"]
        if len(self.trials) or self.run["options"]["range"] or self.run["options"]["keep"]:
            names.append("exclusions")
        return {"results": self.table, **{name: getattr(self, name) for name in names}}

    def _page(self) -> Page:
        sections, has_effects = self._opening(), bool(len(self.effects))
        if has_effects:
            sections.append(self._effects_section())
        curves, summary = reading_time_curves(self.table, self.words), reading_summary(self.table)
        sections.append(
            Section("Gain and slope", figure=curves, figure_name="reading-times", table=summary)
        )
        if len(self.mixed):
            sections.append(self._mixed_section())
        counts = self.exclusions.assign(
            rows=self.exclusions["rows"].map("{:,}".format),
            share=self.exclusions["share"].map("{:.1%}".format),
        )
        methods = answer.methods(self.run, self.table, self.exclusions, has_effects)
        sections += [
            Section(
                "What became of each row",
                ["A row counts under the first reason that applies."],
                table=counts,
            ),
            Section("Methods", [methods], [_REFERENCE] * has_effects),
            Section("Notes from the run", points=self.run["notes"]),
        ]
        return Page("Does surprisal predict reading times?", self.run["input"]["source"], sections)

    def _effects_section(self) -> Section:
        effects, keys = self.effects, ["model", "contrast", "region"]
        shown = effects[keys].assign(
            items=effects["n_items"],
            **{
                f"{name} (ms)": interval_column(effects, name, 0)
                for name in ("observed", "predicted")
            },
        )
        if any(verdicts := [answer.verdict(row) for _, row in effects.iterrows()]):
            shown["the model gets"] = verdicts
        if len(self.item_effects) and self.item_effects["observed"].notna().any():
            r = {key: _correlation(rows) for key, rows in self.item_effects.dropna().groupby(keys)}
            shown["r over items"] = [
                r.get(key, "") for key in effects[keys].itertuples(index=False)
            ]
        shown["model"] = shown["model"].map(short_names(shown["model"].unique()))
        text = [
            "A positive effect is slower reading in the first condition. Bars are 95% intervals."
        ]
        if effects["contrast"].nunique() > MOST_PANELS:
            text.append(f"The figure has the first {MOST_PANELS} contrasts.")
        return Section(
            "Predicted and observed effects",
            text,
            figure=self.figure(),
            figure_name="effects",
            table=shown,
        )

    def _mixed_section(self) -> Section:
        mixed, is_logged = self.mixed, self.run["options"]["log"]
        named = mixed.rename(columns={"low": "estimate_low", "high": "estimate_high"})
        shown = mixed[["model", "term", "region"]].assign(
            estimate=interval_column(named, "estimate", 4 if is_logged else 1),
            df=[number(value, 1) for value in mixed["df"]],
            p=mixed["p_value"].map(p_value),
        )
        text = [
            f"Fitted by analysis.R with lmerTest, in {'log ms' if is_logged else 'ms'}, with "
            "Satterthwaite's degrees of freedom. The p-values are not adjusted.",
            *(f"Formula: {formula}" for formula in mixed["formula"].unique() if formula),
        ]
        if warned := int((mixed["warning"] != "").sum()):
            shown["warning"] = mixed["warning"]
            text.append(
                f"R gave a warning for {warned} of these {len(mixed)} fits, in the last column. A "
                "singular fit has estimated some variance as 0."
            )
        return Section("Mixed models", text, table=shown)


def _correlation(rows: pd.DataFrame) -> str:
    varies = rows[["observed", "predicted"]].std().min() > 1e-3
    is_enough = varies and len(rows) >= _FEWEST_ITEMS_TO_CORRELATE
    if not is_enough:
        return ""
    found = pearsonr(rows["observed"], rows["predicted"])
    return with_interval(found.statistic, *found.confidence_interval())
