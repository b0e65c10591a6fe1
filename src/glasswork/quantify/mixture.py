"""Does a batch look like a mixture of the training classes?"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from glasswork.core.types import Array
from glasswork.quantify.batches import OfRows, Stream
from glasswork.quantify.intervals import Inversion

#: The p-value below which a batch is said not to fit.
MISFIT = 0.002


class Misfit(NamedTuple):
    """A chi-square statistic and its degrees of freedom."""

    statistic: float
    freedom: int

    def p_value(self, dispersion: float = 1.0) -> float:
        """`dispersion` allows for rows that vary that many times more than independent ones."""
        return float(chdtrc(self.freedom, self.statistic / dispersion))


def cross_counts(cells: Array, size: int, codes: Array, classes: int) -> Array:
    """Classes × cells: how many rows of each class are in each cell."""
    return np.bincount(codes * size + cells, minlength=classes * size).reshape(classes, size)


def cell_misfit(shares: Array, rows: int, counts: Array, found: Inversion) -> Misfit:
    """A chi-square test of a batch's `shares` of some cells against the mixture `found` of the classes' `counts`.

    It counts the noise of the batch, of the training rows and of the mixture itself, and errs towards fitting.
    """
    used = (shares > 0) | counts.any(axis=0)
    shares, sizes = shares[used], counts.sum(axis=1)
    by_class = counts[:, used] / sizes[:, None]
    expected, weight = found.value @ by_class, found.value**2 / sizes
    # Without one row's worth of variance a cell, a single stray row in an empty cell would reject.
    stray = 1 / rows**2 + weight @ (1 / sizes) + (shares - expected).clip(0) * weight.sum()
    covariance = np.diag(expected / rows + weight @ by_class + stray) - np.outer(expected, expected) / rows
    covariance += (
        by_class.T @ (found.covariance / max(1, found.covariance.trace()) - np.diag(weight)) @ by_class
    )
    statistic = (shares - expected) @ np.linalg.solve(covariance, shares - expected)
    return Misfit(max(float(statistic), 0), max(len(shares) - 1, 1))


def score_misfit(held_out: Array, codes: Array, batch: Stream, found: Inversion) -> Misfit:
    """The same test on the classifier's scores."""
    cells_of, size = _score_cells(held_out, codes)
    counts = cross_counts(cells_of(held_out), size, codes, held_out.shape[1])
    return cell_misfit(next(batch.histograms(cells_of, size))[0], batch.rows, counts, found)


def _score_cells(held_out: Array, codes: Array) -> tuple[OfRows, int]:
    """Cells by each class's quantiles of the score or, with many classes, by the top class and its lead."""
    classes = held_out.shape[1]
    if classes == 2:
        quantiles = [np.quantile(held_out[codes == code, 1], [0.02, 0.2, 0.5, 0.8, 0.98]) for code in (0, 1)]
        edges = np.unique(quantiles)
        return lambda scores: np.searchsorted(edges, scores[:, 1]), len(edges) + 1
    edges = np.unique(np.quantile(held_out.max(axis=1), [0.03, 0.33, 0.67, 0.97]))
    levels = len(edges) + 1
    return (
        lambda scores: scores.argmax(axis=1) * levels + np.searchsorted(edges, scores.max(axis=1)),
        classes * levels,
    )
