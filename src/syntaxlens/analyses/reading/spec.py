"""`reading-times`: does a model's surprisal predict how long people take?"""

from collections.abc import Mapping
from dataclasses import KW_ONLY

from syntaxlens.analyses.options import MixedModels
from syntaxlens.core import Names, Options, SyntaxLensError, option, required
from syntaxlens.core.options import flag
from syntaxlens.data.options import StimulusSource, TableSources, Target
from syntaxlens.data.trial_options import TrialOptions
from syntaxlens.models.options import Machine, Models
from syntaxlens.predictors.options import Trees, Variants
from syntaxlens.study import Result, ResultsFolder, Stage, Table, command


class Effects(Options):
    PANEL = "Predicted and observed effects"

    log: bool = option("switch", False, "Regress log time. Effects are still given in ms.")
    lags: int | None = option(
        "integer",
        None,
        "Earlier words in the regression. Default: 2 for times, or else 0.",
        bounds=(0, 2),
    )
    fit_on: Names = option(
        "text", None, "Fit on this condition, such as fillers; predict the rest.", many="repeated"
    )
    predict: StimulusSource | None = option("file", None, "Other stimuli, to predict effects for.")
    predict_text: Names = option(
        "column", None, "Their sentence column. Several are regions.", many="repeated"
    )
    predict_label: str | None = option("column", None, "Their condition column.")
    predict_group: str | None = option("column", None, "Their item column.")
    observed: TableSources | None = option(
        "file", None, "People's effects on those stimuli.", many="repeated"
    )
    observed_contrast: Names | Mapping[str, str] = option(
        "text", None, "LABEL=B - A, for a contrast that has another name there.", many="pairs"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (
            "observed",
            "observed_contrast",
            "predict_text",
            "predict_label",
            "predict_group",
        ):
            if self.predict is None and getattr(self, name) is not None:
                raise SyntaxLensError(
                    f"{flag(name)} goes with other stimuli. Name their file with --predict."
                )


class Reading(
    MixedModels,
    ResultsFolder,
    TrialOptions,
    Effects,
    Target,
    Trees,
    Variants,
    Machine,
    kw_only=False,
):
    table: TableSources = required(
        "file", "A table with a row for each word or trial, or a platform's files.", many="repeated"
    )
    models: Models | None = option(
        "model", None, "A language model, or a trained network.", many="repeated"
    )
    _: KW_ONLY
    predictors: Names = option(
        "column",
        None,
        "Rivals to surprisal: integration, storage, attention, entropy, or your columns.",
        many="commas",
        panel=Trees.PANEL,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.models is None and not self.predictors:
            raise SyntaxLensError("Name a model with -m, or other predictors with --predictors.")

    def rehearse(self) -> None:
        from syntaxlens.analyses.reading.run import prepare

        prepare(self)


class ReadingTimes(Result):
    """The results of `reading_times`.

    Examples:
        >>> "residual" in sl.reading_times("times.csv", "my-sp").words
        True
    """

    table = Table("For each outcome, each model's held-out gain in nats a word, and its slope.")
    words = Table("A row for each outcome, model and word, with all the predictors.")
    trials = Table("Each row of the input, for each outcome and model, with the predictors.")
    exclusions = Table("How many rows were left out for each reason, and how many analysed.")
    effects = Table("For each contrast and region, people's effect and each model's, for a word.")
    item_effects = Table("The same for each item.")
    contrasts = Table("Each condition's weight in each contrast.")
    mixed = Table("With `mixed=True`, the estimates from lmerTest, and its warnings.")
    predictors = Table("Each rival's slope, gain and unique gain. A model's surprisal is one.")
    predictor_pairs = Table("Each two rivals' correlation, and the lead of the first in gain.")
    rivals = Table("In a contest, the regression's rows with all the rivals, for the R script.")
    FIGURES = ("contest", "effects", "reading-times")
    FILES = ("analysis.R", "trees.conllu", "other-trees.conllu")


@command(
    Reading,
    stage=Stage.PEOPLE,
    example="times.tsv -m openai-community/gpt2 --time rt --out results",
    question="Does a model's surprisal predict how long people take over each word?",
    result=ReadingTimes,
)
def reading_times(request: Reading) -> ReadingTimes:
    """Test whether surprisal predicts reading times, eyes or EEG, and your conditions' effects.

    Returns:
        Each model's held-out gain and slope, the effects, and every word's predictors.

    Examples:
        >>> sl.reading_times("times.csv", "my-sp", time="rt").table["n_texts"].tolist()
        [8]
    """
    from syntaxlens.analyses.reading.run import run

    return run(request)
