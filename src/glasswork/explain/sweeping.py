"""Grids of a feature's values, and a model's prediction along them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Term, apply_link
from glasswork.core.parallel import blocks, count_workers, map_blocks
from glasswork.core.progress import progress
from glasswork.core.types import Array
from glasswork.explain.columns import is_ordered
from glasswork.explain.question import Mixer, Question, engine_weights, joined
from glasswork.models.calling import Opaque
from glasswork.trees import Forest
from glasswork.trees.build import sum_by_source

_MOST_SORTED, _MOST_CELLS = 20_000, 2**20


def spread_over(cells: pd.Series, points: int) -> pd.Series:
    """Up to `points` cells that occur: evenly by rank between the 1st and 99th percentiles, or the commonest levels."""
    if not is_ordered(cells.dtype):
        codes = pd.factorize(cells)[0]
        levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return cells.iloc[first[order[levels[order] >= 0][:points]]]
    array = cells.array
    numbers = array.asi8 if cells.dtype.kind == "M" else array.to_numpy(float, na_value=np.nan)
    known = np.flatnonzero(np.isfinite(numbers) & ~array.isna())
    known = known[:: len(known) // _MOST_SORTED + 1]
    ranked = known[np.argsort(numbers[known])]
    rank = np.flatnonzero(np.diff(numbers[ranked], prepend=-np.inf))
    middle = rank[(np.append(rank[1:], len(ranked)) > 0.01 * len(ranked)) & (rank < 0.99 * len(ranked))]
    rank = middle if len(middle) >= points else rank
    return pd.Series(
        array.take(ranked[rank[np.linspace(0, len(rank) - 1, min(points, len(rank))).round().astype(int)]])
    )


def with_cells(frame: pd.DataFrame, name: str, cells: pd.Series, at: Array) -> pd.DataFrame:
    """`frame` with `cells[at]` in one column."""
    changed = frame.copy(deep=False)
    changed[name] = joined(frame[name].iloc[:0], cells).array.take(at)
    return changed


def grid_table(frame: pd.DataFrame, grids: Mapping[str, pd.Series]) -> pd.DataFrame:
    """All grids in one table, the shorter ones repeating their last point. Other columns hold the first row."""
    steps = np.arange(max(len(cells) for cells in grids.values()))
    columns = {}
    for name, own in frame.items():
        cells = grids.get(name, own)
        if cells.dtype != own.dtype:
            cells = joined(own.iloc[:0], cells)
        columns[name] = cells.array.take(np.minimum(steps, len(cells) - 1) * (name in grids))
    return pd.DataFrame(columns)


def sweep(
    question: Question, grid: pd.DataFrame, sizes: Mapping[str, int], position: int, count: int, n_jobs: int
) -> tuple[dict[str, Array], Array]:
    """For each feature in `sizes`, rows × points of output `position`; and the rows' own predictions."""
    frame, structure = question.frame, question.structure
    player = np.full(frame.shape[1], -1)
    player[frame.columns.get_indexer(list(sizes))] = np.arange(len(sizes))
    # The softmax needs every raw output. Any other link needs only the one.
    softmax = structure.link == "softmax"
    selector = None if softmax else question.selector(position, count)
    column = position if softmax else int(structure.link == "logit")
    offset = structure.offset if selector is None else (structure.offset * selector).sum()
    terms = [_Sweeper(term, selector, grid, player, list(sizes.values())) for term in structure.terms]
    curves, own = {name: np.empty((len(frame), size)) for name, size in sizes.items()}, np.empty(len(frame))

    def fill(rows: slice) -> None:
        part = frame.iloc[rows]
        raw, changes = terms[0](part)
        for term in terms[1:]:
            more = term(part)
            raw, changes = raw + more[0], changes + more[1]
        raw = raw + offset
        own[rows] = apply_link(structure.link, raw)[:, column]
        changes += raw[:, None, None]
        if structure.link == "logit":
            with np.errstate(over="ignore"):
                predicted = 1 / (1 + np.exp(-changes[..., 0]))
        else:
            predicted = apply_link(structure.link, changes)[..., column]
        for at, (name, size) in enumerate(sizes.items()):
            curves[name][rows] = predicted[:, at, :size]
        advance(rows.stop - rows.start)

    widest = max(
        len(sizes) * len(grid) * (count if softmax else 1), *(len(term.source) for term in structure.terms)
    )
    threads = 1 if any(isinstance(term.engine, Opaque) for term in structure.terms) else count_workers(n_jobs)
    with progress("Sweeping", len(frame)) as advance:
        map_blocks(fill, len(frame), threads, int(np.clip(_MOST_CELLS // widest, 1, 512)))
    return curves, own


class _Sweeper:
    """From rows to one term's raw outputs, and their changes: rows × players × points × outputs."""

    def __init__(
        self, term: Term, selector: Array | None, grid: pd.DataFrame, player: Array, sizes: list[int]
    ) -> None:
        self.term, self.grid, self.player, self.sizes = term, grid, player, sizes
        self.weight = term.weight if selector is None else engine_weights(term, selector)[:, None]
        self.engine: Any = term.engine
        self.moves = player[term.source]
        if isinstance(self.engine, Forest) and selector is not None:
            from glasswork.trees.explainer import TreeExplainer

            self.engine = TreeExplainer.of(
                self.engine, engine_weights(term, selector), np.asarray(term.source)
            ).forest
            self.weight = None
        self.points = None if isinstance(self.engine, Opaque) else term.encode(grid)

    def __call__(self, part: pd.DataFrame) -> tuple[Array, Array]:
        matrix, engine, players = self.term.encode(part), self.engine, len(self.sizes)
        if isinstance(engine, Forest) and self.points is not None:
            from glasswork.trees.explainer import sweep_changes

            raw, changes = sweep_changes(engine, matrix, self.points, self.moves, players)
        elif hasattr(engine, "parts"):
            owner = np.where(self.moves < 0, players, self.moves)
            here, there = (
                sum_by_source(engine.parts(rows), owner, players + 1)[:, :-1]
                for rows in (matrix, self.points)
            )
            raw, changes = engine.raw(matrix), there.transpose(1, 0, 2) - here[:, :, None]
        else:
            raw = engine.raw(matrix)
            changes = self._try_each(part, raw)
        return (raw, changes) if self.weight is None else (raw @ self.weight, changes @ self.weight)

    def _try_each(self, part: pd.DataFrame, raw: Array) -> Array:
        if not np.isfinite(raw).all():
            raise GlassworkError(
                "The model gave NaN or infinity for some of these rows. Check them for gaps."
            )
        mixer = Mixer(self.term, part, self.grid)
        changes = np.zeros((len(part), len(self.sizes), len(self.grid), raw.shape[1]))
        for moving in np.unique(self.moves[self.moves >= 0]):
            points = np.arange(self.sizes[moving])
            for rows in blocks(len(part), max(1, mixer.room // len(points))):
                swept = mixer.raw(np.arange(rows.start, rows.stop)[:, None], points, self.player != moving)
                changes[rows, moving, : len(points)] = swept - raw[rows, None]
        return changes
