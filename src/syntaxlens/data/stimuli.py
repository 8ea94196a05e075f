"""Sentences with their regions, conditions and items, read from a long or a wide table."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import IOBase
from itertools import chain, compress, count, cycle, pairwise, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, excerpt, listing, note, warn
from syntaxlens.core.files import digest
from syntaxlens.data.conditions import CROSS, Cell, Plan, label_spellings, planned, recoded
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table, text_table
from syntaxlens.data.options import Columns, Conditions, StimulusSource, pairs_in
from syntaxlens.data.roles import described, usual_names, with_roles
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.table import Table, name_key
from syntaxlens.data.word_rows import joined, rows_to_join
from syntaxlens.language.normalising import bare_word, tidy
from syntaxlens.language.wording import replaced, replacement_pairs

_FEWEST_LIKELY_ITEMS = 9
_LIKE_A_SENTENCE = re.compile(r"(?s)(?=.* )(?!.*([/\\]|\.\w+$))")  # a space; no folder, no ending
_WHOLE = re.compile(r"[^\W\da-z_].* .*[.!?]")


class Stimulus(NamedTuple):
    row: int
    """Its number in the file."""
    sentence: Sentence
    levels: tuple[str, ...]
    group: str | None
    slot: int
    """Which of a wide table's columns the sentence came from."""
    word_rows: Sequence[int] = ()
    """Each word's row, if the sentence was joined from several."""


@dataclass(frozen=True)
class Stimuli:
    table: Table
    entries: list[Stimulus]
    region_names: list[str]
    factor_names: list[str]
    has_added_factor: bool = False
    """Whether the last factor comes from --wide or --cycle, and not from a column."""
    is_recoded: bool = False
    order: Sequence[Cell] = ()
    planned: Sequence[tuple[str, str]] = ()
    is_draft: bool = False

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [entry.sentence for entry in self.entries]

    @cached_property
    def texts(self) -> list[str]:
        """The sentences as models see them."""
        return [sentence.normalised().text for sentence in self.sentences]

    @cached_property
    def labels(self) -> list[str]:
        return [CROSS.join(entry.levels) for entry in self.entries]

    @property
    def conditions(self) -> list[Cell]:
        """Each condition's levels, in the order of --conditions and otherwise of appearance."""
        found = dict.fromkeys(entry.levels for entry in self.entries)
        return [cell for cell in self.order or found if cell in found]

    @property
    def plan(self) -> Plan:
        return Plan(self.factor_names, self.conditions, list(self.planned))

    @cached_property
    def groups(self) -> list[str]:
        pairs = zip(self.entries, self.texts, strict=True)
        return [sentence if entry.group is None else entry.group for entry, sentence in pairs]

    def describe(self) -> dict[str, object]:
        """What was read, for the record of a run."""
        content = digest(self.texts, self.labels, self.groups)
        return {**self.table.describe(), "sentences": len(self), "content_sha256": content}

    def place(self, index: int) -> str:
        return self.table.place(self.entries[index].row)

    def refuse(self, message: str) -> None:
        """A draft's fault is a finding, and no reason to stop."""
        if not self.is_draft:
            raise SyntaxLensError(message)
        warn(message)

    def subset(self, keep: Sequence[bool]) -> "Stimuli":
        return replace(self, entries=list(compress(self.entries, keep)))

    @property
    def row_numbers(self) -> list[int]:
        """The file's row number of each entry."""
        return [entry.row for entry in self.entries]

    def participants(self, name: str) -> list[str]:
        """Who saw each entry, from the column `name`, which has to be filled."""
        table = with_roles(self.table, {"participant": name})
        table.require_filled(self.row_numbers, table.columns("participant"))
        table.require_known(self.row_numbers, "participant")
        return table.identifiers("participant").loc[self.row_numbers].tolist()

    def cells(self, column: int) -> list[str]:
        """Each entry's cell in a column of the table."""
        return self.table.cells(column).loc[self.row_numbers].tolist()


def distinct_names(names: Iterable[str]) -> list[str]:
    """Columns with one header, chosen by letter, must not be pooled in the results."""
    distinct: list[str] = []
    for name in names:
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        distinct.append(next(candidate for candidate in numbered if candidate not in distinct))
    return distinct


