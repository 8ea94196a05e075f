"""What the causal and the masked scorer share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from syntaxlens.models.options import Machine
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.models.transformer.runtime import Transformer, require_weights


@dataclass
class TransformerScorer:
    pretrained: Pretrained
    machine: Machine

    def describe(self) -> dict[str, Any]:
        return self.pretrained.describe()

    @property
    def transformer(self) -> Transformer:
        return Transformer(self.pretrained, self.machine.device)

    @contextmanager
    def running(self) -> Iterator[Loaded]:
        with self.transformer.running() as loaded:
            headless = ["the head"] * (
                loaded.model.base_model is loaded.model and not loaded.model.can_generate()
            )
            require_weights(self.pretrained, loaded.missing or headless)
            yield loaded
