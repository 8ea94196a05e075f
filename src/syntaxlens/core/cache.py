"""The disk cache. It only ever saves time: any fault in it falls back to computing afresh."""

import hashlib
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs

from syntaxlens.core.files import as_path, digest, sha256_of
from syntaxlens.core.progress import warn
from syntaxlens.core.version import versions

SECTIONS = {
    "sentences": "transformer sentence vectors",
    "scores": "transformer scores",
    "interventions": "finished tasks of intervene",
    "precision": "checks of --precision fast",
    "trials": "checks of how a transformer may be run",
    "lexicons": "vector files, converted for fast loading",
    "hashes": "checksums of model files",
    "data": "downloaded data sets",
    "models": "models trained for replications",
}
RECEIPT = ".downloaded"
"""Ends the name of a file that lists a data set's files."""
_DATABASE = r"([0-9a-f]{32}|files)\.sqlite(-journal)?"
_MODEL_FILE = r"(model\.json|vocabulary\.json|\w+\.safetensors)"
_WRITTEN_AS = {
    "lexicons": rf"[0-9a-f]{{32}}(\.lock|(\.tmp)?/{_MODEL_FILE})",
    "data": r"\.[\w-]+\.(lock|downloaded|partial/(downloads|ready)/.*)",
    "models": rf"[\w-]+-[0-9a-f]{{12}}(/{_MODEL_FILE}|\.partial/.*)",
}
_OFF = ("0", "off", "false", "no", "none")
_warned: set[Path] = set()
_taken_in_this_run: dict[str, bytes] = {}


def cache_root() -> Path:
    setting = os.environ.get("SYNTAXLENS_CACHE", "")
    if setting and setting.lower() not in _OFF:
        return as_path(setting)
    return platformdirs.user_cache_path("syntaxlens", appauthor=False)


def cache_is_on() -> bool:
    return os.environ.get("SYNTAXLENS_CACHE", "").lower() not in _OFF


def warn_cache_unusable(error: Exception) -> None:
    """Warn once, however many lookups fail."""
    if cache_root() not in _warned:
        _warned.add(cache_root())
        warn(
            f"The cache in {cache_root()} cannot be used ({error}). Results are unaffected. "
            "Set SYNTAXLENS_CACHE to a writable folder to keep work for the next run."
        )


def result_key(*inputs: object) -> str:
    """The key of anything that is computed and kept. An upgrade may mend a number, so none that
    other versions of syntaxlens or its libraries made is found again."""
    return digest(versions(), *inputs)


class EntryCache:
    """Byte strings by text key, in a SQLite file that several processes can share."""

    def __init__(self, section: str, identity: str, *, enabled: bool = True) -> None:
        self._path = cache_root() / section / f"{identity[:32]}.sqlite"
        self._enabled = enabled and cache_is_on()

    def get(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yield the entries that are present and intact."""
        if not (self._enabled and os.path.exists(self._path)):  # noqa: PTH110 - never raises
            return
        damaged = 0
        with self._surviving_faults(), self._connected() as database:
            for key in keys:
                hashed = _hashed(key)
                query = "SELECT CAST(value AS BLOB), crc FROM entries WHERE key = ?"
                row = database.execute(query, (hashed,)).fetchone()
                if row and zlib.crc32(row[0] or b"", zlib.crc32(hashed)) == row[1]:
                    yield key, row[0]
                elif row:
                    damaged += 1
        if damaged:
            warn(f"Computing {damaged:,} damaged cache entries afresh.")

    def put(self, entries: Mapping[str, bytes]) -> None:
        if not self._enabled:
            return
        rows = [(_hashed(key), value) for key, value in entries.items()]
        with self._surviving_faults(), self._connected() as database, database:
            database.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                [(key, zlib.crc32(value, zlib.crc32(key)), value) for key, value in rows],
            )

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as database:
            database.execute("PRAGMA page_size = 16384")
            database.execute("PRAGMA synchronous = OFF")  # checksums catch a torn write
            columns = "key BLOB PRIMARY KEY, crc, value"
            database.execute(f"CREATE TABLE IF NOT EXISTS entries ({columns})")
            yield database

    @contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            self._enabled = False
            warn_cache_unusable(error)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            warn(f"The cache file {self._path} is damaged. Starting it afresh.")
            with suppress(OSError):
                self._path.unlink()


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).digest()


def file_stamp(path: Path) -> str:
    """Changes whenever the file does, and costs no read."""
    status = path.stat()
    return digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def remembered_sha256(path: Path, *, cache: bool = True) -> str:
    """A file's checksum, read only if the file has changed since it was last taken."""
    memory = EntryCache("hashes", "files", enabled=cache)
    stamp = file_stamp(path)
    if not (known := dict(memory.get([stamp]))):
        if stamp not in _taken_in_this_run:
            _taken_in_this_run[stamp] = sha256_of(path).encode()
        memory.put(known := {stamp: _taken_in_this_run[stamp]})
    return known[stamp].decode()


def is_sha256_remembered(path: Path) -> bool:
    stamp = file_stamp(path)
    return stamp in _taken_in_this_run or any(EntryCache("hashes", "files").get([stamp]))


def cached_files(section: str) -> list[str]:
    """What the cache itself wrote in a section. The folder may be one that the user also uses."""
    folder = cache_root() / section
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    ours = [name for name in names if re.fullmatch(_WRITTEN_AS.get(section, _DATABASE), name)]
    for receipt in [name for name in ours if name.endswith(RECEIPT)]:
        ours += (folder / receipt).read_text(encoding="utf-8").splitlines()
    return [name for name in ours if (folder / name).is_file()]
