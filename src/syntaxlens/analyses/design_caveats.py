"""What a reviewer would object to in a design, whatever is measured on it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from syntaxlens.core.arrays import Array
from syntaxlens.data.roles import may_hold_people
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.data.table import identifier
from syntaxlens.predictors.forest import Forest
from syntaxlens.statistics.confounds import Surface, length_confounds, word_confounds
from syntaxlens.statistics.design import Design, codes
from syntaxlens.study.prose import Wording

Caveats = Iterator[tuple[str, str]]
"""Each caveat's kind, and its text."""
FEW_GROUPS, _FEW_GROUPS_IN_A_CONDITION = 20, 5
FEW_PARTICIPANTS = FEW_ITEMS_WITH_PEOPLE = 8
_say = Wording(__name__)


def sees_ahead(model: str) -> tuple[str, str]:
    return _say.caveat("pseudo", model=model)


def skips_in_means() -> tuple[str, str]:
    return _say.caveat("skips")


def on_trees(forest: Forest, *, is_withheld: bool = False) -> Caveats:
    if forest.doubtful:
        yield _say.caveat("doubtful trees", forest=forest, is_withheld=is_withheld)
    elif forest.parser:
        yield _say.caveat("parsed trees")


def length_gaps(surface: Surface, design: Design, conditions: Sequence[str]) -> str:
    """How the conditions differ in length, as part of a sentence. Empty if they do not."""
    gaps = length_confounds(surface.lengths, design)
    return _say("length_gaps", gaps=gaps[: 1 if len(conditions) == 2 else 4], names=conditions)


def word_gaps(surface: Surface, design: Design, conditions: Sequence[str]) -> str:
    """The same for words that give a condition away."""
    gaps = word_confounds(surface.presence, surface.words, design)
    return _say("word_gaps", gaps=gaps[: 1 if len(conditions) == 2 else 4], names=conditions)


def repeats(duplicates: Array, design: Design) -> str:
    """A sentence or two on the duplicates, or nothing if there are none."""
    if not (count := int(len(duplicates) - duplicates.max() - 1)):
        return ""
    labels = (Design(design.labels, duplicates).group_counts > 0).sum(axis=1)
    return _say("repeats", count=count, conflicts=int((labels > 1).sum()))


def few_groups(design: Design, conditions: Sequence[str]) -> Caveats:
    groups, spread = len(design.group_counts), (design.group_counts > 0).sum(axis=0)
    if groups < FEW_GROUPS or spread.min() < _FEW_GROUPS_IN_A_CONDITION:
        rarest = conditions[spread.argmin()]
        yield _say.caveat("few groups", groups=groups, fewest=spread.min(), rarest=rarest)
    if design.participants is not None:
        yield from few_participants(design.participants.max() + 1)


def few_participants(people: int) -> Caveats:
    if 0 < people < FEW_PARTICIPANTS:
        yield _say.caveat("few participants", people=people)


def _unused_columns(stimuli: Stimuli) -> Iterator[tuple[str, list[str]]]:
    used = stimuli.table.columns("text", "condition")
    for column, name in enumerate(stimuli.table.header):
        if name and column not in used and all(cells := stimuli.cells(column)):
            yield name, list(map(identifier, cells))


def nesting(stimuli: Stimuli, design: Design, *, has_folds: bool = False) -> Caveats:
    """Columns whose values each hold several whole groups, which may then be alike."""
    groups, wider = len(design.group_counts), {}
    for name, cells in _unused_columns(stimuli):
        values = codes(cells)
        count = int(values.max()) + 1
        is_nested = len(np.unique(design.groups * count + values)) == groups
        if is_nested and max(5, design.members.shape[1] + 1) <= count <= 0.9 * groups:
            wider[name] = count
    if columns := sorted(wider.items(), key=lambda column: -column[1])[:3]:
        yield _say.caveat("nesting", groups=groups, columns=columns, has_folds=has_folds)


def unnamed_participants(stimuli: Stimuli, design: Design) -> str | None:
    """A column that looks like participants, cuts across the groups, and predicts the label."""
    for name, cells in _unused_columns(stimuli):
        people = codes(cells)
        is_like = may_hold_people(name, cells)
        crosses = (
            len(set(zip(people.tolist(), design.groups.tolist(), strict=True))) > people.max() + 1
        )
        fewest = max(4, design.members.shape[1] + 1)  # or it may only number the conditions
        if is_like and crosses and fewest <= people.max() + 1 <= len(people) / 2:
            counts = Design(design.labels, people).group_counts
            expected = np.outer(counts.sum(axis=1), counts.mean(axis=0)) * len(counts) / len(people)
            freedom = (len(counts) - 1) * (counts.shape[1] - 1)
            if chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()) < 0.001:
                return name
    return None
