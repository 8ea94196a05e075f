"""`cloze`: which word do people expect next, and does a model expect the same?"""

from dataclasses import KW_ONLY

from syntaxlens.core import Names, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import TableSources, WordFrequencies
from syntaxlens.data.trial_options import Exclusions, RawFiles
from syntaxlens.models.options import Machine, Models
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command


class Completing(
    Request,
    ResultsFolder,
    RawFiles,
    Exclusions,
    WordFrequencies,
    TableOptions,
    Machine,
    kw_only=False,
):
    files: TableSources = required(
        "file", "A table with a row for each completion, or a platform's files.", many="repeated"
    )
    models: Models | None = option("model", None, "A model to set beside people.", many="repeated")
    _: KW_ONLY
    context: str | None = option(
        "column", None, "The text that was to be continued.", panel="Columns"
    )
    word: str | None = option("column", None, "The word that really comes next.", panel="Columns")
    group: Names = option("column", None, "The item.", many="repeated", panel="Columns")
    participant: str | None = option("column", None, "Who typed it.", panel="Columns")

    def rehearse(self) -> None:
        from syntaxlens.analyses.cloze.run import prepare

        prepare(self)


class Cloze(Result):
    """The results of `cloze`.

    Examples:
        >>> "count" in sl.cloze("completions.csv").responses
        True
    """

    table = Table("Each context's word, with its cloze probability, surprisal and entropy in bits.")
    responses = Table("Each word that was given after each context, and what it may misspell.")
    scores = Table("Each model's surprisal for those words, beside people's.")
    correlations = Table("Pearson's r between each model's surprisal and people's.")
    FIGURES = ("cloze",)


@command(
    Completing,
    stage=Stage.PEOPLE,
    example="completions.csv --stimuli items.csv -m openai-community/gpt2 --out cloze",
    question="Which word do people expect next, and does a model expect the same?",
    result=Cloze,
)
def cloze(request: Completing) -> Cloze:
    """Turn typed completions into cloze probability, surprisal and entropy, beside any models.

    Returns:
        The norms for each context, every response, and each model's correlation with them.

    Examples:
        >>> sl.cloze("completions.csv").table.loc[0, ["word", "cloze"]].tolist()
        ['left', np.float64(0.5)]
    """
    from syntaxlens.analyses.cloze.run import run

    return run(request)
