"""All 13 BERT layers for 2,000 shuffled EWT sentences, beside minicons and the matmul rate."""

import os
import tempfile

import numpy as np
import torch
from minicons import cwe

import syntaxlens as sl
from common import BERT, best_times, ewt_sentences, report, timed


def matmul_rates():
    """GFLOP/s of torch and NumPy at BERT's largest shape, sustained for about two seconds."""
    left, right = torch.randn(2048, 768), torch.randn(768, 3072)
    out = left @ right
    products = (
        lambda: torch.mm(left, right, out=out),
        lambda: np.matmul(left.numpy(), right.numpy(), out=out.numpy()),
    )
    return [
        30
        * 2
        * 2048
        * 768
        * 3072
        / 1e9
        / best_times(lambda p=p: [p() for _ in range(30)], rounds=1)[0]
        for p in products
    ]


def with_minicons(model, sentences):
    pooled = []
    for start in range(0, len(sentences), 32):
        batch = sentences[start : start + 32]
        with torch.inference_mode():
            ids, states = model.encode_text(batch, layer="all")
        mask = (ids != model.tokenizer.pad_token_id)[..., None]
        pooled.append(torch.stack([(state * mask).sum(1) / mask.sum(1) for state in states]))
    return torch.cat(pooled, dim=1).numpy()


with tempfile.TemporaryDirectory() as os.environ["SYNTAXLENS_CACHE"]:
    sentences, rival = ewt_sentences(2000), cwe.CWE(BERT)
    sl.embed(["Both tools start with the model loaded."], BERT)
    rates = [matmul_rates()]
    cold, ours = timed(sl.embed, sentences, BERT)
    rates.append(matmul_rates())
    warm, _ = timed(sl.embed, sentences, BERT)
    theirs, vectors = timed(with_minicons, rival, sentences)

lengths = np.array([len(ids) for ids in rival.tokenizer(sentences)["input_ids"]])
useful = (
    12 * (24 * 768**2 * lengths.sum() + 4 * 768 * (lengths**2).sum()) / 1e9
)  # padding is not counted
errors = np.linalg.norm(np.stack(list(ours.values())) - vectors, axis=2) / np.linalg.norm(
    vectors, axis=2
)
report("Cold cache", f"{cold:.1f} s; minicons {theirs:.1f} s; {theirs / cold:.2f}×")
report(
    "Matmul rate",
    f"{useful / cold:.0f} GFLOP/s, {useful / cold / np.mean(rates, 0).max():.0%} of the better of "
    f"torch and NumPy {np.mean(rates, 0).round()}",
)
report("Warm cache", f"{warm:.2f} s; {cold / warm:.0f}× the cold run")
report(
    "Relative difference from minicons",
    f"median {np.median(errors):.1e}; {(errors.max(axis=0) > 1e-4).sum()} sentences over 1e-4",
)
