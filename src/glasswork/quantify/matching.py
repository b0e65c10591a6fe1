"""Quantifiers that match the batch's distribution, of scores or of features, with a mixture of the classes'."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.frames import is_sparse, native, select
from glasswork.core.types import Array, Table
from glasswork.quantify.base import Quantifier, Readings, ScoreQuantifier
from glasswork.quantify.batches import Batches, Stream
from glasswork.quantify.divergences import DIVERGENCES, match
from glasswork.quantify.scorer import Scorer, fit_scorer, read_labels
from glasswork.quantify.solvers import minimise_quadratic, normalise

_TEN_TO_110 = tuple(range(10, 111, 10))


class _Histograms:
    """Each class's histograms of some columns that lie in [0, 1], for one or several numbers of bins.

    Rows are counted once, in the cells that all the bins' edges make together.
    """

    def __init__(
        self,
        values: Array,
        codes: Array,
        columns: slice,
        bins: Any,
        divergence: str,
        cumulative: bool = False,
    ) -> None:
        check_choice("divergence", divergence, DIVERGENCES)
        counts = list(bins) if np.ndim(bins) == 1 and len(bins) else [bins]
        for count in counts:
            check_count("bins", count, least=2)
        each = [np.linspace(0, 1, count + 1)[1:-1] for count in counts]
        self._edges = np.unique(np.concatenate(each))
        self._starts = [np.append(0, np.searchsorted(self._edges, edges) + 1) for edges in each]
        self._columns, self._divergence, self._cumulative = columns, divergence, cumulative
        self._offsets = np.arange(values[:, columns].shape[1]) * (len(self._edges) + 1)
        self._size = len(self._offsets) * (len(self._edges) + 1)
        members = (Stream(values[codes == code]) for code in range(codes.max() + 1))
        self._components = self._bin(
            np.vstack([next(rows.histograms(self._cells, self._size)) for rows in members])
        )

    def _cells(self, values: Array) -> Array:
        return np.searchsorted(self._edges, values[:, self._columns], side="right") + self._offsets

    def _bin(self, shares: Array) -> list[Array]:
        """For each number of bins, samples × columns × bins."""
        running = np.zeros((len(shares), len(self._offsets), len(self._edges) + 2))
        np.cumsum(shares.reshape(*running.shape[:2], -1), axis=2, out=running[..., 1:])
        at_edges = [running.take(np.append(starts, -1), axis=2) for starts in self._starts]
        return [totals[..., 1:] if self._cumulative else np.diff(totals) for totals in at_edges]

    def solve(self, batches: Batches) -> Array:
        """The nearest mixture; with several numbers of bins, the median of theirs."""
        found = [
            [match(*pair, self._divergence) for pair in zip(self._components, self._bin(shares), strict=True)]
            for shares in batches.histograms(self._cells, self._size)
        ]
        middle = np.concatenate([np.median(part, axis=0) for part in found])
        return normalise(middle, np.full(middle.shape[1], 1 / middle.shape[1]))


@dataclass(eq=False, repr=False)
class DMy(ScoreQuantifier):
    """Distribution matching on a histogram of each class's probability, for any number of classes.

    Args:
        bins: A number of bins, or several, to take the median of their estimates.
        divergence: "hellinger" or "topsoe".
        cumulative: Match cumulative histograms.
    """

    _: KW_ONLY
    bins: int | Sequence[int] = 8
    divergence: str = "hellinger"
    cumulative: bool = False

    def _learn(self, scorer: Scorer) -> None:
        columns = slice(1 if len(scorer.classes) == 2 else 0, None)
        self.histograms_ = _Histograms(
            scorer.held_out, scorer.codes, columns, self.bins, self.divergence, self.cumulative
        )

    def solve(self, readings: Readings) -> Array:
        return self.histograms_.solve(readings[self.scorer_])


class DyS(DMy):
    """Distribution matching for two classes, on one histogram of the score."""

    _binary = True


@dataclass(eq=False, repr=False)
class HDy(DyS):
    """The median of the Hellinger matches with 10, 20, … 110 bins, for two classes."""

    _: KW_ONLY
    bins: int | Sequence[int] = _TEN_TO_110


class EDy(ScoreQuantifier):
    """The mixture nearest the batch in energy distance, with the Manhattan distance between probabilities."""

    def _learn(self, scorer: Scorer) -> None:
        members = (scorer.held_out[scorer.codes == code] for code in range(len(scorer.classes)))
        self.sorted_ = [np.sort(rows.T[1:] if rows.shape[1] == 2 else rows.T) for rows in members]
        self.distances_ = scorer.class_means(self._distances(scorer.held_out))

    def _distances(self, scores: Array) -> Array:
        """Each row's mean distance to each class. In a column that is piecewise linear, with knots at its rows."""
        distances = np.zeros((len(self.sorted_), len(scores)))
        for back in range(1, len(self.sorted_[0]) + 1):
            order = np.argsort(scores[:, -back])
            column, in_order = scores[order, -back], np.empty(distances.shape)
            for code, columns in enumerate(self.sorted_):
                knots = columns[-back]
                below, sums = np.searchsorted(knots, column), np.append(0, knots.cumsum())
                in_order[code] = (column * (2 * below - len(knots)) + sums[-1] - 2 * sums[below]) / len(knots)
            distances[:, order] += in_order
        return distances.T

    def solve(self, readings: Readings) -> Array:
        seen = readings[self.scorer_].mean(self._distances)
        return minimise_quadratic(-self.distances_, -seen, self.scorer_.prior)


