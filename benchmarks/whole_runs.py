"""The time to an answer: whole commands, beside an earlier revision and other tools.

Each run starts with an empty cache, so it also takes the model's checksum and makes any check. The
sides take short turns, the others being suspended, so that a slow spell hits them all alike.
"""

import argparse
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from common import DATA, GPT2, report
from people import MAZE_OPTIONS, write_trials

HERE = Path(__file__).resolve().parent
TURN = 0.25
WITHOUT = {
    "our own pass": "packed.ARCHITECTURES.clear()",
    "oneDNN": "products._has_onednn = lambda _: False",
}


def in_turns(sides, folder):
    """Each side's seconds and peak memory in GB. A side is Python's arguments, and its source."""
    running, seconds, peaks = {}, dict.fromkeys(sides, 0.0), {}
    try:
        while len(peaks) < len(sides):
            for name in [name for name in sides if name not in peaks]:
                start = time.perf_counter()
                if name in running:
                    running[name].send_signal(signal.SIGCONT)
                else:
                    running[name] = started(*sides[name], folder / name)
                while not (ended := os.wait4(running[name].pid, os.WNOHANG))[0]:
                    if time.perf_counter() - start > TURN:
                        os.kill(running[name].pid, signal.SIGSTOP)
                        ended = os.wait4(running[name].pid, os.WUNTRACED)
                        break
                    time.sleep(0.005)
                seconds[name] += time.perf_counter() - start
                if not os.WIFSTOPPED(ended[1]):
                    running.pop(name).returncode = ended[1]
                    assert not ended[1], (folder / name / "errors").read_text()
                    peaks[name] = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    finally:
        for process in running.values():
            process.kill()
    return {name: (seconds[name], peaks[name] / 1e9) for name in sides}


def started(arguments, source, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "SYNTAXLENS_CACHE": str(folder / "cache"), "PYTHONPATH": path}
    environment["NUMBA_CACHE_DIR"] = str(folder / "kernels")  # as after installing
    environment["SYNTAXLENS_DATA"] = str(DATA.absolute())
    with (folder / "output").open("w") as output, (folder / "errors").open("w") as errors:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=errors)


