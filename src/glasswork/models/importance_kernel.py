"""What shuffling columns does to a forest's output, without predicting the shuffled tables.

A shuffled row follows its own path until the first split on the shuffled group that sends its donor the other
way, so only the detours from there are walked. A row and a tree cost about depth² × repeats steps at worst,
whatever the number of columns. The loops have no branch that depends on the data: a detour is written every
time and kept only if it counts, and all detours advance together, which lets the processor overlap them.
"""

from typing import Any

import numpy as np

from glasswork.core.jit import kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits
from glasswork.trees.walk import goes_left, is_plain

# Rows that stay in the cache, with their donors, while every tree passes over them.
_BATCH = 64
#: A detour's fields. The first two are where the row and its donor start in the flat cells.
_ROW, _DONOR, _GROUP, _SLOT, _NODE, _LEAF = range(6)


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

    A column whose group is `change.shape[1]` is never shuffled. There are at most 64 repeats.
    """
    rows, groups, repeats, outputs = change.shape
    child, feature, threshold = splits.child, splits.feature, splits.threshold
    plain, flat, width = is_plain(splits, cells), cells.reshape(-1), np.uint64(cells.shape[1])
    slots = change.reshape(rows * groups * repeats, outputs)
    detours = np.empty((_BATCH * min(depth, groups) * repeats + 1, 6), np.uint64)
    walking = np.empty(len(detours), np.uint32)
    # For each group, the repeats whose row has left the path already, as bits; and the walk in which they did.
    gone, gone_in, walk = np.zeros(groups, np.uint64), np.zeros(groups, np.int64), 0
    for batch in range(first, first + rows, _BATCH):
        for tree in range(len(output)):
            count = np.uint64(0)
            for row in range(batch, min(batch + _BATCH, first + rows)):
                node, own, begun = splits.start[tree], np.uint64(row), count
                walk += 1
                while child[node] != node:
                    column = feature[node]
                    left, group = goes_left(splits, node, flat[own * width + column]), group_of[column]
                    if group < groups:
                        away = gone[group] * np.uint64(gone_in[group] == walk)
                        slot = ((row - first) * groups + group) * repeats
                        for repeat in range(repeats):
                            donor, bit = donors[own, repeat] * width, np.uint64(1) << np.uint64(repeat)
                            other = goes_left(splits, node, flat[donor + column])
                            leaves = np.uint64((other != left) & (away & bit == 0))
                            detours[count, _DONOR], detours[count, _GROUP] = donor, group
                            detours[count, _SLOT], detours[count, _NODE] = (
                                slot + repeat,
                                child[node] + np.uint32(left),
                            )
                            away, count = away | bit * leaves, count + leaves
                        gone[group], gone_in[group] = away, walk
                    node = np.uint32(child[node] + np.uint32(not left))
                for at in range(begun, count):
                    detours[at, _ROW], detours[at, _LEAF], walking[at] = own * width, node, at
            active = count
            while active:
                kept = np.uint64(0)
                for at in range(active):
                    detour = walking[at]
                    here: Any = np.uint32(detours[detour, _NODE])
                    column = feature[here]
                    reader = detours[detour, np.uint32(group_of[column] == detours[detour, _GROUP])]
                    cell = flat[reader + column]
                    left = cell <= threshold[here] if plain else goes_left(splits, here, cell)
                    here = np.uint32(child[here] + np.uint32(not left))
                    detours[detour, _NODE] = here
                    walking[kept] = detour
                    kept += np.uint64(child[here] != here)
                active = kept
            for part in range(value.shape[1]):
                target = np.uint64(output[tree] + part)
                for at in range(count):
                    slots[detours[at, _SLOT], target] += (
                        value[detours[at, _NODE], part] - value[detours[at, _LEAF], part]
                    )
