"""What is found in stimuli, but was never shown to a reader as language."""

import re
from typing import NamedTuple

_KINDS = {
    "JSON": r'\{\s*"\w+"\s*:',
    "markup": r"</?[A-Za-z][^<>]{0,200}>|&(?:[A-Za-z]{2,8}|#\d+|#x[0-9A-Fa-f]+);|\[/\w+\]|\*\*",
    "an escape": r"%[0-9A-F]{2}|%[2-7][a-f]|_x[0-9A-F]{4}_",
    "a backslash": r"\\",
    "misread bytes": r"\ufffd|Ã[\xa0-\xbf]|â€",
    "a presentation marker": r"[_*|^~{}¶¦•]|(?<!\S)[/#@+]+(?!\S)|^\? |#(?=[^\W\d])|(?<=\w)#|//",
}
_ANY = re.compile("|".join(f"({pattern})" for pattern in _KINDS.values()))


class Marker(NamedTuple):
    kind: str
    found: str
    at: int


def find_marker(text: str) -> Marker | None:
    match = _ANY.search(text)
    return (
        Marker(list(_KINDS)[(match.lastindex or 1) - 1], match[0], match.start()) if match else None
    )
