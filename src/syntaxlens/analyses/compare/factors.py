"""From labelled stimuli to the tasks that `compare` measures. Bad designs stop here."""

from collections.abc import Collection, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from syntaxlens.analyses.compare.spec import Compare
from syntaxlens.core import SyntaxLensError, counted, limits, listing, note
from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import CROSS, spelled_as
from syntaxlens.data.sentence import no_word_breaks
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.language.normalising import lacks_word_breaks
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.statistics.design import Design, assign_folds, codes, crossed
from syntaxlens.statistics.options import Statistics
from syntaxlens.statistics.separability import Task

FOLDS = 5


@dataclass(frozen=True)
class Factor:
    """A label column, or the crossing of all of them."""

    name: str
    conditions: list[str]
    task: Task
    planned: Collection[Set[str]] = ()
    """If there are any, only these pairs of conditions are reported."""

    def describe(self) -> dict[str, Any]:
        """The design, for the record of a run."""
        design, splits = self.task.evaluated, self.task.splits
        people = design.participants
        return {
            "groups": len(design.group_counts),
            "folds": int(self.task.folds.max()) + 1,
            "participants": None if people is None else int(people.max()) + 1,
            "block_sizes": np.bincount(splits.blocks).tolist(),
            "copies_left_out": splits.left_out,
            "smallest_p": self.task.smallest_p if self.task.permutes else None,
        }


def baseline_tokens(stimuli: Stimuli) -> list[list[str]]:
    """Each sentence's words, or ideographs. No baseline can be built from whole clauses."""
    tokens = [Tokenizer()(sentence.segmented) for sentence in stimuli.sentences]
    unbroken = [at for at, words in enumerate(tokens) if lacks_word_breaks(words)]
    if len(unbroken) > 0.2 * len(tokens):  # a few may be single long words
        raise no_word_breaks(stimuli.place(unbroken[0]), stimuli.texts[unbroken[0]])
    return tokens


def in_canonical_order(stimuli: Stimuli, participant: str | None) -> tuple[Stimuli, list[int]]:
    """Sort by content, so that folds and permutations do not depend on row order or group names.

    Also gives where each entry stood before.
    """
    keys = list(zip(stimuli.texts, map(str.casefold, stimuli.labels), strict=True))
    first: dict[str, tuple[str, str]] = {}
    for group, key in zip(stimuli.groups, keys, strict=True):
        first[group] = min(first.get(group, key), key)
    people = stimuli.participants(participant) if participant else [""] * len(keys)
    order = sorted(
        range(len(keys)),
        key=lambda at: (first[stimuli.groups[at]], stimuli.groups[at], keys[at], people[at]),
    )
    return replace(stimuli, entries=[stimuli.entries[at] for at in order]), order


def build_factors(
    stimuli: Stimuli,
    test: Stimuli | None,
    duplicates: Array,
    display_order: list[tuple[str, ...]],
    options: Compare,
) -> list[Factor]:
    """The crossed conditions first and, where there are several label columns, then each alone.

    `duplicates` is equal for sentences with the same tokens. Any test sentences come last in it.
    """
    names = stimuli.factor_names
    views = [list(range(len(names)))] + (
        [[index] for index in range(len(names))] if len(names) > 1 else []
    )
    units = _groupings(stimuli, options.participant)
    test_units = _groupings(test, options.participant) if test else units
    factors: list[Factor] = []
    for view in views:
        prefix = f"{names[view[0]]}=" if len(view) < len(names) else ""
        levels = list(dict.fromkeys(tuple(cell[index] for index in view) for cell in display_order))
        conditions = [prefix + CROSS.join(cell) for cell in levels]
        if prefix and len(levels) == 1:
            note(f"{names[view[0]]!r} has a single level here, so it is not analysed alone.")
            continue
        design = _design(stimuli, view, levels, conditions, units)
        design = replace(design, duplicates=duplicates[: len(stimuli)])
        for single in design.groupings:
            _require_spread(stimuli, design.labels, single.groups, conditions)
        if not factors:
            folds, *second = (_folds(single, options.seed) for single in design.groupings)
        other = _design(test, view, levels, conditions, test_units) if test else None
        if test and other:
            _require_spread(test, other.labels, other.groups, conditions)
            other = replace(other, duplicates=duplicates[len(stimuli) :])
        task = Task(design, folds, other, options.part(Statistics), options.seed, *second)
        _require_training(stimuli, task, conditions)
        pairs = [{prefix + name for name in pair} for pair in stimuli.planned]
        planned = [pair for pair in pairs if pair <= set(conditions)]
        factors.append(
            Factor(CROSS.join(names[index] for index in view), conditions, task, planned)
        )
    return factors


