"""Cutting rows into slices along one column."""

import numpy as np

from glasswork.core.types import Array


def slice_rows(column: Array, nominal: bool, count: int, smallest: int = 1) -> tuple[Array, Array]:
    """The rows' order, slice after slice, and each slice's size.

    Numbers fall into about `count` slices of equal size; equal values stay together, and gaps are a slice of their
    own. Each level is a slice, but levels of fewer than `smallest` rows are pooled.
    """
    if nominal:
        codes = column.astype(np.intp)
        labels = np.where(np.bincount(codes)[codes] < smallest, 0, codes + 1)
        sizes = np.bincount(labels)
        return np.argsort(labels, kind="stable"), sizes[sizes > 0]
    order = np.argsort(column)
    ordered = column[order]
    known = int(np.searchsorted(ordered, np.nan))
    cuts = ordered[(np.arange(1, count) * known + count - 1) // count % len(column)]
    starts, stops = np.searchsorted(ordered, cuts), np.searchsorted(ordered, cuts, side="right")
    # A value that is common enough gets a slice to itself, as does the rarer of two.
    own = (stops - starts > 1) & (stops - starts >= known / count)
    return order, np.diff(np.unique([0, *starts, *stops[own], known, len(column)]))


def slice_labels(column: Array, nominal: bool, count: int, smallest: int = 1) -> tuple[Array, Array]:
    """Each row's slice, and each slice's size."""
    order, sizes = slice_rows(column, nominal, count, smallest)
    labels = np.empty(len(column), dtype=np.intp)
    labels[order] = np.repeat(np.arange(len(sizes)), sizes)
    return labels, sizes


def counts_so_far(labels: Array, slices: int) -> Array:
    """Slices × rows: how many of the rows up to each one lie in each slice."""
    return np.cumsum(labels == np.arange(slices)[:, None], axis=1, dtype=np.int32)


def sort_with_ties(values: Array) -> tuple[Array, Array | slice]:
    """The sorting order, and the places in it where a distribution function steps: the last of each run of ties."""
    order = np.argsort(values)
    ordered = values[order]
    last = np.append((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]), True)
    return order, slice(None) if last.all() else np.flatnonzero(last)
