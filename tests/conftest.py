import os

if "PYTEST_XDIST_WORKER" in os.environ:  # before NumPy loads: workers would fight over the cores
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
# For the processes that we start: glibc would give freed memory back, only to ask for it again.
os.environ.update(MALLOC_TOP_PAD_=str(2**26), MALLOC_MMAP_THRESHOLD_=str(2**25))

import gc
import io
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import syntaxlens as sl
import tiny
from generated import datives_and_passives
from needs import chromium_program, unavailable
from syntaxlens.analyses.mixed import what_r_lacks
from syntaxlens.cli.main import main
from syntaxlens.models.transformer.pretrained import HubUnreachableError, hub_model

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")
DATA = Path(
    os.environ.get("SYNTAXLENS_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data"
).absolute()


def pytest_sessionstart():
    """As in the command: torch and transformers hold a million lasting objects."""
    gc.set_threshold(100_000, 50, 50)


def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so its server. The longest files must not come last."""
    longest = ("test_screens", "test_intervene", "test_docs", "test_run", "test_guards")
    items.sort(key=lambda item: item.path.stem not in longest)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SYNTAXLENS_DATA", "SYNTAXLENS_QUIET", "SYNTAXLENS_MIRROR"):
            patch.delenv(name, raising=False)
        patch.setenv("SYNTAXLENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTAXLENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def uncached(monkeypatch):
    monkeypatch.setenv("SYNTAXLENS_CACHE", "off")


@pytest.fixture(params=["transformers", "own"])
def form(request, monkeypatch):
    """Transformers' pass, and ours as it is for many sentences. Other tests have ours for a few."""
    from syntaxlens.models.transformer import packed, proof, runtime

    runtime.unload_models()
    monkeypatch.setattr(packed, "BATCHES_NOT_WORTH_PACKING", 0)
    if request.param == "transformers":
        monkeypatch.setattr(proof, "ARCHITECTURES", {})
    yield request.param
    runtime.unload_models()


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        unavailable(f"the public data is not in {DATA}; SYNTAXLENS_DATA names its folder")
    return DATA


@pytest.fixture(scope="session")
def pretrained():
    def fetched(name):
        try:
            hub_model(name)
        except HubUnreachableError:
            unavailable(f"{name} cannot be downloaded")
        return name

    return fetched


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_program())


@pytest.fixture
def browser_page(chromium):
    """In Chromium, offline. Any request, dialog or message on the console fails the test."""
    with chromium.new_context(offline=True) as context:
        page, events = context.new_page(), []
        page.on(
            "request",
            lambda asked: (
                asked.url.startswith(("data:", "file:", "blob:"))
                or "/jspsych@" in asked.url
                or events.append(asked)
            ),
        )
        for kind in ("dialog", "pageerror", "console"):
            page.on(kind, lambda event: events.append(event))
        yield page
    assert not events


@pytest.fixture(scope="session")
def node_modules():
    if not (folder := Path(__file__).parent / "node_modules").is_dir():
        unavailable("the packages of tests/package.json are not installed")
    return folder


@pytest.fixture(scope="session")
def lmer():
    """Runs an R script."""
    if what_r_lacks("ordinal"):
        unavailable("R with lmerTest and ordinal is not installed")
    return lambda script: subprocess.run(["Rscript", script], check=True, capture_output=True)


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    made = {}

    def build(architecture, kind="bpe", **options):
        key = (architecture, kind, *options.items())
        if key not in made:
            made[key] = str(
                tiny.save_model(
                    tmp_path_factory.mktemp(architecture), architecture, kind, **options
                )
            )
        return made[key]

    return build


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Small models of each kind, by name."""
    folder, corpus = tmp_path_factory.mktemp("trained"), tiny.toy_corpus(1500)
    recipes = {
        "hhm": ("hhm", {"dimensions": 32}),
        "beagle": ("beagle", {"dimensions": 32, "stop_words": 3}),
        "sp": ("sp", {"vocabulary": 70}),
        "sp-left": ("sp", {"vocabulary": 70, "context": "left"}),
        "ngram": ("ngram", {"order": 3}),
        "srn": ("srn", {"vocabulary": 70, "hidden": 16, "learning_rate": 0.05, "epochs": 2}),
    }
    return {
        name: str(sl.train(kind, corpus, folder / name, **options).path)
        for name, (kind, options) in recipes.items()
    }


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture
def stimuli():
    return datives_and_passives().head(120)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def accepted_or_refused():
    """For damaged input: our own error is a pass, but not if every example gets it, or none."""
    outcomes = Counter()

    @contextmanager
    def attempt():
        try:
            yield
            outcomes["accepted"] += 1
        except sl.SyntaxLensError:
            outcomes["refused"] += 1

    yield attempt
    assert min(outcomes["accepted"], outcomes["refused"]) >= 3, outcomes
