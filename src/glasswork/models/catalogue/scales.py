"""Scalers for inputs and outputs of any shape."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from glasswork.core.frames import is_sparse
from glasswork.core.types import Array, Table


class Scales(BaseEstimator):
    """A scaler for X and one for y; either may be None. Series and images are scaled along their last axis."""

    def __init__(self, inputs: Any = None, outputs: Any = None) -> None:
        self.inputs = inputs
        self.outputs = outputs

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        if self.inputs is not None:
            self.inputs_ = clone(self.inputs)
            if is_sparse(X) and getattr(self.inputs, "with_mean", False):
                self.inputs_.set_params(with_mean=False)  # Centring would fill in every zero.
            if _is_deep(X):
                _fit(self.inputs_, _columns(X), None, sample_weight)
            else:
                _fit(self.inputs_, X, y, sample_weight)
        if self.outputs is not None:
            self.outputs_ = _fit(clone(self.outputs), _columns(y), None, sample_weight)
        return self

    def inputs_of(self, X: Table) -> Table:
        if self.inputs is None:
            return X
        if _is_deep(X):
            return np.asarray(self.inputs_.transform(_columns(X))).reshape(*X.shape[:-1], -1)
        return self.inputs_.transform(X)

    def outputs_of(self, y: Array) -> Array:
        return y if self.outputs is None else _through(self.outputs_.transform, y)

    def in_original_units(self, prediction: Array) -> Array:
        return prediction if self.outputs is None else _through(self.outputs_.inverse_transform, prediction)


def _fit(scaler: Any, values: Table, y: Array | None, weight: Array | None) -> Any:
    if weight is None or not has_fit_parameter(scaler, "sample_weight"):
        return scaler.fit(values, y)
    # A series has a row here for each of its steps.
    steps = len(values) // len(weight) if y is None else 1
    return scaler.fit(values, y, sample_weight=np.repeat(weight, steps) if steps > 1 else weight)


def _is_deep(X: Table) -> bool:
    return getattr(X, "ndim", 2) > 2


def _columns(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)


def _through(transform: Any, values: Array) -> Array:
    values = np.array(values, dtype=float)
    changed = np.asarray(transform(_columns(values)))
    return changed.reshape(len(values)) if values.ndim == 1 else changed.reshape(*values.shape[:-1], -1)
