"""Penalised linear models, every penalty from one Gram matrix."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.linear_model import enet_path

from glasswork.core.frames import is_sparse
from glasswork.core.types import Array
from glasswork.tune.estimators import Params
from glasswork.tune.sharing.parts import Fitted, Rows

#: Beyond this condition number, an eigendecomposition loses digits that a Cholesky factor keeps.
_WELL_CONDITIONED = 1e6
#: One eigendecomposition costs about as much as this many Cholesky factors.
_SOLVES_PER_DECOMPOSITION = 10


class _Centred(NamedTuple):
    """The rows as an unweighted problem without an intercept. `y` has a column for each output."""

    X: Array
    y: Array
    test: Array
    offset: Array
    flat: bool

    def fitted(self, centred_prediction: Array) -> Fitted:
        prediction = centred_prediction + self.offset
        return Fitted(outputs={"predict": prediction[:, 0] if self.flat else prediction})


def _centre(estimator: Any, rows: Rows, weight: Array | None) -> _Centred | None:
    if is_sparse(rows.X) or not isinstance(estimator.fit_intercept, bool):
        return None
    X, y, test = (np.array(part, dtype=float, order="C") for part in (rows.X, rows.y, rows.test))
    if X.ndim != 2 or y.ndim > 2 or not np.isfinite(X.sum() + test.sum()):
        return None
    y = y.reshape(len(y), -1)
    offset = np.zeros(y.shape[1])
    if estimator.fit_intercept:
        shares = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
        middle, offset = shares @ X, shares @ y
        X -= middle
        test -= middle
        y -= offset
    if weight is not None:
        X *= np.sqrt(weight)[:, None]
        y *= np.sqrt(weight)[:, None]
    return _Centred(X, y, test, offset, rows.y.ndim == 1)


def _is_penalty(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def ridge(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """With XᵀX = V·diag(λ)·Vᵀ, the coefficients are V·diag(1 / (λ + alpha))·VᵀXᵀy. Wide rows use XXᵀ."""
    exact = estimator.solver in ("auto", "cholesky", "svd") and not estimator.positive
    if not exact or (data := _centre(estimator, rows, rows.weight)) is None:
        return
    X, y = data.X, data.y
    gram, target, test = (
        (X.T @ X, X.T @ y, data.test) if len(X) >= X.shape[1] else (X @ X.T, y, data.test @ X.T)
    )
    spectrum = None
    if len(variants) > _SOLVES_PER_DECOMPOSITION:
        spectrum, basis = np.linalg.eigh(gram)
        turned_target, turned_test = basis.T @ target, test @ basis
    for variant in variants:
        alpha = variant["alpha"]
        if not _is_penalty(alpha):
            yield None
        elif spectrum is not None and spectrum[-1] < _WELL_CONDITIONED * (spectrum[0] + alpha):
            yield data.fitted(turned_test @ (turned_target / (spectrum + alpha)[:, None]))
        else:
            solution = _solve(gram + alpha * np.eye(len(gram)), target)
            yield None if solution is None else data.fitted(test @ solution)


def _solve(matrix: Array, target: Array) -> Array | None:
    """None where a column is so nearly a mix of the others that rounding would decide the result."""
    from scipy.linalg import lapack

    factor, solution, failed = lapack.dposv(matrix, target)
    return None if failed or (factor.diagonal() ** 2 / matrix.diagonal()).min() < 1e-9 else solution


def elastic_net(estimator: Any, variants: list[Params], rows: Rows) -> Iterator[Fitted | None]:
    """scikit-learn's own coordinate descent on the Gram matrix, from zero each time.

    A start from the last penalty's coefficients would stop elsewhere within the tolerance, and change scores.
    """
    count, weight = len(rows.y), rows.weight
    usual = estimator.selection == "cyclic" and isinstance(estimator.precompute, bool)
    if not usual or not (estimator.max_iter >= 1 and estimator.tol >= 0):
        return
    data = _centre(estimator, rows, None if weight is None else weight * (count / weight.sum()))
    if data is None or data.X.shape[1] > max(count, 2000):
        return
    gram, products = data.X.T @ data.X, np.ascontiguousarray(data.y.T @ data.X)
    # Given the Gram matrix, the solver reads only the number of rows from X and the norm from y. One stand-in
    # row, with the penalty multiplied to match, spares it a pass over the data for each penalty.
    row, norms = np.zeros((1, len(gram))), np.linalg.norm(data.y, axis=0)[:, None]
    options = {name: getattr(estimator, name) for name in ("tol", "max_iter", "positive")}
    options |= {"precompute": gram, "check_input": False, "random_state": np.random.RandomState(0)}
    for variant in variants:
        alpha, mix = variant["alpha"], variant.get("l1_ratio", 1.0)
        if not (_is_penalty(alpha) and _is_penalty(mix) and mix <= 1):
            yield None
            continue
        with config_context(skip_parameter_validation=True, assume_finite=True):
            coefficients = [
                enet_path(row, norm, alphas=[alpha * count], l1_ratio=mix, Xy=product, **options)[1]
                for norm, product in zip(norms, products, strict=True)
            ]
        yield data.fitted(data.test @ np.hstack(coefficients))
