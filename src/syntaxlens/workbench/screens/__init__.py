"""The six screens. Each public method answers at the address of its name."""

from syntaxlens.workbench.screens.data import Files
from syntaxlens.workbench.screens.questions import Questions
from syntaxlens.workbench.screens.reading import Reading
from syntaxlens.workbench.screens.trying import Trying


class Screens(Files, Trying, Questions, Reading):
    pass
