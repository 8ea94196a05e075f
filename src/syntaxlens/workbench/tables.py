"""A file as the Data screen shows it, and the working copy that takes its edits."""

import csv
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from syntaxlens.core import SyntaxLensError, as_list, collecting_notes, limits
from syntaxlens.core.files import atomic_file
from syntaxlens.data.formats.decoding import existing_file
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.formats.table_writer import guarded
from syntaxlens.data.platforms.log import Named
from syntaxlens.data.platforms.recognising import PLAIN, PLATFORMS, recognised
from syntaxlens.data.platforms.tidy import tidied
from syntaxlens.data.roles import (
    GOOD_AND_BAD,
    PRIMES_AND_TARGETS,
    USUAL_NAMES,
    find_role,
    usual_names,
)
from syntaxlens.data.table import Table
from syntaxlens.study.analysis import STIMULI, located_option, study_options
from syntaxlens.study.spec import steps
from syntaxlens.workbench.folder import MOST_DESCRIBED, Folder, Values, listed

EDITED = "edited"
_HISTORY, _MOST_UNDONE = ".workbench/undo", 50
_READING = ("sheet", "no_header", "encoding")
_ROLES = {
    "check": {"text": "text", "label": "condition", "group": "item", "target": ""},
    "trials": {
        **{"participant": "participant", "group": "item", "label": "condition", "sentence": "text"},
        **{role: role for role in ("word", "position", "time", "region", "response", "correct")},
    },
}
"""The step that keeps a file's roles, and for each of its options the role that is guessed."""
_EXPECTED = (
    *usual_names(*USUAL_NAMES),
    *(names[0] for names in (*GOOD_AND_BAD, *PRIMES_AND_TARGETS)),
)


class Sheet(NamedTuple):
    table: Table
    platform: str
    """Empty for a plain table. A platform's file is shown as its tidy table."""
    notes: list[str]
    keeper: str
    values: Values
    """Those of the step that keeps its roles, whether or not the study has that yet."""

    @property
    def names(self) -> list[str]:
        return [self.table.name(at) for at in self.table.frame]

    @property
    def is_editable(self) -> bool:
        return self.keeper == "check" and not self.table.lost

    def in_order(self) -> list[int]:
        """The columns that have a role come first, so that the sentences are in view."""
        named = {name for own in self.roles().values() for name in own}
        return sorted(self.table.frame, key=lambda at: self.table.name(at) not in named)

    def guesses(self) -> dict[str, str]:
        """For each option, the column that is taken if none is named."""
        table, found = self.table, dict[str, str]()
        for key, role in sorted(
            _ROLES[self.keeper].items(), key=lambda pair: pair[1] not in ("text", "word")
        ):
            column = find_role(table, role) if role else None
            if column is not None and table.name(column) not in found.values():
                table, found[key] = table.with_role(role, [column]), table.name(column)
        return found

    def roles(self) -> dict[str, list[str]]:
        """For each option, its columns: those that the user named, or else the guess."""
        guesses = self.guesses()
        return {key: as_list(self.values.get(key, guesses.get(key))) for key in _ROLES[self.keeper]}

    def labels(self) -> list[str]:
        columns = [
            at for name in self.roles()["label"] if (at := self.table.find(name)) is not None
        ]
        found = self.table.cells(columns[0]).unique() if len(columns) == 1 else []
        return list(filter(None, found[: limits.CONDITIONS]))


def users_of(folder: Folder, file: str) -> dict[str, Values]:
    """The analyses of a file, with those that keep its roles first."""
    users = {
        name: values
        for name, values in folder.analyses().items()
        if listed(values.get(STIMULI)) == [file]
    }
    return dict(sorted(users.items(), key=lambda entry: entry[1]["command"] not in _ROLES))


def sheet_of(folder: Folder, file: str, own: Values | None = None) -> Sheet:
    """As the study reads it, or else with these options."""
    own = next(iter(users_of(folder, file).values()), {}) if own is None else own
    folder.inputs({"command": "check", STIMULI: file})
    path = existing_file(
        located_option(study_options(steps()["check"])[STIMULI], file, folder.root)
    )
    reading = tuple(
        (key, str(own[key]) if key == "sheet" else own[key]) for key in _READING if key in own
    )
    table, platform, notes = _read(path, (path.stat().st_mtime_ns, path.stat().st_size), reading)
    of_people = platform or any(
        find_role(table, role) is not None for role in ("time", "participant")
    )
    keeper = own["command"] if own.get("command") in _ROLES else "trials" if of_people else "check"
    kept = {
        key: own[key]
        for key in (*_ROLES[keeper], *_READING, "target_base", "wide", "replace", "verbatim")
        if key in own
    }
    kept = {key: value for key, value in kept.items() if key in study_options(steps()[keeper])}
    return Sheet(
        replace(table, source=file),
        platform,
        notes,
        keeper,
        own if own.get("command") == keeper else {"command": keeper, STIMULI: file, **kept},
    )


