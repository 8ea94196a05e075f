"""Linger, which writes a file for each person, with no header."""

import re
from pathlib import Path
from sys import intern

import pandas as pd

from syntaxlens.core import SyntaxLensError
from syntaxlens.data.platforms import log
from syntaxlens.data.platforms.log import Log, Named
from syntaxlens.data.table import as_text, joined_cells
from syntaxlens.language.normalising import tidy

ROW = re.compile(r"(\S+)\s+(\S+)\s+(\d+)\s+(\S+)\s+(\d+|\?)\s+(\S.*?)\s+(\S+)\s+(-?\d+(?:\.\d+)?)")
_FIELDS = ["subject", "experiment", "number", "condition", "position", "word", "region", "time"]


def read_linger(path: Path, named: Named) -> Log:
    """A question stands at position `?`, with its answer as the word and 1 or 0 as the region."""
    cells: list[str] = []
    lines = []
    for number, line in log.numbered_lines(path, named):
        if not (match := ROW.fullmatch(line)):
            raise SyntaxLensError(
                f"{path}, line {number}: this is not a whole row of Linger's, which has subject, "
                "experiment, item, condition, position, word, region and time. If the file was cut "
                "off, copy it again."
            )
        cells += map(intern, match.groups())
        lines.append(number)
    field = {
        name: as_text(pd.Series(cells[at :: len(_FIELDS)], lines, object), tidy)
        for at, name in enumerate(_FIELDS)
    }
    table = log.as_table(str(path), pd.DataFrame(field), row_noun="line")
    is_word = field["position"] != "?"
    words, questions = table.frame.index[is_word], table.frame.index[~is_word]
    submission = log.starts_of(field["subject"]).cumsum()
    starts = log.starts_of(submission, field["experiment"], field["number"])
    starts |= field["position"] == "0"
    positions = table.numbers(_FIELDS.index("position"), words)
    word = field["word"] if named.verbatim else as_text(field["word"], log.without_underscores)
    version = field["condition"].mask(field["condition"] == "-", "")
    rows = {
        "submission": submission,
        "participant": field["subject"],
        "trial": starts.groupby(submission).cumsum(),
        # Each of the experiments that share a session numbers its own items and conditions.
        "item": joined_cells([field["experiment"], field["number"]], "-"),
        "condition": joined_cells([field["experiment"], version], "-"),
        "position": log.word_positions(table, positions, starts.cumsum()[is_word], 0),
        "word": word.where(is_word, ""),
        "region": field["region"].where(is_word & (field["region"] != "-"), ""),
        "time": table.numbers(_FIELDS.index("time")),
        "response": field["word"].mask(is_word, ""),
        "correct": table.truths(_FIELDS.index("region"), questions),
    }
    return Log(str(path), pd.DataFrame(rows), field["experiment"].to_frame("experiment"))
