"""Every kind of model, and the way from what the user typed after `-m` to one of them.

Weights load only when first used.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syntaxlens.core import PathLike, SyntaxLensError, as_path, digest, listing, suggestion
from syntaxlens.core.cache import remembered_sha256
from syntaxlens.core.ownership import will_read
from syntaxlens.models import protocols
from syntaxlens.models.lexicons import encoder as lexicons
from syntaxlens.models.networks.ngram import NGram
from syntaxlens.models.networks.word_network import SingleLayerNetwork
from syntaxlens.models.options import INPUT_EMBEDDINGS, Machine, Model, Models, ModelSettings
from syntaxlens.models.protocols import AnyEncoder, AnyScorer, Encoder, Scorer, SpanScorer
from syntaxlens.models.store import StoredModel, is_stored_model
from syntaxlens.models.transformer import pretrained
from syntaxlens.models.transformer.architectures import measure_of
from syntaxlens.models.transformer.encoder import TransformerEncoder, pieces_encoder
from syntaxlens.models.transformer.precision import precision_phrase
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.scoring import MaskedScorer, TransformerScorer
from syntaxlens.training.holographic import BEAGLE, HHM
from syntaxlens.training.networks import SP, SRN
from syntaxlens.training.ngram import NGRAM
from syntaxlens.training.runs import Trainer


@dataclass(frozen=True)
class Kind:
    """What a kind of model can do. Each ability is built from the source that was found."""

    phrase: str
    """For a methods paragraph. Its fields are the model's `name` and what it `describe`s."""
    find: Callable[[PathLike], Any] | None = None
    """The source that a name stands for, or None. A trained kind is found by its folder."""
    encoder: Callable[[Any, ModelSettings], protocols.SiteEncoder] | None = None
    scorer: Callable[[Any, Machine], SpanScorer | None] | None = None
    levels: Callable[[Any], dict[int, lexicons.StoredLexicon]] | None = None
    """Its word vectors, for `inspect` and `export`."""
    trainer: Trainer | None = None


def _find_input_embeddings(model: PathLike) -> Pretrained | None:
    if not (name := os.fspath(model)).startswith(INPUT_EMBEDDINGS):
        return None
    source = locate(name.removeprefix(INPUT_EMBEDDINGS))[1]
    if not isinstance(source, Pretrained):
        raise SyntaxLensError(
            f"{INPUT_EMBEDDINGS} goes before a transformer only. Remove it from {name!r}."
        )
    return source


def _transformer_scorer(source: Pretrained, machine: Machine) -> SpanScorer | None:
    if not (measure := measure_of(source.config)):
        return None
    return (TransformerScorer if measure == "causal" else MaskedScorer)(source, machine)


def _recurrent_network(stored: StoredModel, _: Machine) -> SpanScorer:
    from syntaxlens.models.networks.srn import RecurrentNetwork  # torch is slow to import

    return RecurrentNetwork(stored)


_TRAINED = " trained on {corpus[tokens]:,} tokens"
KINDS = {
    "random": Kind(
        "{dimensions:,}-dimensional random word vectors",
        find=lambda model: model if model == "random" else None,
        encoder=lexicons.random_encoder,
    ),
    "input embeddings": Kind("{name}", find=_find_input_embeddings, encoder=pieces_encoder),
    "transformer": Kind(
        "the layers of {name} ({revision}{pooling} pooling{half})",
        find=pretrained.find_folder,
        encoder=TransformerEncoder,
        scorer=_transformer_scorer,
    ),
    "vectors": Kind(
        "the word vectors in {name}",
        find=lexicons.find_vector_file,
        encoder=lexicons.file_encoder,
        levels=lambda path: {1: lexicons.FileLexicon(path, cache=True)},
    ),
    "beagle": Kind(
        "BEAGLE word vectors (Jones & Mewhort, 2007)" + _TRAINED,
        encoder=lexicons.trained_encoder,
        levels=lexicons.trained_levels,
        trainer=BEAGLE,
    ),
    "hhm": Kind(
        "HHM word vectors (Kelly, Reitter, & West, 2017)" + _TRAINED,
        encoder=lexicons.trained_encoder,
        levels=lexicons.trained_levels,
        trainer=HHM,
    ),
    "sp": Kind(
        "the mean word distributions of a single-layer network (Dennis & Mehay)" + _TRAINED,
        encoder=lambda stored, _: SingleLayerNetwork(stored),
        scorer=lambda stored, _: SingleLayerNetwork(stored),
        trainer=SP,
    ),
    "srn": Kind("a simple recurrent network" + _TRAINED, scorer=_recurrent_network, trainer=SRN),
    "ngram": Kind(
        "an n-gram model" + _TRAINED, scorer=lambda stored, _: NGram(stored), trainer=NGRAM
    ),
}
_OTHER = Kind("{name}")


