"""`workbench`: a local web application over one study's folder."""

from dataclasses import KW_ONLY

from syntaxlens.core import PathLike, option
from syntaxlens.study import Request, Stage, command


class Workbench(Request, kw_only=False):
    folder: PathLike | None = option(
        "output", None, "The study's folder. Default: this one if it has a study.toml, or my-study."
    )
    _: KW_ONLY
    port: int = option(
        "integer", 0, "The port on this machine; 0 takes any free one.", bounds=(0, 65535)
    )
    no_browser: bool = option("switch", False, "Only print the address.")


@command(Workbench, stage=Stage.STUDY, example="my-study", show=lambda *_: [])
def workbench(request: Workbench) -> None:
    """Do a whole study in your browser. It runs on this machine, until you press Ctrl-C.

    Returns:
        Nothing.

    Examples:
        >>> sl.workbench("my-study")  # doctest: +SKIP
    """
    from syntaxlens.workbench.server import serve

    serve(request.folder, request.port, opens_browser=not request.no_browser)
