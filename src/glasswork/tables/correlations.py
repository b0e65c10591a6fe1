"""The correlation matrix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_share, listing
from glasswork.core.frames import as_frame
from glasswork.core.results import Result
from glasswork.core.types import Table
from glasswork.tables.markers import find_markers

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False)
class Correlation(Result):
    """Correlations between a table's numeric columns. `rows` counts the rows behind each."""

    matrix: pd.DataFrame
    rows: pd.DataFrame
    method: str
    notes: tuple[str, ...]

    def frame(self) -> pd.DataFrame:
        return self.matrix.copy()

    def pairs(self, confidence: float = 0.95) -> pd.DataFrame:
        """Each pair of columns, strongest first, with Fisher's interval, which assumes roughly normal columns."""
        from scipy.special import ndtri

        check_share("confidence", confidence)
        first, second = np.triu_indices(len(self.matrix), 1)
        values, rows = self.matrix.to_numpy()[first, second], self.rows.to_numpy()[first, second]
        inflation = 1 + values**2 / 2 if self.method == "spearman" else 1
        with np.errstate(all="ignore"):
            reach = ndtri(0.5 + confidence / 2) * np.sqrt(inflation / (rows - 3))
            low, high = (np.tanh(np.arctanh(values) + side * reach) for side in (-1, 1))
        names = self.matrix.columns
        pairs = pd.DataFrame(
            {"first": names[first], "second": names[second], "correlation": values, "low": low, "high": high}
        )
        return pairs.sort_values("correlation", key=abs, ascending=False, ignore_index=True)

    def summary(self) -> pd.DataFrame:
        return self.pairs().head(10)

    def headline(self) -> str:
        return f"{self.method.capitalize()} correlations of {len(self.matrix)} columns."

    def remarks(self) -> list[str]:
        return list(self.notes)

    def chart(self) -> "Chart":
        from glasswork.tables.charts import heat_map

        return heat_map(self)


def correlation(table: Table, *, method: str = "pearson") -> Correlation:
    """The "pearson" or "spearman" correlation of each pair of numeric columns, on the rows where both have values."""
    check_choice("method", method, ("pearson", "spearman"))
    frame = as_frame(table)
    names = [name for name in frame.columns if frame[name].dtype.kind in "biuf"]
    if len(names) < 2:
        raise GlassworkError(
            "A correlation needs two numeric columns. Type text with `read`, or encode labels with `one_hot`."
        )
    numbers = frame[names].astype(float)
    notes = [f"Not numeric, so left out: {listing(frame.columns.drop(names))}."] * (
        len(names) < frame.shape[1]
    )
    if markers := find_markers(numbers):
        numbers = numbers.mask(numbers.isin(markers))
        notes.append(f"Likely gap markers in {listing(markers, 4)} count as gaps.")
    filled = np.isfinite(numbers)
    if filled.all(axis=None):
        with np.errstate(all="ignore"):
            values = np.corrcoef(
                (numbers.rank() if method == "spearman" else numbers).to_numpy(), rowvar=False
            )
        varies = (numbers.max() > numbers.min()).to_numpy()
        matrix = pd.DataFrame(np.where(np.outer(varies, varies), values, np.nan), index=names, columns=names)
    else:
        matrix = numbers.where(filled).corr(method)
    ones = filled.astype(np.float32)
    return Correlation(matrix, (ones.T @ ones).astype(int), method, tuple(notes))
