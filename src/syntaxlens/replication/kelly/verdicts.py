"""The claims of Kelly et al., each with the rule that decides it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import pandas as pd

import syntaxlens as sl
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.replication.claims import Claim, above, by_intervals
from syntaxlens.replication.kelly import published
from syntaxlens.statistics.intervals import proportion_interval

Key = tuple[str, str]
Match = tuple[Key, Key, str]
"""A claimed winner, its rival, and the condition."""
_LEVELS = {"BEAGLE": "level1:", "HHM": "level2:"}
_LEXICONS = ("Random", "GloVe", "BEAGLE", "HHM")
_PAIRED = (
    "Holds if each paired 95% interval of the {} difference is above 0; fails if any is below."
)


@dataclass(frozen=True)
class Comparisons:
    datives: "sl.Comparison"
    voice: "sl.Comparison"

    def _of(self, condition: str) -> "sl.Comparison":
        return self.voice if condition in ("active", "passive") else self.datives

    def value(self, key: Key, condition: str, column: str) -> float:
        return (
            self._of(condition)
            .table.set_index(["model", "variant", "condition"])
            .loc[(*_ours(key), condition), column]
        )

    def beats(self, measure: str, claim: str, printed: str, matches: Sequence[Match]) -> Claim:
        """A claim that each winner is ahead of its rival. `measured` shows the closest match."""
        name, frames = "d′" if measure == "dprime" else measure, []
        for winner, rival, condition in (match for match in matches if match[0] != match[1]):
            gap = self._of(condition).difference(_ours(winner), _ours(rival))
            label = f"{' '.join(winner)} less {' '.join(rival)}, {condition} {name}:"
            frames.append(gap[gap["condition"] == condition].assign(label=label))
        gaps = pd.concat(frames, ignore_index=True)
        below = gaps[gaps[f"{measure}_high"] < 0]
        weakest = (below if len(below) else gaps).sort_values(measure, kind="stable").head(1)
        measured = by_intervals(weakest, weakest["label"], measure)[0]
        if len(gaps) > 1:
            ahead = (gaps[f"{measure}_low"] > 0).sum()
            measured = f"Clearly ahead in {ahead} of {len(gaps)}. Weakest: {measured}"
        held = by_intervals(gaps, gaps["label"], measure)[1]
        return Claim(claim, printed, measured, held, _PAIRED.format(name))


def _ours(key: Key) -> Key:
    return ("HHM", _LEVELS[key[0]] + key[1]) if key[0] in _LEVELS else key


def claims(found: Comparisons) -> Iterator[Claim]:
    classified = list(published.ACCURACY)
    for conditions, printed in (
        (("PO", "DO"), "81-100% correct"),
        (("passive",), "69-87% correct"),
    ):
        bounds = [
            [
                found.value(key, condition, name)
                for name in ("accuracy", "accuracy_low", "accuracy_high")
            ]
            for key, condition in product(classified, conditions)
        ]
        yield Claim(
            f"{'Datives' if 'PO' in conditions else 'Voice'} can be classified from every "
            "embedding in Table 3",
            printed,
            f"Balanced accuracy {min(bounds)[0]:.2f} to {max(bounds)[0]:.2f}",
            above(((low, high) for _, low, high in bounds), 0.5),
            "Holds if each 95% interval is above 0.5; fails if any is below.",
        )
    yield from _about_dprime(found)
    yield from _about_accuracy(found, classified)
    yield _about_to(found)


def _against(winner: Key, rivals: Iterable[Key], *conditions: str) -> list[Match]:
    return [(winner, rival, condition) for rival, condition in product(rivals, conditions)]


def _leading(method: str, lexicons: Sequence[str], condition: str) -> list[Match]:
    pairs = product(lexicons, COMPOSITIONS)
    return [((name, method), (name, other), condition) for name, other in pairs]


def _about_dprime(found: Comparisons) -> Iterator[Claim]:
    layers = [("BERT", f"layer{layer}") for layer in range(1, 13)]
    everything, both = [*product(_LEXICONS, COMPOSITIONS), *layers], ("PO", "DO")
    sum_first = [match for c in both for match in _leading("sum", ("Random", *_LEVELS), c)]
    convolved = {name: (name, "convolution") for name in _LEXICONS}
    beats = partial(found.beats, "dprime")
    yield beats("BERT's layer 4 separates PO best", "d′ 0.86", _against(layers[3], layers, "PO"))
    yield beats("BERT's layer 7 separates DO best", "d′ 0.37", _against(layers[6], layers, "DO"))
    claim = "Relative position separates PO best, for every lexicon"
    yield beats(claim, "d′ 0.85 to 1.10", _leading("relative", _LEXICONS, "PO"))
    claim = "Absolute position separates DO best, for random and GloVe vectors"
    yield beats(claim, "d′ 0.31 and 0.19", _leading("absolute", _LEXICONS[:2], "DO"))
    claim = "The sum is the worst composition (GloVe aside)"
    yield beats(claim, "d′ −0.18 to 0.48", [(rival, summed, c) for summed, rival, c in sum_first])
    claim = "HHM with convolution separates DO best of all"
    yield beats(claim, "d′ 0.39", _against(convolved["HHM"], everything, "DO"))
    claim, beagle = "BEAGLE with relative position separates PO best of all", ("BEAGLE", "relative")
    yield beats(claim, "d′ 1.10", _against(beagle, everything, "PO"))
    claim = "With relative position, BEAGLE beats random vectors"
    matches = _against(beagle, [("Random", "relative")], *both)
    yield beats(claim, "d′ 1.10 > 1.03; 0.37 > 0.25", matches)
    claim = "Convolution does better with holographic than with random vectors"
    matches = [(convolved[name], convolved["Random"], c) for name, c in product(_LEVELS, both)]
    yield beats(claim, "PO d′ 0.78, 0.79 > 0.53; DO 0.30, 0.39 > 0.08", matches)
    claim = "For GloVe, convolution separates PO worse than the sum"
    yield beats(claim, "d′ 0.41 < 0.69", [(("GloVe", "sum"), convolved["GloVe"], "PO")])


def _about_accuracy(found: Comparisons, classified: list[Key]) -> Iterator[Claim]:
    random, glove, absolute, beagle, hhm, bert = classified
    beats, ends = partial(found.beats, "accuracy"), [("BERT", "layer1"), ("BERT", "layer12")]
    yield beats("BERT classifies DO best", "96%", _against(bert, classified, "DO"))
    yield beats("BERT classifies voice best", "85% and 87%", _against(bert, classified, "passive"))
    claim = "BERT's middle classifies better than its first and last layers"
    yield beats(claim, "Stated, without figures", _against(bert, ends, "DO", "passive"))
    yield beats("Random vectors classify PO best", "100%", _against(random, classified, "PO"))
    matches = [(other, random, "DO") for other in classified]
    yield beats("Random vectors classify DO worst", "81%", matches)
    claim = "GloVe classifies voice better than BEAGLE and HHM"
    yield beats(claim, "83% and 78%", _against(glove, [beagle, hhm], "passive"))
    claim = "For GloVe, relative position classifies voice better than absolute"
    yield beats(claim, "83% > 79% on actives", [(glove, absolute, "passive")])


def _about_to(found: Comparisons) -> Claim:
    sentences = found.datives.sentences
    has_to = sentences["sentence"].map(lambda sentence: "to" in Tokenizer()(sentence))
    po, do = (has_to[sentences["condition"] == condition] for condition in ("PO", "DO"))
    return Claim(
        "The word “to” nearly settles PO against DO",
        "In 100% of PO and 6% of DO",
        f"In {po.mean():.0%} of PO and {do.mean():.0%} of DO",
        above(
            [proportion_interval(po.sum(), len(po)), proportion_interval((~do).sum(), len(do))],
            0.85,
        ),
        "Holds if the 95% intervals put it in over 85% of PO and under 15% of DO; fails if "
        "either excludes that.",
    )
