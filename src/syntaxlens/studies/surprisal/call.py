"""`score` and `condition_effects`: how hard is each word, region or sentence?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from syntaxlens.core import (
    collecting_notes,
    counted,
    note,
    public,
    require_choice,
    warn,
    written_down,
)
from syntaxlens.formats.options import TableOptions
from syntaxlens.models.calling import Scores, describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.registry import Models, load_scorers
from syntaxlens.report.record import run_record
from syntaxlens.report.result import caveat_table
from syntaxlens.stimuli.options import Columns, Target
from syntaxlens.stimuli.stimulus_reader import StimulusSource, read_stimuli
from syntaxlens.stimuli.stimulus_set import Stimuli
from syntaxlens.stimuli.targets import assign_regions
from syntaxlens.studies.options import UNITS
from syntaxlens.studies.surprisal.caveats import effect_caveats
from syntaxlens.studies.surprisal.effects import condition_profile, effect_tables, paired_contrasts
from syntaxlens.studies.surprisal.result import ConditionEffects
from syntaxlens.studies.surprisal.tables import Scored


@public
def score(
    stimuli: StimulusSource,
    models: Models,
    *,
    by: str = "word",
    columns: Columns,
    file: TableOptions,
    target: Target,
    machine: Machine,
) -> pd.DataFrame:
    """Give the surprisal of each word, region or sentence.

    Args:
        stimuli: A file, a DataFrame or a list of sentences.
        models: Hugging Face ids or folders, trained networks or `Scorer` objects.
        by: A row for each `word`, `region` or `sentence`.

    Returns:
        Each model's surprisals in bits, followed by the input's other columns.

    Example:
        >>> sl.score(["The nurse left."], "my-sp")["word"].tolist()
        ['The', 'nurse', 'left.']
    """
    require_choice("--by", by, UNITS)
    read = read_stimuli(stimuli, columns, file)
    regions = assign_regions(read, target)
    return Scored(read, regions, _scores(read, load_scorers(models, machine))).table(by)


@public
def condition_effects(
    stimuli: StimulusSource,
    models: Models,
    *,
    corrected: bool = False,
    columns: Columns,
    file: TableOptions,
    target: Target,
    machine: Machine,
) -> ConditionEffects:
    """Take by-item paired differences in each region: main effects, interactions, simple effects.

    Args:
        stimuli: A file or DataFrame of labelled sentences, with their items.
        models: Hugging Face ids or folders, trained networks or `Scorer` objects.
        corrected: Use surprisal with the word-boundary correction.

    Returns:
        The effects in bits with their intervals, each condition's means, and the scores.

    Example:
        >>> effects = sl.condition_effects("relatives.csv", "my-sp", target="verb_position")
        >>> effects.table[["region", "contrast", "n"]].to_numpy().tolist()
        [['target', 'object - subject', 24]]
    """
    with collecting_notes() as notes:
        read = read_stimuli(stimuli, columns, file, need_labels=True)
        regions, contrasts = assign_regions(read, target), paired_contrasts(read)
        scorers = load_scorers(models, machine)
        scored = Scored(read, regions, _scores(read, scorers))
        column = "surprisal_corrected" if corrected else "surprisal"
        table, items = effect_tables(scored, contrasts, column)
    record = run_record(
        "score",
        options={**written_down(columns, file, target, machine), "corrected": corrected},
        input=read.describe(),
        models={name: describe(scorer) for name, scorer in scorers.items()},
        notes=notes,
    )
    return ConditionEffects(
        table=table,
        run=record,
        caveats=caveat_table(effect_caveats(read, regions)),
        profile=condition_profile(scored, column),
        item_effects=items,
        _scored=scored,
        _column=column,
    )


def _scores(stimuli: Stimuli, scorers: Mapping[str, AnyScorer]) -> dict[str, list[Scores]]:
    scores = {}
    for name, scorer in scorers.items():
        scores[name] = sentences = score_words(scorer, name, stimuli.sentences, stimuli.place)
        if (unknown := np.concatenate([scored.unknown for scored in sentences])).any():
            note(
                f"{name} does not know {counted(unknown.sum(), 'word')} of {len(unknown):,}. The "
                "output flags them as unknown."
            )
        if unscored := sum(int(np.isnan(scored.surprisal).sum()) for scored in sentences):
            warn(
                f"{name} has no unit for {counted(unscored, 'word')}, so their surprisal is left "
                "empty, as is every sum that holds one. Train it on more text, or with "
                "--include-words."
            )
    return scores
