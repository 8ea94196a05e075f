"""The frames of Table 2's sentences, filled with other words. A model wrote the word lists."""

from collections.abc import Container, Iterator
from string import Formatter
from typing import NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError

_WORDS = {
    "noun": """doctor nurse soldier captain lawyer judge servant priest sailor farmer merchant
        officer stranger widow girl boy king queen clerk maid squire poet painter teacher student
        friend neighbour husband wife father mother brother sister uncle aunt cousin colonel
        lady""",
    "past": """attacked helped followed watched thanked praised blamed visited called warned admired
        trusted loved hated feared pushed kissed stopped saved accused deceived served noticed
        questioned joined offended invited rescued disturbed greeted""",
    "present": """likes loves knows sees wants hates needs hears follows calls understands believes
        meets keeps finds remembers""",
    "handled": """admitted lost found opened forgot remembered mentioned noticed kept described
        discovered brought read showed wanted took""",
    "thing": """error letter money book paper box picture key note story secret answer truth plan
        message ring""",
    "goes": """speaks laughs comes goes returns dies sleeps waits stays falls writes calls smiles
        leaves stands sits""",
    "going": """crying sleeping waiting reading singing working talking walking writing playing
        speaking laughing smiling listening watching running""",
    "go": """help rest stay wait sleep return leave come work speak listen follow laugh smile
        answer write""",
}
_SINGLE = (
    "If the {noun} {goes} when the {noun2} is {going}, the {noun3} will {go}, so the {noun4} can "
    "{go2}."
)
_DOUBLE = (
    "If when the {noun2} is {going}, the {noun} {goes}, the {noun3} will {go}, so the {noun4} "
    "can {go2}."
)
_TRIPLE = (
    "Because if when the {noun2} is {going}, the {noun} {goes}, the {noun3} will {go}, the "
    "{noun4} can {go2}."
)


class Frame(NamedTuple):
    easier: str
    harder: str
    verb: str
    """The slot of the verb that the two versions move."""


FRAMES = (
    Frame(
        "The {noun} who {past} the {noun2} {handled} the {thing}.",
        "The {noun} who the {noun2} {past} {handled} the {thing}.",
        "past",
    ),
    Frame(
        "Who did the {noun2} say the {noun} {present}?",
        "Who did the {noun2} say {present} the {noun}?",
        "present",
    ),
    Frame(
        "The {noun} who the {noun2} {past2} had {past} the {noun3} who {handled} the {thing}.",
        "The {noun3} who the {noun} who the {noun2} {past2} had {past} {handled} the {thing}.",
        "past",
    ),
    Frame(_SINGLE, _DOUBLE, "goes"),
    Frame(_DOUBLE, _TRIPLE, "goes"),
)
"""In the order of `published.ORDERINGS`."""


class Item(NamedTuple):
    easier: str
    harder: str
    noun: str
    verb: str


def lexicalised(frame: Frame, vocabulary: Container[str], count: int, seed: int) -> Iterator[Item]:
    """No word fills two slots of its kind."""
    generator = np.random.default_rng(seed)
    slots = sorted({slot for _, slot, *_ in Formatter().parse(frame.easier) if slot})
    known = {kind: [w for w in words.split() if w in vocabulary] for kind, words in _WORDS.items()}
    kinds = [slot.rstrip("234") for slot in slots]
    if any(len(known[kind]) < max(kinds.count(kind), 2) for kind in kinds):
        raise SyntaxLensError(
            "The corpus lacks too many common English words to fill Table 2's frames. Fetch it "
            "again with `syntaxlens data get novels`."
        )
    for _ in range(count):
        decks = {kind: iter(generator.permutation(words)) for kind, words in known.items()}
        words = {slot: str(next(decks[kind])) for slot, kind in zip(slots, kinds, strict=True)}
        easier, harder = (text.format_map(words) for text in frame[:2])
        yield Item(easier, harder, words["noun"], words[frame.verb])
