"""A Latin square, and each list's order."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from syntaxlens.analyses.lists.materials import FILLER, ITEM, PRACTICE


def latin_lists(
    rows: pd.DataFrame, conditions: Sequence[str], seed: int, *, items_apart: bool
) -> Iterator[list[int]]:
    """Each list's rows in order. Every item takes each condition in turn."""
    items, fillers, practice = (rows[rows["kind"] == kind] for kind in (ITEM, FILLER, PRACTICE))
    numbers = pd.Index(conditions).get_indexer(items["condition"])
    on_list = (numbers - pd.factorize(items["item"])[0]) % len(conditions)
    for number in range(len(conditions)):
        generator, own = np.random.default_rng([seed, number]), items[on_list == number]
        if items_apart:
            kinds = _after_fillers(
                generator.permutation(numbers[on_list == number]).tolist(), len(fillers), generator
            )
        else:
            kinds = _conditions_apart(
                Counter(numbers[on_list == number].tolist()), len(fillers), generator
            )
        parts = {-1: fillers} | {
            at: own[own["condition"] == name] for at, name in enumerate(conditions)
        }
        waiting = {kind: generator.permutation(part.index).tolist() for kind, part in parts.items()}
        yield [*practice.index, *(waiting[kind].pop() for kind in kinds)]


def _after_fillers(
    conditions: list[int], fillers: int, generator: np.random.Generator
) -> list[int]:
    """Each item follows a filler of its own. A filler is −1."""
    followed = generator.permutation(fillers) < len(conditions)
    return [
        kind for has_item in followed for kind in ([-1, conditions.pop()] if has_item else [-1])
    ]


def _conditions_apart(
    left: Counter[int], fillers: int, generator: np.random.Generator
) -> list[int]:
    """Draws one at a time, from those after which the rest can still be kept apart."""
    order = [-1] * min(fillers, 1)
    left[-1] = fillers - len(order)
    while total := left.total():
        urgent = [kind for kind, count in left.items() if kind >= 0 and 2 * count > total]
        allowed = urgent or [kind for kind in +left if kind < 0 or [kind] != order[-1:]]
        counts = np.array([left[kind] for kind in allowed])
        order.append(int(generator.choice(allowed, p=counts / counts.sum())))
        left[order[-1]] -= 1
    return order
