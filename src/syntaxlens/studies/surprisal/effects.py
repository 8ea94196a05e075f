"""Do the conditions differ in surprisal, region by region?"""

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, limits, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.statistics.contrasts import Term, nested_factors, paired_effect, terms
from syntaxlens.stimuli.stimulus_set import CROSS, Stimuli
from syntaxlens.studies.surprisal.tables import Scored

_NO_VARIATION = "no p or interval: every item gives the same difference, as copies of one item do"


def effect_tables(
    scored: Scored, contrasts: list[Term], column: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each contrast's effect, and each condition's mean."""
    stimuli, regions = scored.stimuli, scored.table("region", with_input=False)
    names, effects, profile = list(map(CROSS.join, stimuli.conditions)), [], []
    for (model, measure, region), rows in regions.groupby(
        ["model", "measure", "region"], sort=False
    ):
        values = rows.set_index("sentence_index")[column].reindex(range(len(stimuli)))
        by_item = _by_item(stimuli, values.to_numpy())
        where = {"model": model, "measure": measure, "region": region}
        for term in contrasts:
            pattern = "{1} - {0}" if len(term.pairs) == 1 else "({1} - {0})"
            named = {
                "factor": CROSS.join(stimuli.factor_names[index] for index in term.factors),
                "contrast": CROSS.join(pattern.format(*pair) for pair in term.pairs),
            }
            effects.append({**where, **named, **paired_effect(by_item, term.weights)})
        for name, alone in zip(names, np.eye(len(names)), strict=True):
            mean = paired_effect(by_item, alone).items()
            profile.append(
                {
                    **where,
                    "condition": name,
                    **{key.replace("effect", "surprisal"): value for key, value in mean},
                }
            )
    table = pd.DataFrame(effects)
    if table["n"].min() < len(set(stimuli.groups)):
        note("Some items lack a condition or a region. `n` counts the items in each contrast.")
    constant = table["p_value"].isna() & (table["n"] > 1)
    table["note"] = np.where(constant, _NO_VARIATION, "")
    if constant.any():
        warn(f"For {counted(constant.sum(), 'effect')} there is {_NO_VARIATION}.")
    return table, pd.DataFrame(profile).drop(columns="p_value")


def _by_item(stimuli: Stimuli, values: Array) -> Array:
    """(items, conditions), averaging an item's sentences of one condition."""
    means = pd.Series(values).groupby([np.array(stimuli.groups), np.array(stimuli.labels)]).mean()
    return means.unstack()[list(map(CROSS.join, stimuli.conditions))].to_numpy()


def paired_contrasts(stimuli: Stimuli) -> list[Term]:
    cells = stimuli.conditions
    if not 2 <= len(cells) <= limits.CONDITIONS:
        raise SyntaxLensError(
            f"Effects need 2 to {limits.CONDITIONS} conditions, and {stimuli.table.source} has "
            f"{len(cells):,}. Check --label and --conditions."
        )
    if nested := nested_factors(cells):
        inner, outer = (stimuli.factor_names[at] for at in nested)
        raise SyntaxLensError(
            f"{stimuli.table.source}: each value of {inner!r} occurs with a single value of "
            f"{outer!r}, so the two cannot be crossed. Give --label only one of them."
        )
    present = _by_item(stimuli, np.ones(len(stimuli)))
    every = list(terms(cells))
    paired = [term for term in every if paired_effect(present, term.weights)["n"] > 1]
    if not paired:
        raise SyntaxLensError(
            f"{stimuli.table.source}: fewer than two items occur in all the conditions of any "
            "contrast, so nothing can be paired. Name the item column with --group."
        )
    if len(paired) < len(every):
        note(
            f"Left out {len(every) - len(paired):,} of the contrasts, for which fewer than two "
            "items are complete."
        )
    return paired
