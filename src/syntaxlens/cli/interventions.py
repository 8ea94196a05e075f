"""The command about what a model uses."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import show, show_answer
from syntaxlens.studies.commands import COMMANDS, claim_folder_for


@o.taking(*COMMANDS["intervene"].groups)
def intervene(
    stimuli: Annotated[
        Path, o.argument("Items in two conditions, a SyntaxGym suite, or CausalGym's templates.")
    ],
    models: Annotated[
        list[str], Option("--model", "-m", help="A Hugging Face id or folder. Repeat for several.")
    ],
    out: o.OutFolder,
    overwrite: o.Overwrite = False,
    **options: Any,
) -> None:
    """Find the layers and words at which a transformer uses a difference.

    Example: syntaxlens intervene items.csv -m openai-community/gpt2 --target verb --out results
    """
    from syntaxlens.studies.intervene.result import shown_summary

    claim_folder_for("intervene", out, [stimuli], overwrite=overwrite)
    result = sl.intervene(stimuli, models, **options)
    result.save(out, overwrite=overwrite)
    show(shown_summary(result.summary), fold_constants=True)
    show_answer(result, out)
