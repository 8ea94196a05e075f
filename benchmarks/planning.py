"""Planning a study: `match`, `maze`, or `power [RUNS]` against simulations with lmerTest."""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

import syntaxlens as sl
from common import DATA, GPT2, report, timed

# Arguments: runs, people, items, conditions, the effect, and the variances with codes of ±1.
_SIMULATION = """
suppressMessages(library(lmerTest))
given <- as.numeric(commandArgs(TRUE))
set.seed(1)
rows <- expand.grid(person = seq_len(given[2]), item = seq_len(given[3]))
cell <- (rows$person + rows$item) %% given[4]
rows$a <- 2 * (cell %% 2) - 1
rows$b <- if (given[4] == 4) 2 * (cell %/% 2) - 1 else 1
rows$x <- rows$a * rows$b
fixed <- if (given[4] == 4) "y ~ a + b + x" else "y ~ x"
model <- as.formula(paste(fixed, "+ (x || person) + (x || item)"))
found <- parallel::mclapply(seq_len(given[1]), function(run) {
  set.seed(run)
  draw <- function(unit, variance) rnorm(max(unit), 0, sqrt(variance))[unit]
  slope <- given[5] / given[4] + draw(rows$person, given[7]) + draw(rows$item, given[8])
  rows$y <- draw(rows$person, given[6] / 2) + draw(rows$item, given[6] / 4) + slope * rows$x +
    rnorm(nrow(rows), 0, sqrt(given[6]))
  fit <- suppressMessages(suppressWarnings(lmer(model, rows)))
  coef(summary(fit))["x", "Pr(>|t|)"] <= 0.05
}, mc.cores = 2)
cat(mean(unlist(found)))
"""


def pool(count, conditions, seed=0):
    """Four variables, on each of which neighbouring conditions are 0.5 apart."""
    generator = np.random.default_rng(seed)
    labels = np.repeat(range(conditions), count)
    shifts = np.column_stack([generator.permutation(conditions) for _ in range(4)]) * 0.5
    values = generator.normal(shifts[labels])
    rows = pd.DataFrame(values, columns=list("wxyz"))
    return rows.assign(
        word=[f"word{at}" for at in rows.index], condition=[f"c{at}" for at in labels]
    )


def match():
    for count in (2000, 500):
        runs = [timed(sl.match, pool(count, 4, seed), n=40, on="w,x,y,z") for seed in range(5)]
        worst = max(result.balance["after"].abs().max() for _, result in runs)
        report(
            f"40 of {count:,} for each of 4 conditions",
            f"{max(each[0] for each in runs):.1f} s | {worst:.3f}",
        )


def leads_under(model, words):
    """How many bits less likely each distractor is than its true word."""
    words = words.assign(
        before=words.groupby(["item", "condition"])["word"].transform(
            lambda own: [" ".join(own[:at]) for at in range(len(own))]
        )
    )
    words = words[words["position"] > 1]
    true, wrong = (
        sl.score((words["before"] + " " + words[name]).tolist(), model)
        .groupby("sentence_index")["surprisal"]
        .last()
        for name in ("word", "distractor")
    )
    return wrong - true


def maze():
    items = DATA / "garden-paths" / "items_ClassicGP.pivot.csv"
    seconds, result = timed(sl.lists, items, GPT2, maze=True, cache=False)
    report(
        "Writing",
        f"{seconds:.0f} s | {result.words['is_weak'].sum()} weak of "
        f"{result.words['surprisal'].count()}",
    )
    report(
        "5 bits under Pythia 70M",
        f"{(leads_under('EleutherAI/pythia-70m', result.words) >= 5).mean():.1%}",
    )


def simulated_power(runs, people, items, conditions, effect, variances):
    with tempfile.NamedTemporaryFile("w", suffix=".R") as script:
        script.write(_SIMULATION)
        script.flush()
        numbers = map(str, (runs, people, items, conditions, effect, *variances))
        return float(
            subprocess.run(
                ["Rscript", script.name, *numbers], check=True, capture_output=True, text=True
            ).stdout
        )


def power(runs="1000"):
    """The pilot's variances for the simulation are lme4's own."""
    pilot = DATA / "relatives" / "df_gg05_rc.rda"
    designs = [
        ({"effect": 0.5}, (20, 20, 2), (0.4, 0.1, 0.1)),
        (
            {"effect": 0.8, "interaction": True, "variances": "0.6,0.05,0.05"},
            (24, 16, 4),
            (0.6, 0.05, 0.05),
        ),
        (
            {"effect": 0.1, "pilot": pilot, "log": True},
            (60, 16, 2),
            (0.361**2, 0.221**2 / 4, 0.081**2 / 4),
        ),
    ]
    for options, (people, items, conditions), variances in designs:
        ours = sl.power(participants=people, items=items, **options).table["power"][0]
        theirs = simulated_power(runs, people, items, conditions, options["effect"], variances)
        report(
            f"{people} people, {items} items, {conditions} conditions", f"{ours:.3f} | {theirs:.3f}"
        )


if __name__ == "__main__":
    {"match": match, "maze": maze, "power": power}[sys.argv[1]](*sys.argv[2:])
