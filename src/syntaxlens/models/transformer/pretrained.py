"""Finds a Hugging Face model's files and identifies them. Importing this loads no torch."""

import json
import math
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from syntaxlens.core import PathLike, SyntaxLensError, as_path, digest, listing, note
from syntaxlens.core.cache import (
    EntryCache,
    cache_is_on,
    is_sha256_remembered,
    remembered_sha256,
    result_key,
)
from syntaxlens.core.progress import listener
from syntaxlens.models.store import is_stored_model

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_ADAPTER = "adapter_config.json"
_VOCABULARY = ["tokenizer.json", "vocab.txt", "vocab.json", "*.model", "*.spm"]
_SETTINGS = [
    *("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *(_INDEX, "merges.txt", "bpe.codes", _ADAPTER),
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
        patterns = _VOCABULARY + _SETTINGS
        small = [path for path in self.folder.iterdir() if _matches(path.name, patterns)]
        return sorted(small + self.weight_files)

    @property
    def weight_files(self) -> list[Path]:
        return [self.folder / name for name in _weight_names(self.folder)]

    def identity(self, *, cache: bool = True) -> str:
        """A hash of the weights, the configuration and the tokeniser, wherever they lie."""
        if cache and cache_is_on() and not all(map(is_sha256_remembered, self.weight_files)):
            # A new model has no results yet, so torch will be needed. Each takes about as long.
            reading = Thread(target=self._take_checksums, daemon=True)
            reading.start()
            import torch  # noqa: F401

            reading.join()
        return digest([(path.name, remembered_sha256(path, cache=cache)) for path in self.files])

    def results(self, section: str, *how: object, cache: bool) -> EntryCache:
        """What the cache holds of this model's results, when they are computed as `how` says."""
        if not (cache and cache_is_on()):
            return EntryCache(section, "", enabled=False)
        return EntryCache(section, result_key(self.identity(), *how))

    def _take_checksums(self) -> None:
        with suppress(OSError):  # `identity` will meet it again
            self.identity(cache=False)

    def parameter_count(self) -> int:
        from safetensors import SafetensorError, safe_open

        count = 0
        for path in self.weight_files:
            # Loading the model explains a damaged file.
            with suppress(SafetensorError), safe_open(path, "numpy") as file:
                count += sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
        return count

    def describe(self, *, cache: bool = True) -> dict[str, Any]:
        return {
            "kind": "transformer",
            "architecture": self.config.get("model_type"),
            "revision": self.revision,
            "sha256": self.identity(cache=cache),
        }


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _json_in(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _weight_names(folder: Path) -> list[str]:
    """The one file, or the shards that the index names."""
    shards: Any = {} if (folder / _WHOLE).exists() else _json_in(folder / _INDEX).get("weight_map")
    is_sharded = shards and isinstance(shards, dict)
    return sorted(set(map(str, shards.values()))) if is_sharded else [_WHOLE]


def _what_is_missing(folder: Path, source: str) -> str | None:
    """Why a folder cannot be loaded, as the rest of a sentence about it; None if it can."""
    names = [path.name for path in folder.glob("*") if path.exists()]
    absent = [name for name in _weight_names(folder) if not (folder / name).is_file()]
    if _ADAPTER in names and "config.json" not in names:
        return f"is a PEFT adapter, not a whole model. {_how_to_merge(folder, source)}"
    if _ADAPTER in names:  # transformers would apply it only where peft happens to be installed
        fetch = f"fetch it with `hf download {source} --local-dir FOLDER`, and "
        return (
            "holds a PEFT adapter beside a model's own files, and either may be meant. For the "
            f"model without the adapter, {'' if source == str(folder) else fetch}move {_ADAPTER} "
            f"out of the folder. Or do you want the adapter? {_how_to_merge(folder, source)}"
        )
    if "config.json" not in names:
        return (
            "has no config.json, so it is neither a Hugging Face model nor a trained one. "
            "Check the name."
        )
    if _json_in(folder / "config.json").get("transformers_weights") not in (None, _WHOLE, _INDEX):
        return (
            "names other weights under transformers_weights in its config.json. Remove that "
            f"entry, and call the weights {_WHOLE}."
        )
    if absent == [_WHOLE] and not any(name.endswith(".safetensors") for name in names):
        return (
            "has no safetensors weights. Other formats are pickles, which can run code and are "
            f"never opened. {_how_to_convert(folder, source)}"
        )
    if absent:
        return f"lacks {listing([_INDEX] if absent == [_WHOLE] else absent, 3)}. Download it again."
    if not any(_matches(name, _VOCABULARY) for name in names):
        return "has no tokeniser files. Save the tokeniser into the same folder."
    return None


def _command(code: str, *arguments: str) -> str:
    """Names go in as arguments, so that nothing in them is run."""
    return f'python -c "import sys, transformers as t; {code}" {shlex.join(arguments)}'


def _how_to_convert(folder: Path, source: str) -> str:
    saved_as = str((_json_in(folder / "config.json").get("architectures") or ["AutoModel"])[0])
    kind = saved_as if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", saved_as) else "AutoModel"
    code = (
        "[part.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2]) "
        f"for part in (t.{kind}, t.AutoTokenizer)]"
    )
    out = f"{Path(source).name}-safetensors"
    command = _command(code, source, out)
    return f"If you trust it, convert it with this command, and then give -m {out}:\n{command}"


def _how_to_merge(folder: Path, source: str) -> str:
    adapter = _json_in(folder / _ADAPTER)
    kind = "ForCausalLM" if adapter.get("task_type") == "CAUSAL_LM" else ""
    code = (
        f"import peft; peft.AutoPeftModel{kind}.from_pretrained(sys.argv[1]).merge_and_unload()"
        ".save_pretrained(sys.argv[3]); "
        "t.AutoTokenizer.from_pretrained(sys.argv[2]).save_pretrained(sys.argv[3])"
    )
    base, out = str(adapter.get("base_model_name_or_path")), f"{Path(source).name}-merged"
    command = _command(code, source, base, out)
    return f"Merge it into its base like this, and then give -m {out}:\npip install peft\n{command}"


def looks_like_hub_id(name: str) -> bool:
    is_file_name = re.search(r"\.(txt|vec|bin|gz|bz2|xz|zip|csv)$", name, re.IGNORECASE)
    return bool(_HUB_ID.fullmatch(name)) and not is_file_name


def find_folder(model: PathLike) -> Pretrained | None:
    name, folder = os.fspath(model), as_path(model)
    if not (name and folder.is_dir()) or is_stored_model(folder):
        return None
    if problem := _what_is_missing(folder, str(folder)):
        raise SyntaxLensError(f"{name} {problem}")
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
    if folder is None or _what_is_missing(folder, repository):
        folder = _download(name, repository, revision or None)
        if problem := _what_is_missing(folder, repository):
            raise SyntaxLensError(f"{name} {problem}")
    return Pretrained(name, folder, folder.name)


def _download(name: str, repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    fetch = partial(snapshot_download, repository, revision=revision, ignore_patterns="*/*")
    try:
        folder = Path(fetch(allow_patterns=_SETTINGS + _VOCABULARY))
        if (folder / _ADAPTER).exists():  # it will be refused, whatever its weights
            return folder
        note(f"Downloading {name} from Hugging Face. This happens once.")
        # Weights come last, so that their presence shows an interrupted download to be whole.
        return Path(fetch(allow_patterns=_weight_names(folder), tqdm_class=_reporting_bar(name)))
    except Exception as error:  # the HTTP library behind the hub client varies by release
        if refusal := _why_refused(error, repository, revision):
            raise SyntaxLensError(refusal) from error
        raise HubUnreachableError(
            f"{name!r} is not a file or folder, and could not be fetched from Hugging Face "
            f"({str(error).splitlines()[0] if str(error) else type(error).__name__}). Check the "
            "network and the disk, or name a folder that holds the model."
        ) from error


def _reporting_bar(name: str) -> Any:
    """The hub's own bar, which also tells a front end how far the download is."""
    from huggingface_hub.utils import tqdm

    events, furthest = listener(), [0]

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self._counts_bytes, self._done = options.get("unit") == "B", 0
            super().__init__(*arguments, **options)

        def update(self, n: float | None = 1) -> Any:
            self._done += int(n or 0)
            if self._counts_bytes and self._done >> 20 > furthest[0]:  # there may be two such bars
                furthest[0] = self._done >> 20
                events.progress(
                    f"Downloading {name}", furthest[0], int(self.total or 0) >> 20, "MB"
                )
            return super().update(n)

    return Bar


def _why_refused(error: BaseException, repository: str, revision: str | None) -> str | None:
    """The cause and the remedy if the hub said no; None if it was not reached."""
    from huggingface_hub import errors

    page = f"https://huggingface.co/{repository}"
    if isinstance(error, errors.GatedRepoError):
        return (
            f"{repository} is gated: its publisher has to give you access. Accept its terms at "
            f"{page}, and once access is granted, run `hf auth login` with that account."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return (
            f"{repository} has no revision {revision or 'main'!r}. After the @, give one of the "
            f"branches, tags or commits that {page} lists under Files."
        )
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status == 404 or isinstance(
        error, errors.RepositoryNotFoundError | errors.HFValidationError
    ):
        return (
            f"There is no model {repository!r}: it is not 'random', a file or folder, or a public "
            "Hugging Face model. Check the spelling; for a private one, run `hf auth login`."
        )
    if status in (401, 403):
        return (
            f"Access to {repository} was refused (HTTP {status}). Check that {page} opens from "
            "this network, and run `hf auth login` with a valid token that may read it."
        )
    # The client reports some refusals as a file that is not on this machine.
    return _why_refused(error.__cause__, repository, revision) if error.__cause__ else None
