"""Numbers as people write them: 1,234.5, 1.234,5, 1 234, $1,000, (12), 12-, 12% and 5 kg."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.types import Array
from glasswork.tables.cells import flags, matching

_CURRENCY = r"(?:US|[RAC])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|Rs\.?"
# Letters that touch the digits must be a known unit, since 92x and 11th are labels.
_UNIT = (
    rf"\s*(?:%|°[CF]?|{_CURRENCY}|[kmμ]g|[kcmμn]m[23]?|m[2ls3]|[kM]Wh?|[kMG]?Hz|[kM]?Pa|[KMGT]B|lbs?|oz|ft|mph|min)"
    r"|\s+[A-Za-zà-ÿμΩа-я/]{1,12}[23]?"
)
_PLAIN = r"^-?\d[\d.,]*(?:[eE][-+]?\d+)?$"
_DRESSED = (
    rf"^(?P<before>[-+(]?\s*(?:{_CURRENCY})?\s*[-+(]?)"
    r"(?P<digits>(?:\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)(?:[eE][-+]?\d+)?)"
    rf"(?P<after>\)?(?:{_UNIT})?[-)]?)$"
)


def _grammar(decimal: str, group: str) -> str:
    # The second form of grouping is the Indian one: 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return rf"^-?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


class Numbers(NamedTuple):
    """Each text's value if the decimal mark is a point, its value if that is a comma (or NaN), and its unit."""

    point: Array
    comma: Array
    unit: Array

    @property
    def readable(self) -> Array:
        return np.asarray(np.isfinite(self.point) | np.isfinite(self.comma))

    @property
    def two_ways(self) -> Array:
        return np.asarray(np.isfinite(self.point) & np.isfinite(self.comma) & (self.point != self.comma))

    def proven_mark(self) -> str | None:
        """The decimal mark, where some texts can be read only one way."""
        by_point, by_comma = np.isfinite(self.point), np.isfinite(self.comma)
        lead = int((by_point & ~by_comma).sum()) - int((by_comma & ~by_point).sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def values(self, mark: str) -> Array:
        """The numbers. `mark` matters only to texts that can be read two ways."""
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        numbers = np.where(np.isfinite(first), first, second)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def main_unit(self, counts: Array) -> str:
        """The unit that most cells have. A currency needs no majority; a stray "5 million" has none."""
        marked = self.readable & (self.unit != "")
        if not marked.any():
            return ""
        positions, units = pd.factorize(self.unit[marked])
        totals = np.bincount(positions, counts[marked])
        unit = str(units[np.argmax(totals)])
        return unit if is_currency(unit) or 2 * totals.max() >= counts[self.readable].sum() else ""

    def in_unit(self, unit: str) -> Array:
        """Which texts are numbers in this unit. Among percentages, a bare 12 could be 12% or 1200%."""
        bare = (self.unit == "") & (self.point == 0 if unit == "%" else True)
        return np.asarray(self.readable & (bare | (self.unit == unit)))


def is_currency(unit: str) -> bool:
    return bool(matching(pa.array([unit]), f"^(?:{_CURRENCY})$")[0])


def parse_numbers(texts: pa.Array) -> Numbers:
    """Read tidy texts both ways. 12% is 0.12, as a spreadsheet stores it."""
    digits, unit = texts, np.full(len(texts), "", dtype=object)
    sign, divisor = np.ones(len(texts)), np.ones(len(texts))
    dressed = ~matching(texts, _PLAIN)
    if dressed.any():
        plainer = pc.utf8_normalize(texts.filter(dressed), "NFKC")
        plainer = pc.replace_substring(pc.replace_substring_regex(plainer, "[−–]", "-"), "’", "'")
        before, bare, after = (
            pc.fill_null(part, "") for part in pc.extract_regex(plainer, _DRESSED).flatten()
        )
        around = pc.binary_join_element_wise(before, after, pa.scalar("", before.type))
        digits = pc.replace_with_mask(texts, pa.array(dressed), bare.cast(texts.type))
        unbalanced = matching(around, r"\(") != matching(around, r"\)")
        sign[dressed] = np.where(unbalanced, np.nan, np.where(matching(around, "[-(]"), -1, 1))
        unit[dressed] = pc.replace_substring_regex(around, r"[-+()\s]", "").to_numpy(zero_copy_only=False)
        divisor[dressed] = np.where(flags(pc.match_substring(around, "%")), 100, 1)
    point, comma = (_read(digits, *marks) * sign / divisor for marks in (".,", ",."))
    return Numbers(point, comma, unit)


def _read(digits: pa.Array, decimal: str, group: str) -> Array:
    valid = matching(digits, _grammar(decimal, group))
    kept = digits.filter(valid)
    for old, new in ((group, ""), (" ", ""), ("'", ""), (",", ".")):
        kept = pc.replace_substring(kept, old, new)
    numbers = np.full(len(digits), np.nan)
    numbers[valid] = kept.cast(pa.float64()).to_numpy()
    return numbers
