"""Datives and passives from templates, as stimuli for the tests."""

import random
from collections.abc import Iterator

import pandas as pd

_PEOPLE = [
    *("architect", "baker", "captain", "dentist", "editor", "farmer"),
    *("gardener", "historian", "inspector", "judge", "librarian", "musician"),
    *("nurse", "painter", "reporter", "sailor", "tailor", "waiter"),
]
_TRAITS = ["", "", "", "young ", "tired ", "cheerful ", "retired ", "rather nervous "]
_THINGS = [
    *("map", "parcel", "ticket", "lantern", "basket", "sketch"),
    *("key", "blanket", "recipe", "ladder", "notebook"),
]
_QUALITIES = ["", "", "small ", "heavy ", "faded ", "very old "]
_GIVING = [
    *("gave", "sent", "handed", "offered", "lent", "showed"),
    *("sold", "mailed", "brought", "passed", "promised", "tossed"),
]
# Past tense and past participle; the regular ones leave only the auxiliary and "by" as cues.
_ACTING = [
    ("praised", "praised"),
    ("followed", "followed"),
    ("saw", "seen"),
    ("chose", "chosen"),
    ("warned", "warned"),
    ("forgave", "forgiven"),
    ("hired", "hired"),
    ("drew", "drawn"),
    ("thanked", "thanked"),
    ("forgot", "forgotten"),
    ("rescued", "rescued"),
    ("woke", "woken"),
]
_OPENINGS = ["", "", "", "yesterday ", "after lunch ", "to be honest, ", "when it was late, "]
# Half of the endings hold "to" or "by", so that neither word gives a condition away.
_ENDINGS = [
    "",
    "",
    " last week",
    " to save time",
    " next to the station",
    " on the way to work",
    " by mistake",
    " by the river",
]
_ITEMS = 60


def _sentence(*parts: str) -> str:
    text = "".join(parts)
    return f"{text[0].upper()}{text[1:]}."


def _rows(chance: random.Random) -> Iterator[tuple[str, str, str, str]]:
    def pick(options: list[str]) -> str:
        return options[int(chance.random() * len(options))]  # random() is stable across Pythons

    for item in range(_ITEMS):
        first = pick(_PEOPLE)
        second = pick([person for person in _PEOPLE if person != first])
        agent, other = f"the {pick(_TRAITS)}{first}", f"the {pick(_TRAITS)}{second}"
        thing, gave = f"the {pick(_QUALITIES)}{pick(_THINGS)}", _GIVING[item % len(_GIVING)]
        past, participle = _ACTING[item % len(_ACTING)]
        was = pick(["was", "was", "had been", "got"])
        cores = {
            ("dative", "PO"): f"{agent} {gave} {thing} to {other}",
            ("dative", "DO"): f"{agent} {gave} {other} {thing}",
            (
                "voice",
                "active",
            ): f"{agent} {'had ' + participle if was == 'had been' else past} {other}",
            ("voice", "passive"): f"{other} {was} {participle} by {agent}",
        }
        for (kind, condition), core in cores.items():
            yield (
                _sentence(pick(_OPENINGS), core, pick(_ENDINGS)),
                condition,
                f"{kind}-{item + 1}",
                "generated",
            )


def datives_and_passives() -> pd.DataFrame:
    """240 sentences: 60 dative items (PO, DO) and 60 voice items (active, passive)."""
    return pd.DataFrame(
        _rows(random.Random(1)), columns=["sentence", "condition", "item", "source"]
    )
