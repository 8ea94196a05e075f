"""The memory costs of Gibson (2000), on a Universal Dependencies tree."""

from itertools import accumulate

from syntaxlens.data.trees import Token, Tree

_NOUNS = ("NOUN", "PROPN", "NN", "NNS", "NNP", "NNPS")
_FINITE = ("VBD", "VBP", "VBZ")
_OBJECTS = ("obj", "dobj", "iobj")
RELATIVE = "acl:relcl"


def is_referent(token: Token) -> bool:
    """A noun, a proper noun or a finite verb, by universal tags or by Penn's."""
    is_finite = token.tag in ("VERB", "AUX") and "VerbForm=Fin" in token.features
    return (
        token.tag in _NOUNS or token.fine_tag in _FINITE or (is_finite and token.fine_tag != "MD")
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
    costs = [int(is_referent(token)) for token in tree]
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
