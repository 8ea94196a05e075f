"""Finds the directions, and makes every edit of one task on items that they have not seen."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntaxlens.analyses.intervene.planning import Folds, Protocol
from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.data.pairs import PairedTask
from syntaxlens.models.transformer.editing import layout_of, read_after_edits, read_plainly
from syntaxlens.models.transformer.edits import Edits, Text
from syntaxlens.models.transformer.forward import Loaded
from syntaxlens.models.transformer.paired_texts import OUTCOMES, couples_of
from syntaxlens.models.transformer.runtime import Transformer
from syntaxlens.statistics.options import Statistics
from syntaxlens.statistics.probe import Probe, fitted_probes

BASES_IN_A_STEP, LEARNING_RATE, WARM_UP = 4, 0.005, 0.1
_ITEMS_AT_ONCE = 12


def measure(transformer: Transformer, task: PairedTask, folds: Folds, protocol: Protocol) -> bytes:
    """The arrays of `_tested` for all the tested items, packed for the cache."""
    transformer.require_head()
    with transformer.running() as loaded:
        layout_of(loaded)  # refuses a model that cannot be edited
        known = Batch(loaded, task, protocol, folds.learned_from.tolist())
        directions, thresholds = _directions(known, folds.training, protocol, task.name)
        del known
        parts, order = [], np.concatenate(folds.tested)
        with progress(f"{task.name}: editing", len(order), "items") as advance:
            for fold, tested in enumerate(folds.tested):
                for items in np.array_split(tested, -(-len(tested) // _ITEMS_AT_ONCE)):
                    batch = Batch(loaded, task, protocol, items.tolist())
                    parts.append(_tested(batch, directions[fold], thresholds[fold], protocol))
                    advance(len(items))
    rows = np.argsort(order)
    arrays = {name: np.concatenate([part[name] for part in parts])[rows] for name in parts[0]}
    if not np.isfinite(arrays["whole"]).all():
        raise SyntaxLensError(f"{loaded.name} gives NaN or infinity. Check the model's weights.")
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    return packed.getvalue()


class Changes(NamedTuple):
    """One entry for each log-probability that was read after an edit."""

    item: Array
    """Its place in the batch."""
    base: Array
    layer: Array
    region: Array
    variant: Array
    outcome: Array
    change: Tensor


class Batch:
    """Some items of a task, run once without edits, and then with any number of them.

    Texts 2c and 2c + 1 are the two versions in couple c, each the other's source.
    """

    def __init__(
        self, loaded: Loaded, task: PairedTask, protocol: Protocol, items: Sequence[int]
    ) -> None:
        self.loaded, self._layers = loaded, np.array(protocol.layers)
        self.items = np.array(items)
        self.bases = (0,) if task.is_shared else (0, 1)
        by_item = [couples_of(loaded, task, item, masked=protocol.masked) for item in items]
        couples = list(chain(*by_item))
        self._owners = np.repeat(np.arange(len(items)), list(map(len, by_item)))
        self._texts = [text for couple in couples for text in couple.texts]
        self._positions = np.concatenate([couple.positions for couple in couples])
        self._first_reads = np.array([couple.first_reads for couple in couples])
        self._alike = np.array([couple.alike for couple in couples])
        outcomes = (couple.outcomes for couple in couples)
        self._outcomes = np.array(list(zip_longest(*outcomes, fillvalue=-1))).T
        # Between two words that are read at one position, the softmax's normaliser cancels.
        self._normalised = task.is_shared or any(
            len(couple.outcomes) != OUTCOMES or len({at for at, _ in couple.texts[0].reads}) > 1
            for couple in couples
        )
        layout = layout_of(loaded)
        self._plain, self._states = read_plainly(
            loaded, self._texts, self._positions, protocol.layers, self._normalised, layout
        )
        self._firsts = np.searchsorted(self._owners, np.arange(len(items)))
        self._gaps = self._positions[1::2] - self._positions[::2]
        self.positions = self._positions[2 * self._firsts[:, None] + np.arange(2)]
        self.has_site = self.positions[:, 0] >= 0

    def states(self, layer: int, region: int) -> Array:
        """(items, 2, width), at the layer that has this place in the protocol."""
        rows = 2 * self._firsts[:, None] + np.arange(2)
        return self._states[rows, layer, region].cpu().numpy()

    @cached_property
    def _shifts(self) -> Tensor:
        """How each text's states would change if they only stood where its source's do.

        The version whose site comes earlier is run again, with its start token repeated until the
        site has the other's position. The other version gets the opposite change.
        """
        couples, regions = np.nonzero(self._gaps)
        gaps = self._gaps[couples, regions]
        earlier = 2 * couples + (gaps < 0)
        runs, run_of = np.unique(np.column_stack([earlier, abs(gaps)]), axis=0, return_inverse=True)
        padded = []
        for text, gap in runs:
            tokens = self._texts[text].tokens
            # Only the states are wanted, but a pass has to read something.
            padded.append(Text((tokens[:1] * gap + tokens)[: self.loaded.window], ((0, 0),)))
        places = np.minimum(self._positions[runs[:, 0]] + runs[:, 1:], self.loaded.window - 1)
        layers, layout = self._layers.tolist(), layout_of(self.loaded)
        _, states = read_plainly(self.loaded, padded, places, layers, False, layout)
        shifts = torch.zeros_like(self._states)
        change = states[run_of.ravel(), :, regions] - self._states[earlier, :, regions]
        shifts[earlier, :, regions] = change
        shifts[earlier ^ 1, :, regions] = -change
        return shifts

    def unedited(self) -> Array:
        """(items, contexts, outcomes)."""
        totals = np.zeros((len(self.items), 2, OUTCOMES))
        for text, values in enumerate(self._plain):
            outcomes = self._outcomes[text // 2, : len(values)]
            np.add.at(totals[self._owners[text // 2], text % 2], outcomes, values)
        return totals

    def edited(
        self,
        directions: Callable[[Array, Array, Array], Tensor],
        swaps: Sequence[bool],
        items: Sequence[int] | None = None,
        *,
        learning: Callable[[Array, Array, Array], Array] | None = None,
        by_length: bool = False,
    ) -> Iterator[Changes]:
        """Edit every site in each variant: swap, or go along `directions(layer, region, variant)`.

        With `learning(variant, base, outcome)`, only those outcomes are read, with gradients.
        `by_length` moves a state only as far as the source's position alone would.
        """
        owners = np.repeat(self._owners, 2)
        chosen = np.isin(np.arange(len(owners)) % 2, self.bases)
        texts = np.flatnonzero(chosen if items is None else chosen & np.isin(owners, items))
        shape = len(self._layers), self._positions.shape[1], len(swaps)
        layer, region, variant = np.indices(shape).reshape(3, -1)
        positions = self._positions[texts][:, region]
        # These edits cannot reach anything that is read, so their effect is exactly 0.
        is_last = self._layers[layer] == len(self.loaded.blocks)
        too_late = is_last & (positions != self._first_reads.ravel()[texts, None])
        positions[too_late | self._alike[texts // 2][:, region]] = -1
        if by_length:
            positions[self._gaps[texts // 2][:, region] == 0] = -1
        outcomes = self._outcomes[texts // 2][:, None, :]
        wanted = np.broadcast_to(outcomes >= 0, (*positions.shape, outcomes.shape[2]))
        if learning:
            wanted = wanted & learning(variant[:, None], texts[:, None, None] % 2, outcomes)

        def new_states(some: Array, slots: Array) -> Tensor:
            base, source = (
                self._states[rows[:, None], layer[slots], region[slots]]
                for rows in (texts[some], texts[some] ^ 1)
            )
            if by_length:
                source = base + self._shifts[texts[some, None], layer[slots], region[slots]]
            along = directions(layer[slots], region[slots], variant[slots])
            moved = base + along * ((source - base) * along).sum(dim=-1, keepdim=True)
            is_swap = torch.tensor(swaps, device=base.device)[variant[slots], None]
            return torch.where(is_swap, source, moved)

        positions[~wanted.any(axis=2)] = -1
        edited = [self._texts[at] for at in texts]
        edits = Edits(edited, self._layers[layer], positions, new_states, wanted)
        learns = learning is not None
        for some, slot, read, values in read_after_edits(
            self.loaded, edits, normalised=self._normalised or learns, gradients=learns
        ):
            text = texts[some]
            if not learns:
                before = [self._plain[at][number] for at, number in zip(text, read, strict=True)]
                values = values.cpu() - torch.tensor(before)
            where = layer[slot], region[slot], variant[slot]
            yield Changes(owners[text], text % 2, *where, self._outcomes[text // 2, read], values)


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def _directions(
    known: Batch, training: Array, protocol: Protocol, name: str
) -> tuple[list[dict[str, Array]], Array]:
    """For each fold, the (layers, regions, width) vectors by name, and the reader's thresholds."""
    means, probes, readers, thresholds = _from_states(known, training, protocol)

    def at_random(purpose: int) -> Array:
        """A site's vector does not depend on which other layers were asked for."""
        generators = (np.random.default_rng([protocol.seed, purpose, n]) for n in protocol.layers)
        return _unit(np.array([draw.standard_normal(means.shape[2:]) for draw in generators]))

    random, start = at_random(8), at_random(9)
    folds = [  # A swap needs no direction, so any will do.
        {"swap": random, "random": random, "mean": mean, "probe": probe, "reader": reader}
        for mean, probe, reader in zip(means, probes, readers, strict=True)
    ]
    if "learned" in protocol.methods:
        steps = protocol.steps * len(folds)
        with progress(f"{name}: learning directions", steps, "steps") as advance:
            for fold, items in zip(folds, map(np.flatnonzero, training.T), strict=True):
                fold["learned"], fold["control"] = _learned(known, items, start, protocol, advance)
    return folds, thresholds


