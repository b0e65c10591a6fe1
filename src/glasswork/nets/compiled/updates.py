"""One optimiser step, as one pass over the weights."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from glasswork.core.jit import fast_kernel, inline
from glasswork.core.types import Array

OPTIMIZER_NAMES = ("SGD", "RMSprop", "Adam", "AdamW", "Adamax", "Adadelta", "Adagrad")
SGD, RMSPROP, ADAM, ADAMW, ADAMAX, ADADELTA, ADAGRAD = range(7)


class Rule(NamedTuple):
    """An optimiser in numbers. `keep_first` and `keep_second` are the shares that its two moments keep a step."""

    optimizer: int
    keep_first: float
    keep_second: float
    epsilon: float
    nesterov: bool
    weight_decay: float
    clip_norm: float
    clip_value: float


@inline
def _flush(value: float32) -> float32:
    """A dead unit's moments fade into subnormal numbers, which many processors handle a hundred times slower."""
    return float32(0) if abs(value) < float32(1e-30) else value


@fast_kernel
def clip(rule: Rule, gradient: Array) -> None:
    """Limit each value of the gradient, and then its length."""
    limit, squares = float32(rule.clip_value), float32(0)
    for i in range(len(gradient)):
        value = gradient[i]
        value = limit if value > limit else -limit if value < -limit else value
        gradient[i] = value
        squares += value * value
    shrink = float32(rule.clip_norm / (np.sqrt(squares) + 1e-6))
    if shrink < 1:
        for i in range(len(gradient)):
            gradient[i] *= shrink


@fast_kernel
def update(
    rule: Rule, learning_rate: float, step: int, gradient: Array, weights: Array, first: Array, second: Array
) -> None:
    """Move `weights`, and the two moments, by step number `step` (from 1)."""
    rate, epsilon = float32(learning_rate), float32(rule.epsilon)
    keep_first, take_first = float32(rule.keep_first), float32(1 - rule.keep_first)
    keep_second, take_second = float32(rule.keep_second), float32(1 - rule.keep_second)
    decay = float32(0.0 if rule.optimizer == ADAMW else rule.weight_decay)
    if rule.optimizer in (ADAM, ADAMW):
        shrink = float32(1 - learning_rate * rule.weight_decay if rule.optimizer == ADAMW else 1.0)
        unbias = np.sqrt(1 - rule.keep_second**step)
        rate = float32(learning_rate * unbias / (1 - rule.keep_first**step))
        epsilon = float32(rule.epsilon * unbias)
        for i in range(len(gradient)):
            slope = gradient[i] + decay * weights[i]
            mean = _flush(keep_first * first[i] + take_first * slope)
            square = _flush(keep_second * second[i] + take_second * slope * slope)
            weights[i] = _flush(shrink * weights[i] - rate * mean / (np.sqrt(square) + epsilon))
            first[i], second[i] = mean, square
    elif rule.optimizer == SGD:
        of_slope, of_velocity = (rate, rate * keep_first) if rule.nesterov else (float32(0), rate)
        for i in range(len(gradient)):
            slope = gradient[i] + decay * weights[i]
            first[i] = velocity = _flush(keep_first * first[i] + slope)
            weights[i] = _flush(weights[i] - of_slope * slope - of_velocity * velocity)
    elif rule.optimizer in (RMSPROP, ADAGRAD):
        if rule.optimizer == ADAGRAD:  # RMSprop that never forgets.
            keep_second = take_second = float32(1)
        for i in range(len(gradient)):
            slope = gradient[i] + decay * weights[i]
            second[i] = square = _flush(keep_second * second[i] + take_second * slope * slope)
            first[i] = velocity = _flush(keep_first * first[i] + slope / (np.sqrt(square) + epsilon))
            weights[i] = _flush(weights[i] - rate * velocity)
    elif rule.optimizer == ADAMAX:
        rate = float32(learning_rate / (1 - rule.keep_first**step))
        for i in range(len(gradient)):
            slope = gradient[i] + decay * weights[i]
            first[i] = mean = _flush(keep_first * first[i] + take_first * slope)
            second[i] = peak = max(keep_second * second[i], abs(slope) + epsilon)
            weights[i] = _flush(weights[i] - rate * mean / peak)
    else:
        for i in range(len(gradient)):
            slope = gradient[i] + decay * weights[i]
            second[i] = square = _flush(keep_second * second[i] + take_second * slope * slope)
            move = slope * np.sqrt((first[i] + epsilon) / (square + epsilon))
            first[i] = _flush(keep_second * first[i] + take_second * move * move)
            weights[i] = _flush(weights[i] - rate * move)
