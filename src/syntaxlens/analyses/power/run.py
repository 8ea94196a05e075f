"""From variances to the power of each design, and the smallest that are enough."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.power.pilot import Pilot, read_pilot
from syntaxlens.analyses.power.spec import Planning, Power
from syntaxlens.core import SyntaxLensError, as_list, limits
from syntaxlens.statistics.power import Variances
from syntaxlens.study.charts import Chart, Profile
from syntaxlens.study.formatting import shown_table
from syntaxlens.study.prose import Wording

GOALS = (80, 90)
_USUAL = "0.4,0.1,0.1"
_MOST = 10_000
"""People or items that are searched."""
_FEW = 20
_caveat = Wording(__name__).caveat


class _Study(NamedTuple):
    pilot: Pilot | None
    stated: list[float]
    effects: list[float]
    """In the unit that is analysed."""
    people: list[int]
    items: list[int]


def _numbers(
    name: str, typed: Any, wanted: str, least: float, *, are_whole: bool = False
) -> list[float]:
    texts = pd.Series(as_list(typed, commas=True), dtype=object)
    values = pd.to_numeric(texts, errors="coerce")
    if texts.empty or not values.between(least, 1e9).all() or (are_whole and (values % 1).any()):
        raise SyntaxLensError(f"{name} cannot be {','.join(texts)!r}. Give {wanted}.")
    return values.tolist()


def _sizes(name: str, typed: Any) -> list[int]:
    sizes = _numbers(name, typed, "whole numbers from 4", 4, are_whole=True)
    return sorted(set(map(int, sizes)))


def _effect(typed: str, pilot: Pilot | None) -> float:
    unit = pilot.measure.unit if pilot else ""
    is_ms = typed.endswith("ms") and unit.endswith("ms")
    wanted = "its size, above 0. Only a pilot of times can turn ms into a power"
    (value,) = _numbers("--effect", typed.removesuffix("ms") if is_ms else typed, wanted, 1e-9)
    if not pilot or unit != "log ms":
        return value
    mean = pilot.rows["plain"].mean()
    if value >= (mean if is_ms else 1):
        raise SyntaxLensError(
            f"--effect {typed} is far too large for log times whose mean is {mean:.0f} ms. Give it "
            "as in 0.05, or with its unit, as in 30ms."
        )
    return math.log((mean + value / 2) / (mean - value / 2)) if is_ms else value


def prepare(request: Planning) -> _Study:
    if request.pilot is not None and request.variances is not None:
        raise SyntaxLensError("A pilot gives the variances. Leave out the one or the other.")
    if request.pilot is None and (request.contrast or request.at or request.log):
        raise SyntaxLensError(
            "--contrast, --at and --log describe a pilot. Name its file, or leave them out."
        )
    wanted = "three numbers, such as 0.4,0.1,0.1, of which the first is above 0"
    stated = _numbers(
        "--variances", _USUAL if request.variances is None else request.variances, wanted, 0
    )
    if len(stated) != 3 or not stated[0]:
        raise SyntaxLensError(f"For --variances, give {wanted}.")
    people, items = _sizes("--participants", request.participants), _sizes("--items", request.items)
    typed = as_list(request.effect, commas=True) or [""]  # type: ignore[arg-type]
    count = len(typed) * max(len(people), len(items))
    limits.require_within(
        limits.DESIGNS,
        "The grid",
        count,
        "numbers of people or items for its effects",
        "Ask for fewer.",
    )
    pilot = None if request.pilot is None else read_pilot(request.pilot, request)
    return _Study(
        pilot, stated, list(dict.fromkeys(_effect(each, pilot) for each in typed)), people, items
    )


def run(request: Planning) -> Power:
    pilot, stated, effects, people, items = prepare(request)
    # A difference of differences is four times its coefficient, where a difference is twice.
    variances = (
        pilot.variances()
        if pilot
        else Variances(*np.multiply(stated, 4 if request.interaction else 1))
    )
    lists = pilot.conditions if pilot else 4 if request.interaction else 2
    grid = [(count, size, effect) for effect, size, count in product(effects, items, people)]
    table = pd.DataFrame(grid, columns=["participants", "items", "effect"])
    table["power"] = [float(variances.power(effect, count, size)) for count, size, effect in grid]
    sizes = np.arange(lists * math.ceil(4 / lists), _MOST + 1, lists, dtype=float)
    needed = pd.DataFrame(
        _needed(variances, effect, size, sizes) for effect, size in product(effects, items)
    )
    needed = needed.astype({f"participants_{goal}": "Int64" for goal in GOALS})
    titles = {"effect": "effect", "items": "items"} | {
        f"participants_{goal}": f"people for {goal}%" for goal in GOALS
    }
    return Power(
        table=table,
        needed=needed,
        findings={
            "pilot": pilot.describe() if pilot else None,
            "variances": variances if pilot else Variances(*stated),
            "lists": lists,
            "most": _MOST,
            "fewest_items": _first(sizes, variances.ceiling(effects[0], sizes), GOALS[0]),
            "smallest": {
                goal: _smallest(needed[needed["effect"] == effects[0]], goal) for goal in GOALS
            },
        },
        caveats=_caveats(request, pilot, variances),
        charts=lambda: [("power", _chart(table))],
        summary=shown_table(needed, titles | {"ceiling": "ceiling"}, 3),
        run={"input": pilot.data.source} if pilot else {},
    )


def _first(sizes: np.ndarray, powers: np.ndarray, goal: int) -> int | None:
    return next(map(int, sizes[powers >= goal / 100]), None)


def _needed(variances: Variances, effect: float, items: int, sizes: np.ndarray) -> dict[str, Any]:
    powers = variances.power(effect, sizes, items)
    fewest = {f"participants_{goal}": _first(sizes, powers, goal) for goal in GOALS}
    return {
        "effect": effect,
        "items": items,
        **fewest,
        "ceiling": float(variances.ceiling(effect, items)),
    }


def _smallest(needed: pd.DataFrame, goal: int) -> tuple[int, int] | None:
    """The people and items of the design with the fewest trials."""
    designs = needed[[f"participants_{goal}", "items"]].dropna().astype(int)
    return min(designs.itertuples(index=False, name=None), key=math.prod, default=None)


def _caveats(
    request: Planning, pilot: Pilot | None, variances: Variances
) -> Iterator[tuple[str, str]]:
    if pilot is None:
        yield from [_caveat("usual variances")] if request.variances is None else []
        return
    yield from pilot.data.caveats
    for role, noun, variance in (
        ("participant", "participants", variances.participants),
        ("group", "items", variances.items),
    ):
        if variance < 1e-4 * variances.residual:
            yield _caveat("no variance", noun=noun)
        elif (count := pilot.rows[role].nunique()) < _FEW:
            yield _caveat("small pilot", noun=noun, count=count)


def _chart(table: pd.DataFrame) -> Chart:
    rows = table.assign(design=table["items"].astype(str) + " items")
    look: Any = {"series": "design", "x_label": "Participants", "y_label": "Power"}
    look["marks"] = {f"{goal}%": goal / 100 for goal in GOALS}
    parts = rows.groupby("effect", sort=False)
    return Chart(
        [
            Profile(own, "participants", "power", title=f"An effect of {effect:.3g}", **look)
            for effect, own in parts
        ],
        share_y=True,
    )
