"""Prime-target sets: two primes and two targets in each row, one of each structure."""

import re
from dataclasses import dataclass

from syntaxlens.core import SyntaxLensError, counted, listing, note
from syntaxlens.formats.options import TableOptions
from syntaxlens.formats.table_reader import TableSource, read_table
from syntaxlens.stimuli.sentence import Sentence

_PLAIN = ("prime_a", "prime_b", "target_a", "target_b")
_LAYOUTS = {
    _PLAIN: ("a", "b"),
    ("ppo", "pdo", "tpo", "tdo"): ("PO", "DO"),
    ("pa", "pp", "ta", "tp"): ("active", "passive"),
}


@dataclass(frozen=True)
class PrimingSet:
    structures: tuple[str, str]
    primes: list[tuple[str, ...]]
    targets: list[tuple[str, ...]]
    places: list[str]
    join: str


def read_priming(
    source: TableSource, options: TableOptions = TableOptions(), every: int = 1
) -> PrimingSet:
    table = read_table(source, options, expected=[name for names in _LAYOUTS for name in names])
    found = {names: [table.find([name]) for name in names] for names in _LAYOUTS}
    layout = next((names for names, columns in found.items() if None not in columns), None)
    if layout is None:
        raise SyntaxLensError(
            f"{table.source} has the columns {listing(table.header)}. Name four of them "
            f"{', '.join(_PLAIN)}, or as in Prime-LM (ppo, pdo, tpo, tdo; pa, pp, ta, tp)."
        )
    rows, places, columns = [], [], [column or 0 for column in found[layout]]
    table = table.with_mended_text(columns, options)
    for row, cells in enumerate(table.rows):
        texts = [cells[column] for column in columns]
        if any(texts):
            table.require_filled(row, columns)
            rows.append(
                texts if layout == _PLAIN else [_as_written(sentence) for sentence in texts]
            )
            places.append(table.place(row))
    if not rows:
        raise SyntaxLensError(f"{table.source} has no primes or targets. Add a row of them.")
    if len(rows) < len(table.rows):
        note(f"Skipped {counted(len(table.rows) - len(rows), 'row')} with no sentences.")
    rows = rows[::every]
    note(
        f"{table.source}: {counted(len(rows), 'row')}. First prime and target: {rows[0][0]!r}, "
        f"{rows[0][2]!r}"
    )
    return PrimingSet(
        _LAYOUTS[layout],
        [tuple(texts[:2]) for texts in rows],
        [tuple(texts[2:]) for texts in rows],
        places[::every],
        options.join,
    )


def _as_written(text: str) -> str:
    """Prime-LM is stored in lower case, with a space before each punctuation mark."""
    closed_up = Sentence.of(*text.split()).text
    return re.sub(r"^\W*\w|[.!?] \W*\w|\bi\b", lambda match: match[0].upper(), closed_up)
