"""Commands that set a model beside people."""

from pathlib import Path
from typing import Annotated, Any

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import show, show_answer
from syntaxlens.studies.commands import COMMANDS, claim_folder_for


@o.taking(*COMMANDS["reading-times"].groups)
def reading_times(
    table: Annotated[Path, o.argument("A table with a row for each word, or for each trial.")],
    models: o.Scorers,
    out: o.OutFolder,
    overwrite: o.Overwrite = False,
    **options: Any,
) -> None:
    """Test whether surprisal predicts reading times, and the effects of your conditions.

    Example: syntaxlens reading-times times.tsv -m openai-community/gpt2 --time rt --out results
    """
    from syntaxlens.studies.reading.result import reading_summary

    inputs = [table, options["predict"], options["observed"]]
    claim_folder_for("reading-times", out, inputs, options, overwrite=overwrite)
    result = sl.reading_times(table, models, **options)
    result.save(out, overwrite=overwrite)
    show(reading_summary(result.table))
    show_answer(result, out)


@o.taking(*COMMANDS["ratings"].groups)
def ratings(
    table: Annotated[Path, o.argument("A table with a row for each sentence, or for each rating.")],
    models: o.Scorers,
    out: o.OutFolder,
    overwrite: o.Overwrite = False,
    **options: Any,
) -> None:
    """Correlate models with people's acceptability ratings or preferences.

    Example: syntaxlens ratings ratings.csv -m openai-community/gpt2 --rating rating --out results
    """
    from syntaxlens.studies.ratings.result import rating_summary

    claim_folder_for("ratings", out, [table], overwrite=overwrite)
    result = sl.ratings(table, models, **options)
    result.save(out, overwrite=overwrite)
    show(rating_summary(result.table), fold_constants=True)
    show_answer(result, out)
