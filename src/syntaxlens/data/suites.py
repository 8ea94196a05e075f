"""Test suites and their predictions, from SyntaxGym's JSON or from minimal pairs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.data.conditions import CROSS
from syntaxlens.data.formats.decoding import content_suffix, parse_json
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import (
    table_text,
)
from syntaxlens.data.minimal_pairs import PairColumns, read_pairs
from syntaxlens.data.roles import GOOD_AND_BAD
from syntaxlens.data.table import cell_text, identifier, name_key
from syntaxlens.language.normalising import tidy

_GOOD_IS_LIKELIER = "(*;%good%) < (*;%bad%)"


@dataclass(frozen=True)
class Item:
    name: str
    conditions: dict[str, dict[int, str]]
    """Each condition's regions, by number and in order."""
    label: str = ""


@dataclass(frozen=True)
class Suite:
    path: Path
    name: str
    formulas: list[str]
    items: list[Item]
    region_names: dict[str, str] = field(default_factory=dict)
    """By the region's number."""


def _malformed(place: str, cause: str) -> SyntaxLensError:
    return SyntaxLensError(f"{place}: {cause}. Mend it to follow the SyntaxGym format.")


def _field(place: str, record: Any, name: str, kind: Any, default: Any = None) -> Any:
    """The value of a key, whatever its case and separators. It has to be of this `kind`."""
    if not isinstance(record, dict):
        raise _malformed(place, f"expected an object with {name!r}")
    value = next((record[key] for key in record if name_key(key) == name_key(name)), default)
    if not isinstance(value, kind) or value == []:
        raise _malformed(place, f"{name!r} is missing, empty or of the wrong type")
    return value


def syntaxgym_suite(path: Path, content: Any, options: TableOptions) -> Suite:
    """From a file's parsed JSON, which is checked against the format."""
    place = str(path)
    meta = _field(place, content, "meta", dict, {})
    metric = _field(place, meta, "metric", str | list, "sum")
    if metric not in ("sum", "all") and not (isinstance(metric, list) and "sum" in metric):
        raise _malformed(place, "the only 'metric' that can be scored is 'sum'")
    name = tidy(cell_text(_field(place, meta, "name", str, ""))) or path.name.partition(".")[0]
    formulas = [
        tidy(given if isinstance(given, str) else _field(place, given, "formula", str))
        for given in _field(place, content, "predictions", list)
    ]
    items = []
    for at, record in enumerate(_field(place, content, "items", list), 1):
        typed = _field(f"{path}, item {at}", record, "item_number", int | float | str, at)
        number = identifier(cell_text(typed))
        items.append(Item(number, _conditions(f"{path}, item {number}", record)))
    versions = [(item, regions) for item in items for regions in item.conditions.values()]
    owners = [item.name for item, regions in versions for _ in regions]
    texts = [text for _, regions in versions for text in regions.values()]
    coming = iter(options.mended(texts, lambda at: f"{path}, item {owners[at]}"))
    for _, regions in versions:
        regions.update({number: next(coming) for number in regions})
    named = content.get("region_meta")
    named = named.items() if isinstance(named, dict) else ()
    return Suite(path, name, formulas, items, {key: tidy(cell_text(text)) for key, text in named})


def _conditions(place: str, item: Any) -> dict[str, dict[int, str]]:
    """An item's regions in each condition, by number and in order."""
    conditions: dict[str, dict[int, str]] = {}
    for condition in _field(place, item, "conditions", list):
        name = tidy(_field(place, condition, "condition_name", str))
        if name in conditions:
            raise _malformed(place, f"the condition {name!r} occurs twice")
        regions: dict[int, str] = {}
        for region in _field(place, condition, "regions", list):
            typed = _field(place, region, "region_number", int | float | str)
            number = identifier(tidy(cell_text(typed)))
            if not (number.isdecimal() and len(number) < 10) or int(number) in regions:
                cause = f"in {name!r}, the region number {number!r} is repeated or not whole"
                raise _malformed(place, cause)
            regions[int(number)] = tidy(cell_text(_field(place, region, "content", str)))
        if not 0 < sum(map(len, regions.values())) <= limits.CHARACTERS_IN_A_TEXT:
            cause = f"{name!r} has no text, or over {limits.CHARACTERS_IN_A_TEXT:,} characters"
            raise _malformed(place, cause)
        conditions[name] = dict(sorted(regions.items()))
    return conditions


def read_suites(
    source: Path | pd.DataFrame,
    options: TableOptions = TableOptions(),
    named: PairColumns = PairColumns(),
    every: int = 1,
) -> list[Suite]:
    """A SyntaxGym suite, or a suite for each paradigm in a file of minimal pairs.

    Each holds its `every`-th items, from the first.
    """
    path = source if isinstance(source, Path) else Path("pairs")
    text = table_text(path, options) if content_suffix(path) == ".json" else None
    if text is not None and not (named.bad or named.text) and _is_syntaxgym(text):
        if named.label:
            raise SyntaxLensError(
                f"{path} is a SyntaxGym suite, which has no columns. Leave out --label."
            )
        whole = syntaxgym_suite(path, parse_json(text, str(path)), options)
        return [replace(whole, items=whole.items[::every])]
    table = read_pairs(source, options, named, every)
    rows = table.frame.index
    paradigms = table.cells("paradigm") if "paradigm" in table.roles else [""] * len(table)
    numbers = table.identifiers("pair") if "pair" in table.roles else map(str, rows)
    labels = table.to_lists(table.columns("condition"))
    pairs = table.to_lists(table.columns("text"))
    suites: dict[str, list[Item]] = {}
    for paradigm, number, label, (good, bad) in zip(paradigms, numbers, labels, pairs, strict=True):
        item = Item(
            number, {"good": {1: good}, "bad": {1: bad}}, CROSS.join(map(identifier, label))
        )
        suites.setdefault(paradigm or path.name.partition(".")[0], []).append(item)
    return [Suite(path, name, [_GOOD_IS_LIKELIER], items) for name, items in suites.items()]


def _is_syntaxgym(text: str) -> bool:
    keys = ["sentence", *(bad for _, bad in GOOD_AND_BAD)]
    return '"conditions"' in text or not any(f'"{key}"' in text for key in keys)
