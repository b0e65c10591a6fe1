"""One PMML tree as binary splits.

A node's children are tests taken in turn, so a run of them on one field divides that field's values, and its
gap, among some destinations. That division becomes a chain of binary splits. Sets of values are bit masks: of
category codes, or of the intervals between the run's thresholds.

Two things have no place in a flat forest: a branch with no prediction, and a gap that other fields decide.
The values that could lead there are noted, and rows that hold them are walked the slow way.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import reduce
from math import inf, isnan, nan, nextafter
from operator import and_, or_, xor
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.predicates import COMPOUNDS, FALSE, ORDERINGS, TRUE, UNKNOWN, Predicate
from glasswork.pmml.values import Value
from glasswork.trees import Tree

if TYPE_CHECKING:
    from glasswork.pmml.kinds.tree import DecisionTree

#: A node and the next of its children to test, or _END to stop at the node. None is no prediction.
Place: TypeAlias = tuple[int, int] | None
_END = -1
#: Where a gap goes when one field cannot say.
_ELSEWHERE = (-1, -1)
_OPPOSITE = {
    "lessThan": "greaterOrEqual",
    "greaterOrEqual": "lessThan",
    "lessOrEqual": "greaterThan",
    "greaterThan": "lessOrEqual",
}


class NotFlat(Exception):
    """A tree that binary splits on single fields cannot express without copying branches."""


@dataclass(eq=False)
class Column:
    """A field as the forest reads it: as it is, or as `codes`, in which 0 is any value that no split names."""

    position: int
    value: Value
    codes: dict[float, int] | None
    gap_is_lost: bool = False
    gap_is_rerouted: bool = False
    lost_codes: int = 0
    lost_ranges: set[tuple[float, float]] = field(default_factory=set)

    def is_doubtful(self, cells: Array) -> Array:
        gaps = np.isnan(cells)
        doubtful = gaps & (self.gap_is_lost or self.gap_is_rerouted)
        if self.lost_codes and self.codes is not None:
            doubtful |= np.isin(
                cells, [code for code in range(len(self.codes) + 1) if self.lost_codes >> code & 1]
            )
        if self.lost_ranges:
            lows, highs = np.sort(np.array(list(self.lost_ranges)), axis=0).T
            doubtful |= np.searchsorted(lows, cells) > np.searchsorted(highs, cells)
        return np.asarray(doubtful)


def _cut(operator: str, operand: float) -> float:
    """The threshold t for which an ordering is `x <= t` or its opposite."""
    return operand if operator in ("lessOrEqual", "greaterThan") else nextafter(operand, -inf)


def _tests(predicate: Predicate) -> list[Predicate]:
    """The simple predicates that settle a predicate when nothing is missing."""
    if predicate.operator not in COMPOUNDS:
        return [] if predicate.field is None else [predicate]
    parts = predicate.operand[:1] if predicate.operator == "surrogate" else predicate.operand
    return [test for part in parts for test in _tests(part)]


def _operands(test: Predicate) -> list[float]:
    return test.operand if isinstance(test.operand, list) else [] if test.operand is None else [test.operand]


def _mask(predicate: Predicate, codes: dict[float, int] | None, cuts: list[float]) -> int:
    """The codes, or else the intervals between `cuts`, for which a predicate is true."""
    operator, _, operand = predicate
    if operator in COMPOUNDS:
        masks = [_mask(part, codes, cuts) for part in (operand[:1] if operator == "surrogate" else operand)]
        return reduce({"and": and_, "xor": xor}.get(operator, or_), masks)
    if operator in ORDERINGS:
        below = (2 << bisect_left(cuts, _cut(operator, operand))) - 1
        return below if operator.startswith("less") else ~below
    bits = [
        bisect_left(cuts, x) if codes is None else codes.setdefault(x, len(codes) + 1)
        for x in _operands(predicate)
    ]
    named = reduce(or_, (1 << bit for bit in bits), 0)
    return ~named if operator in ("notEqual", "isNotIn", "isNotMissing", "true") else named


def _at_gap(predicate: Predicate, value: Value) -> int | None:
    """A predicate's truth when `value` is missing; None if that depends on another field."""
    operator, own, operand = predicate
    if operator not in COMPOUNDS:
        known = {"true": TRUE, "isMissing": TRUE, "false": FALSE, "isNotMissing": FALSE}
        return known.get(operator, UNKNOWN) if own is None or own is value else None
    parts = [_at_gap(part, value) for part in operand]
    if operator == "surrogate":
        return next((part for part in parts if part != UNKNOWN), UNKNOWN)
    truths = [part for part in parts if part is not None]
    if len(truths) < len(parts):
        return None
    if operator == "xor":
        return UNKNOWN if UNKNOWN in truths else truths.count(TRUE) % 2 * TRUE
    return min(truths) if operator == "and" else max(truths)


