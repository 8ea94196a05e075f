"""From a file, compressed or not and in whichever encoding it was saved, to text."""

import bz2
import codecs
import gzip
import json
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError, suggestion
from syntaxlens.core.files import PathLike
from syntaxlens.core.progress import note, warn

_BLOCK = 2**20
_COMPRESSED: list[tuple[re.Pattern[bytes], Any]] = [
    (re.compile(rb"\x1f\x8b"), gzip),
    (re.compile(rb"BZh\d(1AY&SY|\x17rE8P)"), bz2),
    (re.compile(rb"\xfd7zXZ\x00"), lzma),
]
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_NOT_TEXT = "is not a text file: it holds NUL or other control bytes. Save it as plain UTF-8 text."


def existing_file(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise SyntaxLensError(f"{path} is a folder. Name a file inside it.")
    if not path.exists():
        beside = [entry.name for entry in path.parent.glob("*")]
        raise SyntaxLensError(
            f"{path}: no such file. Check the path.{suggestion(path.name, beside)}"
        )
    if not path.is_file():
        raise SyntaxLensError(f"{path} is a pipe or a device. Save its content to a file first.")
    return path


def files_in(names: PathLike | Iterable[PathLike], suffixes: Sequence[str]) -> list[Path]:
    """The named files, with each folder replaced by its files of the given kinds."""
    paths = []
    for name in [names] if isinstance(names, str | os.PathLike) else names:
        path = Path(name).expanduser()
        inside = sorted(path.iterdir()) if path.is_dir() else []
        paths += [own for own in inside if content_suffix(own) in suffixes] or [existing_file(path)]
    if not paths:
        raise SyntaxLensError(f"No file was given. Name at least one {' or '.join(suffixes)} file.")
    return list(dict.fromkeys(paths))


def content_suffix(path: Path) -> str:
    """The ending that names the format: `.csv` for `items.CSV.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading, decompressing it if its first bytes say so."""
    try:
        with existing_file(path).open("rb") as raw:
            start = raw.read(10)
            raw.seek(0)
            module = next((module for magic, module in _COMPRESSED if magic.match(start)), None)
            if module is None:
                yield raw
            else:
                with module.open(raw, "rb") as unpacked:
                    yield unpacked
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SyntaxLensError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. If it was cut "
            "short or damaged, copy or download it again."
        ) from error


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if the first bytes show either."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:2000:2], start[1:2000:2]
    for zeros, other, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.6 * len(zeros) and other.count(0) < 0.02 * len(other):
            return encoding
    return None


def _accept_windows_1252(path: Path, block: bytes) -> None:
    # Western text has accents here and there; in other legacy encodings they come in runs.
    high = len(re.findall(rb"[\x80-\xff]", block))
    in_runs = sum(map(len, re.findall(rb"[\x80-\x84\x86-\x90\x98-\x9f\xa1-\xff]{3,}", block)))
    if in_runs > high / 2:
        from charset_normalizer import from_bytes

        guess = from_bytes(block).best()
        raise SyntaxLensError(
            f"{path} is neither Unicode nor Western European text"
            f"{f' (it may be {guess.encoding})' if guess else ''}. Save it as UTF-8."
        )
    note(f"{path} is not UTF-8, so it was read as Windows-1252. Check its accented letters.")


def text_blocks(path: Path) -> Iterator[str]:
    """Yield a file's text a megabyte at a time, with every line ending as `\\n`."""
    with open_bytes(path) as file:
        block = file.read(_BLOCK)
        if not block:
            warn(f"{path} is empty.")
        encoding = wide_encoding(block) or "utf-8"
        decoder = codecs.getincrementaldecoder(encoding)()
        plain_so_far, line, held = encoding == "utf-8", 1, ""
        while True:
            unfinished = decoder.getstate()[0]
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                if re.search(rb"[\x00-\x08]", block) and not encoding.startswith(
                    ("utf-16", "utf-32")
                ):
                    raise SyntaxLensError(f"{path} {_NOT_TEXT}") from error
                if not (plain_so_far and error.object[: error.start].isascii()):
                    line += block.count(b"\n", 0, error.start)
                    raise SyntaxLensError(
                        f"{path}, line {line}: this is not valid {encoding}, so the file is "
                        "damaged or mixes encodings. Save it again as UTF-8."
                    ) from error
                block = unfinished + block
                _accept_windows_1252(path, block)
                encoding, plain_so_far = "cp1252", False
                decoder = codecs.getincrementaldecoder(encoding)()
                continue
            if _CONTROL.search(text, 0, 8192) or "\x00" in text:
                raise SyntaxLensError(f"{path} {_NOT_TEXT}")
            plain_so_far = plain_so_far and text.isascii()
            text = held + text.replace("\ufeff", "")
            held = "\r" if block and text.endswith("\r") else ""  # its \n may be in the next block
            text = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n")
            line += text.count("\n")
            yield text if block else text.removesuffix("\x1a")
            if not block:
                return
            block = file.read(_BLOCK)


def text_lines(path: Path) -> Iterator[str]:
    """Yield a file's lines without their endings, for formats whose lines are short."""
    rest, count = "", 0
    for block in text_blocks(path):
        *lines, rest = (rest + block).split("\n")
        count += len(lines)
        yield from lines
        if len(rest) > limits.CHARACTERS_IN_A_LINE:
            raise SyntaxLensError(
                f"{path}, line {count + 1}: the line is over {limits.CHARACTERS_IN_A_LINE:,} "
                "characters long. Check that this is the file you meant."
            )
    if rest:
        yield rest


def too_large(path: Path) -> SyntaxLensError:
    return SyntaxLensError(
        f"{path} holds more than {limits.DOCUMENT_BYTES // 2**20} MB once unpacked, which is the "
        "limit for a file that is read whole. Split it into smaller files."
    )


def read_text(path: Path) -> str:
    blocks, size = [], 0
    for block in text_blocks(path):
        blocks.append(block)
        size += len(block)
        if size > limits.DOCUMENT_BYTES:
            raise too_large(path)
    return "".join(blocks)


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = f"line {error.lineno}, " if "\n" in text else ""
        raise SyntaxLensError(
            f"{place}: not valid JSON ({error.msg}, at {at}column {error.colno}). Mend it there."
        ) from error
    except (RecursionError, ValueError) as error:
        raise SyntaxLensError(
            f"{place}: the JSON is nested too deeply, or holds an enormous number. Simplify it."
        ) from error
