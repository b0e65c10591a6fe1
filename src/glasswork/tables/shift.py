"""Whether a batch's columns are distributed as the reference's are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_share, listing
from glasswork.core.frames import as_frame
from glasswork.core.page import format_cell
from glasswork.core.results import Result
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.tables.cells import as_text, text_array
from glasswork.tables.columns import locate
from glasswork.tables.infer import type_frame
from glasswork.tables.notes import Notes

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_MOST_ROWS = 20_000
_MOST_LEVELS = 30
#: A test's p-value, the distance that it saw, and that difference in words.
_Finding = tuple[float, float, str]


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """Which columns of a batch differ from the reference by more than chance.

    Attributes:
        table: For each column, most changed first: `distance` (the share of rows that would have to change,
            from 0 to 1), `p_value` (adjusted for the number of columns), `drifted`, and the `change` in words.
        skipped: Columns of dates, which were not compared.
    """

    table: pd.DataFrame
    confidence: float
    skipped: tuple[str, ...]

    @property
    def drifted(self) -> list[str]:
        """The columns that changed, most changed first."""
        return list(self.table["column"][self.table["drifted"]])

    def frame(self) -> pd.DataFrame:
        return self.table.copy()

    def summary(self) -> pd.DataFrame:
        return self.table[self.table["drifted"]].drop(columns="drifted").reset_index(drop=True)

    def headline(self) -> str:
        if not self.drifted:
            return f"None of the {len(self.table)} columns differs from the reference by more than chance."
        return f"{len(self.drifted)} of {len(self.table)} columns drifted: {listing(self.drifted, 5)}."

    def remarks(self) -> list[str]:
        return [f"Dates move on in any new batch, so {listing(self.skipped)} was not compared."] * bool(
            self.skipped
        )

    def chart(self) -> "Chart":
        from glasswork.tables.charts import drift_bars

        return drift_bars(self)


def drift(
    reference: Table, batch: Table, *, confidence: float = 0.95, dates: bool = False, seed: int = 0
) -> Drift:
    """Compare each column of `reference` with the same column of `batch`.

    If both are independent rows from one population, the chance that any column is called drifted is at most
    1 - `confidence` (Holm's method), for samples of any size. Numbers get the Kolmogorov–Smirnov test and
    Fisher's exact test of their gaps; levels get Fisher's test of each common one and a chi-squared test of all.

    Args:
        dates: Whether to compare columns of dates too.
        seed: For sampling tables of more than 20,000 rows.
    """
    check_share("confidence", confidence)
    before = _sample(as_frame(reference), seed)
    names = list(before.columns)
    after = _sample(as_frame(batch), seed + 1)
    if not len(before) or not len(after):
        raise GlassworkError(f"The {'batch' if len(before) else 'reference'} has no rows to compare.")
    labels = locate(after, names, names, names)
    both, _ = type_frame(
        {name: _stack(before[name], after[label]) for name, label in zip(names, labels, strict=True)}, Notes()
    )
    skipped = tuple(name for name in names if both[name].dtype.kind == "M" and not dates)
    is_batch = np.arange(len(both)) >= len(before)
    rows = []
    for name in (name for name in names if name not in skipped):
        findings = _compare(both[name], is_batch)
        p_value, _, change = min(findings)
        rows.append((name, max(finding[1] for finding in findings), min(1, p_value * len(findings)), change))
    table = pd.DataFrame(rows, columns=["column", "distance", "p_value", "change"]).sort_values("p_value")
    table["p_value"] = np.minimum(
        1.0, (table["p_value"].astype(float) * np.arange(len(table), 0, -1)).cummax()
    )
    table.insert(3, "drifted", table["p_value"] <= 1 - confidence)
    return Drift(
        table.sort_values(["drifted", "distance"], ascending=False, ignore_index=True), confidence, skipped
    )


def _sample(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    if len(frame) <= _MOST_ROWS:
        return frame
    return frame.iloc[np.sort(generator(seed, "drift").choice(len(frame), _MOST_ROWS, replace=False))]


def _stack(first: pd.Series, second: pd.Series) -> pd.Series:
    """One column of both, so that they are typed alike."""
    if not {first.dtype.kind, second.dtype.kind} <= set("iuf") and first.dtype != second.dtype:
        first, second = (pd.Series(text_array(as_text(column))) for column in (first, second))
    return pd.concat([first, second], ignore_index=True)


def _compare(column: pd.Series, is_batch: Array) -> list[_Finding]:
    if column.dtype.kind not in "iufM" or column.nunique() <= 2:
        findings = _levels(column, is_batch)
        if column.dtype.kind == "O" and column.nunique() > 0.3 * len(column) > _MOST_LEVELS:
            findings += _numbers(column.str.len(), is_batch, "median length")
        return findings
    gaps = column.isna()
    findings = _levels(pd.Series("filled", gaps.index).mask(gaps), is_batch) if gaps.any() else []
    return findings + _numbers(column, is_batch, "median")


def _numbers(column: pd.Series, is_batch: Array, what: str) -> list[_Finding]:
    from scipy.special import kolmogorov

    filled = column.notna().to_numpy()
    before, after = (np.sort(column.to_numpy()[filled & side]) for side in (~is_batch, is_batch))
    if not len(before) or not len(after):
        return []
    points = np.concatenate([before, after])
    below = [np.searchsorted(side, points, side="right") / len(side) for side in (before, after)]
    distance = float(np.abs(below[0] - below[1]).max())
    p_value = float(kolmogorov(distance * np.sqrt(len(before) * len(after) / len(points))))
    quartiles = [[format_cell(side[len(side) * part // 4]) for part in (2, 1, 3)] for side in (before, after)]
    change = " → ".join(f"{middle} ({low} to {high})" for middle, low, high in quartiles)
    return [(p_value, distance, f"{what} (quartiles) {change}")]


def _levels(column: pd.Series, is_batch: Array) -> list[_Finding]:
    from scipy.special import chdtrc
    from scipy.stats import hypergeom

    codes, levels = pd.factorize(column, use_na_sentinel=False)
    # Levels are chosen by their count in both samples together, which tells nothing about a difference.
    totals = np.bincount(codes)
    common = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
    common = common[totals[common] >= 5]
    rows, size = len(codes), int(is_batch.sum())
    totals, seen = totals[common], np.bincount(codes[is_batch], minlength=len(levels))[common]
    totals, seen = np.append(totals, rows - totals.sum()), np.append(seen, size - seen.sum())
    before, after = (totals - seen) / (rows - size), seen / size
    tails = 2 * np.minimum(
        hypergeom.cdf(seen, rows, totals, size), hypergeom.sf(seen - 1, rows, totals, size)
    )
    worst = int(np.lexsort((before - after, np.round(np.log(tails + 1e-300), 6)))[0])
    gaps = np.flatnonzero(pd.isna(levels[common]))
    tested = int((totals > 0).sum())
    worst = int(gaps[0]) if tested == 2 and len(gaps) else worst
    label = (
        "rare levels"
        if worst == len(common)
        else "gaps"
        if worst in gaps
        else repr(format_cell(levels[common[worst]]))
    )
    distance, change = (
        float(np.abs(before - after).sum() / 2),
        f"{label} {before[worst]:.1%} → {after[worst]:.1%}",
    )
    findings = [(float(tails[worst]) * (tested if tested > 2 else 1), distance, change)]
    ample = totals * min(size, rows - size) / rows >= 10
    if ample.sum() > 2:
        expected = totals[ample] * seen[ample].sum() / totals[ample].sum()
        statistic = ((seen[ample] - expected) ** 2 / (expected * (1 - expected / totals[ample]))).sum()
        findings.append((float(chdtrc(ample.sum() - 1, statistic)), distance, change))
    return findings
