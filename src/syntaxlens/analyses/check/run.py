"""Reads a draft, and checks its cells, its targets, its matching and what models make of it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import nctdtrinc

from syntaxlens.analyses.check.items import Finding, Items
from syntaxlens.analyses.check.spec import Check, Checked
from syntaxlens.core import (
    SyntaxLensError,
    as_list,
    collecting_notes,
    counted,
    excerpt,
    in_words,
    limits,
    listing,
)
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Target
from syntaxlens.data.sentence import Sentence, without_word_breaks
from syntaxlens.data.stimuli import Stimuli, read_stimuli
from syntaxlens.data.targets import WHOLE, Regions, assign_regions, words_by_place, words_in
from syntaxlens.language.normalising import HOW_TO_MARK_WORDS, bare_word
from syntaxlens.language.wording import find_marker
from syntaxlens.models.calling import Scores, count_unknown, describe, score_words
from syntaxlens.models.options import Machine, Model, ModelSettings
from syntaxlens.predictors import PREDICTORS, needing
from syntaxlens.predictors.forest import FILE, Forest
from syntaxlens.predictors.frequencies import Frequencies, frequencies_for
from syntaxlens.predictors.of_stimuli import measures_of
from syntaxlens.registry import by_name, find_scorer, load_encoder
from syntaxlens.statistics.confounds import length_confounds
from syntaxlens.statistics.design import Design, codes
from syntaxlens.statistics.intervals import t_quantile
from syntaxlens.statistics.significance import ALPHA
from syntaxlens.study.charts import Chart, Intervals
from syntaxlens.study.formatting import number, short_names
from syntaxlens.study.prose import Wording

_POWER = 0.8
_FEWEST_FOR_OUTLIERS, _FAR_OUT, _LEAST_BITS = 8, 3.5, 1.0


def read_draft(request: Check) -> Stimuli:
    return read_stimuli(request.stimuli, request, request.part(TableOptions), is_draft=True)


def run(request: Check) -> Checked:
    with collecting_notes(silently=True) as notes:
        draft = read_draft(request)
        stimuli = draft.subset([bool(sentence.text) for sentence in draft.sentences])
        if not len(stimuli):
            raise SyntaxLensError(
                f"{draft.table.source} has no sentences. Name their column with --text."
            )
        regions, no_target = _regions(stimuli, request)
    found = [*_as_read(notes), *no_target]
    conditions = len(set(stimuli.labels))
    are_compared = conditions <= limits.CONDITIONS
    if not are_compared:
        said = f"There are {conditions:,} conditions, and the limit is {limits.CONDITIONS}"
        found.append(Finding("warning", f"{said}, so they were not compared. Check --label."))
    items = Items(stimuli, are_compared=are_compared)
    found += [
        *items.duplicates(),
        *([] if request.verbatim else _markers(stimuli)),
        *items.strays(),
    ]
    if regions.aligned_on_target:
        found += _unlike_targets(items, regions)
    frequencies, has_breaks = None, not any(without_word_breaks(stimuli.sentences))
    if are_compared and len(set(stimuli.labels) - {""}) > 1:
        with collecting_notes(silently=True) as notes:
            frequencies, unchecked = _frequencies(stimuli, request, has_breaks=has_breaks)
            found += [*_unmatched(items, regions, frequencies, has_breaks=has_breaks), *unchecked]
        found += [*_as_read(notes), *_power(items)]
    models = by_name(request.models) if request.models else {}
    described = {}
    for name, short in short_names(list(models)).items():
        described[name], more = _with_model(short, models[name], items, regions, request)
        found += more
    forest = None
    if names := as_list(request.predictors, commas=True):
        values, forest, _ = measures_of(stimuli, regions, names, request, "--predictors")
        found += _on_predictors(items, values, forest, is_at_target=regions.aligned_on_target)
    missing = [*_empty_cells(draft), *(Items(draft).missing() if items.versions else ())]
    table = _table([*_rows(draft, missing), *_rows(stimuli, found)])
    if path := draft.table.path:  # so that the table is the same wherever the file lies
        table["message"] = table["message"].str.replace(str(path), path.name)
    return Checked(
        table=table,
        findings={
            "found": table[~table["kind"].isin(["read", "power", "unchecked"])],
            "frequency_source": frequencies and frequencies.source,
            "has_breaks": has_breaks,
            "forests": [forest] if forest else [],
        },
        caveats=[Wording(__name__).caveat("scope")],
        charts=lambda: [("lengths", _lengths_chart(stimuli, has_breaks=has_breaks))],
        run={"input": stimuli.describe(), "models": described},
        files={FILE: forest.as_file()} if forest else {},
    )


def _rows(stimuli: Stimuli, findings: list[Finding]) -> Iterator[tuple[int | None, str, str, str]]:
    for kind, message, at in findings:
        if at is None:
            yield None, "", kind, message
        else:
            yield stimuli.entries[at].row, stimuli.entries[at].group or "", kind, message


def _table(rows: list[Any]) -> pd.DataFrame:
    """How the sheet was read, then each row's findings, then those on the whole design."""

    def place(finding: tuple[int | None, str, str, str]) -> float:
        row, _, kind, _ = finding
        return row if row is not None else -1 if kind in ("read", "warning") else np.inf

    columns = ["row", "item", "kind", "message"]
    table = pd.DataFrame(sorted(dict.fromkeys(rows), key=place), columns=columns)
    return table.astype({"row": "Int64"})


