"""What a replication has found so far."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import syntaxlens as sl
from syntaxlens.core import PathLike, SyntaxLensError, digest, note
from syntaxlens.core.cache import cache_is_on, cache_root, remembered_sha256
from syntaxlens.core.ownership import delete_ours
from syntaxlens.models.store import FORMAT_VERSION, DamagedModelError, StoredModel, is_stored_model
from syntaxlens.replication.claims import Claim
from syntaxlens.report.formatting import number
from syntaxlens.report.html import Section

_SEEDS = 5


@dataclass
class Notebook:
    """Collects what a replication finds, and knows where its data and models are."""

    out: Path
    data: PathLike | None
    quick: bool
    seed: int = 0
    glove: PathLike | None = None
    claims: list[Claim] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)

    @property
    def seeds(self) -> range:
        """For results that are pooled. Runs with different `--seed` share none of them."""
        return range(_SEEDS * self.seed, _SEEDS * self.seed + (2 if self.quick else _SEEDS))

    def add(
        self,
        name: str,
        title: str,
        text: str,
        table: pd.DataFrame,
        *,
        shown: pd.DataFrame | None = None,
        figure: Any = None,
    ) -> None:
        self.tables[name] = table
        shown = (table if shown is None else shown).map(
            lambda cell: number(cell) if isinstance(cell, float) else cell
        )
        style = "folded" if len(shown) > 20 else ""
        self.sections.append(
            Section(title, [text], figure=figure, figure_name=name, table=shown, style=style)
        )

    def novels(self) -> list[Path]:
        folder = sl.get_data("novels", data=self.data)
        if not (corpus := sorted(folder.glob("*.txt*"))):
            raise SyntaxLensError(
                f"{folder} holds no .txt or .txt.xz file. Fetch it with `syntaxlens data get "
                "novels`."
            )
        return corpus

    def trained(self, name: str, kind: str, **options: Any) -> Path:
        """A model trained on the novels, which is kept for the next run."""
        corpus, options = self.novels(), {"seed": self.seed, **options}
        checksums = [remembered_sha256(path) for path in corpus]
        key = digest(FORMAT_VERSION, sl.__version__, kind, options, checksums)
        path = (cache_root() if cache_is_on() else self.out) / "models" / f"{name}-{key[:12]}"
        try:
            stored = StoredModel(path) if is_stored_model(path) else None
        except DamagedModelError:
            delete_ours(path, [file.name for file in path.iterdir()])  # its name is our checksum
            stored = None
        if stored:
            note(f"Using the model kept in {path}.")
        else:
            stored = StoredModel(sl.train(kind, corpus, path, overwrite=True, **options).path)
        self.models[name] = {
            "path": str(path),
            **stored.describe(),
            "held_out": stored.manifest.get("held_out"),
        }
        return path
