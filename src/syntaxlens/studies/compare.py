"""`compare`: which representation tells the constructions apart?"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.analysis.confounds import Surface
from syntaxlens.analysis.design import Design, Matrix
from syntaxlens.analysis.geometry import linear_cka
from syntaxlens.analysis.selection import leaders
from syntaxlens.analysis.separability import Measured
from syntaxlens.core.errors import SyntaxLensError, counted
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, plain_numbers, require_choice, require_range
from syntaxlens.core.progress import collecting_notes, note, progress
from syntaxlens.models.lexicon import LexiconEncoder
from syntaxlens.models.loading import (
    EncoderOptions,
    Layers,
    Models,
    by_name,
    describe,
    load_encoder,
)
from syntaxlens.models.protocols import Encoder, HasVocabulary
from syntaxlens.models.transformer.encoder import TransformerEncoder
from syntaxlens.report.comparison import (
    ALL_MODELS,
    BASELINE,
    UNTRAINED,
    Comparison,
    Estimates,
    Sample,
    is_candidate,
)
from syntaxlens.report.folder import run_record
from syntaxlens.studies import caveats, compare_tables
from syntaxlens.studies.compare_tables import Key
from syntaxlens.studies.embedding import encode_stimuli, require_encodable
from syntaxlens.studies.factors import Factor, build_factors
from syntaxlens.text.stimuli import Stimuli
from syntaxlens.text.stimulus_reader import StimulusSource, WideColumns, read_stimuli
from syntaxlens.text.tokenizer import Tokenizer

_SAMPLE = 2000


@plain_numbers
def compare(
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
    test: StimulusSource | None = None,
    layers: Layers = None,
    compose: Names = None,
    pooling: str = "mean",
    dimensions: int = 1024,
    reshuffle: float = 0.5,
    unknown: str = "random",
    truncate: bool = False,
    resamples: int = 999,
    probe_c: float = 0.01,
    balance: bool = False,
    untrained: bool = False,
    standardized: bool = False,
    code_length: bool = False,
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
    scheduler: Scheduler = None,
) -> Comparison:
    """Measure how well each variant of each model separates each condition from the rest.

    Args:
        stimuli: A file or DataFrame of labelled sentences.
        models: `"random"`, Hugging Face ids, paths or `Encoder` objects; a dict names them.
        text, label: Columns to join as the sentence, and to cross as the condition.
        group: The column of items. Folds, intervals and tests treat a group as one unit.
        conditions: The conditions to keep.
        wide: Columns that are each a condition, as `COL`, `COL=LABEL` or a dict.
        cycle: Labels for the rows of each item, in their order.
        test: A second set. Probes are trained on `stimuli`, and results describe `test`.
        layers, compose: Narrow the variants of transformers, and of word vectors.
        dimensions: The size of `random` vectors.
        reshuffle: The share of a permutation that changes from one position to the next.
        unknown: `random` vectors for words that a lexicon lacks, or `drop` their sentences.
        resamples: Permutations for the tests; 0 turns off tests, intervals and controls.
        probe_c: The probe's inverse regularisation strength.
        balance: Train on equally many sentences of each condition, and test on all.
        untrained, standardized, code_length: Further controls.
    """
    asked = {
        name: value for name, value in locals().items() if name not in ("stimuli", "models", "test")
    }
    options = EncoderOptions(
        layers, compose, pooling, dimensions, reshuffle, seed, device, truncate, cache, scheduler
    )
    require_choice("--unknown", unknown, ("random", "drop"))
    require_range("--resamples", resamples, 0, 1_000_000)
    require_range("--probe-c", probe_c, 1e-9, 1e6)
    columns: dict[str, Any] = {
        name: asked[name]
        for name in ("text", "label", "group", "conditions", "sheet", "wide", "cycle")
    }
    settings = {
        "resamples": resamples,
        "seed": seed,
        "c": probe_c,
        "standardized": standardized,
        "code_length": code_length,
        "balance": balance,
    }
    with collecting_notes() as notes:
        parts = [read_stimuli(stimuli, need_labels=True, **columns)]
        if test is not None:
            is_workbook = isinstance(test, str | os.PathLike) and str(test).lower().endswith(
                (".xlsx", ".xlsm")
            )
            parts.append(
                read_stimuli(
                    test, need_labels=True, **{**columns, "sheet": sheet if is_workbook else None}
                )
            )
        study = _Study(parts, settings)
        encoders = _load(models, options, untrained=untrained)
        if unknown == "drop":
            parts = [_without_unknown(part, encoders) for part in parts]
            study = _Study(parts, settings)
        study.measure(encoders)
    record = run_record(
        "compare",
        seed=seed,
        options={**asked, "scheduler": scheduler and str(scheduler)},
        **{name: part.describe() for name, part in zip(("input", "test"), parts, strict=False)},
        models={name: describe(encoder) for name, encoder in encoders.items()},
        notes=notes,
    )
    return study.result(record)


def _load(models: Models, options: EncoderOptions, *, untrained: bool) -> dict[str, Encoder]:
    encoders = {}
    for name, model in by_name(models).items():
        if name in (BASELINE, ALL_MODELS) or name.endswith(UNTRAINED):
            raise SyntaxLensError(
                f"The results use the name {name!r} themselves. Give the model as ./{name}, or "
                "rename it."
            )
        encoders[name] = encoder = load_encoder(model, options)
        if untrained and isinstance(encoder, TransformerEncoder):
            encoders[name + UNTRAINED] = encoder.untrained(options.seed)
    kinds = tuple(map(type, encoders.values()))
    if options.layers is not None and TransformerEncoder not in kinds:
        note("--layers has no effect, since no model is a transformer.")
    if options.compose and LexiconEncoder not in kinds:
        note("--compose has no effect, since no model has word vectors.")
    if untrained and not any(name.endswith(UNTRAINED) for name in encoders):
        raise SyntaxLensError(
            "--untrained applies to transformers, and none was given. Leave it out."
        )
    return encoders


def _without_unknown(stimuli: Stimuli, encoders: Mapping[str, Encoder]) -> Stimuli:
    keep = np.ones(len(stimuli), bool)
    for encoder in encoders.values():
        if isinstance(encoder, HasVocabulary):
            keep &= encoder.count_unknown(stimuli.sentences)[:, 0] == 0
    note(f"Dropped {counted(int((~keep).sum()), 'sentence')} with words that some model lacks.")
    kept = stimuli.subset(keep.tolist())
    if lost := set(stimuli.labels) - set(kept.labels):
        raise SyntaxLensError(
            f"{stimuli.table.source}: every sentence of {min(lost)!r} has a word that some model "
            "lacks. Leave out --unknown drop."
        )
    return kept


class _Study:
    """One set of stimuli, or a training and a test set, and what has been measured on them."""

    def __init__(self, parts: list[Stimuli], settings: dict[str, Any]) -> None:
        for part in parts:
            require_encodable(part)
        self.parts = [_in_canonical_order(part) for part in parts]
        self.evaluated, training_rows = self.parts[-1], len(parts[0])
        self.start = training_rows if len(parts) > 1 else 0
        tokenizer = Tokenizer()
        tokens = [tokenizer(sentence) for part in self.parts for sentence in part.sentences]
        self.surface = Surface(tokens)
        test = self.evaluated if self.start else None
        self.factors = build_factors(
            self.parts[0],
            test,
            self.surface.duplicates[:training_rows],
            parts[0].conditions,
            **settings,
        )
        surface = Surface(tokens[self.start :]) if self.start else self.surface
        self.caveats = [
            *caveats.design_caveats(self.evaluated, surface, self.factors),
            *caveats.overlap_caveat(self.surface.duplicates, training_rows),
        ]
        self.sample = np.sort(
            np.random.default_rng([settings["seed"], 4]).permutation(len(self.evaluated))[:_SAMPLE]
        )
        self.measured: list[dict[Key, Measured]] = [{} for _ in self.factors]
        self.samples: dict[Key, Matrix] = {}
        self.unknown: dict[str, Any] = {}

    def measure(self, encoders: Mapping[str, Encoder]) -> None:
        for name, encoder in encoders.items():
            if isinstance(encoder, HasVocabulary):
                self.unknown[name] = encoder.count_unknown(self.evaluated.sentences)
            encoded = [encode_stimuli(encoder, name, part) for part in self.parts]
            with progress(f"Analysing {name}", len(encoded[0]), "variants") as advance:
                for variant in list(encoded[0]):
                    arrays = [own.pop(variant) for own in encoded]
                    self._add((name, variant), np.vstack(arrays) if self.start else arrays[0], None)
                    advance(1)
        for variant, (vectors, features) in self.surface.baselines().items():
            self._add((BASELINE, variant), vectors, features)

    def _add(self, key: Key, vectors: Matrix, features: Matrix) -> None:
        self.samples[key] = vectors[self.start + self.sample]
        for factor, measured in zip(self.factors, self.measured, strict=True):
            measured[key] = factor.contrast.measure(
                vectors, features, selectable=key[0] != BASELINE
            )

    def _each_factor(self) -> Iterator[tuple[Factor, dict[Key, Measured]]]:
        return zip(self.factors, self.measured, strict=True)

    def result(self, record: dict[str, Any]) -> Comparison:
        def joined(build: Any, *more: Any) -> pd.DataFrame:
            frames = [build(*pair, *more) for pair in self._each_factor()]
            return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)

        table = joined(compare_tables.results_table, self.unknown)
        ranking, best = joined(compare_tables.ranking_table), joined(compare_tables.best_table)
        blind = {
            factor.name: [key for key, own in measured.items() if own.blind]
            for factor, measured in self._each_factor()
        }
        found = [*caveats.result_caveats(table, best, ranking, blind), *self.caveats]

        main, measured = self.factors[0], self.measured[0]
        candidates = [key for key in measured if is_candidate(key[0])]
        merits = [  # a test set has no say in the choice
            measured[key].extras.get("accuracy_training", measured[key].accuracy.value).mean()
            for key in candidates
        ]
        leader = candidates[leaders(np.array(merits))[0]]
        pairs = [(*first, *second) for first, second in product(self.samples, repeat=2)]
        similarity = pd.DataFrame(
            pairs, columns=["model", "variant", "other_model", "other_variant"]
        )
        design = main.contrast.evaluated
        record["design"] = {
            "groups": len(design.group_counts),
            "folds": int(main.contrast.folds.max()) + 1,
            "smallest_p": main.contrast.relabellings.smallest_p
            if main.contrast.resamples
            else None,
            "similarity_sentences": len(self.sample),
        }
        return Comparison(
            table=table,
            ranking=ranking,
            best=best,
            similarity=similarity.assign(cka=linear_cka(list(self.samples.values())).ravel()),
            sentences=compare_tables.sentences_table(self.evaluated, main, measured, leader),
            caveats=pd.DataFrame(found, columns=["kind", "text"]),
            run=record,
            _estimates={
                key: [
                    Estimates(
                        factor.name, factor.conditions, own[key].accuracy, own[key].dprime.estimate
                    )
                    for factor, own in self._each_factor()
                ]
                for key in measured
            },
            _sample=Sample(
                leader,
                self.samples[leader],
                Design(design.labels[self.sample], design.groups[self.sample]),
                [self.evaluated.sentences[index] for index in self.sample],
            ),
        )


def _in_canonical_order(stimuli: Stimuli) -> Stimuli:
    """Sort by content, so that folds and permutations do not depend on row order or group names."""
    first: dict[str, tuple[str, str]] = {}
    keys = [
        (sentence, label.casefold())
        for sentence, label in zip(stimuli.sentences, stimuli.labels, strict=True)
    ]
    for group, key in zip(stimuli.groups, keys, strict=True):
        first[group] = min(first.get(group, key), key)
    order = sorted(
        range(len(keys)), key=lambda i: (first[stimuli.groups[i]], stimuli.groups[i], keys[i])
    )
    return replace(stimuli, entries=[stimuli.entries[index] for index in order])
