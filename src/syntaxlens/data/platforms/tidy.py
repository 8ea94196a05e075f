"""From any platform's logs to the one tidy table: a row for each word read, or each response."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, collecting_notes, counted, listing, note
from syntaxlens.core.options import options_of
from syntaxlens.data.exclusions import ACCURACY
from syntaxlens.data.eye_measures import MEASURES
from syntaxlens.data.options import TableSources
from syntaxlens.data.platforms import log, submissions, words
from syntaxlens.data.platforms.events import Events
from syntaxlens.data.platforms.log import Named, Source
from syntaxlens.data.platforms.recognising import PLAIN, PLATFORMS, name_of, recognised
from syntaxlens.data.responses import in_ms
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import Table, as_text, name_key
from syntaxlens.data.trial_options import RawFiles

FIRST_COLUMNS = ["participant", "item", "condition", "trial", "sentence"]
_COLUMNS = {
    "responses": ["response", "time", "correct"],
    "reading": ["position", "word", "time", "correct"],
    "maze": ["position", "word", "time", "correct"],
    "eyes": ["position", "word", *MEASURES, "correct"],
}
_ANSWERED = "questions, whose answers stand in the rows of their trials"


@dataclass
class Tidy:
    platform: str
    task: str
    """`reading`, `maze`, `eyes` or `responses`."""
    rows: pd.DataFrame
    own: Table
    """For the same rows, the experimenter's columns, and where each row came from."""
    hidden: set[str]
    people: pd.DataFrame
    """A row for each submission."""
    set_apart: dict[str, int]
    """How many rows of the files are not among `rows`, by reason."""
    caveats: Sequence[tuple[str, str]] = ()
    """The warnings about the files, for a report."""

    def own_columns(self, carried: Sequence[int] | None = None) -> dict[str, pd.Series]:
        """All that are not hidden, or those at these places, with codes for platforms' ids."""
        shown = (at for at, name in enumerate(self.own.header) if name not in self.hidden)
        columns: dict[str, pd.Series] = {}
        for at in shown if carried is None else carried:
            name, cells = self.own.name(at), self.own.without_ids(at)
            if name not in self.rows:
                columns[name] = cells
            elif (as_text(self.rows[name]).astype(object) != cells.astype(object)).any():
                columns[f"input_{name}"] = cells
        return columns

    @cached_property
    def table(self) -> Table:
        """As if the tidy table had been saved and read, with all that an option can name."""
        columns = {name: as_text(cells) for name, cells in self.rows.items()}
        for at, name in enumerate(self.own.header):
            columns.setdefault(f"input_{name}" if name in columns else name, self.own.cells(at))
        people = self.people.set_index("participant").rename(columns={"accuracy": ACCURACY})
        for name in ("finished", "attempt", ACCURACY):
            columns.setdefault(
                name, as_text(self.rows["participant"], as_text(1 * people[name]).get)
            )
        frame = pd.DataFrame(dict(enumerate(columns.values())))
        return replace(self.own, header=list(columns), frame=frame)

    def table_of_words(self) -> Table:
        """The same, if every row has a word, for an analysis that needs the text."""
        if self.task == "responses":
            raise SyntaxLensError(
                f"{self.own.source} has responses, but no words that were read. Name their column "
                "with --word, or analyse the responses with `ratings` or `cloze`."
            )
        table, is_blank = self.table, self.rows["word"] == ""
        if not is_blank.any():
            return table
        if self.task == "eyes":
            raise SyntaxLensError(
                f"{table.place(is_blank.idxmax())}: the report lacks words of this text. Give the "
                "report of interest areas, or a table of the sentences, with --stimuli."
            )
        note(f"Set apart {counted(is_blank.sum(), 'blank screen')} with no word.")
        trials = [self.rows["participant"], self.rows["trial"]]
        before = is_blank.groupby(trials, observed=True).cumsum()
        positions = {table.header.index("position"): as_text(self.rows["position"] - before)}
        return table.with_cells(positions).subset(~is_blank)


def read_tidy(sources: TableSources, named: Named) -> Tidy:
    expected = [*usual_names("word", "time", "response", "participant"), *as_list(named.columns)]
    return tidied(*recognised(sources, named, expected), named)


def asks_for_tidying(named: RawFiles) -> bool:
    """Whether any option was given that a plain table cannot follow as it stands."""
    names = options_of(RawFiles).keys() - {"format"}
    return any(getattr(named, name) is not None for name in names)


def as_written_or_tidied(
    sources: TableSources, named: Named, expected: Sequence[str]
) -> tuple[Table, Tidy | None]:
    """One plain table as it stands, unless an option needs more. Anything else is tidied."""
    platform, files = recognised(sources, named, expected)
    if platform == PLAIN and len(files) == 1 and not asks_for_tidying(named):
        return log.table_of(files[0], named, *expected), None
    tidy = tidied(platform, files, named)
    return tidy.table, tidy


def tidied(platform: str, files: Sequence[Source], named: Named) -> Tidy:
    """Read the files, give their columns roles, keep the trials, and check the submissions."""
    with collecting_notes() as notes:
        tidy = _tidied(platform, files, named)
    warnings = (text.removeprefix("Warning: ") for text in notes if text.startswith("Warning: "))
    return replace(tidy, caveats=[("files", text) for text in warnings])


