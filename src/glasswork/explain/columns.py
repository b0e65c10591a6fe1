"""A user's column as numbers or as levels, and back: what rules and neighbourhoods need to know of a table."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.types import Array

Kind = Literal["number", "date", "category", "text"]
_DAY = pd.Timedelta(days=1)
_LEAST_TEXT_LEVELS, _LEAST_TEXT_WORDS = 30, 3


def is_ordered(dtype: Any) -> bool:
    """Whether cells of this type are numbers or dates. Booleans are levels."""
    return dtype.kind in "iufM" and not isinstance(dtype, pd.CategoricalDtype)


def kind_of(cells: pd.Series) -> Kind:
    """Free text is a column with many distinct cells of several words each."""
    if is_ordered(cells.dtype):
        return "date" if cells.dtype.kind == "M" else "number"
    levels = cells.iloc[:2000].dropna().unique()
    if len(levels) < _LEAST_TEXT_LEVELS:
        return "category"
    return (
        "text"
        if np.mean([len(str(level).split()) for level in levels[:200].tolist()]) >= _LEAST_TEXT_WORDS
        else "category"
    )


def as_numbers(cells: pd.Series) -> Array:
    """Numbers as floats and dates as days since 1970, with NaN for gaps."""
    if cells.dtype.kind == "M":
        cells = (cells - pd.Timestamp(0, tz=cells.dt.tz)) / _DAY
    return cells.to_numpy(dtype=float, na_value=np.nan)


def as_cells(numbers: Array, dtype: Any) -> Any:
    """The inverse of `as_numbers`. Numbers stay floats unless they are whole and `dtype` is an integer type."""
    if dtype.kind == "M":
        seconds = np.round(numbers * 86_400)
        moments = pd.DatetimeIndex(
            np.where(np.isnan(seconds), -(2.0**63), seconds).astype("i8").view("M8[s]")
        )
        zone = getattr(dtype, "tz", None)
        return moments if zone is None else moments.tz_localize("UTC").tz_convert(zone)
    if dtype.kind in "iu" and (numbers == np.round(numbers)).all():
        return numbers.astype(np.int64)
    return numbers


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and below `high`."""
    if low <= 0 < high:
        return 0.0
    if not np.isfinite(high - low):
        return low if np.isfinite(low) else high - max(1.0, abs(high))
    coarsest = -int(np.ceil(np.log10(max(abs(low), abs(high)))))
    for digits in range(coarsest, coarsest + 16):
        for candidate in (round(float(low + high) / 2, digits), round(float(low), digits)):
            if low <= candidate < high:
                return candidate
    return low


def spell(value: Any) -> str:
    """A cell in words, with every digit that it has."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return value.strftime("%Y-%m-%d" if value == value.normalize() else "%Y-%m-%d %H:%M:%S")
    if isinstance(value, float | np.floating):
        # Years and codes read better without a separator.
        return f"{value:,.12g}" if abs(float(value)) >= 10_000 else f"{value:.12g}"
    return str(value)
