"""The roles that columns play, the usual names of each, and how a role's column is found."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from syntaxlens.core import Names, SyntaxLensError, as_list, listing, note
from syntaxlens.data.privacy import codes_for
from syntaxlens.data.table import Table, identifier, name_key

_ITEMS = (
    *("item", "item id", "item no", "item nr", "item num", "item number", "item#", "items"),
    *("item name", "item label", "item code", "item set"),
)
_PASSAGES = ("story", "text id", "story id", "text", "passage", "document")
# The more specific names come first. Experiment software calls its clock "time".
USUAL_NAMES = {
    "text": ("sentence", "sentences", "text", "stimulus", "stimuli", "stim", "utterance"),
    "word": ("word", "token", "words"),
    "position": (
        *("word position", "word index", "word number", "word pos", "word num", "word no"),
        *("word nr", "word in item", "wnum", "position", "zone", "pos"),
    ),
    "item": (*_ITEMS, *_PASSAGES, "pair", "pair id", "group"),
    "participant": (
        *("participant", "participant id", "subject", "subject id", "subj", "subj id"),
        *("worker id", "prolific id", "prolific pid", "participant private id", "worker", "ppt"),
        *("participant no", "participant number", "subject no", "subject nr", "subject number"),
        *("reader", "reader id", "rater", "rater id", "respondent", "recording session label"),
    ),
    "condition": ("condition", "conditions", "cond", "label", "construction", "structure", "class"),
    "time": (
        *("reading time", "rt", "mean rt", "meanItemRT", "response time", "reaction time"),
        *("time", "ms"),
    ),
    "rating": (
        *("rating", "acceptability", "judgment", "judgement", "preference", "choice"),
        "response",
    ),
    "response": ("response", "rating", "answer", "completion", "judgment", "judgement", "choice"),
    "prime": ("prime", "prime sentence", "prime text"),
    "prime structure": ("prime structure", "prime type", "prime condition", "condition"),
    "choice": ("choice", "response structure", "response type", "structure", "code"),
    "overlap": ("overlap", "verb overlap", "same verb", "boost"),
    "question": ("question", "comprehension question"),
    "answer": ("answer", "correct answer", "right answer", "expected answer"),
    "correct": ("correct", "is correct", "accuracy", "acc"),
    "region": ("region",),
    "count": ("count", "freq count", "WFfreqcount", "frequency", "freq", "zipf"),
    "paradigm": ("UID",),
    "pair": ("pairID",),
}
GOOD_AND_BAD = (
    *(("sentence_good", "sentence_bad"), ("good_sentence", "bad_sentence"), ("good", "bad")),
    *(("grammatical", "ungrammatical"), ("acceptable", "unacceptable"), ("sen", "wrong_sen")),
    *(("sentence_grammatical", "sentence_ungrammatical"), ("source_sentence", "target_sentence")),
)
PLAIN_PRIMES = ("prime_a", "prime_b", "target_a", "target_b")
PRIMES_AND_TARGETS = {
    PLAIN_PRIMES: ("a", "b"),
    ("ppo", "pdo", "tpo", "tdo"): ("PO", "DO"),
    ("pa", "pp", "ta", "tp"): ("active", "passive"),
}
"""The four columns' names, and those of the two structures."""
_OPTIONS = {"item": "--group", "condition": "--label"}
_PRIME_OR_TARGET = re.compile(r"(?i)(prime|target)[\s_.-]*(\S.*)|(.*?\S)[\s_.-]*(prime|target)")
_NAMES_PEOPLE = re.compile(
    r"(?i)subj|particip|worker|survey|respond|speaker|reader|prolific|user|^(ppt?|pid|sid|ss?|id)$"
)
_NUMBERED_PERSON = re.compile(r"(?i)([a-z_ -]{1,12})\d+")


