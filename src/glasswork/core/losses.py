"""Training losses on raw scores, for learners and blends alike.

`raw` is rows × outputs, with any further axes in between, such as folds. `truth` broadcasts against it: the
values, a 0/1 column for two classes, or one-hot rows for more.
"""

from typing import Literal

import numpy as np

from glasswork.core.types import Array

Loss = Literal["squared", "absolute", "logit", "softmax"]


def loss_and_slope(loss: Loss, raw: Array, truth: Array) -> tuple[Array, Array]:
    """Each row's loss, summed over the last axis, and its derivative by `raw`."""
    if loss == "logit":
        damped = np.exp(-np.abs(raw))
        value = np.log1p(damped) + np.maximum(raw, 0) - truth * raw
        return value[..., 0], np.where(raw > 0, 1, damped) / (1 + damped) - truth
    if loss == "softmax":
        centred = raw - raw.max(axis=-1, keepdims=True)
        odds = np.exp(centred)
        total = odds.sum(axis=-1, keepdims=True)
        return np.log(total[..., 0]) - (truth * centred).sum(axis=-1), odds / total - truth
    error = raw - truth
    if loss == "absolute":
        return np.abs(error).sum(axis=-1), np.sign(error)
    return (error**2).sum(axis=-1) / 2, error


def curvature(loss: Loss, raw: Array, truth: Array, slope: Array) -> Array:
    """The diagonal of the second derivative; for the absolute loss, that of a parabola which touches it."""
    if loss == "squared":
        return np.ones_like(raw)
    if loss == "absolute":
        size = np.abs(raw - truth)
        return 1 / np.maximum(size, 0.05 * size.mean() + 1e-300)
    probability = slope + truth
    return np.maximum(probability * (1 - probability), 1e-12)


def best_constant(loss: Loss, truth: Array, weight: Array | None = None) -> Array:
    """The raw score that is best with no columns at all."""
    if loss == "absolute":
        return np.asarray(np.median(truth, axis=0))
    mean = np.average(truth, axis=0, weights=weight)
    if loss == "squared":
        return np.asarray(mean)
    # Half a row of each class keeps an absent class finite.
    share = (mean * len(truth) + 0.5) / (len(truth) + 1)
    return np.log(share / (1 - share) if loss == "logit" else share)
