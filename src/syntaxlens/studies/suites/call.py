"""`suite`: targeted syntactic evaluation with SyntaxGym and BLiMP files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import PathLike, SyntaxLensError, counted, listing, note, public
from syntaxlens.core.arrays import Array
from syntaxlens.formats.decoding import files_in
from syntaxlens.formats.formulas import Formula, Region, parse_formula
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.suite_reader import Item, Suite, condition_key, read_suites
from syntaxlens.models.calling import Scores, score_words
from syntaxlens.models.options import Machine
from syntaxlens.registry import Models, load_scorers
from syntaxlens.statistics.intervals import proportion_interval
from syntaxlens.stimuli.sentence import Sentence
from syntaxlens.studies.options import SuiteOptions


class _Version(NamedTuple):
    place: str
    text: Sentence
    regions: dict[Region, Array]
    """The words of each region that a formula names."""


class _Trial(NamedTuple):
    suite: str
    item: str
    formulas: list[Formula]
    sentences: list[_Version]


@public
def suite(
    files: PathLike | Sequence[PathLike],
    models: Models,
    *,
    options: SuiteOptions,
    file: TableOptions,
    machine: Machine,
) -> pd.DataFrame:
    """Run SyntaxGym or BLiMP test suites.

    Args:
        files: SyntaxGym JSON or BLiMP JSONL files, or folders of them.
        models: Hugging Face ids or folders, trained networks or `Scorer` objects.

    Returns:
        Accuracy on each suite with a Wilson interval or, with `by="item"`, each item's result.

    Example:
        >>> "accuracy_low" in sl.suite("agreement.json", "my-sp")
        True
    """
    read = [one for path in files_in(files, (".json", ".jsonl")) for one in read_suites(path, file)]
    trials: list[_Trial] = []
    for tested in _distinctly_named(read):
        if formulas := _formulas(tested, options.skip_equalities):
            trials += [  # items outside the sample are checked too
                _Trial(tested.name, item.name, formulas, list(_sentences(tested, item, formulas)))
                for item in tested.items
            ][:: options.every]
    if not trials:
        raise SyntaxLensError("Every prediction is an equality. Leave out --skip-equalities.")
    sentences = [sentence for trial in trials for sentence in trial.sentences]
    texts = [sentence.text for sentence in sentences]
    wanted = [np.any(list(sentence.regions.values()), axis=0) for sentence in sentences]
    rows = []
    for name, scorer in load_scorers(models, machine).items():
        scores = iter(score_words(scorer, name, texts, lambda at: sentences[at].place, wanted))
        rows += [
            {"model": name, **_outcome(trial, list(islice(scores, len(trial.sentences))))}
            for trial in trials
        ]
    table = pd.DataFrame(rows)
    return table if options.by == "item" else _by_suite(table)


def _outcome(trial: _Trial, scores: list[Scores]) -> dict[str, Any]:
    bits = {
        region: scored.surprisal[inside].sum()
        for sentence, scored in zip(trial.sentences, scores, strict=True)
        for region, inside in sentence.regions.items()
    }
    held = [formula.holds(bits.__getitem__) for formula in trial.formulas]
    return {
        "suite": trial.suite,
        "item": trial.item,
        "correct": all(held),
        "predictions_held": sum(held),
        "predictions": len(held),
        "measure": scores[0].measure,
        "unknown": any(scored.unknown.any() for scored in scores),
    }


def _by_suite(items: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (model, name, measure), results in items.groupby(["model", "suite", "measure"], sort=False):
        right, count = results["correct"].sum(), len(results)
        accuracy = right / count, *proportion_interval(right, count)
        rows.append((model, name, count, *accuracy, measure, results["unknown"].sum()))
    columns = ["accuracy", "accuracy_low", "accuracy_high", "measure", "n_unknown"]
    return pd.DataFrame(rows, columns=["model", "suite", "n", *columns])


def _distinctly_named(suites: list[Suite]) -> list[Suite]:
    names = [tested.name for tested in suites]
    return [
        replace(tested, name=f"{tested.name} ({tested.path})")
        if names.count(tested.name) > 1
        else tested
        for tested in suites
    ]


def _formulas(tested: Suite, skip_equalities: bool) -> list[Formula]:
    formulas = [
        parse_formula(text, f"{tested.path}, prediction {number}")
        for number, text in enumerate(tested.formulas, 1)
    ]
    for number, formula in enumerate(formulas, 1):
        if not formula.regions:
            raise SyntaxLensError(
                f"{tested.path}, prediction {number}: it names no region. Add one, as in (2;%a%)."
            )
    kept = [formula for formula in formulas if not (skip_equalities and "=" in formula.steps)]
    if len(kept) < len(formulas):
        note(
            f"{tested.name}: left out {counted(len(formulas) - len(kept), 'prediction')} with an "
            f"equality{'' if kept else ', and so the suite'}."
        )
    return kept


def _sentences(tested: Suite, item: Item, formulas: list[Formula]) -> Iterator[_Version]:
    named: dict[str, list[Region]] = {}
    for region in (region for formula in formulas for region in formula.regions):
        named.setdefault(condition_key(region.condition), []).append(region)
    place = f"{tested.path}, item {item.name}"
    for condition, regions in named.items():
        if condition not in item.conditions:
            raise SyntaxLensError(
                f"{place}: a formula names the condition {regions[0].condition!r}, but the item "
                f"has {listing(item.conditions)}. Add the condition, or correct the formula."
            )
        contents = item.conditions[condition]
        if missing := [
            region.number for region in regions if region.number not in (None, *contents)
        ]:
            raise SyntaxLensError(
                f"{place}: a formula names region {missing[0]} of {condition!r}, which the item "
                "lacks. Add the region, even if empty, or correct the formula."
            )
        text = Sentence.of(*contents.values())
        numbers = np.array(list(contents))[text.word_regions]
        masks = {region: (numbers == region.number) | (region.number is None) for region in regions}
        yield _Version(f"{place}, condition {condition!r}", text, masks)
