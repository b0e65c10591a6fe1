"""A fitted Gaussian process as plain arrays. Its mean needs NumPy alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.parallel import blocks, map_blocks
from glasswork.core.types import Array
from glasswork.gp.kernels import KERNELS, Kernel, is_product

#: Conditioning takes rows² × 8 bytes, a few times over.
MAX_ROWS = 10_000
# Cells of a kernel matrix that are worked on at once: few enough to stay in the cache.
_BLOCK_CELLS = 1 << 16
# Standard deviations beyond which a value is as far away as can matter; this keeps squares finite.
_FAR = 1e6


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """Outputs as `mean + kernel(standardise(X), inputs) @ weights`. `gp.fit` makes one.

    A gap in an input stands for that column's training mean.

    Attributes:
        kernels: The sets of hyperparameters.
        kernel_of: For each output, which of them it uses.
        centre: Each input's training mean.
        spread: Each input's training standard deviation.
        inputs: The standardised rows that it is conditioned on.
        mean: Each output's value far from any row.
        weights: Rows × outputs.
        amplitude: Each output's signal variance, in its own units squared.
        flat: Whether `y` was a vector, so that predictions are vectors too.
    """

    kernels: tuple[Kernel, ...]
    kernel_of: Array
    centre: Array
    spread: Array
    inputs: Array
    mean: Array
    weights: Array
    amplitude: Array
    flat: bool
    _whiteners: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    def standardise(self, X: Any) -> Array:
        """Rows in the units that the kernels take."""
        return standardise(as_inputs(X, len(self.centre)), self.centre, self.spread)

    def raw(self, matrix: Array, *, n_jobs: int | None = 1) -> Array:
        """The posterior mean, rows × outputs, in memory that does not grow with rows × training rows."""
        matrix = as_inputs(matrix, len(self.centre))
        values = np.empty((len(matrix), len(self.mean)))
        groups = [(kernel, outputs, self.weights[:, outputs]) for _, kernel, outputs in self._groups()]

        def fill(block: slice) -> None:
            rows = standardise(matrix[block], self.centre, self.spread)
            for kernel, outputs, weights in groups:
                values[block, outputs] = kernel(rows, self.inputs) @ weights

        map_blocks(fill, len(matrix), n_jobs, self._block_rows)
        return values + self.mean

    def predict(self, X: Any, *, noise: bool = False) -> tuple[Array, Array]:
        """The posterior mean and standard deviation; with `noise`, that of a new observation."""
        rows = self.standardise(X)
        mean, unexplained = np.empty((2, len(rows), len(self.mean)))
        for group, kernel, outputs in self._groups():
            for block in blocks(len(rows), max(256, self._block_rows)):
                cross = kernel(rows[block], self.inputs)
                mean[block, outputs] = cross @ self.weights[:, outputs]
                white = cross @ self._whitener(group)
                left = np.maximum(1 - np.einsum("ij,ij->i", white, white), 0) + noise * kernel.noise
                unexplained[block, outputs] = left[:, None]
        return self._shaped(mean + self.mean), self._shaped(np.sqrt(unexplained * self.amplitude))

    def covariance(self, X: Any, output: int = 0) -> Array:
        """The posterior covariance of one output between the rows of `X`."""
        rows, group = self.standardise(X), int(self.kernel_of[output])
        white = self.kernels[group](rows, self.inputs) @ self._whitener(group)
        return self.amplitude[output] * (self.kernels[group](rows, rows) - white @ white.T)

    def gradient(self, matrix: Array, output: int = 0) -> Array:
        """The slope of one output's mean in each input, rows × columns."""
        rows, kernel = self.standardise(matrix), self.kernels[self.kernel_of[output]]
        for block in blocks(len(rows), self._block_rows):
            rows[block] = kernel.slopes(rows[block], self.inputs, self.weights[:, output])
        return rows / self.spread

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each training row's mean and standard deviation (with noise), as predicted from the other rows.

        The hyperparameters and the prior mean stay as they were fitted on all of them.
        """
        mean, variance = np.empty((2, *self.weights.shape))
        for group, kernel, outputs in self._groups():
            weights, left = self.weights[:, outputs], 1 / (self._whitener(group) ** 2).sum(axis=1)[:, None]
            observed = kernel(self.inputs, self.inputs) @ weights + kernel.noise * weights
            mean[:, outputs], variance[:, outputs] = observed - weights * left, left
        return self._shaped(mean + self.mean), self._shaped(np.sqrt(variance * self.amplitude))

    def condition(self, X: Any, y: Any) -> "GaussianProcess":
        """A process with the same hyperparameters, conditioned on these rows in place of its own.

        With one set of hyperparameters, `y` may have any number of outputs.
        """
        rows = self.standardise(X)
        targets = as_targets(y, len(rows))
        if targets.shape[1] != len(self.mean) and len(self.kernels) > 1:
            raise GlassworkError(f"This process has {len(self.mean)} outputs; y has {targets.shape[1]}.")
        mean = targets.mean(axis=0)
        targets = targets - mean
        from scipy.linalg import lapack

        weights, kernels = np.empty(targets.shape), list(self.kernels)
        kernel_of = self.kernel_of if len(kernels) > 1 else np.zeros(len(mean), dtype=np.intp)
        for group, kernel in enumerate(self.kernels):
            outputs = kernel_of == group
            factor, kernels[group] = _factorise(kernel, rows)
            weights[:, outputs] = lapack.dpotrs(factor, targets[:, outputs])[0]
        amplitude = np.maximum((weights * targets).mean(axis=0), 0.0)
        return replace(
            self,
            kernels=tuple(kernels),
            kernel_of=kernel_of,
            flat=np.ndim(y) == 1,
            inputs=rows,
            mean=mean,
            weights=weights,
            amplitude=amplitude,
        )

    def to_arrays(self) -> dict[str, Array]:
        """Its whole state. That includes the training rows."""
        return {
            "kernel": np.array(KERNELS.index(self.kernels[0].name)),
            "scales": np.array([kernel.scales for kernel in self.kernels]),
            "shares": np.array([kernel.shares for kernel in self.kernels]),
            "noise": np.array([kernel.noise for kernel in self.kernels]),
            "categorical": self.kernels[0].categorical,
            "flat": np.array(self.flat),
            **{name: getattr(self, name) for name in _PLAIN},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`. Arrays that do not fit together are refused."""
        try:
            name = dict(enumerate(KERNELS))[int(arrays["kernel"])]
            (rows, columns), (outputs,), (groups,) = (
                arrays[key].shape for key in ("inputs", "mean", "noise")
            )
            shapes = {
                **dict.fromkeys(("centre", "spread", "categorical"), (columns,)),
                **dict.fromkeys(("kernel_of", "amplitude", "mean"), (outputs,)),
                "inputs": (rows, columns),
                "weights": (rows, outputs),
                "scales": (groups, columns),
                "shares": (groups, columns * is_product(name)),
                "noise": (groups,),
                "flat": (),
            }
            sound = (
                all(
                    arrays[key].shape == shape and np.isfinite(arrays[key]).all()
                    for key, shape in shapes.items()
                )
                and all((arrays[key] > 0).all() for key in ("scales", "spread", "noise"))
                and arrays["kernel_of"].dtype.kind in "iu"
                and set(arrays["kernel_of"].tolist()) == set(range(groups))
                and 0 < rows <= MAX_ROWS
                and columns > 0
            )
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise GlassworkError(
                "These arrays are not a Gaussian process: the file is damaged or was altered."
            )
        kernels = tuple(
            Kernel(name, scales, shares, float(noise), arrays["categorical"].astype(bool))
            for scales, shares, noise in zip(arrays["scales"], arrays["shares"], arrays["noise"], strict=True)
        )
        return cls(kernels=kernels, flat=bool(arrays["flat"]), **{key: arrays[key] for key in _PLAIN})

    @property
    def _block_rows(self) -> int:
        return max(64, _BLOCK_CELLS // len(self.inputs))

    def _groups(self) -> Iterator[tuple[int, Kernel, Array]]:
        for group, kernel in enumerate(self.kernels):
            yield group, kernel, np.flatnonzero(self.kernel_of == group)

    def _whitener(self, group: int) -> Array:
        """U⁻¹, where UᵀU is the training rows' correlation with noise. Only the last one used is kept."""
        whitener = self._whiteners.get(group)
        if whitener is None:
            from scipy.linalg import lapack

            whitener = lapack.dtrtri(_factorise(self.kernels[group], self.inputs)[0], overwrite_c=True)[0]
            self._whiteners.clear()
            self._whiteners[group] = whitener
        return whitener

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.flat else values


_PLAIN = ("kernel_of", "centre", "spread", "inputs", "mean", "weights", "amplitude")


def _factorise(kernel: Kernel, rows: Array) -> tuple[Array, Kernel]:
    """The upper Cholesky factor, and the kernel with the noise that rounding made it need."""
    from scipy.linalg import lapack

    while True:
        matrix = np.zeros((len(rows), len(rows)))
        for block in blocks(len(rows), max(64, _BLOCK_CELLS // len(rows))):
            matrix[block, : block.stop] = kernel(rows[block], rows[: block.stop])
        np.fill_diagonal(matrix, 1 + kernel.noise)
        factor, status = lapack.dpotrf(matrix.T, lower=False, overwrite_a=True)
        if not status:
            return factor, kernel
        kernel = replace(kernel, noise=kernel.noise * 10)


def standardise(matrix: Array, centre: Array, spread: Array) -> Array:
    rows = np.clip((matrix - centre) / spread, -_FAR, _FAR)
    rows[np.isnan(rows)] = 0.0
    return rows


def as_inputs(X: Any, columns: int | None = None) -> Array:
    try:
        matrix = np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise GlassworkError(
            f"A Gaussian process takes numbers only ({error}). Encode the table first."
        ) from error
    if matrix.ndim != 2 or matrix.shape[1] == 0 or columns not in (None, matrix.shape[1]):
        raise GlassworkError(f"X must be rows × {columns or 'some'} columns; got shape {matrix.shape}.")
    return matrix


def as_targets(y: Any, rows: int) -> Array:
    targets = np.asarray(y, dtype=float)
    if targets.ndim not in (1, 2) or len(targets) != rows or not targets.size:
        raise GlassworkError(
            f"X has {rows:,} rows, and y has shape {targets.shape}. Give a value for each row."
        )
    if rows > MAX_ROWS:
        raise GlassworkError(
            f"A Gaussian process takes at most {MAX_ROWS:,} rows; got {rows:,}. Give it a sample."
        )
    targets = targets.reshape(rows, -1)
    if not np.isfinite(targets).all():
        row = int(np.argmin(np.isfinite(targets).all(axis=1)))
        raise GlassworkError(f"y is missing or infinite in row {row}. Leave such rows out.")
    return targets
