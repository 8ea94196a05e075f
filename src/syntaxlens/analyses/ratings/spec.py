"""`ratings`: does a model find acceptable what people do?"""

from syntaxlens.core import required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import TableSources
from syntaxlens.data.trial_options import RatingColumns
from syntaxlens.models.options import Machine, Models
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command


class Rating(Request, ResultsFolder, RatingColumns, TableOptions, Machine, kw_only=False):
    table: TableSources = required(
        "file",
        "A table with a row for each sentence or rating, or a platform's files.",
        many="repeated",
    )
    models: Models = required("model", "A language model, or a trained network.", many="repeated")

    def rehearse(self) -> None:
        from syntaxlens.analyses.ratings.run import prepare

        prepare(self)


class Ratings(Result):
    """The results of `ratings`.

    Examples:
        >>> "disagreement" in sl.ratings("ratings.csv", "my-sp").sentences
        True
    """

    table = Table("Pearson's r for each model and predictor, and its gain over any conditions.")
    baselines = Table("The same for shortness, word frequency and condition, which need no model.")
    differences = Table("The paired difference in r between each two models.")
    sentences = Table("Each sentence's mean rating, its predictors, and their `disagreement`.")
    participants = Table("Each participant's own correlations.")
    effects = Table("With conditions, each effect for people and for each model and predictor.")
    FIGURES = ("ratings", "effects")


@command(
    Rating,
    stage=Stage.PEOPLE,
    example="ratings.csv -m openai-community/gpt2 --rating rating --out results",
    question="Does a model find acceptable what people do?",
    result=Ratings,
)
def ratings(request: Rating) -> Ratings:
    """Correlate models with people's acceptability ratings or preferences.

    Returns:
        The correlations with their intervals, the differences between models, and each sentence.

    Examples:
        >>> sl.ratings("ratings.csv", "my-sp").table["predictor"].tolist()
        ['log-probability', 'mean', 'slor']
    """
    from syntaxlens.analyses.ratings.run import run

    return run(request)
