"""Commands about sentence vectors."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import check_files, check_folder, show_comparison
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import atomic_file
from syntaxlens.core.progress import note

_STATISTICS = "Statistics"


def demo(out: o.OutFolder = Path("demo-out")) -> None:
    """Run the main job on built-in stimuli, with BERT and random vectors.

    Example: syntaxlens demo --out demo-out
    """
    show_comparison(sl.demo(out), out)


def compare(
    context: Context,
    stimuli: o.Stimuli,
    models: o.Models,
    out: o.OutFolder,
    text: o.Text = None,
    label: o.Label = None,
    group: o.Group = None,
    conditions: o.Conditions = None,
    sheet: o.Sheet = None,
    wide: o.Wide = None,
    cycle: o.Cycle = None,
    layers: o.Layers = None,
    compose: o.Compose = None,
    pooling: o.Pooling = "mean",
    dimensions: o.Dimensions = 1024,
    reshuffle: o.Reshuffle = 0.5,
    truncate: o.Truncate = False,
    unknown: Annotated[
        str,
        Option(
            help="Give unknown words random vectors, or drop their sentences.",
            rich_help_panel="Sentence vectors",
        ),
    ] = "random",
    test: Annotated[
        Path | None,
        Option(
            help="Train on STIMULI, and report results on this file.", rich_help_panel=_STATISTICS
        ),
    ] = None,
    resamples: Annotated[
        int,
        Option(
            help="Permutations; 0 turns off tests, intervals and controls.",
            rich_help_panel=_STATISTICS,
        ),
    ] = 999,
    probe_c: Annotated[
        float, Option(help="The probe's inverse regularisation.", rich_help_panel=_STATISTICS)
    ] = 0.01,
    balance: Annotated[
        bool,
        Option(
            "--balance",
            help="Train on equally many of each condition.",
            rich_help_panel=_STATISTICS,
        ),
    ] = False,
    untrained: Annotated[
        bool,
        Option(
            "--untrained",
            help="Add each transformer with untrained weights.",
            rich_help_panel=_STATISTICS,
        ),
    ] = False,
    standardized: Annotated[
        bool,
        Option(
            "--standardized", help="Add d′ on standardised dimensions.", rich_help_panel=_STATISTICS
        ),
    ] = False,
    code_length: Annotated[
        bool, Option("--code-length", help="Add online code length.", rich_help_panel=_STATISTICS)
    ] = False,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    cache: o.Cache = True,
    scheduler: o.Scheduler = None,
) -> None:
    """Find which embeddings and layers tell your conditions apart.

    Example: syntaxlens compare items.xlsx -m google-bert/bert-base-uncased -m random --out results
    """
    check_folder(
        out,
        ["results.csv", "best.csv", "similarity.csv", "sentences.csv"],
        inputs=[stimuli, test or ""],
    )
    result = sl.compare(stimuli, models, **o.keywords(context, "stimuli", "models", "out"))
    result.save(out)
    show_comparison(result, out)


def embed(
    context: Context,
    stimuli: o.Stimuli,
    model: o.OneModel,
    out: o.OutFile,
    text: o.Text = None,
    label: o.Label = None,
    group: o.Group = None,
    conditions: o.Conditions = None,
    sheet: o.Sheet = None,
    wide: o.Wide = None,
    cycle: o.Cycle = None,
    layers: o.Layers = None,
    compose: o.Compose = None,
    pooling: o.Pooling = "mean",
    dimensions: o.Dimensions = 1024,
    reshuffle: o.Reshuffle = 0.5,
    truncate: o.Truncate = False,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    cache: o.Cache = True,
    scheduler: o.Scheduler = None,
) -> None:
    """Save sentence vectors: one float32 array for each variant, rows in input order.

    Example: syntaxlens embed items.csv -m random --out vectors.npz
    """
    import numpy as np

    if len(model) > 1:
        raise SyntaxLensError("embed takes one model. Run it once for each, with its own --out.")
    check_files(out, inputs=[stimuli, *model], formats=[".npz"])
    vectors = sl.embed(stimuli, model[0], **o.keywords(context, "stimuli", "model", "out"))
    with atomic_file(out) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **vectors)
    note(f"Wrote {out}: {', '.join(vectors)}.")
