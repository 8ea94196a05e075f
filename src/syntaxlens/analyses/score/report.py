"""The report of `score`, with effects where the design allows them."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.design_caveats import Caveats, on_trees, sees_ahead
from syntaxlens.analyses.score.effects import Effects, paired_contrasts
from syntaxlens.analyses.score.scores import Scored
from syntaxlens.core import SyntaxLensError
from syntaxlens.data.stimuli import require_likely_items
from syntaxlens.models.calling import Scores, describe
from syntaxlens.predictors.forest import FILE
from syntaxlens.statistics.contrasts import Contrast
from syntaxlens.study.charts import MOST_INTERVALS, Chart, Intervals
from syntaxlens.study.formatting import short_names
from syntaxlens.study.page import ShadedText, ShadedWord
from syntaxlens.study.prose import Wording

_MOST_WORDS_SHADED = 10_000
_DARKEST_BITS = 20
_caveat = Wording(__name__).caveat


def contents_of(scored: Scored) -> dict[str, Any]:
    """What a result with a report is made from."""
    scores = {part.model: part.scores for part in scored.parts}  # so each model's highest layer
    contrasts, caveats = _contrasts_or_why_not(scored)
    models = {name: describe(scorer) for name, scorer in scored.scorers.items()}
    findings = {
        "by_model": pd.DataFrame(_overview(scored, model, scores[model]) for model in scores),
        "lines": {model: list(_shaded(scored, scores[model])) for model in scores},
        "has_layers": scored.request.layers is not None,
        "has_breaks": not len(scored.unbroken),
        "darkest": _DARKEST_BITS,
        "most_drawn": MOST_INTERVALS,
        "effects": None,
        "forests": [scored.forest] if scored.forest else [],
    }
    contents: dict[str, Any] = {"charts": partial(_sentence_chart, scored, scores)}
    if contrasts:
        column = "surprisal_corrected" if scored.request.corrected else "surprisal"
        effects = Effects(scored.stimuli, scored.regions, scores, column)
        contents = {"charts": effects.charts, **effects.tables(contrasts)}
        findings["effects"] = effects.findings(contents["effects"])
        caveats += effects.caveats()
    if scored.forest:
        caveats += on_trees(scored.forest)
        contents["files"] = {FILE: scored.forest.as_file()}
    return contents | {
        "findings": findings,
        "caveats": [*caveats, *_model_caveats(scores)],
        "run": {"input": scored.stimuli.describe(), "models": models},
    }


def _contrasts_or_why_not(scored: Scored) -> tuple[list[Contrast], list[tuple[str, str]]]:
    """A report has effects wherever the design allows them, and otherwise a caveat."""
    stimuli, table = scored.stimuli, scored.stimuli.table
    if scored.request.layers is not None:
        return [], [_caveat("layers")]
    if scored.contrasts or not stimuli.factor_names:
        return scored.contrasts, []
    try:
        table.require_filled(stimuli.row_numbers, table.columns("condition", "item"))
        table.require_known(stimuli.row_numbers, "item")
        require_likely_items(stimuli, scored.request.group)
        return paired_contrasts(stimuli), []
    except SyntaxLensError as error:
        return [], [_caveat("no effects", reason=error)]


def _overview(scored: Scored, model: str, scores: list[Scores]) -> dict[str, Any]:
    """A model's mean surprisal, and its most surprising word."""
    bits = np.concatenate([own.surprisal for own in scores])
    row = {"model": model, "measure": scores[0].measure, "mean": pd.Series(bits).mean()}
    if np.isnan(bits).all() or len(scored.unbroken):
        return row | {"mean": np.nan}
    numbers = [number for number, own in enumerate(scores, 1) for _ in own.surprisal]
    top = np.nanargmax(bits)
    return row | {"word": scored.words[top], "sentence": str(numbers[top]), "most": bits[top]}


def _shaded(scored: Scored, scores: list[Scores]) -> Iterator[ShadedText]:
    """As many sentences as a page can hold, with the versions of each item together."""
    stimuli, shown = scored.stimuli, 0
    for at in np.argsort(pd.factorize(np.array(stimuli.groups, object))[0], kind="stable"):
        sentence = stimuli.sentences[at]
        if shown and shown + len(sentence.words) > _MOST_WORDS_SHADED:
            return
        shown += len(sentence.words)
        words = map(_shaded_word, sentence.words, sentence.spaced, scores[at].surprisal)
        label = [stimuli.entries[at].group or str(at + 1), stimuli.labels[at]]
        yield ShadedText(", ".join(filter(None, label)), list(words))


def _sentence_chart(
    scored: Scored, scores: Mapping[str, list[Scores]]
) -> Iterator[tuple[str, Chart]]:
    frames = (scored.rows(model, scores[model], "sentence") for model in scores)
    rows = pd.concat(frames, ignore_index=True)
    rows = rows[rows["sentence_index"] < MOST_INTERVALS]
    rows["bits"] = rows["surprisal"] / (1 if len(scored.unbroken) else rows["n_words"])
    rows["label"] = (rows["sentence_index"] + 1).astype(str) + ". " + rows["sentence"]
    axis = "Surprisal, in bits" if len(scored.unbroken) else "Mean surprisal, in bits a word"
    yield "sentences", Chart([Intervals(rows, "bits", "label", series="model", x_label=axis)])


def _shaded_word(word: str, is_spaced: bool, bits: float) -> ShadedWord:
    if np.isnan(bits):
        return ShadedWord(word, is_spaced, 0, "not scored")
    return ShadedWord(word, is_spaced, min(bits / _DARKEST_BITS, 1), f"{bits:.1f} bits")


def _model_caveats(scores: Mapping[str, list[Scores]]) -> Caveats:
    for model, name in short_names(list(scores)).items():
        if scores[model][0].measure != "causal":
            yield sees_ahead(name)
        if unknown := sum(int(scored.unknown.sum()) for scored in scores[model]):
            yield _caveat("unknown words", model=name, count=unknown)
