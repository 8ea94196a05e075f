"""Options that several analyses share."""

from syntaxlens.core import option
from syntaxlens.study import Request


class MixedModels(Request):
    PANEL = "Analysis"

    mixed: bool = option("switch", False, "Answer from mixed models, which need R's lmerTest.")

    def surroundings(self) -> object:
        from syntaxlens.analyses.mixed import what_r_lacks

        return what_r_lacks() if self.mixed else None
