"""The stimuli with each model's scores, and the tables of those."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.score.spec import Score
from syntaxlens.core import SyntaxLensError, as_list, counted, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.sentence import Sentence, require_word_breaks, without_word_breaks
from syntaxlens.data.stimuli import Stimuli, read_stimuli, with_input_columns
from syntaxlens.data.table import Table
from syntaxlens.data.targets import Regions, assign_regions
from syntaxlens.language.normalising import HOW_TO_MARK_WORDS
from syntaxlens.models.calling import Scores, score_in_detail
from syntaxlens.models.options import Machine, chosen_layers
from syntaxlens.models.protocols import AnyScorer, Detail, DetailedScorer
from syntaxlens.predictors import Words, detail_for, needing, require_values, values_of
from syntaxlens.predictors.forest import forest_of_stimuli
from syntaxlens.predictors.frequencies import Frequencies, frequencies_for
from syntaxlens.predictors.variants import load_variants

_OF_EACH_WORD = ("surprisal", "surprisal_corrected", "unknown", "n_tokens")


class _Part(NamedTuple):
    """What one model gives, at one layer if layers were chosen."""

    model: str
    scores: list[Scores]
    more_columns: dict[str, Any]


def rehearse(request: Score) -> None:
    stimuli = read_stimuli(request.stimuli, request, request.part(TableOptions))
    assign_regions(stimuli, request)
    _frequencies(stimuli, request)
    for name, scorer in load_variants(request.models, request.part(Machine), request).items():
        _layers(name, scorer, request)


def _frequencies(stimuli: Stimuli, request: Score) -> Frequencies | None:
    if not needing(as_list(request.predictors, commas=True), "frequencies"):
        return None
    require_word_breaks(stimuli.sentences, stimuli.place)
    return frequencies_for([sentence.words for sentence in stimuli.sentences], request)


def _carried(table: Table, request: Score) -> list[int]:
    targets = [table.column("--target", name) for name in as_list(request.target)]
    return table.carried([*table.columns(*table.roles), *targets], request.carry)


def _layers(name: str, scorer: AnyScorer, request: Score) -> tuple[int, ...]:
    if request.layers is None:
        return ()
    if not (isinstance(scorer, DetailedScorer) and scorer.depth):
        raise SyntaxLensError(f"{name} has no layers to score from. Leave out --layers.")
    return tuple(chosen_layers(request.layers, name, scorer.depth))


class Scored:
    def __init__(self, request: Score, *, needs_effects: bool) -> None:
        self.request = request
        file = request.part(TableOptions)
        self.stimuli = read_stimuli(request.stimuli, request, file, need_labels=needs_effects)
        self.regions = assign_regions(self.stimuli, request)
        self.carried = _carried(self.stimuli.table, request)
        self.contrasts: list[Any] = []
        if needs_effects:
            from syntaxlens.analyses.score.effects import (
                paired_contrasts,  # SciPy is slow to import
            )

            self.contrasts = paired_contrasts(self.stimuli)
        self.scorers = load_variants(request.models, request.part(Machine), request)
        self.words = [word for sentence in self.stimuli.sentences for word in sentence.words]
        self.unbroken = np.flatnonzero(without_word_breaks(self.stimuli.sentences))
        if len(self.unbroken):
            warn(
                f"{self.stimuli.place(self.unbroken[0])} has no word breaks. That goes for "
                f"{counted(len(self.unbroken), 'sentence')}, whose scores are for whole clauses, "
                f"with no count of words or mean for a word. {HOW_TO_MARK_WORDS}"
            )
        self.forest = forest_of_stimuli(
            self.stimuli, as_list(request.predictors, commas=True), request
        )
        if self.forest and not request.report:
            from syntaxlens.analyses.design_caveats import on_trees

            for _, text in on_trees(self.forest):
                warn(f"{text} --report draws and saves them.")
        self.parts = list(self._score())

    def _score(self) -> Iterator[_Part]:
        stimuli, request = self.stimuli, self.request
        names = as_list(request.predictors, commas=True)
        detailed = needing(names, "detail")
        # These come first, so that a wrong --language or --layers is found before the slow scoring.
        words = Words(self.words, frequencies=_frequencies(stimuli, request), forest=self.forest)
        plain = values_of(needing(names, "nothing", "frequencies", "trees"), words)
        layers = {name: _layers(name, scorer, request) for name, scorer in self.scorers.items()}
        for model, scorer in self.scorers.items():
            detail = detail_for(detailed, layers[model])
            by_layer = score_in_detail(scorer, model, stimuli.sentences, stimuli.place, detail)
            _remark_on_gaps(model, by_layer[0], detail)
            for at, scores in enumerate(by_layer):
                values = plain | values_of(detailed, words._replace(scores=scores))
                require_values(model, {name: values[name] for name in {"attention"} & set(names)})
                layer = {"layer": layers[model][at]} if layers[model] else {}
                yield _Part(model, scores, {name: values[name] for name in names} | layer)

    def scores(self, by: str) -> pd.DataFrame:
        """A row for each word, region or sentence."""
        frames = [
            self.rows(part.model, part.scores, by).assign(**part.more_columns)
            for part in self.parts
        ]
        return pd.concat(frames, ignore_index=True)

    def shared(self, scores: pd.DataFrame) -> pd.DataFrame:
        """With those columns of the input that a results folder holds."""
        return with_input_columns(scores, self.stimuli, self.carried)

    def rows(self, model: str, scores: list[Scores], by: str) -> pd.DataFrame:
        rows_of = {"word": _word_rows, "region": _region_rows, "sentence": _sentence_rows}[by]
        rows = pd.DataFrame(
            {"model": model, "measure": scores[at].measure, "sentence_index": at, **row}
            for at, sentence in enumerate(self.stimuli.sentences)
            for row in rows_of(sentence, scores[at], self.regions, self.regions.of_words[at])
        )
        if by == "sentence":
            rows["n_words"] = rows["n_words"].mask(rows.index.isin(self.unbroken))
        return rows


_Rows = Iterator[dict[str, Any]]


def _word_rows(sentence: Sentence, scores: Scores, regions: Regions, places: Array) -> _Rows:
    names = [*regions.names, ""]
    has_regions = regions.aligned_on_target or len(regions.names) > 1
    for at, word in enumerate(sentence.words):
        values = {name: getattr(scores, name)[at] for name in _OF_EACH_WORD}
        region = {"region": names[places[at]]} if has_regions else {}
        yield {"word_index": at, "word": word, **values, **region}


def _region_rows(sentence: Sentence, scores: Scores, regions: Regions, places: Array) -> _Rows:
    spans = sentence.word_spans
    for region, name in enumerate(regions.names):
        inside = np.flatnonzero(places == region)
        if len(inside):
            content = sentence.text[spans[inside[0]].start : spans[inside[-1]].stop]
            yield {"region": name, **_sums(scores, inside), "content": content}
        elif not regions.aligned_on_target:
            yield {"region": name, **_sums(scores, inside), "content": ""}


def _sentence_rows(sentence: Sentence, scores: Scores, regions: Regions, places: Array) -> _Rows:
    sums, tokens = _sums(scores, slice(None)), int(scores.n_tokens.sum())
    perplexity = 2 ** min(sums["surprisal"] / tokens, 1023) if tokens else np.nan
    counts = {"n_words": sum(sentence.counted), "n_tokens": tokens}
    yield {"sentence": sentence.text, **sums, **counts, "perplexity": perplexity}


def _sums(scores: Scores, where: Any) -> dict[str, Any]:
    return {
        "surprisal": scores.surprisal[where].sum(),
        "surprisal_corrected": scores.surprisal_corrected[where].sum(),
        "n_unknown": int(scores.unknown[where].sum()),
    }


def _remark_on_gaps(model: str, scores: list[Scores], detail: Detail) -> None:
    unknown = np.concatenate([scored.unknown for scored in scores])
    if unknown.any():
        note(
            f"{model} does not know {counted(unknown.sum(), 'word')} of {len(unknown):,}. The "
            "output flags them as unknown."
        )
    if unscored := sum(
        int((np.isnan(scored.surprisal) & scored.unknown).sum()) for scored in scores
    ):
        warn(
            f"{model} has no unit for {counted(unscored, 'word')}, so their surprisal is left "
            "empty, as is every sum that holds one. Train it on more text, or with --include-words."
        )
    if any(np.isnan(scored.surprisal[0]) and not scored.unknown[0] for scored in scores):
        note(
            f"With {model}, a text's first word has no surprisal, and nor has a sum that holds it."
        )
    if detail.uncertainty and all(np.isnan(scored.entropy).all() for scored in scores):
        note(f"{model} gives no entropy or rank, so those are left empty.")