def _from_states(batch: Batch, training: Array, protocol: Protocol) -> tuple[Array, ...]:
    """For each fold: the directions `mean` and `probe`, and a reader's weights and thresholds.

    The reader is the probe of `compare`, whose accuracy says what a state holds.
    """
    shape = training.shape[1], len(protocol.layers), batch.has_site.shape[1]
    means, probes, readers = np.zeros((3, *shape, batch.states(0, 0).shape[-1]), np.float32)
    thresholds = np.zeros(shape)
    for layer, region in np.ndindex(shape[1:]):
        states = batch.states(layer, region)
        rows = training & batch.has_site[:, [region]]
        differences = states[:, 1] - states[:, 0]
        if np.abs(differences[rows.any(axis=1)]).max(initial=0) <= 1e-5 * np.abs(states).max():
            continue  # a probe would find its way in the rounding
        means[:, layer, region] = rows.T @ differences
        flat, both = states.reshape(2 * len(states), -1), np.repeat(rows, 2, axis=0)
        second = np.broadcast_to((np.arange(len(flat)) % 2 == 1)[:, None], both.shape)
        fitted = fitted_probes(flat, both, second, Probe(Statistics().probe_c))
        readers[:, layer, region] = fitted.weights.T
        thresholds[:, layer, region] = (flat.astype(float) @ fitted.weights - fitted.logits).mean(0)
        if "probe" in protocol.methods:
            # An edit is made in the states' own coordinates, so all dimensions share one scale.
            # With C = 4 / their sum of squares, the loss curves at most as much as the penalty,
            # whatever the model's scale and the number of items.
            present = flat[both.any(axis=1)]
            spread = np.sqrt(present.var(axis=0, dtype=float).sum())
            probe = Probe(4 / len(present), standardizes=False)
            fitted = fitted_probes(flat / spread, both, second, probe)
            probes[:, layer, region] = fitted.weights.T
    return _unit(means), _unit(probes), readers, thresholds


