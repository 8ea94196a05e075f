"""Reading times, a row for each word or each reading of it, and the texts that people read."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import (
    Names,
    SyntaxLensError,
    as_list,
    counted,
    excerpt,
    is_file,
    limits,
    listing,
    note,
)
from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import Recoding, conditions_of
from syntaxlens.data.exclusions import measured_in, rules_for_rows
from syntaxlens.data.eye_measures import MEASURES
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Conditions, TableSources, Target
from syntaxlens.data.outcomes import Outcome, outcomes_in
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.tidy import FIRST_COLUMNS, Tidy, as_written_or_tidied
from syntaxlens.data.responses import with_participants
from syntaxlens.data.roles import described, find_role, usual_names, with_roles
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.data.table import Table, joined_cells
from syntaxlens.data.targets import target_regions
from syntaxlens.data.trial_options import TrialColumns, TrialOptions
from syntaxlens.language.normalising import bare_word, normalise

_NO_REGION = ("NA", "N/A", "#N/A", "NaN", "NULL")


class Texts(NamedTuple):
    sentences: list[Sentence]
    """A region is what was shown at once: a word, or a phrase."""
    words: pd.DataFrame
    """Each region in turn: its `text` (a place in `sentences`), `group`, `position` and `word`, and
    whether it `lacks_context`, since a word before it is missing."""


@dataclass(frozen=True)
class Trials:
    texts: Texts
    rows: pd.DataFrame
    """`group` and `word_row` (in `texts.words`); where they were found, also `participant`,
    `condition`, `region` and `frequency`."""
    measured: dict[Outcome, pd.DataFrame]
    """For the same rows, each outcome's `value`, and why it is `excluded` if it is."""
    inputs: list[tuple[str, pd.Series]]
    """The table's own columns that are used or asked for, with codes for platforms' ids."""
    source: dict[str, Any]
    recoding: Recoding | None
    numbers: dict[str, pd.Series]
    """For the same rows, each further column that was asked for."""
    header: list[str]
    caveats: Sequence[tuple[str, str]] = ()


def is_column(frequency: str | os.PathLike[str] | None) -> bool:
    """Whether `--frequency` names a column, rather than a file or nothing."""
    return frequency is not None and not is_file(frequency)


def read_trials(
    sources: TableSources, named: TrialOptions, target: Target | None, numbers: Sequence[str] = ()
) -> Trials:
    """Read the rows, rebuild the texts that they come from, and mark the trials to exclude."""
    table, caveats = _with_columns(sources, named)
    # With other stimuli to predict, the options for conditions are about those.
    design = Conditions() if target is None else named
    rows, recoding = _rows(table, design)
    target = target or Target()
    # A raw file's times are in ms by now.
    outcomes = outcomes_in(table, named, "ms" if table.origins is not None else named.time_unit)
    if "position" not in rows:
        rows["position"] = _positions_by_row_order(table, rows)
    if "sentence" in rows:
        _require_whole_items(table, rows, named)
        texts, rows["word_row"] = _texts_as_shown(table, rows)
    else:
        found = _texts_from_a_fuller_column(table, rows, named)
        texts, rows["word_row"] = found or _texts_from_words(table, rows, named.join)
    used = [table.column("--keep", name) for name in named.kept_values()]
    used += [table.column("--target", name) for name in as_list(target.target)]
    if is_column(named.frequency):
        used.append(table.column("--frequency", str(named.frequency)))
        rows["frequency"] = table.numbers(used[-1], gaps=("inf", "-inf"))  # the logarithm of 0
    if "region" in table.roles:
        rows["region"] = _named_regions(table, target, rows)
    elif target.target or target.spillover:
        rows["region"] = _regions_from_target(table, target, texts.words, rows["word_row"])
    columns = [table.column("--predictors", name) for name in numbers]
    more = {table.name(at): table.numbers(at).reset_index(drop=True) for at in columns}
    rules = rules_for_rows(table, named)
    is_kept = ~np.any([pd.concat(outcomes.values(), axis=1).isna().all(axis=1), *rules.values()], 0)
    table = with_participants(table, rows["word_row"][is_kept], "word", average=named.average)
    table.require_known(table.frame.index[is_kept], "item", "participant")
    if "participant" in table.roles:
        table.require_filled(None, table.columns("participant"))
        rows["participant"] = table.identifiers("participant")
    elif (words := rows["word_row"][is_kept].nunique()) < is_kept.sum():
        note(f"Averaged {is_kept.sum():,} rows into {counted(words, 'word')}.")
    measured = measured_in(table, rows, outcomes, rules, named)
    inputs = []
    for at in table.carried([*table.columns(*table.roles), *used], named.carry):
        cells = table.cells(at) if at in table.columns("word", "text") else table.without_ids(at)
        inputs.append((table.name(at), cells.reset_index(drop=True)))
    return Trials(
        texts,
        rows.reset_index(drop=True),
        measured,
        inputs,
        table.describe(),
        recoding,
        more,
        table.header,
        caveats,
    )


