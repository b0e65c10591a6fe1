"""Deciding what each column holds, from its own cells and from how the rest of the file is spelled."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame
from glasswork.core.types import Array, Table
from glasswork.tables.cells import (
    GAPS,
    NO_VALUE,
    Distinct,
    among,
    as_text,
    flags,
    matching,
    name_words,
    text_array,
)
from glasswork.tables.dates import STAMP, Dates, dates_from_numbers, parse_dates, unsettled_order
from glasswork.tables.levels import respellings
from glasswork.tables.notes import Notes, agreed
from glasswork.tables.numbers import Numbers, parse_numbers

_CODE_WORDS = {
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "postalcode",
    "plz",
    "fips",
    "sku",
    "isbn",
    "code",
    "phone",
}
_PROVES_POINT = r"^-?(?:0|\d{4,})?\.|\.(?:\d{0,2}|\d{4,})$|\..*[eE]"
_SAMPLE = 500
_MOST_LEVELS_MERGED = 2000


@dataclass
class Typed:
    """A column's values, with what was found on the way. `blanked` is row position → text that became a gap."""

    values: Any
    mark: str | None = None
    order: str | None = None
    unit: str = ""
    blanked: dict[int, str] = field(default_factory=dict)
    remark: str = ""
    doubt: GlassworkError | None = None


def type_frame(columns: dict[str, pd.Series], notes: Notes) -> tuple[pd.DataFrame, dict[str, GlassworkError]]:
    """The typed frame, and the question that each ambiguous column raises; those stay text.

    Empties `columns` as it goes, to free their memory, and adds what it finds to `notes`.
    """
    index = next(iter(columns.values())).index if columns else None
    typed: dict[str, Typed] = {}
    for name in list(columns):
        found = typed[name] = _type_column(columns[name], name, notes, alone=True)
        notes.marks |= {name: found.mark} if found.mark else {}
        notes.orders |= {name: found.order} if found.order else {}
        if not found.doubt:
            del columns[name]
    typed |= {name: _type_column(column, name, notes, alone=False) for name, column in columns.items()}
    for name, found in typed.items():
        notes.orders |= {name: found.order} if found.order else {}
        notes.units |= {name: found.unit} if found.unit else {}
        notes.remarks += [found.remark] if found.remark else []
        if found.blanked and index is not None:
            notes.blanked[name] = dict(
                zip(map(str, index[list(found.blanked)]), found.blanked.values(), strict=True)
            )
    frame = pd.DataFrame({name: found.values for name, found in typed.items()}, index=index, copy=False)
    return notes.attach(frame), {name: found.doubt for name, found in typed.items() if found.doubt}


def type_table(table: Table, codes: Sequence[str] = ()) -> pd.DataFrame:
    """A table in memory, typed as `read` types a file. An ambiguous column is an error."""
    frame = as_frame(table)
    notes = Notes.of(frame)
    notes.codes += codes
    typed, doubts = type_frame(dict(frame.items()), notes)
    for doubt in doubts.values():
        raise doubt
    return typed


def native_values(column: pd.Series) -> Array | None:
    """A column that already holds numbers, truth values or moments, as a NumPy array; else None."""
    kind = column.dtype.kind
    if kind == "M":
        stamps = pd.DatetimeIndex(column)
        return np.asarray((stamps.tz_convert(None) if stamps.tz else stamps).to_numpy().astype(STAMP))
    if kind == "m":
        return np.asarray(column.dt.total_seconds().to_numpy(float, na_value=np.nan))
    if kind not in "biuf" or (kind == "b" and column.hasnans):
        return None
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy())
    return np.asarray(column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy())


def plain_numbers(cells: pa.ChunkedArray) -> Array | None:
    """The quick way, for a column of nothing but gaps and numbers as programs write them; else None."""
    with suppress(pa.ArrowInvalid):
        for part in (cells.slice(0, _SAMPLE), cells):  # Failing on a few cells is much cheaper than on all.
            gaps = pc.is_in(part, pa.array(list(GAPS), part.type))
            numbers = (pc.if_else(gaps, None, part) if pc.any(gaps).as_py() else part).cast(pa.float64())
        values = np.asarray(numbers.to_numpy())
        return None if np.isinf(values).any() else values
    return None


def proves_point(cells: pa.ChunkedArray) -> bool:
    return bool(matching(cells.slice(0, _SAMPLE), _PROVES_POINT).any())


def is_whole(numbers: Array) -> bool:
    return bool(((numbers == np.floor(numbers)) | np.isnan(numbers)).all())


