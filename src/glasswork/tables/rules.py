"""How one column is read and encoded. A rule's fields are plain data, and part of the study format."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.tables.cells import NO_VALUE, Distinct, among, as_text, loose, matching
from glasswork.tables.dates import (
    ORDERS,
    dates_from_numbers,
    parse_clocks,
    parse_dates,
    unsettled_order,
)
from glasswork.tables.infer import native_values, plain_numbers, proves_point
from glasswork.tables.levels import TRUTH
from glasswork.tables.notes import Notes, agreed
from glasswork.tables.numbers import Numbers, is_currency, parse_numbers

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")


class Column(NamedTuple):
    """One column of a Cleaner's matrix, made from the user's column `features_[source]`.

    A "category" holds `levels` codes: one for each common level, by falling frequency, and a last one for
    all rare and unseen levels.
    """

    name: str
    source: int
    kind: Literal["number", "category", "term"]
    levels: int = 0


class Reread(NamedTuple):
    """A column's typed values (None if it was typed already), and which cells could not be read."""

    values: Any = None
    unread: Array | None = None


class Source:
    """A new table, for the rules that need to know how its other columns are spelled."""

    def __init__(self, frame: pd.DataFrame, rules: dict[str, "Rule"]) -> None:
        self.frame, self.rules = frame, rules

    @cached_property
    def notes(self) -> Notes:
        return Notes.of(self.frame)

    def _proven(self, kind: type, prove: Callable[[Any], str | None]) -> dict[str, str]:
        labels = [label for label, rule in self.rules.items() if isinstance(rule, kind)]
        texts = {
            label: self.frame[label].head(500) for label in labels if self.frame[label].dtype.kind == "O"
        }
        found = {label: prove(Distinct.of(as_text(cells)).values) for label, cells in texts.items()}
        return {label: spelling for label, spelling in found.items() if spelling}

    @cached_property
    def mark(self) -> str | None:
        return agreed(
            self.notes.marks | self._proven(NumberRule, lambda texts: parse_numbers(texts).proven_mark())
        )

    @cached_property
    def new_order(self) -> str | None:
        """The date order of those columns that prove to be written otherwise than in training."""
        found = self.notes.orders | self._proven(DateRule, lambda texts: parse_dates(texts).proven_order())
        rules = {label: rule for label, rule in self.rules.items() if isinstance(rule, DateRule)}
        return agreed(
            {key: order for key, order in found.items() if key in rules and order != rules[key].order}
        )


@dataclass(frozen=True)
class Rule(ABC):
    kind: ClassVar[str]
    name: str

    @abstractmethod
    def retype(self, column: pd.Series, source: Source) -> Reread:
        """The column as it was typed in training."""

    @abstractmethod
    def encode(self, column: pd.Series, out: Array) -> None:
        """Fill `out`, which is rows × this rule's columns, from a typed column."""

    @abstractmethod
    def describe(self) -> str: ...

    def columns(self, source: int) -> list[Column]:
        return [Column(self.name, source, "number")]


@dataclass(frozen=True)
class NumberRule(Rule):
    """`low`, `middle` and `high` are the least, median and greatest magnitude in training, apart from zero."""

    kind = "number"
    low: float
    middle: float
    high: float
    unit: str
    mark: str
    markers: list[float]

    def retype(self, column: pd.Series, source: Source) -> Reread:
        values, unread = native_values(column), None
        if values is None:
            values, unread, unit = self._parse(column, source)
        elif values.dtype.kind == "M":  # A spreadsheet's count of days, shown as a date.
            values, unit = (values - np.datetime64("1899-12-30")) / _DAY, ""
        else:
            unit = source.notes.units.get(str(column.name), "") if source.frame.attrs else ""
            if not self._accepts(unit, values):
                raise GlassworkError(
                    f"Column {self.name!r} is in {unit!r}, but was {repr(self.unit) if self.unit else 'bare numbers'} "
                    "in training. Convert it in the file."
                )
        is_typed = column.dtype == np.float64
        wrong = np.isinf(values)
        if wrong.any():
            unread = wrong if unread is None else unread | wrong
        for marker in self.markers:
            wrong = wrong | (values == marker)
        if wrong.any():
            values, is_typed = np.where(wrong, np.nan, values), False
        if (unit == "%") != (self.unit == "%") and (factor := self._percent_factor(values)) != 1:
            values, is_typed = np.round(values * factor, 12), False
        return Reread(None if is_typed else values.astype(float, copy=False), unread)

    def _accepts(self, unit: str, values: Array) -> bool:
        if not unit or unit.casefold() == self.unit.casefold():
            return True
        return not self.unit and (unit == "%" or is_currency(unit) or self._distance(values) == 0)

    def _percent_factor(self, values: Array) -> float:
        """Whether 12 means what 12% did in training, or 12% what 12 did."""
        if self.unit == "%":
            return 0.01 if _magnitude(values) > max(1, 3 * self.high) else 1
        return 100 if self.high > 1 and self._distance(values * 100) <= self._distance(values) else 1

    def _distance(self, values: Array) -> float:
        """By how many powers of ten the values' typical size lies outside the training range."""
        size = _magnitude(values)
        return (
            float(max(0, np.log10(self.low / size), np.log10(size / self.high))) if size and self.low else 0
        )

    def _parse(self, column: pd.Series, source: Source) -> tuple[Array, Array | None, str]:
        cells = as_text(column)
        values = None if source.notes.decimal == "," else plain_numbers(cells)
        if values is not None and (proves_point(cells) or not matching(cells, r"\.\d{3}$").any()):
            return values, None, ""
        distinct = Distinct.of(cells)
        numbers = parse_numbers(distinct.values)
        values = numbers.values(self._mark(numbers, source))
        unit = numbers.main_unit(distinct.counts())
        unit = unit if self._accepts(unit, values) else self.unit
        readable = numbers.in_unit(unit or self.unit) | (numbers.in_unit("") & (not unit))
        values = np.where(readable, values, np.nan)
        unread = ~readable & ~among(distinct.values, NO_VALUE)
        if unread.any() and self.low == self.high == 1:  # A column of 0 and 1, now written as no and yes.
            values[unread] = [
                TRUTH.get(loose(text), np.nan) for text in distinct.values.filter(unread).to_pylist()
            ]
            unread &= np.isnan(values)
        return values[distinct.codes], unread[distinct.codes], unit

    def _mark(self, numbers: Numbers, source: Source) -> str:
        mark = source.notes.decimal or numbers.proven_mark()
        if mark or not numbers.two_ways.any():
            return mark or "."
        # The two readings differ a thousandfold, so the training values usually tell them apart.
        by_point, by_comma = (self._distance(side[numbers.two_ways]) for side in numbers[:2])
        if abs(by_point - by_comma) > 1:
            return "." if by_point < by_comma else ","
        if source.mark or "." not in source.notes.doubtful:
            is_comma_separated = source.notes.source and not source.notes.doubtful
            return source.mark or ("." if is_comma_separated else self.mark)
        # The file was saved with semicolons, so the training file's mark says little about it.
        nearness = [
            abs(np.log(_magnitude(side[numbers.two_ways]) / (self.middle or 1))) for side in numbers[:2]
        ]
        return "." if nearness[0] <= nearness[1] else ","

    def encode(self, column: pd.Series, out: Array) -> None:
        out[:, 0] = column.to_numpy()

    def describe(self) -> str:
        unit = {"": "", "%": ", with 12% read as 0.12"}.get(self.unit, f" in {self.unit}")
        mark = ", with a decimal comma" if self.mark == "," else ""
        markers = " and ".join(f"{marker:.12g}" for marker in self.markers)
        return f"Numbers{unit}{mark}." + (
            f" {markers} is a likely gap marker, and counts as a gap." if markers else ""
        )


