"""An analysis: all that it takes to do a run again. It is saved in `run.json` and `study.toml`.

Paths are absolute in memory, and relative to the file when written down. The command line imports
this before it knows the command, so the slow imports stand inside the functions.
"""

import html
import os
import re
from collections.abc import Callable, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from syntaxlens.core import SyntaxLensError, as_path, digest, is_file
from syntaxlens.core.options import Option
from syntaxlens.core.ownership import inputs_so_far
from syntaxlens.models.options import INPUT_EMBEDDINGS
from syntaxlens.study.record import as_plain
from syntaxlens.study.spec import Spec, steps

STIMULI = "stimuli"
STIMULUS_FILE = "stimulus_file"
"""The key for a `--stimuli` that accompanies the data, since `stimuli` is the data itself."""
DATA_SET = "data:"
STUDY_FORMAT_VERSION = 1


def study_options(spec: Spec) -> dict[str, Option]:
    """What a study file can give a command, by key. A cluster would run code, so none is named."""
    keys = {STIMULI: STIMULUS_FILE, spec.source: STIMULI}
    return {
        keys.get(name, name): declared
        for name, declared in spec.options.items()
        if declared.scope != "call"
    }


@dataclass(frozen=True)
class Analysis:
    command: str
    models: dict[str, str | Path]
    """By the name that the results give them."""
    options: dict[str, Any]
    """Those that were given, with the input as `stimuli`. A file is a `Path`."""
    lacks: list[str] = field(default_factory=list)
    """What was a Python object, which no file can name."""

    @classmethod
    def of(cls, spec: Spec, request: Any) -> "Analysis":
        from syntaxlens.registry import by_name

        analysis = cls(spec.name, {}, {})
        given: Any = getattr(request, "models", None)
        has_models = given is not None and not (isinstance(given, Sized) and not len(given))
        for name, model in by_name(given).items() if has_models else ():
            if isinstance(model, str | os.PathLike):
                analysis.models[name] = located_model(os.fspath(model), Path.cwd())
            else:
                analysis.lacks.append(f"the model {name!r}")
        for key, declared in study_options(spec).items():
            value = getattr(request, declared.name)
            is_default = type(value) is type(declared.default) and value == declared.default
            if is_default or key == "models" or declared.scope != "results":
                continue
            if declared.kind == "file" and not _names_files(value, declared):
                analysis.lacks.append(f"the table for `{key}`")
            else:
                analysis.options[key] = located_option(declared, as_plain(value), Path.cwd())
        return analysis

    @property
    def spec(self) -> Spec:
        return steps()[self.command]

    def request(self, out: Path, **wherever_taken: Any) -> Any:
        """The request that saves this analysis in `out`."""
        spec = self.spec
        declared = study_options(spec)
        given = {declared[key].name: value for key, value in self.options.items()}
        given = {name: _with_paths(value, _as_typed) for name, value in given.items()}
        given |= {name: value for name, value in wherever_taken.items() if name in spec.options}
        if self.models:
            given["models"] = self.models
        return spec.request(**given, **{str(spec.folder_option): out})

    def pinned(self, described: Mapping[str, Mapping[str, Any]]) -> "Analysis":
        """With each Hugging Face model held to the revision that a run recorded."""
        models = dict(self.models)
        for name, model in self.models.items():
            if isinstance(model, str) and (revision := described.get(name, {}).get("revision")):
                models[name] = f"{model.partition('@')[0]}@{revision}"
        return replace(self, models=models)

    def written(self, folder: Path) -> dict[str, Any]:
        """As a step of a study file that lies in `folder`."""

        def relative(value: Any) -> Any:
            return _with_paths(value, lambda path: _portable(path, folder))

        def relative_model(model: str | Path) -> str:
            path = Path(str(model).removeprefix(INPUT_EMBEDDINGS))
            if isinstance(model, str) and path.is_absolute():
                return INPUT_EMBEDDINGS + relative(path)
            return relative(model)

        written = {"command": self.command}
        written |= {key: relative(value) for key, value in self.options.items()}
        models = {name: relative_model(model) for name, model in self.models.items()}
        more = {"models": models, "lacks": self.lacks}
        return written | {key: value for key, value in more.items() if value}

    def study_file(self, folder: Path) -> str:
        written = self.written(folder)
        heading = "# Makes these results again: syntaxlens run study.toml"
        if lacks := written.pop("lacks", None):
            heading += (
                "\n# First add what was given as a Python object, and so is missing here: "
                f"{ascii(lacks)[1:-1]}"
            )
        study = {"format_version": STUDY_FORMAT_VERSION, "analysis": {self.command: written}}
        return f"{heading}\n\n{tomli_w.dumps(study)}"

    def checksums(self) -> dict[str, str]:
        """Of what each option's files hold now."""
        from syntaxlens.core.cache import remembered_sha256

        found = {}
        for key, value in self.options.items():
            listed = (
                file for path in paths_in(value) for file in sorted(path.rglob("*")) or [path]
            )
            files = [file for file in listed if file.is_file()]
            if sums := list(map(remembered_sha256, files)):
                names = [file.name for file in files]
                found[key] = sums[0] if len(sums) == 1 else digest(names, sums)
        return found

    def fingerprint(self) -> str:
        """Of all that the results depend on, wherever the files lie. It finds every model."""
        from syntaxlens.core.cache import result_key
        from syntaxlens.registry import identity_of

        models = [(name, identity_of(model)) for name, model in self.models.items()]
        options = {
            key: _with_paths(value, lambda path: path.name)
            for key, value in self.options.items()
            if key != "device"
        }
        surroundings = self.request(Path()).surroundings()
        return result_key(self.command, models, options, self.checksums(), surroundings)