def with_input_columns(
    table: pd.DataFrame, stimuli: Stimuli, shared: Collection[int] | None = None
) -> pd.DataFrame:
    """To a table that has a `sentence_index`, add the input's columns other than its text.

    A table that others may see gets only the `shared` columns, with codes for platforms' ids.
    """
    given, entries = stimuli.table, stimuli.entries
    at = table["sentence_index"].to_numpy()
    rows = np.array(stimuli.row_numbers)[at]
    left_out = given.columns("text")
    if entries[0].word_rows and "word_index" in table:
        rows = [entries[n].word_rows[word] for n, word in zip(at, table["word_index"], strict=True)]
    elif entries[0].word_rows:  # what describes single words has no value for several
        firsts = {row: entry.row for entry in entries for row in entry.word_rows}
        varies = (
            given.frame.loc[list(firsts)].to_numpy()
            != given.frame.loc[list(firsts.values())].to_numpy()
        )
        left_out += np.flatnonzero(varies.any(axis=0)).tolist()
    labels = np.array(stimuli.labels, object)[at]
    columns = [("condition", labels)] if stimuli.has_added_factor or stimuli.is_recoded else []
    cells_of = given.cells if shared is None else given.without_ids
    for column in given.frame if shared is None else shared:
        if column not in left_out and (given.header[column] or any(stimuli.cells(column))):
            columns.append((given.name(column), cells_of(column).loc[rows].to_numpy(object)))
    table = table.copy(deep=False)
    for name, cells in columns:
        while name in table:
            name = f"input_{name}"
        table[name] = cells
    return table


def read_stimuli(
    source: StimulusSource | Table,
    columns: Columns = Columns(),
    options: TableOptions = TableOptions(),
    *,
    need_labels: bool = False,
    needs_items: bool = True,
    is_draft: bool = False,
) -> Stimuli:
    """Read stimuli, and say which columns were taken. A draft may have empty cells."""
    slots = pairs_in(columns.wide)
    turns = as_list(columns.cycle, commas=True)
    if slots and (as_list(columns.text) or turns):
        raise SyntaxLensError("--wide gives both text and condition. Leave out --text and --cycle.")
    has_design = columns.part(Conditions) != Conditions()
    wants_labels = need_labels or has_design
    table = _with_columns(source, columns, [name for name, _ in slots], options, wants_labels)
    table = table.with_mended_text(["text"], partial(options.mended, is_draft=is_draft))
    table = table.without_empty_rows(
        ["text", "condition"],
        "neither text nor label",
        "has no sentences. Name their column with --text.",
    )
    region_names = distinct_names(map(table.name, table.columns("text")))
    versions = [label or name for (_, label), name in zip(slots, region_names, strict=False)]
    if not is_draft:
        needed = table.columns("text") if slots else []
        needed += table.columns("condition", "item") if wants_labels else []
        table.require_filled(None, needed)
    entries = _entries(table, versions, turns, options.join)
    if not (slots or turns) and (sentences := rows_to_join(table, columns.word_rows)):
        by_row = {entry.row: entry for entry in entries}
        cells = table.cells("text").to_dict()
        entries = []
        for rows in sentences:
            sentence, word_rows = joined([cells[row] for row in rows], rows, options.join)
            entries.append(by_row[rows[0]]._replace(sentence=sentence, word_rows=word_rows))
    factors = list(map(table.name, table.columns("condition")))
    if slots or turns:
        factors.append("version" if "condition" in map(str.lower, factors) else "condition")
    region_names = ["sentence"] if slots else region_names
    stimuli = Stimuli(
        table,
        entries,
        region_names,
        distinct_names(factors),
        bool(slots or turns),
        is_draft=is_draft,
    )
    if len(factors) == 1 and all(CROSS in label for label in stimuli.labels):
        stimuli = _uncrossed(stimuli)
    if has_design:
        stimuli = _with_design(stimuli, columns)
    if not is_draft:  # a row that --conditions leaves out may lack its text
        lacking = [entry.row for entry in stimuli.entries if not entry.sentence.text]
        table.require_filled(lacking, table.columns("text"))
        if wants_labels:
            table.require_known(stimuli.row_numbers, "item")
    if len(table.header) > 1 or table.path:
        note(f"{table.source}: {counted(len(stimuli), 'sentence')}; {described(table)}.")
        note(f"First sentence: {excerpt(stimuli.texts[0], 200)}")
    _require_header(stimuli, [*as_list(columns.text), *(name for name, _ in slots)])
    if not slots and options.join == "auto":
        _require_regions(stimuli)
    if need_labels and needs_items and entries[0].group is None:
        note(
            "There is no item column, so each sentence is its own group. If some are versions of "
            "one item, name that column with --group."
        )
    if need_labels or is_draft:
        require_likely_items(stimuli, columns.group)
    return stimuli