def _lengths_chart(stimuli: Stimuli, *, has_breaks: bool) -> Chart:
    sentences = stimuli.sentences
    lengths = pd.Series([sum(each.counted) if has_breaks else len(each.text) for each in sentences])
    by_label = lengths.groupby(pd.Series(stimuli.labels).replace("", "All"), sort=False)
    rows = by_label.agg(words="mean", words_low="min", words_high="max").reset_index(names="label")
    axis = f"{'Words' if has_breaks else 'Characters'} in a sentence: the mean and the range"
    return Chart([Intervals(rows, "words", "label", x_label=axis)])


def _regions(stimuli: Stimuli, target: Target) -> tuple[Regions, list[Finding]]:
    """A position that does not fit its sentence is a finding, and no reason to stop."""
    for name in as_list(target.target):
        stimuli.table.column("--target", name)
    try:
        return assign_regions(stimuli, target, may_differ=True), []
    except SyntaxLensError as error:
        if not target.target:
            raise
        said = f"{error} Until then, the targets are not checked."
        return assign_regions(stimuli, Target()), [Finding("target", said)]


def _as_read(notes: list[str]) -> Iterator[Finding]:
    for text in notes:
        if not text.startswith("Warning: "):
            yield Finding("read", text)
        else:
            yield Finding("warning", text.removeprefix("Warning: "))


def _empty_cells(stimuli: Stimuli) -> Iterator[Finding]:
    table = stimuli.table
    texts = table.columns("text")
    is_wide = len(stimuli.region_names) < len(texts)
    cells = {column: stimuli.cells(column) for column in table.columns("text", "condition", "item")}
    for at, entry in enumerate(stimuli.entries):
        text = [] if entry.sentence.text else [texts[entry.slot if is_wide else 0]]
        design = [] if entry.slot else table.columns("condition", "item")
        if empty := [table.name(column) for column in text + design if not cells[column][at]]:
            yield Finding("missing", f"The cell for {listing(empty)} is empty.", at)


def _markers(stimuli: Stimuli) -> Iterator[Finding]:
    for at, sentence in enumerate(stimuli.sentences):
        if marker := find_marker(sentence.text):
            around = excerpt(sentence.text[max(marker.at - 30, 0) :])
            said = f"{around} holds {marker.kind}, {excerpt(marker.found, 30)}, which models take"
            remedy = "Mend it, or use --replace OLD=NEW or --verbatim."
            yield Finding("marker", f"{said} for language. {remedy}", at)


def _per_item_or_once(found: list[Finding], items: Items, pattern: str) -> list[Finding]:
    """What most items do is the design, and is said once."""
    if len(found) <= max(len(items.versions) / 2, 1):
        return found
    share = f"{len(found):,} of {counted(len(items.versions), 'item')}"
    return [Finding(found[0].kind, f"{pattern} in {share}. For example: {found[0].message}")]


def _unlike_targets(items: Items, regions: Regions) -> list[Finding]:
    labels, found = items.stimuli.labels, []
    targets = list(map("".join, words_in(items.stimuli, regions, 0)))
    for sentences in items.sentences:
        counts = Counter(bare_word(targets[at]) for at in sentences)
        if len(counts) > 1:
            listed = in_words([f"{targets[at]!r} in {labels[at]}" for at in sentences[:8]])
            rarest = min(reversed(sentences), key=lambda at: counts[bare_word(targets[at])])
            found.append(Finding("target", f"The target is {listed}.", rarest))
    return _per_item_or_once(found, items, "The target word differs between conditions")