def _tidied(platform: str, files: Sequence[Source], named: Named) -> Tidy:
    try:
        events = Events(platform, files, named)
        everyone = submissions.listed(events.rows, events.own)
        task = _keep_one_task(events, named)
    except SyntaxLensError as error:
        if platform != PLAIN or named.format:
            raise
        known = ", ".join(each.title for name, each in PLATFORMS.items() if name != PLAIN)
        raise SyntaxLensError(
            f"{name_of(files[0])}: its first lines are those of no known platform ({known}), and "
            f"it cannot be read as a plain table of trials. {error}"
        ) from None
    own, rows = events.own, events.rows
    del events.rows  # which is as large as the table
    if rows["time"].notna().any():
        submissions.require_one_unit(rows, own)
        unit = "ms" if named.time_unit == "auto" and "time" not in events.found else named.time_unit
        rows["time"] = in_ms(rows["time"], events.found.get("time", ["time"])[0], own.source, unit)
    if task != "responses":
        rows = words.completed(rows, own, events.sentences, named)
    rows = words.with_sentences_as_items(rows)
    rows, people, copies = submissions.checked(rows, everyone, own, events.checks)
    events.counts["copies of another submission"] += copies
    if task == "maze" and (errors := ((rows["correct"] == 0) & rows["time"].notna()).sum()):
        note(f"{counted(errors, 'time')} went with a wrong choice; --keep correct=1 excludes such.")
    own = own.rows_at(rows["row"].to_numpy())
    hidden = {own.name(at) for at in own.frame if (own.cells(at) == "").all()} | events.hidden
    hidden.update(
        *(events.found.get(role, ()) for role in ("participant", "word", "time", "sentence"))
    )
    hidden.update(
        names[0] for role, names in events.found.items() if list(map(name_key, names)) == [role]
    )
    optional = [name for name in ("region", "response") if (rows[name] != "").any()]
    rows = rows.filter(dict.fromkeys(FIRST_COLUMNS + _COLUMNS[task] + optional)).reset_index(
        drop=True
    )
    rows = rows.astype({name: int for name in ("trial", "position") if name in rows})
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.remove_unused_categories()
    counts = {reason: int(count) for reason, count in events.counts.items() if count}
    roles = "".join(f"; {role} from {listing(names)}" for role, names in events.found.items())
    note(
        f"{own.source} ({PLATFORMS[platform].title}): {counted(len(rows), 'row')}, by "
        f"{counted(rows['participant'].nunique(), 'participant')}{roles}."
    )
    if counts:
        note(
            f"Set apart: {'; '.join(f'{reason} ({count:,})' for reason, count in counts.items())}."
        )
    return Tidy(platform, task, rows, own, hidden, people, counts)


def _keep_one_task(events: Events, named: Named) -> str:
    """Keep the rows of words, with the answer to their trial's question; or else the answers."""
    for reason in filter(None, events.rows["apart"].unique()):
        events.leave_out(events.rows["apart"] == reason, reason)
    events.leave_out(~events.rows["is_word"] & ~events.rows["is_answer"], log.OTHER_EVENTS)
    rows = events.rows = words.with_trials(events.rows, events.own, in_order=not events.is_plain)
    is_practice = rows["is_practice"].groupby(rows["key"]).transform("any")
    events.leave_out(is_practice & rows["is_word"], "words of practice trials")
    events.leave_out(is_practice[events.rows.index], "answers in practice trials")
    rows = events.rows
    tasks = {"maze": rows["is_maze"], "reading": rows["is_word"] & ~rows["is_maze"]}
    present = [name for name, where in tasks.items() if where.any()]
    if len(present) > 1 and not named.task:
        raise SyntaxLensError(
            f"{events.own.place(max(where.idxmax() for where in tasks.values()))}: the file has "
            "both self-paced reading and the Maze, whose times cannot be pooled. Choose with "
            "--task reading or --task maze."
        )
    task = named.task or next(iter(present), "responses")
    is_kept = tasks.get(task, rows["is_answer"])
    if not is_kept.any():
        raise SyntaxLensError(
            f"{events.own.source} has no trials of the task {task!r}, other than practice. Check "
            "--task, --practice, --word and --response."
        )
    events.leave_out(~is_kept.groupby(rows["key"]).transform("any"), "rows of other tasks")
    rows = events.rows = words.with_answers(events.rows, events.own, named, task)
    if task != "responses":
        events.leave_out(rows["is_answer"], _ANSWERED)
        return "eyes" if "skipped" in rows else task
    events.leave_out(rows["is_word"], "words of the sentences that were judged")
    events.leave_out(events.rows["is_spare"], _ANSWERED)
    is_bare = (events.rows[["item", "sentence"]] == "").all(axis=1)
    if is_bare.all():
        raise events.own.lacks("item", "--group")
    if "item" in events.found:  # then what has none is an instruction or a questionnaire
        is_bare = events.rows["item"] == ""
    events.leave_out(is_bare, "answers with no item")
    return task
