"""The options of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syntaxlens.core import limits
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import Options, option

_CORPUS, _LEXICONS, _NETWORKS = "Corpus", "beagle and hhm", "sp and srn"
LAYOUTS = ("auto", "paragraphs", "wrapped", "sentences")


@dataclass(frozen=True)
class Job(Options):
    """What every kind of model takes."""

    seed: int = option(0, "Seed for everything random.", bounds=(0,))
    threads: int | None = option(None, "Default: all cores.", bounds=(1, 1024))
    overwrite: bool = option(False, "Replace a model that is already there.")
    checkpoint_seconds: float = option(60, "The time between checkpoints.")
    tokenized: bool = option(
        False, "A sentence a line, split at spaces; nothing else is done.", panel=_CORPUS
    )
    layout: str = option(
        "auto",
        "auto, or what a line is: paragraphs, sentences or wrapped.",
        choices=LAYOUTS,
        panel=_CORPUS,
    )
    max_tokens: int | None = option(
        None, "Stop reading here.", bounds=(1,), typed="count", panel=_CORPUS
    )


_SIZES = (2, limits.DIMENSIONS)


@dataclass(frozen=True)
class Recipe(Options):
    """What only some kinds take. None stands for the kind's default."""

    vocabulary: int | None = option(
        None,
        "Default: 40,000 words for lexicons, 10,000 for networks.",
        bounds=(1, 10**9),
        typed="count",
        panel=_CORPUS,
    )
    dimensions: int | None = option(
        None, "Default: 1,024. Powers of two are fastest.", bounds=_SIZES, panel=_LEXICONS
    )
    window: int | None = option(
        None, "Words on each side. Default: 5.", bounds=(1, 100), panel=_LEXICONS
    )
    levels: int | None = option(None, "For hhm. Default: 2.", bounds=(1, 100), panel=_LEXICONS)
    information: str | None = option(
        None,
        "For beagle: both (default), order or context.",
        choices=("both", "order", "context"),
        panel=_LEXICONS,
    )
    stop_words: int | PathLike | Sequence[str] | None = option(
        None,
        "For beagle: a file of them, or a count of frequent words. Default: 100.",
        typed=str,
        panel=_LEXICONS,
    )
    scheduler: Scheduler = option(
        None, "Run on the Dask cluster at this address.", typed=str, panel=_LEXICONS
    )
    context: str | None = option(
        None, "For sp: both (default) or left.", choices=("both", "left"), panel=_NETWORKS
    )
    decay: float | None = option(
        None, "For sp. Default: 1.0, or 0.7 with left context.", bounds=(0, 100), panel=_NETWORKS
    )
    learning_rate: float | None = option(
        None,
        "Default: 0.3 for sp, 0.2 with left context, 0.005 for srn.",
        bounds=(1e-12, 1e12),
        panel=_NETWORKS,
    )
    schedule: str | None = option(
        None,
        "linear (default, down to 0) or constant.",
        choices=("constant", "linear"),
        panel=_NETWORKS,
    )
    epochs: int | None = option(
        None, "Passes over the corpus. Default: 1.", bounds=(1, 10**7), panel=_NETWORKS
    )
    shuffle: bool | None = option(
        None, "Whether to shuffle the sentences. Default: yes.", panel=_NETWORKS
    )
    include_words: Any = option(
        None, "Stimuli whose words must be in the vocabulary.", typed=Path, panel=_NETWORKS
    )
    hidden: int | None = option(
        None, "For srn: its units. Default: 128.", bounds=(1, limits.DIMENSIONS), panel=_NETWORKS
    )
