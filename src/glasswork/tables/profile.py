"""`inspect`: what each column of a table holds."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.page import format_cell
from glasswork.core.results import Result
from glasswork.core.types import FilePath, Table
from glasswork.tables.cells import spell
from glasswork.tables.dates import ORDERS
from glasswork.tables.infer import type_table
from glasswork.tables.markers import outliers
from glasswork.tables.notes import Notes
from glasswork.tables.plan import counted
from glasswork.tables.planning import IDENTIFIER, plan_columns
from glasswork.tables.reading import read_with_doubts, unread_remarks
from glasswork.tables.rules import NumberRule, Rule
from glasswork.tables.splits import row_hashes
from glasswork.tables.word_rules import CategoryRule

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

QUARTILES = ["min", "25%", "median", "75%", "max"]


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """Each column's type, gaps, quartiles, outliers and levels.

    Attributes:
        data: The typed table.
        table: One row a column. Likely gap markers count as gaps, and stay out of the quartiles.
        findings: Gap markers, unreadable cells and repeated rows, a sentence each.
        reading: How the file was read, and what was skipped.
    """

    data: pd.DataFrame
    table: pd.DataFrame
    findings: tuple[str, ...]
    reading: tuple[str, ...]

    def frame(self) -> pd.DataFrame:
        return self.table.copy()

    def headline(self) -> str:
        return f"{counted(len(self.data), 'row')} × {counted(len(self.table), 'column')}."

    def remarks(self) -> list[str]:
        return [*self.findings, *self.reading]

    def text(self) -> str:
        """The profile as it is printed, without how the file was read."""
        is_number = self.table["type"] == "number"
        numbers = self.table[is_number].drop(columns="levels")
        others = self.table[~is_number].drop(columns=[*QUARTILES, "outliers"])
        parts = [_aligned(part) for part in (numbers, others) if len(part)]
        return "\n\n".join(filter(None, [self.headline(), *parts, "\n".join(self.findings)]))

    def __repr__(self) -> str:
        return "\n".join([self.text(), *self.reading])

    def chart(self) -> "Chart":
        from glasswork.tables.charts import distributions

        return distributions(self)


def _aligned(table: pd.DataFrame) -> str:
    columns = []
    for name, column in table.items():
        cells = [str(name), *map(_short, column)]
        width = max(map(len, cells))
        columns.append(
            [cell.ljust(width) if column.dtype.kind == "O" else cell.rjust(width) for cell in cells]
        )
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _short(cell: Any) -> str:
    if isinstance(cell, str):
        return "".join(character if character.isprintable() else " " for character in cell)
    text = format_cell(cell)
    return text.replace(",", "") if len(text) == 5 else text  # Years read better so.


def inspect(data: FilePath | Table, **options: Any) -> Profile:
    """Profile a file or a table in memory. `options` are those of `read`. An ambiguous column is an error."""
    if isinstance(data, str | PathLike):
        typed, doubts = read_with_doubts(data, **options)
        if doubts:
            raise GlassworkError("\n".join(map(str, doubts.values())))
    elif options:
        raise GlassworkError(
            f"The options {listing(options)} apply to reading a file, and this is a table already."
        )
    else:
        typed = type_table(data)
    if not typed.shape[1]:
        raise GlassworkError("The table has no columns.")
    notes, plans = Notes.of(typed), plan_columns(typed, keep=[])
    names = ["column", "type", "gaps", "distinct", *QUARTILES, "outliers", "levels"]
    table = pd.DataFrame([_describe(typed[name], plan) for name, plan in plans.items()], columns=names)
    table = table.astype({**dict.fromkeys(QUARTILES, float), "outliers": "Int64"})
    findings = [*_marker_remarks(typed, plans), *unread_remarks(notes)]
    findings += [
        f"Column {name!r} may hold a spreadsheet's day numbers. If so, put the word date in its name."
        for name, plan in plans.items()
        if isinstance(plan, NumberRule) and not plan.unit and 36_526 <= plan.low < plan.high < 49_310
    ]
    if repeats := len(typed) - len(pd.unique(row_hashes(typed))):
        findings.append(f"{counted(repeats, 'row')} repeat{'s' * (repeats == 1)} an earlier row exactly.")
    reading = [
        f"Read as {notes.source}" + (", with decimal commas." if "," in notes.marks.values() else ".")
    ] * bool(notes.source)
    reading += [f"Column {name!r} is written {ORDERS[order]}." for name, order in notes.orders.items()]
    reading += [
        f"Column {name!r} is in {unit}" + (": 12% is read as 0.12." if unit == "%" else ".")
        for name, unit in notes.units.items()
    ]
    return Profile(typed, table, tuple(findings), (*reading, *notes.remarks))


def _describe(column: pd.Series, plan: Rule | str) -> dict[str, Any]:
    filled = column[~column.isin(plan.markers)].dropna() if isinstance(plan, NumberRule) else column.dropna()
    kind = plan.kind if isinstance(plan, Rule) else "identifier" if plan == IDENTIFIER else plan
    kind = "code" if isinstance(plan, CategoryRule) and all(map(str.isdigit, plan.levels)) else kind
    facts = {
        "column": column.name,
        "type": kind,
        "gaps": len(column) - len(filled),
        "distinct": filled.nunique(),
        "levels": "",
    }
    if kind == "number":
        values = filled.to_numpy(float)
        quartiles = np.quantile(values[np.isfinite(values)], np.linspace(0, 1, 5))
        facts |= {**dict(zip(QUARTILES, quartiles, strict=True)), "outliers": int(outliers(values).sum())}
    elif kind == "date":
        facts["levels"] = f"{spell(filled.min())} to {spell(filled.max())}"
    elif kind in ("identifier", "text", "constant"):
        facts["levels"] = ", ".join(_cut(spell(cell), 28) for cell in filled.head(2).unique())
    else:
        shares = filled.value_counts().sort_index().sort_values(ascending=False, kind="stable") / len(column)
        shown = [f"{_cut(spell(level), 20)} {share:.0%}" for level, share in shares.head(4).items()]
        facts["levels"] = ", ".join(shown + ["…"] * (len(shares) > 4))
    return facts


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _marker_remarks(typed: pd.DataFrame, plans: dict[str, Rule | str]) -> list[str]:
    counts: dict[float, dict[str, int]] = {}
    for name, plan in plans.items():
        for marker in plan.markers if isinstance(plan, NumberRule) else []:
            if count := int((typed[name] == marker).sum()):
                counts.setdefault(marker, {})[name] = count
    return [
        f"{marker:.12g} is a likely gap marker: {counted(sum(cells.values()), 'cell')} in {listing(cells, 4)}. "
        "It counts as a gap here and in models."
        for marker, cells in counts.items()
    ]
