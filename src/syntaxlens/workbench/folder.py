"""A study's folder, and its `study.toml`. Every path that a browser names passes through
`inside`."""

import os
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any

import tomlkit

from syntaxlens.core import SyntaxLensError, digest
from syntaxlens.core.files import atomic_file
from syntaxlens.models.options import INPUT_EMBEDDINGS
from syntaxlens.study.analysis import DATA_SET, STIMULI, STUDY_FORMAT_VERSION, study_options
from syntaxlens.study.spec import steps
from syntaxlens.study.study_file import analyses_as_written, study_text, unused_columns

STUDY, RESULTS = "study.toml", "study-results"
_MOST_LISTED = 500
MOST_DESCRIBED = 12  # the first screen reads this many files, to say what they hold
Values = dict[str, Any]
"""An analysis as a study file has it, with its `command` and all that it inherits."""


class OutsideError(SyntaxLensError):
    pass


class ConflictError(SyntaxLensError):
    pass


def listed(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return [] if value is None else value if isinstance(value, list) else [value]


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self._lock = root, threading.RLock()

    def inside(self, name: str) -> Path:
        path = self.root / name
        if (
            "\0" in name
            or name.startswith("~")
            or not Path(os.path.realpath(path)).is_relative_to(self.root)
        ):
            raise OutsideError(
                f"{name} lies outside the study's folder, or is a link that leads out of it. Add "
                "the file itself on the Start screen."
            )
        return path

    def under(self, name: str) -> Iterator[str]:
        """A file, or the files of a folder. Any link among them has to stay inside."""
        path = self.inside(name)
        for found in chain([path], path.rglob("*") if path.is_dir() else ()):
            own = Path(os.path.relpath(found, self.root)).as_posix()
            if self.inside(own).is_file():
                yield own

    def contents(self) -> tuple[list[str], list[str]]:
        """The user's files, and the folders that hold a model."""
        files, models = list[str](), list[str]()
        for place, folders, names in islice(os.walk(self.root), _MOST_LISTED):
            here = Path(place).relative_to(self.root)
            folders[:] = sorted(name for name in folders if name[0] != "." and name != RESULTS)
            if {"model.json", "config.json"} & set(names) and here.name:
                models.append(here.as_posix())
                folders.clear()
                continue
            plain = (name for name in sorted(names) if name[0] != "." and name != STUDY)
            files += [
                (here / name).as_posix() for name in plain if not Path(place, name).is_symlink()
            ]
        return files[:_MOST_LISTED], models

    def free_path(self, name: str) -> Path:
        """That of a new file. Nothing is ever written over."""
        path = self.inside(name)
        others = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        return next(own for own in chain([path], others) if not os.path.lexists(own))

    def version(self, file: str = "") -> str:
        """It changes whenever the study file does, or this other one."""
        paths = [self.inside(name) for name in (STUDY, file) if name]
        return digest(
            [(path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()],
            self._text(),
        )

    @contextmanager
    def changing(self, version: str, file: str = "") -> Iterator[None]:
        with self._lock:
            if version != self.version(file):
                raise ConflictError(
                    "The study was changed in another tab or on disk after this page was opened, "
                    "so nothing was saved. Look at how it is now, and then try again."
                )
            yield

    def _text(self) -> str:
        path = self.inside(STUDY)
        return study_text(path) if path.exists() else f"format_version = {STUDY_FORMAT_VERSION}\n"

    def analyses(self) -> dict[str, Values]:
        return analyses_as_written(self._text(), Path(STUDY))

    def free_name(self, command: str) -> str:
        taken = set(map(str.casefold, self.analyses()))
        return next(
            name
            for name in chain([command], (f"{command}-{number}" for number in count(2)))
            if name not in taken
        )

    def inputs(self, values: Values) -> list[str]:
        """The files that an analysis reads. One outside the folder is refused."""
        names = []
        for key, declared in study_options(steps()[values["command"]]).items():
            if "file" in declared.kind or declared.kind == "model":
                names += [
                    str(name).removeprefix(INPUT_EMBEDDINGS) for name in listed(values.get(key))
                ]
        for name in filter(lambda name: name.startswith(DATA_SET), names):
            if ".." in name or Path(name.partition("/")[2]).anchor:
                raise OutsideError(
                    f"{name} lies outside the study's folder and its data set. Check the path."
                )
        return [file for name in names for file in self.under(name)]

    def save(self, changed: Mapping[str, Values | None]) -> None:
        """Set or remove analyses. Whatever stays the same keeps its place, form and comments."""
        document, before = tomlkit.parse(self._text()), self.analyses()
        tables = document.setdefault("analysis", tomlkit.table(is_super_table=True))
        for name, values in changed.items():
            if values is None:
                tables.pop(name, None)
                continue
            if name not in tables:
                tables[name] = {"command": values["command"]} if name != values["command"] else {}
                before[name] = analyses_as_written(document.as_string(), Path(STUDY))[name]
            _assign(tables[name], before[name], values)
        for key in unused_columns(document.unwrap()):
            del document["columns"][key]
        with atomic_file(self.inside(STUDY)) as scratch:
            scratch.write_text(document.as_string(), encoding="utf-8")

    def archive(self, file: IO[bytes]) -> None:
        """The study file, what it reads, and its results. Other files in the folder stay
        private."""
        inputs = chain(*map(self.inputs, self.analyses().values()))
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name in sorted({*self.under(STUDY), *inputs, *self.under(RESULTS)}):
                archive.write(self.root / name, f"{self.root.name}/{name}")


def _assign(table: Any, before: Values, values: Values) -> None:
    dropped = before.keys() - values.keys()
    inherited = dropped - table.keys()
    # With stimuli of its own, an analysis no longer inherits [columns].
    stands_alone = bool(inherited) or values.get(STIMULI) != before.get(STIMULI)
    for key in dropped & table.keys():
        del table[key]
    for key, value in values.items():
        if value != before.get(key) or (stands_alone and key not in table and key != "command"):
            table[key] = value
    for key, declared in study_options(steps()[values["command"]]).items():
        if key in inherited and (key == "models" or declared.default not in (None, False)):
            table[key] = [] if key == "models" else declared.default
