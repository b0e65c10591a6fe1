"""The Gaussian process as an emulator.

With a product kernel its mean is Σₐ αₐ ∏ⱼ kⱼ(xⱼ, aⱼ). Let mⱼ hold each run's mean of kⱼ over input j, and Cⱼ the
covariances between runs. Then each variance is a quadratic form in α of elementwise products of Cⱼ and mⱼmⱼᵀ.
Every product holds at least one Cⱼ, so the large constant part never has to cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from glasswork import gp
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.sensitivity.emulators.axes import Axis, Variances
from glasswork.sensitivity.emulators.selection import MOST_STUDIED, choose_and_judge, leading

#: The most runs that it is conditioned on: its indices take runs² × inputs.
_MOST_RUNS = 1500


@dataclass(frozen=True, eq=False)
class ProcessSurrogate:
    process: gp.GaussianProcess
    axes: Sequence[Axis]
    residuals: Array

    def predict(self, places: Array) -> Array:
        return self.process.raw(places)

    def _factor(self, column: int, places: Array) -> Array:
        """Runs × places."""
        process = self.process
        standard = (places - process.centre[column]) / process.spread[column]
        return process.kernels[0].factor(column, process.inputs[:, column], standard)

    def _moments(self) -> tuple[Array, list[Array]]:
        """Each input's m, and a matrix R with C = RRᵀ."""
        means, roots = [], []
        for column, axis in enumerate(self.axes):
            factor = self._factor(column, axis.nodes)
            means.append(factor @ axis.weights)
            factor -= means[-1][:, None]
            roots.append(factor * np.sqrt(axis.weights))
        return np.array(means), roots

    def main_effect(self, column: int, places: Array) -> Array:
        others = np.delete(self._moments()[0], column, axis=0).prod(axis=0)
        return self.process.mean + self._factor(column, places).T @ (self.process.weights * others[:, None])

    def variances(self, members: Array, second_order: bool) -> Variances:
        means, roots = self._moments()
        # Dividing each factor by its mean turns mmᵀ into ones.
        weights = self.process.weights * means.prod(axis=0)[:, None]
        roots = [root / mean[:, None] for root, mean in zip(roots, means, strict=True)]
        count, pairs = len(members), list(combinations(range(len(members)), 2)) * second_order
        forms = np.zeros((1 + 2 * count + len(pairs), weights.shape[1]))
        for rows in blocks(len(weights), max(8, (1 << 17) // (count * len(weights)))):
            own = [
                _joined([roots[column][rows] @ roots[column].T for column in np.flatnonzero(held)])
                for held in members
            ]
            whole = _joined(own)

            def form(matrix: Array, rows: slice = rows) -> Array:
                return np.vecdot(weights[rows].T, (matrix @ weights).T)

            forms += [
                form(whole),
                *map(form, own),
                *map(form, _with_the_rest(own)),
                *(form(own[one] * own[other]) for one, other in pairs),
            ]
        whole, first, total, second = np.split(np.maximum(forms, 0).T, [1, 1 + count, 1 + 2 * count], axis=1)
        return Variances(whole[:, 0], first, total, second)


def _joined(covariances: list[Array]) -> Array:
    """∏(1 + C) − 1, without forming the ones."""
    joined = covariances[0]
    for covariance in covariances[1:]:
        joined = joined + covariance * (1 + joined)
    return joined


def _with_the_rest(covariances: list[Array]) -> list[Array]:
    """Each C times the product of 1 + C over all the others."""
    products, running = [], np.ones(covariances[0].shape)
    for covariance in covariances:
        products.append(covariance * running)
        running *= 1 + covariance
    running[:] = 1.0
    for product, covariance in zip(products[::-1], covariances[::-1], strict=True):
        product *= running
        running *= 1 + covariance
    return products


def tune_process(
    places: Array, targets: Array, axes: Sequence[Axis], kernel: str, seed: int, **options: Any
) -> gp.GaussianProcess:
    categorical = [column for column, axis in enumerate(axes) if axis.categorical]
    return gp.fit(
        places,
        targets,
        kernel=kernel,
        shared=True,
        categorical=categorical,
        subsample=MOST_STUDIED,
        seed=seed,
        **options,
    )


def fit_process(places: Array, targets: Array, axes: Sequence[Axis], seed: int) -> ProcessSurrogate:
    """The better of a smooth and a rougher product kernel."""
    used = np.sort(generator(seed, "process runs").permutation(len(places))[:_MOST_RUNS])
    residuals = np.full(targets.shape, np.nan)
    places, targets = places[used], targets[used]
    main = leading(targets, 0.99)

    def choose(rows: Array, earlier: gp.GaussianProcess | None) -> gp.GaussianProcess:
        if earlier is not None:
            return tune_process(
                places[rows], main[rows], axes, earlier.kernels[0].name, seed, start=earlier, steps=25
            )
        restarts = 4 if len(rows) <= 100 else int(len(rows) <= 200)
        fits = [
            tune_process(places[rows], main[rows], axes, kernel, seed, restarts=restarts, steps=100)
            for kernel in ("product_rbf", "product_matern52")
        ]
        return min(fits, key=lambda fit: ((fit.leave_one_out()[0] - main[rows]) ** 2).sum())

    def leave_out(tuned: gp.GaussianProcess) -> Array:
        return targets - tuned.condition(places, targets).leave_one_out()[0]

    tuned, residuals[used] = choose_and_judge(len(places), choose, leave_out, seed)
    return ProcessSurrogate(tuned.condition(places, targets), axes, residuals)
