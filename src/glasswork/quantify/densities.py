"""The KDEy family: each class's scores as a Gaussian kernel density on the simplex."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.quantify.base import Readings, ScoreQuantifier
from glasswork.quantify.batches import Stream
from glasswork.quantify.divergences import match
from glasswork.quantify.intervals import sum_zero_basis
from glasswork.quantify.likelihood import MaximumLikelihood
from glasswork.quantify.scorer import Scorer
from glasswork.quantify.solvers import minimise_quadratic

# With two classes, densities are tabulated at this many points a bandwidth, out to this many bandwidths.
_STEPS, _REACH = 100, 12
_PAIRS_AT_ONCE = 1 << 17


class _Kernel:
    """exp(−distance² / 2 bandwidth²) from scores to fixed centres, as one matrix product and one exponential."""

    def __init__(self, centres: Array, bandwidth: float) -> None:
        self._scale = 1 / bandwidth
        # Single precision is twice as fast, and enough while the exponent's terms stay below about 1,000.
        self._type: Any = np.float32 if bandwidth >= 0.03 else np.float64
        # Numbers near underflow are very slow to compute with. Within the simplex, only narrow kernels give them.
        self._underflows = bandwidth < 0.12 or centres.min() < 0
        scaled = centres * self._scale
        terms = [scaled.T, -(scaled**2).sum(axis=1) / 2, np.ones(len(scaled))]
        self._centres = np.vstack(terms).astype(self._type)

    def __call__(self, scores: Array) -> Array:
        scaled = scores * self._scale
        terms = np.column_stack([scaled, np.ones(len(scaled)), -(scaled**2).sum(axis=1) / 2])
        exponent = terms.astype(self._type) @ self._centres
        return np.exp(np.maximum(exponent, -60, out=exponent) if self._underflows else exponent, out=exponent)


class ClassDensities:
    """Rows × classes: each row's mean kernel to the held-out scores of each class.

    With two classes it is read from a fine table. With more it costs rows × held-out rows.
    """

    def __init__(self, scorer: Scorer, bandwidth: float, widen: float = 1.0) -> None:
        if not isinstance(bandwidth, Real) or not 0.001 <= float(bandwidth) <= 10:
            raise GlassworkError(f"bandwidth must be a number from 0.001 to 10; got {bandwidth!r}.")
        bandwidth = bandwidth * widen
        members = [scorer.held_out[scorer.codes == code] for code in range(len(scorer.classes))]
        self._sizes: list[int] = [len(rows) for rows in members]
        self._kernels: list[_Kernel] = (
            [_Kernel(rows, bandwidth) for rows in members] if len(members) > 2 else []
        )
        if not self._kernels:
            self._resolution: float = _STEPS * np.sqrt(2) / bandwidth
            self._table: Array = np.column_stack([self._tabulate(rows) for rows in members])

    def _locate(self, scores: Array) -> tuple[Array, Array]:
        position = scores[:, 1].clip(0, 1) * self._resolution
        below = position.astype(np.intp)
        return below, position - below

    def _tabulate(self, scores: Array) -> Array:
        size, reach = int(self._resolution) + 2, _STEPS * _REACH
        below, beyond = self._locate(scores)
        mass = np.bincount(below, 1 - beyond, size) + np.bincount(below + 1, beyond, size)
        bell = np.exp(-((np.arange(-reach, reach + 1) / _STEPS) ** 2) / 2)
        return np.convolve(mass, bell)[reach:-reach] / len(scores)

    def __call__(self, scores: Array) -> Array:
        if not self._kernels:
            below, beyond = self._locate(scores)
            lower = self._table.take(below, axis=0)
            return lower + (self._table.take(below + 1, axis=0) - lower) * beyond[:, None]
        densities = np.empty((len(scores), len(self._kernels)))
        for code, (kernel, size) in enumerate(zip(self._kernels, self._sizes, strict=True)):
            for rows in blocks(len(scores), max(16, _PAIRS_AT_ONCE // size)):
                values = kernel(scores[rows])
                densities[rows, code] = values @ np.ones(size, values.dtype) / size
        return densities


@dataclass(eq=False, repr=False)
class KDEyML(MaximumLikelihood):
    """The mixture of the classes' kernel densities under which the batch is most likely.

    A kernel that is wide beside the scores' own spread pushes estimates towards 0 and 1. So by default
    `bandwidth_` is 0.1, or 0.3 of the scores' spread if that is less.
    """

    _: KW_ONLY
    bandwidth: float | None = None

    def _learn(self, scorer: Scorer) -> None:
        spread = float(np.sqrt(scorer.held_out.var(axis=0).sum()))
        self.bandwidth_ = min(0.1, max(0.3 * spread, 0.001)) if self.bandwidth is None else self.bandwidth
        self.densities_ = ClassDensities(scorer, self.bandwidth_)

    def _likelihood(self, scores: Array) -> Array:
        # A density of 1e-12 is added to each class, so that a row far from them all says nothing.
        peak = (2 * np.pi * self.bandwidth_**2) ** (-len(self.classes_) / 2)
        return self.densities_(scores) + 1e-12 / peak


@dataclass(eq=False, repr=False)
class KDEyCS(ScoreQuantifier):
    """The mixture of kernel densities nearest the batch's own, in Cauchy–Schwarz divergence."""

    _: KW_ONLY
    bandwidth: float = 0.1

    def _learn(self, scorer: Scorer) -> None:
        # The product of two kernels integrates to one that is √2 times as wide.
        self.overlaps_ = ClassDensities(scorer, self.bandwidth, widen=np.sqrt(2))
        gram = scorer.class_means(self.overlaps_(scorer.held_out))
        self.gram_ = (gram + gram.T) / 2

    def solve(self, readings: Readings) -> Array:
        # The divergence is an angle, and the smallest angle to a cone is that to the projection on it.
        seen = readings[self.scorer_].mean(self.overlaps_)
        return minimise_quadratic(self.gram_, seen, self.scorer_.prior, on_simplex=False)


