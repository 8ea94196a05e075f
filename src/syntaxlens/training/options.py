"""The options of training."""

from collections.abc import Sequence
from typing import Any

from syntaxlens.core import Options, PathLike, limits, option
from syntaxlens.core.executor import Scheduler
from syntaxlens.data.formats.options import WordingOptions

LAYOUTS = ("auto", "paragraphs", "wrapped", "sentences")


class Job(Options):
    """What every kind of model takes."""

    seed: int = option("integer", 0, "Seed for everything random.", bounds=(0,))
    threads: int | None = option("integer", None, "Default: all cores.", bounds=(1, 1024))
    overwrite: bool = option("switch", False, "Replace a model that is already there.")
    checkpoint_seconds: float = option("number", 60, "The time between checkpoints.")


class CorpusOptions(WordingOptions):
    """How a corpus is read."""

    PANEL = "Corpus"

    tokenized: bool = option("switch", False, "A sentence a line, split at spaces and no more.")
    layout: str = option("choice", "auto", "What a line is.", choices=LAYOUTS)
    max_tokens: int | None = option("count", None, "Stop reading here.", bounds=(1,))
    longest_sentence: int = option(
        "integer",
        limits.LONGEST_SENTENCE,
        "Break a longer sentence into pieces of this many tokens.",
        bounds=(2, limits.LONGEST_SENTENCE),
    )


class LexiconRecipe(Options):
    """For word vectors."""

    PANEL = "beagle and hhm"

    dimensions: int | None = option(
        "integer", None, "Default: 1,024. Powers of two are fastest.", bounds=(2, limits.DIMENSIONS)
    )
    window: int | None = option("integer", None, "Words on each side. Default: 5.", bounds=(1, 100))
    levels: int | None = option("integer", None, "For hhm. Default: 2.", bounds=(1, 100))
    information: str | None = option(
        "choice", None, "For beagle. Default: both.", choices=("both", "order", "context")
    )
    stop_words: int | PathLike | Sequence[str] | None = option(
        "text", None, "For beagle: a file of them, or a count of frequent words. Default: 100."
    )
    scheduler: Scheduler = option("text", None, "Run on the Dask cluster here.", scope="call")


class NetworkRecipe(Options):
    """For networks."""

    PANEL = "sp and srn"

    context: str | None = option("choice", None, "For sp. Default: both.", choices=("both", "left"))
    decay: float | None = option(
        "number", None, "For sp. Default: 1.0, or 0.7 with left context.", bounds=(0, 100)
    )
    learning_rate: float | None = option(
        "number",
        None,
        "Default: 0.3 for sp, 0.2 with left context, 0.005 for srn.",
        bounds=(1e-12, 1e12),
    )
    schedule: str | None = option(
        "choice", None, "Of the rate. Default: linear, down to 0.", choices=("constant", "linear")
    )
    epochs: int | None = option("integer", None, "Passes. Default: 1.", bounds=(1, 10**7))
    shuffle: bool | None = option("switch", None, "Shuffle the sentences. Default: yes.")
    include_words: Any = option("file", None, "Stimuli whose words must be in the vocabulary.")
    hidden: int | None = option(
        "integer", None, "For srn: its units. Default: 128.", bounds=(1, limits.DIMENSIONS)
    )


class Recipe(NetworkRecipe, LexiconRecipe):
    """What only some kinds take. None stands for the kind's default."""

    PANEL = "Corpus"

    order: int | None = option(
        "integer", None, "For ngram. Default: 5.", bounds=(1, 10), panel="ngram"
    )
    vocabulary: int | None = option(
        "count",
        None,
        "Default: 40,000 words for lexicons, 10,000 for networks, all for ngram.",
        bounds=(1, 10**9),
    )
