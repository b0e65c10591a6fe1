"""Between the user's columns and a model's values."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.types import Array
from glasswork.pmml.fields import UNREADABLE, Domain
from glasswork.pmml.values import Words, from_moment, map_distinct, to_single

NUMBERS = ("double", "float", "integer")


def read_column(column: pd.Series, domain: Domain, words: Words) -> Array:
    """A column as values of its field's type, however the table happens to have typed it."""
    kind = domain.kind
    if column.dtype.kind in "fiub" and kind not in ("string", "boolean", "date", "dateTime"):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        values = to_single(values) if kind == "float" else values
    elif column.dtype.kind == "M" and kind.startswith(("date", "time")):
        values = from_moment(_seconds(column), kind)
    else:
        codes, distinct = pd.factorize(column)
        read = (
            _TextReader(domain, words) if kind == "string" else lambda cell: _read_cell(cell, domain, words)
        )
        values = np.array([*map(read, distinct.tolist()), np.nan])[codes]
    return np.where(np.isin(values, domain.missing), np.nan, values) if domain.missing else values


def _seconds(column: pd.Series) -> Array:
    return np.asarray((column.dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds(), dtype=float)


def _read_cell(cell: Any, domain: Domain, words: Words) -> float:
    text = str(int(cell) if isinstance(cell, bool) else cell).strip()
    if not text or text in domain.texts["missing"]:
        return np.nan
    try:
        return words.read(text, domain.kind)
    except ValueError:
        return UNREADABLE


def _meaning(cell: Any) -> Any:
    """What survives when a table reader types a text: `01` and `1.0` are 1, `TRUE` is true, outer spaces go."""
    text = str(cell).strip()
    try:
        return float(text)
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text.removesuffix(" 00:00:00")


class _TextReader:
    """Finds the model's spelling of a cell: among the field's levels, or with none, among all the model's texts."""

    def __init__(self, domain: Domain, words: Words) -> None:
        self.words = words
        self.declared = dict.fromkeys(text for texts in domain.texts.values() for text in texts)
        self.listed = bool(domain.levels)
        self.spellings: dict[Any, str] | None = None

    def __call__(self, cell: Any) -> float:
        is_text = isinstance(cell, str)
        text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        if text in self.declared or (not self.listed and text and (is_text or text in self.words.codes)):
            return self.words.code(text)
        if self.spellings is None:
            known = list(self.declared) if self.listed else self.words.texts
            self.spellings = {_meaning(spelling): spelling for spelling in reversed(known)}
        text = self.spellings.get(_meaning(cell), text)
        return self.words.code(text) if text.strip() else np.nan


def retype_column(column: pd.Series, domain: Domain, words: Words) -> pd.Series:
    """A column in the type that tells an analysis whether its field is a quantity or a label."""
    if domain.kind == "string":
        if isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
            return column
        texts = write_column(read_column(column, domain, words), "string", words)
        return pd.Series(texts, index=column.index, dtype="str")
    coded = domain.kind in NUMBERS and domain.optype == "categorical"
    if coded and isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if domain.kind in (*NUMBERS, "date", "dateTime") and column.dtype.kind not in "fiubM":
        values = read_column(column, domain, words)
        if not (values == UNREADABLE).any():
            column = pd.Series(write_column(values, domain.kind, words), index=column.index)
    return column.astype("category") if coded else column


def write_column(values: Array, kind: str, words: Words) -> Array:
    """Values as a user expects them. A column of truths or whole numbers has that type unless it has gaps."""
    gaps = np.isnan(values)
    if kind in ("string", "time"):
        codes = (
            values if kind == "string" else map_distinct(lambda at: words.code(words.spell(at, kind)), values)
        )
        return np.array([*words.texts, None], dtype=object)[np.where(gaps, -1, codes).astype(np.intp)]
    if kind in ("date", "dateTime"):
        return np.asarray(pd.to_datetime(values, unit="s", errors="coerce"))
    if kind == "boolean":
        return np.where(gaps, np.array(None), values == 1) if gaps.any() else values == 1
    whole = kind == "integer" and (values == np.floor(values)).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if whole else values
