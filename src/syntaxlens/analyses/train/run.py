"""Trains a model, lists its candidates or neighbours, and writes out its vectors."""

import gzip
import os
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.train.spec import Export, Inspect, Train
from syntaxlens.core import SyntaxLensError, as_path, listing, note, require_range, suggestion
from syntaxlens.core.arrays import unit_rows
from syntaxlens.core.options import flag, plain_number
from syntaxlens.core.ownership import claim_file
from syntaxlens.core.progress import progress
from syntaxlens.data.formats.decoding import read_text
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.stimuli import sentences_anywhere_in
from syntaxlens.language.normalising import normalise, tidy
from syntaxlens.models.lexicons.encoder import StoredLexicon
from syntaxlens.models.networks.word_network import WordNetwork
from syntaxlens.registry import KINDS, load_scorer, locate
from syntaxlens.studies.training import TrainedModel
from syntaxlens.study import Result
from syntaxlens.study.charts import Chart, HeatMap
from syntaxlens.study.saving import saving
from syntaxlens.training.corpus import encode_corpus, tokenizer_of
from syntaxlens.training.options import CorpusOptions, Job, Recipe
from syntaxlens.training.runs import run_training

_MOST_WORDS_DRAWN = 60
_MOST_CANDIDATES_DRAWN = 30
_LEAST_PROBABILITY_DRAWN = 0.005


def run_train(request: Train) -> TrainedModel:
    kind = request.kind
    trainers = {name: entry.trainer for name, entry in KINDS.items() if entry.trainer}
    given = {name: value for name, value in vars(request.part(Recipe)).items() if value is not None}
    for name in sorted(given.keys() - trainers[kind].options):
        others = " and ".join(other for other in trainers if name in trainers[other].options)
        reason = ", whose training is sequential" if name == "scheduler" else ""
        raise SyntaxLensError(
            f"{flag(name)} is an option of {others}, not of {kind}{reason}. Leave it out."
        )
    scheduler = given.pop("scheduler", None)
    settings = trainers[kind].settings(**given | _word_lists(request), seed=request.seed)
    tokenizer = asdict(tokenizer_of(request))
    facts: dict[str, Any] = {"kind": kind, "settings": asdict(settings), "tokenizer": tokenizer}
    if request.longest_sentence != CorpusOptions.longest_sentence:
        facts["longest_sentence"] = request.longest_sentence
    read = partial(encode_corpus, request.corpus, options=request)
    job = request.part(Job)
    stored = run_training(
        request.out, job, read, facts, lambda run: trainers[kind].train(run, settings), scheduler
    )
    note(f"Saved the model in {request.out}.")
    return TrainedModel(as_path(request.out), stored.manifest)


def _word_lists(request: Train) -> dict[str, Any]:
    """The options that name words, as sorted tokens. Stop words may be a count instead."""
    texts: dict[str, Any] = {}
    if request.include_words is not None:
        file = TableOptions(encoding=request.encoding, replace=request.replace)
        texts["include_words"] = sentences_anywhere_in(request.include_words, file)
    stop = request.stop_words
    if isinstance(stop, str) and stop.isdecimal():
        stop = int(stop)
    if isinstance(stop, int | Real):  # only BEAGLE has stop words, and it has no other list
        require_range("--stop-words", stop, 0)
        return {"stop_words": plain_number("stop_words", stop, int)}
    if stop is not None:
        is_file = isinstance(stop, str | os.PathLike)
        texts["stop_words"] = [read_text(Path(stop), request.encoding)] if is_file else stop  # type: ignore[arg-type]
    tokenizer = tokenizer_of(request)
    return {
        name: tuple(sorted({token for text in lines for token in tokenizer(text)}))
        for name, lines in texts.items()
    }


def run_inspect(request: Inspect) -> Result:
    if not (text := normalise(tidy(request.text))):
        raise SyntaxLensError("The text is empty. Give a sentence or some words.")
    kind, source = locate(request.model)
    if kind.levels:
        if request.figure is not None:
            raise SyntaxLensError("Neighbours of word vectors are not drawn. Leave out --figure.")
        rows = [
            (level, *row)
            for level, lexicon in kind.levels(source).items()
            for row in _neighbours(lexicon, text, request.top)
        ]
        return Result(table=pd.DataFrame(rows, columns=["level", "word", "neighbour", "cosine"]))
    if not kind.scorer:
        raise SyntaxLensError(
            f"{os.fspath(request.model)} has no word list of its own to show. Give a language "
            "model, a folder from `train`, or a vector file."
        )
    rows = _candidates(load_scorer(request.model), Sentence.of(text), request.top)
    table = pd.DataFrame(rows, columns=["word_index", "word", "candidate", "probability"])
    return Result(table=table, charts=lambda: [("distributions", distribution_chart(table))])