class Origin(NamedTuple):
    """Where a result came from. Its inputs may have changed by the time that it is saved."""

    analysis: Analysis
    checksums: dict[str, str]
    inputs: tuple[Path, ...]

    @classmethod
    def of(cls, analysis: Analysis) -> "Origin":
        return cls(analysis, analysis.checksums(), inputs_so_far())

    def made_relative(self, content: Any, folder: Path) -> Any:
        """Text, a table or a record, with each input's absolute path as seen from `folder`.

        People share results folders, and an absolute path names its owner and their projects.
        """
        if not self.inputs:
            return content
        paths = sorted({str(path) for path in self.inputs}, key=len, reverse=True)
        names = {path: _portable(Path(path), folder) for path in paths}
        names |= {html.escape(path, quote=False): html.escape(names[path], False) for path in paths}
        pattern = re.compile(rf"(?<![\w./])(?:{'|'.join(map(re.escape, names))})")
        return _with_texts(content, partial(pattern.sub, lambda match: names[match[0]]))


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy in which each text is changed, wherever it stands."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {_with_texts(key, change): _with_texts(value[key], change) for key in value}
    if isinstance(value, list | tuple):
        return [_with_texts(entry, change) for entry in value]
    if hasattr(value, "columns"):
        value = value.copy(deep=False)
        for name, cells in value.select_dtypes(exclude=["number", "bool"]).items():
            texts = {cell: _with_texts(cell, change) for cell in cells.dropna().unique()}
            if any(old != new for old, new in texts.items()):
                value[name] = cells.map(texts)
    return value


def paths_in(value: Any) -> list[Path]:
    entries = value if isinstance(value, list) else [value]
    return [entry for entry in entries if isinstance(entry, Path)]


def _with_paths(value: Any, change: Callable[[Path], Any]) -> Any:
    if isinstance(value, list):
        return [_with_paths(entry, change) for entry in value]
    return change(value) if isinstance(value, Path) else value


def _names_files(value: Any, declared: Option) -> bool:
    entries = value if declared.many and isinstance(value, list | tuple) else [value]
    return all(isinstance(entry, str | os.PathLike) for entry in entries)


def located_option(declared: Option, value: Any, folder: Path) -> Any:
    """A file's name as an absolute path, and any other value as it is."""
    if declared.kind == "file":
        if isinstance(value, list):
            return [_path(entry, folder) for entry in value]
        return _path(value, folder)
    if declared.kind == "file or column" and is_file(_path(value, folder)):
        return _path(value, folder)
    return value


def located_model(model: str, folder: Path) -> str | Path:
    """A path where the folder has such a model, and otherwise a name."""
    from syntaxlens.models.transformer.pretrained import looks_like_hub_id

    if model.startswith(INPUT_EMBEDDINGS):
        return INPUT_EMBEDDINGS + str(located_model(model.removeprefix(INPUT_EMBEDDINGS), folder))
    path = _path(model, folder)
    return model if model == "random" or (looks_like_hub_id(model) and not path.exists()) else path


def _path(name: str, folder: Path) -> Path:
    from syntaxlens.data.formats.data_sets import fetch

    if name.startswith(DATA_SET):
        data_set, _, inside = name.removeprefix(DATA_SET).partition("/")
        return fetch(data_set).absolute() / inside
    return (folder / as_path(name)).absolute()


def _portable(path: Path, folder: Path) -> str:
    """The path as a study file in `folder` names it."""
    from syntaxlens.core.cache import cache_root
    from syntaxlens.data.formats.data_sets import local_root, present

    # Links are followed up to the file, whose own name may tell its format.
    path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
    with suppress(SyntaxLensError):
        root = (local_root(None) or cache_root() / "data").resolve()
        if root in path.parents and present(path.relative_to(root).parts[0], None):
            return DATA_SET + path.relative_to(root).as_posix()
    with suppress(ValueError):  # on Windows, another drive
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    return path.as_posix()


def _as_typed(path: Path) -> Path:
    """Files are named in reports, where a path from the working folder reads best."""
    with suppress(ValueError):  # on Windows, another drive
        return Path(min(os.path.relpath(path.parent.resolve() / path.name), str(path), key=len))
    return path
