import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import syntaxlens as sl
import tiny
from example_inputs import copy_examples
from syntaxlens.core.progress import CancelledError, Events, listening
from syntaxlens.models.transformer import editable, predictions, proof, runtime

STUDY = """
title = "A study"
stimuli = "relatives.csv"
models = ["sp"]
seed = 3

[columns]
label = "condition"
target = "verb_position"

[analysis.check]

[analysis.surprisal]
command = "score"
spillover = 1

[analysis.compare]
stimuli = "relatives.csv"
models = { noise = "random" }
dimensions = 16
compose = ["sum", "relative"]
resamples = 9

[analysis.suite]
stimuli = ["agreement.json"]

[analysis.prime]
stimuli = "primes.csv"

[analysis.ratings]
stimuli = "ratings.csv"
"""
SMALL = """stimuli = "relatives.csv"
models = ["sp"]
[analysis.score]
[analysis.suite]
stimuli = "agreement.json"
"""


@pytest.fixture
def folder(tmp_path, trained, cache):
    home = copy_examples(tmp_path / "home")
    shutil.copytree(trained["sp"], home / "sp")
    (home / "study.toml").write_text(SMALL)
    return home


def tables(results):
    return {path.relative_to(results): path.read_bytes() for path in results.rglob("*.csv")}


def statuses(folder):
    return sl.run(folder / "study.toml")["status"].tolist()


@pytest.mark.slow
def test_a_study_gives_what_its_commands_give_wherever_it_is_copied(folder, tmp_path, monkeypatch):
    (folder / "study.toml").write_text(STUDY)
    assert statuses(folder) == ["done"] * 6
    results = folder / "study-results"
    direct = sl.compare(
        folder / "relatives.csv",
        {"noise": "random"},
        dimensions=16,
        compose="sum,relative",
        resamples=9,
        seed=3,
    )
    assert tables(direct.save(tmp_path / "direct")) == tables(results / "compare")
    assert pd.read_csv(results / "surprisal" / "effects.csv")["region"].tolist() == [
        "target",
        "target+1",
    ]
    copy = shutil.copytree(folder, tmp_path / "far" / "away", ignore=lambda *_: ["study-results"])
    shutil.rmtree(folder / "sp")
    monkeypatch.setenv("SYNTAXLENS_CACHE", str(tmp_path / "empty"))
    sl.run(copy / "study.toml")
    assert tables(results) == tables(copy / "study-results") and len(tables(results)) > 12
    changes = sl.run(copy / "study-results" / "run.json")
    assert changes.empty and (copy / "study-results-rerun" / "index.html").exists()
    for name in ("surprisal", "compare", "suite", "prime", "ratings"):
        (again,) = sl.run(copy / "study-results" / name / "study.toml", tmp_path / name)["folder"]
        assert tables(Path(again)) == tables(results / name)


@pytest.mark.slow
def test_only_what_is_out_of_date_runs_again(folder):
    assert statuses(folder) == ["done", "done"] and statuses(folder) == ["up to date"] * 2
    sheet = folder / "relatives.csv"
    sheet.write_text(sheet.read_text().replace("nurse", "baker"))
    assert statuses(folder) == ["done", "up to date"]
    (folder / "study.toml").write_text(SMALL + "every = 2\n")
    assert statuses(folder) == ["up to date", "done"]
    (folder / "study-results" / "score" / "results.csv").unlink()
    assert statuses(folder) == ["done", "up to date"]
    sl.score(["Another one."], folder / "sp", report=folder / "study-results" / "score")
    assert statuses(folder) == ["done", "up to date"]
    sl.train("sp", tiny.toy_corpus(500), folder / "sp", vocabulary=60, overwrite=True)
    assert statuses(folder) == ["done", "done"]


def test_a_study_that_was_stopped_resumes(folder):
    class Stopping(Events):
        def is_cancelled(self):
            return (folder / "study-results" / "score" / "run.json").exists()

    with listening(Stopping()), pytest.raises(CancelledError):
        statuses(folder)
    assert statuses(folder) == ["up to date", "done"]


