"""`check`: find the faults in a draft of the stimuli, while they are cheap to mend."""

from dataclasses import KW_ONLY

from syntaxlens.core import Names, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, StimulusSource, Target, WordFrequencies
from syntaxlens.models.options import Machine, Models
from syntaxlens.predictors.options import Trees
from syntaxlens.study import Request, Result, Stage, Table, TableOrReport, table_command


class Check(
    Request,
    TableOrReport,
    Columns,
    TableOptions,
    Target,
    Trees,
    WordFrequencies,
    Machine,
    kw_only=False,
):
    stimuli: StimulusSource = required("file", "Sentences, with any items and conditions.")
    models: Models | None = option(
        "model", None, "Also look for unknown words, split targets and outliers.", many="repeated"
    )

    _: KW_ONLY
    predictors: Names = option(
        "column",
        None,
        "Also compare the conditions on these: built-in ones, or your columns.",
        many="commas",
        panel=Trees.PANEL,
    )

    def rehearse(self) -> None:
        from syntaxlens.analyses.check.run import read_draft

        read_draft(self)


class Checked(Result):
    """The results of `check`, as `load` gives them."""

    table = Table("A row for each finding.")
    FIGURES = ("lengths",)
    FILES = ("trees.conllu",)


@table_command(
    Check,
    stage=Stage.PLAN,
    example="items.xlsx --target verb_position",
    question="Are my stimuli sound and matched?",
    result=Checked,
)
def check(request: Check) -> Checked:
    """Find missing cells, stray words and unmatched conditions in a draft of the stimuli.

    Returns:
        The `row`, `item`, `kind` and `message` of each finding. The first two are empty where it
        concerns the whole sheet.

    Examples:
        >>> sorted(set(sl.check("relatives.csv")["kind"]))
        ['power', 'read']
    """
    from syntaxlens.analyses.check.run import run

    return run(request)
