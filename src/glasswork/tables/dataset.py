"""Inputs with their outputs: from one file or two, split for training and testing, and one-hot encoded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame, count_rows, take
from glasswork.core.protocols import Split
from glasswork.core.types import Array, FilePath, Table
from glasswork.tables.cells import spell
from glasswork.tables.columns import find_column
from glasswork.tables.correlations import Correlation, correlation
from glasswork.tables.reading import read
from glasswork.tables.splits import holdout

#: Columns by name or position, or a slice of positions.
Columns: TypeAlias = str | int | slice | Sequence[str | int]


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Inputs `X` and outputs `y`, row for row. It unpacks as `X, y = data`.

    Attributes:
        X: A DataFrame, or for series an array of samples × steps × features.
        y: A Series for one output, a DataFrame for several, or for series an array.
        names: For series, the names along the last axis of `X` and then of `y`.
        given_split: The split that came with the data, if one did.
        credit: Whose data it is.
    """

    X: Any
    y: Any
    names: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    given_split: Split | None = None
    credit: str = ""

    def __post_init__(self) -> None:
        if count_rows(self.X) != count_rows(self.y):
            raise GlassworkError(
                f"There are {count_rows(self.X):,} rows of inputs and {count_rows(self.y):,} of outputs. They must match "
                "row for row; look for empty rows, or a header in only one of them."
            )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def __repr__(self) -> str:
        shapes = [" × ".join(f"{size:,}" for size in np.shape(part)) for part in self]
        return f"Inputs {shapes[0]}, outputs {shapes[1]}. {self.credit}".strip()

    def take(self, rows: Array) -> Self:
        """These rows, by position."""
        return replace(self, X=take(self.X, rows), y=take(self.y, rows), given_split=None)

    def split(
        self,
        share: float | None = None,
        *,
        stratify: bool | None = None,
        groups: Any = None,
        time: Any = None,
        seed: int = 0,
    ) -> tuple[Self, Self]:
        """The training part and the test part. Rows with the same inputs stay together.

        Args:
            share: Of the rows, for testing. By default the data's own split if it has one, else 0.3.
            stratify: Whether `y` is classes to keep in proportion. By default, yes if it is one column of labels.
            groups: As in `holdout`; so is `time`.
        """
        rows = self.given_split
        if rows is None or any(option is not None for option in (share, stratify, groups, time)):
            if stratify is None:
                labels = pd.Series(self.y) if np.ndim(self.y) == 1 else None
                stratify = labels is not None and (
                    labels.dtype.kind in "bO" or (labels.dtype.kind in "iu" and labels.nunique() <= 10)
                )
            y = self.y if stratify else None
            rows = holdout(
                self.X, y, share=0.3 if share is None else share, groups=groups, time=time, seed=seed
            )
        return self.take(rows[0]), self.take(rows[1])

    def correlation(self, method: str = "pearson") -> Correlation:
        """The correlation of every numeric input and output with every other."""
        if np.ndim(self.X) > 2 or np.ndim(self.y) > 2:
            raise GlassworkError("These are series. Make them a table first, with windows(...).flat().")
        X, y = as_frame(self.X), pd.DataFrame(self.y).rename(columns=str)
        y = y.rename(columns={name: f"{name} (output)" for name in X.columns})
        return correlation(pd.concat([X, y.set_axis(X.index)], axis=1), method=method)


def pick_columns(frame: pd.DataFrame, columns: Columns) -> list[str]:
    """The frame's names for columns given by name, position or slice."""
    names = list(frame.columns)
    if isinstance(columns, slice):
        return names[columns]
    picked = []
    for column in [columns] if isinstance(columns, str | int) else columns:
        if not isinstance(column, str) and not -len(names) <= column < len(names):
            raise GlassworkError(f"There is no column {column}: positions run from 0 to {len(names) - 1}.")
        picked.append(find_column(frame, column) if isinstance(column, str) else names[column])
    return picked


def read_xy(
    path: FilePath,
    outputs_path: FilePath | None = None,
    *,
    inputs: Columns | None = None,
    outputs: Columns | None = None,
    **options: Any,
) -> Dataset:
    """Inputs and outputs from one file, or from two whose rows match.

    Args:
        inputs: Names, positions or a slice. By default every column of `path` that is not an output.
        outputs: Likewise; needed with one file. With two, by default every column of the second.
        options: Those of `read`.
    """
    first = read(path, **options)
    if outputs_path is None and outputs is None:
        raise GlassworkError(
            f"With one file, say which columns are outputs=. It has: {listing(first.columns, 30)}."
        )
    second = first if outputs_path is None else read(outputs_path, **options)
    y = second[pick_columns(second, slice(None) if outputs is None else outputs)]
    taken = list(y.columns) if outputs_path is None else []
    X = first.drop(columns=taken) if inputs is None else first[pick_columns(first, inputs)]
    if shared := [name for name in taken if name in X.columns]:
        raise GlassworkError(f"{listing(shared)} cannot be both an input and an output.")
    if not X.shape[1] or not y.shape[1]:
        raise GlassworkError(
            f"That leaves no {'outputs' if X.shape[1] else 'inputs'}. The columns are: {listing(first.columns, 30)}."
        )
    return Dataset(X, y.iloc[:, 0] if y.shape[1] == 1 else y)


def one_hot(table: Table, columns: Columns | None = None, *, like: Table = None) -> pd.DataFrame:
    """The table with each column of labels replaced by a 0/1 column a level, named as in `colour=red`.

    Args:
        columns: Which to encode. By default those that hold neither numbers nor dates.
        like: The training table, before encoding. The result then has just the columns that it gets, and a
            level that it lacks, like a gap, is all zeros.
    """
    frame = _as_table(table)
    model = frame if like is None else _as_table(like)
    wordy = [name for name in model.columns if model[name].dtype.kind not in "iufmM"]
    chosen = wordy if columns is None else pick_columns(model, columns)
    parts = []
    for name in model.columns:
        column = frame[find_column(frame, name)].rename(name)
        if name in chosen:
            levels = pd.Index(
                [spell(level) for level in model[name].dropna().drop_duplicates().sort_values()]
            ).unique()
            if len(levels) * len(frame) > 2e9:
                raise GlassworkError(
                    f"Column {name!r} has {len(levels):,} levels, too many to one-hot. Drop it, or use a Cleaner."
                )
            codes, found = pd.factorize(column, use_na_sentinel=False)
            positions = levels.get_indexer([spell(level) for level in found])[codes]
            ones = (positions[:, None] == np.arange(len(levels))).astype(np.uint8)
            column = pd.DataFrame(ones, index=frame.index, columns=[f"{name}={level}" for level in levels])
        parts.append(column)
    return pd.concat(parts, axis=1)


def _as_table(table: Table) -> pd.DataFrame:
    return as_frame(table.to_frame() if isinstance(table, pd.Series) else table)
