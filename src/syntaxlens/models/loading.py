"""From what the user typed after `-m` to a model. Weights load only when first used."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, listing, suggestion
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import Names, as_list, require_choice, require_range
from syntaxlens.models.composition import COMPOSITIONS
from syntaxlens.models.lexicon import (
    FileLexicon,
    Lexicon,
    LexiconEncoder,
    RandomLexicon,
    StoredLexicon,
)
from syntaxlens.models.network import WordNetwork
from syntaxlens.models.protocols import Described, Encoder, Scorer
from syntaxlens.models.sp import SingleLayerNetwork
from syntaxlens.models.store import StoredModel, is_stored_model
from syntaxlens.models.transformer.checkpoint import (
    Checkpoint,
    folder_checkpoint,
    hub_checkpoint,
    looks_like_hub_id,
)
from syntaxlens.models.transformer.encoder import POOLINGS, TransformerEncoder
from syntaxlens.models.transformer.pieces import PiecedWordLexicon, PieceLexicon

Model = PathLike | Encoder | Scorer
Models = Model | Sequence[Model] | Mapping[str, Model]
Layers = int | str | Sequence[int] | None
INPUT_EMBEDDINGS = "embeddings:"


@dataclass(frozen=True)
class EncoderOptions:
    layers: Layers = None
    compose: Names = None
    pooling: str = "mean"
    dimensions: int = 1024
    reshuffle: float = 0.5
    seed: int = 0
    device: str = "auto"
    truncate: bool = False
    cache: bool = True
    scheduler: Scheduler = None

    def __post_init__(self) -> None:
        require_choice("--pooling", self.pooling, POOLINGS)
        require_range("--dimensions", self.dimensions, 2, limits.DIMENSIONS)
        require_range("--reshuffle", self.reshuffle, 0, 1)
        require_range("--seed", self.seed, 0)
        for name in self.compositions:
            require_choice("--compose", name, COMPOSITIONS)
        _layer_numbers(self.layers)

    @property
    def compositions(self) -> list[str]:
        return list(dict.fromkeys(as_list(self.compose, commas=True) or COMPOSITIONS))


def _layer_numbers(layers: Layers) -> list[int] | None:
    if layers is None:
        return None
    numbers: list[int] = []
    for part in as_list(layers, commas=True) or [""]:  # type: ignore[arg-type]
        match = re.fullmatch(r"(?:layer)?(-?\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise SyntaxLensError(
                f"--layers cannot be {part!r}. Give numbers or ranges, such as 0,4-7,12."
            )
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return numbers


def name_of(model: Model) -> str:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    return str(getattr(model, "name", type(model).__name__))


def _is_one(models: object) -> bool:
    return isinstance(models, str | Encoder | Scorer) or not isinstance(models, Iterable)


def by_name(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        listed: list[Any] = [models] if _is_one(models) else list(models)  # type: ignore[arg-type]
        names = [name_of(model) for model in listed]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise SyntaxLensError(
                f"The model {listing(repeated)} is given twice. Give it once or, in Python, pass "
                "a dict that gives each model a name of its own."
            )
        named = dict(zip(names, listed, strict=True))
    if not named:
        raise SyntaxLensError("No model was given. Name one with -m.")
    return named


def describe(model: object) -> dict[str, Any]:
    if isinstance(model, Described):
        return dict(model.describe())
    return {"kind": "custom", "class": f"{type(model).__module__}.{type(model).__qualname__}"}


def locate(name: str, *, hub: bool = True) -> StoredModel | Checkpoint | Path:
    """A trained folder, a Hugging Face model, or a vector file."""
    path = Path(name).expanduser()
    if name and is_stored_model(path):
        return StoredModel(path)
    if name and path.is_dir():
        return folder_checkpoint(name, path)
    if path.is_file():
        return path
    if path.name and path.with_name(path.name + ".partial").is_dir():
        raise SyntaxLensError(
            f"{name} has not finished training. Repeat its train command to resume."
        )
    if not hub:
        raise SyntaxLensError(
            f"{name}: no such file or folder. Give a folder from `train`, or a vector file."
        )
    if not looks_like_hub_id(name) or ("/" not in name and suggestion(name, ["random"])):
        beside = [str(entry) for entry in path.parent.glob("*")]
        raise SyntaxLensError(
            f"There is no model {name!r}: it is not 'random', a file or folder, or a Hugging Face "
            f"id. Check the path.{suggestion(name, ['random', *beside])}"
        )
    return hub_checkpoint(name)


def load_encoder(model: Model, options: EncoderOptions) -> Encoder:
    if not isinstance(model, str | os.PathLike):
        if isinstance(model, Encoder):
            return model
        raise SyntaxLensError(
            f"{name_of(model)} has no encode() method, so it cannot embed sentences."
        )

    def composed(lexicons: Mapping[str, Lexicon], facts: Any) -> LexiconEncoder:
        return LexiconEncoder(
            lexicons, options.compositions, facts, options.seed, options.reshuffle
        )

    if model == "random":
        facts = {"kind": "random", "dimensions": options.dimensions, "seed": options.seed}
        return composed({"": RandomLexicon(options.dimensions, options.seed)}, facts.copy)
    name = os.fspath(model)
    found = locate(name.removeprefix(INPUT_EMBEDDINGS))
    if name.startswith(INPUT_EMBEDDINGS):
        if not isinstance(found, Checkpoint):
            raise SyntaxLensError(
                f"{INPUT_EMBEDDINGS} goes before a transformer only. Remove it from {name!r}."
            )
        pieces, checkpoint = PieceLexicon(found), found
        return composed(
            {"words:": PiecedWordLexicon(pieces), "pieces:": pieces},
            lambda: {**checkpoint.describe(cache=options.cache), "kind": "input embeddings"},
        )
    if isinstance(found, Checkpoint):
        layers = _layer_numbers(options.layers)
        return TransformerEncoder(
            found,
            layers,
            options.pooling,
            options.device,
            options.truncate,
            options.cache,
            options.scheduler,
        )
    if isinstance(found, Path):
        lexicon = FileLexicon(found, cache=options.cache)
        return composed({"": lexicon}, lexicon.describe)
    if found.kind == "sp":
        return SingleLayerNetwork(found)
    if found.kind not in ("beagle", "hhm"):
        raise SyntaxLensError(
            f"{name} is of the kind {found.kind!r}, which gives no sentence vectors. Use another "
            "model."
        )
    levels = {
        f"{level}:" if found.kind == "hhm" else "": StoredLexicon(found, level)
        for level in found.arrays
    }
    return composed(levels, found.describe)


def load_network(stored: StoredModel) -> WordNetwork:
    if stored.kind == "sp":
        return SingleLayerNetwork(stored)
    from syntaxlens.models.srn import RecurrentNetwork

    return RecurrentNetwork(stored)


def find_scorer(
    model: Model, *, device: str = "auto", scheduler: Scheduler = None
) -> Scorer | None:
    """The model as a scorer, or None if it gives words no probabilities."""
    if not isinstance(model, str | os.PathLike):
        return model if isinstance(model, Scorer) else None
    name = os.fspath(model)
    found = None if model == "random" or name.startswith(INPUT_EMBEDDINGS) else locate(name)
    if isinstance(found, StoredModel) and found.kind in ("sp", "srn"):
        return load_network(found)
    if not isinstance(found, Checkpoint) or not (task := _language_task(found.config)):
        return None
    from syntaxlens.models.transformer.causal import CausalScorer
    from syntaxlens.models.transformer.masked import MaskedScorer
    from syntaxlens.models.transformer.runtime import Network

    return (CausalScorer if task == "causal" else MaskedScorer)(
        Network(found, task, device), scheduler
    )


def load_scorer(model: Model, *, device: str = "auto", scheduler: Scheduler = None) -> Scorer:
    if (scorer := find_scorer(model, device=device, scheduler=scheduler)) is None:
        raise SyntaxLensError(
            f"{name_of(model)} gives words no probabilities, so it cannot score them. Use a causal "
            "or masked language model, or a network from `train sp` or `train srn`."
        )
    return scorer


def _language_task(config: dict[str, Any]) -> str | None:
    if config.get("is_encoder_decoder") or config.get("model_type") == "xlnet":
        return None
    saved_as = " ".join(config.get("architectures") or [])
    if re.search("ForMaskedLM|ForPreTraining|WithLMHeadModel", saved_as):
        return "pseudo"
    return "causal" if re.search("ForCausalLM|LMHeadModel", saved_as) else None
