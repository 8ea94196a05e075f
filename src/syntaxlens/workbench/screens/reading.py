"""Results: reports, their sentences, and downloads."""

import json
import shutil
import tempfile
from importlib import import_module
from typing import Any

from starlette.background import BackgroundTask
from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    FileResponse,
    JSONResponse,
    Response,
)

from syntaxlens.core import SyntaxLensError
from syntaxlens.study.result import REPORT
from syntaxlens.workbench import results
from syntaxlens.workbench.folder import RESULTS
from syntaxlens.workbench.screens.shared import ROWS_ON_A_PAGE, Shared, go

# A report may come from anyone, so it is shown with no scripts.
_INERT = {
    "Content-Security-Policy": (
        "sandbox allow-same-origin; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        "frame-ancestors 'self'"
    )
}


class Reading(Shared):
    def remove(self, fields: Fields) -> Response:
        with self.folder.changing(fields.get("version", "")):
            self.folder.save({fields.get("name", ""): None})
        return go("results")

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
            rows=rows.head(4 * ROWS_ON_A_PAGE),
            total=len(rows),
            chosen=chosen,
            outdated=saved and saved.outdated,
        )
