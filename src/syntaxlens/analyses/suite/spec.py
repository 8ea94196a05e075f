"""`suite`: targeted syntactic evaluation with SyntaxGym and BLiMP files."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from syntaxlens.core import Names, Options, PathLike, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Sampling, TableSource
from syntaxlens.models.options import Machine, Models
from syntaxlens.study import Request, Result, Stage, Table, TableOrReport, table_command


class Pairs(Options):
    PANEL = Columns.PANEL

    good: str | None = option(
        "column", None, "The acceptable sentences. With a sentence a row: odd, even or COL=VALUE."
    )
    bad: str | None = option("column", None, "The unacceptable sentences.")
    text: str | None = option("column", None, "The sentences, if each has a row of its own.")
    label: Names = option("column", None, "Break the results down by this.", many="repeated")


class RunSuites(Request, TableOrReport, Pairs, Sampling, TableOptions, Machine, kw_only=False):
    files: TableSource | Sequence[PathLike] = required(
        "file", "SyntaxGym JSON, tables of minimal pairs, or folders of them.", many="repeated"
    )
    models: Models = required("model", "A language model or a trained network.", many="repeated")
    _: KW_ONLY
    by: str = option("choice", "suite", "What each row is for.", choices=("suite", "item"))
    normalize: str = option(
        "choice", "none", "With tokens, compare surprisal per token.", choices=("none", "tokens")
    )
    skip_equalities: bool = option("switch", False, "Leave out predictions with '='.")

    def rehearse(self) -> None:
        from syntaxlens.analyses.suite.run import prepare

        prepare(self)

    def tested_sentences(self) -> list[dict[str, str]]:
        from syntaxlens.analyses.suite.run import prepare

        return [
            {
                "suite": trial.suite,
                "item": trial.item.name,
                "condition": version.condition,
                "sentence": version.text.text,
            }
            for trial in prepare(self)[0]
            for version in trial.versions
        ]


class SuiteResults(Result):
    """The results of `suite`, as `load` gives them."""

    suites = Table("Each model's accuracy on each suite, if `table` is by item.")
    items = Table("Each model's result on each item, if `table` is by suite.")
    FIGURES = ("accuracy",)


@table_command(
    RunSuites,
    stage=Stage.DIFFICULTY,
    example="mvrr.json passive_1.jsonl -m openai-community/gpt2",
    question="Does the model find the ungrammatical sentence the more surprising?",
    result=SuiteResults,
)
def suite(request: RunSuites) -> SuiteResults:
    """Run SyntaxGym suites, or minimal pairs such as BLiMP, in any language.

    Returns:
        Accuracy on each suite with a Wilson interval or, with `by="item"`, each item's result.

    Examples:
        >>> "accuracy_low" in sl.suite("agreement.json", "my-sp")
        True
    """
    from syntaxlens.analyses.suite.run import run

    return run(request)
