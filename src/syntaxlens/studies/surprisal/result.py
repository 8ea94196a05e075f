"""What `condition_effects` returns."""

from dataclasses import dataclass

import pandas as pd

from syntaxlens.core import counted, require_choice
from syntaxlens.report.formatting import interval_column, number, p_value
from syntaxlens.report.html import Page, Section
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure
from syntaxlens.studies.options import UNITS
from syntaxlens.studies.surprisal.effects import drawn_values
from syntaxlens.studies.surprisal.figures import condition_profiles
from syntaxlens.studies.surprisal.tables import Scored

_MOST_NAMED = 4
_METHOD = (
    "Each effect is the mean over items of the paired difference in surprisal, with a 95% t "
    "interval. Holm's method adjusts p over all of a model's contrasts and regions; the "
    "intervals are not adjusted. In the figure, the bars of the means can overlap even where the "
    "paired difference below them is clear."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConditionEffects(Result):
    """The results of `condition_effects`.

    Attributes:
        table: Each contrast in each region, with a t interval over items.
        profile: Each condition's mean in each region, with a t interval over items.
        item_effects: Each item's difference, for each row of `table`.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Example:
        >>> sl.condition_effects("relatives.csv", "my-sp").profile["condition"].tolist()
        ['subject', 'object']
    """

    profile: pd.DataFrame
    item_effects: pd.DataFrame
    _scored: Scored
    _column: str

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
            tested = rows[rows["p_adjusted"].notna()]
            clear = tested[tested["p_adjusted"] <= 0.05].sort_values("p_adjusted", kind="stable")
            named = "; ".join(
                f"{row.contrast} in {row.region}, {number(row.effect)} bits (95% interval "
                f"{number(row.effect_low)} to {number(row.effect_high)})"
                for row in clear.head(_MOST_NAMED).itertuples()
            )
            count = counted(len(tested), "effect")
            if tested.empty:
                sentences.append(f"For {model}, no effect could be tested.")
            elif clear.empty:
                sentences.append(
                    f"For {model}, no effect is shown to differ from zero ({count} tested, "
                    "Holm-adjusted)."
                )
            else:
                sentences.append(
                    f"For {model}, Holm-adjusted p is at most 0.05 for {len(clear)} of {count}"
                    f"{', most clearly' * (len(clear) > _MOST_NAMED)}: {named}."
                )
        return sentences

    def _figure(self) -> Figure:
        return condition_profiles(drawn_values(self._scored, self._column))

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {
            "results": self.table,
            "profile": self.profile,
            "item-effects": self.item_effects,
            "words": self.scores(),
        }

    def _page(self) -> Page:
        shown = self.table[["model", "region", "contrast", "n"]]
        shown = shown.assign(bits=interval_column(self.table, "effect"))
        shown["adjusted p"] = self.table["p_adjusted"].map(p_value)
        sections = [
            Section("The answer", self.answer, style="answer"),
            Section("Caveats", points=list(self.caveats["text"]), style="caveats"),
            Section("Effects", [_METHOD], figure=self.figure(), figure_name="profile", table=shown),
            Section("Notes from the run", points=self.run["notes"]),
        ]
        return Page("Do the conditions differ in surprisal?", self.run["input"]["source"], sections)
