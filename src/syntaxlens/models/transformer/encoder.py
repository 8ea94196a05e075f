"""Sentence vectors from a transformer: from every layer, or from its input embeddings alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from syntaxlens.core import SentenceError, SyntaxLensError, counted, digest, warn
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.lexicons.encoder import LexiconEncoder
from syntaxlens.models.options import ModelSettings
from syntaxlens.models.protocols import Arithmetic, Reach
from syntaxlens.models.sites import Site
from syntaxlens.models.transformer import precision
from syntaxlens.models.transformer.architectures import depth_of, measure_of
from syntaxlens.models.transformer.precision import Verdict
from syntaxlens.models.transformer.pretrained import Pretrained

# An entry is four int32 (layers, was truncated, the first and the last token pooled), a width for
# each layer, and then float32 values.
_CACHE_LAYOUT = 3
Piece = tuple[str, Span | None]
"""A sentence's text, and the span of it to pool; None is all of it."""


@dataclass
class TransformerEncoder:
    """Layer 0 is the embedding output and layer k is the k-th hidden state, pooled over tokens.

    When every sentence is in the cache, torch is not even imported.
    """

    pretrained: Pretrained
    settings: ModelSettings
    untrained_seed: int | None = None
    _verdict: Verdict | None = field(default=None, init=False)
    _positions: dict[Piece, Array] = field(default_factory=dict, init=False)
    narrowed_by = "layers"

    def __post_init__(self) -> None:
        # Some models have one layer more, which only loading them shows.
        depth, chosen = depth_of(self.pretrained.config), self.settings.layer_numbers()
        if depth and not all(-depth - 2 <= layer <= depth + 1 for layer in chosen):
            self._chosen_layers(depth + 1)

    @property
    def reach(self) -> Reach:
        return "before" if measure_of(self.pretrained.config) == "causal" else "sentence"

    @property
    def _how(self) -> tuple[object, ...]:
        return self.settings.pooling, self.settings.truncate, self.untrained_seed

    def token_positions(self, sentences: Sequence[Sentence], spans: Sequence[Span]) -> Array:
        pieces = zip((sentence.text for sentence in sentences), spans, strict=True)
        return np.array([self._positions[piece] for piece in pieces])

    def untrained(self) -> "TransformerEncoder":
        return replace(self, untrained_seed=self.settings.seed)

    def describe(self) -> dict[str, Any]:
        facts = self.pretrained.describe(cache=self.settings.cache)
        facts |= self._verdict.describe() if self._verdict else {}
        return {**facts, "pooling": self.settings.pooling, "untrained_seed": self.untrained_seed}

    def encode_sites(
        self, sentences: Sequence[Sentence], spans: Sequence[Span] | None = None
    ) -> dict[Site, Array]:
        rows: dict[Piece, list[int]] = {}
        for index, sentence in enumerate(sentences):
            rows.setdefault((sentence.text, spans[index] if spans else None), []).append(index)
        self._verdict = self._settle(rows)
        vectors: dict[int, Array] = {}
        truncated = 0
        for piece, entry in self._entries(rows, self._verdict.arithmetic):
            layers, was_truncated, positions = _unpacked(entry)
            if spans:
                self._positions[piece] = positions
            vectors = vectors or {
                layer: np.empty((len(sentences), len(layers[layer])), np.float32)
                for layer in self._chosen_layers(len(layers))
            }
            for layer, array in vectors.items():
                array[rows[piece]] = layers[layer]
            truncated += was_truncated * len(rows[piece])
        if truncated:
            warn(f"{self.pretrained.name}: truncated {counted(truncated, 'sentence')}, as asked.")
        return {Site(layer=layer): array for layer, array in vectors.items()}

    def _settle(self, rows: dict[Piece, list[int]]) -> Verdict:
        """Whether fewer bits may be used, by a check on some of the sentences."""
        if self.settings.precision == "exact":
            return Verdict()
        texts = [text for text, _ in rows]

        def layers(sample: dict[Piece, list[int]], arithmetic: Arithmetic) -> list[Array]:
            entries = dict(self._entries(sample, arithmetic))
            by_piece = (_unpacked(entries[piece])[0] for piece in sample)
            return list(map(np.stack, zip(*by_piece, strict=True)))

        def error(numbers: list[int], arithmetic: Arithmetic) -> float:
            """The mean relative distance, in the layer where it is largest."""
            chosen = {texts[number] for number in numbers}
            sample = {piece: indices for piece, indices in rows.items() if piece[0] in chosen}
            both = zip(layers(sample, "exact"), layers(sample, arithmetic), strict=True)
            distances = [
                np.linalg.norm(fast - exact, axis=1) / (np.linalg.norm(exact, axis=1) + 1e-30)
                for exact, fast in both
            ]
            return float(np.mean(distances, axis=1).max())

        kind = digest(self._how, any(span for _, span in rows))
        work = precision.Work(kind, texts, list(map(len, texts)), error)
        settings, so_far = self.settings, self._verdict
        return precision.settle(self.pretrained, settings, precision.VECTORS, work, so_far)

    def _chosen_layers(self, count: int) -> list[int]:
        chosen = self.settings.layer_numbers() or range(count)
        if beyond := [layer for layer in chosen if not -count <= layer < count]:
            raise SyntaxLensError(
                f"{self.pretrained.name} has no layer {beyond[0]}. Give --layers from 0 to "
                f"{count - 1}."
            )
        return sorted({int(layer % count) for layer in chosen})

    def _entries(
        self, rows: dict[Piece, list[int]], arithmetic: Arithmetic
    ) -> Iterator[tuple[Piece, bytes]]:
        """Each piece's entry: those in the cache, and then the rest as they are computed."""
        how = _CACHE_LAYOUT, *self._how, arithmetic
        store = self.pretrained.results("sentences", *how, cache=self.settings.cache)
        missing = {_cache_key(piece): piece for piece in rows}
        for key, entry in store.get(list(missing)):
            yield missing.pop(key), entry
        if missing:
            first_rows = {piece: rows[piece][0] for piece in missing.values()}
            for entries in self._compute(first_rows, arithmetic):
                store.put({_cache_key(piece): entry for piece, entry in entries.items()})
                yield from entries.items()

    def _compute(
        self, rows: dict[Piece, int], arithmetic: Arithmetic
    ) -> Iterator[dict[Piece, bytes]]:
        """Each text runs once, however many of its spans are wanted."""
        from syntaxlens.models.transformer.forward import plan_batches, pool_batch
        from syntaxlens.models.transformer.runtime import Transformer, batching_of, run_batches

        settings, name = self.settings, self.pretrained.name
        # Sorted, so that batches, and their rounding, do not depend on the order of the input.
        texts = {text: index for index, text in enumerate(sorted({text for text, _ in rows}))}
        how = settings.device, self.untrained_seed, arithmetic, settings.cache
        transformer = Transformer(self.pretrained, *how)
        with transformer.running() as loaded:
            has_spans = any(span for _, span in rows)
            encode = loaded.with_offsets if has_spans else loaded.tokeniser.encode
            tokens, window, batching = encode(list(texts)), loaded.window, batching_of(loaded)
            too_long = [len(own.ids) > window for own in tokens]
            if settings.truncate and any(too_long):
                tokens = encode(list(texts), limit=window)
        ids, pooled = [own.ids for own in tokens], [dict[Piece, Array]() for _ in texts]
        for piece, row in rows.items():
            index = texts[piece[0]]
            if len(ids[index]) > window:
                raise SentenceError(
                    row,
                    f"the sentence is {len(ids[index]):,} tokens long, and {name} takes "
                    f"{window:,}. Shorten it, or pass --truncate to use its beginning.",
                )
            pooled[index][piece] = _pooled_tokens(tokens[index], piece, settings.pooling)
            if not len(pooled[index][piece]):
                text, span = piece
                raise SentenceError(
                    row,
                    f"{name} finds no words in it. Fill it in, or remove it."
                    if span is None
                    else f"{name} has no token that starts in {text[slice(*span)]!r}. Join that to "
                    "the region before it or, if it lies past a cut, shorten the sentence.",
                )
        batches = plan_batches(list(map(len, ids)), *batching)
        tasks = (([ids[i] for i in batch], [pooled[i] for i in batch]) for batch in batches)
        results = run_batches(pool_batch, transformer, tasks, len(batches), settings.scheduler)
        with progress(f"Encoding with {name}", len(texts), "sentences") as advance:
            for batch, layers in zip(batches, results, strict=True):
                pieces = [(piece, at) for at in batch for piece in pooled[at]]
                yield {
                    piece: _packed(vectors, pooled[at][piece], too_long[at])
                    for (piece, at), *vectors in zip(pieces, *layers, strict=True)
                }
                advance(len(batch))


