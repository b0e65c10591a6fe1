"""Activation functions and their slopes, in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.types import Array

LEAK = 0.01
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
#: GELU in its tanh form is x · sigmoid(GELU_LINEAR · x + GELU_CUBIC · x³).
GELU_LINEAR, GELU_CUBIC = 1.5957691216057308, 0.07135481627260025


class Curve(NamedTuple):
    value: Callable[[Array], Array]
    slope: Callable[[Array], Array]


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _elu(scale: float, alpha: float) -> Curve:
    return Curve(
        lambda x: scale * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
        lambda x: scale * np.where(x > 0, 1.0, alpha * np.exp(np.minimum(x, 0))),
    )


def _gated(linear: float, cubic: float) -> Curve:
    def gate(x: Array) -> Array:
        return _sigmoid(x * (linear + cubic * x * x))

    def slope(x: Array) -> Array:
        opening = gate(x)
        return opening * (1 + x * (1 - opening) * (linear + 3 * cubic * x * x))

    return Curve(lambda x: x * gate(x), slope)


ACTIVATIONS: dict[str, Curve] = {
    "linear": Curve(lambda x: x, np.ones_like),
    "relu": Curve(lambda x: np.maximum(x, 0), lambda x: (x > 0).astype(x.dtype)),
    "leaky_relu": Curve(lambda x: np.maximum(x, LEAK * x), lambda x: np.where(x > 0, 1.0, LEAK)),
    "elu": _elu(1.0, 1.0),
    "selu": _elu(SELU_SCALE, SELU_ALPHA),
    "silu": _gated(1.0, 0.0),
    "gelu": _gated(GELU_LINEAR, GELU_CUBIC),
    "sigmoid": Curve(_sigmoid, lambda x: 0.25 - 0.25 * np.tanh(0.5 * x) ** 2),
    "tanh": Curve(np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "softplus": Curve(lambda x: np.logaddexp(x, 0), _sigmoid),
    "asinh": Curve(np.arcsinh, lambda x: 1 / np.hypot(1, x)),
}


def check_activation(name: str) -> None:
    if name == "softmax":
        raise GlassworkError("list the hidden layers only. A classifier adds its own softmax output layer.")
    check_choice("activation", name, ACTIVATIONS)
