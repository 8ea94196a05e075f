"""`condition_effects`: do the conditions differ in surprisal, region by region?"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from syntaxlens.analysis.effects import Term, paired_effect, terms
from syntaxlens.core import limits
from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, plain_numbers, require_choice
from syntaxlens.core.progress import note
from syntaxlens.models.loading import Models
from syntaxlens.studies.scoring import UNITS, Segmented
from syntaxlens.studies.surprisal import Scores, load_scorers
from syntaxlens.text.stimuli import CROSS, Stimuli
from syntaxlens.text.stimulus_reader import StimulusSource, WideColumns, read_stimuli

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class ConditionEffects:
    """The results of `condition_effects`.

    Attributes:
        table: Each contrast in each region, with a t interval over items.
        profile: Each condition's mean in each region, with a t interval over items.
    """

    table: pd.DataFrame
    profile: pd.DataFrame = field(repr=False)
    _segmented: Segmented = field(repr=False)
    _scores: dict[str, list[Scores]] = field(repr=False)

    def scores(self, by: str = "word") -> pd.DataFrame:
        """What `score` would give, without scoring again."""
        require_choice("--by", by, UNITS)
        return self._segmented.table(self._scores, by)

    def figure(self) -> "Figure":
        from syntaxlens.report.scoring_figures import condition_profiles

        return condition_profiles(self.profile)


@plain_numbers
def condition_effects(
    stimuli: StimulusSource,
    models: Models,
    *,
    text: Names = None,
    label: Names = None,
    group: str | None = None,
    conditions: Names = None,
    sheet: str | None = None,
    wide: WideColumns = None,
    cycle: Names = None,
    target: Names = None,
    spillover: int = 0,
    corrected: bool = False,
    device: str = "auto",
    scheduler: Scheduler = None,
) -> ConditionEffects:
    """By-item paired differences in each region: main effects and, if crossed, interactions.

    The options are `score`'s. `corrected` uses surprisal with the word-boundary correction.
    """
    read = read_stimuli(
        stimuli,
        text=text,
        label=label,
        group=group,
        conditions=conditions,
        sheet=sheet,
        wide=wide,
        cycle=cycle,
        need_labels=True,
    )
    segmented, contrasts = Segmented.of(read, target, spillover), _contrasts(read)
    scores = segmented.score(load_scorers(models, device, scheduler))
    regions = segmented.table(scores, "region", with_input=False)
    names, effects, profile = list(map(CROSS.join, read.conditions)), [], []
    for (model, measure, region), rows in regions.groupby(
        ["model", "measure", "region"], sort=False
    ):
        values = rows.set_index("sentence_index")[
            "surprisal_corrected" if corrected else "surprisal"
        ]
        by_item = _by_item(read, values.reindex(range(len(read))).to_numpy())
        where = {"model": model, "measure": measure, "region": region}
        for term in contrasts:
            differences = [f"{high} - {low}" for low, high in term.pairs]
            contrast = (
                differences[0]
                if len(differences) == 1
                else CROSS.join(f"({own})" for own in differences)
            )
            factor = CROSS.join(read.factor_names[index] for index in term.factors)
            effects.append(
                {
                    **where,
                    "factor": factor,
                    "contrast": contrast,
                    **paired_effect(by_item, term.weights),
                }
            )
        for name, alone in zip(names, np.eye(len(names)), strict=True):
            mean = {
                key.replace("effect", "surprisal"): value
                for key, value in paired_effect(by_item, alone).items()
            }
            profile.append({**where, "condition": name, **mean})
    table = pd.DataFrame(effects)
    if table["n"].min() < len(set(read.groups)):
        note("Some items lack a condition or a region. `n` counts the items in each contrast.")
    return ConditionEffects(table, pd.DataFrame(profile).drop(columns="p_value"), segmented, scores)


def _by_item(stimuli: Stimuli, values: Array) -> Array:
    """(items, conditions), averaging an item's sentences of one condition."""
    means = pd.Series(values).groupby([np.array(stimuli.groups), np.array(stimuli.labels)]).mean()
    return means.unstack()[list(map(CROSS.join, stimuli.conditions))].to_numpy()


def _contrasts(stimuli: Stimuli) -> list[Term]:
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
