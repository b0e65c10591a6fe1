"""What is inside a fitted learner, found by taking off one layer at a time."""

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from glasswork.core.model import Model
from glasswork.models.catalogue.scales import Scales
from glasswork.models.estimators import (
    _of_black_box,
    _of_last_step,
    _of_rescaled,
    _of_sum,
    _with_structure,
    describe,
)
from glasswork.models.pipelines import trace
from glasswork.trees.readers import Member


def describe_learner(learner: Any) -> Model:
    scales, models = learner.scales_, learner.models_
    if scales.inputs is None and scales.outputs is None and not learner.apart_:
        return describe(models[0])
    whole, columns = _of_black_box(learner), getattr(learner, "n_features_in_", None)
    if columns is None or (learner.apart_ and is_classifier(learner)):
        return whole
    if scales.outputs is not None:
        inner = _with_scales(learner, scales.inputs)
        rescaled = SimpleNamespace(transformer_=scales.outputs_, regressor_=inner, n_features_in_=columns)
        return _with_structure(whole, _of_rescaled(rescaled))
    if scales.inputs is not None:
        return _of_last_step(
            scales.inputs_, _with_scales(learner, None), trace(scales.inputs_, columns), whole
        )
    members = [Member(model, 1.0, outputs=np.array([position])) for position, model in enumerate(models)]
    return _with_structure(whole, _of_sum(learner, members, len(members)))


def _with_scales(learner: Any, inputs: Any) -> Any:
    """The same fitted models with no scaler of outputs, and with or without that of inputs."""
    inner = copy.copy(learner)
    inner.scales_ = Scales(inputs)
    if inputs is not None:
        inner.scales_.inputs_ = learner.scales_.inputs_
    return inner
