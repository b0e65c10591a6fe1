"""Choosing each typed column's rule, or the reason to leave it out. The target is never seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.errors import check_count
from glasswork.core.types import Array
from glasswork.tables.cells import NO_VALUE, among, as_text, flags, name_words, text_array
from glasswork.tables.dates import parse_clocks
from glasswork.tables.infer import is_whole
from glasswork.tables.markers import find_markers
from glasswork.tables.notes import Notes, agreed
from glasswork.tables.numbers import parse_numbers
from glasswork.tables.rules import DATE_PARTS, ClockRule, DateRule, NumberRule, Rule
from glasswork.tables.word_rules import LOST_BY_PANDAS, CategoryRule, TextRule, tokens

IDENTIFIER = "an identifier: nearly every row has its own value"
EMPTY, CONSTANT = "empty", "constant"
_ID_WORDS = {"id", "uuid", "guid"}
_SERIAL_WORDS = _ID_WORDS | {
    "no",
    "nr",
    "num",
    "number",
    "key",
    "index",
    "idx",
    "row",
    "unnamed",
    "ref",
    "serial",
}
_QUANTITY_WORDS = {
    "time",
    "step",
    "day",
    "days",
    "week",
    "month",
    "year",
    "hour",
    "age",
    "size",
    "cycle",
    "period",
}
_MOST_RARE_LEVELS = 10_000
_MOST_TERM_CELLS = 20_000_000


def plan_columns(
    typed: pd.DataFrame,
    keep: list[str],
    min_count: int | None = None,
    max_levels: int = 1000,
    max_terms: int = 1000,
) -> dict[str, Rule | str]:
    """Each column's rule, or why it is left out. The options are the Cleaner's."""
    min_count = min(10, max(2, len(typed) // 200)) if min_count is None else min_count
    for option, value in (("min_count", min_count), ("max_levels", max_levels), ("max_terms", max_terms)):
        check_count(option, value)
    notes, names = Notes.of(typed), list(typed.columns)
    planner = _Planner(notes, find_markers(typed), keep, min_count, max_levels, max_terms)
    first = (notes.columns or names)[0] if len(names) > 1 else None
    return {name: planner.plan(name, typed[name], leads=name == first) for name in names}


@dataclass(frozen=True)
class _Planner:
    notes: Notes
    markers: dict[str, list[float]]
    keep: list[str]
    min_count: int
    max_levels: int
    max_terms: int

    def plan(self, name: str, column: pd.Series, leads: bool) -> Rule | str:
        """The column's rule, or why it is left out. `leads` says that it is the first of several."""
        is_kept = name in self.keep
        if column.dtype.kind == "M":
            return self._dates(name, column.to_numpy(), is_kept)
        if column.dtype.kind not in "iuf":
            return self._words(name, column, is_kept)
        values = column.to_numpy(float)
        markers = [] if is_kept else self.markers.get(name, [])
        filled = values[np.isfinite(values) & ~np.isin(values, markers)]
        if not is_kept:
            if not len(filled):
                return EMPTY
            if len(filled) == len(values) and filled.min() == filled.max():
                return CONSTANT
            if _is_serial(name, filled, leads):
                return IDENTIFIER
        is_label = name_words(name)[-1:] == ["id"] and is_whole(filled) and not is_kept
        if is_label or (column.dtype.kind in "iu" and np.abs(filled).max(initial=0) >= 2**53):
            return self._words(name, column, is_kept)
        sizes = np.abs(filled[filled != 0])
        low, middle, high = (
            (sizes.min(), np.median(sizes[:: len(sizes) // 10_000 + 1]), sizes.max())
            if len(sizes)
            else (0, 0, 0)
        )
        mark = self.notes.decimal or self.notes.marks.get(name) or agreed(self.notes.marks) or "."
        given = parse_numbers(pa.array(self.notes.gaps)).values(".") if self.notes.gaps else np.array([])
        markers = sorted({*markers, *given[np.isfinite(given)].tolist()})
        return NumberRule(
            name, float(low), float(middle), float(high), self.notes.units.get(name, ""), mark, markers
        )

    def _dates(self, name: str, stamps: Array, is_kept: bool) -> Rule | str:
        filled = pd.unique(stamps[~np.isnat(stamps)])
        if not is_kept and (not len(filled) or (len(filled) == 1 and not np.isnat(stamps).any())):
            return CONSTANT if len(filled) else EMPTY
        # Within one turn of its cycle, a part says no more than the time itself.
        days = np.ptp(DATE_PARTS["time"](filled)) if len(filled) else 0
        cycles = {"month": 366, "day": 62, "weekday": 7, "hour": 1}
        parts = [part for part, cycle in cycles.items() if days >= cycle and np.ptp(DATE_PARTS[part](filled))]
        order = self.notes.orders.get(name) or self.notes.dates or agreed(self.notes.orders)
        return DateRule(name, order, ["time", *parts])

    def _words(self, name: str, column: pd.Series, is_kept: bool) -> Rule | str:
        texts, amounts = as_text(column).value_counts().flatten()
        is_filled = flags(pc.not_equal(texts, ""))
        counts = pd.Series(amounts.to_numpy()[is_filled], index=text_array(texts.filter(is_filled)))
        filled = int(counts.sum())
        if not is_kept and (not filled or (len(counts) == 1 and filled == len(column))):
            return CONSTANT if filled else EMPTY
        sample = [text for text in counts.index[:: len(counts) // 100 + 1].tolist() if text not in NO_VALUE]
        if (
            len(sample) > 1
            and sample[0][0].isdigit()
            and np.isfinite(parse_clocks(pa.array(sample))).mean() >= 0.9
        ):
            return ClockRule(name)
        common = counts[counts >= self.min_count]
        is_varied = len(counts) > 0.3 * filled or len(counts) > self.max_levels
        if sample and is_varied and np.mean([_count_words(text) for text in sample]) >= 2.5:
            most_terms = min(self.max_terms, max(50, _MOST_TERM_CELLS // len(column)))
            rule = TextRule.learn(name, counts.iloc[:200_000], most_terms, min(self.min_count, 5))
            if rule.terms:
                return rule
        if not is_kept and common.sum() <= 0.05 * filled and (not len(common) or len(counts) > 0.5 * filled):
            return IDENTIFIER
        min_count = self.min_count if len(common) else 1
        ranked = counts.sort_index().sort_values(ascending=False, kind="stable")
        kept = min(int((ranked >= min_count).sum()), self.max_levels)
        min_count = int(ranked.iloc[kept - 1]) if kept == self.max_levels else min_count
        lost = texts.filter(among(texts, LOST_BY_PANDAS)).to_pylist()
        return CategoryRule(
            name,
            levels=ranked.index[:kept].tolist(),
            rare=ranked.index[kept : kept + _MOST_RARE_LEVELS].tolist(),
            rare_count=len(ranked) - kept,
            min_count=min_count,
            gap_level=lost[0] if len(lost) == 1 and filled == len(column) else None,
        )


def _count_words(text: str) -> int:
    return len(text.split()) if text.isascii() else max(len(text.split()), len(tokens(text)))


def _is_serial(name: str, values: Array, leads: bool) -> bool:
    """Whether the numbers label the rows: by their name, or as a counter in the first column."""
    words = [word for word in name_words(name) if not word.isdigit()]
    is_named = name == "#" or bool(words and words[-1] in _SERIAL_WORDS)
    may_count = leads and len(name) > 1 and not _QUANTITY_WORDS & set(words)
    if not (is_named or may_count) or len(values) < 5 or not is_whole(values):
        return False
    distinct = len(pd.unique(values))
    if is_named:
        return distinct >= 0.95 * len(values) and (len(values) >= 20 or words[-1:] == ["id"])
    return distinct == len(values) >= 20 and 0 <= values.min() <= 10 and values.max() < 2 * len(values)
