"""Do the conditions differ in surprisal, region by region?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses.effects import headline
from syntaxlens.core import SyntaxLensError, counted, limits, listing, note, warn
from syntaxlens.core.arrays import Array
from syntaxlens.data.conditions import CROSS, factor_of
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.data.targets import WHOLE, Regions, example_of, with_words_before, words_by_place
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.calling import Scores
from syntaxlens.statistics.confounds import Surface
from syntaxlens.statistics.contrasts import (
    Contrast,
    adjusted,
    contrasts_of,
    nested_factors,
    paired_effect,
)
from syntaxlens.statistics.design import Design, codes, linked
from syntaxlens.statistics.significance import is_significant
from syntaxlens.study.charts import Chart, Profile
from syntaxlens.study.formatting import short_names
from syntaxlens.study.prose import Wording

_WORDS_BEFORE = 2
_MOST_ACROSS = 4
_NO_VARIATION = "no p or interval: all the items give one difference, or share their sentences"
_caveat = Wording(__name__).caveat


def paired_contrasts(stimuli: Stimuli) -> list[Contrast]:
    """The design's contrasts for which at least two items have every condition."""
    cells = stimuli.conditions
    if not 2 <= len(cells) <= limits.CONDITIONS:
        raise SyntaxLensError(
            f"Effects need 2 to {limits.CONDITIONS} conditions, and {stimuli.table.source} has "
            f"{len(cells):,}. Check --label and --conditions."
        )
    if not stimuli.planned and (nested := nested_factors(cells)):
        inner, outer = (stimuli.factor_names[at] for at in nested)
        raise SyntaxLensError(
            f"{stimuli.table.source}: each value of {inner!r} occurs with a single value of "
            f"{outer!r}, so the two cannot be crossed. Give --label only one of them."
        )
    present = _by_item(stimuli, np.ones(len(stimuli)))
    items = {label: set(np.flatnonzero(np.isfinite(own))) for label, own in present.items()}
    every = contrasts_of(stimuli.plan, items)
    paired = [contrast for contrast in every if np.isfinite(contrast.of(present)).sum() > 1]
    if lost := [
        each.name
        for each in every
        if each.is_planned and each.kind == "main" and each not in paired
    ]:
        raise SyntaxLensError(
            f"{stimuli.table.source}: fewer than two items occur in all the conditions of "
            f"{listing(lost)}, so it cannot be paired. Check --conditions, and name the item "
            "column with --group."
        )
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


def _by_item(stimuli: Stimuli, values: Array) -> dict[str, Array]:
    """For each condition, each item's mean, or NaN if the item lacks the condition."""
    means = pd.Series(values).groupby([np.array(stimuli.groups), np.array(stimuli.labels)]).mean()
    table = means.unstack().loc[list(dict.fromkeys(stimuli.groups))]
    return {name: table[name].to_numpy() for name in map(CROSS.join, stimuli.conditions)}


def _mean(values: Array, units: Array, name: str) -> dict[str, float]:
    """The mean over items with its interval, in columns of this name."""
    found = paired_effect(values, units)
    return {key.replace("effect", name): found[key] for key in found if key != "p_value"}


