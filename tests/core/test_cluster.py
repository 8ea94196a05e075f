"""A real Dask scheduler with two worker processes, on loopback."""

import os
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import syntaxlens as sl
import tiny
from syntaxlens.models.store import StoredModel

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def client():
    """A cluster for each test, since a killed worker's successor may still be starting."""
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def with_a_worker_killed(client, work):
    """Run `work`, and kill a worker of our own cluster while it has a task."""
    client.wait_for_workers(2)
    finished, killed = threading.Event(), []
    processes = client.run(os.getpid)

    def kill():
        while not (finished.is_set() or killed):
            busy = [
                name
                for name, tasks in client.processing().items()
                if any("call" in task for task in tasks)
            ]
            if busy:
                psutil.Process(processes[busy[0]]).kill()
                killed.append(busy[0])
            time.sleep(0.002)

    thread = threading.Thread(target=kill)
    thread.start()
    try:
        result = work()
    finally:
        finished.set()
        thread.join()
    assert killed
    return result


@pytest.mark.parametrize(("kind", "options"), [("hhm", {}), ("beagle", {"stop_words": 3})])
def test_training_equals_the_local_run(client, tmp_path, kind, options):
    corpus, options = tiny.toy_corpus(6000), {"dimensions": 256, **options}
    local = sl.train(kind, corpus, tmp_path / "local", **options)
    address = client.scheduler.address
    remote = with_a_worker_killed(
        client, lambda: sl.train(kind, corpus, tmp_path / "remote", scheduler=address, **options)
    )
    for name, array in StoredModel(local.path).arrays.items():
        np.testing.assert_allclose(
            StoredModel(remote.path).arrays[name].read(), array.read(), atol=1e-5
        )


def test_encoding_equals_the_local_run(client, transformer):
    model, sentences = transformer("bert"), tiny.toy_corpus(400)
    remote = with_a_worker_killed(
        client, lambda: sl.embed(sentences, model, cache=False, scheduler=client)
    )
    for name, vectors in sl.embed(sentences, model, cache=False).items():
        np.testing.assert_allclose(remote[name], vectors, atol=1e-5)


def test_scoring_equals_the_local_run(client, transformer):
    models, sentences = [transformer("gpt2"), transformer("bert")], tiny.toy_corpus(60)
    remote = with_a_worker_killed(client, lambda: sl.score(sentences, models, scheduler=client))
    pd.testing.assert_frame_equal(remote, sl.score(sentences, models), atol=1e-4)


def test_a_sequential_trainer_refuses_a_cluster(tmp_path):
    with pytest.raises(sl.SyntaxLensError, match="sequential"):
        sl.train("sp", ["a b"], tmp_path / "model", scheduler="tcp://127.0.0.1:8786")


def test_losing_the_scheduler_is_one_error_and_the_run_resumes(
    client, transformer, cache, monkeypatch
):
    from syntaxlens.core import executor

    model, sentences, result = (
        transformer("bert"),
        list(dict.fromkeys(tiny.toy_corpus(900))),
        executor._result,
    )

    def then_gone(future):
        value = result(future)
        client.cluster.close()
        return value

    monkeypatch.setattr(executor, "_result", then_gone)
    with pytest.raises(sl.SyntaxLensError, match="scheduler was lost"):
        sl.embed(sentences, model, scheduler=client.scheduler.address)
    np.testing.assert_allclose(
        sl.embed(sentences, model)["layer2"],
        sl.embed(sentences, model, cache=False)["layer2"],
        atol=1e-5,
    )
