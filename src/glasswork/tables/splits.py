"""Splitting rows so that a score on the held-out ones is honest."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.frames import as_frame, as_vector, count_rows
from glasswork.core.protocols import Split
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.tables.cells import spell
from glasswork.tables.columns import find_column
from glasswork.tables.infer import type_table

_MOST_PLACED_SINGLY = 3000


def folds(
    frame: Table, y: Any = None, *, count: int = 5, groups: Any = None, time: Any = None, seed: int = 0
) -> list[Split]:
    """Positions of the training and held-out rows of each cross-validation fold.

    Rows with the same cells stay together, unless repeats are what the table is made of (see `duplicates`).

    Args:
        frame: The features. Leave identifiers out, or no two rows will be alike.
        y: Class labels, to give each fold its share of each class. A class with only one row or group is
            never held out with fewer than that to train on: it stays in training throughout.
        count: How many folds.
        groups: A column's name, or one value a row. A group is never split.
        time: A column's name, or one date or number a row. The rows are cut into `count` + 1 periods, and
            each fold trains on the periods before its own; the first is never held out. Rows of one moment
            stay together, and training leaves out the groups and duplicates of the held-out period.
    """
    check_count("count", count, least=2)
    units = _units(frame, groups, count)
    if time is not None:
        periods = _periods(_moments(frame, time), np.arange(1, count + 1) / (count + 1))
        return [_past_and_present(periods, period, units) for period in range(1, count + 1)]
    parts = _deal(units, y, np.full(count, 1 / count), seed)
    return [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(count)]


def holdout(
    frame: Table, y: Any = None, *, share: float = 0.25, groups: Any = None, time: Any = None, seed: int = 0
) -> Split:
    """Positions of the training rows, and of about `share` of the rows to hold out: the latest, given `time`.

    The other arguments are those of `folds`.
    """
    check_share("share", share)
    units = _units(frame, groups, 2)
    if time is not None:
        return _past_and_present(_periods(_moments(frame, time), np.array([1 - share])), 1, units)
    parts = _deal(units, y, np.array([1 - share, share]), seed)
    return np.flatnonzero(parts != 1), np.flatnonzero(parts == 1)


def row_hashes(frame: Table) -> Array:
    """A 64-bit number for each row, the same for rows with the same cells."""
    if isinstance(frame, np.ndarray) and frame.ndim != 2:
        frame = frame.reshape(len(frame), -1)
    table = as_frame(frame)
    hashes = np.zeros(len(table), dtype=np.uint64)
    for _, column in table.items():
        if column.dtype.kind in "biuf":
            cells = column.to_numpy(float, na_value=np.nan)
            part = pd.util.hash_array(np.where(np.isnan(cells), np.nan, cells + 0.0))
        else:
            codes, found = pd.factorize(column.map(spell) if column.dtype == object else column)
            part = pd.util.hash_array(np.array([*map(spell, found), ""], dtype=object), categorize=False)[
                codes
            ]
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + part
    return hashes


def duplicates(frame: Table) -> Array:
    """A number for each row, shared by the rows that are copies of one record.

    In a table of a few coarse columns, rows coincide by chance and new rows will too. Keeping those together
    would hide whole combinations from training, so every row counts as its own record where each occurs five
    times on average, and nearly as often after shuffling the columns apart.
    """
    records = pd.factorize(row_hashes(frame))[0]
    distinct = records.max(initial=-1) + 1
    if 0 < 5 * distinct <= len(records):
        stream = generator(0, "duplicates")
        table = as_frame(frame.reshape(len(frame), -1) if isinstance(frame, np.ndarray) else frame)
        shuffled = pd.DataFrame(
            {name: column.array.take(stream.permutation(len(table))) for name, column in table.items()}
        )
        if 3 * len(pd.unique(row_hashes(shuffled))) <= len(records):
            return np.arange(len(records))
    return np.asarray(records)


def _per_row(frame: Table, values: Any, name: str) -> Array:
    if isinstance(values, str):
        table = as_frame(frame)
        values = table[find_column(table, values)]
    vector = as_vector(values, name)
    if len(vector) != count_rows(frame):
        raise GlassworkError(
            f"{name} has {len(vector):,} values, and the table has {count_rows(frame):,} rows."
        )
    return vector


def _units(frame: Table, groups: Any, least: int) -> Array:
    """A number for each row, shared by the rows that must stay together."""
    units = duplicates(frame)
    if groups is not None:
        codes = pd.factorize(_per_row(frame, groups, "groups"))[0]
        # A row with no group is a group of its own.
        codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
        joined = _join(codes, units) if units.max() + 1 < len(units) else codes
        # A few blank rows that many groups share would chain them all into one.
        units = (
            joined
            if np.bincount(joined).max() <= max(np.bincount(codes).max(), len(codes) / (2 * least))
            else codes
        )
    if units.max(initial=-1) + 1 < least:
        what = "distinct rows" if groups is None else "groups"
        raise GlassworkError(
            f"Splitting {least} ways needs at least {least} {what}; there are {units.max(initial=-1) + 1}."
        )
    return units


def _join(first: Array, second: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + first.max() + 1)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][first])


def _deal(units: Array, y: Any, shares: Array, seed: int) -> Array:
    """Each row's part, so that each part has about its share of each class; -1 for rows that always train."""
    labels = (
        np.zeros_like(units) if y is None else pd.factorize(_per_row(units, y, "y"), use_na_sentinel=False)[0]
    )
    count, classes = units.max() + 1, labels.max() + 1
    if classes > max(len(labels) / 2, 20):
        raise GlassworkError(
            "y must be class labels, and most of these values occur once. Leave it out for regression."
        )
    stream = generator(seed, "split")
    order, sizes = stream.permutation(count), np.bincount(units)
    pairs, amounts = np.unique(units.astype(np.int64) * classes + labels, return_counts=True)
    pair_unit, pair_class = np.divmod(pairs, classes)
    parts = np.full(count, -2)
    alone = pair_unit[np.bincount(pair_class)[pair_class] == 1]
    if sizes[alone].sum() <= 0.1 * len(units) and count - len(alone) >= len(shares):
        parts[alone] = -1
    # Large units are placed one by one, largest first, where they fill the most need.
    totals = np.bincount(labels).astype(float)
    need = np.outer(shares, totals)
    starts = np.searchsorted(pair_unit, np.arange(count + 1))
    ranked = order[np.argsort(-sizes[order], kind="stable")][:_MOST_PLACED_SINGLY]
    for unit in ranked[(sizes[ranked] > 1) & (parts[ranked] == -2)]:
        which, amount = (values[starts[unit] : starts[unit + 1]] for values in (pair_class, amounts))
        part = np.argmax((need[:, which] @ (amount / totals[which])) / shares + 1e-9 * need.sum(axis=1))
        parts[unit] = part
        need[part, which] -= amount
    # The rest are dealt class by class, in proportion to what each part still needs.
    rarest = np.empty(count, dtype=int)
    by_falling_total = np.argsort(-totals[pair_class], kind="stable")
    rarest[pair_unit[by_falling_total]] = pair_class[by_falling_total]
    rest = order[parts[order] == -2]
    for label in np.argsort(totals, kind="stable"):
        members = rest[rarest[rest] == label]
        if len(members):
            quotas = _quotas(len(members), need[:, label], need.sum(axis=1) - shares * need.sum())
            parts[members] = np.repeat(np.arange(len(shares)), quotas)
            need[:, label] -= np.bincount(parts[members], sizes[members], minlength=len(shares))
    for part in np.setdiff1d(np.arange(len(shares)), parts):
        fullest = np.argmax(np.bincount(parts[parts >= 0]))
        parts[ranked[parts[ranked] == fullest][-1]] = part
    return np.asarray(parts[units])


