"""The quantities that can be given for each word. A new one is one more entry in `PREDICTORS`.

The command's help reads this file, so heavy libraries are imported only where values are computed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from syntaxlens.core import SyntaxLensError

if TYPE_CHECKING:
    from syntaxlens.models.calling import Scores
    from syntaxlens.models.protocols import Detail
    from syntaxlens.predictors.forest import Forest
    from syntaxlens.predictors.frequencies import Frequencies

Need = Literal["nothing", "frequencies", "scores", "detail", "trees"]
"""`scores` are what every model gives; `detail` costs more, and has to be asked for."""


class Words(NamedTuple):
    """Words as they are written, and what their predictors are computed from."""

    written: Sequence[str]
    scores: Sequence["Scores"] = ()
    """One model's, for the sentences that these words make up."""
    frequencies: "Frequencies | None" = None
    forest: "Forest | None" = None


class Predictor(NamedTuple):
    description: str
    needs: Need
    compute: Callable[[Words], Any]
    """Gives an array with a value for each word."""


def _from_scores(field: str, dtype: str = "float64") -> Callable[[Words], Any]:
    def compute(words: Words) -> Any:
        import numpy as np
        import pandas as pd

        values = np.concatenate([getattr(sentence, field) for sentence in words.scores])
        return pd.Series(values).astype(dtype).values

    return compute


def _length(words: Words) -> Any:
    import numpy as np

    from syntaxlens.language.normalising import normalise

    return np.array([len(normalise(word)) for word in words.written], int)


def _frequency(words: Words) -> Any:
    assert words.frequencies is not None
    return words.frequencies.of(words.written)


def _memory(name: str, *, is_summed: bool) -> Callable[[Words], Any]:
    def compute(words: Words) -> Any:
        from syntaxlens.predictors import memory

        assert words.forest is not None
        if name == "integration":
            memory.require_tags([token for _, tree in words.forest.labelled() for token in tree])
        return words.forest.by_word(getattr(memory, name), is_summed=is_summed)

    return compute


PREDICTORS = {
    "surprisal": Predictor("−log₂ of its probability", "scores", _from_scores("surprisal")),
    "surprisal_corrected": Predictor(
        "surprisal, corrected for word boundaries", "scores", _from_scores("surprisal_corrected")
    ),
    "entropy": Predictor(
        "the model's uncertainty at its first token, in bits", "detail", _from_scores("entropy")
    ),
    "rank": Predictor(
        "that token's place among the model's guesses", "detail", _from_scores("rank", "Int64")
    ),
    "attention": Predictor("how widely the top layer attends", "detail", _from_scores("attention")),
    "integration": Predictor(
        "the cost of joining it to earlier words", "trees", _memory("integration", is_summed=True)
    ),
    "storage": Predictor(
        "the heads that are awaited after it", "trees", _memory("storage", is_summed=False)
    ),
    "length": Predictor("its number of characters", "nothing", _length),
    "frequency": Predictor("its log frequency, on the Zipf scale", "frequencies", _frequency),
}
OPTIONAL = tuple(name for name, predictor in PREDICTORS.items() if predictor.needs != "scores")
"""Those that a table of scores has only on request."""


def needing(names: Iterable[str], *needs: Need) -> list[str]:
    """Those of the named predictors that have one of these needs."""
    return [name for name in names if PREDICTORS[name].needs in needs]


def values_of(names: Iterable[str], words: Words) -> dict[str, Any]:
    """For each of the named predictors, an array with a value for each word."""
    return {name: PREDICTORS[name].compute(words) for name in names}


def detail_for(names: Iterable[str], layers: tuple[int, ...] = ()) -> "Detail":
    from syntaxlens.models.protocols import Detail

    asked = set(names)
    return Detail(layers, not asked.isdisjoint(["entropy", "rank"]), "attention" in asked)


def require_values(model: str, values: Mapping[str, Any]) -> None:
    """Refuse a predictor that this model does not have."""
    import pandas as pd

    for name in (name for name, own in values.items() if pd.isna(own).all()):
        kind = "a causal transformer" if name == "attention" else "another model"
        raise SyntaxLensError(
            f"{model} gives no {name}. Leave that out of --predictors, or use {kind}."
        )
