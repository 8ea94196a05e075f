"""`experiment`: what did people do in each condition?"""

from dataclasses import KW_ONLY

from syntaxlens.analyses.options import MixedModels
from syntaxlens.core import Names, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Conditions, TableSources, Target
from syntaxlens.data.trial_options import Exclusions, LogColumns, Outcomes, RawFiles
from syntaxlens.study import Result, ResultsFolder, Stage, Table, command


class Responses(LogColumns, Outcomes, Conditions, RawFiles, Exclusions, Target, TableOptions):
    """How the trials of an experiment are read."""

    PANEL = "Analysis"

    log: bool = option("switch", False, "Analyse times as logarithms.")
    z_score: bool = option("switch", False, "Analyse each participant's ratings as z-scores.")


class Experimenting(MixedModels, ResultsFolder, Responses, kw_only=False):
    files: TableSources = required(
        "file", "A table with a row for each trial or word, or a platform's files.", many="repeated"
    )
    _: KW_ONLY
    predictors: Names = option(
        "column",
        None,
        "Numeric columns, each of which gets a slope.",
        many="commas",
        panel=Responses.PANEL,
    )

    def rehearse(self) -> None:
        from syntaxlens.analyses.experiment.responses import read_responses

        read_responses(self.files, self, self.predictors)


class Experiment(Result):
    """The results of `experiment`.

    Examples:
        >>> sl.experiment("results.txt").means["condition"].unique().tolist()
        ['object', 'subject']
    """

    table = Table("Each effect in each region, with its test and a sentence for a Results section.")
    means = Table("Each condition's mean in each region, with an interval for comparing them.")
    trials = Table("What was analysed: a row for each outcome, trial and region.")
    contrasts = Table("Each condition's weight in each contrast.")
    exclusions = Table("How many rows were left out for each reason, and how many analysed.")
    mixed = Table("With `mixed=True`, each model's formula, and how it was simplified.")
    FIGURES = ("means", "effects")
    FILES = ("analysis.R",)


@command(
    Experimenting,
    stage=Stage.PEOPLE,
    example="trials.csv --outcome rt --conditions subject,object --log --mixed --out result",
    question="Did my conditions differ in what people did?",
    result=Experiment,
)
def experiment(request: Experimenting) -> Experiment:
    """Give people's means, main effects, interactions and simple effects. It needs no model.

    Returns:
        The effects with their intervals over participants and items, and the means.

    Examples:
        >>> sl.experiment("results.txt", conditions="subject,object").table["contrast"][0]
        'object - subject'
    """
    from syntaxlens.analyses.experiment.run import run

    return run(request)