def with_roles(
    table: Table,
    named: Mapping[str, Names],
    *,
    required: Collection[str] = (),
    guessed: Collection[str] = (),
    options: Mapping[str, str] | None = None,
) -> Table:
    """Give each role in turn the columns that the user `named` for it.

    With none named, a role that is `required` or `guessed` gets the column that `find_role` finds.
    Errors advise the role's usual option, unless `options` gives another.
    """
    for role, names in named.items():
        option = (options or {}).get(role) or _OPTIONS.get(role, f"--{role}")
        columns = [table.column(option, name) for name in as_list(names)]
        if not columns and (role in required or role in guessed):
            found = find_role(table, role)
            if found is None and role in required:
                raise table.lacks(USUAL_NAMES[role][0], option)
            columns = [] if found is None else [found]
        table = table.with_role(role, columns)
        for column in columns if role in ("participant", "item", "condition") else ():
            if codes_for(table.cells(column).cat.categories.tolist()):
                note(f"{table.name(column)!r} holds ids that results give as codes (id-…).")
    return table


def find_role(table: Table, role: str, *, has_option: bool = True) -> int | None:
    """The role's column if it has one, or else the one with the most specific of its names.

    The column of sentences or of words is never taken for anything else.
    """
    if role in table.roles:
        return table.roles[role][0]
    for name in USUAL_NAMES[role]:
        if role == "item" and not _may_name_items(table, name, has_option):
            continue
        column = table.find(name)
        if column is None or column in table.columns("text", "word"):
            continue
        # "pos" is as often a part of speech.
        if name != "pos" or identifier(table.cells(column).iloc[0]).isdecimal():
            return column
    return None


def _may_name_items(table: Table, name: str, has_option: bool) -> bool:
    if name in _PASSAGES:  # the item of a row that holds a word, but not of a sentence
        return "word" in table.roles or _has_any(table.header, USUAL_NAMES["word"])
    # A "group" is often a counterbalancing list, so the user has to be able to overrule it.
    return has_option or name != "group"


def _has_any(header: Iterable[str], names: Iterable[str]) -> bool:
    return not set(map(name_key, header)).isdisjoint(map(name_key, names))


def usual_names(*roles: str) -> list[str]:
    return list(chain.from_iterable(USUAL_NAMES[role] for role in roles))


def described(table: Table) -> str:
    """Which column plays which role, for a note."""
    plurals = {"condition": "labels", "item": "groups"}
    return "; ".join(
        f"{plurals.get(role, role)} from {listing(map(table.name, columns))}"
        for role, columns in table.roles.items()
    )


def may_hold_people(name: str, cells: Iterable[str]) -> bool:
    """Looser than the participant's usual names, so it needs other evidence beside it."""
    stems = {
        numbered and numbered[1].lower() for numbered in map(_NUMBERED_PERSON.fullmatch, cells)
    }
    return bool(_NAMES_PEOPLE.search(name)) or (len(stems) == 1 and None not in stems)


def good_and_bad(header: Collection[str]) -> tuple[str, str] | None:
    """The first usual pair of names for acceptable and unacceptable sentences that is there."""
    keys = set(map(name_key, header))
    return next((pair for pair in GOOD_AND_BAD if keys.issuperset(map(name_key, pair))), None)


def primes_and_targets(table: Table) -> tuple[list[int], tuple[str, str], bool]:
    """The four columns, the structures' names, and whether the names are Prime-LM's."""
    for names, structures in PRIMES_AND_TARGETS.items():
        columns = [column for column in map(table.find, names) if column is not None]
        if len(columns) == len(names):
            return columns, structures, names != PLAIN_PRIMES
    found: dict[str, dict[str, tuple[int, str]]] = {"prime": {}, "target": {}}
    for column, name in enumerate(table.header):
        if match := _PRIME_OR_TARGET.fullmatch(name):
            role = (match[1] or match[4]).lower()
            structure = match[2] or match[3]
            found[role].setdefault(name_key(structure), (column, structure))
    primes = found["prime"]
    shared = [key for key in primes if key in found["target"]]
    if len(shared) != 2:  # columns such as prime_verb and target_verb hold no sentences
        shared = [key for key in shared if table.cells(primes[key][0]).str.contains(" ").any()]
    if len(shared) != 2:
        raise SyntaxLensError(
            f"{table.source} has the columns {listing(table.header)}. Name four of them "
            f"{', '.join(PLAIN_PRIMES)}, with your own two structures for a and b if you like, or "
            "as in Prime-LM (ppo, pdo, tpo, tdo; pa, pp, ta, tp). For people's own responses, use "
            "`production`."
        )
    first, second = (primes[key][1] for key in shared)
    return [found[role][key][0] for role in found for key in shared], (first, second), False