def _with_columns(
    source: StimulusSource | Table,
    columns: Columns,
    wide: list[str],
    options: TableOptions,
    wants_labels: bool,
) -> Table:
    """The table with its roles."""
    texts = wide or as_list(columns.text)
    typed = [name for name in (*texts, *as_list(columns.label)) if len(name) > 1]  # not letters
    table = _table_of(source, [*typed, *usual_names("text", "condition"), "item"], options)
    if table.header == [""] and not texts:
        texts = ["A"]
    guessed = ["item"] if wide or columns.cycle else ["item", "condition"]
    advice = {"text": "--wide" if wide else "--text"}
    if not texts:
        advice["text"] += " or, if each condition has a column, with --wide"
    if not columns.label:
        advice["condition"] = "--label (or use --wide or --cycle)"
    table = with_roles(
        table,
        {"text": texts, "condition": columns.label, "item": columns.group},
        required=["text", "condition"] if wants_labels and "condition" in guessed else ["text"],
        guessed=guessed,
        options=advice,
    )
    once = {"--label": table.columns("condition"), "--wide": table.columns("text") if wide else []}
    for option, chosen in once.items():
        if twice := [column for column in chosen if chosen.count(column) > 1]:
            raise SyntaxLensError(f"{option} names {table.name(twice[0])!r} twice. Give it once.")
    return table


def stimuli_from_sentences(sentences: Sequence[str]) -> Stimuli:
    """Like `read_stimuli`, with nothing to choose and so nothing to say."""
    table = _table_of(sentences, [], TableOptions()).with_role("text", [0])
    return Stimuli(table, _entries(table, [], [], "auto"), ["sentence"], [])


def sentences_anywhere_in(source: StimulusSource, options: TableOptions) -> list[str]:
    """A table's sentence column or, where it has none, all of its cells."""
    table = with_roles(
        _table_of(source, usual_names("text"), options), {"text": None}, guessed=["text"]
    )
    taken = repr(table.name("text")) if table.roles else "all columns"
    note(f"{table.source}: including the words of {taken}.")
    pairs = replacement_pairs(options.replace)
    return [replaced(" ".join(row), pairs) for row in table.to_lists(table.roles.get("text"))]


def _table_of(source: StimulusSource | Table, expected: list[str], options: TableOptions) -> Table:
    """A file or DataFrame as it is read, or a list of sentences as one column."""
    if isinstance(source, str) and _LIKE_A_SENTENCE.match(source) and not os.path.exists(source):  # noqa: PTH110 - never raises
        raise SyntaxLensError(
            f"{excerpt(source)}: no such file. If it is a sentence, save it in a text file or, in "
            "Python, put it in a list."
        )
    if isinstance(source, str | os.PathLike | pd.DataFrame | Table):
        return read_table(source, options, expected=expected, bare="sentence")
    # Looping over these would give column names, a header line, or sentences in no fixed order.
    if isinstance(source, Mapping | Set | IOBase) or not isinstance(source, Iterable):
        raise SyntaxLensError(
            f"The stimuli cannot be a {type(source).__name__}. Give a file's path, a DataFrame or "
            "a list of sentences."
        )
    sentences = list(source)
    for index, sentence in enumerate(sentences):
        if not isinstance(sentence, str) or not tidy(sentence):
            raise SyntaxLensError(
                f"Sentence {index + 1} is {sentence!r}. Give every sentence as a non-empty string."
            )
    if not sentences:
        raise SyntaxLensError("The list of sentences is empty. Give at least one.")
    return text_table("The list of sentences", "sentence", sentences)


