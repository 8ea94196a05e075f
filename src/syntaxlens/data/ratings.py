"""Sentences, or pairs of them, and people's ratings of each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, counted, limits, listing, note, warn
from syntaxlens.data.conditions import CROSS, Plan
from syntaxlens.data.exclusions import first_reasons, rules_for_rows
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.options import Columns, Conditions, TableSources, pairs_in
from syntaxlens.data.platforms.log import Named, Source
from syntaxlens.data.platforms.recognising import PLAIN, recognised
from syntaxlens.data.platforms.tidy import asks_for_tidying, tidied
from syntaxlens.data.responses import require_ratings, with_participants
from syntaxlens.data.roles import usual_names, with_roles
from syntaxlens.data.stimuli import read_stimuli, require_likely_items
from syntaxlens.data.table import Table
from syntaxlens.data.trial_options import RatingColumns

_ANSWERS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_KEYS = ["item", "context", "sentence", "against", "condition"]
FEWEST_ITEMS = 5


class Rated(NamedTuple):
    sentences: pd.DataFrame
    """`row` (in the file), `item`, `sentence`; and `context`, `against` and `condition`, or
    none."""
    ratings: pd.DataFrame
    """`rated` (a row of `sentences`), `rating` and perhaps `participant`."""
    table: Table
    source: dict[str, Any]
    plan: Plan | None
    """None unless there are conditions to compare."""
    unrated: int
    out_of_range: int
    excluded: pd.Series
    """How many ratings --keep and --min-accuracy excluded, by reason."""
    caveats: Sequence[tuple[str, str]]


def read_ratings(sources: TableSources, named: RatingColumns, options: TableOptions) -> Rated:
    if named.wide and named.against:
        raise SyntaxLensError(
            "--against pairs a sentence with the one in --text. Leave out --wide."
        )
    source, named, caveats = _tidied_if_raw(sources, named)
    stimuli = read_stimuli(
        source,
        Columns(
            text=named.text,
            wide=named.wide,
            group=named.group,
            label=named.label,
            word_rows="apart",
            **vars(named.part(Conditions)),
        ),
        options,
    )
    require_likely_items(stimuli, named.group)
    roles = {role: getattr(named, role) for role in ("context", "against", "participant", "rating")}
    table = with_roles(stimuli.table, roles, required=["rating"])
    if table.columns("context", "against"):
        table = table.with_mended_text(["context", "against"], options.mended)
    table.require_filled(None, table.columns("against", "item"))
    rows = stimuli.row_numbers
    texts = [sentence.marked for sentence in stimuli.sentences]
    every = pd.DataFrame(
        {"row": rows, "item": stimuli.groups, "sentence": texts, "condition": stimuli.labels}
    )
    for role in ("context", "against"):
        every[role] = table.cells(role).loc[rows].tolist() if role in table.roles else ""
    if len(table.columns("rating")) != (len(table.columns("text")) if named.wide else 1):
        raise SyntaxLensError("Give --rating once, or once for each --wide column, in their order.")
    pairs = zip(table.columns("rating"), table.columns("text"), strict=False)
    by_slot = [_ratings(table, column, text).to_dict() for column, text in pairs]
    every["rating"] = [by_slot[entry.slot][entry.row] for entry in stimuli.entries]
    reasons = pd.Series(first_reasons(table, rules_for_rows(table, named)), table.frame.index)
    reasons = reasons[every["row"]]
    every = every[(reasons == "").to_numpy()]
    given = every.dropna(subset="rating").set_index("row", drop=False)
    if named.range is None:
        require_ratings(table, given["rating"])
    kept = given[given["rating"].between(*named.bounds())]
    if excluded := len(given) - len(kept):
        note(f"Of {counted(len(given), 'rating')}, excluded {excluded:,} outside --range.")
    stimulus = kept.groupby(_KEYS, sort=False).ngroup()
    table = with_participants(table, stimulus, "sentence", average=named.average)
    table.require_known(kept.index.unique(), "item", "participant")
    if "participant" in table.roles:
        table.require_filled(None, table.columns("participant"))
        people = table.identifiers("participant")
        kept = kept.assign(participant=people.loc[kept.index].to_numpy())
        if lost := set(people[every["row"]]) - set(kept["participant"]):
            who = f"{counted(len(lost), 'participant')}, such as {min(lost)!r}"
            warn(f"No ratings are left of {who}.")
    elif not named.average:
        stimulus[:] = range(len(kept))  # a sentence that happens to recur keeps each of its ratings
    sentences, ratings = _gathered(table, kept.assign(rated=stimulus.to_numpy()))
    counts = len(every) - len(given), excluded, reasons[reasons != ""].value_counts(sort=False)
    labels = set(sentences["condition"])
    plan = stimuli.plan._replace(
        cells=[cell for cell in stimuli.conditions if CROSS.join(cell) in labels]
    )
    is_a_design = all(map(all, plan.cells)) and 1 < len(labels) <= min(
        limits.CONDITIONS, len(sentences) / 2
    )
    if not is_a_design and (named.label or named.conditions):
        raise SyntaxLensError(
            f"{table.source} has ratings in {listing(labels, 5)}. Effects need 2 to "
            f"{limits.CONDITIONS} conditions, each with several sentences. Check --label and "
            "--conditions."
        )
    return Rated(
        sentences,
        ratings,
        table,
        stimuli.describe(),
        plan if is_a_design else None,
        *counts,
        caveats,
    )


def _tidied_if_raw(
    sources: TableSources, named: RatingColumns
) -> tuple[Source, RatingColumns, Sequence[tuple[str, str]]]:
    """A platform's files as the tidy table, with the options that then apply."""
    texts, ratings = as_list(named.text), as_list(named.rating)
    about = Named.of(named, task="responses")
    expected = [*texts, *ratings, *usual_names("text", "condition"), "item"]
    platform, files = recognised(sources, about, [*expected, *dict(pairs_in(named.wide))])
    if platform == PLAIN and len(files) == 1 and not asks_for_tidying(named):
        return files[0], named, ()
    if named.wide or len(texts) > 1 or len(ratings) > 1:
        raise SyntaxLensError(
            "With raw files, name one --text and one --rating, and leave out --wide. If this is a "
            "table of your own, pass --format table."
        )
    columns: Any = {
        "sentence": next(iter(texts), None),
        "response": next(iter(ratings), named.response),
    }
    tidy = tidied(platform, files, replace(about, **columns))
    if (lacks := tidy.rows["sentence"] == "").any():
        raise SyntaxLensError(
            f"{tidy.own.place(lacks.idxmax())}: this response has no sentence. Name their column "
            "with --text, or a table of the items with --stimuli."
        )
    person = None if named.average else "participant"
    roles: Any = {"text": "sentence", "rating": "response", "group": "item", "participant": person}
    roles["label"] = "condition" if named.label else None
    return tidy.table, replace(named, **roles), tidy.caveats


