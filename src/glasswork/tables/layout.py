"""Finding the table in a grid of cells: titles above it, its header, a row of units, and totals below it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import default_names
from glasswork.core.types import Array
from glasswork.tables.cells import NO_VALUE, among, tidy
from glasswork.tables.dates import parse_clocks, parse_dates
from glasswork.tables.numbers import parse_numbers

#: How many rows at the top decide the layout, and how many at the bottom may be totals or notes.
HEAD_ROWS, TAIL_ROWS = 200, 20
_UNIT = re.compile(
    r"[\[(].*[\])]|[-–%$€£#1]|°\w?|units?|\w{1,4}[/·*^][\w/·*^-]{1,8}|[kcmµμnMG]?(?:[gmslKVAWJN]|Pa|Hz|Wh|mol)[23²³]?"
    r"|USD|EUR|GBP|pcs|lbs?|ft|in|h|hours|min|sec|days|years|yrs?|deg|bar|psi|ppm|rpm"
)
_TOTAL = re.compile(
    r"(?:(?:grand|sub) ?)?totals?|sum|summe|gesamt(?:summe)?|somme|totale|totaal|average|mean|合计|总计|合計|итого",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Where the table lies: its first data row, and the names of the grid's columns that belong to it.

    `header` holds the header's cells, if there is one, and `wordy` the columns that hold no numbers or dates.
    """

    start: int
    names: dict[int, str]
    header: list[str] | None
    wordy: list[int]
    remarks: list[str]


