"""A random forest as an emulator, for responses that jump. Its integrals are sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array
from glasswork.sensitivity.designs import sobol_points
from glasswork.sensitivity.emulators.axes import Axis, Variances
from glasswork.sensitivity.emulators.selection import leading

_TREES = 64
#: Base points for its integrals. `Emulator` counts their error in its intervals.
POINTS = 8192


@dataclass(frozen=True, eq=False)
class ForestSurrogate:
    estimator: Any
    #: From the forest's outputs, which may be principal components, to the emulator's.
    loadings: Array
    axes: Sequence[Axis]
    residuals: Array
    seed: int

    @cached_property
    def _forest(self) -> Any:
        from glasswork import trees

        return trees.read(self.estimator)

    @cached_property
    def _points(self) -> Array:
        """Two independent draws of every input: 2 × points × inputs."""
        unit = np.concatenate(list(sobol_points(2 * len(self.axes), 0, POINTS, self.seed))).reshape(
            POINTS, 2, -1
        )
        return np.array(
            [axis.draw(column) for axis, column in zip(self.axes, unit.T, strict=True)]
        ).transpose(1, 2, 0)

    def predict(self, places: Array) -> Array:
        return self._forest.raw(np.ascontiguousarray(places)) @ self.loadings

    def main_effect(self, column: int, places: Array) -> Array:
        points = np.tile(self._points[0, :512], (len(places), 1, 1))
        points[:, :, column] = places[:, None]
        return self.predict(points.reshape(-1, len(self.axes))).reshape(len(places), 512, -1).mean(axis=1)

    def variances(self, members: Array, second_order: bool) -> Variances:
        one, other = self._points
        a, b = self.predict(one), self.predict(other)

        def closed(held: Array) -> tuple[Array, Array]:
            change = self.predict(np.where(held, other, one)) - a
            return ((b - b.mean(axis=0)) * change).mean(axis=0), (change**2).mean(axis=0) / 2

        first, total = np.transpose([closed(held) for held in members], (1, 2, 0))
        pairs = zip(*np.triu_indices(len(members) * second_order, 1), strict=True)
        second = np.reshape(
            [closed(members[i] | members[j])[0] - first[:, i] - first[:, j] for i, j in pairs],
            (-1, len(first)),
        )
        return Variances(
            np.concatenate([a, b]).var(axis=0), np.clip(first, 0, total), total, np.maximum(second.T, 0)
        )


def fit_forest(places: Array, targets: Array, axes: Sequence[Axis], seed: int) -> ForestSurrogate:
    """Its residuals are out of bag: each run is predicted by the trees that never saw it."""
    from sklearn.ensemble import RandomForestRegressor

    main = leading(targets, 0.999)
    loadings = np.linalg.lstsq(main, targets)[0]
    estimator = RandomForestRegressor(
        _TREES, oob_score=True, max_samples=min(len(places), 10_000), random_state=derive_seed(seed, "forest")
    ).fit(places, main[:, 0] if main.shape[1] == 1 else main)
    residuals = targets - estimator.oob_prediction_.reshape(main.shape) @ loadings
    return ForestSurrogate(estimator, loadings, axes, residuals, seed)
