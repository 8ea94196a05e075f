"""Our own pass and oneDNN's products, against transformers' own model."""

import json
import shutil
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import syntaxlens as sl
import tiny
from syntaxlens.models.transformer import editable, packed, products, proof, runtime
from syntaxlens.models.transformer.forward import Row
from syntaxlens.models.transformer.packed import Packed
from syntaxlens.models.transformer.pretrained import find_folder, hub_model

TEXTS = ["The baker left.", "The baker gave the judge a map."]
CPU = torch.device("cpu")


def loaded_from(folder):
    with runtime.Transformer(find_folder(folder)).running() as loaded:
        return loaded


def use(library, monkeypatch):
    if library == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("torch lacks oneDNN")
    for module in (products, packed, editable):
        monkeypatch.setattr(module, "prefers_onednn", lambda *_: library == "onednn")


def test_weights_arranged_once_serve_any_number_of_rows_and_threads(monkeypatch):
    use("onednn", monkeypatch)
    generator, before = torch.Generator().manual_seed(0), torch.get_num_threads()
    weight, bias = torch.randn(400, 300, generator=generator) / 17, torch.randn(400)
    product = products.Product(weight, bias).packed()
    try:
        for rows, threads in zip((1, 2, 7, 100, 1023, 1024, 1025, 3000), cycle((1, 2, 3))):
            torch.set_num_threads(threads)
            states = torch.randn(rows, 300, generator=generator)
            expected = states.double() @ weight.double().T + bias
            torch.testing.assert_close(product(states), expected.float(), atol=1e-4, rtol=0)
    finally:
        torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def _afresh(cache):
    runtime.unload_models()
    yield
    runtime.unload_models()


def with_uneven_biases_and_norms(source, folder):
    """A new model's are all 0 or 1, which would hide one that is left out or mistaken."""
    weights, generator = load_file(Path(source, "model.safetensors")), torch.manual_seed(0)
    for values in weights.values():
        values += torch.randn(values.shape, generator=generator) * 0.2 * (values.ndim == 1)
    save_file(weights, shutil.copytree(source, folder) / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize(("library", "batches"), [("onednn", 0), ("onednn", 100), ("torch", 100)])
@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2"])
def test_packed_rows_equal_each_row_alone(
    transformer, tmp_path, monkeypatch, architecture, library, batches
):
    use(library, monkeypatch)
    folder = with_uneven_biases_and_norms(transformer(architecture), tmp_path / "model")
    task = "CausalLM" if architecture == "gpt2" else "MaskedLM"
    model = getattr(transformers, f"AutoModelFor{task}").from_pretrained(folder)
    loaded = loaded_from(folder)
    loaded.expect(batches)
    assert isinstance(loaded, Packed)
    assert loaded.products[0].weight.is_mkldnn == (library == "onednn" and batches > 0)

    @settings(max_examples=settings().max_examples // 2)
    @given(st.lists(st.lists(st.integers(5, 9), min_size=1, max_size=6), min_size=1, max_size=5))
    @torch.no_grad()
    def check(rows):
        alone = [model(torch.tensor([row]), output_hidden_states=True) for row in rows]
        layers, _ = loaded.layers_of(list(map(Row, rows)))
        expected = torch.cat([torch.cat(output.hidden_states) for output in alone], dim=1)
        torch.testing.assert_close(torch.stack(list(layers)), expected, atol=1e-4, rtol=1e-4)
        middles = torch.tensor([len(row) // 2 for row in rows])
        final = loaded.states_at(list(map(Row, rows)), torch.arange(len(rows)), middles, "final")
        logits = torch.stack([out.logits[0, at] for out, at in zip(alone, middles, strict=True)])
        found = loaded.output_matrix(final)
        torch.testing.assert_close(found, logits, atol=1e-4, rtol=1e-4)

    check()


def test_a_packed_pass_that_differs_is_not_used(transformer, tmp_path):
    """As a decoder, BERT has the same parts, but must not attend to later tokens."""
    folder = shutil.copytree(transformer("headless"), tmp_path / "decoder")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"is_decoder": True}))
    assert isinstance(loaded_from(transformer("headless")), Packed)
    assert not isinstance(loaded_from(folder), Packed)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[1], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(ids["input_ids"])[0][0].mean(0)
    np.testing.assert_allclose(sl.embed(TEXTS, folder)["layer2"][1], expected.detach(), atol=1e-5)


def test_a_tokeniser_is_the_one_that_transformers_makes_of_the_files(tmp_path):
    """Its settings overrule tokenizer.json, which here would lower the case."""
    folder = tiny.save_model(tmp_path / "model", "bert", "wordpiece", adds_start=True)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings |= {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
    settings |= {"cls_token": "<s>", "sep_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    expected = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[0])["input_ids"]
    assert expected != tiny.tokenizer("wordpiece", adds_start=True)(TEXTS[0])["input_ids"]
    for _ in ("proving", "from the kept proof"):
        runtime.unload_models()
        loaded = loaded_from(folder)
        assert isinstance(loaded, Packed) and loaded.tokeniser.encode(TEXTS)[0].ids == expected


@pytest.mark.parametrize("saved_as", ["shards", "bfloat16", "untied"])
@pytest.mark.parametrize("architecture", ["gpt2", "bert"])
def test_weights_are_read_however_they_were_saved(transformer, tmp_path, architecture, saved_as):
    source = transformer(architecture)
    auto = getattr(transformers, "AutoModelFor" + ("MaskedLM", "CausalLM")[architecture == "gpt2"])
    config = transformers.AutoConfig.from_pretrained(source)
    config.tie_word_embeddings = saved_as != "untied"
    model = auto.from_config(config).to(torch.bfloat16 if saved_as == "bfloat16" else torch.float32)
    folder = tmp_path / "model"
    model.save_pretrained(folder, max_shard_size="20KB" if saved_as == "shards" else "1GB")
    tiny.tokenizer("bpe").save_pretrained(folder)
    loaded, places = loaded_from(folder), torch.arange(3)
    loaded.expect(100)
    expected = model.float().eval()(torch.tensor([[5, 9, 7]])).logits[0].detach()
    found = loaded.states_at([Row([5, 9, 7])], 0 * places, places, "logits")
    assert isinstance(loaded, Packed)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_proved_model_needs_neither_transformers_nor_scipy(transformer):
    models = transformer("gpt2"), transformer("bert")
    expected = [sl.score(TEXTS[1:], model, cache=False)["surprisal"].sum() for model in models]
    runtime.unload_models()
    for model in models:
        sl.score(TEXTS[:1], model)
    code = (
        "import sys, syntaxlens as sl; _, text, *models = sys.argv;"
        "print(*(sl.score([text], model)['surprisal'].sum() for model in models), *sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", code, TEXTS[1], *models], text=True)
    assert list(map(float, said.split()[:2])) == pytest.approx(expected, abs=1e-4)
    assert "torch" in said.split() and not {"transformers", "scipy"} & set(said.split())


def test_a_changed_model_is_proved_again(transformer, tmp_path):
    folder = shutil.copytree(transformer("headless"), tmp_path / "model")
    assert isinstance(loaded_from(folder), Packed)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"is_decoder": True}))
    assert not isinstance(loaded_from(folder), Packed)


