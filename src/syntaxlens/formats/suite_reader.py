"""Test suites: SyntaxGym JSON and BLiMP JSONL, in one form."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.formats.cells import cell_text, identifier, name_key
from syntaxlens.formats.decoding import content_suffix, parse_json, read_text
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import read_table
from syntaxlens.language.normalising import tidy

_GOOD_IS_LIKELIER = "(*;%good%) < (*;%bad%)"


@dataclass(frozen=True)
class Item:
    name: str
    conditions: dict[str, dict[int, str]]
    """Each condition's regions, by number and in order."""


@dataclass(frozen=True)
class Suite:
    path: Path
    name: str
    formulas: list[str]
    items: list[Item]


def condition_key(name: str) -> str:
    return tidy(name).casefold()


def read_suites(path: Path, options: TableOptions = TableOptions()) -> list[Suite]:
    text = read_text(path, options.encoding) if content_suffix(path) == ".json" else None
    if text is not None and '"sentence_good"' not in text:
        return [_syntaxgym(path, parse_json(text, str(path)))]
    return _minimal_pairs(path, options)


def _minimal_pairs(path: Path, options: TableOptions) -> list[Suite]:
    table = read_table(path, options, expected=["sentence_good", "sentence_bad"])
    good, bad = table.find(["sentence_good"]), table.find(["sentence_bad"])
    if good is None or bad is None:
        raise SyntaxLensError(
            f"{path} is not a suite. Give a SyntaxGym .json file, or pairs with the fields "
            "sentence_good and sentence_bad."
        )
    paradigm, pair = table.find(["UID"]), table.find(["pairID"])
    suites: dict[str, list[Item]] = {}
    for row, cells in enumerate(table.rows):
        table.require_filled(row, (good, bad))
        name = (paradigm is not None and cells[paradigm]) or path.name.partition(".")[0]
        number = str(table.row_numbers[row]) if pair is None else identifier(cells[pair])
        suites.setdefault(name, []).append(
            Item(number, {"good": {1: cells[good]}, "bad": {1: cells[bad]}})
        )
    return [Suite(path, name, [_GOOD_IS_LIKELIER], items) for name, items in suites.items()]


class _MalformedError(Exception):
    pass


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except _MalformedError as error:
        raise SyntaxLensError(
            f"{place}: {error}. Mend it to follow the SyntaxGym format."
        ) from None


def _field(record: Any, name: str, kind: Any, default: Any = None) -> Any:
    if not isinstance(record, dict):
        raise _MalformedError(f"expected an object with {name!r}")
    value = next(
        (value for key, value in record.items() if name_key(key) == name_key(name)), default
    )
    if not isinstance(value, kind) or value == []:
        raise _MalformedError(f"{name!r} is missing, empty or of the wrong type")
    return value


def _syntaxgym(path: Path, content: Any) -> Suite:
    with _within(str(path)):
        meta = _field(content, "meta", dict, {})
        if _field(meta, "metric", str | list, "sum") not in ("sum", ["sum"]):
            raise _MalformedError("the only 'metric' that can be scored is 'sum'")
        name = tidy(cell_text(_field(meta, "name", str, ""))) or path.name.partition(".")[0]
        formulas = [
            tidy(prediction if isinstance(prediction, str) else _field(prediction, "formula", str))
            for prediction in _field(content, "predictions", list)
        ]
        records = _field(content, "items", list)
    items = []
    for position, record in enumerate(records, 1):
        with _within(f"{path}, item {position}"):
            number = identifier(
                cell_text(_field(record, "item_number", int | float | str, position))
            )
        with _within(f"{path}, item {number}"):
            items.append(Item(number, _conditions(record)))
    return Suite(path, name, formulas, items)


def _conditions(item: Any) -> dict[str, dict[int, str]]:
    conditions: dict[str, dict[int, str]] = {}
    for condition in _field(item, "conditions", list):
        name = condition_key(_field(condition, "condition_name", str))
        if name in conditions:
            raise _MalformedError(f"the condition {name!r} occurs twice")
        regions: dict[int, str] = {}
        for region in _field(condition, "regions", list):
            number = identifier(tidy(cell_text(_field(region, "region_number", int | float | str))))
            if not (number.isdecimal() and len(number) < 10) or int(number) in regions:
                raise _MalformedError(
                    f"in {name!r}, the region number {number!r} is repeated or not whole"
                )
            regions[int(number)] = tidy(cell_text(_field(region, "content", str)))
        if not 0 < sum(map(len, regions.values())) <= limits.CHARACTERS_IN_A_TEXT:
            raise _MalformedError(
                f"{name!r} has no text, or over {limits.CHARACTERS_IN_A_TEXT:,} characters"
            )
        conditions[name] = dict(sorted(regions.items()))
    return conditions