class Benchmark:
    def __init__(self, options, folder):
        self.options, self.folder, self.earlier = options, folder, folder / "revision" / "src"
        archive = subprocess.check_output(["git", "archive", options.revision], cwd=HERE.parent)
        shutil.unpack_archive(self.written("revision.tar", archive), self.earlier.parent)
        for source in (self.earlier, HERE.parent / "src"):  # as installing does
            subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)

    def written(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / name

    def compare(self, title, arguments, rounds, *, fast=False, earlier=None, **peers):
        command, source = ["-m", "syntaxlens", *arguments], HERE.parent / "src"
        earlier = ["-m", "syntaxlens", *(earlier or arguments)]
        sides = {"now": (command, source), "earlier": (earlier, self.earlier)}
        sides |= {"fast": ([*command, "--precision", "fast"], source)} if fast else {}
        sides |= {name: ([HERE / "peer_scripts.py", *own], "") for name, own in peers.items()}
        for piece, code in WITHOUT.items() if self.options.without else ():
            code = (
                "import gc; gc.set_threshold(100_000, 50, 50);"  # as the command does
                f"from syntaxlens.models.transformer import packed, products; {code};"
                "from syntaxlens.cli.main import main; main()"
            )
            sides[f"without {piece}"] = ["-c", code, *arguments], source
        runs = [in_turns(sides, self.folder) for _ in range(self.options.rounds or rounds)]
        for name in sides:
            seconds, peak = np.median([run[name] for run in runs], axis=0)
            ratios = sorted(run[name][0] / run["now"][0] for run in runs)
            ratio = f"{np.median(ratios):.2f} of now ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            report(f"{title}: {name}", f"{seconds:.1f} s; {ratio}; {peak:.2f} GB")

    def output(self, side):
        return io.StringIO((self.folder / side / "output").read_text())

    def report_gap(self, tables):
        now, earlier = (pd.read_csv(table)["surprisal"] for table in tables)
        report("Largest difference from earlier", f"{(now - earlier).abs().max():.1e} bits")

    def one(self):
        path = self.written("one.txt", "The horse raced past the barn fell.")
        self.compare("score, one sentence", ["score", path, "-m", GPT2], 7)

    def many(self):
        path = self.written("many.txt", "\n".join(sentences_of(blimp(100))[:1200:6]))
        arguments = ["score", path, "-m", GPT2]
        self.compare("score, 200 sentences", arguments, 5, minicons=["minicons", path])
        self.report_gap(map(self.output, ("now", "earlier")))

    def demo(self):
        self.compare("demo", ["demo", "--out", "out"], 3)

    def gallery(self):
        """Each side runs the study file that it came with."""
        for study in self.options.studies:
            now, earlier = (
                ["run", root / "docs" / "gallery" / f"{study}.toml", "--out", "out"]
                for root in (HERE.parent, self.earlier.parent)
            )
            self.compare(f"Gallery, {study}", now, 3, earlier=earlier)

    def blimp(self):
        pairs = blimp(self.options.every)
        path = self.written("pairs.jsonl", "\n".join(map(json.dumps, pairs)))
        texts = self.written("pairs.txt", "\n".join(sentences_of(pairs)))
        arguments = ["suite", path, "-m", GPT2, "--by", "item"]
        peer = ["ctranslate2", texts, *self.best_of_ctranslate2()]
        self.compare(f"BLiMP, {len(pairs):,} pairs", arguments, 1, fast=True, CTranslate2=peer)
        verdicts = {
            side: pd.read_csv(self.output(side))["correct"] for side in ("now", "earlier", "fast")
        }
        totals = np.loadtxt(self.output("CTranslate2"))
        verdicts["CTranslate2"] = totals[::2] > totals[1::2] + 1e-4 * np.log(2)
        for side in ("earlier", "fast", "CTranslate2"):
            report(
                f"Verdicts that differ: {side}", f"{(verdicts[side] != verdicts['now']).mean():.2%}"
            )

    def best_of_ctranslate2(self):
        """Its model, converted beforehand, and the streams and batch size that suit it."""
        script, model = HERE / "peer_scripts.py", self.folder / "converted"
        subprocess.run([sys.executable, script, "convert", model], check=True, capture_output=True)
        # With fewer sentences, the time to start and the last batch would decide.
        texts = self.written("some.txt", "\n".join(sentences_of(blimp(50))))
        sides = {
            f"{streams} {tokens}": ([script, "ctranslate2", texts, model, streams, tokens], "")
            for streams, tokens in product({1, os.cpu_count()}, (256, 1024))
        }
        times = in_turns(sides, self.folder)
        report("CTranslate2's streams and batch size", best := min(times, key=times.get))
        return model, *best.split()

    def trials(self):
        write_trials(path := self.folder / "trials.tsv", 1_000_000)
        arguments = ["reading-times", path, "-m", GPT2, "--out", "out", *MAZE_OPTIONS]
        self.compare("A million trials", arguments, 3)

    def stories(self):
        path = DATA / "natural-stories" / "processed_wordinfo.tsv"
        self.compare("Natural Stories", ["reading-times", path, "-m", GPT2, "--out", "out"], 1)
        self.report_gap(self.folder / side / "out" / "words.csv" for side in ("now", "earlier"))


def blimp(every):
    paths = sorted((DATA / "blimp").glob("*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()[::every]]


def sentences_of(pairs):
    return [pair[key] for pair in pairs for key in ("sentence_good", "sentence_bad")]


if __name__ == "__main__":
    works = ["one", "many", "demo", "gallery", "blimp", "trials", "stories"]
    studies = ["datives", "garden-paths", "priming", "maze"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", help="the git revision to measure beside")
    parser.add_argument("works", nargs="*", default=works, help=f"any of {', '.join(works)}")
    parser.add_argument("--every", type=int, default=5, help="take every n-th pair of BLiMP")
    parser.add_argument("--studies", nargs="+", default=studies, help="those of the gallery")
    parser.add_argument("--rounds", type=int, help="how often to run each")
    parser.add_argument("--without", action="store_true", help="also leave out each tuning")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        for work in options.works:
            getattr(benchmark, work)()
