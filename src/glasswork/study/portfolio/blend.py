"""Weights for the learners, and calibration, from their out-of-fold raw scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from glasswork.core.losses import Loss, best_constant, curvature, loss_and_slope
from glasswork.core.types import Array
from glasswork.models.calibration import fit_calibration

_LEAST_WEIGHT = 0.04
_CLEAR_GAIN = 0.003
_LEAST_SCALE = 0.05
_MOST_CELLS = 60_000
_MOST_LEARNERS = 16


@dataclass(frozen=True, eq=False)
class Blend:
    """Raw scores as `scale` × Σ weight × a learner's + `shift`. `weights` is learners × outputs; each column sums to 1."""

    weights: Array
    scale: Array
    shift: Array

    def raw(self, scores: Array) -> Array:
        return np.asarray(np.einsum("lro,lo->ro", scores, self.weights) * self.scale + self.shift)


def fit_blend(scores: Array, truth: Array, loss: Loss, weight: Array | None, costly: Array) -> Blend:
    """From learners × rows × outputs of raw scores. Each output of a regression gets its own weights."""
    outputs = truth.shape[1]
    rows = slice(None, None, -(-len(truth) * (outputs if loss == "softmax" else 1) // _MOST_CELLS))
    weight = np.ones(len(truth)) if weight is None else weight
    if loss in ("squared", "absolute"):
        own = [
            _choose(scores[:, rows, [o]], truth[rows, [o]], loss, weight[rows], costly)
            for o in range(outputs)
        ]
        return Blend(np.column_stack(own), np.ones(outputs), np.zeros(outputs))
    shares = _choose(scores[:, rows], truth[rows], loss, weight[rows], costly)
    return Blend(np.tile(shares[:, None], outputs), *calibrate(np.tensordot(shares, scores, 1), truth, loss))


def calibrate(raw: Array, truth: Array, loss: Loss) -> tuple[Array, Array]:
    """A scale and a shift. The scale stays above zero, so that scores with no signal still rank rows."""
    codes = truth.argmax(axis=1) if loss == "softmax" else truth[:, 0]
    scale, shift = fit_calibration(raw, codes, "bcts")
    if scale[0] >= _LEAST_SCALE:
        return scale, shift
    return np.full_like(scale, _LEAST_SCALE), best_constant(loss, truth) - _LEAST_SCALE * raw.mean(axis=0)


def cross_blend(
    scores: Array, truth: Array, loss: Loss, weight: Array | None, costly: Array, fold: Array
) -> Array:
    """Each fold's raw scores under a blend that was chosen without it, so that choosing flatters nothing."""
    if np.ptp(fold) == 0:
        fold = np.arange(len(fold)) * 2 // len(fold)
    raw = np.empty_like(truth)
    for position in np.unique(fold):
        inside = fold == position
        others = None if weight is None else weight[~inside]
        raw[inside] = fit_blend(scores[:, ~inside], truth[~inside], loss, others, costly).raw(
            scores[:, inside]
        )
    return raw


def _choose(scores: Array, truth: Array, loss: Loss, weight: Array, costly: Array) -> Array:
    def total(shares: Array) -> float:
        return float(loss_and_slope(loss, np.tensordot(shares, scores, 1), truth)[0] @ weight)

    def among(allowed: Array) -> Array:
        shares = np.zeros(len(scores))
        chosen = np.flatnonzero(allowed)[np.argsort(alone[allowed], kind="stable")][:_MOST_LEARNERS]
        shares[chosen] = _on_simplex(scores[chosen], truth, loss, weight)
        shares[shares < min(_LEAST_WEIGHT, shares.max())] = 0
        return shares / shares.sum()

    alone = loss_and_slope(loss, scores, truth)[0] @ weight
    everyone = among(np.ones(len(scores), dtype=bool))
    if not everyone[costly].any() or costly.all():
        return everyone
    plain = among(~costly)
    return everyone if total(everyone) < total(plain) * (1 - _CLEAR_GAIN) else plain


def _on_simplex(scores: Array, truth: Array, loss: Loss, weight: Array) -> Array:
    """Newton's method from the first learner. Each step is a least-squares problem on the simplex.

    Minimising ‖Aw‖² there is the same as minimising ‖Aw‖² + (Σw − 1)² over w ≥ 0 and rescaling w.
    """
    shares = np.eye(len(scores))[0]
    for _ in range({"squared": 1, "absolute": 8}.get(loss, 3)):
        raw = np.tensordot(shares, scores, 1)
        slope = loss_and_slope(loss, raw, truth)[1]
        moves = scores - raw
        if loss == "softmax":
            # Adding a constant to every class changes nothing; with that removed, the curvature is diagonal.
            bend = np.maximum(slope + truth, 1e-12)
            moves -= (moves * bend).sum(axis=2, keepdims=True)
        else:
            bend = curvature(loss, raw, truth, slope)
        errors = ((moves + slope / bend) * np.sqrt(bend * weight[:, None])).reshape(len(scores), -1)
        gram = errors @ errors.T
        if gram[0, 0] == 0:
            break
        sizes, directions = np.linalg.eigh(gram / gram[0, 0])
        root = (directions * np.sqrt(sizes.clip(1e-12))).T
        shares = nnls(np.vstack([root, np.ones(len(scores))]), np.eye(len(scores) + 1)[-1])[0]
        shares /= shares.sum()
    return shares
