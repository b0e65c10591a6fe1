"""The layout of the flat forest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.parallel import map_blocks
from glasswork.core.types import Array

if TYPE_CHECKING:
    from glasswork.trees.build import Tree

# Unsigned indices spare the kernels numba's check for negative ones.
_TYPES = {
    **dict.fromkeys(("start", "output", "child", "feature", "set_start", "set_words"), np.uint32),
    **dict.fromkeys(("threshold", "value", "cover", "offset", "gap_marker"), np.float64),
    "missing_left": np.bool_,
}
#: LightGBM reads anything this close to zero as zero.
NEAR_ZERO = float(np.float32(1e-35))


class Splits(NamedTuple):
    """The arrays of a forest that send a row to its leaves, as kernels take them."""

    start: Array
    child: Array
    feature: Array
    threshold: Array
    missing_left: Array
    set_start: Array
    set_words: Array


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """A sum of binary trees: its raw output is `offset` plus the value of the leaf that a row reaches in each.

    All nodes lie in the same flat arrays, tree after tree, each tree breadth first. A row goes left at a node
    if its cell is a gap and `missing_left` holds, if it is `<= threshold`, or if it is a code in the node's set.

    Attributes:
        start: Tree t has the nodes from `start[t]`, its root, up to `start[t + 1]`.
        output: For each tree, the first of the `value.shape[1]` outputs that it adds to.
        child: A node's left child. The right one is next to it. A leaf points to itself.
        feature: The column that a node reads; 0 at a leaf.
        threshold: NaN at a split on categories; infinity at a leaf.
        missing_left: Where a gap goes; true at a leaf.
        set_start: The set of node n is `set_words[set_start[n]:set_start[n + 1]]`; see `categories`.
        set_words: Bit `c % 32` of a set's word `c // 32` sends code c left. Any other code goes right.
        value: Nodes × width. At a split, the mean of the leaves below, weighted by `cover` if there is one.
        cover: The weight of training rows that reached each node, or None if that is not known.
        offset: One number an output.
        gap_marker: For each column, a number that counts as a gap too. Nearly always NaN, for none.
    """

    start: Array
    output: Array
    child: Array
    feature: Array
    threshold: Array
    missing_left: Array
    set_start: Array
    set_words: Array
    value: Array
    cover: Array | None
    offset: Array
    gap_marker: Array

    def __post_init__(self) -> None:
        # One signature for every kernel, so that each compiles once.
        for name, kind in _TYPES.items():
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.require(array, kind, ["C", "W", "A"]))

    @classmethod
    def from_trees(
        cls,
        trees: "Sequence[Tree]",
        *,
        columns: int | None = None,
        outputs: int | None = None,
        offset: Array | float = 0.0,
    ) -> "Forest":
        """The sum of `trees` and `offset`. By default it has as many columns and outputs as the trees use."""
        from glasswork.trees.build import from_trees

        return from_trees(trees, columns, outputs, offset)

    @property
    def trees(self) -> int:
        return len(self.output)

    @property
    def columns(self) -> int:
        return len(self.gap_marker)

    @property
    def outputs(self) -> int:
        return len(self.offset)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What analyses have prepared from this forest, so that each does it once."""
        return {}

    @cached_property
    def splits(self) -> Splits:
        return Splits(*(getattr(self, name) for name in Splits._fields))

    @cached_property
    def is_leaf(self) -> Array:
        return self.child == np.arange(len(self.child), dtype=np.uint32)

    @cached_property
    def parent(self) -> Array:
        """Each node's parent. A root points to itself."""
        parent = np.arange(len(self.child), dtype=np.uint32)
        inner = np.flatnonzero(~self.is_leaf)
        parent[self.child[inner]] = parent[self.child[inner] + 1] = inner
        return parent

    @cached_property
    def depth(self) -> int:
        """The most splits on any path."""
        return sum(1 for _ in self.levels())

    def levels(self) -> Iterator[Array]:
        """The splits of all trees, level by level from the roots."""
        nodes = self.start[:-1]
        while len(nodes := nodes[~self.is_leaf[nodes]]):
            yield nodes
            nodes = np.concatenate([self.child[nodes], self.child[nodes] + 1])

    def categories(self, node: int) -> Array:
        """The codes that go left at a split on categories."""
        words = self.set_words[self.set_start[node] : self.set_start[node + 1]]
        return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))

    def cells(self, matrix: Array) -> Array:
        """`matrix` as kernels take it: contiguous float64, with NaN for every gap."""
        cells = np.require(matrix, np.float64, ["C", "W", "A", "E"])
        if cells.ndim != 2 or cells.shape[1] != self.columns:
            raise GlassworkError(f"The trees take rows of {self.columns} columns; got shape {cells.shape}.")
        if np.isnan(self.gap_marker).all():
            return cells
        marked = cells.astype(np.float32) == self.gap_marker.astype(np.float32)
        return np.where(marked | (np.abs(cells - self.gap_marker) <= NEAR_ZERO), np.nan, cells)

    def raw(self, matrix: Array, n_jobs: int | None = 1, *, alike: bool = False) -> Array:
        """Rows × raw outputs, before any link. `alike` says that the rows lie close together, which is faster."""
        from glasswork.trees import crowd, walk

        matrix = np.asarray(matrix)
        raw = np.tile(self.offset, (len(matrix), 1))

        def one_by_one(rows: slice) -> None:
            walk.add_leaf_values(self.splits, self.value, self.output, self.cells(matrix[rows]), raw[rows])

        def together(rows: slice) -> None:
            totals = np.repeat(self.offset[:, None], crowd.ROWS, axis=1)
            crowd.add_crowd_values(
                self.splits, self.value, self.output, self.cells(matrix[rows]).T.copy(), totals
            )
            raw[rows] = totals[:, : len(raw[rows])].T

        # Both add the same numbers in the same order, so no result depends on the choice.
        fill = together if alike or self._is_crowded(len(matrix)) else one_by_one
        map_blocks(fill, len(matrix), n_jobs, crowd.ROWS)
        return raw

    def _is_crowded(self, rows: int) -> bool:
        """Whether so many rows share each leaf that they are better sent down the trees as sets."""
        # Short jobs would not repay compiling that kernel, nor few trees its sorting of each column.
        if rows * self.trees < 2**19 or self.columns > self.trees:
            return False
        return 16 * self.value.size / (2 * self.trees) <= min(rows, 1024)

    def leaves(self, matrix: Array) -> Array:
        """Rows × trees: the leaf that each row reaches. Follow `parent` from there for its path."""
        from glasswork.trees.walk import find_leaves

        return find_leaves(self.splits, self.cells(matrix)).T

    def project(self, weights: Array) -> "Forest":
        """The forest whose one output is `raw @ weights`, without the trees that play no part in it."""
        if self.outputs == 1 and weights[0] == 1:
            return self
        by_tree = weights[self.output[:, None] + np.arange(self.value.shape[1])]
        sizes = np.diff(self.start)
        if self.value.shape[1] == self.outputs:
            value = self.value @ weights
        else:
            value = np.einsum("nw,nw->n", self.value, np.repeat(by_tree, sizes, axis=0))
        offset = np.atleast_1d(self.offset @ weights)
        forest = replace(self, value=value[:, None], output=np.zeros(self.trees), offset=offset)
        return forest.subset(np.count_nonzero(by_tree, axis=1) > 0)

    def subset(self, chosen: Array) -> "Forest":
        """The same forest with only the trees where `chosen` is true."""
        if chosen.all():
            return self
        sizes, set_sizes = np.diff(self.start), np.diff(self.set_start)
        kept = np.repeat(chosen, sizes)
        return replace(
            self,
            start=starts(sizes[chosen]),
            output=self.output[chosen],
            child=(np.cumsum(kept) - 1)[self.child[kept]],
            feature=self.feature[kept],
            threshold=self.threshold[kept],
            missing_left=self.missing_left[kept],
            set_start=starts(set_sizes[kept]),
            set_words=self.set_words[np.repeat(kept, set_sizes)],
            value=self.value[kept],
            cover=None if self.cover is None else self.cover[kept],
        )

    def to_arrays(self) -> dict[str, Array]:
        """Its whole state."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in state.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Forest":
        """The inverse of `to_arrays`. Kernels do not check their indices, so every one is checked here."""
        state: dict[str, Any] = {"cover": None}
        for name, kind in _TYPES.items():
            if name != "cover" or name in arrays:
                _require(name in arrays, f"the array {name!r} is missing")
                state[name] = np.asarray(arrays[name])
                _require(state[name].dtype.kind == np.dtype(kind).kind, f"{name!r} has the wrong type")
                _require(state[name].ndim == 1 + (name == "value"), f"{name!r} has the wrong shape")
        forest = cls(**state)
        _check(forest)
        return forest

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves behind what was cached.
        return Forest, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return (
            f"Forest({self.trees:,} trees, {(len(self.child) - self.trees) // 2:,} splits, "
            f"{self.columns:,} columns, {self.outputs:,} outputs)"
        )


def starts(sizes: Array) -> Array:
    """Where each of some consecutive runs starts, and where the last one ends."""
    ends = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=ends[1:])
    return ends


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise GlassworkError(f"The stored trees are damaged: {fault}. Use an unaltered copy of the file.")


def _check(forest: Forest) -> None:
    count, width = forest.value.shape
    start, set_start = forest.start.astype(np.intp), forest.set_start.astype(np.intp)
    by_node = [forest.child, forest.feature, forest.threshold, forest.missing_left, forest.cover]
    _require(all(array is None or len(array) == count for array in by_node), "their arrays differ in length")
    _require(len(start) == forest.trees + 1 and len(set_start) == count + 1, "their arrays differ in length")
    _require(
        start[0] == 0 and start[-1] == count and (np.diff(start) > 0).all(), "the roots are out of order"
    )
    _require(
        width > 0 and (forest.output.astype(np.intp) + width <= forest.outputs).all(), "an output is unknown"
    )
    _require((forest.feature < forest.columns).all(), "a split reads a column that is not there")
    _require(set_start[-1] == len(forest.set_words) and (np.diff(set_start) >= 0).all(), "a set is misplaced")
    _require(np.isfinite(forest.value).all() and np.isfinite(forest.offset).all(), "a value is not a number")
    _require(
        forest.cover is None or ((forest.cover >= 0) & (forest.cover < np.inf)).all(), "a count is impossible"
    )
    leaf = forest.is_leaf
    _require(
        (forest.threshold[leaf] == np.inf).all() and forest.missing_left[leaf].all(), "a leaf has a split"
    )
    # Breadth first, the k-th split of a tree has the children 2k + 1 and 2k + 2.
    inner = np.flatnonzero(~leaf)
    tree = np.searchsorted(start, inner, side="right") - 1
    _require(
        (np.diff(start) == 2 * np.bincount(tree, minlength=forest.trees) + 1).all(), "a tree is incomplete"
    )
    expected = 2 * np.arange(len(inner)) + tree + 1
    _require((forest.child[inner] == expected).all() and (expected > inner).all(), "a child is misplaced")
