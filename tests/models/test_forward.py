"""The one forward pass, against the model called directly."""

import numpy as np
import pytest
import torch
import transformers

import syntaxlens as sl
from syntaxlens.data.sentence import Sentence
from syntaxlens.models.options import ModelSettings
from syntaxlens.models.sites import Site
from syntaxlens.models.transformer import editable, runtime
from syntaxlens.models.transformer.pretrained import find_folder
from syntaxlens.models.transformer.runtime import Transformer
from syntaxlens.registry import load_encoder

ROWS = [[5, 9, 7, 11], [6, 8, 12, 10]]


@pytest.fixture(params=["gpt2", "llama", "bert"])
def loaded(request, transformer):
    with Transformer(find_folder(transformer(request.param))).editing() as model:
        yield model


def test_one_pass_gives_layers_final_states_or_logits(loaded):
    inputs = loaded.padded(ROWS)
    direct = loaded.model(**inputs, output_hidden_states=True)
    logits = loaded.forward(inputs, "logits")
    torch.testing.assert_close(logits, direct.logits)
    torch.testing.assert_close(loaded.forward(inputs, "layers"), direct.hidden_states)
    output_matrix = loaded.model.get_output_embeddings()
    torch.testing.assert_close(output_matrix(loaded.forward(inputs, "final")), direct.logits)
    assert not logits.requires_grad


@pytest.mark.parametrize("layer", [0, 1, 2, "final"])
def test_swapping_two_rows_states_swaps_their_logits(loaded, layer):
    inputs = loaded.padded(ROWS)
    plain = loaded.forward(inputs, "logits")
    edited = loaded.forward(inputs, "logits", edits={layer: lambda states: states.flip(0)})
    torch.testing.assert_close(edited, plain.flip(0))
    assert not torch.allclose(plain, plain.flip(0), atol=1e-2)
    torch.testing.assert_close(loaded.forward(inputs, "logits"), plain)


def test_an_edit_is_at_the_layer_of_its_number(loaded):
    plain, edited = (
        loaded.forward(loaded.padded(ROWS), "layers", edits=edits)
        for edits in ({}, {1: lambda states: 2 * states})
    )
    torch.testing.assert_close(edited[:2], (plain[0], 2 * plain[1]))


def test_gradients_reach_an_edit_and_equal_finite_differences(loaded):
    def logit(shift, **options):
        edits = {1: lambda states: states + shift * torch.linspace(-1, 1, 32)}
        return loaded.forward(loaded.padded(ROWS), "logits", edits=edits, **options)[0, -1, 7]

    shift = torch.zeros((), requires_grad=True)
    logit(shift, gradients=True).backward()
    assert shift.grad.item() == pytest.approx((logit(0.01) - logit(-0.01)).item() / 0.02, abs=5e-3)
    assert all(weight.grad is None for weight in loaded.model.parameters())


def test_a_model_loads_once_for_vectors_and_scores(transformer, monkeypatch):
    loads, load = [], editable.load_model
    runtime.unload_models()
    monkeypatch.setattr(
        editable, "load_model", lambda *given, **more: loads.append(given) or load(*given, **more)
    )
    folder = transformer("gpt2")
    for model in (folder, f"embeddings:{folder}"):
        sl.embed(["A cat."], model, cache=False)
    sl.score(["A cat."], folder, cache=False)
    assert len(loads) == 1


@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
def test_a_spans_vector_pools_its_tokens_in_the_whole_sentence(transformer, pooling):
    folder, regions = transformer("gpt2"), ["The baker", "handed the zebra", "a map."]
    words = transformers.AutoTokenizer.from_pretrained(folder)
    start, stop = (len(words.tokenize(" ".join(regions[:count]))) for count in (1, 2))
    ids = words(" ".join(regions), return_tensors="pt")["input_ids"]
    states = transformers.AutoModel.from_pretrained(folder)(ids).last_hidden_state[0, start:stop]
    expected = {"mean": states.mean(0), "first": states[0], "last": states[-1]}[pooling]
    sentence, encoder = Sentence.of(*regions), load_encoder(folder, ModelSettings(pooling=pooling))
    found = encoder.encode_sites([sentence] * 3, sentence.regions)[Site(layer=2)]
    np.testing.assert_allclose(found[1], expected.detach(), atol=1e-5)
