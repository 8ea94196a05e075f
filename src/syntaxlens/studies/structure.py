"""Dennis & Mehay's two small experiments, for any grammar and any trainable scorer."""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analysis.formulas import TIE
from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError, listing
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import plain_numbers, require_choice, require_range
from syntaxlens.core.progress import quietly
from syntaxlens.models.loading import load_network
from syntaxlens.models.network import WordNetwork
from syntaxlens.models.protocols import Scorer
from syntaxlens.models.store import StoredModel
from syntaxlens.models.vocabulary import MARKERS
from syntaxlens.studies.surprisal import score_words
from syntaxlens.studies.training import train
from syntaxlens.text.decoding import read_text
from syntaxlens.text.grammar import Grammar, LabelledWord, parse_grammar
from syntaxlens.text.languages import LANGUAGES, Trial, trials

Trainer = Callable[[list[list[str]]], Scorer]
_MOST_WORDS_IN_A_GRAMMAR = 2000


@contextmanager
def small_network(
    kind: str, sentences: Sequence[Sequence[str]], **options: Any
) -> Iterator[WordNetwork]:
    """A network trained on exactly these sentences, in this order, and not kept."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with quietly():
            trained = train(
                kind,
                iter(sentences),
                Path(folder) / "model",
                tokenized=True,
                shuffle=False,
                threads=1,
                **options,
            )
        yield load_network(StoredModel(trained.path))


def _grammar(grammar: PathLike) -> Grammar:
    if isinstance(grammar, str) and ("->" in grammar or "→" in grammar):
        return parse_grammar(grammar)
    return parse_grammar(read_text(Path(grammar)), os.fspath(grammar))


@plain_numbers
def sample_grammar(grammar: PathLike, sentences: int, *, seed: int = 0) -> pd.DataFrame:
    """A row for each word, with its `tag` and its depth in each kind of phrase.

    `grammar` is a file, or the rules themselves.
    """
    require_range("sentences", sentences, 1, 1_000_000)
    parsed = _grammar(grammar)
    phrases = parsed.phrases
    rows = [
        (index, position, word, ancestors[-1], *map(ancestors.count, phrases))
        for index, sentence in enumerate(parsed.sample(sentences, seed))
        for position, (word, ancestors) in enumerate(sentence)
    ]
    return pd.DataFrame(
        rows,
        columns=[
            "sentence_index",
            "word_index",
            "word",
            "tag",
            *(f"{name}_depth" for name in phrases),
        ],
    )


@plain_numbers
def phrase_structure(
    grammar: PathLike,
    *,
    sentences: int = 10_000,
    decay: float = 0.01,
    learning_rate: float = 0.02,
    seed: int = 0,
) -> pd.DataFrame:
    """Read parts of speech and phrase depths off the single-layer network's flat distributions.

    Three samples serve to train the network, to fit a least-squares readout, and to test it. Each
    row gives the mean `predicted` value of a `category` over test words with that `actual` value.
    The sentence markers count as words of depth 0.
    """
    require_range("--sentences", sentences, 1, 1_000_000)
    parsed = _grammar(grammar)
    drawn = parsed.sample(3 * sentences, seed)
    tags = [*MARKERS, *dict.fromkeys(word.ancestors[-1] for sentence in drawn for word in sentence)]
    corpus = [[word.word for word in sentence] for sentence in drawn[:sentences]]
    if (size := len({word for words in corpus for word in words})) > _MOST_WORDS_IN_A_GRAMMAR:
        raise SyntaxLensError(
            f"The grammar gives {size:,} words; the readout takes {_MOST_WORDS_IN_A_GRAMMAR:,}. "
            "Use fewer."
        )
    phrases = parsed.phrases

    @cache
    def labels(ancestors: tuple[str, ...]) -> list[int]:
        return [*(tag == ancestors[-1] for tag in tags), *map(ancestors.count, phrases)]

    with small_network(
        "sp", corpus, decay=decay, learning_rate=learning_rate, schedule="constant"
    ) as network:

        def examples(part: list[list[LabelledWord]]) -> Iterator[tuple[int, Array, Array]]:
            for sentence, count in Counter(map(tuple, part)).items():
                units = network.vocabulary.marked([word.word for word in sentence])
                paths = [MARKERS[:1], *(word.ancestors for word in sentence), MARKERS[1:]]
                yield (
                    count,
                    np.exp(network.log_probabilities(units), dtype=float),
                    np.array([labels(own) for own in paths], float),
                )

        products = sum(
            count * x.T @ np.hstack([x, y])
            for count, x, y in examples(drawn[sentences : 2 * sentences])
        )
        units = len(network.vocabulary.units)
        readout = np.linalg.lstsq(products[:, :units], products[:, units:], rcond=1e-14)[0]  # type: ignore[index]
        tested = [
            (np.tile(x @ readout, (count, 1)), np.tile(y, (count, 1)))
            for count, x, y in examples(drawn[2 * sentences :])
        ]
    predicted, actual = (np.vstack(parts) for parts in zip(*tested, strict=True))
    rows = []
    for column, category in enumerate([*tags, *phrases]):
        kind = "tag" if column < len(tags) else "depth"
        for value in np.unique(actual[:, column]):
            own = predicted[actual[:, column] == value, column]
            rows.append((kind, category, int(value), len(own), own.mean(), own.std()))
    return pd.DataFrame(
        rows, columns=["kind", "category", "actual", "n", "predicted", "predicted_sd"]
    )


@plain_numbers
def recursion(
    language: str,
    model: str | Trainer = "sp",
    *,
    depths: Sequence[int] = (0, 1, 2, 3),
    train_depths: Sequence[int] | None = None,
    sentences: int = 20_000,
    context: str | None = None,
    decay: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Accuracy by depth of embedding on `counting`, `mirror` or `identity` recursion.

    A word is right if the model prefers it to the wrong one in the same place. `accuracy` is the
    share of sentences with every word right, and `word_accuracy` the share of words.

    Args:
        model: `sp`, `srn`, or a function from training sentences (word lists) to a `Scorer`.
        train_depths: Train one model on these. By default each depth has a model of its own,
            trained on that depth alone or, for counting, on all depths up to it.
        context: For `sp`; `left` unless given.
    """
    require_choice("The language", language, LANGUAGES)
    require_range("--sentences", sentences, 1, 10_000_000)
    for depth in (*depths, *(train_depths or ())):
        require_range("A depth", depth, 0, 200)
    options: dict[str, Any] = {"context": context, "decay": decay, "learning_rate": learning_rate}
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(model, str):
        require_choice("The model", model, ("sp", "srn"))
        defaults = {"context": "left", "decay": 0.3, "learning_rate": 0.3} if model == "sp" else {}
        options = {**defaults, **options, "seed": seed}
    elif options:
        raise SyntaxLensError(
            f"{listing(options)} cannot be passed to your own trainer. Set them inside it."
        )
    name = model if isinstance(model, str) else getattr(model, "__name__", "custom")
    plans = (
        [(train_depths, depths)]
        if train_depths
        else [(range(d + 1) if language == "counting" else [d], [d]) for d in depths]
    )
    rows = []
    for taught, tested in plans:
        pools, chance = [trials(language, depth, seed) for depth in taught], random.Random(seed)
        corpus = [list(chance.choice(chance.choice(pools)).words) for _ in range(sentences)]
        with (
            small_network(model, corpus, **options)
            if isinstance(model, str)
            else nullcontext(model(corpus)) as scorer
        ):
            rows += [
                (name, language, depth, *_test(scorer, name, trials(language, depth, seed)))
                for depth in tested
            ]
    return pd.DataFrame(
        rows, columns=["model", "language", "depth", "measure", "n", "accuracy", "word_accuracy"]
    )


def _test(scorer: Scorer, name: str, cases: list[Trial]) -> tuple[str, int, float, float]:
    swapped = [
        (*words[:at], foil, *words[at + 1 :])
        for words, foils in cases
        for at, foil in foils.items()
    ]
    sentences = [*(case.words for case in cases), *swapped]
    scores = score_words(scorer, name, sentences, lambda index: " ".join(sentences[index]))
    wrong = iter(scores[len(cases) :])
    right = np.array(
        [
            [next(wrong).surprisal[at] - own.surprisal[at] > TIE for at in case.foils]
            for case, own in zip(cases, scores, strict=False)
        ]
    )
    return scores[0].measure, len(cases), right.all(axis=1).mean(), right.mean()
