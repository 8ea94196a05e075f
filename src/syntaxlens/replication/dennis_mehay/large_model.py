"""Dennis & Mehay's large model: its negative weights, Table 2, and the same contrasts at scale."""

from pathlib import Path
from typing import Any

import pandas as pd

import syntaxlens as sl
from syntaxlens.formats.minimal_pairs import read_suites
from syntaxlens.models.store import StoredModel
from syntaxlens.replication.claims import FAILS, HOLDS, INCONCLUSIVE, by_intervals
from syntaxlens.replication.dennis_mehay import published
from syntaxlens.replication.notebook import Notebook
from syntaxlens.report.formatting import interval_column
from syntaxlens.stimuli.stimulus_reader import read_stimuli

_SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "small-run": {"learning_rate": 0.02, "decay": 0.01, "schedule": "constant"},
}
_BOTH = "Holds if both models' 95% intervals are above {0}; fails if either is below."


def run(notebook: Notebook) -> None:
    relatives = sl.get_data("sap", data=notebook.data) / "items_RelativeClause.pivot.csv"
    suites = [
        sl.get_data("syntaxgym", data=notebook.data) / f"center_embed{end}.json"
        for end in ("", "_mod")
    ]
    texts = [
        " ".join(regions.values())
        for path in suites
        for item in read_suites(path)[0].items
        for regions in item.conditions.values()
    ]
    words = [*published.PERPLEXITY, *read_stimuli(relatives).texts, *texts]
    size = (
        {"max_tokens": 300_000, "vocabulary": 2000}
        if notebook.quick
        else {"max_tokens": 27_000_000, "vocabulary": 10_000}
    )
    models = {
        name: notebook.trained(f"sp-{name}", "sp", include_words=words, **size, **recipe)
        for name, recipe in _SETTINGS.items()
    }
    _weights(notebook, models)
    _table2(notebook, models)
    _at_scale(notebook, models, relatives, suites)
    notebook.differences += [
        "The paper trained on 27M tokens of Gigaword newswire, which is not public. These models "
        f"were trained on {notebook.models['sp-default']['corpus']['tokens']:,} tokens of novels, "
        "with the test words forced into the vocabulary; some are rare or absent there.",
        "The paper gives no settings for its large model, so there are two: “default” (rate 0.3 "
        "falling to 0, decay 1) and “small-run” (the paper's settings for its toy corpora: rate "
        "0.02, decay 0.01).",
        "The paper's perplexities, near 2, are far below what its stated formula gives, so only "
        "orderings are compared. With right context these are pseudo-perplexities.",
        "The paper's prose calls subject relatives harder, but its table, like the literature, "
        "has object relatives harder. The table is what is tested.",
    ]


def _weights(notebook: Notebook, models: dict[str, Path]) -> None:
    rows = []
    for name, path in models.items():
        stored = StoredModel(path)
        negative = sum(
            int((block < 0).sum()) for array in stored.arrays.values() for block in array.blocks()
        )
        units, held_out = len(stored.words), stored.manifest["held_out"]
        shares = published.NEGATIVE_SHARE, negative / (2 * units**2)
        rows.append((name, units, *shares, held_out["perplexity"], held_out["unigram_perplexity"]))
    columns = ["published_negative", "negative", "pseudo_perplexity", "unigram_perplexity"]
    table = pd.DataFrame(rows, columns=["model", "units", *columns])
    near = (table["negative"] - published.NEGATIVE_SHARE).abs() <= 0.1
    notebook.claim(
        "About 80% of the weights are negative",
        "About 80%",
        "; ".join(f"{row.model} {row.negative:.0%}" for row in table.itertuples()),
        _agreed(near.tolist()),
        "Holds if both models are within 10 points of it; fails if neither is.",
    )
    text = "The share of negative weights, and held-out perplexity."
    notebook.add("weights", "The large models", text, table)


def _agreed(held: list[bool]) -> str:
    return HOLDS if all(held) else INCONCLUSIVE if any(held) else FAILS


def _table2(notebook: Notebook, models: dict[str, Path]) -> None:
    scores = sl.score(list(published.PERPLEXITY), models, by="sentence")
    table = pd.DataFrame(
        {"sentence": published.PERPLEXITY.keys(), "published": published.PERPLEXITY.values()}
    )
    table = table.assign(
        **{name: scores.loc[scores["model"] == name, "perplexity"].to_numpy() for name in models}
    )
    for claim, (easy, hard) in published.ORDERINGS.items():
        notebook.claim(
            f"Table 2: {claim[0].lower()}{claim[1:]}",
            f"{table['published'][hard]:.2f} against {table['published'][easy]:.2f}",
            "; ".join(
                f"{name} {table[name][hard]:,.0f} against {table[name][easy]:,.0f}"
                for name in models
            ),
            _agreed([table[name][hard] > table[name][easy] for name in models]),
            "Holds if both models order the pair so; fails if neither does.",
        )
    text = "One pair of sentences for each contrast, so there are no intervals."
    notebook.add("table2", "Table 2: perplexity of the eleven sentences", text, table)


def _embedded_and_branching(path: Path) -> pd.DataFrame:
    """Each item as it stands, and with the same words rearranged to branch to the right."""
    rows = []
    for item in read_suites(path)[0].items:
        article, first, that, second_article, second, inner, outer = item.conditions[
            "plaus"
        ].values()
        branching = [article, second, inner, second_article, first, that, outer]
        rows.append(
            {
                "right-branching": " ".join(branching),
                "centre-embedded": " ".join(item.conditions["plaus"].values()),
            }
        )
    return pd.DataFrame(rows)


def _at_scale(
    notebook: Notebook, models: dict[str, Path], relatives: Path, suites: list[Path]
) -> None:
    pairs = _embedded_and_branching(suites[0])
    tests = {
        "Object relatives are harder than subject relatives (SAP items)": sl.condition_effects(
            relatives, models, conditions="RC_Subj,RC_Obj"
        ),
        (
            "Centre embedding is harder than right branching with the same words (SyntaxGym items)"
        ): sl.condition_effects(pairs, models, wide=list(pairs)),
    }
    for claim, result in tests.items():
        measured, held = by_intervals(result.table, result.table["model"], "effect", unit=" bits")
        measured += f"; {result.table['n'].min()} items"
        notebook.claim(claim, "Implied by Table 2", measured, held, _BOTH.format(0))
    effects = pd.concat([result.table for result in tests.values()], ignore_index=True)
    shown = effects[["model", "contrast", "n"]].assign(bits=interval_column(effects, "effect"))
    text = "By-item differences in the whole sentence's surprisal, with 95% t intervals."
    notebook.add("contrasts", "The same contrasts on more items", text, effects, shown=shown)

    accuracy = sl.suite(suites, models)
    plain = accuracy[accuracy["suite"] == accuracy["suite"].iloc[0]]
    notebook.claim(
        "On real words, verbs are matched to their subjects across one embedding (SyntaxGym)",
        "Implied by the centre-embedding result",
        *by_intervals(plain, plain["model"], "accuracy", 0.5),
        _BOTH.format(0.5),
    )
    shown = accuracy[["model", "suite", "n"]].assign(accuracy=interval_column(accuracy, "accuracy"))
    text = "The plausible order of the two verbs should be the less surprising."
    notebook.add("syntaxgym", "SyntaxGym's centre-embedding suites", text, accuracy, shown=shown)
