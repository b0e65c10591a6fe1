"""Decisions among many classes, under a matrix of costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import native
from glasswork.core.labels import class_position, encode_labels
from glasswork.core.results import Result
from glasswork.core.types import Array

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False)
class Decisions(Result):
    """Each row's cheapest decision (`labels`) and what it is expected to cost (`expected_cost`)."""

    labels: Array
    expected_cost: Array
    classes: Array
    costs: Array
    actual: Array | None

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({"decision": self.labels, "expected_cost": self.expected_cost})

    def confusion(self) -> pd.DataFrame:
        """Counts of rows by true class and by decision."""
        if self.actual is None:
            raise GlassworkError("A confusion matrix needs the true labels: pass y= to under_costs.")
        size, names = len(self.classes), [str(label) for label in self.classes]
        cells = np.bincount(
            self.actual * size + encode_labels(self.labels, self.classes)[0], minlength=size * size
        )
        return pd.DataFrame(cells.reshape(size, size), index=pd.Index(names, name="actual"), columns=names)

    def summary(self) -> pd.DataFrame:
        if self.actual is not None:
            return self.confusion()
        return self.frame().groupby("decision")["expected_cost"].agg(rows="size", expected_cost="mean")

    def headline(self) -> str:
        text = f"Decisions for {len(self.labels):,} rows, at an expected cost of {self.expected_cost.mean():.4g} a row."
        if self.actual is None:
            return text
        paid = (self.confusion().to_numpy() * self.costs).sum() / len(self.labels)
        constant = self.costs[self.actual].mean(axis=0).min()
        return f"{text} They cost {paid:.4g}; the best single decision for all rows costs {constant:.4g}."

    def chart(self) -> "Chart":
        from glasswork.decide import charts

        return (
            charts.confusion(self.confusion())
            if self.actual is not None
            else charts.decisions(self.summary())
        )


def cost_matrix(costs: Any, classes: Array) -> Array:
    """Actual × decided, in the order of `classes`.

    `costs` is such a matrix, a DataFrame labelled by class, `{actual: {decided: cost}}` or
    `{(actual, decided): cost}`. A mistake that is not named costs 1.
    """
    if isinstance(costs, pd.DataFrame):
        costs = costs.stack().to_dict()
    if isinstance(costs, Mapping) and all(isinstance(row, Mapping) for row in costs.values()):
        costs = {(actual, decided): cost for actual, row in costs.items() for decided, cost in row.items()}
    if isinstance(costs, Mapping):
        matrix = 1 - np.eye(len(classes))
        for pair, cost in costs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise GlassworkError(f"Each key of costs is a pair (actual, decided); got {pair!r}.")
            matrix[class_position(classes, pair[0]), class_position(classes, pair[1])] = _numbers(cost)
    else:
        matrix = _numbers(costs)
    if matrix.shape != (len(classes),) * 2 or not np.isfinite(matrix).all():
        raise GlassworkError(
            f"costs needs a finite number for each actual and each decided class of {listing(classes)}."
        )
    return matrix


def _numbers(costs: Any) -> Array:
    try:
        return np.asarray(costs, dtype=float)
    except (TypeError, ValueError) as error:
        raise GlassworkError(
            f"costs must be a number for each actual and each decided class ({error})."
        ) from error


def under_costs(probabilities: Any, costs: Any, *, classes: Any = None, y: Any = None) -> Decisions:
    """For each row, the class whose expected cost is least.

    Args:
        probabilities: Rows × classes, calibrated.
        costs: `costs[actual][decided]`, a DataFrame labelled by class, or `{(actual, decided): cost}`.
        classes: The labels of the columns, such as a model's `classes_`.
        y: True labels, to count what the decisions really cost.
    """
    chances = np.asarray(native(probabilities), dtype=float)
    if chances.ndim != 2 or not np.allclose(chances.sum(axis=1), 1, atol=1e-3):
        raise GlassworkError("probabilities must be rows × classes, and each row must add up to 1.")
    if classes is None:
        classes = np.arange(chances.shape[1]) if y is None else encode_labels(y)[1]
    labels = np.asarray(classes)
    if len(labels) != chances.shape[1]:
        raise GlassworkError(
            f"There are {chances.shape[1]} columns of probabilities and {len(labels)} classes. Pass classes=."
        )
    actual = None if y is None else encode_labels(y, labels)[0]
    if actual is not None and len(actual) != len(chances):
        raise GlassworkError(f"There are {len(actual):,} labels and {len(chances):,} rows of probabilities.")
    matrix = cost_matrix(costs, labels)
    expected = chances @ matrix
    return Decisions(labels[expected.argmin(axis=1)], expected.min(axis=1), labels, matrix, actual)
