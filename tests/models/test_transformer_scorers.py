import json
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import syntaxlens as sl
import tiny
from syntaxlens.data.sentence import Sentence
from syntaxlens.language.normalising import normalise, tidy
from syntaxlens.models.transformer import head, predictions
from syntaxlens.models.transformer.runtime import Transformer
from syntaxlens.registry import load_scorer

SENTENCES = [*tiny.toy_corpus(25), "The", "The baker", "The baker"]
KINDS = ["wordpiece", "bpe", "unigram"]
pytestmark = pytest.mark.usefixtures("uncached")


@cache
def direct(folder, task="CausalLM"):
    return getattr(transformers, f"AutoModelFor{task}").from_pretrained(
        folder
    ).eval(), transformers.AutoTokenizer.from_pretrained(folder)


def bits_after(model, ids):
    with torch.no_grad():
        return -model(torch.tensor([ids])).logits[0].double().log_softmax(-1).numpy() / np.log(2)


def token_bits(folder, text):
    model, words = direct(folder)
    ids = words(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    return bits_after(model, [words.bos_token_id, *ids])[np.arange(len(ids)), ids]


@pytest.mark.parametrize(
    ("architecture", "kind", "shares"),
    [
        ("gpt2", "bpe", True),
        ("llama", "unigram", True),
        ("gemma2", "unigram", True),
        ("bloom", "bpe", False),
    ],
)
def test_causal_scores_equal_a_one_sentence_pass(
    transformer, form, monkeypatch, architecture, kind, shares
):
    monkeypatch.setattr(head, "WORDS_IN_A_TILE", 50)
    monkeypatch.setattr(head, "POSITIONS_IN_A_TILE", 70)
    monkeypatch.setattr(head, "LOGITS_AT_ONCE", 5000)
    folder = transformer(architecture, kind, adds_start=True)
    scorer = load_scorer(folder)
    for text, scores in zip(
        SENTENCES, scorer.score_spans(list(map(Sentence.of, SENTENCES))), strict=True
    ):
        expected = np.add.reduceat(token_bits(folder, text), np.cumsum([0, *scores.n_tokens[:-1]]))
        np.testing.assert_allclose(scores.surprisal, expected, atol=1e-3)
    with Transformer(scorer.pretrained).running() as loaded:
        assert bool(predictions.tree_capacity(loaded)) == shares


def test_a_shared_prefix_is_computed_once(transformer, monkeypatch):
    nodes, read = [], predictions.read_in_detail

    def counting(loaded, rows, *more):
        nodes.extend(token for row in rows for token in row.tokens)
        return read(loaded, rows, *more)

    monkeypatch.setattr(predictions, "read_in_detail", counting)
    table = sl.score(
        [f"The baker gave the judge the {thing}" for thing in ("map", "key")], transformer("gpt2")
    )
    assert 0 < len(nodes) <= 1 + table["n_tokens"].sum() - table["n_tokens"][:6].sum()


@pytest.mark.parametrize(
    ("architecture", "kind", "mark"), [("gpt2", "bpe", "Ġ"), ("llama", "unigram", "▁")]
)
def test_the_boundary_correction_equals_its_equation(transformer, architecture, kind, mark):
    folder, text = transformer(architecture, kind), "The zebra gave it away."
    model, words = direct(folder)
    table = sl.score([text], folder)
    probabilities = 2 ** -bits_after(model, [0, *words(text)["input_ids"]])
    spaced = np.array(
        [token.startswith(mark) for token in words.convert_ids_to_tokens(range(len(words)))]
    )
    ends = np.arange(len(words)) == words.eos_token_id
    boundary = probabilities[np.cumsum([0, *table["n_tokens"]])] @ (spaced | ends)
    boundary[0] = probabilities[0] @ (~spaced if kind == "bpe" else spaced | ends)
    np.testing.assert_allclose(
        table["surprisal_corrected"],
        table["surprisal"] - np.log2(boundary[1:]) + np.log2(boundary[:-1]),
        atol=1e-3,
    )


def test_a_long_text_slides_with_half_a_window_of_context(transformer, form):
    folder, text = transformer("gpt2"), " ".join(SENTENCES[:20])
    model, words = direct(folder)
    ids = words(text)["input_ids"]
    assert len(ids) > 2 * 96
    starts = [0 if at < 96 else (at // 48 - 1) * 48 for at in range(len(ids))]
    windows = {start: bits_after(model, [0, *ids[start : start + 95]]) for start in set(starts)}
    expected = [windows[start][at - start, ids[at]] for at, start in enumerate(starts)]
    table = sl.score([text], folder)
    np.testing.assert_allclose(
        table["surprisal"],
        np.add.reduceat(expected, np.cumsum([0, *table["n_tokens"][:-1]])),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("architecture", "kind"), [("bert", "wordpiece"), ("roberta", "bpe"), ("roberta", "unigram")]
)
def test_masked_scores_equal_masking_each_piece_and_those_after_it(
    transformer, form, architecture, kind
):
    folder = transformer(architecture, kind, adds_start=True)
    model, words = direct(folder, "MaskedLM")
    for text in [*SENTENCES[:2], "The zebra didn't bark, and (oddly) the co-pilot slept."]:
        encoded, expected = words(text), np.zeros(len(text.split()))
        ids, word_of = encoded["input_ids"], encoded.word_ids()
        for at in range(1, len(ids) - 1):
            hidden = [
                words.mask_token_id if on >= at and word_of[on] == word_of[at] else token
                for on, token in enumerate(ids)
            ]
            read_so_far = text[: encoded.token_to_chars(at).end]
            expected[read_so_far.count(" ")] += bits_after(model, hidden)[at, ids[at]]
        table = sl.score([text], folder)
        np.testing.assert_allclose(table["surprisal"], expected, atol=1e-3)
        assert set(table["measure"]) == {"pseudo"}


def test_a_masked_model_takes_a_long_text_a_sentence_at_a_time(transformer):
    folder = transformer("bert", "wordpiece", adds_start=True)
    whole, apart = (
        sl.score(texts, folder)["surprisal"]
        for texts in ([" ".join(SENTENCES[:12])], SENTENCES[:12])
    )
    np.testing.assert_allclose(whole, apart, atol=1e-3)
    with pytest.raises(sl.SyntaxLensError, match="row 2: one sentence is"):
        sl.score(["Short.", "the " * 200], folder)


PIECES = st.sampled_from(
    [
        "The",
        "baker",
        "é",
        "e\u0301",
        "猫",
        "Ж",
        "🙂",
        "ﬁ",
        "“",
        ",",
        ".",
        "?!",
        "'s",
        "<s>",
        "<mask>",
        " ",
        "  ",
        "\u00a0",
        "\u200b",
        "\t",
    ]
)
REGIONS = st.lists(st.lists(PIECES, max_size=4).map("".join), min_size=3, max_size=3).filter(
    lambda regions: tidy("".join(regions))
)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("adds_start", [False, True])
@settings(max_examples=settings().max_examples // 2)
@given(rows=st.lists(REGIONS, min_size=1, max_size=3))
def test_tokens_add_up_to_words_regions_and_sentences(transformer, kind, adds_start, rows):
    folder = transformer("llama", kind, adds_start=adds_start, padding_side="left")
    frame = pd.DataFrame(rows, columns=["x", "y", "z"])
    # So much text that the model can spell keeps it from being refused for the rest.
    frame.loc[len(frame)] = [" ".join(["the baker"] * 30), "", ""]
    words, regions, sentences = (
        sl.score(frame, folder, text=list(frame), by=by, verbatim=True)
        for by in ("word", "region", "sentence")
    )
    for index, row in enumerate(rows):
        typed = Sentence.of(*map(tidy, row))
        scored, expected = (
            words[words["sentence_index"] == index],
            token_bits(folder, normalise(typed.text)),
        )
        assert scored["word"].tolist() == typed.words
        assert scored["n_tokens"].sum() == len(expected)
        assert scored["surprisal"].iloc[0] > 0
        by_region = scored.groupby("region")["surprisal"].sum().reindex(list(frame), fill_value=0)
        assert regions.loc[
            regions["sentence_index"] == index, "surprisal"
        ].tolist() == pytest.approx(by_region.tolist())
        assert sentences["surprisal"][index] == pytest.approx(expected.sum(), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@given(words=st.lists(st.text("abé猫Ж🙂.,'", min_size=1, max_size=4), min_size=1, max_size=5))
def test_each_word_gets_the_tokens_that_it_has_alone(transformer, kind, words):
    folder = transformer("llama", kind)
    alone = [
        len(direct(folder)[1].tokenize(f" {word}" if index else word))
        for index, word in enumerate(words)
    ]
    plain = [Sentence.of("the baker gave the judge the map")] * 40  # or it would be refused
    scores = load_scorer(folder).score_spans([Sentence.of(" ".join(words)), *plain])
    assert scores[0].n_tokens.tolist() == alone


def test_models_that_cannot_score_are_refused(transformer, trained, tmp_path):
    for model in (transformer("t5", "unigram"), transformer("headless"), "random", trained["hhm"]):
        with pytest.raises(sl.SyntaxLensError, match="gives words no probabilities"):
            sl.score(["a"], model)
    config = shutil.copytree(transformer("headless"), tmp_path / "m") / "config.json"
    config.write_text(
        json.dumps({**json.loads(config.read_text()), "architectures": ["BertForMaskedLM"]})
    )
    with pytest.raises(sl.SyntaxLensError, match="would be random"):
        sl.score(["a"], config.parent)


def test_a_causal_label_on_a_bidirectional_model_is_caught(transformer, tmp_path):
    config = shutil.copytree(transformer("bert"), tmp_path / "m") / "config.json"
    config.write_text(config.read_text().replace("BertForMaskedLM", "BertLMHeadModel"))
    with pytest.raises(sl.SyntaxLensError, match="sees the words to come"):
        sl.score(["a b"], config.parent)
