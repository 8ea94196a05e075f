"""Pairs of a good and a bad sentence, in each layout that collections of them have."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from syntaxlens.core import Names, SyntaxLensError, counted, excerpt, listing, note, warn
from syntaxlens.data.formats.decoding import content_suffix
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import (
    every_nth,
    have_cells,
    read_table,
    table_text,
    text_table,
)
from syntaxlens.data.roles import GOOD_AND_BAD, find_role, good_and_bad, usual_names, with_roles
from syntaxlens.data.table import NumberedRow, Table, identifier, name_key
from syntaxlens.language.normalising import normalise, unspaced_runs

_FEW_IDENTICAL = 0.01
_VERDICT = re.compile(r'(?i)"?(true|false)"?[ ,;]')
_ALTERNATING = ("odd", "even")
_SENTENCE_VERDICTS = (
    *(("good", "bad"), ("grammatical", "ungrammatical"), ("gram", "ungram")),
    ("acceptable", "unacceptable"),
)
_BARE_VERDICTS = (("1", "0"), ("true", "false"), ("yes", "no"), ("correct", "incorrect"))
_VERDICT_NAMES = (
    *("label", "good", "correct", "grammatical", "grammaticality", "is grammatical"),
    *("acceptable", "acceptability", "is acceptable"),
)


class PairColumns(NamedTuple):
    good: str | None = None
    bad: str | None = None
    label: Names = None
    text: str | None = None


def read_pairs(
    source: Path | pd.DataFrame, options: TableOptions, named: PairColumns, every: int
) -> Table:
    """Every `every`-th pair as a row, whose two texts are the good sentence and the bad one."""
    lines = _pairs_by_line(source, options, named) if isinstance(source, Path) else None
    table = every_nth(lines, every) if lines else _pairs_by_row(source, options, named, every)
    roles = {"condition": named.label, "paradigm": None, "pair": None}
    table = with_roles(table, roles, guessed=["paradigm", "pair"])
    table = table.with_mended_text(["text"], options.mended)
    table.require_filled(None, table.columns("text", "condition"))
    return _without_identical(table)


def _without_identical(table: Table) -> Table:
    """BLiMP has a few, which its published accuracies count. More would move an accuracy."""
    pairs = table.to_lists(table.columns("text"))
    same = pd.Series([normalise(good) == normalise(bad) for good, bad in pairs], table.frame.index)
    if not same.any():
        return table
    found = (
        f"{table.place(same.idxmax())}: the two sentences are identical, as in {same.sum():,} of "
        f"{counted(len(table), 'pair')}."
    )
    if same.all():
        raise SyntaxLensError(f"{found} Check --good and --bad.")
    if same.mean() <= _FEW_IDENTICAL:
        note(f"{found} So few count as failures, as in BLiMP's own scoring.")
        return table
    warn(f"{found} Those test nothing, and were left out.")
    return table.subset(~same)


def _has_names(header: Sequence[str]) -> bool:
    texts = set(map(name_key, usual_names("text")))
    return bool(good_and_bad(header)) or not texts.isdisjoint(map(name_key, header))


def _pairs_by_line(path: Path, options: TableOptions, named: PairColumns) -> Table | None:
    """The pairs of a file that has a sentence a line, or None if it is a table."""
    suffix = content_suffix(path)
    good = named.good
    if (
        suffix not in (".txt", ".tsv", ".csv", "")
        or good not in (None, *_ALTERNATING)
        or named.text
    ):
        return None
    content = table_text(path, options)
    first = content.lstrip()[:1000].partition("\n")[0]
    if _has_names(re.split(r'[\t,;"]', first)) or good_and_bad(first.split()):
        return None
    written = content.split("\n")
    table = text_table(str(path), "line", written)
    lines = table.cells(0).to_dict()
    verdicts = {row for row, text in lines.items() if _VERDICT.match(text)}
    if 2 * len(verdicts) >= len(lines):
        for row in lines:
            if row not in verdicts or written[row - 1].strip().count("\t") > 1:
                raise SyntaxLensError(
                    f"{table.place(row)}: this is not True or False and then one sentence, as "
                    "the other lines are. Remove the line, or its further columns."
                )
        pairs = _by_verdict(table)
    elif (good or suffix == ".txt") and not have_cells(content):
        if suffix in (".csv", ".tsv"):
            table = table.with_cells({0: list(map(_unquoted, lines.values()))})
        return _paired(table.with_role("text", [0]), _alternating(table, good))
    else:
        return None
    return Table.of(table.source, ["good", "bad"], pairs).with_role("text", [0, 1])


def _pairs_by_row(
    source: Path | pd.DataFrame, options: TableOptions, named: PairColumns, every: int
) -> Table:
    """A table whose two text columns are the good sentence and the bad one."""
    typed = [name for name in (named.good, named.bad, named.text) if name and len(name) > 1]
    expected = [*typed, *chain(*GOOD_AND_BAD), *usual_names("text")]
    table = read_table(source, options, expected=expected, every=every)
    usual = good_and_bad(table.header)
    if named.good and named.bad:
        good, bad = table.column("--good", named.good), table.column("--bad", named.bad)
    elif usual and named.good in (None, *_ALTERNATING) and not (named.bad or named.text):
        good, bad = (table.column("--good and --bad", name) for name in usual)
    else:
        if named.good in _ALTERNATING and _lacks_header(table, named):
            table = read_table(source, replace(options, no_header=True), expected=[])
        elif every > 1:  # it counts pairs, and not their rows
            table = read_table(source, options, expected=expected)
        return every_nth(_pairs_in_rows(table, named), every)
    if (table.name(good), table.name(bad)) != GOOD_AND_BAD[0]:
        note(
            f"{table.source}: good sentences from {table.name(good)!r}, bad ones from "
            f"{table.name(bad)!r}."
        )
    return table.with_role("text", [good, bad])


def _lacks_header(table: Table, named: PairColumns) -> bool:
    """Whether the first row holds no known name, but a sentence."""
    is_named = _has_names(table.header) or table.find(named.text or "") is not None
    return not is_named and any(map(_is_like_a_sentence, table.header))


def _is_like_a_sentence(cell: str) -> bool:
    return " " in cell or bool(unspaced_runs(cell))


def _pairs_in_rows(table: Table, named: PairColumns) -> Table:
    """From a sentence a row, as in CLiMP. A column, or the order, says which are good."""
    is_good = None if named.bad else _verdicts(table, named.good)
    if is_good is None:
        raise SyntaxLensError(
            f"{table.source} is not a suite as it stands. Its columns are "
            f"{listing(map(table.name, table.frame), 20)}. Name those of acceptable and "
            "unacceptable sentences with --good and --bad. If each sentence has its own row, say "
            "which are acceptable: --good odd, --good even or --good COLUMN=VALUE."
        )
    table = with_roles(table, {"text": named.text}, guessed=["text"])
    if not table.roles:
        # What describes a pair, such as its phenomenon, is the same in both of its rows.
        likely = [
            column
            for column, cells in table.frame.astype(object).items()
            if cells.map(_is_like_a_sentence).mean() > 0.5
            and (cells != cells.shift()).mean() > 0.75
        ]
        if len(likely) != 1:
            raise SyntaxLensError(
                f"{table.source}: which column holds the sentences? Give its name or its letter, "
                "as in --text C."
            )
        table = table.with_role("text", likely)
    pairs = _paired(table, is_good, by_order=named.good in _ALTERNATING)
    note(
        f"{table.source}: {counted(len(pairs), 'pair')} from the rows of {table.name('text')!r}. "
        f"The first good sentence is {excerpt(pairs.cells('text').iloc[0])}."
    )
    return pairs


def _verdicts(table: Table, good: str | None) -> pd.Series | None:
    """Whether each row's sentence is the good one, or None if nothing says so."""
    if good in _ALTERNATING:
        return _alternating(table, good)
    if good is not None:
        name, equals, value = good.partition("=")
        if not equals:
            return None
        column = table.column("--good", name)
        table.require_filled(None, [column])
        return table.identifiers(column).str.casefold() == identifier(value).casefold()
    found, strays = [], []
    for column, name in enumerate(table.header):
        cells = table.identifiers(column).str.casefold()
        # A 1 could as well mark a violation, so there the column's name has to tell.
        is_named = name_key(name) in map(name_key, _VERDICT_NAMES)
        for verdicts in (*_SENTENCE_VERDICTS, *(_BARE_VERDICTS if is_named else ())):
            if set(cells) == set(verdicts):
                found.append(cells == verdicts[0])
            elif set(cells) > set(verdicts) and (fits := cells.isin(verdicts)).mean() > 0.8:
                strays.append(
                    f"{table.place(fits.idxmin())}: {name!r} holds {cells[fits.idxmin()]!r}, where "
                    f"other rows have {listing(verdicts)}."
                )
    if strays and not found:
        raise SyntaxLensError(
            f"{strays[0]} Mend or remove the row, or say which sentences are acceptable with "
            "--good COLUMN=VALUE."
        )
    return found[0] if found and all(map(found[0].equals, found)) else None


