"""`lists`: who reads what, in which order."""

from dataclasses import KW_ONLY

from syntaxlens.core import Options, PathLike, SyntaxLensError, option, required
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, StimulusSource, TableSource, Target, WordFrequencies
from syntaxlens.models.options import Machine, Models
from syntaxlens.study import Request, Result, ResultsFolder, Stage, Table, command


class Presentation(Options):
    PANEL = "The experiment"

    question: str | None = option("column", None, "A yes-or-no question to follow the sentence.")
    answer: str | None = option("column", None, "Its right answer.")
    instructions: str | None = option("text", None, "What people read first. Default: in English.")
    scale: int = option("integer", 7, "The points of a rating scale.", bounds=(2, 9))
    apart: str = option(
        "choice",
        "auto",
        "What is never adjacent: any two items, or two of a condition. Default: items, if there "
        "are enough fillers.",
        choices=("auto", "items", "conditions"),
    )
    seed: int = option("integer", 0, "Seed for the orders and the distractors.", bounds=(0,))


class MazeOptions(Options):
    PANEL = "Maze"

    ban: PathLike | None = option("file", None, "Words that must not be distractors, one a line.")
    distractors: TableSource | None = option(
        "file", None, "Distractors to keep: an edited copy of distractors.csv."
    )
    least_surprisal: float = option("number", 21.0, "A distractor's, in bits.", bounds=(0, 100))
    least_lead: float = option("number", 10.0, "Its bits above the true word's.", bounds=(0, 100))


class Listing(
    Request,
    ResultsFolder,
    Presentation,
    MazeOptions,
    Columns,
    TableOptions,
    Target,
    WordFrequencies,
    Machine,
    kw_only=False,
):
    stimuli: StimulusSource = required("file", "Sentences, with their items and conditions.")
    models: Models | None = option("model", None, "For the Maze's distractors.", many="repeated")
    _: KW_ONLY
    fillers: StimulusSource | None = option(
        "file", None, "Sentences for every list. Those of the condition practice come first."
    )
    platform: str = option(
        "choice",
        "table",
        "What to write besides the table.",
        choices=("table", "pcibex", "jspsych"),
        flags=("--for", "--platform"),
    )
    task: str = option(
        "choice",
        "reading",
        "Self-paced reading, the Maze or ratings.",
        choices=("reading", "maze", "ratings"),
    )
    maze: bool = option("switch", False, "Write Maze distractors: the same as --task maze.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.maze and self.task == "ratings":
            raise SyntaxLensError("--maze and --task ratings are two tasks. Give one.")
        if self.maze:
            object.__setattr__(self, "task", "maze")
        if self.task != "maze" and (self.ban is not None or self.distractors is not None):
            raise SyntaxLensError("--ban and --distractors are for the Maze. Add --maze.")

    def rehearse(self) -> None:
        from syntaxlens.analyses.lists.materials import read_materials

        read_materials(self)


class Lists(Result):
    """The results of `lists`.

    Examples:
        >>> sl.lists("relatives.csv").lists["list"].unique().tolist()
        [1, 2]
    """

    table = Table("How often each condition occurs on each list.")
    lists = Table("Each list's trials in order.")
    distractors = Table("For the Maze, each sentence's distractors, to edit and give back.")
    words = Table("Each word with its distractor, and the surprisal of both.")
    FILES = ("experiment.html", "main.js")


@command(
    Listing,
    stage=Stage.PLAN,
    example="items.csv --fillers fillers.csv --for jspsych --out experiment",
    question="Who reads what, and how do I run it?",
    result=Lists,
)
def lists(request: Listing) -> Lists:
    """Make Latin-square lists, as a table or as an experiment for PCIbex or jsPsych.

    Returns:
        The lists, and any distractors.

    Examples:
        >>> sl.lists("relatives.csv").lists["order"].tolist()[:3]
        [1, 2, 3]
    """
    from syntaxlens.analyses.lists.run import run

    return run(request)
