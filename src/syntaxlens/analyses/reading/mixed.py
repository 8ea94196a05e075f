"""Mixed models, by R's lmerTest. The script is fixed, and users' text reaches it only as data."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import pandas as pd

from syntaxlens.core import note
from syntaxlens.data.formats.table_writer import unguarded
from syntaxlens.data.trials import natural_order
from syntaxlens.study.prose import Wording
from syntaxlens.study.saving import write_content

SCRIPT = (files(__package__) / "analysis.R").read_text(encoding="utf-8")
_LABELS = ["model", "outcome", "term", "region"]
_NUMBERS = ["estimate", "low", "high", "df", "p_value", "n"]
COLUMNS = [*_LABELS, *_NUMBERS, "formula", "warning"]
_say = Wording(__name__)


def _homes_of_r() -> Iterator[Path]:
    """Where R may be installed. Its installer for Windows leaves the PATH as it is."""
    if home := os.environ.get("R_HOME"):
        yield Path(home)
    if sys.platform == "win32":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                yield Path(winreg.QueryValueEx(key, "InstallPath")[0])
    for variable, pattern in (("PROGRAMFILES", "R/R-*"), ("LOCALAPPDATA", "Programs/R/R-*")):
        if folder := os.environ.get(variable):
            versions = Path(folder).glob(pattern)
            yield from sorted(versions, key=lambda path: natural_order(path.name), reverse=True)
    yield Path("/Library/Frameworks/R.framework/Resources")


def find_rscript() -> str | None:
    """The one on the PATH, or else that of the first installation found."""
    folders = [None, *(home / "bin" for home in _homes_of_r())]
    return next(filter(None, (shutil.which("Rscript", path=folder) for folder in folders)), None)


def _run_r(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [find_rscript() or "Rscript", "--no-init-file", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    )


def what_r_lacks() -> str:
    """`Rscript`, `lmerTest`, or nothing if the script can run."""
    if not find_rscript():
        return "Rscript"
    return "lmerTest" if _run_r("-e", "find.package('lmerTest')").returncode else ""


def mixed_models(trials: pd.DataFrame, effects: pd.DataFrame) -> tuple[pd.DataFrame | None, str]:
    """The table, or else why there is none."""
    if lacking := what_r_lacks():
        return None, _say("no_r", lacking=lacking)
    note("Fitting mixed models in R.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_content(folder / "analysis.R", SCRIPT)
        write_content(folder / "trials.csv", trials)
        if len(effects):
            write_content(folder / "effects.csv", effects)
        if (done := _run_r(str(folder / "analysis.R"))).returncode:
            return None, _say("r_failed", error=done.stderr.strip()[-400:])
        table = pd.read_csv(folder / "mixed.csv", dtype=str, keep_default_na=False)
    table[_LABELS] = table[_LABELS].map(unguarded)
    return table.assign(**{name: pd.to_numeric(table[name], "coerce") for name in _NUMBERS}), ""
