"""From each row's effects to the tables, findings and figures of `prime`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations, starmap
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.design_caveats import FEW_GROUPS, Caveats, sees_ahead
from syntaxlens.analyses.prime.measuring import Plan, by_cosine, effects_of, falls_by_row, plan_for
from syntaxlens.analyses.prime.spec import Prime, Priming
from syntaxlens.core import SyntaxLensError, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.primes import PrimingSet, read_conditions
from syntaxlens.models.calling import describe
from syntaxlens.models.options import ModelSettings, chosen_layers
from syntaxlens.models.sites import Site
from syntaxlens.models.transformer.encoder import TransformerEncoder
from syntaxlens.models.transformer.scoring import TransformerScorer
from syntaxlens.registry import by_name
from syntaxlens.statistics.contrasts import Contrast, contrasts_of, difference
from syntaxlens.statistics.design import codes
from syntaxlens.statistics.intervals import (
    Estimate,
    contrast_of_means,
    estimate_columns,
    grouped_mean,
    holm,
)
from syntaxlens.statistics.significance import clear_sign, is_significant
from syntaxlens.study.charts import Chart, Intervals, Profile
from syntaxlens.study.formatting import in_bits, number, short_names, with_bits
from syntaxlens.study.prose import Wording
from syntaxlens.study.record import sources_in_words

ALL, BOTH = "all", "both"
# Unweighted medians of the 346 and 208 conditions in the meta-analysis of Mahowald, James, Futrell
# & Gibson (2016), with proportions clipped to .01-.99.
_PEOPLE = {"People, no shared words (1.8)": 1.8, "People, shared words (3.9)": 3.9}
_SUMS = ["sum", "sum_low", "sum_high"]
_FOR_THE_REPORT = [*_SUMS, "stronger", "weaker", "kind", "planned"]
_Sets = Mapping[str, PrimingSet]
_Rows = Iterator[dict[str, Any]]


def prepared(request: Prime) -> tuple[_Sets, list[Contrast], dict[str, Plan]]:
    """Each condition's rows, the planned contrasts and any interactions, and how each model will be
    primed."""
    file = request.part(TableOptions)
    sets, design = read_conditions(request.stimuli, file, request.every, request.label, request)
    every = contrasts_of(design, dict.fromkeys(sets, frozenset()))
    contrasts = [each for each in every if each.is_planned or each.kind == "interaction"]
    plans = {
        name: plan_for(name, model, request) for name, model in by_name(request.models).items()
    }
    learns = any(plan.method == "learning" for plan in plans.values())
    if request.learning_rate is not None and not learns:
        raise SyntaxLensError(
            "--learning-rate applies to trained networks, and none is primed by learning here. "
            "Leave it out."
        )
    return sets, contrasts, plans


def run(request: Prime) -> Priming:
    sets, contrasts, plans = prepared(request)
    is_by_layer = request.by == "layer"
    tables = (
        _by_layer(sets, plans, request)
        if is_by_layer
        else _by_structure(sets, contrasts, plans, request)
    )
    tables = {
        name: with_bits(table, ["effect"], _is_in_nats(table)) for name, table in tables.items()
    }
    effects = tables.get("structures", tables["table"])
    effects = in_bits(effects, ["effect", "sum"], _is_in_nats(effects))
    if effects["effect_low"].isna().any() and (request.by != "item" or request.report):
        warn(
            "Intervals resample primes and targets, so they are left empty where a condition has "
            "only one."
        )
    hidden = [*_FOR_THE_REPORT, "condition"] if "" in sets else _FOR_THE_REPORT
    tables = {name: table.drop(columns=hidden, errors="ignore") for name, table in tables.items()}
    shown = in_bits(tables["table"], ["effect"], _is_in_nats(tables["table"]))
    shown = shown.dropna(axis=1, how="all").filter(regex="^(?!n_|effect_bits)")
    shown = shown.rename(columns={"effect": "effect (bits)"} if _is_in_nats(shown).all() else {})
    shown = shown.assign(**shown.filter(like="odds_ratio").map(number, digits="ratio"))
    draw = layer_chart if is_by_layer else _effect_chart
    parts: Any = {"summary": shown, "charts": lambda: [("priming", draw(effects))], **tables}
    if request.report is None:
        return Priming(**parts)
    methods = sorted({plan.method for plan in plans.values()})
    rows = sum(len(pairs.primes) for pairs in sets.values())
    record = {
        "input": {"source": sources_in_words(request.stimuli), "rows": rows},
        "models": {name: describe(plan.model) for name, plan in plans.items()},
        "methods_used": methods,
    }
    findings = {"effects": _judged(effects)}
    return Priming(findings=findings, caveats=_caveats(effects, methods), run=record, **parts)


def _is_in_nats(table: pd.DataFrame) -> pd.Series:
    return table.reindex(columns=["measure"])["measure"] != "cosine"


def summed_effect(effects: Array, pairs: PrimingSet) -> Estimate:
    """The mean of values that belong to both structures of a row."""
    return grouped_mean(effects, codes(pairs.targets), codes(pairs.primes))


def _by_structure(
    sets: _Sets, contrasts: list[Contrast], plans: dict[str, Plan], request: Prime
) -> dict[str, pd.DataFrame]:
    measured: dict[tuple[str, str, str], dict[str, Array]] = defaultdict(dict)
    for name, plan in plans.items():
        for condition, pairs in sets.items():
            for variant, measure, effects in effects_of(name, plan, pairs, request.learning_rate):
                measured[name, variant, measure][condition] = effects

    def table_of(rows_of: Any) -> pd.DataFrame:
        table = pd.DataFrame(
            {"model": name, "variant": variant, "measure": measure, **row}
            for (name, variant, measure), by_condition in measured.items()
            for row in rows_of(sets, by_condition)
        )
        # Only probabilities after a prime are what an experiment's odds ratio compares.
        is_by_context = table["model"].map(lambda name: plans[name].method == "context")
        odds = np.exp(table.filter(_SUMS)[is_by_context].clip(-700, 700))
        return table.join(odds.rename(columns=lambda name: name.replace("sum", "odds_ratio")))

    table = table_of(partial(_structure_rows, contrasts))
    if "p_value" in table:
        table["p_adjusted"] = table.groupby(["model", "variant", "planned", "kind"])[
            "p_value"
        ].transform(holm)
    if request.by == "item":
        return {"table": table_of(_item_rows), "structures": table}
    return {"table": table}


def _structure_rows(contrasts: list[Contrast], sets: _Sets, effects: Mapping[str, Array]) -> _Rows:
    """Each structure's effect, and then the differences between conditions in the sum of both."""

    def columns(effect: Estimate, total: Estimate, targets: Array, primes: Array) -> dict[str, Any]:
        counts = {"n": len(targets), "n_targets": targets.max() + 1, "n_primes": primes.max() + 1}
        return counts | estimate_columns("effect", effect) | estimate_columns("sum", total)

    for condition, pairs in sets.items():
        primes = codes(pairs.primes)
        total = summed_effect(effects[condition].sum(axis=1), pairs)
        for side, structure in enumerate(pairs.structures):
            targets = codes(both[side] for both in pairs.targets)
            effect = grouped_mean(effects[condition][:, side], targets, primes)
            names = {"condition": condition, "structure": structure}
            yield names | columns(effect, total, targets, primes)
    if not any(each.is_planned for each in contrasts):
        # The more primed less the other, so that a boost reads as one in any order of rows.
        pairs_of = (
            sorted(pair, key=lambda name: effects[name].mean()) for pair in combinations(sets, 2)
        )
        contrasts = [*starmap(difference, pairs_of), *contrasts]
    for contrast in contrasts:
        # Targets and primes that several conditions have get one code, which pairs them.
        targets = codes(pair for name in contrast.weights for pair in sets[name].targets)
        primes = codes(pair for name in contrast.weights for pair in sets[name].primes)
        sums = [effects[name].sum(axis=1) for name in contrast.weights]
        cells, weights = (
            np.repeat(range(len(sums)), list(map(len, sums))),
            list(contrast.weights.values()),
        )
        gap = contrast_of_means(np.concatenate(sums), cells, np.array(weights), targets, primes)
        about: dict[str, Any] = {
            "condition": contrast.name,
            "structure": BOTH,
            "kind": contrast.kind,
        }
        about |= {
            "stronger": contrast.sides[1],
            "weaker": contrast.sides[0],
            "planned": contrast.is_planned,
        }
        yield about | columns(gap, gap, targets, primes) | {"p_value": gap.p_against_zero()[0]}