def phrase(name: str, facts: Mapping[str, Any]) -> str:
    """What a methods paragraph calls a model, from what the model `describe`s."""
    revision = f"revision {str(facts['revision'])[:8]}, " if facts.get("revision") else ""
    kind = KINDS.get(facts.get("kind", ""), _OTHER)
    half = f"; {precision_phrase(facts)}" if facts.get("precision") == "fast" else ""
    return kind.phrase.format_map({**facts, "name": name, "revision": revision, "half": half})


def name_of(model: Model) -> str:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    return str(getattr(model, "name", type(model).__name__))


def by_name(models: Models) -> dict[str, Model]:
    """One model, a list or a dict of them, as a dict by the names that tables show."""
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        is_one = isinstance(models, str | Encoder | Scorer) or not isinstance(models, Iterable)
        listed: list[Any] = [models] if is_one else list(models)  # type: ignore[arg-type]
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


def locate(model: PathLike, *, hub: bool = True) -> tuple[Kind, Any]:
    """A model's kind, and the source that its abilities are built from."""
    kind, source = _search(model, hub)
    if isinstance(place := getattr(source, "folder", source), Path):
        will_read(place)
    return kind, source


def identity_of(model: PathLike) -> str:
    """A hash of what the model is, wherever it lies."""
    kind, source = locate(model)
    if isinstance(source, Pretrained):
        return digest(kind.phrase, source.identity())
    if isinstance(source, Path):
        return remembered_sha256(source)
    return source.checksum if isinstance(source, StoredModel) else source


def _search(model: PathLike, hub: bool) -> tuple[Kind, Any]:
    for kind in KINDS.values():
        if kind.find and (source := kind.find(model)) is not None:
            return kind, source
    name, path = os.fspath(model), as_path(model)
    if name and is_stored_model(path):
        stored = StoredModel(path)
        kind = KINDS.get(stored.kind, _OTHER)
        return kind if kind.trainer else _OTHER, stored
    if path.name and path.with_name(path.name + ".partial").is_dir():
        message = f"{name} has not finished training. Repeat its train command to resume."
        raise SyntaxLensError(message)
    if not hub:
        raise SyntaxLensError(
            f"{name}: no such file or folder. Give a folder from `train`, or a vector file."
        )
    if not pretrained.looks_like_hub_id(name) or ("/" not in name and suggestion(name, ["random"])):
        beside = [str(entry) for entry in path.parent.glob("*")]
        raise SyntaxLensError(
            f"There is no model {name!r}: it is not 'random', a file or folder, or a Hugging Face "
            f"id. Check the path.{suggestion(name, ['random', *beside])}"
        )
    return KINDS["transformer"], pretrained.hub_model(name)


def load_encoder(model: Model, settings: ModelSettings) -> AnyEncoder:
    if isinstance(model, str | os.PathLike):
        kind, source = locate(model)
        if kind.encoder:
            return kind.encoder(source, settings)
        raise SyntaxLensError(f"{name_of(model)} gives no sentence vectors. Use another model.")
    if isinstance(model, Encoder | protocols.SiteEncoder):
        return model
    raise SyntaxLensError(f"{name_of(model)} has no encode() method, so it cannot embed sentences.")


def find_scorer(model: Model, machine: Machine) -> AnyScorer | None:
    """The model as a scorer, or None if it gives words no probabilities."""
    if not isinstance(model, str | os.PathLike):
        return model if isinstance(model, Scorer) else None
    kind, source = locate(model)
    return kind.scorer(source, machine) if kind.scorer else None


def load_scorer(model: Model, machine: Machine = Machine()) -> AnyScorer:
    if (scorer := find_scorer(model, machine)) is None:
        raise SyntaxLensError(
            f"{name_of(model)} gives words no probabilities, so it cannot score them. Use a causal "
            "or masked language model, or one from `train sp`, `srn` or `ngram`."
        )
    return scorer


def load_scorers(models: Models, machine: Machine) -> dict[str, AnyScorer]:
    return {name: load_scorer(model, machine) for name, model in by_name(models).items()}


def load_transformer(model: Model, purpose: str, machine: Machine = Machine()) -> TransformerScorer:
    """A language model with layers. Its weights are not loaded yet."""
    if not (isinstance(scorer := find_scorer(model, machine), TransformerScorer) and scorer.depth):
        raise SyntaxLensError(
            f"{name_of(model)} has no layers to {purpose}, or gives words no probabilities. Use a "
            "transformer language model, such as openai-community/gpt2."
        )
    return scorer
