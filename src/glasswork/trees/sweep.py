"""Exact ICE curves, for every player in one walk."""

# To numba, integers of every width are integers.
# mypy: disable-error-code="arg-type, assignment"

import numpy as np

from glasswork.core.jit import kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits
from glasswork.trees.walk import LANES, ONE, count_bits, descend, goes_left, is_plain, mark_left

#: Grid points that travel together, as one word of bits.
POINTS = 64


@kernel
def add_steps(
    splits: Splits,
    value: Array,
    output: Array,
    player: Array,
    grid: Array,
    cells: Array,
    raw: Array,
    steps: Array,
) -> None:
    """Add to `steps`, rows × players × points × outputs, how each row's raw output changes from point to point.

    The rows' own leaves are added to `raw` on the way.
    `grid` is columns × points; `player` says which player each column moves with, or is negative if it stays.
    Walk the row's path. At each split, the points that turn the other way make a detour, in which all other
    columns follow the row. Each leaf that they reach steps the curve where a run of those points starts or ends.
    """
    child, feature, points = splits.child, splits.feature, grid.shape[1]
    size = 1
    for tree in range(len(output)):
        size = max(size, np.int64(splits.start[tree + 1] - splits.start[tree]))
    # The points that go left at each split of the tree at hand, found when a row first needs them.
    lefts, found_in = np.zeros(size, np.uint64), np.full(size, -1)
    went, everyone = np.empty(points, np.bool_), ~np.uint64(0) >> np.uint64(POINTS - points)
    following, path = np.full(steps.shape[1], everyone), np.zeros(size, np.uint32)
    stack, stack_points = np.zeros(POINTS + 1, np.uint32), np.zeros(POINTS + 1, np.uint64)
    # For a node, the nearest split above it that moves. It is noted when a row first reaches a leaf below.
    above, noted_in = np.zeros(size, np.int64), np.full(size, -1)
    homes, plain = np.empty(LANES, np.uint32), is_plain(splits, cells)
    for tree in range(len(output)):
        root = splits.start[tree]
        for row in range(len(cells)):
            if row % LANES == 0:
                descend(splits, tree, cells, row, min(LANES, len(cells) - row), plain, homes)
            home = homes[row % LANES]
            if noted_in[home - root] != tree:
                down, last = root, -1
                while down != home:
                    above[down - root] = last
                    last = np.int64(down) if player[feature[down]] >= 0 else last
                    down = np.uint32(child[down] + (not goes_left(splits, down, cells[row, feature[down]])))
                above[home - root], noted_in[home - root] = last, tree
            depth, last = 0, above[home - root]
            while last >= 0:
                path[depth] = last
                depth, last = depth + 1, above[np.uint32(last - root)]
            for part in range(value.shape[1]):
                raw[row, output[tree] + part] += value[home, part]
            for level in range(depth - 1, -1, -1):
                fork = path[level]
                moving = player[feature[fork]]
                stack[0], stack_points[0], pending = fork, following[moving], 1
                while pending:
                    pending -= 1
                    node, group = stack[pending], stack_points[pending]
                    while group and child[node] != node:
                        left, local = child[node], np.uint32(node - root)
                        if player[feature[node]] != moving:
                            node = np.uint32(left + (not goes_left(splits, node, cells[row, feature[node]])))
                            continue
                        if found_in[local] != tree:
                            mark_left(splits, node, grid, went)
                            bits = np.uint64(0)
                            for point in range(points):
                                bits |= np.uint64(went[point]) << np.uint64(point)
                            lefts[local], found_in[local] = bits, tree
                        low, high = group & lefts[local], group & ~lefts[local]
                        if node == fork:
                            stays = goes_left(splits, node, cells[row, feature[node]])
                            following[moving], group = (low, high) if stays else (high, low)
                            node = np.uint32(left + stays)
                        else:
                            stack[pending], stack_points[pending] = left + ONE, high
                            pending += (low != 0) & (high != 0)
                            node, group = (left, low) if low else (np.uint32(left + ONE), high)
                    edges = (group ^ (group << ONE)) & everyone
                    while edges:
                        lowest = edges & (~edges + ONE)
                        edges ^= lowest
                        at, sign = count_bits(lowest - ONE), 1.0 if group & lowest else -1.0
                        for part in range(value.shape[1]):
                            change = value[node, part] - value[home, part]
                            steps[row, moving, at, output[tree] + part] += sign * change
            for level in range(depth):
                following[player[feature[path[level]]]] = everyone
