import subprocess
import sys

import numpy as np

import syntaxlens as sl
from syntaxlens.predictors import OPTIONAL, Words, values_of


class Unsure:
    def score(self, sentences):
        return [
            sl.WordScores(np.ones(len(words)), entropy=[2.5] * len(words), rank=[3] * len(words))
            for words in sentences
        ]


def test_the_names_can_be_listed_without_heavy_libraries():
    code = "import sys, syntaxlens.predictors; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "syntaxlens.predictors" in done.stdout
    assert not {"numpy", "pandas", "wordfreq"} & set(done.stdout.split())


def test_length_counts_characters_as_they_are_read():
    words = Words(["cafe\u0301", "left.", "soft\u00adly"])
    assert values_of(["length"], words)["length"].tolist() == [4, 5, 6]


def test_score_gives_optional_predictors_in_the_order_asked():
    names = [
        name for name in reversed(OPTIONAL) if name not in ("attention", "integration", "storage")
    ]
    table = sl.score(["The cat.", "Go"], Unsure(), predictors=names)
    assert [name for name in table if name in names] == names
    assert table["length"].tolist() == [3, 4, 2] and table["entropy"].tolist() == [2.5] * 3
    assert table["rank"].dtype == "Int64" and table["rank"].tolist() == [3] * 3
