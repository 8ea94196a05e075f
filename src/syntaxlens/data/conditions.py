"""A design's conditions: their spelling, their factors, and the contrasts that the user planned."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, limits, listing, note, warn
from syntaxlens.data.options import Conditions, groups_in, pairs_in
from syntaxlens.data.privacy import code_of
from syntaxlens.data.table import Table, as_text, identifier, joined_cells

CROSS = " × "
A_CONTROL = re.compile(r"(?i)un?amb(ig(uous)?)?|control|ctrl|baseline")
Cell = tuple[str, ...]
"""A condition, as its level of each factor."""
_BETWEEN_LEVELS = re.compile(r"\s*[_\-./ ]+\s*")
_SKIPPED = "_"


class Plan(NamedTuple):
    factors: list[str]
    cells: list[Cell]
    """Those that are analysed, in the order of --conditions and otherwise as they were given."""
    pairs: list[tuple[str, str]]
    """Each planned contrast's baseline and other side: two conditions, or two levels."""

    @property
    def labels(self) -> list[str]:
        return list(map(CROSS.join, self.cells))


class Recoding(NamedTuple):
    """What --rename and --factors make of the labels."""

    factors: list[str]
    cells: dict[Cell, Cell]
    """A label that --factors cannot split, such as a filler's, stays a cell of one level."""
    aliases: dict[str, str]
    """The new name of each label or level as the file has it."""


def label_spellings(
    table: Table, labels: Sequence[str], groups: Sequence[str | None]
) -> dict[str, str]:
    """Labels that differ only in case are one label, unless some item has both of them."""
    in_items = set(zip(groups, labels, strict=True))
    forms = Counter((group, label.casefold()) for group, label in in_items if group)
    apart = {key for (_, key), count in forms.items() if count > 1}
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(labels).most_common():
        other = usual.setdefault(label.casefold(), label)
        spellings[label] = label if label.casefold() in apart else other
        if spellings[label] != label:
            note(f"{table.source}: label {label!r} was read as {other!r}.")
        elif other != label:
            warn(
                f"{table.source}: {label!r} and {other!r} occur in one item, so they were kept as "
                "two conditions."
            )
    for key, label in usual.items():
        if key[-1:] in (".", ",", ";") and key[:-1] in usual:
            warn(f"{table.source}: {label!r} and {usual[key[:-1]]!r} were kept as two conditions.")
    return spellings


def spelled_as(typed: str, known: Collection[str]) -> list[str]:
    """The label itself or, failing that, those that differ from it in case alone."""
    if typed in known:
        return [typed]
    return [name for name in known if name.casefold() == typed.casefold()]


def conditions_of(table: Table, named: Conditions) -> tuple[pd.Series, Recoding]:
    """Each row's label in the spelling that most of its items have. Several are crossed."""
    groups = table.identifiers("item") if "item" in table.roles else ""
    columns, factors = list(dict.fromkeys(table.columns("condition"))), []
    for labels in map(table.identifiers, columns):
        pairs = pd.DataFrame({"label": labels, "group": groups}).drop_duplicates()
        factors.append(labels.map(label_spellings(table, pairs["label"], pairs["group"])))
    crossed = joined_cells(factors, CROSS)
    cells = {label: tuple(label.split(CROSS)) for label in crossed.unique()}
    names = list(map(table.name, columns))
    if len(names) == 1 and any(CROSS in label for label in cells):  # as `trials` wrote them
        names = factor_names(as_list(getattr(named, "label", None)), cells.values())
    recoding = recoded(names, cells.values(), named, table.source)
    crossed = as_text(crossed, lambda label: CROSS.join(recoding.cells[cells[label]]))
    limits.require_within(
        limits.CONDITIONS, table.source, crossed.nunique(), "conditions", "Check --label."
    )
    return crossed.cat.remove_unused_categories(), recoding


def factor_names(given: list[str], cells: Iterable[Cell]) -> list[str]:
    """Those that were given, if there is one for each level of the cells."""
    count = max(map(len, cells))
    return given if len(given) == count else [f"factor {at + 1}" for at in range(count)]


def recoded(factors: list[str], cells: Iterable[Cell], named: Conditions, source: str) -> Recoding:
    """Rename whole labels, split them into factors, and rename the levels that this gives."""
    renamed = {identifier(old): new for old, new in pairs_in(named.rename)}
    if not all(renamed.values()):
        raise SyntaxLensError("--rename needs an old and a new name. Give it as in 1=active.")
    seen: dict[str, None] = {}

    def with_new_names(names: Sequence[str], cell: Cell) -> Cell:
        keys = [(f"{name}:{level}", level) for name, level in zip(names, cell, strict=False)]
        seen.update(dict.fromkeys(chain(*keys)))
        return tuple(renamed.get(own, renamed.get(level, level)) for own, level in keys)

    found = {cell: with_new_names(factors, cell) for cell in cells}
    if parts := as_list(named.factors, commas=True):
        factors = [name for name in parts if name != _SKIPPED]
        found = _split(found, parts, source)
        found = {
            old: with_new_names(factors, new) if len(new) == len(factors) else new
            for old, new in found.items()
        }
    if unused := renamed.keys() - seen.keys():
        raise SyntaxLensError(
            f"{source} has no condition {listing(sorted(unused))} to rename. Give --rename some of "
            f"{listing(name for name in seen if ':' not in name)}, or put the factor first, as in "
            "voice:1=active."
        )
    aliases = {CROSS.join(old): CROSS.join(new) for old, new in found.items()}
    return Recoding(factors, found, renamed | aliases)


