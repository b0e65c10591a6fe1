"""Activations, dropout and losses: each one pass that vectorises, giving values and slopes together."""

import numpy as np
from numpy import float32

from glasswork.core.jit import fast_kernel, inline
from glasswork.core.types import Array
from glasswork.nets.activations import GELU_CUBIC, GELU_LINEAR, LEAK, SELU_ALPHA, SELU_SCALE

ACTIVATION_NAMES = (
    "relu",
    "leaky_relu",
    "elu",
    "selu",
    "silu",
    "gelu",
    "sigmoid",
    "tanh",
    "softplus",
    "asinh",
)
RELU, LEAKY_RELU, ELU, SELU, SILU, GELU, SIGMOID, TANH, SOFTPLUS, ASINH = range(10)
LOSS_NAMES = ("mse", "mae", "huber", "cross_entropy")
MSE, MAE, HUBER, CROSS_ENTROPY = range(4)


@inline
def _exp(x: float) -> float:
    """exp(x) as a short series of x / 256, squared eight times: libm's own does not vectorise."""
    small = min(max(x, -40.0), 40.0) / 256
    value = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small / 120))))
    for _ in range(8):
        value *= value
    return value


@fast_kernel
def activate(activation: int, inputs: Array, outputs: Array, slopes: Array) -> None:
    if activation in (RELU, LEAKY_RELU):
        leak = float32(LEAK if activation == LEAKY_RELU else 0.0)
        for i in range(len(inputs)):
            slope = float32(1) if inputs[i] > 0 else leak
            outputs[i], slopes[i] = slope * inputs[i], slope
    elif activation in (ELU, SELU):
        scale, depth = (SELU_SCALE, SELU_SCALE * SELU_ALPHA) if activation == SELU else (1.0, 1.0)
        for i in range(len(inputs)):
            x = inputs[i]
            below = depth * _exp(x)
            outputs[i] = below - depth if x <= 0 else scale * x
            slopes[i] = below if x <= 0 else scale
    elif activation in (SILU, GELU):
        linear, cubic = (GELU_LINEAR, GELU_CUBIC) if activation == GELU else (1.0, 0.0)
        for i in range(len(inputs)):
            x = inputs[i]
            gate = 1 / (1 + _exp(-x * (linear + cubic * x * x)))
            outputs[i] = x * gate
            slopes[i] = gate * (1 + x * (1 - gate) * (linear + 3 * cubic * x * x))
    elif activation in (SIGMOID, TANH):
        stretch = 2.0 if activation == TANH else 1.0  # tanh(x) = 2 · sigmoid(2x) − 1
        for i in range(len(inputs)):
            gate = 1 / (1 + _exp(-stretch * inputs[i]))
            outputs[i] = stretch * gate - (stretch - 1)
            slopes[i] = stretch * stretch * gate * (1 - gate)
    elif activation == ASINH:
        for i in range(len(inputs)):
            outputs[i], slopes[i] = np.arcsinh(inputs[i]), 1 / np.sqrt(1 + inputs[i] * inputs[i])
    else:
        for i in range(len(inputs)):
            x = inputs[i]
            outputs[i] = max(x, 0.0) + np.log1p(_exp(-abs(x)))
            slopes[i] = 1 / (1 + _exp(-x))


@fast_kernel
def drop(rate: float, key: int, inputs: Array, outputs: Array, slopes: Array) -> None:
    """Dropout whose draws are a hash (MurmurHash3's finaliser) of `key` and the position, so it has no state."""
    cut, kept = np.uint32(rate * 4294967295.0), float32(1 / (1 - rate))
    for i in range(len(inputs)):
        bits = np.uint32(np.uint32(key) + np.uint32(i) * np.uint32(0x9E3779B9))
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        slope = kept if bits >= cut else float32(0)
        outputs[i], slopes[i] = slope * inputs[i], slope


@fast_kernel
def score(loss: int, delta: float, raw: Array, target: Array, weight: float, slopes: Array) -> float:
    """One row's loss times `weight`; its slope in each raw output goes into `slopes`."""
    count, total = len(raw), 0.0
    if loss != CROSS_ENTROPY:
        weight /= count
        for j in range(count):
            error = raw[j] - target[j]
            if loss == MSE:
                value, slope = error * error * 1.0, 2.0 * error
            elif loss == MAE:
                value, slope = abs(error) * 1.0, (1.0 if error > 0 else -1.0 if error < 0 else 0.0)
            else:
                slope = min(max(error, -delta), delta)
                value = slope * (error - slope / 2)
            total += value
            slopes[j] = weight * slope
    elif count == 1:
        margin = raw[0]
        total = max(margin, 0.0) - margin * target[0] + np.log1p(_exp(-abs(margin)))
        slopes[0] = weight * (1 / (1 + _exp(-margin)) - target[0])
    else:
        top, odds, label = raw[0], 0.0, int(target[0])
        for j in range(count):
            top = max(top, raw[j])
        for j in range(count):
            slopes[j] = _exp(raw[j] - top)
            odds += slopes[j]
        for j in range(count):
            slopes[j] *= weight / odds
        slopes[label] -= weight
        total = np.log(odds) + top - raw[label]
    return weight * total
