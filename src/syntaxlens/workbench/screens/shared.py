"""What all screens use. pandas is slow to import, so what needs it is loaded late."""

import os
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    HTMLResponse,
    RedirectResponse,
    Response,
)

from syntaxlens.core import counted, require_choice
from syntaxlens.study.analysis import STIMULI
from syntaxlens.study.spec import steps
from syntaxlens.workbench import forms
from syntaxlens.workbench.folder import Folder, Values, listed
from syntaxlens.workbench.jobs import Runs, Worker

ROWS_ON_A_PAGE = 50


def tables() -> Any:
    return import_module("syntaxlens.workbench.tables")


def link(screen: str, **fields: Any) -> str:
    return f"/{screen}?{urlencode(fields)}".rstrip("?")


def go(screen: str, **fields: Any) -> Response:
    return RedirectResponse(link(screen, **fields), 303)


def number(fields: Fields, name: str) -> int:
    return int(fields[name]) if fields.get(name, "").isdecimal() else 0


class Shared:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.queue = folder, Runs(folder)
        self.helper = Worker(folder)
        """For quick answers, which must not wait for a run."""
        self._pages = jinja2.Environment(
            loader=jinja2.PackageLoader("syntaxlens.workbench"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._pages.globals |= {
            "link": link,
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
