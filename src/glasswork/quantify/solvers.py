"""Minimising over prevalences, for many samples at once: quadratics exactly, other losses by Newton's method."""

from collections.abc import Callable

import numpy as np

from glasswork.core.types import Array

#: From shares (samples × classes) and those samples' positions, to their losses, gradients and Hessians.
Derivatives = Callable[[Array, Array], tuple[Array, Array, Array]]

# Settles ties in favour of the starting point when classes cannot be told apart.
_RIDGE = 1e-11
_TOLERANCE, _MOST_STEPS = 2e-5, 200
# Losses are steep at the boundary, where a Newton step says little, so one step goes only this far towards it.
_REACH = 0.95


def minimise_quadratic(curvature: Array, pull: Array, start: Array, *, on_simplex: bool = True) -> Array:
    """For each row of `pull`, the x ≥ 0 that minimises x'Cx / 2 − pull'x, with sum 1 if `on_simplex`.

    `curvature` is one matrix or one a row; `start` is a point of the simplex, or one a row.
    """
    classes = pull.shape[1]
    curvature = curvature.reshape(-1, classes, classes)
    size = np.maximum(np.abs(curvature).max(axis=(1, 2)), 1e-200)[:, None]
    curvature, pull = curvature / size[:, None] + _RIDGE * np.eye(classes), pull / size + _RIDGE * start
    if classes == 2 and on_simplex:
        first, both, second = curvature[:, 0, 0], curvature[:, 0, 1], curvature[:, 1, 1]
        return from_positive((pull[:, 1] - pull[:, 0] + first - both) / (first - 2 * both + second))
    from glasswork.quantify.kernels import active_set

    point = np.array(np.broadcast_to(start, pull.shape), order="C")
    active_set(np.ascontiguousarray(curvature), np.ascontiguousarray(pull), point, on_simplex)
    return normalise(point, start)


def minimise(derivatives: Derivatives, start: Array) -> Array:
    """Damped Newton steps on the simplex, each the exact minimum of the loss's quadratic model."""
    point, answer, live = start.copy(), start.copy(), np.arange(len(start))
    loss, gradient, hessian = derivatives(point, live)
    patience = np.ones(len(live))
    for _ in range(_MOST_STEPS):
        target = minimise_quadratic(hessian, np.einsum("sij,sj->si", hessian, point) - gradient, point)
        step = target - point
        answer[live] = np.where((patience == 1)[:, None], target, point)
        moving = np.abs(step).max(axis=1) * patience > _TOLERANCE
        if not moving.any():
            break
        live, point, step, patience = live[moving], point[moving], step[moving], patience[moving]
        loss, gradient, hessian = loss[moving], gradient[moving], hessian[moving]
        length = patience * _REACH / np.maximum((-step / point).max(axis=1), _REACH)
        trial = point + length[:, None] * step
        found = derivatives(trial, live)
        better = found[0] <= loss
        for old, new in zip((point, loss, gradient, hessian), (trial, *found), strict=True):
            old[better] = new[better]
        patience = np.where(better, 1.0, patience / 3)
    return answer


def from_positive(share: Array) -> Array:
    """Samples × 2 from the second class's share, clipped to [0, 1]."""
    share = np.clip(share, 0, 1)
    return np.column_stack([1 - share, share])


def normalise(weights: Array, fallback: Array) -> Array:
    """Each row scaled to sum to 1; `fallback` where it is all zero."""
    total = weights.sum(axis=-1, keepdims=True)
    return np.where(total > 0, weights / np.where(total > 0, total, 1), fallback)
