"""Finding what is inside an estimator: trees, a linear model, or a pipeline or a mean of those."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.labels import encode_labels
from glasswork.core.model import Link, Model, Structure, Term, apply_link
from glasswork.core.types import Array
from glasswork.models import calling
from glasswork.models.pipelines import trace
from glasswork.trees import Ensemble, Forest, NotAForest, read_ensemble
from glasswork.trees.readers import Member, members, origin

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_OTHER_LINEAR = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis", "SVR", "NuSVR")
_THRESHOLDED = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def describe(model: Any) -> Model:
    """The Model for anything that `as_model` takes."""
    if isinstance(model, type):
        raise GlassworkError(f"{model.__name__} is a class. Pass a fitted model.")
    library, name = origin(model)
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
        _check_fitted(model)
    if name in _SEARCHES or name == "FrozenEstimator":
        if name in _SEARCHES and not model.refit:
            raise GlassworkError("This search kept no model. Run it with refit=True.")
        return describe(model.best_estimator_ if name in _SEARCHES else model.estimator)
    if hasattr(model, "to_model"):
        described: Model = model.to_model()
        return described
    if isinstance(model, Forest | Ensemble):
        return _of_trees(None, model if isinstance(model, Ensemble) else Ensemble(model))
    if library:
        with suppress(NotAForest):
            return _of_trees(model, read_ensemble(model))
    if name == "Booster":
        return _of_booster(model, library)
    if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
        return _of_function(model)
    described = _of_black_box(model)
    if name == "Pipeline":
        return _of_pipeline(model, described)
    if name in ("RFE", "RFECV"):
        return _of_last_step(model, model.estimator_, model.get_support(indices=True), described)
    if name in _THRESHOLDED and hasattr(model, "estimator_") and hasattr(model, "predict_proba"):
        return _with_structure(described, describe(model.estimator_).structure)
    if averaged := members(model):
        return _with_structure(described, _of_sum(model, averaged, len(getattr(model, "classes_", [0]))))
    if name == "MultiOutputRegressor":
        each = [Member(inner, 1.0, outputs=np.array([at])) for at, inner in enumerate(model.estimators_)]
        return _with_structure(described, _of_sum(model, each, len(each)))
    if name == "TransformedTargetRegressor":
        return _with_structure(described, _of_rescaled(model))
    if name in ("MLPRegressor", "MLPClassifier"):
        return replace(described, structure=_of_perceptron(model))
    if library == "sklearn" and (structure := _of_linear(model, name)):
        return replace(described, structure=structure)
    return described


def _check_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        # CatBoost's tags are incomplete, and its reader has a check of its own.
        if origin(model)[0] != "catboost":
            check_is_fitted(model)
    except NotFittedError as error:
        raise GlassworkError(f"This {type(model).__name__} is not fitted. Call its fit first.") from error


def _real_names(names: Any) -> tuple[str, ...] | None:
    """None for the names that LightGBM makes up."""
    if names is None or list(names) == [f"Column_{index}" for index in range(len(names))]:
        return None
    return tuple(str(name) for name in names)


def _labels(model: Any) -> dict[str, Any]:
    """What an estimator knows of the names of its columns and outputs."""
    classes = getattr(model, "classes_", None)
    labels: dict[str, Any] = {"features": _real_names(getattr(model, "feature_names_in_", None))}
    if isinstance(classes, list) and classes and np.ndim(classes[0]) == 1:
        labels["outputs"] = tuple(f"y{at}={label}" for at, target in enumerate(classes) for label in target)
    elif classes is not None and len(classes):
        labels["classes"] = np.asarray(classes)
    return labels


def _of_function(function: Any) -> Model:
    if not callable(function):
        advice = " To open a file, use glasswork.load." if isinstance(function, str) else ""
        raise GlassworkError(
            f"A {type(function).__name__} is not a model. Pass a fitted estimator, a booster, a study or a "
            f"function.{advice}"
        )
    owner, method = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if not hasattr(owner, "fit"):
        return Model(calling.call_function(function))
    labels = _labels(owner)
    if method != "predict_proba":
        labels = {"features": labels["features"]}
    return Model(calling.call_method(owner, method), **labels)


def _of_trees(model: Any, ensemble: Ensemble) -> Model:
    library = origin(model)[0]
    labels = _labels(model)
    if library != "sklearn":
        labels["features"] = ensemble.names
    if "classes" not in labels and not hasattr(model, "score"):
        labels["classes"] = ensemble.classes
    if library in ("lightgbm", "xgboost") and "classes" in labels and ensemble.link == "identity":
        if labels["classes"] is not None:  # Its own objective has a link that the trees do not record.
            raise NotAForest("The classifier's link is unknown.")
    elif ensemble.link == "logit" and labels.get("classes") is None:
        if hasattr(model, "score"):  # A regressor of shares.
            ensemble = replace(ensemble, link="logistic")
        else:
            labels["classes"] = np.arange(2)
    forest = ensemble.forest
    source = np.arange(forest.columns) if ensemble.source is None else ensemble.source
    term = Term(forest, calling.tree_encoder(ensemble), source)
    structure = Structure((term,), ensemble.link)
    absent = np.nan if library == "xgboost" else 0.0
    return Model(calling.call_structure(structure), structure=structure, absent=absent, **labels)


def _of_booster(booster: Any, library: str) -> Model:
    """A booster that is no link of a sum of trees. Its columns are still found by name."""
    names = booster.feature_names if library == "xgboost" else booster.feature_name()
    features = _real_names(names)

    def predict(frame: pd.DataFrame) -> Array:
        if library != "xgboost":
            calling.check_width(frame, booster.num_feature())
            return calling.as_outputs(booster.predict(frame), len(frame))
        from xgboost import DMatrix

        calling.check_width(frame, booster.num_features())
        matrix = DMatrix(frame, enable_categorical=True)
        return calling.as_outputs(booster.predict(matrix, validate_features=False), len(frame))

    return Model(predict, features, absent=np.nan if library == "xgboost" else 0.0)


def _count_labels(model: Any) -> int:
    """How many yes-or-no targets a classifier has, where its `classes_` do not show it."""
    library, name = origin(model)
    if library == "xgboost":
        shape = json.loads(model.get_booster().save_config())["learner"]["learner_model_param"]
        return int(shape.get("num_target", 1))
    return int(model.n_outputs_) if name == "MLPClassifier" and model.out_activation_ == "logistic" else 1


def _of_black_box(model: Any) -> Model:
    labels = _labels(model)
    if "classes" in labels and (count := _count_labels(model)) > 1:
        labels = {"features": labels["features"], "outputs": tuple(f"y{at}" for at in range(count))}
    if hasattr(model, "predict_proba"):
        return Model(calling.call_method(model, "predict_proba"), **labels)
    if "classes" not in labels:
        # An outlier detector predicts only ±1, and its score says more.
        method = "decision_function" if hasattr(model, "decision_function") else "predict"
        return Model(calling.call_method(model, method), features=labels["features"])
    classes, columns = labels["classes"], getattr(model, "n_features_in_", None)
    if hasattr(model, "decision_function") and getattr(model, "decision_function_shape", "ovr") == "ovr":
        scores = calling.call_method(model, "decision_function")
        link: Link = "logit" if len(classes) == 2 else "softmax"
        structure = Structure((calling.opaque_term(scores, columns),), link) if columns else None
        return Model(
            lambda frame: apply_link(link, scores(frame)), structure=structure, scores_only=True, **labels
        )

    def votes(frame: pd.DataFrame) -> Array:
        return np.eye(len(classes))[encode_labels(model.predict(calling.feed(model, frame)), classes)[0]]

    return Model(votes, **labels)


def _of_linear(model: Any, name: str) -> Structure | None:
    known = next(kind for kind in type(model).__mro__ if kind.__name__ == name)
    linear = known.__module__.startswith("sklearn.linear_model") or name in _OTHER_LINEAR
    if name in ("SVC", "NuSVC"):
        linear = len(model.classes_) == 2 and not hasattr(model, "predict_proba")
    # Only with a linear kernel does a support vector machine have coefficients.
    if not linear or not isinstance(getattr(model, "coef_", None), np.ndarray):
        return None
    coef = np.atleast_2d(model.coef_).astype(np.float64)
    link: Link = "identity"
    if hasattr(model, "classes_"):
        link = "logit" if len(coef) == 1 else "softmax"
        # Its probabilities are clipped, or made one class against the rest.
        if (
            name == "SGDClassifier"
            and hasattr(model, "predict_proba")
            and (model.loss, link) != ("log_loss", "logit")
        ):
            return None
    elif name in ("PoissonRegressor", "GammaRegressor"):
        link = "log"
    elif name == "TweedieRegressor":
        link = "log" if model.link == "log" or (model.link == "auto" and model.power > 0) else "identity"
    from glasswork.linear import Additive

    columns = coef.shape[1]
    engine = Additive.linear(coef, model.intercept_)
    return Structure((Term(engine, calling.complete_encoder(model, columns), np.arange(columns)),), link)


def _of_perceptron(model: Any) -> Structure | None:
    from glasswork.nets import read

    links: dict[str, Link] = {"identity": "identity", "exp": "log", "logistic": "logit", "softmax": "softmax"}
    link, columns = links[model.out_activation_], model.n_features_in_
    if link == "logit" and model.n_outputs_ > 1:
        return None
    return Structure((Term(read(model), calling.complete_encoder(model, columns), np.arange(columns)),), link)


def _with_structure(model: Model, structure: Structure | None) -> Model:
    if structure is None:
        return model
    if all(isinstance(term.engine, Forest) for term in structure.terms):
        model = replace(model, function=calling.call_structure(structure))
    return replace(model, structure=structure)


def _behind(term: Term, transform: Callable[[pd.DataFrame], pd.DataFrame], source: Array) -> Term:
    """`term`, fed by a transformer whose output j comes from the user's column `source[j]`."""
    if isinstance(term.engine, calling.Opaque):
        engine = calling.Opaque(lambda frame: term.engine.raw(transform(frame)))
        return replace(term, engine=engine, source=np.unique(source[term.source]))
    return replace(term, encode=lambda frame: term.encode(transform(frame)), source=source[term.source])