def _type_column(column: pd.Series, name: str, notes: Notes, alone: bool) -> Typed:
    """With `alone`, only the column's own cells count as evidence; otherwise the other columns' do too."""
    if name in notes.codes or isinstance(column.dtype, pd.CategoricalDtype):
        return _as_words(Distinct.of(as_text(column)), name)
    values = native_values(column)
    if values is not None:
        return _by_name(Typed(values), name) if values.dtype.kind in "iuf" else Typed(values)
    cells = as_text(column)
    found = _as_plain_numbers(cells, notes) or _as_anything(Distinct.of(cells), name, notes, alone)
    is_numeric = isinstance(found.values, np.ndarray) and found.values.dtype.kind == "f"
    if is_numeric and _is_code_name(name) and is_whole(found.values) and not found.unit:
        return _as_words(Distinct.of(pc.replace_substring_regex(cells, r"\.0$", "")), name)
    if is_numeric and len(column) and is_whole(found.values) and (np.abs(found.values) < 2**53).all():
        found.values = found.values.astype(np.int64)
    return _by_name(found, name) if is_numeric else found


def _is_code_name(name: str) -> bool:
    words = [word for word in name_words(name) if not word.isdigit()]
    return bool(words) and words[-1] in _CODE_WORDS and not {"of", "per", "has", "is", "by"} & set(words)


def _by_name(found: Typed, name: str) -> Typed:
    """Numbers that the column's name shows to be codes or dates."""
    if _is_code_name(name) and is_whole(found.values) and not found.unit:
        return _as_words(Distinct.of(as_text(pd.Series(found.values))), name)
    words = name_words(name)
    if {"date", "datum", "dob"} & set(words) and not {"to", "per", "since"} & set(words):
        numbers = found.values.astype(float)
        stamps = dates_from_numbers(numbers)
        if (np.isnat(stamps) == np.isnan(numbers)).all() and not np.isnat(stamps).all():
            return Typed(stamps, blanked=found.blanked)
    return found


def _as_plain_numbers(cells: pa.ChunkedArray, notes: Notes) -> Typed | None:
    numbers = None if notes.decimal == "," else plain_numbers(cells)
    if numbers is None:
        return None
    proven = proves_point(cells)
    if not proven and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if is_whole(numbers):
        padded = matching(cells.filter(pc.starts_with(cells, "0")), r"^0\d").any()
        if padded or (np.abs(numbers) >= 2**53).any():
            return None
    return Typed(numbers, mark="." if proven else None)


def _as_anything(column: Distinct, name: str, notes: Notes, alone: bool) -> Typed:
    filled = ~among(column.values, NO_VALUE)
    counts = column.counts() * filled
    if not filled.any():
        return (
            Typed(np.full(len(column.codes), np.nan))
            if among(column.values, GAPS).all()
            else _as_words(column, name)
        )
    # The commonest cells tell quickly what is not worth trying on all of them.
    common = np.argsort(-counts, kind="stable")[: min(_SAMPLE, int(filled.sum()))]
    sample = column.values.take(common)
    found = None
    if matching(sample, r"\p{Nd}").mean() >= 0.3:
        if parse_numbers(sample).readable.mean() >= 0.3:
            found = _as_numbers(column, counts, name, notes, alone)
        if not found and (notes.dates == "ymd" or parse_dates(sample).readable.mean() >= 0.3):
            found = _as_dates(column, counts, name, notes, alone)
    return found or _as_words(column, name)


def _mostly(readable: Array, column: Distinct, counts: Array) -> bool:
    """Whether the cells that do not fit are slips, and not a sign that the column holds labels."""
    odd = ~readable & (counts > 0)
    odd[odd] = ~matching(column.values.filter(odd), r"(?i)^(?:#[a-z/0]+[!?]|[-+]?inf(?:inity)?)$")
    good, bad, kinds = counts[readable].sum(), counts[odd].sum(), int((readable & (counts > 0)).sum())
    if not bad or not good:
        return bool(good)
    if matching(column.values.filter(odd), r"^[A-Z\d-]+$").sum() > 5:  # Codes, some of which are all digits.
        return False
    if kinds <= 12 and counts[odd].max() >= 3:  # A scale such as 0, 1, 2, 3+.
        return False
    return bool(bad <= 0.1 * (good + bad) or (bad == 1 and good >= 3) or (kinds >= 20 and odd.sum() <= 3))


def _as_numbers(column: Distinct, counts: Array, name: str, notes: Notes, alone: bool) -> Typed | None:
    if matching(column.values, r"^0\d+$").any():
        return None
    if matching(column.values, r"^-?\d{16,}$").any() and not matching(column.values, r"\d[.,]\d*[1-9]").any():
        with suppress(pa.ArrowInvalid):
            return Typed(column.values.cast(pa.int64()).to_numpy()[column.codes])
        return None
    numbers = parse_numbers(column.values)
    unit = numbers.main_unit(counts)
    readable = numbers.in_unit(unit)
    if not _mostly(readable, column, counts):
        return None
    proven = numbers.proven_mark()
    mark = notes.decimal or proven
    if not mark and numbers.two_ways.any():
        example = column.values[int(np.argmax(numbers.two_ways))].as_py()
        mark = None if alone else _likely_mark(numbers, example, unit, notes)
        if not mark:
            doubt = GlassworkError(
                f"In column {name!r}, nothing shows whether the mark in {example!r} starts decimals or groups thousands. "
                'Read the file with decimal="." or decimal="," (on the command line: --decimal . or --decimal ,).'
            )
            return Typed(_as_words(column, name).values, doubt=doubt)
    values = np.where(readable, numbers.values(mark or "."), np.nan)
    return Typed(values[column.codes], mark=proven, unit=unit, blanked=_blanked(column, readable))


