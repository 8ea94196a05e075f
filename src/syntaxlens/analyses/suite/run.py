"""Scores the sentences that each item's predictions name, and says whether those hold."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.design_caveats import FEW_GROUPS, Caveats, sees_ahead
from syntaxlens.analyses.suite.spec import RunSuites, SuiteResults
from syntaxlens.core import SyntaxLensError, as_list, counted, listing, note
from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import spelled_as
from syntaxlens.data.formats.decoding import files_in
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import SUFFIXES
from syntaxlens.data.formulas import Formula, Region, parse_formula
from syntaxlens.data.minimal_pairs import PairColumns
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.suites import Item, Suite, read_suites
from syntaxlens.language.normalising import tidy
from syntaxlens.models.calling import describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.registry import load_scorers
from syntaxlens.statistics.intervals import proportion_interval
from syntaxlens.study.charts import MOST_INTERVALS, Chart, Intervals
from syntaxlens.study.formatting import short_names
from syntaxlens.study.prose import Wording

_caveat = Wording(__name__).caveat


class _Version(NamedTuple):
    place: str
    text: Sentence
    regions: dict[Region, Array]
    condition: str
    """The words of each region that a formula names."""


class _Trial(NamedTuple):
    suite: str
    item: Item
    formulas: list[Formula]
    versions: list[_Version]


def run(request: RunSuites) -> SuiteResults:
    trials, scorers = prepare(request)
    items = pd.DataFrame(
        row for name in scorers for row in _outcomes(trials, name, scorers[name], request)
    )
    suites = _by_suite(items)
    table = items if request.by == "item" else suites
    summary = table[[name for name in table if "unknown" not in name]]
    means = suites.groupby("model", sort=False, as_index=False)["accuracy"].mean()
    if request.report is None:
        count = suites["suite"].nunique()
        if request.by == "suite" and not request.label and count > 1:
            for model, mean in means.to_numpy():
                note(f"{model}: mean accuracy {mean:.3f} over {count} suites.")
        return SuiteResults(table=table, summary=summary)
    condition = ": " + suites["condition"] if request.label else ""
    rows = suites.assign(label=suites["suite"] + condition)
    axis = "Share of items passed, with its 95% interval"
    chart = Chart([Intervals(rows, "accuracy", "label", series="model", x_label=axis)])
    files: Any = request.files
    source = "a DataFrame" if isinstance(files, pd.DataFrame) else ", ".join(as_list(files))
    models = {name: describe(scorer) for name, scorer in scorers.items()}
    other: dict[str, Any] = {"suites": suites} if request.by == "item" else {"items": items}
    return SuiteResults(
        table=table,
        summary=summary,
        findings={"rows": rows, "means": means, "most_drawn": MOST_INTERVALS},
        caveats=_caveats(suites, items),
        charts=lambda: [("accuracy", chart)],
        run={"input": {"source": source}, "models": models},
        **other,
    )


def prepare(request: RunSuites) -> tuple[list[_Trial], dict[str, AnyScorer]]:
    """Read every file and find every model, so that a fault shows before any scoring."""
    files, layout = request.files, request.part(TableOptions)
    columns = PairColumns(request.good, request.bad, request.label, request.text)
    suites: list[Suite] = []
    for source in [files] if isinstance(files, pd.DataFrame) else files_in(files, SUFFIXES):
        suites += read_suites(source, layout, columns, request.every)
    names, trials = Counter(suite.name for suite in suites), []
    for suite in suites:
        name = f"{suite.name} ({suite.path})" if names[suite.name] > 1 else suite.name
        formulas = _formulas(suite, name, request.skip_equalities)
        for item in suite.items if formulas else ():
            versions = _versions(f"{suite.path}, item {item.name}", item, formulas, request.join)
            trials.append(_Trial(name, item, formulas, list(versions)))
    if not trials:
        raise SyntaxLensError("Every prediction is an equality. Leave out --skip-equalities.")
    return trials, load_scorers(request.models, request.part(Machine))


def _formulas(suite: Suite, name: str, skip_equalities: bool) -> list[Formula]:
    kept = []
    for number, text in enumerate(suite.formulas, 1):
        place = f"{suite.path}, prediction {number}"
        formula = parse_formula(text, place)
        if not formula.regions:
            raise SyntaxLensError(f"{place}: it names no region. Add one, as in (2;%a%).")
        if not (skip_equalities and "=" in formula.steps):
            kept.append(formula)
    if skipped := len(suite.formulas) - len(kept):
        ending = "." if kept else ", and so the suite."
        note(f"{name}: left out {counted(skipped, 'prediction')} with an equality{ending}")
    return kept


def _versions(place: str, item: Item, formulas: list[Formula], join: str) -> Iterator[_Version]:
    """The item's sentence in each condition that a formula names."""
    named: dict[str, list[Region]] = {}
    for region in (region for formula in formulas for region in formula.regions):
        spellings = spelled_as(tidy(region.condition), item.conditions)
        if len(spellings) != 1:
            raise SyntaxLensError(
                f"{place}: a formula names the condition {region.condition!r}, but the item "
                f"has {listing(item.conditions)}. Add the condition, or correct the formula."
            )
        if region.number not in (None, *item.conditions[spellings[0]]):
            raise SyntaxLensError(
                f"{place}: a formula names region {region.number} of {spellings[0]!r}, which the "
                "item lacks. Add the region, even if empty, or correct the formula."
            )
        named.setdefault(spellings[0], []).append(region)
    for condition, regions in named.items():
        contents = item.conditions[condition]
        text = Sentence.of(*contents.values(), join=join)
        numbers = np.array(list(contents))[text.word_regions]
        masks = {region: (numbers == region.number) | (region.number is None) for region in regions}
        yield _Version(f"{place}, condition {condition!r}", text, masks, condition)