def _item_rows(sets: _Sets, effects: Mapping[str, Array]) -> _Rows:
    for condition, pairs in sets.items():
        for (row, side), effect in np.ndenumerate(effects[condition]):
            yield {
                "condition": condition,
                "item": pairs.items[row],
                "structure": pairs.structures[side],
                "prime": pairs.primes[row][side],
                "other_prime": pairs.primes[row][1 - side],
                "target": pairs.targets[row][side],
                "effect": effect,
                "sum": effects[condition][row].sum(),
            }


def _by_layer(sets: _Sets, plans: dict[str, Plan], request: Prime) -> dict[str, pd.DataFrame]:
    if request.precision != "exact":
        note("Effects by layer are small differences, so they are measured in float32.")
    tables = [
        layer_effects(name, plan.model, pairs, request)[0].assign(condition=condition)
        for condition, pairs in sets.items()
        for name, plan in plans.items()
    ]
    return {"table": pd.concat(tables, ignore_index=True)}


def layer_effects(
    name: str, scorer: TransformerScorer, pairs: PrimingSet, settings: ModelSettings
) -> tuple[pd.DataFrame, Array]:
    """A row for each block and one for all; and the (rows, blocks and all) that they average."""
    layers = chosen_layers(settings.layers, name, scorer.depth, lowest=1)
    falls = falls_by_row(scorer, pairs, layers)
    settings = replace(settings.part(ModelSettings), layers=layers, precision="exact")
    encoder = TransformerEncoder(scorer.pretrained, settings)
    cosines = {
        variant: values.sum(axis=1) for variant, _, values in by_cosine(name, encoder, pairs)
    }
    rows = [
        {"model": name, "layer": layer, "n": len(falls)}
        | estimate_columns("effect", summed_effect(effects, pairs))
        for layer, effects in zip([*layers, ALL], falls.T, strict=True)
    ]
    for row, layer in zip(rows, layers, strict=False):
        row |= estimate_columns("cosine", summed_effect(cosines[Site(layer=layer).variant], pairs))
    return pd.DataFrame(rows), falls


