"""The arithmetic in which a model runs, and the check of `--precision fast`. It loads no torch."""

import json
import math
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from syntaxlens.core import counted, digest, note, warn
from syntaxlens.core.executor import run_tasks
from syntaxlens.core.memory import memory_for_a_model
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import Arithmetic
from syntaxlens.models.transformer.pretrained import Pretrained

Form = Arithmetic | Literal["editable"]
"""How a model is held in memory. `editable` is `exact`, in transformers' own pass."""
_CALLED = {"half": "half precision", "unchecked": "half precision", "8-bit": "8-bit integers"}
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 24, 2400
LEAST_GAIN = 1.2
LEAST_CHARACTERS, LEAST_SAMPLES = 100_000, 8
"""Less work than either would not repay converting the weights, and the check."""
_FITS_ANY_DEVICE = 2e9


class NeedsFloat32Error(Exception):
    """The architecture does not run without its linear layers' own weights."""


class Limit(NamedTuple):
    largest: float
    unit: str
    shown: str
    """How an error is written in a sentence."""


class Work(NamedTuple):
    kind: str
    """What is read from the model. Each kind has its own check."""
    texts: Sequence[str]
    sizes: Sequence[int]
    """How many characters run through the model for each text."""
    error: Callable[[list[int], Arithmetic], float]
    """On the texts with these numbers."""


SCORES = Limit(0.05, "bits a token", "{:.3f} bits a token")
VECTORS = Limit(0.01, "relative", "{:.2%} in the worst layer")


@dataclass(frozen=True)
class Verdict:
    arithmetic: Arithmetic = "exact"
    reason: str = ""
    """Empty if `exact` was asked for."""
    error: float | None = None
    error_unit: str | None = None
    sample: int = 0
    sample_identity: str = ""
    is_of_other_texts: bool = False
    is_final: bool = True
    """If not, more work may get another."""

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"precision": "exact" if self.arithmetic == "exact" else "fast"}
        if self.reason:
            facts["precision_check"] = {
                "checked": bool(self.sample),
                "products": _CALLED.get(self.arithmetic, "float32"),
                "error": self.error,
                "unit": self.error_unit,
                "sample": self.sample,
                "on_other_texts": self.is_of_other_texts,
                "outcome": self.reason,
            }
        return facts


def precision_phrase(facts: Mapping[str, Any]) -> str:
    """For a methods paragraph, from what a model that ran with `fast` `describe`s."""
    check = facts["precision_check"]
    products = f"matrix products in {check.get('products', 'half precision')}"
    if not check["checked"]:
        return f"{products}, not checked against float32"
    limit = SCORES if check["unit"] == SCORES.unit else VECTORS
    texts = counted(check["sample"], "text")
    texts += " of an earlier run" if check.get("on_other_texts") else ""
    error = limit.shown.format(check["error"])
    return f"{products}, which differed from float32 by {error} on {texts}"


def processor() -> list[Any]:
    """This machine and its instructions, since a virtual one may change them under one name."""
    found = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found")
    return [platform.node(), platform.machine(), found]


held: list[dict[tuple[object, ...], Any]] = []
"""Not a context variable, since the threads of a forward pass must see it too."""


@contextmanager
def holding_models() -> Iterator[None]:
    """Keep several models loaded while a study runs."""
    held.append({})
    try:
        yield
    finally:
        held.pop()


def sample_of(texts: Sequence[str]) -> list[int]:
    """Distinct texts, chosen whatever their order, so that one more seldom changes the sample."""
    first = {text: index for index, text in reversed(list(enumerate(texts)))}
    sample, characters = list[int](), 0
    for text in sorted(first, key=digest)[:_SAMPLE_TEXTS]:
        if characters < _SAMPLE_CHARACTERS:
            sample.append(first[text])
            characters += len(text)
    return sample


