"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Option

_COLUMNS, _VECTORS, _MACHINE = "Columns", "Sentence vectors", "Machine"
_MODEL_HELP = "random, a Hugging Face id, a model folder or a vector file."


def count(text: str | int) -> int:
    """A whole number, which may end in k, M or B."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d+)?)([kmb]?)", str(text).lower().replace("_", ""))
    if not match:
        raise BadParameter("give a number such as 500000, 500k or 27M")
    return round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]])


def keywords(context: Context, *without: str) -> dict[str, Any]:
    """The command's options as keyword arguments for its Python call, which has the same names."""
    given = {name: value for name, value in context.params.items() if name not in without}
    return {name: value for name, value in given.items() if value not in (None, (), [])}


Stimuli = Annotated[
    Path,
    Argument(help="CSV, TSV, XLSX, JSONL, or text with a sentence a line.", show_default=False),
]
Models = Annotated[list[str], Option("--model", "-m", help=f"{_MODEL_HELP} Repeat for several.")]
OneModel = Annotated[list[str], Option("--model", "-m", help=_MODEL_HELP)]
Scorers = Annotated[
    list[str],
    Option(
        "--model",
        "-m",
        help="A Hugging Face id or folder, or a trained network. Repeat for several.",
    ),
]
OutFolder = Annotated[Path, Option("--out", "-o", help="The folder to write into.")]
OutFile = Annotated[Path, Option("--out", "-o", help="The file to write.")]
OutTable = Annotated[
    Path | None, Option("--out", "-o", help="Write the table here: .csv, .tsv or .xlsx.")
]
FigureFile = Annotated[Path | None, Option(help="Also draw a figure: .svg, .pdf or .png.")]
Seed = Annotated[int, Option(help="Seed for everything random.")]
Data = Annotated[
    Path | None, Option(help="A folder that already holds the data sets. Default: SYNTAXLENS_DATA.")
]

Text = Annotated[
    list[str] | None,
    Option(help="The sentence column. Repeat to join regions.", rich_help_panel=_COLUMNS),
]
Label = Annotated[
    list[str] | None,
    Option(help="The condition column. Repeat to cross factors.", rich_help_panel=_COLUMNS),
]
Group = Annotated[str | None, Option(help="The item column.", rich_help_panel=_COLUMNS)]
Conditions = Annotated[
    str | None, Option(help="Keep only these, as in A,B.", rich_help_panel=_COLUMNS)
]
Sheet = Annotated[
    str | None, Option(help="A workbook's sheet, by name or number.", rich_help_panel=_COLUMNS)
]
Wide = Annotated[
    list[str] | None,
    Option(
        help="COL or COL=LABEL: a column that is a condition. Repeat it.", rich_help_panel=_COLUMNS
    ),
]
Cycle = Annotated[
    str | None, Option(help="Label each item's rows in order, as in A,B.", rich_help_panel=_COLUMNS)
]

Layers = Annotated[
    str | None, Option(help="Only these layers, as in 0,4-7,12.", rich_help_panel=_VECTORS)
]
Compose = Annotated[
    str | None,
    Option(help="Only some of sum,absolute,relative,convolution.", rich_help_panel=_VECTORS),
]
Pooling = Annotated[
    str, Option(help="mean, words (no special tokens), first or last.", rich_help_panel=_VECTORS)
]
Dimensions = Annotated[int, Option(help="The size of random vectors.", rich_help_panel=_VECTORS)]
Reshuffle = Annotated[
    float,
    Option(
        help="The share of a permutation that changes at each position.", rich_help_panel=_VECTORS
    ),
]
Truncate = Annotated[
    bool,
    Option(
        "--truncate", help="Cut sentences too long for a transformer.", rich_help_panel=_VECTORS
    ),
]

Device = Annotated[str, Option(help="auto, cpu, cuda or mps.", rich_help_panel=_MACHINE)]
Cache = Annotated[
    bool, Option(help="Keep vectors on disk for the next run.", rich_help_panel=_MACHINE)
]
Scheduler = Annotated[
    str | None, Option(help="Run on the Dask cluster at this address.", rich_help_panel=_MACHINE)
]
