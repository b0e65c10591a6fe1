"""Cells that disagree with the rest of their row."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasswork.audit.findings import Check, Finding
from glasswork.audit.rows import numbers_in
from glasswork.core.errors import listing
from glasswork.core.frames import as_frame
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table

#: Row, column, the value that was expected, the column that says so most, and the surprise in standard deviations.
_Odd = tuple[int, str, Any, str, float]
#: A number is odd if it is this many robust standard deviations from what the rest of its row implies...
_SURPRISE = 6.0
#: ...and that is at least this far in the column's own normal scores.
_DISTANCE = 0.5
_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS, _MOST_PATTERNS, _MOST_LEVELS = 50, 50_000, 40, 30, 200


def odd_cells(X: Table, *, seed: int = 0) -> Check:
    """Cells that are ordinary for their column, or not, but do not fit their row. The most surprising come first.

    A number is predicted from the row's other numbers, through their ranks. A level is odd where another column
    nearly always settles it, as a town does its state. Where two columns disagree, either may be the wrong one.
    """
    whole = as_frame(X)
    frame = whole
    if len(whole) > _MOST_ROWS:
        frame = whole.iloc[np.sort(generator(seed, "odd").choice(len(whole), _MOST_ROWS, replace=False))]
    numbers = numbers_in(frame, 11)
    found = []
    if len(frame) >= _FEWEST_ROWS:
        found = [*_odd_numbers(numbers), *_odd_levels(frame.drop(columns=list(numbers)))]
    found.sort(key=lambda odd: -odd[-1])
    cells = {name: frame[name].array for name in {odd[1] for odd in found}}
    table = pd.DataFrame(
        [(frame.index[row], name, cells[name][row], *rest) for row, name, *rest in found],
        columns=["row", "column", "value", "expected", "given", "surprise"],
    ).drop_duplicates(["row", "column"], ignore_index=True)
    notes = (f"From {len(frame):,} of the {len(whole):,} rows.",) * (frame is not whole)
    if not len(table):
        return Check("No cell disagrees with the rest of its row.", table, (), notes)
    counts = table["column"].value_counts()
    verdict = f"Cells that disagree with the rest of their row: {len(table):,}, most of all in {listing(counts.index[:3])}."
    evidence = {"cells": len(table), "first": table.head(10).to_dict("records")}
    shares = (counts / len(frame)).rename("share").reset_index()
    return Check(
        verdict,
        table,
        (Finding("odd-cells", "note", verdict, evidence),),
        notes,
        lambda charts: [
            charts.bars(shares, "column", "share", "Share of rows", "Cells that disagree with their row")
        ],
    )


def _odd_numbers(numbers: dict[str, Array]) -> Iterator[_Odd]:
    """With P the inverse correlation of the normal scores z, (Pz)ⱼ / Pⱼⱼ is column j's error given all the others."""
    names = sorted(numbers, key=lambda name: np.isnan(numbers[name]).sum())
    if len(names) < 2:
        return
    gaps = np.isnan([numbers[name] for name in names]).T
    # As many columns as leave most rows complete, and ten such rows a column.
    complete = (~np.logical_or.accumulate(gaps, axis=1)).sum(axis=0)
    count = int((complete >= np.maximum(len(gaps) / 2, 10 * np.arange(1, len(names) + 1))).sum())
    if count < 2:
        return
    names, gaps, scores = names[:count], gaps[:, :count], np.zeros((len(gaps), count))
    for at, name in enumerate(names):
        ranks = pd.Series(numbers[name]).dropna().rank()
        scores[ranks.index, at] = ndtri((ranks - 0.5) / len(ranks))
    whole = scores[~gaps.any(axis=1)]
    for _ in range(2):  # The second fit leaves out the odd rows, which blur the first.
        covariance = whole.T @ whole / len(whole) + 1e-4 * np.eye(count)
        precision = np.linalg.inv(covariance)
        sizes = np.abs(whole @ precision) / np.sqrt(precision.diagonal())
        # A high quantile, so that a column whose errors are mostly tiny is judged by its larger ones.
        spread = np.maximum(np.quantile(sizes, 0.9, axis=0) / 1.645, 0.5)
        whole = whole[(sizes < _SURPRISE * spread).all(axis=1)]
    patterns = pd.factorize(gaps @ generator(0, "patterns").random(count))[0]
    for pattern in np.argsort(-np.bincount(patterns))[:_MOST_PATTERNS]:
        rows = np.flatnonzero(patterns == pattern)
        if len(known := np.flatnonzero(~gaps[rows[0]])) < 2:
            continue
        precision = np.linalg.inv(covariance[np.ix_(known, known)])
        errors = scores[np.ix_(rows, known)] @ precision / precision.diagonal()
        sizes = np.abs(errors) * np.sqrt(precision.diagonal())
        odd = (sizes > _SURPRISE * spread[known]) & (np.abs(errors) > _DISTANCE)
        partner = np.abs(precision - np.diag(precision.diagonal())).argmax(axis=1)
        # One wrong cell throws the others' predictions off too, so only the row's most surprising is named.
        blamed = np.where(odd.any(axis=1), sizes.argmax(axis=1), -1)
        for at in np.unique(blamed[blamed >= 0]):
            own, column = np.flatnonzero(blamed == at), known[at]
            filled = ~gaps[:, column]
            scale = np.sort(scores[filled, column]), np.sort(numbers[names[column]][filled])
            expected = np.interp(scores[rows[own], column] - errors[own, at], *scale)
            for row, value, size in zip(rows[own], expected, sizes[own, at] / spread[column], strict=True):
                yield row, names[column], float(value), names[known[partner[at]]], float(size)


def _odd_levels(frame: pd.DataFrame) -> Iterator[_Odd]:
    coded = {str(name): pd.factorize(cells) for name, cells in frame.iloc[:, :_MOST_COLUMNS].items()}
    sizes = {
        name: len(levels) + 1 for name, (_, levels) in coded.items() if 1 < len(levels) <= len(frame) / 4
    }
    for given, name in permutations(sizes, 2):
        (keys, _), (codes, levels) = coded[given], coded[name]
        if len(levels) > min(_MOST_LEVELS, 2 * sizes[given]):
            continue
        counts = np.bincount((keys + 1) * sizes[name] + codes + 1, minlength=sizes[given] * sizes[name])
        counts = counts.reshape(sizes[given], -1)[1:, 1:]
        totals, agreeing = counts.sum(axis=1), counts.max(axis=1)
        broken, by_chance = (totals - agreeing).sum(), totals.sum() - counts.sum(axis=0).max()
        # The one column must settle the other in 49 of 50 rows where always naming its commonest level would fail.
        if not 0 < broken <= by_chance / 50:
            continue
        usual, settled = counts.argmax(axis=1), (agreeing >= 10) & (agreeing >= 0.9 * totals)
        for row in np.flatnonzero((keys >= 0) & (codes >= 0) & settled[keys] & (codes != usual[keys])):
            yield int(row), name, levels[usual[keys[row]]], given, float(-ndtri(broken / totals.sum() / 2))
