"""Table 2 of Dennis & Mehay, under both readings of their formula for perplexity."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

import syntaxlens as sl
from syntaxlens.core import quietly
from syntaxlens.core.arrays import Array
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.replication.claims import (
    EXTENSION,
    INCONCLUSIVE,
    PAPER,
    Claim,
    Evidence,
    Lead,
    judged,
    margin_rule,
    verdict,
)
from syntaxlens.replication.dennis_mehay import published
from syntaxlens.replication.dennis_mehay.frames import FRAMES, lexicalised
from syntaxlens.replication.notebook import Notebook
from syntaxlens.replication.seeds import Networks, with_seed_variance
from syntaxlens.report.formatting import interval_column, number
from syntaxlens.statistics.design import codes
from syntaxlens.statistics.intervals import grouped_mean
from syntaxlens.training.corpus import encode_corpus
from syntaxlens.training.options import CorpusOptions

WEIGHTED, PER_TOKEN = "weighted", "per-token"
_MARGIN = 1
"""In per cent. The table's own smallest difference is 4.5%."""


def word_shares(corpus: Sequence[Path], max_tokens: int) -> pd.Series:
    """Each word's share of the training text, the commonest first."""
    with tempfile.TemporaryDirectory() as folder, quietly():
        read = encode_corpus(corpus, Path(folder) / "tokens", CorpusOptions(max_tokens=max_tokens))
    return pd.Series(read.counts / read.tokens, read.types).sort_values(
        ascending=False, kind="stable"
    )


def cross_entropies(sentences: Sequence[str], model: Path, shares: pd.Series) -> dict[str, Array]:
    """In bits: −Σ p̂(w) log₂ q(w) with p̂ the word's share of the corpus, or with p̂ = 1/n."""
    with quietly():
        words = sl.score([" ".join(Tokenizer()(text)) for text in sentences], model)
    weighted = words["surprisal"] * words["word"].map(shares).fillna(0)
    return {
        WEIGHTED: weighted.groupby(words["sentence_index"]).sum(skipna=False).to_numpy(),
        PER_TOKEN: words.groupby("sentence_index")["surprisal"].mean(skipna=False).to_numpy(),
    }


def _by_seed(
    sentences: Sequence[str], paths: Mapping[int, Path], shares: pd.Series
) -> dict[str, Array]:
    """For each reading, (seeds, sentences)."""
    each = [cross_entropies(sentences, path, shares) for path in paths.values()]
    return {reading: np.stack([bits[reading] for bits in each]) for reading in each[0]}


def run(notebook: Notebook, models: Networks, shares: pd.Series, vocabulary: int) -> None:
    table = pd.DataFrame(published.PERPLEXITY.items(), columns=["sentence", "published"])
    printed = {
        _column(name, reading): bits
        for name, paths in models.items()
        for reading, bits in _by_seed(list(published.PERPLEXITY), paths, shares).items()
    }
    for column, bits in printed.items():
        table[column] = 2 ** bits.mean(axis=0)
    table["tokens"] = [len(Tokenizer()(sentence)) for sentence in table["sentence"]]
    text = (
        "The paper's perplexity is 2 to the power of a cross-entropy “relative to the empirical "
        "distribution”. The weighted reading multiplies each word's surprisal by its share of the "
        "corpus, and adds up. It is dominated by “the”, the comma and sentence length. The "
        "per-token reading, in the columns without a suffix, is the usual perplexity. Over seeds, "
        "the mean is geometric."
    )
    notebook.add("table2", "Table 2: perplexity of the eleven sentences", text, table)
    _correlations(notebook, table, list(models))

    common = set(shares.index[:vocabulary])
    frames = pd.DataFrame(_frame_effects(notebook, models, shares, common))
    for reading, ordering in product((WEIGHTED, PER_TOKEN), published.ORDERINGS):
        rows = frames[(frames["reading"] == reading) & (frames["contrast"] == ordering)]
        notebook.claims.append(_ordering_claim(ordering, reading, rows, table, printed))
    shown = frames.assign(cell=interval_column(frames, "effect", 1)).pivot_table(
        "cell", ["reading", "contrast"], "model", "first", sort=False
    )
    text = (
        "How much higher the harder sentence's perplexity is, in per cent, over "
        f"{frames['n'].min()} fillings of each frame with common words. The intervals allow for "
        "the reuse of the first noun and of the verb that moves, and for the small-run model's "
        "seeds."
    )
    notebook.add("frames", "Table 2 with other words", text, frames, shown=shown.reset_index())


def _column(model: str, reading: str) -> str:
    return f"{model}_{WEIGHTED}" if reading == WEIGHTED else model


