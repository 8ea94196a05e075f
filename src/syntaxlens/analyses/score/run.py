"""Scores the stimuli once, and makes from that the tables and the report that were asked for."""

from typing import Any

from syntaxlens.analyses.score.scores import Scored
from syntaxlens.analyses.score.spec import ConditionEffects, Score, Surprisals
from syntaxlens.core import SyntaxLensError
from syntaxlens.data.stimuli import with_input_columns

_ON_A_TERMINAL = {
    "word": ["word", "surprisal", "surprisal_corrected", "unknown"],
    "region": ["region", "content", "surprisal"],
    "sentence": ["sentence", "surprisal", "perplexity"],
}


def run(request: Score) -> Surprisals:
    if request.corrected and not (request.asks_for_effects or request.report):
        raise SyntaxLensError(
            "--corrected applies to --effects, --figure and --report. Scores always include both "
            "values."
        )
    study = Scored(request, needs_effects=request.asks_for_effects)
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
    return Surprisals(summary=summary, shared=shared, **tables, **_report(study))


def run_effects(request: Score) -> ConditionEffects:
    study = Scored(request, needs_effects=True)
    scores = study.scores("word")
    words = with_input_columns(scores, study.stimuli)
    result = ConditionEffects(words=words, shared={"words": study.shared(scores)}, **_report(study))
    result._tabulate = lambda by: with_input_columns(study.scores(by), study.stimuli)
    return result


def _report(study: Scored) -> dict[str, Any]:
    from syntaxlens.analyses.score.report import contents_of  # plain scores need not wait for it

    return contents_of(study)
