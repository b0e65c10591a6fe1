"""Calibrating class probabilities, and moving them from one prior to another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import native
from glasswork.core.types import Array
from glasswork.models.calibration import fit_calibration


def reweight(probability: Any, old_prior: Any, new_prior: Any) -> Array:
    """Each row's class probabilities when the class mix is `new_prior` in place of `old_prior` (Bayes' rule).

    A prior given as a dict or Series is matched to the columns by name or, failing that, in sorted order.
    """
    names, probability = list(getattr(probability, "columns", ())), as_probabilities(probability)
    labels = {
        label
        for prior in (old_prior, new_prior)
        if isinstance(prior, Mapping | pd.Series)
        for label in dict(prior.items())
    }
    classes = names if labels <= set(names) else sorted(labels)
    old, new = (
        as_prior(in_class_order(prior, classes), probability.shape[1]) for prior in (old_prior, new_prior)
    )
    if not old.all():
        raise GlassworkError("old_prior must give every class a share above zero.")
    # A row that is certain of a class which the new prior rules out goes to the other classes.
    return tilt(probability + 1e-300, new / old)


def tilt(probability: Array, factor: Array) -> Array:
    """Columns scaled by `factor`, then rows scaled to sum to 1."""
    return probability * factor / (probability @ factor)[:, None]


def in_class_order(shares: Any, classes: Any = None) -> Any:
    """Shares that carry labels, as `value_counts` gives them, in the order of `classes`: by default, sorted.

    A class that is not named has no share. Anything without labels is in order already.
    """
    if not isinstance(shares, Mapping | pd.Series):
        return shares
    named = dict(shares.items())
    labels = sorted(named) if classes is None else np.asarray(classes).tolist()
    strangers = [label for label in named if label not in labels]
    if strangers:
        raise GlassworkError(f"The labels {listing(strangers)} are not among the classes {listing(labels)}.")
    return [named.get(label, 0.0) for label in labels]


def as_prior(prior: Any, classes: int) -> Array:
    shares = np.asarray(prior, dtype=float)
    if shares.shape != (classes,) or not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-3:
        raise GlassworkError(f"A prior is {classes} shares, one a class, that sum to 1; got {prior!r}.")
    return shares / shares.sum()


def as_probabilities(table: Any) -> Array:
    """Rows × classes, from that or from the second of two classes' probability alone."""
    problem = GlassworkError(
        "Expected probabilities: rows × classes that sum to 1, or with two classes one number from 0 to 1 a row."
    )
    try:
        values = np.asarray(native(table), dtype=float)
    except (TypeError, ValueError) as error:
        raise problem from error
    if values.ndim == 1 or values.shape[1:] == (1,):
        values = np.column_stack([1 - values, values])
    # Loose enough for probabilities that were rounded in a file.
    if values.ndim != 2 or not (
        (values >= 0).all() and (abs(values @ np.ones(values.shape[1]) - 1) < 0.02).all()
    ):
        raise problem
    return values


def from_logits(raw: Array) -> Array:
    """Probabilities from rows × classes of logits, or rows × 1 log-odds."""
    if raw.shape[1] == 1:
        odds = np.exp(np.clip(raw[:, 0], -700, 700))
        first = 1 / (1 + odds)
        return np.column_stack([first, odds * first])
    return tilt(np.exp(raw - raw.max(axis=1, keepdims=True)), np.ones(raw.shape[1]))


class Calibrator:
    """Calibrates probabilities, by way of their logits. `prior` is the class mix that its output assumes."""

    def __init__(self, probability: Array, codes: Array, kind: str) -> None:
        # A forest's 0 means "under one vote": the logarithm of a tiny floor would be an outlier.
        self._floor = max(float(probability[probability > 0].min()) / 2, 1e-30)
        self._scale, self._shift = fit_calibration(self.logits(probability), codes, kind)
        self.prior = self(probability).mean(axis=0)

    def logits(self, probability: Array) -> Array:
        logs = np.log(np.maximum(probability, self._floor))
        return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs

    def __call__(self, probability: Array) -> Array:
        return from_logits(self.logits(probability) * self._scale + self._shift)
