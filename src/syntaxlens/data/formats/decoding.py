"""From a file, compressed or not and in whichever encoding it was saved, to text."""

import codecs
import glob
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from xopen import xopen

from syntaxlens.core import (
    PathLike,
    SyntaxLensError,
    as_path,
    counted,
    excerpt,
    limits,
    listing,
    note,
    suggestion,
    warn,
)
from syntaxlens.core.ownership import will_read

BYTES_IN_A_BLOCK = 2**20
_ABOUT_THE_DATA = re.compile(r"readme|licen[cs]e", re.IGNORECASE)
_UNFINISHED = re.compile(r"(^|/)~\$|\.partial(/|$)")  # Excel's lock, or a run under way
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]
_NAME_IT = "Save it as UTF-8, or name its encoding, as in --encoding cp1250."
# Where no character of UTF-8 or UTF-16 is under way.
_BETWEEN_CHARACTERS = re.compile(rb"(?:....)*(?=[^\x80-\xbf\xdc-\xdf][^\xdc-\xdf])", re.DOTALL)
# Western, Central European and Turkish Windows agree on the signs listed, and on no other letter.
_DEPENDS_ON_THE_COUNTRY = re.compile(
    r"[^\x00-\x7f\xa0€‚„…†‡‰‹›‘’“”•–—™§©«»®°±´µ·×ßÁÂÄÇÉËÍÎÓÔÖÚÜáâäçéëíîóôöúü]\w{0,30}"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def existing_file(path: PathLike) -> Path:
    """The path of a regular file, which counts as an input from now on."""
    path = as_path(path)
    if path.is_dir():
        raise SyntaxLensError(f"{path} is a folder. Name a file inside it.")
    if not path.exists():
        beside = [entry.name for entry in path.parent.glob("*")]
        raise SyntaxLensError(
            f"{path}: no such file. Check the path.{suggestion(path.name, beside)}"
        )
    if not path.is_file():
        raise SyntaxLensError(f"{path} is a pipe or a device. Save its content to a file first.")
    return will_read(path)


def files_in(names: PathLike | Iterable[PathLike], suffixes: Sequence[str]) -> list[Path]:
    """The named files, with each folder replaced by all of its files in these formats."""
    paths: list[Path] = []
    for name in [names] if isinstance(names, str | os.PathLike) else names:
        path = as_path(name)
        paths += map(existing_file, _files_under(path, suffixes) if path.is_dir() else [path])
    if not paths:
        raise SyntaxLensError(f"No file was given. Name at least one {suffixes[0]} file.")
    return list(dict.fromkeys(paths))


def _files_under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """At any depth. A note names the files that were passed over, other than hidden ones."""
    found = sorted(map(Path, glob.glob("**", root_dir=folder, recursive=True)))  # noqa: PTH207 - follows links
    inside = [
        name
        for name in found
        if (folder / name).is_file() and not _UNFINISHED.search(name.as_posix())
    ]
    results = {name.parent for name in inside if name.name == "run.json"}
    wanted = [
        name
        for name in inside
        if content_suffix(name) in suffixes
        and not _ABOUT_THE_DATA.match(name.name)
        and results.isdisjoint(name.parents[:-1])
    ]
    if others := sorted(set(inside) - set(wanted)):
        names = listing((name.as_posix() for name in others), 5)
        note(f"{folder}: passed over {counted(len(others), 'file')} of other kinds: {names}.")
    if not wanted:
        raise SyntaxLensError(
            f"{folder} holds no file that ends in {', '.join(filter(None, suffixes))}. Name the "
            "files to read."
        )
    return [folder / name for name in wanted]


def content_suffix(path: Path) -> str:
    """The ending that names the format: `.csv` for `items.CSV.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())).suffix


def byte_blocks(path: Path, first: int | None = None) -> Iterator[bytes]:
    """Yield a file's `first` bytes and then a megabyte at a time, decompressed if need be."""
    path = existing_file(path)
    try:
        # Without its name, which xopen would trust: browsers unpack a download but leave its .gz.
        with os.fdopen(os.open(path, _READ), "rb") as raw, xopen(raw, "rb", threads=0) as file:
            yield file.read(first or BYTES_IN_A_BLOCK)
            yield from iter(partial(file.read, BYTES_IN_A_BLOCK), b"")
    except Exception as error:  # each decompressor has errors of its own
        raise SyntaxLensError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. If it was cut "
            "short or damaged, copy or download it again."
        ) from error


