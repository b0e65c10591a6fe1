"""Whether an engine's output can fall as one of its columns rises.

A forest changes only at a column's thresholds, so it never falls if at each threshold the jump is never
negative, whatever the other columns hold. Each tree cuts the other columns' space into boxes, each with one
jump. Branch and bound then looks for one box a tree, all overlapping, whose jumps add up to less than zero.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from glasswork.core.types import Array
from glasswork.linear import Additive
from glasswork.trees import Forest

#: For some columns, the cells that are allowed, as the bits of a number. See `Search.cells`.
Box = dict[int, int]
_Cases = list[tuple[float, Box]]
_ROUNDING = 1e-12


class Drop(NamedTuple):
    """The output falls from `below` to `above`, where each column of `others` holds one of the values given."""

    below: float
    above: float
    others: dict[int, Array]


class OutOfEffortError(Exception):
    """The search took all the steps that it was allowed."""


def additive_drops(engine: Additive, weights: Array, column: int) -> Iterator[Drop]:
    """The straight pieces of the column's curve that fall, steepest first."""
    knots = engine.knots[engine.start[column] : engine.start[column + 1]]
    points = np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1]) if len(knots) else np.arange(2.0)
    heights = engine.part(column, points) @ weights
    for at in np.argsort(changes := np.diff(heights)):
        if changes[at] < -_ROUNDING * np.abs(heights).max():
            yield Drop(points[at], points[at + 1], {})


class Search:
    """For a forest with one output. `gappy` says which columns can hold gaps; `effort` limits the steps."""

    def __init__(self, forest: Forest, gappy: Array, effort: int) -> None:
        self.forest, self.gappy, self.left = forest, gappy | ~np.isnan(forest.gap_marker), effort
        self.value, self.slack = forest.value[:, 0], _ROUNDING * np.abs(forest.value).max(initial=0)
        self.cells, self._going_left = cache(self._cells), cache(self._find_going_left)

    def drops(self, column: int) -> Iterator[Drop]:
        """One drop for each threshold that has any. If there is none, the forest never falls."""
        forest = self.forest
        least, most = self.value.copy(), self.value.copy()
        for nodes in reversed(list(forest.levels())):
            left = forest.child[nodes]
            least[nodes] = np.minimum(least[left], least[left + 1])
            most[nodes] = np.maximum(most[left], most[left + 1])
        own = np.flatnonzero(~forest.is_leaf & (forest.feature == column) & np.isfinite(forest.threshold))
        # Trees that were grown under a constraint are settled here, with no search.
        worst = least[forest.child[own] + 1] - most[forest.child[own]]
        suspects = own[np.argsort(worst)[: np.count_nonzero(worst < -self.slack)]]
        for threshold in dict.fromkeys(forest.threshold[suspects].tolist()):
            jumps = self._trees_that_jump(own[forest.threshold[own] == threshold], column, threshold)
            if (box := self._negative_sum(jumps)) is not None:
                others = {at: self.cells(at)[_unpack(bits, len(self.cells(at)))] for at, bits in box.items()}
                yield Drop(threshold, float(np.nextafter(threshold, np.inf)), others)

    def representative(self, column: int, values: Array) -> Array:
        """For each value, the one among `cells(column)` that every split treats in the same way."""
        cells = self.cells(column)
        cells = cells[~np.isnan(cells)]
        return np.where(
            np.isnan(values), np.nan, cells[np.searchsorted(cells, values).clip(max=len(cells) - 1)]
        )

    def _cells(self, column: int) -> Array:
        """One value from each stretch between the column's thresholds, or each of its codes; then a gap."""
        forest = self.forest
        own = np.flatnonzero(~forest.is_leaf & (forest.feature == column))
        cuts = forest.threshold[own]
        words = int(np.diff(forest.set_start)[own].max(initial=0))
        codes = np.arange(32.0 * words + 1) if np.isnan(cuts).any() else np.zeros(0)
        values = np.union1d(cuts[np.isfinite(cuts)], codes)
        beyond = values[-1] + max(1.0, abs(values[-1])) if len(values) else 0.0
        return np.concatenate([values, [beyond], [np.nan] * int(self.gappy[column])])

    def _find_going_left(self, node: int) -> int:
        forest, cells = self.forest, self.cells(int(self.forest.feature[node]))
        threshold = forest.threshold[node]
        left = np.isin(cells, forest.categories(node)) if np.isnan(threshold) else cells <= threshold
        left |= np.isnan(cells) & forest.missing_left[node]
        return int.from_bytes(np.packbits(left, bitorder="little").tobytes(), "little")

    def _spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfEffortError

    def _trees_that_jump(self, splits: Array, column: int, threshold: float) -> list[_Cases]:
        leading, roots = set(), []
        for node in splits.tolist():
            while node not in leading:
                leading.add(node)
                if node == (node := int(self.forest.parent[node])):
                    roots.append(node)
        return [
            sorted(self._cases(root, leading, column, threshold), key=lambda case: case[0]) for root in roots
        ]

    def _cases(
        self, root: int, leading: set[int], column: int, threshold: float
    ) -> Iterator[tuple[float, Box]]:
        """Walk two rows down a tree: one at the threshold and one just above, alike in all else."""
        forest = self.forest
        waiting: list[tuple[list[int], Box]] = [([root, root], {})]
        while waiting:
            self._spend(5)
            pair, box = waiting.pop()
            if pair[0] == pair[1] and pair[0] not in leading:
                yield 0.0, box
                continue
            side = int(forest.is_leaf[pair[0]])
            if forest.is_leaf[node := pair[side]]:
                yield float(self.value[pair[1]] - self.value[pair[0]]), box
                continue
            at, child = int(forest.feature[node]), int(forest.child[node])
            if at == column:
                cut = forest.threshold[node]
                after = (child + int(threshold > cut), child + int(threshold >= cut))
                waiting.append(([after[own] if pair[own] == node else pair[own] for own in (0, 1)], box))
                continue
            allowed, left = box.get(at, (1 << len(self.cells(at))) - 1), self._going_left(node)
            for step, bits in enumerate((allowed & left, allowed & ~left)):
                if bits:
                    waiting.append(([child + step if own == node else own for own in pair], box | {at: bits}))

    def _negative_sum(self, trees: list[_Cases]) -> Box | None:
        waiting: list[tuple[float, Box, list[_Cases]]] = [(0.0, {}, trees)]
        while waiting:
            total, box, trees = waiting.pop()
            self._spend(1 + sum(map(len, trees)))
            # A tree's boxes cover all of space, so at least one overlaps.
            trees = [[case for case in cases if _overlap(case[1], box)] for cases in trees]
            if total + sum(cases[0][0] for cases in trees) >= -self.slack:
                continue
            if not trees:
                return box
            first, *rest = sorted(trees, key=lambda cases: cases[0][0] - cases[-1][0])
            for jump, own in reversed(first):
                narrowed = box | {at: bits & box.get(at, bits) for at, bits in own.items()}
                waiting.append((total + jump, narrowed, rest))
        return None


def _overlap(first: Box, second: Box) -> bool:
    return all(bits & second.get(at, bits) for at, bits in first.items())


def _unpack(bits: int, count: int) -> Array:
    return np.array([bits >> at & 1 for at in range(count)], dtype=bool)
