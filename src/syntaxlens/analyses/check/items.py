"""The items of a draft: the versions that they lack or repeat, and those that differ oddly."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain, combinations, pairwise
from statistics import mode
from typing import NamedTuple

from syntaxlens.core import counted, excerpt, in_words, listing
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.statistics.contrasts import contrasts_of

_FEWEST_ITEMS, _ITEMS_TO_PAIR_BY = 4, 40
_USUAL, _RARE = 0.75, 0.1
Pair = tuple[str, str]
"""A baseline, and the condition that is set beside it."""


class Finding(NamedTuple):
    kind: str
    message: str
    sentence: int | None = None
    """None if it concerns the whole sheet."""


class _Difference(NamedTuple):
    """How two versions of an item differ."""

    words: tuple[tuple[str, ...], ...]
    """What only the first has, and what only the second has."""
    sizes: tuple[int, ...]
    edits: list[tuple[list[str], list[str]]]
    regions: list[bool]
    gains: dict[Hashable, int]
    """Each trait that the second has more of (1), or less of (−1)."""

    def __str__(self) -> str:
        parts = []
        for before, after in self.edits[:4]:
            old, new = excerpt(" ".join(before), 40), excerpt(" ".join(after), 40)
            if before and after:
                parts.append(f"changes {old} to {new}")
            else:
                parts.append(f"drops {old}" if before else f"adds {new}")
        return in_words([*parts, "more"] if len(self.edits) > 4 else parts) or "changes nothing"


class Items:
    """The sentences of each item, by condition. Sentences are known by their index."""

    def __init__(self, stimuli: Stimuli, *, are_compared: bool = True) -> None:
        self.stimuli = stimuli
        items: dict[str, dict[str, list[int]]] = {}
        for at, entry in enumerate(stimuli.entries):
            if are_compared and entry.group and entry.levels and all(entry.levels):
                items.setdefault(entry.group, {}).setdefault(stimuli.labels[at], []).append(at)
        self.versions = list(items.values())
        self.sentences = [list(chain(*versions.values())) for versions in self.versions]

    def missing(self) -> Iterator[Finding]:
        """Fillers and families have conditions of their own, so items are held to the like."""
        patterns = Counter(map(frozenset, self.versions))
        for versions, sentences in zip(self.versions, self.sentences, strict=True):
            has = frozenset(versions)
            fuller = (pattern for pattern in patterns if pattern > has)
            usual = max(fuller, key=patterns.__getitem__, default=has)
            if usual != has and patterns[usual] >= patterns[has]:
                others = counted(patterns[usual], "other item")
                said = f"This item lacks {listing(sorted(usual - has))}, unlike {others}."
                yield Finding("missing", said, min(sentences))
        totals = Counter(label for versions in self.versions for label in versions)
        for versions in self.versions:
            for label, found in versions.items():
                if totals[label] == 1 and max(totals.values()) > 3 and len(versions) > 1:
                    said = f"No other item has the condition {label!r}. Is it misspelt?"
                    yield Finding("missing", said, found[0])

    def duplicates(self) -> Iterator[Finding]:
        """A condition twice in an item, where most items have it once, and any sentence twice."""
        labels, rows = self.stimuli.labels, self.stimuli.row_numbers
        cells = [cell for versions in self.versions for cell in versions.items()]
        totals = Counter(label for label, _ in cells)
        once = Counter(label for label, found in cells if len(found) == 1)
        for label, found in cells:
            if len(found) > 1 and 2 * once[label] >= totals[label]:
                said = f"This item has {label!r} {len(found)} times, first in row {rows[found[0]]}."
                yield Finding("duplicate", said, found[1])
        first: dict[str, int] = {}
        for at, text in enumerate(self.stimuli.texts):
            earlier = first.setdefault(text.casefold(), at)
            if text and earlier != at:
                label = f", as {labels[earlier]!r}" if labels[earlier] else ""
                said = f"{excerpt(text)} is also in row {rows[earlier]}{label}."
                yield Finding("duplicate", said, at)

    @cached_property
    def pairs(self) -> dict[Pair, list[tuple[int, int]]]:
        """The planned pairs, or else each condition with its nearest; and the items with both."""
        order = {label: at for at, label in enumerate(dict.fromkeys(self.stimuli.labels))}
        paired: dict[Pair, list[tuple[int, int]]] = {}
        for versions in self.versions:
            for first, second in combinations(sorted(versions, key=order.__getitem__), 2):
                both = versions[first][0], versions[second][0]
                paired.setdefault((first, second), []).append(both)

        def distance(pair: Pair) -> tuple[bool, bool, float]:
            sample = paired[pair][:_ITEMS_TO_PAIR_BY]
            sizes = [sum(map(len, self._unshared(*both))) for both in sample]
            is_irregular = max(Counter(sizes).values()) / len(sizes) < _USUAL
            return len(sample) < _FEWEST_ITEMS, is_irregular, sum(sizes) / len(sizes)

        every = (
            contrasts_of(self.stimuli.plan, dict.fromkeys(order, frozenset()))
            if self.stimuli.planned
            else []
        )
        if planned := [each.pair for each in every if each.is_planned and len(each.weights) == 2]:
            turned = {pair[::-1]: [both[::-1] for both in own] for pair, own in paired.items()}
            return {
                pair: (turned | paired)[pair]
                for pair in planned
                if len((turned | paired).get(pair, ())) > 1
            }
        ranked = sorted((pair for pair in paired if len(paired[pair]) > 1), key=distance)
        nearest = (next((pair for pair in ranked if label in pair), None) for label in order)
        return {pair: paired[pair] for pair in nearest if pair}

    def strays(self) -> Iterator[Finding]:
        """Items whose two versions differ in a rare way, where nearly all the others agree."""
        reported: set[int] = set()
        for (baseline, condition), paired in self.pairs.items():
            if len(paired) < _FEWEST_ITEMS:
                continue
            found = [self._difference(*both) for both in paired]
            words, sizes, edits, regions, _ = zip(*found, strict=True)
            places = list(map(len, edits))
            odd = _exceptions(words) | _exceptions(sizes)
            odd |= {at for at in _exceptions(places) if places[at] > mode(places)}
            for differs in zip(*regions, strict=True):
                odd |= {at for at in _exceptions(differs) if differs[at]}
            shapes, wordings = Counter(zip(sizes, places, strict=True)), Counter(words)
            backwards = _backwards([each.gains for each in found])
            typical = max(
                (each for at, each in enumerate(found) if at not in backwards),
                key=lambda each: (shapes[each.sizes, len(each.edits)], wordings[each.words]),
            )
            for at in sorted(odd | backwards):
                if edits[at] and reported.isdisjoint(paired[at]):
                    reported.update(paired[at])
                    said = f"From {baseline!r} to {condition!r}, this item {found[at]}."
                    said += f" A typical item {typical}."
                    if at in backwards:
                        said += " That is the opposite direction. Are its labels swapped?"
                    yield Finding("swapped" if at in backwards else "stray", said, paired[at][1])

    @cached_property
    def _tokens(self) -> list[list[str]]:
        split = Tokenizer()
        return [split(sentence.normalised().segmented) for sentence in self.stimuli.sentences]

    def _unshared(self, first: int, second: int) -> tuple[tuple[str, ...], ...]:
        before, after = Counter(self._tokens[first]), Counter(self._tokens[second])
        return tuple(tuple(sorted(only.elements())) for only in (before - after, after - before))

    def _difference(self, first: int, second: int) -> _Difference:
        before, after = self._tokens[first], self._tokens[second]
        steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        edits = [(before[a:b], after[c:d]) for step, a, b, c, d in steps if step != "equal"]
        sentences = (self.stimuli.sentences[at].normalised() for at in (first, second))
        texts = ([text[span].casefold() for span in text.regions] for text in sentences)
        regions = [old != new for old, new in zip(*texts, strict=True)]
        words = self._unshared(first, second)
        gains = _traits(after, before)
        gains.subtract(_traits(before, after))
        signs = {trait: 1 if gain > 0 else -1 for trait, gain in gains.items() if gain}
        return _Difference(words, tuple(map(len, words)), edits, regions, signs)


def _traits(tokens: list[str], other: list[str]) -> Counter[Hashable]:
    """What a manipulation may add to one version in every item, whatever the item's own words."""
    traits: Counter[Hashable] = Counter([*tokens, *pairwise(["", *tokens, ""])])
    traits["length",] = len(tokens)
    for token in tokens:
        traits.update(("ending", token[-size:]) for size in (1, 2, 3) if len(token) > size)
        traits["beginning", token[:2]] += len(token) > 2
    stems = set(other) - set(tokens)
    traits["affix",] = sum(stem in word for word in set(tokens) - set(other) for stem in stems)
    return traits


def _backwards(gains: Sequence[dict[Hashable, int]]) -> set[int]:
    """The items that go against more of the usual changes than they go with."""
    counts = Counter(change for changes in gains for change in changes.items())
    usual = {
        (trait, sign)
        for (trait, sign), count in counts.items()
        if count >= max(len(gains) / 2, 3) and counts[trait, -sign] <= max(1, _RARE * count)
    }
    votes = (
        sum(((trait, sign) in usual) - ((trait, -sign) in usual) for trait, sign in changes.items())
        for changes in gains
    )
    return {at for at, vote in enumerate(votes) if vote < 0}


def _exceptions(values: Sequence[Hashable]) -> set[int]:
    """Where a value is rare, if most have one and the same."""
    counts = Counter(values)
    usual, most = counts.most_common(1)[0]
    if most < _USUAL * len(values):
        return set()
    rare = max(2, _RARE * len(values))
    return {at for at, value in enumerate(values) if value != usual and counts[value] <= rare}
