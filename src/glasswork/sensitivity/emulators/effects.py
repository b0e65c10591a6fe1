"""Main-effect curves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from glasswork.core.results import Result

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False)
class MainEffects(Result):
    """The output's mean at each value of each input.

    Attributes:
        curves: For each input, a table of `value`, `mean`, and a pointwise interval from `low` to `high`.
    """

    curves: dict[str, pd.DataFrame]
    output: str
    notes: tuple[str, ...]

    def frame(self) -> pd.DataFrame:
        return pd.concat(self.curves, names=["input"]).reset_index("input").reset_index(drop=True)

    def summary(self) -> pd.DataFrame:
        means = self.frame().groupby("input", sort=False)["mean"]
        return means.agg(lowest="min", highest="max")

    def headline(self) -> str:
        return f"The mean of {self.output!r} along each input."

    def remarks(self) -> list[str]:
        return list(self.notes)

    def chart(self) -> "Chart":
        from glasswork.sensitivity import charts

        return charts.main_effects(self)
