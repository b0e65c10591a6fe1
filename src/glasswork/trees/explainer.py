"""Explaining one output of a forest: preparing it once, choosing a kernel, and feeding that blocks of rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.trees import shap_background, shap_counts, sweep, walk
from glasswork.trees.build import recount, sum_by_source
from glasswork.trees.forest import Forest
from glasswork.trees.paths import Paths, trace_paths

# Below this many rows, the kernel that takes one row at a time is the faster.
_FEW_ROWS = 10
# Tables double with each distinct player on a path.
_MOST_TABLED = 16
_MOST_KEPT_BYTES = 2**27


class TreeExplainer:
    """The output `raw @ weights` of a forest, whose column j stands for the user's column `source[j]`.

    Results have a column for each of `players`, the user's columns that the forest reads.
    """

    def __init__(self, forest: Forest, weights: Array, source: Array) -> None:
        self.forest = forest.project(weights)
        self.players, self.source = np.unique(source, return_inverse=True)
        self.value = self.forest.value[:, 0]

    @classmethod
    def of(cls, forest: Forest, weights: Array, source: Array) -> "TreeExplainer":
        """The same, prepared only once for each forest."""
        key = (cls, weights.tobytes(), source.tobytes())
        if key not in forest.memo:
            forest.memo[key] = cls(forest, weights, source)
        explainer: TreeExplainer = forest.memo[key]
        return explainer

    @cached_property
    def paths(self) -> Paths:
        return trace_paths(self.forest, self.source)

    @cached_property
    def mean(self) -> float:
        """The mean output over the training rows."""
        return float(self.value[self.forest.start[:-1]].sum() + self.forest.offset[0])

    @cached_property
    def leaf_value(self) -> Array:
        return np.where(self.forest.is_leaf, self.value, 0.0)

    @cached_property
    def quadrature(self) -> shap_counts.Quadrature:
        return shap_counts.plan_quadrature(self.forest, self.paths)

    def prepare(self) -> None:
        """Work out what `shap` needs, before several threads each try to."""
        _ = self.quadrature, self.leaf_value, self.forest.depth

    def recounted(self, background: Array) -> "TreeExplainer":
        """With the node counts of `background` in place of those of the training rows."""
        return TreeExplainer(recount(self.forest, background), np.ones(1), self.players[self.source])

    def path(self, matrix: Array) -> Array:
        """Path contributions."""
        cells = self.forest.cells(matrix)
        by_column = np.zeros(cells.shape)
        # Either the rows stay in the cache, or a large tree does.
        for rows in blocks(len(cells), max(512, len(self.value) // self.forest.trees)):
            walk.credit_paths(self.forest.splits, self.value, cells[rows], by_column[rows])
        return sum_by_source(by_column, self.source, len(self.players))

    def shap(self, matrix: Array, pairs: Array | None = None) -> Array:
        """Path-dependent SHAP values. Each interaction is added to one of its two places in `pairs`, if given."""
        cells, out = self.forest.cells(matrix), np.zeros((len(matrix), len(self.players)))
        model = (self.forest.splits, self.paths, self.quadrature, self.leaf_value)
        if len(cells) < _FEW_ROWS and pairs is None:
            shap_counts.explain_each(*model, cells, out)
            return out
        across = _aligned((cells.shape[1], shap_counts.WIDTH))
        for rows in blocks(len(cells), shap_counts.WIDTH):
            count = rows.stop - rows.start
            across[:, :count] = cells[rows].T
            values = _aligned((out.shape[1], shap_counts.WIDTH))
            both = None if pairs is None else _aligned((*pairs.shape[1:], shap_counts.WIDTH))
            shap_counts.explain_block(*model, self.forest.depth, across, values, both)
            out[rows] = values[:, :count].T
            if pairs is not None and both is not None:
                pairs[rows] += both[..., :count].transpose(2, 0, 1)
        return out

    def against(self, background: Array) -> "Comparison":
        """Prepared for SHAP against these rows. The latest is kept."""
        cells, latest = self.forest.cells(background), self.forest.memo.get(self)
        if latest is None or latest.key != cells.tobytes():
            latest = self.forest.memo[self] = Comparison(self, cells)
        comparison: Comparison = latest
        return comparison


class Comparison:
    """SHAP values of a forest against background rows."""

    def __init__(self, explainer: TreeExplainer, background: Array) -> None:
        self.explainer, self.background, self.key = explainer, background.T.copy(), background.tobytes()
        forest, distinct = explainer.forest, explainer.paths.distinct
        self.mean = float(forest.raw(background).mean())
        self.most = np.maximum.reduceat(distinct, forest.start[:-1])
        self.weights = shap_background.shapley_weights(int(distinct.max()))
        entries = np.where(forest.is_leaf, 2.0 ** np.minimum(distinct, 60), 0)
        self.table_size = np.add.reduceat(entries, forest.start[:-1]) / (np.diff(forest.start) // 2 + 1)
        self._parties: dict[int, shap_background.Party] = {}

    def parties(self) -> Iterator[shap_background.Party]:
        explainer = self.explainer
        for number, rows in enumerate(blocks(self.background.shape[1], shap_background.PARTY)):
            party = self._parties.get(number)
            if party is None:
                cells = np.ascontiguousarray(self.background[:, rows])
                passes = shap_background.route_party(explainer.forest.splits, explainer.paths, cells)
                party = shap_background.Party(passes, self.weights, explainer.leaf_value)
                if number * passes.nbytes < _MOST_KEPT_BYTES:
                    self._parties[number] = party
            yield party

    def shap(self, matrix: Array, batch: int, pairs: Array | None = None) -> Array:
        """`batch` is the number of rows that calls will usually have. The choice of kernel depends on it alone."""
        explainer, count = self.explainer, self.background.shape[1]
        forest, paths = explainer.forest, explainer.paths
        cells, out = forest.cells(matrix), np.zeros((len(matrix), len(explainer.players)))
        # A table pays once enough rows share the cost of filling it.
        tabled = (
            (self.most <= _MOST_TABLED)
            & (self.table_size <= 2 * batch)
            & (batch >= _FEW_ROWS and pairs is None)
        )
        if tabled.any():
            across = np.empty((cells.shape[1], len(cells) + count))
            across[:, : len(cells)], across[:, len(cells) :] = cells.T, self.background
            values, most = np.zeros(out.shape[::-1]), int(self.most[tabled].max())
            trees = np.flatnonzero(tabled)
            shap_background.explain_by_tables(
                forest.splits,
                paths,
                explainer.value,
                trees,
                self.weights,
                forest.depth,
                most,
                across,
                len(cells),
                values,
            )
            out += values.T
        if not tabled.all():
            trees, room = np.flatnonzero(~tabled), 2**11
            for party in self.parties():
                for rows in blocks(len(cells), 64):
                    while True:
                        both = None if pairs is None else np.zeros_like(pairs[rows])
                        visits = np.empty(room, shap_background.VISIT)
                        if shap_background.explain_by_visits(
                            forest.splits, paths, party, trees, cells[rows], visits, out[rows], both
                        ):
                            break
                        room *= 8
                    if pairs is not None and both is not None:
                        pairs[rows] += both / count
        return out / count


def sweep_changes(
    forest: Forest, matrix: Array, grid: Array, player: Array, players: int
) -> tuple[Array, Array]:
    """The raw outputs, and their changes as each player takes its values in `grid`: rows × players × points × outputs.

    `grid` is points × columns. `player` gives each column's player, or -1 for a column that stays.
    """
    cells, points = forest.cells(matrix), forest.cells(grid)
    parts = []
    for chunk in blocks(len(points), sweep.POINTS):
        steps = np.zeros((len(cells), players, chunk.stop - chunk.start, forest.outputs))
        across, raw = points[chunk].T.copy(), np.tile(forest.offset, (len(cells), 1))
        sweep.add_steps(
            forest.splits, forest.value, forest.output, player.astype(np.intp), across, cells, raw, steps
        )
        parts.append(np.cumsum(steps, axis=2, out=steps))
    return raw, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def _aligned(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line, where wide vector loads and stores are fastest."""
    size = int(np.prod(shape))
    room = np.zeros(size + 8)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + size].reshape(shape)
