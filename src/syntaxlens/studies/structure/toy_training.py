"""A network for one small experiment."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from syntaxlens.core import quietly
from syntaxlens.models.networks.word_network import WordNetwork
from syntaxlens.registry import load_scorer
from syntaxlens.studies.training import train


@contextmanager
def small_network(
    kind: str, sentences: Sequence[Sequence[str]], **options: Any
) -> Iterator[WordNetwork]:
    """A network trained on exactly these sentences, in this order, and not kept."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with quietly():
            exactly = {"tokenized": True, "shuffle": False, "threads": 1}
            trained = train(kind, iter(sentences), Path(folder) / "model", **exactly, **options)
        yield cast(WordNetwork, load_scorer(trained))
