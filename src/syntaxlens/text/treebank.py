"""CoNLL-U treebanks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from conllu.exceptions import ParseException
from conllu.parser import parse_dict_value, parse_id_value

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, excerpt
from syntaxlens.text.decoding import text_lines
from syntaxlens.text.words import tidy


@dataclass(frozen=True)
class Word:
    id: int
    form: str
    lemma: str
    upos: str
    features: dict[str, Any]
    head: int | None
    relation: str


@dataclass(frozen=True)
class ParsedSentence:
    text: str
    words: list[Word]
    """Syntactic words: no multiword ranges and no empty nodes."""
    document: str | None

    def dependents(self, head: Word) -> list[Word]:
        return [word for word in self.words if word.head == head.id]


def read_treebank(path: Path) -> Iterator[ParsedSentence]:
    document = text = None
    rows: list[tuple[int, str]] = []
    for number, line in enumerate(chain(text_lines(path), [""]), 1):
        line = line.strip()
        if rows and (not line or line.startswith(("#", "1\t", "1-"))) and _starts_anew(line, rows):
            yield _sentence(path, rows, text, document)
            rows, text = [], None
        if match := re.match(r"#\s*newdoc\b(?:\s+id\s*=\s*(.+))?", line):
            document = match[1] or f"{path.name}:{number}"
        elif match := re.match(r"#\s*text\s*=(.*)", line):
            text = tidy(match[1])
        elif line and not line.startswith("#"):
            rows.append((number, line))
            if len(rows) > limits.CHARACTERS_IN_A_TEXT:
                raise SyntaxLensError(
                    f"{path}, line {rows[0][0]}: this sentence never ends. Put an empty line "
                    "after each sentence."
                )


def _starts_anew(line: str, rows: list[tuple[int, str]]) -> bool:
    """Word 1 opens a sentence, unless only its range or an empty node has come before it."""
    return not line.startswith("1") or not all(re.match(r"1-|0\.", row) for _, row in rows)


def _sentence(
    path: Path, rows: list[tuple[int, str]], text: str | None, document: str | None
) -> ParsedSentence:
    words, surface, covered = [], "", 0
    for number, line in rows:
        try:
            cells = [cell.strip() for cell in line.split("\t")]
            index, form, lemma, upos, _, features, head, relation, _, misc = cells
            position = parse_id_value(index)
            if isinstance(position, int):
                parent = None if head == "_" else int(head)
                parsed = parse_dict_value(features) or {}
                words.append(Word(position, form, lemma, upos, parsed, parent, relation))
                if position <= covered:
                    continue
            elif position is None:
                raise ValueError
            elif position[1] == "-":
                covered = position[2]
            else:
                continue
        except (ValueError, ParseException) as error:
            raise SyntaxLensError(
                f"{path}, line {number}: {excerpt(line)} is not a CoNLL-U word line. It needs ten "
                "columns separated by tabs, with numbers for ID and HEAD."
            ) from error
        surface += form if "SpaceAfter=No" in misc.split("|") else form + " "
    return ParsedSentence(text or tidy(surface), words, document)