def _quotas(count: int, need: Array, behind: Array) -> Array:
    """Whole numbers that add up to `count`, in proportion to `need`. Ties go to the parts furthest behind."""
    wanted = np.maximum(need, 1e-9)
    exact = count * wanted / wanted.sum()
    quotas = np.floor(exact + 1e-9).astype(int)
    quotas[np.lexsort((-behind, -np.round(exact - quotas, 6)))[: count - quotas.sum()]] += 1
    return np.asarray(quotas)


def _moments(frame: Table, time: Any) -> Array:
    name = time if isinstance(time, str) else str(getattr(time, "name", None) or "time")
    column = type_table(pd.DataFrame({name: _per_row(frame, time, "time")}))[name]
    if column.dtype.kind not in "iufM":
        raise GlassworkError(
            f"The time column {name!r} must hold dates or numbers; it holds {column.iloc[0]!r}."
        )
    if column.hasnans:
        raise GlassworkError(
            f"The time column {name!r} is empty or unreadable in {column.isna().sum():,} rows, so their order is "
            "unknown. Fill them in, or leave those rows out."
        )
    return np.asarray(column.to_numpy())


def _periods(moments: Array, cuts: Array) -> Array:
    """Each row's period, cutting between moments as near as possible to the shares `cuts` of the rows."""
    _, ranks, sizes = np.unique(moments, return_inverse=True, return_counts=True)
    if len(sizes) <= len(cuts):
        raise GlassworkError(
            f"Splitting by time into {len(cuts) + 1} periods needs that many different times; there are {len(sizes)}."
        )
    reached = np.cumsum(sizes)[:-1] / len(moments)
    steps = np.arange(len(cuts))
    nearest = np.array([np.argmin(np.abs(reached - cut)) for cut in cuts])
    # No two cuts may coincide, and each must leave room for those after it.
    ends = np.minimum(np.maximum.accumulate(nearest - steps).clip(0), len(reached) - len(cuts)) + steps
    return np.searchsorted(ends, ranks, side="left")


def _past_and_present(periods: Array, period: int, units: Array) -> Split:
    held = np.flatnonzero(periods == period)
    train = np.flatnonzero((periods < period) & ~np.isin(units, units[held]))
    if len(train) < 0.1 * (periods < period).sum():
        raise GlassworkError(
            "Nearly every group, or repeated row, runs on into the later periods, so rows cannot be split by both "
            "group and time. Use time alone to predict the future of these groups, or group alone to predict new ones."
        )
    return train, held
