"""A sum of PMML trees on the flat forest."""

from typing import TYPE_CHECKING

import numpy as np

from glasswork.core.parallel import map_blocks
from glasswork.core.types import Array
from glasswork.pmml.flattening import Column, Flattening, NotFlat
from glasswork.pmml.values import Rows, Value, look_up
from glasswork.trees import Forest

if TYPE_CHECKING:
    from glasswork.pmml.kinds.tree import DecisionTree


class Flat:
    """Trees, each with its nodes × outputs, as one forest. `forest` is None if they cannot be laid out so."""

    def __init__(self, trees: "list[tuple[DecisionTree, Array]]", single: bool) -> None:
        self.trees, self.single = [tree for tree, _ in trees], single
        self.columns: dict[tuple[Value, bool], Column] = {}
        self.forest: Forest | None = None
        try:
            binary = [Flattening(tree, self.columns).run(values) for tree, values in trees]
        except NotFlat:
            return
        self.forest = Forest.from_trees(binary, columns=max(len(self.columns), 1))

    def encode(self, rows: Rows) -> tuple[Array, Array]:
        """The forest's matrix, and the rows for which the forest may be wrong."""
        matrix, doubtful = np.zeros((rows.count, max(len(self.columns), 1))), np.zeros(rows.count, bool)
        for column in self.columns.values():
            cells = rows.get(column.value)
            if column.codes is not None:
                cells = np.where(np.isnan(cells), np.nan, look_up(cells, column.codes, 0))
            matrix[:, column.position] = cells
            doubtful |= column.is_doubtful(cells)
        return matrix, doubtful

    def is_exact(self, rows: Rows, doubtful: Array) -> bool:
        """Whether the forest is right after all for the doubtful rows: they pass by the branches that it lacks."""
        if not doubtful.any():
            return True
        if any(own.gap_is_rerouted and np.isnan(rows.get(own.value)).any() for own in self.columns.values()):
            return False
        rows = rows.subset(doubtful)
        return not any(np.isnan(tree.compute(rows).value).any() for tree in self.trees)

    def totals(self, rows: Rows) -> tuple[Array, Array]:
        """Rows × outputs summed over the trees, and the rows for which that may be wrong."""
        forest, (matrix, doubtful) = self.forest, self.encode(rows)
        assert forest is not None
        if not self.single or not rows.count:
            return forest.raw(matrix, n_jobs=rows.n_jobs), doubtful
        values = forest.value.astype(np.float32)

        def add_in_order(block: slice) -> Array:
            total = np.zeros((len(matrix[block]), values.shape[1]), np.float32)
            for leaves in forest.leaves(matrix[block]).T:
                total += values.take(leaves, axis=0)
            return total

        return np.concatenate(map_blocks(add_in_order, rows.count, rows.n_jobs)).astype(float), doubtful
