"""Masked scores beside minicons' `within_word_l2r`.

That scorer needs transformers 4, so it runs in the environment whose Python is the argument.
"""

import json
import subprocess
import sys

import numpy as np

import syntaxlens as sl
from common import BERT, DATA, report

MINICONS = """
import json, sys
from minicons.scorer import MaskedLMScorer

scorer = MaskedLMScorer(sys.argv[1], "cpu")
options = {"PLL_metric": "within_word_l2r", "reduction": lambda nats: nats.sum().item()}
print(json.dumps([scorer.sequence_score([text], **options)[0] for text in json.load(sys.stdin)]))
"""
CHINESE = [
    "我买了一本书。",
    "他养了一只猫，可是猫跑了。",
    "老师说：「明天有3个考试。」",
    "那本书被学生借走了吗？",
]

paths = sorted((DATA / "blimp").glob("*.jsonl"))[:50]
pairs = [json.loads(path.read_text().partition("\n")[0]) for path in paths]
blimp = [pair[key] for pair in pairs for key in ("sentence_good", "sentence_bad")]
for name, model, texts in (
    ("BLiMP", BERT, blimp),
    ("Chinese", "google-bert/bert-base-multilingual-cased", CHINESE),
):
    ours = sl.score(texts, model, by="sentence")["surprisal"]
    printed = subprocess.check_output(
        [sys.argv[1], "-c", MINICONS, model], input=json.dumps(texts), text=True
    )
    gaps = np.abs(ours + np.array(json.loads(printed.splitlines()[-1])) / np.log(2))
    report(f"{name}, {len(texts)} sentences", f"the largest difference is {gaps.max():.0e} bits")
