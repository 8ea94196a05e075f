"""Starts the application on this machine's loopback address."""

import socket
import threading
import webbrowser
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import uvicorn

from syntaxlens.core import PathLike, SyntaxLensError, as_path
from syntaxlens.core.files import require_writable
from syntaxlens.workbench.folder import STUDY, Folder
from syntaxlens.workbench.guards import Guard
from syntaxlens.workbench.routes import application
from syntaxlens.workbench.screens import Screens


def serve(folder: PathLike | None, port: int, *, opens_browser: bool) -> None:
    root = as_path(folder or ("." if Path(STUDY).exists() else "my-study"))
    require_writable(root, folder=True).mkdir(parents=True, exist_ok=True)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SyntaxLensError(
            f"Port {port} cannot be used: {error.strerror}. Leave out --port."
        ) from None
    screens = Screens(Folder(root.resolve()))
    guard = Guard(application(screens), listener.getsockname()[1])
    print(f"The workbench for {root} is at {guard.address()}\nPress Ctrl-C to stop it.", flush=True)
    if opens_browser:  # other users of the machine can read a browser's command line
        threading.Thread(
            target=webbrowser.open, args=[guard.address(once=True)], daemon=True
        ).start()
    # The first page needs no pandas, so that loads while it is read.
    threading.Timer(0.5, import_module, ["syntaxlens.workbench.sentences"]).start()
    settings = uvicorn.Config(
        guard,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listener])
    finally:
        screens.close()
