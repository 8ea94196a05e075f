"""One side of a comparison in `transformers_speed.py`, in a process of its own.

It loads its model, prints a line, waits for one, does the work, and prints a second line.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from common import BERT, timed

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def ours(work, texts, folder, precision):
    import syntaxlens as sl

    def vectors(texts):
        layers = sl.embed(texts, BERT, precision=precision, verbatim=True)
        return np.stack(list(layers.values()), axis=1)

    def verdicts(texts):
        pairs = zip(texts[::2], texts[1::2], strict=True)
        rows = ({"sentence_good": good, "sentence_bad": bad} for good, bad in pairs)
        (path := folder / f"pairs-{os.getpid()}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return sl.suite(path, BERT, by="item", precision=precision)["correct"].to_numpy(bool)

    run = vectors if work == "layers" else verdicts
    run(["Every side starts with its model loaded.", "And with nothing cached."])
    return run, ""


def fastest(settings, build, texts):
    """The settings that do best on a part of the work, in two rounds."""
    runs = {setting: build(*setting) for setting in settings}
    times = [{setting: timed(run, texts)[0] for setting, run in runs.items()} for _ in range(2)]
    best = min(runs, key=lambda setting: min(seconds[setting] for seconds in times))
    return runs[best], best


def onnxruntime_side(work, texts, folder):
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "bert" / "tokenizer.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(folder / "bert.onnx", options)

    def vectors(size, texts):
        rows = [row.ids for row in tokenizer.encode_batch(texts)]
        order, pooled = np.argsort(list(map(len, rows))), np.empty((len(rows), 13, 768), "f4")
        for batch in np.split(order, range(size, len(order), size)):
            width = len(rows[batch[-1]])
            ids = np.array([rows[at] + [0] * (width - len(rows[at])) for at in batch])
            (pooled[batch],) = session.run(None, {"ids": ids, "mask": (ids > 0).astype(np.int64)})
        return pooled

    # Sentences of middling length, which are padded as little as in the whole sorted set.
    middle = sorted(texts, key=len)[len(texts) // 2 :][:128]
    run, best = fastest([(4,), (8,), (16,), (32,), (64,)], partial(partial, vectors), middle)
    return run, "batches of {} sentences".format(*best)


def export(folder):
    """The model in ONNX Runtime's format."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    class Pooled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bert = AutoModel.from_pretrained(BERT)

        def forward(self, ids, mask):
            layers = self.bert(ids, attention_mask=mask, output_hidden_states=True).hidden_states
            shares = (mask / mask.sum(1, keepdim=True))[:, None]
            return torch.cat([shares @ states for states in layers], dim=1)

    ids, names = torch.tensor([[101, 5, 6, 102], [101, 5, 102, 0]]), ["ids", "mask"]
    torch.onnx.export(
        Pooled().eval(),
        (ids, (ids > 0).long()),
        folder / "bert.onnx",
        input_names=names,
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
        dynamo=False,
    )
    AutoTokenizer.from_pretrained(BERT).save_pretrained(folder / "bert")


SIDES = {
    "exact": partial(ours, precision="exact"),
    "fast": partial(ours, precision="fast"),
    "ONNX Runtime": onnxruntime_side,
}

if __name__ == "__main__":
    import resource

    folder, *task = Path(sys.argv[1]), *sys.argv[2:]
    if not task:
        sys.exit(export(folder))
    side, work = task
    texts = json.loads((folder / f"{work}.json").read_text())
    run, settings = SIDES[side](work, texts, folder)
    print(settings, flush=True)
    input()
    result = run(texts)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(peak * (1 if sys.platform == "darwin" else 1024) / 1e9, flush=True)
    np.save(folder / f"{side}.npy", result)
