import subprocess
import sys
from importlib import metadata

import pandas as pd
import pytest

import syntaxlens as sl
import tiny
from syntaxlens.core import collecting_notes, version
from syntaxlens.models.transformer import predictions, runtime
from syntaxlens.models.transformer.forward import Loaded

TEXTS = list(dict.fromkeys(tiny.toy_corpus(30)))
pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture(params=["gpt2", "bert"])
def model(request, transformer):
    return transformer(request.param)


@pytest.fixture
def computed(monkeypatch):
    """The texts that go through a model."""
    texts, align = [], predictions.align

    def recording(loaded, sentences, **options):
        texts.extend(sentence.text for sentence in sentences)
        return align(loaded, sentences, **options)

    monkeypatch.setattr(predictions, "align", recording)
    return texts


def test_only_new_sentences_are_scored(model, computed):
    first = sl.score(TEXTS[:5] * 2, model)
    assert sl.score(TEXTS[:5] * 2, model).equals(first) and computed == TEXTS[:5]
    more = sl.score(TEXTS[:7], model)
    assert computed == TEXTS[:7]
    pd.testing.assert_frame_equal(more, sl.score(TEXTS[:7], model, cache=False), atol=1e-4)
    assert computed == 2 * TEXTS[:7]


def test_the_same_text_asked_in_another_way_is_another_entry(model):
    regions = pd.DataFrame({"a": ["The bak"], "b": ["er left."]})
    primes = {"prime_a": "The", "prime_b": "A", "target_a": "baker left.", "target_b": "judge"}
    calls = [
        lambda **more: sl.prime(pd.DataFrame([primes]), model, **more),
        lambda **more: sl.score(
            pd.DataFrame([primes]), model, text=["prime_a", "target_a"], **more
        ),
        lambda **more: sl.score(["The baker left."], model, **more),
        lambda **more: sl.score(regions, model, text=["a", "b"], join="none", **more),
    ]
    for call in calls:
        pd.testing.assert_frame_equal(call(), call(cache=False), atol=1e-4)


def test_warnings_come_again_from_the_cache(model, computed):
    for _ in range(2):
        with collecting_notes() as notes:
            sl.score(["猫が寝ている"], model)
        assert any("shreds this text" in note for note in notes)
    assert len(computed) == 1


def test_an_error_names_its_own_row_among_cached_ones(transformer):
    sl.score(TEXTS[:2], transformer("bert"))
    with pytest.raises(sl.SyntaxLensError, match="row 3: one sentence is"):
        sl.score([*TEXTS[:2], "the " * 200], transformer("bert"))


def test_an_interrupted_run_keeps_what_it_finished(model, computed, monkeypatch):
    monkeypatch.setattr(Loaded, "batch_tokens", 256)
    runtime.unload_models()
    batches, read = [], predictions.read_in_detail

    def failing(*task):
        batches.append(task)
        if len(batches) > (1 if "gpt2" in model else 8):
            raise KeyboardInterrupt
        return read(*task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(predictions, "read_in_detail", failing)
        sl.score(TEXTS, model)
    computed.clear()
    resumed = sl.score(TEXTS, model)
    assert 0 < len(computed) < len(TEXTS)
    pd.testing.assert_frame_equal(resumed, sl.score(TEXTS, model, cache=False), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_a_cached_run_imports_no_torch(transformer, precision):
    model = transformer("gpt2")
    total = sl.score(TEXTS, model, precision=precision)["surprisal"].sum()
    code = (
        "import sys, syntaxlens as sl; _, model, precision, *texts = sys.argv;"
        "print(sl.score(texts, model, precision=precision)['surprisal'].sum(), *sys.modules)"
    )
    command = [sys.executable, "-c", code, model, precision, *TEXTS]
    again, *modules = subprocess.check_output(command, text=True).split()
    assert float(again) == total and not {"torch", "transformers"} & set(modules)


@pytest.fixture
def upgrade(monkeypatch):
    def upgraded(name):
        installed = metadata.version
        if name == "syntaxlens":
            monkeypatch.setattr(version, "__version__", "99")
        monkeypatch.setattr(
            metadata, "version", lambda asked: "99" if asked == name else installed(asked)
        )
        version.versions.cache_clear()

    yield upgraded
    version.versions.cache_clear()


def test_nothing_that_other_versions_computed_is_used(
    transformer, cache, write, upgrade, monkeypatch
):
    for limit in ("LEAST_CHARACTERS", "LEAST_SAMPLES"):
        monkeypatch.setattr(f"syntaxlens.models.transformer.precision.{limit}", 0)
    model, vectors = transformer("gpt2"), write("words.txt", "the 1 0\nbaker 0 1\n")
    primes = {"prime_a": "The", "prime_b": "A", "target_a": "baker left.", "target_b": "judge ran."}
    pairs = pd.DataFrame(
        [
            (item, verb, f"The {noun}", verb)
            for item, noun in enumerate(["baker", "judge", "nurse", "pilot", "dog"])
            for verb in ("was", "gave")
        ],
        columns=["item", "condition", "subject", "verb"],
    )
    pairs.loc[pairs["verb"] == "gave", "subject"] += "s"

    def files_after_everything():
        sl.score(TEXTS[:1], model, precision="fast")
        sl.embed(TEXTS[:1], model)
        sl.embed(["the baker"], vectors)
        sl.prime(pd.DataFrame([primes]), model, by="layer")
        sl.intervene(pairs, model, text=["subject", "verb"], methods="swap")
        return {section: len(list((cache / section).iterdir())) for section in sections}

    sections = ["scores", "precision", "trials", "sentences", "lexicons", "interventions"]
    first = files_after_everything()
    assert all(first.values()) and files_after_everything() == first
    for number, name in enumerate(["transformers", "syntaxlens"], 2):
        upgrade(name)
        assert files_after_everything() == {key: number * first[key] for key in first}


def test_a_study_runs_again_after_an_upgrade(transformer, write, upgrade):
    write("sentences.txt", TEXTS[0])
    settings = f"stimuli = 'sentences.txt'\nmodels = ['{transformer('gpt2')}']\n[analysis.score]"
    study = write("study.toml", settings)
    assert [sl.run(study)["status"].item() for _ in range(2)] == ["done", "up to date"]
    upgrade("torch")
    assert sl.run(study)["status"].item() == "done"
