"""From a grid of text cells to frames of the table's rows, refusing rows that do not fit it."""

import re
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.types import Array
from glasswork.tables.cells import flags, text_array
from glasswork.tables.layout import TAIL_ROWS, Layout, count_footer


class Grid(Protocol):
    head: list[list[str]]

    def blocks(self) -> Iterator[pa.Table]: ...


def grid_frames(
    grid: Grid, layout: Layout, rows: int | None, separator: str | None, ragged: bool
) -> Iterator[pd.DataFrame]:
    """The table's rows, at most `rows` at a time; at least one frame, even if it is empty."""
    body = _Body(layout, grid.head, separator, ragged)
    held, passed = None, 0
    for block in grid.blocks():
        held = block if held is None else pa.concat_tables([held, block])
        above = min(max(layout.start - passed, 0), held.num_rows)
        held, passed = held.slice(above), passed + above
        # The last rows wait, since they may turn out to be a footer.
        while rows is not None and held.num_rows >= rows + TAIL_ROWS:
            frame = body.frame(held.slice(0, rows), passed)
            held, passed = held.slice(rows), passed + rows
            if len(frame):
                yield frame
    assert held is not None
    blank = _rows_of(held, [""] * held.num_columns)
    end = held.num_rows - int(np.sum(blank == np.arange(held.num_rows - len(blank), held.num_rows)))
    tail = _cells(held.slice(max(0, end - TAIL_ROWS), min(end, TAIL_ROWS)))
    footer = count_footer(tail, layout)
    if separator is not None and len(body.columns) == 1 and [""] in grid.head[layout.start :]:
        end, footer = held.num_rows, 0  # This file writes its gaps as "", so its last ones are rows too.
    if notes := [" ".join(filter(None, row))[:40] for row in tail[len(tail) - footer :] if any(row)]:
        layout.remarks.append(f"Skipped below the table: {listing(notes, 4)}.")
    frame = body.frame(held.slice(0, end - footer), passed)
    del held, block
    step = rows or max(1, len(frame))
    for start in range(0, max(len(frame), int(passed <= layout.start)), step):
        yield frame.iloc[start : start + step]


def _cells(block: pa.Table) -> list[list[str]]:
    return [
        [cell or "" for cell in row]
        for row in zip(*(column.to_pylist() for column in block.columns), strict=True)
    ]


def _rows_of(block: pa.Table, cells: list[str]) -> Array:
    """Positions of the rows that hold these cells. Each column is read only where the ones before it matched."""
    found = None
    for column, cell in zip(block.columns, cells, strict=False):
        candidates = column if found is None else column.take(found)
        same = flags(pc.equal(pc.utf8_trim_whitespace(pc.fill_null(candidates, "")), cell))
        found = np.flatnonzero(same) if found is None else found[same]
        if not len(found):
            break
    return np.asarray(found)


class _Body:
    def __init__(self, layout: Layout, head: list[list[str]], separator: str | None, ragged: bool) -> None:
        self.layout, self.separator, self.ragged = layout, separator, ragged
        self.columns = list(layout.names)
        if layout.header is not None and separator is not None:
            written = next(len(row) for row in reversed(head[: layout.start]) if any(row))
            self.columns = [column for column in self.columns if column < written or layout.header[column]]

    def frame(self, block: pa.Table, passed: int) -> pd.DataFrame:
        kept = np.ones(block.num_rows, dtype=bool)
        if len(self.columns) > 1:  # In a single column, an empty row is a gap.
            kept[_rows_of(block, [""] * block.num_columns)] = False
        if self.layout.header is not None and len(self.columns) > 1:
            kept[_rows_of(block, self.layout.header)] = False  # As where files were joined end to end.
        self._check(block, kept, passed)
        block = block.select(self.columns)
        block = block if kept.all() else block.filter(kept)
        names = [self.layout.names[column] for column in self.columns]
        return pd.DataFrame(dict(zip(names, map(text_array, block.columns), strict=True)), copy=False)

    def _check(self, block: pa.Table, kept: Array, passed: int) -> None:
        def refuse(wrong: Array, problem: str) -> None:
            if (wrong & kept).any():
                row = int(np.argmax(wrong & kept))
                start = listing((cell[:20] for cell in _cells(block.slice(row, 1))[0][:3]), 3)
                raise GlassworkError(f"Row {passed + row + 1}, which starts {start}, {problem}")

        for column in sorted(set(range(block.num_columns)) - set(self.columns)):
            if block[column].null_count < block.num_rows:
                refuse(
                    flags(pc.not_equal(pc.utf8_trim_whitespace(block[column]), "")),
                    f"has a cell outside the table's {len(self.columns)} columns. "
                    "Put quotes around a cell that holds the separator, or give that column a name.",
                )
        if self.separator is None:
            return
        if not self.ragged:
            refuse(
                flags(pc.is_null(block[self.columns[-1]])),
                f"has fewer than the table's {len(self.columns)} cells. Mend it or, if short rows lack only "
                "their last cells, pass ragged=True (--ragged).",
            )
        for column in self.layout.wordy if len(self.columns) > 1 else []:
            broken = flags(pc.match_substring(block[column], "\n"))
            if broken.any():
                # Whole rows inside a cell: every line after the first has a row's worth of separators.
                broken[broken] = [
                    self._swallows_rows(cell) for cell in block[column].filter(broken).to_pylist()
                ]
                refuse(
                    broken,
                    "opens a quote that swallows the rows after it. Close it, or pass quotes=False "
                    "(--no-quotes) if quotes are ordinary characters in this file.",
                )

    def _swallows_rows(self, cell: str) -> bool:
        lines = cell.splitlines()[1:]
        inner = [line for line in lines[:-1] or lines if line]
        # In prose a comma is followed by a space.
        separator = re.compile(",(?! )" if self.separator == "," else re.escape(self.separator or ""))
        return bool(inner) and all(len(separator.findall(line)) >= len(self.columns) - 1 for line in inner)
