"""Calibration that is affine in the raw score, so that contributions still add up afterwards."""

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.types import Array

#: One scale for all classes; that and a shift a class (bias-corrected temperature); a scale and a shift a class.
CALIBRATIONS = ("temperature", "bcts", "vector")
# Weak pulls towards no change, worth a fraction of a row: they keep separable samples and absent classes finite.
_SCALE_RIDGE, _SHIFT_RIDGE = 0.1, 0.01
_MOST_STEPS = 100


def fit_calibration(
    raw: Array, codes: Array, kind: str = "bcts", sample_weight: Array | None = None
) -> tuple[Array, Array]:
    """The `scale` and `shift`, one entry a raw column, that give `raw * scale + shift` the least log loss.

    `raw` is rows × classes of logits or, for two classes, rows × 1 log-odds of the second. `codes` holds
    class positions. `kind` is "temperature", "bcts" (bias-corrected temperature) or "vector". The loss is
    convex, and is minimised by Newton's method at a cost of rows × classes² a step.
    """
    check_choice("calibration", kind, CALIBRATIONS)
    raw, codes = np.asarray(raw, dtype=float).reshape(len(raw), -1), np.asarray(codes, dtype=np.intp)
    if not len(raw) or len(raw) != len(codes) or not np.isfinite(raw).all():
        raise GlassworkError("Calibration needs finite scores, and one label for each row of them.")
    weight = np.ones(len(raw)) if sample_weight is None else sample_weight / np.mean(sample_weight)
    columns = raw.shape[1]
    centre = np.zeros(columns) if kind == "temperature" else weight @ raw / len(raw)
    # Classes × rows, since sums over a short last axis are slow.
    scores = np.ascontiguousarray((raw - centre).T)
    contrast = scores if columns == 1 else scores - scores.mean(axis=0)
    spread = float(np.sqrt(np.mean(contrast**2))) or 1.0
    truth = codes == (np.arange(columns)[:, None] if columns > 1 else np.ones((1, 1)))

    # The free parameters are spread over all the scales and shifts by `tie`.
    tie = np.eye(2 * columns)
    if kind != "vector":
        tie = np.column_stack([tie[:, :columns].sum(axis=1), *(tie[columns:] if kind == "bcts" else [])])
    # Saturated probabilities have no curvature, so scores of an extreme size start from a moderate one.
    unchanged = np.concatenate([np.ones(columns), centre]) * min(1.0, 4 / max(spread, np.abs(centre).max()))
    ridge = np.repeat([_SCALE_RIDGE * min(1.0, spread**2), _SHIFT_RIDGE], columns)

    def assess(values: Array) -> tuple[float, Array]:
        loss, probability = _log_loss(scores * values[:columns, None] + values[columns:, None], truth, weight)
        return loss + ridge @ (values - unchanged) ** 2 / 2, probability

    values = unchanged
    loss, probability = assess(values)
    for _ in range(_MOST_STEPS):
        gradient, hessian = _derivatives(scores, probability, truth, weight)
        gradient = gradient + ridge * (values - unchanged)
        step = tie @ np.linalg.solve(tie.T @ (hessian + np.diag(ridge)) @ tie, tie.T @ gradient)
        if gradient @ step < 1e-10 * (1 + loss):
            values = values - step
            break
        for _ in range(60):
            lower, probability = assess(values - step)
            if lower <= loss - 1e-4 * (gradient @ step):
                break
            step /= 2
        values, loss = values - step, lower
    return values[:columns], values[columns:] - values[:columns] * centre


def _log_loss(logits: Array, truth: Array, weight: Array) -> tuple[float, Array]:
    """The summed loss and the probabilities. A single row of logits stands against a class at zero."""
    binary = len(logits) == 1
    top = np.maximum(logits[0], 0) if binary else logits.max(axis=0)
    odds = np.exp(logits - top)
    total = odds[0] + np.exp(-top) if binary else odds.sum(axis=0)
    return float(weight @ (np.log(total) + top - (logits * truth).sum(axis=0))), odds / total


def _derivatives(scores: Array, probability: Array, truth: Array, weight: Array) -> tuple[Array, Array]:
    """Gradient and Hessian of the loss in every scale, then every shift."""
    residual = (probability - truth) * weight
    gradient = np.concatenate([(residual * scores).sum(axis=1), residual.sum(axis=1)])
    slopes = np.concatenate([probability * scores, probability])
    weighted = slopes * weight
    sloped, plain = np.split(weighted, 2)
    mixed = np.diag(sloped.sum(axis=1))
    own = np.block([[np.diag((sloped * scores).sum(axis=1)), mixed], [mixed, np.diag(plain.sum(axis=1))]])
    return gradient, own - weighted @ slopes.T
