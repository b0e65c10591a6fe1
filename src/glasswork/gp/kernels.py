"""Correlation between rows: a function of their distance, or a product of one such function a column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glasswork.core.types import Array

#: From squared scaled distances s, which it overwrites, to the correlation k and, if asked, its decay −2·dk/ds.
Profile = Callable[[Array, bool], tuple[Array, Array]]


def _matern52(squares: Array, with_decay: bool) -> tuple[Array, Array]:
    squares *= 5.0
    reach = np.sqrt(squares)
    fall = np.negative(reach)
    np.exp(fall, out=fall)
    reach += 1.0
    squares *= 1 / 3
    squares += reach
    squares *= fall
    if with_decay:
        fall *= reach
        fall *= 5 / 3
    return squares, fall


def _gaussian(squares: Array, with_decay: bool) -> tuple[Array, Array]:
    # The cap keeps denormal numbers, which are a hundred times slower, out of the products that follow.
    np.minimum(squares, 150.0, out=squares)
    squares *= -0.5
    np.exp(squares, out=squares)
    return squares, squares


PROFILES: dict[str, Profile] = {
    "matern52": _matern52,
    "rbf": _gaussian,
    "product_matern52": _matern52,
    "product_rbf": _gaussian,
}
KERNELS = tuple(PROFILES)


def is_product(name: str) -> bool:
    return name.startswith("product_")


def squared_distances(first: Array, second: Array) -> Array:
    """Between every row of `first` and every row of `second`, by one matrix product."""
    left = np.column_stack([-2.0 * first, np.einsum("ij,ij->i", first, first), np.ones_like(first[:, 0])])
    right = np.column_stack([second, np.ones_like(second[:, 0]), np.einsum("ij,ij->i", second, second)])
    squares = left @ right.T
    return np.abs(squares, out=squares)


def column_gaps(first: Array, second: Array, categorical: bool) -> Array:
    """Differences within one column. Any two distinct levels are two apart, as far as numbers typically are."""
    return 2.0 * (first != second) if categorical else first - second


@dataclass(frozen=True, eq=False)
class Kernel:
    """The hyperparameters of one or more outputs.

    Attributes:
        name: One of `KERNELS`. The product kernels are ∏ⱼ (1 − wⱼ + wⱼ·k(xⱼ, x′ⱼ)): they learn how much each
            column interacts, and their integrals factor by column.
        scales: Each column's length scale, in its standard deviations.
        shares: Each column's w; product kernels only.
        noise: The noise's variance, relative to the signal's.
        categorical: Which columns hold codes of levels; product kernels only.
    """

    name: str
    scales: Array
    shares: Array
    noise: float
    categorical: Array

    def __call__(self, first: Array, second: Array) -> Array:
        """Correlations between the rows of two standardised matrices, without noise."""
        if not is_product(self.name):
            squares = squared_distances(first / self.scales, second / self.scales)
            return PROFILES[self.name](squares, False)[0]
        product = self.factor(0, first[:, 0], second[:, 0])
        for column in range(1, first.shape[1]):
            product *= self.factor(column, first[:, column], second[:, column])
        return product

    def factor(self, column: int, first: Array, second: Array) -> Array:
        """One column's factor of a product kernel, between two vectors of standardised values."""
        gaps = column_gaps(first[:, None], second, self.categorical[column])
        gaps *= 1 / self.scales[column]
        factor = PROFILES[self.name](np.square(gaps, out=gaps), False)[0]
        factor *= self.shares[column]
        factor += 1 - self.shares[column]
        return factor

    def slopes(self, first: Array, second: Array, weights: Array) -> Array:
        """The gradient of `self(first, second) @ weights` at each row of `first`."""
        profile = PROFILES[self.name]
        if not is_product(self.name):
            pull = profile(squared_distances(first / self.scales, second / self.scales), True)[1] * weights
            return (pull @ second - pull.sum(axis=1)[:, None] * first) / self.scales**2
        whole, slopes = self(first, second), np.zeros(first.shape)
        for column in np.flatnonzero(~self.categorical):
            scale, share = self.scales[column], self.shares[column]
            gaps = (first[:, column, None] - second[:, column]) / scale
            value, decay = profile(gaps**2, True)
            slopes[:, column] = (
                -share / scale * (whole * decay * gaps / (1 - share + share * value)) @ weights
            )
        return slopes
