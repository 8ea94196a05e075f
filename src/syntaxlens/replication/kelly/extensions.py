"""What Kelly et al. leave for future work: other languages, sub-word vectors, and priming."""

from typing import Any

import numpy as np
import pandas as pd

import syntaxlens as sl
from syntaxlens.analyses.compare.sites import MEAN, with_sites
from syntaxlens.analyses.prime.run import layer_chart, layer_effects, summed_effect
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.primes import read_conditions
from syntaxlens.models.calling import describe
from syntaxlens.models.options import ModelSettings
from syntaxlens.registry import load_transformer
from syntaxlens.replication.claims import EXTENSION, MARGINS, Lead, judged
from syntaxlens.replication.notebook import Notebook

_LANGUAGES = {"de": "German", "fi": "Finnish", "tr": "Turkish"}
_TRANSFORMERS = {
    "mBERT": "google-bert/bert-base-multilingual-cased",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
_GPT2, _NATS = "openai-community/gpt2", 0.02
_PRIMES = {
    "datives": "CORE_dative_15000sampled_10-1.csv",
    "transitives": "CORE_transitive_15000sampled_10-1.csv",
}


def other_languages(notebook: Notebook, english: pd.DataFrame) -> None:
    count = 1 if notebook.quick else None
    names, models = list(_TRANSFORMERS)[:count], dict[str, str]()
    for name in names:
        models |= {name: _TRANSFORMERS[name], f"{name} inputs": f"embeddings:{_TRANSFORMERS[name]}"}
    rankings, bests, gaps = [], [], []
    for code, language in list(_LANGUAGES.items())[:count]:
        stimuli = sl.contrast("voice", notebook.data_set("pud") / f"{code}_pud-ud-test.conllu")
        if notebook.quick:
            stimuli = stimuli.groupby("condition").sample(25, random_state=0)
        options: dict[str, Any] = {"resamples": 1, "seed": notebook.seed}  # only intervals are used
        within = sl.compare(stimuli, models, **options)
        transfer = sl.compare(english, models, test=stimuli, verbatim=True, **options)
        for setting, result in {"within the language": within, "from English": transfer}.items():
            place = {"language": language, "setting": setting}
            rankings.append(with_sites(result.ranking, result.sites).assign(**place))
            bests.append(result.best[result.best["condition"] == MEAN].assign(**place))
            notebook.models |= result.run["models"]
        for name in names:
            pieces, words = ((f"{name} inputs", f"{unit}:relative") for unit in ("pieces", "words"))
            gap = within.difference(pieces, words).head(1)
            gaps.append(gap.assign(language=language, model=name))
    table, best = pd.concat(rankings, ignore_index=True), pd.concat(bests, ignore_index=True)
    columns = ["model", "best", "accuracy", "accuracy_low", "accuracy_high", "language", "setting"]
    notebook.tables["languages-best"] = best.loc[best["model"].isin(models), columns]
    internal = ["factor", "site", "role", "layer", "composition"]
    notebook.tables["languages"] = table.drop(columns=internal)
    notebook.findings["compositions"] = table[table["layer"].isna()]
    for setting, rows in best[best["model"].isin(names)].groupby("setting", sort=False):
        _judge_languages(notebook, str(setting), rows, 0.5)
    _judge_languages(notebook, "pieces", pd.concat(gaps), 0)
    layers = table[table["layer"].notna()].sort_values("layer", kind="stable")
    drawn = layers.assign(panel=layers["language"], line=layers["model"] + ", " + layers["setting"])
    notebook.draw("languages-best", drawn, layer="Layer", accuracy="Balanced accuracy for voice")


def _judge_languages(notebook: Notebook, claim: str, table: pd.DataFrame, none: float) -> None:
    """In each language, every model's `accuracy` should be above `none`."""
    margin = MARGINS["accuracy"]
    for language, rows in table.groupby("language", sort=False):
        leads = {row["model"]: Lead.of_row(row, "accuracy") for _, row in rows.iterrows()}
        outcome = judged([lead.over(none) for lead in leads.values()], margin)[0]
        facts = {"name": claim, "leads": leads, "margin": margin, "source": EXTENSION}
        notebook.judge("languages", str(language), outcome, **facts)


def priming(notebook: Notebook) -> None:
    """The causal test of the paper's motive: do the middle layers carry structural priming?"""
    notebook.findings["every"] = every = 5000 if notebook.quick else 150
    files = [notebook.data_set("prime-lm") / name for name in _PRIMES.values()]
    settings, tables = ModelSettings(precision="exact"), []
    scorer = load_transformer(_GPT2, "prime through", settings)
    notebook.models["GPT-2"] = describe(scorer)
    sets, _ = read_conditions(files, TableOptions(), every, None)
    for name, pairs in zip(_PRIMES, sets.values(), strict=True):
        table, falls = layer_effects("GPT-2", scorer, pairs, settings)
        tables.append(table.assign(condition=name))
        thirds = np.array_split(falls[:, :-1], 3, axis=1)  # the last column is for all blocks
        early, middle, late = (third.mean(axis=1) for third in thirds)
        gaps = [summed_effect(middle - outer, pairs) for outer in (early, late)]
        leads = [Lead.of_seeds([gap], gap.interval()) for gap in gaps]
        facts = {"leads": leads, "margin": _NATS, "source": EXTENSION}
        notebook.judge("priming", f"Prime-LM's {name}", judged(leads, _NATS)[0], **facts)
    notebook.tables["priming"] = pd.concat(tables, ignore_index=True)
    notebook.charts["priming"] = layer_chart(notebook.tables["priming"], "nats")