@lru_cache(MOST_DESCRIBED)
def _read(
    path: Path, _: tuple[int, int], reading: tuple[tuple[str, Any], ...]
) -> tuple[Table, str, list[str]]:
    named = Named(**dict(reading))
    with collecting_notes(silently=True) as notes:
        platform, files = recognised(path, named, _EXPECTED)
        if platform == PLAIN:
            table = read_table(
                files[0], named, expected=_EXPECTED, bare="sentence", size=limits.TRIALS
            )
        else:
            table = tidied(platform, files, named).table
    title = "" if platform == PLAIN else PLATFORMS[platform].title
    return table, title, [text.replace(str(path), path.name) for text in dict.fromkeys(notes)]


def set_roles(
    folder: Folder, file: str, roles: dict[str, list[str]], sheet_name: str, from_zero: bool
) -> None:
    """The analyses of this file follow, wherever they had the same columns before."""
    users = users_of(folder, file)
    own = {key: value for key, value in next(iter(users.values()), {}).items() if key != "sheet"}
    sheet = sheet_of(folder, file, own | ({"sheet": sheet_name} if sheet_name else {}))
    before, guesses = next(iter(users.values()), {}), sheet.guesses()
    wanted: Values = {"sheet": sheet_name or None, "target_base": 0 if from_zero else None}
    for key in _ROLES[sheet.keeper] if roles else ():
        names = roles.get(key, [])
        if not names and guesses.get(key) in roles.get("", ()):
            raise SyntaxLensError(
                f"The column {guesses[key]!r} has its role by its name. To take that away, give "
                "the role to another column, or rename this one."
            )
        wanted[key] = (
            None if names in ([], [guesses.get(key)]) else names[0] if len(names) == 1 else names
        )
    if not any(values["command"] == sheet.keeper for values in users.values()):
        users[folder.free_name(sheet.keeper)], before = sheet.values, before | sheet.values
    for values in users.values():
        for key in wanted.keys() & study_options(steps()[values["command"]]).keys():
            if values.get(key) in (before.get(key), None) or values["command"] == sheet.keeper:
                values[key] = wanted[key]
    folder.save(
        {
            name: {key: value for key, value in values.items() if value is not None}
            for name, values in users.items()
        }
    )


def edit(folder: Folder, file: str, change: Callable[[pd.DataFrame], pd.DataFrame]) -> str:
    """Change the working copy, and give its name. The first edit makes it, and the study
    follows."""
    sheet, users = sheet_of(folder, file), users_of(folder, file)
    if not sheet.is_editable:
        raise SyntaxLensError(
            f"{file} cannot be edited here: it holds what people did, or formulas with no values."
        )
    cells = sheet.table.frame.astype(object).reset_index(drop=True)
    changed, copy = change(cells.copy()), file
    if not _history(folder, file).is_dir():
        path = folder.free_path(f"{EDITED}/{Path(file).stem}.csv")
        write_rows(path, [sheet.names, *cells.to_numpy().tolist()])
        copy = f"{EDITED}/{path.name}"
        _history(folder, copy).mkdir(parents=True, exist_ok=True)
        same = {
            name: values
            for name, values in users.items()
            if values.get("sheet") == sheet.values.get("sheet")
        }
        moved = same or {folder.free_name("check"): sheet.values}
        folder.save(
            {
                name: {key: value for key, value in values.items() if key not in _READING}
                | {STIMULI: copy}
                for name, values in moved.items()
            }
        )
    earlier = earlier_versions(folder, copy)
    number = int(earlier[-1].stem) + 1 if earlier else 1
    shutil.copyfile(folder.inside(copy), folder.inside(f"{_HISTORY}/{copy}/{number:08}.csv"))
    for old in earlier[:-_MOST_UNDONE]:
        old.unlink()
    write_rows(folder.inside(copy), [sheet.names, *changed.to_numpy().tolist()])
    return copy


def undo(folder: Folder, file: str) -> None:
    for last in earlier_versions(folder, file)[-1:]:
        last.replace(folder.inside(file))


def _history(folder: Folder, file: str) -> Path:
    """Only a working copy has one, so no other file is ever written to."""
    return folder.inside(
        f"{_HISTORY}/{file}" if Path(file).parts[:-1] == (EDITED,) else f"{_HISTORY}/none/none"
    )


def earlier_versions(folder: Folder, file: str) -> list[Path]:
    return sorted(
        path for path in _history(folder, file).glob("[0-9]" * 8 + ".csv") if not path.is_symlink()
    )


def write_rows(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(map(guarded, row) for row in rows)
