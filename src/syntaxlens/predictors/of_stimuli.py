"""Any predictors' values for each sentence of some stimuli, as `check` and `match` compare them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, note
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.data.table import column_letter
from syntaxlens.data.targets import Regions
from syntaxlens.models.calling import describe, score_in_detail
from syntaxlens.models.options import Machine
from syntaxlens.predictors import PREDICTORS, Words, detail_for, needing, require_values, values_of
from syntaxlens.predictors.forest import Forest, forest_of_stimuli
from syntaxlens.predictors.frequencies import frequencies_for
from syntaxlens.registry import load_scorers

_AVERAGED = ("frequency", "entropy", "rank", "storage")


class Measures(NamedTuple):
    table: pd.DataFrame
    """A row for each sentence, and a column for each predictor, or for each model's."""
    forest: Forest | None
    models: dict[str, Any]
    """What the record says of those that were used."""


def measures_of(
    stimuli: Stimuli, regions: Regions, names: Sequence[str], request: Any, option: str
) -> Measures:
    """Of the target word, or else of the whole sentence: a sum or, where that is usual, a mean.

    The user's own column has the first claim to a name.
    """
    table, columns = stimuli.table, {}
    built_in = [name for name in names if name in PREDICTORS and table.find(name) is None]
    for name in (name for name in names if name not in built_in):
        at = table.column(option, name)
        columns[table.name(at)] = table.numbers(at, stimuli.row_numbers, required=True).to_numpy()
        if name in PREDICTORS:
            note(f"{name!r} is your column {column_letter(at)}, and not the built-in predictor.")
    texts = [sentence.words for sentence in stimuli.sentences]
    frequencies = frequencies_for(texts, request) if "frequency" in built_in else None
    forest = forest_of_stimuli(stimuli, built_in, request)
    words = Words([word for text in texts for word in text], (), frequencies, forest)
    counts = np.concatenate(regions.of_words) == 0 if regions.aligned_on_target else slice(None)
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))[counts]

    def add(values: dict[str, Any], ending: str = "") -> None:
        for name, own in values.items():
            by_sentence = pd.Series(np.asarray(own, float)[counts]).groupby(owners)
            columns[name + ending] = by_sentence.agg(
                "mean" if name in _AVERAGED else lambda part: part.sum(skipna=False)
            ).to_numpy()

    add(values_of(needing(built_in, "nothing", "frequencies", "trees"), words))
    scorers, of_models = {}, needing(built_in, "scores", "detail")
    if of_models and request.models is None:
        raise SyntaxLensError(f"{of_models[0]} needs a model. Name one with -m.")
    if of_models:
        scorers = load_scorers(request.models, request.part(Machine))
    for model, scorer in scorers.items():
        (scores,) = score_in_detail(
            scorer, model, stimuli.sentences, stimuli.place, detail_for(of_models)
        )
        values = values_of(of_models, words._replace(scores=scores))
        require_values(model, values)
        add(values, f" of {model}" if len(scorers) > 1 else "")
    return Measures(
        pd.DataFrame(columns), forest, {name: describe(each) for name, each in scorers.items()}
    )