def _paired(table: Table, is_good: pd.Series, *, by_order: bool = True) -> Table:
    """The rows of the bad sentences, with a column for the good one of each."""
    partners = pd.Series(range(len(table)), is_good.index) // 2
    if not by_order and (item := find_role(table, "item", has_option=False)) is not None:
        keys = [at for at in (item, find_role(table, "paradigm")) if at is not None]
        items = is_good.groupby(list(map(table.identifiers, keys)), observed=True).ngroup()
        # An item with several good sentences, or a number for each row, leaves it to the order.
        if items.duplicated().any() and is_good.groupby(items).sum().max() == 1:
            partners = items
    counts = is_good.groupby(partners)
    is_alone = (counts.transform("sum") != 1) | (counts.transform("size") < 2)
    if is_alone.any():
        raise SyntaxLensError(
            f"{table.place(is_alone.idxmax())}: this sentence has no partner. Put each acceptable "
            "sentence next to its unacceptable version, or number the pairs in a column 'pair'."
        )
    table.require_filled(None, table.columns("text"))
    good = table.cells("text").astype(object).where(is_good).groupby(partners).transform("first")
    added = len(table.header)
    table = replace(table.with_cells({added: good}), header=[*table.header, "its partner"])
    pairs = table.subset(~is_good).with_role("text", [added, *table.columns("text")])
    first_rows = partners.index.to_series().groupby(partners).transform("min")[~is_good]
    # A pair is known by its first row, unless it shares that with others.
    return replace(pairs, frame=pairs.frame.set_axis(first_rows)) if first_rows.is_unique else pairs


