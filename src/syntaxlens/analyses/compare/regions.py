"""Measuring every representation in each region: at which word do the conditions come apart?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analyses.compare import caveats, figures, tables
from syntaxlens.analyses.compare.factors import (
    Factor,
    baseline_tokens,
    build_factors,
    in_canonical_order,
)
from syntaxlens.analyses.compare.findings import region_findings
from syntaxlens.analyses.compare.sites import REGION_BASELINES, listed
from syntaxlens.analyses.compare.spec import Compare, RegionComparison
from syntaxlens.core import SyntaxLensError, counted, limits, note
from syntaxlens.core.arrays import Array
from syntaxlens.core.progress import progress
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.data.targets import Regions, Stretch, example_of, stretches
from syntaxlens.language.tokenizer import Tokenizer
from syntaxlens.models.calling import count_unknown, encode, require_encodable, require_spans
from syntaxlens.models.protocols import AnyEncoder, HasReach, HasTokenPositions, Reach
from syntaxlens.models.sites import Site
from syntaxlens.statistics.confounds import WORD_COUNT_PROBE, Surface, count_features
from syntaxlens.statistics.design import codes
from syntaxlens.statistics.intervals import FOLD_OVERLAP, holm, interval_columns
from syntaxlens.statistics.separability import Measured, choose, leaders
from syntaxlens.statistics.significance import ALPHA
from syntaxlens.study.formatting import shown_table


@dataclass
class _Region:
    name: str
    places: Array
    """Its stretches' places among all stretches."""
    factors: list[Factor]
    measured: list[dict[str, dict[Site, Measured]]] = field(default_factory=list)
    """For each factor and model: its sites, and then its own baselines."""


