"""From addresses to screens. Each screen is a plain function of its fields, and runs in a
thread."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from syntaxlens.core import SyntaxLensError
from syntaxlens.workbench.folder import ConflictError, OutsideError
from syntaxlens.workbench.screens import Screens

_READING = (
    "found",
    "data",
    "questions",
    "ask",
    "runs",
    "results",
    "report",
    "download",
    "archive",
    "trying",
    "waiting",
)
_ACTING = (
    *("example", "roles", "edit", "rows", "look", "attempt", "keep", "preview", "save", "run"),
    *("cancel", "remove", "points", "sentences"),
)


def _status(error: SyntaxLensError) -> int:
    return {OutsideError: 403, ConflictError: 409}.get(type(error), 400)


def application(screens: Screens) -> Starlette:
    def endpoint(screen: Callable[[QueryParams], Response]) -> Any:
        async def reply(request: Request) -> Response:
            fields = (
                QueryParams(await request.body())
                if request.method == "POST"
                else request.query_params
            )
            try:
                return await run_in_threadpool(screen, fields)
            except SyntaxLensError as error:
                message = screens.shortened(error)
                if request.headers.get("x-part"):
                    return PlainTextResponse(message, _status(error))
                return screens.page("error", status=_status(error), message=message)

        return reply

    async def upload(request: Request) -> Response:
        name = request.query_params.get("name", "")
        try:
            screens.folder.inside(name)
            if (
                Path(name).name != name
                or name[:1] in ("", ".")
                or not name.isprintable()
                or len(name.encode()) > 200
            ):
                raise SyntaxLensError(f"{name!r} cannot be a file's name here. Rename the file.")
            # Until it is whole, it has no name that a study could use.
            with tempfile.TemporaryDirectory(prefix=".upload", dir=screens.folder.root) as scratch:
                with (partial := Path(scratch, "file")).open("wb") as file:
                    async for block in request.stream():
                        file.write(block)
                return JSONResponse({"file": partial.rename(screens.folder.free_path(name)).name})
        except SyntaxLensError as error:
            return PlainTextResponse(str(error), _status(error))

    routes = [Route(f"/{name}", endpoint(getattr(screens, name))) for name in _READING]
    routes += [
        Route(f"/{name}", endpoint(getattr(screens, name)), methods=["POST"]) for name in _ACTING
    ]
    static = Mount("/static", StaticFiles(packages=[(__package__, "static")]))
    return Starlette(
        routes=[
            Route("/", endpoint(screens.start)),
            Route("/upload", upload, methods=["PUT"]),
            static,
            *routes,
        ]
    )
