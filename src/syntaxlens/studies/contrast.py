"""`contrast`: labelled stimuli from a treebank."""

from collections.abc import Sequence

import pandas as pd

from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import require_choice
from syntaxlens.core.progress import note
from syntaxlens.text.contrasts import CONTRASTS
from syntaxlens.text.decoding import files_in
from syntaxlens.text.treebank import read_treebank


def contrast(kind: str, treebanks: PathLike | Sequence[PathLike]) -> pd.DataFrame:
    """Sentences labelled for `voice` or `dative` by rule, with their document as the item.

    `treebanks` are CoNLL-U files, or folders of them.
    """
    require_choice("The contrast", kind, CONTRASTS)
    paths = files_in(treebanks, (".conllu",))
    read = [
        (path, number, sentence)
        for path in paths
        for number, sentence in enumerate(read_treebank(path), 1)
    ]
    labels = CONTRASTS[kind]([sentence for *_, sentence in read])
    rows = [
        (sentence.text, label, sentence.document or f"{path.name.partition('.')[0]}-{number}")
        for (path, number, sentence), label in zip(read, labels, strict=True)
        if label
    ]
    if not rows:
        raise SyntaxLensError(
            f"None of the {len(read):,} sentences fits the rule for {kind}. Check that the "
            "treebank uses Universal Dependencies tags and, for datives, is English."
        )
    table = pd.DataFrame(rows, columns=["sentence", "condition", "item"])
    counts = ", ".join(
        f"{count:,} {name}" for name, count in table["condition"].value_counts().items()
    )
    note(f"Of {len(read):,} sentences, the rule labels {counts}.")
    return table
