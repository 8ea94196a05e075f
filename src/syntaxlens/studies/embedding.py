"""`embed`: sentence vectors, for analyses of one's own."""

from syntaxlens.core import note, public
from syntaxlens.core.arrays import Array
from syntaxlens.formats.options import TableOptions
from syntaxlens.models.calling import count_unknown, encode, require_encodable
from syntaxlens.models.options import ModelSettings
from syntaxlens.registry import Model, load_encoder, name_of
from syntaxlens.stimuli.options import Columns
from syntaxlens.stimuli.stimulus_reader import StimulusSource, read_stimuli


@public
def embed(
    stimuli: StimulusSource,
    model: Model,
    *,
    columns: Columns,
    file: TableOptions,
    settings: ModelSettings,
) -> dict[str, Array]:
    """Turn sentences into vectors.

    Args:
        stimuli: A file, a DataFrame or a list of sentences.
        model: `"random"`, a Hugging Face id, a path or an `Encoder`.

    Returns:
        One float32 array for each variant of the model, with a row for each sentence, in order.

    Example:
        >>> sl.embed(["She ran.", "He sat."], "random")["relative"].shape
        (2, 1024)
    """
    read, name = read_stimuli(stimuli, columns, file), name_of(model)
    require_encodable(read.sentences, read.place)
    encoder = load_encoder(model, settings)
    if (counts := count_unknown(encoder, read.sentences)) is not None and counts[:, 0].any():
        unknown, tokens = counts.sum(axis=0)
        note(f"{name} lacks {unknown:,} of the {tokens:,} tokens ({unknown / tokens:.1%}).")
    encoded = encode(encoder, name, read.sentences, read.place)
    return {site.variant: vectors for site, vectors in encoded.items()}
