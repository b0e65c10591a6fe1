"""Files whose cells have types: workbooks, JSON and Parquet."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from glasswork.core.errors import GlassworkError, listing, unknown
from glasswork.tables.cells import spell, spell_exactly, text_array, tidy
from glasswork.tables.delimited import open_text
from glasswork.tables.layout import HEAD_ROWS, distinct_names


class Sheet:
    """One sheet of a workbook, as a grid of text cells."""

    def __init__(self, path: Path, name: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            if name is not None and name not in book.sheet_names:
                raise unknown("sheet", name, book.sheet_names)
            sheets = {
                key: book.get_sheet_by_name(key, load_merged_cells=False)
                for key in (book.sheet_names if name is None else [name])
            }
        except CalamineError as error:
            raise GlassworkError(f"It is not a whole workbook, or it has a password ({error}).") from error
        # Sheets of notes are one column of text, or tiny beside the data.
        sizes = {key: sheet.height * sheet.width if sheet.width > 1 else 0 for key, sheet in sheets.items()}
        tables = [key for key, size in sizes.items() if size > 0.1 * max(sizes.values())]
        if len(tables) > 1:
            raise GlassworkError(
                f"It has tables on the sheets {listing(tables)}. Choose one with sheet= (--sheet)."
            )
        name = tables[0] if tables else max(sheets, key=lambda key: sheets[key].height)
        self._rows = sheets[name].to_python(skip_empty_area=False)
        self.head = [[spell(cell) for cell in row] for row in self._rows[:HEAD_ROWS]]
        self.description = f"sheet {name!r} of a workbook"

    def blocks(self) -> Iterator[pa.Table]:
        columns = [_spell_all(column) for column in zip(*self._rows, strict=True)]
        yield pa.table(columns, [str(position) for position in range(len(columns))])


def _spell_all(cells: tuple[Any, ...]) -> pa.Array:
    spelled = {cell: spell_exactly(cell) for cell in set(cells)}
    # True and 1.0 are one key, so truth values are spelled apart.
    return pa.array([str(cell) if type(cell) is bool else spelled[cell] for cell in cells], pa.large_string())


def parquet_frames(path: Path, rows: int | None) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        columns = [
            name for name in file.schema_arrow.names if not (name in indexes and name.startswith("__index"))
        ]
        names = distinct_names([tidy(name) for name in columns], [])
        whole = rows is None or not file.metadata.num_rows
        for batch in [file.read(columns)] if whole else file.iter_batches(rows, columns=columns):
            frame = batch.rename_columns(names).to_pandas(
                ignore_metadata=True, date_as_object=False, integer_object_nulls=True
            )
            yield frame


def json_frames(path: Path, rows: int | None, encoding: str | None) -> Iterator[pd.DataFrame]:
    """One object a line, or one array of objects. Nested objects become columns such as `address.city`."""
    keys: dict[str, None] = {}
    with open_text(path, encoding) as text:
        records = _records(text)
        while batch := [_flatten(record) for record in islice(records, rows)]:
            fullest = max(batch, key=len)
            keys |= dict.fromkeys(chain(fullest, *batch))
            columns = [_json_column([record.get(key) for record in batch]) for key in keys]
            names = distinct_names([tidy(key) for key in keys], [])
            yield pd.DataFrame(dict(zip(names, columns, strict=True)))
    if not keys:
        raise GlassworkError("It holds no table: there are no records.")


def _json_column(cells: list[Any]) -> Any:
    return text_array(pa.array([spell_exactly(cell) for cell in cells], pa.large_string()))


def _records(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        line = line.strip()
        if not line or line.startswith(("//", "#", "```")):
            continue
        try:
            found = json.loads(line + "\n" + "".join(lines) if line[0] == "[" else line.removesuffix(","))
        except json.JSONDecodeError as error:
            raise GlassworkError(
                f"Line {number + error.lineno - 1} is not valid JSON at character {error.colno}: {error.msg}. "
                "Expected one object a line, or one array of objects."
            ) from error
        for record in found if isinstance(found, list) else [found]:
            if not isinstance(record, dict):
                raise GlassworkError(
                    f"Line {number} holds {json.dumps(record)[:40]} where an object should be."
                )
            yield record


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, cell in record.items():
        inner = (
            {f"{key}.{part}": value for part, value in _flatten(cell).items()} if type(cell) is dict else None
        )
        flat |= {key: cell} if inner is None else inner
    return flat
