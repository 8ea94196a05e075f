"""Mixed models, by R's lmerTest. The script is fixed, and users' text reaches it only as data."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import pandas as pd

from syntaxlens.core import note, warn
from syntaxlens.data.formats.table_writer import unguarded
from syntaxlens.data.trials import natural_order
from syntaxlens.statistics.contrasts import Contrast
from syntaxlens.study.prose import Wording
from syntaxlens.study.saving import write_content

_LABELS = ["model", "outcome", "term", "region"]
_NUMBERS = ["estimate", "low", "high", "se", "t", "df", "p_value", "n"]
NONE = pd.DataFrame(columns=[*_LABELS, *_NUMBERS, "formula", "dropped", "warning"])
_say = Wording(__name__)


def script_in(package: str | None) -> str:
    """The functions that all our scripts share, and then the analysis.R of this package."""
    parts = files(__package__) / "mixed.R", files(str(package)) / "analysis.R"
    return "".join(part.read_text(encoding="utf-8") for part in parts)


def weights_of(contrasts: Iterable[Contrast]) -> pd.DataFrame:
    rows = [(each.name, *weight) for each in contrasts for weight in each.weights.items()]
    return pd.DataFrame(rows, columns=["contrast", "condition", "weight"])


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
    # From its usual small heap, R would search for garbage again and again as it loads lme4.
    command = [find_rscript() or "Rscript", "--no-init-file", "--min-nsize=3M", *arguments]
    # R takes settings, and with them code, from a .Renviron in the folder where it starts.
    return subprocess.run(
        command,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
    )


def what_r_lacks(*others: str) -> str:
    """`Rscript`, lmerTest or another of these packages; or nothing if the script can run."""
    if not find_rscript():
        return "Rscript"
    finding = (
        name for name in ("lmerTest", *others) if _run_r("-e", f"find.package('{name}')").returncode
    )
    return next(finding, "")


def mixed_models(
    script: str, tables: Mapping[str, pd.DataFrame]
) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
    """What the script makes of these tables, and a caveat on whatever it could not fit."""
    if lacking := what_r_lacks(*{"ordinal"}.intersection(tables["trials"]["kind"].unique())):
        return NONE, _warning("no_r", lacking=lacking)
    note("Fitting mixed models in R.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_content(folder / "analysis.R", script)
        for name, table in tables.items():
            if len(table):
                write_content(folder / f"{name}.csv", table)
        if (done := _run_r(str(folder / "analysis.R"))).returncode:
            return NONE, _warning("r_failed", error=done.stderr.strip()[-400:])
        table = pd.read_csv(folder / "mixed.csv", dtype=str, keep_default_na=False)[NONE.columns]
    table[_LABELS] = table[_LABELS].map(unguarded)
    table = table.assign(**{name: pd.to_numeric(table[name], "coerce") for name in _NUMBERS})
    doubtful = table[table["se"].isna() | (table["warning"] != "")]
    places = zip(doubtful["term"], doubtful["region"], strict=True)
    names = dict.fromkeys(f"{term} at {region}" if region else term for term, region in places)
    return table, _warning("unsettled", names=names) if names else []


def _warning(macro: str, **facts: object) -> list[tuple[str, str]]:
    warn(text := _say(macro, **facts))
    return [("mixed models", text)]


def beside(effects: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """For each effect, the mixed model's numbers under the names that `experiment` gives them."""
    names = {"term": "contrast", "low": "estimate_low", "high": "estimate_high", "p_value": "p"}
    keys = ["outcome", "region", "contrast"]
    found = fitted.rename(columns=names).drop_duplicates(keys).set_index(keys)
    numbers = [names.get(name, name) for name in _NUMBERS]
    return effects[keys].astype(str).join(found, on=keys)[numbers].astype(float)
