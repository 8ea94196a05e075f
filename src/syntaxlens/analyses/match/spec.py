"""`match`: choose stimuli whose conditions are alike in what should not differ."""

from dataclasses import KW_ONLY

from syntaxlens.core import Names, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, StimulusSource, Target, WordFrequencies
from syntaxlens.models.options import Machine, Models
from syntaxlens.predictors.options import Trees
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command


class Matching(
    Request,
    ResultsFolder,
    Columns,
    TableOptions,
    Target,
    Trees,
    WordFrequencies,
    Machine,
    kw_only=False,
):
    candidates: StimulusSource = required("file", "Words or sentences, with their conditions.")
    models: Models | None = option("model", None, "For matching on surprisal.", many="repeated")
    _: KW_ONLY
    n: int = required("integer", "How many to choose for each condition.", bounds=(1,))
    on: Names = option(
        "column",
        "length,frequency",
        "What to match on: predictors such as surprisal, or your columns.",
        many="commas",
    )
    choose: str = option(
        "choice",
        "auto",
        "Single rows, or whole items. Default: items, if they have versions.",
        choices=("auto", "rows", "items"),
    )

    def rehearse(self) -> None:
        from syntaxlens.analyses.match.run import read_candidates

        read_candidates(self)


class Matched(Result):
    """The results of `match`.

    Examples:
        >>> len(sl.match("relatives.csv", n=4, on="length").chosen)
        8
    """

    table = Table("Each variable's mean and standard deviation by condition, before and after.")
    chosen = Table("Your rows that were chosen, with all their columns.")
    balance = Table("For each variable and two conditions, the standardised difference.")
    candidates = Table("Each candidate's values, and whether it was chosen.")
    FIGURES = ("balance",)
    FILES = ("trees.conllu",)


@command(
    Matching,
    stage=Stage.PLAN,
    example="candidates.csv --on length,frequency --n 40 --out matched",
    question="Which of my candidates give the best matched conditions?",
    result=Matched,
)
def match(request: Matching) -> Matched:
    """Choose n words, sentences or whole items, matched on length, frequency or anything else.

    Returns:
        The chosen rows, and the differences between conditions before and after.

    Examples:
        >>> sl.match("relatives.csv", n=4, on="length").balance["after"].tolist()
        [0.0]
    """
    from syntaxlens.analyses.match.run import run

    return run(request)
