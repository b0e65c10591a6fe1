"""Scores of predictions, without scikit-learn's per-call overhead: searches and resamples call them thousands of times."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.labels import class_position, encode_labels
from glasswork.core.protocols import Fold
from glasswork.core.sweep import ratio, sweep
from glasswork.core.types import Array

Needs = Literal["value", "label", "score", "probability"]
F_BETA = re.compile(r"f_?(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Metric:
    """A score of predictions, and a search objective.

    For your own, pass `Metric("name", function, greater_is_better=...)`: `function(y_true, prediction)` gets
    your own labels, and `sample_weight=` if there are weights. `needs` says what the prediction is: the
    predicted "value" or "label", or a "probability" or "score" for each class (with two classes, for the
    positive one alone).

    The built-in metrics of classes treat two classes by the positive one, and more by their plain average.
    """

    name: str
    function: Callable[..., float]
    greater_is_better: bool
    needs: Needs = "value"
    positive: Any = None
    #: Built-in functions take class positions, the weights, and the positive position (None with many classes).
    coded: bool = False

    def for_class(self, positive: Any) -> "Metric":
        """The same metric with another label as the positive class."""
        return replace(self, positive=positive)

    def __call__(
        self, y: Any, prediction: Any, *, classes: Array | None = None, sample_weight: Array | None = None
    ) -> float:
        y, prediction = np.asarray(y), np.asarray(prediction)
        if len(y) != len(prediction):
            raise GlassworkError(f"There are {len(y):,} true values and {len(prediction):,} predictions.")
        if self.needs != "value":
            if classes is None:
                classes = encode_labels(np.concatenate([y, prediction]) if self.needs == "label" else y)[1]
            positive = positive_position(classes, self.positive)
            if self.needs != "label" and positive is not None and prediction.ndim == 2:
                prediction = prediction[:, positive]
            if self.coded:
                if self.needs == "label":
                    prediction = encode_labels(prediction, classes)[0]
                return float(self.function(encode_labels(y, classes)[0], prediction, sample_weight, positive))
        elif self.coded:
            truth, prediction = (
                np.asarray(side, dtype=float).reshape(len(y), -1) for side in (y, prediction)
            )
            return float(np.mean(self.function(truth, prediction, sample_weight)))
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.function(y, prediction, **weights))

    def score(self, fold: Fold) -> float:
        if self.needs in ("value", "label"):
            prediction = fold.output("predict")
        elif self.needs == "score":
            prediction = class_scores(fold)
        elif fold.offers("predict_proba"):
            prediction = fold.output("predict_proba")
        else:
            raise GlassworkError(f"{self.name} needs probabilities, and this estimator has no predict_proba.")
        return self(fold.y, prediction, classes=fold.classes, sample_weight=fold.sample_weight)


def positive_position(classes: Array, positive: Any) -> int | None:
    """Position of the positive class: the named one, else the later of two. None with more than two classes."""
    if len(classes) > 2:
        return None
    return len(classes) - 1 if positive is None else class_position(classes, positive)


def class_scores(fold: Fold) -> Array:
    """Rows × classes of whatever the fold's classifier ranks by."""
    if fold.offers("predict_proba"):
        return fold.output("predict_proba")
    if not fold.offers("decision_function"):
        raise GlassworkError("This objective ranks rows, so it needs predict_proba or decision_function.")
    margin = fold.output("decision_function")
    return np.column_stack([-margin, margin]) if margin.ndim == 1 else margin


def _mean(values: Array, weight: Array | None) -> Array:
    return values.mean(axis=0) if weight is None else weight @ values / weight.sum()


def _mse(truth: Array, prediction: Array, weight: Array | None) -> Array:
    return _mean((truth - prediction) ** 2, weight)


def _r2(truth: Array, prediction: Array, weight: Array | None) -> Array:
    residual, total = _mse(truth, prediction, weight), _mse(truth, _mean(truth, weight), weight)
    return np.where(total > 0, 1 - ratio(residual, total), residual == 0)


def _relative_error(truth: Array, prediction: Array) -> Array:
    return np.abs(truth - prediction) / np.maximum(np.abs(truth), np.finfo(float).eps)


def _probability_of_truth(y: Array, probability: Array, positive: int | None) -> Array:
    if positive is None:
        return probability[np.arange(len(y)), y]
    return np.where(y == positive, probability, 1 - probability)


def _log_loss(y: Array, probability: Array, weight: Array | None, positive: int | None) -> Array:
    return _mean(
        -np.log(np.maximum(_probability_of_truth(y, probability, positive), np.finfo(float).eps)), weight
    )


