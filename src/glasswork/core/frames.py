"""The door for users' tables: anything comes in, pandas or NumPy goes on."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing, unknown
from glasswork.core.types import Array, Table


def is_sparse(table: Table) -> bool:
    # Avoids importing SciPy to ask.
    return hasattr(table, "tocsr")


def native(table: Table) -> Any:
    """A foreign dataframe or series as pandas; arrays, sparse matrices and pandas pass unchanged."""
    if isinstance(table, np.ndarray | pd.DataFrame | pd.Series) or is_sparse(table):
        return table
    wrapped = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    return wrapped.to_pandas() if isinstance(wrapped, nw.DataFrame | nw.Series) else table


def default_names(count: int) -> list[str]:
    """Names for columns that came without any."""
    return [f"x{index}" for index in range(count)]


def as_frame(table: Table, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Any table as a DataFrame with distinct text labels. A Series, a flat array or a dict of scalars is one row.

    `names` labels the columns of a table that has no labels of its own.
    """
    table = native(table)
    if isinstance(table, pd.Series):
        table = table.to_dict()
    if isinstance(table, dict):
        table = pd.DataFrame([table] if all(np.ndim(cell) == 0 for cell in table.values()) else table)
    elif isinstance(table, list) and table and isinstance(table[0], dict):
        table = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):
        return _frame_of_cells(table, names)
    if not all(isinstance(label, str) for label in table.columns):
        table = table.set_axis([str(label) for label in table.columns], axis=1)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()].unique()
        raise GlassworkError(f"More than one column is named {listing(twice)}. Give each its own name.")
    return table


def _frame_of_cells(table: Any, names: Sequence[str] | None) -> pd.DataFrame:
    if is_sparse(table):
        table = table.toarray()
    cells = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if cells.ndim not in (1, 2):
        raise GlassworkError(
            f"Expected a table of rows and columns; got a {type(table).__name__} of shape {cells.shape}."
        )
    cells = np.atleast_2d(cells)
    if names is not None and len(names) != cells.shape[1]:
        raise GlassworkError(f"Expected {len(names)} columns ({listing(names)}); got {cells.shape[1]}.")
    labels = default_names(cells.shape[1]) if names is None else list(names)
    return pd.DataFrame(cells, columns=labels, copy=False).infer_objects()


def select(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, in that order. A missing one is named in the error."""
    missing = [name for name in names if name not in frame.columns]
    if len(missing) == 1:
        raise unknown("column", missing[0], frame.columns)
    if missing:
        raise GlassworkError(
            f"The table lacks the columns {listing(missing)}. It has: {listing(frame.columns, 30)}."
        )
    return frame if list(frame.columns) == list(names) else frame[list(names)]


def as_vector(values: Any, name: str = "y") -> Array:
    """One value a row, as a flat array."""
    vector = np.asarray(native(values))
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise GlassworkError(f"{name} must hold one value a row; got shape {vector.shape}.")
    return vector


def count_rows(table: Table) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def take(table: Table, rows: Array | slice) -> Any:
    """Rows by position, from pandas, an array, a sparse matrix or a list. None stays None."""
    if table is None:
        return None
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    if isinstance(table, list | tuple):
        return [table[row] for row in np.arange(len(table))[rows]]
    return table.tocsr()[rows] if is_sparse(table) else table[rows]
