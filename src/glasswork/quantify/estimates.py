"""Prevalences with their intervals: for one batch, or for each group of its rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import listing
from glasswork.core.results import Result
from glasswork.core.types import Array
from glasswork.quantify.mixture import MISFIT

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_ASSUMED = {
    "prior": "Prior shift: taken to differ from the training rows only in the mix of classes.",
    "covariate": "Covariate shift: the features moved, so the estimate is the mean calibrated probability.",
    "either": "Either shift: the data cannot tell prior from covariate shift, so the interval spans both.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    """Each class's share of the population behind a batch.

    Attributes:
        value, low, high: One entry a class, in the order of `classes`. Each interval holds on its own.
        training: The classes' shares of the training rows.
        shift: What the estimate allows for: "prior", "covariate", "either", or "none" for a method that
            does not correct for prior shift.
        mixture_p_value: Of the test that the batch is a mixture of the training classes; None if not tested.
        blind: The classes that the classifier cannot tell from the others.
        reason: The evidence for `shift`, where the data chose it.
        unfamiliar: The columns in which most of the batch's values are unlike any training row's.
    """

    classes: Array
    value: Array
    low: Array
    high: Array
    confidence: float
    rows: int
    training: Array
    method: str
    shift: str = "prior"
    mixture_p_value: float | None = None
    blind: tuple[Any, ...] = ()
    reason: str = ""
    unfamiliar: tuple[str, ...] = ()

    @property
    def fits_mixture(self) -> bool | None:
        """False when the batch does not look like any mixture of the training classes; None if not tested."""
        return None if self.mixture_p_value is None else self.mixture_p_value >= MISFIT

    def frame(self) -> pd.DataFrame:
        columns = {"prevalence": self.value, "low": self.low, "high": self.high, "training": self.training}
        return pd.DataFrame({"class": self.classes, **columns})

    def chart(self) -> "Chart":
        from glasswork.quantify.charts import estimate_chart

        return estimate_chart(self)

    def headline(self) -> str:
        if len(self.blind) == len(self.classes):
            return f"The prevalences of these {self.rows:,} rows cannot be estimated."
        return f"Prevalences from {self.rows:,} rows by {self.method}, with {100 * self.confidence:g}% intervals."

    def remarks(self) -> list[str]:
        chosen = [f"{_ASSUMED[self.shift]} {self.reason}"] if self.reason else []
        return chosen + self.warnings()

    def warnings(self) -> list[str]:
        """Why the numbers may mislead; empty if nothing was found."""
        found = []
        if self.shift == "none":
            found.append(
                f"{self.method} does not correct for prior shift: if the mix of classes has changed, the truth can "
                "lie far outside this interval. PACC, EMQ and KDEyML correct for it."
            )
        if len(self.blind) == len(self.classes):
            found.append(
                "On its held-out rows the classifier is not clearly better than chance, so any mix of classes "
                "could have given these scores. Use better features or more labelled rows."
            )
        elif self.blind:
            found.append(
                f"The classifier cannot tell {listing(self.blind)} from the other classes, "
                "so there the interval is all that the others leave."
            )
        if self.fits_mixture is False and self.shift == "prior":
            found.append(
                "The batch does not look like any mixture of the training classes, so this estimate cannot be "
                "trusted. Its features have moved, or it holds a new class."
            )
        if self.unfamiliar:
            found.append(
                f"Most values of {listing(self.unfamiliar)} are unlike any in the training rows, so the model's "
                "errors there are unknown and the interval may miss. Check for new units, new labels or gaps."
            )
        return found


@dataclass(frozen=True, repr=False, eq=False)
class GroupEstimates(Result):
    """An `Estimate` for each value of the column `by`: `result["FL"]` gives one.

    `value`, `low` and `high` are groups × classes. With two classes, `positive` is the position of the one shown.
    """

    by: str
    estimates: dict[Any, Estimate]
    positive: int | None = None

    def __getitem__(self, group: Any) -> Estimate:
        return self.estimates[group]

    @property
    def groups(self) -> list[Any]:
        return list(self.estimates)

    @property
    def classes(self) -> Array:
        return self[self.groups[0]].classes

    @property
    def value(self) -> Array:
        return np.array([estimate.value for estimate in self.estimates.values()])

    @property
    def low(self) -> Array:
        return np.array([estimate.low for estimate in self.estimates.values()])

    @property
    def high(self) -> Array:
        return np.array([estimate.high for estimate in self.estimates.values()])

    def frame(self) -> pd.DataFrame:
        parts = [one.frame().assign(rows=one.rows, shift=one.shift) for one in self.estimates.values()]
        frame = pd.concat(parts, ignore_index=True)
        labels = [group for group in self.groups for _ in self.classes]
        frame.insert(0, f"by {self.by}" if self.by in frame.columns else self.by, labels)
        return frame

    def summary(self) -> pd.DataFrame:
        frame = self.frame().drop(columns="training")
        return frame if self.positive is None else frame.iloc[self.positive :: 2].reset_index(drop=True)

    def chart(self) -> "Chart":
        from glasswork.quantify.charts import groups_chart

        return groups_chart(self)

    def headline(self) -> str:
        rows = sum(one.rows for one in self.estimates.values())
        return f"Prevalences by {self.by} from {rows:,} rows, with {100 * self[self.groups[0]].confidence:g}% intervals."

    def remarks(self) -> list[str]:
        shifts = {one.shift for one in self.estimates.values()}
        warned: dict[str, list[Any]] = {}
        for group, one in self.estimates.items():
            for warning in one.warnings():
                warned.setdefault(warning, []).append(group)
        return [text for shift, text in _ASSUMED.items() if shift in shifts] + [
            f"For {listing(groups)}: {warning}" for warning, groups in warned.items()
        ]
