"""What `compare` returns."""

from typing import Any

import pandas as pd

from syntaxlens.core import SyntaxLensError
from syntaxlens.report.html import Page
from syntaxlens.report.latex import to_latex
from syntaxlens.report.saving import Content
from syntaxlens.report.style import Figure
from syntaxlens.statistics.intervals import FOLD_OVERLAP, interval_columns
from syntaxlens.studies.compare import figures
from syntaxlens.studies.compare.answer import answer
from syntaxlens.studies.compare.findings import Findings, with_sites
from syntaxlens.studies.compare.page import CAPTION, comparison_page, main_table


class Comparison(Findings):
    """The results of `compare`.

    Attributes:
        table: A row for each model, variant and condition; saved as `results.csv`.
        ranking: Each variant's accuracy, averaged over conditions, best first.
        best: Each model's best variant, with its accuracy in nested cross-validation.
        pairs: Each variant's accuracy on each pair of conditions.
        similarity: Linear CKA for each pair of representations.
        sentences: Each sentence's fold, prediction and error rate.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: Versions, options, input hashes and model revisions; saved as `run.json`.

    Examples:
        >>> result = sl.compare("relatives.csv", "random", dimensions=16)
        >>> len(result.sentences)
        48
    """

    def difference(self, first: tuple[str, str], second: tuple[str, str]) -> pd.DataFrame:
        """Compare two representations on the same sentences.

        Args:
            first: A (model, variant) from `ranking`.
            second: The one to subtract from it.

        Returns:
            For each condition, the difference in `accuracy` and `dprime`, with 95% intervals.

        Examples:
            >>> result = sl.compare("relatives.csv", "random", dimensions=16)
            >>> result.difference(("random", "relative"), ("random", "sum"))["condition"].tolist()
            ['subject', 'object']
        """
        known = {site.key: estimates for site, estimates in self._estimates.items()}
        for key in (first, second):
            if tuple(key) not in known:
                raise SyntaxLensError(
                    f"There is no {key!r} in the results. Give a (model, variant) from `ranking`."
                )
        if not self.run["options"]["resamples"]:
            raise SyntaxLensError("Differences need intervals, which resamples=0 turned off.")
        frames = []
        for one, other in zip(*(known[key[0], key[1]] for key in (first, second)), strict=True):
            columns: dict[str, Any] = {"factor": one.factor, "condition": one.conditions}
            for name, inflation in (("accuracy", FOLD_OVERLAP), ("dprime", 1.0)):
                pair = getattr(one, name), getattr(other, name)
                columns |= interval_columns(
                    name, pair[0] - pair[1] if all(pair) else None, inflation
                )
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def _answer(self) -> list[str]:
        return answer(self)

    def _figure(self) -> Figure:
        """The layer curves or, with no transformer, the grid of compositions or the ranking."""
        table, ranking = (
            with_sites(rows[rows["factor"] == rows["factor"].iloc[0]], self)
            for rows in (self.table, self.ranking)
        )
        return (
            figures.layer_curves(table)
            or figures.composition_grid(table)
            or figures.ranking_bars(ranking, list(table["model"].unique()))
        )

    def _page(self) -> Page:
        return comparison_page(self)

    def _tables(self) -> dict[str, pd.DataFrame]:
        others = {
            name: getattr(self, name) for name in ("best", "pairs", "similarity", "sentences")
        }
        return {"results": self.table, **others}

    def _files(self) -> dict[str, Content]:
        return {**super()._files(), "results.tex": to_latex(main_table(self.table), 3, CAPTION)}

    def _preview(self) -> None:
        return None
