"""Which region each word of each sentence counts in: its column, or its distance from a target."""

from typing import NamedTuple

import numpy as np

from syntaxlens.core import SyntaxLensError, as_list, counted, note
from syntaxlens.core.arrays import Array
from syntaxlens.stimuli.options import Target
from syntaxlens.stimuli.stimulus_set import Stimuli


class Regions(NamedTuple):
    names: list[str]
    of_words: list[Array]
    """For each sentence, each word's place in `names`, or −1 if it lies in no region."""
    aligned_on_target: bool


def assign_regions(stimuli: Stimuli, target: Target) -> Regions:
    spillover, table = target.spillover, stimuli.table
    columns = [table.column("--target", name) for name in as_list(target.target)]
    if not columns:
        if spillover:
            raise SyntaxLensError(
                "--spillover counts words after the critical one. Name its column with --target."
            )
        by_column = [np.array(sentence.word_regions) for sentence in stimuli.sentences]
        return Regions(stimuli.region_names, by_column, False)
    if len(columns) != 1 and (
        len(columns) != len(stimuli.text_columns) or len(stimuli.region_names) > 1
    ):
        raise SyntaxLensError("Give --target once, or once for each --wide column.")
    of_words = []
    for entry in stimuli.entries:
        column, positions = columns[entry.slot % len(columns)], np.cumsum(entry.sentence.spaced)
        if (critical := table.number(entry.row, column)) not in positions:
            raise SyntaxLensError(
                f"{table.place(entry.row)}: {table.name(column)!r} is {critical:g}, but the "
                f"sentence has {counted(positions[-1], 'word')}. Give a position, counting from 1."
            )
        offsets = positions - int(critical)
        of_words.append(np.where((offsets >= 0) & (offsets <= spillover), offsets, -1))
    if short := sum(regions.max() < spillover for regions in of_words):
        note(
            f"The spillover runs past the end of {counted(short, 'sentence')}; those regions are "
            "left out."
        )
    names = ["target", *(f"target+{offset}" for offset in range(1, spillover + 1))]
    return Regions(names, of_words, True)
