"""Sizes past which input is refused at once, rather than after it has exhausted memory."""

from typing import NamedTuple

from syntaxlens.core.errors import SyntaxLensError

DOCUMENT_BYTES = 128 * 2**20


class TableSize(NamedTuple):
    rows: int
    cells: int
    bytes: int

    def refusal(self, source: str) -> SyntaxLensError:
        return SyntaxLensError(
            f"{source} has more than {self.rows:,} rows or {self.cells:,} cells, which is the "
            "limit. Remove unused columns, or split it into smaller files."
        )


TABLE = TableSize(1_000_000, 10_000_000, DOCUMENT_BYTES)
TRIALS = TableSize(6_000_000, 120_000_000, 1280 * 2**20)
"""Their cells repeat, and each distinct one is held once."""
EYE_REPORT = TableSize(10_000_000, 2_000_000_000, 8 * 2**30)
"""It streams by, and most of its columns are passed over."""
LINES_OF_A_LOG = 20_000_000
CONDITIONS = 50
SPANS = 100_000
ITEMS_TO_EDIT = 20_000
REGIONS = 60
CANDIDATES = 50_000
SENTENCES_TO_LIST = 10_000
DESIGNS = 200
EFFECTS_OF_A_PILOT = 3_000
WORDS_TO_ENCODE = 5_000
CHARACTERS_IN_A_TEXT = 200_000
CHARACTERS_IN_A_LINE = 1_000_000
VECTOR_FILE_BYTES = 32 * 2**30
DIMENSIONS = 16_384
FORMULA_CHARACTERS = 10_000
FORMULA_DEPTH = 50
GRAMMAR_DEPTH = 200
LONGEST_SENTENCE = 500
"""Tokens. A word-level network takes a longer sentence in pieces."""


def require_within(limit: int, source: str, count: int, things: str, remedy: str) -> None:
    if count > limit:
        raise SyntaxLensError(
            f"{source} has {count:,} {things}, and the limit is {limit:,}. {remedy}"
        )
