"""The unit vectors along which states are edited. Arrays are (layers, regions, width)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.options import Statistics
from syntaxlens.statistics.probe import Probe, fitted_probes
from syntaxlens.studies.intervene.batch import Batch
from syntaxlens.studies.intervene.measured import Protocol

_BASES_IN_A_STEP, _LEARNING_RATE, _WARM_UP = 4, 0.005, 0.1


class Found(NamedTuple):
    mean: Array
    probe: Array
    """The probe's weights, not yet of unit length."""
    threshold: Array
    """(layers, regions): past this, the probe says that a state is of the second condition."""


def unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def from_states(batch: Batch, training: Array, layers: int) -> list[Found]:
    """For each fold, from the items that its column of `training` marks."""
    shape = training.shape[1], layers, batch.has_site.shape[1]
    means, weights = np.zeros((2, *shape, batch.states(0, 0).shape[-1]), np.float32)
    thresholds = np.zeros(shape)
    for layer, region in np.ndindex(shape[1:]):
        states, rows = batch.states(layer, region), training & batch.has_site[:, [region]]
        differences = states[:, 1] - states[:, 0]
        if (
            not rows.any()
            or np.abs(differences[rows.any(axis=1)]).max() <= 1e-5 * np.abs(states).max()
        ):
            continue  # a probe would find its way in the rounding
        means[:, layer, region] = rows.T @ differences
        flat, both = states.reshape(2 * len(states), -1), np.repeat(rows, 2, axis=0)
        second = np.broadcast_to((np.arange(len(flat)) % 2 == 1)[:, None], both.shape)
        fitted = fitted_probes(flat, both, second, Probe(Statistics().probe_c))
        weights[:, layer, region] = fitted.weights.T
        thresholds[:, layer, region] = (flat.astype(float) @ fitted.weights - fitted.logits).mean(0)
    return [Found(*fold) for fold in zip(unit(means), weights, thresholds, strict=True)]


def at_random(shape: tuple[int, ...], protocol: Protocol, purpose: int) -> Array:
    """A site's vector does not depend on which other layers were asked for."""
    generators = (np.random.default_rng([protocol.seed, purpose, n]) for n in protocol.layers)
    return unit(np.array([generator.standard_normal(shape[1:]) for generator in generators]))


def training_steps(items: Array, bases: int, protocol: Protocol) -> Iterator[tuple[Array, float]]:
    """Each step's items and learning rate. The items come round in a new order each time."""
    generator, size = np.random.default_rng([protocol.seed, 7]), _BASES_IN_A_STEP // bases
    queue, steps = list[int](), protocol.steps
    for step in range(steps):
        if len(queue) < size:
            queue = generator.permutation(items).tolist()
        chosen, queue = queue[:size], queue[size:]
        rate = min(step / (_WARM_UP * steps), (steps - step) / ((1 - _WARM_UP) * steps))
        yield np.array(chosen), _LEARNING_RATE * rate


def learned(
    batch: Batch,
    items: Array,
    start: Array,
    protocol: Protocol,
    device: torch.device,
    advance: Callable[[int], None],
) -> Array:
    """Distributed alignment search (Geiger et al. 2024), at all sites at once.

    Gives a direction that makes the source's continuation likely, and one for its control word.
    """
    vectors = torch.tensor(np.stack([start, start]), device=device, requires_grad=True)
    adam, is_shared = torch.optim.Adam([vectors]), len(batch.bases) == 1

    def along(layer: Array, region: Array, variant: Array) -> torch.Tensor:
        return torch.nn.functional.normalize(vectors[variant, layer, region], dim=-1)

    def sought(variant: Array, base: Array, outcome: Array) -> Array:
        return outcome == 2 * variant + (0 if is_shared else 1 - base)

    for chosen, rate in training_steps(items, len(batch.bases), protocol):
        vectors.grad = torch.zeros_like(vectors)
        for changes in batch.edited(along, [False, False], chosen.tolist(), learning=sought):
            with torch.enable_grad():
                (-changes.change.sum() / _BASES_IN_A_STEP).backward()
        adam.param_groups[0]["lr"] = rate
        adam.step()
        advance(1)
    return unit(vectors.detach().cpu().numpy())
