"""Whether a space is written between two regions of a sentence."""

import re

# A full stop or comma that opens a number (".5") or an ellipsis is not closing punctuation.
_CLOSING = re.compile(r"[;:!?)\]}”»、。，！？]|[.,](?![\d.])")


def takes_space(region: str) -> bool:
    return not _CLOSING.match(region)
