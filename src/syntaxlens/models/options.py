"""How models are run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, Options, as_list, option, require_choice
from syntaxlens.models.sites import COMPOSITIONS

Layers = int | str | Sequence[int] | None
POOLINGS = ("mean", "words", "first", "last")


@dataclass(frozen=True)
class Machine(Options):
    PANEL = "Machine"

    device: str = option("auto", "auto, cpu, cuda or mps.", panel=PANEL)
    scheduler: Scheduler = option(
        None, "Run on the Dask cluster at this address.", typed=str, panel=PANEL
    )


@dataclass(frozen=True)
class ModelSettings(Machine):
    PANEL = "Sentence vectors"

    layers: Layers = option(None, "Only these layers, as in 0,4-7,12.", typed=str)
    compose: Names = option(None, f"Only some of {','.join(COMPOSITIONS)}.", typed=str)
    pooling: str = option(
        "mean", "mean, words (no special tokens), first or last.", choices=POOLINGS
    )
    dimensions: int = option(1024, "The size of random vectors.", bounds=(2, limits.DIMENSIONS))
    reshuffle: float = option(
        0.5, "The share of a permutation that changes at each position.", bounds=(0, 1)
    )
    truncate: bool = option(False, "Cut sentences too long for a transformer.")
    seed: int = option(0, "Seed for everything random.", bounds=(0,), panel=None)
    cache: bool = option(True, "Keep vectors on disk for the next run.", panel=Machine.PANEL)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.compositions:
            require_choice("--compose", name, COMPOSITIONS)
        self.layer_numbers()

    @property
    def compositions(self) -> list[str]:
        return list(dict.fromkeys(as_list(self.compose, commas=True) or COMPOSITIONS))

    def layer_numbers(self) -> list[int]:
        """Empty if all layers are wanted."""
        numbers: list[int] = []
        parts = as_list(self.layers, commas=True) or [""]  # type: ignore[arg-type]
        for part in () if self.layers is None else parts:
            match = re.fullmatch(r"(?:layer)?(-?\d{1,4})(?:-(\d{1,4}))?", part)
            if not match or int(match[2] or match[1]) < int(match[1]):
                raise SyntaxLensError(
                    f"--layers cannot be {part!r}. Give numbers or ranges, such as 0,4-7,12."
                )
            numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
        return numbers
