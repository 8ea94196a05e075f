"""How models are run."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Union

from syntaxlens.core import Names, Options, PathLike, SyntaxLensError, as_list, limits, option
from syntaxlens.core.executor import Scheduler
from syntaxlens.models.sites import COMPOSITIONS

if TYPE_CHECKING:
    from syntaxlens.models.protocols import Encoder, Scorer

Model = Union[PathLike, "Encoder", "Scorer"]
Models = Model | Sequence[Model] | Mapping[str, Model]
Layers = int | str | Sequence[int] | None
INPUT_EMBEDDINGS = "embeddings:"
"""Before a transformer's name, it stands for that model's input embeddings as a lexicon."""
POOLINGS = ("mean", "words", "first", "last")


class Machine(Options):
    """Where models run."""

    PANEL = "Machine"

    device: str = option("text", "auto", "auto, cpu, cuda or mps.", scope="machine")
    scheduler: Scheduler = option("text", None, "Run on the Dask cluster here.", scope="call")
    precision: str = option(
        "choice",
        "exact",
        "exact (float32), or fast: fewer bits, where a check allows it.",
        choices=("exact", "fast"),
    )
    cache: bool = option("switch", True, "Keep vectors and scores for next time.", scope="machine")


class ModelSettings(Machine):
    """How sentences become vectors."""

    PANEL = "Sentence vectors"

    layers: Layers = option("text", None, "Only these layers, as in 0,4-7,12.", many="commas")
    compose: Names = option(
        "choice", None, "Only these ways to join word vectors.", choices=COMPOSITIONS, many="commas"
    )
    pooling: str = option(
        "choice", "mean", "Which tokens count; words leaves out special ones.", choices=POOLINGS
    )
    dimensions: int = option(
        "integer", 1024, "The size of random vectors.", bounds=(2, limits.DIMENSIONS)
    )
    reshuffle: float = option(
        "number", 0.5, "The share of a permutation that changes at each position.", bounds=(0, 1)
    )
    truncate: bool = option("switch", False, "Cut sentences too long for a transformer.")
    seed: int = option("integer", 0, "Seed for everything random.", bounds=(0,))

    def __post_init__(self) -> None:
        super().__post_init__()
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
