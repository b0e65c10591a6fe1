"""The marginal likelihood of a kernel's hyperparameters, with its exact gradient.

With R the correlation matrix plus noise and each output's amplitude at its best value, the loss of m outputs
on n rows is (n/2)·Σ log(yᵀR⁻¹y) + (m/2)·log|R|. One evaluation costs a Cholesky factorisation and an inverse.
"""

import numpy as np
from scipy.linalg import lapack

from glasswork.core.types import Array
from glasswork.gp.kernels import PROFILES, Kernel, column_gaps, is_product, squared_distances

#: Below this relative noise, predictions and integrals cancel catastrophically.
NOISE_FLOOR = 1e-8
_FAILED = 1e12


class Likelihood:
    """A function of the vector (log scales, log-odds of the shares if any, log noise), under weak priors.

    The priors matter only for a handful of rows, where the plain likelihood runs to extremes.
    """

    def __init__(self, name: str, inputs: Array, targets: Array, categorical: Array, noise: float | None):
        self.name, self.inputs, self.targets, self.categorical = name, inputs, targets, categorical
        rows, columns = inputs.shape
        shares = columns if is_product(name) else 0
        counts = [columns, shares, 1]
        typical_scale = 0.5 if shares else 0.5 + np.log(columns) / 2
        least, most = (NOISE_FLOOR, 10.0) if noise is None else (max(noise, NOISE_FLOOR),) * 2
        self.centre = np.repeat([typical_scale, 0.0, -7.0], counts)
        self.spread = np.repeat([1.5 if shares else 2.0, 3.0, 6.0], counts)
        self.low = np.repeat([-3.5, -12.0, np.log(least)], counts)
        self.high = np.repeat([8.0 if shares else 11.0, 7.0, np.log(most)], counts)
        if shares:
            self.pairs = np.tril_indices(rows, -1)
            gaps = [
                column_gaps(values[self.pairs[0]], values[self.pairs[1]], coded)
                for values, coded in zip(inputs.T, categorical, strict=True)
            ]
            self.pair_squares = np.square(gaps)

    def kernel(self, vector: Array) -> Kernel:
        columns = self.inputs.shape[1]
        shares = 1 / (1 + np.exp(-vector[columns:-1]))
        return Kernel(
            self.name, np.exp(vector[:columns]), shares, float(np.exp(vector[-1])), self.categorical
        )

    def vector(self, kernel: Kernel) -> Array:
        odds = kernel.shares / (1 - kernel.shares)
        return np.log(np.concatenate([kernel.scales, odds, [kernel.noise]]))

    def __call__(self, vector: Array) -> tuple[float, Array]:
        kernel = self.kernel(vector)
        try:
            loss, gradient = self._product(kernel) if is_product(self.name) else self._radial(kernel)
        except np.linalg.LinAlgError:
            return _FAILED, np.zeros(len(vector))
        offset = (vector - self.centre) / self.spread
        if is_product(self.name):
            return loss + offset @ offset / 2, gradient + offset / self.spread
        # With no share to switch an idle input off, its scale must be free to grow: hence Cauchy's long tail.
        return loss + np.log1p(offset**2 / 2).sum(), gradient + offset / (1 + offset**2 / 2) / self.spread

    def _solve(self, matrix: Array, noise: float) -> tuple[float, Array, Array, float]:
        """The loss; m·R⁻¹ in a lower triangle; the scaled weights; and the slope in log noise. Reads the lower triangle."""
        rows, outputs = self.targets.shape
        np.fill_diagonal(matrix, 1 + noise)
        factor, status = lapack.dpotrf(matrix.T, lower=False, overwrite_a=True)
        if status:
            raise np.linalg.LinAlgError
        weights = lapack.dpotrs(factor, self.targets)[0]
        amplitudes = np.maximum(np.einsum("ij,ij->j", weights, self.targets) / rows, 1e-100)
        loss = rows / 2 * np.log(amplitudes).sum() + outputs * np.log(factor.diagonal()).sum()
        inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
        if outputs > 1:
            inverse *= outputs
        weights /= np.sqrt(amplitudes)
        return loss, inverse, weights, noise / 2 * (inverse.trace() - (weights**2).sum())

    def _radial(self, kernel: Kernel) -> tuple[float, Array]:
        scaled = self.inputs / kernel.scales
        matrix, decay = PROFILES[self.name](squared_distances(scaled, scaled), True)
        loss, pull, weights, noise_slope = self._solve(
            matrix.copy() if matrix is decay else matrix, kernel.noise
        )
        pull -= np.dot(weights / 2, weights.T)
        pull *= decay
        np.fill_diagonal(pull, 0.0)
        # Σₐᵦ pullₐᵦ·(zₐ − zᵦ)² for every column at once, without forming the differences.
        slopes = (pull.sum(axis=0) + pull.sum(axis=1)) @ scaled**2 - 2 * (scaled * (pull @ scaled)).sum(
            axis=0
        )
        return loss, np.append(slopes, noise_slope)

    def _product(self, kernel: Kernel) -> tuple[float, Array]:
        values, decay = PROFILES[self.name](self.pair_squares * kernel.scales[:, None] ** -2, True)
        shares = kernel.shares
        factors = values * shares[:, None]
        factors += 1 - shares[:, None]
        whole = factors.prod(axis=0)
        matrix = np.zeros((len(self.inputs),) * 2)
        matrix[self.pairs] = whole
        loss, pull, weights, noise_slope = self._solve(matrix, kernel.noise)
        pull -= np.dot(weights, weights.T)
        whole *= pull[self.pairs]
        np.reciprocal(factors, out=factors)
        share_slopes = (1 - shares) * (whole.sum() - factors @ whole)
        factors *= decay
        factors *= self.pair_squares
        scale_slopes = shares / kernel.scales**2 * (factors @ whole)
        return loss, np.concatenate([scale_slopes, share_slopes, [noise_slope]])
