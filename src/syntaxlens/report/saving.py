"""Saving results: the only code by which a study writes into a user's folder."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from syntaxlens.core import PathLike, SyntaxLensError, note
from syntaxlens.core.files import atomic_file, explaining_write_errors, require_writable, write_json
from syntaxlens.formats.table_writer import to_csv, to_xlsx
from syntaxlens.report.record import FORMAT
from syntaxlens.report.style import Figure, rendered


def save_folder(out: PathLike, files: Mapping[str, str | bytes], record: Mapping[str, Any]) -> Path:
    """Write everything aside first, then move it in. `run.json` goes last and marks a whole set."""
    out = require_writable(out, folder=True)
    with explaining_write_errors(out):
        out.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".writing-", dir=out))
        try:
            for name, content in files.items():
                if (out / name).is_dir():
                    raise SyntaxLensError(f"{out / name} is a folder. Move it, or change --out.")
                for root in (staging, out):
                    (root / name).parent.mkdir(exist_ok=True)
                (staging / name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            write_json(staging / "run.json", {**record, "files": sorted(files)})
            # An earlier run's leftovers would pass for this run's results.
            for name in _earlier_files(out) - files.keys():
                (out / name).unlink(missing_ok=True)
            (out / "run.json").unlink(missing_ok=True)
            for name in [*files, "run.json"]:
                (staging / name).replace(out / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return out


def _earlier_files(out: Path) -> set[str]:
    try:
        record = json.loads((out / "run.json").read_text(encoding="utf-8"))
        names = record["files"] if record["format"] == FORMAT else []
        return {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def figure_format(path: PathLike) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in ("svg", "pdf", "png"):
        raise SyntaxLensError(f"{path}: a figure's name must end in .svg, .pdf or .png.")
    return kind


def save_figure(figure: Figure, path: PathLike) -> None:
    content = rendered(figure, figure_format(path))
    with saving(path) as file:
        file.write(content)


def save_table(table: pd.DataFrame, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    separator = "\t" if suffix == ".tsv" else ","
    with saving(path) as file:
        file.write(to_xlsx(table) if suffix == ".xlsx" else to_csv(table, separator).encode())


@contextmanager
def saving(path: PathLike, what: str = "") -> Iterator[IO[bytes]]:
    """Yield a file that takes its place, whole, once the block has finished."""
    with atomic_file(path) as scratch, scratch.open("wb") as file:
        yield file
    note(f"Wrote {path}{what and f': {what}'}.")
