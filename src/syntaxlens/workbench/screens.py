"""The six screens and their actions. pandas is slow to import, so what needs it is loaded late."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.resources import files
from itertools import permutations
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.background import BackgroundTask
from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)

from syntaxlens.core import SyntaxLensError, counted, require_choice
from syntaxlens.study.analysis import STIMULI, study_options
from syntaxlens.study.result import REPORT
from syntaxlens.study.spec import Spec, Stage, steps
from syntaxlens.workbench import forms, results
from syntaxlens.workbench.folder import RESULTS, ConflictError, Folder, Values, listed
from syntaxlens.workbench.guards import MOST_UPLOADED
from syntaxlens.workbench.jobs import Runs, Worker

_ROWS_ON_A_PAGE, _MOST_TRIED, _LONGEST_TRIED = 50, 10, 500
# A report may come from anyone, so it is shown with no scripts.
_INERT = {
    "Content-Security-Policy": (
        "sandbox allow-same-origin; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        "frame-ancestors 'self'"
    )
}
_EXAMPLES: dict[str, tuple[list[str], Values]] = {
    "stimuli": (["relatives.csv", "fillers.csv"], {"command": "check", "target": "verb_position"}),
    "results": (["results.txt"], {"command": "trials"}),
}


def _tables() -> Any:
    return import_module("syntaxlens.workbench.tables")


def _link(screen: str, **fields: Any) -> str:
    return f"/{screen}?{urlencode(fields)}".rstrip("?")


def _go(screen: str, **fields: Any) -> Response:
    return RedirectResponse(_link(screen, **fields), 303)


def _number(fields: Fields, name: str) -> int:
    return int(fields[name]) if fields.get(name, "").isdecimal() else 0


class Screens:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.queue = folder, Runs(folder)
        self.helper = Worker(folder)
        """For quick answers, which must not wait for a run."""
        self._pages = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._pages.globals |= {
            "link": _link,
            "label_of": forms.label_of,
            "steps": steps(),
            "study": folder.root.name,
        }
        self._pages.filters |= {"counted": counted, "label": forms.label_of}
        self._pages.filters["reworded"] = partial(forms.reworded, spec=steps()["check"])

    def close(self) -> None:
        self.queue.cancel()
        self.queue.worker.kill()
        self.helper.kill()

    def page(self, template: str, /, status: int = 200, **facts: Any) -> Response:
        is_busy = any(run.is_busy for run in self.queue.every)
        return HTMLResponse(
            self._pages.get_template(f"{template}.html.jinja").render(is_busy=is_busy, **facts),
            status,
        )

    def shortened(self, error: object) -> str:
        return str(error).replace(f"{self.folder.root}{os.sep}", "")

    def _values(self, name: str) -> Values:
        analyses = self.folder.analyses()
        require_choice("The analysis", name, analyses)
        return analyses[name]

    def _files(self) -> list[str]:
        """Those that the study uses come first, the latest foremost."""
        used = [
            str(file)
            for values in reversed(self.folder.analyses().values())
            for file in listed(values.get(STIMULI))
        ]
        return list(dict.fromkeys([*used, *self.folder.contents()[0]]))

    def _models(self) -> list[str]:
        used = [
            model
            for values in self.folder.analyses().values()
            for model in listed(values.get("models"))
        ]
        return list(dict.fromkeys([*forms.MODELS, *self.folder.contents()[1], *map(str, used)]))

    def start(self, _: Fields) -> Response:
        return self.page(
            "start",
            files=self._files(),
            most=MOST_UPLOADED,
            version=self.folder.version(),
            analyses=self.folder.analyses(),
        )

    def found(self, fields: Fields) -> Response:
        self.folder.inside(file := fields.get("file", ""))
        try:
            return self.page("found", sheet=_tables().sheet_of(self.folder, file))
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
                path.write_bytes((files(__package__) / "examples" / name).read_bytes())
            self.folder.save(
                {self.folder.free_name(values["command"]): values | {STIMULI: paths[0].name}}
            )
        return _go("data", file=paths[0].name)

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
        page = min(_number(fields, "page"), max(len(rows) - 1, 0) // _ROWS_ON_A_PAGE)
        return rows[page * _ROWS_ON_A_PAGE :][:_ROWS_ON_A_PAGE], len(rows), page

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
            sheet = _tables().sheet_of(self.folder, file) if file else None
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
                "size": _ROWS_ON_A_PAGE,
            }
            facts |= {
                "can_undo": _tables().earlier_versions(self.folder, file),
                "models": self._models(),
            }
        return self.page("data", sheet=sheet, **facts)

    def roles(self, fields: Fields) -> Response:
        file, roles = fields.get("file", ""), dict[str, list[str]]()
        for name, role in zip(fields.getlist("column"), fields.getlist("role"), strict=False):
            roles.setdefault(role, []).append(name)
        with self.folder.changing(fields.get("version", ""), file):
            _tables().set_roles(
                self.folder, file, roles, fields.get("sheet", "").strip(), "from_zero" in fields
            )
        return _go("data", file=file)

    def edit(self, fields: Fields) -> Response:
        def change(cells: Any) -> Any:
            cells.iloc[_number(fields, "row"), _number(fields, "column")] = fields.get("value", "")
            return cells

        with self.folder.changing(fields.get("version", ""), fields.get("file", "")):
            file = _tables().edit(self.folder, fields.get("file", ""), change)
            return JSONResponse({"file": file, "version": self.folder.version(file)})

    def rows(self, fields: Fields) -> Response:
        """Copy a row, delete one, or undo the last edit."""
        file = fields.get("file", "")

        def change(cells: Any) -> Any:
            if "delete" in fields:
                return cells.drop(_number(fields, "delete"))
            return cells.loc[sorted([*cells.index, _number(fields, "copy")])]

        with self.folder.changing(fields.get("version", ""), file):
            if "undo" in fields:
                _tables().undo(self.folder, file)
            else:
                file = _tables().edit(self.folder, file, change)
        return _go(
            "data",
            file=file,
            **{name: fields[name] for name in ("page", "search", "model") if fields.get(name)},
        )

    def look(self, fields: Fields) -> Response:
        """The findings and the scores, each with the place of its row in the table."""
        sheet = _tables().sheet_of(self.folder, fields.get("file", ""))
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
            size=_ROWS_ON_A_PAGE,
            file=fields["file"],
        )

    def trying(self, fields: Fields) -> Response:
        models = [model for model in self._models() if model != "random"]
        return self.page("try", fields=fields, models=models, version=self.folder.version())

    def _tried(self, fields: Fields) -> list[str]:
        sentences = list(filter(None, map(str.strip, fields.get("text", "").splitlines())))
        if not 0 < len(sentences) <= _MOST_TRIED or max(map(len, sentences)) > _LONGEST_TRIED:
            raise SyntaxLensError(
                f"Type 1 to {_MOST_TRIED} sentences of up to {_LONGEST_TRIED} characters, one on "
                "each line. For more, add a file on the Start screen."
            )
        return sentences

    def attempt(self, fields: Fields) -> Response:
        return self.page(
            "tried",
            **self.helper.ask(
                "attempt", sentences=self._tried(fields), model=fields.get("model", "")
            ),
        )

    def waiting(self, _: Fields) -> Response:
        title, done, total, unit = self.helper.progress or ("Loading the model…", 0, 0, "")
        return PlainTextResponse(f"{title}: {done:,} of {total:,} {unit}" if total else title)

    def keep(self, fields: Fields) -> Response:
        """The sentences that were tried become a file, and an analysis of it."""
        with self.folder.changing(fields.get("version", "")):
            path, name = self.folder.free_path("tried.csv"), self.folder.free_name("score")
            _tables().write_rows(path, [["sentence"], *zip(self._tried(fields))])
            self.folder.save(
                {
                    name: {
                        "command": "score",
                        STIMULI: path.name,
                        "models": [fields.get("model", "")],
                    }
                }
            )
        self.queue.start(name)
        return _go("runs")

    def questions(self, _: Fields) -> Response:
        return self.page("questions", stages=list(Stage), has_files=bool(self._files()))

    def _fitting(self, spec: Spec, file: str = "") -> Values:
        """A new analysis: of a file of the right kind, with the roles that its columns were
        given."""
        values, options = forms.suggested(spec), study_options(spec)
        wanted = "trials" if "participant" in options and "time" in options else "check"
        for own in (
            [file]
            if file
            else self._files()[:5]
            if STIMULI in options and options[STIMULI].default is not None
            else ()
        ):
            with suppress(SyntaxLensError):
                sheet = _tables().sheet_of(self.folder, own)
                if file or sheet.keeper == wanted:
                    return {
                        key: value for key, value in sheet.values.items() if key in options
                    } | values
        return values | ({STIMULI: file} if file else {})

    def _asked(self, fields: Fields) -> tuple[Spec, str, Values]:
        """From a form's fields: its command, the analysis's name, and its values."""
        name = fields.get("_name", "")
        before = self.folder.analyses().get(name, {})
        command = before.get("command") or fields.get("_command", "")
        require_choice("The command", command, steps())
        spec, typed = steps()[command], {key: fields.getlist(key) for key in fields}
        if "_version" in fields:
            return spec, name, forms.values_from(typed, spec, before)
        return spec, name, before or self._fitting(spec, fields.get("file", ""))

    def _form(
        self, spec: Spec, name: str, values: Values, error: str = "", status: int = 200
    ) -> Response:
        made = [
            f"{RESULTS}/{path.parent.name}/{path.name}"
            for path in sorted(self.folder.inside(RESULTS).glob("*/*.csv"))
        ]
        offered: dict[str, Any] = {"file": [*self._files(), *made], "model": self._models()}
        guesses = {}
        for file in listed(values.get(STIMULI))[:1]:
            with suppress(SyntaxLensError):
                sheet = _tables().sheet_of(self.folder, file, values)
                pairs = permutations(sheet.labels()[:8], 2)
                offered |= {"column": sheet.names, "conditions": list(map(",".join, pairs))}
                guesses = sheet.guesses()
        facts = {
            "panels": forms.panels(spec, values, offered, guesses),
            "version": self.folder.version(),
        }
        facts |= {"error": forms.reworded(error, spec), "blamed": forms.blamed(error, spec, values)}
        return self.page("ask", status, spec=spec, name=name, **facts)

    def ask(self, fields: Fields) -> Response:
        spec, name, values = self._asked(fields)
        last = self.queue.last(name) if name and "_version" not in fields else None
        if "_version" in fields and values.get(STIMULI):  # another file was chosen
            of_columns = {
                key for key, declared in study_options(spec).items() if declared.kind == "column"
            }
            roles = self._fitting(spec, listed(values[STIMULI])[0])
            values = {key: values[key] for key in values.keys() - of_columns} | {
                key: roles[key] for key in roles.keys() & of_columns
            }
        return self._form(spec, name, values, last.error if last else "")

    def preview(self, fields: Fields) -> Response:
        spec, name, values = self._asked(fields)
        out = f"{RESULTS}/{name or self.folder.free_name(spec.name)}"
        return self.page(
            "preview",
            command=forms.as_command(spec, values, out),
            call=forms.as_call(spec, values, out),
        )

    def save(self, fields: Fields) -> Response:
        spec, name, values = self._asked(fields)
        try:
            with self.folder.changing(fields.get("_version", "")):
                results.checked(self.folder, values)
                name = name if name in self.folder.analyses() else self.folder.free_name(spec.name)
                self.folder.save({name: values})
        except SyntaxLensError as error:
            message = self.shortened(error).removeprefix("study.toml: ")
            return self._form(
                spec, name, values, message, 409 if isinstance(error, ConflictError) else 400
            )
        self.queue.start(name)
        return _go("runs")

    def run(self, fields: Fields) -> Response:
        self.queue.start(fields.get("name", ""))
        return _go("runs")

    def cancel(self, fields: Fields) -> Response:
        self.queue.cancel(fields.get("key", ""))
        return _go("runs")

    def runs(self, fields: Fields) -> Response:
        analyses, shown = {}, []
        with suppress(SyntaxLensError):  # a run of a broken study says so itself
            analyses = self.folder.analyses()
        for run in self.queue.every:
            values = analyses.get(run.name)
            spec = steps()[values["command"]] if values else None
            shown.append((run, spec, forms.reworded(run.error, spec) if spec else run.error))
        return self.page(
            "run-list" if "part" in fields else "runs",
            runs=shown,
            progress=self.queue.worker.progress,
            has_analyses=bool(analyses),
        )

    def remove(self, fields: Fields) -> Response:
        with self.folder.changing(fields.get("version", "")):
            self.folder.save({fields.get("name", ""): None})
        return _go("results")

    def results(self, fields: Fields) -> Response:
        name = fields.get("name", "")
        analyses = {name: self._values(name)} if name else self.folder.analyses()
        shown = [
            (own, values, results.saved(self.folder, own, values))
            for own, values in analyses.items()
        ]
        return self.page(
            "result" if name and shown[0][2] else "results",
            analyses=shown,
            version=self.folder.version(),
            results=RESULTS,
        )

    def _file(self, name: str, **facts: Any) -> Response:
        if not (path := self.folder.inside(name)).is_file():
            raise SyntaxLensError(f"There is no file {name}. Run its analysis again.")
        return FileResponse(path, headers=_INERT, **facts)

    def report(self, fields: Fields) -> Response:
        return self._file(f"{RESULTS}/{fields.get('name', '')}/{REPORT}")

    def download(self, fields: Fields) -> Response:
        name = fields.get("file", "")
        return self._file(
            name, filename=name.rpartition("/")[2], media_type="application/octet-stream"
        )

    def archive(self, _: Fields) -> Response:
        scratch = tempfile.mkdtemp()
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
            self.folder.archive(file)
        return FileResponse(
            file.name,
            filename=f"{self.folder.root.name}.zip",
            background=BackgroundTask(shutil.rmtree, scratch),
        )

    def points(self, fields: Fields) -> Response:
        return JSONResponse(self.helper.ask("points", name=fields.get("name", "")))

    def sentences(self, fields: Fields) -> Response:
        finding, name = import_module("syntaxlens.workbench.sentences"), fields.get("name", "")
        values = self._values(name)
        rows, chosen = finding.narrowed(
            finding.sentences_of(self.folder, name, values), json.loads(fields.get("cells", "{}"))
        )
        saved = results.saved(self.folder, name, values)
        return self.page(
            "sentences",
            rows=rows.head(4 * _ROWS_ON_A_PAGE),
            total=len(rows),
            chosen=chosen,
            outdated=saved and saved.outdated,
        )
