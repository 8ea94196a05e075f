"""CoNLL-U treebanks, and labels for voice and the dative alternation by rule from their trees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from conllu import parser
from conllu.exceptions import ParseException

from syntaxlens.core import SyntaxLensError, excerpt, limits
from syntaxlens.data.formats.decoding import text_lines
from syntaxlens.language.normalising import tidy

# The same few values fill these fields throughout a treebank.
_parsed_id, _parsed_head, _parsed_features = map(
    lru_cache(4096), (parser.parse_id_value, parser.parse_int_value, parser.parse_dict_value)
)
Word = Mapping[str, Any]
"""A line's fields, by their CoNLL-U names in lower case."""


@dataclass(frozen=True)
class ParsedSentence:
    text: str
    words: list[Word]
    """Syntactic words: no multiword ranges and no empty nodes."""
    document: str | None
    line: int = 0
    comments: Mapping[str, str] = field(default_factory=dict)
    written: Mapping[int, str] = field(default_factory=dict)
    """For the words of a multiword token: the first has its form, and the others nothing."""

    def dependents(self, head: Word) -> list[Word]:
        return [word for word in self.words if word["head"] == head["id"]]


def read_treebank(path: Path, encoding: str | None = None) -> Iterator[ParsedSentence]:
    # `parse_incr` gives no line numbers, and merges sentences that no empty line separates.
    document, comments, first = None, dict[str, str](), 0
    tokens: list[Word] = []
    words: list[Word] = []
    for number, line in enumerate(chain(map(str.strip, text_lines(path, encoding)), [""]), 1):
        token = _token(line, path, number) if line and line[0] != "#" else None
        if words and (token is None or _opens_a_sentence(token)):
            text = tidy(comments.get("text") or _surface(tokens))
            yield ParsedSentence(text, words, document, first, comments, _multiwords(tokens))
            tokens, words, comments = [], [], {}
        if token:
            first = first if tokens else number
            tokens.append(token)
            if isinstance(token["id"], int):
                words.append(token)
        elif line:
            comment = dict(parser.parse_comment_line(line))
            comments |= {name: value or "" for name, value in comment.items()}
            if comment.keys() & {"newdoc", "newdoc id"}:
                document = comment.get("newdoc id") or f"{path.name}:{number}"
        if len(tokens) > limits.CHARACTERS_IN_A_TEXT:
            raise SyntaxLensError(
                f"{path}, line {number}: this sentence never ends. Put an empty line after each."
            )


def _token(line: str, path: Path, number: int) -> Word:
    try:
        token: dict[str, Any] = dict(zip(parser.DEFAULT_FIELDS, line.split("\t"), strict=True))
        token["id"], token["head"] = _parsed_id(token["id"]), _parsed_head(token["head"])
        token["feats"] = _parsed_features(token["feats"])
    except (ParseException, ValueError):
        token = {"id": None}
    if token["id"] is None:
        raise SyntaxLensError(
            f"{path}, line {number}: {excerpt(line)} is not a CoNLL-U word line. It needs ten "
            "columns separated by tabs, with numbers for ID and HEAD."
        )
    return token


def _opens_a_sentence(token: Word) -> bool:
    return token["id"] == 1 or (isinstance(token["id"], tuple) and token["id"][:2] == (1, "-"))


def _multiwords(tokens: list[Word]) -> dict[int, str]:
    ranges = (token for token in tokens if isinstance(token["id"], tuple) and token["id"][1] == "-")
    return {
        number: token["form"] if number == token["id"][0] else ""
        for token in ranges
        for number in range(token["id"][0], min(token["id"][2], len(tokens)) + 1)
    }


def _surface(tokens: list[Word]) -> str:
    """A multiword token stands for its words, and an empty node for nothing."""
    text = ""
    covered = 0
    for token in tokens:
        if isinstance(token["id"], tuple) and token["id"][1] == "-":
            covered = token["id"][2]
        elif isinstance(token["id"], tuple) or token["id"] <= covered:
            continue
        text += token["form"] + ("" if "SpaceAfter=No" in token["misc"].split("|") else " ")
    return text


def _relations(sentence: ParsedSentence, head: Word) -> set[str]:
    return {word["deprel"] for word in sentence.dependents(head)}


def voice(sentences: Sequence[ParsedSentence]) -> Iterator[str | None]:
    """Among sentences whose only verb is the root. Passives show by relation or feature."""
    for sentence in sentences:
        verbs = [word for word in sentence.words if word["upos"] == "VERB"]
        if len(verbs) != 1 or verbs[0]["head"] != 0:
            yield None
            continue
        relations = _relations(sentence, verbs[0])
        feature = (verbs[0]["feats"] or {}).get("Voice") or ""  # may be CauPass or Cau,Pass
        if "Pass" in feature or any(relation.endswith(":pass") for relation in relations):
            yield "passive"
        else:
            yield "active" if "nsubj" in relations else None


def dative(sentences: Sequence[ParsedSentence]) -> Iterator[str | None]:
    """Among English verbs that take two objects somewhere in these sentences."""
    frames = [list(_frames(sentence)) for sentence in sentences]
    alternating = {lemma for lemma, frame in chain(*frames) if frame == "DO"}
    for sentence_frames in frames:
        found = {frame for lemma, frame in sentence_frames if lemma in alternating}
        first = next((name for name in ("DO", "PO", "other") if name in found), None)
        yield None if {"DO", "PO"} <= found else first


def _frames(sentence: ParsedSentence) -> Iterator[tuple[str, str]]:
    """Each verb that has an object: its lemma, and whether it is `DO`, `PO` or `other`."""
    for verb in sentence.words:
        if verb["upos"] == "VERB" and "obj" in (relations := _relations(sentence, verb)):
            obliques = [word for word in sentence.dependents(verb) if word["deprel"] == "obl"]
            marks = chain.from_iterable(map(sentence.dependents, obliques))
            has_to = any(
                mark["deprel"] == "case" and mark["form"].lower() == "to" for mark in marks
            )
            yield verb["lemma"], "DO" if "iobj" in relations else "PO" if has_to else "other"


CONSTRUCTIONS = {"voice": voice, "dative": dative}
