"""Everything that is measured on one representation of one set of conditions."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import Design, Matrix, codes, membership
from syntaxlens.statistics.dprime import DPrime, UnitRows, dprime
from syntaxlens.statistics.intervals import Estimate, balanced_accuracy, condition_means
from syntaxlens.statistics.options import Statistics
from syntaxlens.statistics.permutation import Relabellings, cosine_gaps, relabel, shuffled_within
from syntaxlens.statistics.probe import probe_logits

_CODE_FRACTIONS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Measured:
    """Arrays have a column for each condition; those with rows follow the evaluated sentences."""

    logits: Array
    accuracy: Estimate
    hit_rate: Array
    rejection_rate: Array
    accuracy_kelly: Array
    dprime: DPrime
    blind: bool
    gaps: Array | None
    selection_scores: Array | None
    """(folds, C): accuracy that never saw the fold, by which to choose a variant for that fold."""
    extras: dict[str, Array] = field(default_factory=dict)


def correctness(logits: Array, members: Array) -> Array:
    """1 for a right answer and 0 for a wrong one. A probe with no opinion gets a half."""
    return np.where(logits == 0, 0.5, (logits > 0) == members)


@dataclass(frozen=True)
class Task:
    """A design with its folds and relabellings, which every representation shares.

    With a `test` design, matrices hold the training rows and then the test rows, and results
    describe the test rows.
    """

    design: Design
    folds: Array
    sets: Array
    """The sets of sentences that no split may separate."""
    test: Design | None = None
    options: Statistics = field(default_factory=Statistics)
    seed: int = 0

    @property
    def evaluated(self) -> Design:
        return self.test or self.design

    @property
    def evaluated_folds(self) -> Array:
        return self.folds if self.test is None else np.zeros(len(self.test.labels), np.intp)

    @cached_property
    def relabellings(self) -> Relabellings:
        return relabel(self.evaluated, self.options.resamples, self.seed)

    @cached_property
    def trainable(self) -> Array:
        """With `balance`, a random part of each fold with equal conditions. All rows are tested."""
        keep = np.full(len(self.folds), not self.options.balance)
        if self.options.balance:
            order = np.random.default_rng([self.seed, 5]).permutation(len(keep))
            for fold, counts in enumerate(Design(self.design.labels, self.folds).group_counts):
                for inside in self.design.members[order].T:
                    keep[order[inside & (self.folds[order] == fold)][: int(counts.min())]] = True
        return keep

    @cached_property
    def can_nest(self) -> bool:
        usable = self.design.members & self.trainable[:, None]
        spread = (membership(self.folds) @ usable > 0).sum(axis=0)
        return bool(self.options.resamples and self.test is None and spread.min() >= 3)

    def measure(
        self, vectors: Matrix, probe_features: Matrix = None, *, selectable: bool = True
    ) -> Measured:
        design, start = self.evaluated, 0 if self.test is None else len(self.folds)
        evaluated = vectors[start:] if start else vectors
        features = vectors if probe_features is None else probe_features
        blind = is_blind(evaluated, design)
        logits, selection, extras = self._probe(
            features, nested=self.can_nest and selectable, blind=blind
        )
        correct = correctness(logits, design.members)
        hits, rejections = condition_means(correct, design)
        if self.options.standardized and not sparse.issparse(evaluated):
            extras["dprime_standardized"] = dprime(standardize(evaluated), design).value
        if self.options.code_length:
            extras["code_length"] = self._code_length(features[: len(self.folds)])
            extras["compression"] = len(self.folds) / extras["code_length"]
        gaps = None
        if self.options.resamples:
            labels = self.relabellings.labels
            gaps = (
                np.zeros((len(labels), logits.shape[1]))
                if blind
                else cosine_gaps(evaluated, labels)
            )
        return Measured(
            logits=logits,
            accuracy=balanced_accuracy(correct, design),
            hit_rate=hits.value,
            rejection_rate=rejections.value,
            accuracy_kelly=(design.members.T @ correct / design.members.sum(axis=0)[:, None]).mean(
                axis=0
            ),
            dprime=dprime(evaluated, design, jackknife=self.options.resamples > 0),
            blind=blind,
            gaps=gaps,
            selection_scores=selection,
            extras=extras,
        )

    def _fit(
        self, features: Matrix, fits: list[tuple[Array, Array]], *, balanced: bool = True
    ) -> Array:
        """Logits (fit, row, condition) for each pair of training rows and labels."""
        conditions = self.design.members.shape[1]
        probed = 1 if conditions == 2 else conditions  # with two, one probe is the other's mirror
        padding = ((0, features.shape[0] - len(self.folds)), (0, 0))
        training = np.repeat(np.column_stack([rows for rows, _ in fits]), probed, axis=1)
        targets = np.hstack([labels[:, None] == np.arange(probed) for _, labels in fits])
        logits = probe_logits(
            features,
            np.pad(training, padding),
            np.pad(targets, padding),
            self.options.probe_c,
            balanced=balanced,
        )
        logits = logits.reshape(len(logits), len(fits), probed).transpose(1, 0, 2)
        return np.concatenate([logits, -logits], axis=2) if conditions == 2 else logits

    def _probe(
        self, features: Matrix, *, nested: bool, blind: bool
    ) -> tuple[Array, Array | None, dict[str, Array]]:
        folds, labels, rows = self.folds, self.design.labels, np.arange(len(self.folds))
        count = folds.max() + 1
        pairs = list(combinations(range(count), 2)) if nested else []
        shuffled = shuffled_within(
            labels, 2 * folds + self.trainable, np.random.default_rng([self.seed, 2])
        )
        final = [folds != fold for fold in range(count)] if self.test is None else [folds >= 0]
        fits = [(training, labels) for training in final]
        fits += [((folds != f) & (folds != g), labels) for f, g in pairs]
        if self.test is not None:
            fits += [(folds != fold, labels) for fold in range(count)]
        if self.options.resamples:
            fits += [(training, shuffled) for training in final]
        if blind and self.test is None:
            logits = np.zeros((len(fits), *self.design.members.shape), np.float32)
        else:
            logits = self._fit(
                features, [(training & self.trainable, truth) for training, truth in fits]
            )

        def accuracy(predicted: Array, truth: Array) -> Array:
            members = truth[:, None] == np.arange(predicted.shape[1])
            correct = correctness(predicted, members)
            return (np.average(correct, 0, members) + np.average(correct, 0, ~members)) / 2

        evaluated = self.evaluated_folds, np.arange(len(logits[0]))[-len(self.evaluated_folds) :]
        extras, selection = {}, None
        if self.test is not None:
            extras["accuracy_training"] = accuracy(logits[1 + folds, rows], labels)
            selection = extras["accuracy_training"][None]
        if pairs:
            place = np.zeros((count, count), np.intp)
            for index, (f, g) in enumerate(pairs, count):
                place[f, g] = place[g, f] = index
            inner = [(logits[place[fold, folds], rows], folds != fold) for fold in range(count)]
            selection = np.array([accuracy(fit[kept], labels[kept]) for fit, kept in inner])
        if self.options.resamples:
            truth = shuffled if self.test is None else self.test.labels
            extras["accuracy_shuffled"] = accuracy(logits[-len(final) :][evaluated], truth)
        return logits[evaluated] * (not blind), selection, extras

    def _code_length(self, features: Matrix) -> Array:
        """The online code of Voita & Titov (2020), in bits, with blocks made of whole groups."""
        turn = np.random.default_rng([self.seed, 3]).permutation(self.sets.max() + 1)[self.sets]
        edges = np.unique(np.ceil(np.array(_CODE_FRACTIONS) * (turn.max() + 1)))
        members = self.design.members
        # Until every condition has been seen, labels are sent in the uniform code: a bit each.
        edges = edges[[members[turn < edge].any(axis=0).all() for edge in edges]]
        bits = np.ones(members.shape)
        if len(edges) > 1:
            fits = [(turn < edge, self.design.labels) for edge in edges[:-1]]
            for edge, logits in zip(edges, self._fit(features, fits, balanced=False), strict=False):
                bits[turn >= edge] = np.logaddexp(0, np.where(members, -logits, logits))[
                    turn >= edge
                ] / np.log(2)
        return bits.sum(axis=0)


def is_blind(vectors: Matrix, design: Design) -> bool:
    """Whether all sentences get one vector, or all the versions of each item do."""
    strata = design.strata
    if not (membership(strata) @ design.members).all():
        strata = np.zeros_like(strata)
    strata = codes(strata.tolist())
    first = np.unique(strata, return_index=True)[1][strata]
    for start in range(0, len(first), 512):
        block = vectors[start : start + 512]
        if (
            UnitRows(block - vectors[first[start : start + 512]]).lengths
            > 1e-6 * UnitRows(block).lengths
        ).any():
            return False
    return True


def standardize(vectors: Array) -> Array:
    mean, spread = vectors.mean(axis=0, dtype=float), vectors.std(axis=0, dtype=float)
    scale = np.where(spread > 1e-5 * np.abs(mean), spread, np.inf)
    return (vectors - mean.astype(vectors.dtype)) / scale.astype(vectors.dtype)
