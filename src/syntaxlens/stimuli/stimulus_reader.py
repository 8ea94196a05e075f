"""From a long or a wide table, and the column options, to stimuli."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from io import IOBase
from itertools import chain, count
from typing import TypeAlias

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, excerpt, listing, note, warn
from syntaxlens.formats.cells import Table, identifier
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import TableSource, read_table, text_table
from syntaxlens.language.normalising import tidy
from syntaxlens.stimuli.options import Columns, WideColumns
from syntaxlens.stimuli.sentence import Sentence
from syntaxlens.stimuli.stimulus_set import CROSS, Stimuli, Stimulus

TEXT_NAMES = ("sentence", "sentences", "text", "stimulus", "stimuli", "stim", "utterance")
LABEL_NAMES = ("condition", "conditions", "cond", "label", "construction", "structure", "class")
GROUP_NAMES = (
    *("item", "item id", "item no", "item nr", "item num", "item number", "item#", "items"),
    *("group", "pair", "pair id"),
)
_SPREADSHEET_ERRORS = {"#NAME?", "#REF!", "#VALUE!", "#N/A", "#DIV/0!"}
StimulusSource: TypeAlias = TableSource | Sequence[str]


def read_stimuli(
    source: StimulusSource,
    columns: Columns = Columns(),
    options: TableOptions = TableOptions(),
    *,
    need_labels: bool = False,
) -> Stimuli:
    """Read stimuli, and say which columns were taken."""
    texts, labels, slots = as_list(columns.text), as_list(columns.label), _wide_slots(columns.wide)
    turns, group, conditions = (
        as_list(columns.cycle, commas=True),
        columns.group,
        columns.conditions,
    )
    if slots and (texts or turns):
        raise SyntaxLensError("--wide gives both text and condition. Leave out --text and --cycle.")
    expected = [*TEXT_NAMES, *texts, *labels, *(name for name, _ in slots)]
    expected = [name for name in expected if len(name) > 1]
    table = _table_of(source, expected + list(LABEL_NAMES + GROUP_NAMES[:1]), options)

    if slots:
        text_columns = [table.column("--wide", name) for name, _ in slots]
    else:
        text_columns = [table.column("--text", name) for name in texts]
        option = "--text or, if each condition has a column, with --wide"
        text_columns = text_columns or [table.column(option, None, TEXT_NAMES)]
    label_columns = [table.column("--label", name) for name in labels]
    wants_labels = need_labels or conditions is not None
    if not (labels or slots or turns) and (wants_labels or table.find(LABEL_NAMES) is not None):
        label_columns = [table.column("--label (or use --wide or --cycle)", None, LABEL_NAMES)]
    group_column = table.column("--group", group) if group is not None else table.find(GROUP_NAMES)

    headers = _distinct(map(table.name, text_columns))
    slot_labels = [name or header for (_, name), header in zip(slots, headers, strict=False)]
    for option, chosen in (("--label", label_columns), ("--wide", text_columns if slots else [])):
        if twice := [column for column in chosen if chosen.count(column) > 1]:
            raise SyntaxLensError(f"{option} names {table.name(twice[0])!r} twice. Give it once.")
    entries = _entries(table, text_columns, label_columns, group_column, slot_labels, wants_labels)
    if turns:
        entries = _cycled(table, entries, turns)
    stimuli = Stimuli(
        table,
        _with_one_spelling(table, entries),
        region_names=["sentence"] if slots else headers,
        factor_names=_factor_names(table, label_columns, extra=bool(slots or turns)),
        text_columns=text_columns,
        label_columns=label_columns,
        group_column=group_column,
    )
    if conditions is not None:
        stimuli = _keep_conditions(stimuli, as_list(conditions, commas=True))
    if len(table.header) > 1 or table.path:
        _describe(stimuli, bool(slots))
    if need_labels and entries[0].group is None:
        note(
            "There is no item column, so each sentence is its own group. If some are versions of "
            "one item, name that column with --group."
        )
    return stimuli


def stimuli_from_sentences(sentences: Sequence[str]) -> Stimuli:
    """Like `read_stimuli`, with nothing to choose and so nothing to say."""
    table = _table_of(sentences, [], TableOptions())
    return Stimuli(
        table, _entries(table, [0], [], None, [], False), ["sentence"], [], [0], [], None
    )


def sentences_anywhere_in(source: StimulusSource, options: TableOptions) -> list[str]:
    """A table's sentence column or, where it has none, all of its cells."""
    table = _table_of(source, list(TEXT_NAMES), options)
    column = table.find(TEXT_NAMES)
    note(
        f"{table.source}: including the words of "
        f"{'all columns' if column is None else repr(table.name(column))}."
    )
    return [" ".join(row) if column is None else row[column] for row in table.rows]


