"""All the files' events in one table, with a role for each of the experimenter's columns."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from syntaxlens.core import Names, SyntaxLensError, as_list, counted, digest, listing, note
from syntaxlens.core.files import sha256_of
from syntaxlens.data.conditions import CROSS, label_spellings
from syntaxlens.data.options import pairs_in
from syntaxlens.data.platforms import joining, log
from syntaxlens.data.platforms.log import Log, Named, Source, either
from syntaxlens.data.platforms.recognising import OF_LINES, PLAIN, PLATFORMS
from syntaxlens.data.platforms.words import Sentences
from syntaxlens.data.privacy import tells_of_a_machine
from syntaxlens.data.roles import usual_names
from syntaxlens.data.table import Table, as_text, identifier, is_truth, joined_cells

_TEXT = "participant sender item condition label sentence word response region apart"
_LACKING = {
    **dict.fromkeys(("position", "time", "correct", "finished"), np.nan),
    **dict.fromkeys(("is_maze", "is_blank", "is_answer"), False),
}
_LABELS_A_PART = re.compile(r"(?i)type|label|cond|phase|block|task|display|group|exp|part|section")
_PRACTICE = re.compile(r"(?i)(^|[^a-z])(pract?(i[cs]e)?|training|warm.?up)(?![a-z])|^practi[cs]e")
_FLAGS_PRACTICE = re.compile(r"(?i)^(is.?)?practi[cs]e$")


class Events:
    """Each of `rows` knows its `row` in `own`, which holds the experimenter's columns."""

    def __init__(self, platform: str, files: Sequence[Source], named: Named) -> None:
        self.named, self.is_plain = named, platform == PLAIN
        self.logs = [PLATFORMS[platform].read(file, named) for file in files]
        self.counts: Counter[str] = sum((Counter(each.left_out) for each in self.logs), Counter())
        self.hidden = {name for each in self.logs for name in each.hidden}
        self.found: dict[str, list[str]] = {}
        """The names of the columns that were taken, by role."""
        self.own = _own_columns(self.logs, files, "line" if platform in OF_LINES else "row")
        rows = log.stacked([each.rows.assign(file=at) for at, each in enumerate(self.logs)])
        self.rows, self.given = rows.reset_index(drop=True), set(rows)
        empty = as_text(pd.Series("", self.rows.index))
        lacking = dict.fromkeys(_TEXT.split(), empty) | _LACKING | {"row": self.rows.index}
        self.rows = self.rows.assign(
            **{name: lacking[name] for name in lacking.keys() - self.given}
        )
        if len({each.has_every_word for each in self.logs}) > 1:
            raise SyntaxLensError(
                "These are reports of both fixations and interest areas. Give one kind, or name "
                "the interest areas with --stimuli."
            )
        self.sentences = Sentences(is_complete=self.logs[0].has_every_word)
        if platform == "qualtrics":
            self._tell_lists_apart()
        self._find_people()
        self._find_texts()
        self._find_measures()
        self.checks = self._score_answers()
        self._mark_practice()
        self.logs = []

    def leave_out(self, where: pd.Series, reason: str) -> None:
        if where.any():
            self.counts[reason] += where.sum()
            self.rows = self.rows[~where]

    def _tell_lists_apart(self) -> None:
        """Each list's survey may use the same names for other questions."""
        if self.rows.groupby("item", observed=True)["sentence"].nunique().max() > 1:
            lists = as_text(self.rows["file"], lambda at: f"list{at + 1}")
            self.rows["item"] = joined_cells([lists, self.rows["item"]], "-")

    def _columns(self, role: str, typed: Names, option: str = "") -> list[int]:
        """Those that the user named or else the first, with a usual name, that is well filled."""
        columns = [self.own.column(option or f"--{role}", name) for name in as_list(typed)]
        is_settled = role in self.given and role not in ("item", "condition", "sentence")
        if not (columns or is_settled or self.logs[0].usual.get(role) == []):
            names = [name for each in self.logs for name in each.usual.get(role, ())]
            if role == "sentence":
                names += as_list(self.named.texts)
            names += usual_names("text" if role == "sentence" else role)
            found = (self.own.find(name) for name in dict.fromkeys(names) if name != "group")
            is_trial = self.rows["apart"] == ""
            fitting = (at for at in found if at is not None and self._fits(role, at))
            filled = {at: (self.own.cells(at)[is_trial] != "").sum() for at in fitting}
            columns = [at for at in filled if filled[at] >= 0.9 * max(1, *filled.values())][:1]
        if columns:
            self.found[role] = list(map(self.own.name, columns))
        return columns

    def _fits(self, role: str, column: int) -> bool:
        """Whether a column that has a usual name can be what that name suggests."""
        name, cells = self.own.name(column), self.own.cells(column)
        if any(name in taken for taken in self.found.values()):
            return False
        if role == "participant" and not self.is_plain:  # a "subject" may be a grammatical one
            sittings = [self.rows["file"], self.rows["submission"]]
            return cells.mask(cells == "").groupby(sittings).nunique().max() == 1
        if role == "correct":
            return all(map(is_truth, cells.unique()))
        if role == "position":
            return all(identifier(cell).isdecimal() for cell in cells.unique() if cell)
        return not (role == "sentence" and name in self.hidden)

    def _take(self, role: str, typed: Names, option: str = "", separator: str = "") -> None:
        """Give a role its text from the experimenter's columns, wherever they are filled."""
        if columns := self._columns(role, typed, option):
            is_a_name = role in ("participant", "item", "condition")
            cells = list(map(self.own.identifiers if is_a_name else self.own.cells, columns))
            self.rows[role] = either(joined_cells(cells, separator), self.rows[role])

    def _find_people(self) -> None:
        rows = self.rows
        self._take("participant", self.named.participant)
        if self.is_plain and "participant" in self.found:
            self.own.require_filled(None, [self.own.header.index(self.found["participant"][0])])
        elif "participant" in self.found:  # a platform logs an id only once it is known
            names = rows["participant"].mask(rows["participant"] == "")
            sittings = [rows["file"], rows["submission"]]
            rows["participant"] = as_text(names.groupby(sittings).ffill().groupby(sittings).bfill())
        keys = ["file", "submission", "participant"]
        rows["submission"] = rows.groupby(keys, observed=True, sort=False).ngroup()

    def _find_texts(self) -> None:
        named, rows = self.named, self.rows
        if named.task != "responses" or named.word:
            self._take("word", named.word)
        rows["is_word"] = (rows["word"] != "") | rows["is_blank"] | ("skipped" in rows)
        self._take("item", named.group, "--group", "-")
        if named.stimuli is not None and not joining.take_interest_areas(self.sentences, named):
            if None not in map(self.own.find, as_list(named.label)):
                self._take("condition", named.label, "--label", CROSS)
            self.own = joining.with_stimuli(self.own, rows, named)
            self.found.pop("condition", None)
        self._take("condition", named.label, "--label", CROSS)
        if "condition" in self.found:
            pairs = rows[["condition", "item"]].drop_duplicates()
            spellings = label_spellings(self.own, pairs["condition"], pairs["item"])
            rows["condition"] = as_text(rows["condition"], lambda cell: spellings.get(cell, cell))
        # What a platform logs with a word may be the masked line, or only the sentence's hash.
        rows["sentence"] = rows["sentence"].mask(rows["is_word"], "")
        self._take("sentence", named.sentence)
        if self.sentences.is_complete and not (named.sentence or self.is_plain):
            self.sentences.fallback = rows["sentence"]
            rows["sentence"] = rows["sentence"].mask(rows["is_word"], "")
        self._take("region", named.region)

    def _find_measures(self) -> None:
        named, rows, own = self.named, self.rows, self.own
        is_trial, is_word = rows["apart"] == "", rows["is_word"]
        self._take("response", named.response)
        for column in self._columns("position", named.position):
            rows["position"] = own.numbers(column, rows.index[is_word & is_trial])
        for column in self._columns("correct", named.correct):
            rows["correct"] = own.truths(column, rows.index[is_trial])
        for column in self._columns("time", named.time) if "skipped" not in rows else ():
            rows["time"] = own.numbers(column, rows.index[is_trial])
        is_answer = rows["is_answer"] | (rows["response"] != "") | rows["correct"].notna()
        if not (is_word | is_answer).any():
            is_answer = rows["time"].notna()
        if self.is_plain and "response" in self.found:  # even an empty one
            is_answer |= ~is_word.any()
        rows["is_answer"] = is_answer & ~is_word
        if not (is_trial & (is_word | is_answer)).any():
            raise SyntaxLensError(
                f"{own.source} has no words that were read, and no responses. Its own columns are "
                f"{listing(own.header, 20) or 'none'}. Name one with --word or --response."
            )

    def _score_answers(self) -> pd.Series | None:
        """Recode the answers, and mark them. Gives each submission's share of checks passed."""
        rows, recoded = self.rows, dict(pairs_in(self.named.answers))
        if unused := recoded.keys() - set(rows["response"].unique()):
            note(f"No answer is {listing(sorted(unused))}, which --answers names.")
        rows["response"] = as_text(rows["response"], lambda cell: recoded.get(cell, cell))
        checks = []
        for name, answer in pairs_in(self.named.expected):
            cells = as_text(self.own.cells(self.own.column("--expected", name)), str.casefold)
            is_asked = (cells != "") & (bool(answer) | rows["is_answer"])
            given = as_text(rows["response"], lambda cell, own=answer: (own or cell).casefold())  # type: ignore[misc]
            is_right = cells.astype(object) == given.astype(object)
            if not is_right[is_asked].any():
                held, wanted = (filter(None, each[is_asked].unique()) for each in (cells, given))
                raise SyntaxLensError(
                    f"{self.own.source}: {name!r} holds {listing(held, 5)}, which never matches "
                    f"{listing(wanted, 5)}. Check --expected, or recode with --answers, as in "
                    "F=yes."
                )
            if answer:
                checks.append(is_right.groupby(rows["submission"]).max())
            else:
                rows["correct"] = rows["correct"].mask(is_asked, 1.0 * is_right)
        return pd.concat(checks, axis=1).mean(axis=1) if checks else None

    def _mark_practice(self) -> None:
        """Any column that seems to label the parts of a session can mark it."""
        rows, typed = self.rows, [name.casefold() for name in as_list(self.named.practice)]
        own = dict(zip(self.own.header, map(self.own.cells, self.own.frame), strict=True))
        labels = [
            rows["condition"],
            rows["label"],
            *(own[name] for name in own if _LABELS_A_PART.search(name)),
        ]
        is_label = (lambda cell: cell.casefold() in typed) if typed else _PRACTICE.search
        marks = [cells.isin(list(filter(is_label, cells.unique()))) for cells in labels]
        flags = () if typed else filter(_FLAGS_PRACTICE.search, own)
        marks += [own[name].str.lower().isin(["1", "true", "yes"]) for name in flags]
        rows["is_practice"] = np.any(marks, axis=0) & (typed != ["none"])
        if typed not in ([], ["none"]) and not rows["is_practice"].any():
            raise SyntaxLensError(
                "No trial has the label that --practice names. Choose from "
                f"{listing(rows['condition'].unique())}, or give none."
            )


def _own_columns(logs: Sequence[Log], files: Sequence[Source], noun: str) -> Table:
    """Without any that tell of a person's address or browser."""
    frame = log.stacked([each.own for each in logs])
    if private := [name for name in frame if tells_of_a_machine(name, frame[name].cat.categories)]:
        note(f"Left out {listing(private)}, since no output may hold addresses or browser details.")
    sizes = [len(each.own) for each in logs]
    sources = pd.Categorical([each.source for each in logs]).repeat(sizes)
    sums = [sha256_of(own) if isinstance(own, Path) else own.describe()["sha256"] for own in files]
    more = f" and {counted(len(logs) - 1, 'more file')}" if len(logs) > 1 else ""
    return log.as_table(
        logs[0].source + more,
        frame.drop(columns=private).reset_index(drop=True),
        origins=pd.DataFrame({"file": sources, "line": frame.index}),
        row_noun=noun,
        checksum=digest(sums) if more else sums[0],
    )
