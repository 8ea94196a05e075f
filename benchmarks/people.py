"""Reading times and ratings with simulated people. Usage: people.py coverage [RUNS] | scale"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import syntaxlens as sl
from syntaxlens.analyses.reading.effects import Design, effect_tables
from syntaxlens.analyses.reading.regression import Fit, Form
from syntaxlens.core import quietly
from syntaxlens.data.outcomes import Outcome
from syntaxlens.statistics.contrasts import difference
from syntaxlens.statistics.regression import correlation, fisher_interval

SLOPE, WORDS, VERB = 25, 8, 4
MAZE_OPTIONS = [
    *("--participant", "workerid", "--sentence", "sentence", "--label", "condition"),
    *("--region", "Region", "--fit-on", "filler", "--range", "200,5000", "--keep", "correct=yes"),
]
NAMES = np.array(["a", "the", "baker", "pilot", "cabinet", "remembered"])


class Digits:
    """Gives the word `baker7` seven bits."""

    def __init__(self):
        self.seen = []

    def score(self, sentences):
        self.seen += sentences
        return [sl.WordScores([int(word[-1]) for word in words]) for words in sentences]


def maze_like(generator, *, people, items, fillers, bits=3, extra=0):
    """People and items vary in speed, slope and effect. In `b`, the verb has `bits` more."""
    person, item, position = np.indices((people, items + fillers, WORDS)).reshape(3, -1)
    is_b, is_filler = ((person + item) % 2 == 1) & (item < items), item >= items
    surprisals = generator.integers(1, 10, (items + fillers, WORDS))
    surprisals[:items, VERB] = 5
    added = np.zeros((2, *surprisals.shape), int)
    added[1, :items, VERB] = bits + generator.integers(-1, 2, items)
    stems = generator.choice(NAMES, surprisals.shape)
    words = np.char.add(stems, (surprisals + added).astype(str))
    sentences = np.array([list(map(" ".join, side)) for side in words], object)

    def varying(spread):
        return sum(generator.normal(0, spread, unit.max() + 1)[unit] for unit in (person, item))

    times = (
        700 + varying(60) + (SLOPE + varying(4)) * (surprisals + added)[1 * is_b, item, position]
    )
    times += is_b * (position == VERB) * (extra + varying(30)) + generator.normal(0, 60, len(item))
    regions = np.select(
        [is_filler, position == VERB, position == VERB + 1], ["NA", "verb", "next"], ""
    )
    table = {
        "person": np.char.add("p", person.astype(str)),
        "item": np.char.add("i", item.astype(str)),
        "condition": np.select([is_filler, is_b], ["filler", "b"], "a"),
        "sentence": sentences[1 * is_b, item],
        "position": position,
        "word": words[1 * is_b, item, position],
        "region": regions,
        "rt": times.round(1),
    }
    return pd.DataFrame(table)


def rated(generator, *, people, items):
    """A sentence's true rating correlates with its log-probability at 0.6."""
    bits = generator.integers(1, 10, (items, 6))
    standard = (30 - bits.sum(axis=1)) / np.sqrt(40)
    true = 0.6 * standard + 0.8 * generator.standard_normal(items)
    person, item = np.indices((people, items)).reshape(2, -1)
    leaning = generator.normal(0, [[1], [0.3]], (2, people))
    rating = true[item] + leaning[0, person] + leaning[1, person] * standard[item]
    sentences = np.array([" ".join(f"the{value}" for value in row) for row in bits], object)
    noise = generator.normal(0, 0.5, len(item))
    return pd.DataFrame(
        {"person": person, "item": item, "sentence": sentences[item], "rating": rating + noise}
    )


