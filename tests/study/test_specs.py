"""All that is made from a spec: the call, the command, the study step and the record."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import syntaxlens as sl
from example_inputs import EXAMPLES
from syntaxlens.core.progress import CancelledError, Events
from syntaxlens.study.execute import execute
from syntaxlens.study.spec import commands

ROOT = Path(__file__).parents[2]
SMALL = {"compose": "relative", "dimensions": 8, "resamples": 0}
USES = """
import sys
import syntaxlens as sl
from syntaxlens.cli.main import main

result = sl.lengths("relatives.csv", unit="letters")
result.table.to_csv("call.csv", index=False)
print(*result.answer)
sl.run("study.toml")
assert sl.load("study-results/lengths").answer == result.answer
main(["lengths", "relatives.csv", "--unit", "letters", "--out", "command"])
"""


def test_the_manuals_new_analysis_runs_as_a_command_a_call_and_a_study_step(tmp_path):
    package = shutil.copytree(Path(sl.__file__).parent, tmp_path / "src" / "syntaxlens")
    manual = (ROOT / "docs" / "architecture.md").read_text()
    files = re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', manual, re.S | re.M)
    assert len(files) == 4
    for name, content in files:
        (package / name).parent.mkdir(exist_ok=True)
        with (package / name).open("a") as file:
            file.write(content)
    shutil.copy(EXAMPLES / "relatives.csv", tmp_path)
    study = 'stimuli = "relatives.csv"\n[analysis.lengths]\nunit = "letters"\n'
    (tmp_path / "study.toml").write_text(study)
    environment = {**os.environ, "PYTHONPATH": str(package.parent)}
    ran = subprocess.run(
        [sys.executable, "-c", USES], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    items = pd.read_csv(EXAMPLES / "relatives.csv")
    expected = items["sentence"].str.len().groupby(items["condition"], sort=False).mean()
    for name in ("call.csv", "command/results.csv", "study-results/lengths/results.csv"):
        assert pd.read_csv(tmp_path / name)["length"].tolist() == pytest.approx(list(expected))
    assert ran.stdout.count(f"{expected.max():.1f} letters") == 2
    record = json.loads((tmp_path / "command" / "run.json").read_text())
    assert {"report.html", "figures/lengths.pdf", "study.toml"} <= set(record["files"])
    assert len(record["input_checksums"]["stimuli"]) == 64


@pytest.mark.parametrize("name", commands())
def test_every_option_of_a_command_is_a_parameter_of_its_call(name):
    spec = commands()[name]
    (call,) = (getattr(sl, key) for key in sl.__all__ if vars(getattr(sl, key)).get("spec") is spec)
    assert list(inspect.signature(call).parameters) == list(spec.options)
    assert all(declared.about.endswith(".") for declared in spec.options.values())


def test_starting_the_command_imports_nothing_slow():
    script = "import sys, syntaxlens.cli.main; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "torch", "matplotlib", "jinja2"} & set(ran.stdout.split())


@pytest.mark.slow
def test_mypy_sees_the_real_signatures(tmp_path):
    lines = [
        "import syntaxlens as sl",
        "sl.compare('a.csv', 'random', resamples=9, label='x').difference(('a', 'b'), ('c', 'd'))",
        "sl.compare('a.csv', 'random', resample=9)",
        "sl.compare('a.csv', 'random', resamples='9')",
        "sl.compare('a.csv')",
        "sl.compare('a.csv', 'random').rankings",
        "sl.score('a.csv', 'gpt2', effects='effects.csv', spillover=2)",
        "sl.train('sp', 'corpus.txt', 'out', epoch=2)",
    ]
    (tmp_path / "program.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    environment = {**os.environ, "MYPYPATH": str(Path(sl.__file__).parents[1])}
    found = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True
    ).stdout
    assert re.findall(r"program\.py:(\d+): error", found) == ["3", "4", "5", "6", "8"], found


def test_a_file_is_checksummed_because_its_option_is_a_file(tmp_path):
    other = tmp_path / "other.csv"
    pd.read_csv(EXAMPLES / "relatives.csv").head(12).to_csv(other, index=False)
    result = sl.compare(EXAMPLES / "relatives.csv", "random", test=other, **SMALL)
    checksums = result.origin.checksums
    assert set(checksums) == {"stimuli", "test"} and checksums["test"] != checksums["stimuli"]


class Listener(Events):
    def __init__(self, stops_after=None):
        self.notes, self.steps, self.stops_after = [], [], stops_after

    def note(self, message, *, is_warning):
        self.notes.append(message)

    def progress(self, title, done, total, unit):
        self.steps.append((title, done, total))

    def is_cancelled(self):
        return self.stops_after is not None and len(self.steps) >= self.stops_after


def test_a_listener_hears_notes_and_progress_and_can_cancel(tmp_path):
    spec = commands()["compare"]
    request = spec.request(EXAMPLES / "relatives.csv", "random", **SMALL)
    result = execute(spec, request, events=(listener := Listener()))
    assert listener.notes == result.run["notes"] != []
    assert ("Analysing random", 1, 1) in listener.steps
    with pytest.raises(CancelledError):
        execute(spec, request, tmp_path / "out", Listener(stops_after=1))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flag", ["--layers", "--group", "--seed"])
def test_a_flag_that_takes_one_value_is_refused_twice(cli, flag, tmp_path):
    arguments = ["compare", EXAMPLES / "relatives.csv", "-m", "random", "--out", tmp_path]
    outcome = cli(*arguments, flag, "1", flag, "2")
    assert outcome.code == 2 and f"{flag} is given 2 times" in outcome.err
