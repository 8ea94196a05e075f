"""The trees of a study's sentences: from the user's file, lent by their condition, or parsed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, counted, excerpt, note
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.decoding import existing_file
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.data.trees import Listed, Tree, Treebank, as_conllu, letters_of, owners, read_trees
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.predictors import memory, needing, parsing
from syntaxlens.predictors.options import Trees

FILE = "trees.conllu"
_CLAUSES = ("root", "ccomp", "acl", "advcl", "csubj", "parataxis")
_SHARE_OF_A_FRAME_WORD = 0.4


class Parse(NamedTuple):
    """The trees of one text."""

    trees: list[Tree]
    owners: list[int]
    """For each token of them all, its word."""
    source: str
    """`your file`, `its condition` or `the parser`."""


def skeleton(trees: Sequence[Tree]) -> str:
    """The clauses in order, and for a relative whether its subject comes first. Words play no
    part."""
    parts = []
    for tree in trees:
        for at, token in enumerate(tree):
            if token.relation.partition(":")[0] in _CLAUSES:
                before = (each.relation for each in tree[:at] if each.head == at)
                is_of_an_object = token.relation == memory.RELATIVE and "obj" in before
                parts.append(
                    f"{token.relation} of an object" if is_of_an_object else token.relation
                )
    return ", ".join(parts)


@dataclass
class Forest:
    texts: Sequence[Sentence]
    items: Sequence[str]
    conditions: Sequence[str]
    parses: list[Parse]
    parser: str
    """Its name and version, if it was used."""

    def by_word(self, cost: Callable[[Tree], list[int]], *, is_summed: bool) -> Array:
        """For the words of all the texts: the sum over their tokens, or else the last one's."""
        parts = []
        for text, parse in zip(self.texts, self.parses, strict=True):
            costs, count = np.array(list(chain(*map(cost, parse.trees)))), len(text.words)
            lasts = np.searchsorted(parse.owners, np.arange(count), "right") - 1
            parts.append(
                np.bincount(parse.owners, costs, count) if is_summed else np.append(costs, 0)[lasts]
            )
        return np.concatenate(parts).astype(int)

    @cached_property
    def doubtful(self) -> list[int]:
        """The texts whose tree is the parser's, and is not the usual one of their condition.

        Conditions whose items have no versions in others, such as fillers, have no usual tree.
        """
        versions = Counter(item for item, _ in set(zip(self.items, self.conditions, strict=True)))
        designed = {
            own for item, own in zip(self.items, self.conditions, strict=True) if versions[item] > 1
        }
        judged = designed or set(filter(None, self.conditions))
        shapes = [skeleton(parse.trees) for parse in self.parses]
        found = []
        for condition in judged:
            members = [at for at, own in enumerate(self.conditions) if own == condition]
            settled = {shapes[at] for at in members if self.parses[at].source != "the parser"}
            usual = settled or {Counter(shapes[at] for at in members).most_common(1)[0][0]}
            found += [at for at in members if shapes[at] not in usual]
        return sorted(found)

    @property
    def unsettled(self) -> list[str]:
        return list(dict.fromkeys(self.conditions[at] for at in self.doubtful))

    def in_order(self) -> list[int]:
        """The doubtful texts, then one of each condition, and then the rest."""
        sure = sorted(set(range(len(self.texts))) - set(self.doubtful))
        firsts = {self.conditions[at]: at for at in reversed(sure)}
        return list(dict.fromkeys([*self.doubtful, *sorted(firsts.values()), *sure]))

    def labelled(self) -> Iterator[tuple[dict[str, str], Tree]]:
        for at in self.in_order():
            about = {
                "item": self.items[at],
                "condition": self.conditions[at],
                "from": self.parses[at].source,
            }
            about["doubtful"] = "yes" if at in self.doubtful else ""
            yield from ((about, tree) for tree in self.parses[at].trees)

    def as_file(self) -> str:
        return "".join(as_conllu(tree, about) for about, tree in self.labelled())

    def describe(self) -> dict[str, Any]:
        sources = Counter(parse.source for parse in self.parses)
        return {"parser": self.parser, "sources": dict(sources), "doubtful": len(self.doubtful)}


