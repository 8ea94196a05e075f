"""`power`: how many participants and items does a study need?"""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from syntaxlens.analyses.experiment.spec import Responses
from syntaxlens.core import option, required
from syntaxlens.data.options import TableSources
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command

Numbers = float | str | Sequence[float | str]


class Planning(Request, ResultsFolder, Responses, kw_only=False):
    pilot: TableSources | None = option(
        "file",
        None,
        "A pilot's trials, or its platform's files, to take the variances from.",
        many="repeated",
    )
    _: KW_ONLY
    effect: Numbers = required(
        "text",
        "The smallest effect of interest: Cohen's d or, with a pilot, in its unit, as in 30ms.",
        many="commas",
    )
    participants: Numbers = option(
        "text", "16,24,32,48,64,96,128", "Numbers of people to try.", many="commas"
    )
    items: Numbers = option("text", "16,24,32,48,64", "Numbers of items to try.", many="commas")
    variances: Numbers | None = option(
        "text",
        None,
        "Without a pilot: the residual's, and the slopes' by participant and by item. Default: "
        "0.4,0.1,0.1.",
        many="commas",
    )
    interaction: bool = option("switch", False, "The effect is a difference of two differences.")
    contrast: str | None = option("text", None, "The pilot's contrast, as `experiment` names it.")
    at: str | None = option("text", None, "The pilot's region, if it has several.")

    def rehearse(self) -> None:
        from syntaxlens.analyses.power.run import prepare

        prepare(self)


class Power(Result):
    """The results of `power`.

    Examples:
        >>> sl.power(effect=0.5, items=16).needed["ceiling"].round(3).tolist()
        [0.836]
    """

    table = Table("The power for each number of participants and of items, and each effect.")
    needed = Table("For each number of items, the fewest people for 80% and 90%, and the ceiling.")
    FIGURES = ("power",)


@command(
    Planning,
    stage=Stage.PLAN,
    example="pilot.csv --log --effect 40ms --out power",
    question="How many participants and items do I need?",
    result=Power,
)
def power(request: Planning) -> Power:
    """Give the power of a counterbalanced design, from stated variances or from a pilot.

    Returns:
        The power over a grid of designs, and the smallest that reach 80% and 90%.

    Examples:
        >>> sl.power(effect=0.5, participants=20, items=16).table["power"].round(3).tolist()
        [0.571]
    """
    from syntaxlens.analyses.power.run import run

    return run(request)
