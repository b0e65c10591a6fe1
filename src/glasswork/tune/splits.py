"""From `cv` to the rows of each fold."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.frames import count_rows, is_sparse, native, select
from glasswork.core.protocols import Split
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.types import Array, Table
from glasswork.tune.estimators import fresh

#: Wide numeric rows are compared by this many weighted sums.
_BANDS = 8


@dataclass(frozen=True, eq=False)
class Validation:
    """A given validation set, for `cv=`. Candidates are scored on it, and the final fit includes it."""

    X: Table
    y: Any
    sample_weight: Any = None

    def joined(self, X: Table, y: Array, weight: Array | None) -> tuple[Table, Array, Array | None, Split]:
        """The training rows followed by these, and the split between them."""
        more, first, second = native(self.X), count_rows(X), count_rows(native(self.X))
        more_y = np.asarray(native(self.y))
        if len(more_y) != second or np.shape(more)[1:] != np.shape(X)[1:]:
            raise GlassworkError(
                f"The validation set has X of shape {np.shape(more)} and {len(more_y):,} targets; "
                f"the training X has shape {np.shape(X)}."
            )
        if isinstance(X, pd.DataFrame):
            more = (
                select(more, X.columns) if hasattr(more, "columns") else pd.DataFrame(more, columns=X.columns)
            )
        if weight is not None or self.sample_weight is not None:
            parts = (weight, first), (self.sample_weight, second)
            weight = np.concatenate([np.ones(rows) if part is None else part for part, rows in parts])
        y = np.concatenate([y, more_y.reshape(second, *y.shape[1:])])
        return _stack(X, more), y, weight, (np.arange(first), first + np.arange(second))


def _stack(top: Table, bottom: Table) -> Table:
    if isinstance(top, pd.DataFrame | pd.Series):
        return pd.concat([top, type(top)(bottom)], ignore_index=True)
    if is_sparse(top):
        from scipy.sparse import vstack

        return vstack([top, bottom], format="csr")
    return [*top, *bottom] if isinstance(top, list) else np.concatenate([top, bottom])


def make_splits(cv: Any, X: Table, y: Array, groups: Array | None, stratify: bool, seed: int) -> list[Split]:
    """Folds from a count, a held-out share, a splitter, or pairs of row positions."""
    if isinstance(cv, Real):
        splits = _own_splits(cv, X, y, groups, stratify and y.ndim == 1, seed)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
            cv = fresh(cv)
            cv.random_state = derive_seed(seed, "splitter")
        try:
            splits = list(cv.split(X, y, groups) if groups is not None else cv.split(X, y))
        except ValueError as error:
            raise GlassworkError(f"{type(cv).__name__} cannot split these rows: {error}") from error
    else:
        splits = cv
    try:
        pairs = [(np.asarray(train), np.asarray(test)) for train, test in splits]
        rows = np.arange(len(y))
        checked = [(rows[train], rows[test]) for train, test in pairs if len(train) and len(test)]
    except (TypeError, ValueError, IndexError) as error:
        raise GlassworkError(
            "cv must be a count of folds, a held-out share, a splitter, Validation(X, y), or pairs of "
            f"training and held-out row positions ({error})."
        ) from error
    if not pairs or len(checked) < len(pairs):
        raise GlassworkError("cv must give at least one fold, each with training rows and held-out rows.")
    return checked


def _own_splits(cv: Any, X: Table, y: Array, groups: Array | None, stratify: bool, seed: int) -> list[Split]:
    """GridSearchCV's folds, unless those would leak a duplicate row or test only on unseen target ranges."""
    counted = isinstance(cv, Integral)
    if counted:
        check_count("cv", cv, least=2)
        if cv > len(y):
            raise GlassworkError(f"{cv} folds need at least {cv} rows; there are {len(y)}.")
    else:
        check_share("cv, as a held-out share,", cv)
    from glasswork import tables

    rows, labels = _comparable(X), y if stratify else None
    if not counted:
        return [tables.holdout(rows, labels, share=float(cv), groups=groups, seed=seed)]
    if groups is None and tables.duplicates(rows).max() + 1 == len(y):
        from sklearn.model_selection import KFold, StratifiedKFold

        if stratify and pd.Series(y).value_counts().min() >= cv:
            return list(StratifiedKFold(cv).split(y, y))
        if not stratify and not _is_sorted(y):
            return list(KFold(cv).split(y))
    return tables.folds(rows, labels, count=int(cv), groups=groups, seed=seed)


def _is_sorted(y: Array) -> bool:
    if y.dtype.kind not in "iuf":
        return False
    steps = np.diff(y.reshape(len(y), -1).astype(float), axis=0)
    return bool(((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)).any())


def _comparable(X: Table) -> Table:
    """A table whose rows are equal where those of X are, and which is quick to compare however wide X is."""
    if isinstance(X, list | pd.Series):
        return pd.DataFrame({"row": [str(row) for row in X]})
    if is_sparse(X):
        return X @ generator(0).random((X.shape[1], _BANDS))
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "biuf":
        return X
    # Sums over bands of columns, and not one product: BLAS may round equal rows differently.
    cells = X.reshape(len(X), -1)
    if cells.shape[1] <= _BANDS:
        return cells
    mixers = generator(0).random(cells.shape[1])
    edges = np.linspace(0, cells.shape[1], _BANDS + 1).astype(int)
    bands_of_cells = (cells[:, start:end] * mixers[start:end] for start, end in pairwise(edges))
    return np.column_stack([np.where(np.isnan(band), np.pi, band).sum(axis=1) for band in bands_of_cells])
