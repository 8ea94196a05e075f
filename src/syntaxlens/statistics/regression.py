"""How well a model predicts people: by regression for words, by correlation for ratings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.design import groupings, membership
from syntaxlens.statistics.intervals import Estimate, grouped_mean, ratio

_MOST_FOLDS, _MOST_STEPS = 10, 25
_SUREST_LOG_ODDS = 15
_NO_SPREAD, _ROUNDING, _COLLINEAR = 1e-12, 1e-9, 1e-9


@dataclass(frozen=True)
class Gain:
    log_likelihood: Estimate
    """Nats a word."""
    coefficients: Estimate
    """Of the surprisals, the controls and a constant. NaN if the surprisals are collinear."""
    residuals: Array
    """Each word's value less its held-out prediction from the controls alone."""


def _solve(products: Array) -> Array:
    """Least squares from [X y]ᵀ[X y]."""
    return np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-12)[0]


def _working(table: Array, coefficients: Array) -> Array:
    """The [X y] whose least squares are Newton's next step for a logistic regression."""
    log_odds = (table[:, :-1] @ coefficients).clip(-_SUREST_LOG_ODDS, _SUREST_LOG_ODDS)
    chances = expit(log_odds)
    weights = chances * (1 - chances)
    response = log_odds + (table[:, -1] - chances) / weights
    return np.column_stack([table[:, :-1], response]) * np.sqrt(weights)[:, None]


def _logistic(table: Array, start: Array | None = None) -> tuple[Array, bool]:
    """The coefficients, and whether they settled. They do not if the predictors sort the rows."""
    coefficients = np.zeros(table.shape[1] - 1) if start is None else start
    for _ in range(_MOST_STEPS):
        working = _working(table, coefficients)
        last, coefficients = coefficients, _solve(working.T @ working)
        if np.abs(coefficients - last).max() < 1e-8:
            return coefficients, np.abs(table[:, :-1] @ coefficients).mean() < _SUREST_LOG_ODDS / 2
    return coefficients, False


def _held_out_binary(table: Array, folds: Array) -> tuple[Array, Array]:
    """As `_held_out`, for outcomes of 0 and 1, or for shares of them."""
    log_odds, start = np.empty(len(table)), _logistic(table)[0]
    for fold in np.unique(folds):
        tested = folds == fold
        log_odds[tested] = table[tested, :-1] @ _logistic(table[~tested], start)[0]
    log_odds = log_odds.clip(-_SUREST_LOG_ODDS, _SUREST_LOG_ODDS)
    return table[:, -1] * log_odds - np.logaddexp(0, log_odds), table[:, -1] - expit(log_odds)


def _held_out(table: Array, folds: Array) -> tuple[Array, Array]:
    """Each row's Gaussian log-likelihood and residual, under the fit to the other folds."""
    likelihood, residuals = np.empty((2, len(table)))
    mean, floor = table[:, -1].mean(), 1e-12 * table[:, -1].var()
    tested = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts = [table[rows] for rows in tested]
    for part in parts:  # the constant takes up the mean, which would swamp the sums of squares
        part[:, -1] -= mean
    products = np.array([part.T @ part for part in parts])
    for fold, (rows, part) in enumerate(zip(tested, parts, strict=True)):
        training = np.delete(products, fold, axis=0).sum(axis=0)
        to_errors = np.append(-_solve(training), 1)
        variance = max(to_errors @ training @ to_errors / (len(table) - len(rows)), floor)
        residuals[rows] = errors = part @ to_errors
        likelihood[rows] = -(np.log(2 * np.pi * variance) + errors**2 / variance) / 2
    return likelihood, residuals


def logistic_coefficients(design: Array, outcomes: Array) -> Array | None:
    """None if they do not settle."""
    coefficients, is_settled = _logistic(np.column_stack([design, outcomes]))
    return (
        coefficients
        if is_settled and np.abs(design @ coefficients).max() < _SUREST_LOG_ODDS
        else None
    )


def _standardised(predictors: Array, response: Array) -> tuple[Array, Array, Array]:
    """[X 1 y] with the predictors in standard deviations, and their means and scales."""
    table = np.column_stack([predictors, np.ones(len(response)), response])
    means, spreads = table[:, :-2].mean(axis=0), table[:, :-2].std(axis=0)
    scales = np.where(spreads > _ROUNDING, spreads, np.inf)
    table[:, :-2] -= means
    table[:, :-2] /= scales
    return table, means, scales


def held_out_fit(
    response: Array, predictors: Array, items: Array, *, is_binary: bool = False
) -> tuple[Array, Array]:
    """Each row's log-likelihood and residual, under a regression that never saw its item."""
    table, *_ = _standardised(predictors, response)
    return (_held_out_binary if is_binary else _held_out)(table, items % _MOST_FOLDS)


