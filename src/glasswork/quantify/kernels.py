"""The compiled loops. Importing this loads numba, so the cheap two-class routes stay clear of it."""

import numpy as np

from glasswork.core.jit import fast_kernel, inline, kernel
from glasswork.core.types import Array

# A product of this many likelihoods, each at least 1e-30, cannot underflow.
_FACTORS = 8
_TILE = 512


@inline
def _eliminate(system: Array, size: int) -> None:
    """Gauss–Jordan with partial pivoting. The solution replaces the right-hand side, in column `size`."""
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(system[row, column]) > abs(system[pivot, column]):
                pivot = row
        inverse = 1 / system[pivot, column]
        for at in range(column, size + 1):
            value = system[pivot, at] * inverse
            system[pivot, at] = system[column, at]
            system[column, at] = value
        for row in range(size):
            if row != column:
                factor = system[row, column]
                for at in range(column, size + 1):
                    system[row, at] -= factor * system[column, at]


@kernel
def active_set(curvature: Array, pull: Array, point: Array, on_simplex: bool) -> None:
    """Move each feasible row of `point` to the minimum of x'Cx / 2 − pull'x over x ≥ 0, perhaps with sum 1.

    The primal active-set method: solve on the free classes, walk there until a class reaches zero, and free
    a class again if its multiplier is negative. `curvature` holds one matrix, or one a row. O(classes³) a step.
    """
    samples, classes = pull.shape
    system, free = np.empty((classes + 1, classes + 2)), np.empty(classes, np.int64)
    for sample in range(samples):
        matrix, x = curvature[sample % len(curvature)], point[sample]
        count = 0
        for k in range(classes):
            if x[k] > 0:
                free[count] = k
                count += 1
        for _ in range(10 * classes):
            size = count + on_simplex
            for i in range(count):
                for j in range(count):
                    system[i, j] = matrix[free[i], free[j]]
                system[i, count] = system[count, i] = 1.0
                system[i, size] = pull[sample, free[i]]
            system[count, count], system[count, count + 1] = 0.0, 1.0
            _eliminate(system, size)
            length, blocking = 1.0, -1
            for i in range(count):
                if system[i, size] < 0 and x[free[i]] < length * (x[free[i]] - system[i, size]):
                    length, blocking = x[free[i]] / (x[free[i]] - system[i, size]), i
            for i in range(count):
                x[free[i]] = max(x[free[i]] + length * (system[i, size] - x[free[i]]), 0.0)
            if blocking >= 0:
                x[free[blocking]] = 0.0
                count -= 1
                free[blocking] = free[count]
                continue
            steepest, entering = -1e-11, -1
            for k in range(classes):
                if x[k] == 0:
                    slope = (system[count, size] if on_simplex else 0.0) - pull[sample, k]
                    for i in range(count):
                        slope += matrix[k, free[i]] * x[free[i]] if free[i] != k else np.inf
                    if slope < steepest:
                        steepest, entering = slope, k
            if entering < 0:
                break
            free[count] = entering
            count += 1


@kernel
def count_cells(cells: Array, index: Array, counts: Array) -> None:
    """Add to each sample's row of `counts` the cells of all its rows. `cells` is rows × cells a row."""
    for sample in range(len(index)):
        tally = counts[sample]
        for row in index[sample]:
            for at in range(cells.shape[1]):
                tally[cells[row, at]] += 1


@fast_kernel
def mixture_derivatives(
    likelihood: Array, index: Array, shares: Array, loss: Array, gradient: Array, hessian: Array
) -> None:
    """Add each sample's −Σ log(likelihood · shares), its gradient and its Hessian to the last three.

    `likelihood` is rows × copies × classes. A sample's rows are gathered a tile at a time, classes first, so
    that every sum vectorises; one logarithm serves the product of several rows. O(rows × copies × classes²).
    """
    copies, classes = likelihood.shape[1], likelihood.shape[2]
    ratio, mixed = np.empty((classes, _TILE * copies)), np.empty(_TILE * copies + _FACTORS)
    for sample in range(len(index)):
        for start in range(0, index.shape[1], _TILE):
            rows = index[sample, start : start + _TILE]
            size = len(rows) * copies
            for k in range(classes):
                for copy in range(copies):
                    gathered = ratio[k, copy * len(rows) :]
                    for at in range(len(rows)):
                        gathered[at] = likelihood[rows[at], copy, k]
            for at in range(size + _FACTORS):
                mixed[at] = at >= size
            for k in range(classes):
                share, own = shares[sample, k], ratio[k]
                for at in range(size):
                    mixed[at] += share * own[at]
            for group in range((size + _FACTORS - 1) // _FACTORS):
                product = 1.0
                for at in range(_FACTORS):
                    product *= mixed[group * _FACTORS + at]
                loss[sample] -= np.log(product)
            for at in range(size):
                mixed[at] = 1 / mixed[at]
            for k in range(classes):
                own, total = ratio[k], 0.0
                for at in range(size):
                    own[at] *= mixed[at]
                    total += own[at]
                gradient[sample, k] -= total
                for j in range(k + 1):
                    other, total = ratio[j], 0.0
                    for at in range(size):
                        total += own[at] * other[at]
                    hessian[sample, k, j] += total
                    hessian[sample, j, k] = hessian[sample, k, j]