def _outcomes(
    trials: list[_Trial], model: str, scorer: AnyScorer, request: RunSuites
) -> Iterator[dict[str, Any]]:
    """One model's row for each item."""
    versions = [version for trial in trials for version in trial.versions]
    texts = [version.text for version in versions]
    wanted = [np.any(list(version.regions.values()), axis=0) for version in versions]
    remaining = iter(score_words(scorer, model, texts, lambda at: versions[at].place, wanted))
    for trial in trials:
        scores, bits = list(islice(remaining, len(trial.versions))), {}
        for version, scored in zip(trial.versions, scores, strict=True):
            for region, inside in version.regions.items():
                tokens = scored.n_tokens[inside].sum() if request.normalize == "tokens" else 1
                bits[region] = scored.surprisal[inside].sum() / max(tokens, 1)
        held = [formula.holds(bits.__getitem__) for formula in trial.formulas]
        yield {
            "model": model,
            "suite": trial.suite,
            "item": trial.item.name,
            "correct": all(held),
            "predictions_held": sum(held),
            "predictions": len(held),
            "measure": scores[0].measure,
            "unknown": any(scored.unknown.any() for scored in scores),
            **({"condition": trial.item.label} if request.label else {}),
        }


def _by_suite(items: pd.DataFrame) -> pd.DataFrame:
    labels = ["condition"] if "condition" in items else []
    rows = []
    for (model, suite, *label), results in items.groupby(["model", "suite", *labels], sort=False):
        right, count = results["correct"].sum(), len(results)
        accuracy = right / count, *proportion_interval(right, count)
        measure, unknown = results["measure"].iloc[0], results["unknown"].sum()
        rows.append((model, suite, count, *accuracy, measure, unknown, *label))
    columns = ["accuracy", "accuracy_low", "accuracy_high", "measure", "n_unknown", *labels]
    return pd.DataFrame(rows, columns=["model", "suite", "n", *columns])


def _caveats(suites: pd.DataFrame, items: pd.DataFrame) -> Caveats:
    short = short_names(suites["model"].unique())
    if (items["predictions"] > 1).any():
        yield _caveat("chance")
    if suites["n"].min() < FEW_GROUPS:
        yield _caveat("few items", fewest=suites["n"].min())
    for model, rows in items.groupby("model", sort=False):
        if rows["measure"].iloc[0] != "causal":
            yield sees_ahead(short[model])
        if unknown := int(rows["unknown"].sum()):
            yield _caveat("unknown words", model=short[model], count=unknown, total=len(rows))
