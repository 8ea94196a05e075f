import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntaxlens.language import tokenizer
from syntaxlens.language.normalising import normalise
from syntaxlens.language.tokenizer import Tokenizer, sentence_slices


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("John’s dog didn't bark.", "john 's dog did n't bark ."),
        ("did n't john 's", "did n't john 's"),
        ("“Well-known,” she said--twice...", '" well-known , " she said -- twice ...'),
        ("Cafe\u0301 1,000.50 at 3:30", "café 1,000.50 at 3:30"),
        ("'Stop' o'clock the dogs' shouldn't've", "' stop ' o'clock the dogs ' should n't 've"),
        ("Привет, мир! नमस्ते 我爱你。", "привет , мир ! नमस्ते 我 爱 你 。"),
        ("zero\u200bwidth\u00a0space U.S.A.", "zerowidth space u.s.a."),
    ],
)
def test_tokens(text, tokens):
    assert Tokenizer()(text) == tokens.split()


@given(st.text())
def test_no_character_is_lost(text):
    expected = "".join(normalise(word).lower() for word in text.split())
    assert "".join(Tokenizer()(text)) == "".join(expected.split())


@given(st.text("abnts1.,:-'—N", max_size=12))
def test_the_ascii_shortcut_equals_the_general_pattern(word):
    assert tokenizer._ASCII_TOKEN.findall(word) == tokenizer._ANY_TOKEN.findall(word)


def test_sentences_end_where_a_reader_would_end_them():
    sentences = [
        "Mr. J. Smith came.",
        '"Why?" asked Ann.',
        '"Go!"',
        "So did I.",
        "It cost 3.5 pounds, e.g. Today",
    ]
    words = " ".join(sentences).split()
    assert [
        " ".join(words[span]) for span in sentence_slices(words, [True] * len(words))
    ] == sentences
