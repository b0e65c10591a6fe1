"""Dependence between inputs, as a Gaussian copula: given by the user, or found in a table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.sensitivity.marginals import Marginal, Observed

_ROWS_STUDIED = 4000
_BINS = 5
#: The chance of finding any dependence in a table that has none, for each of the two tests.
_FALSE_ALARM = 0.002
#: Weaker dependence than this changes no index by more than its usual interval.
_NEGLIGIBLE = 0.08


class Copula(NamedTuple):
    """The correlation of normal scores; the marginals that they pass through; how strongly each pair is tied."""

    correlation: Array
    marginals: tuple[Marginal, ...]
    strength: Array


def stated_correlation(given: Any, names: Sequence[str]) -> Array:
    """A checked matrix, from a matrix, a labelled DataFrame or {(name, name): correlation}."""
    if isinstance(given, pd.DataFrame):
        given = {(row, column): given.loc[row, column] for row in given.index for column in given.columns}
    if isinstance(given, Mapping):
        matrix = np.eye(len(names))
        for pair, value in given.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise GlassworkError(
                    f'A correlation belongs to two inputs, as in {{("a", "b"): 0.5}}; got {pair!r}.'
                )
            for name in pair:
                if name not in names:
                    raise unknown("input", name, names)
            first, second = map(names.index, pair)
            matrix[first, second] = matrix[second, first] = value
    else:
        matrix = np.array(given, dtype=float)
    if not (
        matrix.shape == (len(names),) * 2
        and np.allclose(matrix, matrix.T)
        and np.allclose(matrix.diagonal(), 1)
        and np.linalg.eigvalsh(matrix)[0] > 1e-10
    ):
        raise GlassworkError(
            f"correlation must be a symmetric {len(names)} × {len(names)} matrix with ones on its diagonal, and "
            "positive definite. Weaken the correlations that contradict each other."
        )
    return matrix


def find_copula(rows: Array, marginals: Sequence[Marginal]) -> Copula:
    """Fit a copula to a table. Correlations that chance explains are zero.

    Two tests tie a pair: the correlation of normal scores, and χ² on bins, which also sees curves and categories.
    """
    if len(rows) > _ROWS_STUDIED:
        rows = rows[generator(0, "dependence").choice(len(rows), _ROWS_STUDIED, replace=False)]
    count, columns = rows.shape
    level = _FALSE_ALARM / max(columns * (columns - 1) / 2, 1)
    scores = np.column_stack([_normal_scores(column) for column in rows.T])
    nominal = np.array([marginal.nominal for marginal in marginals])
    strength = _association(rows, nominal, level)

    # Levels have no order of their own, so they take the one that best follows their closest partner.
    arranged, settled = list(marginals), ~nominal
    for column in np.flatnonzero(nominal).tolist():
        ties, marginal = strength[column] * settled, marginals[column]
        if ties.any() and isinstance(marginal, Observed):
            codes, size = rows[:, column].astype(np.intp), int(marginal.values.max()) + 1
            place = np.bincount(codes, scores[:, ties.argmax()], size) / (
                np.bincount(codes, minlength=size) + 1
            )
            rank = np.argsort(np.argsort(place))
            scores[:, column] = _normal_scores(rank[codes])
            order = np.argsort(rank[marginal.values.astype(np.intp)])
            arranged[column] = Observed(marginal.values[order], marginal.labels, arranged=True)
        settled[column] = True

    correlation = scores.T @ scores / count
    beyond_chance = np.abs(correlation) > np.tanh(-ndtri(level / 2) / np.sqrt(max(count - 3, 1e-9)))
    correlation[~beyond_chance | (np.abs(correlation) < _NEGLIGIBLE)] = 0.0
    np.fill_diagonal(correlation, 0.0)
    return Copula(
        _nearest_valid(correlation + np.eye(columns)), tuple(arranged), np.maximum(strength, abs(correlation))
    )


def middle_ranks(values: Array) -> Array:
    """Each value's place between 0 and 1. Equal values share one, and gaps come last."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[position]


def _normal_scores(values: Array) -> Array:
    scores = ndtri(middle_ranks(values))
    return (scores - scores.mean()) / scores.std() if np.ptp(scores) else np.zeros(len(values))


def _association(rows: Array, nominal: Array, level: float) -> Array:
    """Cramér's V between binned columns, or zero where chance explains it."""
    count, columns = rows.shape
    bins = int(np.clip(np.sqrt(count / 8), 2, _BINS))
    member = np.zeros((count, columns, bins), dtype=np.float32)
    for column, values in enumerate(rows.T):
        if nominal[column]:
            codes = values.astype(np.intp)
            values = np.argsort(np.argsort(-np.bincount(codes)))[codes]
        labels = (middle_ranks(values) * bins).astype(np.intp)
        # χ² is not to be trusted with a tiny bin, so such rows join the largest.
        sizes = np.bincount(labels)
        member[
            np.arange(count), column, np.where(sizes[labels] < np.sqrt(3 * count), sizes.argmax(), labels)
        ] = 1
    flat = member.reshape(count, -1)
    sizes = flat.sum(axis=0, dtype=float)
    shares = (flat.T @ flat) ** 2 / np.maximum(np.outer(sizes, sizes), 1)
    excess = np.maximum(shares.reshape(columns, bins, columns, bins).sum(axis=(1, 3)) - 1, 0)
    freedom = np.maximum((sizes.reshape(columns, bins) > 0).sum(axis=1) - 1, 1)
    strength = np.sqrt(excess / np.minimum.outer(freedom, freedom))
    strength[(chdtrc(np.outer(freedom, freedom), count * excess) > level) | (strength < _NEGLIGIBLE)] = 0.0
    np.fill_diagonal(strength, 0.0)
    return strength


def _nearest_valid(correlation: Array) -> Array:
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > 1e-6:
        return correlation
    matrix = (vectors * np.maximum(values, 1e-6)) @ vectors.T
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
