"""Pairs of contexts with aligned regions, for interventions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, counted, excerpt, limits, listing, note
from syntaxlens.data.conditions import CROSS, spelled_as
from syntaxlens.data.formulas import parse_formula
from syntaxlens.data.options import Target
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.data.stimuli import Stimuli, distinct_names
from syntaxlens.data.suites import Suite
from syntaxlens.data.targets import assign_regions, stretches, with_words_before

FEWEST_ITEMS = 5


class Version(NamedTuple):
    context: str
    regions: tuple[Span | None, ...]
    """None where a region is empty."""
    continuation: str
    """With the space before it, if there is one."""


class Pair(NamedTuple):
    item: str
    place: str
    versions: tuple[Version, Version]

    @property
    def contexts(self) -> tuple[str, ...]:
        return tuple(version.context for version in self.versions)


@dataclass(frozen=True)
class PairedTask:
    name: str
    conditions: tuple[str, str]
    regions: list[str]
    pairs: list[Pair]
    training: int = 0
    """How many of the pairs, from the first, only serve to find directions. 0 means folds."""
    first_token_only: bool = False

    @property
    def is_shared(self) -> bool:
        """Whether both versions have the same continuation."""
        first, second = self.pairs[0].versions
        return first.continuation == second.continuation

    @property
    def example(self) -> dict[str, str]:
        """Each region's words, in the item that has the most regions in both versions."""
        pair = max(
            self.pairs,
            key=lambda each: sum(
                map(all, zip(*(own.regions for own in each.versions), strict=True))
            ),
        )
        words = {
            name: [
                own.context[slice(*span)].strip()
                for own in pair.versions
                if (span := own.regions[at])
            ]
            for at, name in enumerate(self.regions)
        }
        return {name: " / ".join(dict.fromkeys(both)) for name, both in words.items() if both}

    @property
    def tested(self) -> list[Pair]:
        return self.pairs[self.training :]


def checked(task: PairedTask, source: str) -> PairedTask:
    """Refuse what cannot be analysed, and leave out regions that too few items have."""
    limits.require_within(limits.ITEMS_TO_EDIT, source, len(task.tested), "items", "Use fewer.")
    remedy = "Join words into regions with --text columns."
    limits.require_within(limits.REGIONS, source, len(task.regions), "regions", remedy)
    for pair in task.pairs:
        first, second = pair.versions
        if not all(version.context and version.continuation for version in pair.versions):
            raise SyntaxLensError(
                f"{pair.place}: item {pair.item} has nothing before its continuation, or no "
                "continuation. Fill it in, or remove the item."
            )
        if first.context == second.context:
            raise SyntaxLensError(
                f"{pair.place}: both versions of item {pair.item} begin {excerpt(first.context)}, "
                "so there is nothing to swap. Choose conditions that differ earlier."
            )
        if (first.continuation == second.continuation) != task.is_shared:
            model = task.pairs[0]
            raise SyntaxLensError(
                f"{pair.place}: the regions do not line up. Item {pair.item} continues with "
                f"{_continuations(pair)}, but item {model.item} with {_continuations(model)}. The "
                "two versions must share their continuation in every item, or in none."
            )
    count = len({pair.contexts for pair in task.tested})
    if count < FEWEST_ITEMS:
        raise SyntaxLensError(
            f"{source} has {counted(count, 'distinct item')} to test. Directions are found on "
            f"some items and tested on others, which takes {FEWEST_ITEMS} at the least. Add items."
        )
    versions = (pair.versions for pair in task.tested)
    present = [list(map(all, zip(a.regions, b.regions, strict=True))) for a, b in versions]
    kept = np.flatnonzero(np.sum(present, axis=0) >= FEWEST_ITEMS).tolist()
    if not kept:
        raise SyntaxLensError(
            f"{source}: the regions do not line up. None is filled in both versions of "
            f"{FEWEST_ITEMS} items. Put the words that correspond into the same column."
        )
    if dropped := [name for at, name in enumerate(task.regions) if at not in kept]:
        note(
            f"{task.name}: there is no site in {listing(dropped)}, which too few items have in "
            "both versions."
        )

    def narrowed(version: Version) -> Version:
        return version._replace(regions=tuple(version.regions[at] for at in kept))

    pairs = [Pair(item, place, (narrowed(a), narrowed(b))) for item, place, (a, b) in task.pairs]
    return replace(task, regions=distinct_names(task.regions[at] for at in kept), pairs=pairs)


def _continuations(pair: Pair) -> str:
    return " and ".join(repr(version.continuation.strip()) for version in pair.versions)


def _version(text: str, spans: Sequence[Span | None], count: int) -> Version:
    """The first `count` spans are regions, and the others together are the continuation."""
    last = list(filter(None, spans[count:])) or [Span(len(text), len(text))]
    context = text[: last[0].start].rstrip()
    return Version(context, tuple(spans[:count]), text[len(context) : last[-1].stop])