def _candidates(scorer: Any, text: Sentence, top: int) -> list[tuple[Any, ...]]:
    """The likeliest words at each place, after its number and the word that stands there."""
    if isinstance(scorer, WordNetwork):
        words = scorer.stored.tokenizer(text.text)
        if unknown := [
            word for word in dict.fromkeys(words) if word not in scorer.vocabulary.index
        ]:
            note(f"Not in the model's vocabulary: {listing(unknown)}.")
        found = [
            (at, scorer.vocabulary.units[unit], float(distribution[unit]))
            for at, distribution in enumerate(scorer.distributions(text))
            for unit in np.argsort(-distribution, kind="stable")[:top]
        ]
    else:
        from syntaxlens.models.transformer import predictions, runtime  # torch is slow to import

        words = text.words
        model = runtime.Transformer(scorer.pretrained)
        found = predictions.likeliest_tokens(model, text, top, masked=scorer.measure == "pseudo")
    return [(at, words[at], candidate, probability) for at, candidate, probability in found]


def _neighbours(lexicon: StoredLexicon, text: str, top: int) -> list[tuple[str, str, float]]:
    """Each word of the text with its nearest words, and their cosines."""
    tokens = list(dict.fromkeys(lexicon.tokenize(text)))
    words = lexicon.stored.words
    if unknown := [token for token in tokens if not lexicon.knows(token)]:
        raise SyntaxLensError(
            f"Not in the model's vocabulary: {listing(unknown)}. Try other words."
            f"{suggestion(unknown[0], words[:50_000])}"
        )
    queries = unit_rows(lexicon.vectors(tokens))
    blocks = lexicon.stored.arrays[lexicon.name].blocks()
    all_cosines = np.vstack([unit_rows(block) @ queries.T for block in blocks])
    found = []
    for token, cosines in zip(tokens, all_cosines.T, strict=True):
        ranked = np.argsort(-cosines, kind="stable")
        # A file may list a word twice. Only the row that is used counts.
        rows = (row for row in ranked if words[row] != token and lexicon.index[words[row]] == row)
        found += [(token, words[row], float(cosines[row])) for row in islice(rows, top)]
    return found


def distribution_chart(candidates: pd.DataFrame) -> Chart:
    """`inspect`'s likeliest candidates, in the order of the words at which each is likeliest."""
    shown = candidates[candidates["word_index"] < _MOST_WORDS_DRAWN]
    peaks = shown.sort_values("probability", ascending=False).drop_duplicates("candidate")
    order = peaks.head(_MOST_CANDIDATES_DRAWN).sort_values("word_index", kind="stable")["candidate"]
    grid = shown.pivot_table("probability", ["word_index", "word"], "candidate", "sum")[order]
    grid.index = [f"{at + 1}. {word}" for at, word in grid.index]  # a word may occur twice
    cells = grid.where(grid >= _LEAST_PROBABILITY_DRAWN).melt(ignore_index=False)
    heat_map = HeatMap(
        cells.reset_index(names="word"),
        "candidate",
        "word",
        value="value",
        limits=(0, 1),
        scale_label="Probability",
        x_label="What could stand there (the likeliest)",
        y_label="Word" if len(shown) == len(candidates) else f"Word (first {_MOST_WORDS_DRAWN})",
    )
    return Chart([heat_map])


def run_export(request: Export) -> Path:
    claim_file(request.out, ".txt", ".vec", ".gz")
    kind, source = locate(request.model, hub=False)
    if not kind.levels:
        raise SyntaxLensError(
            f"{os.fspath(request.model)} has no word vectors to write. Give a BEAGLE or HHM model."
        )
    levels = kind.levels(source)
    level = max(levels) if request.level is None else request.level
    require_range("--level", level, 1, max(levels))
    lexicon = levels[level]
    words = lexicon.stored.words
    if spaced := [word for word in words if " " in word]:
        note(f"The format allows no spaces, so they became underscores in {listing(spaced, 3)}.")
    names = (word.replace(" ", "_") for word in words)
    line = "%s" + " %.9g" * lexicon.dimensions + "\n"
    with (
        saving(request.out, f"level {level}") as raw,
        gzip.open(raw, "wb")
        if os.fspath(request.out).endswith(".gz")
        else nullcontext(raw) as file,
        progress("Exporting", len(words), "words") as advance,
    ):
        file.write(f"{len(words)} {lexicon.dimensions}\n".encode())
        for block in lexicon.stored.arrays[lexicon.name].blocks():
            file.writelines((line % (next(names), *row.tolist())).encode() for row in block)
            advance(len(block))
    return as_path(request.out)
