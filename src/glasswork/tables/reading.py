"""`read` and `read_batches`: one door for every kind of table file."""

import codecs
import csv
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glasswork.core.errors import GlassworkError, check_choice, check_count, listing
from glasswork.core.types import FilePath
from glasswork.tables.cells import NO_VALUE, Distinct, among, as_text, matching, spell
from glasswork.tables.columns import find_column
from glasswork.tables.dates import ORDERS, parse_dates
from glasswork.tables.delimited import DelimitedFile
from glasswork.tables.formats import Sheet, json_frames, parquet_frames
from glasswork.tables.grids import grid_frames
from glasswork.tables.infer import type_frame
from glasswork.tables.layout import find_layout
from glasswork.tables.notes import Notes
from glasswork.tables.numbers import parse_numbers

_JSON = {".json", ".jsonl", ".ndjson"}


class ReadingWarning(UserWarning):
    """Some cells could not be read, or a column is ambiguous and was left as text."""


@dataclass(frozen=True)
class _Options:
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    gaps: Sequence[Any] = ()
    codes: Sequence[str] = ()
    quotes: bool | None = None
    ragged: bool = False

    @classmethod
    def checked(cls, given: dict[str, Any]) -> "_Options":
        for name in given:
            check_choice("reading option", name, (field.name for field in fields(cls)))
        given = {name: value for name, value in given.items() if value is not None}
        given |= {
            name: [given[name]] for name in ("gaps", "codes") if name in given and np.ndim(given[name]) == 0
        }
        if "separator" in given:
            given["separator"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(
                given["separator"], given["separator"]
            )
            if len(given["separator"].encode()) != 1 or given["separator"] in '"\r\n':
                raise GlassworkError(
                    f'separator must be one character, "tab" or "space"; got {given["separator"]!r}.'
                )
        check_choice("decimal mark", given.get("decimal", "."), ".,")
        check_choice("date order", given.get("dates", "dmy"), ORDERS)
        check_count("skip", given.get("skip", 0), least=0)
        if not isinstance(given.get("header", True), bool):
            raise GlassworkError(
                "header must be True or False. Use skip= to say how many rows lie above the table."
            )
        try:
            codecs.lookup(given.get("encoding", "utf-8"))
        except LookupError as error:
            raise GlassworkError(
                f"There is no encoding {given['encoding']!r}. Try utf-8, cp1252 or utf-16."
            ) from error
        return cls(**given)


def read(path: FilePath, **options: Any) -> pd.DataFrame:
    """A CSV, TSV, Excel, OpenDocument, Parquet or JSON Lines file as a typed table.

    Columns come back as numbers, dates, truth values or text. Cells that cannot be read become gaps, with a
    warning that shows them. A column that can be read in two ways stays text, with a warning that names the
    option to settle it: a fitted Cleaner reads it as in training, and fitting one on it is refused.

    Each option is found from the file unless it is given.

    Args:
        path: The file. Text may be compressed (.gz, .bz2, .zst).
        separator: One character, "tab" or "space".
        decimal: "." or ",".
        dates: "dmy", "mdy" or "ymd".
        encoding: Such as "cp1252".
        header: Whether the table's first row holds names. Without one, they are x0, x1, and so on.
        skip: How many rows lie above the table.
        sheet: The name of a workbook's sheet.
        gaps: Further cells that mean "no value", such as [-200, "n.d."].
        codes: Columns to keep as text although they look like numbers.
        quotes: False if a quote is an ordinary character.
        ragged: True to fill short rows with gaps.
    """
    frame, doubts = read_with_doubts(path, **options)
    messages = [f"{doubt} Until then it is left as text." for doubt in doubts.values()]
    for message in messages + unread_remarks(Notes.of(frame)):
        warnings.warn(f"{Path(path).name}: {message}", ReadingWarning, stacklevel=2)
    return frame


def read_with_doubts(path: FilePath, **options: Any) -> tuple[pd.DataFrame, dict[str, GlassworkError]]:
    """The typed table, and the question that each ambiguous column raises."""
    (cells,) = _frames(Path(path), None, _Options.checked(options))
    notes, columns = Notes.of(cells), dict(cells.items())
    del cells
    return type_frame(columns, notes)


def unread_remarks(notes: Notes) -> list[str]:
    remarks = []
    for name, cells in notes.blanked.items():
        texts = Counter(text for text in cells.values() if text not in NO_VALUE)
        if texts:
            count = "1 cell" if texts.total() == 1 else f"{texts.total():,} cells"
            remarks.append(
                f"In column {name!r}, {count} could not be read: {listing(texts, 5)}. Such cells become gaps."
            )
    return remarks


def read_batches(path: FilePath, rows: int = 100_000, **options: Any) -> Iterator[pd.DataFrame]:
    """The file's rows, at most `rows` at a time, with cells as they are stored, for a fitted Cleaner to type.

    Text, JSON Lines and Parquet are streamed, so the file may be larger than memory. The index counts rows
    through the whole file. A table with no rows gives one empty frame. The options are those of `read`.
    """
    check_count("rows", rows)
    checked = _Options.checked(options)
    batches = _frames(Path(path), rows, checked)
    first, second = next(batches), next(batches, None)
    if second is None:
        yield first
        return
    # Every batch must read dates alike, and the cell that settles their order may lie anywhere in the file.
    orders: dict[str, str] = {}
    unsettled = _settle_orders(first, list(first.columns), orders)
    for batch in _frames(Path(path), rows, checked) if unsettled and not checked.dates else ():
        if not (unsettled := _settle_orders(batch, unsettled, orders)):
            break
    for batch in chain([first, second], batches):
        notes = Notes.of(batch)
        notes.orders = orders
        yield notes.attach(batch)


def _settle_orders(batch: pd.DataFrame, names: list[str], orders: dict[str, str]) -> list[str]:
    """Add the date orders that the batch proves to `orders`; return the date columns still open."""
    unsettled = []
    for name in names:
        if isinstance(batch[name].dtype, pd.StringDtype):
            cells = as_text(batch[name])
            if matching(cells.slice(0, 1000), r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d").any():
                order = parse_dates(Distinct.of(cells).values).proven_order()
                orders |= {name: order} if order else {}
                unsettled += [] if order else [name]
    return unsettled


def _frames(path: Path, rows: int | None, options: _Options) -> Iterator[pd.DataFrame]:
    notes = Notes(decimal=options.decimal, dates=options.dates, gaps=[spell(gap) for gap in options.gaps])
    passed = 0
    with _explaining(path):
        for frame in _open(path, rows, options, notes):
            frame.index = pd.RangeIndex(passed, passed + len(frame))
            passed += len(frame)
            notes.columns = list(frame.columns)
            notes.codes = [find_column(frame, name) for name in options.codes]
            for name in notes.columns if notes.gaps else []:
                frame[name] = frame[name].mask(_is_marker(frame[name], notes.gaps))
            yield notes.attach(frame)


def _is_marker(column: pd.Series, gaps: list[str]) -> Any:
    cells = Distinct.of(as_text(column))
    numbers = parse_numbers(pa.array(gaps)).values(".")
    return (among(cells.values, gaps) | np.isin(parse_numbers(cells.values).values("."), numbers))[
        cells.codes
    ]


def _open(path: Path, rows: int | None, options: _Options, notes: Notes) -> Iterator[pd.DataFrame]:
    with path.open("rb") as file:
        if not file.seekable():
            raise GlassworkError("It is a pipe. Save the table to a file first.")
        start = file.read(4)
    if not start:
        raise GlassworkError("It is empty.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    notes.doubtful = ","
    if start == b"PAR1" or path.suffix.lower() == ".parquet":
        notes.source = "Parquet"
        return parquet_frames(path, rows)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        grid: Sheet | DelimitedFile = Sheet(path, options.sheet)
        separator = None
    elif suffixes & _JSON or start.startswith((b'{"', b"[{")):
        notes.source = "JSON"
        return json_frames(path, rows, options.encoding)
    else:
        grid = DelimitedFile(path, options.separator, options.encoding, options.quotes)
        separator = grid.dialect.separator
        notes.doubtful = {",": "", ";": ".,"}.get(separator, ",")
    layout = find_layout(grid.head, options.header, options.skip, is_sheet=separator is None)
    notes.source, notes.remarks, notes.headerless = grid.description, layout.remarks, layout.header is None
    return grid_frames(grid, layout, rows, separator, options.ragged)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with the file into one message that names it."""
    try:
        yield
    except GlassworkError as error:
        raise GlassworkError(f"Cannot read {path}. {error}") from error
    except (OSError, UnicodeError, pa.ArrowException, csv.Error, RecursionError) as error:
        cause = str(getattr(error, "strerror", None) or error)[:300]
        if isinstance(error, UnicodeError) or "UTF8" in cause:
            cause = 'its text is not in the expected encoding. Name it, as in encoding="cp1252" (--encoding cp1252)'
        raise GlassworkError(f"Cannot read {path}: {cause}.") from error
