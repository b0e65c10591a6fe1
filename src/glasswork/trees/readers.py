"""Finding the reader for a model. No library is imported: a model that exists has brought its own."""

from typing import Any, NamedTuple

import numpy as np

from glasswork.core.types import Array
from glasswork.trees.build import combine, place
from glasswork.trees.ensemble import Ensemble, NotAForest
from glasswork.trees.forest import Forest
from glasswork.trees.from_lightgbm import read_lightgbm
from glasswork.trees.from_sklearn import READERS

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
_PREDICTING = {"predict", "predict_proba", "decision_function", "transform"}


class Member(NamedTuple):
    """A model in a weighted mean, with the columns that it reads and the classes that it knows."""

    estimator: Any
    weight: float
    columns: Array | None = None
    outputs: Array | None = None


def origin(model: Any) -> tuple[str, str]:
    """The library and class whose code makes a model's predictions; empty if a subclass has changed that."""
    for kind in type(model).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in _LIBRARIES:
            return library, kind.__name__
        if _PREDICTING & vars(kind).keys():
            break
    return "", ""


def members(model: Any) -> list[Member] | None:
    """What a bagging or soft-voting model averages; None for any other model."""
    name = origin(model)[1]
    if name == "VotingRegressor" or (name == "VotingClassifier" and model.voting == "soft"):
        given = np.ones(len(model.estimators)) if model.weights is None else np.asarray(model.weights, float)
        weights = given[[estimator != "drop" for _, estimator in model.estimators]]
        return [Member(*pair) for pair in zip(model.estimators_, weights / weights.sum(), strict=True)]
    if name == "BaggingRegressor" or (
        name == "BaggingClassifier" and hasattr(model.estimator_, "predict_proba")
    ):
        return [
            Member(estimator, 1 / len(model.estimators_), columns, getattr(estimator, "classes_", None))
            for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True)
        ]
    return None


def read(model: Any) -> Forest:
    """The trees of a fitted scikit-learn, LightGBM, XGBoost or CatBoost model, as a flat forest.

    Its `raw` gives the model's raw scores. Columns of categories go in as codes; `as_model` does that for you.
    """
    return read_ensemble(model).forest


def read_ensemble(model: Any) -> Ensemble:
    """The same, with the link, the names of the columns and the labels of categories."""
    library, name = origin(model)
    if library == "lightgbm" or (isinstance(model, str) and model.startswith("tree")):
        return read_lightgbm(model)
    if library == "xgboost":
        from glasswork.trees.from_xgboost import read_xgboost

        return read_xgboost(model)
    if library == "catboost":
        from glasswork.trees.from_catboost import read_catboost

        return read_catboost(model)
    if reader := READERS.get(name.removesuffix("Classifier").removesuffix("Regressor")):
        return reader(model)
    if averaged := members(model):
        return _read_mean(model, averaged)
    raise NotAForest(f"A {type(model).__name__} is not a sum of trees. Use as_model, which takes any model.")


def _read_mean(model: Any, averaged: list[Member]) -> Ensemble:
    forests = []
    for member in averaged:
        found = read_ensemble(member.estimator)
        forest = found.forest
        if (
            found.link != "identity"
            or found.levels
            or found.categorical
            or np.isfinite(forest.gap_marker).any()
        ):
            raise NotAForest(
                f"The {type(member.estimator).__name__} in this {type(model).__name__} has a link or codes of its "
                "own, so the whole is not one sum of trees. Use as_model, which takes each member apart."
            )
        if member.columns is not None:
            classes = len(getattr(model, "classes_", ()))
            forest = place(forest, member.columns, model.n_features_in_, member.outputs, classes)
        forests.append(forest)
    return Ensemble(combine(forests, [member.weight for member in averaged]))