def _with_columns(
    sources: TableSources, named: TrialOptions
) -> tuple[Table, Sequence[tuple[str, str]]]:
    """The table with its roles and its mended text, less the rows that hold no trial."""
    typed = [*filter(None, (named.word, named.time)), *as_list(named.outcome)]
    table, tidy = as_written_or_tidied(
        sources, Named.of(named), [*usual_names("word", "time"), *typed]
    )
    roles = {
        "word": named.word,
        "time": named.time,
        "outcome": named.outcome,
        "item": named.group,
        "position": named.position,
        "participant": named.participant,
        "text": named.sentence,
        "condition": named.label,
        "region": named.region,
    }
    if tidy:
        table = tidy.table_of_words()
    if table.header[: len(FIRST_COLUMNS)] == FIRST_COLUMNS:
        roles = tidy_roles(table, roles, named, tidy)
    timed = [] if roles["outcome"] else ["time"]
    table = with_roles(
        table,
        roles,
        required=["word", *timed, "item"],
        guessed=["position"],
        options={"text": "--sentence", "time": "--time or, for another measure, --outcome"},
    )
    if not tidy:
        note(f"{table.source}: {described(table)}.")
    table = table.without_empty_rows(
        table.roles, "no word, time or item", "has no words or times. Check --word and --time."
    )
    return table.with_mended_text(["word", "text"], named.mended), tidy.caveats if tidy else ()


def tidy_roles(
    table: Table, roles: dict[str, Names], named: TrialOptions, tidy: Tidy | None
) -> dict[str, Names]:
    """The tidy table's columns need no naming. For a raw file, the options have done their work."""

    def filled(name: str) -> str | None:
        return (
            name
            if name in table.header and (table.cells(table.header.index(name)) != "").all()
            else None
        )

    own = {
        "word": "word",
        "item": "item",
        "position": "position",
        "participant": None if named.average else "participant",
    }
    own |= {"text": filled("sentence"), "condition": filled("condition")}
    if not tidy:
        roles = roles | {
            role: name for role, name in own.items() if not roles[role] and name in table.header
        }
    else:
        roles = roles | own | {"region": "region" if named.region else None}
        roles["time"] = "time" if named.time and "time" in table.header else named.time
    if not (roles["time"] or roles["outcome"]) and "gaze" in table.header:
        note(f"Analysing gaze. --outcome names any of {listing(MEASURES)}.")
        roles["outcome"] = "gaze"
    return roles


def _rows(table: Table, design: Conditions) -> tuple[pd.DataFrame, Recoding | None]:
    """What each row says, and a number for the `text` that it belongs to."""
    needed = table.columns("word", "item", "position", "text", "condition")
    table.require_filled(None, needed)
    items = joined_cells(list(map(table.identifiers, table.columns("item"))), "-")
    rows = pd.DataFrame(
        {"word": table.cells("word"), "group": items.cat.remove_unused_categories()}
    )
    if "position" in table.roles:
        positions = table.numbers("position")
        if (broken := ~((positions % 1 == 0) & (positions.abs() <= 1e15))).any():
            raise SyntaxLensError(
                f"{table.place(broken.idxmax())}: the position is not a whole number. Number the "
                "words 1, 2, 3."
            )
        rows["position"] = positions.astype(int)
    keys, recoding = [rows["group"]], None
    if "condition" in table.roles:
        rows["condition"], recoding = conditions_of(table, design)
        # Conditions that --rename merges still have their own texts.
        keys.append(conditions_of(table, Conditions())[0] if design.rename else rows["condition"])
    if "text" in table.roles:
        rows["sentence"] = table.cells("text")
        keys = [rows["sentence"]]
    rows["text"] = rows.groupby(keys, observed=True).ngroup()
    if table.header[: len(FIRST_COLUMNS)] == FIRST_COLUMNS and {"sentence", "position"} <= set(
        rows
    ):
        # A line break can cut a word in two for some readers only.
        spellings = rows.groupby(["text", "position"])["word"].transform("nunique")
        readings = [table.cells(FIRST_COLUMNS.index(name)) for name in ("participant", "trial")]
        lengths = rows["position"].groupby(readings, observed=True).transform("max")
        rows["text"] = rows.groupby(
            ["text", lengths * (spellings.groupby(rows["text"]).transform("max") > 1)]
        ).ngroup()
    return rows, recoding


