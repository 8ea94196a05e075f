"""Dependency trees, and how a text's trees are found among those of a file."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from syntaxlens.core import SyntaxLensError, excerpt, limits, warn
from syntaxlens.data.formats.treebank import ParsedSentence, read_treebank
from syntaxlens.language.normalising import normalise

_NO_LETTERS = re.compile(r"^-[LR][RCS]B-$|[\W_]")
_FEWEST_LETTERS_TO_MISSPELL = 20


class Token(NamedTuple):
    form: str
    tag: str
    fine_tag: str
    features: str
    head: int
    """Its place in the tree, or −1 for the root."""
    relation: str


Tree = tuple[Token, ...]


class Listed(NamedTuple):
    """A tree of a file."""

    tree: Tree
    letters: str
    spellings: list[str]
    """Each token's letters in the text. Words that are written as one leave them to the first."""
    condition: str
    place: str


def letters_of(text: str) -> str:
    """Treebanks write punctuation in ways of their own, so texts match by their letters."""
    return _NO_LETTERS.sub("", normalise(text)).casefold()


def read_trees(path: Path, encoding: str | None) -> list[Listed]:
    if path.stat().st_size > limits.DOCUMENT_BYTES:
        raise SyntaxLensError(
            f"{path} is over the limit of 128 MB for trees. Keep only those of your sentences."
        )
    listed = [
        _listed(sentence, f"{path}, line {sentence.line}")
        for sentence in read_treebank(path, encoding)
    ]
    if not listed:
        raise SyntaxLensError(f"{path} holds no trees. Give a CoNLL-U file.")
    return listed


def _listed(sentence: ParsedSentence, place: str) -> Listed:
    tree = tuple(
        Token(
            word["form"],
            word["upos"],
            word["xpos"],
            "|".join(f"{name}={value}" for name, value in (word["feats"] or {}).items()),
            len(sentence.words) if word["head"] is None else word["head"] - 1,
            word["deprel"].lower(),
        )
        for word in sentence.words
    )
    if [word["id"] for word in sentence.words] != list(range(1, len(tree) + 1)):
        raise SyntaxLensError(
            f"{place}: the words of this tree are not numbered 1, 2, 3. Mend that."
        )
    for start in range(len(tree)):
        at, steps = start, 0
        while 0 <= at < len(tree) and steps <= len(tree):
            at, steps = tree[at].head, steps + 1
        if at != -1:
            raise SyntaxLensError(
                f"{place}: the heads of word {start + 1}, {tree[start].form!r}, never lead to the "
                "root. Give each word another word's number as its head, or 0, with no circle."
            )
    spellings = [
        letters_of(sentence.written.get(word["id"], word["form"])) for word in sentence.words
    ]
    return Listed(
        tree, "".join(spellings), spellings, sentence.comments.get("condition", ""), place
    )


class Treebank:
    """Finds the trees that spell a text, which may have several sentences."""

    def __init__(self, listed: Sequence[Listed]) -> None:
        self.listed = [entry for entry in listed if entry.letters]
        self._by_letters: dict[str, list[int]] = {}
        for at, entry in enumerate(self.listed):
            self._by_letters.setdefault(entry.letters, []).append(at)
        self._lengths = sorted(set(map(len, self._by_letters)), reverse=True)

    def spelling(self, text: str, letters: str) -> list[Listed] | None:
        found: list[int] = []
        start = 0
        while start < len(letters):
            following = found[-1] + 1 if found else len(self.listed)
            if (at := self._starting(letters[start:], following, text)) is None:
                return None
            found.append(at)
            start += len(self.listed[at].letters)
        return [self.listed[at] for at in found]

    def _starting(self, letters: str, following: int, text: str) -> int | None:
        """The file's next tree if that fits, and otherwise the longest that does."""
        for entry in self.listed[following : following + 1]:
            wrong = sum(map(str.__ne__, entry.letters, letters)) + len(
                entry.letters[len(letters) :]
            )
            if wrong == 1 and len(entry.letters) > _FEWEST_LETTERS_TO_MISSPELL:
                warn(f"{entry.place}: this tree differs from its sentence in one letter.")
                return following
            if not wrong:
                return following
        fitting = (self._by_letters.get(letters[:length]) for length in self._lengths)
        alike = next(filter(None, fitting), [])
        # Versions of an item may differ only in a comma.
        marks = [at for at in alike if _commas(self.listed[at].tree) == text.count(",")]
        return next(iter(marks or alike), None)

    def why_not(self, letters: str) -> str:
        """Names the tree that follows a text furthest."""

        def shared(entry: Listed) -> int:
            pairs = enumerate(zip(entry.letters, letters, strict=False))
            return next(
                (at for at, (ours, theirs) in pairs if ours != theirs),
                min(len(letters), len(entry.letters)),
            )

        while (at := self._starting(letters, len(self.listed), "")) is not None:
            letters = letters[len(self.listed[at].letters) :]
        if (nearest := max(self.listed, key=shared, default=None)) is None:
            return ""
        at = bisect_right(list(accumulate(map(len, nearest.spellings))), shared(nearest))
        forms = " ".join(token.form for token in nearest.tree[at:])
        return f" The nearest tree is at {nearest.place}, but goes on with {excerpt(forms, 30)}."


def _commas(tree: Tree) -> int:
    return sum(token.form.count(",") for token in tree)


def owners(spellings: Iterable[str], words: Sequence[str]) -> Iterator[int]:
    """For each token, the word in which it starts. A mark goes with the word before it."""
    ends, at, word = list(accumulate(len(letters_of(word)) for word in words)), 0, 0
    for letters in spellings:
        word = bisect_right(ends, at) if letters else word
        at += len(letters)
        yield word


def as_conllu(tree: Tree, comments: Mapping[str, str]) -> str:
    lines = [f"# {name} = {' '.join(value.split())}" for name, value in comments.items() if value]
    for number, token in enumerate(tree, 1):
        fields = (
            token.form,
            "",
            token.tag,
            token.fine_tag,
            token.features,
            token.head + 1,
            token.relation,
            "",
            "",
        )
        lines.append("\t".join([str(number), *(str(field) or "_" for field in fields)]))
    return "\n".join(lines) + "\n\n"
