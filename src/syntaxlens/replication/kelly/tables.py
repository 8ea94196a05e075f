"""Tables 1-3 and Figure 1 of Kelly et al., beside what each data set gives."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from syntaxlens.models.sites import COMPOSITIONS
from syntaxlens.replication.figures import curves
from syntaxlens.replication.kelly import published, sentence_sets
from syntaxlens.replication.kelly.pooling import Key, Pooled
from syntaxlens.replication.notebook import Notebook

_COLUMNS = {
    "measured": (sentence_sets.COMPLETIONS, sentence_sets.TREEBANK_VOICE),
    "measured_typed": (sentence_sets.TYPED_DATIVES, sentence_sets.TYPED_VOICE),
    "measured_treebank": (sentence_sets.TREEBANK_DATIVES, sentence_sets.TREEBANK_VOICE),
}
"""The data set behind each column, for datives and for voice."""
_SOURCES = {
    "published": "published",
    "measured": "completions",
    "measured_typed": "typed",
    "measured_treebank": "treebank",
}


def add_tables(notebook: Notebook, found: Mapping[str, Pooled]) -> None:
    def measured(key: Key, condition: str, column: str) -> dict[str, float]:
        is_voice = condition in ("active", "passive")
        return {
            name: found[data[is_voice]].value(key, condition, column)
            for name, data in _COLUMNS.items()
        }

    for index, (condition, lexicons) in enumerate(published.DPRIME.items(), 1):
        table = pd.DataFrame(
            {"lexicon": lexicon, "composition": method, "published": value}
            | measured((lexicon, method), condition, "dprime_kelly")
            for lexicon, values in lexicons.items()
            for method, value in zip(COMPOSITIONS, values, strict=True)
        )
        title = f"Table {index}: separability of {condition} sentences"
        text = "The paper's d′ (its equation 5). Measured values are means over the seeds."
        shown = _by_source(table, ["lexicon"], "composition")
        notebook.add(f"table{index}", title, text, table, shown=shown)

    measures = dict.fromkeys(("PO", "DO"), "accuracy_kelly")
    measures |= dict.fromkeys(("active", "passive"), "hit_rate")
    table = pd.DataFrame(
        {"model": key[0], "variant": key[1], "condition": condition, "published": value}
        | measured(key, condition, measure)
        for key, values in published.ACCURACY.items()
        for (condition, measure), value in zip(measures.items(), values, strict=True)
    )
    text = (
        "The paper's measures: for PO and DO, the mean over the conditions of the share correct; "
        "for voice, each condition's share."
    )
    datives_only = table.assign(
        measured=table["measured"].where(table["condition"].isin(["PO", "DO"]))
    )
    shown = _by_source(datives_only, ["model", "variant"], "condition")
    notebook.add("table3", "Table 3: classifier accuracy", text, table, shown=shown)

    table = pd.DataFrame(
        {"condition": condition, "layer": layer}
        | {"published": published.LAYER_DPRIME.get((condition, layer), np.nan)}
        | measured(("BERT", f"layer{layer}"), condition, "dprime_kelly")
        for condition in ("PO", "DO")
        for layer in range(1, 13)
    )
    drawn = table.melt(["condition", "layer", "published"], var_name="data", value_name="dprime")
    drawn["data"] = drawn["data"].map(_SOURCES).str.capitalize()
    labels = {"layer": "BERT layer", "dprime": "d′ (the paper's equation 5)"}
    figure = curves(drawn, "condition", "data", **labels, published="Published")
    text = "Only three published values are stated in the paper's text."
    shown = table.rename(columns=_SOURCES)
    notebook.add(
        "figure1", "Figure 1: separability by BERT layer", text, table, shown=shown, figure=figure
    )
    pooled = pd.concat({data: its.table for data, its in found.items()}, names=["data"])
    notebook.tables |= {
        "datives": found[sentence_sets.COMPLETIONS].first.table,
        "voice": found[sentence_sets.TREEBANK_VOICE].first.table,
        "pooled": pooled.reset_index(),
    }


def _by_source(table: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    cells = table.rename(columns=_SOURCES).set_index([*rows, columns]).rename_axis(columns="data")
    long = cells.stack().rename("value").reset_index()
    return long.pivot_table("value", [*rows, "data"], columns, sort=False).reset_index()