def _magnitude(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(float))
    return float(np.median(sizes)) if len(sizes) else 0


DATE_PARTS: dict[str, Callable[[Array], Array]] = {
    "time": lambda stamps: (stamps - _EPOCH) / _DAY,
    "month": lambda stamps: (
        (stamps.astype("datetime64[M]") - np.datetime64("1970-01")) / np.timedelta64(1, "M") % 12 + 1
    ),
    "day": lambda stamps: np.floor((stamps - stamps.astype("datetime64[M]")) / _DAY) + 1,
    "weekday": lambda stamps: (np.floor((stamps - _EPOCH) / _DAY) + 3) % 7,
    "hour": lambda stamps: (stamps - stamps.astype("datetime64[D]")) / np.timedelta64(1, "h"),
}


@dataclass(frozen=True)
class DateRule(Rule):
    """`parts` are keys of DATE_PARTS; "time" counts days since 1970 and "weekday" starts at 0 on Monday."""

    kind = "date"
    order: str | None
    parts: list[str]

    def retype(self, column: pd.Series, source: Source) -> Reread:
        values = native_values(column)
        if values is not None and values.dtype.kind == "M":
            return Reread(None if values.dtype == column.dtype else values)
        distinct = Distinct.of(as_text(column))
        dates = parse_dates(distinct.values)
        notes = source.notes
        order = "ymd" if (notes.dates or self.order) == "ymd" else notes.orders.get(str(column.name))
        order = order or dates.proven_order() or notes.dates
        if not order and dates.two_ways.any():
            order = source.new_order or self.order
            if not order:
                raise unsettled_order(self.name, distinct.values[int(np.argmax(dates.two_ways))].as_py())
        stamps = dates.values(order)
        unread = np.isnat(stamps) & ~among(distinct.values, NO_VALUE)
        if unread.any():
            stamps = np.where(unread, dates_from_numbers(parse_numbers(distinct.values).values(".")), stamps)
        return Reread(stamps[distinct.codes], (unread & np.isnat(stamps))[distinct.codes])

    def encode(self, column: pd.Series, out: Array) -> None:
        stamps = column.to_numpy()
        for position, part in enumerate(self.parts):
            out[:, position] = DATE_PARTS[part](stamps)

    def columns(self, source: int) -> list[Column]:
        return [
            Column(self.name if part == "time" else f"{self.name} ({part})", source, "number")
            for part in self.parts
        ]

    def describe(self) -> str:
        written = f", written {ORDERS[self.order]}" if self.order else ""
        return f"Dates{written}. Used as {', '.join(self.parts)}."


@dataclass(frozen=True)
class ClockRule(Rule):
    """Times of day, typed as hours since midnight."""

    kind = "time of day"

    def retype(self, column: pd.Series, source: Source) -> Reread:
        values = native_values(column)
        if values is None:
            distinct = Distinct.of(as_text(column))
            hours = parse_clocks(distinct.values)
            return Reread(
                hours[distinct.codes], (np.isnan(hours) & ~among(distinct.values, NO_VALUE))[distinct.codes]
            )
        if values.dtype.kind == "M":
            return Reread(DATE_PARTS["hour"](values))
        return Reread(
            None if column.dtype == np.float64 else values / (3600 if column.dtype.kind == "m" else 1)
        )

    def encode(self, column: pd.Series, out: Array) -> None:
        out[:, 0] = column.to_numpy()

    def describe(self) -> str:
        return "Times of day, as hours since midnight."
