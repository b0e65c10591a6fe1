"""Conditions on a user's columns, and rules made of them, which can be tested on rows and read aloud."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.frames import as_frame, select
from glasswork.core.types import Array, Table
from glasswork.explain.columns import as_cells, as_numbers, is_ordered, kind_of, roundest, spell

_LEVELS_SPELLED = 4
_ROUNDING_SLACK = 0.003
_WORD = re.compile(r"\w\w+")


@dataclass(frozen=True)
class Condition:
    """A test of one column, in the user's units and labels.

    Attributes:
        feature: The column's name.
        low: For numbers and dates: the cell is above this.
        high: For numbers and dates: the cell is at most this.
        levels: The cell is one of these.
        word: The cell contains this word, in any case.
        negated: Turns `levels` or `word` into its opposite.
        missing: Whether a gap passes.
    """

    feature: str
    low: Any = None
    high: Any = None
    levels: tuple[Any, ...] | None = None
    word: str | None = None
    negated: bool = False
    missing: bool = False

    def holds(self, table: Table) -> Array:
        """For each row, whether it passes."""
        return self.passes(select(as_frame(table), [self.feature])[self.feature])

    def passes(self, cells: pd.Series) -> Array:
        """For each cell of the column, whether it passes."""
        passed = np.ones(len(cells), dtype=bool)
        if self.levels is not None:
            passed = cells.isin(self.levels).to_numpy(dtype=bool) != self.negated
        elif self.word is not None:
            codes, texts = pd.factorize(cells)
            passed = (
                np.array([*(self.word in words_of(text) for text in texts), False])[codes] != self.negated
            )
        elif self.low is not None or self.high is not None:
            values = cells if cells.dtype.kind == "M" else as_numbers(cells)
            if self.low is not None:
                passed &= np.asarray(values > self.low)
            if self.high is not None:
                passed &= np.asarray(values <= self.high)
        return np.where(cells.isna().to_numpy(), self.missing, passed)

    def __str__(self) -> str:
        if self.levels == () and not self.negated:
            return f"{self.feature} is missing"
        if self.levels:
            test = f"{self.feature} is {_alternatives(self.levels, self.negated)}"
        elif self.word is not None:
            test = f'{self.feature} {"lacks" if self.negated else "contains"} "{self.word}"'
        elif self.low is not None and self.high is not None:
            test = f"{spell(self.low)} < {self.feature} ≤ {spell(self.high)}"
        elif self.low is not None:
            test = f"{self.feature} > {spell(self.low)}"
        elif self.high is not None:
            test = f"{self.feature} ≤ {spell(self.high)}"
        else:
            return f"{self.feature} is not missing"
        if not self.missing:
            return test
        return f"{test} (or is missing)" if self.negated else f"{test} (or missing)"


@dataclass(frozen=True)
class Rule:
    """Conditions that all hold. `str(rule)` says it in words, and `rule.holds(table)` tests rows."""

    conditions: tuple[Condition, ...]

    def holds(self, table: Table) -> Array:
        """For each row, whether it passes every condition."""
        frame = as_frame(table)
        passed = np.ones(len(frame), dtype=bool)
        for condition in self.conditions:
            passed &= condition.holds(frame)
        return passed

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions)) or "every row"


def merged(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same tests, with those of one column joined into one."""
    joined: dict[tuple[str, str | None, bool], Condition] = {}
    for condition in conditions:
        key = (condition.feature, condition.word, condition.levels is None)
        joined[key] = _both(joined[key], condition) if key in joined else condition
    return tuple(joined.values())


def separating(cells: pd.Series, inside: Array) -> Condition | None:
    """The plain condition that these cells pass exactly where `inside` is true, if there is one.

    This reads a split on an encoded column back into the user's units, whatever the encoding was.
    """
    name, gaps = str(cells.name), cells.isna().to_numpy()
    missing = bool(inside[gaps].any())
    if inside.all() or not inside.any() or (missing and not inside[gaps].all()):
        return None
    if not inside[~gaps].any():
        return Condition(name, levels=(), missing=True)
    if inside[~gaps].all():
        return Condition(name)
    if gaps.any():
        cells, inside = cells[~gaps], inside[~gaps]
    found = _range(name, cells, inside) if is_ordered(cells.dtype) else _choice(name, cells, inside)
    return found and replace(found, missing=missing)


