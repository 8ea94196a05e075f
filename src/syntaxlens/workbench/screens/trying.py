"""Try: a few sentences, word by word."""

from starlette.datastructures import QueryParams as Fields
from starlette.responses import (
    PlainTextResponse,
    Response,
)

from syntaxlens.core import SyntaxLensError
from syntaxlens.study.analysis import STIMULI
from syntaxlens.workbench.screens.shared import Shared, go, tables

_MOST_TRIED, _LONGEST_TRIED = 10, 500


class Trying(Shared):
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
            tables().write_rows(path, [["sentence"], *zip(self._tried(fields))])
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
        return go("runs")
