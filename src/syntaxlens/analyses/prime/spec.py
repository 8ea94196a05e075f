"""What `prime` takes and gives."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from syntaxlens.core import Names, PathLike, SyntaxLensError, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Conditions, Sampling, TableSource
from syntaxlens.models.options import Models, ModelSettings
from syntaxlens.study import Request, Result, Stage, Table, TableOrReport, table_command


class Prime(
    Request, TableOrReport, Conditions, Sampling, TableOptions, ModelSettings, kw_only=False
):
    stimuli: TableSource | Sequence[TableSource] = required(
        "file",
        "Tables of prime_a, prime_b, target_a, target_b, or Prime-LM files. Each is a condition.",
        many="repeated",
    )
    models: Models = required("model", "Any model that score or compare takes.", many="repeated")
    _: KW_ONLY
    method: str = option(
        "choice",
        "auto",
        "How the prime is given; auto suits the model.",
        choices=("auto", "context", "learning", "cosine"),
    )
    learning_rate: float | None = option(
        "number", None, "The step on the prime. Default: 0.1 for sp, 0.01 for srn.", bounds=(0, 1e6)
    )
    by: str = option(
        "choice", "structure", "What gets an effect.", choices=("structure", "item", "layer")
    )
    label: Names = option(
        "column", None, "The condition. Several are crossed.", many="repeated", panel=Columns.PANEL
    )
    figure: PathLike | None = option(
        "output", None, "Draw the effects here: .svg, .pdf or .png.", holds="figure"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_by_context = self.method in ("auto", "context") and self.learning_rate is None
        if self.by == "layer" and not is_by_context:
            raise SyntaxLensError(
                "--by layer primes by context. Leave out --method and --learning-rate."
            )

    def rehearse(self) -> None:
        from syntaxlens.analyses.prime.run import prepared

        prepared(self)


class Priming(Result):
    """The results of `prime`, as `load` gives them."""

    structures = Table("The effect for each structure, where the main table is by item.")
    FIGURES = ("priming",)


@table_command(
    Prime,
    stage=Stage.USE,
    example="pairs.csv -m openai-community/gpt2",
    question="Does a sentence make another of the same structure easier?",
    result=Priming,
)
def prime(request: Prime) -> Priming:
    """Measure structural priming: a target after a prime of its structure, less after the other.

    Returns:
        A row for each model, variant, condition and structure, with the effect, the odds ratio and
        their 95% intervals; then a row for each two conditions, with the more primed less the
        other. With `by="layer"`, a row for each model and block, and one for `all`.

    Examples:
        >>> sl.prime("primes.csv", "my-sp")["structure"].tolist()
        ['a', 'b']
    """
    from syntaxlens.analyses.prime.run import run

    return run(request)
