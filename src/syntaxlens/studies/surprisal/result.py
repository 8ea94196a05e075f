"""What `condition_effects` returns."""

from dataclasses import dataclass

import pandas as pd

from syntaxlens.core import counted, require_choice
from syntaxlens.report.formatting import interval_column
from syntaxlens.report.html import Page, Section
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure
from syntaxlens.studies.options import UNITS
from syntaxlens.studies.surprisal.figures import condition_profiles
from syntaxlens.studies.surprisal.tables import Scored

_METHOD = (
    "Each effect is the mean over items of the paired difference in surprisal, with a 95% t "
    "interval. The figure's bars are intervals of each condition's mean, and can overlap even "
    "where the paired difference is clear."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConditionEffects(Result):
    """The results of `condition_effects`.

    Attributes:
        table: Each contrast in each region, with a t interval over items.
        profile: Each condition's mean in each region, with a t interval over items.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Example:
        >>> sl.condition_effects("relatives.csv", "my-sp").profile["condition"].tolist()
        ['subject', 'object']
    """

    profile: pd.DataFrame
    _scored: Scored

    def scores(self, by: str = "word") -> pd.DataFrame:
        """Give the surprisals behind the effects, without scoring again.

        Args:
            by: A row for each `word`, `region` or `sentence`.

        Returns:
            What `score` would.

        Example:
            >>> len(sl.condition_effects("relatives.csv", "my-sp").scores("sentence"))
            48
        """
        require_choice("--by", by, UNITS)
        return self._scored.table(by)

    def _answer(self) -> list[str]:
        sentences = []
        for model, rows in self.table.groupby("model", sort=False):
            clear = int(((rows["effect_low"] > 0) | (rows["effect_high"] < 0)).sum())
            sentences.append(
                f"For {model}, the 95% interval excludes zero for {clear} of "
                f"{counted(len(rows), 'effect')}. The intervals do not allow for that number."
            )
        return sentences

    def _figure(self) -> Figure:
        return condition_profiles(self.profile)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"results": self.table, "profile": self.profile, "words": self.scores()}

    def _page(self) -> Page:
        shown = self.table[["model", "region", "contrast", "n"]]
        shown = shown.assign(bits=interval_column(self.table, "effect"))
        sections = [
            Section("The answer", self.answer, style="answer"),
            Section("Effects", [_METHOD], figure=self.figure(), figure_name="profile", table=shown),
            Section("Notes from the run", points=self.run["notes"]),
        ]
        return Page("Do the conditions differ in surprisal?", self.run["input"]["source"], sections)
