"""Time and peak memory of whole commands at 10,000 and 100,000 sentences."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from common import DATA, command, ewt_sentences, report

GLOVE = DATA / "glove" / "glove.6B.50d.top50k.txt.gz"
words, generator = np.array(" ".join(ewt_sentences(5000)).split(), object), np.random.default_rng(0)

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for count in (10_000, 100_000):
        sentences = [
            " ".join(generator.choice(words, size)) for size in generator.integers(5, 16, count)
        ]
        table = {
            "sentence": sentences,
            "condition": np.arange(count) % 2,
            "item": np.arange(count) // 2,
        }
        pd.DataFrame(table).to_csv(folder / f"{count}.csv", index=False)
    (folder / "corpus.txt").write_text("\n".join(sentences[:10_000]))
    command("train", "sp", folder / "corpus.txt", "--vocabulary", 1000, "--out", folder / "sp")
    runs = {
        "compare": ["-m", GLOVE, "--out", folder / "out"],
        "embed": ["-m", "random", "--out", folder / "vectors.npz"],
        "score": ["-m", folder / "sp", "--out", folder / "scores.csv"],
    }
    for name, options in runs.items():
        small, large = (
            command(name, folder / f"{count}.csv", "--verbatim", *options)
            for count in (10_000, 100_000)
        )
        report(
            name,
            f"{small[0]:.1f} s to {large[0]:.1f} s ({large[0] / small[0]:.1f}×); {small[1]:.2f} "
            f"GB to {large[1]:.2f} GB ({large[1] / small[1]:.1f}×)",
        )
