"""How a file is read."""

from dataclasses import dataclass

from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.options import Options, option


@dataclass(frozen=True)
class TextOptions(Options):
    PANEL = "File"

    encoding: str | None = option(None, "A text file's encoding, if not Unicode or Windows-1252.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise SyntaxLensError(
                f"--encoding cannot be {self.encoding!r}. Give a name such as cp1250 or shift_jis."
            ) from None


@dataclass(frozen=True)
class TableOptions(TextOptions):
    sheet: str | None = option(None, "A workbook's sheet, by name or number.")
