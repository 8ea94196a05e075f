"""Any model as a step in a scikit-learn pipeline."""

import re
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError, listing
from syntaxlens.core.options import plain_numbers, require_choice
from syntaxlens.models.composition import COMPOSITIONS
from syntaxlens.models.loading import EncoderOptions, Model, load_encoder, name_of
from syntaxlens.studies.embedding import encode_stimuli, require_encodable
from syntaxlens.text.stimulus_reader import stimuli_from_sentences


class SentenceEmbedder(TransformerMixin, BaseEstimator):
    """Turns sentences into one variant's vectors. It learns nothing from the data.

    Args:
        model: `"random"`, a Hugging Face id, a path or an `Encoder`.
        variant: Such as `"layer7"`, `"relative"` or `"level2:convolution"`. It may be left out
            only for a model that has just one.
    """

    def __init__(
        self,
        model: Model = "random",
        *,
        variant: str | None = None,
        pooling: str = "mean",
        dimensions: int = 1024,
        reshuffle: float = 0.5,
        truncate: bool = False,
        seed: int = 0,
        device: str = "auto",
        cache: bool = True,
    ) -> None:
        self.model = model
        self.variant = variant
        self.pooling = pooling
        self.dimensions = dimensions
        self.reshuffle = reshuffle
        self.truncate = truncate
        self.seed = seed
        self.device = device
        self.cache = cache

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Check the model and the variant, on the first sentence."""
        self.n_features_out_ = self._embed(_sentences(X)[:1]).shape[1]
        return self

    def transform(self, X: Iterable[str]) -> Array:
        return self._embed(_sentences(X))

    def _embed(self, sentences: list[str]) -> Array:
        options = self.get_params(deep=False)
        model, variant = options.pop("model"), options.pop("variant")
        method = str(variant).rpartition(":")[2]
        options["compose"] = method if method in COMPOSITIONS else None
        options["layers"] = variant if re.fullmatch(r"layer\d+", str(variant)) else None
        stimuli = stimuli_from_sentences(sentences)
        require_encodable(stimuli)
        encoded = encode_stimuli(
            load_encoder(model, plain_numbers(EncoderOptions)(**options)), name_of(model), stimuli
        )
        if variant is None and len(encoded) > 1:
            raise SyntaxLensError(
                f"{name_of(model)} has several variants. Give variant= one of "
                f"{listing(encoded, 30)}."
            )
        variant = next(iter(encoded)) if variant is None else variant
        require_choice("variant", variant, encoded)
        return encoded[variant]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self, "n_features_out_")
        return np.array(
            [f"{self.variant or 'dimension'}_{i}" for i in range(self.n_features_out_)], object
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.requires_fit = True, False, False
        return tags


def _sentences(given: Any) -> list[str]:
    array = np.asarray(
        given if hasattr(given, "shape") or isinstance(given, str) else list(given), object
    )
    if array.ndim not in (1, 2) or array.shape[1:] not in ((), (1,)):
        raise SyntaxLensError("SentenceEmbedder takes a list, or a single column, of sentences.")
    return array.ravel().tolist()
