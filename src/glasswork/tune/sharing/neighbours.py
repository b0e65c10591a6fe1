"""Nearest neighbours, every count from one query."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from glasswork.core.frames import is_sparse, take
from glasswork.core.types import Array, Table
from glasswork.tune.estimators import Params, with_params
from glasswork.tune.sharing.parts import Fitted, Rows

#: scikit-learn's "auto" searches a tree up to this many columns, and while the count is under half the rows.
_TREE_COLUMNS = 15
_TIE = 1 + 1e-12


def neighbours(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """The k nearest are the first k of the most that any variant wants.

    Where the k-th distance ties with the next, scikit-learn's pick depends on k, so those rows are asked again.
    """
    labelled, automatic = hasattr(estimator, "predict_proba"), estimator.algorithm == "auto"
    brute = estimator.algorithm == "brute" or (
        automatic and (is_sparse(rows.X) or rows.X.shape[1] > _TREE_COLUMNS)
    )
    limit = len(rows.y) // 2 if automatic and not brute else len(rows.y)
    counts = [
        int(count)
        if isinstance(count, Integral) and 1 <= int(count) < limit and weights in ("uniform", "distance")
        else 0
        for count, weights in ((variant["n_neighbors"], variant["weights"]) for variant in variants)
    ]
    if not max(counts) or rows.weight is not None or rows.y.ndim > (1 if labelled else 2):
        return
    model = with_params(estimator, {"n_neighbors": max(counts), "weights": "uniform"}).fit(rows.X, rows.y)
    query = _Query(model, rows, brute)
    for count, variant in zip(counts, variants, strict=True):
        stand_in = (_Vote if labelled else _Average)(query, count, variant["weights"] == "distance")
        yield Fitted(stand_in, rows.test) if count else None


class _Query:
    """The held-out rows' neighbours, one more than the model's count so that a tie at the end shows."""

    def __init__(self, model: Any, rows: Rows, brute: bool) -> None:
        self.classes = getattr(model, "classes_", None)
        self._model, self._rows, self._brute = model, rows, brute
        self._targets = (
            rows.y.astype(float) if self.classes is None else np.searchsorted(self.classes, rows.y)
        )
        self.distances, nearest = model.kneighbors(rows.test, model.n_neighbors + 1)
        self._found = self._targets[nearest]
        self._ties = np.ascontiguousarray((self.distances[:, 1:] <= self.distances[:, :-1] * _TIE).T)

    def tied(self, count: int) -> Array:
        """The rows whose `count` nearest are not settled by distance."""
        return np.flatnonzero(self._ties[count - 1])

    def targets(self, count: int, again: Array) -> Array:
        """Rows × count of the neighbours' targets, with scikit-learn's own pick for the rows in `again`."""
        if not len(again):
            return self._found[:, :count]
        values = self._found[:, :count].copy()
        if self._batch_matters:
            again = np.arange(len(values))
        values[again] = self._targets[
            self._model.kneighbors(take(self._rows.test, again), count, return_distance=False)
        ]
        return values

    @cached_property
    def _batch_matters(self) -> bool:
        """A brute search rounds differently with other rows in the batch, unless its sums are exact."""
        return self._brute and not (_is_whole(self._rows.X) and _is_whole(self._rows.test))

    def closeness(self, count: int) -> Array:
        """One over the distance; for a row that has exact matches, those alone."""
        distances = self.distances[:, :count]
        exact = distances == 0
        return np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))


def _is_whole(table: Table) -> bool:
    cells = table.data if is_sparse(table) else np.asarray(table, dtype=float)
    return bool((cells == np.rint(cells)).all() and np.abs(cells).max(initial=0) < 2**12)


class _StandIn:
    """Answers for the held-out rows as the estimator with this count would."""

    def __init__(self, query: _Query, count: int, weighted: bool) -> None:
        self.classes_, self._query, self._count, self._weighted = query.classes, query, count, weighted


class _Average(_StandIn):
    def predict(self, X: Table) -> Array:
        values = self._query.targets(self._count, self._query.tied(self._count))
        if not self._weighted:
            return values.mean(axis=1)
        weights = self._query.closeness(self._count)
        return np.einsum("ij...,ij->i...", values, weights / weights.sum(axis=1, keepdims=True))


class _Vote(_StandIn):
    classes_: Any

    def _votes(self, again: Array) -> Array:
        codes, size = self._query.targets(self._count, again), len(self.classes_)
        weights = self._query.closeness(self._count).ravel() if self._weighted else None
        cells = (codes + size * np.arange(len(codes))[:, None]).ravel()
        return np.bincount(cells, weights, len(codes) * size).reshape(len(codes), size)

    def predict_proba(self, X: Table) -> Array:
        votes = self._votes(self._query.tied(self._count))
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Table) -> Array:
        again = self._query.tied(self._count)
        votes = self._votes(again[:0])
        if len(again) and not self._weighted and len(self.classes_) > 1:
            # Another pick among m tied neighbours moves the winner's lead by at most 2m votes.
            distances, ranked = self._query.distances[again, : self._count], np.sort(votes[again], axis=1)
            movable = (distances * _TIE >= distances[:, -1:]).sum(axis=1)
            again = again[ranked[:, -1] - ranked[:, -2] <= 2 * movable]
        return self.classes_[(self._votes(again) if len(again) else votes).argmax(axis=1)]
