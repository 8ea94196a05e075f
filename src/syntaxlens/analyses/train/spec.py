"""`train`, `inspect` and `export`."""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import TYPE_CHECKING

from syntaxlens.core import PathLike, option, required
from syntaxlens.studies.training import TrainedModel
from syntaxlens.study import PrintedTable, Request, Result, Stage, command, table_command
from syntaxlens.training.options import CorpusOptions, Job, Recipe

if TYPE_CHECKING:
    from syntaxlens.data.formats.running_text import CorpusSource


class Train(Request, Job, CorpusOptions, Recipe, kw_only=False):
    kind: str = required(
        "choice", "The kind of model.", choices=("beagle", "hhm", "sp", "srn", "ngram")
    )
    corpus: "CorpusSource" = required(
        "file", "Text, TEI or CoNLL-U: files, folders or globs.", many="repeated"
    )
    out: PathLike = required("output", "The model's folder.")


@command(Train, stage=Stage.TRAINING, example="hhm novels/ --out my-hhm")
def train(request: Train) -> TrainedModel:
    """Train word vectors (beagle, hhm), a network (sp, srn) or an ngram. Run it again to resume.

    The corpus can also be any iterable of lines, or of lists of words. Options left as None take
    the kind's default, and one that the kind does not have is an error.

    Returns:
        The model, which works wherever its path does.

    Examples:
        >>> model = sl.train("sp", "corpus.txt", "left-sp", context="left")
        >>> sl.score(["The nurse gave a note."], model)["measure"].iloc[0]
        'causal'
    """
    from syntaxlens.analyses.train.run import run_train

    return run_train(request)


class Inspect(Request, PrintedTable, kw_only=False):
    model: PathLike = required("model", "A Hugging Face id, a model's folder or a vector file.")
    text: str = required("text", "A sentence or, for word vectors, some words.")
    _: KW_ONLY
    top: int = option("integer", 10, "How many to list for each word.", bounds=(1,))
    figure: PathLike | None = option(
        "output", None, "Also draw the candidates: .svg, .pdf or .png.", holds="figure"
    )


@table_command(Inspect, stage=Stage.TRAINING, example='my-hhm "mother quickly"')
def inspect(request: Inspect) -> Result:
    """Show what could stand at each word or, for word vectors, each word's neighbours.

    Returns:
        The candidates with their probabilities, or the neighbours at each level with their cosines.

    Examples:
        >>> sl.inspect("my-hhm", "nurse", top=2)["level"].tolist()
        [1, 1, 2, 2]
    """
    from syntaxlens.analyses.train.run import run_inspect

    return run_inspect(request)


class Export(Request, kw_only=False):
    model: PathLike = required("model", "A BEAGLE or HHM folder, or a vector file.")
    out: PathLike = required("output", "The file to write. A name that ends in .gz is gzipped.")
    _: KW_ONLY
    level: int | None = option("integer", None, "Which of HHM's levels. Default: the highest.")


@command(Export, stage=Stage.TRAINING, example="my-hhm --level 2 --out hhm.txt")
def export(request: Export) -> Path:
    """Write word vectors in word2vec's text format.

    Returns:
        The path of that file.

    Examples:
        >>> sl.export("my-hhm", "hhm.txt", level=1).name
        'hhm.txt'
    """
    from syntaxlens.analyses.train.run import run_export

    return run_export(request)
