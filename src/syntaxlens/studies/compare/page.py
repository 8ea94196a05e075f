"""The sections of `compare`'s report."""

from collections.abc import Iterator

import pandas as pd

from syntaxlens.report.formatting import interval_column, p_value, short_names, shortened
from syntaxlens.report.html import MOST_TABLE_ROWS, Page, Section
from syntaxlens.statistics.geometry import cosine_matrix, principal_map, signal_and_noise
from syntaxlens.studies.compare import figures
from syntaxlens.studies.compare.findings import DPRIME_WARNING, MEAN, Findings, with_sites
from syntaxlens.studies.compare.methods import methods, units

CAPTION = (
    "Probe accuracy and d′ for each condition against the rest, with 95% intervals where computed."
)
_CONTROLS = {
    "gain_over_length": "Over length",
    "gain_over_bag_of_words": "Over bag of words",
    "gain_over_layer0": "Over layer 0",
    "gain_over_untrained": "Over untrained",
    "accuracy_shuffled": "Shuffled labels",
    "accuracy_training": "Within training set",
    "dprime_standardized": "Standardised d′",
    "compression": "Compression",
}


def _labels(table: pd.DataFrame) -> dict[str, pd.Series]:
    models = table["model"].map(short_names(table["model"].unique()))
    return {"Model": models, "Variant": table["variant"], "Condition": table["condition"]}


def main_table(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        **_labels(table),
        "n": table["n"],
        "Accuracy": interval_column(table, "accuracy"),
        "d′": interval_column(table, "dprime"),
    }
    for name, tested in (("p_probe_adjusted", "probe"), ("p_adjusted", "cosines")):
        if table[name].notna().any():
            columns[f"Adjusted p, {tested}"] = table[name].map(p_value)
    return pd.DataFrame(columns)


def comparison_page(result: Findings) -> Page:
    run, table = result.run, result.table
    main = table[table["factor"] == table["factor"].iloc[0]].drop_duplicates("condition")
    sizes = ", ".join(f"{row.condition} ({row.n:,})" for row in main.itertuples())
    source = run["input"]["source"] + (
        f", tested on {run['test']['source']}" if "test" in run else ""
    )
    paragraph, references = methods(result)
    sections = [
        *result._opening(),
        *_factor_sections(result),
        *_sentence_sections(result, list(main["condition"])),
        Section(
            "Similarity between representations",
            [
                f"Linear CKA over {run['design']['similarity_sentences']:,} sentences: 1 means "
                "the same geometry, up to rotation and scale. It runs high when there are fewer "
                "sentences than dimensions."
            ],
            figure=figures.similarity_map(result.similarity),
            figure_name="similarity",
        ),
        *_table_sections(result),
        Section("Methods", [paragraph], references),
        Section("Notes from the run", points=run["notes"]),
    ]
    return Page(
        "Which representation tells the conditions apart?",
        f"{source}: {sizes}, {units(run['design'])}.",
        sections,
    )


def _factor_sections(result: Findings) -> Iterator[Section]:
    for index, (factor, table) in enumerate(
        with_sites(result.table, result).groupby("factor", sort=False)
    ):
        title, suffix = (f": {factor} alone", f"-factor{index}") if index else ("", "")
        bands = " Bands are 95% intervals." if result.run["options"]["resamples"] else ""
        is_cut = table["condition"].nunique() > figures.MOST_PANELS
        cut = f" Only the first {figures.MOST_PANELS} conditions are drawn." if is_cut else ""
        if curves := figures.layer_curves(table):
            text = f"Layer 0 is the embedding output.{bands} {DPRIME_WARNING}{cut}"
            yield Section(f"Layers{title}", [text], figure=curves, figure_name=f"layers{suffix}")
        if (conditions := table["condition"].nunique()) > 2:
            pairs = with_sites(result.pairs[result.pairs["factor"] == factor], result)
            text = (
                "A condition is easily told from the rest as soon as some conditions differ, so "
                "here each pair is taken alone."
            ) + (
                " Each cell is the highest accuracy of any representation, which flatters it."
                * (conditions > figures.MOST_CONDITIONS_IN_FULL)
            )
            yield Section(
                f"Pairs of conditions{title}",
                [text],
                figure=figures.pair_grid(pairs),
                figure_name=f"pairs{suffix}",
            )
        if grid := figures.composition_grid(table):
            text = f"Each condition against the rest; lighter is better. {DPRIME_WARNING}{cut}"
            yield Section(
                f"Word vectors by composition{title}",
                [text],
                figure=grid,
                figure_name=f"compositions{suffix}",
            )
        ranking = result.ranking[result.ranking["factor"] == factor].reset_index(drop=True)
        text = (
            "Up to 25 representations, and the baselines. The top figure is flattered by having "
            "been picked."
        )
        yield Section(
            f"Ranking{title}",
            [text],
            figure=figures.ranking_bars(ranking, table["model"]),
            figure_name=f"ranking{suffix}",
        )