def _brier(y: Array, probability: Array, weight: Array | None, positive: int | None) -> Array:
    right = _probability_of_truth(y, probability, positive)
    return _mean(
        (1 - right) ** 2 if positive is not None else (probability**2).sum(axis=1) - 2 * right + 1, weight
    )


def _ranking(area: str, y: Array, scores: Array, weight: Array | None, positive: int | None) -> float:
    if positive is None:
        return float(np.mean([_ranking(area, y, scores[:, code], weight, code) for code in np.unique(y)]))
    counts = sweep(y == positive, scores, weight)
    if not counts.positives or not counts.negatives:
        return np.nan
    if area == "roc":
        return float(np.trapezoid(counts.recall, 1 - counts.specificity))
    return float(np.diff(counts.recall) @ counts.precision[1:])


def _by_class(
    rate: Callable[[Array, Array, Array, float], Array],
    y: Array,
    predicted: Array,
    weight: Array | None,
    positive: int | None,
) -> float:
    """`rate(hits, actual, called, total)` for the positive class, or averaged over the classes that occur."""
    size = max(y.max(), predicted.max(), 1) + 1
    table = np.bincount(y * size + predicted, weight, size * size).reshape(size, size)
    actual, called = table.sum(axis=1), table.sum(axis=0)
    rates = rate(table.diagonal(), actual, called, table.sum())
    return float(rates[actual + called > 0].mean() if positive is None else rates[positive])


def _balanced_accuracy(y: Array, predicted: Array, weight: Array | None, positive: int | None) -> float:
    actual = np.bincount(y, weight)
    hits = np.bincount(y, (y == predicted) * (1.0 if weight is None else weight))
    return float(np.mean(hits[actual > 0] / actual[actual > 0]))


def _of_labels(name: str, rate: Callable[[Array, Array, Array, float], Array]) -> Metric:
    return Metric(name, partial(_by_class, rate), True, "label", coded=True)


def f_beta(beta: float, hits: Array, actual: Array | float, called: Array) -> Array:
    return ratio((1 + beta**2) * hits, beta**2 * actual + called)


_ERRORS: dict[str, Callable[..., Any]] = {
    "mse": _mse,
    "rmse": lambda truth, prediction, weight: np.sqrt(_mse(truth, prediction, weight)),
    "mae": lambda truth, prediction, weight: _mean(np.abs(truth - prediction), weight),
    "mape": lambda truth, prediction, weight: _mean(_relative_error(truth, prediction), weight),
    "rmspe": lambda truth, prediction, weight: np.sqrt(
        _mean(_relative_error(truth, prediction) ** 2, weight)
    ),
}
_OTHERS: list[tuple[str, Callable[..., Any], bool, Needs]] = [
    ("r2", _r2, True, "value"),
    ("log_loss", _log_loss, False, "probability"),
    ("brier", _brier, False, "probability"),
    ("auc", partial(_ranking, "roc"), True, "score"),
    ("average_precision", partial(_ranking, "precision"), True, "score"),
    ("accuracy", lambda y, predicted, weight, positive: _mean(y == predicted, weight), True, "label"),
    ("balanced_accuracy", _balanced_accuracy, True, "label"),
]
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        *(Metric(name, function, False, coded=True) for name, function in _ERRORS.items()),
        *(Metric(*fields, coded=True) for fields in _OTHERS),
        _of_labels("recall", lambda hits, actual, called, total: ratio(hits, actual)),
        _of_labels("precision", lambda hits, actual, called, total: ratio(hits, called)),
        _of_labels(
            "specificity", lambda hits, actual, called, total: 1 - ratio(called - hits, total - actual)
        ),
    )
}
_OTHER_SPELLINGS = {"roc_auc": "auc", "logloss": "log_loss", "sensitivity": "recall"}


def find_metric(name: str) -> Metric | None:
    """The built-in metric of that name, if there is one. F-beta is spelled `f1`, `f2`, `f0.5`."""
    key = name.strip().lower()
    if (match := F_BETA.fullmatch(key)) and (beta := float(match[1])) > 0:
        return _of_labels(key, lambda hits, actual, called, total: f_beta(beta, hits, actual, called))
    return METRICS.get(_OTHER_SPELLINGS.get(key, key))


def get_metric(metric: str | Metric) -> Metric:
    """A metric from its name. Errors with many outputs are averaged over them; mape and rmspe are shares."""
    found = metric if isinstance(metric, Metric) else find_metric(str(metric))
    if found is None:
        raise unknown("metric", metric, [*METRICS, "f1", "f2"])
    return found