def _cache_key(piece: Piece) -> str:
    text, span = piece
    return text if span is None else f"{text}\n{span.start}:{span.stop}"  # no text has a line break


def _pooled_tokens(tokens: Any, piece: Piece, pooling: str) -> Array:
    """The positions to average; none if the piece has no words."""
    text, span = piece
    inside = ~np.array(tokens.special_tokens_mask, bool)
    if span is not None:  # a leading space goes with the word after it
        starts = np.array([start for start, _ in tokens.offsets], int)
        inside &= (starts >= len(text[: span.start].rstrip())) & (starts < span.stop)
    elif pooling != "words":
        inside[:] = inside.any()
    return np.flatnonzero(inside)[{"first": np.s_[:1], "last": np.s_[-1:]}.get(pooling, np.s_[:])]


def _packed(layers: Sequence[Array], tokens: Array, truncated: bool) -> bytes:
    header = np.array([len(layers), truncated, tokens[0], tokens[-1], *map(len, layers)], "<i4")
    return header.tobytes() + np.concatenate(layers, dtype="<f4").tobytes()


def _unpacked(entry: bytes) -> tuple[list[Array], bool, Array]:
    count, truncated, first, last = np.frombuffer(entry, "<i4", 4)
    widths = np.frombuffer(entry, "<i4", count, offset=16)
    values = np.frombuffer(entry, "<f4", offset=16 + 4 * count)
    return np.split(values, widths.cumsum()[:-1]), bool(truncated), np.array([first, last])


