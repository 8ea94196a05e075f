"""Finds a Hugging Face model's files and identifies them, without importing torch."""

import json
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from syntaxlens.core import PathLike, SyntaxLensError, digest, note
from syntaxlens.core.cache import remembered_sha256
from syntaxlens.models.store import is_stored_model

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")
_WEIGHTS = ["model.safetensors", "model-*-of-*.safetensors"]
_VOCABULARY = ["tokenizer.json", "vocab.txt", "vocab.json", "*.model", "*.spm"]
_SETTINGS = [
    *("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("model.safetensors.index.json", "merges.txt", "bpe.codes"),
]


class HubUnreachableError(SyntaxLensError):
    """The model may well exist, but is not on this machine and cannot be fetched."""


@dataclass(frozen=True)
class Pretrained:
    name: str
    folder: Path
    revision: str | None = None

    @property
    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "config.json").read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError) as error:
            raise SyntaxLensError(
                f"{self.name}: config.json cannot be read ({error}). Download the model again."
            ) from error

    @property
    def files(self) -> list[Path]:
        needed = _WEIGHTS + _VOCABULARY + _SETTINGS
        return sorted(path for path in self.folder.iterdir() if _matches(path.name, needed))

    def identity(self, *, cache: bool = True) -> str:
        """A hash of the weights, the configuration and the tokeniser, wherever they lie."""
        return digest([(path.name, remembered_sha256(path, cache=cache)) for path in self.files])

    def describe(self, *, cache: bool = True) -> dict[str, Any]:
        return {
            "kind": "transformer",
            "architecture": self.config.get("model_type"),
            "revision": self.revision,
            "sha256": self.identity(cache=cache),
        }


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _what_is_missing(folder: Path) -> str | None:
    names = [path.name for path in folder.iterdir() if path.exists()]
    weights = [name for name in names if _matches(name, _WEIGHTS)]
    shards = [int(match[1]) for name in weights if (match := re.search(r"of-(\d+)", name))]
    if "config.json" not in names:
        return (
            "has no config.json, so it is neither a Hugging Face model nor a trained one. Check "
            "the name"
        )
    if not weights:
        return (
            "has no safetensors weights. Other formats are pickles, which can run code and are "
            "never opened. Convert it with save_pretrained(), and name that folder"
        )
    if shards and len(shards) < shards[0]:
        return "lacks some of its weight files. Download it again"
    if not any(_matches(name, _VOCABULARY) for name in names):
        return "has no tokeniser files. Save the tokeniser into the same folder"
    return None


def looks_like_hub_id(name: str) -> bool:
    is_file_name = re.search(r"\.(txt|vec|bin|gz|bz2|xz|zip|csv)$", name, re.IGNORECASE)
    return bool(_HUB_ID.fullmatch(name)) and not is_file_name


def find_folder(model: PathLike) -> Pretrained | None:
    name, folder = os.fspath(model), Path(model).expanduser()
    if not (name and folder.is_dir()) or is_stored_model(folder):
        return None
    if problem := _what_is_missing(folder):
        raise SyntaxLensError(f"{name} {problem}.")
    return Pretrained(name, folder.absolute())


def hub_model(name: str) -> Pretrained:
    """Use the copy on this machine if there is one, so that results do not change under a study."""
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
    except ValueError:
        config = None
    folder = Path(config).parent if isinstance(config, str) else None
    if folder is None or _what_is_missing(folder):
        folder = _download(name, repository, revision or None)
        if problem := _what_is_missing(folder):
            raise SyntaxLensError(f"{name} {problem}.")
    return Pretrained(name, folder, folder.name)


def _download(name: str, repository: str, revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download

    fetch = partial(snapshot_download, repository, revision=revision, ignore_patterns="*/*")
    try:
        fetch(allow_patterns=_SETTINGS + _VOCABULARY)
        note(f"Downloading {name} from Hugging Face. This happens once.")
        # Weights come last, so that their presence shows an interrupted download to be whole.
        return Path(fetch(allow_patterns=_WEIGHTS))
    except Exception as error:  # the HTTP library behind the hub client varies by release
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise SyntaxLensError(
                f"There is no model {name!r}: it is not 'random', a file or folder, or a Hugging "
                "Face model open to you. Check the spelling; for a gated one, run `hf auth login`."
            ) from error
        raise HubUnreachableError(
            f"{name!r} is not a file or folder, and could not be fetched from Hugging Face "
            f"({str(error).splitlines()[0] if str(error) else type(error).__name__}). Check the "
            "network and the disk, or name a folder that holds the model."
        ) from error
