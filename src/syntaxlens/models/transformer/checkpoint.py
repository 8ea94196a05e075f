"""Finds a Hugging Face model's files and identifies them, without importing torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syntaxlens.core.cache import remembered_sha256
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import digest
from syntaxlens.core.progress import note

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(txt|json)|.*\.(model|spm)")
_SETTINGS = re.compile(
    r"(config|tokenizer_config|special_tokens_map|added_tokens|model\.safetensors\.index)\.json"
    r"|merges\.txt|bpe\.codes"
)


class HubUnreachableError(SyntaxLensError):
    """The model may well exist, but is not on this machine and cannot be fetched."""


@dataclass(frozen=True)
class Checkpoint:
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
        return sorted(path for path in self.folder.iterdir() if _is_needed(path.name))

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


def _is_needed(name: str) -> bool:
    return "/" not in name and any(
        kind.fullmatch(name) for kind in (_WEIGHTS, _VOCABULARY, _SETTINGS)
    )


def _what_is_missing(names: list[str]) -> str | None:
    weights = [name for name in names if _WEIGHTS.fullmatch(name)]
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
    if not any(map(_VOCABULARY.fullmatch, names)):
        return "has no tokeniser files. Save the tokeniser into the same folder"
    return None


def looks_like_hub_id(name: str) -> bool:
    is_file_name = re.search(r"\.(txt|vec|bin|gz|bz2|xz|zip|csv)$", name, re.IGNORECASE)
    return bool(_HUB_ID.fullmatch(name)) and not is_file_name


def folder_checkpoint(name: str, folder: Path) -> Checkpoint:
    if problem := _what_is_missing([path.name for path in folder.iterdir()]):
        raise SyntaxLensError(f"{name} {problem}.")
    return Checkpoint(name, folder.absolute())


def hub_checkpoint(name: str) -> Checkpoint:
    """Use the copy on this machine if there is one, so that results do not change under a study."""
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
    except ValueError:
        config = None
    folder = Path(config).parent if isinstance(config, str) else None
    if folder is None or _what_is_missing(
        [path.name for path in folder.iterdir() if path.exists()]
    ):
        folder = _download(name, repository, revision or None)
    return Checkpoint(name, folder, folder.name)


def _download(name: str, repository: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download, list_repo_files

    try:
        names = [
            file for file in list_repo_files(repository, revision=revision) if _is_needed(file)
        ]
        if problem := _what_is_missing(names):
            raise SyntaxLensError(f"{name} {problem}.")
        note(f"Downloading {name} from Hugging Face. This happens once.")
        # Weights come last, so that their presence shows an interrupted download to be whole.
        for file in sorted(names, key=lambda file: bool(_WEIGHTS.fullmatch(file))):
            path = hf_hub_download(repository, file, revision=revision)
        return Path(path).parent
    except SyntaxLensError:
        raise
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
