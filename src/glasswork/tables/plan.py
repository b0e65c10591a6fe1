"""What a Cleaner has to say: its plan, and what it could not read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from glasswork.core.errors import listing
from glasswork.core.results import Result

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """What a Cleaner does to each column, with the gaps and unreadable cells that it met in training."""

    steps: tuple[tuple[Any, ...], ...]
    reading: tuple[str, ...]

    def frame(self) -> pd.DataFrame:
        names = ["column", "kind", "action", "gaps", "unread"]
        return pd.DataFrame([step[:5] for step in self.steps], columns=names)

    def headline(self) -> str:
        used = sum(step[1] != "left out" for step in self.steps)
        return f"The cleaning plan uses {used:,} of {counted(len(self.steps), 'column')}."

    def remarks(self) -> list[str]:
        unread = [
            f"In column {name!r}, {counted(count, 'cell')} could not be read, such as {listing(examples)}."
            for name, _, _, _, count, examples in self.steps
            if count
        ]
        return [*self.reading, *unread]

    def sentences(self) -> list[str]:
        """One line a column."""
        return [
            f"{name}: {action}" + (f" {counted(gaps, 'gap')}." if gaps and kind != "left out" else "")
            for name, kind, action, gaps, *_ in self.steps
        ]

    def chart(self) -> "Chart":
        from glasswork.tables.charts import count_bars

        return count_bars(
            self.frame().set_index("column")[["gaps", "unread"]], "Gaps and unreadable cells", self.headline()
        )

    def __repr__(self) -> str:
        return "\n".join([self.headline(), *(f"  {line}" for line in self.sentences()), *self.remarks()])


class Problem(NamedTuple):
    column: str
    problem: str
    texts: Counter[str]
    first_row: Any


@dataclass(frozen=True, repr=False, eq=False)
class Unread(Result):
    """Cells that could not be read, and levels that training did not have. False if there are none.

    The results of a file's batches add up with `+`.
    """

    rows: int
    problems: tuple[Problem, ...]

    @classmethod
    def of(cls, rows: int, found: Iterable[tuple[str, str, pd.Series]]) -> "Unread":
        return cls(
            rows,
            tuple(
                Problem(name, problem, Counter(cells), cells.index[0])
                for name, problem, cells in found
                if len(cells)
            ),
        )

    def __add__(self, other: "Unread") -> "Unread":
        merged = {found[:2]: found for found in self.problems}
        for found in other.problems:
            earlier = merged.get(found[:2], found._replace(texts=Counter()))
            texts = earlier.texts + found.texts
            # Past a thousand different texts only the count grows, so that a stream needs bounded memory.
            common = Counter(dict(texts.most_common(1000)))
            common["…"] += texts.total() - common.total()
            merged[found[:2]] = earlier._replace(texts=+common)
        return Unread(self.rows + other.rows, tuple(merged.values()))

    def __bool__(self) -> bool:
        return bool(self.problems)

    def count(self, problem: str = "unreadable") -> int:
        """How many cells are "unreadable", or hold an "unseen" level."""
        return sum(found.texts.total() for found in self.problems if found.problem == problem)

    def frame(self) -> pd.DataFrame:
        rows = [
            (name, problem, texts.total(), listing((text[:40] for text, _ in texts.most_common()), 3), row)
            for name, problem, texts, row in self.problems
        ]
        return pd.DataFrame(rows, columns=["column", "problem", "cells", "examples", "first row"])

    def headline(self) -> str:
        unreadable, unseen = self.count("unreadable"), self.count("unseen")
        parts = [f"{counted(unreadable, 'cell')} could not be read and became gaps"] * bool(unreadable)
        parts += [f"{counted(unseen, 'cell')} held new levels, which count as rare ones"] * bool(unseen)
        return f"In {counted(self.rows, 'row')}, {', and '.join(parts) or 'every cell was read'}."

    def chart(self) -> "Chart":
        from glasswork.tables.charts import count_bars

        counts = self.frame().pivot(index="column", columns="problem", values="cells").fillna(0)
        return count_bars(counts, "Cells that the plan does not know", self.headline())