def _of_pipeline(pipeline: Any, described: Model) -> Model:
    if len(pipeline.steps) == 1:
        return describe(pipeline[-1])
    head = pipeline[:-1]
    return _of_last_step(head, pipeline[-1], trace(head, getattr(pipeline, "n_features_in_", 1)), described)


def _of_last_step(head: Any, estimator: Any, source: Array | None, described: Model) -> Model:
    """The structure of an estimator behind a transformer whose output j comes from column `source[j]`."""
    last = describe(estimator)
    if source is None or last.structure is None or last.structure.holds is not None:
        return described

    def transform(frame: pd.DataFrame) -> pd.DataFrame:
        return last.prepare(calling.invoke(head, "transform", frame))

    terms = tuple(_behind(term, transform, source) for term in last.structure.terms)
    return _with_structure(described, replace(last.structure, terms=terms))


def _of_rescaled(model: Any) -> Structure | None:
    """A regressor of scaled targets keeps its structure, since scaling back is affine."""
    scaler, inner = model.transformer_, describe(model.regressor_)
    structure = inner.structure
    if (
        origin(scaler)[1] not in _SCALERS
        or structure is None
        or structure.link != "identity"
        or structure.holds
    ):
        return None
    outputs = scaler.n_features_in_
    shift = scaler.inverse_transform(np.zeros((1, outputs)))[0]
    weight = np.diag(scaler.inverse_transform(np.ones((1, outputs)))[0] - shift)
    terms = (
        _behind(_weighed(term, weight), inner.prepare, np.arange(model.n_features_in_))
        for term in structure.terms
    )
    return Structure(tuple(terms), offset=(np.zeros(outputs) + structure.offset) @ weight + shift)


def _weighed(term: Term, weight: Array) -> Term:
    return replace(term, weight=weight if term.weight is None else term.weight @ weight)


def _of_sum(model: Any, averaged: list[Member], outputs: int) -> Structure:
    """A term for each member. One with a link is not additive in the sum, so it is opaque."""
    terms: list[Term] = []
    offset: Any = 0.0
    for member in averaged:
        inner = describe(member.estimator)
        columns = np.arange(model.n_features_in_) if member.columns is None else member.columns
        structure = inner.structure
        if structure is None or structure.link != "identity" or structure.holds is not None:
            structure = Structure((calling.opaque_term(inner.function, len(columns)),))
        weight = member.weight * np.eye(outputs)
        if member.outputs is not None:
            weight = weight[member.outputs]

        def pick(frame: pd.DataFrame, inner: Model = inner, member: Member = member) -> pd.DataFrame:
            calling.check_width(frame, model.n_features_in_)
            return inner.prepare(frame if member.columns is None else frame.to_numpy()[:, member.columns])

        offset = offset + (np.zeros(len(weight)) + structure.offset) @ weight
        terms += [_behind(_weighed(term, weight), pick, columns) for term in structure.terms]
    return Structure(tuple(terms), offset=offset)
