"""What every Encoder and every Scorer must do."""

import numpy as np
import pytest

import syntaxlens as sl
import tiny
from syntaxlens.data.sentence import Sentence, Span
from syntaxlens.models.options import ModelSettings
from syntaxlens.models.sites import Site
from syntaxlens.registry import KINDS, Kind, load_encoder, load_scorer

SENTENCES = list(map(Sentence.of, dict.fromkeys(tiny.toy_corpus(8))))


@pytest.fixture
def model(request, trained, transformer):
    name = request.param
    return name if name == "random" else trained.get(name) or transformer(name, adds_start=True)


ENCODERS = ["random", "hhm", "beagle", "sp", "bert", "gpt2"]


@pytest.mark.parametrize("model", ENCODERS, indirect=True)
def test_an_encoder_gives_each_sentence_a_vector_of_its_own(model):
    encoder = load_encoder(model, ModelSettings(cache=False))
    together, alone = encoder.encode_sites(SENTENCES), encoder.encode_sites(SENTENCES[3:4])
    for site, vectors in together.items():
        assert vectors.dtype == np.float32 and len(np.unique(vectors, axis=0)) == len(SENTENCES)
        np.testing.assert_allclose(vectors[3], alone[site][0], atol=1e-5)


@pytest.mark.parametrize("model", ENCODERS, indirect=True)
def test_a_span_over_all_the_words_equals_the_sentence_and_a_part_does_not(model):
    encoder, sentence = load_encoder(model, ModelSettings(pooling="words")), SENTENCES[0]
    spans = [Span(0, len(sentence.text)), sentence.word_spans[1]]
    whole = encoder.encode_sites([sentence])
    for site, (everything, word) in encoder.encode_sites([sentence] * 2, spans).items():
        np.testing.assert_allclose(everything, whole[site][0], atol=1e-5)
        assert not np.allclose(word, everything, atol=1e-3)


@pytest.mark.parametrize("model", ["sp", "sp-left", "srn", "ngram", "bert", "gpt2"], indirect=True)
def test_a_scorer_is_as_causal_as_it_says(model):
    scorer = load_scorer(model)
    sentences = [Sentence.of("The baker gave the judge the", end) for end in ("map", "sailor")]
    first, second = scorer.score_spans(sentences)
    assert len(first.surprisal) == 7 and (first.surprisal > 0).all()
    same_start = np.allclose(first.surprisal[:6], second.surprisal[:6], atol=1e-5)
    assert same_start == (first.measure == "causal")
    (some,) = scorer.score_spans(sentences[:1], [[index == 4 for index in range(7)]])
    assert some.surprisal[4] == pytest.approx(first.surprisal[4], abs=1e-4)


def test_a_new_kind_needs_only_an_entry_in_the_registry(monkeypatch, stimuli, cli, write, tmp_path):
    class Vowels:
        def __init__(self, letters, _):
            self.letters = letters

        def describe(self):
            return {"kind": "vowels", "letters": self.letters}

        def encode_sites(self, sentences, spans=None):
            counts = [[text.text.count(letter) for letter in self.letters] for text in sentences]
            return {Site(layer=0): np.array(counts), Site(layer=1): np.square(counts)}

        def score_spans(self, sentences, wanted=None):
            return [sl.WordScores([b - a for a, b in text.word_spans]) for text in sentences]

    def find(model):
        return model[7:] if str(model).startswith("vowels:") else None

    kind = Kind("the counts of {letters}", find=find, encoder=Vowels, scorer=Vowels)
    monkeypatch.setitem(KINDS, "vowels", kind)
    result = sl.compare(stimuli, "vowels:aeo", resamples=9)
    assert result.table["gain_over_layer0"].notna().any()
    result.save(tmp_path / "results")
    assert "the counts of aeo" in (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert cli("score", write("a.txt", "A cat"), "-m", "vowels:a").table["surprisal"].tolist() == [
        1,
        3,
    ]
