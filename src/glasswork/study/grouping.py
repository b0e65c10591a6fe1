"""Sorting a streamed table's rows into groups by one column, with dates by period."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.types import Array
from glasswork.tables.infer import type_table

GAP = "(missing)"
MOST_GROUPS = 5000
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


@dataclass
class Grouping:
    """With no column `by`, all rows are one group.

    A column that the model reads is typed by its plan. Any other is grouped by its cells as they are, and typed
    once at the end, because two batches could suggest different types. Only dates are typed as they come.
    """

    by: str | None
    every: str = "month"

    def __post_init__(self) -> None:
        check_choice("every", self.every, _PERIODS)
        self._dated: bool | None = None
        self._raw = False

    def split(self, batch: pd.DataFrame, typed: pd.DataFrame) -> tuple[Array, list[Any]]:
        """Each row's group, numbered from 0, and each group's key."""
        if self.by is None:
            return np.zeros(len(batch), dtype=np.intp), [GAP]
        if self.by not in typed:
            self.by = tables.find_column(batch, self.by)
        column = typed[self.by] if self.by in typed else self._untyped(batch[[self.by]])
        if pd.api.types.is_datetime64_any_dtype(column):
            column = column.dt.tz_localize(None).dt.to_period(_PERIODS[self.every])
        groups, keys = pd.factorize(column, use_na_sentinel=False)
        self.check(len(keys))
        return groups, [GAP if pd.isna(key) else key for key in keys]

    def _untyped(self, alone: pd.DataFrame) -> pd.Series:
        if self._dated is not False:
            column = type_table(alone).iloc[:, 0]
            if self._dated is None and column.notna().any():
                self._dated = pd.api.types.is_datetime64_any_dtype(column)
            if self._dated is not False:
                return column
        self._raw = not pd.api.types.is_numeric_dtype(alone.iloc[:, 0])
        return alone.iloc[:, 0]

    def check(self, groups: int) -> None:
        if groups > MOST_GROUPS:
            raise GlassworkError(
                f"The column {self.by!r} has more than {MOST_GROUPS:,} values. Group by one with fewer, such as a region."
            )

    def labels(self, rows: dict[Any, int]) -> list[Any]:
        """Each key's label, given its rows. Spellings of one value get the same label, and 7.0 is 7."""
        keys = list(rows)
        if self._raw:
            # Repeated, since the commonest spelling is the one that is kept.
            repeats = np.ceil(np.array(list(rows.values())) * min(1, 1e5 / sum(rows.values()))).astype(int)
            cells = pd.Series([None if key is GAP else str(key) for key in keys], dtype="str").repeat(repeats)
            column = type_table(pd.DataFrame({self.by: cells.array})).iloc[:, 0]
            keys = [GAP if pd.isna(key) else key for key in column.iloc[repeats.cumsum() - 1]]
        return [int(key) if isinstance(key, float) and key.is_integer() else key for key in keys]

    @staticmethod
    def ordered(labels: Iterable[Any]) -> list[Any]:
        return sorted(labels, key=lambda label: (label is GAP, isinstance(label, str), label))
