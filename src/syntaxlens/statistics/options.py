"""What is measured on each representation."""

from dataclasses import dataclass

from syntaxlens.core.options import Options, option


@dataclass(frozen=True)
class Statistics(Options):
    PANEL = "Statistics"

    resamples: int = option(
        999, "Permutations; 0 turns off tests, intervals and controls.", bounds=(0, 1_000_000)
    )
    probe_c: float = option(0.01, "The probe's inverse regularisation.", bounds=(1e-9, 1e6))
    balance: bool = option(False, "Train on equally many of each condition, and test on all.")
    standardized: bool = option(False, "Add d′ on standardised dimensions.")
    code_length: bool = option(False, "Add online code length.")