@pytest.mark.slow
def test_each_model_loads_once_and_a_changed_sentence_is_all_that_is_scored(
    folder, transformer, monkeypatch
):
    models = {"a": transformer("gpt2"), "b": transformer("llama")}
    (folder / "study.toml").write_text(
        'stimuli = "agreement.csv"\n[columns]\ntarget = "verb_position"\n[models]\n'
        + "".join(f"{name} = '{path}'\n" for name, path in models.items())
        + '[analysis.score]\n[analysis.intervene]\nmethods = "swap"\n'
        + "[analysis.compare]\nresamples = 0\n"
    )
    loads, scored, score = [], [], predictions.causal_scores

    def noting(load):
        def noted(*given, **more):
            if loaded := load(*given, **more):
                loads.append(loaded.name)
            return loaded

        return noted

    runtime.unload_models()
    sl.embed(["A first run proves our own pass."], models["a"])
    runtime.unload_models()
    monkeypatch.setattr(editable, "load_model", noting(editable.load_model))
    monkeypatch.setattr(proof, "load_packed", noting(proof.load_packed))
    statuses(folder)
    assert sorted(loads) == sorted(models.values())
    check = (
        "import sys, syntaxlens.cli.main as m\ntry: m.main(sys.argv[1:])\n"
        "finally: assert not {'torch', 'pandas'} & set(sys.modules)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", check, "run", folder / "study.toml"], capture_output=True, text=True
    )
    assert ran.returncode == 0 and ran.stdout.count("up to date") == 3, ran.stderr
    sheet = pd.read_csv(folder / "agreement.csv")
    sheet.loc[0, "sentence"] += " Yes."
    sheet.to_csv(folder / "agreement.csv", index=False)
    monkeypatch.setattr(
        predictions, "causal_scores", lambda *given: scored.append(len(given[1])) or score(*given)
    )
    statuses(folder)
    assert scored == [1, 1]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("evry = 2", r"line 6: there is no key 'evry' here. Did you mean 'every'\?"),
        ("every = 0", "line 6: --every cannot be 0"),
        ('every = "2"', "line 6: every cannot be '2'. Give a whole number"),
        ('skip_equalities = "no"', "line 6: .* true or false"),
        ("good = [1, 2]", "line 6: good cannot be"),
        ('scheduler = "tcp://somewhere"', "line 6: .* could run code"),
        ('models = ["random"]', "line 4, analysis 'suite': random gives words no probabilities"),
        ('models = ["./absent"]', "analysis 'suite': There is no model"),
        ("models = 3", "line 6: give models as a list"),
        ("[analysis.scroe]", "line 6: there is no command 'scroe'. Did you mean 'score'"),
        ('[analysis."../x"]', "will name a folder"),
        ('[analysis.Score]\ncommand = "score"', "differ in more than case"),
        (
            '[analysis.b]\ncommand = "score"\nstimuli = "relative.csv"',
            "line 8: .* Did you mean 'relatives.csv'",
        ),
        ('[analysis.b]\ncommand = "score"\nlabel = "cond1"', "analysis 'b': .* no column 'cond1'"),
        ('[analysis.b]\ncommand = "score"\nby = "words"', "line 8: --by cannot be 'words'"),
        ('[columns]\nlabl = "condition"', "line 7: .* Did you mean 'label'"),
        ('[columns]\nrating = "x"', "line 7: no analysis .* takes 'rating'"),
        ("every = ", "is not TOML"),
    ],
)
def test_a_fault_anywhere_in_the_file_stops_it_before_any_work(folder, more, message):
    (folder / "study.toml").write_text(SMALL + more)
    with pytest.raises(sl.SyntaxLensError, match=message):
        statuses(folder)
    assert not (folder / "study-results").exists()