def _labels(table: pd.DataFrame, *columns: str) -> pd.Series:
    """Each row's name, from those of the columns that say something."""
    names = table.assign(model=table["model"].map(short_names(table["model"].unique())))
    names = names.filter(columns).replace({"variant": {"context": ""}})
    return names.apply(lambda parts: ", ".join(filter(None, parts)), axis=1)


def _judged(effects: pd.DataFrame) -> pd.DataFrame:
    """With what the template needs: the `case` that a row belongs to, and its verdicts."""
    return effects.assign(
        case=_labels(effects, "model", "variant", "condition"),
        measured_in=_labels(effects, "model", "variant"),
        is_gap=effects["stronger"].notna() if "stronger" in effects else False,
        sign=effects.apply(clear_sign, axis=1, name="sum" if "sum" in effects else "effect"),
        differs=is_significant(effects.get("p_adjusted", np.nan)),
    )


def _caveats(effects: pd.DataFrame, methods: list[str]) -> Caveats:
    say = Wording(__name__)
    if (fewest := effects.filter(["n", "n_targets", "n_primes"]).min(axis=None)) < FEW_GROUPS:
        yield say.caveat("few items", fewest=fewest)
    yield from (say.caveat(method) for method in ("learning", "cosine") if method in methods)
    if "layer" in methods:
        yield say.caveat("layers")
    else:
        masked = effects.loc[effects["measure"].str.startswith("pseudo"), "model"].unique()
        yield from map(sees_ahead, short_names(masked).values())


def _effect_chart(effects: pd.DataFrame) -> Chart:
    """The odds ratios beside people's or, if there are none, the effects in each unit."""
    odds = effects[effects["odds_ratio"].notna() & (effects["structure"] != BOTH)]
    if len(odds):
        odds = odds.drop_duplicates(["model", "condition"]).replace(
            {"condition": {"": "All items"}}
        )
        label = "Odds ratio. People: medians of the studies in Mahowald et al. (2016)"
        scale: Any = {"is_ratio": True, "none": 1, "marks": _PEOPLE, "x_label": label}
        return Chart([Intervals(odds, "odds_ratio", "condition", series="model", **scale)])
    rows = effects.assign(label=_labels(effects, "variant", "condition", "structure"))
    units = np.where(rows["measure"] == "cosine", "Effect on the cosine", "Effect (bits)")
    panels = [
        Intervals(part, "effect", "label", series="model", none=0, x_label=unit)
        for unit, part in rows.groupby(units, sort=False)
    ]
    return Chart(panels, across=1)


def layer_chart(table: pd.DataFrame, unit: str = "bits") -> Chart:
    """Where the prime is used, beside where the vectors of prime and target are alike."""
    cases, is_all = _labels(table, "model", "condition"), table["layer"] == ALL
    in_all = cases.map(dict(zip(cases[is_all], table["effect"][is_all].map(number), strict=True)))
    rows = table.assign(case=cases + " (all blocks: " + in_all + ")")[~is_all].astype(
        {"layer": int}
    )
    titles = {
        "effect": ("Used: the other prime, in one block", f"Fall in log P(target), {unit}"),
        "cosine": ("Encoded: similarity of prime and target", "Cosine, same less other structure"),
    }
    shared: Any = {"series": "case", "none": 0, "x_label": "Block"}
    panels = [
        Profile(rows, "layer", column, title=title, y_label=label, **shared)
        for column, (title, label) in titles.items()
    ]
    return Chart(panels)
