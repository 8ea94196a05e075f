"""How a file is read."""

from dataclasses import dataclass

from syntaxlens.core import Options, SyntaxLensError


@dataclass(frozen=True)
class TextOptions(Options):
    """For any text file.

    Attributes:
        encoding: A text file's encoding, if not Unicode or Windows-1252.
    """

    PANEL = "File"

    encoding: str | None = None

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
    """For a table.

    Attributes:
        sheet: A workbook's sheet, by name or number.
    """

    PANEL = TextOptions.PANEL

    sheet: str | None = None
