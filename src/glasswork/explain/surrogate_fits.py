"""The simple models that stand in for a complex one, fitted on a neighbourhood's design matrix."""

from typing import NamedTuple, Protocol

import numpy as np

from glasswork.core.types import Array


class Simple(Protocol):
    def predict(self, design: Array) -> Array: ...

    def effects(self, reading: Array, source: Array) -> Array:
        """One signed number for each of the user's columns."""
        ...


class Line(NamedTuple):
    """A ridge regression. `inverse` is that of the penalised Gram matrix, about `mean`."""

    intercept: float
    coefficients: Array
    mean: Array
    inverse: Array

    def predict(self, design: Array) -> Array:
        return self.intercept + design @ self.coefficients

    def effects(self, reading: Array, source: Array) -> Array:
        return reading @ self.coefficients

    def errors(self, reading: Array, design: Array, target: Array) -> Array:
        """Sandwich standard errors of the effects, which hold though the model is not linear."""
        influence = (design - self.mean) @ (self.inverse @ reading.T)
        spare = max(len(design) - design.shape[1] - 1, 1)
        return np.sqrt((target - self.predict(design)) ** 2 @ influence**2 * len(design) / spare)


def fit_line(
    design: Array, target: Array, weight: Array | None, penalty: Array, source: Array, size: int | None = None
) -> Line:
    """Ridge regression; with `size`, on that many of the user's columns, picked one by one by what they add."""
    mean, level = np.average(design, axis=0, weights=weight), float(np.average(target, weights=weight))
    centred, rest = design - mean, target - level
    if weight is not None:
        centred, rest = centred * np.sqrt(weight)[:, None], rest * np.sqrt(weight)
    gram, moment = centred.T @ centred + np.diag(penalty), centred.T @ rest
    if size is None:
        inverse = np.linalg.inv(gram)
    else:
        inverse, used = np.zeros_like(gram), np.zeros(len(source), dtype=bool)
        for _ in range(min(size, len(np.unique(source)))):
            gains = (moment - gram @ (inverse @ moment)) ** 2 / gram.diagonal()
            used |= source == np.argmax(np.bincount(source, gains * ~used))
            inverse[np.ix_(used, used)] = np.linalg.inv(gram[np.ix_(used, used)])
    coefficients = inverse @ moment
    return Line(level - float(mean @ coefficients), coefficients, mean, inverse)


class SmallTree:
    """A regression tree with at most `size` splits."""

    def __init__(self, design: Array, target: Array, weight: Array | None, size: int, seed: int) -> None:
        from sklearn.tree import DecisionTreeRegressor

        self._fitted = DecisionTreeRegressor(
            max_leaf_nodes=size + 1, min_weight_fraction_leaf=0.01, random_state=seed
        )
        self.nodes = self._fitted.fit(design, target, sample_weight=weight).tree_

    def predict(self, design: Array) -> Array:
        return np.asarray(self._fitted.predict(design))

    def effects(self, reading: Array, source: Array) -> Array:
        """Each split on the row's path credits its column with the change in the mean."""
        path = self._fitted.decision_path(np.zeros((1, len(source)))).indices
        changes = np.diff(self.nodes.value[path, 0, 0])
        return np.bincount(source[self.nodes.feature[path[:-1]]], changes, minlength=len(reading)).astype(
            float
        )

    def leaves(self, node: int = 0) -> list[tuple[list[tuple[int, float, bool]], float]]:
        """For each leaf, its path as (design column, threshold, goes left), and its value."""
        nodes = self.nodes
        if nodes.children_left[node] < 0:
            return [([], float(nodes.value[node, 0, 0]))]
        return [
            ([(int(nodes.feature[node]), float(nodes.threshold[node]), left), *path], value)
            for left, child in ((True, nodes.children_left[node]), (False, nodes.children_right[node]))
            for path, value in self.leaves(child)
        ]
