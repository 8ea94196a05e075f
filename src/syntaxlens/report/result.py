"""What every study's result has."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from syntaxlens.core import PathLike
from syntaxlens.core.ownership import guarding, inputs_so_far
from syntaxlens.report.analysis import Analysis
from syntaxlens.report.html import Page, Section, notebook_html
from syntaxlens.report.saving import STUDY_FILE, Content, save_folder
from syntaxlens.report.style import Figure


def caveat_table(found: Iterable[tuple[str, str]] = ()) -> pd.DataFrame:
    return pd.DataFrame(list(found), columns=["kind", "text"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A study gives its tables, its `answer`, its `figure` and its page, and gets the rest."""

    table: pd.DataFrame
    run: dict[str, Any]
    caveats: pd.DataFrame = field(default_factory=caveat_table)
    _inputs: tuple[Path, ...] = field(default_factory=inputs_so_far)
    _attachments: Mapping[str, str] = field(default_factory=dict)
    """Further files to save, by name."""
    _analysis: Analysis | None = field(default_factory=Analysis.of_current_call)
    _checksums: dict[str, str] = field(init=False)
    """Of the inputs, which may have changed by the time that the result is saved."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_checksums", self._analysis.checksums() if self._analysis else {})

    @property
    def answer(self) -> list[str]:
        """The findings, in plain sentences."""
        return self._answer()

    def figure(self) -> Figure:
        """Draw the main figure.

        Returns:
            A Matplotlib figure, to restyle or save.

        Examples:
            >>> sl.compare("relatives.csv", "random", dimensions=16).figure().savefig("grid.pdf")
        """
        return self._figure()

    def save(self, out: PathLike, *, overwrite: bool = False) -> Path:
        """Write the tables, `report.html`, `figures/`, `run.json` and `study.toml`.

        Args:
            out: The folder to write into. Earlier results of the same command are replaced.
            overwrite: Also replace another command's results, and other files with the same
                names. The inputs and models are never replaced.

        Returns:
            That folder.

        Examples:
            >>> sl.compare("relatives.csv", "random", dimensions=16).save("results").name
            'results'
        """
        record = {**self.run, "answer": self.answer, "caveats": self.caveats.to_dict("records")}
        files = {**self._page().files(), **self._files(), **self._attachments}
        record["figure"] = next((name for name in files if name.endswith(".svg")), None)
        if self._analysis:
            analysis, folder = self._analysis.pinned(self.run["models"]), Path(out).expanduser()
            record |= {"analysis": analysis.written(folder), "input_checksums": self._checksums}
            files[STUDY_FILE] = analysis.study_file(folder)
        with guarding(self._inputs):
            return save_folder(out, files, record, overwrite=overwrite)

    def _opening(self) -> list[Section]:
        caveats = list(self.caveats["text"])
        nothing = [] if caveats else ["None of the checks raised a caveat."]
        return [
            Section("The answer", self.answer, style="answer"),
            Section("Caveats", nothing, caveats, style="caveats"),
        ]

    def _answer(self) -> list[str]:
        raise NotImplementedError

    def _figure(self) -> Figure:
        raise NotImplementedError

    def _page(self) -> Page:
        raise NotImplementedError

    def _tables(self) -> Mapping[str, pd.DataFrame]:
        return {"results": self.table}

    def _files(self) -> Mapping[str, Content]:
        return {f"{name}.csv": table for name, table in self._tables().items() if len(table)}

    def _preview(self) -> pd.DataFrame | None:
        return self.table

    def __repr__(self) -> str:
        preview = self._preview()
        return "\n".join([*self.answer, *([] if preview is None else [str(preview)])])

    def _repr_html_(self) -> str:
        return notebook_html([*self.answer, *self.caveats["text"]], self.figure(), self._preview())