def _groupings(stimuli: Stimuli, participant: str | None) -> tuple[Array, Array | None]:
    groups = codes(stimuli.groups)
    if participant is None:
        return groups, None
    first, second = crossed(groups, codes(stimuli.participants(participant)))
    if second is None:
        wider = "items" if np.array_equal(first, groups) else "participants"
        note(f"Participants and items are not crossed here, so the {wider} alone are the groups.")
    return first, second


def _folds(design: Design, seed: int) -> Array:
    folds = assign_folds(design.labels, design.groups, min(FOLDS, design.groups.max() + 1), seed)
    if folds.max() + 1 < FOLDS:
        note(f"There are too few independent groups for five folds, so {folds.max() + 1} are used.")
    return folds


def _design(
    stimuli: Stimuli,
    view: list[int],
    levels: list[tuple[str, ...]],
    conditions: list[str],
    units: tuple[Array, Array | None],
) -> Design:
    source = stimuli.table.source
    if len(levels) < 2:
        raise SyntaxLensError(
            f"{source} has the single condition {conditions[0]!r}, and there is nothing to tell it "
            "from. Add another, or name the right column with --label."
        )
    if len(levels) > limits.CONDITIONS:
        raise SyntaxLensError(
            f"{source} has {len(levels):,} conditions, and the limit is {limits.CONDITIONS}. Check "
            "that --label names the right column, or keep some with --conditions."
        )
    known = {CROSS.join(cell): index for index, cell in enumerate(levels)}
    labels, others = [], []
    for index, entry in enumerate(stimuli.entries):
        if len(found := spelled_as(CROSS.join(entry.levels[at] for at in view), known)) != 1:
            raise SyntaxLensError(
                f"{stimuli.place(index)}: the condition {stimuli.labels[index]!r} is not among "
                f"those trained on ({listing(conditions)}). Leave it out with --conditions."
            )
        labels.append(known[found[0]])
        others.append(tuple(level for at, level in enumerate(entry.levels) if at not in view))
    return Design(np.array(labels), units[0], codes(others) if others[0] else None, units[1])


def _require_spread(stimuli: Stimuli, labels: Array, units: Array, conditions: list[str]) -> None:
    for index, condition in enumerate(conditions):
        if (count := len(np.unique(units[labels == index]))) < 2:
            raise SyntaxLensError(
                f"{stimuli.table.source}: the condition {condition!r} occurs in "
                f"{counted(count, 'independent group')}, and it takes two to train on one and test "
                "on another. Add items or participants, name another column with --group, or "
                "leave the condition out with --conditions."
            )


def _require_training(stimuli: Stimuli, task: Task, conditions: list[str]) -> None:
    for training in task.splits.training:
        if not (seen := task.design.members[training & task.trainable].any(axis=0)).all():
            raise SyntaxLensError(
                f"{stimuli.table.source}: in one fold, no sentence of "
                f"{conditions[seen.argmin()]!r} is left to train on, once the test groups and "
                "copies of their sentences are set aside. Add items with other sentences, or leave "
                "the condition out with --conditions."
            )
