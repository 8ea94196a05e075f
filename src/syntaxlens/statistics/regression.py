"""How much better surprisal predicts reading times, on texts that the regression has not seen."""

from dataclasses import dataclass

import numpy as np

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import crossed
from syntaxlens.statistics.intervals import Estimate, grouped_mean

_MOST_FOLDS = 10


@dataclass(frozen=True)
class Gain:
    log_likelihood: Estimate
    """Nats a word."""
    coefficients: Estimate
    """Of the surprisals, the controls and a constant."""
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


def held_out_gain(
    times: Array,
    controls: Array,
    surprisals: Array,
    items: Array,
    participants: Array | None = None,
) -> Gain:
    """Compare linear regressions with and without `surprisals`. `items` are codes from 0."""
    table = np.column_stack([surprisals, controls, np.ones(len(times)), times])
    predictors = table[:, :-2]
    means, spreads = predictors.mean(axis=0), predictors.std(axis=0)
    scales = np.where(spreads > 1e-9, spreads, np.inf)
    predictors -= means
    predictors /= scales
    count, folds, whole = surprisals.shape[1], items % _MOST_FOLDS, table.T @ table
    (full, _), (base, residuals) = _held_out(table, folds), _held_out(table[:, count:], folds)

    def coefficients(products: Array) -> Array:
        *slopes, constant = _solve(products)
        return np.append(slopes / scales, constant - (slopes / scales) @ means)

    def without_each(units: Array) -> Array:
        order = np.argsort(units, kind="stable")
        parts = (table[rows] for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1))
        return np.array([coefficients(whole - part.T @ part) for part in parts])

    first, second = (items, None) if participants is None else crossed(items, participants)
    second_way = None if second is None else without_each(second)
    estimate = Estimate(coefficients(whole), without_each(first), False, second_way)
    return Gain(grouped_mean(full - base, first, second), estimate, residuals)
