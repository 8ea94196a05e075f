"""Tables that have a row for each word or region of a sentence, and not for each sentence."""

import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, note
from syntaxlens.data.roles import find_role
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.data.table import Table
from syntaxlens.language.normalising import lacks_word_breaks
from syntaxlens.language.tokenizer import may_end_sentence

_FEWEST_PARTS = 3
_NEARLY_ALL = 0.8


def rows_to_join(table: Table, choice: str) -> list[list[int]]:
    """Each sentence's rows in order, or none if each row stands alone. `choice` is --word-rows."""
    if choice == "apart" or (choice == "auto" and len(table.columns("text")) > 1):
        return []
    cells = table.cells("text")
    ends = cells.map(may_end_sentence).astype(bool)
    if choice == "auto" and ends.mean() > 1 / _FEWEST_PARTS:
        return []
    keys = table.columns("item", "condition")
    if (participant := find_role(table, "participant")) is not None:
        keys.append(participant)
    sentences = pd.Series(0, cells.index)
    if "item" in table.roles:
        by = list(map(table.identifiers, keys))
        sentences = cells.groupby(by, observed=True, sort=False).ngroup()
    are_several = "item" in table.roles and (
        cells.groupby(sentences).nunique().median() >= _FEWEST_PARTS
    )
    if choice == "join" or (are_several and _end_as_sentences(table, ends, sentences)):
        return _in_order(table, sentences)
    are_words = cells.map(_is_word).astype(bool).mean() > _NEARLY_ALL
    if are_words and (are_several or (ends.sum() > 1 and ends.mean() > 0.02)):
        raise SyntaxLensError(
            f"{table.source}: {table.name('text')!r} has a word in each row. If they make up "
            "sentences, pass --word-rows join, with --group for the column that numbers the "
            "sentences. If each word is meant alone, without context, pass --word-rows apart."
        )
    return []


def _is_word(cell: str) -> bool:
    return bool(cell) and " " not in cell and not lacks_word_breaks([cell])


def _end_as_sentences(table: Table, ends: pd.Series, sentences: pd.Series) -> bool:
    """Whether a full stop closes each item's last row, and few of its others."""
    column = find_role(table, "position")
    places = None if column is None else pd.to_numeric(table.cells(column).astype(str), "coerce")
    order = sentences.index if places is None else places.sort_values(kind="stable").index
    is_inside = sentences[order].duplicated(keep="last")
    return ends[~is_inside].mean() >= _NEARLY_ALL and ends[is_inside].mean() <= 1 - _NEARLY_ALL


def _in_order(table: Table, sentences: pd.Series) -> list[list[int]]:
    """By the column of positions or else as they stand, so long as no word can be missing."""
    if "item" not in table.roles or len(table.columns("text")) > 1:
        raise SyntaxLensError(
            "--word-rows join needs one --text column, and --group for the column that numbers "
            "the sentences."
        )
    table.require_filled(None, table.columns("text", "item"))
    if (column := find_role(table, "position")) is None:
        faulty = sentences.duplicated() & (sentences != sentences.shift())
        cause = "lies apart from the rest of its sentence"
    else:
        places = table.numbers(column, required=True).sort_values(kind="stable")
        sentences = sentences[places.index]
        steps = places.groupby(sentences).diff()
        faulty = steps.fillna(places.clip(lower=1)) != 1
        cause = f"does not follow on in {table.name(column)!r}"
    if faulty.any():
        raise SyntaxLensError(
            f"{table.place(faulty.idxmax())}: this word {cause}. Give each sentence's words once, "
            "in order and with none missing, or pass --word-rows apart to take each row alone."
        )
    rows = [list(part.index) for _, part in sentences.groupby(sentences)]
    note(
        f"{table.source}: joined {counted(len(table), 'row')} into "
        f"{counted(len(rows), 'sentence')}, by {table.name('item')!r}."
    )
    return rows


def joined(cells: list[str], rows: list[int], join: str) -> tuple[Sentence, list[int]]:
    """The sentence as one region in which no word spans two rows, and each word's row."""
    parts = Sentence.of(*cells, join=join)
    breaks = sorted({*parts.breaks, *(start for start, _ in parts.regions[1:])})
    whole = Sentence(parts.text, (Span(0, len(parts.text)),), tuple(breaks))
    return whole, [rows[region] for region in parts.word_regions]
