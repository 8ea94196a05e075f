"""What `replicate` returns."""

from collections import Counter
from dataclasses import dataclass
from types import ModuleType

import pandas as pd

from syntaxlens.formats.data_sets import credit
from syntaxlens.replication.claims import FAILS, HOLDS, INCONCLUSIVE
from syntaxlens.report.html import Page, Section
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure

_QUICK = (
    "This is a quick run, on samples of the data and with barely trained models. It shows that "
    "everything works. Its numbers and verdicts are not evidence: run without --quick for those."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Replication(Result):
    """The results of `replicate`.

    Attributes:
        claims: Each claim with the published and measured values, the verdict and its rule.
        table: The same as `claims`.
        tables: The other tables, by the name of their CSV file.
        caveats: Each way in which this differs from the paper.
        run: The record of the run.

    Example:
        >>> "figure3" in sl.replicate("network", "network", data="data", quick=True).tables
        True
    """

    tables: dict[str, pd.DataFrame]
    _paper: ModuleType
    _sections: list[Section]

    @property
    def claims(self) -> pd.DataFrame:
        return self.table

    def _answer(self) -> list[str]:
        counts = Counter(self.table["verdict"])
        summary = (
            f"Of {len(self.table)} claims, {counts[HOLDS]} hold, {counts[FAILS]} fail and "
            f"{counts[INCONCLUSIVE]} are inconclusive on this data."
        )
        return [*[_QUICK] * self.run["quick"], summary]

    def _figure(self) -> Figure:
        return next(section.figure for section in self._sections if section.figure)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"claims": self.table, **self.tables}

    def _page(self) -> Page:
        quick, failed = self.run["quick"], self.table.loc[self.table["verdict"] == FAILS, "claim"]
        sections = [
            *[Section("Quick run", [_QUICK], style="caveats")] * quick,
            Section(
                "The answer",
                self.answer[-1:],
                [f"Fails: {text}." for text in failed],
                style="answer",
            ),
            Section(
                "Where this differs from the paper",
                points=list(self.caveats["text"]),
                style="caveats",
            ),
            Section("Claims", table=self.table),
            *self._sections,
            Section("Data", points=list(map(credit, self._paper.DATA))),
        ]
        title = f"{'Quick replication' if quick else 'Replication'} of {self._paper.AUTHORS}"
        return Page(title, self._paper.TITLE, sections)
