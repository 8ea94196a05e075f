"""Qualtrics, which has a row for each person and a column for each question."""

import os
import re
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, excerpt, listing, note
from syntaxlens.data.options import pairs_in
from syntaxlens.data.platforms import log
from syntaxlens.data.platforms.log import Log, Named, Source, cells_in
from syntaxlens.data.table import Table, as_text, name_key

_ABOUT_THE_RESPONSE = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration\(inseconds\)|finished|response"
    r"(id|set)|recipient.*|externalreference|location(l|a).*|distributionchannel|userlanguage|v\d+"
    r"|q(recaptcha|relevantid|ballot).*|sc\d+"
)
_NO_ANSWER = re.compile(r"(First Click|Last Click|Page Submit|Click Count|_DO(_.*)?|_TEXT)$")
_IN_A_SERIES = re.compile(r"\d+(_.+)|(.+_)\d+")
_ON_A_SCALE = re.compile(r"([+-]?\d+(?:\.\d+)?)(?:\s*[-–=:.(]?\s*[^\d\s].*)?")
_TRIED_OUT = ("Survey Preview", "Survey Test", "Spam", "1", "2", "8", "9")
_FEWEST_IN_A_SERIES = 4


def read_qualtrics(source: Source, named: Named) -> Log:
    table = log.table_of(source, named, "ResponseId", "V1")
    texts = dict(enumerate(table.frame.iloc[0]))
    has_ids = len(table) > 1 and '"ImportId"' in "".join(table.frame.iloc[1])
    is_heading = np.arange(len(table)) <= has_ids
    if is_heading.all():
        raise SyntaxLensError(f"{table.source} holds no responses. Export it again.")
    table = table.subset((~is_heading).tolist())
    if table.header[0] == "V1":  # the old export has these names in its second row
        header = [
            texts[at] if re.fullmatch(r"V\d+", name) else name
            for at, name in enumerate(table.header)
        ]
        table = log.as_table(table.source, table.frame.set_axis(header, axis=1))
    finished = cells_in(table, "Finished")
    for row in finished.index[finished == ""][:1] if (finished != "").any() else ():
        raise SyntaxLensError(f"{table.place(row)}: the row is cut off. Export the file again.")
    others = [
        at
        for at, name in enumerate(table.header)
        if not _ABOUT_THE_RESPONSE.fullmatch(name_key(name))
    ]
    embedded = [at for at in others if texts[at] == table.header[at]]
    asked = [
        at
        for at in others
        if at not in embedded
        and not (_NO_ANSWER.search(table.header[at]) or named.mentions(table.header[at]))
    ]
    chosen = _chosen(table, asked, as_list(named.questions))
    if rest := [table.name(at) for at in asked if at not in chosen]:
        note(f"{table.source}: set apart {counted(len(rest), 'other question')}: {listing(rest)}.")
    sentences = _without_instructions({at: texts[at] for at in chosen}, table)
    answers = table.frame[chosen].to_numpy(object)
    _require_one_question(table, sentences)
    is_trial_run = cells_in(table, "Status").isin(_TRIED_OUT)
    is_trial_run |= cells_in(table, "DistributionChannel").isin(["preview", "test"])
    address = cells_in(table, "IPAddress")
    people = {
        "submission": np.arange(len(table)),
        "sender": address.where(address.str.contains(r"\d[.:]\d"), ""),
        "finished": ~finished.str.lower().isin(["false", "0"]),
        "apart": np.where(is_trial_run, "previews, tests and spam", ""),
    }
    lines = table.frame.index.repeat(len(chosen))
    rows = pd.DataFrame(people).loc[lines]
    rows["item"] = np.tile([table.name(at) for at in chosen], len(table))
    rows["sentence"] = np.tile(np.array(list(sentences.values()), object), len(table))
    rows["response"] = _as_numbers(as_text(pd.Series(answers.ravel(), lines, object))).array
    rows.loc[(rows["response"] == "") & (rows["apart"] == ""), "apart"] = "unanswered questions"
    kept = {table.header[at] for at in embedded}
    own = log.named_columns(table, lambda name: name in kept or named.mentions(name))
    checks = [name for name, answer in pairs_in(named.expected) if answer]
    return Log(table.source, rows, own.loc[lines], hidden=checks)


