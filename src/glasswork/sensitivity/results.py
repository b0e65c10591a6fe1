"""What the results of all methods share: some measures for each input, most with an interval."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from glasswork.core.errors import listing
from glasswork.core.results import Result
from glasswork.core.types import Array
from glasswork.sensitivity.runs import Runs

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


class Estimate(NamedTuple):
    """Three arrays of outputs × factors. One more row than there are outputs stands for all of them together."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def around(cls, value: Array, half_width: Array) -> Self:
        return cls(value, value - half_width, value + half_width)

    def as_share(self) -> "Estimate":
        """For a truth between 0 and 1. An estimate outside is kept, and its interval reaches the nearest end."""
        low = np.minimum(self.value, np.clip(self.low, 0, 1))
        return Estimate(self.value, low, np.maximum(self.value, np.clip(self.high, 0, 1)))

    def columns(self, which: slice | Array) -> "Estimate":
        return Estimate(*(part[:, which] for part in self))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Indices(Result):
    """Each measure has one value a factor, and its interval is factors × 2. Many outputs add a first axis.

    Attributes:
        names: The inputs, or their groups.
        outputs: The outputs' names; None for a single one.
        data: The runs, for further questions at no cost.
        confidence: The intervals' level.
        aggregated: With many outputs, shares of their summed variance, where the method has such shares.
    """

    names: tuple[str, ...]
    outputs: tuple[str, ...] | None
    data: Runs
    confidence: float
    notes: tuple[str, ...] = ()
    aggregated: Self | None = field(default=None)

    TITLE: ClassVar[str]
    #: The measures in the table, with their labels; the last of `CHARTED` ranks the inputs.
    MEASURES: ClassVar[dict[str, str]]
    CHARTED: ClassVar[tuple[str, ...]]
    AXIS: ClassVar[str] = "Share of the output's variance"

    @classmethod
    def build(
        cls,
        data: Runs,
        names: tuple[str, ...],
        confidence: float,
        notes: list[str],
        measures: dict[str, Estimate | Array],
        **rest: Any,
    ) -> Self:
        """From measures whose first axis is the outputs."""
        arrays: dict[str, Array] = {}
        for name, measure in measures.items():
            if isinstance(measure, Estimate):
                arrays[name], arrays[f"{name}_interval"] = measure.value, np.stack(measure[1:], axis=-1)
            else:
                arrays[name] = measure
        count = data.outputs.shape[1]
        common = {
            "names": names,
            "data": data,
            "confidence": confidence,
            "notes": (*notes, *data.notes),
            **rest,
        }

        def pick(rows: int | slice, outputs: tuple[str, ...] | None, aggregated: Self | None = None) -> Self:
            picked: dict[str, Any] = {name: array[rows] for name, array in arrays.items()}
            return cls(outputs=outputs, aggregated=aggregated, **common, **picked)

        if data.flat:
            return pick(0, None)
        together = all(len(array) > count for array in arrays.values())
        return pick(slice(count), data.output_names, pick(count, None) if together else None)

    @property
    def runs(self) -> int:
        """How many runs it rests on."""
        return len(self.data)

    def frame(self) -> pd.DataFrame:
        """A row for each input; with many outputs, for each output and input."""
        columns = {}
        for name in self.MEASURES:
            columns[name] = getattr(self, name).ravel()
            if (interval := getattr(self, f"{name}_interval", None)) is not None:
                columns[f"{name}_low"], columns[f"{name}_high"] = interval.reshape(-1, 2).T
        if self.outputs is None:
            return pd.DataFrame(columns, index=pd.Index(self.names, name="input"))
        return pd.DataFrame(
            columns, pd.MultiIndex.from_product([self.outputs, self.names], names=["output", "input"])
        )

    def summary(self) -> pd.DataFrame:
        frame = (self.aggregated or self).frame()
        if self.AXIS == Indices.AXIS:
            frame = frame.round(4) + 0.0
        if frame.index.nlevels > 1:
            return frame
        return frame.sort_values(
            self.CHARTED[-1], key=None if self.AXIS == Indices.AXIS else abs, ascending=False, kind="stable"
        )

    def headline(self) -> str:
        count = len(self.data.output_names)
        scope = ""
        if not self.data.flat:
            together = self.outputs is None or self.aggregated is not None
            scope = f" of {count:,} outputs{' together' * together}"
        has_intervals = any(hasattr(self, f"{name}_interval") for name in self.MEASURES)
        level = f", with {self.confidence * 100:g}% intervals" * has_intervals
        return f"{self.TITLE}{scope} from {self.runs:,} runs{level}."

    def remarks(self) -> list[str]:
        shown, remarks = self.aggregated or self, []
        if shown.outputs is None and self.AXIS == Indices.AXIS:
            for name in self.CHARTED:
                value, interval = getattr(shown, name), getattr(shown, f"{name}_interval")
                below = np.array(self.names)[(value < -5e-5) & (interval[:, 1] >= 0)]
                if len(below):
                    remarks.append(f"Negative, and indistinguishable from zero: {name} of {listing(below)}.")
        return [*remarks, *self.notes]

    def chart(self) -> "Chart":
        """Bars with intervals; for many outputs, a line an input or a heat map."""
        from glasswork.sensitivity import charts

        return charts.bars(self) if self.outputs is None else charts.by_output(self)
