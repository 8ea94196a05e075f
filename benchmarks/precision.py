"""How far `--precision fast` moves results. It is used however little the text."""

import os
import tempfile

import syntaxlens as sl
from common import BERT, DATA, GPT2, report
from syntaxlens.core import collecting_notes
from syntaxlens.models.transformer import precision


def both(call, *arguments, **options):
    with collecting_notes() as notes:
        results = [call(*arguments, precision=name, **options) for name in ("exact", "fast")]
    report("The check", next(note for note in notes if " runs in " in note))
    return results


precision.LEAST_CHARACTERS = precision.LEAST_SAMPLES = 0
with tempfile.TemporaryDirectory() as os.environ["SYNTAXLENS_CACHE"]:
    both(sl.suite, DATA / "blimp", "EleutherAI/pythia-70m", every=1000)
    for name, every in (("blimp", 100), ("syntaxgym", 2)):
        exact, fast = both(sl.suite, DATA / name, GPT2, every=every, by="item")
        means = [table.groupby("suite")["correct"].mean().mean() for table in (exact, fast)]
        flipped = (exact["correct"] != fast["correct"]).sum()
        report(
            name, f"{means[0]:.4f} and {means[1]:.4f}; {flipped} of {len(exact)} verdicts differ"
        )
    columns = {"text": ["prime", "completion"], "label": "code", "group": "prime"}
    completions = DATA / "completions" / "coded_results_exp1.csv"
    exact, fast = both(sl.compare, completions, BERT, conditions="P,D,O", resamples=0, **columns)
    for column in ("accuracy", "dprime"):
        gap = (exact.table[column] - fast.table[column]).abs().max()
        report(f"Dative completions, {column}", f"differs by at most {gap:.4f}")
