"""Public data sets, fetched from their publishers at pinned commits."""

import csv
import logging
import lzma
import os
import shutil
import zipfile
import zlib
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from filelock import FileLock

from syntaxlens.core import PathLike, SyntaxLensError, as_path, note, quietly
from syntaxlens.core.cache import RECEIPT, cache_root
from syntaxlens.core.files import atomic_file, explaining_write_errors
from syntaxlens.core.progress import progress, shows_bars
from syntaxlens.data.formats.running_text import file_passages

_GLOVE_ARCHIVE = "https://downloads.cs.stanford.edu/nlp/data/glove.6B.zip"
_GLOVE_FILE = "glove.6B.300d.txt"


class Source(NamedTuple):
    file: str
    url: str
    sha256: str | None


def _catalogue(name: str) -> list[dict[str, str]]:
    text = (files("syntaxlens.data.formats") / "catalogue" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


DATA_SETS = {row["name"]: row for row in _catalogue("sets.tsv")}


def credit(name: str) -> str:
    return "{name}: {credit}; licence: {licence}.".format_map(DATA_SETS[name])


def sources(name: str) -> list[Source]:
    """A set's files at their publishers. A book's `file` is under the corpus that it goes into."""
    if name == "glove":
        return [Source("glove.6B.zip", _GLOVE_ARCHIVE, None)]
    if name == "novels":
        rows = {f"novels/{row['part']}/{row['path']}": row for row in _catalogue("books.tsv")}
    else:
        rows = {row["file"]: row for row in _catalogue("sources.tsv")}
    return [
        Source(
            file.partition("/")[2],
            f"https://raw.githubusercontent.com/{row['repository']}/{row['commit']}/{quote(row['path'])}",
            row["sha256"] or None,
        )
        for file, row in rows.items()
        if file.startswith(f"{name}/")
    ]


def local_root(data: PathLike | None) -> Path | None:
    """The user's own copy of the data, which is never written to."""
    chosen = data or os.environ.get("SYNTAXLENS_DATA")
    if chosen and not as_path(chosen).is_dir():
        raise SyntaxLensError(
            f"{chosen}: no such folder. Correct --data or SYNTAXLENS_DATA, or leave both out to "
            "download."
        )
    return as_path(chosen) if chosen else None


def present(name: str, data: PathLike | None) -> Path | None:
    folder = (local_root(data) or cache_root() / "data") / name
    return folder if folder.is_dir() else None


def fetch(name: str, data: PathLike | None = None) -> Path:
    """The folder of a data set, which is downloaded unless it is here or `data` names a copy."""
    if folder := present(name, data):
        return folder
    if root := local_root(data):
        raise SyntaxLensError(
            f"{root} has no folder {name!r}. Add it, or leave out --data and SYNTAXLENS_DATA to "
            "download it."
        )
    folder = cache_root() / "data" / name
    work = folder.with_name(f".{name}.partial")  # verified files wait here until the set is whole
    with explaining_write_errors(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{name}.lock")):
            if not folder.is_dir():
                _download_all(name, work / "downloads")
                ready = _prepared(name, work)
                inside = (file.relative_to(ready) for file in ready.rglob("*") if file.is_file())
                listed = "".join(f"{name}/{file.as_posix()}\n" for file in inside)
                folder.with_name(f".{name}{RECEIPT}").write_text(listed, encoding="utf-8")
                ready.rename(folder)
                shutil.rmtree(work)
    return folder


def _download_all(name: str, folder: Path) -> None:
    import pooch
    import requests

    wanted = sources(name)
    note(f"Downloading {name}. This happens once.")
    pooch.get_logger().setLevel(logging.WARNING)
    # One large file gets pooch's bar of bytes, and many small ones our count of files.
    single = len(wanted) == 1
    download = pooch.HTTPDownloader(single and shows_bars(), chunk_size=2**20, timeout=60)
    counting = progress(f"Downloading {name}", len(wanted), "files")
    with nullcontext(lambda _: None) if single else counting as advance:
        for source in wanted:
            url = _mirrored(source.url)
            target = folder / source.file
            try:
                pooch.retrieve(url, source.sha256, target.name, target.parent, downloader=download)
            except requests.HTTPError as error:
                cause = f"the server answered {error.response.status_code}"  # type: ignore[union-attr]
            except requests.RequestException as error:
                cut = isinstance(error, requests.exceptions.ChunkedEncodingError)
                cause = "the transfer was cut off" if cut else "the server cannot be reached"
            except ValueError:
                cause = "it does not match its checksum, so it was discarded"
            else:
                advance(1)
                continue
            raise SyntaxLensError(
                f"Cannot download {url}: {cause}. Try again, which keeps the files already "
                "fetched, or name a folder that holds the data with --data."
            )


def _mirrored(url: str) -> str:
    mirror = os.environ.get("SYNTAXLENS_MIRROR")
    parts = urlsplit(url)
    return f"{mirror.rstrip('/')}/{parts.netloc}{parts.path}" if mirror else url


def _prepared(name: str, work: Path) -> Path:
    """The folder that becomes the set: the downloads, or what is made from them."""
    downloads = work / "downloads"
    ready = work / "ready"
    if name not in ("glove", "novels"):
        whole = {downloads / entry.file for entry in sources(name)}
        for stray in set(filter(Path.is_file, downloads.rglob("*"))) - whole:
            stray.unlink()  # half a file, from a download that was killed
        return downloads
    shutil.rmtree(ready, ignore_errors=True)
    if name == "glove":
        archive = downloads / sources(name)[0].file
        try:
            with zipfile.ZipFile(archive) as opened:
                opened.extract(_GLOVE_FILE, ready)  # checks the member's CRC
        except (zipfile.BadZipFile, KeyError, EOFError, zlib.error) as error:
            archive.unlink()
            raise SyntaxLensError(
                f"The GloVe archive arrived damaged ({error}). Try again."
            ) from error
        return ready
    books = [source.file for source in sources(name)]
    with progress("Converting the novels", len(books), "books") as advance, quietly():
        for part in dict.fromkeys(book.partition("/")[0] for book in books):
            with (
                atomic_file(ready / f"{part}.txt.xz") as scratch,
                lzma.open(scratch, "wt", preset=1, encoding="utf-8") as file,
            ):
                for path in (downloads / book for book in books if book.startswith(f"{part}/")):
                    lines = "".join(passage.text for passage in file_passages(path)).split("\n")
                    file.writelines(" ".join(line.split()) + "\n" for line in lines if line.strip())
                    advance(1)
    return ready
