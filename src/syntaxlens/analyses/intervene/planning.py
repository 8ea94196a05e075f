"""What will be edited: the tasks, their folds, and each model's protocol. It needs no weights."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from syntaxlens.analyses.intervene.spec import METHODS, Intervene
from syntaxlens.core import SyntaxLensError, as_list, note, require_choice
from syntaxlens.core.arrays import Array
from syntaxlens.core.files import sha256_of
from syntaxlens.core.options import flag, options_of
from syntaxlens.data.formats.decoding import content_suffix, existing_file, parse_json, read_text
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Target, groups_in
from syntaxlens.data.pairs import PairedTask, task_from_sheet, task_from_suite
from syntaxlens.data.stimuli import Stimuli, read_stimuli
from syntaxlens.data.suites import syntaxgym_suite
from syntaxlens.data.templates import holds_templates, read_template, task_from_template
from syntaxlens.models.options import chosen_layers
from syntaxlens.models.transformer.pretrained import Pretrained
from syntaxlens.registry import by_name, load_transformer
from syntaxlens.statistics.contrasts import contrasts_of

FOLDS, MOST_ITEMS_LEARNED_FROM = 5, 500


class Protocol(NamedTuple):
    methods: tuple[str, ...]
    layers: tuple[int, ...]
    steps: int
    seed: int
    masked: bool


class Folds(NamedTuple):
    tested: list[Array]
    """For each fold, its items."""
    learned_from: Array
    """The items that any fold learns from."""
    training: Array
    """(those items, folds)."""


class Plan(NamedTuple):
    source: dict[str, Any]
    methods: tuple[str, ...]
    tasks: list[PairedTask]
    folds: list[Folds]
    models: dict[str, tuple[Pretrained, Protocol]]


def plan_for(request: Intervene) -> Plan:
    tasks, source = _read(request)
    versions = tasks[0].pairs[0].versions
    first, second = (f"{text.context} → {text.continuation.strip()}" for text in versions)
    note(f"The first pair of {tasks[0].name}: {first!r} and {second!r}.")
    folds = [_folds_of(task, request.seed) for task in tasks]
    asked = as_list(request.methods, commas=True)
    if not asked and not tasks[0].training:
        note("Learned directions take far longer, and are left out unless --methods names them.")
        asked = [name for name in METHODS if name != "learned"]
    methods = tuple(name for name in METHODS if name in (asked or METHODS))
    models = {}
    for name, model in by_name(request.models).items():
        scorer = load_transformer(model, "edit")
        layers = tuple(chosen_layers(request.layers, name, scorer.depth, lowest=1))
        protocol = Protocol(
            methods, layers, request.steps, request.seed, scorer.measure == "pseudo"
        )
        models[name] = scorer.pretrained, protocol
    return Plan(source, methods, tasks, folds, models)


def _read(request: Intervene) -> tuple[list[PairedTask], dict[str, Any]]:
    """The tasks of a sheet, a suite or templates, and what the record says of their file."""
    file, content = request.part(TableOptions), None
    path = (
        existing_file(request.stimuli) if isinstance(request.stimuli, str | os.PathLike) else None
    )
    if path and content_suffix(path) == ".json":  # which may also be a table
        text = read_text(path, file.encoding)
        if text.lstrip().startswith("{") and ('"templates"' in text or '"predictions"' in text):
            content = parse_json(text, str(path))
    wanted = as_list(request.task, commas=True)
    if wanted and not holds_templates(content):
        raise SyntaxLensError(
            "--task chooses among CausalGym's templates. Leave it out for this file."
        )
    if path is None or content is None:
        sheet = read_stimuli(request.stimuli, request, file, need_labels=True)
        return [task_from_sheet(part, request) for part in _planned_parts(sheet)], sheet.describe()
    if holds_templates(content):
        _refuse_columns(f"{path} holds templates", request)
        for name in wanted:
            require_choice("--task", name, content)
        names = dict.fromkeys(wanted or content)
        templates = [read_template(path, name, content[name], file) for name in names]
        tasks = [task_from_template(template, request.seed) for template in templates]
    else:
        _refuse_columns(f"{path} is a suite", request, but=("conditions", "target"))
        suite = syntaxgym_suite(path, content, file)
        groups, target = groups_in(request.conditions) or [[]], as_list(request.target)
        tasks = [task_from_suite(suite, names, target, file.join) for names in groups]
        if len(tasks) > 1:
            tasks = [replace(task, name=" / ".join(task.conditions)) for task in tasks]
    return tasks, {"source": str(path), "sha256": sha256_of(path)}


def _planned_parts(sheet: Stimuli) -> Iterator[Stimuli]:
    """Each planned pair of conditions is a task. Two levels give one in each cell of the rest."""
    every = contrasts_of(sheet.plan, dict.fromkeys(sheet.labels, frozenset()))
    pairs = [each.pair for each in every if each.is_planned and len(each.weights) == 2]
    cells = dict(zip(sheet.plan.labels, sheet.conditions, strict=True))
    for pair in pairs:
        part = sheet.subset([label in pair for label in sheet.labels])
        yield replace(part, order=[cells[label] for label in pair])
    if not pairs:
        yield sheet


def _refuse_columns(what: str, request: Intervene, but: Collection[str] = ()) -> None:
    for name, declared in (options_of(Columns) | options_of(Target)).items():
        is_given = getattr(request, name) and getattr(request, name) != declared.default
        if is_given and name not in but:
            raise SyntaxLensError(f"{what}, to which {flag(name)} does not apply. Leave it out.")


def _folds_of(task: PairedTask, seed: int) -> Folds:
    """Items are dealt by their text, so that the order of rows changes nothing."""
    if task.training:
        tested = [np.arange(task.training, len(task.pairs))]
        return Folds(tested, np.arange(task.training), np.ones((task.training, 1), bool))
    texts = [pair.contexts for pair in task.pairs]
    order = sorted(range(len(texts)), key=lambda at: (sorted(texts[at]), task.pairs[at].item))
    dealt = np.random.default_rng([seed, 0]).permutation(order)
    tested = [dealt[fold::FOLDS] for fold in range(FOLDS)]
    pool = dealt[:MOST_ITEMS_LEARNED_FROM]
    if len(pool) < len(dealt):
        note(f"{task.name}: directions are found on {len(pool)} items, and tested on all.")
    held_out = [{text for item in items for text in texts[item]} for items in tested]
    training = np.array([[seen.isdisjoint(texts[item]) for seen in held_out] for item in pool])
    if not training.any(axis=0).all():
        raise SyntaxLensError(
            f"{task.pairs[0].place}: so many items share a context that none is left to find a "
            "direction on, once those tested are set aside. Add items with other words."
        )
    return Folds(tested, pool, training)
