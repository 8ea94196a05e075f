"""`inspect` and `export`: a look inside a trained model."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import unit_rows
from syntaxlens.core.errors import SyntaxLensError, listing, suggestion
from syntaxlens.core.files import PathLike, atomic_file, require_format
from syntaxlens.core.options import plain_numbers, require_range
from syntaxlens.core.progress import note, progress
from syntaxlens.models.lexicon import FileLexicon, StoredLexicon
from syntaxlens.models.loading import load_network, locate
from syntaxlens.models.network import WordNetwork
from syntaxlens.models.store import StoredModel
from syntaxlens.text.words import normalise, tidy

Levels = dict[int, StoredLexicon]


def _open(model: PathLike) -> WordNetwork | Levels:
    name = os.fspath(model)
    found = locate(name, hub=False) if name != "random" else None
    if isinstance(found, Path):
        return {1: FileLexicon(found, cache=True)}
    if not isinstance(found, StoredModel) or found.kind == "checkpoint":
        raise SyntaxLensError(
            f"{name} has no word list of its own to show. Give a folder from `train`, or a vector "
            "file."
        )
    if found.kind in ("sp", "srn"):
        return load_network(found)
    return {level: StoredLexicon(found, array) for level, array in enumerate(found.arrays, 1)}


@plain_numbers
def inspect(
    model: PathLike, text: str, *, top: int = 10, figure: PathLike | None = None
) -> pd.DataFrame:
    """What could stand at each word of `text` (a network), or each word's neighbours (a lexicon).

    Args:
        top: How many candidates or neighbours to list for each word.
        figure: For a network, an `.svg`, `.pdf` or `.png` file in which to draw the distributions.
    """
    require_range("--top", top, 1)
    if not (text := normalise(tidy(text))):
        raise SyntaxLensError("The text is empty. Give a sentence or some words.")
    opened = _open(model)
    if not isinstance(opened, WordNetwork):
        if figure is not None:
            raise SyntaxLensError(
                "Only a network's distributions can be drawn. Leave out --figure."
            )
        return _neighbours(opened, text, top)
    table = _candidates(opened, text, top)
    if figure is not None:
        from syntaxlens.report.figures import save_figure
        from syntaxlens.report.scoring_figures import distribution_map

        save_figure(distribution_map(table), figure)
    return table


def _candidates(network: WordNetwork, text: str, top: int) -> pd.DataFrame:
    tokens, vocabulary = network.stored.tokenizer(text), network.vocabulary
    if unknown := [token for token in dict.fromkeys(tokens) if token not in vocabulary.index]:
        note(f"Not in the model's vocabulary: {listing(unknown)}.")
    rows = [
        (index, token, vocabulary.units[unit], float(distribution[unit]))
        for index, (token, distribution) in enumerate(
            zip(tokens, network.distributions(text.split()), strict=True)
        )
        for unit in np.argsort(-distribution, kind="stable")[:top]
    ]
    return pd.DataFrame(rows, columns=["word_index", "word", "candidate", "probability"])


def _neighbours(levels: Levels, text: str, top: int) -> pd.DataFrame:
    rows = []
    for level, lexicon in levels.items():
        tokens, words = list(dict.fromkeys(lexicon.tokenize(text))), lexicon.stored.words
        if unknown := [token for token in tokens if not lexicon.knows(token)]:
            raise SyntaxLensError(
                f"Not in the model's vocabulary: {listing(unknown)}. Try other words."
                f"{suggestion(unknown[0], words[:50_000])}"
            )
        queries = unit_rows(lexicon.vectors(tokens))
        cosines = np.vstack(
            [unit_rows(block) @ queries.T for block in lexicon.stored.arrays[lexicon.name].blocks()]
        )
        for token, own in zip(tokens, cosines.T, strict=True):
            nearest = (
                row
                for row in np.argsort(-own, kind="stable")
                if words[row] != token and lexicon.index[words[row]] == row
            )
            rows += [
                (level, token, words[row], float(own[row]))
                for _, row in zip(range(top), nearest, strict=False)
            ]
    return pd.DataFrame(rows, columns=["level", "word", "neighbour", "cosine"])


@plain_numbers
def export(model: PathLike, out: PathLike, *, level: int | None = None) -> Path:
    """Write a lexicon in word2vec text format, gzipped if `out` ends in `.gz`.

    `level` defaults to the highest.
    """
    require_format(out, ".txt", ".vec", ".gz")
    levels = _open(model)
    if isinstance(levels, WordNetwork):
        raise SyntaxLensError(
            f"{os.fspath(model)} is a network and has no word vectors. Give a BEAGLE or HHM model."
        )
    level = max(levels) if level is None else level
    require_range("--level", level, 1, max(levels))
    lexicon = levels[level]
    words, array = lexicon.stored.words, lexicon.stored.arrays[lexicon.name]
    line, opener = (
        "%s" + " %.9g" * lexicon.dimensions + "\n",
        gzip.open if str(out).endswith(".gz") else open,
    )
    if spaced := [word for word in words if " " in word]:
        note(
            "The format has no room for spaces, so they became underscores in "
            f"{listing(spaced, 3)}."
        )
    with (
        atomic_file(out) as scratch,
        opener(scratch, "wt", encoding="utf-8", newline="\n") as file,
        progress("Exporting", len(words), "words") as advance,
    ):
        file.write(f"{len(words)} {lexicon.dimensions}\n")
        names = (word.replace(" ", "_") for word in words)
        for block in array.blocks():
            file.writelines(
                line % (word, *row.tolist()) for row, word in zip(block, names, strict=False)
            )
            advance(len(block))
    note(f"Wrote level {level} to {out}.")
    return Path(out)
