"""From completions to the tables, caveats and figure of `cloze`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses.cloze import norms
from syntaxlens.analyses.cloze.spec import Cloze, Completing
from syntaxlens.core import SyntaxLensError, as_list, collecting_notes, note
from syntaxlens.data.exclusions import first_reasons, rules_for_range, rules_for_rows
from syntaxlens.data.options import pairs_in
from syntaxlens.data.platforms.joining import read_item_table
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.tidy import Tidy, read_tidy
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.table import as_text
from syntaxlens.models.calling import describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.registry import load_scorers
from syntaxlens.statistics.regression import correlation, fisher_interval
from syntaxlens.study.charts import Chart, Profile, Scatter
from syntaxlens.study.formatting import number, short_names
from syntaxlens.study.prose import Wording

_FEW_RESPONSES = 20
_FEWEST_TO_CORRELATE = 5
_caveat = Wording(__name__).caveat


def prepare(request: Completing) -> tuple[Tidy, pd.DataFrame, pd.DataFrame, dict[str, AnyScorer]]:
    """The files, each response with why it is excluded, the true next words, and the models."""
    named = Named.of(
        request,
        task="responses",
        sentence=request.context,
        word=None,
        answers=None,
        texts=norms.CONTEXTS,
    )
    items = None if request.stimuli is None else read_item_table(named)
    tidy = _read(request, named)
    table = tidy.table.with_role("text", [tidy.table.header.index("sentence")])
    table = table.with_cells(
        {table.columns("text")[0]: as_text(table.cells("text"), norms.without_blank)}
    )
    table = table.with_mended_text(["text"], request.mended)
    if (lacks := table.cells("text") == "").any():
        raise SyntaxLensError(
            f"{table.place(lacks.idxmax())}: this response has no context. Name the column of the "
            "text that people continued with --context."
        )
    given = (
        tidy.rows[["participant", "item"]]
        .astype(str)
        .assign(context=table.cells("text").astype(str))
    )
    recoded = {norms.bare_word(old): new for old, new in pairs_in(request.answers)}
    typed = as_text(tidy.rows["response"], norms.first_word)
    given["typed"] = as_text(typed, lambda word: recoded.get(norms.bare_word(word), word)).astype(
        str
    )
    rules = rules_for_rows(table, request) | rules_for_range(tidy.rows["time"], request, unit=" ms")
    rules["no word was typed"] = given["typed"] == ""
    if len(tidy.people) > 1:  # a second answer is not independent of the first
        is_again = given[~np.any(list(rules.values()), axis=0)].duplicated(
            ["participant", "context"]
        )
        rules["the person had already completed that context"] = is_again.reindex(
            given.index, fill_value=False
        )
    given["excluded"] = first_reasons(table, rules)
    contexts = given["context"].unique().tolist()
    word = norms.column_of(tidy.own, request.word, norms.TARGETS)
    if word is not None:
        targets = given[["item", "context"]].assign(
            word=tidy.own.cells(word).astype(str), shown=given["context"]
        )
        targets = targets[targets["word"] != ""].drop_duplicates()
    elif items is not None:
        targets = norms.targets_in(
            items, contexts, request.context, request.word, as_list(request.group)
        )
    elif request.word:
        raise tidy.own.lacks(request.word, "--word")
    else:
        targets = pd.DataFrame(columns=["item", "context", "word", "shown"], dtype=str)
    scorers = load_scorers(request.models, request.part(Machine)) if request.models else {}
    return tidy, given, targets, scorers


def _read(request: Completing, named: Named) -> Tidy:
    """The stimuli are matched by their text or, if the responses have none, by item."""
    if request.stimuli is not None:
        alone = replace(named, stimuli=None)
        for attempt in (
            alone,
            replace(alone, group=None, sentence=None),
        ):  # these may be the stimuli's
            with suppress(SyntaxLensError), collecting_notes(silently=True):
                if (read_tidy(request.files, attempt).rows["sentence"] != "").all():
                    named = attempt
                    break
    return read_tidy(request.files, named)


def run(request: Completing) -> Cloze:
    tidy, given, targets, scorers = prepare(request)
    kept = given[given["excluded"] == ""]
    responses = norms.counts_of(kept)
    responses["may_misspell"] = norms.misspellings(responses, targets, request)
    commonest = responses.drop_duplicates("context").rename(columns={"typed": "word"})
    commonest = commonest[~commonest["context"].isin(targets["shown"])][["context", "word"]]
    if len(commonest):
        note("Where the next word is not given, the norms are for people's commonest response.")
    targets = targets[targets["shown"].isin(kept["context"])].assign(is_target=True)
    words = pd.concat(
        [targets, commonest.assign(item="", shown=commonest["context"], is_target=False)]
    )
    own_items = kept.groupby("context")["item"].first()
    words["item"] = words["item"].mask(words["item"] == "", words["shown"].map(own_items))
    table = norms.norms_for(words.reset_index(drop=True).astype({"is_target": bool}), responses)
    close = responses[responses["may_misspell"] != ""]
    close = close.merge(
        table.assign(may_misspell=table["word"].map(norms.bare_word)),
        left_on=["context", "may_misspell"],
        right_on=["shown", "may_misspell"],
    )
    table = table.drop(columns="shown")
    scores = [_scores(name, scorer, table, request.join) for name, scorer in scorers.items()]
    correlations = pd.DataFrame(
        filter(None, map(_correlation, scores)), columns=["model", "n", "r", "r_low", "r_high"]
    )
    scored = pd.concat(scores, ignore_index=True) if scores else pd.DataFrame()
    caveats = [*tidy.caveats, *_caveats(table, len(close), scores)]
    return Cloze(
        table=table,
        responses=responses.drop(columns="typed"),
        scores=scored,
        correlations=correlations,
        findings={
            "given": given,
            "people": kept["participant"].nunique() if len(tidy.people) > 1 else 0,
            "recoded": bool(request.answers),
        },
        caveats=caveats,
        charts=lambda: [("cloze", _chart(table, scored, correlations))],
        summary=table[["item", "context", "word", "n", "cloze", "surprisal", "entropy"]].head(12),
        run={
            "input": tidy.own.describe(),
            "models": {name: describe(scorer) for name, scorer in scorers.items()},
        },
    )


def _scores(name: str, scorer: AnyScorer, table: pd.DataFrame, join: str) -> pd.DataFrame:
    """People's words lose their punctuation, so the model is not asked for that either."""
    pairs = zip(table["context"], table["word"].map(norms.first_word), strict=True)
    texts = [Sentence.of(*pair, join=join) for pair in pairs]
    scores = score_words(scorer, name, texts, lambda at: f"Item {table['item'][at]!r}")
    bits = [
        scored.surprisal_corrected[np.array(text.word_regions) == 1].sum()
        for scored, text in zip(scores, texts, strict=True)
    ]
    rows = table[["item", "position", "context", "word", "cloze", "surprisal"]]
    rows = rows.assign(model=name, measure=scores[0].measure, model_surprisal=bits)
    both = rows[["surprisal", "model_surprisal"]]
    standard = (both - both.mean()) / both.std().where(both.std() > 1e-9)
    rows["disagreement"] = standard["model_surprisal"] - standard["surprisal"]
    return rows[["model", "measure", *rows.columns.drop(["model", "measure"])]]


