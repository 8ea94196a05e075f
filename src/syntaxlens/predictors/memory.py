"""The memory costs of Gibson (2000), on a Universal Dependencies tree."""

from collections.abc import Sequence
from itertools import accumulate

from syntaxlens.core import SyntaxLensError
from syntaxlens.data.trees import Token, Tree

_NOUNS = ("NOUN", "PROPN", "NN", "NNS", "NNP", "NNPS")
_FINITE = ("VBD", "VBP", "VBZ")
_OBJECTS = ("obj", "dobj", "iobj")
RELATIVE = "acl:relcl"


def _is_noun(token: Token) -> bool:
    return (token.fine_tag if token.tag == "_" else token.tag) in _NOUNS


def _is_finite(token: Token) -> bool:
    """By Penn's tags, or by universal features. Some treebanks give a finite verb only a mood."""
    has_form = "VerbForm=" in token.features
    is_marked = ("VerbForm=Fin" if has_form else "Mood=") in token.features
    return token.fine_tag in _FINITE or (
        token.tag in ("VERB", "AUX") and is_marked and token.fine_tag != "MD"
    )


def require_tags(tokens: Sequence[Token]) -> None:
    if not any(map(_is_finite, tokens)):
        raise SyntaxLensError(
            "Integration cost counts nouns and finite verbs, and no word of the trees is marked as "
            "a finite verb. Give Penn tags, or universal tags with the feature VerbForm=Fin."
        )


def _is_fronted_object(token: Token, head: Token) -> bool:
    is_wh = (
        token.fine_tag.startswith("W")
        or "PronType=Rel" in token.features
        or "PronType=Int" in token.features
    )
    return token.relation in _OBJECTS and (
        is_wh or (token.tag == "PRON" and head.relation == RELATIVE)
    )


def integration(tree: Tree) -> list[int]:
    """For each token: 1 if it is a referent, and the referents inside its arcs to earlier ones."""
    costs = [int(_is_noun(token) or _is_finite(token)) for token in tree]
    before, referents = [0, *accumulate(costs)], costs.copy()
    for at, token in enumerate(tree):
        if token.head < 0 or token.relation in ("punct", RELATIVE):
            continue
        first, last = sorted((at, token.head))
        costs[last] += before[last] - before[first + 1]
        if at < token.head and _is_fronted_object(token, tree[token.head]):
            costs[last] += referents[last]  # its gap follows the verb
    return costs


def storage(tree: Tree) -> list[int]:
    """After each token, how many later ones are heads of words that have been read."""
    awaited: set[int] = set()
    counts = []
    for at, token in enumerate(tree):
        awaited.discard(at)
        if token.head > at and token.relation != "punct":
            awaited.add(token.head)
        counts.append(len(awaited))
    return counts
