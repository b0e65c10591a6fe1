"""Penalised linear models, every penalty from one Gram matrix."""

import inspect
import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack
from sklearn import config_context
from sklearn.linear_model import enet_path

from glasswork.core.frames import is_sparse
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.tune.estimators import Params
from glasswork.tune.sharing.parts import Fitted, Rows

#: Beyond this condition number, an eigendecomposition loses digits that a Cholesky factor keeps.
_WELL_CONDITIONED = 1e6
#: One eigendecomposition costs about as much as this many Cholesky factors.
_SOLVES_PER_DECOMPOSITION = 10
#: The most predictions to make in one product.
_BLOCK_CELLS = 2**20
# Its wrapper checks the arguments on every call, which takes longer than a small problem does.
_descend = inspect.unwrap(enet_path)
# Cyclic descent draws a number that it never uses; this keeps it off NumPy's global stream.
_UNUSED_STREAM = np.random.RandomState(0)


class _Normal(NamedTuple):
    """A problem with no weights or intercept: with coefficients w from `gram` and `products`, `test @ w + offset`."""

    gram: Array
    #: Xᵀy, with a column for each output.
    products: Array
    #: yᵀy.
    squares: Array
    test: Array
    offset: Array


def _normal_equations(estimator: Any, rows: Rows, weight: Array | None, dual: bool = False) -> _Normal | None:
    """With `dual`, in terms of XXᵀ. None for rows or settings that the estimator itself must judge."""
    if is_sparse(rows.X) or not isinstance(estimator.fit_intercept, bool):
        return None
    X, y, test = (np.asarray(part, dtype=float) for part in (rows.X, rows.y, rows.test))
    if X.ndim != 2 or y.ndim > 2:
        return None
    y = y.reshape(len(y), -1)
    shares = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
    shares *= estimator.fit_intercept
    middle, offset = shares @ X, shares @ y
    y, test = y - offset, test - middle
    if not np.isfinite(test).all():
        return None
    # Columns that are nearly centred lose no digits if the Gram matrix is centred in their place.
    if weight is None and not dual and (middle**2 <= 10 * X[:: len(X) // 50 + 1].var(axis=0)).all():
        return _Normal(X.T @ X - len(X) * np.outer(middle, middle), X.T @ y, y.T @ y, test, offset)
    X = X - middle
    if weight is not None:
        X *= np.sqrt(weight)[:, None]
        y *= np.sqrt(weight)[:, None]
    squares = y.T @ y
    return (
        _Normal(X @ X.T, y, squares, test @ X.T, offset)
        if dual
        else _Normal(X.T @ X, X.T @ y, squares, test, offset)
    )


def _is_penalty(value: Any) -> bool:
    return isinstance(value, float | Real) and 0 < float(value) < math.inf


def _predict_all(
    normal: _Normal, flat: bool, variants: list[Params], solve: Callable[[Params], Array | None]
) -> Iterator[Fitted | None]:
    """`solve` gives a variant's coefficients as outputs × columns, or None."""
    outputs = len(normal.offset)
    for block in blocks(len(variants), max(1, _BLOCK_CELLS // (outputs * len(normal.test)))):
        with config_context(assume_finite=True):
            solutions = [
                solve(variant) if _is_penalty(variant["alpha"]) else None for variant in variants[block]
            ]
        solved = np.array([solution for solution in solutions if solution is not None]).reshape(
            -1, len(normal.gram)
        )
        table = (solved @ normal.test.T).reshape(-1, outputs, len(normal.test))
        table += normal.offset[:, None]
        predictions = iter(table[:, 0] if flat else table.transpose(0, 2, 1))
        for solution in solutions:
            yield None if solution is None else Fitted(outputs={"predict": next(predictions)})


def ridge(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """With XᵀX = V·diag(λ)·Vᵀ, the coefficients are V·diag(1 / (λ + alpha))·VᵀXᵀy. Wide rows use XXᵀ."""
    if estimator.solver not in ("auto", "cholesky", "svd") or estimator.positive:
        return
    normal = _normal_equations(estimator, rows, rows.weight, dual=rows.X.shape[1] > len(rows.y))
    if normal is None:
        return
    decomposed = len(variants) > _SOLVES_PER_DECOMPOSITION
    if decomposed:
        spectrum, basis = np.linalg.eigh(normal.gram)
        turned = normal.products.T @ basis

    def solve(variant: Params) -> Array | None:
        alpha = variant["alpha"]
        if decomposed and spectrum[-1] < _WELL_CONDITIONED * (spectrum[0] + alpha):
            return (turned / (spectrum + alpha)) @ basis.T
        matrix = normal.gram + alpha * np.eye(len(normal.gram))
        factor, solution, failed = lapack.dposv(matrix, normal.products)
        # Where a column is very nearly a mix of the others, rounding would decide the result.
        return None if failed or (factor.diagonal() ** 2 / matrix.diagonal()).min() < 1e-9 else solution.T

    yield from _predict_all(normal, rows.y.ndim == 1, variants, solve)


def elastic_net(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """scikit-learn's own coordinate descent on a few rows with the same Gram matrix, from zero each time.

    A start from the last penalty's coefficients would stop elsewhere within the tolerance, and change scores.
    """
    count, weight = len(rows.y), rows.weight
    usual = estimator.selection == "cyclic" and isinstance(estimator.precompute, bool)
    if not usual or not (estimator.max_iter >= 1 and estimator.tol >= 0) or rows.X.shape[1] > count:
        return
    normal = _normal_equations(estimator, rows, None if weight is None else weight * (count / weight.sum()))
    if normal is None:
        return
    X, y = _few_rows(normal)
    options = {name: getattr(estimator, name) for name in ("tol", "max_iter", "positive")}
    options |= {"precompute": False, "check_input": False, "random_state": _UNUSED_STREAM}

    def solve(variant: Params) -> Any:
        # The solver multiplies the penalty by the number of rows that it sees.
        alphas, mix = [variant["alpha"] * count / len(X)], variant.get("l1_ratio", 1.0)
        if not (_is_penalty(mix) and mix <= 1):
            return None
        return [_descend(X, target, alphas=alphas, l1_ratio=mix, **options)[1][:, 0] for target in y.T]

    yield from _predict_all(normal, rows.y.ndim == 1, variants, solve)


def _few_rows(normal: _Normal) -> tuple[Array, Array]:
    """X and y with no more rows than columns and the same inner products, by a pivoted Cholesky factor."""
    inner = np.block([[normal.gram, normal.products], [normal.products.T, normal.squares]])
    lengths = np.sqrt(inner.diagonal())
    divisors = np.where(lengths > 0, lengths, 1)
    factor, pivots, rank, _ = lapack.dpstrf(inner / np.outer(divisors, divisors))
    both = np.asfortranarray(np.triu(factor)[: max(rank, 1), np.argsort(pivots)] * lengths)
    return both[:, : len(normal.gram)], both[:, len(normal.gram) :]
