"""A model, labelled rows and its predictions for them: what the checks start from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError, check_share, listing
from glasswork.core.frames import as_frame, as_vector, count_rows, native
from glasswork.core.intervals import score_interval
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric, get_metric
from glasswork.core.model import Model
from glasswork.core.parallel import count_workers, map_blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.models import as_model
from glasswork.models.calling import Opaque
from glasswork.models.importance import decisions

FEWEST_ROWS = 10
#: The trees that one check may walk, summed over rows. Any other model counts as 300 trees.
_TREE_WALKS, _OTHER_MODEL = 40_000_000, 300


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows.

    Attributes:
        frame: The model's columns, with the user's index.
        truth: Class positions, or rows × outputs of values.
        units: A number for each row, shared by the rows of a group or by copies of one record.
        position: Where each row stood in the user's table.
    """

    model: Model
    frame: pd.DataFrame
    truth: Array
    units: Array
    position: Array
    targets: tuple[str, ...]

    @classmethod
    def read(cls, model: Any, X: Table, y: Any, groups: Any = None) -> "Rows":
        """Check the user's rows, and leave out those with no outcome."""
        model, X = as_model(model), native(X)
        frame, outcomes = model.prepare(X), _outcomes(y)
        if len(frame) != len(outcomes):
            raise GlassworkError(f"X has {len(frame):,} rows and y has {len(outcomes):,}.")
        known = np.flatnonzero(outcomes.notna().all(axis=1))
        if len(known) < FEWEST_ROWS:
            raise GlassworkError(
                f"An audit needs at least {FEWEST_ROWS} rows with an outcome; there are {len(known)}."
            )
        if len(known) < len(frame):
            frame, outcomes = frame.iloc[known], outcomes.iloc[known]
        model = _with_classes(model, frame, outcomes)
        if model.outputs is not None and set(model.outputs) == set(outcomes.columns):
            outcomes = outcomes[list(model.outputs)]
        if groups is None:
            units = tables.duplicates(frame)
        else:
            units = pd.factorize(per_row(X, groups, "groups")[known], use_na_sentinel=False)[0]
            if not units.any():
                raise GlassworkError(
                    "All rows are in one group, so nothing can be said of other groups. Check groups= (--group)."
                )
        return Rows(model, frame, _truth(model, outcomes), units, known, tuple(outcomes.columns))

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def classes(self) -> Array | None:
        return self.model.classes

    @property
    def y(self) -> Array:
        """The outcomes in the user's own labels and shape."""
        if self.classes is not None:
            return np.asarray(self.classes[self.truth])
        return self.truth[:, 0] if self.truth.shape[1] == 1 else self.truth

    def take(self, chosen: Array) -> Self:
        cut = {name: getattr(self, name)[chosen] for name in ("truth", "units", "position")}
        return replace(self, frame=self.frame.iloc[chosen], **cut)

    def sample(self, count: int, seed: int) -> Self:
        if len(self) <= count:
            return self
        return self.take(np.sort(generator(seed, "audit rows").choice(len(self), count, replace=False)))

    def halves(self, seed: int) -> tuple[Self, Self]:
        """Two random halves, with no unit in both."""
        codes = pd.factorize(self.units)[0]
        first = (generator(seed, "halves").permutation(codes.max() + 1) % 2 == 0)[codes]
        return self.take(np.flatnonzero(first)), self.take(np.flatnonzero(~first))


