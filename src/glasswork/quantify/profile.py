"""A summary of the training rows' columns, by class and by score, that a batch's columns are compared with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.quantify.mixture import cross_counts

_BINS, _MOST_LEVELS, _LEAST_ROWS = 16, 62, 5


@dataclass(frozen=True)
class Column:
    """One column cut into cells: between `edges`, or by `levels` with one cell for all others. Gaps come last.

    `counts`, `sums` and `squares` are classes × cells: the training rows of each class, and the sums of the
    held-out probability of that class and of its square.
    """

    name: str
    edges: Array | None
    levels: pd.Index | None
    counts: Array
    sums: Array
    squares: Array

    @classmethod
    def of(cls, name: str, values: pd.Series, codes: Array, probability: Array) -> "Column":
        edges = levels = None
        if pd.api.types.is_numeric_dtype(values):
            numbers = values.to_numpy(dtype=float, na_value=np.nan)
            edges = _edges(numbers[np.isfinite(numbers)])
        else:
            frequent = values.value_counts().head(_MOST_LEVELS)
            levels = frequent.index[frequent >= _LEAST_ROWS].astype(str)
        cells, size = _cells(values, edges, levels)
        sums, squares = (
            np.array([np.bincount(cells, column, size) for column in power.T])
            for power in (probability, probability**2)
        )
        return cls(name, edges, levels, cross_counts(cells, size, codes, probability.shape[1]), sums, squares)

    def cells(self, values: pd.Series) -> Array:
        return _cells(values, self.edges, self.levels)[0]

    @property
    def size(self) -> int:
        return int(self.counts.shape[1])


def _edges(numbers: Array) -> Array:
    """Quantiles, with a cell of its own for a value that fills one, and a cell beyond each end of the range."""
    if not len(numbers):
        return numbers
    cuts, repeats = np.unique(
        np.quantile(numbers, np.linspace(0, 1, _BINS + 1), method="lower"), return_counts=True
    )
    return np.union1d(cuts, np.nextafter(np.append(cuts[repeats > 1], cuts[-1]), np.inf))


def _cells(values: pd.Series, edges: Array | None, levels: pd.Index | None) -> tuple[Array, int]:
    if edges is not None:
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        return np.where(
            np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers, side="right")
        ), len(edges) + 2
    assert levels is not None
    codes, seen = pd.factorize(values)
    known = levels.get_indexer(seen.astype(str))
    return np.append(np.where(known < 0, len(levels), known), len(levels) + 1)[codes], len(levels) + 2


def profile_columns(typed: pd.DataFrame, codes: Array, probability: Array) -> dict[str, Any]:
    """The profile of typed training rows, as JSON. It holds counts, quantiles and common levels, and no row.

    Rows whose probability is NaN are left out. So are dates, since every new batch has new ones.
    """
    scored = np.isfinite(probability).all(axis=1)
    names = [name for name in typed.columns if not pd.api.types.is_datetime64_any_dtype(typed[name])]
    known = (np.asarray(codes, dtype=np.intp)[scored], np.asarray(probability, dtype=float)[scored])
    columns = [vars(Column.of(name, typed[name][scored], *known)) for name in names]
    return {
        "columns": [
            {
                key: value.tolist() if isinstance(value, np.ndarray | pd.Index) else value
                for key, value in column.items()
            }
            for column in columns
        ]
    }


def read_profile(profile: dict[str, Any], classes: Array) -> list[Column]:
    """The columns of a stored profile, for the classes at these positions."""
    columns = []
    try:
        for stored in profile["columns"]:
            numeric = stored["edges"] is not None
            cuts = (
                (np.array(stored["edges"], dtype=float), None)
                if numeric
                else (None, pd.Index(stored["levels"], dtype=str))
            )
            size = len(stored["edges" if numeric else "levels"]) + 2
            tables = (
                np.array(stored[key], dtype=float).reshape(-1, size)[classes]
                for key in ("counts", "sums", "squares")
            )
            columns.append(Column(str(stored["name"]), *cuts, *tables))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise GlassworkError("The study's profile of its columns is damaged. Run the study again.") from error
    return columns
