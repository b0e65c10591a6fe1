"""Calling other people's models, and turning tables into what they take."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.frames import default_names, is_sparse, native
from glasswork.core.model import Structure, Term, apply_link
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.trees import Ensemble

Function = Callable[[pd.DataFrame], Array]
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Opaque:
    """The engine of a term whose inside is unknown. Its encoder passes the table on as it is."""

    raw: Function


def opaque_term(function: Function, columns: int) -> Term:
    return Term(Opaque(function), lambda frame: frame, np.arange(columns))


def check_width(frame: pd.DataFrame, columns: int | None) -> None:
    if columns is not None and frame.shape[1] != columns:
        raise GlassworkError(
            f"The model takes {columns} columns, by position, and the table has {frame.shape[1]}. "
            "Pass only those, or name them with as_model(model, features=[...])."
        )


def as_outputs(values: Any, rows: int) -> Array:
    """Whatever a model returned, as rows × outputs."""
    if isinstance(values, list) and values and np.ndim(values[0]) == 2:
        values = np.hstack(values)
    try:
        outputs = np.asarray(values.toarray() if is_sparse(values) else native(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise GlassworkError(
            "The model must return numbers. For a classifier, pass the estimator or its predict_proba."
        ) from error
    if outputs.ndim == 0 or len(outputs) != rows:
        raise GlassworkError(
            f"The model got {rows} rows and returned shape {outputs.shape}. It must give a result for each row."
        )
    return outputs.reshape(rows, -1)


def feed(estimator: Any, frame: pd.DataFrame) -> Any:
    """`frame` in the form that `estimator` was fitted on."""
    first = estimator
    while hasattr(first, "steps"):
        first = first.steps[0][1]
    if hasattr(first, "build_analyzer"):  # A text vectoriser takes a flat list of documents.
        check_width(frame, 1)
        return frame.iloc[:, 0]
    if hasattr(first, "n_features_in_") and not hasattr(first, "feature_names_in_"):
        check_width(frame, first.n_features_in_ or None)
        return frame.to_numpy()
    return frame


def invoke(estimator: Any, method: str, frame: pd.DataFrame) -> Any:
    try:
        return getattr(estimator, method)(feed(estimator, frame))
    except TypeError:
        # In a single row, a gap in a column of text looks like a number, which encoders refuse.
        if not len(empty := frame.columns[frame.isna().all()]):
            raise
        return getattr(estimator, method)(feed(estimator, frame.astype(dict.fromkeys(empty, object))))
    except GlassworkError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise GlassworkError(
            f"The {type(estimator).__name__} does not take these rows: {cause}. "
            "Pass the columns as it was fitted on them."
        ) from error


def call_method(estimator: Any, method: str) -> Function:
    return lambda frame: as_outputs(invoke(estimator, method, frame), len(frame))


def call_function(function: Callable[[Any], Any]) -> Function:
    """A function gets a DataFrame if the columns have names and an array if not; failing that, the other."""
    forms: list[Callable[[pd.DataFrame], Any]] = []

    def call(frame: pd.DataFrame) -> Array:
        if forms:
            return as_outputs(function(forms[0](frame)), len(frame))
        # Copies, since a function may write to its argument.
        first, second = pd.DataFrame.copy, lambda table: table.to_numpy(copy=True)
        if frame.columns.tolist() == default_names(frame.shape[1]):
            first, second = second, first
        try:
            values = function(first(frame))
        except (LookupError, TypeError, AttributeError, ValueError, pd.errors.InvalidIndexError) as error:
            try:
                values, first = function(second(frame)), second
            except Exception:
                raise error from None
        forms.append(first)
        return as_outputs(values, len(frame))

    return call


def call_structure(structure: Structure) -> Function:
    size = max(1, _CELLS_AT_ONCE // max(len(term.source) for term in structure.terms))

    def call(frame: pd.DataFrame) -> Array:
        parts = [frame] if len(frame) <= size else [frame.iloc[rows] for rows in blocks(len(frame), size)]
        return apply_link(structure.link, np.concatenate([structure.raw(part) for part in parts]))

    return call


def as_numbers(frame: pd.DataFrame, columns: int) -> Array:
    """The frame as a float64 matrix, with NaN for gaps."""
    check_width(frame, columns)
    # pandas would turn them into counts of some unit. scikit-learn fits on those only if there is nothing else.
    dated = [kind.kind in "mM" for kind in frame.dtypes.tolist()]
    if any(dated) and not all(dated):
        raise GlassworkError(
            f"The model takes numbers in column {frame.columns[dated.index(True)]!r}, which holds dates or "
            "durations. Pass the columns as it was fitted on them."
        )
    with suppress(TypeError, ValueError):
        return np.asarray(frame.to_numpy(np.float64))
    matrix = np.empty(frame.shape)
    for position, (name, column) in enumerate(frame.items()):
        try:
            matrix[:, position] = pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise GlassworkError(
                f"The model takes numbers in column {name!r}. {error}. Pass the columns as it was fitted on them."
            ) from error
    return matrix


def complete_encoder(estimator: Any, columns: int) -> Function:
    """`as_numbers` for an estimator that takes no gaps."""

    def encode(frame: pd.DataFrame) -> Array:
        matrix = as_numbers(frame, columns)
        if not np.isfinite(matrix).all():
            column = frame.columns[np.isfinite(matrix).all(axis=0).argmin()]
            raise GlassworkError(
                f"A {type(estimator).__name__} takes no gaps or infinities, and column {column!r} has some. Fill them."
            )
        return matrix

    return encode


def tree_encoder(ensemble: Ensemble) -> Function:
    """From the user's columns to the forest's: categories become the codes that they had in training."""
    columns = ensemble.forest.columns
    if ensemble.derive is not None and ensemble.source is not None:
        return _deriving_encoder(ensemble.derive, ensemble.source.max() + 1, ensemble.categorical)
    if not ensemble.levels and not ensemble.loose_levels:
        return lambda frame: as_numbers(frame, columns)
    fixed = {column: _Coder(labels) for column, labels in ensemble.levels.items()}
    loose = [_Coder(labels) for labels in ensemble.loose_levels]

    def encode(frame: pd.DataFrame) -> Array:
        check_width(frame, columns)
        coders = fixed
        if loose:
            where = [at for at, kind in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(kind)]
            if len(where) != len(loose) and len(ensemble.categorical) == len(loose):
                where = sorted(ensemble.categorical)
            if where and len(where) != len(loose):
                raise GlassworkError(
                    f"The model was fitted with {len(loose)} columns of categories, and the table has "
                    f"{len(where)}. Give those columns, and no others, the category type."
                )
            coders = dict(zip(where, loose, strict=False))
        matrix, numeric = np.empty(frame.shape), [at for at in range(columns) if at not in coders]
        matrix[:, numeric] = as_numbers(frame.iloc[:, numeric], len(numeric))
        for at, coder in coders.items():
            matrix[:, at] = coder(frame.iloc[:, at])
        return matrix

    return encode


def _deriving_encoder(derive: Function, columns: int, categorical: tuple[int, ...]) -> Function:
    numeric = [at for at in range(columns) if at not in categorical]

    def encode(frame: pd.DataFrame) -> Array:
        check_width(frame, columns)
        matrix = np.zeros(frame.shape)
        matrix[:, numeric] = as_numbers(frame.iloc[:, numeric], len(numeric))
        return np.hstack([matrix, derive(frame)])

    return encode


class _Coder:
    """From one column's labels to their codes."""

    def __init__(self, labels: Array) -> None:
        self.labels = pd.Index(labels.tolist()).dropna()
        self.count = len(labels)

    def __call__(self, column: pd.Series) -> Array:
        if pd.api.types.is_numeric_dtype(column.dtype) and self.labels.inferred_type in ("string", "empty"):
            return np.asarray(column.to_numpy(np.float64, na_value=np.nan))  # They are codes already.
        if len(self.labels):
            cells, distinct = pd.factorize(column)
            codes = np.append(self.labels.get_indexer(pd.Index(distinct.tolist())), -1)[cells]
        elif column.dtype == "category" and self.count in (0, len(column.cat.categories)):
            codes = column.cat.codes.to_numpy()
        else:
            raise GlassworkError(
                f"The model does not hold the labels of column {column.name!r}. "
                "Give the column the category type, with the same categories as in training."
            )
        return np.where(codes < 0, np.nan, codes)
