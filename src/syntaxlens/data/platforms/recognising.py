"""Which platform wrote a file. A new platform is one reader, and one entry in `PLATFORMS`."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_path, listing, warn
from syntaxlens.data.formats import decoding, table_reader
from syntaxlens.data.platforms import event_tables, eyelink, ibex, linger, log, qualtrics
from syntaxlens.data.platforms.log import Log, Named, Source

PLAIN = "table"
_SUFFIXES = (*table_reader.SUFFIXES, ".dat", "")
_IN_HEADERS = ("trial_index", "Event Index", "ResponseId", *eyelink.SIGNS)


class Platform(NamedTuple):
    title: str
    read: Callable[[Any, Named], Log]
    signs: tuple[str, ...]
    """Patterns that the start of its files all match."""


_IBEX = r"(?m)^\"?#.*MD5 hash of participant|^# \.\.\.First 7|^\d{10},[0-9a-f]{32},\w+,\d+,\d+,"
_LINGER = r"\A\s*(\S+[ \t]){2}\d+[ \t]\S+[ \t]0[ \t](\S+[ \t]){2}\d+ *\n"
_JSPSYCH = (r"(?i)\btrial.type\b", r"(?i)\btrial.index\b", "(?i)time.elapsed")
_GORILLA = ("(?i)Event.Index", "(?i)Participant.Private.ID", "(?i)(Zone|Response).Type")
_QUALTRICS = (
    r"(?i)\bResponse.?Id\b|\A\W*V1\W+V2\W",
    r"\n.*(Response ID|ImportId)|\n\W*ResponseID\b",
)
_EYELINK = (
    r"(?i)\bCURRENT.FIX.DURATION\b|\bIA.ID\b",
    r"(?i)\bCURRENT.FIX.|\bIA.(DWELL|FIRST|REGRESSION).",
)
PLATFORMS = {
    "pcibex": Platform("PCIbex", ibex.read_ibex, (_IBEX, ",PennController,")),
    "ibex": Platform("Ibex", ibex.read_ibex, (_IBEX,)),
    "linger": Platform("Linger", linger.read_linger, (_LINGER,)),
    "jspsych": Platform("jsPsych", event_tables.read_jspsych, _JSPSYCH),
    "gorilla": Platform("Gorilla", event_tables.read_gorilla, _GORILLA),
    "qualtrics": Platform("Qualtrics", qualtrics.read_qualtrics, _QUALTRICS),
    "eyelink": Platform("EyeLink Data Viewer", eyelink.read_eyelink, _EYELINK),
    PLAIN: Platform("a plain table", event_tables.read_plain, ()),
}
OF_LINES = ("pcibex", "ibex", "linger")
"""Their files are no tables."""


def recognised(sources: Any, named: Named, expected: Sequence[str]) -> tuple[str, list[Source]]:
    """The one platform, and its files. A plain table's header holds an `expected` name."""
    found: dict[str, list[Source]] = {}
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        is_folder = isinstance(source, str | os.PathLike) and as_path(source).is_dir()
        inside = decoding.files_in(source, _SUFFIXES) if is_folder else [source]
        opened = [_opened(file, named, [*expected, *_IN_HEADERS]) for file in inside]
        others = [name_of(file) for name, file in opened if name == PLAIN]
        if 0 < len(others) < len(opened):
            warn(f"Passed over {listing(others, 5)}, which no known platform wrote.")
            opened = [entry for entry in opened if entry[0] != PLAIN]
        for name, file in opened:
            found.setdefault(named.format or name, []).append(file)
    if not found:
        raise SyntaxLensError("No file was given. Name at least one.")
    if len(found) > 1:
        both = (f"{name_of(files[0])} is {_made_by(name)}" for name, files in found.items())
        raise SyntaxLensError(f"{', but '.join(both)}. Read one kind of file at a time.")
    platform, files = found.popitem()
    if platform in OF_LINES and not all(isinstance(file, Path) for file in files):
        raise SyntaxLensError(
            f"{name_of(files[0])} is not the text file that {PLATFORMS[platform].title} wrote. "
            "Give that, or pass --format table."
        )
    return platform, list(dict.fromkeys(files))


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, Path) else source.source


def _made_by(platform: str) -> str:
    return ("" if platform == PLAIN else "from ") + PLATFORMS[platform].title


def _opened(source: Any, named: Named, expected: list[str]) -> tuple[str, Source]:
    """A text file shows its platform in its first lines. Anything else has to be read."""
    file = source if isinstance(source, pd.DataFrame) else decoding.existing_file(source)
    if isinstance(file, Path) and table_reader.is_text(file):
        start = log.start_of(file, named)
    else:
        file = log.table_of(file, named, *expected)
        start = "\n".join(map(",".join, [file.header, *file.frame[:2].to_numpy()]))
    matching = (
        name
        for name, platform in PLATFORMS.items()
        if all(re.search(sign, start) for sign in platform.signs)
    )
    return next(matching), file