def _table_of(source: StimulusSource, expected: list[str], options: TableOptions) -> Table:
    if isinstance(source, str) and _is_sentence(source):
        raise SyntaxLensError(
            f"{excerpt(source)}: no such file. If it is a sentence, save it in a text file or, in "
            "Python, put it in a list."
        )
    if isinstance(source, str | os.PathLike | pd.DataFrame):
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


def _is_sentence(name: str) -> bool:
    return " " in name and not re.search(r"[/\\]|\.\w+$", name) and not os.path.exists(name)  # noqa: PTH110 - never raises


def _wide_slots(wide: WideColumns) -> list[tuple[str, str]]:
    if isinstance(wide, Mapping):
        return [(str(name), str(label)) for name, label in wide.items()]
    return [
        (name.strip(), label.strip())
        for name, _, label in (s.partition("=") for s in as_list(wide))
    ]


def _factor_names(table: Table, columns: list[int], *, extra: bool) -> list[str]:
    names = [table.name(column) for column in columns]
    if extra:
        names.append("version" if "condition" in map(str.lower, names) else "condition")
    return _distinct(names)


def _distinct(names: Iterable[str]) -> list[str]:
    """Columns with one header, chosen by letter, must not be pooled in the results."""
    distinct: list[str] = []
    for name in names:
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        distinct.append(next(candidate for candidate in numbered if candidate not in distinct))
    return distinct


def _entries(
    table: Table,
    text_columns: list[int],
    label_columns: list[int],
    group_column: int | None,
    slot_labels: list[str],
    need_labels: bool,
) -> list[Stimulus]:
    design_columns = label_columns + ([] if group_column is None else [group_column])
    entries, skipped = [], 0
    for row, cells in enumerate(table.rows):
        regions = tuple(cells[column] for column in text_columns)
        levels = tuple(identifier(cells[column]) for column in label_columns)
        if not any(regions) and not any(levels):
            skipped += 1
            continue
        table.require_filled(row, text_columns if slot_labels or not any(regions) else [])
        table.require_filled(row, design_columns if need_labels else [])
        if broken := _SPREADSHEET_ERRORS.intersection(regions):
            raise SyntaxLensError(
                f"{table.place(row)}: {min(broken)} is a spreadsheet's error, not text. Type the "
                "sentence there."
            )
        group = None if group_column is None else identifier(cells[group_column])
        if slot_labels:
            group = f"row {table.row_numbers[row]}" if group is None else group
            entries += [
                Stimulus(row, Sentence.of(region), (*levels, name), group, slot)
                for slot, (region, name) in enumerate(zip(regions, slot_labels, strict=True))
            ]
        else:
            entries.append(Stimulus(row, Sentence.of(*regions), levels, group, 0))
    if not entries:
        raise SyntaxLensError(f"{table.source} has no sentences. Name their column with --text.")
    if skipped:
        note(f"Skipped {counted(skipped, 'row')} with neither text nor label.")
    return entries


