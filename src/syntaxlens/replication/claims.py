"""A claim, the evidence on it from each data set, and the rules that give the verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from syntaxlens.core import in_words
from syntaxlens.report.formatting import with_interval
from syntaxlens.statistics.intervals import t_quantile

HOLDS, FAILS, NEGLIGIBLE, MIXED, INCONCLUSIVE = (
    "holds",
    "fails",
    "too small to matter",
    "mixed",
    "inconclusive",
)
PAPER, EXTENSION = "paper", "extension"
_FINDINGS = {
    HOLDS: "It holds for {}.",
    FAILS: "It fails for {}.",
    NEGLIGIBLE: "Any difference in its favour is too small to matter for {}.",
    INCONCLUSIVE: "There is too little data to tell for {}.",
}


class Lead(NamedTuple):
    """A difference that a claim says is above 0, with its 95% interval over `units` groups."""

    value: float
    low: float
    high: float
    units: int = 10**6

    @classmethod
    def of_row(cls, row: Any, name: str, threshold: float = 0) -> "Lead":
        value, low, high = (row[name + end] - threshold for end in ("", "_low", "_high"))
        return cls(value, low, high)

    def among(self, count: int) -> "Lead":
        """With Bonferroni's wider interval, for the weakest of several leads."""
        factor = t_quantile(self.units, 0.025 / count) / t_quantile(self.units)
        low, high = (self.value + factor * (end - self.value) for end in (self.low, self.high))
        return Lead(self.value, low, high, self.units)

    def reversed(self) -> "Lead":
        return Lead(-self.value, -self.high, -self.low, self.units)

    def shown(self, digits: int = 2) -> str:
        return with_interval(self.value, self.low, self.high, digits)


def judged(leads: Sequence[Lead], margin: float) -> tuple[str, int]:
    """The verdict on a claim that every lead is above 0, and the lead that decides it.

    One lead is enough to refute the claim, so those tests allow for how many there are.
    """
    wide = [lead.among(len(leads)) for lead in leads]
    suspects = {
        FAILS: [at for at, lead in enumerate(wide) if lead.high < 0 and lead.low <= -margin],
        NEGLIGIBLE: [at for at, lead in enumerate(wide) if lead.high < margin],
        INCONCLUSIVE: [at for at, lead in enumerate(leads) if not lead.low > 0],
        HOLDS: list(range(len(leads))),
    }
    outcome = next(name for name, found in suspects.items() if found)
    return outcome, min(suspects[outcome], key=lambda at: leads[at].value)


def margin_rule(what: str, margin: str) -> str:
    return (
        f"Holds if every 95% interval of {what} is above 0, and fails if one is below. If one "
        f"shows that the difference is under {margin}, it is too small to matter. Among several, "
        "those two tests use Bonferroni's correction."
    )


def verdict(held: bool) -> str:
    return HOLDS if held else FAILS


def overall(verdicts: Iterable[str]) -> str:
    """What the data sets that can decide say together."""
    decided = set(verdicts) - {INCONCLUSIVE}
    if len(decided) > 1:
        return MIXED if HOLDS in decided else FAILS
    return decided.pop() if decided else INCONCLUSIVE


class Evidence(NamedTuple):
    data: str
    verdict: str
    measured: str
    """In plain sentences."""
    counts: bool = True
    """Towards the overall verdict."""
    provisional: bool = False


@dataclass(frozen=True)
class Claim:
    claim: str
    published: str
    evidence: Sequence[Evidence]
    rule: str
    source: str = PAPER

    @property
    def verdict(self) -> str:
        return overall(part.verdict for part in self.evidence if part.counts)

    def row(self) -> dict[str, Any]:
        counted = [part for part in self.evidence if part.counts]
        findings = [
            sentence.format(in_words(names))
            for outcome, sentence in _FINDINGS.items()
            if (names := [part.data for part in counted if part.verdict == outcome])
        ]
        measured = [
            f"{part.data[0].upper()}{part.data[1:]}: " * (len(self.evidence) > 1) + part.measured
            for part in self.evidence
        ]
        return {
            "claim": self.claim,
            "published": self.published,
            "measured": " ".join(measured),
            "verdict": self.verdict,
            "rule": self.rule,
            "source": self.source,
            "finding": " ".join(findings),
            "provisional": any(part.provisional for part in counted),
        }

    def rows_by_data_set(self) -> Iterator[dict[str, Any]]:
        for part in self.evidence:
            yield {"claim": self.claim, "source": self.source, **part._asdict()}
