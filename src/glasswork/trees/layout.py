"""Kernels that put a library's nodes in the flat forest's order. They are short, since a first run compiles them."""

import numpy as np

from glasswork.core.jit import helper, kernel
from glasswork.core.types import Array


@kernel
def order_nodes(bounds: Array, left: Array, right: Array, order: Array, child: Array, start: Array) -> bool:
    """Fill `order` with the nodes that the roots reach, tree by tree and breadth first; and `child` and `start`.

    Tree t has the given nodes from `bounds[t]` up to `bounds[t + 1]`. False if they do not form a tree.
    `order` needs two spare places.
    """
    at = 0
    for tree in range(len(bounds) - 1):
        root, end = bounds[tree], bounds[tree + 1]
        order[at], free = root, at + 1
        while at < free:
            node = order[at]
            if node < root or node >= end or free > end:
                return False
            # Leaves and splits alternate at random, so both take the same steps.
            splits = left[node] >= 0
            order[free], order[free + 1] = root + left[node], root + right[node]
            child[at] = at + splits * (free - at)
            free += 2 * splits
            at += 1
        start[tree + 1] = at
    return True


@kernel
def copy_splits(
    order: Array, child: Array, given: tuple[Array, ...], made: tuple[Array, ...], inner: Array
) -> int:
    """Copy features, thresholds and sides for gaps in `order`, with a leaf's own. List and count the splits."""
    count = 0
    for at in range(len(order)):
        node, splits = np.uint64(order[at]), child[at] != at
        made[0][at] = given[0][node] * splits
        made[1][at] = given[1][node]
        made[2][at] = given[2][node] | (not splits)
        inner[count] = at
        count += splits
    for at in range(len(order)):
        made[1][at] = made[1][at] if child[at] != at else np.inf
    return count


@kernel
def fill_splits(inner: Array, child: Array, value: Array, cover: Array) -> None:
    """Work out the cover and mean of each split in `inner` from its leaves. With an empty `cover`, sides weigh alike."""
    for index in range(len(inner) - 1, -1, -1):
        node, share = inner[index], 0.5
        low = child[node]
        if len(cover):
            cover[node] = total = cover[low] + cover[low + 1]
            if total > 0:
                share = cover[low] / total
        for part in range(value.shape[1]):
            value[node, part] = value[low + 1, part] + share * (value[low, part] - value[low + 1, part])


@helper
def _single_at(rank: int) -> np.float64:
    """The float32 that lies `rank` steps from zero."""
    size = min(abs(rank), 0x7F800000)
    return np.float64(np.uint32(size + (rank < 0) * 0x80000000).view(np.float32))


@kernel
def widen(threshold: Array, strict: bool) -> None:
    """`ensemble.widen_threshold`, in place."""
    for at in range(len(threshold)):
        given = threshold[at]
        single = np.float32(given)
        bits = np.int64(np.float32(single).view(np.int32))
        rank = bits if bits >= 0 else -(bits & 0x7FFFFFFF)
        rank -= (single > given) | (strict & (single == given))
        below = _single_at(int(rank))
        # Halfway to the next float32 rounds to the even one of the two, so an odd one stops a step short.
        middle = np.float64((below + _single_at(int(rank + 1))) / 2)
        wide = np.float64(middle).view(np.int64)
        short = np.int64(wide + (rank & 1) * (1 if wide < 0 else -1)).view(np.float64)
        threshold[at] = given if given != given else short if np.isfinite(middle) else below
