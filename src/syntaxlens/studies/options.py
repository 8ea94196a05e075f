"""The options that belong to one study each."""

from collections.abc import Sequence
from dataclasses import dataclass

from syntaxlens.core.options import Options, option
from syntaxlens.models.options import ModelSettings
from syntaxlens.statistics.options import Statistics

UNITS = ("word", "region", "sentence")


@dataclass(frozen=True)
class CompareOptions(Statistics):
    unknown: str = option(
        "random",
        "random vectors for unknown words, or drop their sentences.",
        choices=("random", "drop"),
        panel=ModelSettings.PANEL,
    )
    untrained: bool = option(False, "Add each transformer with untrained weights.")


@dataclass(frozen=True)
class Sampling(Options):
    every: int = option(1, "Use every n-th item, from the first.", bounds=(1,))


@dataclass(frozen=True)
class SuiteOptions(Sampling):
    by: str = option("suite", "suite, or item for each item's result.", choices=("suite", "item"))
    skip_equalities: bool = option(False, "Leave out predictions with '='.")


@dataclass(frozen=True)
class PrimingOptions(Sampling):
    method: str = option(
        "auto",
        "context, learning or cosine; auto takes what suits the model.",
        choices=("auto", "context", "learning", "cosine"),
    )
    learning_rate: float | None = option(
        None, "The step on the prime. Default: 0.1 for sp, 0.01 for srn.", bounds=(0, 1e6)
    )


@dataclass(frozen=True)
class ReadoutOptions(Options):
    sentences: int = option(10_000, "The size of each of the three samples.", bounds=(1, 10**6))
    decay: float = option(0.01, "The network's decay.")
    learning_rate: float = option(0.02, "Its constant learning rate.")
    seed: int = option(0, "Seed for the samples.")


@dataclass(frozen=True)
class RecursionOptions(Options):
    depths: Sequence[int] = option(
        (0, 1, 2, 3), "The levels of embedding to test.", typed="numbers"
    )
    train_depths: Sequence[int] | None = option(
        None, "Train one model on these. Default: one for each depth.", typed="numbers"
    )
    sentences: int = option(20_000, "How many to train on.", bounds=(1, 10**7))
    context: str | None = option(None, "For sp: left (default) or both.")
    decay: float | None = option(None, "For sp. Default: 0.3.")
    learning_rate: float | None = option(None, "Default: 0.3 for sp, 0.005 for srn.")
    seed: int = option(0, "Seed for everything random.")
