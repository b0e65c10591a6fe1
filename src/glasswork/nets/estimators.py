"""The two scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from glasswork.core.errors import GlassworkError
from glasswork.core.frames import native
from glasswork.core.labels import class_position, encode_labels
from glasswork.core.model import Link, apply_link
from glasswork.core.types import Array, Table
from glasswork.nets.base import Net
from glasswork.nets.data import check_inputs
from glasswork.nets.layers import spell
from glasswork.nets.parts import check_number


class NetRegressor(RegressorMixin, Net):
    """A neural network for one output or many. Any value, here or in a layer, may be a search space.

    Args:
        layers: The hidden layers. The output layer follows from y.
        optimizer: "adam", "adamw", "adamax", "sgd", "rmsprop", "adagrad" or "adadelta", or an object such as
            `SGD(momentum=0.9)`.
        learning_rate: By default the optimiser's usual one: 0.001 for Adam.
        loss: "mse", "mae", "huber" or `Huber(delta)`.
        epochs: Passes over the rows.
        batch_size: Rows a step.
        schedule: "constant", "cosine", "exponential", "step" or "plateau", or an object such as `Cosine(warmup=5)`.
        weight_decay: Pulls every weight towards zero. By default 0.01 for AdamW and 0 for the rest.
        clip_norm: The greatest length of a batch's gradient.
        clip_value: The greatest size of each of its values.
        validation_split: The share of rows held out and scored each epoch. By default 0.1 if any are needed.
        validate_on: "random" rows, or the "last" ones, for rows in time order.
        early_stopping: Stop after `patience` epochs with no better validation loss, and keep the best weights.
        patience: 10 by default. Giving it turns early stopping on, unless `early_stopping` is False.
        scale: Standardise each channel of X and each output. Predictions are always in y's own units.
        shuffle: Take the rows in a new order each epoch.
        engine: "auto" compiles dense stacks on the CPU and gives the rest to PyTorch; or "compiled", "torch".
        device: Where to train: "cpu", "auto", "cuda" (all GPUs), "cuda:1", "mps", or a list.
        per_device: How many networks may train at once on each device other than the CPU.
        threads: PyTorch's CPU threads for one network. More than one can change the last digits.
        random_state: Seeds the first weights, the order of rows, dropout and the validation split.
    """

    _losses = ("mse", "mae", "huber")

    def predict(self, X: Table) -> Array:
        """Values in the shape and the units of the y that it was fitted to."""
        return self._raw(X).reshape(-1, *self.output_shape_)

    def score(self, X: Table, y: Any, sample_weight: Array | None = None) -> float:
        """R², averaged over the outputs."""
        predicted, truth = self._raw(X), check_inputs(native(y), "y")
        if (len(truth), truth.size) != (len(predicted), predicted.size):
            raise GlassworkError(
                f"y is {spell(truth.shape)}, and the predictions are {spell(predicted.shape)}."
            )
        return float(r2_score(truth.reshape(predicted.shape), predicted, sample_weight=sample_weight))

    def _targets(self, y: Any, *, reset: bool) -> tuple[Array, Array | float]:
        values = check_inputs(y, "y")
        if reset:
            self.output_shape_ = values.shape[1:]
            if isinstance(y, pd.DataFrame):
                self.output_names_ = tuple(map(str, y.columns))
        elif values.shape[1:] != self.output_shape_:
            raise GlassworkError(f"Each row of y must be {spell(self.output_shape_)}, as it was at first.")
        return values.reshape(len(values), -1), 1.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.three_d_array = True
        return tags


@dataclass(eq=False, repr=False)
class NetClassifier(ClassifierMixin, Net):
    """A neural network for two classes or more. Labels may be of any kind, and need no encoding.

    Its parameters are those of NetRegressor, except:

    Args:
        loss: "cross_entropy".
        class_weight: "balanced", or a weight for each label. It moves the probabilities, so calibrate after it.
    """

    _losses = ("cross_entropy",)

    _: KW_ONLY
    loss: Any = "cross_entropy"
    class_weight: Any = None

    def predict(self, X: Table) -> Array:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Table) -> Array:
        """Rows × classes, in the order of `classes_`."""
        raw = self._raw(X)
        return apply_link(self._link(), raw)

    def decision_function(self, X: Table) -> Array:
        """The second class's log-odds or, with more classes, each one's score before the softmax."""
        raw = self._raw(X)
        return raw[:, 0] if len(self.classes_) == 2 else raw

    def _link(self) -> Link:
        return "logit" if len(self.classes_) == 2 else "softmax"

    def _targets(self, y: Any, *, reset: bool) -> tuple[Array, Array | float]:
        labels = np.asarray(y)
        if labels.ndim > 1 and labels.size > len(labels):
            raise GlassworkError(
                f"y must hold one label a row; got {spell(labels.shape[1:])}. For one-hot y, pass y.argmax(axis=1)."
            )
        try:
            labels = column_or_1d(labels, warn=True)
            codes, classes = encode_labels(labels, None if reset else self.classes_)
            plain = pd.Series(labels).infer_objects()
            if plain.dtype.kind == "f":  # Measurements are a mistake; any other kind of label will do.
                check_classification_targets(plain)
        except ValueError as error:
            raise GlassworkError(str(error)) from None
        if len(classes) < 2:
            raise GlassworkError("y has only one class, and a classifier needs at least two.")
        if reset:
            self.classes_ = classes.astype(plain.dtype if plain.dtype.kind in "biuf" else labels.dtype)
        self.output_shape_ = (1 if len(classes) == 2 else len(classes),)
        return codes[:, None], self._class_weights(codes)[codes]

    def _class_weights(self, codes: Array) -> Array:
        weights = np.ones(len(self.classes_))
        if isinstance(self.class_weight, dict):
            for label, weight in self.class_weight.items():
                check_number(f"The weight of class {label!r}", weight, zero=True)
                weights[class_position(self.classes_, label)] = weight
        elif str(self.class_weight) == "balanced":
            weights /= np.maximum(np.bincount(codes, minlength=len(weights)), 1)
        elif self.class_weight is not None:
            raise GlassworkError(f'class_weight must be "balanced" or a dict; got {self.class_weight!r}.')
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
