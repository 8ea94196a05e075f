"""Commands that train models and look inside them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import syntaxlens as sl
from syntaxlens.cli import options as o
from syntaxlens.cli.output import check_files, emit
from syntaxlens.core.errors import SyntaxLensError

_CORPUS, _LEXICONS, _NETWORKS = "Corpus", "beagle and hhm", "sp and srn"
_Model = Annotated[
    str, Argument(help="A folder from `train`, or a vector file.", show_default=False)
]


def train(
    context_: Context,
    kind: Annotated[str, Argument(help="beagle, hhm, sp or srn.", show_default=False)],
    corpus: Annotated[
        list[Path],
        Argument(help="Text, TEI or CoNLL-U: files, folders or globs.", show_default=False),
    ],
    out: o.OutFolder,
    seed: o.Seed = 0,
    threads: Annotated[int | None, Option(help="Default: all cores.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model that is already there.")
    ] = False,
    checkpoint_seconds: Annotated[float, Option(help="The time between checkpoints.")] = 60,
    tokenized: Annotated[
        bool,
        Option(
            "--tokenized",
            help="A sentence a line, split at spaces; nothing else is done.",
            rich_help_panel=_CORPUS,
        ),
    ] = False,
    layout: Annotated[
        str,
        Option(
            help="auto, or what a line is: paragraphs, sentences or wrapped.",
            rich_help_panel=_CORPUS,
        ),
    ] = "auto",
    max_tokens: Annotated[
        int | None,
        Option(
            parser=o.count,
            metavar="COUNT",
            help="Stop reading here, as in 27M.",
            rich_help_panel=_CORPUS,
        ),
    ] = None,
    vocabulary: Annotated[
        int | None,
        Option(
            parser=o.count,
            metavar="COUNT",
            help="Default: 40,000 words for lexicons, 10,000 for networks.",
            rich_help_panel=_CORPUS,
        ),
    ] = None,
    dimensions: Annotated[
        int | None,
        Option(help="Default: 1,024. Powers of two are fastest.", rich_help_panel=_LEXICONS),
    ] = None,
    window: Annotated[
        int | None, Option(help="Words on each side. Default: 5.", rich_help_panel=_LEXICONS)
    ] = None,
    levels: Annotated[
        int | None, Option(help="hhm. Default: 2.", rich_help_panel=_LEXICONS)
    ] = None,
    information: Annotated[
        str | None,
        Option(help="beagle: both (default), order or context.", rich_help_panel=_LEXICONS),
    ] = None,
    stop_words: Annotated[
        str | None,
        Option(
            help="beagle: a file of them, or a count of frequent words. Default: 100.",
            rich_help_panel=_LEXICONS,
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(help="Run on the Dask cluster at this address.", rich_help_panel=_LEXICONS),
    ] = None,
    context: Annotated[
        str | None, Option(help="sp: both (default) or left.", rich_help_panel=_NETWORKS)
    ] = None,
    decay: Annotated[
        float | None,
        Option(help="sp. Default: 1.0, or 0.7 with left context.", rich_help_panel=_NETWORKS),
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(
            help="Default: 0.3 for sp, 0.2 with left context, 0.005 for srn.",
            rich_help_panel=_NETWORKS,
        ),
    ] = None,
    schedule: Annotated[
        str | None,
        Option(help="linear (default, down to 0) or constant.", rich_help_panel=_NETWORKS),
    ] = None,
    epochs: Annotated[int | None, Option(help="Default: 1.", rich_help_panel=_NETWORKS)] = None,
    shuffle: Annotated[
        bool | None,
        Option(
            "--shuffle/--no-shuffle",
            help="Default: shuffle the sentences.",
            rich_help_panel=_NETWORKS,
        ),
    ] = None,
    include_words: Annotated[
        Path | None,
        Option(help="Stimuli whose words must be in the vocabulary.", rich_help_panel=_NETWORKS),
    ] = None,
    hidden: Annotated[
        int | None, Option(help="srn. Default: 128.", rich_help_panel=_NETWORKS)
    ] = None,
) -> None:
    """Train word vectors (beagle, hhm) or a network (sp, srn). Run it again to resume.

    Example: syntaxlens train hhm novels/ --out my-hhm
    """
    options = o.keywords(context_, "kind", "corpus", "out")
    if stop_words and stop_words.isdecimal():
        options["stop_words"] = int(stop_words)
    sl.train(kind, corpus, out, **options)


def inspect(
    model: _Model,
    text: Annotated[
        str, Argument(help="A sentence for a network; words for a lexicon.", show_default=False)
    ],
    top: Annotated[int, Option(help="How many to list for each word.")] = 10,
    out: o.OutTable = None,
    figure: o.FigureFile = None,
) -> None:
    """Show what could stand at each word (network), or a word's neighbours (lexicon).

    Example: syntaxlens inspect my-hhm "mother quickly"
    """
    check_files(out, figure=figure, inputs=[model])
    emit(sl.inspect(model, text, top=top, figure=figure), out)


def export(
    model: _Model,
    out: o.OutFile,
    level: Annotated[int | None, Option(help="Default: the highest.")] = None,
) -> None:
    """Write a trained lexicon in word2vec text format.

    Example: syntaxlens export my-hhm --level 2 --out hhm.txt
    """
    check_files(out, inputs=[model], formats=None)  # the call checks its own formats
    sl.export(model, out, level=level)


def phrase_structure(
    context: Context,
    grammar: Annotated[Path, Argument(help="A context-free grammar, as text.", show_default=False)],
    sentences: Annotated[int, Option(help="The size of each of the three samples.")] = 10_000,
    decay: float = 0.01,
    learning_rate: float = 0.02,
    seed: o.Seed = 0,
    out: o.OutTable = None,
) -> None:
    """Read parts of speech and phrase depth off the single-layer network.

    Example: syntaxlens phrase-structure grammar.txt
    """
    check_files(out, inputs=[grammar])
    emit(sl.phrase_structure(grammar, **o.keywords(context, "grammar", "out")), out)


def recursion(
    context_: Context,
    language: Annotated[str, Argument(help="counting, mirror or identity.", show_default=False)],
    model: Annotated[str, Option("--model", "-m", help="sp or srn.")] = "sp",
    depths: Annotated[str, Option(help="The levels of embedding to test.")] = "0,1,2,3",
    train_depths: Annotated[
        str | None, Option(help="Train one model on these. Default: one for each depth.")
    ] = None,
    sentences: Annotated[int, Option(help="How many to train on.")] = 20_000,
    context: Annotated[str | None, Option(help="sp: left (default) or both.")] = None,
    decay: Annotated[float | None, Option(help="sp. Default: 0.3.")] = None,
    learning_rate: float | None = None,
    seed: o.Seed = 0,
    out: o.OutTable = None,
) -> None:
    """Test a network on an artificial recursive language, by depth.

    Example: syntaxlens recursion mirror -m sp --depths 1,2
    """
    check_files(out)
    options = o.keywords(context_, "language", "model", "out")
    for name in {"depths", "train_depths"} & options.keys():
        parts = options[name].split(",")
        if not all(part.strip().isdecimal() for part in parts):
            raise SyntaxLensError(
                f"{options[name]!r} is not a list of depths. Give whole numbers, as in 1,2,3."
            )
        options[name] = list(map(int, parts))
    emit(sl.recursion(language, model, **options), out)