def _correlation(scores: pd.DataFrame) -> dict[str, object] | None:
    rows = scores.dropna(subset="model_surprisal")
    if rows["item"].nunique() < _FEWEST_TO_CORRELATE:
        return None
    bits, items = rows[["model_surprisal"]].to_numpy(), rows["item"].to_numpy()
    r = correlation(bits, items, rows["surprisal"].to_numpy(), np.arange(len(rows)), None)
    (low,), (high,) = fisher_interval(r)
    return {
        "model": rows["model"].iloc[0],
        "n": len(rows),
        "r": r.value[0],
        "r_low": low,
        "r_high": high,
    }


def _caveats(
    table: pd.DataFrame, misspelt: int, scores: list[pd.DataFrame]
) -> Iterator[tuple[str, str]]:
    if few := int((table["n"] < _FEW_RESPONSES).sum()):
        yield _caveat("few responses", count=few, least=_FEW_RESPONSES)
    if misspelt:
        yield _caveat("misspellings", count=misspelt)
    if scores and (floor := int((table["count"] == 0).sum())):
        yield _caveat("floor", count=floor, total=len(table))
    if scores and not table["is_target"].all():
        yield _caveat("commonest", count=int((~table["is_target"]).sum()))
    for rows in scores:
        if rows["measure"].iloc[0] != "causal":
            yield shared.sees_ahead(rows["model"].iloc[0])


def _chart(table: pd.DataFrame, scores: pd.DataFrame, correlations: pd.DataFrame) -> Chart:
    counts, edges = np.histogram(table["cloze"], 20, (0, 1))
    bins = pd.DataFrame({"cloze": (edges[1:] + edges[:-1]) / 2, "words": counts})
    spread = Profile(
        bins, "cloze", "words", style="steps", x_label="Cloze probability", y_label="Words"
    )
    names = short_names(correlations["model"].tolist())
    labels: Any = {
        "x_label": "The model's surprisal (bits)",
        "y_label": "People's surprisal (bits)",
    }
    scatters = [
        Scatter(
            scores[scores["model"] == model],
            "model_surprisal",
            "surprisal",
            title=f"{names[model]}: r = {number(r) or 'none'}",
            **labels,
        )
        for model, r in zip(correlations["model"], correlations["r"], strict=True)
    ]
    return Chart([spread, *scatters])