def _correlations(notebook: Notebook, table: pd.DataFrame, models: list[str]) -> None:
    logs = np.log(table.drop(columns="sentence"))

    def beyond_length(name: str) -> Array:
        return logs[name] - np.polyval(np.polyfit(logs["tokens"], logs[name], 1), logs["tokens"])

    rows = []
    for model, reading in [*product(models, (WEIGHTED, PER_TOKEN)), ("length alone", "")]:
        name = _column(model, reading) if reading else "tokens"
        found = pearsonr(logs["published"], logs[name])
        partial = (
            pearsonr(beyond_length("published"), beyond_length(name))[0] if reading else np.nan
        )
        rows.append((model, reading, found.statistic, *found.confidence_interval(), partial))
    columns = ["model", "reading", "r", "r_low", "r_high", "r_beyond_length"]
    found = pd.DataFrame(rows, columns=columns)
    evidence = []
    for _, row in found[found["reading"] == WEIGHTED].iterrows():
        values, lead = table[_column(row["model"], WEIGHTED)], Lead.of_row(row, "r")
        said = (
            f"The weighted perplexities run from {values.min():.1f} to {values.max():.1f}, and "
            f"correlate with the published ones at {lead.shown()}. Length alone gives "
            f"{number(found['r'].iloc[-1])}."
        )
        evidence.append(Evidence(f"the {row['model']} model", judged([lead], 0)[0], said))
    rule = (
        "Holds if the 95% interval of the correlation, in logs, is above 0; fails if it is below."
    )
    claim = "Table 2's perplexities follow from its formula, read with corpus frequencies"
    notebook.claims.append(Claim(claim, "1.49 to 4.00", evidence, rule))
    shown = found[["model", "reading"]].assign(
        r=interval_column(found, "r"), **{"r with length held fixed": found["r_beyond_length"]}
    )
    text = (
        "Pearson's r over the eleven sentences, in logs. They come in five sets of near copies, so "
        "the intervals are too narrow."
    )
    notebook.add("correlations", "Agreement with Table 2", text, found, shown=shown)


def _frame_effects(
    notebook: Notebook, models: Networks, shares: pd.Series, common: set[str]
) -> Iterator[dict[str, object]]:
    for ordering, frame in zip(published.ORDERINGS, FRAMES, strict=True):
        items = list(lexicalised(frame, common, 20 if notebook.quick else 400, notebook.seed))
        nouns, verbs = codes(item.noun for item in items), codes(item.verb for item in items)
        sentences = [text for item in items for text in (item.easier, item.harder)]
        for name, paths in models.items():
            for reading, bits in _by_seed(sentences, paths, shares).items():
                gaps = bits[:, 1::2] - bits[:, ::2]
                bounds = np.ravel(grouped_mean(gaps.mean(axis=0), nouns, verbs).interval())
                in_bits = with_seed_variance(gaps.mean(axis=1), *bounds)
                effect, low, high = 100 * (2 ** np.array(in_bits) - 1)
                yield {
                    **{"reading": reading, "contrast": ordering, "model": name, "n": len(items)},
                    **{"effect": effect, "effect_low": low, "effect_high": high},
                }


def _ordering_claim(
    ordering: str, reading: str, rows: pd.DataFrame, table: pd.DataFrame, bits: Mapping[str, Array]
) -> Claim:
    pairs = published.ORDERINGS[ordering]

    def printed(column: str) -> str:
        values = [f"{value:,.2f}" if value < 100 else f"{value:,.0f}" for value in table[column]]
        return ", and ".join(f"{values[hard]} against {values[easy]}" for easy, hard in pairs)

    evidence = []
    for _, row in rows.iterrows():
        lead, column = Lead.of_row(row, "effect"), _column(row["model"], reading)
        way, size = ("lower", lead.reversed()) if lead.value < 0 else ("higher", lead)
        said = f"Over {row['n']} fillings, its perplexity is {way} by {size.shown(1)} per cent."
        held = [all(seed[hard] > seed[easy] for easy, hard in pairs) for seed in bits[column]]
        agree = len(set(held)) == 1
        evidence += [
            Evidence(f"the {row['model']} model", judged([lead], _MARGIN)[0], said),
            Evidence(
                f"the {row['model']} model, on the printed sentences",
                verdict(held[0]) if agree else INCONCLUSIVE,
                f"The perplexities are {printed(column)}."
                + (
                    ""
                    if agree
                    else f" The order is the paper's for {sum(held)} of {len(held)} seeds."
                ),
                counts=False,
            ),
        ]
    rule = margin_rule("the difference over many fillings of the frame", f"{_MARGIN}%")
    rule += " The printed sentences have no interval, so they are reported and do not count."
    is_theirs = reading == WEIGHTED
    return Claim(
        f"{'Table 2' if is_theirs else 'By per-token perplexity'}: "
        f"{ordering[0].lower()}{ordering[1:]}",
        printed("published") if is_theirs else "Not tested",
        evidence,
        rule,
        PAPER if is_theirs else EXTENSION,
    )
