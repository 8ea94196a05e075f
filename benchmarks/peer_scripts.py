"""What a user of another tool would run, for `whole_runs.py`. Each prints a score for each line.

Usage: peer_scripts.py minicons TEXTS | ctranslate2 TEXTS FOLDER STREAMS TOKENS | convert FOLDER
"""

import os
import sys
from pathlib import Path

GPT2 = "openai-community/gpt2"


def minicons(path):
    from minicons import scorer

    model, texts = scorer.IncrementalLMScorer(GPT2, "cpu"), Path(path).read_text().splitlines()
    for start in range(0, len(texts), 32):
        for tokens in model.token_score(texts[start : start + 32], bos_token=True):
            print(sum(score for _, score in tokens))


def ctranslate2(path, folder, streams, tokens):
    # It imports these where it finds them, and does not need them to score.
    sys.modules.update(torch=None, transformers=None)
    from ctranslate2 import Generator
    from tokenizers import Tokenizer

    threads = {"inter_threads": int(streams), "intra_threads": os.cpu_count() // int(streams)}
    model = Generator(f"{folder}/model", compute_type="float32", **threads)
    encoded = Tokenizer.from_file(f"{folder}/tokenizer.json").encode_batch(
        Path(path).read_text().splitlines()
    )
    rows = [["<|endoftext|>", *row.tokens] for row in encoded]
    for row in model.score_batch(rows, max_batch_size=int(tokens), batch_type="tokens"):
        print(sum(row.log_probs))


def convert(folder):
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(GPT2).save_pretrained(folder)
    TransformersConverter(GPT2).convert(f"{folder}/model")


if __name__ == "__main__":
    {"minicons": minicons, "ctranslate2": ctranslate2, "convert": convert}[sys.argv[1]](
        *sys.argv[2:]
    )
