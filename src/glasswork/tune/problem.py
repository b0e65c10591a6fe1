"""What every worker needs to score a candidate: the estimator, the data, the folds and the objectives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.estimators import fit
from glasswork.core.fingerprint import SCALARS, fingerprint
from glasswork.core.frames import as_vector, count_rows, is_sparse, native, take
from glasswork.core.goals import CutoffGoal, as_objective
from glasswork.core.labels import class_position, encode_labels, guess_positive
from glasswork.core.metrics import Metric
from glasswork.core.protocols import Objective, Split
from glasswork.core.types import Array, Table
from glasswork.tune.estimators import Params, pin, tags_of, with_params
from glasswork.tune.outputs import EachOutput, judges_classes


@dataclass(frozen=True, eq=False)
class Problem:
    estimator: Any
    #: Values for the estimator's embedded dimensions, where a candidate gives none.
    defaults: Params
    X: Table
    y: Array
    weight: Array | None
    splits: list[Split]
    #: By name. The first one decides.
    objectives: dict[str, Objective]
    classes: Array | None
    seed: int
    single_threaded: bool
    keep_predictions: bool | str
    keep_estimators: bool
    #: Each worker's fitted pipeline steps and early stages, by fold.
    cache: dict[int, dict[Any, Any]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def objective(self) -> Objective:
        return next(iter(self.objectives.values()))

    @cached_property
    def outputs_suffice(self) -> bool:
        """Whether predictions are all that is wanted, so that shared work need not build each estimator."""
        return not self.keep_estimators and all(
            isinstance(objective, Metric | CutoffGoal) for objective in self.objectives.values()
        )

    @cached_property
    def pairwise(self) -> bool:
        """Whether X is a kernel or distance matrix, whose columns are rows too."""
        tags = tags_of(self.estimator)
        return tags is not None and tags.input_tags.pairwise

    def digest(self) -> str:
        """Changes with anything that would change a candidate's scores."""
        data = self.X, self.y, self.weight, self.splits
        return fingerprint(self.estimator, self.defaults, data, list(self.objectives.values()), self.seed)

    def configured(self, params: Params) -> Any:
        estimator = with_params(self.estimator, self.defaults | params)
        if not all(isinstance(value, SCALARS) and value is not None for value in params.values()):
            pin(estimator, self.seed, self.single_threaded)
        return estimator

    def inputs(self, rows: Array, train: Array) -> Table:
        return np.asarray(self.X)[np.ix_(rows, train)] if self.pairwise else take(self.X, rows)

    def fit_all_rows(self, params: Params) -> Any:
        return fit(self.configured(params), self.X, self.y, self.weight)


def read_data(X: Table, y: Any, sample_weight: Any, groups: Any) -> tuple[Table, Array, Any, Any]:
    """The inputs in a form that can be cut into rows, and the rest as arrays of the same length."""
    X, y = native(X), np.asarray(native(y))
    if is_sparse(X):
        X = X.tocsr()
    elif isinstance(X, list | tuple):
        X = list(X) if len(X) and isinstance(X[0], str | dict) else np.asarray(X)
    if y.ndim == 0 or not len(y):
        raise GlassworkError("y must hold a target for each row of X, and there must be some rows.")
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    weight = None if sample_weight is None else as_vector(sample_weight, "sample_weight").astype(float)
    groups = None if groups is None else as_vector(groups, "groups")
    for name, values in ("y", y), ("sample_weight", weight), ("groups", groups):
        if values is not None and len(values) != count_rows(X):
            raise GlassworkError(f"X has {count_rows(X):,} rows and {name} has {len(values):,}.")
    if weight is not None and not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise GlassworkError("sample_weight must be finite and not negative, and not all zero.")
    gaps = (~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)).reshape(len(y), -1).any(axis=1)
    if gaps.any():
        raise GlassworkError(
            f"The target of row {gaps.argmax()} is missing or infinite. Leave such rows out."
        )
    return X, y, weight, groups


def read_objectives(objective: Any, leading: object = None) -> dict[str, Objective]:
    """Objectives by name, from one, a list or a dict; the one that `leading` names comes first."""
    if isinstance(objective, Mapping):
        named = {str(name): as_objective(item) for name, item in objective.items()}
    else:
        several = [
            as_objective(item) for item in (objective if isinstance(objective, list | tuple) else [objective])
        ]
        named = {item.name: item for item in several}
        if len(named) < len(several):
            raise GlassworkError("Two objectives have the same name. Pass a dict, with a name for each.")
    if not named:
        raise GlassworkError('Give at least one objective, such as "rmse".')
    if not isinstance(leading, str):
        return named
    try:
        name = leading if leading in named else as_objective(leading).name
        return {name: named[name]} | named
    except (GlassworkError, KeyError):
        raise unknown("objective to refit on", leading, named) from None


def with_positive(
    objectives: dict[str, Objective], y: Array, classes: Array | None, positive: Any
) -> dict[str, Any]:
    """The objectives, told which of two classes is the one to find."""
    if y.ndim == 2 and any(map(judges_classes, objectives.values())):
        return _for_each_output(objectives, y, positive)
    if classes is None or len(classes) != 2:
        if positive is not None:
            raise GlassworkError("positive= needs a target with two classes.")
        return objectives
    counts = np.bincount(encode_labels(y, classes)[0], minlength=2)
    label = classes[
        guess_positive(classes, counts) if positive is None else class_position(classes, positive)
    ]

    def is_open(objective: Any) -> bool:
        # A user's own function may assume scikit-learn's rule, that the later class is positive.
        ours = isinstance(objective, CutoffGoal) or (isinstance(objective, Metric) and objective.coded)
        return (
            ours or (positive is not None and isinstance(objective, Metric))
        ) and objective.positive is None

    told: dict[str, Any] = objectives
    return {name: replace(item, positive=label) if is_open(item) else item for name, item in told.items()}


def _for_each_output(objectives: dict[str, Objective], y: Array, positive: Any) -> dict[str, Any]:
    if y.dtype.kind in "biuf" and ((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all():
        raise GlassworkError(
            "y looks one-hot: each row has a single 1. Pass one column of labels, such as y.argmax(axis=1), "
            "or y.idxmax(axis=1) for a DataFrame."
        )
    classes = tuple(encode_labels(column)[1] for column in y.T)
    told = [
        with_positive(objectives, column, own, positive if len(own) == 2 else None)
        for column, own in zip(y.T, classes, strict=True)
    ]
    return {
        name: EachOutput(tuple(each[name] for each in told), classes) if judges_classes(item) else item
        for name, item in objectives.items()
    }


def find_classes(estimator: Any, y: Array, objectives: list[Objective]) -> Array | None:
    """The sorted labels, or None where the target is a quantity or has several columns."""
    kind = getattr(tags_of(estimator), "estimator_type", None)
    if y.ndim > 1 or kind == "regressor":
        return None
    if kind != "classifier":
        # A quantifier, say: the objective tells, or else the look of the target.
        needs = {getattr(objective, "needs", None) for objective in objectives}
        fractions = y.dtype.kind == "f" and (y % 1).any()
        if (
            "value" in needs
            or fractions
            or (y.dtype.kind in "iuf" and len(np.unique(y)) > max(2, len(y) / 4))
        ):
            return None
    return encode_labels(y)[1]
