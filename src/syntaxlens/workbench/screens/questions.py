"""Questions and Runs: from a form to its run."""

from contextlib import suppress
from itertools import permutations
from typing import Any

from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    Response,
)

from syntaxlens.core import SyntaxLensError, require_choice
from syntaxlens.study.analysis import STIMULI, study_options
from syntaxlens.study.spec import Spec, Stage, steps
from syntaxlens.workbench import forms, results
from syntaxlens.workbench.folder import RESULTS, ConflictError, Values, listed
from syntaxlens.workbench.screens.shared import Shared, go, tables


class Questions(Shared):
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
                sheet = tables().sheet_of(self.folder, own)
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
                sheet = tables().sheet_of(self.folder, file, values)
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
        return go("runs")

    def run(self, fields: Fields) -> Response:
        self.queue.start(fields.get("name", ""))
        return go("runs")

    def cancel(self, fields: Fields) -> Response:
        self.queue.cancel(fields.get("key", ""))
        return go("runs")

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
