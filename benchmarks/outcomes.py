"""Do the intervals of `reading-times` hold for each kind of outcome? Usage: outcomes.py [RUNS]"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from syntaxlens.analyses.reading.effects import Design, effect_tables
from syntaxlens.analyses.reading.regression import Fit, Form
from syntaxlens.data.outcomes import Outcome
from syntaxlens.statistics.contrasts import difference

WORDS, CRITICAL = 8, 4
FORMS = {
    "time": Form(Outcome("value", "time", "ms")),
    "amplitude": Form(Outcome("value", "amplitude", "µV"), lags=0),
    "binary": Form(Outcome("value", "binary", "log odds"), lags=0),
}
SIZES = {"slope": 0.1, "effect": 0.5}


def experiment(generator, kind, people, items, size):
    """Half of the items are fillers. People and items vary in level, slope and effect."""
    item, position = np.indices((2 * items, WORDS)).reshape(2, -1)
    words = pd.DataFrame({"text": item, "model": "", "measure": ""})
    for name in ("surprisal_corrected", "length", "frequency"):
        values = pd.Series(generator.uniform(-4, 4, len(item)))
        for lag, ending in enumerate(("", "_lag1", "_lag2")):
            words[name + ending] = values.groupby(item).shift(lag)
    person, row = np.indices((people, len(words))).reshape(2, -1)
    item, is_filler = item[row], item[row] >= items
    is_b = (person + item) % 2 == 1
    is_critical = ~is_filler & (position[row] == CRITICAL)

    def varying(spread):
        return sum(generator.normal(0, spread, unit.max() + 1)[unit] for unit in (person, item))

    level = varying(0.4) + generator.normal(0, 0.2, len(words))[row]
    bits = words["surprisal_corrected"].to_numpy()[row]
    level += (size * SIZES["slope"] + varying(0.03)) * bits
    level += is_critical * (is_b - 0.5) * (size * SIZES["effect"] + varying(0.25))
    if kind == "binary":
        values = 1.0 * (generator.random(len(row)) < expit(level - 1))
    elif kind == "time":  # skewed, and a fifth of the words are skipped
        values = 300 + 50 * level + generator.exponential(80, len(row))
        values[generator.random(len(row)) < 0.2] = np.nan
    else:
        values = level + generator.standard_t(5, len(row))
    units = {
        "word_row": row,
        "participant": person,
        "group": pd.Categorical(item.astype(str)),
        "condition": np.select([is_filler, is_b], ["filler", "b"], "a"),
        "region": np.where(is_critical, "critical", ""),
        "value": values,
    }
    return words, pd.DataFrame(units).dropna()


def analysed(kind, words, units):
    form = FORMS[kind]
    is_fitted = (units["condition"] == "filler") & form.applies([words])[units["word_row"]]
    fit = Fit(words, units[is_fitted], form)
    effects, _ = effect_tables(Design(units, [difference("a", "b")], ["critical"]), [fit], [words])
    return {**fit.summary, **effects.iloc[0].filter(like="observed")}


def truths(kind):
    """Log odds are those of the whole population, which are smaller than any one person's."""
    if kind != "binary":
        return {name: (50 if kind == "time" else 1) * size for name, size in SIZES.items()}
    import statsmodels.api as sm

    generator, count = np.random.default_rng(0), 2_000_000
    bits = generator.uniform(-4, 4, count)
    level = generator.normal(-1, np.sqrt(2 * 0.4**2 + 0.2**2), count)
    level += generator.normal(SIZES["slope"], 0.03 * np.sqrt(2), count) * bits
    half = generator.normal(SIZES["effect"], 0.25 * np.sqrt(2), count) / 2
    slope = sm.GLM(expit(level), sm.add_constant(bits), sm.families.Binomial()).fit().params[1]
    shares = [expit(level + side * half).mean() for side in (-1, 1)]
    return {"slope": slope, "effect": np.diff(logit(shares))[0]}


def rates(kind, runs, people, items):
    """Coverage where there are effects, and false positives where there are none."""

    def simulated(size):
        seeds = (np.random.default_rng([size, run]) for run in range(runs))
        return pd.DataFrame(
            analysed(kind, *experiment(own, kind, people, items, size)) for own in seeds
        )

    real, null, true, found = simulated(1), simulated(0), truths(kind), {}
    for name, column in (("slope", "per_bit"), ("effect", "observed")):
        low, high = f"{column}_low", f"{column}_high"
        found[f"{name} coverage"] = ((real[low] <= true[name]) & (true[name] <= real[high])).mean()
        found[f"{name} false positives"] = ((null[low] > 0) | (null[high] < 0)).mean()
    return pd.Series(found | {"gain false positives": (null["gain_low"] > 0).mean()})


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for people, items in ((12, 12), (32, 24)):
        table = pd.DataFrame({kind: rates(kind, runs, people, items) for kind in FORMS})
        print(f"{people} people, {items} items\n{(100 * table.T).round(1).to_string()}", flush=True)