@pytest.mark.slow
def test_a_rerun_says_which_inputs_models_versions_and_numbers_differ(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    assert (
        cli("score", "relatives.csv", "-m", "sp", "--by", "sentence", "--report", "first").code == 0
    )
    monkeypatch.chdir(folder.parent)
    record = folder / "first" / "run.json"
    outcome = cli("run", record)
    assert "The inputs, models, versions and numbers are the same." in outcome.out
    sheet = folder / "relatives.csv"
    sheet.write_text(sheet.read_text().replace("nurse who the", "baker who the"))
    record.write_text(record.read_text().replace('"numpy": "', '"numpy": "0.'))
    changes = sl.run(record)
    assert set(changes["kind"]) == {"input", "version", "numbers"}
    assert "results.csv: sentence, in 1 of 48 rows; most in row 5 (" in " ".join(changes["what"])
    sl.train("sp", tiny.toy_corpus(500), folder / "sp", vocabulary=60, overwrite=True)
    assert sl.run(record).query("kind == 'model'")["what"].tolist() == ["sp: checksum"]
    with pytest.raises(sl.SyntaxLensError, match="a new folder"):
        sl.run(record, folder / "first", overwrite=True)


@pytest.mark.slow
def test_a_record_pins_the_models_revision(folder, transformer, monkeypatch):
    from syntaxlens.models.transformer import pretrained

    asked, tiny = [], Path(transformer("gpt2"))
    monkeypatch.setattr(
        pretrained,
        "hub_model",
        lambda name: asked.append(name) or pretrained.Pretrained(name, tiny, "abc123"),
    )
    sl.score(folder / "relatives.csv", "lab/model", report=folder / "first")
    assert '"lab/model" = "lab/model@abc123"' in (folder / "first" / "study.toml").read_text()
    assert "lab/model (revision abc123)" in (folder / "first" / "report.html").read_text()
    asked.clear()
    assert sl.run(folder / "first" / "run.json").empty and set(asked) == {"lab/model@abc123"}


@pytest.mark.slow
def test_a_record_of_the_first_release_runs(tmp_path):
    released = Path(__file__).parents[1] / "formats"
    shutil.copytree(released / "comparison-1", tmp_path / "study")
    changes = sl.run(tmp_path / "study" / "results" / "run.json")
    assert changes.query("what == 'syntaxlens'")["before"].item() == "0.1.0"
    assert not {"input", "model"} & set(changes["kind"])
    old, new = (
        pd.read_csv(tmp_path / "study" / name / "results.csv").query("model == 'random'")
        for name in ("results", "results-rerun")
    )
    assert new["dprime"].tolist() == pytest.approx(old["dprime"].tolist(), abs=1e-5)
    with pytest.raises(sl.SyntaxLensError, match="`stimuli` came from Python"):
        sl.run(released / "results-1" / "run.json", tmp_path / "out")


def test_what_came_from_python_is_named_as_missing(folder):
    sl.score(["The nurse left."], folder / "sp", report=folder / "first")
    assert "the table for `stimuli`" in (folder / "first" / "study.toml").read_text()
    with pytest.raises(sl.SyntaxLensError, match="came from Python"):
        sl.run(folder / "first" / "run.json")


@pytest.mark.parametrize(
    "damage", [{"scheduler": "tcp://somewhere"}, {"command": "train"}, {"models": 3}]
)
def test_a_record_is_checked_like_a_study_file(folder, damage):
    sl.score(folder / "relatives.csv", folder / "sp", report=folder / "first")
    record = json.loads((path := folder / "first" / "run.json").read_text())
    path.write_text(json.dumps({**record, "analysis": record["analysis"] | damage}))
    with pytest.raises(sl.SyntaxLensError, match=r"run\.json: "):
        sl.run(path)


@pytest.mark.slow
def test_options_as_python_gives_them_are_recorded_and_run_again(folder):
    words = pd.read_csv(folder / "relatives.csv").head(8)["sentence"].str.split().explode()
    times = pd.DataFrame({"item": words.index, "word": words, "rt": 300 + words.str.len()})
    times.assign(position=times.groupby(level=0).cumcount() + 1).to_csv(
        folder / "times.csv", index=False
    )
    sl.reading_times(folder / "times.csv", folder / "sp", range=(200, float("inf"))).save(
        folder / "a"
    )
    sl.condition_effects(folder / "relatives.csv", {"mine": folder / "sp"}, corrected=True).save(
        folder / "b"
    )
    assert sl.run(folder / "a" / "run.json").empty and sl.run(folder / "b" / "run.json").empty
