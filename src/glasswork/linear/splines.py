"""Fitting penalised additive models to all folds at once."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, optimize, sparse

from glasswork.core.losses import Loss, best_constant, curvature, loss_and_slope
from glasswork.core.types import Array
from glasswork.linear.additive import Additive
from glasswork.linear.basis import shape_of, to_additive

_DENSE_COEFFICIENTS = 400
_ROWS_FOR_CURVATURE = 3000


def fit_splines(
    matrix: Array,
    truth: Array,
    weights: Array,
    *,
    kinds: Sequence[str],
    loss: Loss,
    knots: int = 8,
    ridge: float = 1.0,
    stiffness: float = 30.0,
    shrinkage: float = 10.0,
    allowed: Array | None = None,
    tolerance: float = 1e-6,
    check: Callable[[], None] = lambda: None,
) -> list[Additive]:
    """One model for each column of `weights` (rows × models; zero leaves a row out).

    Each minimises its weighted loss plus half the penalty of `Shape.penalty`. With two knots it is a linear
    model. `allowed` (models × columns) bars columns from single models. `check` is called at every step, and may raise.

    All models share one sparse design, so a step of L-BFGS is two sparse products. The steps are few because
    the variables are whitened by the curvature at the start, which is nearly the same for every fold.
    """
    shapes = [shape_of(values, kind, knots) for values, kind in zip(matrix.T, kinds, strict=True)]
    blocks = [shape.design(values) for shape, values in zip(shapes, matrix.T, strict=True)]
    design = sparse.hstack([sparse.csr_array(np.ones((len(matrix), 1))), *blocks], format="csr")
    penalties = [shape.penalty(ridge, stiffness, shrinkage) for shape in shapes]
    penalty = sparse.block_diag([sparse.csr_array([[1e-6]]), *penalties], format="csr")

    # Values are standardised, so that one penalty suits every unit.
    spread = truth.std(axis=0) if loss == "squared" else np.ones(truth.shape[1])
    spread[spread == 0] = 1
    truth = truth / spread
    models, outputs = weights.shape[1], truth.shape[1]
    constant = np.array([best_constant(loss, truth, weight) for weight in weights.T])
    start = np.broadcast_to(constant[0], truth.shape)
    typical = curvature(loss, start, truth, loss_and_slope(loss, start, truth)[1]).mean()
    whiten = _whitener(design, penalty, typical * weights.mean())
    free = np.ones((design.shape[1], models * outputs))
    if allowed is not None:
        by_coefficient = np.repeat(allowed.T, [shape.width for shape in shapes], axis=0)
        free[1:] = np.repeat(by_coefficient, outputs, axis=1)

    def objective(flat: Array) -> tuple[float, Array]:
        check()
        coefficients = whiten(flat.reshape(free.shape), False) * free
        raw = (design @ coefficients).reshape(-1, models, outputs) + constant
        value, slope = loss_and_slope(loss, raw, truth[:, None, :])
        pull = penalty @ coefficients
        gradient = design.T @ (slope * weights[:, :, None]).reshape(len(raw), -1) + pull
        return np.vdot(value, weights) + np.vdot(coefficients, pull) / 2, whiten(
            gradient * free, True
        ).ravel()

    options = {"maxiter": 80, "ftol": tolerance, "gtol": 1e-9, "maxcor": 6}
    found = optimize.minimize(objective, np.zeros(free.size), jac=True, method="L-BFGS-B", options=options)
    solved = (whiten(found.x.reshape(free.shape), False) * free).reshape(-1, models, outputs) * spread
    return [
        to_additive(shapes, solved[1:, model], solved[0, model] + constant[model] * spread)
        for model in range(models)
    ]


def _whitener(
    design: sparse.csr_array, penalty: sparse.csr_array, weight: float
) -> Callable[[Array, bool], Array]:
    """Multiplies by an inverse square root of the curvature, or by its transpose.

    The root is exact among the best-filled coefficients and diagonal for the rest, which are mostly rare levels.
    """
    filled = np.bincount(design.indices, design.data**2, design.shape[1])
    scale = 1 / np.sqrt(weight * filled + penalty.diagonal())
    head = np.sort(np.argsort(-filled, kind="stable")[:_DENSE_COEFFICIENTS])
    stride = max(1, design.shape[0] // _ROWS_FOR_CURVATURE)
    sample = design[::stride][:, head].toarray()
    hessian = weight * stride * (sample.T @ sample) + penalty[head][:, head].toarray()
    # A sample can miss a rare level, so no diagonal entry is left below its true value.
    np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), scale[head] ** -2) * (1 + 1e-9))
    root = linalg.solve_triangular(linalg.cholesky(hessian), np.eye(len(head)))

    def whiten(values: Array, transposed: bool) -> Array:
        whitened = values * scale[:, None]
        whitened[head] = (root.T if transposed else root) @ values[head]
        return whitened

    return whiten
