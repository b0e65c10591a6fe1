"""Ratios of means with intervals by the delta method: every sampled share of variance is one."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri, stdtrit

from glasswork.core.types import Array
from glasswork.sensitivity.results import Estimate

#: Allows for taking the narrower of two intervals, and for stopping when they happen to be narrow.
_PICKING = 1.35


def critical(confidence: float, freedom: float | None = None) -> float:
    """The normal or Student multiplier of a two-sided interval."""
    level = (1 + confidence) / 2
    return float(ndtri(level) if freedom is None else stdtrit(max(freedom, 1), level))


def ratios(
    chunks: Iterable[tuple[Array, Array]], count: int, confidence: float, replicates: int = 1
) -> Estimate:
    """mean(top) / mean(bottom) for each output and, in a last row, for the outputs' sums.

    A chunk is (top: outputs × measures × samples, bottom: outputs × samples), with zeros for a sample that is
    left out; `count` samples are not. The standard error is that of mean(top − ratio·bottom) / mean(bottom).

    Where sample i belongs to independent replicate i mod `replicates`, their spread gives a second interval,
    which sees the balance of quasi-random points. The narrower of the two is used.
    """
    totals: list[Array] = []
    for top, bottom in chunks:
        sums = _sums(top, bottom, replicates)
        joint = sums if len(top) == 1 else _sums(top.sum(axis=0)[None], bottom.sum(axis=0)[None], replicates)
        parts = [np.concatenate(pair) for pair in zip(sums, joint, strict=True)]
        totals = [total + part for total, part in zip(totals, parts, strict=True)] if totals else parts
    tops, bottoms, top_squares, products, bottom_squares = totals
    # Products of results have heavy tails, so their spread is known as if from far fewer samples.
    freedom = min(count - 1, count / 10 + 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        whole = bottoms.sum(axis=-1)
        value = tops.sum(axis=-1) / whole
        squares = np.maximum(top_squares - 2 * value * products + value**2 * bottom_squares, 0)
        half_width = critical(confidence, freedom) * np.sqrt(squares * count / (count - 1)) / whole
        if replicates > 1:
            spread = (tops - value[..., None] * bottoms).std(axis=-1, ddof=1) * np.sqrt(replicates) / whole
            half_width = _PICKING * np.minimum(half_width, critical(confidence, replicates - 1) * spread)
    return Estimate.around(value, half_width)


def widen_upwards(estimate: Estimate) -> Estimate:
    """For a mean of squares, which is skewed: the upper end is that of the interval for its logarithm."""
    value, low, high = estimate
    relative = np.minimum((high - value) / np.where(value > 0, value, np.inf), 1.5)
    return Estimate(value, np.maximum(low, 0), np.maximum(high, value * np.exp(relative)))


def _sums(top: Array, bottom: Array, replicates: int) -> list[Array]:
    bottom = bottom[:, None]
    by_replicate = [
        np.stack([side[..., start::replicates].sum(axis=-1) for start in range(replicates)], axis=-1)
        for side in (top, bottom)
    ]
    return [*by_replicate, np.vecdot(top, top), np.vecdot(top, bottom), np.vecdot(bottom, bottom)]
