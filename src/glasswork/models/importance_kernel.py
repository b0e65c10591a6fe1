"""What shuffling columns does to a forest's output, without predicting the shuffled tables."""

import numpy as np

from glasswork.core.jit import inline, kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits
from glasswork.trees.walk import goes_left, is_plain

# Rows that stay in the cache, with their donors, while every tree passes over them.
_BATCH = 128
_ROW, _DONOR, _GROUP, _SLOT, _NODE = range(5)


@inline
def _step(splits: Splits, node: int, cell: float, plain: bool) -> int:
    left = cell <= splits.threshold[node] if plain else goes_left(splits, node, cell)
    return np.uint32(splits.child[node] + np.uint32(not left))  # type: ignore[return-value]


@kernel
def add_shuffled_changes(
    splits: Splits,
    value: Array,
    output: Array,
    depth: int,
    cells: Array,
    group_of: Array,
    donors: Array,
    first: int,
    change: Array,
) -> None:
    """Add to `change[row - first, group, repeat]` the effect of taking that group's columns from `donors[row, repeat]`.

    A shuffled row follows its own path until the first split on the group that sends its donor the other way, so
    only the detours from there are walked, all together, which lets the processor overlap them. A row and a
    tree cost about depth² × repeats steps at worst, whatever the number of columns. A column whose group is
    `change.shape[1]` is never shuffled.
    """
    rows, groups, repeats, outputs = change.shape
    child, feature, plain = splits.child, splits.feature, is_plain(splits, cells)
    slots = change.reshape(rows * groups * repeats, outputs)
    detours = np.empty((_BATCH * min(depth, groups) * repeats + 1, 5), np.uint32)
    walking, leaf = np.empty(len(detours), np.uint32), np.empty(_BATCH, np.uint32)
    # The number of the last walk in which each group and repeat left the path.
    left_in, walk = np.zeros((groups, repeats), np.int64), 0
    for batch in range(first, first + rows, _BATCH):
        for tree in range(len(output)):
            count = np.uint64(0)
            for row in range(batch, min(batch + _BATCH, first + rows)):
                node, walk = splits.start[tree], walk + 1
                while child[node] != node:
                    column, group = feature[node], group_of[feature[node]]
                    own = _step(splits, node, cells[np.uint64(row), column], plain)
                    for repeat in range(repeats if group < groups else 0):
                        donor = donors[np.uint64(row), repeat]
                        other = _step(splits, node, cells[donor, column], plain)
                        leaves = (other != own) & (left_in[group, repeat] != walk)
                        left_in[group, repeat] = max(left_in[group, repeat], walk * leaves)
                        # Written every time and kept only if it leaves: a branch here would be unpredictable.
                        detours[count, _ROW], detours[count, _DONOR] = row, donor
                        detours[count, _GROUP], detours[count, _NODE] = group, other
                        detours[count, _SLOT] = ((row - first) * groups + group) * repeats + repeat
                        count += np.uint64(leaves)
                    node = own
                leaf[row - batch] = node
            active = count
            for at in range(count):
                walking[at] = at
            while active:
                kept = np.uint64(0)
                for at in range(active):
                    detour = walking[at]
                    node = detours[detour, _NODE]
                    column = feature[node]
                    reader = detours[detour, np.uint32(group_of[column] == detours[detour, _GROUP])]
                    detours[detour, _NODE] = node = _step(splits, node, cells[reader, column], plain)
                    walking[kept] = detour
                    kept += np.uint64(child[node] != node)
                active = kept
            for part in range(value.shape[1]):
                column = np.uint32(output[tree] + part)
                for at in range(count):
                    before = value[leaf[np.uint64(detours[at, _ROW] - batch)], part]
                    slots[detours[at, _SLOT], column] += value[detours[at, _NODE], part] - before