def _ratings(table: Table, column: int, text: int) -> pd.Series:
    """As numbers. A choice may be yes or no, or name one of two columns, or quote its sentence."""
    note(f"Ratings of {table.name(text)!r} from {table.name(column)!r}.")
    sides = {table.roles["against"][0]: 0.0, text: 1.0} if "against" in table.roles else {}
    answers = _ANSWERS | {table.name(side).casefold(): value for side, value in sides.items()}
    cells = table.cells(column).astype(object)
    choices = cells.map(str.casefold).map(answers)
    for side, value in sides.items():
        choices[(cells != "") & (cells == table.cells(side).astype(object))] = value
    numbers = table.numbers(column, choices.index[choices.isna()])
    if choices.notna().any() and not numbers.dropna().isin([0, 1]).all():
        raise SyntaxLensError(
            f"{table.place(choices.first_valid_index())}: {table.name(column)!r} mixes choices "
            "with ratings on a scale. Write all of them as numbers."
        )
    return choices.fillna(numbers)


def _gathered(table: Table, kept: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sentences, and the ratings of each."""
    sentences = kept.drop_duplicates("rated")[["row", *_KEYS]].reset_index(drop=True)
    if (items := sentences["item"].nunique()) < FEWEST_ITEMS or kept["rating"].nunique() < 2:
        raise SyntaxLensError(
            f"{table.source} has ratings of {counted(items, 'item')}, with "
            f"{counted(kept['rating'].nunique(), 'distinct value')}. A correlation needs "
            f"{FEWEST_ITEMS} items, and ratings that vary. Check --rating, --group and --range."
        )
    return sentences, kept.drop(columns=["row", *_KEYS]).reset_index(drop=True)
