"""Counts the completions, and finds the word that each context's norms are for."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np
import pandas as pd
import regex

from syntaxlens.core import SyntaxLensError, collecting_notes, counted, excerpt, warn
from syntaxlens.data.options import WordFrequencies
from syntaxlens.data.roles import find_role
from syntaxlens.data.table import Table, identifier, joined_cells
from syntaxlens.language.normalising import bare_word, lower_case, normalise
from syntaxlens.predictors.frequencies import frequencies_for

CONTEXTS = ("context", "fragment", "prompt", "stem", "frame", "preamble")
TARGETS = ("target", "target word", "word", "next word")
_BLANK = regex.compile(r"\s*(?:\.{3,}|…|_{2,})[\s._…?]*$")
_BETWEEN_WORDS = regex.compile(r"[\s,;/]+|\.{2,}|…")
_RARE_ZIPF = 2.5


def without_blank(context: str) -> str:
    """Without the dots or the line that people were to fill."""
    return _BLANK.sub("", context)


def first_word(response: str) -> str:
    """As it was typed, but for the punctuation around it."""
    words = filter(bare_word, _BETWEEN_WORDS.split(identifier(response)))
    return regex.sub(r"^[\p{P}\p{S}]+|[\p{P}\p{S}]+$", "", next(words, ""))


def key_of(context: str) -> str:
    """Survey software loses apostrophes and the like, so contexts match by their letters."""
    return " ".join(regex.sub(r"[\p{P}\p{S}]", "", lower_case(normalise(context))).split())


def counts_of(given: pd.DataFrame) -> pd.DataFrame:
    """From a row for each `typed` word after a `context`, one for each distinct `response`."""
    given = given.assign(response=given["typed"].map(bare_word))
    spellings = given.groupby(["context", "response", "typed"], sort=False).size()
    spellings = spellings.sort_values(ascending=False, kind="stable").reset_index(name="count")
    found = spellings.groupby(["context", "response"], as_index=False).agg(
        typed=("typed", "first"), count=("count", "sum")
    )
    found = found.sort_values("count", ascending=False, kind="stable")
    order = pd.Index(given["context"].unique()).get_indexer(found["context"])
    found = found.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
    return found.assign(cloze=found["count"] / found.groupby("context")["count"].transform("sum"))


def norms_for(targets: pd.DataFrame, responses: pd.DataFrame) -> pd.DataFrame:
    """Add the counts and measures to each `word` after the context that people were `shown`."""
    by_context = responses.groupby("context")
    bits = -responses["cloze"] * np.log2(responses["cloze"])
    of_context = by_context.agg(
        n=("count", "sum"), n_distinct=("count", "size"), commonest=("response", "first")
    )
    of_context["entropy"] = bits.groupby(responses["context"]).sum() + 0.0
    table = targets.join(of_context, on="shown")
    counts = responses.set_index(["context", "response"])["count"].to_dict()
    pairs = zip(table["shown"], table["word"].map(first_word).map(bare_word), strict=True)
    table["count"] = [counts.get(pair, 0) for pair in pairs]
    table["cloze"] = table["count"] / table["n"]
    table["cloze_smoothed"] = (table["count"] + 1) / (table["n"] + table["n_distinct"] + 1)
    table["surprisal"] = -np.log2(table["cloze_smoothed"])
    table["position"] = table["context"].str.split().str.len() + 1
    first = ["item", "position", "context", "word", "n", "count", "cloze", "surprisal", "entropy"]
    return table[[*first, "cloze_smoothed", "n_distinct", "commonest", "is_target", "shown"]]


def column_of(table: Table, typed: str | None, usual: tuple[str, ...]) -> int | None:
    """The one that was named, if this table has it, or else the first with a usual name."""
    found = (table.find(name) for name in ([typed] if typed else usual))
    return next((column for column in found if column is not None), None)


def targets_in(
    table: Table, contexts: list[str], context: str | None, word: str | None, group: list[str]
) -> pd.DataFrame:
    """From the stimuli: each `item`, `context` and `word` whose context people were `shown`.

    A row gives a context and its word, or a whole sentence, of which any beginning can be one.
    """
    shown = {key_of(text): text for text in contexts}
    if (text := column_of(table, context, CONTEXTS)) is None:
        text = find_role(table, "text")
    if text is None:
        raise table.lacks("context", "--context")
    target = table.column("--word", word) if word else column_of(table, None, TARGETS)
    found_items = list(map(table.find, group)) or [find_role(table, "item")]
    items = [table.identifiers(at) for at in found_items if at is not None]
    names = joined_cells(items, "-") if items else [""] * len(table)
    words = table.cells(target) if target is not None else [""] * len(table)

    def found() -> Iterator[tuple[str, str, str, str]]:
        for item, cell, after in dict.fromkeys(zip(names, table.cells(text), words, strict=True)):
            parts = without_blank(cell).split()
            cuts = [(" ".join(parts[:at]), parts[at]) for at in range(1, len(parts))]
            if after and key_of(cell) in shown:
                cuts = [(" ".join(parts), after)]
            elif after:
                cuts = [cut for cut in cuts if bare_word(cut[1]) == bare_word(after)]
            yield from (
                (item, *cut, shown[key_of(cut[0])]) for cut in cuts if key_of(cut[0]) in shown
            )

    targets = pd.DataFrame(
        list(dict.fromkeys(found())), columns=["item", "context", "word", "shown"]
    )
    lacking = sorted(set(contexts) - set(targets["shown"]))
    example = excerpt(lacking[0]) if lacking else ""
    if targets.empty:
        raise SyntaxLensError(
            f"{table.source} has no text that starts with a context, such as {example}. Give it "
            "whole sentences, or the columns context and word."
        )
    if lacking:
        warn(f"{table.source} lacks {counted(len(lacking), 'context')}, such as {example}.")
    return targets


def misspellings(
    responses: pd.DataFrame, targets: pd.DataFrame, named: WordFrequencies
) -> list[str]:
    """For each response that is rare in the language, a commoner word that it is close to."""
    try:
        texts = [text.split() for text in responses["context"].unique()]
        frequencies = frequencies_for(texts, named)
        with collecting_notes(silently=True):  # unknown words are what is looked for
            is_rare = frequencies.of(responses["response"].tolist()) < _RARE_ZIPF
    except SyntaxLensError:
        if named.language or named.frequency:
            raise
        is_rare = responses["count"].to_numpy() == 1  # the language cannot be told
    wanted = targets["word"].map(bare_word).groupby(targets["shown"]).agg(set)
    meant = [""] * len(responses)
    for context, own in responses.groupby("context"):
        for at, word, count in own.loc[is_rare[own.index], ["response", "count"]].itertuples():
            likelier = own["response"][(own["count"] > count) | ~is_rare[own.index]]
            others = sorted({*likelier, *wanted.get(context, ())} - {word})
            # One wrong letter of three leaves two thirds.
            close = get_close_matches(word, others, 1, 0.75 if len(word) > 3 else 0.66)
            meant[at] = close[0] if close else ""
    return meant
