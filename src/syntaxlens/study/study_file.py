"""Reads `study.toml`. The file is data: nothing in it is imported, evaluated or connected to."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any, NoReturn

from syntaxlens.core import SyntaxLensError, listing, suggestion
from syntaxlens.core.options import Option
from syntaxlens.data.formats.decoding import existing_file, read_text
from syntaxlens.models.options import INPUT_EMBEDDINGS
from syntaxlens.study.analysis import (
    STIMULI,
    STUDY_FORMAT_VERSION,
    Analysis,
    located_model,
    located_option,
    paths_in,
    study_options,
)
from syntaxlens.study.spec import steps

_MOST_BYTES = 2**20
_MOST_ANALYSES = 200
_FOR_ALL = (STIMULI, "models", "seed", "precision", "device")
_TOP = ("format_version", "title", "columns", "analysis", *_FOR_ALL)
_READING_PANELS = ("Columns", "Critical word", "Exclusions", "File", "Raw files")
_NAME = re.compile(r"[^\W_][\w -]{0,60}(?<! )")
_Keys = tuple[str, ...]
"""The way to a value, from the top of the file."""


@dataclass(frozen=True)
class StudyPlan:
    title: str
    analyses: dict[str, Analysis]
    places: dict[str, str]
    """Where each analysis stands in the file."""


def study_text(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise SyntaxLensError(
            f"{path} is over the limit of 1 MB for a study file. Name another file."
        )
    return "".join(f"{line}\n" for line in read_text(path, None).splitlines())


def _parsed(text: str, path: Path) -> "_StudyFile":
    try:
        return _StudyFile(path, tomllib.loads(text), text.splitlines())
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SyntaxLensError(
            f"{path} is not TOML: {error}. Put text in straight quotes, and write paths with "
            "forward slashes."
        ) from None


def read_study(path: Path, only: str | None = None) -> StudyPlan:
    """The whole file, or `only` one analysis, is checked, so that a fault stops it before any
    work."""
    return _parsed(study_text(path), path).study(only)


def analyses_as_written(text: str, path: Path) -> dict[str, dict[str, Any]]:
    """Each with its `command` and all that it inherits. Values and files are not looked at."""
    study = _parsed(text, path)
    found = {name: study.written(name, own) for name, own in study.listed().items()}
    return {
        name: {"command": command} | {key: value for key, (value, _) in given.items()}
        for name, (command, given) in found.items()
    }


def unused_columns(content: dict[str, Any]) -> list[str]:
    """The keys of [columns] that no analysis of the study's stimuli takes."""
    sharing = [
        (name, own) for name, own in content.get("analysis", {}).items() if STIMULI not in own
    ]
    specs = [steps()[str(own.get("command", name))] for name, own in sharing]
    return [
        key
        for key in content.get("columns", {})
        if not any(key in study_options(spec) for spec in specs)
    ]


def checked_analysis(written: dict[str, Any], path: Path) -> Analysis:
    """A record may come from anyone, so it passes the same checks as a study file."""
    return _StudyFile(path, {}, []).analysis("the run", written)


def _column_keys() -> list[str]:
    """What can stand under [columns]: the options that say how to read the stimuli."""
    options = (entry for spec in steps().values() for entry in study_options(spec).items())
    return list({key: None for key, declared in options if declared.panel in _READING_PANELS})


