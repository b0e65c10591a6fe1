"""Each input as an emulator sees it: a coordinate, a rule for integrating over it, and orthonormal functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.marginals import Marginal, Observed

MOST_DEGREE = 14
_NODES = 48
_MOST_LEVELS = 200
_SCORES = np.linspace(-6.5, 6.5, 2601)


@dataclass(frozen=True, eq=False)
class Axis:
    """Σ weights·g(nodes) is the mean of g over the input. A skewed input is straightened by the table `warp`."""

    marginal: Marginal
    nodes: Array
    weights: Array
    categorical: bool = False
    warp: tuple[Array, Array] | None = None

    def place(self, values: Array) -> Array:
        return values if self.warp is None else np.interp(values, *self.warp)

    def draw(self, unit: Array) -> Array:
        """Places from uniform numbers."""
        return self.place(self.marginal.quantile(unit))

    @cached_property
    def size(self) -> int:
        """How many functions it has, besides the constant."""
        return len(self.nodes) - 1 if self.categorical else min(len(self.nodes) - 1, MOST_DEGREE)

    def functions(self, places: Array) -> Array:
        """The constant and `size` more, orthonormal under the input's distribution: functions × places."""
        if self.categorical:
            root = np.sqrt(self.weights)
            contrasts = np.linalg.qr(np.column_stack([root, np.eye(len(root))[:, :-1]]))[0] / root[:, None]
            contrasts[:, 0] = 1.0
            return contrasts[np.minimum(np.searchsorted(self.nodes, places), self.size)].T
        # Stieltjes's recurrence, run on the nodes and the places together.
        at, count = np.concatenate([self.nodes, places]) - self.weights @ self.nodes, len(self.nodes)
        table = np.ones((self.size + 1, len(at)))
        for degree in range(1, self.size + 1):
            function, last = at * table[degree - 1], table[max(degree - 2, 0) : degree]
            function -= last[:, :count] @ (self.weights * function[:count]) @ last
            table[degree] = function / np.sqrt(self.weights @ function[:count] ** 2)
        return table[:, count:]


def axes_of(inputs: Inputs) -> tuple[Axis, ...]:
    return tuple(map(_axis, inputs.names, inputs.marginals))


def places_of(axes: Sequence[Axis], values: Array) -> Array:
    return np.array([axis.place(column) for axis, column in zip(axes, values.T, strict=True)]).T


def _axis(name: str, marginal: Marginal) -> Axis:
    if not marginal.continuous:
        values = (
            marginal.values
            if isinstance(marginal, Observed)
            else marginal.quantile((np.arange(20_160) + 0.5) / 20_160)
        )
        values = np.sort(values[np.isfinite(values)])
        nodes, counts = np.unique(values, return_counts=True)
        if marginal.nominal and len(nodes) > _MOST_LEVELS:
            raise GlassworkError(
                f"An emulator takes at most {_MOST_LEVELS} levels, and {name!r} has {len(nodes):,}."
            )
        if len(nodes) > _MOST_LEVELS:
            parts = np.array_split(values, _MOST_LEVELS)
            nodes, where = np.unique([part.mean() for part in parts], return_inverse=True)
            counts = np.bincount(where, [len(part) for part in parts])
        return Axis(marginal, nodes, counts / counts.sum(), marginal.nominal)
    bounded = np.isfinite(marginal.ends).all()
    if bounded:
        unit, weights = np.polynomial.legendre.leggauss(_NODES)
        unit = (unit + 1) / 2
    else:
        scores = np.linspace(-6, 6, _NODES + 13)
        unit, weights = ndtr(scores), np.exp(-(scores**2) / 2)
    low, near_low, middle, near_high, high = marginal.quantile(ndtr(np.array([-4.0, -2.0, 0.0, 2.0, 4.0])))
    lopsided = not 1 / 5 < (near_high - middle) / (middle - near_low) < 5
    if not lopsided and (bounded or high - low < 2.5 * (near_high - near_low)):
        return Axis(marginal, marginal.quantile(unit), weights / weights.sum())
    # Polynomials and stationary kernels do badly on a long tail; in probabilities or normal scores it is gone.
    warp = marginal.quantile(ndtr(_SCORES)), ndtr(_SCORES) if bounded else _SCORES
    return Axis(marginal, unit if bounded else scores, weights / weights.sum(), warp=warp)


class Variances(NamedTuple):
    """Outputs; outputs × factors, twice; and outputs × pairs in the order of `np.triu_indices`."""

    whole: Array
    first: Array
    total: Array
    second: Array


class Surrogate(Protocol):
    """A fitted stand-in for some outputs. It works on places along the axes, and on standardised outputs."""

    @property
    def residuals(self) -> Array:
        """Runs × outputs: each run's error when it is left out. NaN where it was not."""
        ...

    def predict(self, places: Array) -> Array: ...

    def variances(self, members: Array, second_order: bool) -> Variances: ...

    def main_effect(self, column: int, places: Array) -> Array:
        """Places × outputs: the mean over all other inputs."""
        ...
