"""Keeps several models loaded while a study runs. Importing this loads no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from syntaxlens.models.transformer.precision import Form


class Held(NamedTuple):
    form: Form
    """The one float32 form that serves every analysis."""
    models: dict[tuple[object, ...], Any]


held: list[Held] = []
"""Not a context variable, since the threads of a forward pass must see it too."""


@contextmanager
def holding_models(*, for_edits: bool) -> Iterator[None]:
    held.append(Held("editable" if for_edits else "tuned", {}))
    try:
        yield
    finally:
        held.pop()
