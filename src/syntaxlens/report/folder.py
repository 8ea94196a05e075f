"""A results folder, and the record of how it was made."""

import json
import platform
import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from syntaxlens import __version__
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import PathLike, explaining_write_errors, require_writable, write_json

FORMAT = "syntaxlens-results"
FORMAT_VERSION = 1
_PACKAGES = ("numpy", "scipy", "pandas", "numba", "torch", "transformers", "tokenizers", "wordfreq")


def run_record(command: str, **facts: Any) -> dict[str, Any]:
    versions = {"syntaxlens": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _PACKAGES}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "command": command,
        "versions": versions,
        **facts,
    }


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
