"""What a reviewer would object to, checked on this data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from syntaxlens.core import counted, listing
from syntaxlens.core.arrays import Array
from syntaxlens.formats.cells import identifier
from syntaxlens.language.scripts import lacks_word_breaks
from syntaxlens.models.sites import Site
from syntaxlens.report.formatting import short_names
from syntaxlens.statistics.confounds import Surface, length_confounds, word_confounds
from syntaxlens.statistics.design import Design, codes
from syntaxlens.stimuli.stimulus_set import Stimuli
from syntaxlens.studies.compare.factors import Factor
from syntaxlens.studies.compare.findings import ALL_MODELS, BASELINE, BASELINES, MEAN

Caveats = Iterator[tuple[str, str]]
"""Each caveat's kind, and its text."""
_FEW_GROUPS, _FEW_GROUPS_IN_A_CONDITION = 20, 5
_MANY_UNKNOWN = 0.05


def design_caveats(stimuli: Stimuli, surface: Surface, factors: Sequence[Factor]) -> Caveats:
    """Caveats that need no model. `surface` is that of the evaluated sentences."""
    for factor in factors:
        design = factor.task.evaluated
        shown = 1 if len(factor.conditions) == 2 else 4
        if found := length_confounds(surface.lengths, design)[:shown]:
            gaps = "; ".join(
                f"{factor.conditions[gap.condition]} averages {gap.inside:.1f} tokens and the "
                f"rest {gap.outside:.1f}"
                for gap in found
            )
            yield (
                "length",
                f"Conditions differ in length: {gaps}. A representation could tell them apart by "
                "that alone.",
            )
        if found := word_confounds(surface.bag_of_words, surface.words, design)[:shown]:
            gaps = "; ".join(
                f"“{gap.word}” is in {gap.inside:.0%} of {factor.conditions[gap.condition]} "
                f"and {gap.outside:.0%} of the rest"
                for gap in found
            )
            yield (
                "word",
                f"One word goes a long way: {gaps}. High accuracy need not mean sensitivity to "
                "structure.",
            )
    factor = factors[0]
    design = factor.task.evaluated
    yield from _duplicates(surface.duplicates, design)
    groups, spread = len(design.group_counts), (design.group_counts > 0).sum(axis=0)
    if groups < _FEW_GROUPS or spread.min() < _FEW_GROUPS_IN_A_CONDITION:
        yield (
            "few groups",
            f"There are few groups: {groups} in all, and {spread.min()} with "
            f"{factor.conditions[spread.argmin()]}. Results generalise over groups only, and "
            "the intervals were checked with 24 or more.",
        )
    if factor.task.options.resamples and (smallest := factor.task.relabellings.smallest_p) > 0.025:
        yield (
            "smallest p",
            f"With these groups and resamples, p cannot fall below {smallest:.2g}, so the tests "
            "have little power.",
        )
    yield from _nesting(stimuli, design)


def _duplicates(duplicates: Array, design: Design) -> Caveats:
    if repeats := len(duplicates) - duplicates.max() - 1:
        labels = (Design(design.labels, duplicates).group_counts > 0).sum(axis=1)
        conflicts = (
            f" {counted(int((labels > 1).sum()), 'sentence')} carry more than one label."
            if labels.max() > 1
            else ""
        )
        yield (
            "duplicates",
            f"The data holds {counted(int(repeats), 'duplicate sentence')}, case aside. Copies "
            f"share a fold, but each is counted.{conflicts}",
        )


def _nesting(stimuli: Stimuli, design: Design) -> Caveats:
    groups, used = len(design.group_counts), {*stimuli.text_columns, *stimuli.label_columns}
    wider = {}
    for column, name in enumerate(stimuli.table.header):
        cells = stimuli.cells(column)
        if name and column not in used and all(cells):
            values = codes(map(identifier, cells))
            count = int(values.max()) + 1
            nested = len(np.unique(design.groups * count + values)) == groups
            if nested and max(5, design.members.shape[1] + 1) <= count <= 0.9 * groups:
                wider[name] = count
    if wider:
        names = sorted(wider, key=lambda name: -wider[name])
        yield (
            "nesting",
            f"The {groups:,} groups nest in "
            f"{', '.join(f'“{name}” ({wider[name]:,} values)' for name in names[:3])}, so "
            "related sentences can fall in different folds. For a stricter test, use --group "
            f"{names[0]!r}.",
        )


def word_break_caveat(tokenized: Sequence[Sequence[str]]) -> Caveats:
    if (count := sum(map(lacks_word_breaks, tokenized))) > 0.2 * len(tokenized):
        yield (
            "word breaks",
            f"No word breaks were found in {counted(count, 'sentence')}, so the baselines and "
            "word-level models take whole clauses for words, and the checks for length and for "
            "telling words are blind. Put zero-width spaces between the words, or give a column "
            "for each.",
        )


def overlap_caveat(duplicates: Array, training_rows: int) -> Caveats:
    if seen := int(np.isin(duplicates[training_rows:], duplicates[:training_rows]).sum()):
        yield (
            "overlap",
            f"The training set also holds {counted(seen, 'test sentence')}, which flatters "
            "transfer.",
        )


def result_caveats(
    table: pd.DataFrame, best: pd.DataFrame, ranking: pd.DataFrame, blind: Mapping[str, list[Site]]
) -> Caveats:
    names = short_names(table["model"].unique())
    for factor, sites in blind.items():
        if shown := [f"{names[s.label]} {s.variant}" for s in sites if s.role != "baseline"]:
            yield (
                "blind",
                f"Blind to this contrast{f' ({factor})' if len(blind) > 1 else ''}: "
                f"{listing(shown)}. Each gives the same vector to every version of an item, "
                "so its accuracy is 0.5 and its p is 1 by construction.",
            )
    overall = best[(best["model"] == ALL_MODELS) & (best["condition"] == MEAN)].set_index("factor")
    gains = {site.variant: f"gain_over_{name}_low" for name, site in BASELINES.items()}
    for factor, rows in ranking.groupby("factor", sort=False):
        for row in rows[rows["model"] == BASELINE].itertuples():
            if factor in overall.index:
                gain = gains[row.variant]
                matched = row.accuracy_low > 0.5 and not overall.loc[factor, gain] > 0
            else:
                matched = (
                    row.accuracy > 0.6
                    and row.accuracy >= rows.loc[rows["model"] != BASELINE, "accuracy"].max() - 0.01
                )
            if matched:
                yield (
                    "baseline",
                    f"The {row.variant} baseline does about as well as the best "
                    f"representation{f' for {factor}' if len(blind) > 1 else ''} (accuracy "
                    f"{row.accuracy:.2f}). These stimuli do not show that the models encode "
                    "more than it does.",
                )
    for model, rows in table[table["unknown_rate"] > _MANY_UNKNOWN].groupby("model", sort=False):
        worst = rows.loc[rows["unknown_rate"].idxmax()]
        yield (
            "unknown words",
            f"{names[model]} lacks {worst['unknown_rate']:.0%} of the tokens in "
            f"{worst['condition']}. What stands in for them carries no meaning; --unknown "
            "drop removes such sentences.",
        )
