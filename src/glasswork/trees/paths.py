"""What the explaining kernels know of each node's path. It depends on no row, so it is worked out once."""

from typing import NamedTuple

import numpy as np

from glasswork.core.types import Array
from glasswork.trees.forest import Forest


class Paths(NamedTuple):
    """One entry a node. A player is one of the user's columns; several of the forest's may stand for it.

    Attributes:
        parent: A root points to itself.
        level: The number of splits above the node.
        distinct: The number of distinct players in those splits.
        player: The player that a split reads.
        previous: For a split, the node that the last split above it on the same player led to; else the root.
        slot: For a split, its player's place among the distinct players on the path, counted from the root.
    """

    parent: Array
    level: Array
    distinct: Array
    player: Array
    previous: Array
    slot: Array


def trace_paths(forest: Forest, source: Array) -> Paths:
    parent, player = forest.parent.astype(np.intp), source[forest.feature].astype(np.uint32)
    previous = np.repeat(forest.start[:-1], np.diff(forest.start))
    # All splits climb together, until each meets its own player or the root.
    asking = at = np.flatnonzero(~forest.is_leaf)
    while len(asking):
        above = parent[at]
        climbs = above != at
        found = climbs & (player[above] == player[asking])
        previous[asking[found]] = at[found]
        rest = np.flatnonzero(climbs & ~found)
        asking, at = asking[rest], above[rest]
    level, distinct, slot = np.zeros((3, len(player)), np.uint32)
    for depth, nodes in enumerate(forest.levels()):
        left, before = forest.child[nodes].astype(np.intp), previous[nodes]
        new = level[before] == 0
        slot[nodes] = np.where(new, distinct[nodes], slot[parent[before]])
        level[left] = level[left + 1] = depth + 1
        distinct[left] = distinct[left + 1] = distinct[nodes] + new
    return Paths(forest.parent, level, distinct, player, previous, slot)
