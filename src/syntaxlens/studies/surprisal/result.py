"""What `condition_effects` returns."""

from dataclasses import dataclass

import pandas as pd

from syntaxlens.core import require_choice
from syntaxlens.studies.options import UNITS
from syntaxlens.studies.surprisal.page import Surprisals


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConditionEffects(Surprisals):
    """The results of `condition_effects`.

    Attributes:
        table: Each contrast in each region, with a t interval over items; saved as `effects.csv`.
        profile: Each condition's mean in each region, with a t interval over items.
        item_effects: Each item's difference, for each row of `table`.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Examples:
        >>> sl.condition_effects("relatives.csv", "my-sp").profile["condition"].tolist()
        ['subject', 'object']
    """

    profile: pd.DataFrame
    item_effects: pd.DataFrame

    def scores(self, by: str = "word") -> pd.DataFrame:
        """Give the surprisals behind the effects, without scoring again.

        Args:
            by: A row for each `word`, `region` or `sentence`.

        Returns:
            What `score` would.

        Examples:
            >>> len(sl.condition_effects("relatives.csv", "my-sp").scores("sentence"))
            48
        """
        require_choice("--by", by, UNITS)
        return self._scored.table(by)

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = super()._tables()
        tables["results"] = tables.pop("words")  # as `score` saves them
        return tables
