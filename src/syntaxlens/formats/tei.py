"""The running text of TEI XML."""

from collections.abc import Iterator
from pathlib import Path

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from syntaxlens.core import SyntaxLensError, limits
from syntaxlens.formats.decoding import text_blocks


class _TeiText:
    """Receives the XML parser's events, and keeps the running text."""

    SKIPPED = frozenset({"teiHeader", "note", "fw", "figDesc", "del", "sic", "desc"})
    BLOCKS = frozenset(
        {"p", "l", "s", "ab", "u", "head", "div", "item", "speaker", "stage", "cell"}
    )

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: list[str] = []
        self.open: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2]
        if not self.open and name not in ("TEI", "TEI.2", "teiCorpus", "text"):
            raise SyntaxLensError(
                f"{self.path} is XML but not TEI. Extract its text into a .txt file."
            )
        if len(self.open) > limits.GRAMMAR_DEPTH:
            raise SyntaxLensError(
                f"{self.path} is nested too deeply. Extract its text into a .txt file."
            )
        self.open.append(name)
        if name in ("lb", "pb", "w", "gap") and attributes.get("break") != "no":
            self.data(" ")
        self._mark_block(name)

    def end(self, _: str) -> None:
        self._mark_block(self.open.pop())

    def data(self, text: str) -> None:
        if self.SKIPPED.isdisjoint(self.open):
            self.parts.append(text.replace("\n", " "))

    def _mark_block(self, name: str) -> None:
        if name in self.BLOCKS and self.SKIPPED.isdisjoint(self.open):
            self.parts.append("\n")


def tei_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    target = _TeiText(path)
    parser = XMLParser(target=target)
    try:
        # Text is fed decoded, since editors change a file's encoding but not its declaration.
        for block in text_blocks(path, encoding):
            parser.feed(block)
            yield "".join(target.parts)
            target.parts.clear()
        parser.close()
        yield "".join(target.parts)
    except (ParseError, DefusedXmlException) as error:
        raise SyntaxLensError(
            f"{path} cannot be read as XML: {error}. Mend it, or extract its text into a .txt file."
        ) from error
