"""What a model computes with. Every field is a float64 array with NaN for a gap; text is held as codes."""

from collections.abc import Callable, Iterable, Sequence
from ctypes import c_float
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from glasswork.core.types import Array

DAY = 86_400.0
EPOCHS = {"0": -719_528, "1960": -3653, "1970": 0, "1980": 3652}
#: Dates are seconds since 1970, times seconds since midnight, and truth is 1 or 0.
DATA_TYPES = {
    *("string", "integer", "float", "double", "boolean", "date", "time", "dateTime", "timeSeconds"),
    *(f"{unit}Since[{year}]" for unit in ("dateDays", "dateTimeSeconds") for year in EPOCHS),
}
_TRUTH = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}

#: A weighted sum. A key is a `Value` of one input column, a (flat forest, output) pair, or None for the constant.
Sum: TypeAlias = dict[Any, float]


class Words:
    """The code of each text. Each evaluation extends its own copy of the model's."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        self.codes = dict(zip(self.texts, range(len(self.texts)), strict=True))

    def code(self, text: str) -> float:
        if text not in self.codes:
            self.codes[text] = len(self.texts)
            self.texts.append(text)
        return float(self.codes[text])

    def read(self, text: str, kind: str) -> float:
        """A text as a value of the data type `kind`. Raises ValueError if it is not one."""
        if kind == "double" or kind == "integer":
            return float(text)
        if kind == "float":
            return c_float(float(text)).value
        if kind == "string":
            return self.code(text)
        text = text.strip()
        if kind == "boolean":
            if text.lower() not in _TRUTH:
                raise ValueError(text)
            return _TRUTH[text.lower()]
        if kind.startswith("time") and ":" in text:
            clock = time.fromisoformat(text)
            return clock.hour * 3600.0 + clock.minute * 60 + clock.second
        if kind in ("date", "dateTime") or (kind.startswith("date") and "-" in text[1:]):
            return float(from_moment(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp(), kind))
        return float(text)

    def spell(self, value: float, kind: str) -> str:
        """The inverse of `read`."""
        if kind == "string":
            return self.texts[int(value)]
        if kind == "boolean":
            return "true" if value else "false"
        if kind in ("date", "dateTime", "time"):
            moment = str(np.datetime64(int(value), "s"))
            return {"date": moment[:10], "time": moment[11:]}.get(kind, moment)
        if kind == "float":
            return str(np.float32(value))
        return str(int(value)) if kind != "double" and value.is_integer() else repr(value)


def from_moment(seconds: Any, kind: str) -> Any:
    """From seconds since 1970 to one of the types for dates and times."""
    if kind.startswith("time"):
        return seconds % DAY
    unit, _, year = kind.rstrip("]").partition("Since[")
    seconds = seconds - EPOCHS.get(year, 0) * DAY
    return seconds // DAY * DAY if kind == "date" else seconds // DAY if unit == "dateDays" else seconds


def to_single(numbers: Array) -> Array:
    return numbers.astype(np.float32).astype(np.float64)


@dataclass(eq=False, slots=True)
class Value:
    """A field or an expression: the way to compute it for some rows.

    Attributes:
        source: The one input column that it depends on; "" for none; None for several, or for a model's result.
        linear: Gives it as a weighted sum, or None if it is not one.
        domain: What its declaration says of its values.
    """

    kind: str
    compute: Callable[["Rows"], Array]
    source: str | None = None
    depth: int = 0
    constant: float | None = None
    linear: Callable[[], Sum | None] | None = None
    domain: Any = None

    def as_sum(self) -> Sum | None:
        if self.constant is not None:
            return {None: self.constant}
        if self.source:
            return {self: 1.0}
        return self.linear() if self.linear else None


def constant(kind: str, number: float) -> Value:
    return Value(kind, lambda rows: np.full(rows.count, number), "", constant=number)


def derive(kind: str, compute: Callable[["Rows"], Array], parents: Sequence[Value]) -> Value:
    sources = {parent.source for parent in parents} - {""}
    source = None if len(sources) > 1 else next(iter(sources), "")
    return Value(kind, compute, source, 1 + max((parent.depth for parent in parents), default=0))


def add_sums(parts: Iterable[tuple[Sum | None, float]], offset: float = 0.0) -> Sum | None:
    total: Sum = {None: offset}
    for part, weight in parts:
        if part is None:
            return None
        for key, coefficient in part.items():
            total[key] = total.get(key, 0.0) + weight * coefficient
    return total


def linear_in(terms: Sequence[tuple[Value, float]], offset: float = 0.0) -> Callable[[], Sum | None]:
    return cache(lambda: add_sums(((value.as_sum(), weight) for value, weight in terms), offset))


def weighted_sum(terms: Sequence[tuple[Value, float]], offset: float, single: bool = False) -> Value:
    """`single` adds in float32, as the producer did."""
    precision = np.float32 if single else np.float64

    def compute(rows: Rows) -> Array:
        total: Array = np.zeros(rows.count, precision)
        for value, weight in terms:
            total += rows.get(value).astype(precision, copy=False) * weight
        return (total + offset).astype(np.float64, copy=False)

    value = derive("double", compute, [value for value, _ in terms])
    value.linear = linear_in(terms, offset)
    return value


def look_up(keys: Array, table: dict[float, Any], default: Any = np.nan) -> Array:
    """The entry of `table`, a number or a row of numbers, for each key."""
    known = sorted(key for key in table if key == key)
    entries = np.array([*(table[key] for key in known), default], dtype=float)
    ordered = np.array([*known, np.nan])
    position = np.minimum(np.searchsorted(ordered, keys), len(known))
    return np.asarray(entries[np.where(ordered[position] == keys, position, len(known))])


def map_distinct(function: Callable[..., float], *arrays: Array) -> Array:
    """`function` of Python numbers, called once for each distinct row. A gap in gives a gap out."""
    import pandas as pd

    present = np.flatnonzero(~np.isnan(arrays).any(axis=0))
    group = np.zeros(len(present), np.int64)
    for array in arrays:
        codes, distinct = pd.factorize(array[present])
        group = pd.factorize(group * len(distinct) + codes)[0]
    example = np.zeros(group.max(initial=-1) + 1, np.intp)
    example[group] = present
    found = [function(*cells) for cells in zip(*(array[example].tolist() for array in arrays), strict=True)]
    result = np.full(len(arrays[0]), np.nan)
    result[present] = np.array(found, dtype=float)[group]
    return result


class Rows:
    """One evaluation on some rows, in which everything is computed at most once.

    Attributes:
        lenient: Numbers outside a field's declared range are used as they are, for analyses that probe there.
        flat: Sums of trees may take the flat forest. Without it they are the oracle for that route.
        positions: Where these rows stand in the user's table.
        rejections: Why some rows have no result, and their positions.
    """

    def __init__(
        self, count: int, words: Words, *, lenient: bool = False, flat: bool = True, n_jobs: int | None = 1
    ) -> None:
        self.count, self.words, self.lenient, self.flat, self.n_jobs = count, words, lenient, flat, n_jobs
        self.positions: Array = np.arange(count)
        self.rejections: list[tuple[str, Array]] = []
        self.known: dict[Any, Any] = {}
        self._parent: Rows | None = None
        self._subsets: dict[Value, Rows] = {}

    def get(self, node: Any) -> Any:
        """The result of anything that has `compute(rows)`."""
        found = self.known.get(node)
        if found is None:
            above = self._parent
            while above is not None and node not in above.known:
                above = above._parent
            found = node.compute(self) if above is None else above.known[node][above.locate(self)]
            self.known[node] = found
        return found

    def locate(self, subset: "Rows") -> Array:
        """Where the rows of a subset stand among these."""
        return subset.positions if self._parent is None else np.searchsorted(self.positions, subset.positions)

    def subset(self, chosen: Array) -> "Rows":
        """The rows where `chosen` is true."""
        if chosen.all():
            return self
        rows = Rows(int(chosen.sum()), self.words, lenient=self.lenient, flat=self.flat, n_jobs=self.n_jobs)
        rows.positions, rows.rejections, rows._parent = self.positions[chosen], self.rejections, self
        return rows

    def where(self, condition: Value) -> "Rows":
        """The rows where `condition` is true: the same object each time, so that their results are kept."""
        if condition not in self._subsets:
            self._subsets[condition] = self.subset(self.get(condition) == 1)
        return self._subsets[condition]

    def reject(self, chosen: Array, reason: str) -> None:
        if chosen.any():
            self.rejections.append((reason, self.positions[chosen]))
