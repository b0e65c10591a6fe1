"""Nearest neighbours, every count from one query."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from glasswork.core.frames import is_sparse, take
from glasswork.core.types import Array
from glasswork.tune.estimators import Params, with_params
from glasswork.tune.sharing.parts import Fitted, Rows

#: scikit-learn's "auto" searches a tree up to this many columns, and while the count is under half the rows.
_TREE_COLUMNS = 15


def neighbours(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """The k nearest are the first k of the most that any variant wants.

    Where the k-th distance ties with the next, scikit-learn's pick depends on k, so those rows are asked again.
    """
    labelled = hasattr(estimator, "predict_proba")
    brute = estimator.algorithm == "brute" or (
        estimator.algorithm == "auto" and (is_sparse(rows.X) or rows.X.shape[1] > _TREE_COLUMNS)
    )
    limit = len(rows.y) // 2 if estimator.algorithm == "auto" and not brute else len(rows.y)

    def is_served(variant: Params) -> bool:
        count = variant["n_neighbors"]
        return (
            isinstance(count, Integral)
            and 1 <= int(count) < limit
            and variant["weights"] in ("uniform", "distance")
        )

    most = max((variant["n_neighbors"] for variant in variants if is_served(variant)), default=0)
    if not most or rows.weight is not None or rows.y.ndim > (1 if labelled else 2):
        return
    model = with_params(estimator, {"n_neighbors": most, "weights": "uniform"}).fit(rows.X, rows.y)
    distances, nearest = model.kneighbors(rows.test, most + 1)
    targets = np.searchsorted(model.classes_, rows.y) if labelled else rows.y.astype(float)
    found, ties = targets[nearest], distances[:, 1:] <= distances[:, :-1] * (1 + 1e-12)
    tied_counts = ties.any(axis=0)
    # A brute search rounds differently with other rows in the batch, unless its sums are exact.
    batch_matters = brute and tied_counts.any() and not (_is_whole(rows.X) and _is_whole(rows.test))
    for variant in variants:
        if not is_served(variant):
            yield None
            continue
        count = variant["n_neighbors"]
        values = found[:, :count]
        if tied_counts[count - 1]:
            again = np.arange(len(found)) if batch_matters else np.flatnonzero(ties[:, count - 1])
            values = values.copy()
            values[again] = targets[model.kneighbors(take(rows.test, again), count, return_distance=False)]
        weights = _closeness(distances[:, :count]) if variant["weights"] == "distance" else None
        yield _vote(values, weights, model.classes_) if labelled else _average(values, weights)


def _is_whole(table: Any) -> bool:
    cells = table.data if is_sparse(table) else np.asarray(table, dtype=float)
    return bool((cells % 1 == 0).all() and np.abs(cells).max(initial=0) < 2**12)


def _closeness(distances: Array) -> Array:
    """One over the distance; for a row that has exact matches, those alone."""
    exact = distances == 0
    return np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))


def _average(values: Array, weights: Array | None) -> Fitted:
    if weights is None:
        return Fitted(outputs={"predict": values.mean(axis=1)})
    shares = weights / weights.sum(axis=1, keepdims=True)
    return Fitted(outputs={"predict": np.einsum("ij...,ij->i...", values, shares)})


def _vote(codes: Array, weights: Array | None, classes: Array) -> Fitted:
    cells = (codes + len(classes) * np.arange(len(codes))[:, None]).ravel()
    votes = np.bincount(cells, None if weights is None else weights.ravel(), len(codes) * len(classes))
    votes = votes.reshape(len(codes), -1)
    outputs = {
        "predict": classes[votes.argmax(axis=1)],
        "predict_proba": votes / votes.sum(axis=1, keepdims=True),
    }
    return Fitted(outputs=outputs, classes=classes)