def _learned(
    batch: Batch, items: Array, start: Array, protocol: Protocol, advance: Callable[[int], None]
) -> Array:
    """Distributed alignment search (Geiger et al. 2024), at all sites at once.

    Gives a direction that makes the source's continuation likely, and one for its control word.
    """
    vectors = torch.tensor(np.stack([start, start]), device=batch.loaded.device, requires_grad=True)
    adam = torch.optim.Adam([vectors])

    def along(layer: Array, region: Array, variant: Array) -> Tensor:
        return torch.nn.functional.normalize(vectors[variant, layer, region], dim=-1)

    def sought(variant: Array, base: Array, outcome: Array) -> Array:
        return outcome == 2 * variant + (0 if len(batch.bases) == 1 else 1 - base)

    generator = np.random.default_rng([protocol.seed, 7])
    size, steps = BASES_IN_A_STEP // len(batch.bases), protocol.steps
    queue: list[int] = []
    for step in range(steps):
        if len(queue) < size:  # the items come round in a new order each time
            queue = generator.permutation(items).tolist()
        chosen, queue = queue[:size], queue[size:]
        vectors.grad = torch.zeros_like(vectors)
        for changes in batch.edited(along, [False, False], chosen, learning=sought):
            with torch.enable_grad():
                (-changes.change.sum() / BASES_IN_A_STEP).backward()
        rate = min(step / (WARM_UP * steps), (steps - step) / ((1 - WARM_UP) * steps))
        adam.param_groups[0]["lr"] = LEARNING_RATE * rate
        adam.step()
        advance(1)
    return _unit(vectors.detach().cpu().numpy())


