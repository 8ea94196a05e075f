"""`score`, and `condition_effects`, which is the same run with the effects as its main table."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from syntaxlens.core import Names, PathLike, SyntaxLensError, option, require_choice, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import (
    UNITS,
    Carrying,
    Columns,
    StimulusSource,
    Target,
    WordFrequencies,
)
from syntaxlens.models.options import Layers, Machine, Models, layer_numbers
from syntaxlens.predictors import OPTIONAL
from syntaxlens.predictors.options import Trees, Variants
from syntaxlens.study import Request, Result, Stage, Table, TableOrReport, command, table_command

if TYPE_CHECKING:
    import pandas as pd

_MODELS = "A Hugging Face id or folder, a trained network or, in Python, a Scorer."


class Compared(Request, Columns, Carrying, TableOptions, Target, Variants, Machine, kw_only=False):
    stimuli: StimulusSource = required("file", "Sentences, with any items and conditions.")
    models: Models = required("model", _MODELS, many="repeated")
    _: KW_ONLY
    corrected: bool = option("switch", False, "Use the word-boundary correction in the effects.")


class Score(Compared, TableOrReport, Trees, WordFrequencies):
    by: str = option("choice", "word", "What each row is for.", choices=UNITS)
    layers: Layers = option(
        "text", None, "Score from these layers of a transformer: all, or 4-7,12.", many="commas"
    )
    predictors: Names = option(
        "choice", None, "More columns for each word.", choices=OPTIONAL, many="commas"
    )
    effects: PathLike | None = option(
        "output", None, "Write each contrast's mean paired difference here.", holds="effects"
    )
    item_effects: PathLike | None = option(
        "output", None, "Write each item's differences here.", holds="item_effects"
    )
    figure: PathLike | None = option(
        "output", None, "Draw each condition's profile: .svg, .pdf or .png.", holds="figure"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        layer_numbers(self.layers)
        if self.predictors and self.by != "word":
            raise SyntaxLensError(f"--predictors describe single words. Leave out --by {self.by}.")
        if self.layers is not None and self.asks_for_effects:
            raise SyntaxLensError(
                "--layers adds to the table of scores, not to effects. Run the command once with "
                "it, and once with --effects or --figure."
            )

    @property
    def asks_for_effects(self) -> bool:
        return bool(self.effects or self.item_effects or self.figure)

    def rehearse(self) -> None:
        from syntaxlens.analyses.score.scores import rehearse

        rehearse(self)


class Surprisals(Result):
    """The results of `score`, as `load` gives them."""

    table = Table("Each model's surprisal for each word, region or sentence.")
    words = Table("The same for each word, if `table` is for regions or sentences.")
    effects = Table("Each contrast in each region, with a t interval over items.")
    profile = Table("Each condition's mean in each region, with a t interval over items.")
    item_effects = Table("Each item's difference, for each of the effects.")
    FIGURES = ("profile", "sentences")
    FILES = ("trees.conllu",)


class ConditionEffects(Surprisals):
    """The results of `condition_effects`.

    Examples:
        >>> sl.condition_effects("relatives.csv", "my-sp").profile["condition"].tolist()
        ['subject', 'object']
    """

    table = Table("The same as `effects`.", file="effects")
    words = Table("Each model's surprisal for each word.", file="results")
    _tabulate: "Callable[[str], pd.DataFrame] | None" = None

    def scores(self, by: str = "word") -> "pd.DataFrame":
        """Give the surprisals behind the effects, without scoring again.

        Args:
            by: A row for each `word`, `region` or `sentence`.

        Returns:
            What `score` would.

        Examples:
            >>> len(sl.condition_effects("relatives.csv", "my-sp").scores("sentence"))
            48
        """
        require_choice("--by", by, UNITS)
        if self._tabulate:
            return self._tabulate(by)
        if by != "word":
            raise SyntaxLensError(f"Only the words were saved. Call `score` with by={by!r}.")
        return self.words


@table_command(
    Score,
    stage=Stage.DIFFICULTY,
    example="items.csv -m openai-community/gpt2 --by sentence",
    question="How surprising is each word, and do my conditions differ in that?",
    result=Surprisals,
)
def score(request: Score) -> Surprisals:
    """Give the surprisal of each word, region or sentence, in bits.

    Returns:
        Each model's surprisals, followed by the input's other columns.

    Examples:
        >>> sl.score(["The nurse left."], "my-sp")["word"].tolist()
        ['The', 'nurse', 'left.']
    """
    from syntaxlens.analyses.score.run import run

    return run(request)


@command(Compared, name="score", result=ConditionEffects)  # it is saved, and redone, as `score`
def condition_effects(request: Compared) -> ConditionEffects:
    """Take by-item paired differences in each region: main effects, interactions, simple effects.

    Returns:
        The effects in bits with their intervals, each condition's means, and the scores.

    Examples:
        >>> effects = sl.condition_effects("relatives.csv", "my-sp", target="verb_position")
        >>> effects.table[["region", "contrast", "n"]].to_numpy().tolist()
        [['target', 'object - subject', 24]]
    """
    from syntaxlens.analyses.score.run import run_effects

    return run_effects(Score(**vars(request)))
