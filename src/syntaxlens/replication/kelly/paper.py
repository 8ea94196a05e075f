"""Kelly, Xu, Calvillo & Reitter: Tables 1-3 and Figure 1."""

from pathlib import Path

import numpy as np
import pandas as pd

import syntaxlens as sl
from syntaxlens.core import SyntaxLensError
from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.replication.figures import curves
from syntaxlens.replication.kelly import other_languages, published
from syntaxlens.replication.kelly.verdicts import Comparisons, claims
from syntaxlens.replication.notebook import Notebook
from syntaxlens.stimuli.options import Columns
from syntaxlens.stimuli.stimulus_reader import read_stimuli

AUTHORS = "Kelly, Xu, Calvillo & Reitter"
TITLE = "Which Sentence Embeddings and Which Layers Encode Syntactic Structure?"
DATA = ("completions", "ewt", "glove", "novels", "pud")
TABLES = (
    "table1",
    "table2",
    "table3",
    "figure1",
    "datives",
    "voice",
    "languages",
    "languages-best",
)
_CODES = {"P": "PO", "D": "DO", "O": "other"}


def run(notebook: Notebook) -> None:
    quick = notebook.quick
    glove = _glove(sl.get_data("glove", data=notebook.data))
    small = {"max_tokens": 300_000, "dimensions": 256} if quick else {}
    models = {
        "Random": "random",
        "GloVe": glove,
        "HHM": notebook.trained("hhm", "hhm", **small),
        "BERT": "google-bert/bert-base-uncased",
    }
    # The paper kept only sentences whose words all its lexicons knew.
    options = {
        "unknown": "random" if quick else "drop",
        "resamples": 19 if quick else 999,
        "dimensions": 256 if quick else 1024,
    }

    file = sl.get_data("completions", data=notebook.data) / "coded_results_exp1.csv"
    read = read_stimuli(file, Columns(["prime", "completion"], "code", "prime", list(_CODES)))
    completions = pd.DataFrame(
        {
            "sentence": read.texts,
            "condition": [_CODES[code] for code in read.labels],
            "item": read.groups,
        }
    )
    english = sl.contrast("voice", sl.get_data("ewt", data=notebook.data))
    if quick:
        completions, english = (
            table.groupby("condition").sample(50, random_state=0)
            for table in (completions, english)
        )
    found = Comparisons(
        sl.compare(completions, models, conditions=list(_CODES.values()), **options),
        sl.compare(english, models, balance=True, **options),
    )
    notebook.models |= {
        name: found.datives.run["models"][name] for name in ("Random", "GloVe", "BERT")
    }
    notebook.claims += claims(found)
    _tables(notebook, found)
    notebook.differences += _differences(notebook, found, len(completions), len(english))
    other_languages.run(notebook, english)


def _glove(folder: Path) -> Path:
    for pattern in ("glove.6B.300d*", "glove*.txt*"):
        if matches := sorted(folder.glob(pattern)):
            return matches[0]
    raise SyntaxLensError(f"{folder} holds no GloVe file. Put glove.6B.300d.txt there.")


def _tables(notebook: Notebook, found: Comparisons) -> None:
    for index, (condition, lexicons) in enumerate(published.DPRIME.items(), 1):
        rows = [
            (lexicon, method, value, found.value((lexicon, method), condition, "dprime_kelly"))
            for lexicon, values in lexicons.items()
            for method, value in zip(COMPOSITIONS, values, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["lexicon", "composition", "published", "measured"])
        text = (
            "The paper's d′ (its equation 5), measured here, with the published value in brackets."
        )
        shown = _beside(table, ["lexicon"], "composition")
        notebook.add(
            f"table{index}",
            f"Table {index}: separability of {condition} sentences",
            text,
            table,
            shown=shown,
        )

    measures = {
        "PO": "accuracy_kelly",
        "DO": "accuracy_kelly",
        "active": "hit_rate",
        "passive": "hit_rate",
    }
    accuracies = [
        (*key, condition, value, found.value(key, condition, measure))
        for key, values in published.ACCURACY.items()
        for (condition, measure), value in zip(measures.items(), values, strict=True)
    ]
    table = pd.DataFrame(
        accuracies, columns=["model", "variant", "condition", "published", "measured"]
    )
    text = (
        "The paper's measures: for PO and DO, the mean over the three conditions of the share "
        "correct; for voice, each condition's share. Published values are in brackets."
    )
    shown = _beside(table, ["model", "variant"], "condition")
    notebook.add("table3", "Table 3: classifier accuracy", text, table, shown=shown)

    layers = [
        (
            condition,
            layer,
            published.LAYER_DPRIME.get((condition, layer), np.nan),
            found.value(("BERT", f"layer{layer}"), condition, "dprime_kelly"),
        )
        for condition in ("PO", "DO")
        for layer in range(1, 13)
    ]
    table = pd.DataFrame(layers, columns=["condition", "layer", "published", "measured"])
    labels = {"layer": "BERT layer", "measured": "d′ (the paper's equation 5)"}
    drawn = table.assign(source="Measured")
    figure = curves(drawn, "condition", "source", **labels, published="Published")
    text = "Only three published values are stated in the paper's text."
    notebook.add("figure1", "Figure 1: separability by BERT layer", text, table, figure=figure)
    notebook.tables |= {"datives": found.datives.table, "voice": found.voice.table}


def _beside(table: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    cells = [f"{row.measured:z.2f} ({row.published:.2f})" for row in table.itertuples()]
    wide = table.assign(cell=cells).pivot_table("cell", rows, columns, "first", sort=False)
    return wide.reset_index()


def _differences(
    notebook: Notebook, found: Comparisons, completions: int, english: int
) -> list[str]:
    datives, voice = found.datives.sentences, found.voice.sentences["condition"].value_counts()
    return [
        f"Datives: the paper's 6,864 completions are not public. These are {len(datives):,} of "
        f"{completions:,} completions from another priming study, with folds by prompt.",
        f"Voice: the paper used tense-annotated Europarl. These are {voice['active']:,} active "
        f"and {voice['passive']:,} passive sentences, of {english:,} labelled by rule in UD "
        "English-EWT. Training folds are balanced, and the remaining actives are tested.",
        "Words that a lexicon lacks got random vectors."
        if notebook.quick
        else (
            "As in the paper, sentences with a word that GloVe or HHM lacks were dropped for all "
            "models."
        ),
        f"HHM was trained on {notebook.models['hhm']['corpus']['tokens']:,} tokens of novels; the "
        "paper's 145M-word corpus is not public. “HHM” is level 2. “BEAGLE” is level 1, the "
        "order vectors, which is most likely what the paper means; `train beagle` adds the 2007 "
        "model's context vectors.",
        f"GloVe has {notebook.models['GloVe']['dimensions']} dimensions here, and 300 in the "
        "paper. Fewer dimensions handicap its probes.",
        "The paper does not give its classifier's settings or, in Table 3, its BERT layer. This "
        "uses L2 logistic regression with C = 0.01, and layer 7.",
        "Random vectors and permutations come from one seed, which the intervals do not allow for.",
        "Verdicts rest on paired 95% intervals over groups, for balanced accuracy and for d′ "
        "without same-prompt pairs. The paper gives no intervals.",
    ]
