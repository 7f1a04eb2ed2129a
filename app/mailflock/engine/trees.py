"""Decision trees over the pair features, as plain data. Each tree's output is one feature of Φ."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from mailflock.engine.features import FEATURES
from mailflock.errors import InputError

Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
"""It is far beyond any trained value, and small enough that no score overflows a float32."""


class Fork(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    feature: str
    threshold: Number
    at_most: "Fork | Number"
    above: "Fork | Number"


Tree = Fork | float
"""A leaf is its output."""
MOST_LEAVES = 64
"""The kernel has a bit for each leaf of a tree."""
_FORK = np.dtype([("threshold", np.float32), ("tree", np.int32), ("leaves", np.uint64)])
_COLUMNS = {name: column for column, name in enumerate(FEATURES)}


class PackedTrees(NamedTuple):
    """Holds trees as `kernel/model.c` takes them, which says how it uses each part."""

    forks: bytes
    first_forks: bytes
    outputs: bytes


def packed(trees: Sequence[Tree]) -> PackedTrees:
    """Sorts the forks of all trees by feature and threshold. Raises `InputError` for a tree that is unfit."""
    forks, outputs = list[tuple[int, float, int, int]](), np.zeros((len(trees), MOST_LEAVES), np.float32)

    def lay_out(node: Tree, tree: int, first: int) -> int:
        """Numbers the node's leaves from `first` on, and returns the next number."""
        if not isinstance(node, Fork):
            if first == MOST_LEAVES:
                raise InputError(f"tree {tree} has more than {MOST_LEAVES} leaves")
            outputs[tree, first] = node
            return first + 1
        if node.feature not in _COLUMNS:
            raise InputError(f"it uses the feature {node.feature!r}, which this mailflock does not have")
        middle = lay_out(node.at_most, tree, first)
        forks.append((_COLUMNS[node.feature], node.threshold, tree, (1 << middle) - (1 << first)))
        return lay_out(node.above, tree, middle)

    for number, each in enumerate(trees):
        lay_out(each, number, 0)
    forks.sort()
    table = np.array([fork[1:] for fork in forks], _FORK)
    first_forks = np.searchsorted([fork[0] for fork in forks], range(len(FEATURES) + 1))
    return PackedTrees(table.tobytes(), first_forks.astype(np.int32).tobytes(), outputs.tobytes())
