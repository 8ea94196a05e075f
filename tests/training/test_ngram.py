"""The n-gram model, against Chen & Goodman's equations."""

import lzma
import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import islice

import numpy as np
import pytest

import syntaxlens as sl


class KneserNey:
    def __init__(self, sentences, order):
        padded = [("<s>", *words, "</s>") for words in sentences]
        seen = Counter(
            words[at : at + size]
            for words in padded
            for size in range(1, order + 1)
            for at in range(len(words) - size + 1)
        )
        before = Counter(gram[1:] for gram in seen if len(gram) > 1)
        counts = {
            gram: seen[gram] if len(gram) == order or gram[0] == "<s>" else before[gram]
            for gram in seen
            if gram != ("<s>",)
        }
        self.order, self.after, self.discounts = order, defaultdict(dict), {}
        for gram, count in counts.items():
            self.after[gram[:-1]][gram[-1]] = count
        for size in range(1, order + 1):
            n = Counter(count for gram, count in counts.items() if len(gram) == size)
            y = n[1] / (n[1] + 2 * n[2])
            self.discounts[size] = [0] + [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]

    def probability(self, word, context):
        lower = self.probability(word, context[1:]) if context else 1 / (len(self.after[()]) + 1)
        if not (counts := self.after.get(context)):
            return lower
        discounts, count = self.discounts[len(context) + 1], counts.get(word, 0)
        freed = sum(discounts[min(each, 3)] for each in counts.values())
        return (count - discounts[min(count, 3)] + freed * lower) / sum(counts.values())

    def surprisals(self, words):
        padded = ("<s>", *words)
        return [
            -np.log2(self.probability(padded[at], padded[max(at - self.order + 1, 0) : at]))
            for at in range(1, len(padded))
        ]


def zipfian(count, seed):
    generator = np.random.default_rng(seed)
    names = [
        first + second
        for first in "bcdfghjklmnpqrstvwxz"
        for second in ("a", "e", "i", "o", "u", "ab", "ec", "id", "of", "ug")
    ]
    names = [first + second for first in names for second in names[:20]]
    draws = (generator.zipf(1.4, generator.integers(1, 12)) % len(names) for _ in range(count))
    return [[names[at] for at in drawn] for drawn in draws]


def trained_on(sentences, folder, order):
    (folder / "corpus.txt").write_text("".join(" ".join(words) + "\n" for words in sentences))
    return sl.train(
        "ngram", folder / "corpus.txt", folder / "model", order=order, tokenized=True
    ).path


@pytest.mark.parametrize("order", [1, 2, 4])
def test_scores_follow_the_equations(tmp_path, order):
    corpus, held_out = zipfian(3000, 0), [*zipfian(30, 1), ["zzz", "babe", "zzz"]]
    twin, model = KneserNey(corpus, order), trained_on(corpus, tmp_path, order)
    table = sl.score([" ".join(words) for words in held_out], model, predictors="entropy")
    np.testing.assert_allclose(
        table["surprisal"],
        np.concatenate([twin.surprisals(words) for words in held_out]),
        atol=1e-3,
    )
    context = ("<s>", held_out[0][0])[3 - order :] if order < 3 else ("<s>", held_out[0][0])
    shares = np.array([twin.probability(word, context) for word in [*twin.after[()], "zzz"]])
    assert shares.sum() == pytest.approx(1)
    assert table["entropy"][1] == pytest.approx(-(shares * np.log2(shares)).sum(), abs=1e-3)


@pytest.mark.verify
@pytest.mark.skipif(not shutil.which("lmplz"), reason="KenLM's lmplz and query are not installed")
def test_scores_equal_kenlms(tmp_path, data):
    with lzma.open(sorted((data / "novels").glob("*.xz"))[0], "rt") as lines:
        every = [
            [word for word in line.lower().split() if word.isascii() and word.isalpha()][:60]
            for line in islice(lines, 20000)
        ]
    every = list(filter(None, every))
    texts = [" ".join(words) for words in every[-300:]]
    ours = sl.score(texts, trained_on(every[:-300], tmp_path, 5))["surprisal"]
    arpa = tmp_path / "model.arpa"
    subprocess.run(
        ["lmplz", "-o", "5", "-S", "1G", "--text", tmp_path / "corpus.txt", "--arpa", arpa],
        check=True,
        capture_output=True,
    )
    done = subprocess.run(
        ["query", "-v", "word", arpa],
        input="\n".join(texts) + "\n",
        check=True,
        capture_output=True,
        text=True,
    )
    cells = [cell for cell in done.stdout.split("\t") if "=" in cell and "</s>" not in cell]
    theirs = -np.array([float(cell.split()[-1]) for cell in cells]) * np.log2(10)
    print(len(theirs), "words; largest difference", np.abs(ours - theirs).max())
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_a_corpus_too_regular_for_discounts_says_so(tmp_path, capsys):
    model = trained_on([["a", "dog", "sang"]] * 50, tmp_path, 3)
    assert "0.5, 1 and 1.5 were used" in capsys.readouterr().err
    assert 0 < sl.score(["a dog sang"], model)["surprisal"].max() < 0.1
