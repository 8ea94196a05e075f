"""`suite`: targeted syntactic evaluation with SyntaxGym and BLiMP files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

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
from syntaxlens.studies.surprisal import load_scorers, score_words
from syntaxlens.text.decoding import files_in
from syntaxlens.text.suites import Item, Suite, condition_key, read_suites
from syntaxlens.text.words import region_words


class _Sentence(NamedTuple):
    place: str
    words: list[str]
    regions: dict[Region, Array]
    """The words of each region that a formula names."""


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
    trials: list[tuple[str, str, list[Formula], list[_Sentence]]] = []
    for own in _distinctly_named(
        [one for path in files_in(files, (".json", ".jsonl")) for one in read_suites(path)]
    ):
        formulas = _formulas(own, skip_equalities)
        items = [
            (own.name, item.name, formulas, list(_sentences(own, item, formulas)))
            for item in own.items
        ]
        trials += items[::every] if formulas else []
    if not trials:
        raise SyntaxLensError("Every prediction is an equality. Leave out --skip-equalities.")
    sentences = [sentence for *_, own in trials for sentence in own]
    wanted = [np.any(list(sentence.regions.values()), axis=0) for sentence in sentences]
    rows = []
    for name, scorer in load_scorers(models, device, scheduler).items():
        words = [sentence.words for sentence in sentences]
        scores = iter(
            score_words(scorer, name, words, lambda index: sentences[index].place, wanted)
        )
        for suite_name, item, formulas, own_sentences in trials:
            bits: dict[Region, float] = {}
            unknown = False
            for sentence, scored in zip(own_sentences, scores, strict=False):
                bits |= {
                    region: scored.surprisal[inside].sum()
                    for region, inside in sentence.regions.items()
                }
                unknown |= bool(scored.unknown.any())
            held = [formula.holds(bits.__getitem__) for formula in formulas]
            rows.append(
                (name, suite_name, item, all(held), sum(held), len(held), scored.measure, unknown)
            )
    table = pd.DataFrame(
        rows,
        columns=[
            "model",
            "suite",
            "item",
            "correct",
            "predictions_held",
            "predictions",
            "measure",
            "unknown",
        ],
    )
    return table if by == "item" else _by_suite(table)


def _by_suite(items: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            model,
            name,
            len(own),
            own["correct"].mean(),
            *proportion_interval(own["correct"].sum(), len(own)),
            measure,
            own["unknown"].sum(),
        )
        for (model, name, measure), own in items.groupby(["model", "suite", "measure"], sort=False)
    ]
    return pd.DataFrame(
        rows,
        columns=[
            "model",
            "suite",
            "n",
            "accuracy",
            "accuracy_low",
            "accuracy_high",
            "measure",
            "n_unknown",
        ],
    )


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
