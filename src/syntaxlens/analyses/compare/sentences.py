"""Measuring every representation of whole sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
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
from syntaxlens.analyses.compare.findings import FactorFindings
from syntaxlens.analyses.compare.sites import BASELINE, BASELINES, in_plain_words, with_sites
from syntaxlens.analyses.compare.spec import Compare, Comparison
from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.core.executor import side_by_side
from syntaxlens.core.progress import progress
from syntaxlens.data.stimuli import Stimuli
from syntaxlens.models.calling import count_unknown, encode, require_encodable
from syntaxlens.models.protocols import AnyEncoder
from syntaxlens.models.sites import Site
from syntaxlens.statistics.confounds import WORD_COUNT_PROBE, Surface
from syntaxlens.statistics.design import Design, Matrix
from syntaxlens.statistics.dprime import linear_cka
from syntaxlens.statistics.intervals import FOLD_OVERLAP, interval_columns
from syntaxlens.statistics.probe import Probe
from syntaxlens.statistics.separability import MOST_CONDITIONS_PROBED_IN_PAIRS, Measured, leaders
from syntaxlens.study.formatting import short_names, shown_table, to_latex

_SAMPLE = 2000
_CAPTION = "Probe accuracy and d′ for each condition against the rest, with 95% intervals."
_TITLES = {
    "model": "Model",
    "variant": "Variant",
    "condition": "Condition",
    "n": "n",
    "accuracy": "Accuracy",
    "dprime": "d′",
    "p_probe_adjusted": "Adjusted p, probe",
    "p_adjusted": "Adjusted p, cosines",
}
_SIZES_SIDE_BY_SIDE = range(2**14, 2**23)
"""In numbers. With fewer, threads wait for Python; with more, each would need much memory."""


class SentenceStudy:
    """One set of stimuli, or a training and a test set, and what has been measured on them."""

    def __init__(self, parts: list[Stimuli], options: Compare) -> None:
        for part in parts:
            require_encodable(part.sentences, part.place)
        self.parts = [in_canonical_order(part, options.participant)[0] for part in parts]
        self.evaluated, training_rows = self.parts[-1], len(parts[0])
        self.start = training_rows if len(parts) > 1 else 0
        tokens = [words for part in self.parts for words in baseline_tokens(part)]
        self.surface = Surface(tokens)
        test = self.evaluated if self.start else None
        duplicates = self.surface.duplicates
        self.factors = build_factors(self.parts[0], test, duplicates, parts[0].conditions, options)
        surface = Surface(tokens[self.start :]) if self.start else self.surface
        self.caveats = [
            *caveats.design_caveats(self.evaluated, surface, self.factors),
            *caveats.overlap_caveat(self.surface.duplicates, training_rows),
        ]
        self.sample = np.sort(
            np.random.default_rng([options.seed, 4]).permutation(len(self.evaluated))[:_SAMPLE]
        )
        self.measured: list[dict[Site, Measured]] = [{} for _ in self.factors]
        self.samples: dict[Site, Matrix] = {}
        self.unknown: dict[str, Any] = {}

    def measure(self, encoders: Mapping[Site, AnyEncoder]) -> None:
        """Each encoder comes with the model and role that its sites get."""
        for model, encoder in encoders.items():
            name = model.label
            if (counts := count_unknown(encoder, self.evaluated.sentences)) is not None:
                self.unknown[name] = counts
            encoded = [encode(encoder, name, part.sentences, part.place) for part in self.parts]
            self._add_sites(model, encoded)
        for name, baseline in self.surface.baselines().items():
            self._keep(BASELINES[name], *self._measured(*baseline, selectable=False))

    def _add_sites(self, model: Site, encoded: list[dict[Site, Array]]) -> None:
        """`encoded` has the vectors of each part, and gives them up as they are measured."""

        def measured(site: Site) -> tuple[Matrix, list[Measured]]:
            arrays = [vectors.pop(site) for vectors in encoded]
            return self._measured(np.vstack(arrays) if self.start else arrays[0])

        sites = list(encoded[0])
        largest = max(sum(vectors[site].size for vectors in encoded) for site in sites)
        with (
            progress(f"Analysing {model.label}", len(sites), "variants") as advance,
            side_by_side(largest in _SIZES_SIDE_BY_SIDE and len(sites) > 1) as each,
        ):
            for site, found in zip(sites, each(measured, sites), strict=True):
                self._keep(replace(site, model=model.model, role=model.role), *found)
                advance(1)

    def _measured(
        self,
        vectors: Matrix,
        features: Matrix = None,
        probe: Probe | None = None,
        *,
        selectable: bool = True,
    ) -> tuple[Matrix, list[Measured]]:
        """A sample of the vectors, and their results for each factor."""
        return vectors[self.start + self.sample], [
            factor.task.measure(vectors, features, probe, selectable=selectable)
            for factor in self.factors
        ]

    def _keep(self, site: Site, sample: Matrix, results: list[Measured]) -> None:
        self.samples[site] = sample
        for measured, result in zip(self.measured, results, strict=True):
            measured[site] = result

    def _each_factor(self) -> Iterator[tuple[Factor, dict[Site, Measured]]]:
        return zip(self.factors, self.measured, strict=True)

    @property
    def sites(self) -> list[Site]:
        return list(self.measured[0])

    def estimates(self, key: tuple[str, str]) -> dict[str, Any]:
        """A representation's `accuracy` and `dprime` for the main factor. Empty if it is absent."""
        for site, result in self.measured[0].items():
            if site.key == key:
                return {"accuracy": result.accuracy, "dprime": result.dprime.estimate}
        return {}

    def difference(self, first: tuple[str, str], second: tuple[str, str]) -> pd.DataFrame:
        known = {site.key: site for site in self.sites}
        for key in (first, second):
            if tuple(key) not in known:
                raise SyntaxLensError(
                    f"There is no {key!r} in the results. Give a (model, variant) from `ranking`."
                )
        if not self.factors[0].task.options.resamples:
            raise SyntaxLensError("Differences need intervals, which resamples=0 turned off.")
        frames = []
        for factor, measured in self._each_factor():
            left, right = (measured[known[model, variant]] for model, variant in (first, second))
            dprime = None
            if left.dprime.estimate and right.dprime.estimate:
                dprime = left.dprime.estimate - right.dprime.estimate
            columns = {
                "factor": factor.name,
                "condition": factor.conditions,
                **interval_columns("accuracy", left.accuracy - right.accuracy, FOLD_OVERLAP),
                **interval_columns("dprime", dprime, 1.0),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def _leader(self) -> Site:
        """The representation with the highest accuracy. A test set has no say in the choice."""
        candidates = {
            site: result.extras.get("accuracy_training", result.accuracy.value).mean()
            for site, result in self.measured[0].items()
            if site.role == "candidate"
        }
        return list(candidates)[leaders(np.array(list(candidates.values())))[0]]

    def _similarity(self) -> pd.DataFrame:
        pairs = [(*first.key, *second.key) for first, second in product(self.samples, repeat=2)]
        table = pd.DataFrame(pairs, columns=["model", "variant", "other_model", "other_variant"])
        return table.assign(cka=linear_cka(list(self.samples.values())).ravel())

    def result(self, record: dict[str, Any]) -> Comparison:
        def joined(build: Any, *more: Any) -> pd.DataFrame:
            frames = [build(*pair, *more) for pair in self._each_factor()]
            return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)

        table, pairs = joined(tables.results_table, self.unknown), joined(tables.pairs_table)
        ranking, best = joined(tables.ranking_table), joined(tables.best_table)
        short = short_names(table["model"].unique())
        factors = []
        for factor, measured in self._each_factor():
            own = {
                name: with_sites(rows[rows["factor"] == factor.name], self.sites)
                for name, rows in (("table", table), ("pairs", pairs), ("ranking", ranking))
            }
            own["best"] = best[best["factor"] == factor.name]
            blind = [site for site, result in measured.items() if result.blind]
            factors.append(FactorFindings(factor.name, **own, blind=blind, short=short))

        main, leader, similarity = self.factors[0], self._leader(), self._similarity()
        design = main.task.evaluated
        sample = figures.Sample(
            self.samples[leader],
            Design(design.labels[self.sample], design.groups[self.sample]),
            main.conditions,
            [self.evaluated.texts[index] for index in self.sample],
        )
        top = factors[0].ranking
        top = top[(np.arange(len(top)) < 10) | (top["model"] == BASELINE)]
        result = Comparison(
            table=table,
            ranking=ranking,
            best=tables.with_variants_listed(best),
            pairs=pairs,
            similarity=similarity,
            sentences=tables.sentences_table(self.evaluated, main, self.measured[0], leader),
            caveats=[*caveats.result_caveats(factors, table), *self.caveats],
            charts=partial(figures.sentence_charts, factors, sample, similarity),
            summary=shown_table(top, {name: name for name in ("model", "variant", "accuracy")}),
            run={**record, "design": {**main.describe(), "similarity_sentences": len(self.sample)}},
            files={"results.tex": to_latex(shown_table(table, _TITLES), 3, _CAPTION)},
            findings={
                "factors": factors,
                "sample": sample,
                "leader": in_plain_words([leader], short)[0],
                "titles": _TITLES,
                "most_panels": figures.MOST_PANELS,
                "most_in_full": figures.MOST_CONDITIONS_IN_FULL,
                "most_probed_in_pairs": MOST_CONDITIONS_PROBED_IN_PAIRS,
                "word_count_c": WORD_COUNT_PROBE.c,
                "is_demo": False,
            },
        )
        self.samples.clear()  # they are large, and `difference` needs only what was measured
        result.study = self
        return result
