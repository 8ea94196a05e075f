"""The options that belong to one study each."""

from collections.abc import Sequence
from dataclasses import dataclass

from syntaxlens.core import Names, Options, option
from syntaxlens.models.options import ModelSettings
from syntaxlens.statistics.options import Statistics

UNITS = ("word", "region", "sentence")


@dataclass(frozen=True)
class CompareOptions(Statistics):
    """For `compare`.

    Attributes:
        participant: The participant column, where items recur across people.
        unknown: random vectors for unknown words, or drop their sentences.
        untrained: Add each transformer with untrained weights.
    """

    PANEL = Statistics.PANEL

    unknown: str = option("random", choices=("random", "drop"), panel=ModelSettings.PANEL)
    untrained: bool = False
    participant: str | None = option(None, panel="Columns")


@dataclass(frozen=True)
class Sampling(Options):
    """For a quick look at a large set.

    Attributes:
        every: Use every n-th item, from the first.
    """

    every: int = option(1, bounds=(1,))


@dataclass(frozen=True)
class SuiteOptions(Sampling):
    """For `suite`.

    Attributes:
        by: suite, or item for each item's result.
        normalize: none, or tokens to divide each surprisal by its number of tokens.
        good: The column of acceptable sentences; in plain text, the odd or even lines.
        bad: The column of unacceptable sentences.
        label: A column to break the results down by. Several are crossed.
        skip_equalities: Leave out predictions with '='.
    """

    by: str = option("suite", choices=("suite", "item"))
    normalize: str = option("none", choices=("none", "tokens"))
    good: str | None = None
    bad: str | None = None
    label: Names = option(None, typed=list[str])
    skip_equalities: bool = False


@dataclass(frozen=True)
class PrimingOptions(Sampling):
    """For `prime`.

    Attributes:
        method: context, learning or cosine; auto takes what suits the model.
        learning_rate: The step on the prime. Default: 0.1 for sp, 0.01 for srn.
    """

    method: str = option("auto", choices=("auto", "context", "learning", "cosine"))
    learning_rate: float | None = option(None, bounds=(0, 1e6))


@dataclass(frozen=True)
class ReadoutOptions(Options):
    """For `phrase_structure`.

    Attributes:
        sentences: The size of each of the three samples.
        decay: The network's decay.
        learning_rate: Its constant learning rate.
        seed: Seed for the samples.
    """

    sentences: int = option(10_000, bounds=(1, 10**6))
    decay: float = 0.01
    learning_rate: float = 0.02
    seed: int = 0


@dataclass(frozen=True)
class RecursionOptions(Options):
    """For `recursion`.

    Attributes:
        depths: The levels of embedding to test.
        train_depths: Train one model on these. Default: one for each depth.
        sentences: How many to train on.
        context: For sp: left (default) or both.
        decay: For sp. Default: 0.3.
        learning_rate: Default: 0.3 for sp, 0.005 for srn.
        seed: Seed for everything random.
    """

    depths: Sequence[int] = option((0, 1, 2, 3), typed="numbers")
    train_depths: Sequence[int] | None = option(None, typed="numbers")
    sentences: int = option(20_000, bounds=(1, 10**7))
    context: str | None = None
    decay: float | None = None
    learning_rate: float | None = None
    seed: int = 0
