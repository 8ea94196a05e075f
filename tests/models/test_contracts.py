"""What every Encoder and every Scorer must do."""

import numpy as np
import pytest

import syntaxlens as sl
import tiny
from syntaxlens.models.loading import EncoderOptions, load_encoder, load_scorer
from syntaxlens.models.protocols import SelectiveScorer

SENTENCES = list(dict.fromkeys(tiny.toy_corpus(8)))


@pytest.fixture
def model(request, trained, transformer):
    name = request.param
    return name if name == "random" else trained.get(name) or transformer(name, adds_start=True)


@pytest.mark.parametrize("model", ["random", "hhm", "beagle", "sp", "bert", "gpt2"], indirect=True)
def test_an_encoder_gives_each_sentence_a_vector_of_its_own(model):
    encoder = load_encoder(model, EncoderOptions(cache=False))
    assert isinstance(encoder, sl.Encoder)
    together, alone = encoder.encode(SENTENCES), encoder.encode(SENTENCES[3:4])
    for variant, vectors in together.items():
        assert vectors.dtype == np.float32 and len(np.unique(vectors, axis=0)) == len(SENTENCES)
        np.testing.assert_allclose(vectors[3], alone[variant][0], atol=1e-5)


@pytest.mark.parametrize("model", ["sp", "sp-left", "srn", "bert", "gpt2"], indirect=True)
def test_a_scorer_is_as_causal_as_it_says(model):
    scorer, words = load_scorer(model), ["The", "baker", "gave", "the", "judge", "the"]
    assert isinstance(scorer, sl.Scorer)
    first, second = scorer.score([[*words, "map"], [*words, "sailor"]])
    assert len(first.surprisal) == 7 and (first.surprisal > 0).all()
    assert np.allclose(first.surprisal[:6], second.surprisal[:6], atol=1e-5) == (
        first.measure == "causal"
    )
    if isinstance(scorer, SelectiveScorer):
        (some,) = scorer.score_selected([[*words, "map"]], [[index == 4 for index in range(7)]])
        assert some.surprisal[4] == pytest.approx(first.surprisal[4], abs=1e-4)