def _split(cells: dict[Cell, Cell], parts: list[str], source: str) -> dict[Cell, Cell]:
    split = {
        old: [piece for level in new for piece in _BETWEEN_LEVELS.split(level) if piece != "×"]
        for old, new in cells.items()
    }
    fitting = {old: pieces for old, pieces in split.items() if len(pieces) == len(parts)}
    if len(fitting) < 2 or set(parts) == {_SKIPPED}:
        raise SyntaxLensError(
            f"{source}: the labels {listing(map(CROSS.join, cells.values()), 4)} do not have the "
            f"{len(parts)} parts that --factors names. Name one for each part between underscores, "
            "hyphens or dots, with _ for a part to skip."
        )
    if others := [CROSS.join(cells[old]) for old in cells if old not in fitting]:
        note(f"{source}: --factors cannot split {listing(others)}, so that is outside the design.")
    kept = [at for at, name in enumerate(parts) if name != _SKIPPED]
    return cells | {old: tuple(pieces[at] for at in kept) for old, pieces in fitting.items()}


def _with_names(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """The labels that are named whole, or that have a named level of each factor that has any."""
    levels = {label: label.split(CROSS) for label in labels}
    factors = pd.DataFrame(list(levels.values()))
    asked = [at for at in factors if factors[at].isin(names).any() and factors.shape[1] > 1]
    asked = [at for at in asked if not set(factors[at]).intersection(names) <= levels.keys()]
    fitting = factors[asked].isin(names).all(axis=1) & bool(asked)
    return [label for label, fits in zip(labels, fitting, strict=True) if fits or label in names]


def _in_their_spelling(typed: Iterable[str], labels: Iterable[str]) -> dict[str, list[str]]:
    known = sorted({name for label in labels for name in (label, *label.split(CROSS))})
    return {
        name: spelled_as(identifier(name), known) or spelled_as(code_of(name), known)
        for name in typed
    }


def named_values(option: str, typed: list[str], cells: pd.Series) -> list[str]:
    """The values as the column spells them. Crossed ones can be named by any of their levels."""
    known = cells.unique().tolist()
    spelled = _in_their_spelling(typed, known)
    if missing := [name for name in typed if not spelled[name]]:
        raise SyntaxLensError(
            f"{option} names {listing(missing)}, which no row has. Choose from {listing(known)}."
        )
    chosen = _with_names(list(chain(*spelled.values())), known)
    if typed and not chosen:
        raise SyntaxLensError(f"No row has all the levels in {option}. Name other ones.")
    return chosen


def planned(recoding: Recoding, cells: Iterable[Cell], named: Conditions, source: str) -> Plan:
    """Which of the cells --conditions keeps, and which contrasts it plans."""
    by_label = {CROSS.join(cell): cell for cell in cells}
    groups = []
    for typed in groups_in(named.conditions, by_label):
        spelled = _in_their_spelling(typed, by_label)
        for name in typed:
            alias = spelled_as(identifier(name), recoding.aliases)[:1]
            if not spelled[name] and alias and recoding.aliases[alias[0]] in by_label:
                spelled[name] = [recoding.aliases[alias[0]]]
        if missing := [name for name in typed if not spelled[name]]:
            raise SyntaxLensError(
                f"{source} has no condition {listing(missing)}. Give --conditions some of "
                f"{listing(by_label)}."
            )
        groups.append(list(dict.fromkeys(chain(*spelled.values()))))
    if not groups:
        whole = [cell for cell in by_label.values() if len(cell) == len(recoding.factors)]
        return Plan(recoding.factors, whole, [])
    kept = {label for names in groups for label in _with_names(names, list(by_label))}
    if not kept:
        raise SyntaxLensError("No sentence has all the levels in --conditions. Name other ones.")
    rank = {name: at for at, name in enumerate(dict.fromkeys(chain(*groups)))}
    order = sorted(
        filter(kept.__contains__, by_label),
        key=lambda label: [rank.get(name, len(rank)) for name in (label, *by_label[label])],
    )
    plan = Plan(recoding.factors, [by_label[label] for label in order], [])
    return plan._replace(pairs=_pairs(groups, plan))


def factor_of(pair: tuple[str, str], plan: Plan) -> int | None:
    """The one factor that has both as levels."""
    crossed = (cell for cell in plan.cells if len(cell) == len(plan.factors))
    having = [at for at, own in enumerate(zip(*crossed, strict=True)) if set(pair) <= set(own)]
    return having[0] if len(having) == 1 else None


def _pairs(groups: list[list[str]], plan: Plan) -> list[tuple[str, str]]:
    """One list of conditions may only choose them. Several lists have to be contrasts."""

    def is_a_contrast(pair: tuple[str, str]) -> bool:
        return set(pair) <= set(plan.labels) or factor_of(pair, plan) is not None

    pairs = [pair for names in groups for pair in combinations(names, 2)]
    if len(groups) == 1:
        return pairs if len(pairs) == 1 and is_a_contrast(pairs[0]) else []
    for names in groups:
        if len(names) < 2 or not all(map(is_a_contrast, combinations(names, 2))):
            raise SyntaxLensError(
                f"--conditions {','.join(names)} is no contrast. Name two conditions, or two "
                "levels of one factor, with the baseline first."
            )
    if len(set(map(frozenset, pairs))) < len(pairs):
        raise SyntaxLensError("--conditions plans a contrast twice. Give each once.")
    return pairs
