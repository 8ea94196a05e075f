"""The tidy table less the exclusions, and the tables and figure of the page on its quality."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.trials.spec import Tidying, TidyTrials
from syntaxlens.core import as_list, counted, note
from syntaxlens.data.exclusions import first_reasons, rules_for_range, rules_for_rows
from syntaxlens.data.eye_measures import TIMES
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.recognising import PLATFORMS
from syntaxlens.data.platforms.tidy import Tidy, read_tidy
from syntaxlens.data.trials import natural_order
from syntaxlens.statistics.design import linked
from syntaxlens.study.charts import Chart, Panel, Profile, Scatter

_BINS = 40
_MOST_ANSWERS_DRAWN = 12


def prepare(request: Tidying) -> tuple[Tidy, pd.Categorical]:
    """The trials, and why each row is excluded."""
    tidy = read_tidy(request.files, Named.of(request))
    rules = {}
    if request.keep or request.min_accuracy is not None:
        rules = rules_for_rows(tidy.table, request)
    if request.range is not None and tidy.task != "eyes":
        if tidy.rows["time"].notna().any():
            rules |= rules_for_range(tidy.rows["time"], request, unit=" ms")
        else:
            responses = tidy.table.numbers(tidy.table.header.index("response"))
            rules |= rules_for_range(responses, request, "the response")
    return tidy, first_reasons(tidy.own, rules)


def run(request: Tidying) -> TidyTrials:
    tidy, reasons = prepare(request)
    is_kept = reasons == ""
    rows, emptied = _within_range(tidy.rows[is_kept], request)

    def with_columns(columns: dict[str, pd.Series]) -> pd.DataFrame:
        return rows.assign(**columns).reset_index(drop=True)

    table = with_columns(tidy.own_columns())
    summary = table.drop(columns="sentence") if "word" in table else table
    if request.report is None:
        return TidyTrials(table=table, summary=summary)
    names = [*request.kept_values(), *as_list(request.label), *as_list(request.group)]
    used = [at for at in map(tidy.own.find, names) if at is not None]
    excluded = reasons.value_counts().drop("")
    fates = {f"Set apart: {reason}": count for reason, count in tidy.set_apart.items()}
    fates |= {f"Excluded: {reason}": count for reason, count in excluded.items()}
    people = tidy.people.assign(is_kept=tidy.people["participant"].isin(rows["participant"]))
    trials = rows.drop_duplicates(["participant", "trial"])
    times = (
        tidy.rows.reindex(columns=["gaze" if tidy.task == "eyes" else "time"]).iloc[:, 0].dropna()
    )
    return TidyTrials(
        table=table,
        summary=summary,
        shared={"table": with_columns(tidy.own_columns(tidy.own.carried(used, request.carry)))},
        participants=people,
        conditions=_conditions(rows, trials),
        balance=pd.DataFrame(_balance(trials)),
        exclusions=pd.DataFrame(
            [*fates.items(), ("In the table", len(rows))], None, ["fate", "rows"]
        ),
        findings={
            "platform": PLATFORMS[tidy.platform].title,
            "task": tidy.task,
            "trials": trials,
            "times": times,
            "set_apart": tidy.set_apart,
            "excluded": excluded,
            "emptied": emptied,
            "before": len(tidy.rows),
            "again": int(trials[trials["item"] != ""].duplicated(["participant", "item"]).sum()),
        },
        caveats=tidy.caveats,
        charts=lambda: _charts(tidy, times, people),
        run={"input": tidy.own.describe()},
    )


def _within_range(rows: pd.DataFrame, request: Tidying) -> tuple[pd.DataFrame, dict[str, int]]:
    """An eye measure outside --range is emptied, since its row has other measures."""
    emptied = {}
    for name in rows.columns.intersection(TIMES) if request.range is not None else ():
        is_outside = rows[name].notna() & ~rows[name].between(*request.bounds())
        rows, emptied[name] = rows.assign(**{name: rows[name].mask(is_outside)}), is_outside.sum()
        note(f"Emptied {counted(emptied[name], 'value')} of {name} outside --range.")
    return rows, emptied


def _conditions(rows: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    found = trials.groupby("condition", observed=True).agg(
        n_participants=("participant", "nunique"),
        n_items=("item", "nunique"),
        n_trials=("trial", "size"),
    )
    means = rows.groupby("condition", observed=True)[
        list(rows.columns.intersection(["time", "gaze", "skipped", "correct"]))
    ].mean()
    found = found.join(means).reset_index().astype({"condition": str})
    return found.sort_values(
        "condition", key=lambda names: names.map(natural_order), ignore_index=True
    )


def _balance(trials: pd.DataFrame) -> Iterator[dict[str, object]]:
    """For each set of conditions that share items: how often each person and each item has each."""
    conditions, items = (pd.factorize(trials[name])[0] for name in ("condition", "item"))
    sets = linked(conditions, items, conditions.max() + 1)[conditions]
    for _, own in trials.groupby(sets):
        if own["condition"].nunique() > 1:
            of_people, of_items = (
                own.groupby([unit, "condition"], observed=True).size().unstack(fill_value=0)
                for unit in ("participant", "item")
            )
            is_between = ((of_people > 0).sum(axis=1) == 1).all()
            given = of_people.max(axis=1).to_numpy() if is_between else of_people.to_numpy()
            seen = of_items.to_numpy()
            yield {
                "conditions": ", ".join(sorted(of_items, key=natural_order)),
                "n_items": len(of_items),
                "between_participants": is_between,
                **{"fewest_trials": given.min(), "most_trials": given.max()},
                **{"fewest_readings": seen.min(), "most_readings": seen.max()},
                "is_balanced": np.ptp(given) == np.ptp(seen) == 0,
            }


def _charts(tidy: Tidy, times: pd.Series, people: pd.DataFrame) -> Iterator[tuple[str, Chart]]:
    panels: list[Panel] = []
    labels: Any
    name = "Gaze duration" if tidy.task == "eyes" else "Time"
    if len(positive := times[times > 0]):
        counts, edges = np.histogram(np.log(positive), _BINS)
        bins = pd.DataFrame({"time": np.exp((edges[1:] + edges[:-1]) / 2), "rows": counts})
        labels = {"x_label": f"{name} (ms)", "y_label": "Rows", "title": "Before the exclusions"}
        panels.append(Profile(bins, "time", "rows", style="steps", is_log=True, **labels))
    if tidy.task == "responses":
        counts = tidy.rows["response"].astype(str).value_counts().head(_MOST_ANSWERS_DRAWN)
        answers = counts.sort_index(key=lambda names: names.map(natural_order)).reset_index()
        labels = {"x_label": "Response", "y_label": "Rows", "title": "The commonest responses"}
        panels.append(Profile(answers, "response", "count", style="points", none=0, **labels))
    people = people.assign(fate=np.where(people["is_kept"], "kept", "excluded"))
    height = "accuracy" if people["accuracy"].notna().any() else "trials"
    across = "median_time" if len(times) else "line"
    labels = {"x_label": f"Median {name.lower()} (ms)" if len(times) else "Row of the file"}
    labels |= {"y_label": height.capitalize(), "title": "Each participant"}
    panels.append(Scatter(people[people["trials"] > 0], across, height, series="fate", **labels))
    yield "quality", Chart(panels, order=["", "kept", "excluded"])
