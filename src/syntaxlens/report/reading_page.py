"""The report of `reading-times`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from syntaxlens.report.page import Page, Section
from syntaxlens.report.tables import reading_summary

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


def reading_page(table: pd.DataFrame, figure: Figure, run: Mapping[str, Any]) -> Page:
    answer = [_finding(row) for row in table.itertuples()]
    sections = [
        Section("The answer", answer, style="answer"),
        Section(
            "Gain and slope",
            [_METHOD],
            figure=figure,
            figure_name="reading-times",
            table=reading_summary(table),
        ),
        Section("Notes from the run", points=run["notes"]),
    ]
    return Page("Does surprisal predict reading times?", run["input"]["source"], sections)