def _two_conditions(source: str, conditions: Sequence[str]) -> tuple[str, str]:
    if len(conditions) != 2:
        raise SyntaxLensError(
            f"{source} has {counted(len(conditions), 'condition')} ({listing(conditions)}), and an "
            "intervention takes two. Name them with --conditions, as in A,B."
        )
    return conditions[0], conditions[1]


def _pair(item: str, place: str, conditions: tuple[str, str], versions: dict[str, Version]) -> Pair:
    if missing := [name for name in conditions if name not in versions]:
        raise SyntaxLensError(
            f"{place}: item {item} has no partner in {missing[0]!r}. Add it, or remove the item."
        )
    return Pair(item, place, (versions[conditions[0]], versions[conditions[1]]))


def task_from_sheet(stimuli: Stimuli, target: Target) -> PairedTask:
    """Pair each item's two rows. The continuation is the target, or else the last region."""
    source = stimuli.table.source
    regions = assign_regions(stimuli, target, may_differ=True)
    conditions = _two_conditions(source, list(map(CROSS.join, stimuli.conditions)))
    if stimuli.entries[0].group is None:
        raise SyntaxLensError(
            f"{source} has no item column to pair its rows by. Name it with --group."
        )
    count = len(regions.names) - 1
    if regions.aligned_on_target:
        aligned = zip(stimuli.sentences, regions.of_words, strict=True)
        count = max(sum(text.counted[: np.argmax(places == 0)]) for text, places in aligned)
        regions = with_words_before(stimuli, regions, count)
    elif not count:
        raise SyntaxLensError(
            f"{source}: which words are the continuation? Give --text for each region, the last "
            "being the continuation, or name the column with its position as --target."
        )
    spans: list[list[Span | None]] = [[None] * (count + 1) for _ in stimuli.entries]
    for index, number, span in stretches(stimuli, [np.minimum(n, count) for n in regions.of_words]):
        spans[index][number] = span
    items: dict[str, tuple[str, dict[str, Version]]] = {}
    for index, (item, label) in enumerate(zip(stimuli.groups, stimuli.labels, strict=True)):
        _, versions = items.setdefault(item, (stimuli.place(index), {}))
        if label in versions:
            raise SyntaxLensError(
                f"{stimuli.place(index)}: item {item} has {label!r} a second time, so its partner "
                "is unclear. Keep one row for each item and condition, or name another --group."
            )
        versions[label] = _version(stimuli.texts[index], spans[index], count)
    pairs = [_pair(item, place, conditions, versions) for item, (place, versions) in items.items()]
    task = PairedTask(" / ".join(conditions), conditions, regions.names[:count], pairs)
    return checked(task, source)


def task_from_suite(suite: Suite, wanted: list[str], target: list[str], join: str) -> PairedTask:
    """The continuation is the region that `target` gives, or else the ones that are predicted."""
    source = str(suite.path)
    known = list(suite.items[0].conditions)
    if unknown := [name for name in wanted if len(spelled_as(name, known)) != 1]:
        raise SyntaxLensError(
            f"{source} has no condition {listing(unknown)}. Give --conditions two of "
            f"{listing(known)}."
        )
    conditions = _two_conditions(source, [spelled_as(name, known)[0] for name in wanted] or known)
    scored = _continuation_regions(suite, conditions, target)
    every = {n for item in suite.items for regions in item.conditions.values() for n in regions}
    before = sorted(number for number in every if number < scored[0])

    def version(regions: dict[int, str]) -> Version:
        written = (regions.get(number, "") for number in [*before, *scored])
        text = Sentence.of(*written, join=join).normalised()
        spans = [span if text[span] else None for span in text.regions]
        return _version(text.text, spans, len(before))

    pairs = []
    for item in suite.items:
        versions = {
            name: version(item.conditions[name]) for name in item.conditions.keys() & conditions
        }
        pairs.append(_pair(item.name, source, conditions, versions))
    names = [suite.region_names.get(str(number)) or f"region {number}" for number in before]
    return checked(PairedTask(suite.name, conditions, names, pairs), source)


def _continuation_regions(suite: Suite, conditions: Sequence[str], target: list[str]) -> range:
    """From the first to the last that `target` names, or else that the predictions do."""
    if target:
        numbers = [int(typed) if typed.isdecimal() else -1 for typed in target]
    else:
        numbers = [
            -1 if region.number is None else region.number
            for text in suite.formulas
            for region in parse_formula(text, str(suite.path)).regions
            if spelled_as(region.condition, conditions)
        ]
    if not numbers or -1 in numbers:
        raise SyntaxLensError(
            f"{suite.path}: which region is the continuation? Give its number, as in --target 5."
        )
    first, last = min(numbers), max(numbers)
    if last - first > limits.REGIONS:
        raise SyntaxLensError(f"{suite.path} has no region {last}. Give --target one that it has.")
    shown = f"region {first}" if first == last else f"regions {first} to {last}"
    advice = "" if target else " --target chooses another."
    note(f"{suite.name}: the continuation is {shown}.{advice}")
    return range(first, last + 1)
