"""The Cleaner: learns how to read and encode a table, and does the same to every later one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame, is_sparse
from glasswork.core.types import Array, Table
from glasswork.tables.cells import NO_VALUE, as_text, tidy
from glasswork.tables.columns import find_column, locate
from glasswork.tables.infer import type_table
from glasswork.tables.notes import Notes
from glasswork.tables.plan import Plan, Unread
from glasswork.tables.planning import plan_columns
from glasswork.tables.rules import ClockRule, DateRule, NumberRule, Reread, Rule, Source
from glasswork.tables.word_rules import CategoryRule, TextRule

_RULES: dict[str, Any] = {
    rule.kind: rule for rule in (NumberRule, DateRule, ClockRule, CategoryRule, TextRule)
}
_VERSION = 1


class Cleaner(TransformerMixin, BaseEstimator):
    """Turns a messy table into a matrix of numbers, by a plan that it learns without the target.

    Later tables are matched by column name and read by the plan, whatever their own cells suggest.

    Args:
        keep: Columns to use as they are, although they look like identifiers, constants or gap markers.
        codes: Columns to treat as categories although they look like numbers.
        min_count: Levels with fewer rows share one code. By default 2 to 10, growing with the table.
        max_levels: The most levels of one column that get a code of their own.
        max_terms: The most words kept from one column of free text. Fewer are kept past 20,000 rows.

    Attributes:
        features_: The user's columns that are used.
        columns_: A `Column` for each column of the matrix.
        rules_: Each feature's rule.
        dropped_: The other columns, each with the reason.
    """

    def __init__(
        self,
        keep: Sequence[str] = (),
        *,
        codes: Sequence[str] = (),
        min_count: int | None = None,
        max_levels: int = 1000,
        max_terms: int = 1000,
    ) -> None:
        self.keep = keep
        self.codes = codes
        self.min_count = min_count
        self.max_levels = max_levels
        self.max_terms = max_terms

    def fit(self, X: Table, y: object = None) -> Self:
        """Learn the plan. `y` is ignored."""
        if is_sparse(X):
            raise GlassworkError("A sparse matrix is numbers already, and needs no Cleaner. Pass a table.")
        frame = as_frame(X)
        if 0 in frame.shape:
            raise GlassworkError(f"The table has no {'columns' if len(frame) else 'rows'} to learn from.")
        keep, codes = (
            [find_column(frame, name) for name in ([names] if isinstance(names, str) else names)]
            for names in (self.keep, self.codes)
        )
        typed = type_table(frame, codes)
        notes, inputs = Notes.of(typed), list(typed.columns)
        plans = plan_columns(typed, keep, self.min_count, self.max_levels, self.max_terms)
        dropped = {name: plan for name, plan in plans.items() if isinstance(plan, str)}
        if len(dropped) == len(plans):
            reasons = "; ".join(f"{name!r} is {reason}" for name, reason in list(dropped.items())[:8])
            raise GlassworkError(f"No column can be used: {reasons}. Name any that should stay in keep=.")
        self._adopt(
            [plan for plan in plans.values() if isinstance(plan, Rule)],
            dropped,
            inputs,
            notes.columns if set(inputs) <= set(notes.columns) else inputs,
            notes.gaps,
        )
        self._remarks = notes.remarks
        self._seen = {name: _count_cells(typed[name], notes, plans[name]) for name in inputs}
        return self

    def _adopt(
        self,
        rules: list[Rule],
        dropped: dict[str, str],
        inputs: list[str],
        in_file: list[str],
        gaps: list[str],
    ) -> None:
        self.rules_, self.dropped_, self._in_file, self._gaps = rules, dropped, in_file, gaps
        self.feature_names_in_, self.n_features_in_ = np.array(inputs, dtype=object), len(inputs)
        self.features_ = [rule.name for rule in rules]
        made = [rule.columns(source) for source, rule in enumerate(rules)]
        self.columns_ = [column for columns in made for column in columns]
        self._starts = np.cumsum([0, *map(len, made)]).tolist()

    def retype(self, X: Table) -> pd.DataFrame:
        """The columns `features_` of a table, in the user's units and labels, typed as in training.

        Numbers are float64, dates datetime64, and the rest `str`; a time of day is hours since midnight.
        Cells that cannot be read become gaps, which `unread` counts; a column that is mostly such cells is
        refused. Applying this twice changes nothing.
        """
        frame, columns, found = self._reread(X)
        for name, column, reread in zip(self.features_, columns, found, strict=True):
            if reread.unread is not None and (count := int(reread.unread.sum())) >= 5:
                read = column if reread.values is None else reread.values
                if count > (~pd.isna(read)).sum():
                    raise GlassworkError(
                        f"Most of column {name!r} cannot be read as it was in training; it holds "
                        f"{listing(column[reread.unread].unique(), 3)}. Check that it is the same column, in the same unit."
                    )
        if (
            not frame.attrs
            and all(values is None for values, _ in found)
            and frame.columns.tolist() == self.features_
        ):
            return frame
        values = [
            column.array if values is None else values
            for column, (values, _) in zip(columns, found, strict=True)
        ]
        return pd.DataFrame(dict(zip(self.features_, values, strict=True)), index=frame.index, copy=False)

    def _reread(self, X: Table) -> tuple[pd.DataFrame, list[pd.Series], list[Reread]]:
        if not hasattr(self, "rules_"):
            check_is_fitted(self)
        frame = as_frame(X)
        labels = self.features_
        if frame.columns.tolist() != labels:
            labels = locate(frame, labels, self.feature_names_in_.tolist(), self._in_file)
        source = Source(frame, dict(zip(labels, self.rules_, strict=True)))
        columns = [frame[label] for label in labels]
        if self._gaps:
            columns = [column.mask(column.isin(self._gaps)) for column in columns]
        return (
            frame,
            columns,
            [rule.retype(column, source) for rule, column in zip(self.rules_, columns, strict=True)],
        )

    def encode(self, typed: pd.DataFrame) -> Array:
        """The float64 matrix of a frame that `retype` gave, with NaN for gaps."""
        matrix = np.empty((len(typed), len(self.columns_)), order="F")
        for rule, start, stop in zip(self.rules_, self._starts, self._starts[1:], strict=False):
            rule.encode(typed[rule.name], matrix[:, start:stop])
        return np.ascontiguousarray(matrix)

    def transform(self, X: Table) -> Array:
        """The float64 matrix of any table, with NaN for gaps."""
        return self.encode(self.retype(X))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array([column.name for column in self.columns_], dtype=object)

    def plan(self) -> Plan:
        """What is done to each column, in plain words."""
        check_is_fitted(self)
        rules = {rule.name: rule for rule in self.rules_}
        rows = [
            (name, rules[name].kind, rules[name].describe(), *self._seen[name])
            if name in rules
            else (name, "left out", f"Left out as {self.dropped_[name]}.", *self._seen[name])
            for name in self.feature_names_in_
        ]
        return Plan(tuple(rows), tuple(self._remarks))

    def unread(self, X: Table) -> Unread:
        """The cells of a table that cannot be read, and the levels that training did not have."""
        frame, columns, found = self._reread(X)
        blanked = Notes.of(frame).blanked
        problems = []
        for rule, column, (values, unread) in zip(self.rules_, columns, found, strict=True):
            if isinstance(rule, CategoryRule):
                cells = column if values is None else pd.Series(values, index=column.index)
                if len(rule.rare) == rule.rare_count:
                    problems.append(
                        (rule.name, "unseen", cells[cells.notna() & ~cells.isin(rule.levels + rule.rare)])
                    )
            elif not isinstance(rule, TextRule):
                cells = column[:0] if unread is None else column[unread]
                texts = pd.Series(
                    [tidy(text) for text in as_text(cells).to_pylist()], cells.index, dtype="str"
                )
                problems.append((rule.name, "unreadable", pd.concat([texts, _lost(column, blanked)])))
        return Unread.of(len(frame), problems)

    def to_dict(self) -> dict[str, Any]:
        """The plan as plain data that `json` can write. It holds the levels and common words of the training table."""
        check_is_fitted(self)
        return {
            "version": _VERSION,
            "options": {
                key: list(value) if isinstance(value, tuple | set) else value
                for key, value in self.get_params().items()
            },
            "inputs": self.feature_names_in_.tolist(),
            "file_columns": self._in_file,
            "gaps": self._gaps,
            "rules": [{"kind": rule.kind, **asdict(rule)} for rule in self.rules_],
            "dropped": self.dropped_,
            "seen": self._seen,
            "remarks": self._remarks,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The fitted Cleaner that `to_dict` describes."""
        try:
            if stored["version"] > _VERSION:
                raise GlassworkError("This cleaning plan is from a later Glasswork. Upgrade to open it.")
            cleaner = cls(**stored["options"])
            rules = [
                _RULES[rule["kind"]](**{key: value for key, value in rule.items() if key != "kind"})
                for rule in stored["rules"]
            ]
            cleaner._adopt(rules, stored["dropped"], stored["inputs"], stored["file_columns"], stored["gaps"])
            cleaner._seen, cleaner._remarks = stored["seen"], stored["remarks"]
        except (KeyError, TypeError, AttributeError) as error:
            raise GlassworkError(
                f"The cleaning plan is damaged ({error!r}). Use an unaltered copy."
            ) from error
        return cleaner

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _lost(column: pd.Series, blanked: dict[str, dict[str, str]]) -> pd.Series:
    """The cells of this column that `read` could not read, among the rows that the table still has."""
    cells = {row: text for row, text in blanked.get(str(column.name), {}).items() if text not in NO_VALUE}
    gaps = column.index[column.isna()] if cells else column.index[:0]
    return pd.Series([cells.get(str(row)) for row in gaps], gaps, dtype="str").dropna()


def _count_cells(column: pd.Series, notes: Notes, plan: Rule | str) -> list[Any]:
    """A training column's gaps, its unreadable cells, and the commonest of those."""
    lost = Counter(_lost(column, notes.blanked) if column.name in notes.blanked else ())
    gaps = int(column.isna().sum()) - lost.total()
    if isinstance(plan, NumberRule):
        gaps += int(column.isin(plan.markers).sum()) if plan.markers else 0
        lost.update(map(str, column.to_numpy()[np.isinf(column.to_numpy())]))
    return [gaps, lost.total(), [text for text, _ in lost.most_common(3)]]