def held_out_gain(
    times: Array,
    controls: Array,
    surprisals: Array,
    items: Array,
    participants: Array | None = None,
    *,
    is_binary: bool = False,
    cells: Array | None = None,
) -> Gain:
    """Compare linear or logistic regressions with and without `surprisals`. `items` count from 0.

    The means of any `cells` are part of the gain's baseline, but not of the coefficients' model.
    A logistic regression's jackknife takes one of Newton's steps from the fit to all the rows.
    """
    table, means, scales = _standardised(np.hstack([surprisals, controls]), times)
    count, wide = surprisals.shape[1], table
    if cells is not None:
        of_cells = _standardised(np.eye(cells.max() + 1)[cells, 1:], times)[0]
        wide = np.hstack([table[:, :-2], of_cells])
    held_out, folds = _held_out_binary if is_binary else _held_out, items % _MOST_FOLDS
    base, residuals = held_out(wide[:, count:], folds)
    full, _ = held_out(wide, folds)
    is_settled = True
    if is_binary:
        fitted, is_settled = _logistic(table)
        table = _working(table, fitted)
    whole = table.T @ table

    def coefficients(products: Array) -> Array:
        rank, of_controls = (
            np.linalg.matrix_rank(part, _COLLINEAR * len(table), hermitian=True)
            for part in (products[:-1, :-1], products[count:-1, count:-1])
        )
        return _solve(products) * (1 if is_settled and rank == of_controls + count else np.nan)

    def without_each(units: Array) -> Array:
        order = np.argsort(units, kind="stable")
        parts = (table[rows] for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1))
        return np.array([coefficients(whole - part.T @ part) for part in parts])

    def unscaled(values: Array) -> Array:
        slopes = values[..., :-1] / scales
        return np.append(slopes, values[..., -1:] - slopes @ means[:, None], axis=-1)

    first, *second = map(without_each, groupings(items, participants))
    estimate = Estimate(coefficients(whole), first, False, *second).apply(unscaled)
    return Gain(grouped_mean(full - base, items, participants), estimate, residuals)


def _moments(x: Array, y: Array) -> Array:
    """1, x, y, x², y² and xy, side by side. A row whose `y` is NaN counts for nothing."""
    y = np.broadcast_to(y[:, None], x.shape)
    return np.nan_to_num(np.hstack([1 + 0 * y, x + 0 * y, y, x * x + 0 * y, y * y, x * y]))


def _r(sums: Array) -> Array:
    """Pearson's r from summed moments, or NaN if either side is constant."""
    count, x, y, xx, yy, xy = np.split(sums, 6, axis=-1)
    spreads = count * xx - x * x, count * yy - y * y
    noise = (_ROUNDING * count) ** 2  # all that is left of a constant once it is centred
    floors = _NO_SPREAD * count * xx + noise, _NO_SPREAD * count * yy + noise
    varies = (spreads[0] > floors[0]) & (spreads[1] > floors[1])
    product = np.where(varies, spreads[0] * spreads[1], 0)
    return ratio(count * xy - x * y, np.sqrt(product)).clip(-1, 1)


def correlation_by_group(predictors: Array, ratings: Array, groups: Array) -> Array:
    """Each predictor's correlation with the ratings within each group: (groups, predictors)."""
    return _r(membership(groups) @ _moments(predictors - predictors.mean(axis=0), ratings))


def correlation(
    predictors: Array, items: Array, ratings: Array, rated: Array, participants: Array | None
) -> Estimate:
    """Each predictor's correlation with the sentences' mean ratings.

    `predictors` and `items` have a row for each sentence; `rated` gives each rating's sentence.
    """
    x, y = predictors - predictors.mean(axis=0), ratings - ratings.mean()
    sums, counts = np.bincount(rated, y), np.bincount(rated)
    each = _moments(x, sums / counts)
    whole = each.sum(axis=0)

    def without_each(units: Array) -> Array:
        cells, cell = np.unique(units * len(x) + rated, return_inverse=True)
        unit, sentence = np.divmod(cells, len(x))
        left = ratio(sums[sentence] - np.bincount(cell, y), counts[sentence] - np.bincount(cell))
        return _r(whole + membership(unit) @ (_moments(x[sentence], left) - each[sentence]))

    first, *second = map(without_each, groupings(items[rated], participants))
    return Estimate(_r(whole), first, False, *second)


def fisher_z(r: Estimate) -> Estimate:
    return r.apply(lambda values: np.arctanh(values.clip(-1 + 1e-12, 1 - 1e-12)))


def fisher_interval(r: Estimate) -> tuple[Array, Array]:
    """The interval of a correlation, taken on Fisher's z scale."""
    low, high = fisher_z(r).interval()
    return np.tanh(low), np.tanh(high)
