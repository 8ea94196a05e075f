"""Scores the stimuli once, and makes from that the tables and the report that were asked for."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.design_caveats import Caveats, on_trees, sees_ahead
from syntaxlens.analyses.score.effects import Effects, paired_contrasts
from syntaxlens.analyses.score.spec import ConditionEffects, Score, Surprisals
from syntaxlens.core import SyntaxLensError, as_list, counted, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.sentence import Sentence, require_word_breaks, without_word_breaks
from syntaxlens.data.stimuli import Stimuli, read_stimuli, require_likely_items, with_input_columns
from syntaxlens.data.table import Table
from syntaxlens.data.targets import Regions, assign_regions
from syntaxlens.language.normalising import HOW_TO_MARK_WORDS
from syntaxlens.models.calling import Scores, describe, score_in_detail
from syntaxlens.models.options import Machine, chosen_layers
from syntaxlens.models.protocols import AnyScorer, Detail, DetailedScorer
from syntaxlens.predictors import Words, detail_for, needing, require_values, values_of
from syntaxlens.predictors.forest import FILE, forest_of_stimuli
from syntaxlens.predictors.frequencies import Frequencies, frequencies_for
from syntaxlens.predictors.variants import load_variants
from syntaxlens.statistics.contrasts import Contrast
from syntaxlens.study.charts import MOST_INTERVALS, Chart, Intervals
from syntaxlens.study.formatting import short_names
from syntaxlens.study.page import ShadedText, ShadedWord
from syntaxlens.study.prose import Wording

_OF_EACH_WORD = ("surprisal", "surprisal_corrected", "unknown", "n_tokens")
_ON_A_TERMINAL = {
    "word": ["word", "surprisal", "surprisal_corrected", "unknown"],
    "region": ["region", "content", "surprisal"],
    "sentence": ["sentence", "surprisal", "perplexity"],
}
_MOST_WORDS_SHADED = 10_000
_DARKEST_BITS = 20
_caveat = Wording(__name__).caveat


class _Part(NamedTuple):
    """What one model gives, at one layer if layers were chosen."""

    model: str
    scores: list[Scores]
    more_columns: dict[str, Any]


def run(request: Score) -> Surprisals:
    if request.corrected and not (request.asks_for_effects or request.report):
        raise SyntaxLensError(
            "--corrected applies to --effects, --figure and --report. Scores always include both "
            "values."
        )
    study = _Study(request, needs_effects=request.asks_for_effects)
    scores = study.scores(request.by)
    table = with_input_columns(scores, study.stimuli)
    shown = ["model", "measure", "sentence_index", *_ON_A_TERMINAL[request.by]]
    summary = table[[*shown, *study.parts[0].more_columns]]
    if not (request.asks_for_effects or request.report):
        return Surprisals(table=table, summary=summary)
    shared = {"table": study.shared(scores)}
    if request.by != "word" and request.layers is None:
        shared["words"] = study.shared(study.scores("word"))
    tables: dict[str, Any] = {**shared, "table": table}
    return Surprisals(summary=summary, shared=shared, **tables, **study.report())


def run_effects(request: Score) -> ConditionEffects:
    study = _Study(request, needs_effects=True)
    scores = study.scores("word")
    words = with_input_columns(scores, study.stimuli)
    result = ConditionEffects(words=words, shared={"words": study.shared(scores)}, **study.report())
    result._tabulate = lambda by: with_input_columns(study.scores(by), study.stimuli)
    return result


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


class _Study:
    """The stimuli with each model's scores."""

    def __init__(self, request: Score, *, needs_effects: bool) -> None:
        self.request = request
        file = request.part(TableOptions)
        self.stimuli = read_stimuli(request.stimuli, request, file, need_labels=needs_effects)
        self.regions = assign_regions(self.stimuli, request)
        self.carried = _carried(self.stimuli.table, request)
        self.contrasts = paired_contrasts(self.stimuli) if needs_effects else []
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
        for _, text in on_trees(self.forest) if self.forest and not request.report else ():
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
            self._rows(part.model, part.scores, by).assign(**part.more_columns)
            for part in self.parts
        ]
        return pd.concat(frames, ignore_index=True)

    def shared(self, scores: pd.DataFrame) -> pd.DataFrame:
        """With those columns of the input that a results folder holds."""
        return with_input_columns(scores, self.stimuli, self.carried)

    def _rows(self, model: str, scores: list[Scores], by: str) -> pd.DataFrame:
        rows_of = {"word": _word_rows, "region": _region_rows, "sentence": _sentence_rows}[by]
        rows = pd.DataFrame(
            {"model": model, "measure": scores[at].measure, "sentence_index": at, **row}
            for at, sentence in enumerate(self.stimuli.sentences)
            for row in rows_of(sentence, scores[at], self.regions, self.regions.of_words[at])
        )
        if by == "sentence":
            rows["n_words"] = rows["n_words"].mask(rows.index.isin(self.unbroken))
        return rows

    def report(self) -> dict[str, Any]:
        """What a result with a report is made from."""
        scores = {part.model: part.scores for part in self.parts}  # so each model's highest layer
        contrasts, caveats = self._contrasts_or_why_not()
        models = {name: describe(scorer) for name, scorer in self.scorers.items()}
        findings = {
            "by_model": pd.DataFrame(self._overview(model, scores[model]) for model in scores),
            "lines": {model: list(self._shaded(scores[model])) for model in scores},
            "has_layers": self.request.layers is not None,
            "has_breaks": not len(self.unbroken),
            "darkest": _DARKEST_BITS,
            "most_drawn": MOST_INTERVALS,
            "effects": None,
            "forests": [self.forest] if self.forest else [],
        }
        contents: dict[str, Any] = {"charts": partial(self._sentence_chart, scores)}
        if contrasts:
            column = "surprisal_corrected" if self.request.corrected else "surprisal"
            effects = Effects(self.stimuli, self.regions, scores, column)
            contents = {"charts": effects.charts, **effects.tables(contrasts)}
            findings["effects"] = effects.findings(contents["effects"])
            caveats += effects.caveats()
        if self.forest:
            caveats += on_trees(self.forest)
            contents["files"] = {FILE: self.forest.as_file()}
        return contents | {
            "findings": findings,
            "caveats": [*caveats, *_model_caveats(scores)],
            "run": {"input": self.stimuli.describe(), "models": models},
        }

    def _contrasts_or_why_not(self) -> tuple[list[Contrast], list[tuple[str, str]]]:
        """A report has effects wherever the design allows them, and otherwise a caveat."""
        stimuli, table = self.stimuli, self.stimuli.table
        if self.request.layers is not None:
            return [], [_caveat("layers")]
        if self.contrasts or not stimuli.factor_names:
            return self.contrasts, []
        try:
            table.require_filled(stimuli.row_numbers, table.columns("condition", "item"))
            require_likely_items(stimuli, self.request.group)
            return paired_contrasts(stimuli), []
        except SyntaxLensError as error:
            return [], [_caveat("no effects", reason=error)]

    def _overview(self, model: str, scores: list[Scores]) -> dict[str, Any]:
        """A model's mean surprisal, and its most surprising word."""
        bits = np.concatenate([scored.surprisal for scored in scores])
        row = {"model": model, "measure": scores[0].measure, "mean": pd.Series(bits).mean()}
        if np.isnan(bits).all() or len(self.unbroken):
            return row | {"mean": np.nan}
        numbers = [number for number, scored in enumerate(scores, 1) for _ in scored.surprisal]
        top = np.nanargmax(bits)
        return row | {"word": self.words[top], "sentence": str(numbers[top]), "most": bits[top]}

    def _shaded(self, scores: list[Scores]) -> Iterator[ShadedText]:
        """As many sentences as a page can hold, with the versions of each item together."""
        stimuli, shown = self.stimuli, 0
        for at in np.argsort(pd.factorize(np.array(stimuli.groups, object))[0], kind="stable"):
            sentence = stimuli.sentences[at]
            if shown and shown + len(sentence.words) > _MOST_WORDS_SHADED:
                return
            shown += len(sentence.words)
            words = map(_shaded_word, sentence.words, sentence.spaced, scores[at].surprisal)
            label = [stimuli.entries[at].group or str(at + 1), stimuli.labels[at]]
            yield ShadedText(", ".join(filter(None, label)), list(words))

    def _sentence_chart(self, scores: Mapping[str, list[Scores]]) -> Iterator[tuple[str, Chart]]:
        frames = (self._rows(model, scores[model], "sentence") for model in scores)
        rows = pd.concat(frames, ignore_index=True)
        rows = rows[rows["sentence_index"] < MOST_INTERVALS]
        rows["bits"] = rows["surprisal"] / (1 if len(self.unbroken) else rows["n_words"])
        rows["label"] = (rows["sentence_index"] + 1).astype(str) + ". " + rows["sentence"]
        axis = "Surprisal, in bits" if len(self.unbroken) else "Mean surprisal, in bits a word"
        yield "sentences", Chart([Intervals(rows, "bits", "label", series="model", x_label=axis)])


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


def _shaded_word(word: str, is_spaced: bool, bits: float) -> ShadedWord:
    if np.isnan(bits):
        return ShadedWord(word, is_spaced, 0, "not scored")
    return ShadedWord(word, is_spaced, min(bits / _DARKEST_BITS, 1), f"{bits:.1f} bits")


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


def _model_caveats(scores: Mapping[str, list[Scores]]) -> Caveats:
    for model, name in short_names(list(scores)).items():
        if scores[model][0].measure != "causal":
            yield sees_ahead(name)
        if unknown := sum(int(scored.unknown.sum()) for scored in scores[model]):
            yield _caveat("unknown words", model=name, count=unknown)
