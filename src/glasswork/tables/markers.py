"""Numbers that stand for "no value", such as -999, and outliers."""

import re

import numpy as np
import pandas as pd

from glasswork.core.frames import as_vector
from glasswork.core.types import Array

_NINES = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-999\.25|-32768|32767|65535|2147483647|-2147483648")
_ROUND = re.compile(r"-[1-9]0{2,}|-9")


def find_markers(frame: pd.DataFrame) -> dict[str, list[float]]:
    """The likely gap markers in each numeric column.

    A marker is a repeated value at one end of a column that stands apart from the rest: further from it than
    the rest is wide, or the only negative value. A run of nines needs no more; a round number such as -200
    could be a real loss, so it must do this in two columns.
    """
    found: dict[str, list[float]] = {}
    for name, column in frame.items():
        if column.dtype.kind in "if" and (ends := _lone_ends(column.to_numpy(float, na_value=np.nan))):
            found[str(name)] = ends
    seen = [marker for ends in found.values() for marker in ends]
    markers = {
        name: [marker for marker in ends if _NINES.fullmatch(f"{marker:.12g}") or seen.count(marker) > 1]
        for name, ends in found.items()
    }
    return {name: ends for name, ends in markers.items() if ends}


def _lone_ends(values: Array) -> list[float]:
    if not len(values):
        return []
    ends = [float(end) for end in {np.fmin.reduce(values), np.fmax.reduce(values)}]
    ends = [end for end in sorted(ends) if _NINES.fullmatch(f"{end:.12g}") or _ROUND.fullmatch(f"{end:.12g}")]
    rest = values[np.isfinite(values) & ~np.isin(values, ends)] if ends else values[:0]
    if not len(rest):
        return []
    low, high, kinds = rest.min(), rest.max(), len(pd.unique(rest[:10_000]))
    return [
        end
        for end in ends
        if (values == end).sum() >= (1 if end <= -999 and low >= 0 else 3)
        # 999 may be the dearest of a few prices.
        and (end < 0 <= low or (max(low - end, end - high) > high - low and kinds >= 10))
    ]


def outlier_fences(values: Array) -> tuple[float, float]:
    """The bounds beyond which a value is an outlier; see `outliers`."""
    finite = values[np.isfinite(values)]
    if len(finite) < 8:
        return -np.inf, np.inf
    least, low, middle, high, most = np.quantile(finite, [0.01, 0.25, 0.5, 0.75, 0.99])
    if low == high:
        return (-np.inf, np.inf) if least == most else (least - 3 * (most - least), most + 3 * (most - least))
    # Each side gets at least its own spread, so that the long tail of a skewed column is not all outliers.
    below, above = (3 * max(high - low, 2 * side) for side in (middle - low, high - middle))
    return float(low - below), float(high + above)


def outliers(values: Array) -> Array:
    """Which values lie far outside the rest: more than three interquartile ranges beyond a quartile.

    The range is widened on the long side of a skewed column. Where the quartiles coincide, as in a column
    of mostly zeros, the 1st and 99th percentiles take their place. Gaps are not outliers.
    """
    numbers = as_vector(values, "values").astype(float)
    low, high = outlier_fences(numbers)
    return np.asarray((numbers < low) | (numbers > high))
