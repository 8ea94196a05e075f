"""Turns texts into tokens, with the `tokenizers` library alone or through `transformers`.

Users' text stays text in both: a typed `[MASK]` is never the special token.
"""

from collections.abc import Sequence
from itertools import takewhile
from types import SimpleNamespace
from typing import Any, NamedTuple


class Special(NamedTuple):
    """The numbers of the special tokens."""

    start: list[int]
    """What goes before a text; empty if no token is fit for that."""
    separator: list[int]
    """What goes between two sentences: one token for BERT, two for RoBERTa."""
    padding: int | None
    unknown: int | None
    mask: int | None
    end: int | None
    every: list[int]


class Tokeniser:
    def __init__(self, backend: Any, special: Special) -> None:
        self.backend, self.special = backend, special

    def encode(
        self, texts: Sequence[str], *, special_tokens: bool = True, limit: int | None = None
    ) -> list[Any]:
        """An `Encoding` for each text, of at most `limit` tokens."""
        self.backend.encode_special_tokens = True
        self.backend.no_padding()
        if limit:
            self.backend.enable_truncation(limit)
        else:
            self.backend.no_truncation()
        return self.backend.encode_batch(list(texts), add_special_tokens=special_tokens)

    def pieces(self, text: str) -> list[str]:
        return self.encode([text], special_tokens=False)[0].tokens

    def number(self, piece: str) -> int | None:
        number = self.backend.token_to_id(piece)
        return self.special.unknown if number is None else number

    def word_openers(self) -> tuple[list[int], bool] | None:
        """The tokens that begin a word after a space, and whether a text begins with one too.

        None if the tokeniser marks the ends of words instead, or nothing.
        """
        sample, vocabulary = "".join(self.pieces("a a")), self.backend.get_vocab().items()
        if mark := next((mark for mark in "Ġ▁" if mark in sample), None):
            marked = [index for token, index in vocabulary if token.startswith(mark)]
            return marked, sample.startswith(mark)
        if prefix := getattr(self.backend.model, "continuing_subword_prefix", None):
            return [index for token, index in vocabulary if not token.startswith(prefix)], True
        return None


class Wrapped(Tokeniser):
    """One of transformers' own. If that is written in Python, it has no `backend` or offsets."""

    def __init__(self, tokenizer: Any, configured_start: int | None) -> None:
        self._tokenizer, tokenizer.truncation_side = tokenizer, "right"
        special = Special(
            _start(tokenizer, configured_start),
            _separator(tokenizer),
            tokenizer.pad_token_id,
            tokenizer.unk_token_id,
            tokenizer.mask_token_id,
            tokenizer.eos_token_id,
            sorted(tokenizer.all_special_ids),
        )
        super().__init__(tokenizer.backend_tokenizer if tokenizer.is_fast else None, special)

    def encode(
        self, texts: Sequence[str], *, special_tokens: bool = True, limit: int | None = None
    ) -> list[Any]:
        found = self._tokenizer(
            list(texts),
            add_special_tokens=special_tokens,
            truncation=bool(limit),
            max_length=limit,
            return_special_tokens_mask=True,
            split_special_tokens=True,
            verbose=False,
        )
        return found.encodings or [
            SimpleNamespace(ids=ids, special_tokens_mask=mask)
            for ids, mask in zip(found["input_ids"], found["special_tokens_mask"], strict=True)
        ]

    def pieces(self, text: str) -> list[str]:
        return self._tokenizer.tokenize(text, split_special_tokens=True, verbose=False)

    def number(self, piece: str) -> int | None:
        return self._tokenizer.convert_tokens_to_ids(piece)


def _start(tokenizer: Any, configured: int | None) -> list[int]:
    """What the tokeniser puts before a text, or else the best token for that."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    if added := len(list(takewhile(bool, sample["special_tokens_mask"]))):
        return sample["input_ids"][:added]
    tokens = tokenizer.bos_token_id, configured, tokenizer.cls_token_id, tokenizer.eos_token_id
    return [token for token in tokens if token is not None][:1]


def _separator(tokenizer: Any) -> list[int]:
    """What the tokeniser puts between two sentences, or else the best token for that."""
    if tokenizer.is_fast:
        pair = tokenizer("a", "a")
        sides = pair.sequence_ids()
        if 0 in sides and 1 in sides[sides.index(0) + sides.count(0) :]:
            between = pair["input_ids"][sides.index(0) + sides.count(0) : sides.index(1)]
            if between:
                return between
    tokens = tokenizer.sep_token_id, tokenizer.eos_token_id
    return [token for token in tokens if token is not None][:1]
