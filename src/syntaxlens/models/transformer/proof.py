"""Loads a model without transformers, which takes seconds to import, once that is known to be safe.

The first time, the model is loaded both ways. Our pass and tokeniser must repeat transformers'. The
proof is then kept, under the checksum of the model's files, with what we learnt from transformers.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor

from syntaxlens.core.cache import EntryCache
from syntaxlens.models.transformer import editable
from syntaxlens.models.transformer.devices import as_a_trial
from syntaxlens.models.transformer.forward import Loaded, Row
from syntaxlens.models.transformer.packed import ARCHITECTURES, Packed
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.tokeniser import Special, Tokeniser
from syntaxlens.models.transformer.weights import Weights

_CPU = torch.device("cpu")
_AWKWARD_TEXTS = ["Don't  say [MASK], <mask> or <|endoftext|>!", " Été 3.5 €, 他们 ok", "a"]


class Proof(NamedTuple):
    special: Special
    window: int
    missing: list[str]
    definition: str | None = None
    """Of the tokeniser, where transformers makes another of it than tokenizer.json holds."""


_GPT2 = Proof(Special([50256], [50256], None, 50256, None, 50256, [50256]), 1024, [])
_BERT = Proof(Special([101], [102], 0, 100, 103, None, [0, 100, 101, 102, 103]), 512, [])
PROVED = {
    "2c09e93894ee371eb9cc1d058ee65f4042793cf74934dc31d81d0b5a065ac1d0": _GPT2,
    "aabd12e0b51ca0be09d81bff2e4842a9bc9c6c2a58c7d81031958d776fa66335": _BERT,
}
"""The two usual models, by checksum, so that their first run is fast too. The tests prove them."""


def load_packed(pretrained: Pretrained, trials: EntryCache, *, cache: bool) -> Packed | None:
    """None if only transformers runs this model rightly."""
    if pretrained.config.get("model_type") not in ARCHITECTURES:
        return None
    if proof := PROVED.get(pretrained.identity(cache=cache)):
        return _packed(pretrained, proof, trials)
    if known := dict(trials.get(["proof"])):
        kept = json.loads(known["proof"])
        proof = Proof(Special(*kept[0]), *kept[1:]) if kept else None
    else:
        proof = prove(pretrained, trials)
        trials.put({"proof": json.dumps(proof).encode()})
    return _packed(pretrained, proof, trials) if proof else None


def prove(pretrained: Pretrained, trials: EntryCache) -> Proof | None:
    theirs = editable.load_model(pretrained, _CPU, None, trials)
    if theirs.tokeniser.backend is None:
        return None
    with as_a_trial(), suppress(KeyError, SafetensorError):
        proof = Proof(
            theirs.tokeniser.special,
            theirs.window,
            theirs.missing,
            _definition(pretrained, theirs.tokeniser),
        )
        tokens, states = _tokens(theirs), _states(theirs)
        del theirs  # or two copies would be in memory at once
        ours = _packed(pretrained, proof, trials)
        pairs = zip(_states(ours), states, strict=True)
        if _tokens(ours) == tokens and all(
            (found - expected).norm() <= ours.tolerance * expected.norm()
            for found, expected in pairs
        ):
            return proof
    return None


def _packed(pretrained: Pretrained, proof: Proof, trials: EntryCache) -> Packed:
    config, weights = pretrained.config, Weights(pretrained.weight_files)
    parts = ARCHITECTURES[config["model_type"]](config, weights, not proof.missing)
    if proof.definition:
        backend = Tokenizer.from_str(proof.definition)
    else:
        backend = Tokenizer.from_file(str(pretrained.folder / "tokenizer.json"))
    return Packed(
        name=pretrained.name,
        parts=parts,
        tokeniser=Tokeniser(backend, proof.special),
        device=_CPU,
        window=proof.window,
        missing=proof.missing,
        weights=weights,
        products=list(weights.products),
        trials=trials,
    )


def _definition(pretrained: Pretrained, theirs: Tokeniser) -> str | None:
    try:
        definition = theirs.backend.to_str()
    except Exception as error:  # the library has no classes of error
        raise ValueError("a step of the tokeniser is written in Python") from error
    with suppress(Exception):
        if Tokenizer.from_file(str(pretrained.folder / "tokenizer.json")).to_str() == definition:
            return None
    return definition


def _tokens(loaded: Loaded) -> list[Any]:
    encode = loaded.tokeniser.encode
    found = encode(_AWKWARD_TEXTS, limit=6) + encode(_AWKWARD_TEXTS, special_tokens=False)
    return [(own.ids, own.offsets, own.word_ids, own.special_tokens_mask) for own in found]


def _states(loaded: Loaded) -> list[Tensor]:
    """Every layer's states for some rows and, with a head, some of its inputs and outputs."""
    lengths = [min(length, loaded.window) for length in (19, 7, 7)]
    rows = [Row([5 + (at + 3 * row) % 11 for at in range(n)]) for row, n in enumerate(lengths)]
    row, place = torch.tensor([(row, at) for row, n in enumerate(lengths) for at in range(n)]).T
    layers, starts = loaded.layers_of(rows)
    found = [states[torch.tensor(starts)[row] + place] for states in layers]
    reads = () if loaded.missing else ("final", "logits")
    return found + [loaded.states_at(rows, row[::4], place[::4], read) for read in reads]
