"""Which representation tells my constructions apart, and how hard is each sentence to process?

Only the names in `__all__` are public. Each is imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from syntaxlens.core.errors import SyntaxLensError
    from syntaxlens.models.protocols import Encoder, Scorer, WordScores
    from syntaxlens.replication.result import Replication
    from syntaxlens.replication.run import replicate
    from syntaxlens.report.comparison import Comparison
    from syntaxlens.studies.compare import compare
    from syntaxlens.studies.contrast import contrast
    from syntaxlens.studies.demo import demo
    from syntaxlens.studies.effects import ConditionEffects, condition_effects
    from syntaxlens.studies.embedder import SentenceEmbedder
    from syntaxlens.studies.embedding import embed
    from syntaxlens.studies.housekeeping import clear_cache, get_data, list_cache, list_data
    from syntaxlens.studies.inspection import export, inspect
    from syntaxlens.studies.priming import prime
    from syntaxlens.studies.reading_times import ReadingTimes, reading_times
    from syntaxlens.studies.scoring import score
    from syntaxlens.studies.structure import phrase_structure, recursion, sample_grammar
    from syntaxlens.studies.suites import suite
    from syntaxlens.studies.training import TrainedModel, train

__all__ = [
    "Comparison",
    "ConditionEffects",
    "Encoder",
    "ReadingTimes",
    "Replication",
    "Scorer",
    "SentenceEmbedder",
    "SyntaxLensError",
    "TrainedModel",
    "WordScores",
    "clear_cache",
    "compare",
    "condition_effects",
    "contrast",
    "demo",
    "embed",
    "export",
    "get_data",
    "inspect",
    "list_cache",
    "list_data",
    "phrase_structure",
    "prime",
    "reading_times",
    "recursion",
    "replicate",
    "sample_grammar",
    "score",
    "suite",
    "train",
]
_HOMES = {
    "Comparison": "report.comparison",
    "ConditionEffects": "studies.effects",
    "Encoder": "models.protocols",
    "ReadingTimes": "studies.reading_times",
    "Replication": "replication.result",
    "Scorer": "models.protocols",
    "SentenceEmbedder": "studies.embedder",
    "SyntaxLensError": "core.errors",
    "TrainedModel": "studies.training",
    "WordScores": "models.protocols",
    "clear_cache": "studies.housekeeping",
    "compare": "studies.compare",
    "condition_effects": "studies.effects",
    "contrast": "studies.contrast",
    "demo": "studies.demo",
    "embed": "studies.embedding",
    "export": "studies.inspection",
    "get_data": "studies.housekeeping",
    "inspect": "studies.inspection",
    "list_cache": "studies.housekeeping",
    "list_data": "studies.housekeeping",
    "phrase_structure": "studies.structure",
    "prime": "studies.priming",
    "reading_times": "studies.reading_times",
    "recursion": "studies.structure",
    "replicate": "replication.run",
    "sample_grammar": "studies.structure",
    "score": "studies.scoring",
    "suite": "studies.suites",
    "train": "studies.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'syntaxlens' has no attribute {name!r}")
    return getattr(import_module(f"syntaxlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