def _chosen(table: Table, asked: list[int], typed: list[str]) -> list[int]:
    """Those that --questions names; or else a loop's or a matrix's, or those on one scale."""
    if typed:
        return sorted({at for entry in typed for at in _named(table, asked, entry)})
    series = pd.Series({at: _series_of(table.header[at]) for at in asked}, dtype=object)
    long = series[series.map(series.value_counts()) >= _FEWEST_IN_A_SERIES].index.tolist()
    if 2 * len(long) > len(asked):
        return long
    numbers, labelled = {}, []
    for at in asked:
        points = {cell: _point_of(cell) for cell in table.cells(at).unique() if cell}
        if points and all(points.values()):
            numbers[at] = list(map(float, points.values()))
            labelled += [float(point) for cell, point in points.items() if cell != point]
    low, high = min(labelled, default=0), max(labelled, default=0)
    on_it = [at for at in numbers if low <= min(numbers[at]) and max(numbers[at]) <= high]
    if low < high and 2 * len(on_it) > len(asked):
        return on_it
    names = [table.name(at) for at in asked] or ["Q1"]
    raise SyntaxLensError(
        f"{table.source}: it is not plain which of {listing(names)} are the trials. Name them with "
        f"--questions, as in {names[0]}:{names[-1]}."
    )


def _named(table: Table, asked: list[int], entry: str) -> list[int]:
    first, colon, last = entry.partition(":")
    if colon:
        start, stop = (table.column("--questions", name.strip()) for name in (first, last))
        found = [at for at in asked if start <= at <= stop]
    else:
        found = [at for at in asked if fnmatchcase(table.header[at].lower(), entry.lower())]
    if not found:
        raise table.lacks(entry, "--questions")
    return found


def _series_of(name: str) -> str:
    """`_Q17` for a loop's `3_Q17`, and `Q5_` for a matrix's `Q5_3`."""
    match = _IN_A_SERIES.fullmatch(name)
    return match[1] or match[2] if match else name


def _without_instructions(texts: dict[int, str], table: Table) -> dict[int, str]:
    """Each question's text, less the whole sentences that its series, or all, begin or end with."""
    series = pd.Series({at: _series_of(table.header[at]) for at in texts})
    bare = dict(texts)
    for _, members in series.groupby(series.where(series.duplicated(keep=False), "")):
        own = [texts[at] for at in members.index]
        if len(set(own)) > 1:
            (start,) = re.findall(r"^(?:.*(?: [-–—]|[?:.]) )?", _shared_start(own))[:1]
            shared_end = _shared_start([text[::-1] for text in own])[::-1]
            (end,) = re.findall(r"(?: [-–—] .*|(?<=[.?!]) \S.*)?$", shared_end)[:1]
            bare |= {at: texts[at].removeprefix(start).removesuffix(end) for at in members.index}
    first = next(iter(texts))
    if bare[first] != texts[first]:
        note(f"{table.source}: read {excerpt(texts[first], 120)} as {excerpt(bare[first])}.")
    return bare


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 - letter by letter is meant


def _require_one_question(table: Table, sentences: dict[int, str]) -> None:
    """A loop may ask two things of each sentence, and their answers must not be pooled."""
    loops = pd.Series(
        {at: re.findall(r"^\d*", table.header[at])[0] + sentences[at] for at in sentences}
    )
    for _, alike in loops[loops.duplicated(keep=False)].groupby(loops):
        if ((table.frame[alike.index] != "").sum(axis=1) > 1).any():
            raise SyntaxLensError(
                f"{table.source}: {listing(map(table.name, alike.index))} ask about the same text. "
                "Name one question for each with --questions, as in '*_Q17'."
            )


def _point_of(answer: str) -> str:
    """`5` for `5- Very much`. It is empty if the answer starts with no number."""
    return match[1] if (match := _ON_A_SCALE.fullmatch(answer)) else ""


def _as_numbers(answers: pd.Series) -> pd.Series:
    is_a_scale = all(map(_point_of, filter(None, answers.unique())))
    return as_text(answers, _point_of) if is_a_scale else answers
