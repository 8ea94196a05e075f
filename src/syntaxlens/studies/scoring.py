"""`score`: how hard is each word, region or sentence?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from syntaxlens.core.arrays import Array
from syntaxlens.core.errors import SyntaxLensError, counted
from syntaxlens.core.executor import Scheduler
from syntaxlens.core.options import Names, as_list, plain_numbers, require_choice, require_range
from syntaxlens.core.progress import note, warn
from syntaxlens.models.loading import Models
from syntaxlens.models.protocols import Scorer
from syntaxlens.studies.surprisal import Scores, load_scorers, score_words
from syntaxlens.text.stimuli import Stimuli
from syntaxlens.text.stimulus_reader import StimulusSource, WideColumns, read_stimuli
from syntaxlens.text.words import Attached, join_words, region_words

UNITS = ("word", "region", "sentence")


@plain_numbers
def score(
    stimuli: StimulusSource,
    models: Models,
    *,
    by: str = "word",
    text: Names = None,
    label: Names = None,
    group: str | None = None,
    conditions: Names = None,
    sheet: str | None = None,
    wide: WideColumns = None,
    cycle: Names = None,
    target: Names = None,
    spillover: int = 0,
    device: str = "auto",
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Surprisal in bits, with a row for each `word`, `region` or `sentence`.

    Args:
        stimuli: A file, a DataFrame or a list of sentences. Column options are `compare`'s.
        models: Hugging Face ids or folders, trained networks or `Scorer` objects.
        target: The column with the critical word's position, from 1; with `wide`, one for each
            condition. The regions are then that word and `spillover` more.
    """
    require_choice("--by", by, UNITS)
    read = read_stimuli(
        stimuli,
        text=text,
        label=label,
        group=group,
        conditions=conditions,
        sheet=sheet,
        wide=wide,
        cycle=cycle,
    )
    segmented = Segmented.of(read, target, spillover)
    return segmented.table(segmented.score(load_scorers(models, device, scheduler)), by)


@dataclass(frozen=True)
class Segmented:
    """Stimuli as words, each with its region, or with −1 if it lies in none."""

    stimuli: Stimuli
    words: list[list[str]]
    regions: list[Array]
    region_names: list[str]
    aligned_on_target: bool

    @classmethod
    def of(cls, stimuli: Stimuli, target: Names, spillover: int) -> "Segmented":
        require_range("--spillover", spillover, 0, 100)
        words, owners = zip(
            *(region_words(entry.regions) for entry in stimuli.entries), strict=True
        )
        if not as_list(target):
            if spillover:
                raise SyntaxLensError(
                    "--spillover counts words after the critical one. Name its column with "
                    "--target."
                )
            return cls(
                stimuli, list(words), [np.array(own) for own in owners], stimuli.region_names, False
            )
        table, slots = stimuli.table, 1 + max(entry.slot for entry in stimuli.entries)
        columns = [table.column("--target", name) for name in as_list(target)]
        if len(columns) != 1 and (
            len(columns) != len(stimuli.text_columns) or len(stimuli.region_names) > 1
        ):
            raise SyntaxLensError("Give --target once, or once for each --wide column.")
        regions = []
        for entry, own in zip(stimuli.entries, words, strict=True):
            column = (columns * slots)[entry.slot]
            positions = np.cumsum([not isinstance(word, Attached) for word in own])
            if (critical := table.number(entry.row, column)) not in positions:
                raise SyntaxLensError(
                    f"{table.place(entry.row)}: {table.name(column)!r} is {critical:g}, but the "
                    f"sentence has {counted(positions[-1], 'word')}. Give a position, counting "
                    "from 1."
                )
            offsets = positions - int(critical)
            regions.append(np.where((offsets >= 0) & (offsets <= spillover), offsets, -1))
        if short := sum(own.max() < spillover for own in regions):
            note(
                f"The spillover runs past the end of {counted(short, 'sentence')}; those regions "
                "are left out."
            )
        names = ["target", *(f"target+{offset}" for offset in range(1, spillover + 1))]
        return cls(stimuli, list(words), regions, names, True)

    def score(self, scorers: Mapping[str, Scorer]) -> dict[str, list[Scores]]:
        scores = {
            name: score_words(own, name, self.words, self.stimuli.place)
            for name, own in scorers.items()
        }
        for name, own in scores.items():
            if unknown := sum(int(sentence.unknown.sum()) for sentence in own):
                note(
                    f"{name} does not know {counted(unknown, 'word')} of "
                    f"{sum(map(len, self.words)):,}. The output flags them as unknown."
                )
            if unscored := sum(int(np.isnan(sentence.surprisal).sum()) for sentence in own):
                warn(
                    f"{name} has no unit for {counted(unscored, 'word')}, so their surprisal is "
                    "left empty, as is every sum that holds one. Train it on more text, or with "
                    "--include-words."
                )
        return scores

    def table(
        self, scores: Mapping[str, list[Scores]], by: str, *, with_input: bool = True
    ) -> pd.DataFrame:
        rows = [
            {"model": name, "measure": own.measure, "sentence_index": index, **row}
            for name, sentences in scores.items()
            for index, own in enumerate(sentences)
            for row in getattr(self, f"_by_{by}")(index, own)
        ]
        table = pd.DataFrame(rows)
        for name, cells in self.stimuli.other_columns() if with_input else ():
            while name in table:
                name = f"input_{name}"
            table[name] = np.array(cells, object)[table["sentence_index"]]
        return table

    def _by_word(self, index: int, scores: Scores) -> Iterator[dict[str, Any]]:
        has_regions = self.aligned_on_target or len(self.region_names) > 1
        for position, (word, region) in enumerate(
            zip(self.words[index], self.regions[index], strict=True)
        ):
            values = {name: getattr(scores, name)[position] for name in Scores._fields[1:]}
            own = {"region": [*self.region_names, ""][region]} if has_regions else {}
            yield {"word_index": position, "word": str(word), **values, **own}

    def _by_region(self, index: int, scores: Scores) -> Iterator[dict[str, Any]]:
        for region, name in enumerate(self.region_names):
            inside = self.regions[index] == region
            if inside.any() or not self.aligned_on_target:
                words = [word for word, keep in zip(self.words[index], inside, strict=True) if keep]
                yield {"region": name, **_sums(scores, inside), "content": join_words(words)}

    def _by_sentence(self, index: int, scores: Scores) -> Iterator[dict[str, Any]]:
        words, sums = self.words[index], _sums(scores, slice(None))
        tokens = int(scores.n_tokens.sum())
        yield {
            "sentence": join_words(words),
            **sums,
            "n_words": sum(not isinstance(word, Attached) for word in words),
            "n_tokens": tokens,
            "perplexity": 2 ** min(sums["surprisal"] / tokens, 1023) if tokens else np.nan,
        }


def _sums(scores: Scores, where: Any) -> dict[str, Any]:
    return {
        "surprisal": scores.surprisal[where].sum(),
        "surprisal_corrected": scores.surprisal_corrected[where].sum(),
        "n_unknown": int(scores.unknown[where].sum()),
    }
