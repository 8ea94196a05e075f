"""GloVe, word2vec and fastText files. Each is parsed once, into a memory-mapped copy."""

import codecs
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock

from syntaxlens.core import limits
from syntaxlens.core.arrays import Array
from syntaxlens.core.cache import cache_is_on, cache_root, file_stamp, warn_cache_unusable
from syntaxlens.core.errors import SyntaxLensError, counted, excerpt
from syntaxlens.core.files import atomic_folder, explaining_write_errors, sha256_of
from syntaxlens.core.progress import note, progress, warn
from syntaxlens.models.store import StoredModel, write_array, write_manifest
from syntaxlens.text.decoding import open_bytes, text_lines, wide_encoding

_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
_NUMBER = re.compile(rb"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_FLOATS_IN_A_BLOCK = 2**20
_FORMATS = "Vector files are GloVe text, word2vec text or binary, or fastText .vec."


class VectorFile:
    """Streams a vector file's rows, and collects its words."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.words: list[str] = []
        self.notes: list[str] = []
        self._not_utf8 = 0
        with open_bytes(path) as file:
            start = file.read(2**20)
        if start.startswith(
            (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"\xba\x16O/", b"PK\x03")
        ):
            raise SyntaxLensError(
                f"{path} is an archive, a pickle or a whole fastText model, and is not opened. "
                f"{_FORMATS} Unpack it, or export the vectors in one of those."
            )
        self._wide = wide_encoding(start) is not None
        first, _, rest = start.removeprefix(codecs.BOM_UTF8).partition(b"\n")
        header = _HEADER.fullmatch(first)
        body = rest.partition(b" ")[2][: 4 * int(header[2])] if header else b""
        text_line = body.partition(b"\n")[0].split()[-3:-1]
        is_text = bool(text_line) and all(map(_NUMBER.fullmatch, text_line))
        self._binary = not is_text and bool(re.search(rb"[^\s\x20-\x7e]", body))
        if not self._binary:
            sample = [line for _, line in islice(self._lines(), 101)]
            header = _HEADER.fullmatch(sample[0]) if sample else None
        self._stated_count = int(header[1]) if header else None
        if header:
            self.dimensions = int(header[2])
        else:
            widths = Counter(_trailing_numbers(line) for line in sample)
            self.dimensions = widths.most_common(1)[0][0] if widths else 0
        if self.dimensions < 2:
            raise SyntaxLensError(f"{path} does not hold word vectors. {_FORMATS}")
        size = 4 * self.dimensions * (self._stated_count or 0)
        if self.dimensions > limits.DIMENSIONS or size > limits.VECTOR_FILE_BYTES:
            raise self._too_large()

    def blocks(self) -> Iterator[Array]:
        size = max(_FLOATS_IN_A_BLOCK // self.dimensions, 1)
        count = 0
        with progress(f"Reading {self.path.name}", self._stated_count, "words") as advance:
            for tokens, block in self._binary_rows(size) if self._binary else self._text_rows(size):
                count += len(block)
                if 4 * self.dimensions * count > limits.VECTOR_FILE_BYTES:
                    raise self._too_large()
                words = [self._decode(token) for token in tokens]
                if not (finite := np.isfinite(block).all(axis=1)).all():
                    raise SyntaxLensError(
                        f"{self.path}: the vector of {words[finite.argmin()]!r} holds NaN or "
                        "infinity. Remove that word."
                    )
                usable = np.flatnonzero(block.any(axis=1))
                self.words += (words[row] for row in usable)
                advance(len(block))
                if len(usable):
                    yield block[usable]
        if self._stated_count not in (None, count):
            raise SyntaxLensError(
                f"{self.path}: the first line promises {self._stated_count:,} words, but "
                f"{count:,} follow. Download the file again, or correct that line."
            )
        if not self.words:
            raise SyntaxLensError(f"{self.path} does not hold word vectors. {_FORMATS}")
        for amount, remark in (
            (count - len(self.words), "with a vector of zeros, treated as unknown"),
            (len(self.words) - len(set(self.words)), "repeated; the first vector is used"),
            (self._not_utf8, "not valid UTF-8, read as Windows-1252"),
        ):
            if amount:
                self.notes.append(f"{counted(amount, 'word')} {remark}.")

    def _too_large(self) -> SyntaxLensError:
        return SyntaxLensError(
            f"{self.path} is past the limit of {limits.DIMENSIONS:,} dimensions or "
            f"{limits.VECTOR_FILE_BYTES // 2**30} GB of vectors. Use a smaller file."
        )

    def _decode(self, token: bytes) -> str:
        try:
            return token.decode()
        except UnicodeDecodeError:
            self._not_utf8 += 1
            return token.decode("cp1252", "replace")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(self._raw_lines(), 1):
            if line := line.removeprefix(codecs.BOM_UTF8).rstrip():
                yield number, line

    def _raw_lines(self) -> Iterator[bytes]:
        if self._wide:
            yield from (line.encode() for line in text_lines(self.path))
            return
        with open_bytes(self.path) as file:
            rest = b""
            while block := file.read(2**20):
                *lines, rest = (rest + block).splitlines(keepends=True)
                yield from lines
                if len(rest) > limits.CHARACTERS_IN_A_LINE:
                    raise SyntaxLensError(
                        f"{self.path} has a line that is far too long. {_FORMATS}"
                    )
            yield rest

    def _text_rows(self, size: int) -> Iterator[tuple[list[bytes], Array]]:
        lines = islice(self._lines(), 0 if self._stated_count is None else 1, None)
        while batch := list(islice(lines, size)):
            try:
                tokens, values = zip(*(line.split(None, 1) for _, line in batch), strict=True)
                block = np.loadtxt(values, np.float32, comments=None, ndmin=2, encoding="latin-1")
                if block.shape[1] == self.dimensions:
                    yield list(tokens), block
                    continue
            except ValueError:
                pass
            tokens, rows = zip(*(self._parse_line(*entry) for entry in batch), strict=True)
            with np.errstate(over="ignore"):
                yield list(tokens), np.array(rows, np.float32)

    def _parse_line(self, number: int, line: bytes) -> tuple[bytes, list[float]]:
        """The slow way, for tokens with spaces, decimal commas and faults."""
        token, *values = line.rsplit(None, self.dimensions)
        if len(values) < self.dimensions and line[:1].isspace():  # the token is itself a space
            token, values = b" ", [token, *values]
        pieces = token.split()
        surplus = len(pieces) > 1 and b"." in pieces[-1] and _NUMBER.fullmatch(pieces[-1])
        try:
            if len(values) == self.dimensions and not surplus:
                return token.strip() or token, [
                    float(value.replace(b",", b".")) for value in values
                ]
        except ValueError:
            pass
        raise SyntaxLensError(
            f"{self.path}, line {number}: expected a word and {self.dimensions} numbers, but found "
            f"{excerpt(line.decode(errors='replace'))}. Mend or remove that line."
        )

    def _binary_rows(self, size: int) -> Iterator[tuple[list[bytes], Array]]:
        with open_bytes(self.path) as file:
            file.readline()
            entries = self._binary_entries(file)
            while batch := list(islice(entries, size)):
                tokens, values = zip(*batch, strict=True)
                yield list(tokens), np.frombuffer(b"".join(values), "<f4").reshape(len(batch), -1)

    def _binary_entries(self, file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
        width, buffer = 4 * self.dimensions, b""
        while block := file.read(2**20):
            buffer, start = buffer + block, 0
            while 0 <= (space := buffer.find(b" ", start)) < len(buffer) - width:
                yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : space + 1 + width]
                start = space + 1 + width
            buffer = buffer[start:]
            if len(buffer) > limits.CHARACTERS_IN_A_LINE:
                break
        if buffer.strip():
            raise SyntaxLensError(f"{self.path} ends in the middle of a vector. Download it again.")


def _trailing_numbers(line: bytes) -> int:
    fields = chain(reversed(line.split()[1:]), [b""])
    return next(index for index, field in enumerate(fields) if not _NUMBER.fullmatch(field))


def _convert(path: Path, folder: Path) -> None:
    source = VectorFile(path)
    arrays = {"vectors": write_array(folder, "vectors", source.blocks())}
    facts = {"kind": "vectors", "sha256": sha256_of(path), "notes": source.notes}
    write_manifest(folder, facts, source.words, arrays)


def open_vector_file(path: Path, *, cache: bool = True, afresh: bool = False) -> StoredModel:
    """The file's vectors, from the converted copy in the cache, which is made if need be."""
    stored = None
    if cache and cache_is_on():
        try:
            stored = _cached_copy(path, afresh)
        except (OSError, SyntaxLensError) as error:
            fault = error if isinstance(error, OSError) else error.__cause__
            if not isinstance(fault, OSError) or fault.errno is None:  # the file is at fault
                raise
            warn_cache_unusable(fault)
    if stored is None:
        with explaining_write_errors(Path(tempfile.gettempdir())):
            scratch = tempfile.TemporaryDirectory(prefix="syntaxlens-", ignore_cleanup_errors=True)
            _convert(path, Path(scratch.name))
        stored = StoredModel(Path(scratch.name))
        weakref.finalize(stored, scratch.cleanup)
    for remark in stored.manifest["notes"]:
        note(f"{path}: {remark}")
    return stored


def _cached_copy(path: Path, afresh: bool) -> StoredModel:
    folder = cache_root() / "lexicons" / file_stamp(path)[:32]
    if folder.exists():
        try:
            if not afresh:
                return StoredModel(folder)
        except SyntaxLensError:
            pass
        warn(f"The cached copy of {path} is damaged. Reading the file afresh.")
        shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():  # another run may have made it while this one waited
            with atomic_folder(folder, scratch=folder.with_suffix(".tmp")) as scratch:
                _convert(path, scratch)
    return StoredModel(folder)
