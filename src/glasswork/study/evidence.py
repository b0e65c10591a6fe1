"""Predictions for rows that the model did not learn from, and what they say about it."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from glasswork.core.intervals import score_interval
from glasswork.core.metrics import get_metric
from glasswork.core.types import Array

# Folds share training rows, so their errors move together: with no signal, up to twice the variance.
_CROSS_VALIDATION_WIDENING = 2**0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """Held-out rows.

    Attributes:
        truth: Class positions, or rows × outputs of values.
        prediction: Rows × classes of probabilities, or rows × outputs of values.
        fold: The fold that held out each row, if they come from cross-validation.
        groups: A number for each row's group, if rows are not independent.
    """

    truth: Array
    prediction: Array
    fold: Array | None = None
    groups: Array | None = None

    @property
    def codes(self) -> Array:
        return self.truth

    @property
    def probability(self) -> Array:
        return self.prediction

    @property
    def classes(self) -> Array | None:
        return np.arange(self.prediction.shape[1]) if self.truth.ndim == 1 else None

    @property
    def main_metric(self) -> str:
        """The score to compare models by in words: it has the same scale on every table."""
        return "r2" if self.classes is None else "auc"

    def value(self, name: str) -> float:
        return get_metric(name)(self.truth, self.prediction, classes=self.classes)

    def loss(self) -> float:
        """Log loss or RMSE; with several outputs, whose units differ, 1 − R²."""
        if self.classes is not None:
            return self.value("log_loss")
        return self.value("rmse") if self.truth.shape[1] == 1 else 1 - self.value("r2")

    def to_arrays(self) -> dict[str, Array]:
        return {part.name: array for part in fields(self) if (array := getattr(self, part.name)) is not None}

    def output(self, position: int) -> Self:
        return type(self)(self.truth[:, [position]], self.prediction[:, [position]], self.fold, self.groups)

    def score(
        self,
        name: str,
        *,
        positive: int | None = None,
        decided: Array | None = None,
        confidence: float = 0.95,
    ) -> tuple[float, float, float]:
        """A metric with its interval. One that judges labels needs `decided`, each row's class position."""
        metric = get_metric(name).for_class(positive)
        return score_interval(
            metric,
            self.truth,
            decided if metric.needs == "label" else self.prediction,
            classes=self.classes,
            groups=self.groups,
            confidence=confidence,
            widen=1.0 if self.fold is None else _CROSS_VALIDATION_WIDENING,
        )

    def margins(self, confidence: float) -> Array:
        """For each output, the conformal half-width: new errors are no larger with probability `confidence`."""
        errors = np.sort(np.abs(self.truth - self.prediction), axis=0)
        rank = int(np.ceil((len(errors) + 1) * confidence))
        return errors[rank - 1] if rank <= len(errors) else np.full(errors.shape[1], np.inf)


def measures(lines: dict[str, tuple[float, float, float]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(lines, orient="index", columns=["value", "low", "high"]).rename_axis(
        "measure"
    )