def _frequencies(
    stimuli: Stimuli, request: Check, *, has_breaks: bool
) -> tuple[Frequencies | None, list[Finding]]:
    """The word frequencies, or why there are none. The other checks can do without them."""
    if not has_breaks:
        said = "Word frequency and length in words were not checked: the text has no word breaks."
        return None, [Finding("unchecked", f"{said} {HOW_TO_MARK_WORDS}")]
    try:
        return frequencies_for([sentence.words for sentence in stimuli.sentences], request), []
    except SyntaxLensError as error:
        if request.language or request.frequency:
            raise
        return None, [Finding("unchecked", f"Word frequency was not checked. {error}")]


def _unmatched(
    items: Items, regions: Regions, frequencies: Frequencies | None, *, has_breaks: bool
) -> Iterator[Finding]:
    """Between each two conditions that are compared or, without items, each against the rest."""
    stimuli = items.stimuli
    places = words_by_place(stimuli, regions)
    every = list(chain(*places[WHOLE]))
    logged = dict(zip(every, frequencies.of(every), strict=True)) if frequencies else {}
    letters = {word: len(bare_word(word)) for word in set(every)}
    for where, written in places.items():
        texts = [list(filter(letters.get, words)) for words in written]
        sizes = [sum(letters[word] for word in words) for words in texts]
        means = [np.mean([logged.get(word, np.nan) for word in words] or np.nan) for words in texts]
        for conditions in items.pairs or [set(stimuli.labels) - {""}]:
            # A gap in letters follows from one in words, and is then not said as well.
            gaps = _gaps(stimuli, conditions, list(map(len, texts)), "words") if has_breaks else []
            for gap in gaps or _gaps(stimuli, conditions, sizes, "letters"):
                yield Finding("length", f"In {where}, {gap}.")
            for gap in _gaps(stimuli, conditions, means, frequencies.unit) if frequencies else []:
                yield Finding("frequency", f"In {where}, {gap}.")


def _on_predictors(
    items: Items, values: pd.DataFrame, forest: Forest | None, *, is_at_target: bool
) -> Iterator[Finding]:
    stimuli = items.stimuli
    if forest and forest.doubtful:
        values = values.drop(columns=needing(PREDICTORS, "trees"), errors="ignore")
        yield Finding("tree", "Memory costs are not compared until the doubtful trees are settled.")
    for name, own in values.items():
        where = (
            "At the target, " if is_at_target and name.partition(" of ")[0] in PREDICTORS else ""
        )
        for conditions in items.pairs or [set(stimuli.labels) - {""}]:
            for gap in _gaps(stimuli, conditions, own.tolist(), f"in {name}"):
                yield Finding("predictor", f"{where}{gap}.")
    for at in forest.doubtful if forest else ():
        said = f"The parser's tree has other clauses than is usual in {stimuli.labels[at]!r}."
        yield Finding("tree", f"{said} --report draws it.", at)


def _gaps(stimuli: Stimuli, conditions: Iterable[str], values: list[Any], unit: str) -> list[str]:
    """How these conditions differ in the sentences' values, each as part of a sentence."""
    kept = np.isin(stimuli.labels, list(conditions)) & np.isfinite(values)
    labels, groups = list(compress(stimuli.labels, kept)), list(compress(stimuli.groups, kept))
    names = list(dict.fromkeys(labels))
    if len(names) < 2 or len(set(groups)) < 3:
        return []
    gaps = length_confounds(np.array(values, float)[kept], Design(codes(labels), codes(groups)))
    return [
        f"{names[gap.condition]!r} averages {gap.inside:.1f} {unit} and "
        f"{repr(names[1 - gap.condition]) if len(names) == 2 else 'the rest'} {gap.outside:.1f}"
        for gap in gaps[: 1 if len(names) == 2 else 4]
    ]


def _power(items: Items) -> Iterator[Finding]:
    def detects(freedom: int, size: float) -> str:
        """For a test whose standard error is SD / √size."""
        effect = nctdtrinc(freedom, 1 - _POWER, t_quantile(freedom)) / np.sqrt(size)
        test = f"a two-sided t test at {ALPHA} has {_POWER:.0%} power"
        return f"{test} for an effect of {effect:.2f} standard deviations"

    cells = set(zip(items.stimuli.labels, items.stimuli.groups, strict=True))
    sizes = sorted(Counter(label for label, _ in cells if label).values())[:2]
    if items.pairs:
        count = min(map(len, items.pairs.values()))
        yield Finding(
            "power",
            f"With {counted(count, 'item')} in a contrast, {detects(count - 1, count)} of the "
            "items' differences. An experiment on people also needs enough participants.",
        )
    elif len(sizes) == 2 and sum(sizes) > 2:
        test = detects(sum(sizes) - 2, sizes[0] * sizes[1] / sum(sizes))
        yield Finding(
            "power",
            f"The conditions are not paired by item. With {sizes[0]:,} and {sizes[1]:,} items in "
            f"the smallest two, {test} between items.",
        )


