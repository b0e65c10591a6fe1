"""A column laid out along a line, for drawing and for editing: numbers, days since 1970, or positions of levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.sweep import ratio
from glasswork.core.types import Array
from glasswork.explain.columns import Kind, as_cells, as_numbers, kind_of, spell
from glasswork.explorer.query import is_number

_LEVELS_DRAWN, _LEVELS_OFFERED, _BINS, _MOST_STEPS = 8, 200, 24, 40
_LONGEST_TEXT = 10_000


@dataclass(frozen=True, eq=False)
class Axis:
    """`levels` holds a column's levels, the commonest first; the first `drawn` of them lie at 0, 1, 2 and so on."""

    name: str
    kind: Kind
    dtype: Any
    low: float
    high: float
    whole: bool
    levels: pd.Series | None = None
    drawn: int = 0

    @classmethod
    def of(cls, cells: pd.Series) -> "Axis":
        name, kind = str(cells.name), kind_of(cells)
        if kind in ("category", "text"):
            codes, found = pd.factorize(cells, use_na_sentinel=False)
            levels = pd.Series(found[np.argsort(-np.bincount(codes), kind="stable")])
            drawn = min(len(levels), _LEVELS_DRAWN)
            return cls(name, kind, cells.dtype, -0.5, drawn - 0.5, True, levels, drawn)
        numbers = as_numbers(cells)
        numbers = numbers[np.isfinite(numbers)] if np.isfinite(numbers).any() else np.zeros(1)
        # A few outliers would squeeze everything else into a corner.
        low, high = np.quantile(numbers, [0.005, 0.995], method="nearest")
        low, high = (low, high) if low < high else (numbers.min(), numbers.max())
        whole = bool((numbers == np.round(numbers)).all())
        margin = 0.5 * (low == high or (whole and high - low < _MOST_STEPS))
        return cls(name, kind, cells.dtype, float(low - margin), float(high + margin), whole)

    def including(self, cells: pd.Series) -> "Axis":
        """The axis, stretched to hold these cells too."""
        if self.levels is None:
            numbers = as_numbers(cells)
            ends = [self.low, self.high, *numbers[np.isfinite(numbers)]]
            return replace(self, low=float(min(ends)), high=float(max(ends)))
        more = cells[np.isnan(self.place(cells))].drop_duplicates()
        levels = pd.concat([self.levels[: self.drawn], more], ignore_index=True)
        return replace(self, levels=levels, drawn=len(levels), high=len(levels) - 0.5)

    def within(self, centre: float, reach: float) -> "Axis":
        """The part of the axis near `centre`. An axis of levels or of a few whole steps stays as it is."""
        if not reach > 0 or not self.low <= centre <= self.high or (self.whole and reach < 4):
            return self
        return replace(self, low=max(self.low, centre - reach), high=min(self.high, centre + reach))

    def place(self, cells: pd.Series) -> Array:
        """Where cells lie; NaN for those that have no place."""
        if self.levels is None:
            return as_numbers(cells)
        both = pd.concat([self.levels[: self.drawn].astype(object), cells.astype(object)])
        codes = pd.factorize(both, use_na_sentinel=False)[0][self.drawn :]
        return np.where(codes < self.drawn, codes, np.nan)

    def grid(self, points: int) -> pd.Series:
        """Cells spread evenly along the axis."""
        if self.levels is not None:
            return self.levels[: self.drawn]
        numbers = np.linspace(self.low, self.high, points)
        if self.whole:
            numbers = np.unique(np.clip(np.round(numbers), np.ceil(self.low), np.floor(self.high)))
        return pd.Series(as_cells(numbers, self.dtype))

    def histogram(self, cells: pd.Series, groups: list[Array]) -> Array:
        """Groups × bins: the share of each group's rows in each bin. A last bin holds rows with no place."""
        span = self.high - self.low
        count = (
            round(span)
            if self.whole and span <= _MOST_STEPS and span == round(span) and self.low % 1
            else _BINS
        )
        places = self.place(cells)
        inside = np.clip(np.floor((places - self.low) / span * count), 0, count - 1)
        bins = np.where(np.isnan(places), count, inside).astype(int)
        return np.array([ratio(np.bincount(bins[rows], minlength=count + 1), rows.sum()) for rows in groups])

    def describe(self) -> dict[str, Any]:
        levels = None if self.levels is None else [self.show(level) for level in self.levels[: self.drawn]]
        return {
            "name": self.name,
            "kind": self.kind,
            "low": self.low,
            "high": self.high,
            "whole": self.whole,
            "levels": levels,
        }

    def offered(self) -> list[Any]:
        """The levels to choose from when editing."""
        if self.levels is None or self.kind == "text":
            return []
        return sorted(self.show(level) for level in self.levels[:_LEVELS_OFFERED].dropna())

    def show(self, cell: Any) -> float | str | None:
        """A cell as the page holds it: a number, text, or null for a gap."""
        if pd.isna(cell):
            return None
        return float(cell) if self.kind == "number" else spell(cell)

    def read(self, value: Any) -> pd.Series:
        """The inverse of `show`, as a column of one cell."""
        if self.levels is not None and (
            value is None or (isinstance(value, str) and len(value) <= _LONGEST_TEXT)
        ):
            for position, level in enumerate(self.levels if self.kind == "category" else ()):
                if self.show(level) == value:
                    return self.levels.iloc[[position]].reset_index(drop=True)
            return pd.Series(
                [np.nan if value is None else value], dtype=self.dtype if self.dtype == "str" else object
            )
        if self.levels is None and (value is None or (self.kind == "number" and is_number(value))):
            return pd.Series(as_cells(np.array([value], dtype=float), self.dtype))
        if self.kind == "date" and isinstance(value, str):
            moment = pd.to_datetime(value, format="ISO8601", errors="coerce")
            if not pd.isna(moment):
                return pd.Series([moment.tz_localize(None).tz_localize(getattr(self.dtype, "tz", None))])
        wanted = {"number": "a number", "date": "a date such as 2024-03-31"}.get(self.kind, "text")
        raise GlassworkError(f"{self.name} takes {wanted}; got {str(value)[:60]!r}.")