def _by_verdict(lines: Table) -> list[NumberedRow]:
    """As in CLAMS, where each `False` sentence is a wrong version of the `True` one above it."""
    texts = lines.cells(0).astype(object)
    is_bad = texts.str.match(r'(?i)"?false')
    sentences = texts.map(_after_verdict)
    is_alone = ~is_bad & (~is_bad.shift(-1, fill_value=False) | (sentences == ""))
    is_alone |= is_bad.cummin()  # no True line stands above it
    if is_alone.any():
        raise SyntaxLensError(
            f"{lines.place(is_alone.idxmax())}: this sentence has no partner. Follow each True "
            "line with its False ones."
        )
    good = sentences.mask(is_bad).ffill()[is_bad]
    return [(row, pair) for row, *pair in zip(good.index, good, sentences[is_bad], strict=True)]


def _after_verdict(line: str) -> str:
    """The line's sentence, without the quotes that a spreadsheet or R put around it."""
    verdict, separator, sentence = re.split("([ ,;])", line, maxsplit=1)
    return _unquoted(sentence) if verdict[0] == '"' or separator != " " else sentence.strip()


def _unquoted(cell: str) -> str:
    is_quoted = re.fullmatch(r'"(?:[^"]|"")*"', cell)
    return (cell[1:-1].replace('""', '"') if is_quoted else cell).strip()


def _alternating(table: Table, good: str | None) -> pd.Series:
    """Whether each row is good. Nothing in the file says whether that is every odd or even one."""
    if len(table) % 2:
        raise SyntaxLensError(
            f"{table.source} has an odd number of lines ({len(table):,}), so they cannot be pairs. "
            "Add the missing one or, if it is a table, name its columns with --good and --bad."
        )
    if good is None:
        first, second = map(excerpt, table.cells(0).iloc[:2])
        raise SyntaxLensError(
            f"{table.source} does not say which sentences are good. Pass --good odd if {first} is, "
            f"or --good even if {second} is, as in Zorro."
        )
    return pd.Series([good == "odd", good == "even"] * (len(table) // 2), table.frame.index)