def _with_model(
    name: str, model: Model, items: Items, regions: Regions, request: Check
) -> tuple[dict[str, Any], list[Finding]]:
    """The model's description, and its findings. Word vectors can only show unknown words."""
    stimuli, machine = items.stimuli, request.part(Machine)
    found: list[Finding] = []
    sentences = [sentence.words for sentence in stimuli.sentences]
    if scorer := find_scorer(model, machine):
        scores = score_words(scorer, name, stimuli.sentences, stimuli.place)
        unknown = list(map(compress, sentences, (scored.unknown for scored in scores)))
        if regions.aligned_on_target:
            found += _token_gaps(name, scores, items, regions)
        found += _outlying_items(name, scores, items, regions)
    else:
        encoder = load_encoder(model, ModelSettings(**vars(machine)))
        distinct = list(set(chain(*sentences)))
        counts = count_unknown(encoder, list(map(Sentence.of, distinct)))
        lacking = set() if counts is None else set(compress(distinct, counts[:, 0]))
        unknown = [compress(words, map(lacking.__contains__, words)) for words in sentences]
    lacks = [
        Finding("unknown", f"{name} does not know {listing(words)}.", at)
        for at, words in enumerate(map(dict.fromkeys, unknown))
        if words
    ]
    return describe(scorer or encoder), lacks + found


def _token_gaps(name: str, scores: list[Scores], items: Items, regions: Regions) -> list[Finding]:
    """Targets that the model splits into different numbers of tokens."""
    targets, found = list(map("".join, words_in(items.stimuli, regions, 0))), []
    both = zip(scores, regions.of_words, strict=True)
    sizes = [int(scored.n_tokens[places == 0].sum()) for scored, places in both]
    for sentences in items.sentences:
        by_size = sorted(sentences, key=sizes.__getitem__)
        low, high = by_size[0], by_size[-1]
        if sizes[low] != sizes[high]:
            said = f"{name} takes {targets[high]!r} as {counted(sizes[high], 'token')}"
            found.append(Finding("tokens", f"{said}, and {targets[low]!r} as {sizes[low]}.", high))
    if not found and len(set(sizes)) > 1:
        longer = listing(dict.fromkeys(compress(targets, np.array(sizes) > min(sizes))))
        said = f"{name} splits some targets into more tokens than the others: {longer}."
        return [Finding("tokens", said)]
    return _per_item_or_once(found, items, "The target's number of tokens differs")


def _outlying_items(
    name: str, scores: list[Scores], items: Items, regions: Regions
) -> Iterator[Finding]:
    if regions.aligned_on_target:
        both = zip(scores, regions.of_words, strict=True)
        bits = [scored.surprisal[places == 0].sum() for scored, places in both]
    else:
        bits = [scored.surprisal.sum() for scored in scores]
    where = "at the target" if regions.aligned_on_target else "over the sentence"
    for (baseline, condition), paired in items.pairs.items():
        gaps = np.array([bits[second] - bits[first] for first, second in paired])
        for at in _outliers(gaps):
            said = f"For {name}, {condition!r} less {baseline!r} is {number(gaps[at], 1)} bits"
            median = f"The median item has {number(np.nanmedian(gaps), 1)}."
            yield Finding("outlier", f"{said} {where}. {median}", paired[at][1])
    if not items.pairs:
        means = np.array([scored.surprisal.mean() for scored in scores])
        for at in _outliers(means):
            said = f"For {name}, this sentence has {means[at]:.1f} bits a word."
            median = f"The median sentence has {np.nanmedian(means):.1f}."
            yield Finding("outlier", f"{said} {median}", at)


def _outliers(values: Array) -> list[int]:
    """By Iglewicz and Hoaglin's modified z-score."""
    if np.isfinite(values).sum() < _FEWEST_FOR_OUTLIERS:
        return []
    distance = np.abs(values - np.nanmedian(values))
    far = max(_FAR_OUT * np.nanmedian(distance) / 0.6745, _LEAST_BITS)
    return np.flatnonzero(distance > far).tolist()
