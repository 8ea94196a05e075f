"""`train`: one call for all four kinds of model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from syntaxlens.core import limits
from syntaxlens.core.errors import SyntaxLensError
from syntaxlens.core.executor import Scheduler, thread_count
from syntaxlens.core.files import PathLike
from syntaxlens.core.options import plain_number, plain_numbers, require_choice, require_range
from syntaxlens.core.progress import note
from syntaxlens.models.network_training import train_network
from syntaxlens.models.sp import SpSettings, SpWeights
from syntaxlens.models.training import Job, run_training
from syntaxlens.text.corpus_sources import CorpusSource
from syntaxlens.text.decoding import read_text
from syntaxlens.text.stimulus_reader import StimulusSource, sentences_anywhere_in
from syntaxlens.text.tokenizer import Tokenizer

_LEXICON = ("vocabulary", "dimensions", "window", "scheduler")
_NETWORK = ("vocabulary", "include_words", "learning_rate", "schedule", "epochs", "shuffle")
OPTIONS = {
    "beagle": (*_LEXICON, "information", "stop_words"),
    "hhm": (*_LEXICON, "levels"),
    "sp": (*_NETWORK, "decay", "context"),
    "srn": (*_NETWORK, "hidden"),
}
_RANGES = {
    "vocabulary": (1, 10**9),
    "dimensions": (2, limits.DIMENSIONS),
    "window": (1, 100),
    "levels": (1, 100),
    "learning_rate": (1e-12, 1e12),
    "decay": (0, 100),
    "epochs": (1, 10**7),
    "hidden": (1, limits.DIMENSIONS),
}
_CHOICES = {
    "schedule": ("constant", "linear"),
    "context": ("both", "left"),
    "information": ("both", "order", "context"),
}
_SP_DEFAULTS = {
    "both": {"learning_rate": 0.3, "decay": 1.0},
    "left": {"learning_rate": 0.2, "decay": 0.7},
}


@dataclass(frozen=True)
class TrainedModel:
    """A saved model. It can be given wherever a model's path can.

    Attributes:
        path: Its folder.
        info: The content of its `model.json`: settings, corpus, held-out perplexity.
    """

    path: Path
    info: Mapping[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


@plain_numbers
def train(
    kind: str,
    corpus: CorpusSource,
    out: PathLike,
    *,
    tokenized: bool = False,
    layout: str = "auto",
    max_tokens: int | None = None,
    vocabulary: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
    checkpoint_seconds: float = 60,
    dimensions: int | None = None,
    window: int | None = None,
    levels: int | None = None,
    information: str | None = None,
    stop_words: int | PathLike | Sequence[str] | None = None,
    scheduler: Scheduler = None,
    decay: float | None = None,
    learning_rate: float | None = None,
    schedule: str | None = None,
    epochs: int | None = None,
    context: str | None = None,
    shuffle: bool | None = None,
    include_words: StimulusSource | None = None,
    hidden: int | None = None,
) -> TrainedModel:
    """Train `beagle`, `hhm`, `sp` or `srn` on a corpus, and save it in the folder `out`.

    `corpus` is a file, folder or glob, a list of those, or any iterable of lines or word lists.
    An interrupted run resumes when called again with the same arguments. Options left as None
    take the kind's default; one that the kind does not have is an error.
    """
    arguments = dict(locals())
    require_choice("The kind of model", kind, OPTIONS)
    known = {name for names in OPTIONS.values() for name in names}
    given = {
        name: value for name, value in arguments.items() if name in known and value is not None
    }
    if isinstance(stop_words, Real):
        given["stop_words"] = stop_words = plain_number("stop_words", stop_words, int)
    _check(kind, given)
    require_range("--seed", seed, 0)
    require_range("--max-tokens", 1 if max_tokens is None else max_tokens, 1)
    tokenizer, cores = Tokenizer(tokenized, lowercase=not tokenized), thread_count(threads)
    given.pop("scheduler", None)
    if include_words is not None:
        texts = sentences_anywhere_in(include_words)
        given["include_words"] = tuple(
            sorted({token for text in texts for token in tokenizer(text)})
        )
    if isinstance(stop_words, str | os.PathLike):
        stop_words = [read_text(Path(stop_words))]
    if stop_words is not None and not isinstance(stop_words, int):
        given["stop_words"] = tuple(
            sorted({token for text in stop_words for token in tokenizer(text)})
        )

    settings: Any
    if kind == "sp":
        side = given.setdefault("context", "both")
        settings = SpSettings(**{**_SP_DEFAULTS[side], **given}, seed=seed)
        trainer = partial(train_network, build=partial(SpWeights, settings=settings, threads=cores))
    elif kind == "srn":
        from syntaxlens.models.srn import SrnSettings, SrnWeights

        settings = SrnSettings(**{"learning_rate": 0.005, **given}, seed=seed)
        trainer = partial(
            train_network, build=partial(SrnWeights, settings=settings, threads=cores)
        )
    else:
        from syntaxlens.models.holographic import HolographicSettings, train_holographic

        defaults: dict[str, Any] = {"levels": 2} if kind == "hhm" else {"information": "both"}
        settings = HolographicSettings(**{**defaults, **given}, seed=seed)
        trainer = partial(train_holographic, threads=threads, scheduler=scheduler)
    job = Job(corpus, out, tokenizer, layout, max_tokens, overwrite, checkpoint_seconds)
    stored = run_training(job, kind, asdict(settings), partial(trainer, settings=settings))
    note(f"Saved the model in {out}.")
    return TrainedModel(Path(out).expanduser(), stored.manifest)


def _check(kind: str, given: dict[str, Any]) -> None:
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        if name not in OPTIONS[kind]:
            others = " and ".join(other for other, names in OPTIONS.items() if name in names)
            reason = ", whose training is sequential" if name == "scheduler" else ""
            raise SyntaxLensError(
                f"{flag} is an option of {others}, not of {kind}{reason}. Leave it out."
            )
        if name in _RANGES:
            require_range(flag, value, *_RANGES[name])
        elif name in _CHOICES:
            require_choice(flag, value, _CHOICES[name])
        elif name == "stop_words" and isinstance(value, int):
            require_range(flag, value, 0)
