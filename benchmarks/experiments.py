"""Do the intervals of `experiment` hold, and how wide are they beside lme4's?

Usage: experiments.py [DRAWS [DRAWS_FOR_LME4]]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from syntaxlens.analyses import effects, mixed
from syntaxlens.analyses.experiment.run import SCRIPT
from syntaxlens.core import quietly
from syntaxlens.statistics.contrasts import factorial

CELLS = [("a1", "b1"), ("a1", "b2"), ("a2", "b1"), ("a2", "b2")]
LABELS = np.array([" × ".join(cell) for cell in CELLS])
CONTRASTS = [
    factorial(["a", "b"], CELLS)[at] for at in (0, 2)
]  # a main effect, and the interaction
KINDS = ("time", "log time", "amplitude", "rating", "binary")
SIZES = ((24, 8), (32, 24), (32, 48))


def experiment(kind, people, items, seed):
    """A 2 × 2 Latin square, in which people and items vary in their level and in every effect."""
    generator = np.random.default_rng([seed, items])
    person, item = np.indices((people, items)).reshape(2, -1)
    cell = (person + item) % 4
    a, b = cell // 2 - 0.5, cell % 2 - 0.5
    terms = np.column_stack([1 + 0 * a, a, b, a * b])
    level = terms @ [0, 0.5, 0.2, 0.4]
    for unit, spreads in ((person, (0.8, 0.3, 0.2, 0.2)), (item, (0.4, 0.25, 0.2, 0.2))):
        level += (terms * generator.normal(0, spreads, (unit.max() + 1, 4))[unit]).sum(axis=1)
    noisy = level + generator.normal(size=len(level))
    values = {
        "time": 400 * np.exp(0.35 * noisy),
        "log time": np.log(400 * np.exp(0.35 * noisy)),
        "amplitude": level + generator.standard_t(5, len(level)),
        "rating": np.clip(np.rint(4.5 + 1.2 * noisy), 1, 7),
        "binary": 1.0 * (generator.random(len(level)) < expit(level - 0.5)),
    }[kind]
    return pd.DataFrame(
        {"participant": person, "group": item, "condition": LABELS[cell], "value": values}
    )


def truths(kind):
    if kind == "binary":
        return [0.5, 0.4]
    many = pd.concat(experiment(kind, 400, 400, seed) for seed in range(1000, 1040))
    return [contrast.of(many.groupby("condition")["value"].mean()) for contrast in CONTRASTS]


def by_lme4(kind, tables):
    """The product's own script, with a draw in place of each region."""
    trials = pd.concat(tables, keys=range(len(tables)), names=["region"]).reset_index("region")
    trials = trials.rename(columns={"group": "item", "value": "response"}).assign(
        outcome="y", kind=kind
    )
    with quietly():
        contrasts = mixed.weights_of(factorial(["a", "b"], CELLS)[:3])
        fitted, _ = mixed.mixed_models(SCRIPT, {"trials": trials, "contrasts": contrasts})
    return (fitted["high"] - fitted["low"]).groupby(fitted["term"]).mean()


def rates(kind, size, draws, draws_for_lme4=0):
    tables, found = [experiment(kind, *size, seed) for seed in range(draws)], {}
    widths = by_lme4(kind, tables[:draws_for_lme4]) if draws_for_lme4 else None
    for contrast, truth in zip(CONTRASTS, truths(kind), strict=True):
        fits = (effects.effect_in(rows, contrast, is_binary=kind == "binary") for rows in tables)
        low, high = np.hstack([fit.interval() for fit in fits])
        found[f"{contrast.kind} coverage"] = np.mean((low <= truth) & (truth <= high))
        if widths is not None:
            found[f"{contrast.kind} width"] = (high - low)[:draws_for_lme4].mean() / widths[
                contrast.name
            ]
    return pd.Series(found)


if __name__ == "__main__":
    counts = [*map(int, sys.argv[1:]), *(1000, 30)[len(sys.argv) - 1 :]]
    for kind in KINDS[::-1]:
        for size in SIZES:
            print(kind, size, rates(kind, size, *counts).round(3).to_dict(), flush=True)
