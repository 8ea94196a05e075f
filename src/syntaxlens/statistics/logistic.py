"""Logistic regression with an intercept for each participant and each item, as in lme4's glmer.

Its log odds are within a person and an item, which is what papers on choices report.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import expit

from syntaxlens.core.arrays import Array
from syntaxlens.statistics.regression import logistic_coefficients
from syntaxlens.statistics.sampling import Linear, Sampled

_SPREADS = (0.02, 8.0)
_MOST_STEPS = 50


class _Laplace:
    """The likelihood with the intercepts integrated out. Each call starts from the last one's."""

    def __init__(self, outcomes: Array, design: Array, units: list[Array]) -> None:
        self.outcomes, self.design = outcomes, design
        # A single grouping gets a second of one unit, whose spread is held at 0.
        self.many, self.few = [*units, 0 * units[0]][:2]
        self.sizes = self.many.max() + 1, self.few.max() + 1
        self.modes = [np.zeros(size) for size in self.sizes]

    def log_odds(self, coefficients: Array, spreads: Array) -> Array:
        own = spreads[0] * self.modes[0][self.many] + spreads[1] * self.modes[1][self.few]
        return self.design @ coefficients + own

    def deviance(self, parameters: Array) -> float:
        """The coefficients, and then the two standard deviations."""
        coefficients, spreads = parameters[:-2], parameters[-2:]
        for _ in range(_MOST_STEPS):
            steps, log_determinant = self._newton(self.log_odds(coefficients, spreads), spreads)
            largest = max(np.abs(step).max() for step in steps)
            shortening = max(largest * spreads.max(), 1)  # a long step can overshoot
            self.modes = [
                own + step / shortening for own, step in zip(self.modes, steps, strict=True)
            ]
            if largest < 1e-9:
                break
        log_odds = self.log_odds(coefficients, spreads)
        misfit = np.logaddexp(0, log_odds).sum() - self.outcomes @ log_odds
        return 2 * misfit + sum(own @ own for own in self.modes) + log_determinant

    def _newton(self, log_odds: Array, spreads: Array) -> tuple[list[Array], float]:
        """The larger grouping's block is diagonal, so only the smaller one needs solving."""
        chances, units = expit(log_odds), (self.many, self.few)
        cells = np.bincount(
            self.many * self.sizes[1] + self.few, chances * (1 - chances), np.prod(self.sizes)
        )
        cells = cells.reshape(self.sizes)
        slopes = [
            spread * np.bincount(unit, self.outcomes - chances) - own
            for spread, unit, own in zip(spreads, units, self.modes, strict=True)
        ]
        diagonal, across = 1 + spreads[0] ** 2 * cells.sum(axis=1), spreads.prod() * cells
        rest = np.diag(1 + spreads[1] ** 2 * cells.sum(axis=0)) - (across.T / diagonal) @ across
        factor = cho_factor(rest, check_finite=False)
        second = cho_solve(
            factor, slopes[1] - across.T @ (slopes[0] / diagonal), check_finite=False
        )
        log_determinant = np.log(diagonal).sum() + 2 * np.log(np.diag(factor[0])).sum()
        return [(slopes[0] - across @ second) / diagonal, second], log_determinant


def within_units(
    outcomes: Array, design: Array, weights: Array, units: list[Array]
) -> Sampled | None:
    """A weighted sum of the coefficients, unless the design sorts the outcomes perfectly.

    The interval is from the jackknife, which also allows for effects that vary between units.
    """
    if (start := logistic_coefficients(design, outcomes)) is None:
        return None
    units, scales = sorted(units, key=lambda unit: -unit.max()), np.abs(design).max(axis=0)
    model, is_crossed = _Laplace(outcomes, design / scales, units), len(units) == 2
    bounds = [(None, None)] * len(start) + [_SPREADS, _SPREADS if is_crossed else (0, 0)]
    first = [*(start * scales), 1, 0.5 * is_crossed]
    best = minimize(
        model.deviance, first, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-6, "ftol": 1e-8}
    ).x
    model.deviance(best)
    log_odds = model.log_odds(best[:-2], best[-2:])
    chances = expit(log_odds)
    precisions = np.maximum(chances * (1 - chances), 1e-9)
    working = log_odds + (outcomes - chances) / precisions
    fit = Linear(
        working[:, None], design, units, precisions, best[-2:][: len(units)] ** -2
    ).combined(weights)
    # The linear fit of the working values falls a little short of the coefficients themselves.
    return fit.apply(lambda values: values - fit.value + weights @ (best[:-2] / scales))