def forest_for(
    texts: Sequence[Sentence],
    items: Sequence[str],
    conditions: Sequence[str],
    named: Trees,
    place: Callable[[int], str],
) -> Forest:
    if named.trees is None and named.parser is None:
        raise SyntaxLensError(
            "Memory costs need dependency trees. Give a CoNLL-U file with --trees, or a model of "
            "spaCy with --parser, such as en_core_web_sm."
        )
    listed = (
        read_trees(existing_file(named.trees), getattr(named, "encoding", None))
        if named.trees
        else []
    )
    bank, parses = Treebank(listed), dict[int, Parse]()
    lenders: dict[str, list[Tree]] = {}
    for entry in listed:
        lenders.setdefault(entry.condition, []).append(entry.tree)
    for at, text in enumerate(texts):
        if found := bank.spelling(text.text, letters_of(text.text)):
            parses[at] = _from_file(found, text)
            lenders.setdefault(conditions[at], []).extend(entry.tree for entry in found)
    _lend(texts, conditions, lenders, parses)
    lacking, name = [at for at in range(len(texts)) if at not in parses], ""
    if lacking and named.parser is None:
        first = texts[lacking[0]].text
        raise SyntaxLensError(
            f"{place(lacking[0])}: {named.trees} has no tree that matches {excerpt(first)}."
            f"{bank.why_not(letters_of(first))} That goes for {counted(len(lacking), 'text')}. "
            "Mend "
            "or add their trees, or have them parsed with --parser."
        )
    if lacking:
        parser = parsing.load_parser(str(named.parser))
        name, parts = (
            f"{named.parser} {parser.meta['version']}",
            [texts[at].split() for at in lacking],
        )
        trees = iter(
            list(parsing.parsed(parser, [part.normalised().text for part in chain(*parts)]))
        )
        for at, own in zip(lacking, parts, strict=True):
            parses[at] = _with_words([next(trees) for _ in own], texts[at], "the parser")
    return Forest(texts, items, conditions, [parses[at] for at in range(len(texts))], name)


def _from_file(found: list[Listed], text: Sentence) -> Parse:
    spellings = chain(*(entry.spellings for entry in found))
    return Parse([entry.tree for entry in found], list(owners(spellings, text.words)), "your file")


def _with_words(trees: list[Tree], text: Sentence, source: str) -> Parse:
    spellings = (letters_of(token.form) for token in chain(*trees))
    return Parse(trees, list(owners(spellings, text.words)), source)


def _lend(
    texts: Sequence[Sentence],
    conditions: Sequence[str],
    lenders: dict[str, list[Tree]],
    parses: dict[int, Parse],
) -> None:
    """A condition's tree serves its sentences of the same shape.

    Those have as many tokens, with marks and the design's recurring words in the same places.
    """
    split, count = Tokenizer(lowercase=False), 0
    for condition in filter(None, lenders):
        members = {
            at: split(texts[at].text) for at, own in enumerate(conditions) if own == condition
        }
        uses = Counter(form for forms in members.values() for form in set(map(str.casefold, forms)))
        least = max(_SHARE_OF_A_FRAME_WORD * len(members), 3)
        frame = {form for form, number in uses.items() if number >= least}

        def shape(forms: Sequence[str], frame: set[str] = frame) -> tuple[str, ...]:
            folded = map(str.casefold, forms)
            return tuple(form if form in frame or not letters_of(form) else "" for form in folded)

        models = {
            shape([token.form for token in tree]): tree for tree in reversed(lenders[condition])
        }
        for at, forms in members.items():
            if at not in parses and (model := models.get(shape(forms))):
                tree = tuple(
                    token._replace(form=form) for token, form in zip(model, forms, strict=True)
                )
                parses[at], count = _with_words([tree], texts[at], "its condition"), count + 1
    if count:
        note(
            f"{counted(count, 'sentence')} took the tree of another of the same condition and "
            "shape."
        )


def forest_of_stimuli(stimuli: Stimuli, predictors: Sequence[str], named: Trees) -> Forest | None:
    """None if no predictor needs trees."""
    if not needs_trees(predictors, named):
        return None
    items = [entry.group or str(at + 1) for at, entry in enumerate(stimuli.entries)]
    return forest_for(stimuli.sentences, items, stimuli.labels, named, stimuli.place)


def needs_trees(predictors: Sequence[str], named: Trees) -> bool:
    if (named.trees or named.parser) and not needing(predictors, "trees"):
        raise SyntaxLensError(
            "Trees are for the memory costs. Add --predictors integration,storage."
        )
    return bool(needing(predictors, "trees"))