@dataclass(eq=False)
class _Ranges(Scorer):
    """Reads chosen features, each scaled from its training range to [0, 1]."""

    names: list[Any] | None = None
    width: int = 0
    chosen: Any = field(default_factory=lambda: slice(None))
    low: Array | float = 0.0
    span: Array | float = 1.0

    def read(self, X: Table, *, in_turn_from: int | None = None) -> Array:
        matrix = _numbers(select(X, self.names) if self.names and hasattr(X, "columns") else X)
        if matrix.shape[1] != self.width:
            raise GlassworkError(f"Expected {self.width} features; got {matrix.shape[1]}.")
        values = matrix[:, self.chosen]
        return (((values.toarray() if is_sparse(values) else values) - self.low) / self.span)[:, None]


def _numbers(X: Table) -> Any:
    problem = GlassworkError(
        "HDx needs a table of numbers with no NaN or inf. Encode text and fill gaps first."
    )
    try:
        matrix = X.tocsr().astype(float) if is_sparse(X) else np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise problem from error
    if matrix.ndim != 2 or not np.isfinite(matrix.data if is_sparse(matrix) else matrix).all():
        raise problem
    return matrix


@dataclass(eq=False, repr=False, kw_only=True)
class HDx(Quantifier):
    """Distribution matching on a histogram of each feature, for any number of classes.

    The estimate uses no classifier; its interval comes from a ridge classifier on the same features.

    Args:
        bins: A number of bins, or several, to take the median of their estimates.
        max_features: Beyond this many, only the features that are most often not zero are used.
    """

    bins: int | Sequence[int] = _TEN_TO_110
    divergence: str = "hellinger"
    max_features: int = 256
    random_state: int | None = 0

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        check_count("max_features", self.max_features)
        X = native(X)
        matrix = _numbers(X)
        codes, self.classes_ = read_labels(matrix, y)
        names = list(X.columns) if hasattr(X, "columns") else None
        ranges = _Ranges(
            self.classes_, np.bincount(codes), [], "", np.empty(0), codes, names=names, width=matrix.shape[1]
        )
        busiest = np.argsort(-np.ravel((matrix != 0).sum(axis=0)), kind="stable")
        ranges.chosen = np.sort(busiest[: self.max_features])
        values = ranges.read(matrix)[:, 0]
        ranges.low, ranges.span = (
            values.min(axis=0),
            np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), 1),
        )
        self.ranges_ = ranges
        self.histograms_ = _Histograms(
            ranges.read(matrix)[:, 0], codes, slice(None), self.bins, self.divergence
        )
        witness = make_pipeline(FunctionTransformer(_scaled, kw_args={"ranges": ranges}), RidgeClassifier())
        self.scorer_ = fit_scorer(
            witness, X, y, cv=5, groups=groups, crisp=False, seed=self.random_state, n_jobs=1
        )
        return self

    def scorers(self) -> list[Scorer]:
        return [*super().scorers(), self.ranges_]

    def solve(self, readings: Readings) -> Array:
        return self.histograms_.solve(readings[self.ranges_])


def _scaled(X: Table, ranges: _Ranges) -> Array:
    return ranges.read(X)[:, 0]
