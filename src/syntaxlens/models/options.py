"""How models are run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from syntaxlens.core import Names, Options, SyntaxLensError, as_list, limits, option, require_choice
from syntaxlens.core.executor import Scheduler
from syntaxlens.models.sites import COMPOSITIONS

Layers = int | str | Sequence[int] | None
POOLINGS = ("mean", "words", "first", "last")


@dataclass(frozen=True)
class Machine(Options):
    """Where models run.

    Attributes:
        device: auto, cpu, cuda or mps.
        scheduler: Run on the Dask cluster at this address.
        precision: exact (float32), or fast: half precision, where a check allows it.
        cache: Keep vectors and scores on disk for the next run.
    """

    PANEL = "Machine"

    device: str = "auto"
    scheduler: Scheduler = option(None, typed=str)
    precision: str = option("exact", choices=("exact", "fast"))
    cache: bool = True


@dataclass(frozen=True)
class ModelSettings(Machine):
    """How sentences become vectors.

    Attributes:
        layers: Only these layers, as in 0,4-7,12.
        compose: Only some of sum,absolute,relative,convolution.
        pooling: mean, words (no special tokens), first or last.
        dimensions: The size of random vectors.
        reshuffle: The share of a permutation that changes at each position.
        truncate: Cut sentences too long for a transformer.
        seed: Seed for everything random.
    """

    PANEL = "Sentence vectors"

    layers: Layers = option(None, typed=str)
    compose: Names = option(None, typed=str)
    pooling: str = option("mean", choices=POOLINGS)
    dimensions: int = option(1024, bounds=(2, limits.DIMENSIONS))
    reshuffle: float = option(0.5, bounds=(0, 1))
    truncate: bool = False
    seed: int = option(0, bounds=(0,), panel=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.compositions:
            require_choice("--compose", name, COMPOSITIONS)
        self.layer_numbers()

    @property
    def compositions(self) -> list[str]:
        return list(dict.fromkeys(as_list(self.compose, commas=True) or COMPOSITIONS))

    def layer_numbers(self) -> list[int]:
        return layer_numbers(self.layers)


def layer_numbers(layers: Layers) -> list[int]:
    """Empty if all layers are wanted."""
    numbers: list[int] = []
    parts = as_list(layers, commas=True) or [""]  # type: ignore[arg-type]
    for part in () if layers is None or parts == ["all"] else parts:
        match = re.fullmatch(r"(?:layer)?(-?\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise SyntaxLensError(
                f"--layers cannot be {part!r}. Give all, or numbers or ranges, such as 0,4-7,12."
            )
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return numbers


def chosen_layers(layers: Layers, name: str, depth: int, lowest: int = 0) -> list[int]:
    """In order, and by default every block. Negative numbers count from the end."""
    numbers = layer_numbers(layers) or range(1, depth + 1)
    if beyond := [
        layer for layer in numbers if not (lowest <= layer <= depth or -depth <= layer < 0)
    ]:
        raise SyntaxLensError(
            f"{name} has no layer {beyond[0]} to use here. Give --layers from {lowest} to {depth}."
        )
    return sorted({layer % (depth + 1) for layer in numbers})
