"""All 13 BERT layers for 2,000 shuffled EWT sentences, beside minicons and the matmul rate."""

import os
import tempfile

import numpy as np
import torch
from minicons import cwe

import syntaxlens as sl
from common import BERT, ewt_sentences, report, timed


def matmul_rates():
    """GFLOP/s of torch and NumPy at BERT's largest shape, sustained for several seconds."""
    left, right = torch.randn(2048, 768), torch.randn(768, 3072)
    out = left @ right
    products = (
        lambda: torch.mm(left, right, out=out),
        lambda: np.matmul(left.numpy(), right.numpy(), out=out.numpy()),
    )
    work = 100 * 2 * 2048 * 768 * 3072 / 1e9
    return [work / timed(lambda p=p: [p() for _ in range(100)])[0] for p in products]


def with_minicons(model, sentences):
    pooled = []
    for start in range(0, len(sentences), 32):
        batch = sentences[start : start + 32]
        with torch.inference_mode():
            ids, states = model.encode_text(batch, layer="all")
        mask = (ids != model.tokenizer.pad_token_id)[..., None]
        pooled.append(torch.stack([(state * mask).sum(1) / mask.sum(1) for state in states]))
    return torch.cat(pooled, dim=1).numpy()


def cold_run(sentences):
    """The machine's speed drifts, so each of several runs is flanked by the matmul rate."""
    sl.clear_cache("sentences")
    before = matmul_rates()
    cold, _ = timed(sl.embed, sentences, BERT)
    return cold, np.mean([before, matmul_rates()], axis=0)


with tempfile.TemporaryDirectory() as os.environ["SYNTAXLENS_CACHE"]:
    sentences, rival = ewt_sentences(2000), cwe.CWE(BERT)
    sl.embed(["Both tools start with the model loaded."], BERT)
    rounds = [cold_run(sentences) for _ in range(2)]
    theirs, vectors = timed(with_minicons, rival, sentences)
    rounds += [cold_run(sentences)]
    warm, ours = timed(sl.embed, sentences, BERT)
cold, rates = np.mean([seconds for seconds, _ in rounds]), [rate for _, rate in rounds]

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
