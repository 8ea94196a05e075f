"""How much better surprisal predicts reading times, on texts that the regression has not seen."""

from dataclasses import dataclass

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.intervals import Estimate, grouped_mean

_MOST_FOLDS = 10


@dataclass(frozen=True)
class Gain:
    log_likelihood: Estimate
    """Nats a word."""
    slopes: Array
    total_slope: Estimate
    residuals: Array
    """Each word's time less its held-out prediction from the controls alone."""


def _solve(products: Array) -> Array:
    """Least squares from [X y]ᵀ[X y]."""
    return np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-12)[0]


def _held_out(table: Array, folds: Array) -> tuple[Array, Array]:
    """Each row's Gaussian log-likelihood and residual, under the fit to the other folds."""
    likelihood, residuals = np.empty((2, len(table)))
    for fold in np.unique(folds):
        training, tested = table[folds != fold], folds == fold
        errors = table[:, -1] - table[:, :-1] @ _solve(training.T @ training)
        variance = max(np.mean(errors[~tested] ** 2), 1e-12 * table[:, -1].var())
        likelihood[tested] = -(np.log(2 * np.pi * variance) + errors[tested] ** 2 / variance) / 2
        residuals[tested] = errors[tested]
    return likelihood, residuals


def held_out_gain(times: Array, controls: Array, surprisals: Array, texts: Array) -> Gain:
    """Compare linear regressions with and without `surprisals`. `texts` are codes from 0."""
    predictors = np.column_stack([surprisals, controls])
    scales = np.where(predictors.std(axis=0) > 1e-9, predictors.std(axis=0), np.inf)
    table = np.column_stack(
        [(predictors - predictors.mean(axis=0)) / scales, np.ones(len(times)), times]
    )
    count, folds = surprisals.shape[1], texts % _MOST_FOLDS
    (full, _), (base, residuals) = _held_out(table, folds), _held_out(table[:, count:], folds)

    whole, order = table.T @ table, np.argsort(texts, kind="stable")
    parts = np.split(table[order], np.flatnonzero(np.diff(texts[order])) + 1)
    slopes = _solve(whole)[:count] / scales[:count]
    without = [
        (_solve(whole - part.T @ part)[:count] / scales[:count]).sum(keepdims=True)
        for part in parts
    ]
    return Gain(
        grouped_mean(full - base, texts),
        slopes,
        Estimate(slopes.sum(keepdims=True), np.array(without)),
        residuals,
    )
