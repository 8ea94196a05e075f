"""`data` and `cache`: what syntaxlens keeps on this machine."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from syntaxlens.core.cache import SECTIONS, cache_root, clear_section, section_bytes
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import as_list, require_choice
from syntaxlens.core.progress import note
from syntaxlens.text.downloads import DATA_SETS, fetch, present

_QUICK_TO_REMAKE = ("sentences", "lexicons", "hashes")


def list_data(*, data: PathLike | None = None) -> pd.DataFrame:
    """The public data sets, with their credit, their licence and, if they are here, their path."""
    rows = [
        {"name": name, **asdict(facts), "path": str(present(name, data) or "")}
        for name, facts in DATA_SETS.items()
    ]
    return pd.DataFrame(rows)


def get_data(name: str, *, data: PathLike | None = None) -> Path:
    """A data set's folder: in `data` or `SYNTAXLENS_DATA`, or else downloaded once."""
    require_choice("The data set", name, DATA_SETS)
    note(f"Data set {name}. Credit: {DATA_SETS[name].credit}; licence: {DATA_SETS[name].licence}.")
    return fetch(name, data)


def list_cache() -> pd.DataFrame:
    """Each section of the cache, with its size."""
    rows = [
        (name, content, section_bytes(name) / 1e6, str(cache_root() / name))
        for name, content in SECTIONS.items()
    ]
    return pd.DataFrame(rows, columns=["section", "content", "megabytes", "path"])


def clear_cache(sections: str | Sequence[str] | None = None) -> None:
    """Delete sections of the cache, or `all`. By default, downloads and trained models stay."""
    chosen = as_list(sections) or list(_QUICK_TO_REMAKE)
    for name in chosen:
        require_choice("The section", name, [*SECTIONS, "all"])
    chosen = list(SECTIONS) if "all" in chosen else chosen
    freed = sum(map(section_bytes, chosen))
    for name in chosen:
        clear_section(name)
    note(f"Cleared {', '.join(chosen)}, freeing {freed / 1e6:,.1f} MB.")
