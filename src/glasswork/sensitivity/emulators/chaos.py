"""Sparse polynomial chaos: a few products of orthonormal functions, whose squared weights are the variances.

Terms enter one at a time, by how much each lowers the squared error less a price for its complexity. The
candidates are the simple terms and the neighbours of those already in, so high orders are reached only
where the response leads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import log, prod

import numpy as np

from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.sensitivity.emulators.axes import Axis, Variances
from glasswork.sensitivity.emulators.selection import choose_and_judge, leading

#: Pairs of (input, which of its functions), in the inputs' order. The empty term is the constant.
Term = tuple[tuple[int, int], ...]
_MOST_TERMS = 150
_MOST_CANDIDATES = 6000
_PATIENCE = 12


@dataclass(frozen=True, eq=False)
class ChaosSurrogate:
    terms: list[Term]
    weights: Array
    axes: Sequence[Axis]
    residuals: Array

    def predict(self, places: Array) -> Array:
        parts = [
            _evaluate(self.terms, _tables(self.axes, places[rows])).T @ self.weights
            for rows in blocks(len(places), 8192)
        ]
        return np.concatenate(parts)

    def main_effect(self, column: int, places: Array) -> Array:
        own = [at for at, term in enumerate(self.terms) if all(used == column for used, _ in term)]
        orders = [dict(self.terms[at]).get(column, 0) for at in own]
        return self.axes[column].functions(places)[orders].T @ self.weights[own]

    def variances(self, members: Array, second_order: bool) -> Variances:
        involved = np.array([members[:, [column for column, _ in term]].any(axis=1) for term in self.terms])
        order, squares = involved.sum(axis=1, keepdims=True), (self.weights**2).T
        one, other = np.triu_indices(len(members) * second_order, 1)
        second = involved[:, one] & involved[:, other] & (order == 2)
        return Variances(
            squares @ (order[:, 0] > 0),
            squares @ (involved & (order == 1)),
            squares @ involved,
            squares @ second,
        )


def fit_chaos(places: Array, targets: Array, axes: Sequence[Axis], seed: int) -> ChaosSurrogate:
    tables, main = _tables(axes, places), leading(targets, 0.9999)

    def choose(rows: Array, earlier: list[Term] | None) -> list[Term]:
        return _select([table[:, rows] for table in tables], main[rows], axes)

    def leave_out(terms: list[Term]) -> Array:
        basis = np.linalg.qr(_evaluate(terms, tables).T)[0]
        return (targets - basis @ (basis.T @ targets)) / np.maximum(1 - (basis**2).sum(axis=1), 1e-9)[:, None]

    terms, residuals = choose_and_judge(len(places), choose, leave_out, seed)
    return ChaosSurrogate(terms, np.linalg.lstsq(_evaluate(terms, tables).T, targets)[0], axes, residuals)


def quick_chaos(places: Array, outputs: Array, axes: Sequence[Axis]) -> ChaosSurrogate:
    """Of outputs as they are, and with no estimate of its error."""
    tables, centred = _tables(axes, places), outputs - outputs.mean(axis=0)
    terms = _select(tables, leading(centred / (np.abs(centred).max() or 1), 0.9999), axes)
    return ChaosSurrogate(
        terms, np.linalg.lstsq(_evaluate(terms, tables).T, centred)[0], axes, centred * np.nan
    )


def _tables(axes: Sequence[Axis], places: Array) -> list[Array]:
    return [axis.functions(column) for axis, column in zip(axes, places.T, strict=True)]


def _evaluate(terms: Sequence[Term], tables: list[Array]) -> Array:
    """Terms × runs."""
    values = np.ones((len(terms), tables[0].shape[1]))
    for row, term in zip(values, terms, strict=True):
        for column, order in term:
            row *= tables[column][order]
    return values


def _simplest(axis: Axis) -> range:
    """An even function has no linear part, so the first two count. Contrasts of levels are all as simple."""
    return range(1, (axis.size if axis.categorical else min(axis.size, 2)) + 1)


def _first_candidates(axes: Sequence[Axis]) -> list[Term]:
    terms: list[Term] = [
        ((column, order),) for column, axis in enumerate(axes) for order in range(1, axis.size + 1)
    ]
    for (one, first), (other, second) in combinations(enumerate(axes), 2):
        terms += [
            ((one, a), (other, b))
            for a, b in product(_simplest(first)[:2], _simplest(second)[:2])
            if len(axes) < 12 or a == b == 1
        ]
    return terms[: _MOST_CANDIDATES // 2]


def _neighbours(term: Term, axes: Sequence[Axis]) -> Iterator[Term]:
    orders = dict(term)
    for column, axis in enumerate(axes):
        now = orders.get(column, 0)
        nearby = (
            _simplest(axis)
            if axis.categorical or not now
            else range(max(now - 2, 1), min(now + 2, axis.size) + 1)
        )
        for order in nearby:
            yield tuple(sorted((orders | {column: order}).items()))


def _price(term: Term, axes: Sequence[Axis]) -> float:
    """In units of twice the log likelihood: it grows with the log of how many terms are as simple."""
    degrees = [1 if axes[column].categorical else order for column, order in term]
    return 2 * (len(term) - 1) * log(len(axes) + 1) + 5 * log(prod(degrees))


def _select(tables: list[Array], targets: Array, axes: Sequence[Axis]) -> list[Term]:
    """Orthogonal least squares, cut where the corrected leave-one-out error is least."""
    count = len(targets)
    most = min(_MOST_TERMS, max(int(0.7 * count), min(count - 1, 2)))
    pool: list[Term] = []
    seen: set[Term] = set()
    values, basis = np.empty((_MOST_CANDIDATES, count)), np.empty((most, count))
    # For each candidate: its price, its squared length, and what is left of that outside the terms that are in.
    prices, lengths, outside = np.empty((3, _MOST_CANDIDATES))
    chosen: list[Term] = [()]
    basis[0] = count**-0.5
    residual, leverage = targets - targets.mean(axis=0), np.full(count, 1 / count)
    errors, floor = [(residual**2).sum() / (1 - 1 / count) ** 2], 1e-20 * (residual**2).sum()
    fresh = _first_candidates(axes)
    while len(chosen) < most and len(chosen) - np.argmin(errors) <= _PATIENCE and errors[-1] > floor:
        fresh = [term for term in dict.fromkeys(fresh) if term not in seen][: _MOST_CANDIDATES - len(pool)]
        new, held = slice(len(pool), len(pool) + len(fresh)), basis[: len(chosen)]
        pool += fresh
        seen.update(fresh)
        values[new], prices[new] = _evaluate(fresh, tables), [_price(term, axes) for term in fresh]
        lengths[new] = np.vecdot(values[new], values[new])
        outside[new] = lengths[new] - ((values[new] @ held.T) ** 2).sum(axis=1)

        live = slice(len(pool))
        usable = outside[live] > 1e-7 * lengths[live]
        if not usable.any():
            break
        removed = ((values[live] @ residual) ** 2).sum(axis=1) / np.where(usable, outside[live], np.inf)
        gain = -(count - len(chosen)) * np.log(np.maximum(1 - removed / (residual**2).sum(), 1e-14))
        best = int(np.where(usable, gain - prices[live], -np.inf).argmax())
        direction = values[best].copy()
        for _ in range(2):  # Twice is enough for orthogonality to rounding.
            direction -= held @ direction @ held
        direction /= np.linalg.norm(direction)
        basis[len(chosen)] = direction
        chosen.append(pool[best])
        outside[live] -= (values[live] @ direction) ** 2
        residual = residual - np.outer(direction, direction @ residual)
        leverage += direction**2
        # The factor allows for having picked each term as the best of many.
        optimism = (count / (count - len(chosen))) ** 3
        errors.append(((residual / np.maximum(1 - leverage, 1e-9)[:, None]) ** 2).sum() * optimism)
        fresh = list(_neighbours(pool[best], axes))
    return chosen[: int(np.argmin(errors)) + 1]