class Flattening:
    """One tree on its way to binary splits. It adds to the `columns` that all trees of a forest share."""

    def __init__(self, tree: "DecisionTree", columns: dict[tuple[Value, bool], Column]) -> None:
        self.tree, self.columns = tree, columns
        self.first, self.predicates = tree.first_child, tree.predicates
        self.scored = (~np.isnan(tree.score)).tolist()

    def column(self, value: Value, coded: bool) -> Column:
        found = self.columns.get((value, coded))
        if found is None:
            found = self.columns[value, coded] = Column(len(self.columns), value, {} if coded else None)
        return found

    def settle(self, node: int, child: int) -> Place:
        """Move on past the tests that are always true or false."""
        first = self.first
        while child < first[node + 1]:
            operator = self.predicates[child][0]
            if operator == "true":
                node, child = child, first[child]
            elif operator == "false":
                child += 1
            else:
                return node, child
        stops = first[node] == first[node + 1] or self.tree.stops_at_parent
        return (node, _END) if stops and self.scored[node] else None

    def on_unknown(self, node: int) -> Place:
        strategy = self.tree.on_gap
        if strategy == "defaultChild" and (child := self.tree.default_child[node]) >= 0:
            return self.settle(child, self.first[child])
        if strategy == "lastPrediction" and self.scored[node]:
            return node, _END
        return _ELSEWHERE if strategy in ("weightedConfidence", "aggregateNodes") else None

    def divide_simply(self, node: int, child: int) -> tuple[Column, list[tuple[Any, Place]], Place] | None:
        """`divide` for the usual case: one threshold, perhaps followed by its opposite."""
        operator, value, operand = self.predicates[child]
        if operator not in _OPPOSITE or not -inf < operand < inf:
            return None
        first, following = self.first, child + 1
        if following < first[node + 1] and self.predicates[following] == (
            _OPPOSITE[operator],
            value,
            operand,
        ):
            otherwise, after = self.settle(following, first[following]), following + 1
        elif following == first[node + 1] or self.predicates[following][0] == "true":
            otherwise, after = self.settle(node, following), following
        else:
            return None
        taken = self.settle(child, first[child])
        gap = self.on_unknown(node) if self.tree.on_gap != "none" else self.settle(node, after)
        if None in (taken, otherwise) or (
            self.tree.on_gap == "defaultChild" and gap not in (taken, otherwise)
        ):
            return None
        low, high = (taken, otherwise) if operator[0] == "l" else (otherwise, taken)
        return self.column(value, False), [(_cut(operator, operand), low), (inf, high)], gap

    def divide(
        self, node: int, child: int, possible: dict[Column, int]
    ) -> tuple[Column, list[tuple[Any, Place]], Place]:
        """The column that the next tests read; where its values go, by upper end or by mask of codes; where a gap goes."""
        run: list[int] = []
        tests: list[Predicate] = []
        for sibling in range(child, self.first[node + 1]):
            own = _tests(self.predicates[sibling])
            if not own or any(test.field is not (tests or own)[0].field for test in own):
                break
            run.append(sibling)
            tests += own
        if not run or any(isnan(x) or x == -inf for test in tests for x in _operands(test)):
            raise NotFlat
        named = [test for test in tests if _operands(test)]
        column = self.column(
            tests[0].field, bool(named) and not any(test.operator in ORDERINGS for test in named)
        )
        cuts: list[float] = []
        if column.codes is None:
            ends = {_cut(test.operator, test.operand) for test in named if test.operator in ORDERINGS}
            points = [x for test in named if test.operator not in ORDERINGS for x in _operands(test)]
            cuts = sorted({*ends, *points, *(nextafter(x, -inf) for x in points), inf})
        rest, left = self.settle(node, run[-1] + 1), possible.get(column, -1)
        shares: list[tuple[Any, Place]] = []
        for sibling in run:
            mask = _mask(self.predicates[sibling], column.codes, cuts) & left
            shares.append((mask, self.settle(sibling, self.first[sibling])))
            left &= ~mask
        shares = [(mask, place) for mask, place in [*shares, (left, rest)] if mask]
        for sibling in run:
            truth = _at_gap(self.predicates[sibling], column.value)
            if truth is None or truth == TRUE or (truth == UNKNOWN and self.tree.on_gap != "none"):
                taken = self.settle(sibling, self.first[sibling])
                gap = _ELSEWHERE if truth is None else taken if truth == TRUE else self.on_unknown(node)
                by_default = (
                    truth == UNKNOWN and self.tree.on_gap == "defaultChild" and gap not in (rest, None)
                )
                # A default child behind another field's test would be needed in two places.
                rest = _ELSEWHERE if by_default and self.tree.default_child[node] not in run else gap
                break
        if column.codes is not None:
            column.lost_codes |= reduce(or_, (mask for mask, place in shares if place is None), 0)
            # The mask that holds all unnamed values is endless, so it must be the one that is left over.
            return (
                column,
                sorted((share for share in shares if share[1]), key=lambda share: share[0] < 0),
                rest,
            )
        pieces: list[tuple[Any, Place]] = []
        for index, end in enumerate(cuts):
            place = next(place for mask, place in shares if mask >> index & 1)
            if place is None:
                column.lost_ranges.add((cuts[index - 1] if index else -inf, end))
            elif pieces and pieces[-1][1] == place:
                pieces[-1] = (end, place)
            else:
                pieces.append((end, place))
        return column, pieces, rest

    def run(self, values: Array) -> Tree:
        root = self.settle(0, self.first[0])
        if root is None or self.predicates[0].operator != "true":
            raise NotFlat
        # A split is (its slot, column, threshold, whether a gap goes left). Split k has the slots 2k + 1 and 2k + 2.
        splits: list[tuple[int, int, float, bool]] = []
        leaves: dict[int, int] = {}
        categories: dict[int, list[int]] = {}
        met: set[Place] = set()
        # Each visit also knows which columns have no gap on its path, and which codes are still possible.
        visits: list[tuple[Any, int, int, dict[Column, int]]] = [(root, 0, 0, {})]
        while visits:
            place, slot, present, possible = visits.pop()
            node, child = place
            if child == _END:
                leaves[slot] = node
                continue
            if place in met:
                raise NotFlat
            met.add(place)
            column, pieces, gap = self.divide_simply(node, child) or self.divide(node, child, possible)
            bit, coded = 1 << column.position, column.codes is not None
            if present & bit:
                gap = None
            elif gap is None:
                column.gap_is_lost = True
            elif gap is _ELSEWHERE:
                column.gap_is_rerouted, gap = True, None
            elif all(gap != place for _, place in pieces):
                if not pieces:
                    visits.append((gap, slot, present, possible))
                    continue
                splits.append((slot, column.position, inf, False))
                visits.append((gap, 2 * len(splits), present, possible))
                slot, gap = 2 * len(splits) - 1, None
            if not pieces:
                leaves[slot] = _END
                continue
            last = pieces[-1]
            for piece in pieces:
                bound, place = piece
                own, with_gap = slot, place == gap
                if piece is not last:
                    splits.append((slot, column.position, nan if coded else bound, with_gap))
                    if coded:
                        categories[slot] = [
                            code for code, digit in enumerate(reversed(f"{bound:b}")) if digit == "1"
                        ]
                    own, slot = 2 * len(splits) - 1, 2 * len(splits)
                known = present if with_gap else present | bit
                visits.append((place, own, known, possible | {column: bound} if coded else possible))
        return self._assemble(splits, leaves, categories, values)

    def _assemble(
        self, splits: list[Any], leaves: dict[int, int], categories: dict[int, list[int]], values: Array
    ) -> Tree:
        size, table = 2 * len(splits) + 1, np.array(splits, dtype=float).reshape(-1, 4)
        # A branch that leads to no prediction at all is a leaf with no value and no rows.
        slots = [slot for slot, node in leaves.items() if node != _END]
        inner, nodes = table[:, 0].astype(np.intp), np.array([leaves[slot] for slot in slots], dtype=np.intp)
        left, feature, threshold, gap_left = (
            np.full(size, -1),
            np.zeros(size, int),
            np.zeros(size),
            np.zeros(size, bool),
        )
        left[inner] = 2 * np.arange(len(splits)) + 1
        feature[inner], threshold[inner], gap_left[inner] = table[:, 1:].T
        value = np.zeros((size, values.shape[1]))
        value[slots] = values[nodes]
        if not np.isfinite(value).all():
            raise NotFlat
        # Rows that stop at an inner node are those that its children do not account for.
        count, first = self.tree.count, np.array(self.first)
        parents = np.repeat(np.arange(len(count)), np.diff(first))
        own = np.maximum(count - np.bincount(parents, count[1:], len(count)), 0)
        own[(first[1:] > first[:-1]) & np.isnan(own) & (self.tree.on_gap == "lastPrediction")] = 0
        cover = np.zeros(size)
        cover[slots] = own[nodes] / np.bincount(nodes)[nodes]
        counted = np.isfinite(cover).all() and cover.sum() > 0
        return Tree(
            left, left + 1, feature, threshold, value, gap_left, categories, cover if counted else None
        )
