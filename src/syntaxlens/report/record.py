"""The record of how a result was made, which is saved as `run.json`."""

import platform
from importlib.metadata import version
from typing import Any

from syntaxlens import __version__

FORMAT = "syntaxlens-results"
FORMAT_VERSION = 1
_PACKAGES = ("numpy", "scipy", "pandas", "numba", "torch", "transformers", "tokenizers", "wordfreq")


def run_record(command: str, **facts: Any) -> dict[str, Any]:
    versions = {"syntaxlens": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _PACKAGES}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "command": command,
        "versions": versions,
        **facts,
    }
