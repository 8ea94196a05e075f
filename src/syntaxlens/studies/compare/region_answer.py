"""Where the conditions first come apart, in plain sentences."""

from collections.abc import Iterable, Iterator

import pandas as pd

from syntaxlens.report.formatting import interval_column, short_names
from syntaxlens.studies.compare.findings import REGION_BASELINES

_ALPHA, _AS_GOOD = 0.05, 0.05


def region_answer(table: pd.DataFrame, best: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    names = short_names(best["model"].unique())
    for (factor, model), regions in best.groupby(["factor", "model"], sort=False):
        name = names[model] + f" ({factor})" * (best["factor"].nunique() > 1)
        rows, its_pairs = (
            part[(part["factor"] == factor) & (part["model"] == model)] for part in (table, pairs)
        )
        if "beats_baselines" not in regions or regions["beats_baselines"].isna().all():
            top = regions.loc[regions["accuracy_of_best"].idxmax()]
            yield (
                f"With {name}, accuracy is highest at “{top['region']}” "
                f"({top['accuracy_of_best']:.2f}, {top['best']}). That figure is flattered by "
                "having been picked, and without resamples or with so few groups it was not "
                "tested against the baselines."
            )
            continue
        significant = rows.loc[rows["p_probe_adjusted"] < _ALPHA, "region"]
        apart = regions[regions["region"].isin(significant)]
        yield from _onset(name, apart, its_pairs)
        if untested := list(regions.loc[regions["beats_baselines"].isna(), "region"]):
            yield f"Too few groups have {_quoted(untested)} for a test against the baselines."
        yield from _first_layer(name, rows[rows["layer"].eq(0).fillna(False)], regions)


def _quoted(regions: Iterable[str]) -> str:
    return ", ".join(f"“{region}”" for region in regions)


def _baselines(row: pd.Series) -> str:
    return ", ".join(
        f"{site.name} {row[f'accuracy_{key}']:.2f}" for key, site in REGION_BASELINES.items()
    )


def _onset(name: str, apart: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    if apart.empty:
        yield f"With {name}, the conditions are not shown to come apart in any region."
        return
    beyond, first = apart[apart["beats_baselines"].eq(True)], apart.iloc[0]
    if beyond.empty:
        yield (
            f"With {name}, the conditions first come apart at “{first['region']}” "
            f"({_accuracy(apart)}), but in no region clearly better than by all three baselines "
            f"(there: {_baselines(first)}). These stimuli do not show that the model encodes more "
            "than words and their position."
        )
        return
    onset = beyond.iloc[0]
    yield (
        f"With {name}, the conditions first come apart beyond the baselines at “{onset['region']}” "
        f"({_accuracy(beyond)}; baselines: {_baselines(onset)})."
        + f" They also do so at {_quoted(beyond['region'].iloc[1:])}."
        * (len(beyond) > 1)
    )
    if onset["region"] != first["region"]:
        yield (
            f"They can be told apart earlier, from “{first['region']}”, but not clearly better "
            f"than by all three baselines (there: {_baselines(first)})."
        )
    lowest = pairs[pairs["region"] == onset["region"]].groupby(["condition", "other"], sort=False)
    missed = [
        " from ".join(pair) for pair, p in lowest["p_adjusted"].min().items() if not p < _ALPHA
    ]
    if missed and lowest.ngroups > 1:
        named = "; ".join(missed[:6]) + ", among others" * (len(missed) > 6)
        yield f"At “{onset['region']}”, it is not shown to tell {named}."


def _accuracy(regions: pd.DataFrame) -> str:
    held_out = interval_column(regions, "accuracy").iloc[0]
    return f"held-out accuracy {held_out}, best in {regions['best'].iloc[0]}"


def _first_layer(name: str, rows: pd.DataFrame, regions: pd.DataFrame) -> Iterator[str]:
    """Layer 0 has seen no context, so what it separates is a word or a position."""
    explained: dict[str, list[tuple[str, float, float]]] = {}
    for region, its in rows.groupby("region", sort=False):
        baselines, accuracy = regions.set_index("region").loc[region], its["accuracy"].mean()
        causes = [
            key
            for key in ("word", "position")
            if baselines[f"accuracy_{key}"] >= accuracy - _AS_GOOD
        ]
        if (its["p_probe_adjusted"] < _ALPHA).any() and causes:
            explained.setdefault(causes[0], []).append(
                (str(region), accuracy, baselines[f"accuracy_{causes[0]}"])
            )
    for cause, found in explained.items():
        region, accuracy, baseline = found[0]
        what = "position alone explains" if cause == "position" else "the words alone explain"
        yield (
            f"At {_quoted(region for region, *_ in found)}, {what} layer 0 of {name}: at "
            f"“{region}” that layer scores {accuracy:.2f}, and the {cause} baseline {baseline:.2f}."
        )
