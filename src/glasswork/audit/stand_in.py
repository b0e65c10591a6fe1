"""A quick model of any table, for where the audit needs one of its own: one penalised curve a column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array


@dataclass(frozen=True)
class Encoder:
    """From a table to a matrix, and the kind of each of the matrix's columns."""

    encode: Callable[[pd.DataFrame], Array]
    kinds: list[str]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        try:
            cleaner = tables.Cleaner(max_terms=100, max_levels=100).fit(frame)
        except GlassworkError:  # No column is of any use, so the model is a constant.
            return cls(lambda rows: np.zeros((len(rows), 1)), ["number"])
        return cls(cleaner.transform, [column.kind for column in cleaner.columns_])
