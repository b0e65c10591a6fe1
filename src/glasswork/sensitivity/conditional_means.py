"""First-order indices from any runs: how much of the variance the output's mean along one input explains."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_share
from glasswork.core.types import Array, Table
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.runs import Runs, as_runs
from glasswork.sensitivity.slices import slice_rows

_FEWEST_ROWS = 20
ALONE = "Each input is judged by itself: where inputs are dependent, it is credited with what it tells of the others."


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FirstOrder(Indices):
    """Var(E[output | input]) / Var(output).

    Attributes:
        first: The share of the variance that knowing each input removes.
    """

    first: Array
    first_interval: Array

    TITLE = "First-order indices"
    MEASURES = {"first": "First order"}  # noqa: RUF012
    CHARTED = ("first",)


def centred(data: Runs) -> tuple[Array, Array]:
    """The sound runs' inputs, and their results less the mean as outputs × runs."""
    values, outputs = data.draws()
    if len(values) < _FEWEST_ROWS:
        raise GlassworkError(
            f"This method needs {_FEWEST_ROWS} runs or more; got {len(values)}. Use emulate."
        )
    return values, np.ascontiguousarray(((outputs - outputs.mean(axis=0)) * data.varies).T)


def explained(outputs: Array, fitted: Array, terms: int, freedom: int, confidence: float) -> Estimate:
    """The adjusted R² of a least-squares fit, for each centred output and for all together.

    Its variance is that of the influence function, plus that of the χ² which alone remains when R² is zero.
    """
    count = outputs.shape[1]
    squares, left = (np.vstack([part, part.sum(axis=0)]) for part in (outputs**2, (outputs - fitted) ** 2))
    with np.errstate(invalid="ignore"):
        whole = squares.sum(axis=1)
        plain = left.sum(axis=1) / whole
        inflation = freedom / (freedom - terms)
        influence = left - plain[:, None] * squares
        # The fit's own noise is in the influence function twice over; what remains is at least the χ² term.
        floor = 2 * terms * (plain / count) ** 2
        variance = np.maximum(np.vecdot(influence, influence) / whole**2 - floor, 1.5 * floor)
    return Estimate.around(
        1 - plain * inflation, critical(confidence, count - terms) * inflation * np.sqrt(variance)
    )


def first_order(X: Table, y: Any = None, *, inputs: Any = None, confidence: float = 0.95) -> FirstOrder:
    """First-order indices from runs or rows with no design. The inputs may be dependent, categorical or gappy.

    Each input is cut into about √rows / 2 slices of equal count, with a line fitted in each.

    Args:
        X: The inputs, one row a run; or an earlier result, whose runs are then used.
        y: A result for each row, rows × outputs, or the name of a column of `X`.
        inputs: The inputs' description, if the table's own names and types are not enough.
    """
    check_share("confidence", confidence)
    data = as_runs(X, y, inputs)
    values, outputs = centred(data)
    balanced = bool(data.design and data.design.BALANCED)
    columns = [
        explained_by(column, marginal.nominal, outputs, confidence, balanced)
        for marginal, column in zip(data.inputs.marginals, values.T, strict=True)
    ]
    first = Estimate(*np.transpose(columns, (1, 2, 0))).as_share()
    return FirstOrder.build(data, data.inputs.names, confidence, [ALONE], {"first": first})


def explained_by(
    column: Array, nominal: bool, outputs: Array, confidence: float, balanced: bool = False
) -> Estimate:
    """What a mean for each level, or a line in each slice, explains."""
    count = len(column)
    slices = int(np.sqrt(count) / 2)
    (value, low, high), terms = _sliced(column, nominal, slices, outputs, confidence)
    if not nominal:  # A jump inside a slice is partly lost. What finer slices gain shows how much.
        finer = _sliced(column, False, 2 * slices, outputs, confidence)[0]
        high = high + 1.5 * np.maximum(finer.value - value, 0)
    # On evenly spread points a fit picks up less by chance than the adjustment takes off, perhaps nothing.
    spared = (1 - value) * terms / (count - 1) * balanced
    return Estimate(value + spared / 2, low, high + spared)


def _sliced(
    column: Array, nominal: bool, slices: int, outputs: Array, confidence: float
) -> tuple[Estimate, int]:
    """What that many slices explain, and with how many terms."""
    order, sizes = slice_rows(column, nominal, slices, smallest=4)
    starts, ordered = np.cumsum(sizes) - sizes, outputs[:, order]
    fitted = np.repeat(np.add.reduceat(ordered, starts, axis=1) / sizes, sizes, axis=1)
    terms = len(sizes) - 1
    if not nominal:
        along = np.nan_to_num(column[order], posinf=0.0, neginf=0.0)
        along -= np.repeat(along[starts], sizes)
        along -= np.repeat(np.add.reduceat(along, starts) / sizes, sizes)
        spread = np.add.reduceat(along**2, starts)
        slopes = np.add.reduceat(ordered * along, starts, axis=1) / np.where(spread > 0, spread, 1)
        fitted += np.repeat(slopes, sizes, axis=1) * along
        terms += int((spread > 0).sum())
    return explained(ordered, fitted, terms, len(column) - 1, confidence), terms