def settle(
    pretrained: Pretrained, machine: Machine, limit: Limit, work: Work, so_far: Verdict | None
) -> Verdict:
    """What `--precision fast` comes to, which is said whenever it is news."""
    if so_far and so_far.is_final:
        return so_far
    verdict = _too_large(pretrained, machine) or _remembered(pretrained, machine, limit, work)
    if verdict != so_far:
        say = warn if verdict.arithmetic == "unchecked" else note
        say(f"{pretrained.name} {verdict.reason}")
    return verdict


def _too_large(pretrained: Pretrained, machine: Machine) -> Verdict | None:
    needed = 4 * pretrained.parameter_count()
    if needed <= min(_FITS_ANY_DEVICE, 0.85 * memory_for_a_model()):  # torch need not be asked
        return None
    (room,) = run_tasks(_room, [(machine.device,)], machine.scheduler)
    reason = (
        f"needs {needed / 1e9:,.1f} GB in float32, and {room / 1e9:,.1f} GB can be spared. It "
        "runs in half precision, unchecked: how far its results lie from float32's is unknown."
    )
    return Verdict("unchecked", reason) if needed > room else None


def _remembered(pretrained: Pretrained, machine: Machine, limit: Limit, work: Work) -> Verdict:
    """The check is made once for a model and a processor, on the first texts that are worth it."""
    sample, size = (
        sample_of(work.texts),
        sum(dict(zip(work.texts, work.sizes, strict=True)).values()),
    )
    if size < max(LEAST_CHARACTERS, LEAST_SAMPLES * sum(work.sizes[at] for at in sample)):
        reason = "runs in float32, since nothing else would be faster for so little text."
        return Verdict(reason=reason, is_final=False)
    store = pretrained.results("precision", cache=machine.cache)
    key = digest(processor(), machine.device, machine.scheduler is None, limit, work.kind)
    identity = digest([work.texts[at] for at in sample])
    if known := dict(store.get([key])):
        verdict = Verdict(**json.loads(known[key]))
    else:
        verdict = replace(_checked(machine, limit, work, sample), sample_identity=identity)
        store.put({key: json.dumps(asdict(verdict)).encode()})
    if verdict.sample and verdict.sample_identity != identity:
        reason = verdict.reason.replace(" of yours", " of an earlier run")
        return replace(verdict, reason=reason, is_of_other_texts=True)
    return verdict


def _checked(machine: Machine, limit: Limit, work: Work, sample: list[int]) -> Verdict:
    (arithmetic,) = run_tasks(_faster_arithmetic, [(machine.device,)], machine.scheduler)
    if not arithmetic:
        return Verdict(reason="runs in float32, since nothing else is faster on this machine.")
    called, count = _CALLED[arithmetic], len(sample)
    try:
        error = work.error(sample, arithmetic)
    except NeedsFloat32Error:
        return Verdict(reason=f"runs in float32, since it does not work in {called}.")
    if not math.isfinite(error):
        return Verdict(reason=f"runs in float32, since its numbers overflow in {called}.")
    measured = f"{limit.shown.format(error)}, on {counted(count, 'text')} of yours"
    if error > limit.largest:
        most = limit.shown.partition(" ")[0].format(limit.largest)
        reason = f"runs in float32, since in {called} it was off by {measured}."
        return Verdict("exact", f"{reason} The limit is {most}.", error, limit.unit, count)
    reason = f"runs in {called}, which differed from float32 by {measured}."
    return Verdict(arithmetic, reason, error, limit.unit, count)


def _room(device_name: str) -> float:
    """The bytes for a model's weights, where it will run."""
    import torch

    from syntaxlens.models.transformer.devices import choose_device

    device = choose_device(device_name)
    room = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else memory_for_a_model()
    return 0.85 * room


def _faster_arithmetic(device_name: str) -> Arithmetic | None:
    """Half precision comes first, since it is the closer to float32."""
    from syntaxlens.models.transformer import devices, products

    device = devices.choose_device(device_name)
    narrow: list[Arithmetic] = ["half", "8-bit"]
    return next((own for own in narrow if products.gain_of(own, device) >= LEAST_GAIN), None)
