"""GPT-2 on BLiMP and Prime-LM, beside minicons at batch size 32, and its memory on long texts."""

import math
import os
import tempfile

import numpy as np
import pandas as pd
from minicons import scorer

import syntaxlens as sl
from common import DATA, GPT2, command, report, timed
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.primes import read_conditions
from syntaxlens.data.suites import read_suites

os.environ["SYNTAXLENS_CACHE"] = "off"
rival = scorer.IncrementalLMScorer(GPT2, "cpu")
sl.score(["Both tools start with the model loaded."], GPT2)
OPTIONS = {"reduction": lambda scores: scores.sum().item(), "bos_token": True}


def in_batches(function, *columns):
    starts = range(0, len(columns[0]), 32)
    return np.concatenate(
        [function(*(own[at : at + 32] for own in columns), **OPTIONS) for at in starts]
    )


paths = sorted((DATA / "blimp").glob("*.jsonl"))
pairs = [
    (item.conditions["good"][1], item.conditions["bad"][1])
    for path in paths
    for item in read_suites(path)[0].items[::100]
]
with tempfile.NamedTemporaryFile(suffix=".jsonl") as sample:
    pd.DataFrame(pairs, columns=["sentence_good", "sentence_bad"]).to_json(
        sample.name, orient="records", lines=True
    )
    ours, items = timed(sl.suite, sample.name, GPT2, by="item")
theirs, scores = timed(
    in_batches, rival.sequence_score, [sentence for pair in pairs for sentence in pair]
)
agreeing = ((scores[0::2] > scores[1::2] + 1e-4 * math.log(2)) == items["correct"]).sum()
report(
    f"BLiMP, {len(pairs)} pairs",
    f"{ours:.1f} s; minicons {theirs:.1f} s; {theirs / ours:.2f}×; {agreeing} verdicts agree",
)

with tempfile.NamedTemporaryFile(suffix=".csv") as sample:
    pd.read_csv(DATA / "prime-lm" / "CORE_dative_15000sampled_10-1.csv")[::100].to_csv(
        sample.name, index=False
    )
    ours, effects = timed(sl.prime, sample.name, GPT2)
    (rows,) = read_conditions(sample.name, TableOptions(), 1, None)[0].values()
crossed = [
    (prime, target)
    for primes, targets in zip(rows.primes, rows.targets, strict=True)
    for prime in primes
    for target in targets
]
theirs, scores = timed(in_batches, rival.conditional_score, *map(list, zip(*crossed, strict=True)))
means = scores.reshape(-1, 2, 2).mean(axis=0)
gap = np.abs(effects["effect"] - [means[0, 0] - means[1, 0], means[1, 1] - means[0, 1]]).max()
report(
    f"Prime-LM, {len(rows.primes)} rows",
    f"{ours:.1f} s; minicons {theirs:.1f} s; {theirs / ours:.2f}×; effects differ by {gap:.0e}",
)

with tempfile.TemporaryDirectory() as out:
    seconds, peak, _ = command(
        "reading-times",
        DATA / "natural-stories" / "processed_wordinfo.tsv",
        "-m",
        GPT2,
        "--out",
        out,
    )
report("Natural Stories", f"{seconds:.0f} s; {peak:.2f} GB")
