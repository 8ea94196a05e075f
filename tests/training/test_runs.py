import errno
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import killing
import syntaxlens as sl
import tiny
from syntaxlens.models import store
from syntaxlens.models.store import StoredModel
from syntaxlens.training import runs

RELEASED = Path(__file__).parent.parent / "formats"
SMALL = {
    "hhm": {"dimensions": 16},
    "beagle": {"dimensions": 16, "stop_words": 2},
    "sp": {"epochs": 2},
    "srn": {"hidden": 8},
}
CORPUS = tiny.toy_corpus(500)


def interrupt_at(monkeypatch, step):
    """Send Ctrl-C to this process in the given step, with steps made small."""
    calls, is_due = [], runs.Run.checkpoint_is_due

    def counting(run):
        calls.append(run)
        if len(calls) == step:
            signal.raise_signal(signal.SIGINT)
        return is_due(run)

    monkeypatch.setattr(runs.Run, "checkpoint_is_due", counting)
    monkeypatch.setattr(runs.Run, "blocks_in_a_step", 3)
    return calls


@pytest.mark.parametrize(
    ("kind", "step"), [("hhm", 2), ("hhm", 7), ("beagle", 2), ("sp", 5), ("srn", 2)]
)
def test_an_interrupted_run_resumes_to_the_same_model(tmp_path, monkeypatch, kind, step):
    calls = interrupt_at(monkeypatch, step)
    with pytest.raises(KeyboardInterrupt):
        sl.train(kind, iter(CORPUS), tmp_path / "resumed", **SMALL[kind])
    with pytest.raises(sl.SyntaxLensError, match="not finished training"):
        sl.embed(["a"], tmp_path / "resumed")
    with pytest.raises(sl.SyntaxLensError, match="other settings"):
        sl.train(kind, CORPUS, tmp_path / "resumed", seed=1, **SMALL[kind])
    resumed = sl.train(kind, iter(CORPUS), tmp_path / "resumed", **SMALL[kind])
    steps = len(calls)
    assert (
        resumed.info == sl.train(kind, CORPUS, tmp_path / "whole", **SMALL[kind]).info
    )  # it holds the checksums
    assert len(calls) == 2 * steps  # no step was done twice
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


@pytest.fixture(scope="module")
def long_commands(tmp_path_factory):
    return killing.commands(tmp_path_factory.mktemp("inputs"))


@pytest.mark.slow
def test_a_kill_leaves_nothing_corrupt(tmp_path, write):
    corpus = write("corpus.txt", "\n".join(tiny.toy_corpus(30_000)))
    options = ["--checkpoint-seconds", 0, "--threads", 1, "--dimensions", 128, "--out", "model"]
    assert killing.survives_kills(["train", "hhm", corpus, *options], tmp_path / "run", kills=1)


@pytest.mark.verify
@pytest.mark.parametrize("name", ["hhm", "sp", "embed", "compare"])
def test_repeated_kills_leave_nothing_corrupt(tmp_path, long_commands, name):
    assert killing.survives_kills(long_commands[name], tmp_path / "run", kills=2)


def test_nothing_is_replaced_unasked(tmp_path, write):
    first = sl.train("hhm", CORPUS, tmp_path / "m", **SMALL["hhm"])
    with pytest.raises(sl.SyntaxLensError, match="--overwrite"):
        sl.train("sp", CORPUS, first)
    assert sl.train("sp", CORPUS, first, overwrite=True).info["kind"] == "sp"
    with pytest.raises(sl.SyntaxLensError, match="not part of a trained model"):
        sl.train("sp", CORPUS, write("thesis/chapter.tex", "precious").parent, overwrite=True)


def test_an_empty_corpus_or_a_full_disk_leaves_the_old_model_whole(tmp_path, monkeypatch):
    model = sl.train("sp", CORPUS, tmp_path / "m")
    with pytest.raises(sl.SyntaxLensError, match="no words"):
        sl.train("sp", [""], model, overwrite=True)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "write_manifest", full)
    with pytest.raises(sl.SyntaxLensError, match="No space left"):
        sl.train("sp", CORPUS[:50], model, overwrite=True)
    assert StoredModel(model.path).manifest == model.info
    assert list(tmp_path.iterdir()) == [model.path]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (
            "model.json",
            lambda old: old.replace(b'"format_version": 1', b'"format_version": 2'),
            "newer",
        ),
        ("model.json", lambda old: old.replace(b'"decay": 1.0', b'"decay": 2.0'), "checksum"),
        ("model.json", lambda old: old[:50], "cannot be read"),
        ("vocabulary.json", lambda old: old.replace(b'"the"', b'"teh"'), "checksum"),
        ("left.safetensors", lambda old: old[:-9], "cannot be read"),
        ("left.safetensors", lambda old: old[:512] + b"oops" + old[516:], "row 0 of left"),
        ("right.safetensors", None, "cannot be read"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(trained, tmp_path, file, change, message):
    path = shutil.copytree(trained["sp"], tmp_path / "m") / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.score(["the baker"], path.parent)


def test_the_safetensors_library_reads_our_files(trained):
    folder = Path(trained["sp"])
    np.testing.assert_array_equal(
        load_file(folder / "left.safetensors")["values"], StoredModel(folder).arrays["left"].read()
    )


@pytest.mark.parametrize("kind", [*SMALL, "ngram"])
def test_models_of_format_1_still_give_their_values(kind):
    folder, sentence = RELEASED / "model-1" / kind, ["The dogs sang."]
    expected = json.loads((RELEASED / "model-1" / "expected.json").read_text())[kind]
    found = (
        sl.score(sentence, folder)["surprisal"]
        if kind in ("sp", "srn", "ngram")
        else np.hstack(list(sl.embed(sentence, folder).values()))[0]
    )
    assert list(found) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("sp", {"levels": 2}, "option of hhm"),
        ("hhm", {"window": 0}, "--window"),
        ("hmm", {}, "Did you mean 'hhm'"),
        ("sp", {"decay": float("nan")}, "--decay"),
    ],
)
def test_bad_options(tmp_path, kind, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.train(kind, CORPUS, tmp_path / "m", **options)
