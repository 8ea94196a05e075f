"""Sentence vectors from every layer of a transformer, through the disk cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.core.cache import EntryCache
from syntaxlens.core.errors import SentenceError, SyntaxLensError, counted
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.files import digest
from syntaxlens.core.progress import progress, warn
from syntaxlens.models.transformer.checkpoint import Checkpoint

if TYPE_CHECKING:
    from syntaxlens.models.transformer.runtime import Network

POOLINGS = ("mean", "words", "first", "last")
_CACHE_LAYOUT = 1  # two int32 (layers, was truncated), a width for each layer, then float32 values


@dataclass
class TransformerEncoder:
    """`layer0` is the embedding output and `layerk` is the k-th hidden state, pooled over tokens.

    When every sentence is in the cache, torch is not even imported.
    """

    checkpoint: Checkpoint
    layers: Sequence[int] | None = None
    pooling: str = "mean"
    device: str = "auto"
    truncate: bool = False
    cache: bool = True
    scheduler: Scheduler = None
    untrained_seed: int | None = None

    def __post_init__(self) -> None:
        names = ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
        config = self.checkpoint.config
        if depth := next((config[name] for name in names if config.get(name)), None):
            self._chosen_layers(depth + 1)

    def untrained(self, seed: int) -> "TransformerEncoder":
        return replace(self, untrained_seed=seed)

    def describe(self) -> dict[str, Any]:
        facts = self.checkpoint.describe(cache=self.cache)
        return {**facts, "pooling": self.pooling, "untrained_seed": self.untrained_seed}

    def encode(self, sentences: Sequence[str]) -> dict[str, Array]:
        rows: dict[str, list[int]] = {}
        for index, sentence in enumerate(sentences):
            rows.setdefault(sentence, []).append(index)
        vectors: dict[int, Array] = {}
        truncated = 0
        for sentence, entry in self._entries(rows):
            count, was_truncated = np.frombuffer(entry, "<i4", 2)
            widths = np.frombuffer(entry, "<i4", count, offset=8)
            layers = np.split(
                np.frombuffer(entry, "<f4", offset=8 + 4 * count), widths.cumsum()[:-1]
            )
            vectors = vectors or {
                layer: np.empty((len(sentences), widths[layer]), np.float32)
                for layer in self._chosen_layers(count)
            }
            for layer, array in vectors.items():
                array[rows[sentence]] = layers[layer]
            truncated += int(was_truncated) * len(rows[sentence])
        if truncated:
            warn(f"{self.checkpoint.name}: truncated {counted(truncated, 'sentence')}, as asked.")
        return {f"layer{layer}": array for layer, array in vectors.items()}

    def _chosen_layers(self, count: int) -> list[int]:
        for layer in self.layers or ():
            if not -count <= layer < count:
                raise SyntaxLensError(
                    f"{self.checkpoint.name} has no layer {layer}. Give --layers from 0 to "
                    f"{count - 1}."
                )
        return sorted({int(layer % count) for layer in self.layers or range(count)})

    def _entries(self, rows: dict[str, list[int]]) -> Iterator[tuple[str, bytes]]:
        weights = self.checkpoint.identity(cache=self.cache) if self.cache else ""
        key = digest(_CACHE_LAYOUT, weights, self.pooling, self.truncate, self.untrained_seed)
        store = EntryCache("sentences", key, enabled=self.cache)
        missing = dict(rows)
        for sentence, entry in store.get(rows):
            del missing[sentence]
            yield sentence, entry
        if missing:
            for entries in self._compute(missing):
                store.put(entries)
                yield from entries.items()

    def _compute(self, rows: dict[str, list[int]]) -> Iterator[dict[str, bytes]]:
        from syntaxlens.models.transformer.batching import plan_batches, run_batches
        from syntaxlens.models.transformer.runtime import Network

        network = Network(self.checkpoint, "encode", self.device, self.untrained_seed)
        texts = sorted(rows)  # so that batches, and their rounding, do not depend on input order
        with network.running() as loaded:
            window = loaded.window
            tokens = loaded.tokenize(texts, return_special_tokens_mask=True)
            full_lengths = [len(ids) for ids in tokens["input_ids"]]
            if self.truncate and max(full_lengths) > window:
                options = {"truncation": True, "max_length": window}
                tokens = loaded.tokenize(texts, return_special_tokens_mask=True, **options)
        ids, special = tokens["input_ids"], tokens["special_tokens_mask"]
        for index in sorted(range(len(texts)), key=lambda index: rows[texts[index]][0]):
            if len(ids[index]) > window:
                raise SentenceError(
                    rows[texts[index]][0],
                    f"the sentence is {len(ids[index]):,} tokens long, and {self.checkpoint.name} "
                    f"takes {window:,}. Shorten it, or pass --truncate to use its beginning.",
                )
            if all(special[index]):
                cause = f"{self.checkpoint.name} finds no words in it. Fill it in, or remove it."
                raise SentenceError(rows[texts[index]][0], cause)
        batches = plan_batches([len(own) for own in ids], loaded.batch_tokens)
        tasks = (
            ([ids[i] for i in batch], [special[i] for i in batch], self.pooling)
            for batch in batches
        )
        pooled = run_batches(_pool, network, tasks, len(batches), self.scheduler)
        with progress(f"Encoding with {self.checkpoint.name}", len(texts), "sentences") as advance:
            for batch, layers in zip(batches, pooled, strict=True):
                yield {
                    texts[index]: _packed(own, truncated=full_lengths[index] > window)
                    for index, *own in zip(batch, *layers, strict=True)
                }
                advance(len(batch))


def _packed(layers: Sequence[Array], *, truncated: bool) -> bytes:
    header = np.array([len(layers), truncated, *map(len, layers)], "<i4")
    return header.tobytes() + np.concatenate(layers, dtype="<f4").tobytes()


def _pool(
    network: "Network", rows: list[list[int]], special: list[list[int]], pooling: str
) -> list[Array]:
    import torch

    weights = np.zeros((len(rows), 1, max(map(len, rows))), np.float32)
    for own, flags in zip(weights[:, 0], special, strict=True):
        if pooling in ("first", "last"):
            own[0 if pooling == "first" else len(flags) - 1] = 1
        else:
            own[: len(flags)] = [pooling == "mean" or not flag for flag in flags]
    weights /= weights.sum(axis=2, keepdims=True)
    with network.running() as loaded:
        try:
            states = loaded.model(**loaded.padded(rows), output_hidden_states=True).hidden_states
            shares = torch.from_numpy(weights).to(loaded.device)
            return [torch.bmm(shares, state)[:, 0].cpu().numpy() for state in states]
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            raise SyntaxLensError(
                f"{network.checkpoint.name} does not turn text alone into a vector for each token "
                f"({error}). Use a text encoder or decoder, saved with its own tokeniser."
            ) from error
