"""Each row of the input with its predictors, and what became of it."""

import numpy as np
import pandas as pd

from syntaxlens.analyses.reading import regression
from syntaxlens.analyses.reading.regression import Fit, Form
from syntaxlens.data.trials import Trials


def trial_table(trials: Trials, rows: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """Each row of the input with one model's predictors, and then some of its own columns."""
    at, form, values = rows["word_row"].to_numpy(), fit.form, rows["value"]
    predictors = [
        *regression.CONTROLS,
        "surprisal",
        *regression.SURPRISALS,
        "unknown",
        *form.rivals,
    ]
    columns = {
        "model": fit.summary["model"],
        "participant": rows.get("participant", ""),
        "item": rows["group"],
        **{name: rows[name] for name in ("condition", "region", "position", "word")},
        "time": values if form.outcome.kind == "time" else np.nan,
        "response": np.log(values.where(values > 0)) if form.is_log else values,
        **{"outcome": form.outcome.name, "kind": form.outcome.kind, "lags": form.lags},
        **{name: rows[name] for name in ("excluded", "has_predictors", "analysed")},
        **{name: fit.words[name].to_numpy()[at] for name in predictors if name in fit.words},
        "predicted": fit.predict(fit.words)[0][at],
    }
    for name, cells in trials.inputs:
        if name not in columns or not _same(columns[name], cells):
            while name in columns:
                name = f"input_{name}"
            columns[name] = cells
    return pd.DataFrame(columns, copy=False)


def _same(ours: object, cells: pd.Series) -> bool:
    pairs = pd.DataFrame({"ours": ours, "theirs": cells}).drop_duplicates().astype(str)
    return bool((pairs["ours"] == pairs["theirs"]).all())


def exclusions(rows: pd.DataFrame, form: Form) -> pd.DataFrame:
    """Every row of the input counts once."""
    counts = rows["excluded"].value_counts(sort=False).drop("")
    kept = rows[rows["excluded"] == ""]
    known, analysed, lacking = kept["has_predictors"], kept["analysed"], kept["lacks_context"]
    first_words = ("", ", as a text's first word is", ", as a text's first two words are")
    outcomes = {f"Excluded: {reason}": count for reason, count in counts.items()} | {
        **({"Kept, but after a word that is missing": lacking.sum()} if lacking.any() else {}),
        f"Kept, but without predictors{first_words[form.lags]}": (~known & ~lacking).sum(),
        "Kept and predicted, but outside --fit-on": (known & ~analysed).sum(),
        "In the regression": analysed.sum(),
    }
    table = pd.DataFrame(list(outcomes.items()), columns=["outcome", "rows"])
    return table.assign(share=table["rows"] / len(rows), variable=form.outcome.name)
