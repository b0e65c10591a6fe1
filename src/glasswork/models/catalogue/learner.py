"""An estimator together with its scaling, which keeps the estimator's own parameter names."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from glasswork.core.errors import GlassworkError
from glasswork.core.estimators import fit
from glasswork.core.frames import native, take
from glasswork.core.metrics import get_metric
from glasswork.core.model import Model
from glasswork.core.protocols import Split
from glasswork.core.types import Array, Table
from glasswork.models.catalogue.scales import Scales

_OWN = ("model", "scale_inputs", "scale_outputs", "space")
#: What the search engine may ask of the model, where the answer does not depend on scaling.
_PASSED_ON = ("search_space", "inactive", "max_parallel", "resource_param")


def _model_has(method: str) -> Callable[["Learner"], bool]:
    return lambda learner: hasattr(learner.model, method)


class Learner(BaseEstimator):
    """A model with scalers that are fitted along with it. It predicts in the original units.

    A model that takes one output is fitted once for each. The model's parameters are set by their own
    names: `learner.set_params(alpha=2)`.

    Args:
        model: Any estimator.
        scale_inputs: Any scaler or other transformer, or None.
        scale_outputs: Any scaler with `inverse_transform`, or None.
        space: What `tune.search` searches when it is given no space.

    Attributes:
        models_: The fitted model, or one for each output. They work on scaled values.
    """

    def __init__(
        self, model: Any, scale_inputs: Any = None, scale_outputs: Any = None, space: Any = None
    ) -> None:
        self.model = model
        self.scale_inputs = scale_inputs
        self.scale_outputs = scale_outputs
        self.space = space

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if not deep or not hasattr(self.model, "get_params"):
            return super().get_params(deep)
        own = {key: value for key, value in super().get_params().items() if not key.startswith("model__")}
        return self.model.get_params(deep=True) | own

    def set_params(self, **params: Any) -> Self:
        own = {key: params.pop(key) for key in list(params) if key.partition("__")[0] in _OWN}
        super().set_params(**own)
        if params:
            self.model.set_params(**params)
        return self

    def scales(self) -> Scales:
        """Its scalers, unfitted."""
        if self.scale_outputs is not None and is_classifier(self.model):
            raise GlassworkError("A classifier's labels cannot be scaled. Leave out scale_outputs.")
        return Scales(self.scale_inputs, self.scale_outputs)

    def fits_outputs_apart(self, y: Array) -> bool:
        if y.ndim != 2 or hasattr(self.model, "fit_folds"):
            return False
        tags = get_tags(self.model)
        if not is_classifier(self.model):
            return is_regressor(self.model) and not tags.target_tags.multi_output
        if y.shape[1] == 1 or (tags.classifier_tags.multi_label and ((y == 0) | (y == 1)).all()):
            return False
        # RidgeClassifier claims many outputs, but takes only flags. No model takes columns of mixed types.
        mixed = len({column.dtype.kind for column in self.columns_of(y)}) > 1
        return mixed or not tags.target_tags.multi_output or "Ridge" in type(self.model).__name__

    @staticmethod
    def columns_of(y: Array) -> list[Array]:
        """Each output in its own type, where a table of text and numbers has made objects of them all."""
        return [np.array(column.tolist()) if y.dtype.hasobject else column for column in y.T]

    def assembled(self, scales: Scales, models: list[Any], apart: bool = False) -> Self:
        """A fitted copy, from fitted parts."""
        learner = copy.copy(self)
        learner.scales_, learner.models_, learner.apart_ = scales, models, apart
        learner.model = clone(models[0])
        return learner

    def fit(self, X: Table, y: Any, sample_weight: Array | None = None) -> Self:
        if y is None:
            raise GlassworkError("Learner requires y to be passed, but the target y is None.")
        X, y = native(X), np.asarray(native(y))
        scales = self.scales().fit(X, y, sample_weight)
        X, y = scales.inputs_of(X), scales.outputs_of(y)
        self.apart_ = self.fits_outputs_apart(y)
        self.models_ = [
            fit(clone(self.model), X, part, sample_weight)
            for part in (self.columns_of(y) if self.apart_ else [y])
        ]
        self.scales_ = scales
        return self

    def _inputs(self, X: Table) -> Table:
        check_is_fitted(self)
        return self.scales_.inputs_of(native(X))

    def predict(self, X: Table) -> Array:
        X = self._inputs(X)
        parts = [model.predict(X) for model in self.models_]
        if len({np.asarray(part).dtype.kind for part in parts}) > 1:
            parts = [part.astype(object) for part in parts]
        return self.scales_.in_original_units(np.column_stack(parts) if self.apart_ else parts[0])

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Table) -> Any:
        return self._of_each("predict_proba", X)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Table) -> Any:
        return self._of_each("decision_function", X)

    def _of_each(self, method: str, X: Table) -> Any:
        """With several outputs a list, as from scikit-learn's own classifiers."""
        X = self._inputs(X)
        parts = [getattr(model, method)(X) for model in self.models_]
        return parts if self.apart_ else parts[0]

    def to_model(self) -> Model:
        """Itself, for `as_model`: the structure of the models inside, in the original units."""
        from glasswork.models.catalogue.structure import describe_learner

        check_is_fitted(self)
        return describe_learner(self)

    def score(self, X: Table, y: Any, sample_weight: Array | None = None) -> float:
        """Accuracy or R², as scikit-learn expects."""
        if is_classifier(self) and np.ndim(y) == 2 and np.shape(y)[1] > 1:
            right = (np.asarray(native(y)) == self.predict(X)).all(axis=1)
            return float(np.average(right, weights=sample_weight))
        metric = get_metric("accuracy" if is_classifier(self) else "r2")
        return metric(
            y, self.predict(X), sample_weight=None if sample_weight is None else np.asarray(sample_weight)
        )

    @available_if(_model_has("fit_folds"))
    def fit_folds(
        self, X: Table, y: Array, splits: Sequence[Split], sample_weight: Array | None = None
    ) -> list[Self]:
        scales = [
            self.scales().fit(take(X, train), y[train], take(sample_weight, train)) for train, _ in splits
        ]
        models = self.model.fit_folds(*_end_to_end(scales, X, y, splits, sample_weight))
        return [self.assembled(own, [model]) for own, model in zip(scales, models, strict=True)]

    @available_if(_model_has("resume"))
    def resume(self, X: Table, y: Array, total: int, sample_weight: Array | None = None) -> Self:
        X, y = self._inputs(X), self.scales_.outputs_of(np.asarray(y))
        parts = zip(self.models_, y.T if self.apart_ else [y], strict=True)
        self.models_ = [model.resume(X, part, total, sample_weight) for model, part in parts]
        self.model = clone(self.models_[0])
        return self

    @available_if(_model_has("resume_folds"))
    def resume_folds(
        self,
        fitted: list[Self],
        X: Table,
        y: Array,
        splits: Sequence[Split],
        total: int,
        sample_weight: Array | None = None,
    ) -> list[Self]:
        scales = [learner.scales_ for learner in fitted]
        X, y, splits, weight = _end_to_end(scales, X, y, splits, sample_weight)
        models = self.model.resume_folds(
            [learner.models_[0] for learner in fitted], X, y, splits, total, weight
        )
        return [self.assembled(own, [model]) for own, model in zip(scales, models, strict=True)]

    def __getattr__(self, name: str) -> Any:
        parts = vars(self)
        if name in _PASSED_ON and "model" in parts:
            return getattr(self.model, name)
        if name in ("classes_", "n_features_in_", "feature_names_in_") and "models_" in parts:
            if name == "classes_" and self.apart_:
                return [model.classes_ for model in self.models_]
            first = self.models_[0]
            return getattr(first if name == "classes_" else getattr(self.scales_, "inputs_", first), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Any:
        tags = copy.deepcopy(get_tags(self.model))
        tags.array_api_support = False
        tags.target_tags.multi_output |= tags.estimator_type == "regressor"
        if self.scale_inputs is not None:
            tags.input_tags.allow_nan &= get_tags(self.scale_inputs).input_tags.allow_nan
        return tags


def _end_to_end(
    scales: list[Scales], X: Table, y: Array, splits: Sequence[Split], weight: Array | None
) -> tuple[Array, Array, list[Split], Array | None]:
    """A copy of the rows for each fold, scaled in that fold's way, so that one call can still fit all folds."""
    return (
        np.concatenate([own.inputs_of(X) for own in scales]),
        np.concatenate([own.outputs_of(y) for own in scales]),
        [(train + fold * len(y), test + fold * len(y)) for fold, (train, test) in enumerate(splits)],
        None if weight is None else np.tile(weight, len(splits)),
    )
