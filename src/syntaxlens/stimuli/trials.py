"""Reading times: a row for each word, or for each reading of a word, in any order."""

import re

import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, note, warn
from syntaxlens.formats.cells import Table, identifier
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import TableSource, read_table
from syntaxlens.language.normalising import normalise
from syntaxlens.stimuli.frequencies import log_frequencies
from syntaxlens.stimuli.options import TrialColumns

_WORD = ("word", "token", "words")
# The more specific names come first. Experiment software calls its clock "time".
_TIME = (
    "reading time",
    "rt",
    "mean rt",
    "meanItemRT",
    "response time",
    "reaction time",
    "time",
    "ms",
)
_GROUP = (
    *("item", "item id", "item number", "item name", "story", "text id", "story id", "text"),
    *("passage", "document", "group"),
)
_POSITION = (
    *("word position", "word index", "word number", "word pos", "word num", "word no", "word nr"),
    *("word in item", "wnum", "position", "zone"),
)
_LONGEST_LIKELY_MS = 100_000
_READER = ("participant", "participant id", "subject", "subject id", "subj", "subj id", "worker id")


def read_times(
    source: TableSource, named: TrialColumns, options: TableOptions
) -> tuple[pd.DataFrame, dict[str, object]]:
    """One row a word, in reading order, and a record of the source."""
    expected = [*_WORD, *_TIME, *filter(None, (named.word, named.time))]
    table = read_table(source, options, expected=expected)
    columns = {
        "word": table.column("--word", named.word, _WORD),
        "time": table.column("--time", named.time, _TIME),
        "group": table.column("--group", named.group, _GROUP),
    }
    ordered_by = (
        table.column("--position", named.position) if named.position else table.find(_POSITION)
    )
    if ordered_by is None and (short := table.find(["pos"])) is not None:  # or a part of speech
        ordered_by = short if identifier(table.rows[0][short]).isdecimal() else None
    if ordered_by is not None:
        columns["position"] = ordered_by
    table = table.with_mended_text([columns["word"]], options)
    note(
        f"{table.source}: "
        f"{'; '.join(f'{role} from {table.name(column)!r}' for role, column in columns.items())}."
    )
    rows = [
        row
        for row, cells in enumerate(table.rows)
        if any(cells[column] for column in columns.values())
    ]
    for row in rows:
        table.require_filled(row, (column for role, column in columns.items() if role != "time"))
    words = pd.DataFrame(
        {role: [table.rows[row][columns[role]] for row in rows] for role in ("group", "word")}, rows
    )
    words["group"] = words["group"].map(identifier)
    words["time"] = table.numbers_or_gaps(rows, columns["time"])
    _check_times(table, words, table.name(columns["time"]))
    if ordered_by is None:
        words["position"] = _positions_by_row_order(table, words)
    else:
        words["position"] = table.numbers(rows, ordered_by)
    if len(broken := words.index[(words["position"] % 1 != 0) | (words["position"].abs() > 1e15)]):
        raise SyntaxLensError(
            f"{table.place(broken[0])}: the position is not a whole number. Number the words 1, "
            "2, 3."
        )
    words["frequency"] = log_frequencies(table, words["word"], named, _WORD)
    return _one_row_a_word(table, words.astype({"position": int})), table.describe()


def _one_row_a_word(table: Table, words: pd.DataFrame) -> pd.DataFrame:
    keys = ["group", "position"]
    spelled = words["word"].map(normalise)
    first = spelled.groupby([words[key] for key in keys]).transform("first")
    if len(clashes := words.index[spelled != first]):
        row = clashes[0]
        raise SyntaxLensError(
            f"{table.place(row)}: position {words['position'][row]} of text "
            f"{words['group'][row]!r} is both {first[row]!r} and {spelled[row]!r}. Give each "
            "version of a text its own value in the --group column."
        )
    merged = words.groupby(keys, as_index=False).agg(
        word=("word", "first"),
        time=("time", "mean"),
        readings=("time", "count"),
        frequency=("frequency", "mean"),
    )
    if len(merged) < len(words):
        note(
            f"Averaged {len(words):,} rows into {counted(len(merged), 'word')}, since positions "
            "repeat."
        )
    if missing := int(merged["time"].isna().sum()):
        note(f"No time is given for {counted(missing, 'word')}. Those serve as context only.")
    natural = merged["group"].map(
        lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
    )
    merged = (
        merged.assign(order=natural)
        .sort_values(["order", *keys], ignore_index=True)
        .drop(columns="order")
    )
    if gaps := int((merged.groupby("group")["position"].diff() > 1).sum()):
        warn(
            f"The positions have {counted(gaps, 'gap')}, so models read the texts with words "
            "missing. Add those words, with an empty time."
        )
    _check_first_words(merged)
    return merged.assign(length=merged["word"].map(lambda word: len(normalise(word))))


def _check_times(table: Table, words: pd.DataFrame, column: str) -> None:
    times = words["time"].dropna()
    for odd, what in ((times == 0, "0"), (times < 0, "negative")):
        if odd.any():
            warn(
                f"{table.place(odd.idxmax())}: the time is {what}, here and in "
                f"{counted(odd.sum() - 1, 'other row')}, and is analysed as that. If it marks a "
                "skipped word, leave the cell empty."
            )
    steps = times.groupby(words["group"]).diff().dropna()
    if times.median() > _LONGEST_LIKELY_MS or (len(steps) > 20 and (steps >= 0).mean() > 0.95):
        warn(
            f"{table.source}: {column!r} looks like timestamps or a running clock, not like the "
            f"time on each word (its median is {times.median():,.0f}). Name the right column with "
            "--time."
        )
    elif 0 < times.median() < 20:
        warn("The times look like seconds or logarithms. ms_per_bit will be in that unit too.")


def _positions_by_row_order(table: Table, words: pd.DataFrame) -> pd.Series:
    reader = table.find(_READER)
    readers = pd.Series(
        "" if reader is None else [table.rows[row][reader] for row in words.index], words.index
    )
    each = "" if reader is None else f" for each value of {table.name(reader)!r}"
    warn(
        "There is no position column, so the rows are taken to be in reading order, each word "
        f"once{each}."
    )
    readings = words.groupby([words["group"], readers], sort=False)
    for (group, _), rows in readings["word"]:
        text = rows.tolist()
        # Read twice: from where its first word comes back, the text follows its own beginning.
        starts = (at for at in range(3, len(text) // 2 + 1) if text[at] == text[0])
        if any(text[at : 2 * at] == text[:at] for at in starts):
            warn(
                f"Text {group!r} repeats itself, as if several readers' rows were run together. "
                "Name the column of word positions with --position."
            )
            break
    return readings.cumcount() + 1


def _check_first_words(words: pd.DataFrame) -> None:
    spans = words.groupby("group", sort=False)["position"].agg(["min", "max"]).sort_values("min")
    runs_on = len(spans) > 1 and (spans["min"].iloc[1:] > spans["max"].shift().iloc[1:]).all()
    late = spans["min"][spans["min"] > min(spans["min"].iloc[0], 1)]
    if len(late) and not runs_on:  # unless the words are numbered through all the texts
        warn(
            f"Text {late.index[0]!r} starts at position {late.iloc[0]}, so models read it without "
            f"its first words. That goes for {counted(len(late), 'text')} in all. Add those "
            "words, with an empty time."
        )