@dataclass(frozen=True)
class Effects:
    stimuli: Stimuli
    regions: Regions
    scores: Mapping[str, list[Scores]]
    column: str
    """The field of the scores that is compared."""

    @cached_property
    def _codes(self) -> tuple[Array, Array, Array]:
        stimuli = self.stimuli
        return np.array(stimuli.labels), codes(stimuli.groups), codes(stimuli.texts)

    def _units(self, *conditions: str) -> Array:
        """For each item. Those that share a sentence in these conditions count as one."""
        labels, items, sentences = self._codes
        rows = np.isin(labels, conditions)
        return linked(items[rows], sentences[rows], items.max() + 1)

    def _sums(self, regions: Regions) -> Iterator[tuple[dict[str, str], dict[str, Array]]]:
        """Each model's sums in each region, by condition and item."""
        for model, scores in self.scores.items():
            for region, name in enumerate(regions.names):
                # An empty cell sums to 0, but a word past the end of the sentence is missing.
                inside = [places == region for places in regions.of_words]
                exists = [mask.any() or not regions.aligned_on_target for mask in inside]
                both = zip(scores, inside, strict=True)
                sums = [getattr(scored, self.column)[mask].sum() for scored, mask in both]
                if any(exists):
                    where = {"model": model, "measure": scores[0].measure, "region": name}
                    yield where, _by_item(self.stimuli, np.where(exists, sums, np.nan))

    def tables(self, contrasts: list[Contrast]) -> dict[str, pd.DataFrame]:
        """Each contrast's effect, each item's share in it, and each condition's mean."""
        items = np.array(list(dict.fromkeys(self.stimuli.groups)), object)
        effects, shares, means = [], [], []
        units = {contrast: self._units(*contrast.weights) for contrast in contrasts}
        for where, by_item in self._sums(self.regions):
            for condition, values in by_item.items():
                mean = _mean(values, self._units(condition), "surprisal")
                means.append({**where, "condition": condition, **mean})
            for contrast in contrasts:
                named = {**where, "factor": contrast.factor, "contrast": contrast.name}
                differences = contrast.of(by_item)
                effect = paired_effect(differences, units[contrast])
                effects.append(
                    {**named, **effect, "kind": contrast.kind, "planned": contrast.is_planned}
                )
                shares.append(pd.DataFrame({**named, "item": items, "difference": differences}))
        table = pd.DataFrame(effects)
        if table["n"].min() < len(items):
            note("Some items lack a condition or a region. `n` counts the items in each contrast.")
        is_constant = table["p_value"].isna() & (table["n"] > 1)
        if is_constant.any():
            warn(f"For {counted(is_constant.sum(), 'effect')} there is {_NO_VARIATION}.")
        table["p_adjusted"] = adjusted(table)
        table["note"] = np.where(is_constant, _NO_VARIATION, "")
        simple_last = (table["kind"] == "simple").argsort(kind="stable")
        return {
            "effects": table.iloc[simple_last].reset_index(drop=True),
            "item_effects": pd.concat(shares).dropna(subset="difference", ignore_index=True),
            "profile": pd.DataFrame(means),
        }

    def findings(self, table: pd.DataFrame) -> dict[str, Any]:
        tested = table.dropna(subset="p_adjusted")
        first = tested[tested["model"] == next(iter(self.scores))]
        tested = tested[tested["planned"]] if tested["planned"].any() else tested
        clear = tested[is_significant(tested["p_adjusted"])]
        short = short_names(list(self.scores))
        return {
            "without": [short[model] for model in short if model not in set(clear["model"])],
            "top": headline(first),
            "tested": tested,
            "significant": clear.sort_values(["p_adjusted", "p_value"]),
            "has_regions": self.regions.aligned_on_target or len(self.regions.names) > 1,
        }

    def _panels(self) -> dict[str, dict[str, str]]:
        """By title, each panel's conditions with their names there. The first is the baseline.

        A panel is for a planned pair, or else for one factor at some levels of the others. That is
        the planned factor, that of `--wide` or `--cycle`, or the first.
        """
        plan, panels = self.stimuli.plan, dict[str, dict[str, str]]()
        if len(plan.pairs) > 1 and all(pair[0] in plan.labels for pair in plan.pairs):
            return {
                f"{pair[1]} - {pair[0]}": dict(zip(pair, pair, strict=True)) for pair in plan.pairs
            }
        drawn = factor_of(plan.pairs[0], plan) if plan.pairs else None
        if drawn is None:
            drawn = len(plan.factors) - 1 if self.stimuli.has_added_factor else 0
        levels = list(dict.fromkeys(cell[drawn] for cell in plan.cells))
        for cell in sorted(plan.cells, key=lambda cell: levels.index(cell[drawn])):
            named = (f"{name}: {cell[at]}" for at, name in enumerate(plan.factors) if at != drawn)
            panels.setdefault(", ".join(named), {})[CROSS.join(cell)] = cell[drawn]
        return panels

    def charts(self) -> Iterator[tuple[str, Chart]]:
        """For each model and panel, the means above their paired differences from the baseline."""
        stimuli, short, groups = self.stimuli, short_names(list(self.scores)), self._panels()
        regions, lines = with_words_before(stimuli, self.regions, _WORDS_BEFORE), []
        for where, by_item in self._sums(regions):
            for others, levels in groups.items():
                baseline = next(iter(levels))
                for label, level in levels.items():
                    gaps = by_item[label] - (np.nan if label == baseline else by_item[baseline])
                    line: dict[str, Any] = {**where, "others": others, "level": level}
                    line |= _mean(by_item[label], self._units(label), "bits")
                    lines.append(line | _mean(gaps, self._units(label, baseline), "gap"))
        above, below = [], []
        panels = pd.DataFrame(lines).groupby(["model", "measure", "others"], sort=False)
        for (model, measure, others), rows in panels:
            title = f"{short[model]}\n{others}".strip()
            axis = "Surprisal (bits)" if measure == "causal" else "Pseudo-surprisal (bits)"
            look: Any = {"series": "level", "ticks": example_of(stimuli, regions, groups[others])}
            above.append(Profile(rows, "region", "bits", title=title, y_label=axis, **look))
            title = f"Paired difference from {next(iter(groups[others].values()))}"
            axis = "Bits, with 95% interval"
            below.append(replace(above[-1], y="gap", title=title, y_label=axis, none=0))
        across = min(len(groups) if len(groups) > 1 else len(short), _MOST_ACROSS)
        is_one_measure = len({scores[0].measure for scores in self.scores.values()}) == 1
        yield (
            "profile",
            Chart(
                above,
                below,
                across,
                share_y=is_one_measure,
                order=[level for own in groups.values() for level in own.values()],
            ),
        )

    def caveats(self) -> shared.Caveats:
        """What a reviewer would object to in the design, region by region."""
        stimuli, split = self.stimuli, Tokenizer()
        conditions = list(map(CROSS.join, stimuli.conditions))
        labels = np.array(list(map(conditions.index, stimuli.labels)))
        design = Design(labels, codes(stimuli.groups))
        surfaces = {WHOLE: Surface([split(sentence.segmented) for sentence in stimuli.sentences])}
        for where, sentences in words_by_place(stimuli, self.regions).items():
            if where != WHOLE:
                surfaces[where] = Surface([split(" ".join(words)) for words in sentences])
        for kind, gaps_in in (("length", shared.length_gaps), ("word", shared.word_gaps)):
            found = [(where, gaps_in(surfaces[where], design, conditions)) for where in surfaces]
            if places := [(where, gaps) for where, gaps in found if gaps]:
                yield _caveat(kind, places=places[:4])
        if repeats := shared.repeats(surfaces[WHOLE].duplicates, design):
            yield _caveat("duplicates", repeats=repeats)
        yield from shared.few_groups(design, conditions)
        if column := shared.unnamed_participants(stimuli, design):
            yield _caveat("participants", column=column)
        yield from shared.nesting(stimuli, design)
