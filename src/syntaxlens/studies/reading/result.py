"""What `reading_times` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from syntaxlens.report.formatting import interval_column
from syntaxlens.report.html import Page, Section, figure_files
from syntaxlens.report.result import Result
from syntaxlens.report.style import Figure
from syntaxlens.studies.reading.figures import reading_time_curves

FILES = ("results.csv", "words.csv", *figure_files("reading-times"))
_METHOD = (
    "Reading time was regressed on the length and log frequency of each word and of the two "
    "words before it, with and without their corrected surprisals. The gain is the mean "
    "difference in Gaussian log-likelihood, in nats a word, on texts held out in up to ten "
    "folds. The ms per bit is the sum of the three surprisal slopes. The 95% intervals come from "
    "the jackknife over texts."
)


def _finding(row: Any) -> str:
    verb = "improves" if row.gain_low > 0 else "is not shown to improve"
    finding = f"{row.model} {verb} the prediction of held-out reading times."
    if row.measure != "causal":
        finding += " It sees the words to come, so this is no evidence about prediction by readers."
    return finding


def reading_summary(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "gain (nats a word)": interval_column(table, "gain", 4),
        "ms per bit": interval_column(table, "ms_per_bit"),
    }
    return table[["model", "measure", "n"]].assign(**columns)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReadingTimes(Result):
    """The results of `reading_times`.

    Attributes:
        table: Each model's held-out gain, in nats a word, and its ms per bit.
        words: A row for each model and word, with all the predictors, for lme4 or brms.
        caveats: The `kind` and `text` of each caveat that applies to this data.
        run: The record of the run.

    Example:
        >>> "residual" in sl.reading_times("times.csv", "my-sp").words
        True
    """

    words: pd.DataFrame

    def _answer(self) -> list[str]:
        return [_finding(row) for row in self.table.itertuples()]

    def _figure(self) -> Figure:
        return reading_time_curves(self.table, self.words)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"results": self.table, "words": self.words}

    def _page(self) -> Page:
        shown = reading_summary(self.table)
        sections = [
            Section("The answer", self.answer, style="answer"),
            Section(
                "Gain and slope",
                [_METHOD],
                figure=self.figure(),
                figure_name="reading-times",
                table=shown,
            ),
            Section("Notes from the run", points=self.run["notes"]),
        ]
        return Page("Does surprisal predict reading times?", self.run["input"]["source"], sections)
