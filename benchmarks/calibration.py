"""Do the tests, intervals and caveats of `compare` keep their promises? A simulation.

Vectors have 8 dimensions: a shared offset, a group effect and noise of equal size, and for a known
effect a shift between the two conditions. Usage: calibration.py [DATA SETS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from syntaxlens.analysis.confounds import Surface, length_confounds, word_confounds
from syntaxlens.analysis.design import Design, assign_folds
from syntaxlens.analysis.dprime import dprime
from syntaxlens.analysis.permutation import cosine_contrasts, p_values
from syntaxlens.analysis.separability import Contrast

DESIGNS = ("minimal pairs", "one label a group", "mixed")
DIMENSIONS, LAYERS, RESAMPLES, SHIFT = 8, 13, 199, 0.7


def draw_design(kind, groups, generator):
    labels = []
    for group in range(groups):
        paired = kind == "minimal pairs" or (kind == "mixed" and group % 4 < 2)
        labels.append([0, 1] if paired else [group % 2] * generator.integers(2, 5))
    return Design(np.concatenate(labels), np.repeat(np.arange(groups), list(map(len, labels))))


def draw_noise(design, generator):
    shared = generator.normal(size=(design.groups.max() + 1, DIMENSIONS))[design.groups]
    return shared + generator.normal(size=shared.shape)


def draw_effect(design, generator):
    return (
        0.5
        + draw_noise(design, generator)
        + SHIFT * (design.labels[:, None] - 0.5) * (-1) ** np.arange(DIMENSIONS)
    )


def draw_sentences(design, generator, *, longer=0, marked=0.0):
    """The versions of a group's sentence differ in three words, and a little in length."""
    frequencies = 1 / np.arange(1, 201)
    words = generator.choice(200, (len(design.labels), 20), p=frequencies / frequencies.sum())
    words[:, 3:] = words[np.searchsorted(design.groups, design.groups), 3:]
    lengths = generator.integers(6, 11, design.groups.max() + 1)[
        design.groups
    ] + generator.integers(0, 3, len(words))
    words[generator.random(len(words)) < marked * np.where(design.labels, 0.95, 0.05), 0] = -1
    return Surface(
        [
            own[:length].tolist()
            for own, length in zip(words, lengths + longer * design.labels, strict=True)
        ]
    )


def truths(kind, groups, generator, trainings):
    """d′ in the population, and the expected accuracy on new groups at the folds' training size."""
    population = draw_design(kind, 40_000, generator)
    vectors, accuracies = draw_effect(population, generator), []
    for _ in range(trainings):
        design = draw_design(kind, groups, generator)
        kept = assign_folds(design.labels, design.groups, 5, 0) != generator.integers(5)
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))
        probe.fit(draw_effect(design, generator)[kept], design.labels[kept])
        right = probe.predict(vectors) == population.labels
        accuracies.append(
            (right[population.labels == 0].mean() + right[population.labels == 1].mean()) / 2
        )
    return dprime(vectors, population).value[0], np.mean(accuracies)


def one_data_set(kind, groups, generator, true_dprime, true_accuracy):
    design, seed = draw_design(kind, groups, generator), int(generator.integers(2**31))
    contrast = Contrast(
        design,
        assign_folds(design.labels, design.groups, 5, seed),
        design.groups,
        resamples=RESAMPLES,
        seed=seed,
    )
    layers = [draw_noise(design, generator)]
    while len(layers) < LAYERS:
        layers.append(0.8 * layers[-1] + 0.6 * draw_noise(design, generator))
    p, adjusted = p_values(
        [cosine_contrasts(0.5 + layer, contrast.relabellings.labels) for layer in layers]
    )
    measured = contrast.measure(draw_effect(design, generator), selectable=False)
    (d_low, _), (d_high, _) = measured.dprime.estimate.interval()
    (low, _), (high, _) = measured.accuracy.wilson_interval()
    (plain_low, _), (plain_high, _) = measured.accuracy.wilson_interval(inflation=1)
    clean, long, marked = (
        draw_sentences(design, generator, **own) for own in ({}, {"longer": 4}, {"marked": 1})
    )
    return {
        "false positives": p[0, 0] <= 0.05,
        "family-wise": adjusted.min() <= 0.05,
        "d′ coverage": d_low <= true_dprime <= d_high,
        "d′ width": d_high - d_low,
        "accuracy coverage": low <= true_accuracy <= high,
        "accuracy width": high - low,
        "coverage without 1.5": plain_low <= true_accuracy <= plain_high,
        "power": p_values([measured.contrasts])[0][0, 0] <= 0.05,
        "length caveat": bool(length_confounds(long.lengths, design)),
        "word caveat": bool(word_confounds(marked.bag_of_words, marked.words, design)),
        "caveat when clean": bool(
            length_confounds(clean.lengths, design)
            or word_confounds(clean.bag_of_words, clean.words, design)
        ),
    }


def simulate(kind, groups, data_sets):
    generator = np.random.default_rng([DESIGNS.index(kind), groups])
    with threadpool_limits(1):
        truth = truths(kind, groups, generator, max(data_sets // 5, 40))
        rows = [one_data_set(kind, groups, generator, *truth) for _ in range(data_sets)]
    return {"true d′": truth[0], "true accuracy": truth[1], **pd.DataFrame(rows).mean()}


if __name__ == "__main__":
    cells, count = list(product((24, 100), DESIGNS)), int(sys.argv[1]) if sys.argv[1:] else 2000
    with ProcessPoolExecutor() as pool:
        running = {
            f"{kind}, {groups}": pool.submit(simulate, kind, groups, count)
            for groups, kind in cells
        }
        print(
            pd.DataFrame({name: own.result() for name, own in running.items()}).round(4).to_string()
        )
