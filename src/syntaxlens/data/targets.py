"""Which region each word of each sentence counts in: its column, or its distance from a target."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import compress, islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, limits, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.options import Target
from syntaxlens.data.sentence import Span
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.language.normalising import bare_word

WHOLE = "the whole sentence"
_SENTENCES_TO_CHOOSE_FROM = 500


class Regions(NamedTuple):
    names: list[str]
    of_words: list[Array]
    """For each sentence, each word's place in `names`, or −1 if it lies in no region."""
    aligned_on_target: bool


def assign_regions(stimuli: Stimuli, target: Target, *, may_differ: bool = False) -> Regions:
    """With `may_differ`, conditions can have different target words without a warning."""
    table = stimuli.table
    columns = [table.column("--target", name) for name in as_list(target.target)]
    if not columns:
        if target.spillover:
            raise SyntaxLensError(
                "--spillover counts words after the critical one. Name its column with --target."
            )
        by_column = [np.array(sentence.word_regions) for sentence in stimuli.sentences]
        return Regions(stimuli.region_names, by_column, False)
    if len(columns) != 1 and (
        len(columns) != len(table.columns("text")) or len(stimuli.region_names) > 1
    ):
        raise SyntaxLensError("Give --target once, or once for each --wide column.")
    given = {}
    for slot, column in enumerate(columns):
        rows = [entry.row for entry in stimuli.entries if entry.slot % len(columns) == slot]
        given[slot] = table.numbers(column, rows, required=True).to_dict()
    of_words = []
    for entry in stimuli.entries:
        slot = entry.slot % len(columns)
        critical = given[slot][entry.row]
        positions = np.cumsum(entry.sentence.counted) - 1 + target.target_base
        if critical not in positions:
            raise SyntaxLensError(
                f"{table.place(entry.row)}: {table.name(columns[slot])!r} is {critical:g}, but "
                f"the sentence has {counted(sum(entry.sentence.counted), 'word')}. Give a "
                f"position, counting from {target.target_base}, or change --target-base."
            )
        offsets = positions - int(critical)
        of_words.append(np.where((offsets >= 0) & (offsets <= target.spillover), offsets, -1))
    if not (target.targets_differ or stimuli.is_draft):  # `check` reports each such item itself
        _require_lined_up(stimuli, of_words)
    _show_aligned_words(stimuli, of_words, may_differ or target.targets_differ)
    if short := sum(regions.max() < target.spillover for regions in of_words):
        note(
            f"The spillover runs past the end of {counted(short, 'sentence')}; those regions are "
            "left out."
        )
    return Regions(target_regions(target.spillover), of_words, True)


def target_regions(spillover: int) -> list[str]:
    return ["target", *(f"target+{offset}" for offset in range(1, spillover + 1))]


def words_in(stimuli: Stimuli, regions: Regions, region: int) -> list[list[str]]:
    both = zip(stimuli.sentences, regions.of_words, strict=True)
    return [list(compress(sentence.words, places == region)) for sentence, places in both]


def words_by_place(stimuli: Stimuli, regions: Regions) -> dict[str, list[list[str]]]:
    """Each sentence's words: all of them, and then those of each region if it has any."""
    places = {WHOLE: [sentence.words for sentence in stimuli.sentences]}
    if regions.aligned_on_target or len(regions.names) > 1:
        for at, name in enumerate(regions.names):
            places[f"region {name}"] = words_in(stimuli, regions, at)
    return places


def with_words_before(stimuli: Stimuli, regions: Regions, count: int) -> Regions:
    """With `target-1` and so on in front, if the regions are aligned on a target."""
    if not regions.aligned_on_target:
        return regions
    names = [*(f"target-{back}" for back in range(count, 0, -1)), *regions.names]
    of_words = []
    for sentence, places in zip(stimuli.sentences, regions.of_words, strict=True):
        positions = np.cumsum(sentence.counted)
        shifted = positions - positions[np.argmax(places == 0)] + count
        of_words.append(np.where((shifted >= 0) & (shifted < len(names)), shifted, -1))
    return Regions(names, of_words, True)


class Marked(NamedTuple):
    """One version of an item."""

    label: str
    words: tuple[str, ...]
    target: int
    """Its place among the words."""
    place: str


def require_lined_up(item: str, versions: Sequence[Marked]) -> None:
    """Refuse an item in which one version's target is a word that another has elsewhere.

    Targets that take each other's place, as `is` and `are` do, differ on purpose.
    """
    firsts = {version.label: version for version in reversed(versions)}
    for ours, theirs in product(versions, firsts.values()):
        if ours.label != theirs.label and (at := _place_in_other(ours, theirs)) is not None:
            side = "later" if at > theirs.target else "earlier"
            raise SyntaxLensError(
                f"{theirs.place}: the targets of item {item} do not line up. In {ours.label!r} it "
                f"is {ours.words[ours.target]!r}, but in {theirs.label!r} it is "
                f"{theirs.words[theirs.target]!r}, and {theirs.words[at]!r} stands "
                f"{counted(abs(at - theirs.target), 'word')} {side}. Correct "
                "the position or --target-base, and with --wide give --target once for each "
                "column. If you mean to compare those two words, pass --targets-differ."
            )