def _sentence_sections(result: Findings, conditions: list[str]) -> Iterator[Section]:
    sample = result._sample
    name = shortened(" ".join(sample.site.key), result.table["model"].unique())
    cosines, extent = (
        cosine_matrix(sample.vectors),
        f"{name}, on {len(sample.sentences):,} sentences",
    )
    pairs = {
        condition: signal_and_noise(cosines, sample.design, index)
        for index, condition in enumerate(conditions[: figures.MOST_PANELS])
    }
    text = (
        f"The cosines behind d′, for {extent}. A probe can succeed where these overlap, since it "
        "weighs the dimensions."
    )
    yield Section(
        "Signal and noise", [text], figure=figures.cosine_histograms(pairs), figure_name="cosines"
    )
    points, shares = principal_map(cosines)
    labels = pd.Categorical.from_codes(sample.design.labels, conditions)
    yield Section(
        "Map of the sentences",
        [
            f"The first two principal components ({shares[0]:.0%} and {shares[1]:.0%} of the "
            f"variance) of {extent}. Point at a mark to read its sentence."
        ],
        scatter=pd.DataFrame(
            {
                "x": points[:, 0],
                "y": points[:, 1],
                "condition": labels,
                "sentence": sample.sentences,
            }
        ),
    )
    worst = (
        result.sentences[result.sentences["error_rate"] > 0]
        .sort_values(["error_rate", "logit"], ascending=[False, True])
        .head(15)
    )
    shown = {
        "Row": worst["row"],
        "Sentence": worst["sentence"],
        "Label": worst["condition"],
        "Missed by": worst["error_rate"].map("{:.0%}".format),
        "Best one says": worst["predicted"],
    }
    text = (
        "The share of representations whose probe missed the sentence's own condition. Check "
        "these labels first."
    )
    yield Section(
        "Most misclassified sentences",
        [text if len(worst) else "No probe missed any sentence."],
        table=pd.DataFrame(shown) if len(worst) else None,
    )


def _table_sections(result: Findings) -> Iterator[Section]:
    models = result.table["model"].unique()
    if len(best := result.best):
        best = best[
            (best["condition"] == MEAN)
            | (best.groupby("factor")["condition"].transform("nunique") > 3)
        ]
        shown = {
            "Model": best["model"].map(short_names(best["model"].unique())),
            "Condition": best["condition"].where(
                best["condition"] != MEAN, best["factor"] + " (mean)"
            ),
            "Best": best["tied"].map(lambda text: shortened(text, models)),
            "Held-out accuracy": interval_column(best, "accuracy"),
            "Cannot be told from the best": best["indistinguishable"].map(
                lambda text: shortened(text, models)
            ),
        }
        text = (
            "Held-out accuracy is that of the whole procedure, the choice included, so it is "
            "free of selection bias."
        )
        yield Section(
            "Best variants", [text], table=pd.DataFrame(shown).head(MOST_TABLE_ROWS), style="folded"
        )
    table = result.table.head(MOST_TABLE_ROWS)
    is_cut = len(result.table) > MOST_TABLE_ROWS
    cut = f" These are the first {MOST_TABLE_ROWS:,} rows of results.csv." if is_cut else ""
    shown = main_table(table).assign(**({"Note": table["note"]} if table["note"].any() else {}))
    yield Section("All results", [f"{CAPTION} {DPRIME_WARNING}{cut}"], table=shown, style="folded")
    if controls := {
        title: interval_column(table, name)
        for name, title in _CONTROLS.items()
        if name in table and table[name].notna().any()
    }:
        text = (
            "“Over” columns are paired differences in accuracy. Shuffled labels should give "
            f"about 0.5.{cut}"
        )
        yield Section(
            "Controls", [text], table=pd.DataFrame({**_labels(table), **controls}), style="folded"
        )