COUNTS = {f"{name}{n}": 10 ** (7 - len(name) // 2) for name in NAMES for n in range(1, 10)}
TRUTHS = {"ms_per_bit": SLOPE, "observed": 3 * SLOPE + 40, "predicted": 3 * SLOPE, "r": 0.6}


def by_public_calls(trials, ratings):
    roles = {"participant": "person", "sentence": "sentence", "label": "condition"}
    with tempfile.TemporaryDirectory() as folder, quietly():
        counts = Path(folder, "counts.csv")
        pd.Series(COUNTS, name="count").rename_axis("word").to_csv(counts)
        read = sl.reading_times(
            trials, Digits(), region="region", fit_on="filler", frequency=counts, **roles
        )
        judged = sl.ratings(ratings, Digits(), participant="person", frequency=counts)
    return {**read.table.iloc[0], **read.effects.iloc[0], **judged.table.iloc[0]}


def directly(trials, ratings):
    """The same estimates, without the reading and scoring that take most of the time."""
    values = {
        "surprisal_corrected": [int(word[-1]) for word in trials["word"]],
        "length": [len(word) for word in trials["word"]],
        "frequency": np.log10([1 + COUNTS.get(word, 0) for word in trials["word"]]),
    }
    lagged = {
        name + suffix: np.where(trials["position"] >= lag, np.roll(column, lag), np.nan)
        for name, column in values.items()
        for lag, suffix in enumerate(("", "_lag1", "_lag2"))
    }
    words = pd.DataFrame({**lagged, "model": "", "measure": "", "text": 0})
    units = trials.rename(columns={"person": "participant", "rt": "value"})
    units = units.assign(group=trials["item"].astype("category"), word_row=trials.index)
    form = Form(Outcome("rt", "time", "ms"))
    fit = Fit(words, units[(units["condition"] == "filler") & (units["position"] > 1)], form)
    effects, _ = effect_tables(Design(units, [difference("a", "b")], ["verb"]), [fit], [words])
    sentences = ratings.drop_duplicates("item")["sentence"]
    bits = np.array([[sum(int(word[-1]) for word in text.split())] for text in sentences])
    columns = (ratings[name].to_numpy() for name in ("rating", "item", "person"))
    r = correlation(-1.0 * bits, np.arange(len(bits)), *columns)
    (low,), (high,) = fisher_interval(r)
    return {**fit.summary, **effects.iloc[0], "r_low": low, "r_high": high}


def intervals(runs, people, items, analyse=directly):
    """A row for each simulated experiment."""
    found = [
        analyse(
            maze_like(generator, people=people, items=items, fillers=items, extra=40),
            rated(generator, people=people, items=2 * items),
        )
        for generator in map(np.random.default_rng, range(runs))
    ]
    return pd.DataFrame(found)[[name + end for name in TRUTHS for end in ("_low", "_high")]]


def coverage(runs, people=24, items=24):
    """The share of intervals that hold the true value."""
    found = intervals(runs, people, items)
    return pd.Series(
        {
            name: ((found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"])).mean()
            for name, truth in TRUTHS.items()
        }
    )


def write_trials(path, size):
    """The Maze file, repeated with new participants."""
    from common import DATA

    maze = pd.read_csv(
        DATA / "maze" / "trials_byWord.tsv", sep="\t", dtype=str, keep_default_na=False
    )
    with path.open("w") as file:
        for copy, start in enumerate(range(0, size, len(maze))):
            rows = maze.head(size - start).assign(workerid=maze["workerid"] + f"-{copy}")
            rows.to_csv(file, sep="\t", index=False, header=not copy)


def scale(sizes):
    """After the first size, the scores are in the cache."""
    from common import GPT2, command, report

    with tempfile.TemporaryDirectory() as folder:
        for size in (20_000, *sizes):
            write_trials(path := Path(folder, "trials.tsv"), size)
            seconds, peak, _ = command(
                "reading-times", path, "-m", GPT2, "--out", Path(folder, "out"), *MAZE_OPTIONS
            )
            report(f"{size:,} trials", f"{seconds:.1f} s; {peak:.2f} GB")


if __name__ == "__main__":
    numbers = list(map(int, sys.argv[2:]))
    if sys.argv[1:2] == ["scale"]:
        scale(numbers or (100_000, 1_000_000, 5_000_000))
    else:
        for people, items in ((8, 10), (24, 24)):
            print(
                people,
                "people,",
                items,
                "items:",
                coverage(*numbers or [500], people, items).to_dict(),
            )
