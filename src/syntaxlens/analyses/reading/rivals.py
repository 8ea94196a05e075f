"""The values of every predictor for every word: each model's surprisal, and those asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.reading.regression import SURPRISAL, with_spillover
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.trials import Texts
from syntaxlens.models.calling import Place, Scores, score_in_detail
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.predictors import Words, detail_for, needing, require_values, values_of
from syntaxlens.predictors.forest import Forest
from syntaxlens.study.formatting import short_names


class Rival(NamedTuple):
    name: str
    frame: int
    """Which model's table of words has its values."""
    column: str


def rivals_of(
    models: Sequence[str], built_in: Sequence[str], columns: dict[str, str]
) -> list[Rival]:
    """`columns` has the user's, with the name of each in the table of words."""
    rivals = [Rival(name, at, SURPRISAL) for at, name in enumerate(models)]
    short = short_names(models)
    for name in built_in:
        if name not in needing(built_in, "detail"):
            rivals.append(Rival(name, 0, name))
        else:
            rivals += [
                Rival(f"{name} of {short[model]}" if len(models) > 1 else name, at, name)
                for at, model in enumerate(models)
            ]
    return rivals + [Rival(name, 0, column) for name, column in columns.items()]


def _rows_of_words(texts: Texts) -> list[int]:
    """For each word of each text, its row: a phrase that was shown at once has one."""
    firsts = np.cumsum([0, *(len(text.regions) for text in texts.sentences)])
    return [
        first + region
        for first, text in zip(firsts, texts.sentences, strict=False)
        for region in text.word_regions
    ]


def with_memory_costs(texts: Texts, names: Sequence[str], forest: Forest | None) -> Texts:
    values = values_of(names := needing(names, "trees"), Words([], forest=forest))
    sums = {
        name: np.bincount(_rows_of_words(texts), values[name], len(texts.words)) for name in names
    }
    return texts._replace(words=with_spillover(texts.words.assign(**sums), *names))


class Surprisals:
    """One model's scores. No text is scored twice, however many tables hold it."""

    def __init__(self, name: str, scorer: AnyScorer, predictors: Sequence[str]) -> None:
        self.name, self.scorer = name, scorer
        self._more = needing(predictors, "detail")
        self._scores: dict[Sentence, Scores] = {}

    def of(self, texts: Texts, place: Place) -> pd.DataFrame:
        """The table of words, with the surprisal of each word or phrase."""
        parts: list[Sentence] = []
        unscored: dict[Sentence, str] = {}
        for number, text in enumerate(texts.sentences):
            start = 1
            for part in text.split() if getattr(self.scorer, "sentence_level", False) else [text]:
                if part not in self._scores:
                    unscored.setdefault(part, f"{place(number)}, from word {start}")
                parts.append(part)
                start += len(part.words)
        if places := list(unscored.values()):
            (scores,) = score_in_detail(
                self.scorer, self.name, list(unscored), places.__getitem__, detail_for(self._more)
            )
            self._scores.update(zip(unscored, scores, strict=True))
        scores = [self._scores[part] for part in parts]
        written = [word for text in texts.sentences for word in text.words]
        values = values_of(["surprisal", SURPRISAL, *self._more], Words(written, scores))
        require_values(self.name, {name: values[name] for name in self._more})
        values["unknown"] = np.concatenate([sentence.unknown for sentence in scores])
        rows = _rows_of_words(texts)
        sums = {
            column: np.bincount(rows, np.asarray(values[column], float), len(texts.words))
            for column in values
        }
        words = texts.words.assign(**sums).astype({"unknown": bool})
        words = words.assign(model=self.name, measure=scores[0].measure)
        return with_spillover(
            words[["model", "measure", *words.columns[:-2]]], SURPRISAL, *self._more
        )
