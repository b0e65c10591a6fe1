"""The data dictionary and the mining schema: which values are valid, and what becomes of the rest."""

from dataclasses import dataclass

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.document import Element
from glasswork.pmml.values import Rows, Value, Words, derive

#: Stands for a cell that cannot be read as its field's type, until the mining schema says what to do.
UNREADABLE = -1.2345678912345e308
OPTYPES = ("categorical", "ordinal", "continuous")
_CLOSURES = ("openClosed", "openOpen", "closedOpen", "closedClosed")
_ON_INVALID = ("returnInvalid", "asIs", "asMissing", "asValue")


def literal(element: Element, text: str, kind: str, words: Words) -> float:
    try:
        return words.read(text, kind)
    except ValueError:
        raise element.error(f"has {text[:60]!r} where a value of type {kind} belongs") from None


@dataclass(frozen=True)
class Interval:
    """From `low` to `high`, both included."""

    low: float
    high: float

    @classmethod
    def read(cls, element: Element, kind: str, words: Words) -> "Interval":
        closure = element.choice("closure", _CLOSURES)
        low, high = -np.inf, np.inf
        kind = kind if kind == "float" else "double"
        if (text := element.get("leftMargin", None)) is not None:
            low = literal(element, text, kind, words)
            low = float(np.nextafter(low, np.inf)) if closure.startswith("open") else low
        if (text := element.get("rightMargin", None)) is not None:
            high = literal(element, text, kind, words)
            high = float(np.nextafter(high, -np.inf)) if closure.endswith("Open") else high
        return cls(low, high)

    def holds(self, numbers: Array) -> Array:
        return (numbers >= self.low) & (numbers <= self.high)


class Domain:
    """What a DataField or a DerivedField declares. `levels` keeps the file's order, which ranks an ordinal field."""

    def __init__(self, element: Element, kind: str, words: Words) -> None:
        self.kind = kind
        self.optype = element.choice("optype", OPTYPES, None)
        self.intervals = [Interval.read(interval, kind, words) for interval in element.all("Interval")]
        self.texts: dict[str, list[str]] = {"valid": [], "invalid": [], "missing": []}
        self.display: dict[str, str] = {}
        self.ranked: dict[Value, Value] = {}
        for value in element.all("Value"):
            self.texts[value.choice("property", self.texts, "valid")].append(value.get("value"))
            if (shown := value.get("displayValue", None)) is not None:
                self.display[value.get("value")] = shown
        self.levels, self.invalid, self.missing = (
            self._readable(texts, words) for texts in self.texts.values()
        )

    def _readable(self, texts: list[str], words: Words) -> list[float]:
        values = []
        for text in texts:
            try:
                values.append(words.read(text, self.kind))
            except ValueError:  # Such as "NA" for a gap among numbers, which is matched as text.
                continue
        return values

    def is_invalid(self, values: Array) -> Array:
        valid = np.ones(len(values), bool)
        if self.intervals and self.kind != "string":
            valid = np.any([interval.holds(values) for interval in self.intervals], axis=0)
            valid |= np.isin(values, self.levels)
        elif self.levels:
            valid = np.isin(values, self.levels)
        if self.kind == "integer":
            valid &= values == np.floor(values)
        if self.invalid:
            valid &= ~np.isin(values, self.invalid)
        return (~valid & ~np.isnan(values)) | (values == UNREADABLE)


def treat(field: Element, given: Value, words: Words, outermost: bool) -> Value:
    """A field after its MiningField has dealt with invalid values, outliers and gaps, in that order."""
    name, kind = field.get("name"), given.kind
    on_invalid = field.choice("invalidValueTreatment", _ON_INVALID, "returnInvalid")
    on_outlier = field.choice("outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    gap_is_invalid = field.get("missingValueTreatment", "") in ("returnInvalid", "x-returnInvalid")
    for_gap, for_invalid = (
        np.nan
        if (text := field.get(f"{case}ValueReplacement", None)) is None
        else literal(field, text, kind, words)
        for case in ("missing", "invalid")
    )
    if on_invalid == "asValue" and np.isnan(for_invalid):
        raise field.error("lacks the attribute 'invalidValueReplacement'")
    if on_invalid == "asIs" and not np.isnan(for_invalid):
        on_invalid = "asValue"
    # An inner model takes what the outer one let through, unless it asks for more.
    checked = given.domain is not None and (outermost or on_invalid in ("asMissing", "asValue"))
    if not (checked or gap_is_invalid or on_outlier != "asIs" or for_gap == for_gap):
        return given
    low, high = -np.inf, np.inf
    if on_outlier != "asIs":
        bounds = field.get("lowValue", "-inf"), field.get("highValue", "inf")
        low, high = (literal(field, text, "float" if kind == "float" else "double", words) for text in bounds)

    def compute(rows: Rows) -> Array:
        values: Array = rows.get(given)
        if gap_is_invalid:
            rows.reject(np.isnan(values), f"column {name!r} has a gap, which the model does not accept")
        invalid = given.domain.is_invalid(values) if checked else np.zeros(rows.count, bool)
        if rows.lenient and on_invalid == "returnInvalid" and kind != "string":
            invalid = values == UNREADABLE
        if on_outlier != "asIs":
            outlying = ~invalid & ((values < low) | (values > high))
            values = np.where(
                outlying, np.clip(values, low, high) if on_outlier == "asExtremeValues" else np.nan, values
            )
        if invalid.any():
            invalid = values == UNREADABLE if on_invalid == "asIs" else invalid
            if invalid.any() and on_invalid in ("asIs", "returnInvalid"):
                rows.reject(invalid, _why_invalid(name, float(values[invalid][0]), kind, rows.words))
            values = np.where(invalid, for_invalid if on_invalid == "asValue" else np.nan, values)
        return values if np.isnan(for_gap) else np.where(np.isnan(values), for_gap, values)

    treated = derive(kind, compute, [given])
    treated.domain = given.domain
    return treated


def _why_invalid(name: str, value: float, kind: str, words: Words) -> str:
    if value == UNREADABLE:
        return f"column {name!r} has a cell that is not of type {kind}"
    return (
        f"column {name!r} has {words.spell(value, kind)!r}, which the model's data dictionary does not allow"
    )