def _whole_characters(start: bytes) -> bytes:
    """A file's first block, without a character that the block's end may have cut in two."""
    match = _BETWEEN_CHARACTERS.match(start) if len(start) >= BYTES_IN_A_BLOCK else None
    return match[0] if match else start


def _encoding_of(sample: bytes) -> str | None:
    # The library alone takes UTF-8 with a lone symbol, such as the minus in −5.5, for Windows-1252.
    with suppress(UnicodeError):
        if "\x00" not in sample.decode():
            return "utf_8"
    found = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return None if found is None else found.encoding


def read_bytes(path: Path, most: int = limits.DOCUMENT_BYTES) -> bytes:
    """A whole file, decompressed, unless that gives more than `most` bytes."""
    content = b"".join(islice(byte_blocks(path), most // BYTES_IN_A_BLOCK + 1))
    if len(content) > most:
        raise too_large(path, most)
    return content


def text_blocks(path: Path, encoding: str | None = None, *, whole: int = 0) -> Iterator[str]:
    """Yield a file's text, with every line ending as `\\n`.

    It comes a megabyte at a time or, if `whole` gives a limit in bytes, all at once.
    """
    blocks = iter([read_bytes(path, whole)]) if whole else byte_blocks(path)
    start = next(blocks)
    if not start:
        warn(f"{path} is empty.")
    chosen = encoding or _encoding_of(start if whole else _whole_characters(start))
    if chosen is None:
        raise SyntaxLensError(f"{path} is not a text file in Unicode or Windows-1252. {_NAME_IT}")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(chosen)(), True)
    is_guessed = not encoding and chosen == "cp1252"
    line = 1
    for block in chain([start], blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block).replace("\ufeff", "")
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise SyntaxLensError(
                f"{path}, line {line}: this is not valid {chosen}, so the file is damaged or "
                f"in another encoding. {_NAME_IT}"
            ) from error
        if _CONTROL.search(text, 0, 8192) or "\x00" in text:
            raise SyntaxLensError(f"{path} is not a text file: it holds control bytes. {_NAME_IT}")
        if is_guessed and (sign := _DEPENDS_ON_THE_COUNTRY.search(text)):
            before = text[: sign.start()]
            line += before.count("\n")
            word = re.findall(r"\w*\Z", before[-30:])[0] + sign[0]
            raise SyntaxLensError(
                f"{path}, line {line}: the file is not UTF-8, so its letters are "
                f"unclear. If {excerpt(word)} is right, pass --encoding cp1252. If not: {_NAME_IT}"
            )
        line += text.count("\n")
        yield text.removesuffix("\x1a")


def text_lines(
    path: Path, encoding: str | None = None, *, ends_in_a_break: bool = False
) -> Iterator[str]:
    """Yield a file's lines without their endings, for formats whose lines are short."""
    rest = ""
    count = 0
    for block in text_blocks(path, encoding):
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
    if rest and ends_in_a_break:
        warn(f"{path}, line {count + 1}: no line break ends the file, so it may be cut off.")


def too_large(path: Path, most: int = limits.DOCUMENT_BYTES) -> SyntaxLensError:
    return SyntaxLensError(
        f"{path} holds more than {most // 2**20:,} MB once unpacked, which is the "
        "limit for a file that is read whole. Split it into smaller files."
    )


def read_text(path: Path, encoding: str | None = None, most: int = limits.DOCUMENT_BYTES) -> str:
    return "".join(filter(None, text_blocks(path, encoding, whole=most)))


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
