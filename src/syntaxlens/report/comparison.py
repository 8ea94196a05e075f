"""What `compare` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from syntaxlens.analysis.design import Design, Matrix
from syntaxlens.analysis.intervals import FOLD_OVERLAP, Estimate, interval_columns
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import PathLike
from syntaxlens.report.folder import save_folder
from syntaxlens.report.tables import to_csv, to_latex

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINE = "baseline"
ALL_MODELS = "(all models)"
MEAN = "(mean)"
UNTRAINED = " (untrained)"


def is_candidate(model: str) -> bool:
    """Baselines and untrained networks are controls, and never the answer."""
    return model != BASELINE and not model.endswith(UNTRAINED)


class Sample(NamedTuple):
    """Some sentences under the best representation, for the figures that show single sentences."""

    key: tuple[str, str]
    vectors: Matrix
    design: Design
    sentences: list[str]


class Estimates(NamedTuple):
    factor: str
    conditions: list[str]
    accuracy: Estimate
    dprime: Estimate | None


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
    _estimates: dict[tuple[str, str], list[Estimates]] = field(kw_only=True)

    def difference(self, first: tuple[str, str], second: tuple[str, str]) -> pd.DataFrame:
        """One (model, variant) less another, in accuracy and d′, with paired 95% intervals."""
        for key in (first, second):
            if tuple(key) not in self._estimates:
                raise SyntaxLensError(
                    f"There is no {key!r} among the results. Give a (model, variant) from "
                    "`ranking`."
                )
        if not self.run["options"]["resamples"]:
            raise SyntaxLensError("Differences need intervals, which resamples=0 turned off.")
        frames = []
        for one, other in zip(
            *(self._estimates[key[0], key[1]] for key in (first, second)), strict=True
        ):
            columns: dict[str, Any] = {"factor": one.factor, "condition": one.conditions}
            for name, inflation in (("accuracy", FOLD_OVERLAP), ("dprime", 1.0)):
                pair = getattr(one, name), getattr(other, name)
                columns |= interval_columns(
                    name, pair[0] - pair[1] if all(pair) else None, inflation
                )
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    @property
    def answer(self) -> list[str]:
        """The findings, in plain sentences."""
        from syntaxlens.report.comparison_answer import answer

        return answer(self)

    def figure(self) -> "Figure":
        """The layer curves or, with no transformer, the grid of compositions or the ranking."""
        from syntaxlens.report import comparison_figures as figures

        table, ranking = (
            own[own["factor"] == own["factor"].iloc[0]] for own in (self.table, self.ranking)
        )
        return (
            figures.layer_curves(table)
            or figures.composition_grid(table)
            or figures.ranking_bars(ranking)
        )

    def save(self, out: PathLike) -> Path:
        """Write the tables, `report.html`, `figures/` and `run.json` into the folder `out`."""
        from syntaxlens.report.comparison_page import CAPTION, comparison_page, main_table

        tables = {
            "results": self.table,
            "best": self.best,
            "similarity": self.similarity,
            "sentences": self.sentences,
        }
        files = comparison_page(self).files()
        files |= {f"{name}.csv": to_csv(table) for name, table in tables.items() if len(table)}
        files["results.tex"] = to_latex(main_table(self.table), 3, CAPTION)
        return save_folder(out, files, {**self.run, "caveats": self.caveats.to_dict("records")})

    def __repr__(self) -> str:
        return "\n".join(self.answer)

    def _repr_html_(self) -> str:
        from syntaxlens.report.page import notebook_html

        return notebook_html([*self.answer, *self.caveats["text"]], self.figure())
