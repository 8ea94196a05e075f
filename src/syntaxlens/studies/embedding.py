"""`embed`: sentence vectors, for analyses of one's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from syntaxlens.core import limits
from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, plain_numbers
from syntaxlens.core.progress import note
from syntaxlens.models.loading import EncoderOptions, Layers, Model, load_encoder, name_of
from syntaxlens.models.protocols import Encoder, HasVocabulary
from syntaxlens.text.stimuli import Stimuli
from syntaxlens.text.stimulus_reader import StimulusSource, WideColumns, read_stimuli
from syntaxlens.text.tokenizer import Tokenizer


@plain_numbers
def embed(
    stimuli: StimulusSource,
    model: Model,
    *,
    text: Names = None,
    label: Names = None,
    group: str | None = None,
    conditions: Names = None,
    sheet: str | None = None,
    wide: WideColumns = None,
    cycle: Names = None,
    layers: Layers = None,
    compose: Names = None,
    pooling: str = "mean",
    dimensions: int = 1024,
    reshuffle: float = 0.5,
    truncate: bool = False,
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
    scheduler: Scheduler = None,
) -> dict[str, Array]:
    """One float32 array for each variant of the model, with a row for each sentence, in order.

    `stimuli` is a file, a DataFrame or a list of sentences. The options are `compare`'s.
    """
    options = EncoderOptions(
        layers, compose, pooling, dimensions, reshuffle, seed, device, truncate, cache, scheduler
    )
    read = read_stimuli(
        stimuli,
        text=text,
        label=label,
        group=group,
        conditions=conditions,
        sheet=sheet,
        wide=wide,
        cycle=cycle,
    )
    require_encodable(read)
    encoder = load_encoder(model, options)
    if isinstance(encoder, HasVocabulary):
        unknown, tokens = encoder.count_unknown(read.sentences).sum(axis=0)
        if unknown:
            note(
                f"{name_of(model)} lacks {unknown:,} of the {tokens:,} tokens "
                f"({unknown / tokens:.1%})."
            )
    return encode_stimuli(encoder, name_of(model), read)


def require_encodable(stimuli: Stimuli) -> None:
    for index, sentence in enumerate(stimuli.sentences):
        if (
            len(sentence) > limits.WORDS_TO_ENCODE
            and (count := len(Tokenizer()(sentence))) > limits.WORDS_TO_ENCODE
        ):
            raise SyntaxLensError(
                f"{stimuli.place(index)}: the sentence has {count:,} words and punctuation marks, "
                f"and the limit is {limits.WORDS_TO_ENCODE:,}. Split it into several rows."
            )


def encode_stimuli(encoder: Encoder, name: str, stimuli: Stimuli) -> dict[str, Array]:
    with stimuli.naming_rows():
        return checked_encoding(encoder, name, stimuli.sentences)


def _as_array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a torch tensor, which may be on a GPU
        values = values.detach().float().cpu()
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float32)


def checked_encoding(encoder: Encoder, name: str, sentences: Sequence[str]) -> dict[str, Array]:
    """Encode, and refuse anything that would make a wrong number downstream."""
    encoded = encoder.encode(sentences)
    if not isinstance(encoded, Mapping) or not encoded:
        raise SyntaxLensError(f"{name}: encode() must return a dict from variant names to arrays.")
    checked = {}
    for variant, values in encoded.items():
        try:
            checked[str(variant)] = array = _as_array(values)
        except (TypeError, ValueError) as error:
            raise SyntaxLensError(
                f"{name}, variant {variant!r}: encode() must give a matrix of numbers ({error})."
            ) from error
        if array.ndim != 2 or len(array) != len(sentences) or not array.shape[1]:
            raise SyntaxLensError(
                f"{name}, variant {variant!r}: encode() gave shape {array.shape} for "
                f"{len(sentences):,} sentences. It must give one row for each."
            )
        if not (finite := np.isfinite(array).all(axis=1)).all():
            raise SyntaxLensError(
                f"{name}, variant {variant!r}: the vector of {sentences[int(finite.argmin())]!r} "
                "holds NaN or infinity. Check the model's weights."
            )
    return checked