class RegionStudy:
    """One set of stimuli, cut into stretches, and what has been measured in each region."""

    def __init__(self, stimuli: Stimuli, regions: Regions, options: Compare) -> None:
        if not regions.aligned_on_target and len(regions.names) < 2:
            raise SyntaxLensError(
                "--by region needs regions. Give --text once for each, or name a critical word's "
                "column with --target."
            )
        if len(regions.names) > limits.REGIONS:
            raise SyntaxLensError(
                f"There are {len(regions.names)} regions, and the limit is {limits.REGIONS}. "
                "Give fewer."
            )
        require_encodable(stimuli.sentences, stimuli.place)
        conditions = stimuli.conditions
        self.words = example_of(stimuli, regions) if regions.aligned_on_target else {}
        stimuli, order = in_canonical_order(stimuli, options.participant)
        self.stimuli = stimuli
        self.stretches = stretches(stimuli, [regions.of_words[at] for at in order])
        surface = Surface(baseline_tokens(stimuli))
        self.factors = build_factors(stimuli, None, surface.duplicates, conditions, options)
        self.caveats = [*caveats.design_caveats(stimuli, surface, self.factors)]
        self.owners = np.array([stretch.sentence for stretch in self.stretches])
        self.regions = list(self._regions(regions.names))
        if not self.regions:
            raise SyntaxLensError(
                f"{stimuli.table.source}: no region is filled in enough sentences of every "
                "condition. Put the words that correspond into the same column."
            )
        self.unknown: dict[str, Array] = {}

    def _regions(self, names: list[str]) -> Iterator[_Region]:
        numbers = np.array([stretch.number for stretch in self.stretches])
        main = self.factors[0].task
        for number, name in enumerate(names):
            places = np.flatnonzero(numbers == number)
            rows = self.owners[places]
            present = np.isin(np.arange(len(self.stimuli)), rows)
            usable = main.design.members & (present & main.trainable)[:, None]
            if not all(usable[training].any(axis=0).all() for training in main.splits.training):
                note(f"The region {name!r} is left out: some condition has it in too few items.")
                continue
            factors = self.factors
            if not present.all():
                note(
                    f"The region {name!r} is empty in {counted(int((~present).sum()), 'sentence')}."
                )
                factors = [replace(factor, task=factor.task.of_rows(rows)) for factor in factors]
            yield _Region(name, places, factors, [{} for _ in factors])

    def measure(self, encoders: Mapping[Site, AnyEncoder]) -> None:
        for model, encoder in encoders.items():
            require_spans(encoder, model.label)
        sentences = [self.stimuli.sentences[index].normalised() for index in self.owners]
        spans = [stretch.span for stretch in self.stretches]
        pieces = [Sentence.of(whole[span]) for whole, span in zip(sentences, spans, strict=True)]
        for model, encoder in encoders.items():
            name = model.label
            if (counts := count_unknown(encoder, pieces)) is not None:
                self.unknown[name] = counts
            encoded = encode(
                encoder, name, sentences, lambda at: self.stimuli.place(self.owners[at]), spans
            )
            reach = encoder.reach if isinstance(encoder, HasReach) else "sentence"
            positions = (
                encoder.token_positions(sentences, spans)
                if isinstance(encoder, HasTokenPositions)
                else self._word_positions()
            )
            # Rounding differs from batch to batch, and a probe must not find the condition in it.
            same = codes(
                (self._visible(stretch, reach), stretch.span if reach != "span" else 0)
                for stretch in self.stretches
            )
            firsts = np.unique(same, return_index=True)[1][same]
            with progress(
                f"Analysing {name}", len(self.regions) * len(encoded), "sites"
            ) as advance:
                for region in self.regions:
                    for site, vectors in encoded.items():
                        key = replace(site, model=model.model, role=model.role)
                        self._add(region, model.model, key, vectors[firsts[region.places]])
                        advance(1)
                    if model.role == "candidate":
                        self._add_baselines(region, model.model, reach, positions)

    def _visible(self, stretch: Stretch, reach: Reach) -> str:
        """The text that can bear on the stretch's vector."""
        start, stop = stretch.span
        part = {"span": slice(start, stop), "before": slice(stop), "sentence": slice(None)}[reach]
        return self.stimuli.texts[stretch.sentence][part]

    def _word_positions(self) -> Array:
        tokenize, texts = Tokenizer(), self.stimuli.texts
        edges = ((texts[at][:start], texts[at][:stop]) for at, _, (start, stop) in self.stretches)
        return np.array([[len(tokenize(text)) for text in both] for both in edges])

    def _add_baselines(self, region: _Region, model: str, reach: Reach, positions: Array) -> None:
        def words(reach: Reach) -> tuple[Any, ...]:
            texts = (self._visible(self.stretches[at], reach) for at in region.places)
            return Surface(list(map(Tokenizer(), texts))).bag_of_words, None, WORD_COUNT_PROBE

        features = {
            "word": words("span"),
            "position": count_features(positions[region.places]),
            "bag_of_words": words(reach),
        }
        for name, site in REGION_BASELINES.items():
            self._add(region, model, site, *features[name])

    def _add(self, region: _Region, model: str, site: Site, *features: Any) -> None:
        for factor, measured in zip(region.factors, region.measured, strict=True):
            result = factor.task.measure(*features, selectable=site.role == "candidate")
            measured.setdefault(model, {})[site] = result

    def result(self, record: dict[str, Any]) -> RegionComparison:
        parts = [part for index in range(len(self.factors)) for part in self._tables(index)]
        table, pairs, best = (
            pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True)
        )
        by_factor = pairs.groupby("factor")["p_adjusted"]
        pairs["p_adjusted"] = by_factor.transform(lambda p: holm(p.to_numpy()))
        titles = {
            "model": "model",
            **({"factor": "factor"} if len(self.factors) > 1 else {}),
            "region": "region",
            "best": "best",
            "accuracy": "held-out accuracy",
            **({} if "accuracy" in best else {"accuracy_of_best": "accuracy"}),
            **{f"accuracy_{key}": site.variant for key, site in REGION_BASELINES.items()},
        }
        return RegionComparison(
            table=table,
            best=best,
            pairs=pairs,
            caveats=[*self.caveats, *caveats.unknown_word_caveats(table)],
            charts=partial(figures.region_charts, table, self.words),
            summary=shown_table(best, titles),
            run={**record, "design": self.factors[0].describe()},
            findings={"models": list(region_findings(table, best, pairs))},
        )

    def _tables(self, index: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]]:
        """For one factor, the results, pairs and best variant of each region and model.

        All of its regions and models are tested as one family.
        """
        parts = [
            (region, model, measured)
            for region in self.regions
            for model, measured in region.measured[index].items()
        ]
        family = [result for *_, measured in parts for result in measured.values()]
        tests = list(map(iter, tables.tests_of(self.factors[index], family)))
        for region, model, measured in parts:
            factor = region.factors[index]
            own_tests = [np.array(list(islice(p, len(measured)))) for p in tests]
            unknown = {name: counts[region.places] for name, counts in self.unknown.items()}
            table = tables.results_table(factor, measured, unknown, REGION_BASELINES, own_tests)
            sites = [site for site in measured for _ in factor.conditions]
            table["region"] = region.name
            table["baseline_for"] = [model if site.role == "baseline" else "" for site in sites]
            table["layer"] = pd.array([site.layer for site in sites], "Int64")
            of_models = {site: measured[site] for site in measured if site.role != "baseline"}
            pairs = tables.pairs_table(factor, of_models, adjust=False).assign(region=region.name)
            where = {"model": model, "factor": factor.name, "region": region.name}
            yield table, pairs, pd.DataFrame([where | self._best(factor, measured)])

    def _best(self, factor: Factor, measured: Mapping[Site, Measured]) -> dict[str, Any]:
        """The model's best variant, in the mean over conditions, against each baseline."""
        sites = [site for site in measured if site.role == "candidate"]
        means = {
            site: result.accuracy.with_mean().apply(lambda x: x[..., -1:])
            for site, result in measured.items()
        }
        tied = [sites[at] for at in leaders(np.array([means[site].value[0] for site in sites]))]
        row: dict[str, Any] = {
            "best": listed(tied, with_model=False),
            "accuracy_of_best": means[tied[0]].value[0],
        }
        row |= {f"accuracy_{name}": means[site].value[0] for name, site in REGION_BASELINES.items()}
        if not factor.task.can_nest:
            return row
        held_out = choose(factor.task, [measured[site] for site in sites]).held_out.apply(
            lambda x: x[..., -1:]
        )
        low, high = held_out.wilson_interval()
        columns = {"accuracy": held_out.value, "accuracy_low": low, "accuracy_high": high}
        gains = {name: held_out - means[site] for name, site in REGION_BASELINES.items()}
        for name, gain in gains.items():
            columns |= interval_columns(f"gain_over_{name}", gain, FOLD_OVERLAP)
        # Each region is a further chance to seem to beat the baselines.
        tail = ALPHA / max(len(self.regions), 2)
        beaten = [gain.interval(FOLD_OVERLAP, tail)[0][0] > 0 for gain in gains.values()]
        return (
            row
            | {name: value[0] for name, value in columns.items()}
            | {"beats_baselines": all(beaten)}
        )
