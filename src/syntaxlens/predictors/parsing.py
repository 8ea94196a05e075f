"""Trees from spaCy, with its English labels and heads turned into those of Universal
Dependencies."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from syntaxlens.core import SyntaxLensError, listing
from syntaxlens.core.progress import quietly, tracked
from syntaxlens.data.trees import Token, Tree
from syntaxlens.predictors.languages import language_of

_RENAMED = {
    **{"dobj": "obj", "dative": "iobj", "nsubjpass": "nsubj:pass", "csubjpass": "csubj:pass"},
    **{"auxpass": "aux:pass", "relcl": "acl:relcl", "poss": "nmod:poss", "neg": "advmod"},
    **{"prt": "compound:prt", "npadvmod": "obl:npmod", "predet": "det:predet", "intj": "discourse"},
    **{"oprd": "xcomp", "acomp": "xcomp", "attr": "xcomp", "preconj": "cc:preconj"},
    **{"quantmod": "advmod", "prep": "obl", "agent": "obl:agent", "pobj": "obj", "meta": "dep"},
    "pcomp": "ccomp",
}
_NOMINAL = ("NOUN", "PROPN", "PRON", "NUM")


def installed_parser(sentences: Sequence[str]) -> str | None:
    """One for the language of these sentences, if that can be told and there is one."""
    with suppress(ImportError, SyntaxLensError), quietly():
        language = language_of([sentence.split() for sentence in sentences])
        return next((name for name in _installed() if name.startswith(f"{language}_")), None)
    return None


@cache
def _installed() -> list[str]:
    import spacy

    return spacy.util.get_installed_models()


@cache
def load_parser(name: str) -> Any:
    """Only one that is installed as a package, so that a study file cannot bring its own."""
    try:
        import spacy
    except ImportError:
        raise SyntaxLensError(
            '--parser needs spaCy. Install it with pip install ".[parser]", and then a model, as '
            "with python -m spacy download en_core_web_sm. Or give your own trees with --trees."
        ) from None
    if name not in (installed := _installed()):
        raise SyntaxLensError(
            f"spaCy has no model {name!r} here; it has {listing(installed) or 'none'}. Install "
            f"it with python -m spacy download, and its name."
        )
    parser = spacy.load(name, exclude=["ner"])
    labels = parser.pipe_labels.get("parser", ())
    if "nsubj" not in labels:
        raise SyntaxLensError(
            f"{name} does not give Universal Dependencies. Use another parser, and give its trees "
            "with --trees."
        )
    return parser


def parsed(parser: Any, sentences: Sequence[str]) -> Iterator[Tree]:
    """Each is parsed as one sentence, wherever the parser would end it."""

    def whole(text: str) -> Any:
        document = parser.make_doc(text)
        for token in document:
            token.is_sent_start = token.i == 0
        return document

    for document in parser.pipe(map(whole, tracked(sentences, "Parsing", "sentences"))):
        heads = [-1 if token.head == token else token.head.i for token in document]
        relations = [token.dep_.lower() for token in document]
        if parser.lang == "en":
            _to_universal(document, heads, relations)
        yield tuple(
            Token(token.text, token.pos_, token.tag_, str(token.morph), head, relation)
            for token, head, relation in zip(document, heads, relations, strict=True)
        )


def _to_universal(tokens: Any, heads: list[int], relations: list[str]) -> None:
    """Content words become the heads of their prepositions and copulas. It works in place."""

    def dependents(head: int, *wanted: str) -> list[int]:
        return [
            at
            for at, own in enumerate(heads)
            if own == head and (not wanted or relations[at] in wanted)
        ]

    def promote(new: int, old: int, relation: str, demoted: str) -> None:
        for at in dependents(old):
            heads[at] = new
        heads[new], relations[new] = heads[old], relation
        heads[old], relations[old] = new, demoted

    for at in range(len(heads)):
        is_nominal = heads[at] >= 0 and tokens[heads[at]].pos_ in _NOMINAL
        if objects := dependents(at, "pobj"):
            relation = relations[at]
            if relation in ("prep", "dative"):
                relation = "nmod" if is_nominal else "obl"
            promote(objects[0], at, relation, "case")
        elif clauses := dependents(at, "pcomp"):
            promote(clauses[0], at, "acl" if is_nominal else "advcl", "mark")
    for at in range(len(heads)):
        predicates = dependents(at, "acomp", "attr")
        if tokens[at].lemma_ == "be" and predicates and not dependents(at, "expl"):
            promote(predicates[-1], at, relations[at], "cop")
    for at, relation in enumerate(relations):
        if relation == "cc" and (
            later := [each for each in dependents(heads[at], "conj") if each > at]
        ):
            heads[at] = later[0]
        elif relation == "aux" and tokens[at].tag_ == "TO":
            relations[at] = "mark"
    for at, relation in enumerate(relations):
        if relation == "conj" and relations[heads[at]] == "conj":
            heads[at] = heads[heads[at]]
    relations[:] = [_RENAMED.get(relation, relation) for relation in relations]
