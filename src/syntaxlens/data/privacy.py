"""People share results, so an id that could lead to a participant is replaced by a code.

The manual gives the same code in R, for the owner of the raw file. It must never change.
"""

import re
from collections.abc import Collection
from hashlib import sha256

_PLATFORM_ID = re.compile(
    r"""(?x) (?<![A-Za-z0-9]) (?:
        [\w.+-]{1,64} @ [\w-]+ (?:\.[\w-]+)+  # e-mail
      | (?<!\.) \d{1,3} (?:\.\d{1,3}){3} (?!\.\d)  # IPv4
      | (?i: [0-9a-f]{1,4} (?: (?::[0-9a-f]{1,4}){7} | (?::[0-9a-f]{1,4}){1,6} :: [0-9a-f:]* ))
      | fe80::[0-9a-f:]+  # that and this: IPv6
      | (?i: (?=\d*[a-f]) [0-9a-f]{20,} )  # Prolific, and hashes
      | (?i: [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12} )  # UUID
      | A (?![A-Z]{4,}\d*[A-Z]?(?![A-Z0-9])) [A-Z0-9]{11,20}  # MTurk, but not AGREEMENT001
      | 3 (?=\d*[A-Z]) [A-Z0-9]{29}  # an assignment on MTurk
      | R_ (?=[a-z]*[A-Z]) [A-Za-z0-9]{15}  # Qualtrics
    ) (?![A-Za-z0-9])"""
)
_NAMES_A_MACHINE = re.compile(
    r"(?i)(?<![a-z])ip(?![a-z])|ip.?(addr|hash)|md5|user.?agent|browser|latitude|longitude|e-?mail"
    r"|^(os|platform|mobile|device|webaudio|vsync.rate)$|(screen|window|viewport|monitor).?"
    r"(width|height|size|res)"
)
_ADDRESS_OR_BROWSER = re.compile(r"Mozilla/\d|^\d{1,3}(\.\d{1,3}){3}$|^\S+@\S+\.\w+$")
_LONGEST_PLACEHOLDER = len("NULL")


def code_of(cell: str) -> str:
    return "id-" + sha256(cell.encode()).hexdigest()[:10]


def without_id(cell: str) -> str:
    """Its code if it holds a platform's id, and otherwise the cell itself."""
    return code_of(cell) if _PLATFORM_ID.search(cell) else cell


def codes_for(cells: Collection[str]) -> dict[str, str]:
    """For a column's distinct cells. Where most are ids, the rest are taken for mistyped ones."""
    filled = [cell for cell in cells if len(cell) > _LONGEST_PLACEHOLDER]
    ids = list(filter(_PLATFORM_ID.search, filled))
    return {cell: code_of(cell) for cell in (filled if 2 * len(ids) >= len(filled) else ids)}


def tells_of_a_machine(name: str, cells: Collection[str]) -> bool:
    """Whether a column holds addresses, their hashes or browser details, which no output may."""
    return bool(_NAMES_A_MACHINE.search(name)) or any(map(_ADDRESS_OR_BROWSER.search, cells))