def _tested(
    batch: Batch, directions: dict[str, Array], thresholds: Array, protocol: Protocol
) -> dict[str, Array]:
    """Arrays with a row for each item, and NaN where an item has no such site."""
    methods, is_shared = protocol.methods, len(batch.bases) == 1
    names = [*methods, "control"] if "learned" in methods else methods
    along = torch.tensor(np.stack([directions[name] for name in names]), device=batch.loaded.device)
    # For each base, how two outcomes add up to the effect, and the other two to the control.
    signs = np.array([[1, 0]] if is_shared else [[-1, 1], [1, -1]])
    swaps = [name == "swap" for name in names]

    def direction(layer: Array, region: Array, variant: Array) -> Tensor:
        return along[variant, layer, region]

    def effects_and_controls(changes: Iterator[Changes]) -> Array:
        totals = np.zeros((2, len(batch.items), *along.shape[:3]), np.float32)
        for read in changes:
            where = read.outcome // 2, read.item, read.variant, read.layer, read.region
            signed = signs[read.base, read.outcome % 2] * read.change.numpy()
            np.add.at(totals, where, signed / len(signs))
        return np.where(batch.has_site[:, None, None], totals, np.nan)

    effects, controls = effects_and_controls(batch.edited(direction, swaps))
    of_length, _ = effects_and_controls(
        batch.edited(direction, swaps[: len(methods)], by_length=True)
    )
    if "learned" in methods:
        controls[:, methods.index("learned")] = controls[:, -1]

    odds = batch.unedited()[:, :, :2] @ signs[0]
    whole = odds[:, 1] - odds[:, 0]
    preferred = whole > 0 if is_shared else np.mean([odds[:, 0] < 0, odds[:, 1] > 0], axis=0)
    readable = np.zeros(effects[:, 0].shape)
    for layer, region in np.ndindex(thresholds.shape):
        weights = directions["reader"][layer, region].astype(float)
        leaning = batch.states(layer, region) @ weights - thresholds[layer, region]
        readable[:, layer, region] = (np.sign(leaning * [-1, 1]).mean(axis=1) + 1) / 2
    return {
        "preferred": 1.0 * preferred,  # the share of bases that the unedited model gets right
        "whole": whole,  # the effect of running the whole source context
        "effect": effects[:, : len(methods)],  # (items, methods, layers, regions)
        "control": controls[:, : len(methods)],
        "length_control": of_length[:, : len(methods)],
        "readable": np.where(batch.has_site[:, None], readable, np.nan),  # the reader's accuracy
        "positions": batch.positions,  # (items, versions, regions)
    }