@pytest.fixture
def passes(monkeypatch):
    """The passes of transformers' models. One whose number is in `passes.failing` lacks memory."""

    class Passes(list):
        failing = ()

    def counted(*given, **more):
        made.append(given)
        if len(made) in made.failing:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return forward(*given, **more)

    made, forward = Passes(), editable.Editable.forward
    monkeypatch.setattr(editable.Editable, "forward", counted)
    return made


def test_a_models_trials_are_made_once(transformer, passes):
    sl.score(TEXTS[:1], transformer("llama"))
    assert len(passes) > 5
    passes.clear()
    runtime.unload_models()
    sl.score(TEXTS[1:], transformer("llama"))
    assert len(passes) == 1


def test_a_lack_of_memory_is_not_kept_as_a_fault_of_the_model(transformer, passes):
    with runtime.Transformer(find_folder(transformer("llama"))).running() as loaded:
        passes.failing = [1]
        with pytest.raises(RuntimeError, match="allocate"):
            runtime.batching_of(loaded)
        assert runtime.batching_of(loaded).pads


def pretend_processor(monkeypatch, name, widest):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name}, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: widest)


@pytest.mark.parametrize(("name", "widest"), [("AMD EPYC", "AVX2"), ("Intel Xeon", "AVX512")])
def test_float32_stays_with_mkl_where_that_is_faster(monkeypatch, name, widest):
    pretend_processor(monkeypatch, name, widest)
    assert not products.prefers_onednn.__wrapped__(CPU, torch.float32)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("fault", [lambda weight: 1.001 * weight, lambda weight: weight.absent])
def test_operators_that_have_changed_are_not_used(monkeypatch, fault):
    arrange = torch.ops.mkldnn._reorder_linear_weight
    pretend_processor(monkeypatch, "AMD EPYC", "AVX512")
    assert products.prefers_onednn.__wrapped__(CPU, torch.float32)
    monkeypatch.setattr(
        torch.ops.mkldnn, "_reorder_linear_weight", lambda own, rows: arrange(fault(own), rows)
    )
    assert not products.prefers_onednn.__wrapped__(CPU, torch.float32)


def test_weights_that_two_layers_share_stay_whole():
    class Shared(torch.nn.Sequential):
        base_model = property(lambda self: self)

        def get_output_embeddings(self):
            return None

    model = Shared(*(torch.nn.Linear(128, 128) for _ in range(3))).requires_grad_(False)
    model[1].weight, states = model[0].weight, torch.randn(4, 128)
    expected = model(states)
    assert list(editable.products_in(model)) == [model[2].forward]
    torch.testing.assert_close(model(states), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-uncased"])
def test_the_proofs_that_come_with_the_package_hold(pretrained, name):
    model = hub_model(pretrained(name))
    found = proof.prove(model, model.results("trials", cache=False))
    assert found == proof.PROVED[model.identity()] and len(proof.PROVED) == 2