@dataclass(frozen=True, eq=False)
class Tested(Rows):
    """Rows that the model did not learn from, with its `prediction`: rows × classes or outputs."""

    prediction: Array
    metric: Metric
    n_jobs: int = 1

    @classmethod
    def of(
        cls, model: Any, X: Table, y: Any, groups: Any = None, metric: Any = None, n_jobs: int = -1
    ) -> Self:
        count_workers(n_jobs)
        rows = Rows.read(model, X, y, groups)
        prediction = predict(rows.model, rows.frame, n_jobs)
        if rows.classes is None and prediction.shape != rows.truth.shape:
            raise GlassworkError(
                f"The model has {prediction.shape[1]} output(s) and y has {rows.truth.shape[1]} column(s). "
                "If it is a classifier, name its classes with as_model(model, classes=[...])."
            )
        return cls(**vars(rows), prediction=prediction, metric=metric_for(rows.model, metric), n_jobs=n_jobs)

    def take(self, chosen: Array) -> Self:
        return replace(super().take(chosen), prediction=self.prediction[chosen])

    def affordable(self, passes: int, seed: int) -> Self:
        """As many of the rows as can be predicted `passes` times in about half a second."""
        trees = sum(getattr(engine, "trees", _OTHER_MODEL // 3) for engine in engines(self.model))
        return self.sample(int(np.clip(_TREE_WALKS / max(trees, _OTHER_MODEL) / passes, 200, 5000)), seed)

    def predict(self, frame: pd.DataFrame) -> Array:
        return predict(self.model, frame, self.n_jobs)

    @cached_property
    def actual(self) -> Array:
        """The truth in the shape of the prediction."""
        return self.truth if self.classes is None else np.eye(len(self.classes))[self.truth]

    @property
    def has_probabilities(self) -> bool:
        """False for quantities, for decision scores and for bare votes."""
        if self.classes is None or self.model.scores_only:
            return False
        return bool(((self.prediction > 0) & (self.prediction < 1)).any())

    def losses(self, prediction: Array | None = None) -> Array:
        """Each row's squared error: the Brier score, or for quantities a share of the outputs' variance."""
        squares = (self.actual - (self.prediction if prediction is None else prediction)) ** 2
        if self.classes is not None:
            return np.asarray(squares.sum(axis=1) / (2 if len(self.classes) == 2 else 1))
        variance = self.truth.var(axis=0)
        return np.asarray((squares / np.where(variance > 0, variance, 1)).mean(axis=1))

    def guessing_losses(self) -> Array:
        """The same for one prediction for all rows."""
        return self.losses(self.actual.mean(axis=0))

    def score(self, prediction: Array | None = None) -> float:
        return self.metric(self.y, self._as_needed(self.metric, prediction), classes=self.classes)

    def interval(
        self, metric: Metric, confidence: float, prediction: Array | None = None
    ) -> tuple[float, float, float]:
        if metric.needs == "score" and not np.ptp(self.truth):  # One class cannot be ranked.
            return np.nan, np.nan, np.nan
        return score_interval(
            metric,
            self.y,
            self._as_needed(metric, prediction),
            classes=self.classes,
            groups=self.units,
            confidence=confidence,
        )

    def _as_needed(self, metric: Metric, prediction: Array | None) -> Array:
        prediction = self.prediction if prediction is None else prediction
        if self.classes is None:
            return prediction.reshape(self.y.shape)
        if metric.needs in ("label", "value"):
            return np.asarray(self.classes[decisions(self.model, prediction)])
        return prediction


def risk_at(confidence: float) -> float:
    check_share("confidence", confidence)
    return 1 - confidence


def metric_for(model: Model, metric: str | Metric | None) -> Metric:
    """The metric, for the model's positive class. By default AUC or R²."""
    found = get_metric(metric or ("r2" if model.classes is None else "auc"))
    if found.coded and (found.needs == "value") != (model.classes is None):
        kind = "quantities" if model.classes is None else "classes"
        raise GlassworkError(f"The metric {found.name} does not suit a model that predicts {kind}.")
    if model.classes is not None and model.positive is not None and found.positive is None:
        return found.for_class(model.classes[model.positive])
    return found


def engines(model: Model) -> list[Any]:
    return [] if model.structure is None else [term.engine for term in model.structure.terms]


def predict(model: Model, frame: pd.DataFrame, n_jobs: int = 1) -> Array:
    """Rows × outputs. Only our own trees are run in threads: other people's code may not allow it."""
    inside = engines(model)
    if any(hasattr(one, "trees") for one in inside) and not any(isinstance(one, Opaque) for one in inside):
        values = np.concatenate(map_blocks(lambda rows: model.function(frame.iloc[rows]), len(frame), n_jobs))
    else:
        values = model.function(frame)
    if (failed := ~np.isfinite(values).all(axis=1)).any():
        raise GlassworkError(
            f"The model gives no number for {failed.sum():,} rows, such as row {frame.index[failed.argmax()]}. "
            "Fill their gaps, or leave them out."
        )
    return values


def per_row(X: Table, values: Any, option: str) -> Array:
    """An option that is a column's name or one value a row."""
    if isinstance(values, str):
        table = as_frame(X)
        values = table[tables.find_column(table, values)]
    vector = as_vector(values, option)
    if len(vector) != count_rows(X):
        raise GlassworkError(
            f"{option} has {len(vector):,} values, and its table has {count_rows(X):,} rows."
        )
    return vector


def numbers_in(frame: pd.DataFrame, fewest_values: int = 2) -> dict[str, Array]:
    """The columns of numbers that take that many values, as floats with NaN for gaps and infinities."""
    found = {}
    for name, cells in frame.items():
        if cells.dtype.kind in "iuf":
            values = cells.to_numpy(float, na_value=np.nan)
            finite = np.isfinite(values)
            if len(pd.unique(values[finite])) >= fewest_values:
                found[str(name)] = np.where(finite, values, np.nan)
    return found


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """`frame.assign` for any names, "self" among them."""
    changed = frame.copy(deep=False)
    for name, cells in columns.items():
        changed[name] = cells
    return changed


def _outcomes(y: Any) -> pd.DataFrame:
    if y is None or np.ndim(y := native(y)) not in (1, 2):
        raise GlassworkError("y must hold each row's outcome: a label, a number, or one number an output.")
    table = pd.DataFrame(y)
    if not all(isinstance(name, str) for name in table.columns):
        table.columns = ["y"] if table.shape[1] == 1 else [f"y{at}" for at in range(table.shape[1])]
    return tables.targets(table, list(table.columns))[0]


def _with_classes(model: Model, frame: pd.DataFrame, outcomes: pd.DataFrame) -> Model:
    """A function that gives probabilities is a classifier of y's labels, in sorted order."""
    if model.classes is not None or model.structure is not None or outcomes.shape[1] > 1:
        return model
    labels = encode_labels(outcomes.iloc[:, 0])[1]
    values = model.function(frame.iloc[:1000])
    fits = len(labels) > 1 and len(labels) == max(values.shape[1], 2)
    if fits and values.min() >= 0 and values.max() <= 1:
        return as_model(model, classes=labels.tolist())
    return model


def _truth(model: Model, outcomes: pd.DataFrame) -> Array:
    if model.classes is None:
        if text := [name for name, cells in outcomes.items() if cells.dtype.kind not in "biuf"]:
            raise GlassworkError(
                f"This model predicts numbers, and the target {listing(text)} holds labels. "
                "If it is a classifier, name its classes with as_model(model, classes=[...])."
            )
        return np.asarray(outcomes.to_numpy(float))
    if outcomes.shape[1] > 1:
        raise GlassworkError(f"A classifier has one target; got {listing(outcomes.columns)}.")
    labels, classes = outcomes.iloc[:, 0], model.classes
    if len(classes) == 2 and classes[0] == f"not {classes[1]}":  # A study of one class against the rest.
        labels = labels.astype("str").str.removesuffix(".0")
        return np.asarray(labels.str.casefold() == classes[1].removesuffix(".0").casefold(), dtype=np.intp)
    return encode_labels(tables.match_labels(labels, classes), classes)[0]
