"""Rival predictors: `credit [RUNS]` for false unique gains, `speed`, or `ngram` for training."""

import lzma
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from common import DATA, GPT2, best_times, command, ewt_sentences, novels, report


def simulated(generator, items=24, people=0, r=0.7):
    """`true` drives the times. `echo` only correlates with it."""
    words = pd.DataFrame({"item": np.repeat(range(items), 12), "position": [*range(12)] * items})
    count = len(words)
    true = generator.normal(size=count) + 0.5 * generator.normal(size=items)[words["item"]]
    true /= true.std()
    words = words.assign(
        word=["x" * size for size in generator.integers(2, 9, count)],
        zipf=generator.normal(4.5, 1, count),
        true=true,
        echo=r * true + np.sqrt(1 - r * r) * generator.normal(size=count),
        rt=400
        + 25 * true
        + generator.normal(0, 20, items)[words["item"]]
        + generator.normal(0, 30, count),
    )
    if not people:
        return words
    rows = pd.concat(words.assign(participant=person) for person in range(people))
    own = generator.normal(0, [30, 8], (people, 2))[rows["participant"]]
    noise = generator.normal(0, 40, len(rows))
    return rows.assign(rt=rows["rt"] + own[:, 0] + own[:, 1] * rows["true"] + noise)


def credited(runs, **design):
    """For each predictor, the share of runs in which its unique gain's interval is above 0."""
    import syntaxlens as sl

    generator = np.random.default_rng(0)
    tables = [
        sl.reading_times(
            simulated(generator, **design),
            predictors=["true", "echo"],
            frequency="zipf",
            frequency_scale="zipf",
        ).predictors
        for _ in range(runs)
    ]
    return (
        pd.concat(tables).groupby("predictor")["unique_gain_low"].agg(lambda low: (low > 0).mean())
    )


def credit(runs="500"):
    for design in ({"items": 10}, {"items": 40}, {"items": 24, "people": 12}):
        report(design, credited(int(runs), **design).to_dict())


def speed():
    import syntaxlens as sl

    os.environ["SYNTAXLENS_CACHE"] = "off"
    stories = DATA / "natural-stories" / "processed_wordinfo.tsv"
    sentences = [text for text in ewt_sentences(600) if re.fullmatch(r"[A-Za-z ,.?'-]+", text)][
        :400
    ]
    every = ["attention", "entropy", "rank", "length", "frequency", "integration", "storage"]
    with tempfile.TemporaryDirectory() as folder:
        sl.score(sentences, GPT2, predictors=every, parser="en_core_web_sm", report=folder)
        trees = Path(folder) / "trees.conllu"
        one, five, with_all = best_times(
            lambda: sl.score(sentences, GPT2),
            lambda: sl.score(sentences, GPT2, temperature=[1, 1.5, 2, 2.5, 3]),
            lambda: sl.score(sentences, GPT2, predictors=every, trees=trees),
        )
    report(
        "400 sentences",
        f"{one:.1f} s | five temperatures {five / one:.2f} | all predictors {with_all / one:.2f}",
    )
    trees, rivals = (
        DATA / "trees" / "stories-aligned.conllx",
        "attention,entropy,integration,storage",
    )
    one, five, with_all = best_times(
        lambda: sl.reading_times(stories, GPT2),
        lambda: sl.reading_times(stories, GPT2, temperature=[1, 1.5, 2, 2.5, 3]),
        lambda: sl.reading_times(stories, GPT2, predictors=rivals, trees=trees),
        rounds=1,
    )
    report(
        "Natural Stories",
        f"{one:.1f} s | five temperatures {five / one:.2f} | all predictors {with_all / one:.2f}",
    )


def ngram(tokens="30M"):
    """If the novels run out, they are read again with each paragraph's words in reverse."""
    with tempfile.TemporaryDirectory() as folder:
        backwards = Path(folder) / "backwards.txt"
        with backwards.open("w", encoding="utf-8") as out:
            for path in novels():
                with lzma.open(path, "rt", encoding="utf-8") as lines:
                    out.writelines(" ".join(line.split()[::-1]) + "\n" for line in lines)
        for kind in ("ngram", "sp"):
            model = Path(folder) / kind
            seconds, peak, _ = command(
                "train", kind, *novels(), backwards, "--max-tokens", tokens, "--out", model
            )
            report(f"train {kind}", f"{seconds:.0f} s | {peak:.2f} GB")


if __name__ == "__main__":
    {"credit": credit, "speed": speed, "ngram": ngram}[sys.argv[1]](*sys.argv[2:])
