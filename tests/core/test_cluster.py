"""A real Dask scheduler with two workers, on loopback."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest

import syntaxlens as sl
import tiny
from syntaxlens.core.executor import run_tasks
from syntaxlens.models.store import StoredModel

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow
OPTIONS = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 50,
}
WITHOUT_WORKERS = OPTIONS | {"n_workers": 0, "processes": False, "protocol": "tcp"}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(**OPTIONS) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def cluster_of_threads():
    """Tasks still travel as pickles, but the workers need not import torch again."""
    import torch

    options = OPTIONS | {"threads_per_worker": torch.get_num_threads()}
    return distributed.LocalCluster(**options, processes=False, protocol="tcp")


def with_a_worker_killed(client, work):
    """Run `work`, and kill a worker of our own cluster while it has a task."""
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
    deadline = time.monotonic() + 120
    while len(client.nthreads().keys() - killed) < 2:  # the next test needs its successor
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def undisturbed(_, work):
    return work()


@pytest.fixture(params=["threads", pytest.param("processes", marks=pytest.mark.verify)])
def on_a_cluster(request):
    """Runs `work(client)`. Of two processes, one is killed on the way."""

    def run(work):
        if request.param == "processes":
            client = request.getfixturevalue("client")
            return with_a_worker_killed(client, lambda: work(client))
        with (
            cluster_of_threads() as cluster,
            distributed.Client(cluster, set_as_default=False) as client,
        ):
            return work(client)

    return run


@pytest.mark.parametrize(
    ("kind", "options", "run"),
    [("hhm", {}, with_a_worker_killed), ("beagle", {"stop_words": 3}, undisturbed)],
)
def test_training_equals_the_local_run(client, tmp_path, kind, options, run):
    corpus, options = tiny.toy_corpus(6000), {"dimensions": 256, **options}
    local = sl.train(kind, corpus, tmp_path / "local", **options)
    address = client.scheduler.address
    remote = run(
        client, lambda: sl.train(kind, corpus, tmp_path / "remote", scheduler=address, **options)
    )
    for name, array in StoredModel(local.path).arrays.items():
        np.testing.assert_allclose(
            StoredModel(remote.path).arrays[name].read(), array.read(), atol=1e-5
        )


def test_encoding_equals_the_local_run(on_a_cluster, transformer, uncached):
    model, sentences = transformer("bert"), tiny.toy_corpus(400)
    remote = on_a_cluster(lambda client: sl.embed(sentences, model, scheduler=client))
    for name, vectors in sl.embed(sentences, model).items():
        np.testing.assert_allclose(remote[name], vectors, atol=1e-5)


def test_scoring_equals_the_local_run(on_a_cluster, transformer, uncached):
    models, sentences = [transformer("gpt2"), transformer("bert")], tiny.toy_corpus(60)
    remote = on_a_cluster(lambda client: sl.score(sentences, models, scheduler=client))
    pd.testing.assert_frame_equal(remote, sl.score(sentences, models), atol=1e-4)


def test_a_sequential_trainer_refuses_a_cluster(tmp_path):
    with pytest.raises(sl.SyntaxLensError, match="sequential"):
        sl.train("sp", ["a b"], tmp_path / "model", scheduler="tcp://127.0.0.1:8786")


def test_losing_the_scheduler_is_one_error_and_the_run_resumes(transformer, cache, monkeypatch):
    model, sentences = transformer("bert"), list(dict.fromkeys(tiny.toy_corpus(900)))
    result = distributed.Future.result

    def then_gone(future):
        value = result(future)
        if "call" in future.key:  # some of the work is done
            cluster.close()
        return value

    monkeypatch.setattr(distributed.Future, "result", then_gone)
    with (
        cluster_of_threads() as cluster,
        pytest.raises(sl.SyntaxLensError, match="scheduler was lost"),
    ):
        sl.embed(sentences, model, scheduler=cluster.scheduler_address)
    np.testing.assert_allclose(
        sl.embed(sentences, model)["layer2"],
        sl.embed(sentences, model, cache=False)["layer2"],
        atol=1e-5,
    )


@contextmanager
def process_with_other_code(folder, code, *arguments):
    (folder / "syntaxlens.py").write_text(code)
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


OTHER_CODE = pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("__version__ = '0.1.0'", "has syntaxlens 0.1.0"),
        ("import absent", "cannot load.*absent"),
        ("", "cannot load.*__version__"),  # as when a folder of that name is found instead
    ],
)


@OTHER_CODE
def test_a_first_worker_with_other_code_is_refused(tmp_path, code, fault):
    with (
        distributed.LocalCluster(**WITHOUT_WORKERS) as cluster,
        process_with_other_code(tmp_path, code, "worker", cluster.scheduler_address, "--no-nanny"),
        pytest.raises(sl.SyntaxLensError, match=f"worker at .* {fault}"),
    ):
        list(run_tasks(abs, [(-1,)], cluster.scheduler_address))


def test_a_worker_that_joins_half_way_is_checked_too(monkeypatch):
    def tasks():
        yield (-1,)
        monkeypatch.setattr(sl, "__version__", "0.1.0")
        cluster.scale(3)
        cluster.wait_for_workers(3)
        yield (-2,)

    with cluster_of_threads() as cluster, pytest.raises(sl.SyntaxLensError, match=r"has .* 0\.1"):
        list(run_tasks(abs, tasks(), cluster.scheduler_address))


def test_an_adaptive_cluster_starts_its_first_worker():
    with distributed.LocalCluster(**WITHOUT_WORKERS) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
        assert list(run_tasks(abs, [(-1,), (-2,)], cluster.scheduler_address)) == [1, 2]


@OTHER_CODE
def test_a_scheduler_with_other_code_is_refused(tmp_path, code, fault):
    file = tmp_path / "scheduler.json"
    scheduler = "scheduler", "--port", 0, "--scheduler-file", file
    with (
        process_with_other_code(tmp_path, code, *scheduler),
        distributed.Client(scheduler_file=file, set_as_default=False) as client,
        pytest.raises(sl.SyntaxLensError, match=f"scheduler {fault}"),
    ):
        sl.train("beagle", tiny.toy_corpus(300), tmp_path / "model", scheduler=client, stop_words=3)


def test_a_tasks_own_timeout_is_not_taken_for_waiting():
    def fail():
        raise TimeoutError("its own")

    with cluster_of_threads() as cluster, pytest.raises(TimeoutError, match="its own"):
        list(run_tasks(fail, [()], cluster.scheduler_address))
