"""Finding the values of an input at which a response jumps, as simulators do when they switch regime."""

import numpy as np
from scipy.linalg import lapack

from glasswork import gp
from glasswork.core.types import Array

_MOST_JUMPS = 6
# A chi-squared statistic for each output; by chance the largest of some thousands is near 15.
_LEAST_GAIN = 30.0
_FEWEST_ROWS_A_SIDE = 5


def find_jumps(cells: Array, truth: Array, seed: int) -> list[tuple[int, float]]:
    """Pairs of a column and a cut in it, the clearest first.

    With P the inverse covariance of a Gaussian process, adding a step f to its mean explains (fᵀPy)² / fᵀPf of
    yᵀPy. Running sums along each sorted column give that for every cut at once, in rows² × columns steps. Each
    chosen step is projected out before the next is sought.
    """
    rows, residuals = len(cells), truth[:, np.ptp(truth, axis=0) > 0]
    if not residuals.size:
        return []
    residuals = residuals - residuals.mean(axis=0)
    precision = _precision(cells, residuals, seed)
    orders = np.argsort(cells, axis=0, kind="stable").T
    ordered = np.sort(cells, axis=0).T
    # Position i of a column stands for the cut after its i-th smallest value.
    usable = np.diff(ordered, axis=1, append=ordered[:, -1:]) > 0
    usable[usable.sum(axis=1) < 2] = False  # A column of two values is a step already.
    usable[:, : _FEWEST_ROWS_A_SIDE - 1] = usable[:, -_FEWEST_ROWS_A_SIDE:] = False
    costs = np.array([_step_costs(precision, order) for order in orders])
    pulls = precision @ residuals
    unexplained = (pulls * residuals).sum(axis=0)
    jumps: list[tuple[int, float]] = []
    taken = np.empty((0, rows))
    while len(jumps) < _MOST_JUMPS:
        explained = (pulls[orders].cumsum(axis=1) ** 2 / np.maximum(unexplained, 1e-300)).sum(axis=2)
        gains = np.where(usable & (costs > 1e-9), rows * explained / np.maximum(costs, 1e-9), 0)
        column, position = np.unravel_index(gains.argmax(), gains.shape)
        if gains[column, position] < _LEAST_GAIN + 2 * (len(unexplained) - 1):
            break
        jumps.append((int(column), float(ordered[column, position : position + 2].mean())))
        step = cells[:, column] <= ordered[column, position]
        # Cuts that part nearly the same rows, in this column or another, would only trace the same jump.
        disagreeing = step.sum() + np.arange(1, rows + 1) - 2 * step[orders].cumsum(axis=1)
        usable &= np.minimum(disagreeing, rows - disagreeing) > rows / 100
        direction = (precision @ step - taken.T @ (taken @ step)) / np.sqrt(costs[column, position])
        heights, taken = direction @ residuals, np.vstack([taken, direction])
        pulls -= np.outer(direction, heights)
        unexplained -= heights**2
        costs -= direction[orders].cumsum(axis=1) ** 2
    return jumps


def _precision(cells: Array, residuals: Array, seed: int) -> Array:
    process = gp.fit(cells, residuals, shared=True, subsample=200, seed=seed)
    covariance = process.kernels[0](process.inputs, process.inputs)
    np.fill_diagonal(covariance, 1 + 2 * process.kernels[0].noise)  # Twice, as a margin for rounding.
    upper = lapack.dpotri(lapack.dpotrf(covariance, overwrite_a=True)[0], overwrite_c=True)[0]
    return np.asarray(upper + np.triu(upper, 1).T)


def _step_costs(precision: Array, order: Array) -> Array:
    """fᵀPf for the step after each position of `order`."""
    ranks = np.argsort(order)
    with_earlier = np.einsum("ij,ij->i", precision, ranks[:, None] > ranks)
    return (2 * with_earlier + precision.diagonal())[order].cumsum()
