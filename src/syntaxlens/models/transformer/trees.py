"""Texts merged into prefix trees, so that a causal model computes a shared beginning once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from syntaxlens.models.transformer.batching import Batching, plan_batches
from syntaxlens.models.transformer.rows import Row


@dataclass
class Tree:
    """Token sequences with their common prefixes merged. A parent precedes its children."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    paths: list[tuple[int, list[int]]] = field(default_factory=list)
    """Each sequence's number, and the node of each of its tokens."""

    @property
    def row(self) -> Row:
        return Row(self.tokens, self.parents)

    def add(self, number: int, ids: Sequence[int], capacity: int) -> bool:
        """Add a sequence that sorts after the earlier ones, unless it would not fit."""
        path: list[int] = []
        for node, token in zip(self.paths[-1][1] if self.paths else (), ids, strict=False):
            if self.tokens[node] != token:
                break
            path.append(node)
        fresh = ids[len(path) :]
        if self.paths and fresh and len(self.tokens) + len(fresh) > capacity:
            return False
        for token in fresh:
            self.parents.append(path[-1] if path else -1)
            path.append(len(self.tokens))
            self.tokens.append(token)
        self.paths.append((number, path))
        return True


def batches_of_trees(
    sequences: Sequence[tuple[int, ...]], capacity: int, batching: Batching
) -> list[list[Tree]]:
    """A sequence longer than `capacity` stays alone, and is never batched with trees."""
    trees: list[Tree] = []
    for number in sorted(range(len(sequences)), key=sequences.__getitem__):
        if not (trees and trees[-1].add(number, sequences[number], capacity)):
            trees.append(Tree())
            trees[-1].add(number, sequences[number], capacity)
    packed = [tree for tree in trees if len(tree.tokens) <= capacity]
    alone = [tree for tree in trees if len(tree.tokens) > capacity]
    packed.sort(key=lambda tree: len(tree.tokens))
    step = max(batching.tokens // max(capacity, 1), 1)  # full trees differ little in size
    batches = [packed[start : start + step] for start in range(0, len(packed), step)]
    plan = plan_batches([len(tree.tokens) for tree in alone], *batching)
    return batches + [[alone[index] for index in batch] for batch in plan]
