"""What `compare` found, in plain sentences that claim no more than the results do."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from syntaxlens.report.formatting import number, short_names, shortened
from syntaxlens.statistics.selection import leaders
from syntaxlens.studies.compare.findings import (
    ALL_MODELS,
    BASELINE,
    MEAN,
    Findings,
    listed,
    with_sites,
)


def answer(result: Findings) -> list[str]:
    sentences = []
    models, factors = result.table["model"].unique(), result.table["factor"].unique()
    where = "on the test set" if "test" in result.run else "in nested cross-validation"
    for factor in factors:
        table, ranking, best = (
            rows[rows["factor"] == factor]
            for rows in (with_sites(result.table, result), result.ranking, result.best)
        )
        subject = f"the levels of {factor}" if len(factors) > 1 else "the conditions"
        baselines = _baselines(ranking)
        if best.empty:
            sentences.append(f"{_highest(table, subject)} {baselines}")
            continue
        means = best[best["condition"] == MEAN].set_index("model")
        overall = means.loc[ALL_MODELS]
        accuracy = f"an accuracy of {_interval(overall, 'accuracy')} {where}"
        if not overall["accuracy_low"] > 0.5:
            sentences.append(
                f"No representation is shown to tell {subject} apart: choosing the best gives "
                f"{accuracy}, which is not clearly above chance. {baselines}"
            )
            continue
        sentences.append(
            f"{_winner(overall, subject)} Choosing the best gives {accuracy}. {baselines} The "
            f"gain over bag of words is {_interval(overall, 'gain_over_bag_of_words')}."
        )
        if factor == factors[0]:
            sentences += [*_within_models(table, means.drop(ALL_MODELS)), *_by_cosine(table)]
    return [shortened(sentence, models) for sentence in sentences]


def _interval(row: Any, column: str) -> str:
    low, high = (number(row[f"{column}_{end}"]) for end in ("low", "high"))
    return f"{number(row[column])} (95% interval {low} to {high})"


def _commas(variants: str) -> str:
    return variants.replace(";", ",")


def _baselines(ranking: pd.DataFrame) -> str:
    accuracy = ranking[ranking["model"] == BASELINE].set_index("variant")["accuracy"]
    return (
        f"Bag of words reaches {number(accuracy['bag-of-words'])} and length alone "
        f"{number(accuracy['length'])}; chance is 0.50."
    )


def _highest(table: pd.DataFrame, subject: str) -> str:
    rows = table[table["role"] == "candidate"]
    accuracy = rows.groupby("site", sort=False)["accuracy"].mean()
    names = listed(accuracy.index[leaders(accuracy.to_numpy())], with_model=True)
    return (
        f"The highest accuracy in telling {subject} apart is {number(accuracy.max())}, by "
        f"{_commas(names)}. The best of several is biased upward, and with resampling off or too "
        "few groups that cannot be corrected."
    )


def _winner(row: Any, subject: str) -> str:
    if row["tied"] != row["best"]:
        return f"These tie for best at telling {subject} apart: {_commas(row['tied'])}."
    claim, rivals = f"{row['best']} tells {subject} apart best", row["n_indistinguishable"] - 1
    if rivals:
        others = "one other" if rivals == 1 else f"{rivals} others"
        return f"{claim}, but not clearly better than {others}."
    return f"{claim}."


def _within_models(table: pd.DataFrame, means: pd.DataFrame) -> Iterator[str]:
    variants = table[table["role"] == "candidate"].groupby("model")["variant"].nunique()
    names = short_names(table["model"].unique())
    for model, row in means.iterrows():
        if variants.get(model, 1) == 1:
            continue
        if row["tied"] == row["best"]:
            top = f"the best variant is {row['best']}"
        else:
            top = f"{_commas(row['tied'])} tie for best"
        if row["n_indistinguishable"] == 1:
            rivals = "It is clearly ahead of the others."
        else:
            rivals = f"The data cannot rank these: {_commas(row['indistinguishable'])}."
        accuracy = number(row["accuracy"])
        yield f"Within {names[model]}, {top} (held-out accuracy {accuracy}). {rivals}"


def _by_cosine(table: pd.DataFrame) -> Iterator[str]:
    tested = table[(table["role"] != "baseline") & table["p_adjusted"].notna()]
    shares = [
        f"{condition} in {(rows['p_adjusted'] <= 0.05).sum()} of {len(rows)}"
        for condition, rows in tested.groupby("condition", sort=False)
    ]
    if shares:
        yield (
            "By raw cosine, a condition holds together better than relabelling explains "
            f"(adjusted p ≤ 0.05) for {', '.join(shares)} representations."
        )
