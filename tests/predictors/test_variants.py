"""Attention and the variants of surprisal, against plain passes of the transformers library."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import syntaxlens as sl
from scorers import Letters

TEXTS = ["the baker gave the unusual letter to a child", "the baker gave a book", "a child sang"]


class Plain:
    def __init__(self, path):
        self.tokenizer = AutoTokenizer.from_pretrained(path)
        self.model = AutoModelForCausalLM.from_pretrained(path, attn_implementation="eager").eval()

    def tokens(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def run(self, text, count, start=True):
        """The pass over a text, and the places of its last `count` tokens."""
        ids = [self.tokenizer.bos_token_id] * start + self.tokens(text)
        with torch.no_grad():
            return (
                ids,
                self.model(torch.tensor([ids]), output_attentions=True),
                range(len(ids) - count, len(ids)),
            )

    def prefixes(self, text):
        words = text.split()
        for at, word in enumerate(words):
            yield words[: at + 1], len(self.tokens(" " + word if at else word))

    def surprisals(self, text, temperature=1, context=99, start=True):
        for words, count in self.prefixes(text):
            window = " ".join(words[-context - 1 :])
            ids, out, places = self.run(
                " " + window if len(words) > context + 1 else window, count, start
            )
            logs = (out.logits[0].double() / temperature).log_softmax(1)
            yield -sum(logs[at - 1, ids[at]].item() if at else np.nan for at in places) / np.log(2)

    def attention(self, text):
        for words, count in self.prefixes(text):
            _, out, places = self.run(" ".join(words), count)
            total = 0
            for at in (at for at in places if at > 1):
                for weights in out.attentions[-1][0, :, at, :at].double().numpy():
                    shares = weights / weights.sum()
                    total -= (shares * np.log(shares)).sum() / np.log(at)
            yield total


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "neox", "bloom"])
def test_attention_is_the_top_layers_normalised_entropy(transformer, architecture, form, uncached):
    path = transformer(architecture)
    expected = [value for text in TEXTS for value in Plain(path).attention(text)]
    np.testing.assert_allclose(
        sl.score(TEXTS, path, predictors="attention")["attention"], expected, atol=1e-3
    )


def test_attention_of_gpt2_equals_the_reference(pretrained):
    table = sl.score(
        ["If you were to journey"], pretrained("openai-community/gpt2"), predictors="attention"
    )
    assert table["attention"][1:3].tolist() == pytest.approx([2.715, 4.259], abs=0.01)


def test_each_variant_is_a_model_of_its_own(transformer, form, cache):
    path = transformer("gpt2")
    plain = Plain(path)
    for _ in ("computed", "from the cache"):
        table = sl.score(
            TEXTS, {"m": path}, temperature="1,2.5", context_words="all,2", start_token="yes,no"
        )
        assert table["model"].nunique() == 8
        for name, rows in table.groupby("model"):
            settings = (
                2.5 if "temperature 2.5" in name else 1,
                2 if "last 2" in name else 99,
                "no start" not in name,
            )
            expected = [value for text in TEXTS for value in plain.surprisals(text, *settings)]
            np.testing.assert_allclose(rows["surprisal"], expected, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": "attention"}, "gives no attention"),
        ({"temperature": 2}, "are for transformers"),
        ({"temperature": "0"}, "--temperature cannot be '0'"),
        ({"temperature": "nan"}, "--temperature cannot be"),
        ({"context_words": "1.5"}, "whole numbers from 1, or all"),
        ({"start_token": "maybe"}, "--start-token"),
        ({"temperature": list(range(1, 50))}, "the limit is 40"),
    ],
)
def test_what_a_model_cannot_give_is_refused(options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.score(TEXTS, Letters(), **options)


def test_a_masked_model_has_no_attention_to_earlier_words(transformer):
    with pytest.raises(sl.SyntaxLensError, match="attention"):
        sl.score(TEXTS, transformer("bert", "wordpiece"), predictors="attention")
