"""The claims of Kelly et al., each with the rule that decides it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import syntaxlens as sl
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.replication.claims import Claim, above
from syntaxlens.replication.kelly import published
from syntaxlens.report.formatting import number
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

    def beats(self, claim: str, printed: str, measure: str, matches: Sequence[Match]) -> Claim:
        """A claim that each winner is ahead of its rival. `measured` shows the closest match."""
        rows = [
            (
                self._of(condition)
                .difference(_ours(winner), _ours(rival))
                .set_index("condition")
                .loc[condition],
                winner,
                rival,
                condition,
            )
            for winner, rival, condition in matches
            if winner != rival
        ]
        intervals = [(row[f"{measure}_low"], row[f"{measure}_high"]) for row, *_ in rows]
        below = [entry for entry, (_, high) in zip(rows, intervals, strict=True) if high < 0]
        row, winner, rival, condition = min(below or rows, key=lambda entry: entry[0][measure])
        name = "d′" if measure == "dprime" else measure
        gap = (
            f"{number(row[measure])} [{number(row[f'{measure}_low'])}, "
            f"{number(row[f'{measure}_high'])}]"
        )
        measured = f"{' '.join(winner)} less {' '.join(rival)}, {condition} {name}: {gap}"
        if len(rows) > 1:
            measured = (
                f"Clearly ahead in {sum(low > 0 for low, _ in intervals)} of {len(rows)}. "
                f"Weakest: {measured}"
            )
        return Claim(claim, printed, measured, above(intervals), _PAIRED.format(name))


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


def _about_dprime(found: Comparisons) -> Iterator[Claim]:
    layers = [("BERT", f"layer{layer}") for layer in range(1, 13)]
    everything = [*product(_LEXICONS, COMPOSITIONS), *layers]

    def among_compositions(method: str, lexicons: Sequence[str], condition: str) -> list[Match]:
        return [
            ((name, method), (name, other), condition)
            for name, other in product(lexicons, COMPOSITIONS)
        ]

    sum_last = [
        (rival, summed, c)
        for condition in ("PO", "DO")
        for summed, rival, c in among_compositions("sum", ("Random", "BEAGLE", "HHM"), condition)
    ]
    cases: list[tuple[str, str, list[Match]]] = [
        (
            "BERT's layer 4 separates PO best",
            "d′ 0.86",
            [(layers[3], other, "PO") for other in layers],
        ),
        (
            "BERT's layer 7 separates DO best",
            "d′ 0.37",
            [(layers[6], other, "DO") for other in layers],
        ),
        (
            "Relative position separates PO best, for every lexicon",
            "d′ 0.85 to 1.10",
            among_compositions("relative", _LEXICONS, "PO"),
        ),
        (
            "Absolute position separates DO best, for random and GloVe vectors",
            "d′ 0.31 and 0.19",
            among_compositions("absolute", _LEXICONS[:2], "DO"),
        ),
        ("The sum is the worst composition (GloVe aside)", "d′ −0.18 to 0.48", sum_last),
        (
            "HHM with convolution separates DO best of all",
            "d′ 0.39",
            [(("HHM", "convolution"), other, "DO") for other in everything],
        ),
        (
            "BEAGLE with relative position separates PO best of all",
            "d′ 1.10",
            [(("BEAGLE", "relative"), other, "PO") for other in everything],
        ),
        (
            "With relative position, BEAGLE beats random vectors",
            "d′ 1.10 > 1.03; 0.37 > 0.25",
            [(("BEAGLE", "relative"), ("Random", "relative"), c) for c in ("PO", "DO")],
        ),
        (
            "Convolution does better with holographic than with random vectors",
            "PO d′ 0.78, 0.79 > 0.53; DO 0.30, 0.39 > 0.08",
            [
                ((name, "convolution"), ("Random", "convolution"), c)
                for name, c in product(_LEVELS, ("PO", "DO"))
            ],
        ),
        (
            "For GloVe, convolution separates PO worse than the sum",
            "d′ 0.41 < 0.69",
            [(("GloVe", "sum"), ("GloVe", "convolution"), "PO")],
        ),
    ]
    return (found.beats(claim, printed, "dprime", matches) for claim, printed, matches in cases)


def _about_accuracy(found: Comparisons, classified: list[Key]) -> Iterator[Claim]:
    random, glove, absolute, beagle, hhm, bert = classified
    cases: list[tuple[str, str, list[Match]]] = [
        ("BERT classifies DO best", "96%", [(bert, other, "DO") for other in classified]),
        (
            "BERT classifies voice best",
            "85% and 87%",
            [(bert, other, "passive") for other in classified],
        ),
        (
            "BERT's middle classifies better than its first and last layers",
            "Stated, without figures",
            [
                (bert, ("BERT", end), c)
                for end, c in product(("layer1", "layer12"), ("DO", "passive"))
            ],
        ),
        (
            "Random vectors classify PO best",
            "100%",
            [(random, other, "PO") for other in classified],
        ),
        (
            "Random vectors classify DO worst",
            "81%",
            [(other, random, "DO") for other in classified],
        ),
        (
            "GloVe classifies voice better than BEAGLE and HHM",
            "83% and 78%",
            [(glove, other, "passive") for other in (beagle, hhm)],
        ),
        (
            "For GloVe, relative position classifies voice better than absolute",
            "83% > 79% on actives",
            [(glove, absolute, "passive")],
        ),
    ]
    return (found.beats(claim, printed, "accuracy", matches) for claim, printed, matches in cases)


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
