"""From the user's arrays to scaled float32 rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_vector
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.nets.network import Scaling
from glasswork.nets.training import Rows


class _Unreadable(GlassworkError, TypeError):
    """Also a TypeError, which is what scikit-learn promises for a cell that is no number."""


class Data(NamedTuple):
    """Checked rows in the user's units. Inputs keep their shape, and targets are flat."""

    inputs: Array
    targets: Array
    weights: Array

    def take(self, rows: Array | slice) -> "Data":
        return Data(*(array[rows] for array in self))

    def rows(self, inputs: Scaling, outputs: Scaling | None) -> Rows:
        if not self.weights.any():
            raise GlassworkError("Every row's weight is zero. Give some rows a weight above zero.")
        arrays = (
            inputs.apply(self.inputs.reshape(len(self.inputs), -1)),
            self.targets if outputs is None else outputs.apply(self.targets),
            self.weights / self.weights.mean(),
        )
        return Rows(*(np.array(array, dtype=np.float32, order="C") for array in arrays))


def check_inputs(table: Any, name: str = "X", least_rows: int = 1) -> Array:
    """Finite numbers, with a row on the first axis."""
    try:
        numbers: Array = check_array(
            table,
            dtype=[np.float64, np.float32],
            allow_nd=True,
            ensure_2d=name == "X",
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
        )
    except (ValueError, TypeError) as error:
        words = table.select_dtypes(exclude=["number", "bool"]) if isinstance(table, pd.DataFrame) else None
        if words is not None and len(words.columns):
            raise GlassworkError(
                f"A network takes only numbers, and {name} has other values in {listing(words.columns)}. "
                "Encode them first, or use gw.run."
            ) from None
        raise _Unreadable(f"Cannot use {name}: {error}") from None
    if not np.isfinite(numbers).all():
        row, *place = np.argwhere(~np.isfinite(numbers))[0].tolist()
        column = f", column {table.columns[place[0]]!r}" if isinstance(table, pd.DataFrame) else ""
        raise GlassworkError(
            f"{name} has a gap (NaN) or infinity in row {row}{column}. Fill it in or leave the row out."
        )
    return numbers


def check_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_inputs(as_vector(sample_weight, "sample_weight"), "sample_weight").astype(np.float64)
    if len(weights) != rows or (weights < 0).any():
        raise GlassworkError(f"sample_weight must be {rows:,} numbers of 0 or more, one for each row.")
    return weights


def standardise(values: Array, *, constant: float = 1) -> Scaling:
    """Each channel's mean and standard deviation, over rows and positions alike; `constant` where it has none."""
    channels = values.reshape(-1, values.shape[-1])
    centre = channels.mean(axis=0, dtype=np.float64)
    centred = channels - centre
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(channels))
    if not np.isfinite(spread).all():
        raise GlassworkError("Values above 1e150 are too large to standardise. Use larger units.")
    spread[spread <= 1e-13 * np.abs(centre)] = constant  # Up to rounding.
    positions = len(channels) // len(values)
    return Scaling(np.tile(centre, positions), np.tile(spread, positions))


def hold_out(data: Data, share: float, *, last: bool, classes: bool, seed: int) -> list[Data]:
    """The rows to train on and, if `share` is not zero, those to validate on."""
    if not share:
        return [data]
    rows = len(data.inputs)
    held = max(1, round(share * rows))
    if held >= rows:
        raise GlassworkError(f"validation_split={share} of {rows} sample(s) leaves no rows to train on.")
    chosen = np.arange(rows - held, rows)
    if not last:
        order = generator(seed, "validation").permutation(rows)
        if classes:  # Even steps through the rows, sorted by class, take the same share of each.
            order = order[np.argsort(data.targets[order, 0], kind="stable")]
        chosen = order[((np.arange(held) + 0.5) * rows / held).astype(int)]
    is_held = np.zeros(rows, dtype=bool)
    is_held[chosen] = True
    return [data.take(~is_held), data.take(is_held)]