@dataclass(frozen=True)
class _StudyFile:
    path: Path
    content: dict[str, Any]
    lines: list[str]

    def place(self, *keys: str) -> str:
        """The line of the innermost key that can be found. tomllib keeps no positions."""
        table: list[str] = []
        best, line = 0, None
        for number, text in enumerate(self.lines, 1):
            if match := re.match(r"\s*(\[*)([^\[\]=#]+)[\]=]", text):
                parts = [part.strip(" \t\"'") for part in match[2].split(".")]
                table, full = (parts, parts) if match[1] else (table, table + parts)
                depth = min(len(full), len(keys))
                if depth > best and full[:depth] == list(keys[:depth]):
                    best, line = depth, number
        return f"{self.path}, line {line}" if line else str(self.path)

    def refuse(self, keys: _Keys, cause: str) -> NoReturn:
        raise SyntaxLensError(f"{self.place(*keys)}: {cause}")

    def table(self, value: Any, known: Collection[str] | None, *keys: str) -> dict[str, Any]:
        """The value, if it is a table that has only the `known` keys."""
        if not isinstance(value, dict):
            self.refuse(
                keys,
                f"{keys[-1]!r} must be a table. Start one with a line such as [analysis.score] or "
                "[columns].",
            )
        for key in value:
            if known is not None and key not in known:
                self.refuse((*keys, key), f"there is no key {key!r} here.{_hint(key, known, keys)}")
        return value

    def listed(self) -> dict[str, dict[str, Any]]:
        version = self.content.get("format_version", 1)
        if type(version) is not int or not 1 <= version <= STUDY_FORMAT_VERSION:
            self.refuse(
                ("format_version",),
                f"this syntaxlens reads study files up to format {STUDY_FORMAT_VERSION}, and this "
                f"one has {version!r}. Upgrade syntaxlens to run it.",
            )
        top = self.table(self.content, _TOP)
        self.table(top.get("columns", {}), _column_keys(), "columns")
        listed = self.table(top.get("analysis", {}), None, "analysis")
        if listed:
            self.require_folder_names(list(listed))
        return {name: self.table(own, None, "analysis", name) for name, own in listed.items()}

    def study(self, only: str | None) -> StudyPlan:
        listed = {name: own for name, own in self.listed().items() if only in (None, name)}
        self.require_folder_names(list(listed))
        analyses = {name: self.analysis(name, own) for name, own in listed.items()}
        for key in () if only else unused_columns(self.content):
            self.refuse(
                ("columns", key), f"no analysis of the study's stimuli takes {key!r}. Remove it."
            )
        places = {name: self.place("analysis", name) for name in listed}
        return StudyPlan(str(self.content.get("title", self.path.stem)), analyses, places)

    def require_folder_names(self, names: list[str]) -> None:
        if not 0 < len(names) <= _MOST_ANALYSES:
            self.refuse(
                ("analysis",),
                f"a study needs 1 to {_MOST_ANALYSES} analyses. Start each with a line such as "
                "[analysis.score].",
            )
        folded = [name.casefold() for name in names]
        for name in names:
            if not _NAME.fullmatch(name) or folded.count(name.casefold()) > 1:
                self.refuse(
                    ("analysis", name),
                    f"{name!r} will name a folder. Use letters, digits, - and _, and let names "
                    "differ in more than case.",
                )

    def written(
        self, name: str, written: dict[str, Any]
    ) -> tuple[str, dict[str, tuple[Any, _Keys]]]:
        """An analysis's command, and what it is given."""
        here = ("analysis", name)
        command = str(written.get("command", name))
        if command not in steps():
            self.refuse(
                (*here, "command"),
                f"there is no command {command!r}.{suggestion(command, steps())} Set `command` "
                f"to one of {listing(steps())}.",
            )
        taken = study_options(steps()[command])
        return command, self.given(here, self.table(written, ["command", *taken], *here), taken)

    def analysis(self, name: str, written: dict[str, Any]) -> Analysis:
        here, (command, given) = ("analysis", name), self.written(name, written)
        taken = study_options(steps()[command])
        for key, declared in taken.items():
            if declared.default is MISSING and not given.get(key, [None])[0]:
                self.refuse(
                    here,
                    f"the analysis {name!r} has no `{key}`. Add that here, or at the top of the "
                    "file.",
                )
        values = {}
        for key, (value, keys) in given.items():
            try:
                values[key] = self.located(key, value, taken[key])
            except SyntaxLensError as error:
                self.refuse(keys, str(error))
        analysis = Analysis(command, values.pop("models", {}), values)
        try:
            analysis.request(Path(name))
        except SyntaxLensError as error:
            # A message starts with the option that it is about.
            about = str(error).split()[0].strip("-").replace("-", "_")
            self.refuse(given[about][1] if about in given else here, str(error))
        return analysis

    def given(
        self, here: _Keys, written: dict[str, Any], taken: Collection[str]
    ) -> dict[str, tuple[Any, _Keys]]:
        """Each value that an analysis gets, with where it stands. The nearest one counts."""
        top = self.content
        given: dict[str, tuple[Any, _Keys]] = {
            key: (top[key], (key,)) for key in _FOR_ALL if key in top
        }
        if STIMULI not in written:
            columns = top.get("columns", {})
            given |= {key: (value, ("columns", key)) for key, value in columns.items()}
        given |= {key: (value, (*here, key)) for key, value in written.items()}
        return {key: found for key, found in given.items() if key in taken}

    def located(self, key: str, value: Any, declared: Option) -> Any:
        """The value as the call takes it, with its files found."""
        folder = self.path.absolute().parent
        if declared.kind == "model":
            return _models(value, folder)
        value = located_option(declared, _as_kind(key, value, declared), folder)
        for path in paths_in(value):
            if not path.is_dir():
                existing_file(path)
        return value


