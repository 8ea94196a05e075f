"""What is measured on each representation."""

from dataclasses import dataclass

from syntaxlens.core import Options, option


@dataclass(frozen=True)
class Statistics(Options):
    """The probe, and its tests.

    Attributes:
        resamples: Permutations; 0 turns off tests, intervals and controls.
        probe_c: The probe's inverse regularisation.
        balance: Train on equally many of each condition, and test on all.
        standardized: Add d′ on standardised dimensions.
        code_length: Add online code length.
    """

    PANEL = "Statistics"

    resamples: int = option(999, bounds=(0, 1_000_000))
    probe_c: float = option(0.01, bounds=(1e-9, 1e6))
    balance: bool = False
    standardized: bool = False
    code_length: bool = False