def _cycled(table: Table, entries: list[Stimulus], turns: list[str]) -> list[Stimulus]:
    """Label rows by their order in an item; with no item column, each full cycle is an item."""
    if entries[0].group is None:
        entries = [
            entry._replace(group=str(index // len(turns) + 1))
            for index, entry in enumerate(entries)
        ]
    sizes = Counter(entry.group for entry in entries)
    seen: Counter[str | None] = Counter()
    cycled = []
    for entry in entries:
        if sizes[entry.group] % len(turns):
            raise SyntaxLensError(
                f"{table.place(entry.row)}: item {entry.group!r} has "
                f"{counted(sizes[entry.group], 'row')}, but --cycle names {len(turns)} conditions. "
                "Give one name for each row of an item."
            )
        cycled.append(entry._replace(levels=(*entry.levels, turns[seen[entry.group] % len(turns)])))
        seen[entry.group] += 1
    return cycled


def _with_one_spelling(table: Table, entries: list[Stimulus]) -> list[Stimulus]:
    """Labels that differ only in case are one label, spelled in the commonest way."""
    factors = []
    for levels in zip(*(entry.levels for entry in entries), strict=True):
        usual: dict[str, str] = {}
        for level, _ in Counter(levels).most_common():
            if usual.setdefault(level.casefold(), level) != level:
                note(f"{table.source}: label {level!r} was read as {usual[level.casefold()]!r}.")
        for key, level in usual.items():
            if key[-1:] in (".", ",", ";") and key[:-1] in usual:
                warn(
                    f"{table.source}: {level!r} and {usual[key[:-1]]!r} were kept as two "
                    "conditions."
                )
        factors.append([usual[level.casefold()] for level in levels])
    if not factors:
        return entries
    spelled = zip(entries, zip(*factors, strict=True), strict=True)
    return [entry._replace(levels=levels) for entry, levels in spelled]


def _keep_conditions(stimuli: Stimuli, wanted: list[str]) -> Stimuli:
    """Keep whole conditions by name, or in a crossed design the named levels of each factor."""
    keys = {identifier(name).casefold(): name for name in wanted}
    levels = [[level.casefold() for level in entry.levels] for entry in stimuli.entries]
    named = [set(factor) & keys.keys() for factor in zip(*levels, strict=True)]
    whole = {label.casefold() for label in stimuli.labels} & keys.keys()
    if missing := [name for key, name in keys.items() if key not in whole.union(*named)]:
        raise SyntaxLensError(
            f"{stimuli.table.source} has no condition {listing(missing)}. Give --conditions some "
            f"of {listing(dict.fromkeys(stimuli.labels))}."
        )
    keep = [
        CROSS.join(cell) in whole
        or (
            any(named)
            and all(not kept or level in kept for level, kept in zip(cell, named, strict=True))
        )
        for cell in levels
    ]
    if not any(keep):
        raise SyntaxLensError("No sentence has all the levels in --conditions. Name other ones.")
    if not all(keep):
        note(f"Left out {counted(keep.count(False), 'sentence')} of other conditions.")
    return replace(stimuli.subset(keep), named_first=tuple(keys))


def _describe(stimuli: Stimuli, wide: bool) -> None:
    table = stimuli.table
    taken = [f"text from {listing(map(table.name, stimuli.text_columns))}"]
    if stimuli.label_columns:
        taken.append(f"labels from {listing(map(table.name, stimuli.label_columns))}")
    if stimuli.group_column is not None:
        taken.append(f"groups from {table.name(stimuli.group_column)!r}")
    note(f"{table.source}: {counted(len(stimuli), 'sentence')}; {'; '.join(taken)}.")
    note(f"First sentence: {excerpt(stimuli.texts[0], 200)}")
    for name in map(table.name, stimuli.text_columns):
        if name.count(" ") > 2 or (" " in name and name[-1] in ".!?"):
            warn(
                f"{excerpt(name)} was taken as a column's name. If it is a sentence, add a header "
                "row."
            )
    if not wide:
        whole = [
            sum(cell[:1].isupper() and cell[-1:] in ".!?" and " " in cell for cell in column)
            for column in map(stimuli.cells, stimuli.text_columns)
        ]
        if sum(rows > len(stimuli) / 2 for rows in whole) > 1:
            warn(
                "The joined columns each look like whole sentences. If they are versions of one "
                "item, use --wide instead of --text."
            )
    if escaped := [index for index, text in enumerate(stimuli.texts) if "\\'" in text]:
        warn(
            f"{stimuli.place(escaped[0])}: a backslash stands before an apostrophe (\\'), here "
            f"and in {counted(len(escaped) - 1, 'other sentence')}. Models will see it; remove "
            "it unless your readers did too."
        )
