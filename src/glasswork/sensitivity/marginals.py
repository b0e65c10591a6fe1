"""The distribution of one input. Values are floats throughout: a level is its position among the levels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.space import Choice, Float, Int
from glasswork.core.types import Array

# Where an input has no end, grids stop this far short of it, in probability.
_TAIL = 0.025
_PLAIN = (int, float)


class Marginal(ABC):
    @property
    def whole(self) -> bool:
        """Whether its values are integers, and are handed on as such."""
        return False

    @abstractmethod
    def quantile(self, unit: Array) -> Array:
        """The values at these probabilities."""

    @property
    def levels(self) -> pd.Series | None:
        return None

    @property
    def nominal(self) -> bool:
        """Whether its values have no order."""
        return self.levels is not None and self.levels.dtype.kind not in "mM"

    @property
    def continuous(self) -> bool:
        return True

    @cached_property
    def ends(self) -> Array:
        return self.quantile(np.array([0.0, 1.0]))

    def grid(self, unit: Array) -> Array:
        """Like `quantile`, but finite at 0 and 1."""
        bounded = not np.isinf(self.ends).any()
        return self.quantile(unit if bounded else _TAIL + (1 - 2 * _TAIL) * unit)

    @property
    def extremes(self) -> tuple[float, ...]:
        """A low and a high value, both finite."""
        return tuple(self.grid(np.array([0.0, 1.0])))

    def decode(self, values: Array) -> Any:
        """Values as the user knows them."""
        if self.levels is not None:
            return self.levels.take(values.astype(np.intp)).reset_index(drop=True)
        return values.astype(np.int64) if self.whole and (values % 1 == 0).all() else values

    def decode_one(self, value: float) -> Any:
        if self.levels is not None:
            return self.levels.iloc[int(value)]
        return int(value) if self.whole and value.is_integer() else value

    def encode(self, column: pd.Series) -> Array:
        """The inverse of `decode`. A level matches by value or by spelling, as it comes back from a file."""
        if self.levels is None:
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            unread = np.isnan(values) & column.notna().to_numpy()
            if unread.any():
                raise GlassworkError(
                    f"The input {column.name!r} takes numbers; got {listing(column[unread], 3)}."
                )
            return values
        position = {spelling(level): code for code, level in enumerate(self.levels)}
        position |= {str(level): code for code, level in enumerate(self.levels)}
        cells, found = pd.factorize(column, use_na_sentinel=False)
        codes = [position.get(str(level), position.get(spelling(level))) for level in found]
        if None in codes:
            raise GlassworkError(
                f"The input {column.name!r} has no level {str(found[codes.index(None)])!r}. "
                f"Its levels are {listing(self.levels)}."
            )
        return np.array(codes, dtype=float)[cells]


def spelling(level: Any) -> str:
    try:
        return repr(float(level))
    except (TypeError, ValueError):
        return str(level).strip().casefold()


@dataclass(frozen=True, eq=False)
class Uniform(Marginal):
    low: float
    high: float

    def quantile(self, unit: Array) -> Array:
        return self.low + (self.high - self.low) * unit

    @property
    def extremes(self) -> tuple[float, ...]:
        return self.low, self.high


@dataclass(frozen=True, eq=False)
class Distribution(Marginal):
    """One of SciPy's, frozen or of the newer kind."""

    source: Any

    @property
    def whole(self) -> bool:
        return not self.continuous

    def quantile(self, unit: Array) -> Array:
        inverse = self.source.ppf if hasattr(self.source, "ppf") else self.source.icdf
        # A discrete distribution's quantile at 0 lies one step below its support.
        return np.asarray(inverse(unit if self.continuous else np.maximum(unit, 1e-300)), dtype=float)

    @cached_property
    def continuous(self) -> bool:
        return not hasattr(self.source, "pmf") or (
            hasattr(self.source, "icdf") and not self.source.pmf(self.source.median())
        )


@dataclass(frozen=True, eq=False)
class Observed(Marginal):
    """Equally likely values: a column of a table, with its gaps, or a set of levels or steps."""

    values: Array
    labels: pd.Series | None = None
    #: Whether `values` already stand in the order that `quantile` should follow.
    arranged: bool = False
    integers: bool = False

    @property
    def whole(self) -> bool:
        return self.integers

    @property
    def levels(self) -> pd.Series | None:
        return self.labels

    @property
    def continuous(self) -> bool:
        return False

    @property
    def extremes(self) -> tuple[float, ...]:
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    @cached_property
    def ordered(self) -> Array:
        return self.values if self.arranged else np.sort(self.values)

    def quantile(self, unit: Array) -> Array:
        count = len(self.values)
        return self.ordered[np.minimum((unit * count).astype(np.intp), count - 1)]


def observe(column: pd.Series) -> Observed:
    """A column's own distribution."""
    if pd.api.types.is_any_real_numeric_dtype(column.dtype):
        return Observed(column.to_numpy(float, na_value=np.nan), integers=column.dtype.kind in "iu")
    codes, levels = pd.factorize(column, sort=column.dtype.kind in "mMb", use_na_sentinel=False)
    return Observed(codes.astype(float), pd.Series(levels))


def as_marginal(name: str, given: Any) -> Marginal:
    """What a user wrote for one input."""
    if (
        type(given) is tuple
        and len(given) == 2
        and type(given[0]) in _PLAIN
        and type(given[1]) in _PLAIN
        and -np.inf < given[0] < given[1] < np.inf
    ):
        return Uniform(float(given[0]), float(given[1]))  # The usual case, spared the slower checks below.
    if isinstance(given, Marginal):
        return given
    if isinstance(given, Choice):
        return Observed(np.arange(len(given.values), dtype=float), pd.Series(list(given.values)))
    if isinstance(given, Float | Int):
        return _span(name, given)
    if _is_number(given):
        return Observed(np.array([float(given)]), integers=isinstance(given, Integral))
    if isinstance(given, tuple | list | np.ndarray) and len(given) == 2 and all(map(_is_number, given)):
        if not -np.inf < given[0] < given[1] < np.inf:
            raise GlassworkError(
                f"The range of {name!r} must rise from one finite number to another; got {given}."
            )
        return Uniform(float(given[0]), float(given[1]))
    if hasattr(given, "ppf") or hasattr(given, "icdf"):
        marginal = Distribution(given)
        try:
            sound = np.isfinite(marginal.quantile(np.array(0.5)).item())
        except (TypeError, ValueError):
            sound = False
        if not sound:
            raise GlassworkError(
                f"The distribution of {name!r} needs valid parameters, as in scipy.stats.norm(5, 1)."
            )
        return marginal
    raise GlassworkError(
        f"Cannot read the input {name!r}: {given!r}. Give a range such as (0, 1), a SciPy distribution, "
        'or levels such as gw.Choice(["soft", "hard"]).'
    )


def _span(name: str, span: Float | Int) -> Marginal:
    from scipy import stats

    if span.step is None:
        uniform = as_marginal(name, (span.low, span.high))
        return Distribution(stats.loguniform(span.low, span.high)) if span.log else uniform
    if span.log:
        raise GlassworkError(
            f"The input {name!r} cannot be both logarithmic and stepped. Use Float(log=True)."
        )
    if span.step == 1 and isinstance(span, Int):
        return Distribution(stats.randint(span.low, span.high + 1))
    steps = np.arange(span.low, span.high + span.step * 1e-9, span.step, dtype=float)
    return Observed(steps, integers=isinstance(span, Int))


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)
