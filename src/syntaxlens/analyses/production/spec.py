"""`production`: do people reuse a prime's structure, and does a model know when?"""

from collections.abc import Mapping
from dataclasses import KW_ONLY

from syntaxlens.analyses.options import MixedModels
from syntaxlens.core import Names, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Conditions, TableSource
from syntaxlens.data.trial_options import Exclusions
from syntaxlens.models.options import Machine, Models
from syntaxlens.study import Result, ResultsFolder, Stage, Table, command


class Producing(
    MixedModels, ResultsFolder, Conditions, Exclusions, TableOptions, Machine, kw_only=False
):
    PANEL = "Columns"

    table: TableSource = required("file", "A row for each trial, with its prime and response.")
    models: Models | None = option("model", None, "A model to set beside people.", many="repeated")
    _: KW_ONLY
    prime: str | None = option("column", None, "The prime sentence.")
    label: str | None = option("column", None, "The prime's structure, of which there are two.")
    response: str | None = option("column", None, "What the person said or typed.")
    choice: str | None = option("column", None, "The response's structure, or 1 and 0 for it.")
    overlap: str | None = option("column", None, "Whether prime and target share the verb: 1 or 0.")
    targets: Names | Mapping[str, str] = option(
        "text", None, "STRUCTURE=COL for the two target sentences. Default: people's.", many="pairs"
    )
    group: Names = option("column", None, "The target item, such as the picture.", many="repeated")
    participant: str | None = option("column", None, "The speaker.")

    def rehearse(self) -> None:
        from syntaxlens.analyses.production.choices import read_choices

        read_choices(self)


class Production(Result):
    """The results of `production`.

    Examples:
        >>> sl.production("descriptions.csv").table["effect"].iloc[-1]
        'lexical boost'
    """

    table = Table("Priming and the lexical boost as odds ratios, for people and for each model.")
    gains = Table("What each model adds to the prime's structure in predicting people's choices.")
    targets = Table("For each item, the two sentences between which the models choose.")
    trials = Table("Each trial that was analysed, with each model's log odds.")
    contrasts = Table("Each condition's weight in each contrast.")
    exclusions = Table("How many rows were left out for each reason, and how many analysed.")
    mixed = Table("With `mixed=True`, each model's formula, and how it was simplified.")
    FIGURES = ("priming",)
    FILES = ("analysis.R",)


@command(
    Producing,
    stage=Stage.PEOPLE,
    example="descriptions.csv -m openai-community/gpt2 --out priming",
    question="Do people reuse a prime's structure, and does a model predict when?",
    result=Production,
)
def production(request: Producing) -> Production:
    """Give structural priming in people's own sentences as odds ratios, beside any models'.

    Returns:
        The odds ratios with their intervals, and what each model adds to the prime's structure.

    Examples:
        >>> sl.production("descriptions.csv", "my-sp").gains["model"].tolist()
        ['my-sp']
    """
    from syntaxlens.analyses.production.run import run

    return run(request)
