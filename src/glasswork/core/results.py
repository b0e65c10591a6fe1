"""The base of every analysis's result."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

from glasswork.core.page import format_cell, table

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_ROWS_SHOWN = 30


class Result(ABC):
    """Subclasses are `@dataclass(frozen=True, repr=False, eq=False)`."""

    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """The result as a table."""

    @abstractmethod
    def chart(self) -> "Chart":
        """The result as an Altair chart."""

    @abstractmethod
    def headline(self) -> str:
        """What this is, or what it found, in a sentence."""

    def remarks(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        return []

    def summary(self) -> pd.DataFrame:
        """The table to print, where the whole frame would be too much."""
        return self.frame()

    def __repr__(self) -> str:
        summary = self.summary()
        body = summary.to_string(
            max_rows=_ROWS_SHOWN, float_format=format_cell, na_rep="", index=_has_labels(summary)
        )
        return "\n".join([self.headline(), *([body] if len(summary) else []), *self.remarks()])

    def _repr_html_(self) -> str:
        shown = with_labels(self.summary())
        remarks = Markup().join(Markup("<p>{}</p>").format(remark) for remark in self.remarks())
        return Markup("<p><b>{}</b></p>{}{}").format(
            self.headline(), table(shown, limit=_ROWS_SHOWN), remarks
        )


def with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index as a column, if the index says anything."""
    return frame.reset_index(allow_duplicates=True) if _has_labels(frame) else frame


def _has_labels(frame: pd.DataFrame) -> bool:
    return not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None
