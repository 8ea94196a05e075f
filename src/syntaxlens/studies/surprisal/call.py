"""`score` and `condition_effects`: how hard is each word, region or sentence?"""

import numpy as np
import pandas as pd

from syntaxlens.core import (
    SyntaxLensError,
    collecting_notes,
    counted,
    note,
    public,
    require_choice,
    warn,
    written_down,
)
from syntaxlens.formats.options import TableOptions
from syntaxlens.models.calling import Scores, describe, score_in_detail
from syntaxlens.models.options import Machine, chosen_layers
from syntaxlens.models.protocols import AnyScorer, Detail, DetailedScorer
from syntaxlens.registry import Models, load_scorers
from syntaxlens.report.record import run_record
from syntaxlens.report.result import caveat_table
from syntaxlens.stimuli.frequencies import zipf_frequencies
from syntaxlens.stimuli.options import Columns, Target
from syntaxlens.stimuli.stimulus_reader import StimulusSource, read_stimuli
from syntaxlens.stimuli.stimulus_set import Stimuli
from syntaxlens.stimuli.targets import assign_regions
from syntaxlens.studies.options import UNITS, ScoreOptions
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
    options: ScoreOptions,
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
    if (predictors := options.predictor_names) and by != "word":
        raise SyntaxLensError(f"--predictors describe single words. Leave out --by {by}.")
    read = read_stimuli(stimuli, columns, file)
    regions, scorers = assign_regions(read, target), load_scorers(models, machine)
    words = (word for sentence in read.sentences for word in sentence.words)
    frequencies = (
        zipf_frequencies(set(words), options.language) if "frequency" in predictors else {}
    )
    uncertainty = bool({"entropy", "rank"} & set(predictors))
    details = {
        name: Detail(_layers(name, scorer, options), uncertainty)
        for name, scorer in scorers.items()
    }
    tables = [
        Scored(read, regions, {name: scores}, predictors, frequencies, layer).table(by)
        for name, detail in details.items()
        for layer, scores in zip(
            detail.layers or [None], _scores(read, name, scorers[name], detail), strict=True
        )
    ]
    table = pd.concat(tables, ignore_index=True)
    return table.astype({"rank": "Int64"}) if "rank" in predictors else table


def _layers(name: str, scorer: AnyScorer, options: ScoreOptions) -> tuple[int, ...]:
    if options.layers is None:
        return ()
    if not (isinstance(scorer, DetailedScorer) and scorer.depth):
        raise SyntaxLensError(f"{name} has no layers to score from. Leave out --layers.")
    return tuple(chosen_layers(options.layers, name, scorer.depth))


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
        scores = {name: _scores(read, name, scorer)[0] for name, scorer in scorers.items()}
        scored = Scored(read, regions, scores)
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


def _scores(
    stimuli: Stimuli, name: str, scorer: AnyScorer, detail: Detail = Detail()
) -> list[list[Scores]]:
    layers = score_in_detail(scorer, name, stimuli.sentences, stimuli.place, detail)
    if (unknown := np.concatenate([scored.unknown for scored in layers[0]])).any():
        note(
            f"{name} does not know {counted(unknown.sum(), 'word')} of {len(unknown):,}. The "
            "output flags them as unknown."
        )
    if unscored := sum(int(np.isnan(scored.surprisal).sum()) for scored in layers[0]):
        warn(
            f"{name} has no unit for {counted(unscored, 'word')}, so their surprisal is left "
            "empty, as is every sum that holds one. Train it on more text, or with "
            "--include-words."
        )
    if detail.uncertainty and all(np.isnan(scored.entropy).all() for scored in layers[0]):
        note(f"{name} gives no entropy or rank, so those are left empty.")
    return layers