def cut_between(low: float, high: float, dtype: Any) -> Any:
    """A round cut-off, as a number or a date, that `low` is within and `high` is beyond."""
    cut = roundest(low, high)
    return as_cells(np.array([cut]), dtype)[0] if dtype.kind == "M" else cut


def rounded(condition: Condition, row: pd.DataFrame, *tables: pd.DataFrame) -> Condition:
    """The condition with the roundest cut-offs that `row`, and all but a few rows of each table, cannot tell apart."""
    for end in ("low", "high"):
        if (bound := getattr(condition, end)) is None:
            continue
        cut, least, most = as_numbers(pd.Series([bound]))[0], -np.inf, np.inf
        for table in (row, *tables):
            numbers = as_numbers(table[condition.feature])
            ordered = np.concatenate([[-np.inf], np.sort(numbers[~np.isnan(numbers)]), [np.inf]])
            above, slack = np.searchsorted(ordered, cut, side="right"), int(_ROUNDING_SLACK * len(ordered))
            least = max(least, ordered[max(above - 1 - slack, 0)])
            most = min(most, ordered[min(above + slack, len(ordered) - 1)])
        if np.isfinite(most - least):
            condition = replace(
                condition, **{end: cut_between(least, most, tables[0][condition.feature].dtype)}
            )
    return condition


@lru_cache(maxsize=8192)
def words_of(text: object) -> frozenset[str]:
    return frozenset(_WORD.findall(str(text).casefold()))


def _range(name: str, cells: pd.Series, inside: Array) -> Condition | None:
    numbers = as_numbers(cells)
    within, others = numbers[inside], numbers[~inside]
    first, last = within.min(), within.max()
    below, above = others[others < first], others[others > last]
    if len(below) + len(above) < len(others):
        return None
    return Condition(
        name,
        low=cut_between(below.max(), first, cells.dtype) if len(below) else None,
        high=cut_between(last, above.min(), cells.dtype) if len(above) else None,
    )


def _choice(name: str, cells: pd.Series, inside: Array) -> Condition | None:
    codes, levels = pd.factorize(cells)
    within = np.bincount(codes[inside], minlength=len(levels)) > 0
    if within[codes[~inside]].any():
        return None
    negated = bool(within.sum() > len(levels) / 2)
    named = levels[within != negated].tolist()
    if kind_of(cells) != "text":
        return Condition(name, levels=tuple(sorted(named, key=str)), negated=negated)
    for lacking in (negated, not negated):
        shared = frozenset.intersection(*map(words_of, levels[within != lacking].tolist()))
        for text in levels[within == lacking].tolist() if shared else ():
            if not (shared := shared - words_of(text)):
                break
        if shared:
            return Condition(name, word=min(shared), negated=lacking)
    return None


def _both(first: Condition, second: Condition) -> Condition:
    missing = first.missing and second.missing
    if first.levels is None or second.levels is None:
        low = max((bound for bound in (first.low, second.low) if bound is not None), default=None)
        high = min((bound for bound in (first.high, second.high) if bound is not None), default=None)
        if low is not None and high is not None and low >= high:
            return Condition(first.feature, levels=(), missing=missing)
        return replace(first, low=low, high=high, missing=missing)
    if first.negated and second.negated:
        return replace(first, levels=tuple(dict.fromkeys(first.levels + second.levels)), missing=missing)
    if first.negated:
        return _both(second, first)
    kept = tuple(level for level in first.levels if (level in second.levels) != second.negated)
    return replace(first, levels=kept, missing=missing)


def _alternatives(levels: tuple[Any, ...], negated: bool) -> str:
    names = [spell(level) for level in levels[:_LEVELS_SPELLED]]
    if len(levels) > _LEVELS_SPELLED:
        names[-1] = f"one of {len(levels) - _LEVELS_SPELLED + 1} others"
    if len(names) == 1:
        return f"not {names[0]}" if negated else names[0]
    most = ", ".join(names[:-1])
    return f"neither {most} nor {names[-1]}" if negated else f"{most} or {names[-1]}"