def _require_whole_items(table: Table, rows: pd.DataFrame, named: TrialColumns) -> None:
    """A sentence's words are not independent, so a column that numbers words is not the items."""
    words = rows.drop_duplicates(["text", "group", "position"])
    in_items, in_texts = (
        words.groupby(keys, observed=True).size().median() for keys in (["text", "group"], "text")
    )
    if not named.group and in_items == 1 and in_texts > 2:
        raise SyntaxLensError(
            f"{table.source}: {table.name('item')!r} changes with each word of a sentence. Name "
            "the column that numbers the sentences or items with --group."
        )


def _positions_by_row_order(table: Table, words: pd.DataFrame) -> pd.Series:
    """Number each reader's words of each text in turn."""
    reader = find_role(table, "participant")
    readers = pd.Series("", words.index) if reader is None else table.cells(reader)
    each = "" if reader is None else f" for each value of {table.name(reader)!r}"
    note(f"There is no position column, so the words are read in the order of the rows{each}.")
    readings = words.groupby([words["text"], words["group"], readers], sort=False, observed=True)
    for (_, group, _), rows in readings["word"]:
        text = rows.tolist()
        # Read twice: from where its first word comes back, the text follows its own beginning.
        starts = (at for at in range(3, len(text) // 2 + 1) if text[at] == text[0])
        if any(text[at : 2 * at] == text[:at] for at in starts):
            raise SyntaxLensError(
                f"{table.place(rows.index[0])}: text {group!r} repeats itself, as if several "
                "readings were run together. Name the column of word positions with --position, "
                "the readers with --participant, or the conditions with --label."
            )
    return readings.cumcount() + 1


def _named_regions(table: Table, target: Target, rows: pd.DataFrame) -> pd.Series:
    """Empty for a word that lies in no region.

    R writes `NA` for those. But one stretch of `NA` in each text that has regions is a region.
    """
    if target.target or target.spillover:
        raise SyntaxLensError("--region and --target both give the regions. Leave one out.")
    regions = table.identifiers("region")
    is_outside = regions.isin(_NO_REGION)
    if is_outside.any():
        has_regions = (~is_outside & (regions != "")).groupby(rows["text"]).transform("any")
        places = rows[is_outside & has_regions].groupby("text")["word_row"]
        if (places.max() - places.min() + 1 == places.nunique()).all():
            is_outside &= ~has_regions
        else:
            note(f"Words whose region is {regions[is_outside].iloc[0]!r} lie in no region.")
        regions = regions.astype(object).mask(is_outside, "")
    if regions.nunique() > limits.REGIONS + 1:
        raise SyntaxLensError(
            f"{table.source} has {regions.nunique():,} regions, and the limit is "
            f"{limits.REGIONS}. Check --region."
        )
    return regions.astype("category")


def _regions_from_target(
    table: Table, target: Target, words: pd.DataFrame, word_rows: pd.Series
) -> pd.Categorical:
    """The critical word and its spillover. Other words lie in no region."""
    names = as_list(target.target)
    if len(names) != 1:
        raise SyntaxLensError("Name the one column of the critical word's position with --target.")
    critical = table.numbers(table.column("--target", names[0]))
    first = _first_positions(words, target.target_base).to_numpy()[word_rows]
    last = words.groupby("text")["position"].transform("max").to_numpy()[word_rows]
    wanted = critical - target.target_base + first
    if (wrong := critical.notna() & ~(wanted.between(first, last) & (wanted % 1 == 0))).any():
        raise SyntaxLensError(
            f"{table.place(wrong.idxmax())}: the text has no word {critical[wrong].iloc[0]:g}. "
            f"Give a position, counting from {target.target_base}, or change --target-base."
        )
    offsets = words["position"].to_numpy()[word_rows] - wanted
    aligned = words["word"][word_rows[offsets == 0].unique()].unique()
    more = ", …" if len(aligned) > 6 else ""
    note(f"Target words: {', '.join(map(excerpt, aligned[:6]))}{more}")
    numbers = np.where(offsets.between(0, target.spillover), offsets + 1, 0).astype(int)
    return pd.Categorical.from_codes(numbers, ["", *target_regions(target.spillover)])


def natural_order(name: str) -> str:
    """Sorts item 2 before item 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) + "\0" + name


def word_by_word(sentence: Sentence) -> Sentence:
    """With a region for each word that a reader would count."""
    spans: list[Span] = []
    for span, counts in zip(sentence.word_spans, sentence.counted, strict=True):
        spans.append(span if counts or not spans else Span(spans.pop().start, span.stop))
    return Sentence(sentence.text, tuple(spans), sentence.breaks)


def texts_of(sentences: list[Sentence], groups: Sequence[str], first_position: int) -> Texts:
    """Sentences as texts in which each region counts as a word."""
    rows = [
        (text, groups[text], position, sentence[span])
        for text, sentence in enumerate(sentences)
        for position, span in enumerate(sentence.regions, first_position)
    ]
    words = pd.DataFrame(rows, columns=["text", "group", "position", "word"])
    return Texts(sentences, words.assign(lacks_context=False))


def _distinct(rows: pd.DataFrame) -> pd.DataFrame:
    """The first row of each word as it is spelled, in reading order. Texts go by their item."""
    found = rows.drop_duplicates(["text", "group", "position", "word"]).astype(
        {name: str for name in ("group", "word", "sentence", "condition") if name in rows}
    )
    order = found["group"].map(natural_order).groupby(found["text"]).transform("min")
    versions = [name for name in ("sentence", "condition") if name in found][:1]
    return found.assign(order=order).sort_values(["order", *versions, "position"], kind="stable")


def _word_rows(rows: pd.DataFrame, keys: pd.DataFrame) -> Array:
    """For each of `rows`, the place in `keys` of the word at its text and position."""
    names = ["text", "position"]
    return pd.MultiIndex.from_frame(keys[names]).get_indexer(pd.MultiIndex.from_frame(rows[names]))


def _texts_from_words(table: Table, rows: pd.DataFrame, join: str) -> tuple[Texts, Array]:
    """Each text joined from the words in its rows, and the word that each row belongs to."""
    found = _distinct(rows)
    spelled = found["word"].map(normalise)
    first = spelled.groupby([found["text"], found["position"]]).transform("first")
    if len(clashes := found.index[spelled != first]):
        row = clashes.min()
        raise SyntaxLensError(
            f"{table.place(row)}: position {found['position'][row]} of text "
            f"{found['group'][row]!r} is both {first[row]!r} and {spelled[row]!r}. Name the column "
            "of whole sentences with --sentence or that of the conditions with --label, or give "
            "each version of a text its own value in the --group column."
        )
    words = found.drop_duplicates(["text", "position"]).reset_index(drop=True)
    by_text = words.groupby("text", sort=False)
    sentences = [Sentence.of(*cells, join=join) for _, cells in by_text["word"]]
    listed = words[["text", "group", "position", "word"]].assign(text=by_text.ngroup())
    listed["lacks_context"] = words["position"] > _first_positions(words, 1) + by_text.cumcount()
    return Texts(sentences, listed), _word_rows(rows, words)


def _first_positions(words: pd.DataFrame, otherwise: int) -> pd.Series:
    """For each word, the position of its text's first word, though that may have no row."""
    spans = words.groupby("group")["position"].agg(["min", "max"]).sort_values("min")
    if len(spans) > 1 and (spans["min"].iloc[1:] > spans["max"].shift().iloc[1:]).all():
        return words.groupby("text")["position"].transform("min")  # numbered through all the texts
    lowest = spans["min"].iloc[0]
    return pd.Series(lowest if lowest <= 1 else otherwise, words.index)


def _texts_from_a_fuller_column(
    table: Table, rows: pd.DataFrame, options: TableOptions
) -> tuple[Texts, Array] | None:
    """A column of sentences is used unasked if it fits the rows, and has words that they lack."""
    column = find_role(table, "text")
    if column is None or table.cells(column).groupby(rows["text"]).nunique().max() > 1:
        return None
    found = rows.assign(sentence=table.cells(column)).drop_duplicates(["text", "position"])
    sizes = found[["word", "sentence"]].astype(str).map(lambda cell: len(cell.split()))
    by_text = sizes.groupby(found["text"])
    if (by_text["word"].sum() < by_text["sentence"].first()).any():
        with suppress(SyntaxLensError):
            table = table.with_role("text", [column]).with_mended_text(["text"], options.mended)
            shown = _texts_as_shown(table, rows.assign(sentence=table.cells(column)))
            note(f"Some words have no rows, so the texts are from {table.name(column)!r}.")
            return shown
    return None


def _texts_as_shown(table: Table, rows: pd.DataFrame) -> tuple[Texts, Array]:
    """Positions may count from 0 or from 1: the words themselves show which."""
    found = _distinct(rows)
    by_text = found.groupby("text", sort=False)
    sentences = [_in_its_phrases(words) for _, words in by_text]
    shown = {
        (text, at): sentence[span]
        for text, sentence in enumerate(sentences)
        for at, span in enumerate(sentence.regions)
    }

    def mismatches(base: int) -> dict[int, str | None]:
        places = zip(by_text.ngroup(), found["position"] - base, strict=True)
        words = zip(found.index, map(shown.get, places), found["word"], strict=True)
        return {
            row: word for row, word, cell in words if not word or bare_word(word) != bare_word(cell)
        }

    wrong = {base: mismatches(base) for base in (1, 0)}
    base = min(wrong, key=lambda base: len(wrong[base]))
    if wrong[base]:
        row, there = min(wrong[base].items())
        raise SyntaxLensError(
            f"{table.place(row)}: the word is {excerpt(found['word'][row])}, but counting from "
            f"{base}, {excerpt(found['sentence'][row], 120)} has "
            f"{excerpt(there) if there else 'no word'} at position {found['position'][row]}. Mend "
            "the row, or check --word, --position and --sentence."
        )
    texts = texts_of(sentences, by_text["group"].first().tolist(), base)
    keys = texts.words.assign(text=found["text"].unique()[texts.words["text"]])
    texts.words["sentence"] = [sentences[at].text for at in texts.words["text"]]
    return texts, _word_rows(rows, keys)


def _in_its_phrases(rows: pd.DataFrame) -> Sentence:
    """Cut as the rows cut it if they spell all of it, and otherwise into its words."""
    whole = Sentence.of(rows["sentence"].iloc[0])
    cells = rows.drop_duplicates("position")["word"]
    phrases = ["".join(Sentence.of(cell).text.split()) for cell in cells]
    letters = np.flatnonzero([not letter.isspace() for letter in whole.text]).tolist()
    if any(" " in cell for cell in cells):
        phrases = _with_gaps_filled(phrases, rows["position"].unique(), "".join(whole.text.split()))
    if "".join(phrases) != "".join(whole.text.split()) or not all(phrases):
        return word_by_word(whole)
    spans = (
        Span(letters[stop - len(phrase)], letters[stop - 1] + 1)
        for phrase, stop in zip(phrases, accumulate(map(len, phrases)), strict=True)
    )
    return Sentence(whole.text, tuple(spans), whole.breaks)


def _with_gaps_filled(phrases: list[str], positions: Array, letters: str) -> list[str]:
    """A phrase that exclusions left no row of is what stands between its neighbours."""
    filled, end, last = [], 0, min(positions[0] - 1, 0)
    for phrase, position in zip(phrases, positions, strict=True):
        start = letters.find(phrase, end + (position == last + 2 and last != 0))
        if position == last + 2 and start > end:
            filled.append(letters[end:start])
        filled.append(phrase)
        end, last = start + len(phrase), position
    return filled + [letters[end:]] * (end < len(letters))
