"""What `compare` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from syntaxlens.analysis.design import Design, Matrix
from syntaxlens.core.files import PathLike
from syntaxlens.report.folder import save_folder
from syntaxlens.report.tables import to_csv, to_latex

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINE = "baseline"
ALL_MODELS = "(all models)"
MEAN = "(mean)"
UNTRAINED = " (untrained)"


class Sample(NamedTuple):
    """Some sentences under the best representation, for the figures that show single sentences."""

    key: tuple[str, str]
    vectors: Matrix
    design: Design
    sentences: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The results of `compare`.

    Attributes:
        table: A row for each model, variant and condition; saved as `results.csv`.
        ranking: Each variant's accuracy, averaged over conditions, best first.
        best: Each model's best variant, with its accuracy in nested cross-validation.
        similarity: Linear CKA for each pair of representations.
        sentences: Each sentence's fold, prediction and error rate.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: Versions, options, input hashes and model revisions; saved as `run.json`.
    """

    table: pd.DataFrame
    ranking: pd.DataFrame
    best: pd.DataFrame
    similarity: pd.DataFrame
    sentences: pd.DataFrame
    caveats: pd.DataFrame
    run: dict[str, Any]
    _sample: Sample = field(kw_only=True)

    @property
    def answer(self) -> list[str]:
        """The findings, in plain sentences."""
        from syntaxlens.report.comparison_text import answer

        return answer(self)

    def figure(self) -> "Figure":
        """The layer curves or, with no transformer, the grid of compositions or the ranking."""
        from syntaxlens.report import comparison_figures as figures

        table, ranking = (own[own["factor"] == own["factor"].iloc[0]] for own in (self.table, self.ranking))
        return figures.layer_curves(table) or figures.composition_grid(table) or figures.ranking_bars(ranking)

    def save(self, out: PathLike) -> Path:
        """Write the tables, `report.html`, `figures/` and `run.json` into the folder `out`."""
        from syntaxlens.report.comparison_page import CAPTION, comparison_page, main_table

        tables = {"results": self.table, "best": self.best, "similarity": self.similarity, "sentences": self.sentences}
        files = comparison_page(self).files()
        files |= {f"{name}.csv": to_csv(table) for name, table in tables.items() if len(table)}
        files["results.tex"] = to_latex(main_table(self.table), 3, CAPTION)
        return save_folder(out, files, {**self.run, "caveats": self.caveats.to_dict("records")})

    def __repr__(self) -> str:
        return "\n".join(self.answer)

    def _repr_html_(self) -> str:
        from syntaxlens.report.page import notebook_html

        return notebook_html([*self.answer, *self.caveats["text"]], self.figure())