def _likely_mark(numbers: Numbers, example: str, unit: str, notes: Notes) -> str | None:
    """The decimal mark of a column that does not prove its own; None if the signs are lacking or disagree."""
    seen, other = (",", ".") if "," in example else (".", ",")
    # Beside 950, 1,200 is hardly a decimal: one style would have written 950,000 and the other 1,2.
    bare = numbers.readable & ~numbers.two_ways & (numbers.point != 0)
    is_grouped = bare.any() and (numbers.values(other)[numbers.two_ways] % 10 == 0).any()
    own = "." if unit in ("$", "£") else other if is_grouped else None
    usual = agreed(notes.marks)
    if seen not in notes.doubtful and usual != ",":
        return "."
    return None if own and usual and own != usual else own or usual


def _as_dates(column: Distinct, counts: Array, name: str, notes: Notes, alone: bool) -> Typed | None:
    dates = parse_dates(column.values)
    proven = dates.proven_order()
    if notes.dates and proven not in (None, notes.dates) and notes.dates != "ymd":
        notes.remarks.append(
            f"Column {name!r} can only be {proven}, so the order {notes.dates} does not apply to it."
        )
    order = notes.dates if notes.dates == "ymd" else proven or notes.dates
    order = order or (None if alone or not dates.two_ways.any() else agreed(notes.orders))
    values = dates.values(order)
    if not _mostly(dates.readable | ~np.isnat(values), column, counts):
        return None
    if not order and dates.two_ways.any():
        example = column.values[int(np.argmax(dates.two_ways))].as_py()
        return Typed(_as_words(column, name).values, doubt=unsettled_order(name, example))
    if not notes.dates and _may_start_with_years(dates, values):
        doubt = GlassworkError(
            f"In column {name!r}, dates such as {column.values[int(np.argmax(dates.readable))].as_py()!r} may start with "
            'the year. Read the file with dates="ymd", "dmy" or "mdy" (on the command line: --dates).'
        )
        return Typed(_as_words(column, name).values, doubt=doubt)
    if order != "ymd" and (dates.readable & np.isnat(values)).sum() > max(1, 0.02 * dates.readable.sum()):
        one, other = (
            column.values[int(np.argmax(dates.readable & np.isnat(side)))].as_py() for side in dates[:2]
        )
        doubt = GlassworkError(
            f"Column {name!r} mixes two date orders, as in {one!r} and {other!r}. Write them all one way, or drop it."
        )
        return Typed(_as_words(column, name).values, doubt=doubt)
    return Typed(values[column.codes], order=order, blanked=_blanked(column, ~np.isnat(values)))


def _may_start_with_years(dates: Dates, values: Array) -> bool:
    """Whether 24/01/31 and its like would lie closer together with the year first."""
    read = ~np.isnat(values)
    return bool(not np.isnat(dates.ymd[read]).any() and np.ptp(dates.ymd[read]) < np.ptp(values[read]) / 2)


def _blanked(column: Distinct, readable: Array) -> dict[int, str]:
    rows = np.flatnonzero((~readable & ~among(column.values, GAPS))[column.codes])
    return dict(zip(rows.tolist(), column.values.take(column.codes[rows]).to_pylist(), strict=True))


def _as_words(column: Distinct, name: str) -> Typed:
    gaps = among(column.values, GAPS)
    if len(column.values) > _MOST_LEVELS_MERGED:
        return Typed(text_array(pc.if_else(gaps, None, column.values).take(column.codes)))
    texts, counts = column.values.to_pylist(), dict[str, int]()
    for text, count, is_gap in zip(texts, column.counts().tolist(), gaps, strict=True):
        if not is_gap:
            counts[text] = counts.get(text, 0) + count
    lower = {text.lower() for text in counts}
    if lower and lower <= {"true", "false"}:
        truth = flags(pc.equal(pc.utf8_lower(column.values), "true"))
        if not gaps.any():
            return Typed(truth[column.codes])
        return Typed(text_array(pa.array(np.where(truth, "True", "False"), mask=gaps).take(column.codes)))
    if (
        len(counts) > 1
        and not lower & {"yes", "no"}
        and all(re.fullmatch("[A-Z]{2}|APAC|EMEA|LATAM", text) for text in counts)
    ):
        gaps &= ~among(column.values, ["NA"])  # Namibia, or North America.
    merged = respellings(counts)
    values = pa.array([merged.get(text, text) for text in texts], pa.large_string(), mask=gaps)
    remark = (
        f"In column {name!r}, read {listing(merged, 4)} as {listing(merged.values(), 4)}." if merged else ""
    )
    return Typed(text_array(values.take(column.codes)), remark=remark)