def _entries(table: Table, versions: list[str], turns: list[str], join: str) -> list[Stimulus]:
    """An entry for each row or, if its text columns are `versions` of an item, for each of them."""
    slots = range(len(versions) or 1)
    rows = table.frame.index.repeat(len(slots))
    texts = table.frame[table.columns("text")].to_numpy(object).reshape(len(rows), -1).tolist()
    if "item" in table.roles:
        groups = table.identifiers("item").loc[rows].tolist()
    elif turns:  # each full cycle is an item
        groups = [str(index // len(turns) + 1) for index in range(len(rows))]
    else:
        groups = [f"row {row}" if versions else None for row in rows]
    factors = [table.identifiers(at).loc[rows].tolist() for at in table.columns("condition")]
    if versions or turns:
        factors.append(_cycled(table, groups, turns) if turns else versions * len(table))
    spelled = [map(label_spellings(table, labels, groups).get, labels) for labels in factors]
    levels = zip(*spelled, strict=True) if factors else repeat(())
    sentences = (Sentence.of(*regions, join=join) for regions in texts)
    return list(map(Stimulus, rows, sentences, levels, groups, cycle(slots)))


def _require_header(stimuli: Stimuli, typed: list[str]) -> None:
    """A column that is chosen by its letter loses its first sentence, if there is no header."""
    table = stimuli.table
    known = [*typed, *usual_names("text", "condition", "item")]
    if not set(map(name_key, table.header)).isdisjoint(map(name_key, known)):
        return
    for name in map(table.name, table.columns("text")):
        if name.count(" ") > 1 or name[-1] in ".!?。":
            stimuli.refuse(
                f"{table.source}: {excerpt(name)} stands where a column's name should. If it is a "
                "sentence, add a header row, or pass --no-header. If it is the name, give that in "
                "place of the column's letter."
            )
            return


def _require_regions(stimuli: Stimuli) -> None:
    """Joined columns may be a context and a sentence, but not two versions of one sentence."""
    columns = stimuli.table.columns("text")
    if len(columns) < 2:
        return

    def are_alike(first: str, second: str) -> bool:
        ours, theirs = (set(map(bare_word, text.split())) for text in (first, second))
        return min(len(ours), len(theirs)) > 2 and len(ours & theirs) >= len(ours | theirs) / 2

    sample = [stimuli.cells(column)[:200] for column in columns]
    if any(np.mean(list(map(are_alike, *pair))) > 0.5 for pair in pairwise(sample)):
        stimuli.refuse(
            f"{stimuli.table.source}: the --text columns look like versions of one sentence, and "
            f"would be joined: {excerpt(stimuli.texts[0], 200)}. Name them with --wide instead. If "
            "they are meant to follow each other, pass --join space."
        )
    elif (
        sum(np.mean([bool(_WHOLE.fullmatch(cell)) for cell in cells]) > 0.5 for cells in sample) > 1
    ):
        warn(
            "The joined columns each look like whole sentences. If they are versions of one "
            "item, use --wide instead of --text."
        )


def require_likely_items(stimuli: Stimuli, named: str | None) -> None:
    """Unless the user `named` it, a column that looks like lists or blocks is not the items."""
    table, items = stimuli.table, set(stimuli.groups)
    if named is not None or "item" not in table.roles or len(items) >= _FEWEST_LIKELY_ITEMS:
        return
    if len(set(stimuli.texts)) > len(items) * len(stimuli.conditions):
        column = table.name("item")
        (stimuli.refuse if name_key(column) == "group" else warn)(
            f"{table.source}: {column!r} gives few groups ({listing(sorted(items))}) for "
            f"{counted(len(stimuli), 'sentence')}, so it may hold lists or blocks. Name the item "
            "column with --group, even if it is this one."
        )


def require_whole_items(stimuli: Stimuli, remedy: str) -> None:
    """Each item has to have each condition once."""
    seen: dict[str, set[str]] = {}
    for at, (item, label) in enumerate(zip(stimuli.groups, stimuli.labels, strict=True)):
        if label in seen.setdefault(item, set()):
            raise SyntaxLensError(
                f"{stimuli.place(at)}: item {item!r} has {label!r} twice. Remove a row, or check "
                "--group and --label."
            )
        seen[item].add(label)
    for item, own in seen.items():
        if lacking := [label for label in stimuli.plan.labels if label not in own]:
            raise SyntaxLensError(
                f"{stimuli.place(stimuli.groups.index(item))}: item {item!r} lacks "
                f"{listing(lacking)}. {remedy}"
            )


def _cycled(table: Table, groups: list[str], turns: list[str]) -> list[str]:
    """Label rows by their order in an item."""
    sizes = Counter(groups)
    for row, group in zip(table.frame.index, groups, strict=True):
        if sizes[group] % len(turns):
            raise SyntaxLensError(
                f"{table.place(row)}: item {group!r} has {counted(sizes[group], 'row')}, but "
                f"--cycle names {len(turns)} conditions. Give one name for each row of an item."
            )
    coming = {group: cycle(turns) for group in sizes}
    return [next(coming[group]) for group in groups]


def _uncrossed(stimuli: Stimuli) -> Stimuli:
    """`trials` writes crossed factors in one column."""
    entries = [
        entry._replace(levels=tuple(entry.levels[0].split(CROSS))) for entry in stimuli.entries
    ]
    (count, *others) = {len(entry.levels) for entry in entries}
    names = [f"factor {at + 1}" for at in range(count)]
    return stimuli if others else replace(stimuli, entries=entries, factor_names=names)


def _with_design(stimuli: Stimuli, named: Conditions) -> Stimuli:
    """Rename and split the labels, and keep the conditions that are asked for."""
    source, found = stimuli.table.source, dict.fromkeys(entry.levels for entry in stimuli.entries)
    recoding = recoded(stimuli.factor_names, found, named, source)
    crossed = (cell for cell in recoding.cells.values() if len(cell) == len(recoding.factors))
    plan = planned(recoding, crossed, named, source)
    entries = [entry._replace(levels=recoding.cells[entry.levels]) for entry in stimuli.entries]
    entries = [entry for entry in entries if entry.levels in plan.cells]
    if left_out := len(stimuli) - len(entries):
        note(f"Left out {counted(left_out, 'sentence')} of other conditions.")
    stimuli = replace(stimuli, entries=entries, is_recoded=bool(named.rename or named.factors))
    return replace(stimuli, factor_names=plan.factors, order=plan.cells, planned=plan.pairs)
