"""Rival predictors of one outcome, on the same rows and folds."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.reading.regression import LAGS, Fit
from syntaxlens.core import SyntaxLensError
from syntaxlens.statistics.intervals import FOLD_OVERLAP, estimate_columns, holm
from syntaxlens.statistics.significance import is_significant

_COPY = 1 - 1e-6
_ENDS = ("", "_low", "_high")


def require_distinct(fits: Sequence[Fit], source: str) -> None:
    """Refuse a predictor that is constant, or is another one over again. Models may be alike."""
    own = pd.DataFrame({fit.name: fit.own[:, 0] for fit in fits})
    controls = fits[0].controls[:, [0, fits[0].form.lags + 1]]
    every = pd.concat(
        [own, pd.DataFrame(controls, columns=["word length", "word frequency"])], axis=1
    )
    likeness = every.corr().abs()
    for fit in (fit for fit in fits if not fit.is_surprisal):
        if not own[fit.name].std() > 1e-9:
            raise SyntaxLensError(
                f"{source}: {fit.name!r} is the same for all the words that are analysed, so it "
                "can predict nothing. Leave it out of --predictors."
            )
        for other in likeness.index[(likeness[fit.name] > _COPY) & (likeness.index != fit.name)]:
            raise SyntaxLensError(
                f"{source}: {fit.name!r} is a copy of {other!r}, but for its scale, so the two "
                "cannot be told apart. Leave it out of --predictors."
            )


def tables(fits: Sequence[Fit]) -> dict[str, pd.DataFrame]:
    """Each rival alone and beside all the others; and each two of them."""
    rows, pairs, outcome = [], [], fits[0].form.outcome
    for fit in fits:
        alone = {key.replace("per_bit", "slope"): value for key, value in fit.summary.items()}
        row: dict[str, Any] = {"outcome": outcome.name, "predictor": fit.name, "unit": outcome.unit}
        names = [name + end for name in ("slope", "gain") for end in _ENDS]
        row |= {name: alone[name] for name in ("n", "slope_lag0", *names, "p_gain")}
        beside = fit.beside([other for other in fits if other is not fit])
        row |= estimate_columns("unique_gain", beside.log_likelihood, FOLD_OVERLAP)
        row["p_unique"] = beside.log_likelihood.p_against_zero(FOLD_OVERLAP)[0]
        rows.append(row | estimate_columns("joint_slope", fit.summed(beside)))
    for first, second in combinations(fits, 2):
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no r
            r = np.corrcoef(first.own[:, 0], second.own[:, 0])[0, 1]
        lead = first.gain.log_likelihood - second.gain.log_likelihood
        about = {"outcome": outcome.name, "predictor": first.name, "other": second.name, "r": r}
        test = {"p_value": lead.p_against_zero(FOLD_OVERLAP)[0]}
        pairs.append(about | estimate_columns("lead", lead, FOLD_OVERLAP) | test)
    table = pd.DataFrame(rows)
    table = table.assign(
        **{f"{name}_adjusted": holm(table[name].to_numpy()) for name in ("p_gain", "p_unique")}
    )
    between = pd.DataFrame(
        pairs,
        columns=["outcome", "predictor", "other", "r", *("lead" + end for end in _ENDS), "p_value"],
    )
    return {
        "predictors": table,
        "predictor_pairs": between.assign(p_adjusted=holm(between["p_value"].to_numpy(float))),
    }


def for_r(fits: Sequence[Fit], units: pd.DataFrame) -> pd.DataFrame:
    """The rows of the regression, with every rival's values side by side."""
    form = fits[0].form
    table = {"outcome": form.outcome.name, "kind": form.outcome.kind, "response": fits[0].response}
    table |= {
        "participant": np.asarray(units.get("participant", "")),
        "item": units["group"].to_numpy(),
    }
    table |= dict(zip(form.controls, fits[0].controls.T, strict=True))
    for number, fit in enumerate(fits, 1):
        table |= {f"rival{number}{lag}": own for lag, own in zip(LAGS, fit.own.T, strict=False)}
    return pd.DataFrame(
        {name: cells if np.ndim(cells) else str(cells) for name, cells in table.items()}
    )


def ends_stand_out(units: pd.DataFrame, words: pd.DataFrame) -> bool:
    """Whether sentences' last words differ from the rest by half a standard deviation of the
    words."""
    means = units[units["is_fitted"]].groupby("word_row")["value"].mean()
    is_last = (
        words["word"].astype(str).str.contains(r"[.!?。！？][\"'”’)]*$").to_numpy(bool)[means.index]
    )
    return bool(abs(means[is_last].mean() - means[~is_last].mean()) > means.std() / 2)


def _contrary(rows: pd.DataFrame, theories: Sequence[str]) -> list[str]:
    """A gain counts for either sign, but these theories say that a harder word takes longer, or has
    a more negative N400."""
    if "n400" in rows["outcome"].iloc[0].lower():
        is_contrary = rows["slope_low"] > 0
    else:
        is_contrary = (rows["slope_high"] < 0) & (rows["unit"] == "ms")
    return rows["predictor"][is_contrary & rows["predictor"].isin(theories)].tolist()


def standings(
    table: pd.DataFrame, pairs: pd.DataFrame, theories: Sequence[str]
) -> list[dict[str, Any]]:
    """For each outcome: the rival with the highest gain, those that it beats, and the unique
    ones."""
    found = []
    for outcome, rows in table.groupby("outcome", sort=False):
        rows = rows.sort_values("gain", ascending=False, kind="stable")
        best, own = rows["predictor"].iloc[0], pairs[pairs["outcome"] == outcome]
        clear = own[is_significant(own["p_adjusted"])]
        beaten = {
            *clear["other"][clear["predictor"] == best],
            *clear["predictor"][clear["other"] == best],
        }
        others = rows["predictor"].iloc[1:]

        def having(gain: str, p: str, rows: pd.DataFrame = rows) -> list[str]:
            return rows["predictor"][(rows[gain] > 1e-9) & is_significant(rows[p])].tolist()

        found.append(
            {
                "outcome": outcome,
                "best": best,
                "contrary": _contrary(rows, theories),
                "beaten": others[others.isin(beaten)].tolist(),
                "tied": others[~others.isin(beaten)].tolist(),
                "helpful": having("gain", "p_gain_adjusted"),
                "unique": having("unique_gain", "p_unique_adjusted"),
            }
        )
    return found