def _models(value: Any, folder: Path) -> dict[str, str | Path]:
    names = [value] if isinstance(value, str) else value
    typed = list(names.values()) if isinstance(names, dict) else names
    if not isinstance(typed, list) or not all(model and isinstance(model, str) for model in typed):
        raise SyntaxLensError(
            'give models as a list, as in ["random"], or as a table that names them.'
        )
    if len(set(names)) < len(names):
        raise SyntaxLensError("a model is given twice. Give it once.")
    models = {name: located_model(model, folder) for name, model in zip(names, typed, strict=True)}
    for model in models.values():
        bare = model.removeprefix(INPUT_EMBEDDINGS) if isinstance(model, str) else ""
        if bare not in ("", "random") and not Path(bare).is_absolute() and Path(bare).exists():
            raise SyntaxLensError(
                f"{bare!r} is in the working folder, but not beside the study file. Give its "
                "path from there."
            )
    return models


def _hint(key: str, known: Collection[str], keys: _Keys) -> str:
    if key == "scheduler":
        return " A study file cannot name a cluster, since that could run code."
    if not keys and key in _column_keys():
        return " Put it under [columns]."
    if keys == ("columns",) and key in _TOP:
        return " Put it at the top of the file, above [columns]."
    return suggestion(key, known) or f" Choose from {listing(known, 40)}."


def _as_kind(key: str, value: Any, declared: Option) -> Any:
    """Refuse a value of the wrong shape. The request itself checks numbers and choices."""
    if declared.kind == "switch":
        if not isinstance(value, bool):
            raise SyntaxLensError(f"{key} cannot be {value!r}. Give true or false, without quotes.")
        return value
    if declared.kind in ("integer", "count", "number") and not isinstance(value, bool):
        return value
    if isinstance(value, Mapping) and declared.many == "pairs":
        return {name: _as_text(name, entry, many=key == "keep") for name, entry in value.items()}
    if isinstance(value, list) and declared.many == "groups":
        return [_as_text(key, entry, many=True) for entry in value]
    return _as_text(key, value, many=bool(declared.many))


def _as_text(key: str, value: Any, *, many: bool) -> Any:
    """A number may stand for a name, such as that of a sheet."""
    if isinstance(value, list) and many:
        return [_as_text("An entry", entry, many=False) for entry in value]
    if type(value) not in (str, int, float):
        wanted = "text in quotes, or a list" if many else "text in quotes, or a number"
        raise SyntaxLensError(f"{key} cannot be {value!r}. Give {wanted}.")
    return str(value)
