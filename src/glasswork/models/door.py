"""One door for models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.labels import class_position, guess_positive
from glasswork.core.model import Model
from glasswork.core.types import Table


def as_model(
    model: Any,
    *,
    features: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    outputs: Sequence[str] | None = None,
    positive: Any = None,
    background: Table = None,
) -> Model:
    """Put any fitted model behind one interface, and find the structure that gives it exact, fast analyses.

    Every analysis calls this. Call it yourself to convert a model once for many analyses, or to name things.

    Args:
        model: An estimator, a pipeline, a booster, a PMML model, a study, or a function of a table.
        features: Names for its columns, if it has none of its own.
        classes: Labels for its classes, if it has none of its own. A function with two classes may return the
            probability of the second alone.
        outputs: Names for a regressor's outputs.
        positive: Which of two classes to explain. By default it is the one that says yes, else the second.
        background: Typical rows, for analyses that need something to compare with.
    """
    if not isinstance(model, Model):
        from glasswork.models.estimators import describe

        model = describe(model)
    if features is not None:
        model = _name_features(model, tuple(str(name) for name in features))
    if classes is not None:
        model = _name_classes(model, np.asarray(classes))
    if outputs is not None:
        model = replace(model, outputs=tuple(str(name) for name in outputs))
    if model.classes is not None and len(model.classes) == 2:
        if positive is not None:
            position = class_position(model.classes, positive)
            if position != model.positive:
                # A stored cut-off belongs to the class that it was set for.
                model = replace(model, positive=position, threshold=None)
        elif model.positive is None:
            model = replace(model, positive=guess_positive(model.classes, np.ones(2)))
    elif positive is not None:
        raise GlassworkError(
            "positive= is for a model with two classes. Pass output= to the analysis instead."
        )
    return model if background is None else replace(model, background=model.prepare(background))


def _name_features(model: Model, features: tuple[str, ...]) -> Model:
    if model.features is not None and model.features != features:
        raise GlassworkError("This model has names for its columns already. Leave out features=.")
    return replace(model, features=features)


def _name_classes(model: Model, classes: Any) -> Model:
    if model.classes is not None:
        if len(classes) != len(model.classes):
            raise GlassworkError(
                f"The model has {len(model.classes)} classes; classes= names {len(classes)}."
            )
        return replace(model, classes=classes)

    structure = model.structure
    if structure is not None and all(
        getattr(term.engine, "outputs", 0) == len(classes) for term in structure.terms
    ):
        return replace(model, classes=classes)

    def probabilities(frame: Any) -> Any:
        values = model.function(frame)
        if values.shape[1] == 1 and len(classes) == 2:
            return np.hstack([1 - values, values])
        if values.shape[1] != len(classes):
            raise GlassworkError(f"The model gives {values.shape[1]} outputs; classes= names {len(classes)}.")
        return values

    return replace(model, function=probabilities, classes=classes, structure=None)
