"""Do the conditions differ in surprisal, region by region?"""

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, limits, note
from syntaxlens.core.arrays import Array
from syntaxlens.statistics.contrasts import Term, paired_effect, terms
from syntaxlens.stimuli.stimulus_set import CROSS, Stimuli
from syntaxlens.studies.surprisal.tables import Scored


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
