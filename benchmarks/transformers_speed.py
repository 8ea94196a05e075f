"""BERT beside ONNX Runtime, with the models loaded and cold caches.

Arguments choose among layers and masked. The sides take turns of a second each,
the others being suspended, so that a slow spell of the machine hits them all alike.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from common import ewt_sentences, report
from whole_runs import blimp, sentences_of

HERE = Path(__file__).resolve().parent
WORKS = {
    "layers": (
        "All BERT layers, 2,000 EWT sentences",
        lambda: ewt_sentences(2000),
        ["ONNX Runtime"],
    ),
    "masked": ("BERT pseudo-likelihood, 134 BLiMP pairs", lambda: sentences_of(blimp(500)), []),
}


def started(side, work, folder):
    environment = {**os.environ, "SYNTAXLENS_CACHE": tempfile.mkdtemp(dir=folder)}
    process = subprocess.Popen(
        [sys.executable, HERE / "sides.py", folder, side, work],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    )
    settings = process.stdout.readline().strip()
    process.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    return process, settings


def in_turns(processes):
    """Each side's seconds, and its peak memory in GB."""
    seconds, peaks = dict.fromkeys(processes, 0.0), {}
    while len(peaks) < len(processes):
        for side in [side for side in processes if side not in peaks]:
            process, start = processes[side], time.perf_counter()
            process.send_signal(signal.SIGCONT)
            finished, _, _ = select.select([process.stdout], [], [], 1)
            seconds[side] += time.perf_counter() - start
            if finished:
                peaks[side] = float(process.stdout.readline())
                process.wait()
            else:
                process.send_signal(signal.SIGSTOP)
    return seconds, peaks


def agreement(ours, theirs):
    errors = np.linalg.norm(ours - theirs, axis=2) / np.linalg.norm(theirs, axis=2)
    return f"vectors differ by {np.median(errors):.0e} (median)"


def compare(work, folder, precisions):
    title, texts, rivals = WORKS[work]
    (folder / f"{work}.json").write_text(json.dumps(texts()))
    if rivals and not (folder / "bert.onnx").exists():
        subprocess.run([sys.executable, HERE / "sides.py", folder], check=True)
    sides = {side: started(side, work, folder) for side in [*precisions, *rivals]}
    seconds, peaks = in_turns({side: process for side, (process, _) in sides.items()})
    for side, (_, settings) in sides.items():
        report(f"{title}: {side}", f"{seconds[side]:.1f} s; {peaks[side]:.2f} GB; {settings}")
    for ours in precisions:
        for rival in rivals:
            same = agreement(*(np.load(folder / f"{side}.npy") for side in (ours, rival)))
            report(f"{ours} against {rival}", f"{seconds[rival] / seconds[ours]:.2f}×; {same}")


def main(chosen):
    with tempfile.TemporaryDirectory() as scratch:
        for work in chosen or WORKS:
            compare(work, Path(scratch), ["exact", "fast"])


if __name__ == "__main__":
    main(sys.argv[1:])
