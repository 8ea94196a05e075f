"""jsPsych and Gorilla, whose rows are events and whose columns are mostly the experimenter's."""

import html
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, limits, warn
from syntaxlens.data.formats.table_reader import json_table
from syntaxlens.data.platforms import log
from syntaxlens.data.platforms.log import Log, Named, Source, cells_in
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import MISSING, Table, as_text, cell_text, identifier, name_key
from syntaxlens.language.normalising import tidy

_OF_JSPSYCH = (
    *("trial_type", "trial_index", "time_elapsed", "internal_node_id", "plugin_version", "rt"),
    *("stimulus", "response", "responses", "key_press", "button_pressed", "question_order"),
    *("view_history", "success", "timeout", "failed_images", "failed_audio", "failed_video"),
)
_NAMES_A_WORD = re.compile(r"(?i)(presented|current|shown|displayed|spr)?[_. ]?words?")
_TAG = re.compile(r"<[^<>]*>")
_OF_GORILLA = re.compile(
    r"(?i)(event|utc|local|experiment|tree|repeat|schedule|participant|checkpoint|task|branch|"
    r"randomiser|counterbalance|screen|zone|object|component|response|reaction|absolute|onset|clock)"
    r"([ .-].*)?|attempt|(in)?correct|dishonest|[xy].coordinate|timed.out|trial.number"
)


def read_jspsych(source: Source, named: Named) -> Log:
    """As JSON, whatever the file's name, or as CSV."""
    if isinstance(source, Path) and re.match(r"\s*[\[{]", log.start_of(source, named)):
        source = json_table(source, named, limits.TRIALS)
    table = log.table_of(source, named, "trial_type", "trial_index")
    index = table.numbers(table.column("a header", "trial_index"))
    for row in index.index[index.isna()][:1]:
        raise SyntaxLensError(
            f"{table.place(row)}: this event has no trial_index. The file was cut off here, or has "
            "rows from elsewhere. Download it again, or remove the row."
        )
    own = log.named_columns(table, bool).apply(as_text, args=(_without_null,))
    own["§submission"] = (index.diff() < 0).cumsum()
    words = named.word or next(filter(_NAMES_A_WORD.fullmatch, own), "")
    own = _a_row_for_each_word(own, words, table)
    given = log.as_table(table.source, own)
    response = as_text(cells_in(given, "response", "responses", "button_pressed"), _only_answer)
    timed = ["spr_rts", "rt_word", "rt"]
    has_input = (response != "") | (cells_in(given, named.time or "", *timed) != "")
    has_input = has_input.groupby(level=0).transform("any")  # the words after a Maze's error too
    plugin = cells_in(given, "trial_type")
    rows = pd.DataFrame({"submission": own.pop("§submission"), "response": response})
    rows["apart"] = np.where(has_input, "", log.OTHER_EVENTS)
    rows["is_maze"] = (plugin == "maze") & (cells_in(given, words) != "")
    rows["sentence"] = as_text(cells_in(given, "stimulus"), _without_markup)
    rows.loc[plugin.str.contains("image|audio|video|canvas").to_numpy(), "sentence"] = ""
    usual = {"word": [words], "time": timed, "participant": ["prolific_pid", "run_id"]}
    hidden = [name for name in own if name_key(name) in map(name_key, _OF_JSPSYCH)]
    return Log(table.source, rows, own, usual | {"position": ["region_number"]}, hidden)


def _without_null(cell: str) -> str:
    return "" if cell in ("null", "undefined", "NA") else cell


