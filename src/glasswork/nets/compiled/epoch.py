"""Backpropagation through a dense stack, a whole epoch a call.

numba's cache watches only this file for these kernels: after editing one that they call, delete `__pycache__`.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from glasswork.core.jit import fast_kernel
from glasswork.core.types import Array
from glasswork.nets.compiled import products
from glasswork.nets.compiled.pointwise import activate, drop, score
from glasswork.nets.compiled.products import matrix
from glasswork.nets.compiled.updates import Rule, clip, update

LINEAR, ACTIVATE, DROP, NORMALISE = range(4)
#: One step of a stack. `start` and `statistics` are where its weights and its running figures begin.
OPERATION = np.dtype(
    [(name, np.int64) for name in ("kind", "inputs", "outputs", "start", "statistics", "activation")]
    + [(name, np.float64) for name in ("share", "epsilon")]
)


class Scratch(NamedTuple):
    """Working memory. Each row of the first three holds a batch × width matrix, flat."""

    #: What goes into each operation, and last what comes out.
    values: Array
    #: What each operation keeps for the way back.
    kept: Array
    #: Two rows that take turns to hold the loss's slope in an operation's outputs and inputs.
    slopes: Array
    #: For each batch normalisation, one over the batch's standard deviations.
    precisions: Array
    gradient: Array


@fast_kernel
def _column_sums(values: Array, sums: Array) -> None:
    for j in range(values.shape[1]):
        sums[j] = 0
    for row in range(values.shape[0]):
        for j in range(values.shape[1]):
            sums[j] += values[row, j]


@fast_kernel
def _normalise(
    operation: np.void,
    training: bool,
    weights: Array,
    inputs: Array,
    outputs: Array,
    kept: Array,
    precision: Array,
) -> None:
    rows, width = inputs.shape
    gain, running = weights[operation["start"] :], weights[operation["statistics"] :]
    bias, running_variance, keep = gain[width:], running[width:], operation["share"]
    mean, variance = running, running_variance
    if training:
        mean, variance = np.empty(width, float32), np.zeros(width, float32)
        _column_sums(inputs, mean)
        for j in range(width):
            mean[j] /= rows
        for row in range(rows):
            for j in range(width):
                centred = inputs[row, j] - mean[j]
                variance[j] += centred * centred / float32(rows)
        for j in range(width):
            running[j] = keep * running[j] + (1 - keep) * mean[j]
            running_variance[j] = keep * running_variance[j] + (1 - keep) * variance[j] * rows / (rows - 1)
    for j in range(width):
        precision[j] = 1 / np.sqrt(variance[j] + operation["epsilon"])
    for row in range(rows):
        for j in range(width):
            kept[row, j] = (inputs[row, j] - mean[j]) * precision[j]
        for j in range(width):
            outputs[row, j] = kept[row, j] * gain[j] + bias[j]


@fast_kernel
def _normalise_back(gain: Array, gradient: Array, kept: Array, precision: Array, slopes: Array) -> None:
    rows, width = slopes.shape
    of_bias, share = gradient[width:], float32(1 / rows)
    _column_sums(slopes, of_bias)
    for j in range(width):
        gradient[j] = 0
    for row in range(rows):
        for j in range(width):
            gradient[j] += slopes[row, j] * kept[row, j]
    for row in range(rows):
        for j in range(width):
            shared = share * (of_bias[j] + kept[row, j] * gradient[j])
            slopes[row, j] = gain[j] * precision[j] * (slopes[row, j] - shared)


@fast_kernel
def _forward(stack: Array, weights: Array, scratch: Scratch, rows: int, training: bool, keys: Array) -> None:
    for index in range(len(stack)):
        operation = stack[index]
        before, width = operation["inputs"], operation["outputs"]
        inputs, outputs, kept = scratch.values[index], scratch.values[index + 1], scratch.kept[index]
        if operation["kind"] == LINEAR:
            kernel = weights[operation["start"] :]
            bias, product = kernel[before * width :], matrix(outputs, rows, width)
            products.forward(inputs, kernel, outputs, rows, before, width)
            for row in range(rows):
                for j in range(width):
                    product[row, j] += bias[j]
        elif operation["kind"] == ACTIVATE:
            activate(operation["activation"], inputs[: rows * width], outputs, kept)
        elif operation["kind"] == DROP:
            drop(operation["share"] if training else 0.0, keys[index], inputs[: rows * width], outputs, kept)
        else:
            _normalise(
                operation,
                training,
                weights,
                matrix(inputs, rows, width),
                matrix(outputs, rows, width),
                matrix(kept, rows, width),
                scratch.precisions[index],
            )


@fast_kernel
def _backward(stack: Array, weights: Array, scratch: Scratch, rows: int) -> None:
    flat, spare = scratch.slopes[0], scratch.slopes[1]
    for index in range(len(stack) - 1, -1, -1):
        operation = stack[index]
        before, width, kept = operation["inputs"], operation["outputs"], scratch.kept[index]
        own, gradient = weights[operation["start"] :], scratch.gradient[operation["start"] :]
        slopes = matrix(flat, rows, width)
        if operation["kind"] == LINEAR:
            if index > 0:  # First, while the gradient's room is free.
                products.slope_in_values(flat, own, spare, gradient, rows, before, width)
            products.slope_in_kernel(scratch.values[index], flat, gradient, rows, before, width)
            _column_sums(slopes, gradient[before * width :])
            flat, spare = spare, flat
        elif operation["kind"] == NORMALISE:
            _normalise_back(own, gradient, matrix(kept, rows, width), scratch.precisions[index], slopes)
        else:
            for i in range(rows * width):
                flat[i] *= kept[i]


@fast_kernel
def run_epoch(
    stack: Array,
    rule: Rule,
    loss: tuple[int, float],
    rows: tuple[Array, Array, Array],
    order: Array,
    batch_size: int,
    learning_rate: float,
    steps_taken: int,
    keys: Array,
    weights: Array,
    moments: Array,
    scratch: Scratch,
    training: bool,
) -> Array:
    """Each batch's mean loss over the `rows` (inputs, targets, weights), stepping after each if `training`.

    `keys` is batches × operations, and seeds the dropout. A batch costs about 6 · rows · weights operations.
    """
    inputs, targets, row_weights = rows
    losses = np.zeros(len(keys))
    for batch in range(len(keys)):
        picked = order[batch * batch_size : (batch + 1) * batch_size]
        count, width = len(picked), stack[-1]["outputs"]
        gathered = matrix(scratch.values[0], count, inputs.shape[1])
        for row in range(count):
            for j in range(inputs.shape[1]):
                gathered[row, j] = inputs[picked[row], j]
        _forward(stack, weights, scratch, count, training, keys[batch])
        raw, slopes = matrix(scratch.values[-1], count, width), matrix(scratch.slopes[0], count, width)
        for row in range(count):
            share = row_weights[picked[row]] / count
            losses[batch] += score(loss[0], loss[1], raw[row], targets[picked[row]], share, slopes[row])
        if training:
            _backward(stack, weights, scratch, count)
            if min(rule.clip_norm, rule.clip_value) < np.inf:
                clip(rule, scratch.gradient)
            update(
                rule,
                learning_rate,
                steps_taken + batch + 1,
                scratch.gradient,
                weights,
                moments[0],
                moments[1],
            )
    return losses