class _Grid:
    def __init__(self, rows: list[list[str]]) -> None:
        width = max(map(len, rows))
        self.rows = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
        encoded = pa.array([cell for row in self.rows for cell in row], pa.string()).dictionary_encode()
        texts, self.codes = encoded.dictionary, encoded.indices.to_numpy().reshape(len(rows), width)
        numbers = parse_numbers(texts)
        is_value = numbers.readable
        rest = texts.filter(~is_value)
        is_value[~is_value] = (
            parse_dates(rest).readable | np.isfinite(parse_clocks(rest)) | among(rest, _TRUTHS)
        )
        self.number = numbers.values(".")[self.codes]
        self.filled = ~among(texts, [""])[self.codes]
        self.value = is_value[self.codes]
        self.word = ~self.value & ~among(texts, NO_VALUE)[self.codes]
        self.fill = self.filled.sum(axis=1)
        used = np.flatnonzero(self.fill)
        self.body = used[min(len(used) // 2, 30) :]
        self.usual_fill = float(np.median(self.fill[self.body]))
        values, words = (kind[self.body].sum(axis=0) for kind in (self.value, self.word))
        self.typed = (values > 0) & (values >= 2 * words)

    def recurs(self, row: int) -> Array:
        """Which of the row's words come again below, in rows that are not copies of it."""
        below = self.codes[row + 1 :] == self.codes[row]
        return np.asarray(below[~below.all(axis=1)].any(axis=0) & self.word[row])

    def is_comment(self, row: int) -> bool:
        return self.rows[row][0].startswith(("#", "//", "```")) and self.fill[row] < self.usual_fill

    def is_full(self, row: int) -> bool:
        return bool(self.fill[row] > 0.5 * self.usual_fill) and not self.is_comment(row)

    def has_labels(self, row: int) -> bool:
        """Whether words stand above columns of numbers or dates, in a row whose other words are no levels."""
        return bool((self.word[row] & self.typed).sum() >= max(1, self.recurs(row).sum()))

    def has_only_labels(self, row: int) -> bool:
        return (
            self.has_labels(row) and not (self.value[row] & self.typed).any() and not self.recurs(row).any()
        )

    def has_numbered_labels(self, row: int) -> bool:
        """Whether the row counts columns off, as in 0, 1, 2 or 2019, 2020, unlike the rows below."""
        columns = np.isfinite(self.number[row])
        numbers, below = self.number[row, columns], self.number[row + 1 :, columns]
        if len(numbers) < 2 or not len(below) or self.recurs(row).any():
            return False
        steps = np.diff(numbers)
        are_years = bool(
            ((numbers >= 1900) & (numbers <= 2100) & (numbers % 1 == 0)).all() and (steps > 0).all()
        )
        if are_years:
            return not ((below >= 1900) & (below <= 2100)).all(axis=1).mean() > 0.5
        is_even = (steps == steps[0]).all() and len(numbers) > 7
        # Whole numbers above cells that are written with a point.
        written = np.array([list(compress(cells, columns)) for cells in self.rows[row:]])
        is_apart = np.char.isdigit(written[0]).all() and (np.char.find(written[1:], ".") >= 0).mean() > 0.8
        is_long = len(numbers) > (2 if numbers[0] == 0 else 4)
        rises = is_long and (steps > 0).all() and (is_even or is_apart)
        return bool(rises and not (np.diff(below) == steps).all(axis=1).any())

    def is_units(self, row: int) -> bool:
        cells = [cell for cell, typed in zip(self.rows[row], self.typed, strict=True) if cell and typed]
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
        words = [cell for cell, typed in zip(self.rows[row], self.typed, strict=True) if cell and not typed]
        is_bare = not self.value[row].any() and all(_UNIT.fullmatch(word) for word in words)
        return is_bare and units > 0.5 * len(cells) and not (self.recurs(row) & ~self.typed).any()


_TRUTHS = [word for truth in ("true", "false") for word in (truth, truth.upper(), truth.title())]


def find_layout(rows: list[list[str]], header: bool | None, skip: int | None, is_sheet: bool) -> Layout:
    """The layout that the first rows of a grid show. `header` and `skip` are the user's word on it."""
    above = skip or 0
    if not any(tidy(cell) for row in rows[above:] for cell in row):
        raise GlassworkError(
            "It holds no table: there are no filled cells" + (" below the skipped rows." if skip else ".")
        )
    grid = _Grid(rows[above:])
    used = np.flatnonzero(grid.fill).tolist()
    first = used[0] if skip is not None else next((row for row in used if grid.is_full(row)), used[0])
    at = None if header is False else _find_header(grid, first, fixed=skip is not None)
    at = first if header and at is None else at
    start = used[0] if at is None else at + 1
    while at is None and skip is None and start < first and _is_title(grid, start):
        start += 1
    remarks = []
    skipped = [" ".join(filter(None, grid.rows[row])) for row in used if row < (start if at is None else at)]
    if skipped:
        remarks.append(f"Skipped above the table: {listing((text[:40] for text in skipped), 4)}.")
    if at is not None and start < len(grid.rows) - 1 and grid.is_units(start):
        remarks.append(f"Skipped a row of units: {listing(filter(None, grid.rows[start]), 6)}.")
        start += 1
    occupied = np.flatnonzero(grid.filled[start if at is None else at :].any(axis=0))
    # With no header, a column is known by its position, so an empty first one still counts.
    columns = list(range(occupied[0] if is_sheet or at is not None else 0, occupied[-1] + 1))
    if at is None:
        remarks.append("There is no header, so the columns are named x0, x1, and so on.")
    labels = [""] * len(columns) if at is None else _labels(grid, at, columns)
    names = dict(zip(columns, distinct_names(labels, remarks), strict=True))
    wordy = [column for column in columns if not grid.typed[column] and grid.word[start:, column].any()]
    return Layout(above + start, names, None if at is None else grid.rows[at], wordy, remarks)


def _is_title(grid: _Grid, row: int) -> bool:
    return bool(grid.is_comment(row) or not grid.value[row].any() or grid.has_labels(row))


def _find_header(grid: _Grid, first: int, fixed: bool) -> int | None:
    later = [row for row in range(first + 1, min(first + 30, len(grid.rows) - 1)) if grid.is_full(row)]
    if not grid.typed.any() or grid.body[-1] <= first:
        cells = [cell for cell in grid.rows[first] if cell]
        looks_like_data = grid.recurs(first).any() or grid.value[first].any() or max(map(len, cells)) > 80
        return None if looks_like_data else first
    found = first if grid.has_labels(first) or grid.has_numbered_labels(first) else None
    if fixed:
        return found
    if found is None and first and grid.fill[first - 1] and not grid.is_comment(first - 1):
        # A header with many blank names, unlike a title, does not start in the table's first column.
        is_indented = np.argmax(grid.filled[first - 1]) > np.argmax(grid.filled.any(axis=0))
        if is_indented and grid.has_only_labels(first - 1):
            return first - 1
    if found is None:
        # A block of details, such as "Rows, 1000", is set off from the header by an empty row.
        return next((row for row in later if not grid.fill[row - 1] and grid.has_only_labels(row)), None)
    for previous, row in pairwise([first, *later]):
        is_set_off = row > previous + 1
        if (grid.is_units(row) and not grid.value[found].any()) or (
            not is_set_off and not grid.has_only_labels(row)
        ):
            break
        # One word among numbers may be a slip in the first data row; it takes two to make a second header.
        if grid.has_only_labels(row) and (
            is_set_off or grid.typed.sum() > 1 or grid.fill[row] > grid.fill[found]
        ):
            found = row
    return found


def _labels(grid: _Grid, at: int, columns: list[int]) -> list[str]:
    """The header's cells. A row of group names above completes those that are blank or repeated."""
    labels = [" ".join(grid.rows[at][column].split()) for column in columns]
    if at == 0 or grid.fill[at - 1] < 2 or grid.is_comment(at - 1):
        return labels
    counts, group = Counter(labels), ""
    for position, column in enumerate(columns):
        group = grid.rows[at - 1][column] or group
        if not labels[position]:
            labels[position] = grid.rows[at - 1][column]
        elif counts[labels[position]] > 1:
            labels[position] = f"{group} {labels[position]}".strip()
    return labels


def distinct_names(labels: list[str], remarks: list[str]) -> list[str]:
    """A name for each column: x3 for the fourth if it has none, price_2 for a second `price`."""
    names: dict[str, None] = {}
    given = set(labels)
    for label, default in zip(labels, default_names(len(labels)), strict=True):
        name, copy = label or default, 1
        while name in names or (name != label and name in given):
            copy += 1
            name = f"{label or default}_{copy}"
        if label and name != label:
            remarks.append(f"More than one column is named {label!r}; a later one is now {name!r}.")
        names[name] = None
    return list(names)


def count_footer(rows: list[list[str]], layout: Layout) -> int:
    """How many of the grid's last rows are totals or notes, or empty rows among those."""
    kept = len(rows)
    first = next(iter(layout.names))
    for position in reversed(range(len(rows))):
        cells = {column: cell.strip() for column, cell in enumerate(rows[position]) if cell.strip()}
        if cells and not _is_total(cells, layout):
            text = cells.get(first, "")
            if len(cells) > 1 or text in NO_VALUE or parse_numbers(pa.array([text])).readable[0]:
                break
            is_marked = text.startswith(("```", "# ", "// "))
            is_prose = len(layout.names) > 1 and " " in text and not parse_dates(pa.array([text])).readable[0]
            is_set_off = position > 0 and not "".join(rows[position - 1]).strip()
            if not (is_marked or (is_prose and (first not in layout.wordy or is_set_off))):
                if is_prose:  # It is a note only if the lines above it turn out to be.
                    continue
                break
        elif not cells and kept > position + 1:
            continue
        kept = position
    return len(rows) - kept


def _is_total(cells: dict[int, str], layout: Layout) -> bool:
    (_, label), *rest = cells.items()
    return (
        bool(_TOTAL.fullmatch(label.rstrip(": ")) and rest)
        and not any(column in layout.wordy for column, _ in rest)
        and bool(parse_numbers(pa.array([text for _, text in rest])).readable.all())
    )
