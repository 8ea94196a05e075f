"""Saving results: the only code by which a command writes into a user's folder."""

import glob
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from syntaxlens.core import PathLike, SyntaxLensError, as_path, note
from syntaxlens.core.files import (
    atomic_file,
    explaining_write_errors,
    require_writable,
    scratch_files,
    sha256_of,
    write_json,
)
from syntaxlens.core.ownership import claim_file, claim_folder, delete_ours, writing_alone
from syntaxlens.study.migration import read_record
from syntaxlens.study.record import RECORD

if TYPE_CHECKING:
    import pandas as pd

Content: TypeAlias = "str | bytes | pd.DataFrame"
_JOURNAL = ".syntaxlens-saving.json"
_STAGING = ".syntaxlens-writing"


def claim_results(
    out: PathLike, command: str, patterns: Iterable[str], *, overwrite: bool
) -> dict[str, str | None]:
    """Refuse a folder in which results cannot be saved. Returns what an earlier run left there."""
    folder = require_writable(out, folder=True)
    earlier, files = _earlier_run(folder)
    unchanged = {
        name: checksum for name, checksum in files.items() if _may_go(folder / name, checksum)
    }
    other = f"the results of `{earlier}`" if earlier not in (None, command) else ""
    claim_folder(folder, [RECORD, *patterns], unchanged, overwrite=overwrite, earlier=other)
    return unchanged


def _may_go(path: Path, checksum: str | None) -> bool:
    """Whether a file of ours is there, and holds nothing that the user has put into it."""
    return path.is_file() and (not path.stat().st_size or checksum in (None, sha256_of(path)))


def command_of(record: Mapping[str, Any]) -> str:
    return f"{record['command']} {record.get('subject', '')}".strip()


def _earlier_run(folder: Path) -> tuple[str | None, dict[str, str | None]]:
    """Its command, and its files with their checksums where it recorded them."""
    for name in (_JOURNAL, RECORD):
        with suppress(SyntaxLensError, AttributeError):
            record = read_record(folder / name)
            files = {file: record.get("checksums", {}).get(file) for file in record["files"]}
            return command_of(record), {**files, RECORD: None}
    return None, {}


def save_folder(
    out: PathLike, files: Mapping[str, Content], record: Mapping[str, Any], *, overwrite: bool
) -> Path:
    """Write everything aside first, then move it in. `run.json` goes last and marks a whole set."""
    folder = as_path(out)
    with writing_alone(out), explaining_write_errors(folder):
        patterns = map(glob.escape, files)
        earlier = claim_results(out, command_of(record), patterns, overwrite=overwrite)
        ours = sorted({*files, *earlier})
        folder.mkdir(parents=True, exist_ok=True)
        _clear_killed_saves(folder, ours)
        staging = folder / _STAGING
        try:
            for name, content in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                write_content(staging / name, content)
            checksums = {name: sha256_of(staging / name) for name in sorted(files)}
            listed = {"files": list(checksums), "checksums": checksums}
            write_json(staging / RECORD, {**record, **listed})
            # If this run is killed among the moves, the next one can still tell what is ours.
            write_json(staging / _JOURNAL, {**record, "files": ours, "checksums": {}})
            (staging / _JOURNAL).replace(folder / _JOURNAL)
            # An earlier run's leftovers would pass for this run's results.
            delete_ours(folder, earlier.keys() - files.keys())
            for name in [*files, RECORD]:
                (folder / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(folder / name)
            (folder / _JOURNAL).unlink()
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return folder


def _clear_killed_saves(folder: Path, ours: Sequence[str]) -> None:
    """Earlier releases staged under a name that a user might choose too, so only our files go."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    for staging in folder.glob(".writing-" + "[a-z0-9_]" * 8):
        if not staging.is_symlink():
            delete_ours(folder, (f"{staging.name}/{name}" for name in [*ours, RECORD, _JOURNAL]))


def add_table(folder: Path, name: str, table: "pd.DataFrame") -> None:
    """Add one more file to the results that were just saved there."""
    record = read_record(folder / RECORD)
    files: dict[str, Content] = {own: (folder / own).read_bytes() for own in record["files"]}
    save_folder(folder, files | {name: table}, record, overwrite=True)


def write_content(path: Path, content: Content) -> None:
    """A table goes out in blocks, since a large one's text is many times its size."""
    from syntaxlens.data.formats.table_writer import csv_blocks  # pandas is slow to import

    with path.open("wb") as file:
        if isinstance(content, str | bytes):
            file.write(content.encode() if isinstance(content, str) else content)
        else:
            file.writelines(csv_blocks(content))


def figure_format(path: PathLike) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in ("svg", "pdf", "png"):
        raise SyntaxLensError(f"{path}: a figure's name must end in .svg, .pdf or .png.")
    return kind


def save_figure(figure: Any, path: PathLike) -> None:
    content = figure.rendered(figure_format(path))
    with saving(path) as file:
        file.write(content)


def save_table(table: "pd.DataFrame", path: PathLike) -> None:
    from syntaxlens.data.formats.table_writer import csv_blocks, to_xlsx

    suffix = Path(path).suffix.lower()
    separator = "\t" if suffix == ".tsv" else ","
    with saving(path) as file:
        file.writelines([to_xlsx(table)] if suffix == ".xlsx" else csv_blocks(table, separator))


@contextmanager
def saving(path: PathLike, what: str = "") -> Iterator[IO[bytes]]:
    """Yield a file that takes its place, whole, once the block has finished."""
    target = claim_file(path)
    with writing_alone(path):
        delete_ours(target.resolve().parent, (left.name for left in scratch_files(target)))
        with atomic_file(target) as scratch, scratch.open("wb") as file:
            yield file
    note(f"Wrote {path}: {what}." if what else f"Wrote {path}.")
