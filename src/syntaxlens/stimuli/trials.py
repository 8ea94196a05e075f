"""Reading times: a row for each word, or for each reading of a word, in any order."""

import math
import os
import re
import string
from collections import Counter

import numpy as np
import pandas as pd

from syntaxlens.core import PathLike, SyntaxLensError, counted, note, warn
from syntaxlens.formats.cells import Table, identifier
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import TableSource, read_table
from syntaxlens.language.normalising import normalise
from syntaxlens.stimuli.options import TrialColumns

_WORD = ("word", "token", "words")
_TIME = ("time", "rt", "reading time", "mean rt", "meanItemRT", "ms")
_GROUP = ("item", "story", "text id", "story id", "text", "passage", "document", "group")
_POSITION = ("position", "zone", "word position", "word index", "word number", "word pos")
_COUNT = ("frequency", "count", "freq", "freq count")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-")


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
    if ordered_by is not None:
        columns["position"] = ordered_by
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
    timed = [row for row in rows if table.rows[row][columns["time"]].lower() not in _MISSING]
    words = pd.DataFrame(
        {role: [table.rows[row][columns[role]] for row in rows] for role in ("group", "word")}, rows
    )
    words["group"] = words["group"].map(identifier)
    words["time"] = pd.Series(table.numbers(timed, columns["time"]), timed, dtype=float)
    if len(zeros := words.index[words["time"] == 0]):
        warn(
            f"{table.place(zeros[0])}: the time is 0, here and in "
            f"{counted(len(zeros) - 1, 'other row')}, and is analysed as that. If it marks a "
            "skipped word, leave the cell empty."
        )
    if ordered_by is None:
        warn(
            "There is no position column, so the rows are taken to be in reading order, each "
            "word once."
        )
        words["position"] = words.groupby("group").cumcount() + 1
    else:
        words["position"] = table.numbers(rows, ordered_by)
    if len(broken := words.index[(words["position"] % 1 != 0) | (words["position"].abs() > 1e15)]):
        raise SyntaxLensError(
            f"{table.place(broken[0])}: the position is not a whole number. Number the words 1, "
            "2, 3."
        )
    words["frequency"] = _frequencies(table, words["word"], named.frequency, named.language)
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
    if 0 < merged["time"].median() < 20:
        warn("The times look like seconds or logarithms. ms_per_bit will be in that unit too.")
    return merged.assign(length=merged["word"].map(lambda word: len(normalise(word))))


def _bare(word: str) -> str:
    return normalise(word).lower().strip(string.punctuation + "—–…«»¿¡")


def _frequencies(
    table: Table, words: pd.Series, source: PathLike | None, language: str
) -> list[float]:
    """Log frequencies: from wordfreq, from a column of the table, or from a file of counts."""
    if source is None:
        from wordfreq import zipf_frequency

        try:
            known = {word: zipf_frequency(normalise(word), language) for word in set(words)}
        except (LookupError, ValueError, ImportError) as error:
            raise SyntaxLensError(
                f"wordfreq cannot give frequencies for --language {language!r} ({error}). Give "
                "another code, or your own counts with --frequency."
            ) from error
        values = [known[word] for word in words]
    elif os.path.isfile(source):  # noqa: PTH113 - a column's name need not be a valid path
        listed = read_table(source, expected=[*_WORD, *_COUNT])
        names = listed.column("a header", None, _WORD)
        numbers = listed.numbers(range(len(listed.rows)), listed.column("a header", None, _COUNT))
        counts: Counter[str] = Counter()
        for row, (cells, count) in enumerate(zip(listed.rows, numbers, strict=True)):
            if count < 0:
                raise SyntaxLensError(
                    f"{listed.place(row)}: the count is negative. Give raw counts."
                )
            counts[_bare(cells[names])] += count  # type: ignore[assignment]
        values = [math.log10(1 + counts[_bare(word)]) for word in words]
    else:
        given = np.array(table.numbers(words.index, table.column("--frequency", str(source))))
        is_logged = given.min() < 0 or 1 < given.max() < 30
        note(
            f"{str(source)!r} was taken to be "
            f"{'a logarithm already' if is_logged else 'raw frequency, and logged'}."
        )
        return (
            given
            if is_logged
            else np.log10(given + (given == 0).any() * given[given > 0].min(initial=1))
        ).tolist()
    if (share := values.count(0) / max(len(values), 1)) > 0.1:
        warn(f"{share:.0%} of the words have no known frequency. Check --language or --frequency.")
    return values
