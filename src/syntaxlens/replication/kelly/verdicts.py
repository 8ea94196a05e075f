"""The claims of Kelly et al., each with the rule that decides it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.replication.claims import (
    FAILS,
    HOLDS,
    NEGLIGIBLE,
    Claim,
    Evidence,
    Lead,
    judged,
    margin_rule,
)
from syntaxlens.replication.kelly import published
from syntaxlens.replication.kelly.pooling import Key, Pooled
from syntaxlens.statistics.intervals import proportion_interval

Match = tuple[Key, Key, str]
"""A claimed winner, its rival, and the condition."""
MARGINS = {"dprime": 0.1, "accuracy": 0.02}
"""The smallest differences that matter: half of a conventionally small effect, and two points."""
_LEXICONS = ("Random", "GloVe", "BEAGLE", "HHM")
_HOLOGRAPHIC = _LEXICONS[2:]
_METHODS = {"sum": "the sum", "absolute": "absolute position", "relative": "relative position"}


def _named(key: Key) -> str:
    model, variant = key
    if variant not in COMPOSITIONS:
        return f"{model}'s {variant.replace('layer', 'layer ')}"
    return f"{model} with {_METHODS.get(variant, variant)}"


def _sentence(outcome: str, match: Match, lead: Lead, measure: str, count: int) -> str:
    winner, rival = _named(match[0]), _named(match[1])
    what = f"in {measure} for {'voice' if match[2] == 'passive' else match[2]}"
    if outcome == FAILS:
        return f"{rival} is ahead of {winner}, by {lead.reversed().shown()} {what}."
    if outcome == HOLDS:
        every = "Both" if count == 2 else f"All {count}"
        every = f"{every} comparisons clearly go the claimed way. In the closest, " * (count > 1)
        return f"{every}{winner} leads {rival} by {lead.shown()} {what}."
    if outcome == NEGLIGIBLE:
        behind = f" If anything it is behind, though not clearly among {count} comparisons."
        said = f"{winner} has no lead that matters over {rival}: it is {lead.shown()} {what}."
        return said + behind if lead.among(count).high >= 0 > lead.high else said
    return f"{winner} cannot be told from {rival}: its lead is {lead.shown()} {what}."


@dataclass(frozen=True)
class Comparisons:
    by_data_set: Mapping[str, Pooled]
    has_the_papers_glove: bool = True

    def _provisional(self, outcome: str, deciding: Iterable[Key], keys: Iterable[Key]) -> bool:
        """A claim that is refuted without GloVe stays so with any GloVe."""
        involved = deciding if outcome in (FAILS, NEGLIGIBLE) else keys
        return not self.has_the_papers_glove and any(model == "GloVe" for model, _ in involved)

    def beats(self, measure: str, claim: str, printed: str, matches: Sequence[Match]) -> Claim:
        """A claim that each winner is ahead of its rival."""
        name, margin, evidence = "d′" if measure == "dprime" else measure, MARGINS[measure], []
        for data, pooled in self.by_data_set.items():
            its = [m for m in matches if m[0] != m[1] and m[2] in pooled.conditions]
            if leads := [pooled.lead(*match, measure) for match in its]:
                outcome, at = judged(leads, margin)
                said = _sentence(outcome, its[at], leads[at], name, len(its))
                keys = [key for match in its for key in match[:2]]
                provisional = self._provisional(outcome, its[at][:2], keys)
                evidence.append(Evidence(data, outcome, said, provisional=provisional))
        rule = margin_rule(f"the paired differences in {name}", f"{margin:g}")
        return Claim(claim, printed, evidence, rule)

    def above_chance(self, what: str, printed: str, *conditions: str) -> Claim:
        evidence, keys = [], list(published.ACCURACY)
        for data, pooled in self.by_data_set.items():
            if conditions[0] in pooled.conditions:
                cells = list(product(keys, conditions))
                found = [pooled.accuracy(*cell) for cell in cells]
                leads = [Lead(a.value - 0.5, a.low - 0.5, a.high - 0.5, a.units) for a in found]
                outcome, at = judged(leads, MARGINS["accuracy"])
                said = (
                    f"Balanced accuracy runs from {min(found).value:.2f} to "
                    f"{max(found).value:.2f}. {_named(cells[at][0])} reaches {found[at].shown()}."
                )
                provisional = self._provisional(outcome, cells[at][:1], keys)
                evidence.append(Evidence(data, outcome, said, provisional=provisional))
        rule = margin_rule("the accuracies less 0.5", f"{MARGINS['accuracy']:g}")
        claim = f"{what} can be classified from every embedding in Table 3"
        return Claim(claim, printed, evidence, rule)


def claims(found: Comparisons) -> Iterator[Claim]:
    yield found.above_chance("Datives", "81-100% correct", "PO", "DO")
    yield found.above_chance("Voice", "69-87% correct", "passive")
    yield from _about_dprime(found)
    yield from _about_accuracy(found, list(published.ACCURACY))
    yield _about_to(found)


def _against(winner: Key, rivals: Iterable[Key], *conditions: str) -> list[Match]:
    return [(winner, rival, condition) for rival, condition in product(rivals, conditions)]


def _leading(method: str, lexicons: Sequence[str], condition: str) -> list[Match]:
    pairs = product(lexicons, COMPOSITIONS)
    return [((name, method), (name, other), condition) for name, other in pairs]


def _about_dprime(found: Comparisons) -> Iterator[Claim]:
    layers = [("BERT", f"layer{layer}") for layer in range(1, 13)]
    everything, both = [*product(_LEXICONS, COMPOSITIONS), *layers], ("PO", "DO")
    sum_first = [match for c in both for match in _leading("sum", ("Random", *_HOLOGRAPHIC), c)]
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
    matches = [(convolved[name], convolved["Random"], c) for name, c in product(_HOLOGRAPHIC, both)]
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
    evidence = []
    for data, pooled in found.by_data_set.items():
        if "PO" in pooled.conditions:
            sentences = pooled.first.sentences
            has_to = sentences["sentence"].map(lambda sentence: "to" in Tokenizer()(sentence))
            po, do = (has_to[sentences["condition"] == condition] for condition in ("PO", "DO"))
            shares = [
                (right.mean(), *proportion_interval(right.sum(), len(right))) for right in (po, ~do)
            ]
            leads = [Lead(value - 0.85, low - 0.85, high - 0.85) for value, low, high in shares]
            said = f"It is in {po.mean():.0%} of PO and {do.mean():.0%} of DO."
            evidence.append(Evidence(data, judged(leads, 0)[0], said))
    return Claim(
        "The word “to” nearly settles PO against DO",
        "In 100% of PO and 6% of DO",
        evidence,
        "Holds if the 95% intervals put it in over 85% of PO and under 15% of DO; fails if "
        "either excludes that.",
    )