def _place_in_other(ours: Marked, theirs: Marked) -> int | None:
    """Where the other version has our target, if that is not where its own target is."""
    first, second = (list(map(bare_word, version.words)) for version in (ours, theirs))
    if first[ours.target] == second[theirs.target] or first[ours.target] not in second:
        return None
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    in_place = sum(map(str.__eq__, first, second))
    are_swapped = ours.target == theirs.target and len(first) == len(second) and in_place >= shared
    if are_swapped or 2 * shared < min(len(first), len(second)):  # or are no versions at all
        return None
    inside = (block for block in blocks if 0 <= ours.target - block.a < block.size)
    return next((ours.target - block.a + block.b for block in inside), None)


def _require_lined_up(stimuli: Stimuli, of_words: list[Array]) -> None:
    items: dict[str, dict[tuple[str, str, int], Marked]] = {}
    for at, (entry, label) in enumerate(zip(stimuli.entries, stimuli.labels, strict=True)):
        if entry.group is not None:
            target = int(np.argmax(of_words[at] == 0))
            version = Marked(label, tuple(entry.sentence.words), target, stimuli.place(at))
            items.setdefault(entry.group, {}).setdefault(
                (label, entry.sentence.text, target), version
            )
    for item, versions in items.items():
        require_lined_up(item, list(versions.values()))


def _show_aligned_words(stimuli: Stimuli, of_words: list[Array], may_differ: bool) -> None:
    """A position that is off by one gives no other sign."""
    items: dict[str | None, list[tuple[str, str]]] = {}
    for entry, label, regions in zip(stimuli.entries, stimuli.labels, of_words, strict=True):
        word = "".join(compress(entry.sentence.words, regions == 0))
        items.setdefault(entry.group, []).append((word, label))

    def shown(name: str | None) -> str:
        varies = len(dict(items[name])) > 1
        named = (
            f"{word!r} ({label})" if label and varies else repr(word) for word, label in items[name]
        )
        return ", ".join(islice(dict.fromkeys(named), 6))

    def differs(name: str) -> bool:
        words, labels = zip(*items[name], strict=True)
        return len(set(map(bare_word, words))) > 1 and len(set(labels)) > 1

    first = [f"item {name}: {shown(name)}" if name else shown(name) for name in islice(items, 3)]
    note(f"Target words: {'; '.join([*first, '…'] if len(items) > 3 else first)}")
    unequal = [name for name in items if name and differs(name)]
    if unequal and not may_differ:
        name = unequal[0]
        warn(
            f"The target word differs between the conditions in {len(unequal):,} of "
            f"{counted(len(items), 'item')}. In item {name} it is {shown(name)}. An effect there "
            "includes the difference between those words."
        )


class Stretch(NamedTuple):
    """A region or a word of one sentence."""

    sentence: int
    number: int
    span: Span
    """In the sentence as models see it."""


def stretches(stimuli: Stimuli, of_words: Sequence[Array]) -> list[Stretch]:
    """The words that share a number, for each number from 0 that a sentence has."""
    found = []
    for index, (sentence, numbers) in enumerate(zip(stimuli.sentences, of_words, strict=True)):
        spans: dict[int, Span] = {}
        for number, word in zip(numbers.tolist(), sentence.normalised().word_spans, strict=True):
            spans[number] = Span(spans.get(number, word).start, word.stop)
        found += [Stretch(index, number, span) for number, span in spans.items() if number >= 0]
        if len(found) > limits.SPANS:
            raise SyntaxLensError(
                f"{stimuli.place(index)}: the limit of {limits.SPANS:,} regions or words is passed "
                "here. Split the file."
            )
    return found


def example_words(words: pd.DataFrame) -> dict[str, str]:
    """What one item has in each region, for the axis of a figure. Two versions stand together.

    `words` has each `word` with its `position`, `region`, `condition`, and its item as `group`.
    """
    words = words.drop_duplicates(["group", "condition", "position"])
    item = words.groupby("group", observed=True, sort=False)["condition"].nunique().idxmax()
    own = words[words["group"] == item].sort_values("position", kind="stable").astype(str)
    phrases = own.groupby(["region", "condition"], sort=False)["word"].agg(" ".join)
    shown = {region: " / ".join(both.unique()[:2]) for region, both in phrases.groupby(level=0)}
    return shown | ({"target": f"[{shown['target']}]"} if "target" in shown else {})


def example_of(
    stimuli: Stimuli, regions: Regions, conditions: Collection[str] = ()
) -> dict[str, str]:
    """The same for stimuli. It is empty if they have no regions."""
    if len(regions.names) < 2 and not regions.aligned_on_target:
        return {}
    chosen = (
        at for at, label in enumerate(stimuli.labels) if label in conditions or not conditions
    )
    rows = [
        (stimuli.groups[at], stimuli.labels[at], position, word, regions.names[place])
        for at in islice(chosen, _SENTENCES_TO_CHOOSE_FROM)
        for position, (word, place) in enumerate(
            zip(stimuli.sentences[at].words, regions.of_words[at], strict=True)
        )
        if place >= 0
    ]
    return example_words(
        pd.DataFrame(rows, None, ["group", "condition", "position", "word", "region"])
    )
