"""Exact SHAP where an absent player follows the training rows: path-dependent TreeSHAP.

For a leaf and each player j on its path, let z be the share of training rows that pass j's splits, and o be 1 if
the row passes them, else 0. With f_j(t) = z (1 - t) + o t, player i earns

    value · (o_i - z_i) · ∫₀¹ ∏_{j ≠ i} f_j(t) dt.

The integrand is a polynomial, so Gauss–Legendre quadrature with ⌈distinct players / 2⌉ points is exact. Products
go down the tree, their sums over leaves come back up, and each edge credits its player with that sum times its
"gain": the change that it makes in (o - z) / f. A row costs nodes × points.
"""

# To numba, integers of every width are integers.
# mypy: disable-error-code="arg-type, assignment"

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.jit import fast_kernel, helper
from glasswork.core.types import Array
from glasswork.trees.forest import Forest, Splits, starts
from glasswork.trees.paths import Paths
from glasswork.trees.walk import ONE, goes_left, mark_left

#: Rows in the innermost, vectorised loop.
WIDTH = 128
# Stands for a share of zero, so that f can be divided by.
_TINY = 1e-30


class Quadrature(NamedTuple):
    """For each node, its `share` of its parent's rows and its `fraction` z; for tree t, points `first[t]:last[t]`."""

    share: Array
    fraction: Array
    first: Array
    last: Array
    points: Array
    weights: Array


@cache
def _rule(count: int) -> Array:
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.array([(points + 1) / 2, weights / 2])


