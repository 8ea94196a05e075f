"""Which representation tells my constructions apart, and how hard is each sentence to process?

Only the names in `__all__` are public. Each is imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "Comparison": "report.comparison",
    "Encoder": "models.protocols",
    "Scorer": "models.protocols",
    "SentenceEmbedder": "studies.embedder",
    "SyntaxLensError": "core.errors",
    "WordScores": "models.protocols",
    "compare": "studies.compare",
    "demo": "studies.demo",
    "embed": "studies.embedding",
    "train": "studies.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'syntaxlens' has no attribute {name!r}")
    return getattr(import_module(f"syntaxlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