@dataclass
class PieceLexicon:
    pretrained: Pretrained
    settings: ModelSettings

    @cached_property
    def parts(self) -> tuple[Any, Array]:
        from syntaxlens.models.transformer.runtime import Transformer

        transformer = Transformer(self.pretrained, self.settings.device, cache=self.settings.cache)
        with transformer.running() as loaded:
            return loaded.tokeniser, loaded.embeddings.cpu().numpy()

    @property
    def dimensions(self) -> int:
        return self.parts[1].shape[1]

    def tokenize(self, sentence: str) -> list[str]:
        return self.parts[0].pieces(sentence)

    def knows(self, token: str) -> bool:
        return self.parts[0].number(token) != self.parts[0].special.unknown

    def vectors(self, tokens: Sequence[str]) -> Array:
        return self.parts[1][list(map(self.parts[0].number, tokens))]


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
        pieces = self.pieces
        summed = [pieces.vectors(pieces.tokenize(" " + word)).sum(axis=0) for word in tokens]
        return np.reshape(summed, (len(tokens), self.dimensions))


def pieces_encoder(pretrained: Pretrained, settings: ModelSettings) -> LexiconEncoder:
    pieces = PieceLexicon(pretrained, settings)
    return LexiconEncoder(
        {Site(name="words"): PiecedWordLexicon(pieces), Site(name="pieces"): pieces},
        settings,
        lambda: {**pretrained.describe(cache=settings.cache), "kind": "input embeddings"},
    )
