"""From a table's columns to the sparse design of a penalised spline model, and back to an `Additive`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glasswork.core.types import Array
from glasswork.linear.additive import Additive


@dataclass(frozen=True)
class Shape:
    """One column's coefficients: a height at each knot, or a single slope if it has none; then one for a gap."""

    knots: Array
    smooth: bool

    @property
    def width(self) -> int:
        return max(len(self.knots), 1) + 1

    def design(self, values: Array) -> sparse.csr_array:
        """Rows × coefficients. A value is shared between the knots on either side of it."""
        gap = np.isnan(values)
        known = np.where(gap, 0.0, values)
        if len(self.knots):
            place = np.interp(known, self.knots, np.arange(len(self.knots)))
            left = place.astype(np.int32)
            shares = np.column_stack([1 - place + left, place - left])
        else:
            left, shares = np.zeros(len(values), np.int32), np.column_stack([known, np.zeros(len(values))])
        columns = np.column_stack([left, left + 1])
        columns[gap], shares[gap] = self.width - 1, (1.0, 0.0)
        starts = np.arange(0, shares.size + 1, 2)
        design = sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(values), self.width))
        design.eliminate_zeros()
        return design

    def penalty(self, ridge: float, stiffness: float, shrinkage: float) -> sparse.csr_array:
        """A curve pays `ridge` for its rise and `stiffness` for bending; a level pays `shrinkage` for its size."""
        if not self.smooth:
            size = shrinkage if len(self.knots) else shrinkage / 16
            return sparse.csr_array(sparse.identity(self.width) * size)
        count = len(self.knots)
        lengths = np.diff(self.knots) / (self.knots[-1] - self.knots[0])
        slopes = np.diff(np.eye(count), axis=0) / lengths[:, None]
        # Each bend is weighed by the pieces beside it, so that a long thin tail may flatten cheaply.
        bends = np.diff(slopes, axis=0) * (2 / (1 / lengths[1:] + 1 / lengths[:-1]))[:, None]
        steps = np.diff(np.eye(count), axis=0)
        whole = np.zeros((count + 1, count + 1))
        whole[:count, :count] = ridge * (count - 1) / 16 * steps.T @ steps + stiffness * bends.T @ bends
        whole[:count, :count] += 1e-3 * ridge * np.eye(count)
        # A gap is drawn towards the curve's average.
        towards_mean = np.append(np.full(count, -1 / count), 1.0)
        return sparse.csr_array(whole + shrinkage * np.outer(towards_mean, towards_mean))


def shape_of(values: Array, kind: str, knots: int) -> Shape:
    """Knots at the quantiles of a number, at each code of a category, and none for a word's weight."""
    known = values[~np.isnan(values)]
    if kind == "term" or not len(known):
        return Shape(np.empty(0), smooth=False)
    if kind == "category":
        # One spare code, so that a level not seen here stays at zero.
        return Shape(np.arange(known.max() + 2), smooth=False)
    known = np.sort(known)
    distinct = np.unique(known)
    if len(distinct) <= knots:
        return Shape(distinct, smooth=len(distinct) > 1)
    # Counting each distinct value once as well spreads knots over a column that is mostly one value.
    pool = known if len(np.unique(known[:: max(1, len(known) // 20)])) > 10 else distinct
    return Shape(np.unique(np.quantile(pool, np.linspace(0, 1, knots), method="nearest")), smooth=True)


def to_additive(shapes: Sequence[Shape], coefficients: Array, intercept: Array) -> Additive:
    """The model whose design, column after column, has these coefficients (coefficients × outputs)."""
    own = np.split(coefficients, np.cumsum([shape.width for shape in shapes])[:-1])
    pairs = list(zip(shapes, own, strict=True))
    return Additive(
        intercept=intercept,
        slope=np.array([block[0] * (not len(shape.knots)) for shape, block in pairs]),
        gap=np.array([block[-1] for block in own]),
        start=np.cumsum([0, *(len(shape.knots) for shape in shapes)]),
        knots=np.concatenate([shape.knots for shape in shapes]),
        heights=np.concatenate([block[: len(shape.knots)] for shape, block in pairs]),
    )
