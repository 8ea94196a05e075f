"""People's priming as odds ratios, each model's beside it, and what a model adds to the
structure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses import effects
from syntaxlens.analyses.experiment.run import SCRIPT, analysed
from syntaxlens.analyses.prime.measuring import log_probabilities, primed_scorer
from syntaxlens.analyses.production.choices import OVERLAPS, Choices, read_choices
from syntaxlens.analyses.production.spec import Producing, Production
from syntaxlens.models.calling import describe
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.registry import load_scorers
from syntaxlens.statistics import sampling
from syntaxlens.statistics.design import groupings
from syntaxlens.statistics.intervals import FOLD_OVERLAP, estimate_columns, grouped_mean, holm
from syntaxlens.statistics.regression import held_out_fit
from syntaxlens.study.charts import Chart, Intervals
from syntaxlens.study.formatting import short_names, shown_table
from syntaxlens.study.prose import Wording

PEOPLE = "people"
_RATIOS = {f"estimate{end}": f"odds_ratio{end}" for end in ("", "_low", "_high")}
_caveat = Wording(__name__).caveat


def run(request: Producing) -> Production:
    choices = read_choices(request)
    scorers = load_scorers(request.models, request.part(Machine)) if request.models else {}
    tables, caveats = analysed(choices.data, with_mixed=request.mixed)
    rows, found, gains = choices.data.measures[0].rows, [tables["table"].assign(source=PEOPLE)], []
    for name, scorer in scorers.items():
        odds = _log_odds(name, scorer, choices, request.join)
        tables["trials"][f"log odds: {name}"] = odds.to_numpy()
        own = rows.assign(odds=odds, prime=choices.primes).dropna(subset="odds")
        found.append(pd.DataFrame(_model_effects(own, choices)).assign(source=name))
        gains.append({"model": name, **_gain(own, has_items=choices.data.has_items)})
        caveats += _caveats(name, scorer)
    table = pd.concat(found, ignore_index=True)
    effect = (
        table["within"]
        .str.partition("=")[2]
        .map(
            dict(
                zip(
                    ("", *OVERLAPS),
                    ("priming", "priming, verbs differ", "priming, verb shared"),
                    strict=True,
                )
            )
        )
    )
    table["effect"] = effect.mask(table["kind"] == "interaction", "lexical boost")
    table = table.assign(**np.exp(table[list(_RATIOS)].clip(-700, 700)).rename(columns=_RATIOS))
    table = table[
        [
            "source",
            "effect",
            "contrast",
            *_RATIOS.values(),
            *effects.TESTED,
            "method",
            "mean",
            "baseline_mean",
            "n",
        ]
    ]
    gained = pd.DataFrame(
        gains,
        columns=[
            "model",
            "n",
            "gain",
            "gain_low",
            "gain_high",
            "p_value",
            "r_structure",
            "r_model",
        ],
    )
    gained["p_adjusted"] = holm(gained["p_value"].to_numpy(float))
    if scorers and (lacking := len(rows) - gained["n"].min()):
        caveats.append(_caveat("no targets", count=lacking))
    caveats += shared.few_participants(
        rows["participant"].nunique() if "participant" in rows else 0
    )
    if not choices.data.has_items:
        caveats.append(_caveat("no items"))
    named = table.assign(who=table["source"].map({PEOPLE: "People"} | short_names(list(scorers))))
    look: Any = {"series": "who", "is_ratio": True, "none": 1, "x_label": "Odds ratio"}
    return Production(
        **tables | {"table": table},
        gains=gained,
        targets=choices.targets.rename(
            columns=dict(zip(("first", "second"), choices.structures, strict=True))
        ),
        findings={
            "named": named,
            "structures": choices.structures,
            "has_items": choices.data.has_items,
        },
        caveats=caveats,
        charts=lambda: [
            (
                "priming",
                Chart([Intervals(named, "odds_ratio", "effect", **look)], neutral=["People"]),
            )
        ],
        summary=shown_table(
            named,
            {"who": "source", "effect": "effect", "odds_ratio": "odds ratio"},
            {"odds_ratio": "ratio"},
        ),
        run={
            "input": choices.data.source,
            "models": {name: describe(scorer) for name, scorer in scorers.items()},
        },
        files={"analysis.R": SCRIPT},
    )


def _log_odds(name: str, scorer: AnyScorer, choices: Choices, join: str) -> pd.Series:
    """For each trial, ln P(second target) − ln P(first target) after its prime."""
    rows = choices.data.measures[0].rows
    items = rows["group"].astype(str) if choices.data.has_items else ""
    trials = pd.DataFrame({"prime": choices.primes, "item": items})
    asked = trials.drop_duplicates().merge(choices.targets, on="item")
    primes, targets = (
        [(prime,) for prime in asked["prime"]],
        list(zip(asked["first"], asked["second"], strict=True)),
    )
    places = [f"The prime {prime!r}" for prime in asked["prime"]]
    nats, _ = log_probabilities(name, primed_scorer(scorer), primes, targets, places, join)
    odds = pd.Series(nats[:, 0, 1] - nats[:, 0, 0]).groupby([asked["prime"], asked["item"]]).mean()
    return trials.join(odds.rename("odds"), on=["prime", "item"])["odds"]


def _model_effects(rows: pd.DataFrame, choices: Choices) -> Iterator[dict[str, Any]]:
    """A model is the same for everybody, so its intervals are over items and primes."""
    if not choices.data.has_items:
        rows = rows.assign(group=rows["prime"])
    rows = rows.drop_duplicates(["group", "prime", "condition"]).assign(
        participant=lambda own: own["prime"]
    )
    for contrast, _, own in effects.rows_of_each(rows, choices.data.contrasts, [""]):
        effect = sampling.contrast(own[["odds"]].to_numpy(), *effects.sides_of(own, contrast))
        yield contrast.columns | effects.tested(effect) | {"method": "jackknife", "n": len(own)}


def _gain(rows: pd.DataFrame, *, has_items: bool) -> dict[str, float]:
    """On items that the regression never saw or, if there are none, on such primes."""
    held = pd.factorize(rows["group" if has_items else "prime"])[0]
    choices, structure = (
        rows["value"].to_numpy(),
        pd.get_dummies(rows["condition"].astype(str), drop_first=True),
    )
    base, _ = held_out_fit(choices, structure.to_numpy(float), held, is_binary=True)
    full, _ = held_out_fit(
        choices, structure.join(rows["odds"]).to_numpy(float), held, is_binary=True
    )
    gain = grouped_mean(full - base, *groupings(held, effects.participants_of(rows)))
    by_structure = rows.groupby("condition", observed=True)["value"].transform("mean")
    with np.errstate(invalid="ignore"):  # a constant has no r
        r = {
            "r_structure": rows["value"].corr(by_structure),
            "r_model": rows["value"].corr(rows["odds"]),
        }
    p = gain.p_against_zero(FOLD_OVERLAP)[0]
    return {"n": len(rows), **estimate_columns("gain", gain, FOLD_OVERLAP), "p_value": p, **r}


def _caveats(name: str, scorer: AnyScorer) -> shared.Caveats:
    if primed_scorer(scorer).method == "learning":
        yield _caveat("learning", model=name)
    elif getattr(scorer, "measure", "causal") != "causal":
        yield shared.sees_ahead(name)
