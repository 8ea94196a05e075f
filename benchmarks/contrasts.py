"""People's contrasts in simulated experiments, beside lme4's on the same draws.

Usage: contrasts.py [DRAWS [DRAWS_FOR_LME4]]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from syntaxlens.statistics import sampling
from syntaxlens.statistics.design import groupings

SIDES = np.array([-1.0, 1.0])
SIZES = ((40, 16), (24, 8))
# Standard deviations: intercepts by person and item, effects by person and item, and the rest.
SPREADS = (150, 60, 50, 40, 170)
OTHER_SPREADS = {
    "log times": (0.318, 0.036, 0.221, 0.081, 0.361),  # Grodner & Gibson's (2005) relatives
    "no effect varies": (150, 60, 0, 0, 170),
    "items' effects vary widely": (150, 60, 30, 120, 170),
}
# At each size, an effect that is found in about 60% of the experiments.
EFFECTS = {
    "Latin square": (45, 75),
    "a fifth of trials missing": (48, 82),
    "lists of 70% and 30%": (48, 80),
    "between participants": (115, 155),
    "between items": (82, 135),
    "against fillers": (65, 95),
    "log times": (0.115, 0.18),
    "no effect varies": (32, 62),
    "items' effects vary widely": (78, 125),
}
# The model of analysis.R.
LME4 = """
suppressPackageStartupMessages(library(lmerTest))
trials <- read.csv(commandArgs(TRUE)[1])
control <- lmerControl(optimizer = "bobyqa", calc.derivs = FALSE)
for (rows in split(trials, trials$draw)) {
  random <- sapply(c("person", "item"), function(unit) {
    varies <- sum(tapply(rows$x, rows[[unit]], function(x) length(unique(x)) > 1)) > 1
    paste(if (varies) "(1 + x ||" else "(1 |", unit, ")")
  })
  formula <- reformulate(c("x", random), "y")
  fit <- suppressWarnings(suppressMessages(lmer(formula, rows, control = control)))
  found <- contest1D(fit, c(0, 1))
  cat(found[["Estimate"]], qt(0.975, found[["df"]]) * found[["Std. Error"]], "\n")
}
"""


def experiment(design, people, items, seed):
    """Each trial's person, item, condition and response, where the true effect is 0."""
    generator = np.random.default_rng([seed, people, list(EFFECTS).index(design)])
    fillers = 2 * items if design == "against fillers" else 0
    person, item = np.indices((people, items + fillers)).reshape(2, -1)
    second = {
        "lists of 70% and 30%": (item + (person < 0.7 * people)) % 2,
        "between participants": person % 2,
        "between items": item % 2,
        "against fillers": item < items,
    }.get(design, (person + item) % 2) == 1
    *spreads, noise = OTHER_SPREADS.get(design, SPREADS)
    own = [
        generator.normal(0, spread, unit.max() + 1)[unit]
        for spread, unit in zip(spreads, (person, item) * 2, strict=True)
    ]
    y = own[0] + own[1] + (second - 0.5) * (own[2] + own[3]) + generator.normal(0, noise, len(item))
    kept = generator.random(len(y)) >= (0.2 if "missing" in design else 0)
    if fillers:  # each person reads half of the items in the condition
        kept = ~second | ((person + item) % 2 == 1)
    return person[kept], item[kept], second[kept], y[kept]


def estimate(design, effect, person, item, second, y):
    """Without the effect, and with it."""
    both = y[:, None] + np.outer(second - 0.5, [0, effect])
    if design == "log times":
        return sampling.contrast_by_logs(
            400 * np.exp(both), 1 * second, SIDES, groupings(item, person)
        )
    return sampling.contrast(both, 1 * second, SIDES, groupings(item, person))


def in_ms(design, effect):
    if design != "log times":
        return effect
    variance = np.square(OTHER_SPREADS[design]) @ [1, 1, 0.25, 0.25, 1]
    return 400 * np.exp(variance / 2) * 2 * np.sinh(effect / 2)


def by_lme4(experiments):
    """Each experiment's estimate, and half the width of its interval."""
    tables = (
        pd.DataFrame({"draw": draw, "person": person, "item": item, "x": second - 0.5, "y": y})
        for draw, (person, item, second, y) in enumerate(experiments)
    )
    with tempfile.TemporaryDirectory() as folder:
        script, trials = Path(folder, "fit.R"), Path(folder, "trials.csv")
        script.write_text(LME4)
        pd.concat(tables).to_csv(trials, index=False, float_format="%.6g")
        done = subprocess.run(["Rscript", script, trials], check=True, capture_output=True)
    return np.loadtxt(done.stdout.decode().splitlines(), ndmin=2).T


def rates(design, size, draws, draws_for_lme4=0):
    """Shares of the experiments. The last two are of those that lme4 was given."""
    effect = EFFECTS[design][SIZES.index(size)]
    experiments = [experiment(design, *size, seed) for seed in range(draws)]
    bounds = [estimate(design, effect, *trials).interval() for trials in experiments]
    (null_low, low), (null_high, high) = np.transpose(bounds, (1, 2, 0))
    truth = in_ms(design, effect)
    found = {
        "false positives": np.mean((null_low > 0) | (null_high < 0)),
        "coverage": np.mean((low <= truth) & (truth <= high)),
        "power": np.mean(low[: draws_for_lme4 or None] > 0),
    }
    if draws_for_lme4:  # an effect only shifts lme4's interval
        value, half = by_lme4(experiments[:draws_for_lme4])
        found["lme4's power"] = np.mean(value + effect > half)
    return found


if __name__ == "__main__":
    counts = [*map(int, sys.argv[1:]), *(2000, 300)[len(sys.argv) - 1 :]]
    for design in EFFECTS:
        for size in SIZES:
            found = rates(design, size, *counts)
            print(design, size, {name: f"{share:.1%}" for name, share in found.items()}, flush=True)
