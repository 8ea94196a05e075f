"""`--precision fast`. Where the processor has no bfloat16, torch emulates it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard

import syntaxlens as sl
import tiny
from syntaxlens.core import collecting_notes
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.options import Machine
from syntaxlens.models.transformer import editable, precision, products, runtime
from syntaxlens.models.transformer.eight_bit import EightBit
from syntaxlens.models.transformer.eight_bit_kernel import rotate, rotate_and_round
from syntaxlens.models.transformer.pretrained import find_folder
from syntaxlens.registry import load_scorer

TEXTS = list(dict.fromkeys(tiny.toy_corpus(12)))


needs_onednn = pytest.mark.skipif(
    not products.gain_of("8-bit", torch.device("cpu")), reason="torch has no 8-bit products here"
)


@pytest.fixture(autouse=True)
def gains(monkeypatch, cache):
    """As if each arithmetic were so many times as fast, and any work were worth it."""
    gains = {"half": 2, "8-bit": 2}
    monkeypatch.setattr(products, "gain_of", lambda arithmetic, _: gains[arithmetic])
    monkeypatch.setattr(precision, "LEAST_CHARACTERS", 0)
    monkeypatch.setattr(precision, "LEAST_SAMPLES", 0)
    runtime.unload_models()
    return gains


def scores(model, chosen, texts=TEXTS):
    with collecting_notes() as notes:
        table = sl.score(texts, model, precision=chosen)
    return table, " ".join(notes)


@pytest.mark.parametrize("called", ["half precision", pytest.param("8-bit", marks=needs_onednn)])
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gemma2", "bert"])
def test_scores_are_close_and_the_error_is_stated(
    transformer, gains, monkeypatch, architecture, called
):
    gains["half"], limit = (0, 0.1) if called == "8-bit" else (2, 0.05)
    # These models are so narrow that 8 bits leave them near the usual limit.
    monkeypatch.setattr(precision, "SCORES", precision.SCORES._replace(largest=limit))
    (exact, _), (fast, said) = (scores(transformer(architecture), n) for n in ("exact", "fast"))
    gaps = (fast["surprisal"] - exact["surprisal"]).abs()
    assert f"runs in {called}" in said
    stated = float(said.split("differed from float32 by ")[1].split()[0])
    # Within a word, the tokens' errors partly cancel.
    assert 1e-4 < gaps.sum() / exact["n_tokens"].sum() <= stated + 5e-4 < limit
    assert stated < 2 * gaps.sum() / exact["n_tokens"].sum()
    assert scores(transformer(architecture), "exact")[0].equals(exact)


def test_the_record_and_the_methods_hold_the_error(transformer, stimuli):
    model, few = transformer("bert"), stimuli.head(24)
    result = sl.compare(few, model, precision="fast", resamples=0)
    facts = result.run["models"][model]
    exact, fast = (
        np.stack(list(sl.embed(few, model, precision=n).values())) for n in ("exact", "fast")
    )
    distances = np.linalg.norm(fast - exact, axis=2) / np.linalg.norm(exact, axis=2)
    assert facts["precision"] == "fast" and facts["precision_check"]["sample"] == 24
    assert facts["precision_check"]["error"] == pytest.approx(distances.mean(1).max(), rel=1e-4)
    assert 0 < facts["precision_check"]["error"] < 0.01
    assert "half precision, which differed from float32" in result.methods
    assert "half" not in sl.compare(few, model, resamples=0).methods


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda states: 1.04 * states, "was off by"),
        (lambda states: states @ states, "does not work in half precision"),
        (lambda states: states * (np.nan if states.numel() > 8000 else 1), "overflow"),
    ],
)
def test_past_the_limit_it_goes_back_to_exact(transformer, monkeypatch, fault, reason):
    call, model = products.Product.__call__, transformer("llama")

    def faulty(product, states):
        is_exact = product.weight.dtype == torch.float32
        return call(product, states) if is_exact else fault(call(product, states))

    monkeypatch.setattr(products.Product, "__call__", faulty)
    found, said = scores(model, "fast")
    assert "runs in float32" in said and reason in said
    assert found.equals(scores(model, "exact")[0])
    with collecting_notes() as notes:
        vectors = sl.embed(TEXTS, model, precision="fast")["layer2"]
    assert reason in notes[-1]
    np.testing.assert_array_equal(vectors, sl.embed(TEXTS, model)["layer2"])


def test_it_is_not_used_where_it_is_no_faster(transformer, gains, stimuli):
    gains.update({"half": 0.5, "8-bit": 1.1})
    result = sl.condition_effects(stimuli, model := transformer("gpt2"), precision="fast")
    facts = result.run["models"][model]
    assert (
        facts["precision"] == "exact"
        and "nothing else is faster" in facts["precision_check"]["outcome"]
    )
    assert result.table.equals(sl.condition_effects(stimuli, model).table)


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gemma2", "bloom", "bert"])
def test_a_model_too_large_loads_in_half_the_memory(transformer, monkeypatch, architecture):
    model = transformer(architecture)
    exact, vectors = scores(model, "exact")[0], sl.embed(TEXTS, model)["layer2"]
    needed, load = 4 * find_folder(model).parameter_count(), editable.load_model
    monkeypatch.setattr(precision, "memory_for_a_model", lambda: needed)
    types = []
    monkeypatch.setattr(
        editable, "load_model", lambda *given, **more: types.append(more) or load(*given, **more)
    )
    fast, said = scores(model, "fast")
    assert "Warning" in said and "unchecked" in said and types == [{"halved": True}]
    assert 0 < (fast["surprisal"] - exact["surprisal"]).abs().sum() / exact["n_tokens"].sum() < 0.1
    found = sl.embed(TEXTS, model, precision="fast")["layer2"]
    assert 0 < np.linalg.norm(found - vectors) < 0.03 * np.linalg.norm(vectors)
    with runtime.Transformer(find_folder(model), form="unchecked").running() as loaded:
        assert len(types) == 1
        assert sum(weight.nbytes for weight in loaded.model.parameters()) < 0.52 * needed
        layers = loaded.forward(loaded.padded([[5, 6]]), "layers")
    assert {states.dtype for states in layers} == {torch.float32}


def test_the_check_is_made_once_for_a_model_and_a_processor(transformer, monkeypatch, stimuli):
    model, checks, check = transformer("gpt2"), [], products.gain_of
    monkeypatch.setattr(products, "gain_of", lambda *given: checks.append(given) or check(*given))
    first = scores(model, "fast")[1]
    assert "texts of yours" in first and scores(model, "fast")[1] == first
    later = sl.condition_effects(stimuli, model, precision="fast")
    assert f"on {len(TEXTS)} texts of an earlier run" in later.methods and len(checks) == 1
    scores(transformer("llama"), "fast")
    assert len(checks) == 2
    monkeypatch.setattr(precision, "processor", lambda: ["another"])
    assert scores(model, "fast")[1] == first and len(checks) == 3


@pytest.mark.parametrize("limit", ["LEAST_CHARACTERS", "LEAST_SAMPLES"])
def test_work_that_would_not_repay_it_stays_exact(transformer, monkeypatch, limit):
    many = [f"{text} {number}" for number in range(12) for text in TEXTS]
    monkeypatch.setattr(precision, limit, {"LEAST_CHARACTERS": 3000, "LEAST_SAMPLES": 3}[limit])
    model = transformer("gpt2")
    for _ in ("before the check", "after it"):
        found, said = scores(model, "fast")
        assert "so little text" in said and found.equals(scores(model, "exact")[0])
        assert "runs in half precision" in scores(model, "fast", many)[1]
    scorer = load_scorer(model, Machine(precision="fast"))
    for texts, used in ((TEXTS, "exact"), (many, "fast")):
        scorer.score_spans(list(map(Sentence.of, texts)))
        assert scorer.describe()["precision"] == used


@needs_onednn
@given(st.sampled_from([24, 64, 96, 256]), st.integers(1, 70), st.integers(0, 10**6))
def test_8_bit_products_are_close_in_spite_of_outliers(inputs, outputs, seed):
    """One feature is 50 times as wide as the rest, one far from 0, and a start token is huge."""
    generator = torch.Generator().manual_seed(seed)
    weight, states = (torch.randn(rows, inputs, generator=generator) for rows in (outputs, 300))
    states[:, 1] *= 50
    weight[:, 1] /= 50
    states[:, 2] += 100
    states[[0, 250]] = 1000 * states[0]
    bias = torch.arange(outputs) * 1.0
    product = EightBit(weight, bias, states[:200], tile=32)
    expected = states[200:].double() @ weight.double().T + bias
    errors = (product(states[200:]) - expected) / weight.norm(dim=1)
    assert 1e-4 < errors.square().mean().sqrt() < 0.025
    second_tile = product.outputs_of(states[200:])(slice(32, 64)) if outputs > 32 else None
    assert outputs <= 32 or second_tile.equal(product(states[200:])[:, 32:64])


@given(st.sampled_from([1, 7, 8, 24, 64, 768, 1024]), st.integers(0, 10**6))
def test_the_rotation_is_a_product_of_hadamard_steps(width, seed):
    generator = np.random.default_rng(seed)
    scales, shift, *rows = generator.normal(size=(6, width)).astype("f4")
    rows, room = np.array(rows), np.empty((2, width), "f4")
    expected = rows.astype(float) * scales + shift
    for _ in range(0 if width % 4 else sum(4**power <= width for power in (1, 2, 3, 4))):
        quarters = expected.reshape(4, 4, -1)
        expected = np.einsum("kq,rqj->rjk", hadamard(4) / 2, quarters).reshape(4, width)
    rows[3, 0] = expected[3] = np.nan
    whole, steps = np.empty(rows.shape, "u1"), np.empty(4, "f4")
    rotate_and_round(rows, scales, shift, room, whole, steps)
    np.testing.assert_allclose(steps, abs(expected).max(1) / 127, rtol=1e-4, atol=1e-8)
    assert abs(whole[:3] - 128.0 - expected[:3] / steps[:3, None]).max() < 0.51
    rotate(rows, scales, shift, room)
    np.testing.assert_allclose(rows[:3], expected[:3], atol=1e-5)


def test_the_sample_is_small_distinct_and_independent_of_order():
    texts = [f"Sentence {number}." for number in range(500)] * 2
    forward, backward = ([ts[at] for at in precision.sample_of(ts)] for ts in (texts, texts[::-1]))
    assert forward == backward and len(set(forward)) == 24
    assert len(precision.sample_of([text * 300 for text in texts])) == 1


@pytest.mark.verify
@pytest.mark.parametrize(
    ("name", "outcome"),
    [("openai-community/gpt2", "runs in half precision"), ("EleutherAI/pythia-70m", "was off by")],
)
def test_gpt2_can_take_it_and_pythia_cannot(pretrained, name, outcome):
    assert outcome in scores(pretrained(name), "fast", TEXTS[:6])[1]


@needs_onednn
@pytest.mark.verify
def test_gpt2_keeps_its_verdicts_in_8_bits(pretrained, data, gains):
    gains["half"], model = 0, pretrained("openai-community/gpt2")
    with collecting_notes() as notes:
        exact, fast = (
            sl.suite(data / "blimp", model, every=50, by="item", precision=name)["correct"]
            for name in ("exact", "fast")
        )
    assert "runs in 8-bit integers" in " ".join(notes) and (exact != fast).mean() <= 0.01
