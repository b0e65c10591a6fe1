"""Kernels that send rows down the trees."""

from typing import Any

import numpy as np

from glasswork.core.jit import helper, kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits

#: Rows that descend together. Their steps do not depend on each other, so the processor overlaps them.
LANES = 32
# Rows that stay in the cache while every tree passes over them.
_BATCH = 512
ONE = np.uint32(1)


@helper
def goes_left(splits: Splits, node: int, cell: float) -> bool:
    threshold = splits.threshold[node]
    left = (cell <= threshold) | ((cell != cell) & splits.missing_left[node])
    if threshold != threshold:
        first = splits.set_start[node]
        if -1.0 < cell < 32.0 * (splits.set_start[node + ONE] - first):
            code = np.uint32(cell)
            left = (splits.set_words[first + (code >> np.uint32(5))] >> (code & np.uint32(31))) & ONE != 0
    return left


@helper
def is_plain(splits: Splits, cells: Array) -> bool:
    """Whether one comparison settles every split: there are no categories and no gaps."""
    gaps = 0
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            gaps += cells[row, column] != cells[row, column]
    return gaps == 0 and len(splits.set_words) == 0


@helper
def descend(splits: Splits, tree: int, cells: Array, first: int, count: int, plain: bool, at: Array) -> None:
    """Put the leaves of `count` rows, from row `first` on, in `at`. Rows that arrive early wait at their leaf."""
    child, feature, threshold = splits.child, splits.feature, splits.threshold
    for lane in range(count):
        at[lane] = splits.start[tree]
    moved = True
    while moved:
        moved = False
        if plain:
            for lane in range(count):
                node = at[lane]
                left = cells[np.uint64(first + lane), feature[node]] <= threshold[node]
                at[lane] = step = np.uint32(child[node] + np.uint32(not left))
                moved |= child[step] != step
        else:
            for lane in range(count):
                node = at[lane]
                left = goes_left(splits, node, cells[np.uint64(first + lane), feature[node]])
                at[lane] = step = np.uint32(child[node] + np.uint32(not left))
                moved |= child[step] != step


@kernel
def add_leaf_values(splits: Splits, value: Array, output: Array, cells: Array, raw: Array) -> None:
    """Add to each row of `raw` the values of its leaves, in the order of the trees."""
    at, plain = np.empty(LANES, np.uint32), is_plain(splits, cells)
    for batch in range(0, len(cells), _BATCH):
        for tree in range(len(output)):
            for first in range(batch, min(batch + _BATCH, len(cells)), LANES):
                count = min(LANES, len(cells) - first)
                descend(splits, tree, cells, first, count, plain, at)
                for part in range(value.shape[1]):
                    column = np.uint64(output[tree] + part)
                    for lane in range(count):
                        raw[np.uint64(first + lane), column] += value[at[lane], part]


@kernel
def find_leaves(splits: Splits, cells: Array) -> Array:
    """Trees × rows."""
    leaves, plain = np.empty((len(splits.start) - 1, len(cells)), np.uint32), is_plain(splits, cells)
    for tree in range(len(leaves)):
        for first in range(0, len(cells), LANES):
            descend(splits, tree, cells, first, min(LANES, len(cells) - first), plain, leaves[tree, first:])
    return leaves


@helper
def mark_left(splits: Splits, node: int, cells: Array, went: Array) -> None:
    """`goes_left` for many rows at one node, vectorised. `cells` is columns × rows."""
    column, threshold, gaps = splits.feature[node], splits.threshold[node], splits.missing_left[node]
    if threshold != threshold:
        for row in range(len(went)):
            went[row] = goes_left(splits, node, cells[column, row])
    else:
        for row in range(len(went)):
            cell = cells[column, row]
            went[row] = (cell <= threshold) | ((cell != cell) & gaps)


@helper
def count_bits(word: Any) -> Any:
    """The usual folding sum, which the compiler turns into one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def credit_paths(splits: Splits, value: Array, cells: Array, out: Array) -> None:
    """Path contributions: add to `out`, rows × columns, the change in node mean at each split on a row's path."""
    child, feature, threshold = splits.child, splits.feature, splits.threshold
    at, plain = np.empty(LANES, np.uint32), is_plain(splits, cells)
    for tree in range(len(splits.start) - 1):
        for first in range(0, len(cells), LANES):
            count, moved = min(LANES, len(cells) - first), True
            for lane in range(count):
                at[lane] = splits.start[tree]
            while moved:
                moved = False
                for lane in range(count):
                    node, row = at[lane], np.uint64(first + lane)
                    cell = cells[row, feature[node]]
                    left = cell <= threshold[node] if plain else goes_left(splits, node, cell)
                    at[lane] = step = np.uint32(child[node] + np.uint32(not left))
                    out[row, feature[node]] += value[step] - value[node]
                    moved |= child[step] != step
