"""Laying trees out as a flat forest, and joining forests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.trees.forest import Forest, starts

_LARGEST_CODE = 2**24


@dataclass(frozen=True, eq=False)
class Tree:
    """One binary tree as plain arrays, with an entry for each node. Node 0 is the root; the rest lie in any order.

    Attributes:
        left: A node's left child; negative at a leaf.
        right: Its right child.
        feature: The column that it reads.
        threshold: `x <= threshold` goes left, in float64.
        value: Nodes × outputs, or one number a node. Only the leaves' values are read.
        missing_left: Whether a gap goes left. None sends all gaps right.
        categories: For each node that splits on integer codes, those that go left. Its threshold is not read.
        cover: The weight of training rows that reached each node, if known. Only the leaves' are read.
        output: The first of the forest's outputs that this tree adds to.
    """

    left: Array
    right: Array
    feature: Array
    threshold: Array
    value: Array
    missing_left: Array | None = None
    categories: Mapping[int, Sequence[int] | Array] = field(default_factory=dict)
    cover: Array | None = None
    output: int = 0


class BitSets(NamedTuple):
    """Sets of codes: `nodes[i]` owns the next `sizes[i]` of the 32-bit `words`."""

    nodes: Array
    sizes: Array
    words: Array

    @classmethod
    def pack(cls, categories: Mapping[int, Sequence[int] | Array]) -> "BitSets":
        sets = [np.asarray(codes, dtype=np.intp) for codes in categories.values()]
        codes = np.concatenate([np.zeros(0, np.intp), *sets])
        if ((codes < 0) | (codes > _LARGEST_CODE)).any():
            raise GlassworkError(f"Category codes must lie between 0 and {_LARGEST_CODE:,}. Renumber them.")
        owner = np.repeat(np.arange(len(sets)), [len(one) for one in sets])
        sizes = np.zeros(len(sets), np.intp)
        np.maximum.at(sizes, owner, codes // 32 + 1)
        words = np.zeros(sizes.sum(), np.uint32)
        np.bitwise_or.at(words, starts(sizes)[owner] + codes // 32, (1 << codes % 32).astype(np.uint32))
        return cls(np.array(list(categories), dtype=np.intp), sizes, words)


def from_trees(
    trees: Sequence[Tree], columns: int | None, outputs: int | None, offset: Array | float
) -> Forest:
    if not trees:
        raise GlassworkError("A forest needs at least one tree.")
    sizes = np.array([len(tree.left) for tree in trees])
    first = starts(sizes)
    values = [np.reshape(tree.value, (size, -1)) for tree, size in zip(trees, sizes, strict=True)]
    output = np.array([tree.output for tree in trees])
    widths = np.array([value.shape[1] for value in values])
    outputs = outputs or int((output + widths).max())
    if widths.min() != widths.max():
        values = [_widen(value, at, outputs) for value, at in zip(values, output, strict=True)]
        output = np.zeros_like(output)
    covers = [tree.cover for tree in trees if tree.cover is not None]
    nodes = Tree(
        left=np.concatenate([tree.left for tree in trees]),
        right=np.concatenate([tree.right for tree in trees]),
        feature=np.concatenate([tree.feature for tree in trees]),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        value=np.concatenate(values),
        missing_left=np.concatenate(
            [
                np.zeros(len(tree.left), bool) if tree.missing_left is None else tree.missing_left
                for tree in trees
            ]
        ),
        categories={
            first[index] + node: codes
            for index, tree in enumerate(trees)
            for node, codes in tree.categories.items()
        },
        cover=np.concatenate(covers) if len(covers) == len(trees) else None,
    )
    if columns is None:
        columns = int(nodes.feature[nodes.left >= 0].max(initial=0)) + 1
    return lay_out(nodes, first[:-1], columns, np.zeros(outputs) + offset, output)


def lay_out(
    nodes: Tree,
    roots: Array,
    columns: int,
    offset: Array,
    output: Array | None = None,
    sets: BitSets | None = None,
) -> Forest:
    """A forest from many trees' nodes in one set of arrays, where children count from their tree's root."""
    order, child, start = _breadth_first(nodes, roots)
    count = len(order)
    feature, threshold, missing_left, inner = _copy_splits(nodes, order, child)
    output = np.zeros(len(roots), np.intp) if output is None else output
    value = np.take(nodes.value.reshape(len(nodes.left), -1), order, axis=0).astype(np.float64, copy=False)
    if (feature >= columns).any() or ((output < 0) | (output + value.shape[1] > len(offset))).any():
        raise GlassworkError(f"A tree reaches past the model's {columns} columns or {len(offset)} outputs.")

    set_start, set_words = np.zeros(count + 1, np.uint32), np.zeros(0, np.uint32)
    sets = BitSets.pack(nodes.categories) if sets is None else sets
    if len(sets.nodes):
        owned = np.full(len(nodes.left), -1)
        owned[sets.nodes] = np.arange(len(sets.nodes))
        holders = inner[owned[order[inner]] >= 0]
        which, sizes = owned[order[holders]], np.zeros(count, np.intp)
        threshold[holders], sizes[holders] = np.nan, sets.sizes[which]
        set_start = starts(sizes)
        shift = np.repeat(starts(sets.sizes)[which] - set_start[holders], sets.sizes[which])
        set_words = sets.words[shift + np.arange(len(shift))]

    forest = Forest(
        start=start,
        output=output,
        child=child,
        feature=feature,
        threshold=threshold,
        missing_left=missing_left,
        set_start=set_start,
        set_words=set_words,
        value=value,
        cover=None if nodes.cover is None else nodes.cover.take(order),
        offset=offset,
        gap_marker=np.full(columns, np.nan),
    )
    _fill_splits(forest, inner)
    return forest


def _breadth_first(nodes: Tree, roots: Array) -> tuple[Array, Array, Array]:
    """The nodes that the roots reach, tree by tree and level by level; the left child of each; where trees start."""
    from glasswork.trees.layout import order_nodes

    count = len(nodes.left)
    order, child = np.empty(count + 2, np.intp), np.empty(count, np.uint32)
    start = np.zeros(len(roots) + 1, np.intp)
    bounds = np.append(roots, count).astype(np.intp)
    left, right = (np.require(array, np.int32, ["C", "W", "A"]) for array in (nodes.left, nodes.right))
    if len(right) != count or not order_nodes(bounds, left, right, order, child, start):
        raise GlassworkError("The nodes do not form trees: a child is missing, or has two parents.")
    return order[: start[-1]], child[: start[-1]], start


def _copy_splits(nodes: Tree, order: Array, child: Array) -> tuple[Array, Array, Array, Array]:
    """The feature, threshold and side for gaps of each node in `order`; and which of them are splits."""
    from glasswork.trees.layout import copy_splits

    gaps = np.zeros(len(nodes.left), bool) if nodes.missing_left is None else nodes.missing_left
    given = tuple(
        np.require(array, kind, ["C", "W", "A"])
        for array, kind in ((nodes.feature, np.int32), (nodes.threshold, np.float64), (gaps, bool))
    )
    if any(len(array) != len(nodes.left) for array in given):
        raise GlassworkError("A tree's arrays differ in length. Give each one entry a node.")
    feature, threshold, missing_left, inner = (
        np.empty(len(order), kind) for kind in (np.uint32, np.float64, bool, np.intp)
    )
    count = copy_splits(order, child, given, (feature, threshold, missing_left), inner)
    return feature, threshold, missing_left, inner[:count]


def _fill_splits(forest: Forest, inner: Array) -> None:
    """Libraries store other things than covers and means at their splits, or nothing."""
    from glasswork.trees.layout import fill_splits

    fill_splits(inner, forest.child, forest.value, np.zeros(0) if forest.cover is None else forest.cover)


def recount(forest: Forest, matrix: Array) -> Forest:
    """The same forest with the rows of `matrix` as its cover. Where none arrives, the old proportions hold."""
    cover = (
        np.zeros(len(forest.child)) if forest.cover is None else forest.cover * (1e-15 / forest.cover.max())
    )
    for rows in blocks(len(matrix), max(32, 2**22 // forest.trees)):
        cover += np.bincount(forest.leaves(matrix[rows]).ravel(), minlength=len(cover))
    recounted = replace(forest, cover=cover, value=forest.value.copy())
    _fill_splits(recounted, np.flatnonzero(~forest.is_leaf))
    return recounted


def _widen(value: Array, output: Array | int, outputs: int) -> Array:
    wide = np.zeros((len(value), outputs))
    np.put_along_axis(wide, np.reshape(output, (-1, 1)) + np.arange(value.shape[1]), value, axis=1)
    return wide


def place(forest: Forest, columns: Array, count: int, outputs: Array | None = None, width: int = 0) -> Forest:
    """The same forest inside a larger model, where it reads `columns` out of `count` and gives `outputs` of `width`."""
    gap_marker = np.full(count, np.nan)
    gap_marker[columns] = forest.gap_marker
    forest = replace(
        forest, feature=np.where(forest.is_leaf, 0, columns[forest.feature]), gap_marker=gap_marker
    )
    if outputs is None or np.array_equal(outputs, np.arange(width)):
        return forest
    spread = np.eye(width)[outputs]
    value = _widen(forest.value, np.repeat(forest.output, np.diff(forest.start)), forest.outputs) @ spread
    return replace(forest, value=value, offset=forest.offset @ spread, output=np.zeros(forest.trees))


def combine(forests: Sequence[Forest], weights: Sequence[float] | Array | None = None) -> Forest:
    """One forest whose raw output is the weighted sum of theirs. With no weights, it is their mean."""
    if not forests:
        raise GlassworkError("There are no forests to combine.")
    first = forests[0]
    weights = np.full(len(forests), 1 / len(forests)) if weights is None else np.asarray(weights, dtype=float)
    if len(weights) != len(forests):
        raise GlassworkError(f"There are {len(forests)} forests and {len(weights)} weights. Give one each.")
    for forest in forests:
        if forest.outputs != first.outputs or not np.array_equal(forest.gap_marker, first.gap_marker, True):
            raise GlassworkError("Forests can be combined only if their columns, gaps and outputs are alike.")
    values = [forest.value * weight for forest, weight in zip(forests, weights, strict=True)]
    output = np.concatenate([forest.output for forest in forests])
    if len({value.shape[1] for value in values}) > 1:
        values = [
            _widen(value, np.repeat(forest.output, np.diff(forest.start)), first.outputs)
            for forest, value in zip(forests, values, strict=True)
        ]
        output = np.zeros_like(output)
    shifts = starts(np.array([len(value) for value in values])).tolist()
    covers = [forest.cover for forest in forests if forest.cover is not None]
    return Forest(
        start=starts(np.concatenate([np.diff(forest.start) for forest in forests])),
        output=output,
        child=np.concatenate([forest.child + shift for forest, shift in zip(forests, shifts, strict=False)]),
        feature=np.concatenate([forest.feature for forest in forests]),
        threshold=np.concatenate([forest.threshold for forest in forests]),
        missing_left=np.concatenate([forest.missing_left for forest in forests]),
        set_start=starts(np.concatenate([np.diff(forest.set_start) for forest in forests])),
        set_words=np.concatenate([forest.set_words for forest in forests]),
        value=np.concatenate(values),
        cover=np.concatenate(covers) if len(covers) == len(forests) else None,
        offset=weights @ np.array([forest.offset for forest in forests]),
        gap_marker=first.gap_marker,
    )


def sum_by_source(by_column: Array, source: Array, players: int) -> Array:
    """Add up, along axis 1, the columns that stand for the same player."""
    if len(source) == players and (source == np.arange(players)).all():
        return by_column
    order = np.argsort(source, kind="stable")
    present, first = np.unique(source[order], return_index=True)
    total = np.zeros((len(by_column), players, *by_column.shape[2:]))
    total[:, present] = np.add.reduceat(by_column[:, order], first, axis=1)
    return total
