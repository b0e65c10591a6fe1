"""A fitted additive model as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array


@dataclass(frozen=True, eq=False)
class Additive:
    """An intercept plus one function of each column: a slope, and a broken line that is level past its ends.

    Attributes:
        intercept: One an output.
        slope: Columns × outputs.
        gap: Columns × outputs; what a column adds where it is missing.
        start: Column j owns `knots[start[j]:start[j + 1]]`, which may be none.
        knots: Where the broken lines bend, rising within a column. A category has a knot at each code.
        heights: Knots × outputs.
    """

    intercept: Array
    slope: Array
    gap: Array
    start: Array
    knots: Array
    heights: Array

    @classmethod
    def linear(cls, coef: Any, intercept: Any) -> Self:
        """From scikit-learn's layout: `coef` is outputs × columns, or flat for one output. A gap gives NaN."""
        slope = np.atleast_2d(np.asarray(coef, dtype=float)).T
        columns, outputs = slope.shape
        return cls(
            intercept=np.broadcast_to(np.asarray(intercept, dtype=float), outputs).copy(),
            slope=slope,
            gap=np.full_like(slope, np.nan),
            start=np.zeros(columns + 1, dtype=np.int64),
            knots=np.empty(0),
            heights=np.empty((0, outputs)),
        )

    def part(self, column: int, values: Array) -> Array:
        """What one column adds at each of `values`: values × outputs."""
        added = values[:, None] * self.slope[column]
        own = slice(self.start[column], self.start[column + 1])
        if own.stop > own.start:
            for output in range(added.shape[1]):
                added[:, output] += np.interp(values, self.knots[own], self.heights[own, output])
        added[np.isnan(values)] = self.gap[column]
        return added

    def parts(self, matrix: Array) -> Array:
        """What each column adds: rows × columns × outputs."""
        return np.stack([self.part(column, values) for column, values in enumerate(matrix.T)], axis=1)

    def raw(self, matrix: Array) -> Array:
        by_column = (np.diff(self.start) > 0) | np.isnan(matrix).any(axis=0)
        total = matrix[:, ~by_column] @ self.slope[~by_column] + self.intercept
        for column in np.flatnonzero(by_column).tolist():
            total += self.part(column, matrix[:, column])
        return np.asarray(total)

    def gradient(self, matrix: Array, output: int = 0) -> Array:
        """Rows × columns; at a knot, the slope to its right."""
        slopes = np.tile(self.slope[:, output], (len(matrix), 1))
        for column in np.flatnonzero(np.diff(self.start) > 1):
            own = slice(self.start[column], self.start[column + 1])
            pieces = np.pad(np.diff(self.heights[own, output]) / np.diff(self.knots[own]), 1)
            slopes[:, column] += pieces[np.searchsorted(self.knots[own], matrix[:, column], side="right")]
        return np.where(np.isnan(matrix), 0.0, slopes)

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        model = cls(**{field.name: np.asarray(arrays[field.name]) for field in fields(cls)})
        if len(model.start) != len(model.slope) + 1 or not model.start[-1] == len(model.knots) == len(
            model.heights
        ):
            raise GlassworkError("The arrays of this additive model do not fit together.")
        return model


def combine(models: Sequence[Additive], weights: Sequence[Array]) -> Additive:
    """The sum of models over the same columns, each times its weight for each output."""
    pairs = list(zip(models, weights, strict=True))
    knots, heights = [], []
    for column in range(len(models[0].slope)):
        at = np.unique(
            np.concatenate([model.knots[model.start[column] : model.start[column + 1]] for model in models])
        )
        knots.append(at)
        heights.append(
            sum(
                (model.part(column, at) - at[:, None] * model.slope[column]) * weight
                for model, weight in pairs
            )
        )
    sums: dict[str, Any] = {
        name: sum(getattr(model, name) * weight for model, weight in pairs)
        for name in ("intercept", "slope", "gap")
    }
    start = np.cumsum([0, *map(len, knots)])
    return Additive(**sums, start=start, knots=np.concatenate(knots), heights=np.concatenate(heights))
