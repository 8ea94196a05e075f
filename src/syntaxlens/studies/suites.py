"""`suite`: targeted syntactic evaluation with SyntaxGym and BLiMP files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analysis.formulas import Formula, Region, parse_formula
from syntaxlens.analysis.intervals import proportion_interval
from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError, counted, listing
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import plain_numbers, require_choice, require_range
from syntaxlens.core.progress import note
from syntaxlens.models.loading import Models
from syntaxlens.studies.surprisal import Scores, load_scorers, score_words
from syntaxlens.text.decoding import files_in
from syntaxlens.text.suites import Item, Suite, condition_key, read_suites
from syntaxlens.text.words import region_words


class _Sentence(NamedTuple):
    place: str
    words: list[str]
    regions: dict[Region, Array]
    """The words of each region that a formula names."""


class _Trial(NamedTuple):
    suite: str
    item: str
    formulas: list[Formula]
    sentences: list[_Sentence]


@plain_numbers
def suite(
    files: PathLike | Sequence[PathLike],
    models: Models,
    *,
    by: str = "suite",
    every: int = 1,
    skip_equalities: bool = False,
    device: str = "auto",
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Accuracy on each suite with a Wilson interval or, with `by="item"`, each item's result.

    Args:
        files: SyntaxGym JSON or BLiMP JSONL files, or folders of them.
        every: Use every n-th item of each suite, from the first.
        skip_equalities: Leave out predictions with `=`, which almost no model meets.
    """
    require_choice("--by", by, ("suite", "item"))
    require_range("--every", every, 1)
    read = [one for path in files_in(files, (".json", ".jsonl")) for one in read_suites(path)]
    trials: list[_Trial] = []
    for own in _distinctly_named(read):
        if formulas := _formulas(own, skip_equalities):
            trials += [  # items outside the sample are checked too
                _Trial(own.name, item.name, formulas, list(_sentences(own, item, formulas)))
                for item in own.items
            ][::every]
    if not trials:
        raise SyntaxLensError("Every prediction is an equality. Leave out --skip-equalities.")
    sentences = [sentence for trial in trials for sentence in trial.sentences]
    words = [sentence.words for sentence in sentences]
    wanted = [np.any(list(sentence.regions.values()), axis=0) for sentence in sentences]
    rows = []
    for name, scorer in load_scorers(models, device, scheduler).items():
        scores = iter(score_words(scorer, name, words, lambda at: sentences[at].place, wanted))
        rows += [
            {"model": name, **_outcome(trial, list(islice(scores, len(trial.sentences))))}
            for trial in trials
        ]
    table = pd.DataFrame(rows)
    return table if by == "item" else _by_suite(table)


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
    for (model, name, measure), own in items.groupby(["model", "suite", "measure"], sort=False):
        low, high = proportion_interval(own["correct"].sum(), len(own))
        rows.append(
            {
                "model": model,
                "suite": name,
                "n": len(own),
                "accuracy": own["correct"].mean(),
                "accuracy_low": low,
                "accuracy_high": high,
                "measure": measure,
                "n_unknown": own["unknown"].sum(),
            }
        )
    return pd.DataFrame(rows)


def _distinctly_named(suites: list[Suite]) -> list[Suite]:
    names = [own.name for own in suites]
    return [
        replace(own, name=f"{own.name} ({own.path})") if names.count(own.name) > 1 else own
        for own in suites
    ]


def _formulas(own: Suite, skip_equalities: bool) -> list[Formula]:
    formulas = [
        parse_formula(text, f"{own.path}, prediction {number}")
        for number, text in enumerate(own.formulas, 1)
    ]
    for number, formula in enumerate(formulas, 1):
        if not formula.regions:
            raise SyntaxLensError(
                f"{own.path}, prediction {number}: it names no region. Add one, as in (2;%a%)."
            )
    kept = [formula for formula in formulas if not (skip_equalities and "=" in formula.steps)]
    if len(kept) < len(formulas):
        note(
            f"{own.name}: left out {counted(len(formulas) - len(kept), 'prediction')} with an "
            f"equality{'' if kept else ', and so the suite'}."
        )
    return kept


def _sentences(own: Suite, item: Item, formulas: list[Formula]) -> Iterator[_Sentence]:
    named: dict[str, list[Region]] = {}
    for region in (region for formula in formulas for region in formula.regions):
        named.setdefault(condition_key(region.condition), []).append(region)
    place = f"{own.path}, item {item.name}"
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
        words, owners = region_words(contents.values())
        numbers = np.array(list(contents))[owners]
        masks = {region: (numbers == region.number) | (region.number is None) for region in regions}
        yield _Sentence(f"{place}, condition {condition!r}", words, masks)