def _parsed(cell: str) -> Any:
    """In a CSV file, lists and objects stand as JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell) if cell[:1] in "[{" else cell
    return cell


def _only_answer(cell: str) -> str:
    """A survey gives even a single answer under the name of its question."""
    answers = _parsed(cell)
    is_single = isinstance(answers, dict) and len(answers) == 1
    return tidy(cell_text(*answers.values())) if is_single else cell


def _without_markup(cell: str) -> str:
    return tidy(
        html.unescape(_TAG.sub(" ", re.sub(r"</?(b|i|u|em|strong|span)\b[^<>]*>", "", cell)))
    )


def _a_row_for_each_word(own: pd.DataFrame, words: str, table: Table) -> pd.DataFrame:
    """Plugins for self-paced reading and the Maze log a sentence's words and times as lists."""
    if (column := log.as_table(table.source, own).find(words)) is None:
        return own
    is_listed = own.iloc[:, column].str.startswith('["') | own.iloc[:, column].str.startswith("[n")
    if not is_listed.any():
        return own
    lists = own[is_listed].astype(object).map(lambda cell: _parsed(cell_text(cell)))
    lengths = lists.map(lambda cell: len(cell) if isinstance(cell, list) else -1)
    counts = lengths.iloc[:, column]
    several = [name for name in own if (lengths[name] == counts).any()]
    for name in several:
        for row in lists.index[(lengths[name] > counts) | (lengths[name] < 0)][:1]:
            raise SyntaxLensError(
                f"{table.place(row)}: {name!r} does not have a value for each word, as it does in "
                "other rows. Mend the row, or remove it."
            )
        # A Maze that ends at an error has fewer times than words.
        padded = zip(lists[name], counts - lengths[name], strict=True)
        lists[name] = [cells + [None] * lacking for cells, lacking in padded]
    rows = own[is_listed].assign(**lists[several]).explode(several)
    rows[several] = rows[several].map(lambda cell: tidy(cell_text(cell)))
    return log.stacked([own[~is_listed], rows]).sort_index(kind="stable")


def read_gorilla(source: Source, named: Named) -> Log:
    """From either Task Builder. A row counts if it records a response."""
    table = log.table_of(source, named, "Event Index", "Participant Private ID")
    person, last = cells_in(table, "Participant Private ID"), table.frame.index[-1]
    person = as_text(person.mask(person == "").ffill())
    if cells_in(table, "Event Index")[last] != "END OF FILE":
        warn(f"{table.place(last)}: Gorilla's END OF FILE is missing, so the file may be cut off.")
    kind = cells_in(table, "Response Type", "Zone Type").str.lower()
    is_answer = kind.str.startswith("response")
    is_screen = kind.isin(["continue", "continue_keyboard"]) & bool(named.word)
    is_later = is_answer & ~as_text(cells_in(table, "Attempt"), identifier).isin(
        [*MISSING, "NA", "1"]
    )
    parts = cells_in(table, "Component Name", "Zone Type").str.lower()
    for row in parts.index[parts.str.contains("reading") & (not named.time)][:1]:
        raise SyntaxLensError(
            f"{table.place(row)}: in a reading zone, Reaction Time runs from the start of the "
            "screen. Name a column of each word's own time with --time, and the words with --word."
        )
    is_screen |= parts.str.contains("reading")
    status = cells_in(table, "Participant Status")
    rows = pd.DataFrame(
        {
            "submission": person.cat.codes,
            "participant": person,
            "sender": cells_in(table, "Participant Public ID"),
            "finished": status.isin(["", "complete"]),
            "is_answer": is_answer,
            "apart": np.select(
                [is_later, is_answer | is_screen], ["later attempts", ""], log.OTHER_EVENTS
            ),
            "response": cells_in(table, "Response").where(is_answer, ""),
        }
    )
    rows.loc[rows["sender"].isin(["BLIND", "BLINDED"]), "sender"] = ""
    if (column := table.find("Correct")) is not None:  # it is 0 wherever nothing is scored
        correct = table.truths(column, rows.index[is_answer])
        is_scored = correct.groupby(cells_in(table, "display")[is_answer], observed=True)
        rows["correct"] = correct.where(is_scored.transform("max") > 0)
    is_timed = name_key("Reaction Time").__eq__
    own = log.named_columns(
        table,
        lambda name: (
            named.mentions(name) or is_timed(name_key(name)) or not _OF_GORILLA.fullmatch(name)
        ),
    )
    prefixed = {name: re.sub(r"^Spreadsheet(: |\.\.)", "", name) for name in own}
    own = own.rename(columns={old: new for old, new in prefixed.items() if not named.mentions(old)})
    own = own.loc[:, ~own.columns.duplicated()]
    return Log(table.source, rows, own, {"time": ["Reaction Time"], "word": []}, ["Reaction Time"])


def read_plain(source: Source, named: Named) -> Log:
    """Any other table with a row for each word or trial."""
    expected = [*usual_names("word", "time", "response", "participant"), *(named.columns or ())]
    table = log.table_of(source, named, *expected)
    rows = pd.DataFrame({"submission": 0}, table.frame.index)
    return Log(table.source, rows, log.named_columns(table, bool))
