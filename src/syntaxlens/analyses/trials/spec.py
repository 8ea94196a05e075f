"""`trials`: what did people do, and can the data be trusted?"""

from syntaxlens.core import required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Carrying, TableSources
from syntaxlens.data.trial_options import Exclusions, LogColumns, RawFiles
from syntaxlens.study import Request, Result, Stage, Table, TableOrReport, table_command


class Tidying(
    Request, TableOrReport, LogColumns, Carrying, RawFiles, Exclusions, TableOptions, kw_only=False
):
    files: TableSources = required(
        "file", "The platform's files, or their folder.", many="repeated"
    )

    def rehearse(self) -> None:
        from syntaxlens.analyses.trials.run import prepare

        prepare(self)


class TidyTrials(Result):
    """The results of `trials`, as `load` gives them."""

    table = Table("A row for each word that was read, or for each response.")
    participants = Table("Each submission's trials, accuracy and speed, and where it stands.")
    conditions = Table("Each condition's participants, items and trials.")
    balance = Table("For each set of conditions that share items, how evenly they were given.")
    exclusions = Table("What became of each row of the files.")
    FIGURES = ("quality",)


@table_command(
    Tidying,
    stage=Stage.PEOPLE,
    example="results.txt --min-accuracy 0.8 --out trials.csv --report quality",
    question="What is in my platform's raw files, and can I trust it?",
    result=TidyTrials,
)
def trials(request: Tidying) -> TidyTrials:
    """Turn the files of Ibex, Linger, jsPsych, Gorilla, Qualtrics or EyeLink into one tidy table.

    Returns:
        A row for each word that was read, or for each response.

    Examples:
        >>> sl.trials("results.txt").loc[0, ["participant", "position", "word"]].tolist()
        ['s1', np.int64(1), 'The']
    """
    from syntaxlens.analyses.trials.run import run

    return run(request)
