"""A transformer's input embeddings as lexicons: one of sub-word pieces, and one of whole words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.lexicons.encoder import LexiconEncoder
from syntaxlens.models.options import ModelSettings
from syntaxlens.models.sites import Site
from syntaxlens.models.transformer.pretrained import Pretrained


@dataclass
class PieceLexicon:
    pretrained: Pretrained
    device: str

    @cached_property
    def parts(self) -> tuple[Any, Array]:
        from syntaxlens.models.transformer.runtime import Transformer

        with Transformer(self.pretrained, self.device, form="either").running() as loaded:
            return loaded.tokenizer, loaded.model.get_input_embeddings().weight.cpu().numpy()

    @property
    def dimensions(self) -> int:
        return self.parts[1].shape[1]

    def tokenize(self, sentence: str) -> list[str]:
        return self.parts[0].tokenize(sentence, split_special_tokens=True, verbose=False)

    def knows(self, token: str) -> bool:
        return self.parts[0].convert_tokens_to_ids(token) != self.parts[0].unk_token_id

    def vectors(self, tokens: Sequence[str]) -> Array:
        return self.parts[1][self.parts[0].convert_tokens_to_ids(list(tokens))]


@dataclass
class PiecedWordLexicon:
    """Each word is the sum of its pieces, so that only whole words have a position."""

    pieces: PieceLexicon

    @property
    def dimensions(self) -> int:
        return self.pieces.dimensions

    def tokenize(self, sentence: str) -> list[str]:
        return Tokenizer(lowercase=False)(sentence)

    def knows(self, token: str) -> bool:
        pieces = self.pieces.tokenize(" " + token)
        return bool(pieces) and all(map(self.pieces.knows, pieces))

    def vectors(self, tokens: Sequence[str]) -> Array:
        summed = [
            self.pieces.vectors(self.pieces.tokenize(" " + word)).sum(axis=0) for word in tokens
        ]
        return np.reshape(summed, (len(tokens), self.dimensions))


def pieces_encoder(pretrained: Pretrained, settings: ModelSettings) -> LexiconEncoder:
    pieces = PieceLexicon(pretrained, settings.device)
    return LexiconEncoder(
        {Site(name="words"): PiecedWordLexicon(pieces), Site(name="pieces"): pieces},
        settings,
        lambda: {**pretrained.describe(cache=settings.cache), "kind": "input embeddings"},
    )