@dataclass(eq=False, repr=False)
class KDEyHD(ScoreQuantifier):
    """The mixture of kernel densities nearest the batch's own, in Hellinger distance.

    The integral is taken on a lattice or, where many classes would make that larger than `points`, on that
    many random points.
    """

    _: KW_ONLY
    bandwidth: float = 0.1
    points: int = 4000

    def _learn(self, scorer: Scorer) -> None:
        check_count("points", self.points, least=len(scorer.classes))
        densities = ClassDensities(scorer, self.bandwidth)
        lattice = self._lattice(len(scorer.classes))
        places = self._draw(scorer) if lattice is None else lattice
        self.kernel_ = _Kernel(places, self.bandwidth)
        if lattice is None:
            components = densities(places).T
            self.weights_ = 1 / components.mean(axis=0)
        else:
            members = (scorer.held_out[scorer.codes == code] for code in range(len(scorer.classes)))
            components = np.vstack([Stream(rows).mean(self.kernel_, len(places)) for rows in members])
            self.weights_ = np.ones(len(places))
        self.weights_ /= (components * self.weights_).sum(axis=1).mean()
        self.components_ = components * self.weights_

    def _lattice(self, classes: int) -> Array | None:
        """Points of the simplex's plane, out to four bandwidths beyond it."""
        step, margin = self.bandwidth / 2, 4 * self.bandwidth
        axis = np.arange(-1 - margin, 1 + margin, step)
        if classes > 2 and len(axis) ** (classes - 1) > 4 * self.points:
            return None
        plane = np.stack(np.meshgrid(*[axis] * (classes - 1)), axis=-1).reshape(-1, classes - 1)
        places = 1 / classes + plane @ sum_zero_basis(classes).T
        places = places[places.min(axis=1) > -margin * np.sqrt(1 - 1 / classes)]
        return places if classes == 2 or len(places) <= self.points else None

    def _draw(self, scorer: Scorer) -> Array:
        """Equally many points from each class's density, within the plane: across it all densities are alike."""
        random, classes = generator(self.random_state, "kdey"), len(scorer.classes)
        members = (random.permutation(np.flatnonzero(scorer.codes == code)) for code in range(classes))
        rows = np.concatenate([np.resize(own, self.points // classes) for own in members])
        noise = random.normal(scale=self.bandwidth, size=(len(rows), classes - 1))
        return scorer.held_out[rows] + noise @ sum_zero_basis(classes).T

    def solve(self, readings: Readings) -> Array:
        seen = readings[self.scorer_].mean(self.kernel_, len(self.weights_)) * self.weights_
        return match(self.components_[:, None], seen[:, None], "hellinger")
