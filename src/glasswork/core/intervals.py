"""An interval for any metric, by leaving out blocks of rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from glasswork.core.frames import take
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric, positive_position
from glasswork.core.seeds import generator
from glasswork.core.types import Array

_BLOCKS = 30


def score_interval(
    metric: Metric,
    y: Any,
    prediction: Any,
    *,
    classes: Array | None = None,
    groups: Array | None = None,
    confidence: float = 0.95,
    widen: float = 1.0,
    seed: int = 0,
) -> tuple[float, float, float]:
    """The score, and the low and high ends of its interval on the population behind the rows.

    It is a jackknife over 30 random blocks of whole `groups`, on a scale that keeps the ends in the metric's range.
    """
    y, prediction = np.asarray(y), np.asarray(prediction)
    if metric.coded and classes is not None and metric.needs != "value":
        # Positions compare faster than labels, thirty times over.
        metric = metric.for_class(positive_position(classes, metric.positive))
        y, prediction = (
            encode_labels(y, classes)[0],
            encode_labels(prediction, classes)[0] if metric.needs == "label" else prediction,
        )
        classes = np.arange(len(classes))
    value = metric(y, prediction, classes=classes)
    units = np.arange(len(y)) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    count = min(_BLOCKS, int(units.max()) + 1)
    block = (generator(seed, "blocks").permutation(units.max() + 1) % count)[units]
    if count < 2:
        return value, np.nan, np.nan
    without = [
        metric(take(y, rows), take(prediction, rows), classes=classes)
        for rows in block != np.arange(count)[:, None]
    ]
    margin = float(
        stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt((count - 1) * np.nanvar(without)) * widen
    )
    if not metric.coded or np.isnan(value):
        return value, value - margin, value + margin
    if metric.name == "r2":
        low, high = around_size(1 - value, margin)
        return value, 1 - high, 1 - low
    if not metric.greater_is_better:
        return value, *around_size(value, margin)
    if 0 < value < 1 and margin > 0:
        reach = margin / (value * (1 - value))
        return value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach))
    # A spotless score has no spread; allow what the rarest class could hide by luck.
    counts = np.bincount(y)
    slack = 1 - ((1 - confidence) / 2) ** (1 / counts[counts > 0].min())
    return value, max(0.0, value - slack), min(1.0, value + slack)


def around_size(size: float, margin: float) -> tuple[float, float]:
    """An interval for something that cannot be negative, symmetric in its logarithm."""
    factor = float(np.exp(min(margin / size, 5))) if size > 0 else 1.0
    return size / factor, size * factor
