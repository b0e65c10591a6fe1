"""Choosing hyperparameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.parallel import map_threads
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.gp.kernels import KERNELS, Kernel, is_product
from glasswork.gp.process import GaussianProcess, as_inputs, as_targets, standardise

# The search ends when a step gains less log likelihood than this, for each output.
_SETTLED = 0.01


def fit(
    X: Any,
    y: Any,
    *,
    kernel: str = "matern52",
    shared: bool = False,
    noise: float | None = None,
    categorical: Sequence[int] = (),
    subsample: int = 350,
    steps: int = 60,
    restarts: int = 0,
    start: GaussianProcess | None = None,
    seed: int | None = 0,
    n_jobs: int | None = 1,
) -> GaussianProcess:
    """Fit a length scale for each input and the noise, by marginal likelihood, then condition on all rows.

    Inputs and outputs need no scaling.

    Args:
        X: Rows × columns of numbers; NaN is a gap.
        y: A value for each row, or rows × outputs.
        kernel: "matern52", "rbf", "product_matern52" or "product_rbf".
        shared: One set of hyperparameters for all outputs, at about the cost of one output.
        noise: The noise's variance relative to the signal's, if it is known. It is at least 1e-8.
        categorical: Positions of the columns that hold codes of levels. Product kernels only.
        subsample: The most rows that the hyperparameters are fitted on.
        steps: The most L-BFGS steps from each start. With 0, `start`'s hyperparameters are kept.
        restarts: Further, random starts. They help with few rows and a response that oscillates.
        start: An earlier fit with the same kernel, columns and outputs, to begin from.
        seed: Picks the subsample and the random starts.
        n_jobs: Threads across outputs.
    """
    check_choice("kernel", kernel, KERNELS)
    check_count("subsample", subsample, 2)
    check_count("steps", steps, 0)
    check_count("restarts", restarts, 0)
    if noise is not None and not 0 <= noise < np.inf:
        raise GlassworkError(
            f"noise must be a variance relative to the signal's, such as 1e-6; got {noise!r}."
        )
    matrix = as_inputs(X)
    targets = as_targets(y, len(matrix))
    coded = np.zeros(matrix.shape[1], dtype=bool)
    coded[list(categorical)] = True
    if coded.any() and not is_product(kernel):
        raise GlassworkError(
            f'The kernel {kernel!r} takes no categories. One-hot them, or use "product_{kernel}".'
        )
    centre, spread = _moments(matrix)
    kernel_of = np.zeros(targets.shape[1], dtype=np.intp) if shared else np.arange(targets.shape[1])
    if start is not None and not (
        start.kernels[0].name == kernel
        and len(start.centre) == len(centre)
        and len(start.mean) == len(kernel_of)
    ):
        raise GlassworkError("start must be a process with the same kernel, columns and outputs.")

    rows: Any = slice(None)
    if len(matrix) > subsample:
        rows = generator(seed, "gp rows").choice(len(matrix), subsample, replace=False)
    inputs = standardise(matrix[rows], centre, spread)
    scaled = standardise(targets[rows], *_moments(targets))

    def tune(group: int) -> Kernel:
        first = None
        if start is not None:
            first = start.kernels[start.kernel_of[group]]
            first = replace(first, scales=first.scales * start.spread / spread)
        own = scaled[:, (kernel_of == group) & scaled.any(axis=0)]
        return _maximise(kernel, inputs, own, coded, noise, first, steps, restarts, seed)

    kernels = tuple(map_threads(tune, range(kernel_of[-1] + 1), n_jobs))
    blank = np.zeros(targets.shape[1])
    prior = GaussianProcess(kernels, kernel_of, centre, spread, inputs, blank, scaled, blank, np.ndim(y) == 1)
    return prior.condition(matrix, targets[:, 0] if prior.flat else targets)


def _moments(matrix: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, without its gaps. A constant column gets a spread of 1."""
    seen = np.isfinite(matrix)
    count = np.maximum(seen.sum(axis=0), 1)
    centre = np.where(seen, matrix, 0.0).sum(axis=0) / count
    spread = np.sqrt((np.where(seen, matrix - centre, 0.0) ** 2).sum(axis=0) / count)
    return centre, np.where(spread > 1e-13 * np.abs(centre), spread, 1.0)


def _maximise(
    name: str,
    inputs: Array,
    targets: Array,
    categorical: Array,
    noise: float | None,
    first: Kernel | None,
    steps: int,
    restarts: int,
    seed: int | None,
) -> Kernel:
    from scipy.optimize import Bounds, minimize

    from glasswork.gp.likelihood import Likelihood

    likelihood = Likelihood(name, inputs, targets, categorical, noise)
    # A cold start has much noise: from there the likelihood is smooth and leads downhill.
    starts = [np.append(likelihood.centre[:-1], -4.0) if first is None else likelihood.vector(first)]
    for index in range(restarts):
        shift = generator(seed, "gp start", index).normal(-0.3, 0.5, len(starts[0]))
        starts.append(likelihood.centre + likelihood.spread * shift)
    starts = [np.clip(vector, likelihood.low, likelihood.high) for vector in starts]
    if not steps or not targets.size:
        return likelihood.kernel(starts[0])

    def per_cell(vector: Array) -> tuple[float, Array]:
        # With bounds, the first step is as long as the gradient: this keeps it near 1.
        loss, gradient = likelihood(vector)
        return loss / targets.size, gradient / targets.size

    options = {"maxiter": steps, "maxfun": 2 * steps + 5, "maxcor": 20, "ftol": _SETTLED / len(inputs) / 3}
    bounds = Bounds(likelihood.low, likelihood.high)
    found = [
        minimize(per_cell, vector, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for vector in starts
    ]
    return likelihood.kernel(min(found, key=lambda outcome: outcome.fun).x)
