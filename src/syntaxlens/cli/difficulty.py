"""Commands about surprisal."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import check_files, check_folder, emit, say, show, write_table
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.options import require_choice
from syntaxlens.core.progress import note

_EFFECTS = "Condition effects"
_Every = Annotated[int, Option(help="Use every n-th item, from the first.")]
_ON_A_TERMINAL = {
    "word": ["word", "surprisal", "surprisal_corrected", "unknown"],
    "region": ["region", "content", "surprisal"],
    "sentence": ["sentence", "surprisal", "perplexity"],
}


def score(
    context: Context,
    stimuli: o.Stimuli,
    models: o.Scorers,
    by: Annotated[str, Option(help="word, region or sentence.")] = "word",
    out: o.OutTable = None,
    text: o.Text = None,
    label: o.Label = None,
    group: o.Group = None,
    conditions: o.Conditions = None,
    sheet: o.Sheet = None,
    wide: o.Wide = None,
    cycle: o.Cycle = None,
    effects: Annotated[
        Path | None, Option(help="Write by-item paired differences here.", rich_help_panel=_EFFECTS)
    ] = None,
    figure: Annotated[
        Path | None,
        Option(help="Draw each condition's profile: .svg, .pdf or .png.", rich_help_panel=_EFFECTS),
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            help="The column with the critical word's position, from 1.", rich_help_panel=_EFFECTS
        ),
    ] = None,
    spillover: Annotated[
        int, Option(help="How many words after it to include.", rich_help_panel=_EFFECTS)
    ] = 0,
    corrected: Annotated[
        bool,
        Option(
            "--corrected", help="Base effects on corrected surprisal.", rich_help_panel=_EFFECTS
        ),
    ] = False,
    device: o.Device = "auto",
    scheduler: o.Scheduler = None,
) -> None:
    """Give the surprisal of each word, region or sentence, in bits.

    Example: syntaxlens score items.csv -m openai-community/gpt2 --by sentence
    """
    require_choice("--by", by, _ON_A_TERMINAL)
    check_files(out, effects, figure=figure, inputs=[stimuli])
    options = o.keywords(
        context, "stimuli", "models", "by", "out", "effects", "figure", "corrected"
    )
    if effects or figure:
        result = sl.condition_effects(stimuli, models, corrected=corrected, **options)
        table = result.scores(by)
        if effects:
            write_table(result.table, effects)
        if figure:
            from syntaxlens.report.figures import save_figure

            save_figure(result.figure(), figure)
    elif corrected:
        raise SyntaxLensError(
            "--corrected applies to --effects and --figure. Scores always include both values."
        )
    else:
        table = sl.score(stimuli, models, by=by, **options)
    emit(table, out, on_terminal=["model", "measure", "sentence_index", *_ON_A_TERMINAL[by]])


def suite(
    context: Context,
    files: Annotated[
        list[Path],
        Argument(
            help="SyntaxGym JSON or BLiMP JSONL files, or folders of them.", show_default=False
        ),
    ],
    models: o.Scorers,
    by: Annotated[str, Option(help="suite, or item for each item's result.")] = "suite",
    every: _Every = 1,
    skip_equalities: Annotated[
        bool, Option("--skip-equalities", help="Leave out predictions with '='.")
    ] = False,
    out: o.OutTable = None,
    device: o.Device = "auto",
    scheduler: o.Scheduler = None,
) -> None:
    """Run SyntaxGym or BLiMP test suites.

    Example: syntaxlens suite mvrr.json passive_1.jsonl -m openai-community/gpt2
    """
    check_files(out, inputs=files)
    table = sl.suite(files, models, **o.keywords(context, "files", "models", "out"))
    emit(table, out, on_terminal=list(table.columns[:-1]))
    if by == "suite" and table["suite"].nunique() > 1:
        for model, own in table.groupby("model", sort=False):
            note(f"{model}: mean accuracy {own['accuracy'].mean():.3f} over {len(own)} suites.")


def prime(
    context: Context,
    stimuli: Annotated[
        Path,
        Argument(
            help="A table of prime_a, prime_b, target_a, target_b, or a Prime-LM file.",
            show_default=False,
        ),
    ],
    models: o.Models,
    method: Annotated[str, Option(help="auto, context, learning or cosine.")] = "auto",
    learning_rate: Annotated[
        float | None, Option(help="The step on the prime. Default: 0.1 for sp, 0.01 for srn.")
    ] = None,
    every: _Every = 1,
    out: o.OutTable = None,
    sheet: o.Sheet = None,
    layers: o.Layers = None,
    compose: o.Compose = None,
    pooling: o.Pooling = "mean",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    cache: o.Cache = True,
    scheduler: o.Scheduler = None,
) -> None:
    """Measure structural priming.

    Example: syntaxlens prime pairs.csv -m openai-community/gpt2
    """
    check_files(out, inputs=[stimuli])
    table = sl.prime(stimuli, models, **o.keywords(context, "stimuli", "models", "out"))
    emit(table, out, on_terminal=list(table.columns[:-1]))


def reading_times(
    context: Context,
    table: Annotated[Path, Argument(help="A table with a row for each word.", show_default=False)],
    models: o.Scorers,
    out: o.OutFolder,
    word: Annotated[str | None, Option(help="The word column.")] = None,
    time: Annotated[str | None, Option(help="The column of times, in ms.")] = None,
    group: Annotated[str | None, Option(help="The column that names the text.")] = None,
    position: Annotated[
        str | None, Option(help="The column with the word's place in its text.")
    ] = None,
    frequency: Annotated[
        str | None, Option(help="A column, or a file of words and counts. Default: wordfreq.")
    ] = None,
    language: Annotated[str, Option(help="The language code for wordfreq.")] = "en",
    sheet: o.Sheet = None,
    device: o.Device = "auto",
    scheduler: o.Scheduler = None,
) -> None:
    """Test whether surprisal predicts reading times.

    Example: syntaxlens reading-times times.tsv -m openai-community/gpt2 --time rt --out results
    """
    from syntaxlens.report.tables import reading_summary

    check_folder(out, ["results.csv", "words.csv"], inputs=[table, frequency or ""])
    result = sl.reading_times(table, models, **o.keywords(context, "table", "models", "out"))
    result.save(out)
    show(reading_summary(result.table))
    say(f"Open {out / 'report.html'}", "bold")
