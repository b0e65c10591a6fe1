"""Each prediction's uncertainty, learned from the test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.audit.findings import Check
from glasswork.audit.rows import Tested, risk_at
from glasswork.audit.stand_in import Encoder
from glasswork.core.errors import GlassworkError
from glasswork.core.page import format_cell
from glasswork.core.types import Array, Table
from glasswork.models.importance import decisions

_Describe = Callable[[pd.DataFrame, Array], dict[str, Any]]
_MOST_ROWS = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Uncertainty(Check):
    """Its table has a line for each test row, and `of` gives the same for new rows."""

    describe: Callable[[Table], pd.DataFrame] = pd.DataFrame

    def of(self, X: Table) -> pd.DataFrame:
        """Each row's `prediction`, with `low` and `high`; or with its `chance_wrong` and the `plausible` classes."""
        return self.describe(X)

    def summary(self) -> pd.DataFrame:
        first = self.table.head(5)
        if "plausible" in first:
            first = first.assign(plausible=[", ".join(map(str, labels)) for labels in first["plausible"]])
        return first.set_axis(list(first.index)).reset_index(names="row")


def uncertainty(
    model: Any,
    X: Table,
    y: Any,
    *,
    groups: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Uncertainty:
    """Learn from labelled rows, which the model has not seen, how far each prediction can be trusted.

    A quantity gets an interval that is wider where errors are larger. A class gets the chance that it is wrong,
    and the set of plausible classes. Both are conformal: over new rows like these, they hold the truth with
    probability `confidence`, for any model.
    """
    risk_at(confidence)
    return of_uncertainty(Tested.of(model, X, y, groups, None, n_jobs), confidence, seed)


def of_uncertainty(rows: Tested, confidence: float, seed: int) -> Uncertainty:
    describe = (
        _intervals(rows.sample(_MOST_ROWS, seed), confidence, seed)
        if rows.classes is None
        else _sets(rows, confidence)
    )

    def of(X: Table) -> pd.DataFrame:
        frame = rows.model.prepare(X)
        return pd.DataFrame(describe(frame, rows.predict(frame)), frame.index)

    table, level = (
        pd.DataFrame(describe(rows.frame, rows.prediction), rows.frame.index),
        f"{confidence * 100:g}%",
    )
    if rows.classes is None:
        values, axis = table.iloc[:, 2] - table.iloc[:, 1], f"Width of the {level} interval"
        narrow, wide = map(format_cell, values.quantile([0.05, 0.95]))
        verdict = f"In nine rows of ten, the {level} interval for {rows.targets[0]!r} is from {narrow} to {wide} wide."
    else:
        values, axis = table["chance_wrong"], "Chance that the prediction is wrong"
        sure = (table["plausible"].map(len) == 1).mean()
        verdict = f"At {level} confidence, {sure:.0%} of rows have just one plausible class."
    return Uncertainty(
        verdict,
        table,
        draw=lambda charts: [charts.histogram(values.to_numpy(), axis, "Each prediction's uncertainty")],
        describe=of,
    )


def _conformal(surprises: Array, confidence: float) -> Array:
    """A new row's surprise is at most this with probability `confidence`."""
    rank = int(np.ceil((len(surprises) + 1) * confidence))
    if rank > len(surprises):
        raise GlassworkError(
            f"These are too few rows for uncertainty at a confidence of {confidence:g}. Lower it."
        )
    return np.asarray(np.sort(surprises, axis=0)[rank - 1])


def _intervals(rows: Tested, confidence: float, seed: int) -> _Describe:
    """One half of the rows teaches a model of the errors' size, and the other half scales it."""
    from glasswork.linear.splines import fit_splines

    learning, scaling = rows.halves(seed)
    encoder = Encoder.of(learning.frame)

    def matrix(frame: pd.DataFrame, prediction: Array) -> Array:
        return np.hstack([encoder.encode(frame), prediction])

    sizes = np.abs(learning.truth - learning.prediction)
    logs = np.log(sizes + 0.3 * sizes.mean(axis=0) + 1e-100)
    kinds = encoder.kinds + ["number"] * sizes.shape[1]
    fitted = fit_splines(
        matrix(learning.frame, learning.prediction),
        logs,
        np.ones((len(logs), 1)),
        kinds=kinds,
        loss="squared",
        knots=5,
        ridge=30.0,
        stiffness=100.0,
        shrinkage=50.0,
    )[0]

    def scale(frame: pd.DataFrame, prediction: Array) -> Array:
        return np.exp(fitted.raw(matrix(frame, prediction)).clip(logs.min(axis=0), logs.max(axis=0)))

    errors = np.abs(scaling.truth - scaling.prediction)
    factor = _conformal(errors / scale(scaling.frame, scaling.prediction), confidence)

    def describe(frame: pd.DataFrame, prediction: Array) -> dict[str, Any]:
        margins = factor * scale(frame, prediction)
        columns: dict[str, Any] = {}
        for name, values, margin in zip(rows.targets, prediction.T, margins.T, strict=True):
            prefix = f"{name}_" * (len(rows.targets) > 1)
            columns |= {
                f"{prefix}prediction": values,
                f"{prefix}low": values - margin,
                f"{prefix}high": values + margin,
            }
        return columns

    return describe


def _sets(rows: Tested, confidence: float) -> _Describe:
    """The chance of being wrong is the test rows' error rate, as a falling function of the stated probability."""
    from scipy.optimize import isotonic_regression

    classes, at = np.asarray(rows.classes), np.arange(len(rows))
    least = -_conformal(-rows.prediction[at, rows.truth], confidence)
    decided = decisions(rows.model, rows.prediction)
    stated, wrong = rows.prediction[at, decided], 1.0 * (decided != rows.truth)
    bins = np.array_split(np.argsort(stated, kind="stable"), int(np.clip(len(rows) // 60, 2, 40)))
    middles = [stated[own].mean() for own in bins]
    rates = isotonic_regression(
        [(wrong[own].sum() + 0.5) / (len(own) + 1) for own in bins], increasing=False
    ).x
    if not rows.has_probabilities and np.ptp(middles) == 0:  # Bare votes are all equally sure.
        rates = np.full(len(bins), wrong.mean())

    def describe(frame: pd.DataFrame, prediction: Array) -> dict[str, Any]:
        chosen = decisions(rows.model, prediction)
        allowed = prediction >= np.minimum(least, prediction.max(axis=1, keepdims=True))
        patterns, which = np.unique(allowed, axis=0, return_inverse=True)
        sets = pd.Series([tuple(classes[pattern].tolist()) for pattern in patterns]).to_numpy()
        return {
            "prediction": classes[chosen],
            "chance_wrong": np.interp(prediction[np.arange(len(chosen)), chosen], middles, rates),
            "plausible": sets[which.ravel()],
        }

    return describe
