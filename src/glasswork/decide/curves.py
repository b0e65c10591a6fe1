"""Every cut-off at once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.results import Result
from glasswork.core.sweep import Counts
from glasswork.decide.cutoffs import RATES
from glasswork.decide.scored import scored

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False)
class Curves(Result):
    """Counts and rates at each distinct score, from flagging no row to flagging all."""

    counts: Counts
    positive: Any

    def frame(self) -> pd.DataFrame:
        names = ("cutoff", "true_positives", "false_positives", *RATES)
        return pd.DataFrame({name: getattr(self.counts, name) for name in names})

    def summary(self) -> pd.DataFrame:
        tenths = np.unique(np.searchsorted(self.counts.flagged, np.arange(1, 11) / 10))
        return self.frame().iloc[tenths].reset_index(drop=True)

    def headline(self) -> str:
        return f"Flagging {self.positive!r} at {len(self.counts.cutoff) - 1:,} possible cut-offs."

    def chart(self, kind: str = "tradeoff") -> "Chart":
        """`kind` is "tradeoff" (rates against the cut-off), "roc" or "precision_recall"."""
        from glasswork.decide import charts

        return charts.curve(self.counts, kind)


def curves(y: Any, scores: Any, *, positive: Any = None) -> Curves:
    """The ROC and precision-recall curves, and sensitivity and specificity against the cut-off."""
    rows = scored(y, scores, positive)
    return Curves(rows.counts, rows.positive)
