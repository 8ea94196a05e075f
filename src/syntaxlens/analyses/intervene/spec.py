"""What `intervene` takes and gives."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from syntaxlens.core import Names, option, require_choice, required
from syntaxlens.core.executor import Scheduler
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, TableSource, Target
from syntaxlens.models.options import Layers, Machine, Models
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

METHODS = ("swap", "mean", "probe", "learned", "random")


class Intervene(Request, ResultsFolder, Columns, TableOptions, Target, kw_only=False):
    stimuli: TableSource = required(
        "file", "Items in two conditions, a SyntaxGym suite, or CausalGym's templates."
    )
    models: Models = required("model", "A causal or masked transformer.", many="repeated")
    _: KW_ONLY
    methods: Names = option(
        "choice", None, "A sheet's default leaves out learned.", choices=METHODS, many="commas"
    )
    task: Names = option("text", None, "Only these of a file's templates.", many="repeated")
    layers: Layers = option("text", None, "Only these blocks, as in 4-7,12.", many="commas")
    steps: int = option("integer", 100, "Training steps for a direction.", bounds=(1, 100_000))
    seed: int = option("integer", 0, "Seed for everything random.", bounds=(0,))
    device: str = option(
        "text", "auto", "auto, cpu, cuda or mps.", scope="machine", panel=Machine.PANEL
    )
    scheduler: Scheduler = option(
        "text", None, "Run the tasks on the Dask cluster here.", scope="call", panel=Machine.PANEL
    )
    cache: bool = option(
        "switch", True, "Keep finished tasks, to resume.", scope="machine", panel=Machine.PANEL
    )

    def rehearse(self) -> None:
        from syntaxlens.analyses.intervene.planning import plan_for

        plan_for(self)


class Interventions(Result):
    """The results of `intervene`.

    Examples:
        >>> result = sl.intervene("agreement.csv", "openai-community/gpt2", target="verb_position")
        >>> result.summary["method"].tolist()
        ['swap', 'mean', 'probe', 'random']
    """

    table = Table("A row for each model, task, method, layer and region.")
    summary = Table("For each method, the largest effect in a layer, averaged over layers.")
    items = Table("The tested items, with the unedited model's preference in each.")
    FIGURES = ("sites", "sites-[0-9]*")

    @property
    def preview(self) -> "pd.DataFrame":
        from syntaxlens.study.formatting import in_bits

        summary = in_bits(self.summary, ["effect", "control", "length_control"])
        shown = summary[["model", "task", "method", "effect", "control", "accuracy"]]
        if "length_control" in summary and summary["length_control"].any():
            shown.insert(5, "length alone", summary["length_control"])
        return shown.rename(columns={"effect": "effect (bits)", "accuracy": "unedited accuracy"})

    def figure(self, task: str | None = None, model: str | None = None) -> "Figure":
        """Draw the heat maps.

        Args:
            task: A task, or the name of a figure. Default: the first.
            model: Default: the first.

        Returns:
            A Matplotlib figure, to restyle or save.
        """
        every = self.summary[["model", "task"]].drop_duplicates(ignore_index=True)
        if task in self.charts and task not in set(every["task"]):
            return super().figure(task)
        cases = every
        for column, name in (("task", task), ("model", model)):
            if name is not None:
                require_choice(f"The {column}", name, list(cases[column].unique()))
                cases = cases[cases[column] == name]
        return super().figure(f"sites-{cases.index[0] + 1}" if len(every) > 1 else "sites")


@command(
    Intervene,
    stage=Stage.USE,
    example="items.csv -m openai-community/gpt2 --target verb --out results",
    question="At which layers and words does a transformer use the difference?",
    result=Interventions,
)
def intervene(request: Intervene) -> Interventions:
    """Edit one state at a time towards the other condition's, and see what the model then expects.

    Returns:
        Each method's effect at each layer and region. `save()` writes them with a report.

    Examples:
        >>> result = sl.intervene("agreement.csv", "openai-community/gpt2", target="verb_position")
        >>> result.table["region"].unique().tolist()[-2:]
        ['target-2', 'target-1']
    """
    from syntaxlens.analyses.intervene.run import run

    return run(request)