def plan_quadrature(forest: Forest, paths: Paths) -> Quadrature:
    assert forest.cover is not None
    above = forest.cover[paths.parent]
    share = np.divide(forest.cover, above, out=np.full(len(above), 0.5), where=above > 0)
    fraction = np.ones(len(share))
    for nodes in forest.levels():
        left, before = forest.child[nodes].astype(np.intp), fraction[paths.previous[nodes]]
        for child in (left, left + 1):
            fraction[child] = np.maximum(before * share[child], _TINY)
    most = np.maximum.reduceat(paths.distinct, forest.start[:-1]).astype(np.intp)
    counts, which = np.unique(np.maximum((most + 1) // 2, 1), return_inverse=True)
    bounds = starts(counts)
    points, weights = np.concatenate([_rule(count) for count in counts.tolist()], axis=1)
    return Quadrature(share, fraction, bounds[which], bounds[which + 1], points, weights)


@fast_kernel
def explain_each(
    splits: Splits, paths: Paths, rule: Quadrature, value: Array, cells: Array, out: Array
) -> None:
    """Add to `out`, rows × players, one row at a time: the loop order for a few rows."""
    size = 1
    for tree in range(len(rule.first)):
        size = max(size, np.int64(splits.start[tree + 1] - splits.start[tree]))
    # By node of the tree at hand. An edge's f runs from `absent` at t = 0 to `present` at t = 1.
    absent, present, inverse, product = np.ones(size), np.ones(size), np.ones(size), np.ones(size)
    gain, credit = np.zeros(size), np.zeros(size)
    passed, inner, before = np.ones(size, np.bool_), np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    for tree in range(len(rule.first)):
        root, nodes = splits.start[tree], np.int64(splits.start[tree + 1] - splits.start[tree])
        count = 0
        for node in range(nodes):
            inner[count] = node
            count += splits.child[np.uint64(root + node)] != root + node
        for row in range(len(cells)):
            # Breadth first, the k-th split has the children 2k + 1 and 2k + 2.
            for k in range(count):
                node = root + inner[k]
                left, earlier = splits.child[node], np.uint32(paths.previous[node] - root)
                went, alive = goes_left(splits, node, cells[row, splits.feature[node]]), passed[earlier]
                before[k], credit[k] = earlier * alive, 0.0
                for side in range(2):
                    at, child = np.uint64(2 * k + 1 + side), np.uint64(left + side)
                    passes, share, fraction = alive & (went != side), rule.share[child], rule.fraction[child]
                    passed[at] = passes
                    # Once the row has failed a player, its further edges only scale the product.
                    absent[at] = fraction if alive else share + _TINY
                    present[at] = np.float64(passes) if alive else share + _TINY
            for point in range(rule.first[tree], rule.last[tree]):
                t, weight = rule.points[point], rule.weights[point]
                for node in range(nodes):
                    product[node] = absent[node] * (1 - t) + present[node] * t
                    inverse[node] = 1 / product[node]
                    gain[node] = (present[node] - absent[node]) * inverse[node]
                for k in range(count):
                    at, scale = np.uint64(2 * k + 1), product[inner[k]] * inverse[before[k]]
                    product[at] *= scale
                    product[at + ONE] *= scale
                for node in range(nodes):
                    product[node] *= value[np.uint64(root + node)]
                for back in range(count):
                    k = np.uint64(count - 1 - back)
                    at, earlier_gain = k + k + ONE, gain[before[k]]
                    low, high = product[at], product[at + ONE]
                    product[inner[k]] = low + high
                    credit[k] += weight * (
                        low * (gain[at] - earlier_gain) + high * (gain[at + ONE] - earlier_gain)
                    )
            for k in range(count):
                out[row, paths.player[root + inner[k]]] += credit[k]


# At a split a row is in one of three states: it goes left (1), goes right (-1), or has failed this player (0).
ByState = tuple[float, float, float]


@helper
def _pick(state: float, options: ByState) -> float:
    return options[0] if state > 0 else (options[1] if state < 0 else options[2])


@helper
def _factors(
    rule: Quadrature, left: int, before: int, t: float, low: float, high: float
) -> tuple[ByState, ByState]:
    """What each edge of a split multiplies the product by, times `low` for the left and `high` for the right."""
    scale = 1 / (rule.fraction[before] * (1 - t) + t)
    z_left, z_right = rule.fraction[left] * (1 - t), rule.fraction[left + ONE] * (1 - t)
    return (
        ((z_left + t) * scale * low, z_left * scale * low, rule.share[left] * low),
        (z_right * scale * high, (z_right + t) * scale * high, rule.share[left + ONE] * high),
    )


@helper
def _gains(rule: Quadrature, left: int, before: int, t: float, weight: float) -> tuple[ByState, ByState]:
    z, z_left, z_right = rule.fraction[before], rule.fraction[left], rule.fraction[left + ONE]
    earlier = (1 - z) / (z * (1 - t) + t)
    failed = weight * (-1 / (1 - t) - earlier)
    return (
        (weight * ((1 - z_left) / (z_left * (1 - t) + t) - earlier), failed, 0.0),
        (failed, weight * ((1 - z_right) / (z_right * (1 - t) + t) - earlier), 0.0),
    )


@fast_kernel
def explain_block(
    splits: Splits,
    paths: Paths,
    rule: Quadrature,
    value: Array,
    depth: int,
    cells: Array,
    out: Array,
    pairs: Any,
) -> None:
    """Add to `out`, players × WIDTH, from `cells`, columns × WIDTH, in one depth-first pass over each tree.

    If `pairs` is not None, each interaction is added to one of its two places there: players × players × WIDTH.
    """
    child, most = splits.child, 1
    for tree in range(len(rule.first)):
        most = max(most, rule.last[tree] - rule.first[tree])
    # A node's place holds its product on the way down, and its sum on the way up.
    held, state = np.empty((2 * depth + 2, most, WIDTH)), np.empty((depth + 1, WIDTH))
    went = np.empty(WIDTH, np.bool_)
    for tree in range(len(rule.first)):
        root, first, points = splits.start[tree], rule.first[tree], rule.last[tree] - rule.first[tree]
        for point in range(points):
            for row in range(WIDTH):
                held[0, point, row] = 1.0
        node, down = root, True
        while child[root] != root:
            level, left, before, player = (
                paths.level[node],
                child[node],
                paths.previous[node],
                paths.player[node],
            )
            right = np.uint32(left + ONE)
            here, below = 2 * level + (node > child[paths.parent[node]]), 2 * level + 2
            left_ends, right_ends = child[left] == left, child[right] == right
            low, high = value[left] if left_ends else 1.0, value[right] if right_ends else 1.0
            if down:
                mark_left(splits, node, cells, went)
                for row in range(WIDTH):
                    state[level, row] = 1.0 if went[row] else -1.0
                if before != root:
                    upper, way = (
                        paths.level[before] - 1,
                        1.0 if child[paths.parent[before]] == before else -1.0,
                    )
                    for row in range(WIDTH):
                        state[level, row] *= 1.0 if state[upper, row] == way else 0.0
            if down and left_ends and right_ends and pairs is None:
                # Half of all splits have two leaves: there and back in one loop.
                for point in range(points):
                    t = rule.points[first + point]
                    one, two = _factors(rule, left, before, t, low, high)
                    gain_one, gain_two = _gains(rule, left, before, t, rule.weights[first + point])
                    total = (one[0] + two[0], one[1] + two[1], one[2] + two[2])
                    credit = (
                        one[0] * gain_one[0] + two[0] * gain_two[0],
                        one[1] * gain_one[1] + two[1] * gain_two[1],
                        0.0,
                    )
                    for row in range(WIDTH):
                        product, now = held[here, point, row], state[level, row]
                        held[here, point, row] = product * _pick(now, total)
                        out[player, row] += product * _pick(now, credit)
            elif down:
                for point in range(points):
                    one, two = _factors(rule, left, before, rule.points[first + point], low, high)
                    for row in range(WIDTH):
                        product, now = held[here, point, row], state[level, row]
                        held[below, point, row] = product * _pick(now, one)
                        held[below + 1, point, row] = product * _pick(now, two)
                down = not (left_ends and right_ends)
                node = node if not down else (right if left_ends else left)
                continue
            else:
                for point in range(points):
                    t = rule.points[first + point]
                    one, two = _gains(rule, left, before, t, rule.weights[first + point])
                    for row in range(WIDTH):
                        low, high, now = (
                            held[below, point, row],
                            held[below + 1, point, row],
                            state[level, row],
                        )
                        held[here, point, row] = low + high
                        earned = low * _pick(now, one) + high * _pick(now, two)
                        out[player, row] += earned
                        if pairs is not None:
                            held[below, point, row] = earned
                    if pairs is not None:
                        _credit_pairs(splits, paths, rule, node, t, held[below, point], state, pairs)
            if node == root:
                break
            sibling = np.uint32(node + ONE)
            down = child[paths.parent[node]] == node and child[sibling] != sibling
            node = sibling if down else paths.parent[node]


@helper
def _credit_pairs(
    splits: Splits,
    paths: Paths,
    rule: Quadrature,
    node: int,
    t: float,
    earned: Array,
    state: Array,
    pairs: Array,
) -> None:
    """What a split `earned`, times the gain of each edge above it, is the interaction of their two players."""
    player, edge = paths.player[node], np.uint32(node)
    while paths.parent[edge] != edge:
        above = paths.parent[edge]
        left, other, level = splits.child[above], paths.player[above], paths.level[above]
        one, two = _gains(rule, left, paths.previous[above], t, 1.0)
        gain = one if edge == left else two
        if other != player:
            for row in range(WIDTH):
                pairs[player, other, row] += earned[row] * _pick(state[level, row], gain)
        edge = above
