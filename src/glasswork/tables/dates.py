"""Dates and times of day as people write them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.tables.cells import flags, matching

ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}
STAMP = np.dtype("datetime64[us]")
_NO_DATE = np.datetime64("NaT", "us")
_MONTHS = (
    "jan january januar janvier janv enero ene",
    "feb february februar février févr febrero",
    "mar march märz mär mrz mars marzo",
    "apr april avril avr abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet juil julio",
    "aug august août agosto ago",
    "sep sept september septembre septiembre",
    "oct october oktober okt octobre octubre",
    "nov november novembre noviembre",
    "dec december dezember dez décembre déc diciembre dic",
)
_MONTH_OF = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?\s*(?P<half>am|pm)?"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<a>\d{1,4}|[a-zäéû]{3,10})(?:st|nd|rd|th)?[-/. 年]+"
    r"(?P<b>\d\d?|[a-zäéû]{3,10})(?:st|nd|rd|th)?[-/., 月]+(?P<c>\d{1,4})日?"
    rf"(?:[t, ]+{_CLOCK}\s*(?:z|utc|gmt)?(?:(?P<ahead>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?$"
)


class Dates(NamedTuple):
    """Each text's moment under each order, or NaT. Texts that spell their order out agree under all three."""

    dmy: Array
    mdy: Array
    ymd: Array

    @property
    def readable(self) -> Array:
        return np.asarray(~np.isnat(self.dmy) | ~np.isnat(self.mdy))

    @property
    def two_ways(self) -> Array:
        return np.asarray(~np.isnat(self.dmy) & ~np.isnat(self.mdy) & (self.dmy != self.mdy))

    def proven_order(self) -> str | None:
        """The order, where some texts can be read only one way."""
        lead = int(np.isnat(self.mdy).sum()) - int(np.isnat(self.dmy).sum())
        return None if lead == 0 else "dmy" if lead > 0 else "mdy"

    def values(self, order: str | None) -> Array:
        return np.asarray(getattr(self, order or "dmy"))


def unsettled_order(name: str, example: str) -> GlassworkError:
    return GlassworkError(
        f"In column {name!r}, nothing shows whether dates such as {example!r} put the day or the month first. "
        'Read the file with dates="dmy" or dates="mdy" (on the command line: --dates dmy or --dates mdy).'
    )


def parse_dates(texts: pa.Array) -> Dates:
    """Read tidy texts under each order. A time with a zone becomes UTC; two-digit years span 1969 to 2068."""
    try:
        stamps = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("us"))
        return Dates(*[stamps.to_numpy(zero_copy_only=False)] * 3)
    except pa.ArrowInvalid:
        pass
    texts = pc.utf8_lower(texts)
    texts = pc.replace_substring_regex(texts, r"^((?:19|20)\d\d-\d\d)$", r"\1-01")
    texts = pc.replace_substring_regex(texts, r"^([a-zäéû]{3,10}[- ]\d{4})$", r"1 \1")
    part = _extract(texts, _DATE)
    (a, a_named), (b, b_named), (c, _) = (_number_or_month(part[key]) for key in "abc")
    a_width, c_width = (pc.utf8_length(part[key]).to_numpy() for key in "ac")
    year_first = (a_width == 4) & ~a_named
    zone = (_number(part["zone_hours"]) * 60 + _number(part["zone_minutes"])) * 60
    seconds = _seconds(part) - np.where(flags(pc.equal(part["ahead"], "-")), -zone, zone)
    day_first = _assemble(_year(c, c_width), b, a, seconds)
    month_first = _assemble(_year(c, c_width), a, b, seconds)
    big_first = _assemble(_year(a, a_width), b, c, seconds)
    spelled_out = [a_named & b_named, year_first, a_named, b_named]
    as_spelled: list[Any] = [_NO_DATE, big_first, month_first, day_first]
    return Dates(*(np.select(spelled_out, as_spelled, rest) for rest in (day_first, month_first, big_first)))


def parse_clocks(texts: pa.Array) -> Array:
    """Hours since midnight for texts such as 18:30, 6:30 pm and 18.30.00; NaN for others."""
    part = _extract(pc.utf8_lower(texts), f"^{_CLOCK}$")
    is_clock = flags(pc.not_equal(part["hour"], "")) & ~matching(texts, r"^\d+\.\d+$")
    return np.where(is_clock, _seconds(part) / 3600, np.nan)


def dates_from_numbers(numbers: Array) -> Array:
    """20240131, or a spreadsheet's count of days from 1927 to 2119, as a moment; NaT for other numbers."""
    is_serial, is_packed = (numbers >= 10_000) & (numbers < 80_000), (numbers > 1.8e7) & (numbers < 2.2e7)
    seconds = np.round(np.where(is_serial, numbers, 0) * 86_400).astype("timedelta64[s]")
    packed = np.where(is_packed, numbers, 0)
    unpacked = _assemble(packed // 10_000, packed // 100 % 100, packed % 100, np.zeros(len(numbers)))
    return np.where(is_serial, np.datetime64("1899-12-30", "us") + seconds, unpacked)


def _extract(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(texts, pattern)
    return {key.name: pc.fill_null(part, "") for key, part in zip(found.type, found.flatten(), strict=True)}


def _number(digits: pa.Array) -> Array:
    return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy())


def _number_or_month(words: pa.Array) -> tuple[Array, Array]:
    encoded = pc.dictionary_encode(words)
    distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    numbers = np.array([int(word) if word.isdigit() else _MONTH_OF.get(word, 0) for word in distinct])
    return numbers[codes], np.array([word.isalpha() for word in distinct], dtype=bool)[codes]


def _year(number: Array, width: Array) -> Array:
    return np.select([width == 4, width == 2], [number, number + np.where(number < 69, 2000, 1900)], 0)


def _seconds(part: dict[str, pa.Array]) -> Array:
    hour = _number(part["hour"])
    morning, afternoon = (flags(pc.equal(part["half"], half)) for half in ("am", "pm"))
    hour = np.where(hour > 24, np.nan, np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour))
    return np.asarray(hour * 3600 + _number(part["minute"]) * 60 + _number(part["second"]))


def _assemble(year: Array, month: Array, day: Array, seconds: Array) -> Array:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64).astype("timedelta64[D]")
    valid = (year >= 1000) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    clock = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64).astype("timedelta64[us]")
    return np.where(valid & np.isfinite(seconds), days.astype(STAMP) + clock, _NO_DATE)
