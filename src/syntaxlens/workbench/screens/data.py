"""Start and Data: the study's files, their roles and their edits."""

from importlib.resources import files
from typing import Any

from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    Response,
)

from syntaxlens.core import SyntaxLensError, require_choice
from syntaxlens.language.normalising import tidy
from syntaxlens.study.analysis import STIMULI
from syntaxlens.study.spec import steps
from syntaxlens.workbench import forms
from syntaxlens.workbench.folder import MOST_DESCRIBED, Values
from syntaxlens.workbench.guards import MOST_UPLOADED
from syntaxlens.workbench.screens.shared import ROWS_ON_A_PAGE, Shared, go, number, tables

_EXAMPLES: dict[str, tuple[list[str], Values]] = {
    "stimuli": (["relatives.csv", "fillers.csv"], {"command": "check", "target": "verb_position"}),
    "results": (["results.txt"], {"command": "trials"}),
}


class Files(Shared):
    def start(self, _: Fields) -> Response:
        return self.page(
            "start",
            files=self._files(),
            most=MOST_UPLOADED,
            described=MOST_DESCRIBED,
            version=self.folder.version(),
            analyses=self.folder.analyses(),
        )

    def found(self, fields: Fields) -> Response:
        self.folder.inside(file := fields.get("file", ""))
        try:
            return self.page("found", sheet=tables().sheet_of(self.folder, file))
        except SyntaxLensError:  # it may be a test suite or a file of trees
            return HTMLResponse(
                "Not read as a table; open it to see why. A question may still take it."
            )

    def example(self, fields: Fields) -> Response:
        require_choice("The example", fields.get("kind", ""), _EXAMPLES)
        names, values = _EXAMPLES[fields["kind"]]
        with self.folder.changing(fields.get("version", "")):
            paths = [self.folder.free_path(name) for name in names]
            for name, path in zip(names, paths, strict=True):
                path.write_bytes((files("syntaxlens.workbench") / "examples" / name).read_bytes())
            self.folder.save(
                {self.folder.free_name(values["command"]): values | {STIMULI: paths[0].name}}
            )
        return go("data", file=paths[0].name)

    def _shown_rows(self, sheet: Any, fields: Fields) -> tuple[Any, int, int]:
        """The rows of a page, how many fit the search, and the page's number."""
        rows, wanted = sheet.table.frame.reset_index(), fields.get("search", "").strip()
        if wanted:
            rows = rows[
                sheet.table.frame.apply(
                    lambda cells: cells.str.contains(wanted, case=False, regex=False)
                )
                .any(axis=1)
                .to_numpy()
            ]
        page = min(number(fields, "page"), max(len(rows) - 1, 0) // ROWS_ON_A_PAGE)
        return rows[page * ROWS_ON_A_PAGE :][:ROWS_ON_A_PAGE], len(rows), page

    def data(self, fields: Fields) -> Response:
        every = self._files()
        file = fields.get("file") or next(iter(every), "")
        facts: dict[str, Any] = {
            "files": every,
            "file": file,
            "fields": fields,
            "version": self.folder.version(file),
        }
        try:
            sheet = tables().sheet_of(self.folder, file) if file else None
        except SyntaxLensError as error:
            return self.page(
                "data", problem=forms.reworded(self.shortened(error), steps()["check"]), **facts
            )
        if sheet:
            rows, total, page = self._shown_rows(sheet, fields)
            facts |= {
                "rows": list(rows.itertuples(name=None)),
                "total": total,
                "page": page,
                "size": ROWS_ON_A_PAGE,
            }
            facts |= {
                "can_undo": tables().earlier_versions(self.folder, file),
                "models": self._models(),
            }
        return self.page("data", sheet=sheet, **facts)

    def roles(self, fields: Fields) -> Response:
        file, roles = fields.get("file", ""), dict[str, list[str]]()
        for name, role in zip(fields.getlist("column"), fields.getlist("role"), strict=False):
            roles.setdefault(role, []).append(name)
        with self.folder.changing(fields.get("version", ""), file):
            tables().set_roles(
                self.folder, file, roles, fields.get("sheet", "").strip(), "from_zero" in fields
            )
        return go("data", file=file)

    def edit(self, fields: Fields) -> Response:
        def change(cells: Any) -> Any:
            cells.iloc[number(fields, "row"), number(fields, "column")] = fields.get("value", "")
            # A reader passes over an empty row, so the page's later rows would be off by one.
            if not any(map(tidy, cells.iloc[number(fields, "row")])):
                raise SyntaxLensError(
                    "That would leave the row empty, so it was not saved. Use Delete."
                )
            return cells

        with self.folder.changing(fields.get("version", ""), fields.get("file", "")):
            file = tables().edit(self.folder, fields.get("file", ""), change)
            return JSONResponse({"file": file, "version": self.folder.version(file)})

    def rows(self, fields: Fields) -> Response:
        """Copy a row, delete one, or undo the last edit."""
        file = fields.get("file", "")

        def change(cells: Any) -> Any:
            if "delete" in fields:
                return cells.drop(number(fields, "delete"))
            return cells.loc[sorted([*cells.index, number(fields, "copy")])]

        with self.folder.changing(fields.get("version", ""), file):
            if "undo" in fields:
                tables().undo(self.folder, file)
            else:
                file = tables().edit(self.folder, file, change)
        return go(
            "data",
            file=file,
            **{name: fields[name] for name in ("page", "search", "model") if fields.get(name)},
        )

    def look(self, fields: Fields) -> Response:
        """The findings and the scores, each with the place of its row in the table."""
        sheet = tables().sheet_of(self.folder, fields.get("file", ""))
        rows, places = (
            self._shown_rows(sheet, fields)[0].iloc[:, 0].tolist(),
            sheet.table.frame.index,
        )
        try:
            found = self.helper.ask(
                "look",
                values=sheet.values,
                model=fields.get("model", ""),
                rows=rows,
                count=len(places),
            )
        except SyntaxLensError as error:
            raise SyntaxLensError(forms.reworded(str(error), steps()["check"])) from None
        findings = [
            each
            | {
                "at": int(places.get_indexer([each["row"] or -1])[0]),
            }
            for each in found["findings"]
            if each["kind"] not in ("read", "power")
        ]
        return self.page(
            "findings",
            findings=findings,
            targets=[
                each["message"]
                for each in found["findings"]
                if each["message"].startswith("Target words")
            ],
            scores=[(places.get_loc(row), bits) for row, bits in found["scores"]],
            size=ROWS_ON_A_PAGE,
            file=fields["file"],
        )
